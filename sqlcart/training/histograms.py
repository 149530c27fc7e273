"""Step 1 of a level: the table `histogram`, counting as few rows into as few bins as will do."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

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

    def of(self, attributes: Iterable[int], **slots: Mapping[int, str]) -> Each:
        """These attributes, each with the `$bin` of the row `t`."""
        bins = {at: self._bin(at) for at in attributes}
        return Each(bins, bin=bins, **slots)

    def _bin(self, at: int) -> str:
        if at not in self.widths:
            return f"t.x_{at}"
        width = self.widths[at]
        divides = self.staged.workspace.engine.unsigned  # DuckDB also knows a quotient's range, so counts into an array
        return f"t.code_{at} // {width}" if divides else f"t.code_{at} >> {width.bit_length() - 1}"

    def _counts(self, labels: Collection[int], extremes: bool) -> Query:
        """With `extremes`, also each bin's lowest and highest value."""
        engine, everything = self.staged.workspace.engine, range(len(self.staged.attributes))
        counted = self.staged.among(labels)
        if engine.groups_by_sets and not (extremes and engine.columnar):
            parts = ["work"] if extremes else self.staged.workspace.parts("work")
            size = BATCH_WITH_EXTREMES if extremes else BATCH if engine.columnar else BATCH_IN_ROWS * len(parts)
            scans = {
                "batch": self._batches(size, extremes),
                "part": Each(range(len(parts)), rows=dict(enumerate(parts))),
            }
            in_order = "" if engine.columnar else "ORDER BY t.class NULLS FIRST"
            several = {"node": "node", "key": Each(["node"]), "in_order": in_order}
            nodes = several if len(labels) > 1 else {"node": min(labels), "key": Each(), "in_order": ""}
            return self.statistics.query("grow/count_by_sets", counted=counted, **scans, **nodes)
        file, ends = (
            ("count_by_column", "CAST({}(t.x_j) AS DOUBLE)") if engine.scans_cheaply else ("count", "{}(value)")
        )
        return self.statistics.query(
            f"grow/{file}",
            j=self.of(everything),
            counted=counted,
            value="pick_j(a.attribute, CAST(t.x_j AS DOUBLE))" if extremes else "0",
            low=ends.format("MIN") if extremes else _NO_EXTREME,
            high=ends.format("MAX") if extremes else _NO_EXTREME,
        )

    def _batches(self, size: int, extremes: bool) -> Each:
        attributes = range(len(self.staged.attributes))
        slots: dict[str, dict[int, str]] = defaultdict(dict)
        for first in attributes[::size]:
            batch = attributes[first : first + size]
            names = ", ".join(f"bin_{at}" for at in batch)
            when = {at: f"WHEN {2 ** len(batch) - 1 - 2 ** (batch[-1] - at)} THEN" for at in batch}
            slots["names"][first] = names
            slots["bins"][first] = ", ".join(f"{self._bin(at)} AS bin_{at}" + f", t.x_{at}" * extremes for at in batch)
            slots["attributes"][first] = " ".join(f"{when[at]} {at}" for at in batch)
            for end, extreme in (("low", "MIN"), ("high", "MAX")):
                whens = " ".join(f"{when[at]} CAST({extreme}(x_{at}) AS DOUBLE)" for at in batch)
                slots[end][first] = f"CASE GROUPING({names}) {whens} END" if extremes else _NO_EXTREME
        return Each(attributes[::size], **slots)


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
