"""Step 1 of a level: the table `histogram`, counting as few rows into as few bins as will do."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, batched

from sqlcart.templates import Each, Query
from sqlcart.training.buds import Brief, Bud
from sqlcart.training.candidates import Best
from sqlcart.training.codes import CODES
from sqlcart.training.criteria import WELL_CENTRED, Statistics
from sqlcart.training.stage import Staged

BINS_PER_ROOT_ROW = 1.5  # fewer bins leave more rows to sort; more cost more to bound
EXHAUSTIVE_BINS = 3  # times as many where an attribute with no signal has only its own best to beat
WIDEST = 2048  # codes in a bin
# With k bins, a bound exceeds the truth by about 1.6 / k, in roots of a share of the impurity. An attribute that trails
# the winners by this over k, on that scale, is safely ruled out by k bins.
SAFE_LEAD = 4
WIDEST_WEAK = 512
BATCH = 7  # attributes to a scan
BATCH_IN_ROWS = 10  # where a scan reads whole rows; a scan of half of them takes twice as many
BATCH_WITH_EXTREMES = 2  # every grouping set then pays for the extremes of the whole batch
_NO_EXTREME = "CAST(NULL AS DOUBLE)"


def count_values(staged: Staged, statistics: Statistics) -> None:
    """Without bins: a cell for each value in each node of the frontier."""
    everything = range(len(staged.attributes))
    attributes = Each(everything, bin={at: f"CAST(t.x_{at} AS DOUBLE)" for at in everything})
    slots = {"low": "bin", "high": "bin", "value": "0", "counted": "t.class IN (SELECT node FROM frontier)"}
    staged.workspace.step("histogram", statistics.query("grow/count", j=attributes, **slots))


class Bins:
    """An attribute's bins have one width in every node: a power of two that never falls, so old bins only merge."""

    def __init__(self, staged: Staged, statistics: Statistics) -> None:
        self.staged, self.statistics = staged, statistics
        self.widths = dict.fromkeys(staged.binned, 1)  # codes per bin
        self._peaks = dict.fromkeys(staged.binned, 0.0)  # the most that each has gained in a level
        self._weak: dict[int, tuple[float, float]] = {}  # how many times as wide its bins may be, and how wide at most

    def note_gains(self, briefs: Sequence[Brief], finalgini: Sequence[Best]) -> None:
        """Find the attributes that have been far from winning at every level, and so will not need narrow bins next."""
        listed = {brief.bud.label for brief in briefs if brief.listed}
        gains: dict[int, float] = defaultdict(float)
        for row in finalgini:
            if row.node in listed:
                gains[row.attribute] += row.gain
        won = sum(row.gain for row in finalgini if row.rank == 1 and row.node in listed)
        impurity = sum(brief.bud.total for brief in briefs if brief.listed)
        self._weak = {}
        for at in self.widths if won > 0 else ():
            self._peaks[at] = max(self._peaks[at], gains[at])
            share = min(max(self._peaks[at] / won, 1 / CODES), 1)
            lead = math.sqrt(won / impurity) * (1 - math.sqrt(share))
            self._weak[at] = (1 / share, min(CODES * lead / SAFE_LEAD, WIDEST_WEAK))

    def count(self, briefs: Sequence[Brief], inherit: bool) -> None:
        """With `inherit`, the table `parents` holds the last level's histogram."""
        workspace = self.staged.workspace
        self._load_grains(_usual_width(briefs))
        transfers = [(*transfer, brief.bud.label) for brief in briefs for transfer in _sources(brief.bud, inherit)]
        columns = {"source": "INTEGER", "counted": "INTEGER", "sign": "DOUBLE", "node": "INTEGER"}
        workspace.load("transfers", columns, transfers, key=["source"])

        labels = {source for source, counted, *_ in transfers if counted}
        workspace.step("counts", self._counts(labels, extremes=not inherit))
        parts = {"counts": 1} | ({"parents": 0} if inherit else {})
        with workspace.engine.planning("branches"):
            workspace.table("histogram", self.statistics.query("grow/histogram", part=Each(parts, counted=parts)))

    def _load_grains(self, usual: int) -> None:
        for at, width in self.widths.items():
            times, widest = self._weak.get(at, (1, 1))
            self.widths[at] = 1 << int(math.log2(max(width, usual, min(usual * times, widest))))
        grains = [(at, self.widths.get(at, 1)) for at in range(len(self.staged.attributes))]
        self.staged.workspace.load("grains", {"attribute": "INTEGER", "width": "INTEGER"}, grains, key=["attribute"])

    def of(self, attributes: Iterable[int], **slots: Mapping[int, object]) -> Each:
        """These attributes, each with the `$bin` of the row `t`. Widths are pasted in last, so levels share a text."""
        divides = self.staged.workspace.engine.unsigned  # DuckDB also knows a quotient's range, so counts into an array
        coded = "t.code_j // $by" if divides else "t.code_j >> $by"
        bins = {at: coded if at in self.widths else "t.x_j" for at in attributes}
        widths = {at: self.widths.get(at, 1) for at in bins}
        by = {at: width if divides else width.bit_length() - 1 for at, width in widths.items()}
        return Each(bins, bin=bins, by=by, **slots)

    def _counts(self, labels: Collection[int], extremes: bool) -> Query:
        """With `extremes`, also each bin's lowest and highest value."""
        engine = self.staged.workspace.engine
        if engine.groups_by_sets and not (extremes and engine.columnar):
            return self._counts_by_sets(labels, extremes)
        file, ends = (
            ("count_by_column", "CAST({}(t.x_j) AS DOUBLE)") if engine.scans_cheaply else ("count", "{}(value)")
        )
        return self.statistics.query(
            f"grow/{file}",
            j=self.of(range(len(self.staged.attributes))),
            counted=self.staged.among(labels),
            value="pick_j(a.attribute, CAST(t.x_j AS DOUBLE))" if extremes else "0",
            **_ends(ends, extremes),
        )

    def _counts_by_sets(self, labels: Collection[int], extremes: bool) -> Query:
        workspace, several = self.staged.workspace, len(labels) > 1
        columnar = workspace.engine.columnar
        parts = dict(enumerate(["work"] if extremes else workspace.parts("work")))
        size = BATCH_WITH_EXTREMES if extremes else BATCH if columnar else BATCH_IN_ROWS * len(parts)
        batches = {
            batch[0]: self.of(batch, mask={at: 2 ** len(batch) - 1 - 2 ** (batch[-1] - at) for at in batch})
            for batch in batched(range(len(self.staged.attributes)), size, strict=False)
        }
        ends = "CASE GROUPING(each_j(bin_j)) repeat_j(WHEN $mask THEN CAST({}(x_j) AS DOUBLE)) END"
        return self.statistics.query(
            "grow/count_by_sets",
            batch=Each(batches, j=batches),
            part=Each(parts, rows=parts),
            counted=self.staged.among(labels),
            node="node" if several else min(labels),
            key=Each(["node"] * several),
            in_order="ORDER BY t.class NULLS FIRST" if several and not columnar else "",
            values=", t.x_j" * extremes,
            **_ends(ends, extremes),
        )


