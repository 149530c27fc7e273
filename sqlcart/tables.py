"""A model's tables, as rows: the same ones are stored in the database, printed, and given as DataFrames."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

lazy import pandas

from sqlcart.dialects import Dialect, plain_type
from sqlcart.expressions import Expressions
from sqlcart.tree import words
from sqlcart.tree.features import Feature, Value
from sqlcart.tree.files import unpack_candidates
from sqlcart.tree.nodes import Candidate, Fitted, Node, Split, Tree

NAMES = ("classgini", "finalgini", "nodes", "importance", "pruning", "coefficients")
_SIDES = {True: "left", False: "right", None: None}
_LISTED = 6  # categories, in a split's description
_SPLIT = {"attribute": "TEXT", "threshold": "DOUBLE", "left_values": "TEXT", "right_values": "TEXT"}

Row = tuple[Any, ...]


class Table(NamedTuple):
    columns: dict[str, str]  # each name's type, as DuckDB calls it
    rows: Sequence[Sequence[Any]]

    def column(self, name: str) -> list[Any]:
        at = list(self.columns).index(name)
        return [row[at] for row in self.rows]

    def where(self, name: str, value: Any) -> Table:
        at = list(self.columns).index(name)
        return Table(self.columns, [row for row in self.rows if row[at] == value])

    def select(self, names: Sequence[str]) -> Table:
        places = [list(self.columns).index(name) for name in names]
        return Table({name: self.columns[name] for name in names}, [[row[at] for at in places] for row in self.rows])

    def frame(self) -> pandas.DataFrame:
        def typed(values: list[Any], type: str) -> Any:
            if type in ("BIGINT", "BOOLEAN"):
                plain, nullable = ("int64", "Int64") if type == "BIGINT" else ("bool", "boolean")
                return pandas.Series(values, dtype=nullable if None in values else plain)
            if type.startswith(("DATE", "TIMESTAMP")) and any(isinstance(value, str) for value in values):
                return pandas.to_datetime(pandas.Series(values), format="ISO8601", errors="coerce")
            return pandas.Series(values, dtype="float64" if type == "DOUBLE" else None)

        return pandas.DataFrame({name: typed(self.column(name), type) for name, type in self.columns.items()})


def sql_type(feature: Feature) -> str:
    """The type of a column that holds a feature's categories."""
    is_huge = feature.kind == "integer" and any(abs(int(value)) >= 2**63 for value in feature.levels)
    if is_huge or feature.kind == "decimal":
        return f"DECIMAL(38, {feature.scale})"
    return plain_type(feature.kind)


def columns(fitted: Fitted, name: str) -> dict[str, str]:
    """The columns of one of `NAMES`, less those of the groups."""
    candidate = {
        "node": "BIGINT",
        **_SPLIT,
        "n_left": "BIGINT",
        "n_right": "BIGINT",
        fitted.criterion: "DOUBLE",
        "gain": "DOUBLE",
        "improvement": "DOUBLE",
        "missing": "TEXT",
        "split": "TEXT",
        "chosen": "BOOLEAN",
    }
    return {
        "classgini": candidate,
        "finalgini": candidate | {"rank": "BIGINT", "exact": "BOOLEAN"},
        "nodes": {
            **dict.fromkeys(["node", "parent", "depth"], "BIGINT"),
            "is_leaf": "BOOLEAN",
            "n": "BIGINT",
            "impurity": "DOUBLE",
            "prediction": sql_type(fitted.target) if fitted.classifies else "DOUBLE",
            **_SPLIT,
            **dict.fromkeys(["rule", "stop_reason", "side", "split", "missing", "surrogates"], "TEXT"),
            **dict.fromkeys(["weight", "risk", "probability"], "DOUBLE"),
            **dict.fromkeys(["counts", "probabilities"], "TEXT"),
        },
        "importance": {"attribute": "TEXT", "importance": "DOUBLE", "improvement": "DOUBLE"},
        "pruning": {
            "cp": "DOUBLE",
            "leaves": "BIGINT",
            **dict.fromkeys(["rel_error", "cv_error", "cv_std"], "DOUBLE"),
            "chosen": "BOOLEAN",
        },
        "coefficients": {"node": "BIGINT", "term": "TEXT", "coefficient": "DOUBLE", "if_missing": "DOUBLE"},
    }[name]


def build(
    fitted: Fitted, name: str, dialect: Dialect, trees: list[Tree] | None = None, node: int | None = None
) -> Table:
    """One of `NAMES`, for the pruned trees or for one node of each. `rule` is written in `dialect`."""
    return _Rows(fitted, dialect, node).table(name, trees or fitted.trees)


def build_all(fitted: Fitted, dialect: Dialect) -> dict[str, Table]:
    rows = _Rows(fitted, dialect, None)
    return {name: rows.table(name, fitted.trees) for name in NAMES}


def of_node(fitted: Fitted, name: str, dialect: Dialect, tree: Tree, node: Node, found: list[Candidate]) -> Table:
    """`classgini` or `finalgini` for one node, from candidates that were searched afresh."""
    rows = _Rows(fitted, dialect, node.id).candidates(tree, node, found, ranked=name == "finalgini")
    return with_groups(fitted, columns(fitted, name), [(tree, rows)])


def with_groups(fitted: Fitted, own: dict[str, str], by_tree: Iterable[tuple[Tree, Iterable[Row]]]) -> Table:
    """Each tree's rows, after its group's values. A group's column gives way to one of the table's `own`."""
    groups: dict[str, str] = {}
    for column in fitted.groups:
        name = column.name
        while name.casefold() in map(str.casefold, (*own, *groups)):
            name = f"group_{name}"
        groups[name] = sql_type(column)
    listed: list[Row] = []
    for tree, rows in by_tree:
        values = tuple(map(_python, fitted.groups, fitted.group_values(tree), strict=True))
        listed += (values + row for row in rows) if values else rows
    return Table(groups | own, listed)


