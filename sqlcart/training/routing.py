"""Step 4 of a level: put each node's questions in the table `splits`, and move the rows to the children."""

from collections.abc import Sequence
from typing import Any

from sqlcart.templates import Each, Native, Query
from sqlcart.training.buds import Bud, in_list
from sqlcart.training.stage import Staged
from sqlcart.tree.nodes import Surrogate

_LITERAL_KEYS = 24  # more category keys than this go in a table


def route(staged: Staged, parents: Sequence[Bud], table: str) -> None:
    file = "grow/route_by_column" if staged.workspace.engine.updates_in_bulk else "grow/route"
    staged.workspace.update(table, ask(staged, parents, file))


def ask(staged: Staged, parents: Sequence[Bud], file: str) -> Query:
    """Load `splits`, and fill a file that puts its questions to each row."""
    workspace = staged.workspace
    depth = 1 + max(len(bud.node.surrogates) for bud in parents)
    keys: dict[bool, list[int]] = {True: [], False: []}
    used: dict[bool, set[int]] = {True: set(), False: set()}  # by whether they are categorical
    kinds: set[tuple[int, bool]] = set()
    rows, base = [], 0
    for bud in parents:
        node = bud.node
        left_label, right_label = [child.label for child in bud.children] or [0, 0]
        row: list[Any] = [
            bud.label,
            max(left_label, right_label),
            int(left_label > right_label),
            int(node.missing_left),
        ]
        for rank, split in enumerate(filter(None, (node.split, *node.surrogates))):
            attribute = staged.attributes[split.feature]
            used[attribute.categorical].add(split.feature)
            kinds.add((rank, attribute.categorical))
            cut = 0.0 if attribute.categorical else attribute.cut(workspace, split.threshold)
            row += [split.feature, int(not (isinstance(split, Surrogate) and split.reverse)), base, cut]
            keys[True] += [base + code for code in split.left or ()]
            keys[False] += [base + code for code in split.right or ()]
            base += len(attribute.feature.levels)
        rows.append(row + [-1, 0, 0, 0.0] * (depth - 1 - len(node.surrogates)))

    columns = dict.fromkeys(["node", "new_class", "left_moves", "missing_left"], "INTEGER")
    for rank in range(depth):
        columns |= {f"attribute_{rank}": "INTEGER", f"forward_{rank}": "INTEGER"}
        columns |= {f"base_{rank}": "BIGINT", f"threshold_{rank}": "DOUBLE"}
    workspace.load("splits", columns, rows, key=["node"])
    slots: dict[str, Any] = {}
    for left, name in ((True, "left_keys"), (False, "right_keys")):
        if len(keys[left]) > _LITERAL_KEYS:
            table = workspace.load(name, {"route": "BIGINT"}, [(key,) for key in keys[left]])
            slots[name] = Native(f"SELECT route FROM {table}")
        else:
            slots[name] = in_list(keys[left])
    questions = [f"by_{'category' if categorical else 'threshold'}({rank})" for rank, categorical in sorted(kinds)]
    slots |= {"question": Each(questions), "j": Each(sorted(used[False])), "g": Each(sorted(used[True]))}
    return Query(file, slots, ("grow/question",))
