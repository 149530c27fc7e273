"""Model trees: the criterion whose nodes hold a least-squares fit. SQL gathers the moments; Python solves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlcart.templates import Each, Query
from sqlcart.training.buds import Bud
from sqlcart.training.least_squares import Array, fit_line, squared_errors
from sqlcart.training.numbers import Numbers
from sqlcart.training.stage import Staged
from sqlcart.tree.nodes import Line

LOW, HIGH, N, MOMENTS = range(4)  # a cell's columns; the first of its moments is its weight
_ROUNDING = 1e-12  # of the target's own sum of squares: a fit's squared error is not known more closely


class Window(NamedTuple):
    """A range of one attribute in one node: see `sql/linear/moments.sql`."""

    bud: Bud
    attribute: int = -1
    is_first: int = 1
    low: float = 0.0
    high: float = 0.0
    scale: float = 0.0


class Linear(Numbers):
    def __init__(self, staged: Staged) -> None:
        super().__init__(staged, "mse", tells=False)
        self.terms = range(len(staged.plan.regressors or []))
        factors = ["", *(f"u_{i}" for i in self.terms), "u_y"]
        weight = "weight" if staged.weight else ""
        pairs = [(weight, a, b) for at, a in enumerate(factors) for b in factors[at:]]
        products = dict(enumerate(" * ".join(filter(None, pair)) or "1" for pair in pairs))
        self.moments = len(products)
        self._slots = {
            "i": Each(self.terms),
            "p": Each(products, product=products),
            "weight": weight or "CAST(1 AS DOUBLE)",
        }

    def cells(self, windows: Sequence[Window], cut: str = "by_width") -> list[Array]:
        """For each window, its cells in order, the missing rows last. `cut` is a macro of `sql/linear/cuts.sql`."""
        doubles = [
            "low",
            "high",
            "scale",
            "centre",
            *(f"{part}_{i}" for part in ("centre", "fill") for i in self.terms),
        ]
        columns = dict.fromkeys(["id", "node", "attribute", "is_first"], "INTEGER") | dict.fromkeys(doubles, "DOUBLE")
        rows = [
            (id, bud.label, *window, bud.centre, *line_of(bud).centres, *bud.sapling.tree.fills)
            for id, (bud, *window) in enumerate(windows)
        ]
        self.workspace.load("windows", columns, rows, key=["node"])
        attributes = Each(sorted({window.attribute for window in windows} - {-1}))
        query = Query("linear/moments", self._slots | {"j": attributes, "cut": f"{cut}()"}, ("linear/cuts",))
        found = self.workspace.engine.matrix(self.workspace.sql(query))
        found = found[np.lexsort((found[:, 1], found[:, 0]))]
        return np.split(found[:, 1:], np.searchsorted(found[:, 0], np.arange(1, len(windows))))

    def measure(self, level: Sequence[Bud]) -> None:
        filled = self._centre(level)
        totals = np.concatenate(self.cells([Window(bud) for bud in filled]))
        for bud, cell, error in zip(filled, totals, squared_errors(totals[:, MOMENTS:]).tolist(), strict=True):
            node, (means, slopes, spread) = bud.node, fit_line(cell[MOMENTS:])
            line_of(bud).slopes = slopes.tolist()
            node.value = bud.centre + float(means[-1] - slopes @ means[:-1])
            node.n, node.weight, node.split_weight = int(cell[N]), float(cell[MOMENTS]), float(cell[MOMENTS])
            bud.noise = _ROUNDING * spread
            node.risk = bud.total = error if error > bud.noise else 0.0
            node.impurity = bud.total / node.weight

    def _centre(self, level: Sequence[Bud]) -> list[Bud]:
        """Note the means and ranges of the nodes that have rows, and return those."""
        by_label, end = {bud.label: bud for bud in level}, 2 * len(self.terms)
        slots = self._slots | {"j": Each(range(len(self.staged.attributes))), "among": self.staged.among(by_label)}
        for label, low, high, mean, weight, *figures in self.workspace.rows(Query("linear/means", slots)):
            if (bud := by_label.get(label)) is None:
                continue
            sums = zip(figures[:end:2], figures[1:end:2], bud.sapling.tree.fills, strict=True)
            bud.node.line = Line([((total or 0.0) + gaps * fill) / weight for total, gaps, fill in sums], [])
            bud.centre, bud.extents = low if low == high else mean, figures[end:]
        return [bud for bud in level if bud.node.line]


def line_of(bud: Bud) -> Line:
    assert bud.node.line is not None
    return bud.node.line
