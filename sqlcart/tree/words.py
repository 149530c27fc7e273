"""Splits, rules and predictions in plain words."""

import math
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from sqlcart.tree.features import Feature, Threshold, Value
from sqlcart.tree.nodes import Fitted, Node, Split, Surrogate, Tree

STOP_REASONS = {
    "pure": "its rows leave nothing to explain",
    "no_features": "there is no usable feature",
    "max_depth": "it is at max_depth",
    "min_samples_split": "it has fewer rows than min_samples_split",
    "min_samples_leaf": "it has too few rows for two leaves of min_samples_leaf",
    "no_split": "no feature can divide its rows into two legal leaves",
    "min_impurity_decrease": "its best split gains less than min_impurity_decrease",
    "pruned": "pruning removed its split",
}

# Values


def value(feature: Feature, held: Value) -> str:
    """Unchanged, and in quotes only where it would be misread bare."""
    text = feature.show(held)
    if text and text == text.strip() and not any(mark in text for mark in (",", "{", "}", "missing", "...", " AND ")):
        return text
    return f'"{text}"' if '"' not in text else f"“{text}”"


def category(feature: Feature, at: int) -> str:
    return value(feature, feature.levels[at])


def threshold(feature: Feature, value: Threshold, gap: float = 0.0) -> str:
    """Exact or, given the gap that it lies in, with only the digits needed to divide the training rows alike."""
    if gap and feature.kind == "float" and isinstance(value, float):
        for digits in range(5, 16):
            if abs((short := float(f"{value:.{digits}g}")) - value) < gap / 4:
                return feature.show(short)
    return feature.show(value)


def number(value: float, digits: int = 4) -> str:
    """Short, but with every digit before the point."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def percent(share: float, places: int = 0) -> str:
    """Never 0% or 100% unless it is."""
    places = next((more for more in range(places, 9) if 0 < round(100 * share, more) < 100), 0)
    return f"{100 * share:.{places}f}%"


def group_key(fitted: Fitted, tree: Tree) -> str:
    """What `--group` takes to mean this tree."""
    pairs = zip(fitted.groups, fitted.group_values(tree), strict=True)
    return ",".join("NULL" if value is None else column.show(value) for column, value in pairs)


# One split


def _among(feature: Feature, inside: Collection[int], outside: Collection[int], most: int | None) -> str:
    """Such as "outlook = sunny", "dest not in {ATL}" or "dest in {ATL, BOS, ... 41 more}"."""
    if len(inside) == 1:
        return f"{feature.name} = {category(feature, *inside)}"
    long = most is not None and len(inside) > most + 1
    if long and not outside:
        return f"{feature.name} is present"
    negated = long and len(outside) <= (most or 0) + 1
    listed = sorted(outside if negated else inside)
    shown = [category(feature, at) for at in listed[: most if long and not negated else None]]
    more = [f"... {len(listed) - len(shown):,} more"] if len(shown) < len(listed) else []
    return f"{feature.name} {'not in' if negated else 'in'} {{{', '.join(shown + more)}}}"


def answer(fitted: Fitted, split: Split, left: bool = True, most: int | None = None, gap: float = 0.0) -> str:
    """What holds for the rows that `split` itself sends to one side. `most` shortens a list of categories."""
    feature = fitted.features[split.feature]
    inside, outside = (split.left, split.right) if left else (split.right, split.left)
    if inside:
        return _among(feature, inside, outside or (), most)
    if split.threshold is None:
        return f"{feature.name} is {'present' if left else 'missing'}"
    low = left != (isinstance(split, Surrogate) and split.reverse)
    return f"{feature.name} {'<=' if low else '>'} {threshold(feature, split.threshold, gap)}"


class _Gaps(IntEnum):
    """Which of the rows that lack a feature's value come this way."""

    NONE = 0
    SOME = 1  # those that the surrogates send
    ALL = 2


_OR_MISSING = {_Gaps.NONE: "", _Gaps.SOME: " or missing by surrogate", _Gaps.ALL: " or missing"}


def had_gaps(node: Node) -> bool:
    """Whether some of the node's training rows lacked the feature that it splits on."""
    return node.learned_missing or any(best.n_left + best.n_right < node.n for best in node.finalgini[:1])


def _gaps(tree: Tree, node: Node, left: bool) -> _Gaps:
    if not node.surrogates:
        return _Gaps.ALL if node.missing_left == left else _Gaps.NONE
    child = tree.children(node)[not left]
    sent = any(child.n > (best.n_left if left else best.n_right) for best in node.finalgini[:1])
    return _Gaps.SOME if sent else _Gaps.NONE