def importances(fitted: Fitted, tree: Tree) -> list[float]:
    """By feature, the total impurity that its splits remove. A surrogate gets its adjusted share too."""
    totals = [0.0] * len(fitted.features)
    for node in tree.walk():
        if node.split and not tree.is_leaf(node):
            totals[node.split.feature] += node.improvement
            for surrogate in node.surrogates:
                totals[surrogate.feature] += node.improvement * surrogate.adjusted
    return totals


class _Rows:
    """A method for each table, which gives one tree's rows in the order of `columns`."""

    def __init__(self, fitted: Fitted, dialect: Dialect, only_node: int | None) -> None:
        self.fitted, self.dialect, self.only_node = fitted, dialect, only_node
        self._categories: dict[int, list[str]] = {}  # by feature, as JSON
        self._thresholds: dict[object, Row] = {}  # a large fit lists the same bin edges in many nodes

    def table(self, name: str, trees: list[Tree]) -> Table:
        rows_of = getattr(self, name)
        return with_groups(self.fitted, columns(self.fitted, name), ((tree, rows_of(tree)) for tree in trees))

    def classgini(self, tree: Tree) -> Iterator[Row]:
        found = unpack_candidates(self.fitted, tree)
        for node in self._nodes(tree):
            yield from self.candidates(tree, node, found.get(node.id, []), ranked=False)

    def finalgini(self, tree: Tree) -> Iterator[Row]:
        for node in self._nodes(tree):
            yield from self.candidates(tree, node, node.finalgini, ranked=True)

    def candidates(self, tree: Tree, node: Node, found: list[Candidate], ranked: bool) -> Iterator[Row]:
        winner = None if tree.is_leaf(node) else node.finalgini[0]
        for each in found:
            attribute, threshold, left, right, in_words = self._described(each)
            row = (
                node.id,
                attribute,
                threshold,
                left,
                right,
                each.n_left,
                each.n_right,
                each.impurity,
                each.improvement / node.split_weight,
                each.improvement,
                _SIDES[each.missing_left],
                in_words,
                winner is not None
                and (each.rank == 1 if ranked else each.n_left == winner.n_left and each.place == winner.place),
            )
            yield (*row, each.rank, each.exact) if ranked else row

    def _described(self, split: Split) -> Row:
        if split.left is not None:
            return *self._split(split), self._in_words(split)
        key = split.feature, split.threshold
        if key not in self._thresholds:
            self._thresholds[key] = (*self._split(split), self._in_words(split))
        return self._thresholds[key]

    def nodes(self, tree: Tree) -> Iterator[Row]:
        fitted, rules = self.fitted, Expressions(self.fitted, self.dialect).rules(tree)
        classes = [fitted.target.show(value) for value in fitted.target.levels]
        for node in self._nodes(tree):
            split = None if tree.is_leaf(node) else node.split
            yield (
                node.id,
                node.parent,
                node.depth,
                split is None,
                node.n,
                node.impurity,
                _python(fitted.target, fitted.prediction(node)) if classes else node.value,
                *(self._split(split) if split else [None] * len(_SPLIT)),
                rules[node.id],
                tree.stop_reason(node),
                _SIDES[tree.children(tree.node(node.parent))[0] is node] if node.parent else None,
                self._in_words(split) if split else None,
                _SIDES[node.missing_left] if split else None,
                _json(list(map(self._in_words, node.surrogates))) if split and node.surrogates else None,
                node.weight,
                node.risk,
                node.probabilities[node.label] if classes else None,
                _json(dict(zip(classes, node.counts, strict=True))) if classes else None,
                _json(dict(zip(classes, node.probabilities, strict=True))) if classes else None,
            )

    def importance(self, tree: Tree) -> Iterator[Row]:
        totals = importances(self.fitted, tree)
        whole = sum(totals) or 1
        for feature, total in sorted(zip(self.fitted.features, totals, strict=True), key=lambda pair: -pair[1]):
            yield feature.name, total / whole, total

    def pruning(self, tree: Tree) -> Iterator[Row]:
        for at, step in enumerate(tree.steps):
            yield step.cp, step.leaves, step.rel_error, step.cv_error, step.cv_std, at == tree.chosen

    def coefficients(self, tree: Tree) -> Iterator[Row]:
        fills = [None, *tree.fills]  # the intercept is never missing
        for leaf in filter(tree.is_leaf, self._nodes(tree)):
            for (term, coefficient), fill in zip(words.coefficients(self.fitted, leaf), fills, strict=False):
                yield leaf.id, term, coefficient, fill

    def _nodes(self, tree: Tree) -> list[Node]:
        return sorted((node for node in tree.walk() if self.only_node in (None, node.id)), key=lambda node: node.id)

    def _in_words(self, split: Split) -> str:
        return words.answer(self.fitted, split, most=_LISTED)

    def _split(self, split: Split) -> Row:
        """The columns of `_SPLIT`. A time's threshold is in days since 1970."""
        feature = self.fitted.features[split.feature]
        if split.left is None or split.right is None:
            per_unit = 10**feature.scale * (86_400 if feature.kind.startswith("timestamp") else 1)
            return feature.name, None if split.threshold is None else float(split.threshold) / per_unit, None, None
        if split.feature not in self._categories:
            self._categories[split.feature] = [_json(feature.to_json(value)) for value in feature.levels]
        encoded = self._categories[split.feature]
        left, right = (f"[{', '.join([encoded[at] for at in side])}]" for side in (split.left, split.right))
        return feature.name, None, left, right


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _python(feature: Feature, value: Value | None) -> Any:
    return None if value is None else feature.to_python(value)
