"""A criterion is data: statistics that add up, a file of macros over them, and a way to fill in a node."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlcart.templates import Each, Query
from sqlcart.training.buds import Bud, among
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
    told: tuple[int, ...] = ()  # those whose sum on a split's left side `finalgini` gives

    def query(self, file: str, **slots: Any) -> Query:
        common = {
            "stat": Each(self.totals, total=self.totals),
            "run": Each(name for name in self.totals if name != "q"),  # the macros need no running sum of q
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
    slots = {"rows": "work", "label": column, "weighed": total, "among": among([bud.label for bud in buds])}
    found: dict[int, dict[int | None, tuple[int, float]]] = defaultdict(dict)
    for label, y, n, weight in staged.workspace.rows(Query("grow/measure_classes", slots)):
        found[label][y] = (n, float(weight))
    return found


class Criterion(ABC):
    statistics: Statistics

    def __init__(self, staged: Staged) -> None:
        self.staged = staged
        self.workspace = staged.workspace

    @abstractmethod
    def measure(self, level: Sequence[Bud]) -> None:
        """Fill in each new node from its rows: size, impurity, prediction and risk."""

    def leads(self, bud: Bud) -> list[int]:
        """The components by whose rate categories are sorted. If there is one, the best subset is a cut."""
        return [0]

    def spread(self, bud: Bud) -> float:
        """The scale on which two such rates count as equal."""
        return 1.0


class Classes(Criterion):
    """Gini or entropy."""

    def __init__(self, staged: Staged, name: str, loss: Loss | None) -> None:
        super().__init__(staged)
        self.name, self.loss = name, loss
        self.classes = range(len(staged.plan.target.feature.levels))
        weight, mirrored = staged.split_weight, name == "gini" and len(self.classes) == 2
        terms = {"s_1": "y"} if mirrored else {f"s_{k}": f"CASE WHEN y = {k} THEN 1 ELSE 0 END" for k in self.classes}
        components = (1,) if mirrored else tuple(self.classes)
        columns = ("y", weight) if weight else ("y",)
        told = components if staged.uses_bins and not weight else ()  # plain counts, and a scan that is worth saving
        self.statistics = Statistics(name, weighed(weight, **terms), columns, components, told)

    def _tally(self, level: Sequence[Bud]) -> None:
        if all(bud.node.counts for bud in level):
            for bud in level:
                bud.node.class_weights = list(map(float, bud.node.counts))
            return
        found = class_weights(self.staged, "y", level)
        for bud in level:
            cells = [found[bud.label].get(k, (0, 0.0)) for k in self.classes]
            bud.node.counts, bud.node.class_weights = [n for n, _ in cells], [weight for _, weight in cells]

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


class Numbers(Criterion):
    """Squared error or Poisson deviance, about each node's mean."""

    def __init__(self, staged: Staged, name: str) -> None:
        super().__init__(staged)
        self.name, weight = name, staged.weight
        if name == "mse":
            totals, columns = weighed(weight, s_0="z", q="z * z"), ["z"]
        else:
            totals = weighed(weight, s_0="y", q="z") | {"m": "SUM(CASE WHEN y > 0 THEN 1 ELSE 0 END)"}
            columns = ["y", "z"]
        self.statistics = Statistics(name, totals, (*columns, *filter(None, [weight])))

    def measure(self, level: Sequence[Bud]) -> None:
        for last_try in (False, False, True):
            self._measure(level)
            level = [bud for bud in level if bud.magnitude > WELL_CENTRED * bud.total and bud.node.value != bud.centre]
            if last_try or not level:
                return
            for bud in level:
                bud.centre = bud.node.value
            self.workspace.load(
                "centres", {"node": "INTEGER", "centre": "DOUBLE"}, [(bud.label, bud.centre) for bud in level], ["node"]
            )
            self.workspace.update("work", self.statistics.query("grow/recentre"))

    def _measure(self, level: Sequence[Bud]) -> None:
        by_label = {bud.label: bud for bud in level}
        query = self.statistics.query("grow/measure_numbers", among=among(by_label))
        for label, low, high, *figures in self.workspace.rows(query):
            if (bud := by_label.get(label)) is None:
                continue
            sums, node = dict(zip(self.statistics.totals, map(float, figures), strict=True)), bud.node
            node.n = int(sums["n"])
            node.weight = node.split_weight = weight = sums.get("w", sums["n"])
            mean = sums["s_0"] / weight
            if low == high:
                node.value, bud.total, bud.magnitude = low + 0.0, 0.0, 0.0
            else:
                node.value = min(max(bud.centre + mean if self.name == "mse" else mean, low), high)
                off_centre = mean * mean if self.name == "mse" else _deviance(mean, bud.centre)
                bud.total, bud.magnitude = max(sums["q"] - weight * off_centre, 0.0), sums["q"]
                bud.noise = 1e-15 * sums["s_0"] if self.name == "poisson" else 0.0
            node.risk, node.impurity = bud.total, bud.total / weight

    def spread(self, bud: Bud) -> float:
        return math.sqrt(bud.node.impurity * (bud.node.value if self.name == "poisson" else 1)) or 1.0


def _deviance(mean: float, rate: float) -> float:
    return (mean * math.log(mean / rate) if mean > 0 and rate > 0 else 0.0) - mean + rate
