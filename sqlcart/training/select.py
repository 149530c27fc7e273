"""Choose each tree's size, from a given cp or size, by cross-validation, or on validation rows."""

from collections import defaultdict

from sqlcart.options import Options
from sqlcart.training import held_out
from sqlcart.training.costs import Loss
from sqlcart.training.stage import Staged
from sqlcart.tree import pruning
from sqlcart.tree.nodes import Measure


def pruning_measure(options: Options, classifies: bool) -> Measure:
    """By default, classes are pruned on the error of their probabilities. Counting mistakes would cut off every
    split that finds a rare class without making it the majority. Costs, if given, are what the user cares about."""
    return "brier" if classifies and options.prune == "auto" and options.loss is None else "error"


def choose_sizes(staged: Staged, options: Options, criterion: str, loss: Loss | None, measure: Measure) -> None:
    saplings = [sapling for sapling in staged.saplings if sapling.tree.root.n]  # a fold may hold a whole group
    held = {}
    if "held" in staged.workspace:
        labels = {id(bud.node): bud.label for sapling in saplings for bud in sapling.buds if not bud.children}
        found = held_out.errors(staged.workspace, [each.tree for each in saplings], labels, criterion, loss, measure)
        held = dict(zip(saplings, found, strict=True))
    folds = defaultdict(list)
    for sapling in saplings:
        if not sapling.kept:
            folds[tuple(sapling.tree.group)].append((sapling.tree, held[sapling]))
    for sapling in (sapling for sapling in saplings if sapling.kept):
        tree, floors = sapling.tree, [] if options.cp is None else [options.cp]
        tree.steps = pruning.sequence(tree, measure, options.cp or 0.0)
        if own := folds[tuple(tree.group)]:
            pruning.cross_validate(tree, measure, own)
            if options.prune == "cv" or (options.prune == "auto" and not options.max_leaves):
                floors.append(pruning.cp_by_error(tree.steps, options.select))
        if options.max_leaves:
            floors.append(pruning.cp_for_leaves(tree.steps, options.max_leaves))
        pruning.cut_at(tree, measure, max(floors, default=None))
        if options.prune == "validation":
            pruning.cut_by_validation(tree, held[sapling])
