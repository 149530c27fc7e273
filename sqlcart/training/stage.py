"""Build the work table: every training row as numbers, once for each tree that learns from it."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlcart.options import Options
from sqlcart.templates import Each, Native, Query
from sqlcart.training.attributes import Attribute
from sqlcart.training.buds import Sapling, in_list
from sqlcart.training.codes import code_slots
from sqlcart.training.survey import Plan
from sqlcart.workspace import Workspace

_LOOSEST_RANGE = 1.25


@dataclass
class Staged:
    """The work table, as the level loop needs to know it."""

    workspace: Workspace
    plan: Plan
    binned: list[int] = field(default_factory=list)  # the attributes that have codes
    uses_bins: bool = False
    most_leaves: int = 0  # of all the trees together, and so the highest `class` that a row can get
    last_label: int = 0  # the highest `class` so far
    weight: str | None = None  # the column of the rows' own weights
    split_weight: str | None = None  # the column that priors and losses altered, or `weight`
    saplings: list[Sapling] = field(default_factory=list)

    @property
    def attributes(self) -> list[Attribute]:
        return self.plan.attributes

    @property
    def categorical(self) -> list[int]:
        return [at for at, attribute in enumerate(self.attributes) if attribute.categorical]

    def new_label(self) -> int:
        self.last_label += 1
        return self.last_label

    def among(self, labels: Collection[int]) -> Native:
        """A condition on `class` that takes in these, and perhaps a few more, in as few comparisons as will do."""
        first, last = min(labels), max(labels)
        if last - first >= _LOOSEST_RANGE * len(labels):
            return Native(f"class IN ({in_list(sorted(labels))})")
        ends = [f"class >= {first}"] * (first > 1) + [f"class <= {last}"] * (last < self.last_label)
        return Native(" AND ".join(ends) or "TRUE")


def stage(
    workspace: Workspace, plan: Plan, saplings: list[Sapling], criterion: str, uses_bins: bool, options: Options
) -> Staged:
    """`saplings` lists the groups' own trees first. A root's class is its place in that list, from 1."""
    staged = Staged(workspace, plan, uses_bins=uses_bins, last_label=len(saplings), saplings=saplings)
    workspace.load("attributes", {"attribute": "INTEGER"}, [(at,) for at in range(len(plan.attributes))])
    if uses_bins:
        staged.binned = [at for at, each in enumerate(plan.attributes) if not (each.categorical or each.discrete)]
    codes = code_slots(workspace, staged.binned, plan.rows)
    cross_validates = not all(sapling.kept for sapling in saplings)
    if cross_validates and not plan.fold:
        _deal_folds(workspace, plan, options.folds)
    classes = _load_trees(workspace, plan, saplings)

    staged.weight = "weight" if plan.weight else None
    staged.split_weight = "altered" if classes else staged.weight
    summed, values = _summed_columns(plan, bool(classes), options.missing == "surrogate"), _value_columns(plan)
    staged.most_leaves = len(saplings) * min(2**options.max_depth, plan.rows)
    slots = {
        "class_type": "SMALLINT" if staged.most_leaves < 2**15 else "INTEGER",  # every scan reads it
        "code_type": "USMALLINT" if workspace.engine.unsigned else "SMALLINT",
        "c": Each(summed, definition=summed),
        "v": Each(values, definition=values),
        "j": codes,
        "k": Each(classes),
        "m": Each(range(len(plan.groups))),
    }
    with workspace.engine.planning("copy"):
        workspace.table("work", Query("stage/work", slots, (f"criteria/{criterion}",)))
    if cross_validates or plan.validates:
        workspace.table("held", Query("stage/held", {"c": Each(["y", "weight", *_numbers(plan)]), "m": slots["m"]}))
    workspace.drop("encoded", "keyed", "trees")
    workspace.tidy()
    return staged


def _named(prefix: str, things: Sequence[object] | None) -> list[str]:
    return [f"{prefix}_{at}" for at in range(len(things or ()))]


def _numbers(plan: Plan) -> list[str]:
    return _named("x", plan.attributes) + _named("r", plan.regressors)


def _deal_folds(workspace: Workspace, plan: Plan, folds: int) -> None:
    groups = _named("g", plan.groups)
    slots = {
        "c": Each(["y", "weight", *_numbers(plan), *groups, *_named("kept", plan.kept)]),
        "o": Each(["y", *_numbers(plan), *(["weight"] if plan.weight else [])]),
        "partition": f"PARTITION BY {', '.join(groups)}" if groups else "",
        "folds": folds,
    }
    workspace.table("encoded", Query("stage/folds", slots))


def _load_trees(workspace: Workspace, plan: Plan, saplings: list[Sapling]) -> range:
    """Returns the classes that have a factor on their weight: all of them, or none."""
    altered = any(factor != 1 for sapling in saplings for factor in sapling.split_factors)
    classes = range(len(plan.target.feature.levels) if altered else 0)
    columns = dict.fromkeys(["root", "fold", *_named("g", plan.groups)], "INTEGER")
    columns |= dict.fromkeys(["centre", *_named("factor", classes)], "DOUBLE")
    rows = []
    for root, sapling in enumerate(saplings, 1):
        group = (-1 if at is None else at for at in sapling.tree.group)
        rows.append((root, sapling.fold, *group, sapling.centre, *sapling.split_factors[: len(classes)]))
    workspace.load("trees", columns, rows)
    return classes


def _summed_columns(plan: Plan, altered: bool, surrogates: bool) -> dict[str, str]:
    """The work table's columns that the statistics are made of."""
    columns = {"y": "CAST(e.y AS SMALLINT)" if plan.target.categorical else "e.y"}
    if not plan.target.categorical and plan.regressors is None:
        columns["z"] = "centred(e.y, t.centre)"
    if plan.weight:
        columns["weight"] = "e.weight"
    if altered:
        columns["altered"] = "e.weight * pick_k(e.y, t.factor_k)"
    if surrogates:
        columns["side"] = "CAST(NULL AS INTEGER)"
    return columns


def _value_columns(plan: Plan) -> dict[str, str]:
    """These come last, as counting seldom reads them and a row store decodes a row only as far as it must."""
    columns = {name: f"e.{name}" for name in _numbers(plan) + _named("kept", plan.kept)}
    for at, each in enumerate(plan.attributes):
        if each.discrete or (each.categorical and len(each.feature.levels) < 2**15):
            columns[f"x_{at}"] = f"CAST(e.x_{at} AS SMALLINT)"
    return columns


def checksum(staged: Staged) -> str:
    """The same for the same training rows, in any order. Call it while they are all still in the roots."""
    plan, workspace = staged.plan, staged.workspace
    roots = sum(sapling.kept for sapling in staged.saplings)
    columns = ["group_number", "y", *filter(None, [staged.weight]), *_numbers(plan)]
    slots = {"checksum": Native(workspace.engine.checksum(columns)), "last": roots}
    encodings = [(each.offset, each.feature.categories) for each in (plan.target, *plan.attributes, *plan.groups)]
    summary = (int(workspace.rows(Query("stage/checksum", slots))[0][0]), plan.rows, encodings)
    return hashlib.sha256(repr(summary).encode()).hexdigest()[:24]
