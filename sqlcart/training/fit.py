"""A whole fit: choose the columns, stage them, grow, and prune."""

from contextlib import nullcontext
from typing import Any, cast

from sqlcart.errors import counted
from sqlcart.options import Options
from sqlcart.sources import Source
from sqlcart.templates import Native, Query
from sqlcart.training import costs, stage
from sqlcart.training.advice import advice
from sqlcart.training.census import folds_needed, plant, take_census
from sqlcart.training.criteria import Classes, Criterion
from sqlcart.training.grow import grow
from sqlcart.training.numbers import Numbers
from sqlcart.training.roles import assign_roles
from sqlcart.training.select import choose_sizes, pruning_measure
from sqlcart.training.splitter import ConstantSplitter, Splitter
from sqlcart.training.stage import Staged
from sqlcart.training.survey import Plan, Survey
from sqlcart.tree.files import pack_candidates
from sqlcart.tree.nodes import Fitted, Origin
from sqlcart.workspace import Workspace
lazy from sqlcart.training.linear import Linear  # only model trees need numpy, which is slow to import
lazy from sqlcart.training.linear_splitter import LinearSplitter

FULL_ROWS = 2_000
_FULL_VALUES = 200_000  # a table of few rows but hundreds of columns would list millions of candidates
BINNED_ROWS = 2_500  # over all the trees; with fewer, sorting every value is quicker than the statements that avoid it
_ROWS_PER_COEFFICIENT = 5
_CROSS_VALIDATED = ("auto", "cv")
_SETTINGS = ("max_depth", "min_samples_split", "min_impurity_decrease", "missing", "max_surrogates", "select")


def fit(
    workspace: Workspace, source: Source, target: str, name: str, options: Options, validation: Source | None
) -> Fitted:
    """With `keep_work`, this leaves the scratch table `kept_rows` behind for the store."""
    survey = Survey(workspace, source, assign_roles(workspace, source, target, options), options, validation)
    deals_folds = options.prune in _CROSS_VALIDATED and not options.fold_column  # which copies the rows anyway
    cores = workspace.in_parallel("keyed", options.max_depth, may_copy=not deals_folds)
    with nullcontext() if options.keep_work else cores:
        return _fit(workspace, survey.plan(), source.origin, name, options)


def _fit(workspace: Workspace, plan: Plan, origin: Origin, name: str, options: Options) -> Fitted:
    classifies = plan.target.categorical
    criterion_name = options.criterion or ("gini" if classifies else "mse")
    priors = costs.parse_priors(options.priors, plan.target.feature)
    loss = costs.parse_loss(options.loss, plan.target.feature)
    small = plan.rows <= FULL_ROWS and plan.rows * len(plan.attributes) <= _FULL_VALUES
    full = options.gini_tables == "full" or (options.gini_tables == "auto" and small)
    coefficients = 0 if plan.regressors is None else len(plan.regressors) + 1
    min_leaf = options.min_samples_leaf or _ROWS_PER_COEFFICIENT * coefficients or 1

    workspace.reporter.progress(f"Staging {counted(plan.rows, 'row')}")
    groups = take_census(workspace, plan)
    kept = [plant(group, census, plan, priors, loss) for group, census in groups.items()]
    saplings = list(kept)
    if options.prune in _CROSS_VALIDATED or (plan.fold and options.prune == "cp"):
        for sapling, census in zip(kept, groups.values(), strict=True):
            folds = folds_needed(census, plan, options.folds, options.prune == "auto")
            saplings += map(sapling.for_fold, range(folds))
    uses_bins = plan.rows * len(saplings) >= BINNED_ROWS * len(kept) and not (full or coefficients)
    staged = stage.stage(workspace, plan, saplings, criterion_name, uses_bins, options)
    if origin.table or origin.file or origin.query:
        origin.held_out, origin.checksum = options.validation_where, stage.checksum(staged)

    criterion, splitter = learner(staged, criterion_name, loss, options.missing == "learn", min_leaf, full)
    grow(criterion, splitter, options)
    measure = pruning_measure(options, classifies)
    choose_sizes(staged, options, criterion_name, loss, measure)
    for sapling in kept:
        sapling.tree.classgini = pack_candidates(sapling.classgini)

    fitted = Fitted(
        name,
        cast(Any, criterion_name),
        plan.target.feature,
        [attribute.feature for attribute in plan.attributes],
        [sapling.tree for sapling in kept],
        workspace.dialect.name,
        origin,
        None if plan.regressors is None else [regressor.feature for regressor in plan.regressors],
        [group.feature for group in plan.groups],
        plan.weight,
        priors,
        loss,
        cast(Any, "max_leaves" if options.max_leaves and options.prune in ("auto", "none") else options.prune),
        measure,
        full,
        {setting: getattr(options, setting) for setting in _SETTINGS} | {"min_samples_leaf": min_leaf},
    )
    for notice in advice(fitted):
        workspace.reporter.notice(notice)
    fitted.notices = list(workspace.reporter.notices)
    if options.keep_work:
        _keep_rows(staged, plan)
    return fitted


def learner(
    staged: Staged, name: str, loss: costs.Loss | None, learn: bool, min_leaf: int, full: bool
) -> tuple[Criterion, Splitter]:
    if staged.plan.regressors is not None:
        linear = Linear(staged)
        return linear, LinearSplitter(linear, learn, min_leaf, full)
    # A split's own sums tell what its children hold, if it places every row and none is weighted. That saves a scan.
    tells = staged.uses_bins and learn and not staged.split_weight
    criterion = Classes(staged, name, loss, tells) if staged.plan.target.categorical else Numbers(staged, name, tells)
    return criterion, ConstantSplitter(criterion, learn, min_leaf, full)


def _keep_rows(staged: Staged, plan: Plan) -> None:
    workspace = staged.workspace
    buds = [bud for sapling in staged.saplings if sapling.kept for bud in sapling.buds]
    places = [(bud.label, place) for place, bud in enumerate(buds, 1) if not bud.children]
    workspace.load("places", {"node": "INTEGER", "place": "INTEGER"}, places, key=["node"])
    names = workspace.engine.distinct_names(plan.kept, taken=["class", "grown_node"])
    columns = ", ".join(f"t.kept_{at} AS {workspace.dialect.quote(name)}" for at, name in enumerate(names))
    workspace.table("kept_rows", Query("stage/kept_rows", {"columns": Native(columns)}))
