"""What sqlcart needs of a database. An engine knows its driver and its quirks, and no algorithm."""

import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import Any, ClassVar, Literal

lazy import numpy

from sqlcart.dialects import Dialect
from sqlcart.errors import SqlcartError, suggest
from sqlcart.options import Session
from sqlcart.report import Reporter
from sqlcart.tree.features import Kind

Row = Sequence[Any]
BATCH = 20_000
READ_ONLY = "It is read-only. Use --no-store, and keep the model with --save."
DISK_FULL = "The disk is full. Free some space and run this again."
TOO_WIDE = "The fit needs more columns than it allows. Choose fewer with --features, or fit in DuckDB."
LOCKED = "Another session has locked a table. Try again when its transaction has ended."
LOCK_SECONDS = 60  # to wait for a table on a server, where everyone else would queue behind us
Shape = Literal["copy", "branches"]  # it writes a row for each that it reads; it is a union of whole aggregations
_PROCESS_LOCK = threading.RLock()


@dataclass(frozen=True)
class Column:
    """A column of a source, or an expression over its columns."""

    name: str
    kind: Kind | None  # None for a type that a tree cannot use
    type: str  # the database's own name for it
    scale: int = 0  # digits after the point, of a decimal or of a timestamp's seconds
    problem: str | None = None  # why the column cannot be read safely; an error only if it is used
    sql: str = ""  # how a statement that calls the source `t` reads it


class DatabaseError(SqlcartError):
    """The database refused a statement."""


