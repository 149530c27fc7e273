"""How each node of each tree would do, as a leaf, on the rows of the table `held`, which are in their leaves."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlcart.templates import Each, Query
from sqlcart.training.costs import Loss
from sqlcart.tree.nodes import Measure, Node, Tree
from sqlcart.tree.pruning import HeldOut
from sqlcart.workspace import Workspace

Labels = Mapping[int, int]  # from a leaf's identity to the class of its rows


def errors(
    workspace: Workspace, trees: Sequence[Tree], labels: Labels, criterion: str, loss: Loss | None, measure: Measure
) -> list[dict[int, HeldOut]]:
    """For each tree, by node id."""
    if criterion in ("mse", "poisson"):
        return _numbers(workspace, trees, labels, criterion)
    slots = {"rows": "held", "label": "y", "weighed": "SUM(weight)", "among": "TRUE"}
    in_leaves: dict[int, dict[int | None, float]] = defaultdict(dict)
    for label, y, _, weight in workspace.rows(Query("grow/measure_classes", slots)):
        in_leaves[label][y] = weight
    results = []
    for tree in trees:
        weights = {node.id: defaultdict(float, in_leaves[labels.get(id(node), 0)]) for node in tree.nodes}
        for node in reversed(tree.nodes[1:]):
            for y, weight in weights[node.id].items():
                weights[node.parent or 1][y] += weight
        results.append({node.id: _of_classes(tree, node, weights[node.id], loss, measure) for node in tree.nodes})
    return results


def _of_classes(
    tree: Tree, node: Node, weights: Mapping[int | None, float], loss: Loss | None, measure: Measure
) -> HeldOut:
    squares, sums = math.fsum(share * share for share in node.probabilities), [0.0] * 4
    for y, weight in weights.items():
        factor, cost, share = 1.0, 1.0, 0.0  # for a class that training never saw
        if y is not None:
            factor, share = tree.prior_factors[y], node.probabilities[y]
            cost = loss[y][node.label] if loss else float(y != node.label)
        error = factor * (1 - 2 * share + squares if measure == "brier" else cost)
        sums = [
            total + weight * amount
            for total, amount in zip(sums, (1, error, error * error, factor * cost), strict=True)
        ]
    return HeldOut(*sums)


def _numbers(workspace: Workspace, trees: Sequence[Tree], labels: Labels, criterion: str) -> list[dict[int, HeldOut]]:
    numbers = {id(node): number for number, node in enumerate(node for tree in trees for node in tree.nodes)}
    rows = [
        (
            labels[id(leaf)],
            numbers[id(node)],
            node.value,
            *((*node.line.slopes, *node.line.centres, *tree.fills) if node.line else ()),
        )
        for tree in trees
        for leaf in tree.leaves()
        for node in (leaf, *(above for above, _ in tree.path(leaf)))
    ]
    terms = range(len(trees[0].fills))
    doubles = ["value", *(f"{part}_{i}" for part in ("slope", "centre", "fill") for i in terms)]
    workspace.load(
        "ancestors", {"leaf": "INTEGER", "node": "INTEGER"} | dict.fromkeys(doubles, "DOUBLE"), rows, ["leaf"]
    )
    query = Query("prune/held_errors", {"i": Each(terms)}, (f"criteria/{criterion}",))
    found = {number: HeldOut(weight, error, squared, error) for number, weight, error, squared in workspace.rows(query)}
    return [{node.id: found[numbers[id(node)]] for node in tree.nodes if numbers[id(node)] in found} for tree in trees]
