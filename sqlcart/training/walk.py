"""Step 4 of a level without an UPDATE: while the trees are small, `class` is one CASE that walks a row down them."""

from collections.abc import Sequence

from sqlcart.templates import pick
from sqlcart.training.buds import Bud, in_list
from sqlcart.training.stage import Staged

DEEPEST = 12  # each level adds a comparison to every scan
LONGEST = 40_000  # characters, which every statement that reads the rows has to plan


def defer_routing(staged: Staged, parents: Sequence[Bud]) -> bool:
    """Give the rows their classes in this way, if that pays. Once the work table has been written to, it never does."""
    workspace, depth = staged.workspace, parents[0].node.depth
    suited = workspace.engine.defers_updates and depth < DEEPEST
    in_roots = depth == 0 or workspace.defers("work")  # as the rows are stored
    if not (suited and in_roots) or any(bud.node.surrogates for bud in parents):
        return False
    walks = [(str(root), _walk(staged, sapling.buds[0])) for root, sapling in enumerate(staged.saplings, 1)]
    walk = pick("class", walks) if len(walks) > 1 else walks[0][1]
    if len(walk) > LONGEST:
        return False
    workspace.defer("work", "class", walk)
    return True


def _walk(staged: Staged, bud: Bud) -> str:
    """Each test is for the side that is not the default, so a row that it cannot place falls to the ELSE."""
    node, split, dialect = bud.node, bud.node.split, staged.workspace.dialect
    if not (split and bud.children):
        return str(bud.label)
    attribute = staged.attributes[split.feature]
    if attribute.categorical:
        test = f"IN ({in_list((split.right if node.missing_left else split.left) or ())})"
    else:
        cut = dialect.as_double(dialect.double(attribute.cut(staged.workspace, split.threshold)))
        test = f"{'>' if node.missing_left else '<='} {cut}"
    default, other = bud.children if node.missing_left else reversed(bud.children)
    return f"CASE WHEN x_{split.feature} {test} THEN {_walk(staged, other)} ELSE {_walk(staged, default)} END"
