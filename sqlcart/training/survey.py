"""A first look at the source: the task, the classes, the categories, and how each column will be encoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from sqlcart import limits
from sqlcart.errors import SqlcartError, counted
from sqlcart.options import Options
from sqlcart.sources import Source
from sqlcart.templates import Each, Native, Query
from sqlcart.training.attributes import Attribute
from sqlcart.training.keyed import GIVEN_FOLD, REGRESSOR, define_keyed
from sqlcart.training.roles import Roles
from sqlcart.tree.features import NUMBERS, TIMES, Feature
from sqlcart.workspace import Workspace

_WHOLE_NUMBER_CLASSES = 10
_CASE_CATEGORIES = 12  # more than this are encoded by a join
_MOST_JOINS = 50  # MySQL stops at 61 tables, and SQLite at 64


@dataclass
class Plan:
    """What staging needs to know. The columns that it names are those of the step or table `keyed`."""

    rows: int
    target: Attribute
    weight: Feature | None
    attributes: list[Attribute] = field(default_factory=list)
    groups: list[Attribute] = field(default_factory=list)
    fold: Attribute | None = None
    regressors: list[Attribute] | None = None
    kept: list[str] = field(default_factory=list)  # the source's columns, for --keep-work
    validates: bool = False


class Survey:
    """Making one defines `keyed`, which is all that `plan` reads."""

    def __init__(
        self, workspace: Workspace, source: Source, roles: Roles, options: Options, validation: Source | None
    ) -> None:
        self.workspace, self.source, self.roles, self.options = workspace, source, roles, options
        self.notice = workspace.reporter.notice
        self.joins = 0
        self.regressors = roles.regressors
        if self.regressors is None and options.leaf == "linear":
            numeric = (each for each in roles.features if each.kind in NUMBERS)
            self.regressors = [each for each in numeric if each.feature.name not in roles.categorical]
        self.parts = {
            "target": roles.target,
            **{f"v_{at}": each for at, each in enumerate(roles.features)},
            **{f"group_{at}": each for at, each in enumerate(roles.groups)},
            **({GIVEN_FOLD: roles.fold} if roles.fold else {}),
            **{f"{REGRESSOR}{at}": each for at, each in enumerate(self.regressors or [])},
        }
        self.validates = validation is not None or options.validation_where is not None
        for feature, _, _ in filter(None, (*self.parts.values(), roles.weight)):
            too_fine = f"Too many decimal places in {feature.name!r}"
            limits.enforce(feature.scale, limits.DECIMAL_PLACES, too_fine, "Round it, or cast it to a double.")
        define_keyed(workspace, source, self.parts, roles.weight, options, validation)

    def plan(self) -> Plan:
        roles, options = self.roles, self.options
        kept = [column.name for column in self.source.columns] if options.keep_work else []
        plan = Plan(0, self._attribute("target"), roles.weight.feature if roles.weight else None, kept=kept)
        plan.validates = self.validates
        candidates = [self._attribute(f"v_{at}") for at in range(len(roles.features))]
        ranges, unique, fractional = self._profile(plan, candidates)
        self._settle_target(plan.target, ranges.get("target"), fractional)
        left_out = {each.feature.name for each in candidates if not self._encode(each, plan.rows, ranges, unique)}
        plan.attributes = [each for each in candidates if each.feature.name not in left_out]
        plan.groups = [self._attribute(f"group_{at}") for at in range(len(roles.groups))]
        for group in plan.groups:
            self._must_list(group, limits.GROUPS, "groups", "Group by a coarser column.")
        if roles.fold:
            plan.fold = self._attribute(GIVEN_FOLD)
            self._must_list(plan.fold, limits.FOLDS, "folds", "Use --folds instead.")
        if self.regressors is not None:
            regressors = (self._attribute(f"{REGRESSOR}{at}") for at in range(len(self.regressors)))
            plan.regressors = [each for each in regressors if roles.regressors or each.feature.name not in left_out]
            advice = "Choose some with --linear-features."
            limits.enforce(len(plan.regressors), limits.REGRESSORS, "Too many regressors for linear leaves", advice)
        return plan

    def _attribute(self, column: str) -> Attribute:
        return Attribute(replace(self.parts[column].feature, categories=None), column)

    def _profile(self, plan: Plan, candidates: list[Attribute]) -> tuple[dict[str, Any], set[str], bool]:
        """Each exact number's range, the id-named columns that are unique, and whether the target has fractions."""
        target = plan.target.feature
        ranged = [each.column for each in candidates if each.feature.kind in ("integer", "decimal", *TIMES)]
        ranged += ["target"] if target.kind in NUMBERS else []
        suspects = [each.column for each in candidates if self.roles.may_be_id(self.parts[each.column])]
        fractional = "target <> FLOOR(target)" if target.kind in ("float", "decimal") else "FALSE"
        slots = {"ranged": Each(ranged), "suspect": Each(suspects), "fractional": fractional}
        rows, *figures = self.workspace.rows(Query("stage/profile", slots))[0]
        if not rows:
            raise SqlcartError(f"There are no rows to train on in {self.source.label}.")
        no_target, no_weight, validating, bad_weights = map(int, figures[:4])
        heaviest, has_fractions, *rest = figures[4:]
        plan.rows = int(rows) - no_target - no_weight
        if no_target == rows:
            raise SqlcartError(f"The target {target.name!r} is missing in every row.")
        if plan.weight:
            name = plan.weight.name
            if bad_weights:
                raise SqlcartError(f"The weight {name!r} is negative or missing in {counted(bad_weights, 'row')}.")
            if not plan.rows:
                raise SqlcartError(f"The weight {name!r} is zero in every row.")
            _check_magnitude(f"The weight {name!r}", heaviest)
        if plan.validates and not validating:
            raise SqlcartError("There are no validation rows that have a target.")
        for count, reason in ((no_target, "a missing target"), (no_weight, "zero weight")):
            if count:
                self.notice(f"Left out {counted(count, 'row')} with {reason}.")
        ranges = {column: rest[2 * at : 2 * at + 2] for at, column in enumerate(ranged)}
        repeats = zip(suspects, rest[2 * len(ranged) :], strict=True)
        return ranges, {column for column, repeated in repeats if not repeated and plan.rows > 1}, bool(has_fractions)

    def _settle_target(self, target: Attribute, extremes: Sequence[Any] | None, fractional: bool) -> None:
        feature, task = target.feature, self.options.task
        name, kind = repr(feature.name), feature.kind
        if task is None and feature.name in self.roles.categorical:
            task = "classification"
        if task is None and kind in TIMES:
            raise SqlcartError(f"The target {name} is a {kind}. Predict a number computed from it, or set --task.")
        if task == "regression" and kind not in (*NUMBERS, "boolean"):
            raise SqlcartError(f"The target {name} is {kind}, but regression needs a number.")
        largest = max(abs(float(extreme)) for extreme in extremes) if extremes else 1.0
        if task == "classification" or (task is None and kind not in NUMBERS):
            self._must_list(target, limits.CLASSES, "classes", "For a number, use --task regression.")
        elif task is None and not fractional and largest < math.inf:
            self._list(target, _WHOLE_NUMBER_CLASSES)
        if not target.categorical:
            target.summed = True
            _check_magnitude(f"The target {name}", largest)
            if self.options.criterion == "poisson" and extremes and extremes[0] < 0:
                raise SqlcartError(f"The Poisson criterion is for counts and rates, but {name} has negative values.")
        if task is None:
            classes = counted(len(feature.levels), "class", "classes")
            if not target.categorical:
                self.notice(f"Task: regression, as {name} is a number.")
            elif kind in NUMBERS:
                self.notice(
                    f"Task: classification, as {name} has few whole numbers ({classes}). Or use --task regression."
                )
            else:
                self.notice(f"Task: classification, as {name} is {kind} ({classes}).")

    def _encode(self, attribute: Attribute, rows: int, ranges: dict[str, Any], unique: set[str]) -> bool:
        """Decide how a feature becomes a number. False if it is left out."""
        feature = attribute.feature
        reason = None
        if attribute.column in unique:
            reason = "it looks like an id, and no two rows share one"
        elif feature.kind == "text" and feature.name in self.roles.optional and rows >= 100:
            # Few rows per category matter only when the categories are many: more than about twice the rows' root.
            most = min(max(int(2 * math.sqrt(rows)), rows // 200), limits.CATEGORIES)
            if not self._list(attribute, most):
                reason = f"over {most:,} categories in {rows:,} rows leave too few rows in each to learn from"
        elif feature.kind in ("text", "boolean") or feature.name in self.roles.categorical:
            self._must_list(attribute, limits.CATEGORIES, "categories", "Group the rare ones, or leave it out.")
        elif feature.kind != "float" and not attribute.fits_a_double(*ranges[attribute.column]):
            self._make_dictionary(attribute)
        if feature.kind in TIMES:
            _check_years(feature, ranges[attribute.column])
        if reason:
            self.notice(f"Left out {feature.name!r}: {reason}. Name it in --features to use it.")
        return reason is None

    def _must_list(self, attribute: Attribute, most: int, noun: str, advice: str) -> None:
        if not self._list(attribute, most):
            limits.enforce(most + 1, most, f"Too many {noun} in {attribute.feature.name!r}", advice)

    def _list(self, attribute: Attribute, most: int) -> bool:
        """Make the attribute categorical, unless it has more than `most` values."""
        feature = attribute.feature
        rows = self.workspace.rows(Query("stage/categories", {"column": Native(attribute.column), "most": most + 1}))
        if len(rows) > most:
            return False
        values: list[Any] = [feature.from_database(value) for (value,) in rows]
        least, greatest = feature.extremes
        if feature.kind != "text" and not all(least < value < greatest for value in values):
            odd = "an infinite value" + ", or a time at the calendar's very end" * (feature.kind in TIMES)
            raise SqlcartError(f"{feature.name!r} holds {odd}, so it cannot be a set of categories. Cast it to text.")
        feature.categories = sorted(values)
        if len(values) > _CASE_CATEGORIES and self.joins < _MOST_JOINS:
            self._make_dictionary(attribute)
            rows = self.workspace.engine.rows(f"SELECT value FROM {attribute.dictionary} ORDER BY code")
            feature.categories = [feature.from_database(value) for (value,) in rows]
        return True

    def _make_dictionary(self, attribute: Attribute) -> None:
        self.joins += 1
        slots = {"column": Native(attribute.column), "with_held": int(not attribute.categorical)}
        query = Query("stage/dictionary", slots)
        attribute.dictionary = self.workspace.table(f"dictionary_{attribute.column}", query, key=["value"])


def _check_years(feature: Feature, ends: Sequence[int | None]) -> None:
    least, greatest = feature.extremes
    if not all(end is None or least <= end <= greatest for end in ends):
        raise SqlcartError(f"{feature.name!r} holds a time outside the years 1 to 9999. Correct it, or set it to NULL.")


def _check_magnitude(what: str, largest: float) -> None:
    if largest == math.inf:
        raise SqlcartError(f"{what} has an infinite value.")
    if largest and not 1 / limits.MAGNITUDE <= largest <= limits.MAGNITUDE:
        raise SqlcartError(f"{what} is of the order of {largest:.0e}. Rescale it to between 1e-50 and 1e50.")
