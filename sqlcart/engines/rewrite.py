"""An UPDATE as a SELECT of the whole updated table, for engines that cannot update or are quicker to copy."""

import re
from collections.abc import Sequence

# These statements hold generated names and numbers only, so no keyword can hide in a name or a value.
_UPDATE = re.compile(
    r"\s*UPDATE\s+(?P<table>\S+) AS t\s+SET\s+(?P<column>\w+) = (?P<value>.+)"
    r"\sFROM\s+(?P<other>\S+ AS \w+)\s+WHERE\s+(?P<match>.+)",
    re.DOTALL,
)


def update_as_select(statement: str, columns: Sequence[str]) -> str:
    """Rewrite `UPDATE table AS t SET column = value FROM other AS s WHERE match`, given all of the table's columns.

    `match` must be an equality that finds at most one row of `other`. It is NULL for a row that finds none.
    """
    parts = _UPDATE.fullmatch(statement)
    if parts is None or parts["column"] not in columns:
        raise ValueError(f"not an UPDATE of one column from one other table: {statement}")
    table, column, value, other, match = parts.groups()
    updated = f"CASE WHEN {match} THEN {value} ELSE t.{column} END AS {column}"
    selected = ", ".join(updated if name == column else f"t.{name}" for name in columns)
    return f"SELECT {selected} FROM {table} AS t LEFT JOIN {other} ON {match}"
