"""Read a CSV, TSV, xlsx or Parquet file into DuckDB. docs/files.md states the rules.

workbook    a sheet as CSV text
layout      the separator and the header, from the first lines
cells       the lines below the header as a table of text, without footers
forms       what the cells of each column look like
columns     each column's type (with numbers, dates and labels), or the reason why it has none
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

lazy import duckdb

from sqlcart.errors import SqlcartError
from sqlcart.file_options import FileOptions
lazy from sqlcart.files.cells import load_cells
lazy from sqlcart.files.columns import create_typed_table
lazy from sqlcart.files.reading import Reading, file_literal, identifier
lazy from sqlcart.files.workbook import sheet_as_csv

_PARQUET = frozenset({".parquet", ".pq"})
_WORKBOOK = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SUFFIXES: frozenset[str] = frozenset({".csv", ".tsv", ".tab", ".txt"}) | _PARQUET | _WORKBOOK


def read_file(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    table: str,
    options: FileOptions,
    *,
    kinds: Mapping[str, str],
    wanted: Collection[str] | None,
    notify: Callable[[str], None],
) -> dict[str, str]:
    """Create the temporary table `table` (for Parquet, a view) with the file's rows in order.

    `kinds` says how the caller needs a column: "text", "number", "date", "timestamp" or "label". Columns outside
    `wanted` may stay text. Both go by casefolded name. The result maps each column that could not be typed safely,
    and was left as text, to a message for the user. A fault of the whole file raises SqlcartError.
    """
    reading = Reading(connection, path, table, options, kinds, wanted, notify)
    suffix = path.suffix.lower()
    try:
        if not path.stat().st_size:
            raise SqlcartError(f"{path.name} is empty.")
        if suffix in _PARQUET:
            source = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
            connection.execute(f"CREATE TEMP VIEW {identifier(table)} AS FROM {source}")
            return {}
        if suffix in _WORKBOOK:
            text, delimiter = sheet_as_csv(reading), ","
        else:
            text, delimiter = path.open(encoding=options.encoding or "utf-8"), options.delimiter or ""
        with text, load_cells(reading, text, delimiter) as cells:
            return create_typed_table(reading, cells)
    except UnicodeError as error:
        raise SqlcartError(
            f"{path.name} is not {options.encoding or 'UTF-8'} text. Give its encoding with --encoding, such as "
            "cp1252 (Excel's CSV in Western Europe and America) or utf-16 (Excel's Unicode Text)."
        ) from error
    except OSError as error:
        raise SqlcartError(f"Cannot read {path}: {error.strerror or error}.") from error
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        hint = " It is damaged, or not a Parquet file." if suffix in _PARQUET else ""
        raise SqlcartError(f"Cannot read {path.name}.{hint} {str(error).splitlines()[0]}") from error