def branch(fitted: Fitted, tree: Tree, node: Node, most: int | None = None) -> str:
    """What leads to `node` from its parent. Missing values are mentioned where training met them."""
    if node.parent is None:
        return fitted.group_label(tree) or "all rows"
    parent = tree.node(node.parent)
    assert parent.split is not None
    split, left = parent.split, tree.children(parent)[0] is node
    text = answer(fitted, split, left, most, parent.finalgini[0].gap if parent.finalgini else 0.0)
    only_gaps = not left and split.threshold is None and not split.right
    return text + _OR_MISSING[_gaps(tree, parent, left)] if had_gaps(parent) and not only_gaps else text


# Rules


class _Range(NamedTuple):
    """All that a path says of one feature."""

    above: Threshold | None = None
    up_to: Threshold | None = None
    among: frozenset[int] | None = None
    only_gaps: bool = False
    gaps: _Gaps = _Gaps.ALL
    had_gaps: bool = False

    def narrowed(self, tree: Tree, node: Node, left: bool) -> _Range:
        split = node.split
        assert split is not None
        known = self._replace(gaps=min(self.gaps, _gaps(tree, node, left)), had_gaps=self.had_gaps or had_gaps(node))
        if split.left is not None:
            taken = frozenset((split.left if left else split.right) or ())
            return known._replace(among=taken, only_gaps=not taken)  # a node's categories passed every split above
        if split.threshold is None:
            return known._replace(only_gaps=not left)
        return known._replace(up_to=split.threshold) if left else known._replace(above=split.threshold)

    def words(self, feature: Feature, most: int | None) -> str:
        name = feature.name
        if self.only_gaps:
            return f"{name} is missing"
        if self.among:
            others = range(len(feature.levels))
            few_others = len(others) - len(self.among) <= (most or 0) + 1
            text = _among(feature, self.among, set(others) - self.among if few_others else others, most)
        elif self.up_to is not None:
            lower = "" if self.above is None else f"{feature.show(self.above)} < "
            text = f"{lower}{name} <= {feature.show(self.up_to)}"
        else:
            text = f"{name} is present" if self.above is None else f"{name} > {feature.show(self.above)}"
        return f"({text}{_OR_MISSING[self.gaps]})" if self.gaps and self.had_gaps else text


def rules(fitted: Fitted, tree: Tree, most: int | None = None) -> dict[int, dict[int, str]]:
    """By node and then by feature, the path's conditions merged into one, with exact thresholds."""
    ranges: dict[int, dict[int, _Range]] = {1: {}}
    said: dict[int, dict[int, str]] = {1: {}}
    for node in tree.walk():
        known = ranges.pop(node.id)
        for child, left in zip(tree.children(node), (True, False), strict=False):
            assert node.split is not None
            at = node.split.feature
            narrowed = known.get(at, _Range()).narrowed(tree, node, left)
            ranges[child.id] = known | {at: narrowed}
            said[child.id] = said[node.id] | {at: narrowed.words(fitted.features[at], most)}
    return said


# Predictions


def coefficients(fitted: Fitted, node: Node) -> list[tuple[str, float]]:
    """A linear leaf's terms, the intercept first."""
    if node.line is None:
        return []
    names = [regressor.name for regressor in fitted.regressors or []]
    intercept = node.value - sum(
        slope * centre for slope, centre in zip(node.line.slopes, node.line.centres, strict=True)
    )
    return [
        ("(intercept)" if "intercept" in names else "intercept", intercept),
        *zip(names, node.line.slopes, strict=True),
    ]


def _digits(fitted: Fitted, tree: Tree, size: float) -> int:
    """Enough that rounding a term of this size is slight beside the tree's errors, however far it is from zero."""
    root = tree.root
    spread = math.sqrt(root.impurity * (2 * root.value if fitted.criterion == "poisson" else 1))
    if not spread:
        return 10
    return min(max(2 + math.ceil(math.log10(size or spread) - math.log10(spread)), 4), 15)


def terms(fitted: Fitted, tree: Tree, node: Node) -> list[str]:
    """What a node predicts: a class, a number, or a line's intercept and then each signed term."""
    if fitted.classifies:
        return [category(fitted.target, node.label)]
    constant = coefficients(fitted, node)[0][1] if node.line else node.value
    found = [number(constant, _digits(fitted, tree, abs(constant)))]
    if node.line:
        for regressor, slope, centre in zip(fitted.regressors or [], node.line.slopes, node.line.centres, strict=True):
            size = number(abs(slope), _digits(fitted, tree, abs(slope * centre)))
            name = f"({regressor.name})" if regressor.expression else regressor.name
            found += [f"{'-+'[slope > 0]} {size} * {name}"] if slope else []
    return found


def outcome(fitted: Fitted, tree: Tree, node: Node) -> str:
    return " ".join(terms(fitted, tree, node))
