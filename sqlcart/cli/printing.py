"""Results on standard output: text for reading, and tables for reading, as CSV or as JSON."""

import io
import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

lazy from rich import box
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from sqlcart.outputs import as_text_cell
from sqlcart.report import printable, say
from sqlcart.tree import words

SCREEN_ROWS = 200
_WRAP = 24  # text that is wider than this may wrap
_PLAIN = str.maketrans({"├": "|", "│": "|", "└": "`", "─": "-", "→": "->"})
_NEEDS_QUOTES = re.compile(r'[",\r\n]')  # Python's csv module would leave a lone \r bare

Columns = Mapping[str, str]  # each name's type, as DuckDB calls it
Rows = Iterable[Sequence[Any]]


def print_text(text: str) -> None:
    """For people. What a terminal's encoding lacks is spelt out, and a tree is then drawn in ASCII."""
    if not (sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")):
        _use_utf8()
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_PLAIN)
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def print_data(pieces: Iterable[str]) -> None:
    """For programs: exact, and in UTF-8 whatever the locale. A terminal gets it as text that it cannot obey."""
    if sys.stdout.isatty():
        for piece in pieces:
            print_text("\n".join(map(printable, piece.split("\n"))))
        return
    _use_utf8()
    sys.stdout.writelines(pieces)


def _use_utf8() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="", write_through=False)


def print_rows(columns: Columns, rows: Rows, format: str, most: int | None = None) -> None:
    """CSV and JSON are written as the rows come, so any number will do. A table stops at `most`."""
    if "BOOLEAN" in columns.values():  # some engines give them as numbers
        is_boolean = [type == "BOOLEAN" for type in columns.values()]
        rows = (
            [bool(x) if flag and x is not None else x for x, flag in zip(row, is_boolean, strict=True)] for row in rows
        )
    if format == "csv":
        print_data(_csv_lines(columns, rows))
    elif format == "json":
        print_data(_json_lines(columns, rows))
    else:
        most = SCREEN_ROWS if most is None else most
        first = list(islice(rows, most + 1))
        _print_table(columns, first[:most])
        if len(first) > most:
            say(f"Only the first {most} rows are shown. --format csv prints them all.")


def record(columns: Columns, row: Sequence[Any]) -> dict[str, Any]:
    """JSON has no infinity or NaN, so those become text."""
    cells = (str(value) if isinstance(value, float) and not math.isfinite(value) else value for value in row)
    return dict(zip(columns, cells, strict=True))


def to_json(value: Any) -> str:
    return json.dumps(value, default=str)


def _json_lines(columns: Columns, rows: Rows) -> Iterator[str]:
    yield "["
    for at, row in enumerate(rows):
        yield f"{',' if at else ''}\n{to_json(record(columns, row))}"
    yield "\n]\n"


def _csv_lines(columns: Columns, rows: Rows) -> Iterator[str]:
    texts = [type == "TEXT" for type in columns.values()]
    yield ",".join(_csv_cell(name, True) for name in columns) + "\n"
    for row in rows:
        yield ",".join(map(_csv_cell, row, texts, strict=True)) + "\n"


def _csv_cell(value: Any, is_text: bool) -> str:
    if not (is_text and isinstance(value, str)):
        return _plain(value)
    text = as_text_cell(value)
    return '"' + text.replace('"', '""') + '"' if not text or _NEEDS_QUOTES.search(text) else text


def _plain(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def cell(value: Any) -> str:
    """A value as a table for reading shows it."""
    return words.number(value, 6) if isinstance(value, float) else printable(_plain(value))


def _print_table(columns: Columns, rows: list[Sequence[Any]]) -> None:
    """Long text wraps to fit a terminal; numbers never do, and nothing is cut off. A chosen row is starred."""
    cells = [list(map(cell, row)) for row in rows]
    table, least = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True), 0
    for at, (name, type) in enumerate(columns.items()):
        width = max(map(cell_len, [printable(name), *(row[at] for row in cells)]))
        wraps = type == "TEXT" and width > _WRAP
        least += (_WRAP if wraps else width) + 2
        justify: Any = "right" if type.startswith(("DOUBLE", "BIGINT", "DECIMAL")) else "left"
        table.add_column(Text(printable(name)), justify=justify, no_wrap=not wraps, overflow="fold")
    chosen = list(columns).index("chosen") if "chosen" in columns else None
    for shown in cells:
        table.add_row(*map(Text, shown), style="bold" if chosen is not None and shown[chosen] == "*" else None)
    console = Console(width=max(least, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 1_000_000)
    with console.capture() as captured:
        console.print(table)
    print_text("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
