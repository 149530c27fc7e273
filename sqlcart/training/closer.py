"""Cut up the bins that were not ruled out, until what is left is single values."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from sqlcart.templates import Each, Native, Query
from sqlcart.training.buds import in_list
from sqlcart.training.codes import CODES
from sqlcart.training.histograms import Bins
from sqlcart.workspace import Workspace

MOST_LOOKS = 4
SORTABLE_ROWS = 30_000  # with more rows than this in open bins, cutting them again is cheaper than sorting
SORTABLE_BIN = 12  # unless the bins average fewer rows than this
NARROW_RANGE = CODES // 3  # testing for a range of codes pays if it is narrower than this
SCREENED_ATTRIBUTES = 4  # that are open, for each node, to repay a scan with a screen of their own
MOST_SCREENS = 4
FEW_ATTRIBUTES = 5  # one screen of no more than these costs less than finding a row's node
_MARKS = 2 ** CODES.bit_length()  # where the last bin ends, however wide
_VALUES = {"rows": "pool", "parent": "parent", "keys": "parent, value", "bin": "value", "low": "value", "high": "value"}
_STRIDE = 2.0**21  # more parts than any bin is cut into; times a bin's number, it is still exact in a double
_PARTS = {
    "rows": "parts",
    "parent": f"CAST(FLOOR(bin / {_STRIDE}) AS INTEGER)",
    "keys": "bin",
    "bin": "bin",
    "low": "MIN(value)",
    "high": "MAX(value)",
}


def closer_looks(bins: Bins, query: Callable[..., Query], nodes: int) -> Iterator[tuple[int, bool]]:
    """Define `part_cells` for each look, to be added to `classgini`. Yields its number, and whether it is the last."""
    workspace = bins.staged.workspace
    for look in range(1, MOST_LOOKS + 1):
        apart = CODES if look == 1 else 0  # a part's number is its own already
        open_bins = query("open_bins", look=look - 1, attributes=len(bins.staged.attributes), apart=apart)
        workspace.table("open_bins", open_bins, key=["address"])
        summary = workspace.rows(query("open_summary"))
        if not summary:
            return
        _, still_open, rows, *_ = zip(*summary, strict=True)
        if look == 1:
            codes = {at: range(int(lowest), int(highest) + 1) for at, *_, lowest, highest in summary}
            workspace.step("pool", _pool(bins, query, codes, nodes))
        else:
            workspace.step("pool", query("pool_again"))
        last = look == MOST_LOOKS or sum(rows) < max(SORTABLE_ROWS, SORTABLE_BIN * sum(still_open))
        if not last:
            workspace.table("parts", query("parts", stride=_STRIDE))
        workspace.step("part_cells", query("part_cells", **(_VALUES if last else _PARTS)))
        yield look, last
        if last:
            return


def _screens_that_pay(attributes: int, nodes: int) -> int:
    return min(attributes // (SCREENED_ATTRIBUTES * nodes), MOST_SCREENS) or int(attributes <= FEW_ATTRIBUTES)


def _screens(workspace: Workspace, scans: int) -> Each:
    """Where few nodes or attributes are open, asking whether a row is in any open bin is quicker than joining."""
    marks: dict[int, int] = defaultdict(int)
    for at, first, width in workspace.rows(Query("grow/open_ranges", {})):
        marks[at] |= (2**width - 1) << (_MARKS - int(first) - width)
    batches, screens = {}, {}
    for scan in range(scans):
        batch = sorted(marks)[scan::scans]
        tests = (
            workspace.dialect.has_bit.format(digits=f"{marks[at]:0{_MARKS // 4}x}", at=f"t.code_{at}") for at in batch
        )
        batches[scan] = Each(batch)
        screens[scan] = Native(f"s.attribute IN ({in_list(batch)}) AND ({' OR '.join(tests)})")
    return Each(batches, j=batches, screen=screens)


def _pool(bins: Bins, query: Callable[..., Query], attributes: dict[int, range], nodes: int) -> Query:
    """The rows behind the open bins, from the work table. Each attribute comes with the codes that they range over."""
    staged, workspace = bins.staged, bins.staged.workspace
    if not workspace.engine.scans_cheaply:
        workspace.table("spans", query("spans"), key=["node"])
        if workspace.dialect.has_bit and (screens := _screens_that_pay(len(attributes), nodes)):
            return query("pool", scan=_screens(workspace, screens))
        return query("pool", scan=Each([0]), j=Each(attributes), screen="TRUE")
    per_node = CODES // min(bins.widths[at] for at in attributes) + 1
    slots = {"slots": per_node, "slot_type": "INTEGER" if (staged.most_leaves + 1) * per_node < 2**31 else "BIGINT"}
    workspace.table("open_codes", query("open_codes", **slots), key=["slot", "attribute"])
    within = {
        at: f"t.code_{at} BETWEEN {codes[0]} AND {min(codes[-1], CODES)}" if len(codes) < NARROW_RANGE else "TRUE"
        for at, codes in attributes.items()
    }
    return query("pool_by_column", j=bins.of(attributes, within=within), **slots)
