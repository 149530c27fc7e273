"""Steps 1 to 3 of a level: every node's best split on every attribute, exactly, in a fixed number of statements."""

from collections.abc import Sequence
from typing import Any

from sqlcart.templates import Each, Query
from sqlcart.training.buds import EVERY_POINT, Brief, in_list
from sqlcart.training.candidates import ALL_SUBSETS, LISTED_SUBSETS, UNSORTED, Best, Listed
from sqlcart.training.closer import closer_looks
from sqlcart.training.criteria import Statistics
from sqlcart.training.histograms import Bins, count_values
from sqlcart.training.stage import Staged
from sqlcart.tree.nodes import OFF_FRACTION

_BY_ATTRIBUTE = ("node", "attribute")
_OF_ONE_SEARCH = (
    *("frontier", "grains", "transfers", "histogram", "totals", "candidates", "classgini"),
    *("open_bins", "open_codes", "spans", "pool", "parts"),
)


class Search:
    """Searches the work table by one criterion: an impurity for splits, or agreement for surrogates."""

    def __init__(self, staged: Staged, statistics: Statistics, learn: bool, min_leaf: int) -> None:
        self.staged, self.workspace, self.statistics = staged, staged.workspace, statistics
        self.for_surrogates = statistics.name == "agreement"
        self.min_leaf, self.bins = min_leaf, Bins(staged, statistics)
        self.most_categories = max((len(each.feature.levels) for each in staged.attributes), default=0)
        self.slots = {
            "learn": "TRUE" if learn else "FALSE",
            "min_leaf": min_leaf,
            "categorical": in_list(staged.categorical),
            "unsorted": UNSORTED,
            "off_fraction": OFF_FRACTION,
            "most": ALL_SUBSETS,
            "fence": self.workspace.dialect.fence,
        }

    def query(self, file: str, **slots: Any) -> Query:
        return self.statistics.query(f"grow/{file}", **(self.slots | slots))

    def run(self, briefs: Sequence[Brief]) -> tuple[list[Best], list[Listed]]:
        workspace, staged = self.workspace, self.staged
        inherit = "parents" in workspace and not self.for_surrogates
        if staged.uses_bins:
            self.bins.count(briefs, inherit)
        else:
            count_values(staged, self.statistics)
        orderings = self._load_frontier(briefs)
        if staged.binned:  # then each look reads it
            workspace.table("totals", self.query("totals"), _BY_ATTRIBUTE)
        else:
            workspace.step("totals", self.query("totals"))

        cells = []
        if len(staged.categorical) < len(staged.attributes):
            cells.append("threshold_cells")
        if staged.categorical:
            cells.append("category_cells")
        for name in cells:
            workspace.step(name, self.query(name, o=Each(range(orderings))))
        workspace.table("classgini", self._classgini(cells, look=0, bounded=bool(staged.binned)), _BY_ATTRIBUTE)
        if self._needs_subsets(briefs):
            self._try_subsets()
        if staged.binned:
            for look, last in closer_looks(self.bins, self.query, len(briefs)):
                workspace.append("classgini", self._classgini(["part_cells"], look, bounded=not last))

        lean = "lean(c)" if self.for_surrogates else "0"
        finalgini = [Best.of(row) for row in workspace.rows(self.query("finalgini", lean=lean))]
        listing = []
        if staged.categorical or any(brief.points for brief in briefs):
            shown = Each(["s_0", "s_1"] if self.for_surrogates else [])
            listing = [Listed(*row) for row in workspace.rows(self.query("listing", shown=shown))]
        if staged.uses_bins and not self.for_surrogates:
            workspace.rename("histogram", "parents")
            self.bins.note_gains(briefs, finalgini)
        workspace.drop(*_OF_ONE_SEARCH)
        return finalgini, listing

    def _load_frontier(self, briefs: Sequence[Brief]) -> int:
        """Returns the most orderings of categories that any node needs."""
        orderings = max(len(brief.leads) for brief in briefs) if self.most_categories > ALL_SUBSETS else 1
        integers = ["node", "exhaustive", "listed", "points", "sortable", "all_subsets", "orderings"]
        columns = dict.fromkeys(integers + [f"lead_{o}" for o in range(orderings)], "INTEGER")
        columns |= dict.fromkeys(["tolerance", "least_gain", "centre", "spread"], "DOUBLE")
        rows = [
            (
                *(each.bud.label, int(each.exhaustive), int(each.listed), each.points),
                *(int(len(each.leads) == 1), LISTED_SUBSETS * (each.points == EVERY_POINT), len(each.leads)),
                *[*each.leads, *[0] * orderings][:orderings],
                *(each.tolerance, each.least_gain, each.bud.centre, each.spread),
            )
            for each in briefs
        ]
        self.workspace.load("frontier", columns, rows, key=["node"])
        return orderings

    def _classgini(self, cells: list[str], look: int, bounded: bool) -> Query:
        """If `bounded`, less the bins that are ruled out."""
        scored = self.query(
            "classgini",
            part=Each(cells),
            look=look,
            sequence="node, attribute" + ", ordering" * ("category_cells" in cells),
            order="bin NULLS FIRST" + ", low NULLS FIRST" * ("category_cells" in cells),
            next_is_here="LEAD(skipped_n) OVER so_far = skipped_n" if look else "TRUE",
            bound="bound()" if bounded else "NULL",
        )
        if not bounded:
            return scored
        self.workspace.step("candidates", scored)
        return self.query("rule_out", look=look, binned=in_list(self.staged.binned))

    def _needs_subsets(self, briefs: Sequence[Brief]) -> bool:
        if self.for_surrogates or self.most_categories < 2:
            return False
        restricted = self.min_leaf > 1 or self.statistics.name == "poisson"
        return restricted or any(len(brief.leads) > 1 or brief.points == EVERY_POINT for brief in briefs)

    def _try_subsets(self) -> None:
        if "masks" not in self.workspace:
            # The last cell always goes right, and masks of the form 2 ** p - 1 are the cuts, which are already in.
            sizes = range(3, min(self.most_categories, ALL_SUBSETS) + 2)
            masks = [(cells, mask) for cells in sizes for mask in range(1, 2 ** (cells - 1)) if mask & (mask + 1)]
            self.workspace.load("masks", {"cells": "INTEGER", "mask": "INTEGER"}, masks, key=["cells"])
        self.workspace.append("classgini", self.query("subsets"))
