"""The criteria of a numeric target whose leaves predict their mean."""

import math
import sys
from collections.abc import Sequence

from sqlcart.training.buds import Bud
from sqlcart.training.criteria import WELL_CENTRED, Criterion, Statistics, weighed
from sqlcart.training.stage import Staged

_BEYOND_DOUBT = 50  # times the most that rounding could have added to an impurity


class Numbers(Criterion):
    """Squared error or Poisson deviance, about each node's mean."""

    def __init__(self, staged: Staged, name: str, tells: bool) -> None:
        super().__init__(staged)
        self.name, weight = name, staged.weight
        if name == "mse":
            totals, columns = weighed(weight, s_0="z", q="z * z"), ["z"]
        else:
            totals = weighed(weight, s_0="y", q="z") | {"m": "SUM(CASE WHEN y > 0 THEN 1 ELSE 0 END)"}
            columns = ["y", "z"]
        told = ("s_0", "q") if tells and name == "mse" else ()
        self.statistics = Statistics(name, totals, (*columns, *filter(None, [weight])), told=told)
        self._estimated: list[Bud] = []  # parents before their children

    def measure(self, level: Sequence[Bud]) -> None:
        if all(bud.sums and self._estimate(bud) for bud in level):
            self._estimated += level
            return
        for last_try in (False, False, True):
            self._scan(level)
            level = [bud for bud in level if bud.magnitude > WELL_CENTRED * bud.total and bud.node.value != bud.centre]
            if last_try or not level:
                return
            for bud in level:
                bud.centre = bud.node.value
            self.workspace.load(
                "centres", {"node": "INTEGER", "centre": "DOUBLE"}, [(bud.label, bud.centre) for bud in level], ["node"]
            )
            self.workspace.update("work", self.statistics.query("grow/recentre"))

    def _estimate(self, bud: Bud) -> bool:
        """Fill in a node from the sums that its parent's split gave. Say whether they are good enough to grow on.

        They are differences of sums over at most the root's n rows. Rounding takes such a sum astray by at most
        n epsilon times the sum of its terms' sizes, and an impurity well above that proves the node impure.
        """
        self._fill(bud, -math.inf, math.inf)
        root = bud.sapling.buds[0]
        size = abs(bud.sums[1]) / bud.node.n + math.sqrt(root.magnitude / root.node.n)
        doubt = sys.float_info.epsilon * (root.node.n * size) ** 2
        return bud.total > max(_BEYOND_DOUBT * doubt, bud.magnitude / WELL_CENTRED)

    def finish(self) -> None:
        """One scan measures the leaves. A parent's impurity is its children's, and the gain of its split."""
        if leaves := [bud for bud in self._estimated if not bud.children]:
            self._scan(leaves)
        for bud in reversed(self._estimated):
            if bud.children:
                node, (left, right) = bud.node, (child.node for child in bud.children)
                node.value = left.value + (right.value - left.value) * (right.n / node.n)
                node.risk = left.risk + right.risk + node.improvement
                node.impurity = node.risk / node.n

    def _scan(self, buds: Sequence[Bud]) -> None:
        by_label = {bud.label: bud for bud in buds}
        query = self.statistics.query("grow/measure_numbers", among=self.staged.among(by_label))
        for label, low, high, *sums in self.workspace.rows(query):
            if bud := by_label.get(label):
                bud.sums = list(map(float, sums))
                self._fill(bud, low, high)

    def _fill(self, bud: Bud, low: float, high: float) -> None:
        """From the node's sums, and the extremes of its target."""
        sums, node = dict(zip(self.statistics.totals, bud.sums, strict=True)), bud.node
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
