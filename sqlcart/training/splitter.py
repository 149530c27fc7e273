"""Give each node of a level its ranked `finalgini`, and keep the candidates that the stored tables will list."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from operator import attrgetter

from sqlcart import limits
from sqlcart.training.buds import EVERY_POINT, Brief, Bud
from sqlcart.training.candidates import ALL_SUBSETS, Reader, gap_between
from sqlcart.training.criteria import Criterion
from sqlcart.training.search import Search
from sqlcart.training.stage import Staged
from sqlcart.tree.nodes import Candidate, in_order

_POINTS_PER_LEVEL = 1_500  # a brief classgini's share of curve points, for all the nodes and attributes of a level
_MOST_POINTS = 32


class Splitter(ABC):
    def __init__(self, staged: Staged, learn: bool, min_leaf: int, full: bool) -> None:
        self.staged, self.learn, self.min_leaf, self.full = staged, learn, min_leaf, full
        self._listed = 0

    @abstractmethod
    def search(self, buds: Sequence[Bud], exhaustive: bool) -> None:
        """Set each node's `finalgini`. With `exhaustive`, the losing attributes of kept trees are exact too."""

    def points(self, buds: Sequence[Bud]) -> int:
        """How many candidates to list along each attribute of a kept node."""
        if self.full:
            return EVERY_POINT
        share = _POINTS_PER_LEVEL // (len(self.staged.attributes) * sum(bud.sapling.kept for bud in buds) or 1)
        return min(share, _MOST_POINTS) if share >= 4 else 0

    def keep(self, bud: Bud, candidates: Iterable[Candidate]) -> None:
        """List these in the node's classgini. Its finalgini is always part of that, and is not kept again."""
        ranked = {each.place for each in bud.node.finalgini}
        if others := [each for each in in_order(candidates) if each.place not in ranked]:
            bud.sapling.classgini[bud.node.id] = others
        self._listed += len(ranked) + len(others)
        limits.enforce(self._listed, limits.LISTED_SPLITS, "Too many candidates to list", "Use --gini-tables brief.")


class ConstantSplitter(Splitter):
    """For leaves that predict a class or a mean, whose whole search runs in SQL."""

    def __init__(self, criterion: Criterion, learn: bool, min_leaf: int, full: bool) -> None:
        super().__init__(criterion.staged, learn, min_leaf, full)
        self.criterion = criterion
        self._search = Search(self.staged, criterion.statistics, learn, min_leaf)

    def search(self, buds: Sequence[Bud], exhaustive: bool) -> None:
        points, binned = self.points(buds), set(self.staged.binned)
        briefs = {
            bud.label: Brief(
                bud,
                bud.tolerance,
                self.criterion.leads(bud),
                self.criterion.spread(bud),
                exhaustive=exhaustive and bud.sapling.kept,
                listed=bud.sapling.kept,
                points=points * bud.sapling.kept,
            )
            for bud in buds
        }
        finalgini, listing = self._search.run(list(briefs.values()))
        reader = Reader(self.staged, finalgini, listing)
        for row in sorted(finalgini, key=attrgetter("rank")):
            brief, best = briefs[row.node], reader.candidate(row)
            if row.rank == 1 or brief.exhaustive or row.attribute not in binned:  # else it may have been ruled out
                sorted_exactly = len(brief.leads) == 1 and row.unrestricted <= best.improvement + brief.tolerance
                best.exact = sorted_exactly or reader.categories(row.node, row.attribute) <= ALL_SUBSETS
                best.rank, best.gap = row.rank, gap_between(row.high, row.next_low) if row.rank == 1 else 0.0
            if row.rank == 1 and row.left_sums:
                brief.bud.child_sums = reader.side_sums(row, best, brief.bud.sums)
            brief.bud.node.finalgini.append(best)

        listed: dict[int, list[Candidate]] = {label: [] for label, brief in briefs.items() if brief.listed}
        for each in listing if points else ():
            few = self.full or reader.categories(each.node, each.attribute) <= ALL_SUBSETS
            if each.legal and each.node in listed and few:
                listed[each.node].append(reader.candidate(each))
        for label, candidates in listed.items():
            self.keep(briefs[label].bud, candidates)
