"""Read a level's `finalgini` and `classgini` rows as candidates in the model's terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

from msgspec import Struct

from sqlcart.training.stage import Staged
from sqlcart.tree.nodes import Candidate

ALL_SUBSETS = 12  # the most categories for which every subset is tried
LISTED_SUBSETS = 6  # the most for which a full classgini lists every subset, whatever the target
UNSORTED = 99  # the `ordering` of a subset that is given by a mask
MISSING = -1  # the category that stands for the missing rows


class Scored(Struct, gc=False):
    """The columns that `finalgini.sql` and `listing.sql` share."""

    node: int
    attribute: int
    ordering: int
    ordinal: float
    missing_left: int
    gaps: float
    high: float
    next_low: float | None
    n_left: float
    n_right: float
    impurity: float | None
    gain: float


class Best(Scored):
    """A row of `finalgini.sql`."""

    rank: int
    unrestricted: float  # the attribute's highest gain, legal or not
    lean: float  # for a surrogate: how much more of the low values' weight went left than right
    left_sums: Sequence[float]  # of the statistics that are `Statistics.told`

    @classmethod
    def of(cls, row: Sequence[Any]) -> Self:
        last = len(cls.__struct_fields__) - 1
        fields: list[Any] = [*row[:last], row[last:]]
        return cls(*fields)


class Listed(Scored):
    """A row of `listing.sql`. For a surrogate, it also has the category's weight on each side."""

    legal: int
    went_right: float = 0.0
    went_left: float = 0.0


def subset(
    attribute: int, left: Iterable[int], right: Iterable[int], n_left: int, n_right: int, impurity: float, gain: float
) -> Candidate:
    """Turned round, if need be, so that the first category in sorted order is on the left."""
    sides = [(sorted(left), n_left), (sorted(right), n_right)]
    sides.sort(key=lambda side: next((code for code in side[0][:2] if code != MISSING), 2**62))
    (left, n_left), (right, n_right) = sides
    missing_left = True if left[0] == MISSING else False if right[0] == MISSING else None
    left, right = left[missing_left is True :], right[missing_left is False :]
    return Candidate(attribute, None, left, right, missing_left, n_left, n_right, max(impurity, 0.0), max(gain, 0.0))


def gap_between(low: float, high: float | None) -> float:
    return 0.0 if high is None else min(high - low, 1e300)


class Reader:
    def __init__(self, staged: Staged, finalgini: Sequence[Best], listing: Sequence[Listed]) -> None:
        self.attributes = staged.attributes
        self.categorical = set(staged.categorical)
        cells = defaultdict(list)
        for row in listing:
            if row.attribute in self.categorical and row.ordering != UNSORTED:
                cells[row.node, row.attribute, row.ordering].append((row.ordinal, int(row.high)))
        for found in cells.values():
            found.sort()
        # By node, attribute and ordering: the categories in order, and the place that each count of rows ends at.
        self._orders = {key: [code for _, code in found] for key, found in cells.items()}
        self._places = {key: {n: at for at, (n, _) in enumerate(found, 1)} for key, found in cells.items()}
        self._counts = {key[:2]: len(order) - (MISSING in order) for key, order in self._orders.items()}
        for at, attribute in enumerate(self.attributes):
            if attribute.ranked:
                own = (row for row in (*finalgini, *listing) if row.attribute == at)
                attribute.look_up(staged.workspace, (x for row in own for x in (row.high, row.next_low)))

    def categories(self, node: int, attribute: int) -> int:
        """How many the node holds; 0 for an attribute that is split by threshold."""
        return self._counts.get((node, attribute), 0)

    def candidate(self, row: Scored) -> Candidate:
        at = row.attribute
        figures = int(row.n_left), int(row.n_right), max(row.impurity or 0.0, 0.0), max(float(row.gain), 0.0)
        if at not in self.categorical:
            threshold = None if row.next_low is None else self.attributes[at].threshold(row.high, row.next_low)
            return Candidate(at, threshold, None, None, bool(row.missing_left) if row.gaps else None, *figures)
        left, right = self._sides(row)
        return subset(at, left, right, *figures)

    def _sides(self, row: Scored) -> tuple[list[int], list[int]]:
        node, at = row.node, row.attribute
        if row.ordering == UNSORTED:
            order, mask = self._orders[node, at, 0], int(row.ordinal)
            left, right = ([code for place, code in enumerate(order) if mask >> place & 1 == bit] for bit in (1, 0))
            return left, right
        order, place = self._orders[node, at, row.ordering], self._places[node, at, row.ordering][row.ordinal]
        return order[:place], order[place:]

    def side_sums(self, row: Best, split: Candidate, whole: Sequence[float]) -> tuple[list[float], list[float]]:
        """The statistics on each side of `split`, which is the row's candidate, in a node whose own are `whole`."""
        left = [float(part) for part in (row.n_left, *row.left_sums)]
        right = [total - part for total, part in zip(whole, left, strict=True)]
        turned = split.left and split.left[0] not in self._sides(row)[0]
        return (right, left) if turned else (left, right)
