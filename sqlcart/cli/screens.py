"""What `--format table` shows of a model's tables and of an evaluation: fewer columns, and more words."""

from collections.abc import Mapping
from typing import Any

from sqlcart.cli.printing import cell, print_rows, print_text
from sqlcart.errors import counted
from sqlcart.report import printable
from sqlcart.tables import Table
from sqlcart.tree.nodes import Fitted
from sqlcart.tree.words import STOP_REASONS
lazy from sqlcart.evaluation import Evaluation

_LARGEST = 15  # leaves
_IN_WORDS: dict[str, Mapping[Any, str]] = {"chosen": {True: "*", False: ""}, "stop_reason": STOP_REASONS}


def print_model_table(fitted: Fitted, name: str, table: Table, most: int | None) -> None:
    """`split` says in words what `threshold` and the value lists hold for SQL. A single node is shown in full."""
    for column, wording in _IN_WORDS.items():
        if column in list(table.columns)[len(fitted.groups) :]:
            table = _with(table, column, list(map(wording.get, table.column(column))))
    if name == "nodes" and len(table.rows) == 1:
        width = max(len(printable(column)) for column in table.columns)
        filled = (pair for pair in zip(table.columns, table.rows[0], strict=True) if pair[1] is not None)
        print_text("".join(f"{printable(column):{width}}  {cell(value)}\n" for column, value in filled))
        return
    candidate = ["node", "attribute", "split", "missing", "n_left", "n_right", fitted.criterion, "gain"]
    sizes = ["n", "weight"] if fitted.weight else ["n"]
    own = {
        "classgini": [*candidate, "chosen"],
        "finalgini": [*candidate, "rank", "chosen", "exact"],
        "nodes": ["node", "parent", "depth", *sizes, "impurity", "prediction", "probability", "split"],
    }.get(name)
    if name == "nodes":
        ends = zip(table.column("split"), table.column("stop_reason"), strict=True)
        table = _with(table, "split", [split or f"leaf: {reason}" for split, reason in ends])
    shown = [*list(table.columns)[: len(fitted.groups)], *own] if own else list(table.columns)
    print_rows(*table.select([each for each in shown if set(table.column(each)) != {None}]), "table", most)


def _with(table: Table, name: str, texts: list[str | None]) -> Table:
    """The table with `texts` in place of one column."""
    at = list(table.columns).index(name)
    rows = [[*row[:at], text, *row[at + 1 :]] for row, text in zip(table.rows, texts, strict=True)]
    return Table(table.columns | {name: "TEXT"}, rows)


def print_evaluation(result: Evaluation) -> None:
    weighted = f", weighted by {printable(result.weighted_by)} (counts are of rows)" if result.weighted_by else ""
    print_text(f"On {counted(result['n'], 'row')}{weighted}:\n")
    *summaries, leaves = result.tables.values()
    size = list(leaves.columns).index("n")
    largest = Table(leaves.columns, sorted(leaves.rows, key=lambda row: -row[size])[:_LARGEST])
    for table in (*summaries, largest.select([name for name in leaves.columns if weighted or name != "weight"])):
        print_text("\n")
        print_rows(*table, "table", len(table.rows))
    if len(leaves.rows) > _LARGEST:
        print_text(f"These are the {_LARGEST} largest of {len(leaves.rows):,} leaves. --show leaves prints them all.\n")
