"""The level loop. Every tree grows in the same passes: the groups', and those of their cross-validation folds."""

from collections.abc import Sequence

from sqlcart import limits
from sqlcart.errors import counted
from sqlcart.options import Options
from sqlcart.training import routing
from sqlcart.training.buds import Bud
from sqlcart.training.criteria import Criterion
from sqlcart.training.splitter import Splitter
from sqlcart.training.surrogates import find_surrogates
from sqlcart.training.walk import defer_routing
from sqlcart.tree.nodes import TIE, Split


def grow(criterion: Criterion, splitter: Splitter, options: Options) -> None:
    staged, workspace = criterion.staged, criterion.workspace
    level = [sapling.sprout(label) for label, sapling in enumerate(staged.saplings, 1)]
    criterion.measure(level)
    while searched := [bud for bud in level if _may_split(bud, splitter, options)]:
        depth = searched[0].node.depth
        workspace.reporter.progress(f"Depth {depth}: searching {counted(len(searched), 'node')}")
        splitter.search(searched, exhaustive=depth == 0)  # GROUP BY, classgini, finalgini
        parents = [bud for bud in searched if _takes_winner(bud, options)]
        if not parents:
            break
        if options.missing == "surrogate":
            find_surrogates(staged, parents, options.max_surrogates)
        level = [child for bud in parents for child in _branch(bud, staged.new_label())]
        nodes = 2 * staged.last_label - len(staged.saplings)
        limits.enforce(nodes, limits.NODES, "Too many nodes", "Lower --max-depth, or raise --min-samples-leaf.")
        finished = depth + 1 == options.max_depth and not criterion.reads_leaves
        if (options.keep_work or not finished) and not defer_routing(staged, parents):
            routing.route(staged, parents, "work")  # UPDATE
        criterion.measure(level)
        if options.missing == "learn":
            _default_to_heavier(parents)
        if "held" in workspace:
            routing.route(staged, parents, "held")
        workspace.tidy()
    criterion.finish()


def _may_split(bud: Bud, splitter: Splitter, options: Options) -> bool:
    node = bud.node
    reasons = {
        "pure": bud.total <= 0,
        "no_features": not splitter.staged.attributes,
        "max_depth": node.depth >= options.max_depth,
        "min_samples_split": node.n < options.min_samples_split,
        "min_samples_leaf": node.n < 2 * splitter.min_leaf,
    }
    node.stop_reason = next((reason for reason, holds in reasons.items() if holds), None)
    return node.stop_reason is None


def _takes_winner(bud: Bud, options: Options) -> bool:
    node = bud.node
    if not node.finalgini:
        node.stop_reason = "no_split"
        return False
    winner = node.finalgini[0]
    if winner.improvement + bud.tolerance < options.min_impurity_decrease * bud.sapling.tree.root.split_weight:
        node.stop_reason = "min_impurity_decrease"
        return False
    node.split = Split(winner.feature, winner.threshold, winner.left, winner.right)
    node.improvement = winner.improvement
    node.missing_left, node.learned_missing = winner.missing_left is not False, winner.missing_left is not None
    return True


def _branch(bud: Bud, label: int) -> tuple[Bud, ...]:
    """Only the smaller child gets the new class, so the UPDATE changes at most half of the rows."""
    winner = bud.node.finalgini[0]
    left, right = (bud.label, label) if winner.n_left > winner.n_right else (label, bud.label)
    bud.children = (bud.sapling.sprout(left, bud), bud.sapling.sprout(right, bud))
    bud.node.children = (bud.children[0].node.id, bud.children[1].node.id)
    for child, sums in zip(bud.children, bud.child_sums, strict=False):
        child.sums = sums
    return bud.children


def _default_to_heavier(parents: Sequence[Bud]) -> None:
    for bud in parents:
        if not bud.node.learned_missing:
            left, right = (child.node.weight for child in bud.children)
            bud.node.missing_left = left >= right * (1 - TIE)