class Engine(ABC):
    """Names that are passed in are already quoted. Column types are DuckDB's, and `dialect.type` translates them."""

    dialect: Dialect
    driver_errors: tuple[type[BaseException], ...]
    columnar: ClassVar[bool] = False  # reading one column costs far less than reading the row
    unsigned: ClassVar[bool] = False  # it has unsigned integers, and divides them faster than it shifts
    scans_cheaply: ClassVar[bool] = True  # twenty scans of a table beat one that is joined to twenty rows
    shared: ClassVar[bool] = True  # others may write while we read, so a source is copied before it is surveyed
    reads_files: ClassVar[bool] = False
    groups_by_sets: ClassVar[bool] = False  # GROUPING SETS beat a scan for each
    rereads: ClassVar[bool] = True  # a statement may read one of its common table expressions more than once
    name_bytes: ClassVar[int] = 63
    advice: ClassVar[Mapping[str, str]] = {}  # what to tell the user, by a piece of the driver's message
    longest_text = 500_000_000  # bytes in one value

    def __init__(self, connection: Any, owned: bool, label: str) -> None:
        self.connection = connection
        self.owned = owned  # we opened it, so we close it
        self.label = label  # for messages; never holds a password
        self.in_memory = False  # a database of our own that ends with the job
        self.reporter = Reporter(quiet=True)

    @property
    def updates_in_bulk(self) -> bool:
        """An UPDATE is no quicker for changing fewer rows."""
        return False

    @property
    def defers_updates(self) -> bool:
        """Working a column out at each scan is quicker than an UPDATE of it."""
        return False

    # Running statements

    @contextmanager
    def running(self, sql: str) -> Iterator[None]:
        """Every statement runs inside this: it is shown, cancelled on Ctrl-C, and its error is put into words."""
        self.reporter.statement(sql)
        earlier = sys.exception()
        try:
            yield
        except KeyboardInterrupt:
            self.cancel()
            raise
        except self.driver_errors as error:
            if _follows_ctrl_c(error, earlier):
                self.cancel()
                raise KeyboardInterrupt from None
            raise self.explain(error) from None

    def explain(self, error: BaseException) -> BaseException:
        """What to raise for a driver's error."""
        for sign, advice in self.advice.items():
            if sign in str(error):
                return DatabaseError(f"Cannot go on with {self.label}. {advice}")
        lines = str(error).strip().split("\n\n")[0].splitlines() or [type(error).__name__]
        return DatabaseError(f"{self.label} refused a statement: {' '.join(line.strip() for line in lines[:3])[:600]}")

    def cancel(self) -> None:  # noqa: B027
        """Stop the running statement, where Ctrl-C alone does not."""

    def cursor(self, sql: str) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor

    def run(self, sql: str) -> None:
        with self.running(sql):
            self.cursor(sql)

    def clean_up(self, *steps: str | Callable[[], None]) -> None:
        """Statements or calls that put things back. Each gets a second try, and its error never hides the job's own.

        A Ctrl-C waits until they have all been tried.
        """
        interrupted = False
        for step in steps:
            attempt = partial(self.run, step) if isinstance(step, str) else step
            try:
                attempt()
            except (SqlcartError, KeyboardInterrupt) as fault:
                with suppress(SqlcartError):
                    attempt()
                interrupted |= isinstance(fault, KeyboardInterrupt)
        if interrupted:
            raise KeyboardInterrupt

    def rows(self, sql: str) -> list[Row]:
        with self.running(sql):
            return list(self.cursor(sql).fetchall())

    def matrix(self, sql: str) -> Any:
        """A numeric result as a two-dimensional array of doubles, with NaN for NULL."""
        return numpy.array(self.rows(sql), dtype=float)

    def stream(self, sql: str) -> Iterator[Row]:
        """The rows of a result that may be large. Run nothing else until it is read to the end."""
        with self.running(sql):
            cursor = self.cursor(sql)
            while batch := cursor.fetchmany(BATCH):
                yield from batch

    @contextmanager
    def session(self, settings: Session) -> Iterator[None]:
        """Apply the settings that a job needs, and put back afterwards whatever the connection had."""
        yield

    @contextmanager
    def in_parallel(self, select: str, levels: int, schema: Sequence[str]) -> Iterator[bool]:
        """Arrange for several cores to grow trees on these rows. Yields whether they can read only new tables."""
        yield False

    def parts(self, name: str) -> list[str]:
        """A scratch table as relations that a core each can aggregate, where the engine would not share it out."""
        return [name]

    def planning(self, shape: Shape) -> AbstractContextManager[None]:
        """Tell the planner what kind of statement runs inside."""
        return nullcontext()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside a caller's transaction, the work joins it and the caller commits."""
        begin, commit, rollback = self.transaction_statements()
        try:
            for statement in begin:
                self.run(statement)
            yield
            for statement in commit:
                self.run(statement)
        except BaseException:
            self.clean_up(*rollback)
            raise

    @abstractmethod
    def transaction_statements(self) -> tuple[list[str], list[str], list[str]]:
        """What begins, commits and rolls back a unit of work, given the state that the connection is in."""

    @staticmethod
    def savepoint_statements() -> tuple[list[str], list[str], list[str]]:
        name = f"SAVEPOINT sqlcart_{os.urandom(4).hex()}"
        return [name], [f"RELEASE {name}"], [f"ROLLBACK TO {name}", f"RELEASE {name}"]

    def close(self) -> None:
        if self.owned:
            with suppress(*self.driver_errors):
                self.connection.close()

    # Looking at the database

    @abstractmethod
    def describe(self, relation: str) -> list[Column]:
        """The columns of a table, or of a SELECT in brackets."""

    @abstractmethod
    def tables(self, schema: Sequence[str]) -> dict[str, bool]:
        """The names that resolve in `schema` (or unqualified, if it is empty), and whether each is a view."""

    def lasting_tables(self, schema: Sequence[str]) -> dict[str, bool]:
        """Like `tables`, but only where `lasting_name` points."""
        return self.tables(schema)

    def unlisted(self, schema: Sequence[str], table: str) -> dict[str, bool]:
        """`table`, in the form of `tables`, if it exists although the engine cannot list it."""
        return {}

    def schemas(self) -> list[str]:
        """Every name that can be given as a schema, with dots between its parts."""
        places = self.rows("SELECT catalog_name, schema_name FROM information_schema.schemata")
        return [name for catalog, schema in places for name in (schema, catalog, f"{catalog}.{schema}")]

    def column_names(self, relation: str) -> list[str]:
        sql = f"SELECT * FROM {relation} AS t LIMIT 0"
        with self.running(sql):
            return [column[0] for column in self.cursor(sql).description]

    def keys(self, schema: Sequence[str], table: str) -> list[str]:
        """The columns of a table's declared primary key."""
        return []

    def lasting_name(self, schema: Sequence[str], table: str) -> str:
        """The quoted name under which to make, read or drop a lasting table."""
        return self.dialect.quote(*schema, table)

    def accepts(self, name: str) -> bool:
        """Whether a table or column can have this name, unchanged."""
        return 0 < len(name.encode()) <= self.name_bytes

    def distinct_names(self, names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
        """Names for a table's columns: as given where possible, else numbered until they differ in any letter case."""
        seen, chosen = {name.casefold() for name in taken}, []
        for name in names:
            stem = name if self.accepts(f"{name}_9999") else "column"
            numbered = (f"{stem}_{number}" for number in count(1))
            chosen.append(
                next(each for each in chain([name], numbered) if each.casefold() not in seen and self.accepts(each))
            )
            seen.add(chosen[-1].casefold())
        return chosen

    def portable(self, column: Column) -> str:
        """How to select a column so that another engine's `load` gets its exact values."""
        return column.sql

    @abstractmethod
    def checksum(self, columns: Sequence[str]) -> str:
        """An aggregate over numeric columns that is the same for the same rows in any order."""

    # Making tables. Scratch tables belong to the connection, and go when it does, however it goes.

    def create_scratch(self, name: str, select: str, key: Sequence[str] = ()) -> None:
        """`key` names the columns that later statements look rows up by."""
        self.run(f"CREATE TEMPORARY TABLE {name} AS {select}")

    def create_lasting(self, name: str, select: str, view: bool = False) -> None:
        self.run(f"CREATE {'VIEW' if view else 'TABLE'} {name} AS {select}")

    def append(self, name: str, select: str) -> None:
        self.run(f"INSERT INTO {name} {select}")

    def update(self, name: str, statement: str) -> None:
        """Run an `UPDATE name AS t SET column = ... FROM other WHERE ...` of one column of a scratch table."""
        self.run(statement)

    def analyse(self, name: str, expression: str) -> None:  # noqa: B027
        """Tell the planner about the values of an expression on a scratch table, which will be read like a column."""

    def drop_scratch(self, names: Sequence[str]) -> None:
        self.clean_up(*(f"DROP TABLE IF EXISTS {name}" for name in names))

    def load(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Row], scratch: bool, key: Sequence[str] = ()
    ) -> None:
        """Make a table of `rows`. `columns` maps unquoted names to types. Times and decimals may come as text."""
        self.run(f"CREATE {'TEMPORARY ' if scratch else ''}TABLE {name} ({self.declared(columns)})")
        self.insert(name, columns, rows)

    def declared(self, columns: Mapping[str, str]) -> str:
        return ", ".join(f"{self.dialect.quote(column)} {self.dialect.type(type)}" for column, type in columns.items())

    @abstractmethod
    def insert(self, name: str, columns: Mapping[str, str], rows: Iterable[Row]) -> None:
        """Add `rows` to a table, by the driver's fastest way."""

    # Changing lasting tables

    def check_schema(self, schema: Sequence[str]) -> None:
        name = ".".join(schema)
        if schema and name.casefold() not in map(str.casefold, known := self.schemas()):
            raise SqlcartError(f"There is no schema {name!r} in {self.label}.{suggest(name, known)}")

    def check_table_name(self, table: str) -> None:
        if not self.accepts(table):
            raise SqlcartError(f"{table!r} cannot name a table in {self.label}. Choose another name.")

    def check_writable(self, schema: Sequence[str]) -> None:
        """Fail now, not after the work, if tables cannot be made there."""
        self.check_schema(schema)
        trial = self.lasting_name(schema, f"sqlcart_{os.urandom(4).hex()}_trial")
        with self.transaction():
            self.run(f"CREATE TABLE {trial} (x INTEGER)")
            self.run(f"DROP TABLE {trial}")

    @contextmanager
    def lock(self, schema: Sequence[str], name: str) -> Iterator[None]:
        """Keep out every other job that asks for `name`. This one suits a file that only one process can write."""
        with _PROCESS_LOCK:
            yield

    @contextmanager
    def reserve(self, schema: Sequence[str], names: Sequence[str]) -> Iterator[None]:
        """Wait until no other job is changing what `names` stand for, and keep it so."""
        with ExitStack() as locks:
            for name in names:
                locks.enter_context(self.lock(schema, name))
            yield

    def recover(self, schema: Sequence[str]) -> None:  # noqa: B027
        """Finish any change that a dead job left half made. Transactions leave none."""

    @contextmanager
    def change(self, schema: Sequence[str]) -> Iterator[Change]:
        """All that is done through the `Change` happens, or none of it."""
        with self.transaction():
            yield Change(self, schema)

    def publish(self, name: str, select: str, view: bool = False, replaces: str | None = None) -> None:
        """Make a lasting table or view, whole or not at all. `replaces` says which of the two now has the name."""
        with self.transaction():
            if replaces:
                self.run(f"DROP {replaces} {name}")
            self.create_lasting(name, select, view)


class Change:
    """Changes to the lasting tables of one schema, whose names come unquoted. This one relies on a transaction."""

    def __init__(self, engine: Engine, schema: Sequence[str]) -> None:
        self.engine, self.schema = engine, schema

    def quoted(self, table: str) -> str:
        return self.engine.lasting_name(self.schema, table)

    def new(self, table: str) -> str:
        """The name under which to make `table`."""
        return self.quoted(table)

    def drop(self, table: str) -> None:
        self.engine.run(f"DROP TABLE {self.quoted(table)}")

    def delete(self, table: str, condition: str) -> str:
        """Remove rows, and return the name under which to add others."""
        self.engine.run(f"DELETE FROM {self.quoted(table)} WHERE {condition}")
        return self.quoted(table)


def _follows_ctrl_c(error: BaseException | None, earlier: BaseException | None) -> bool:
    """Whether the driver failed while it was unwinding from a Ctrl-C that came after `earlier`."""
    while error and error is not earlier:
        if isinstance(error, KeyboardInterrupt):
            return True
        error = error.__context__
    return False


def batches(rows: Iterable[Row], size: int = BATCH) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch
