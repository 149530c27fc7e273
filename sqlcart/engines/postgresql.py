"""PostgreSQL, through psycopg."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self
from zlib import crc32

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from sqlcart.dialects import POSTGRES
from sqlcart.engines import urls
from sqlcart.engines.base import (
    BATCH,
    DISK_FULL,
    LOCK_SECONDS,
    LOCKED,
    TOO_WIDE,
    Column,
    DatabaseError,
    Engine,
    Row,
    Shape,
)
from sqlcart.engines.postgresql_scratch import ParallelScratch, Scratch, parallel_settings, setting
from sqlcart.errors import SqlcartError
from sqlcart.options import Session
from sqlcart.tree.features import Kind

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["int2", "int4", "int8"], "integer"),
    **dict.fromkeys(["float4", "float8"], "float"),
    **dict.fromkeys(["uuid", "time", "char"], "text"),
    "numeric": "decimal",
    "bool": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamptz",
}
_SETTINGS = {
    "jit": "off",  # compiling a long CASE takes far longer than running it
    "enable_nestloop": "off",  # an estimate of one row would make a join quadratic
    "enable_mergejoin": "off",  # it would sort the work table to meet a few thousand bins
    "standard_conforming_strings": "on",
    "extra_float_digits": "3",  # doubles come back exactly
    "client_encoding": "UTF8",
    "client_min_messages": "warning",
    "default_statistics_target": "2",  # ANALYZE reads 600 rows, not 30,000
    "synchronize_seqscans": "off",  # these two keep predictions in the table's order
    "max_parallel_workers_per_gather": "0",
}
PARALLEL_ROWS = 100_000  # with fewer, workers take as long to start as they save
_WORK_MEM_KB = 65_536
_RELATIONS = (
    "SELECT c.relname, c.relkind = 'v' FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace "
    "WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')"
)


class PostgreSQL(Engine):
    dialect = POSTGRES
    driver_errors = (psycopg.Error, UnicodeError)
    scans_cheaply = False
    groups_by_sets = True
    advice: ClassVar = {
        "read-only transaction": "The session is read-only, but even a fit with --no-store makes temporary tables. "
        "Connect to the primary server, with read-only mode off.",
        "permission denied to create temporary": "The role may not make temporary tables. "
        "Ask for GRANT TEMPORARY ON DATABASE.",
        "permission denied for schema": "The role may not use that schema, or make tables in it. "
        "Give a --schema that it may write to, or use --no-store and keep the model with --save.",
        "No space left": DISK_FULL,
        **dict.fromkeys(["lists can have at most", "tables can have at most", "row is too big"], TOO_WIDE),
        "temp_file_limit": "The job needs more temporary space than the server's temp_file_limit allows.",
        "out of shared memory": "The server has no locks left. Commit any open transaction, or give --threads 1.",
        "lock timeout": LOCKED,
    }
    _unread: Generator[Row] | None = None
    _made_scratch = _stored = False
    _server: Mapping[str, str]  # its settings, before the job's own
    _threads: int | None

    def __init__(self, connection: Any, owned: bool, label: str) -> None:
        super().__init__(connection, owned, label)
        self._scratch = Scratch(self)

    @property
    def updates_in_bulk(self) -> bool:
        return self._scratch.copies

    @property
    def defers_updates(self) -> bool:
        return self._scratch.recent

    @classmethod
    def open(cls, url: str) -> Self:
        parts = urls.parse(url)
        login = {"user": parts.user, "password": parts.password, "dbname": parts.database}
        try:
            given = conninfo_to_dict(f"postgresql://{parts.address}", **login) | parts.options
            connection = psycopg.connect(**{"fallback_application_name": "sqlcart"} | given, autocommit=True)
        except psycopg.ProgrammingError, TypeError, UnicodeError:
            raise SqlcartError(urls.MALFORMED) from None
        except psycopg.Error as error:
            raise SqlcartError(f"Cannot connect to PostgreSQL: {' '.join(str(error).split())}") from None
        return cls(connection, True, "PostgreSQL")

    # Running statements

    def explain(self, error: BaseException) -> BaseException:
        if self.connection.closed:
            return DatabaseError(f"The connection to {self.label} was lost or closed. Connect and run this again.")
        return super().explain(error)

    def _cursor(self) -> Any:
        if self._unread:
            self._unread.close()  # it holds the connection's lock
        return psycopg.Cursor(self.connection, row_factory=tuple_row)

    def cursor(self, sql: str) -> Any:
        return self._cursor().execute(sql, prepare=False)

    def stream(self, sql: str) -> Iterator[Row]:
        with self.running(sql):
            self._unread = self._cursor().stream(sql, size=BATCH if psycopg.capabilities.has_stream_chunked() else 1)
            with closing(self._unread) as rows:
                yield from rows

    def cancel(self) -> None:
        """psycopg cancels a statement that it is waiting for. This is for Ctrl-C at any other moment."""
        if self._status == TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self.connection.cancel_safe()
                while self.connection.pgconn.get_result():
                    pass

    @property
    def _status(self) -> Any:
        return self.connection.info.transaction_status

    @contextmanager
    def session(self, settings: Session) -> Iterator[None]:
        """A caller's open transaction gets a savepoint around the job. Otherwise each statement commits."""
        if not isinstance(self.connection, psycopg.Connection):
            raise SqlcartError(f"db must be a psycopg Connection, not a {type(self.connection).__name__}.")
        if self._status == TransactionStatus.INERROR:
            raise SqlcartError("The connection's transaction has failed. Roll it back first.")
        inside = self._status != TransactionStatus.IDLE
        with ExitStack() as stack:
            if inside:
                stack.enter_context(self._as_a_guest())
            elif not self.connection.autocommit:
                stack.callback(self._end_autocommit)
                self.connection.autocommit = True
            current = dict(map(tuple, self.rows("SELECT name, setting FROM pg_settings")))
            self._server, self._threads = current, settings.threads
            changes = {name: value for name, value in self._wanted(current).items() if value != current[name]}
            if not self.owned:
                stack.callback(self.clean_up, setting(self, {name: current[name] for name in changes}, inside))
            self.run(setting(self, changes, inside))
            yield

    @contextmanager
    def _as_a_guest(self) -> Iterator[None]:
        """A dropped table keeps its locks and space until the caller commits, so undo a job that stored nothing."""
        with self.transaction():
            self._stored = False
            self.run("SAVEPOINT sqlcart_job")
            yield
            if self._made_scratch and not self._stored:
                self.run("ROLLBACK TO SAVEPOINT sqlcart_job")

    @contextmanager
    def in_parallel(self, select: str, levels: int, schema: Sequence[str]) -> Iterator[bool]:
        settings = parallel_settings(self._server, self._threads, levels)
        if settings and self.rows(f"SELECT 1 FROM ({select}) AS t OFFSET {PARALLEL_ROWS - 1} LIMIT 1"):
            [begin], _, rollback = self._unit_of_work()
            usual, scratch = self._scratch, ParallelScratch(self)
            try:
                self.run(begin)
                if scratch.begin(settings, self._server, self._spelt(schema)):
                    self._scratch = scratch
                    yield True
                    return
            finally:
                self._scratch = usual
                self.clean_up(*rollback, partial(self.drop_scratch, scratch.unneeded_temporaries))
        yield False  # with temporary tables, also when the role turned out to be allowed no others

    def parts(self, name: str) -> list[str]:
        """Halves. Each further part would have cells of its own for the leader to merge."""
        if not self._scratch.recent:
            return super().parts(name)
        [(middle,)] = self.rows(f"SELECT pg_relation_size('{name}') / current_setting('block_size')::INT / 2")
        return [f"(SELECT * FROM {name} WHERE ctid {side} '({middle},0)')" for side in ("<", ">=")]

    def planning(self, shape: Shape) -> AbstractContextManager[None]:
        return self._scratch.planning(shape)

    def _wanted(self, current: Mapping[str, str]) -> dict[str, str]:
        wanted = _SETTINGS | {
            "work_mem": str(max(int(current["work_mem"]), _WORK_MEM_KB)),
            "DateStyle": f"ISO,{current['DateStyle'].partition(',')[2]}",
            "lock_timeout": str(int(current["lock_timeout"]) or LOCK_SECONDS * 1000),
        }
        if self.connection.read_only:  # psycopg itself applies this only to the transactions that it begins
            wanted["default_transaction_read_only"] = "on"
        return wanted

    def _end_autocommit(self) -> None:
        if self._status == TransactionStatus.IDLE:
            self.connection.autocommit = False

    def transaction_statements(self) -> tuple[list[str], list[str], list[str]]:
        self._stored = True
        return self._unit_of_work()

    def _unit_of_work(self) -> tuple[list[str], list[str], list[str]]:
        if self._status == TransactionStatus.IDLE:  # after waiting for a lock, we must see what its holder did
            return ["BEGIN ISOLATION LEVEL READ COMMITTED"], ["COMMIT"], ["ROLLBACK"]
        return self.savepoint_statements()

    def clean_up(self, *steps: str | Callable[[], None]) -> None:
        guarded = (
            partial(self._guarded, step) if isinstance(step, str) and "SAVEPOINT" in step else step for step in steps
        )
        super().clean_up(*guarded)

    def _guarded(self, statement: str) -> None:
        """After a Ctrl-C, a savepoint may be unmade or released, and naming it would fail the caller's transaction."""
        healthy = self._status == TransactionStatus.INTRANS
        try:
            self.run("SAVEPOINT sqlcart_guard; " * healthy + statement)  # which, if it works, ends the guard too
        except DatabaseError:
            if healthy:
                self.run("ROLLBACK TO sqlcart_guard; RELEASE sqlcart_guard")
            raise

    @contextmanager
    def lock(self, schema: Sequence[str], name: str) -> Iterator[None]:
        key = crc32(b"sqlcart") << 31 | crc32(self.lasting_name(schema, name).encode()) >> 1
        with self.transaction():
            self.run(f"SELECT pg_advisory_xact_lock({key})")
            yield

    # Looking at the database

    def describe(self, relation: str) -> list[Column]:
        sql = f"SELECT * FROM {relation} AS t LIMIT 0"
        with self.running(sql):
            fields = self.cursor(sql).description or []
        oids = ", ".join({"0", *(str(field.type_code) for field in fields)})
        found = self.rows(
            f"SELECT oid, typname, format_type(oid, NULL), typcategory FROM pg_type WHERE oid IN ({oids})"
        )
        types = {oid: ("text" if group in "SE" else _KINDS.get(name), shown) for oid, name, shown, group in found}
        columns, unscaled = [], []
        for at, field in enumerate(fields):
            kind, shown = types[field.type_code]
            scale = 6 if kind in ("timestamp", "timestamptz") else 0
            if kind == "decimal" and field.scale is not None and 0 <= field.scale <= 1000:
                scale = field.scale
            elif kind == "decimal":
                unscaled.append(at)
            columns.append(Column(field.name, kind, shown, scale))
        if unscaled:  # each value of a plain NUMERIC has a scale of its own, and may be infinite
            probes = (
                f"MAX(CASE WHEN {x} <> 'NaN' THEN COALESCE(SCALE({x}), 9999) END)"
                for x in (f"t.{self.dialect.quote(columns[at].name)}" for at in unscaled)
            )
            for at, scale in zip(
                unscaled, self.rows(f"SELECT {', '.join(probes)} FROM {relation} AS t")[0], strict=True
            ):
                held = replace(columns[at], scale=scale or 0)
                columns[at] = held if held.scale <= 1000 else replace(columns[at], kind="float")
        return columns

    def schemas(self) -> list[str]:
        rows = self.rows("SELECT nspname, current_database() FROM pg_namespace WHERE nspname !~ '^pg_'")
        return [name for schema, database in rows for name in (schema, f"{database}.{schema}")]

    @cached_property
    def _places(self) -> tuple[str, str | None, list[str]]:
        """The database, the schema that new tables go in, and every schema."""
        [(database, current, schemas)] = self.rows(
            "SELECT current_database(), current_schema(), ARRAY(SELECT nspname FROM pg_namespace)"
        )
        return database, current, schemas

    def _spelt(self, schema: Sequence[str]) -> str | None:
        """The schema that a user means: the one so spelt, else the one that an unquoted name would be."""
        database, current, schemas = self._places
        if not schema:
            return current
        if any(part.lower() != database.lower() for part in schema[:-1]):
            return None
        return next((name for name in (schema[-1], schema[-1].lower()) if name in schemas), None)

    def tables(self, schema: Sequence[str]) -> dict[str, bool]:
        if schema:
            return self.lasting_tables(schema)
        return dict(map(tuple, self.rows(f"{_RELATIONS} AND n.nspname <> 'pg_catalog' AND pg_table_is_visible(c.oid)")))

    def lasting_tables(self, schema: Sequence[str]) -> dict[str, bool]:
        return dict(
            map(tuple, self.rows(f"{_RELATIONS} AND n.nspname = {self.dialect.text(self._spelt(schema) or '')}"))
        )

    def lasting_name(self, schema: Sequence[str], table: str) -> str:
        """Always qualified, as a temporary table would otherwise come first."""
        spelt = self._spelt(schema)
        return self.dialect.quote(*([spelt] if spelt else schema), table)

    def keys(self, schema: Sequence[str], table: str) -> list[str]:
        name = self.dialect.text(self.lasting_name(schema, table) if schema else self.dialect.quote(table))
        sql = (
            "SELECT a.attname FROM pg_index AS i JOIN pg_attribute AS a ON a.attrelid = i.indrelid "
            f"AND a.attnum = ANY(i.indkey) WHERE i.indisprimary AND i.indrelid = to_regclass({name})"
        )
        return [row[0] for row in self.rows(sql)]

    def portable(self, column: Column) -> str:
        if column.kind in ("float", "decimal"):
            return self.dialect.key(column.sql, column.kind)
        if column.kind == "timestamptz":
            zone = f"CASE WHEN ISFINITE({column.sql}) THEN '+00:00' ELSE '' END"
            return f"CAST({column.sql} AT TIME ZONE 'UTC' AS TEXT) || {zone}"
        return column.sql if column.kind in ("integer", "boolean") else f"CAST({column.sql} AS TEXT)"

    def checksum(self, columns: Sequence[str]) -> str:
        values = ", ".join(self.dialect.as_double(column) for column in columns)
        return f"SUM(hash_array_extended(ARRAY[{values}], 1))"

    # Making tables

    def create_scratch(self, name: str, select: str, key: Sequence[str] = ()) -> None:
        """Nothing analyses a temporary table unasked. It needs no index, as every join is hashed."""
        self._made_scratch = True
        self._scratch.create(name, f"AS {select}")
        self.run(f"ANALYZE {name}")

    def load(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Row], scratch: bool, key: Sequence[str] = ()
    ) -> None:
        if not scratch:
            super().load(name, columns, rows, scratch)
            return
        self._scratch.create(name, f"({self.declared(columns)})")
        self.insert(name, columns, rows)
        self.run(f"ANALYZE {name}")

    def update(self, name: str, statement: str) -> None:
        """With the old statistics, the planner would expect no rows in the new nodes, and sort them all."""
        self._scratch.update(name, statement)
        reclaims = self._status == TransactionStatus.IDLE  # or each level would add a dead copy of every row that moved
        self.run(f"{'VACUUM ' * reclaims}ANALYZE {name}")

    def analyse(self, name: str, expression: str) -> None:
        """Or the planner would expect each row to have a value of its own, and sort them all."""
        self.run(f"DROP STATISTICS IF EXISTS {name}; CREATE STATISTICS {name} ON ({expression}) FROM {name}")
        self.run(f"ANALYZE {name}")

    def drop_scratch(self, names: Sequence[str]) -> None:
        self._scratch.drop(names)

    def insert(self, name: str, columns: Mapping[str, str], rows: Iterable[Row]) -> None:
        sql = f"COPY {name} FROM STDIN"
        with self.running(sql), self._cursor().copy(sql) as copy:
            for row in rows:
                copy.write_row(row)
