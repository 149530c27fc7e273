"""A criterion is data: statistics that add up, a file of macros over them, and a way to fill in a node."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlcart.templates import Each, Query
from sqlcart.training.buds import Bud
from sqlcart.training.costs import Loss
from sqlcart.training.stage import Staged
from sqlcart.tree.nodes import TIE

WELL_CENTRED = 1e4  # sums may be this many times the impurity that is computed from them


@dataclass(frozen=True)
class Statistics:
    """What is summed per cell, for the macros in `sql/criteria/<name>.sql`."""

    name: str
    totals: dict[str, str]  # each statistic's aggregate; `n` is always there, and stands in for `w` if that is not
    columns: tuple[str, ...]  # of the work table, that the aggregates read
    components: tuple[int, ...] = (0,)  # the k of each s_k
    told: tuple[str, ...] = ()  # the statistics whose sum on a split's left side `finalgini` gives, beside its rows

    def query(self, file: str, **slots: Any) -> Query:
        common = {
            "stat": Each(self.totals, total=self.totals),
            "run": Each(name for name in self.totals if name != "q" or name in self.told),  # no macro needs that of q
            "k": Each(self.components),
            "told": Each(self.told),
            "c": Each(self.columns),
            "mirror": "2" if self.components == (1,) else "1",
            "aliases": () if "w" in self.totals else (("w", "n"),),
        }
        macros = ("grow/curve", "criteria/classes", f"criteria/{self.name}")  # the later file wins
        return Query(file, common | slots, macros)


def weighed(weight: str | None, **terms: str) -> dict[str, str]:
    """The count, the weight if there is one, and the weighted sum of each term."""
    totals = {"n": "COUNT(*)"} | ({"w": f"SUM({weight})"} if weight else {})
    return totals | {name: f"SUM({weight} * {term})" if weight else f"SUM({term})" for name, term in terms.items()}


def class_weights(staged: Staged, column: str, buds: Sequence[Bud]) -> dict[int, dict[int | None, tuple[int, float]]]:
    """The count and weight of the rows, by node and by the value in `column`."""
    total = "SUM(weight)" if staged.weight else "COUNT(*)"
    slots = {"rows": "work", "label": column, "weighed": total, "among": staged.among([bud.label for bud in buds])}
    found: dict[int, dict[int | None, tuple[int, float]]] = defaultdict(dict)
    for label, y, n, weight in staged.workspace.rows(Query("grow/measure_classes", slots)):
        found[label][y] = (n, float(weight))
    return found


class Criterion(ABC):
    statistics: Statistics
    reads_leaves = True  # so the rows of the deepest level need their classes too

    def __init__(self, staged: Staged) -> None:
        self.staged = staged
        self.workspace = staged.workspace

    @abstractmethod
    def measure(self, level: Sequence[Bud]) -> None:
        """Fill in each new node from its rows: size, impurity, prediction and risk."""

    def finish(self) -> None:  # noqa: B027
        """Make good any figures that `measure` only estimated, now that the trees are grown."""

    def leads(self, bud: Bud) -> list[int]:
        """The components by whose rate categories are sorted. If there is one, the best subset is a cut."""
        return [0]

    def spread(self, bud: Bud) -> float:
        """The scale on which two such rates count as equal."""
        return 1.0


class Classes(Criterion):
    """Gini or entropy."""

    def __init__(self, staged: Staged, name: str, loss: Loss | None, tells: bool) -> None:
        super().__init__(staged)
        self.name, self.loss = name, loss
        self.classes = range(len(staged.plan.target.feature.levels))
        weight, mirrored = staged.split_weight, name == "gini" and len(self.classes) == 2
        terms = {"s_1": "y"} if mirrored else {f"s_{k}": f"CASE WHEN y = {k} THEN 1 ELSE 0 END" for k in self.classes}
        components = (1,) if mirrored else tuple(self.classes)
        columns = ("y", weight) if weight else ("y",)
        self.statistics = Statistics(name, weighed(weight, **terms), columns, components, tuple(terms) * tells)
        self.reads_leaves = not tells

    def _tally(self, level: Sequence[Bud]) -> None:
        if all(bud.sums for bud in level):
            for bud in level:
                n, *counts = bud.sums
                if len(counts) < len(self.classes):  # of two classes, only the second was summed
                    counts.insert(0, n - counts[0])
                bud.node.counts, bud.node.class_weights = list(map(int, counts)), list(map(float, counts))
            return
        found = class_weights(self.staged, "y", level)
        for bud in level:
            cells = [found[bud.label].get(k, (0, 0.0)) for k in self.classes]
            bud.node.counts, bud.node.class_weights = [n for n, _ in cells], [weight for _, weight in cells]
            bud.sums = [sum(bud.node.counts), *(bud.node.counts[k] for k in self.statistics.components)]

    def measure(self, level: Sequence[Bud]) -> None:
        self._tally(level)
        for bud in level:
            node, sapling = bud.node, bud.sapling
            node.n, node.weight = sum(node.counts), math.fsum(node.class_weights)
            if not node.n:
                continue
            altered = _times(node.class_weights, sapling.split_factors)
            node.split_weight = math.fsum(altered)
            bud.total = _gini(altered) if self.name == "gini" else _entropy(altered)
            bud.magnitude = node.split_weight if self.staged.split_weight else 0.0  # plain counts are exact
            bud.noise = 1e-14 * bud.magnitude or 1e-15 * node.split_weight
            node.impurity = bud.total / node.split_weight
            likely = _times(node.class_weights, sapling.tree.prior_factors)
            whole = math.fsum(likely)
            node.probabilities, node.brier = [part / whole for part in likely], _gini(likely)
            if self.loss:
                costs = [math.fsum(_times(likely, column)) for column in zip(*self.loss, strict=True)]
            else:
                costs = [whole - part for part in likely]
            allowed = min(costs) + TIE * max(costs)
            node.label = next(k for k, cost in enumerate(costs) if cost <= allowed)
            node.risk = costs[node.label]

    def leads(self, bud: Bud) -> list[int]:
        counts = bud.node.counts
        leading = sorted(sorted((k for k in self.classes if counts[k]), key=lambda k: -counts[k])[:8], reverse=True)
        return leading if len(leading) > 2 else leading[:1]


def _times(weights: Sequence[float], factors: Sequence[float]) -> list[float]:
    return [weight * factor for weight, factor in zip(weights, factors, strict=True)]


def _gini(weights: Sequence[float]) -> float:
    whole = math.fsum(weights)
    return math.fsum(part * (whole - part) for part in weights) / whole


def _entropy(weights: Sequence[float]) -> float:
    whole = math.fsum(weights)
    return math.fsum(part * math.log2(whole / part) for part in weights if part)