def _ends(formula: str, wanted: bool) -> dict[str, str]:
    return {end: formula.format(how) if wanted else _NO_EXTREME for end, how in (("low", "MIN"), ("high", "MAX"))}


def _usual_width(briefs: Sequence[Brief]) -> int:
    """What the median row's node wants. Giving every node the bins that the largest wants would not repay it."""
    ordered = sorted(briefs, key=_bins_wanted, reverse=True)
    so_far = list(accumulate(brief.bud.node.n for brief in ordered))
    bins = _bins_wanted(ordered[bisect_left(so_far, so_far[-1] / 2)])
    return min(1 << max(0, round(math.log2(CODES / bins))), WIDEST)


def _bins_wanted(brief: Brief) -> float:
    return BINS_PER_ROOT_ROW * math.sqrt(brief.bud.node.n) * (EXHAUSTIVE_BINS if brief.exhaustive else 1)


def _sources(bud: Bud, inherit: bool) -> list[tuple[int, int, float]]:
    """The histograms that add up to this node's: each one's class, whether it is counted now, and its sign.

    Also sets the node's `counted_at`.
    """
    parent = bud.parent if inherit else None
    sibling = next(child for child in parent.children if child is not bud) if parent else None
    if parent and sibling and parent.label == bud.label and _may_subtract(parent, sibling, bud):
        bud.counted_at = parent.counted_at
        return [(parent.label, 0, 1.0), (sibling.label, 1, -1.0)]
    bud.counted_at = (bud.node.split_weight, bud.magnitude)
    return [(bud.label, 1, 1.0), *([(parent.label, 0, 0.0)] if parent else [])]  # the parent's, for its bins' extremes


def _may_subtract(parent: Bud, sibling: Bud, bud: Bud) -> bool:
    """Only from sums about the same centre, and only while the difference keeps enough digits."""
    weight, magnitude = parent.counted_at
    exact = not magnitude
    steady = weight <= WELL_CENTRED * bud.node.split_weight and magnitude <= WELL_CENTRED * bud.total
    return parent.centre == sibling.centre == bud.centre and (exact or steady)
