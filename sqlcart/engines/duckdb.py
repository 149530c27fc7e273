"""DuckDB: the embedded default, and the reader of files and frames for every other engine."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import duckdb
import msgspec
lazy import numpy

from sqlcart.dialects import DUCKDB
from sqlcart.engines.base import DISK_FULL, READ_ONLY, Column, DatabaseError, Engine, Row, batches
from sqlcart.errors import SqlcartError
from sqlcart.options import Session
from sqlcart.tree.features import Kind

_KINDS: dict[str, Kind] = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": "integer",
    r"FLOAT|DOUBLE": "float",
    r"DECIMAL\(.*\)": "decimal",
    r"BOOLEAN": "boolean",
    r"DATE": "date",
    r"TIMESTAMP(_S|_MS|_NS)?": "timestamp",
    r"TIMESTAMP WITH TIME ZONE": "timestamptz",
    r'VARCHAR.*(?<!\])|ENUM\(.*\)|UUID|TIME|"NULL"': "text",
}
_NEEDED = {"integer_division": "false", "default_order": "ASCENDING", "default_null_order": "NULLS_LAST"}
_PREFERRED = {
    "perfect_ht_threshold": "17",  # count into an array, not a hash table, up to 2 ** 17 cells
    "checkpoint_threshold": "1.0 TiB",  # or each UPDATE sets off a checkpoint of the scratch tables
    "enable_progress_bar": "false",
    "python_enable_replacements": "false",  # a misspelt table must not resolve to a Python variable
}
# These passes find nothing in a level's statements, and take a tenth of a fit. A source query runs without them too.
_IDLE_OPTIMIZERS = (
    "aggregate_reuse|common_aggregate|common_subplan|compressed_materialization|join_elimination|late_materialization|"
    "partial_aggregate_pushdown|partitioned_execution|projection_placement|projection_pullup|scalar_fn_pushdown|"
    "self_join_aggregate|type_pushdown|window_rewriter|window_self_join"
)
_WORTH_KEEPING = range(100, 50_000)  # characters in a statement


class DuckDB(Engine):
    dialect = DUCKDB
    driver_errors = (duckdb.Error, RuntimeError)
    columnar = True
    updates_in_bulk = True
    unsigned = True
    groups_by_sets = True
    shared = False
    reads_files = True
    name_bytes = 255
    advice: ClassVar = {
        "Could not set lock": "It is open in another program. Close it there, or give --db another file.",
        "read-only mode": READ_ONLY,
        **dict.fromkeys(["No space left", "Disk quota", "File too large"], DISK_FULL),
        "Out of Memory": "Raise --memory-limit, or lower --threads.",
        "transaction is aborted": "The connection's transaction has failed. Roll it back first.",
    }

    def __init__(self, connection: Any, owned: bool, label: str) -> None:
        super().__init__(connection, owned, label)
        self._parse = lru_cache(128)(self._parse_afresh)  # each level repeats the same long statements

    @classmethod
    def open(cls, path: str = ":memory:", read_only: bool = False) -> Self:
        engine = cls(None, True, "DuckDB" if path == ":memory:" else path)
        engine.in_memory = path == ":memory:"
        try:
            engine.connection = duckdb.connect(path, read_only=read_only)
        except duckdb.ConnectionException as error:
            if "different configuration" not in str(error):
                raise SqlcartError(f"Cannot open {path}: {error}") from None
            engine.connection = duckdb.connect(path, read_only=not read_only)  # this process already has it open
        except duckdb.Error as error:
            advice = next((advice for sign, advice in cls.advice.items() if sign in str(error)), str(error))
            raise SqlcartError(f"Cannot open {path}. {advice}") from None
        return engine

    def explain(self, error: BaseException) -> BaseException:
        if isinstance(error, duckdb.InterruptException) or "Query interrupted" in str(error):
            return KeyboardInterrupt()
        return super().explain(error)

    def cursor(self, sql: str) -> Any:
        # A real cursor would be another connection, blind to temporary tables.
        for statement in self._parse(sql) if len(sql) in _WORTH_KEEPING else [sql]:
            self.connection.execute(statement)
        return self.connection

    def _parse_afresh(self, sql: str) -> Any:
        return self.connection.extract_statements(sql)

    def matrix(self, sql: str) -> Any:
        with self.running(sql):
            columns = self.cursor(sql).fetchnumpy().values()
        return numpy.array([numpy.ma.filled(column.astype(float), numpy.nan) for column in columns]).T

    @contextmanager
    def session(self, settings: Session) -> Iterator[None]:
        asked = {"threads": settings.threads, "memory_limit": settings.memory_limit}
        wanted = _NEEDED | {name: str(value) for name, value in asked.items() if value is not None}
        if not self._in_transaction():  # in one that fails, nothing can be set back
            wanted |= _PREFERRED | {"disabled_optimizers": self._optimizers_to_skip()}
        current = self.rows("SELECT " + ", ".join(f"CAST(current_setting('{name}') AS TEXT)" for name in wanted))[0]
        before = {name: value for name, value in zip(wanted, current, strict=True) if value != wanted[name]}
        with ExitStack() as stack:
            for name, value in before.items():
                stack.callback(self._restore, name, value)
                self._set(name, wanted[name])
            yield

    def _optimizers_to_skip(self) -> str:
        """The caller's own choice, if there is one."""
        found = self.rows("SELECT name, current_setting('disabled_optimizers') FROM duckdb_optimizers()")
        return found[0][1] or ",".join(name for name, _ in found if re.fullmatch(_IDLE_OPTIMIZERS, name))

    def _set(self, name: str, value: str) -> None:
        try:
            self.run(f"SET {name} = {self.dialect.text(value)}")
        except DatabaseError as error:
            if name == "memory_limit":
                raise SqlcartError(f"--memory-limit takes a size such as 1GB, not {value!r}.") from None
            if "locked" not in str(error):  # a locked configuration only costs speed
                raise

    def _restore(self, name: str, value: str) -> None:
        if name == "memory_limit":  # it reads back rounded, so prefer the default if that is what it was
            with suppress(SqlcartError):
                self.run("RESET memory_limit")
                if self.rows("SELECT current_setting('memory_limit')")[0][0] == value:
                    return
        self.clean_up(f"SET {name} = {self.dialect.text(value)}")

    def _in_transaction(self) -> bool:
        return self.rows("SELECT txid_current()") == self.rows("SELECT txid_current()")

    def transaction_statements(self) -> tuple[list[str], list[str], list[str]]:
        if self._in_transaction():  # with no savepoints, fail the caller's rather than let it commit half
            return [], [], ["SELECT error('sqlcart could not finish')"]
        return ["BEGIN"], ["COMMIT"], ["ROLLBACK"]

    def describe(self, relation: str) -> list[Column]:
        sql = f"SELECT * FROM {relation} AS t LIMIT 0"
        with self.running(sql):
            described = [(name, str(type)) for name, type, *_ in self.cursor(sql).description]
        return [_column(name, type) for name, type in described]

    def tables(self, schema: Sequence[str]) -> dict[str, bool]:
        parts = [f"LOWER({self.dialect.text(part)})" for part in schema]
        if len(parts) == 2:
            where = f"LOWER(database_name) = {parts[0]} AND LOWER(schema_name) = {parts[1]}"
        elif parts:
            where = f"LOWER(schema_name) = {parts[0]} OR (LOWER(database_name) = {parts[0]} AND schema_name = 'main')"
        else:
            where = "in_search_path(database_name, schema_name)"
        listed = (
            f"SELECT {kind}_name, {kind == 'view'} FROM duckdb_{kind}s() WHERE NOT internal AND ({where})"
            for kind in ("table", "view")
        )
        return dict(map(tuple, self.rows(" UNION ALL ".join(listed))))

    @cached_property
    def _home(self) -> list[str]:
        return list(self.rows("SELECT current_database(), current_schema()")[0])

    def lasting_tables(self, schema: Sequence[str]) -> dict[str, bool]:
        return self.tables(self._place(schema))

    def lasting_name(self, schema: Sequence[str], table: str) -> str:
        return self.dialect.quote(*self._place(schema), table)

    def _place(self, schema: Sequence[str]) -> Sequence[str]:
        """Temporary tables are in a schema `main` too, and come first unless the database is named."""
        if [part.lower() for part in schema] == ["main"]:
            return [self._home[0], "main"]
        return schema or self._home

    def check_writable(self, schema: Sequence[str]) -> None:
        """From the catalogue, as a failed trial would spoil a caller's transaction."""
        self.check_schema(schema)
        frozen = dict(map(tuple, self.rows("SELECT LOWER(database_name), readonly FROM duckdb_databases()")))
        if frozen.get(self._place(schema)[0].lower(), frozen[self._home[0].lower()]):
            raise SqlcartError(f"Cannot go on with {self.label}. {READ_ONLY}")

    def keys(self, schema: Sequence[str], table: str) -> list[str]:
        name = self.dialect.text(self.dialect.quote(*schema, table))
        return [row[0] for row in self.rows(f"SELECT name FROM pragma_table_info({name}) WHERE pk")]

    def portable(self, column: Column) -> str:
        if column.kind in ("text", "boolean") or (column.kind == "integer" and column.type[:4] not in ("HUGE", "UHUG")):
            return f"CAST({column.sql} AS TEXT)" if column.kind == "text" else column.sql
        if column.kind == "float":
            return self.dialect.key(column.sql, "float")
        if column.kind == "timestamptz":
            return f"CAST({column.sql} AT TIME ZONE 'UTC' AS TEXT) || '+00:00'"
        return f"CAST({f'CAST({column.sql} AS TIMESTAMP)' if column.kind == 'timestamp' else column.sql} AS TEXT)"

    def checksum(self, columns: Sequence[str]) -> str:
        # Hashed twice, as the first hash combines columns by XOR, which swapping values between rows can cancel.
        return f"SUM(HASH(HASH({', '.join(columns)})))"

    def drop_scratch(self, names: Sequence[str]) -> None:
        if names:
            self.clean_up("; ".join(f"DROP TABLE IF EXISTS {name}" for name in names))

    def load(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Row], scratch: bool, key: Sequence[str] = ()
    ) -> None:
        chunks = batches(rows)
        self._send(f"CREATE {'TEMPORARY ' if scratch else ''}TABLE {name} AS", columns, next(chunks, []))
        self.insert(name, columns, (row for chunk in chunks for row in chunk))

    def insert(self, name: str, columns: Mapping[str, str], rows: Iterable[Row]) -> None:
        for chunk in batches(rows):
            self._send(f"INSERT INTO {name}", columns, chunk)

    def _send(self, action: str, columns: Mapping[str, str], rows: list[Row]) -> None:
        """As one JSON object of arrays: far faster than VALUES or parameters, and with no import."""
        types = {f"c{at}": [type] for at, type in enumerate(columns.values())}
        arrays = {f"c{at}": _array([row[at] for row in rows], type) for at, type in enumerate(columns.values())}
        selected = ", ".join(f"UNNEST(sent.c{at}) AS {self.dialect.quote(name)}" for at, name in enumerate(columns))
        parsed = f"FROM_JSON_STRICT(text, '{msgspec.json.encode(types).decode()}')"
        sql = f"{action} SELECT {selected} FROM (SELECT {parsed} AS sent FROM (SELECT $1 AS text))"
        with self.running(f"{sql} -- {len(rows)} rows"):
            self.connection.execute(self._parse(sql)[0], [msgspec.json.encode(arrays).decode()])


def _array(values: Sequence[Any], type: str) -> msgspec.Raw:
    if type.startswith("DECIMAL"):  # DuckDB misreads an exponent there
        values = [f"{value:f}" if isinstance(value, Decimal) else value for value in values]
    text = msgspec.json.encode(values, enc_hook=str)
    if type == "DOUBLE" and text.count(b"null") > values.count(None):  # JSON has no infinity or NaN
        text = msgspec.json.encode([None if value is None else repr(float(value)) for value in values])
    return msgspec.Raw(text)


def _column(name: str, type: str) -> Column:
    kind = next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, type, re.DOTALL)), None)
    if kind == "decimal":
        return Column(name, kind, type, int(type.rstrip(")").split(",")[1]))
    return Column(name, kind, type, 9 if type == "TIMESTAMP_NS" else 6 if kind in ("timestamp", "timestamptz") else 0)
