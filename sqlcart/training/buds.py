"""What the level loop knows of a tree and a node while they grow, beyond what the model keeps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlcart.templates import Native
from sqlcart.tree.nodes import TIE, Candidate, Node, Tree

EVERY_POINT = -1  # as `Brief.points`


@dataclass(eq=False)
class Sapling:
    tree: Tree
    centre: float = 0.0
    split_factors: list[float] = field(default_factory=list)
    fold: int = -1  # the fold that this tree does not learn from; -1 for a tree that the model keeps
    buds: list[Bud] = field(default_factory=list)
    classgini: dict[int, list[Candidate]] = field(default_factory=dict)

    @property
    def kept(self) -> bool:
        return self.fold < 0

    def for_fold(self, fold: int) -> Sapling:
        """A fold's tree keeps the whole group's priors and fills, as rpart's does."""
        tree = Tree([], self.tree.group, prior_factors=self.tree.prior_factors, fills=self.tree.fills)
        return Sapling(tree, self.centre, self.split_factors, fold)

    def sprout(self, label: int, parent: Bud | None = None) -> Bud:
        node = Node(len(self.buds) + 1, parent.node.id if parent else None, parent.node.depth + 1 if parent else 0)
        bud = Bud(self, node, label, parent, parent.centre if parent else self.centre)
        self.tree.nodes.append(node)
        self.buds.append(bud)
        return bud


@dataclass(eq=False, slots=True)
class Bud:
    sapling: Sapling
    node: Node
    label: int  # the `class` of its rows, unique across all the trees, until its larger child takes it over
    parent: Bud | None
    centre: float  # what the work table's z is measured from
    total: float = 0.0  # weight times impurity
    noise: float = 0.0  # rounding error that a gain may carry, where that exceeds the usual tolerance
    magnitude: float = 0.0  # of the sums that `total` was computed from
    counted_at: tuple[float, float] = (0.0, 0.0)  # the weight and magnitude where its histogram was last counted
    children: tuple[Bud, ...] = ()
    sums: Sequence[float] = ()  # each statistic over its rows, once measured or told by its parent's split
    child_sums: tuple[list[float], ...] = ()  # the same on each side of the best split, if the search told them
    extents: Any = None  # linear leaves: each attribute's range

    @property
    def tolerance(self) -> float:
        return max(TIE * self.total, self.noise)


class Brief(NamedTuple):
    """What is wanted of one node's search: its row in the table `frontier`."""

    bud: Bud
    tolerance: float
    leads: Sequence[int] = (0,)
    spread: float = 1.0
    exhaustive: bool = False  # find each attribute's best, and not only the node's
    least_gain: float = -1.0  # splits below this are of no interest
    listed: bool = False  # return the losing attributes too
    points: int = 0  # candidates to return along each attribute


def in_list(numbers: Iterable[int]) -> Native:
    """For `IN (...)`, which must not be empty."""
    return Native(", ".join(map(str, numbers)) or "-1")
