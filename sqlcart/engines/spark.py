"""Spark SQL, through a classic or a Spark Connect session."""

import logging
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from threading import RLock
from typing import Any, ClassVar, NamedTuple, Self
from urllib.parse import unquote
from uuid import uuid4
from weakref import WeakKeyDictionary

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger

from sqlcart.dialects import SPARK
from sqlcart.engines.base import DISK_FULL, Column, DatabaseError, Row
from sqlcart.engines.rewrite import update_as_select
from sqlcart.engines.spark_lease import lease
from sqlcart.engines.spark_scratch import Scratch
from sqlcart.engines.staged import StagedEngine
from sqlcart.errors import SqlcartError
from sqlcart.options import Session
from sqlcart.tree.features import Kind

_KINDS: dict[str, Kind] = {
    r"(tiny|small|big)?int": "integer",
    r"float|double": "float",
    r"decimal\(.*\)": "decimal",
    r"boolean": "boolean",
    r"date": "date",
    r"timestamp_ntz": "timestamp",
    r"timestamp": "timestamptz",
    r"string.*|(var)?char\(.*|void": "text",
}
_BAD_URL = "A Spark Connect URL has the form sc://host:port, or sc://host:port/;name=value;name=value."
_TURNS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # settings are the session's, so its jobs take turns


class _Tags(NamedTuple):
    add: Callable[[str], object]
    remove: Callable[[str], object]
    cancel: Callable[[str], object]


class Spark(StagedEngine):
    dialect = SPARK
    driver_errors = (PySparkException, Py4JError, ConnectionError)
    updates_in_bulk = True
    scans_cheaply = False
    name_bytes = 128
    advice: ClassVar[Mapping[str, str]] = {
        "StatusCode.UNAVAILABLE": "It cannot be reached. Check the URL, and that its Spark Connect server is running.",
        "StatusCode.UNAUTHENTICATED": "It needs a valid token: sc://host:port/;token=...",
        "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND": "An executor that held scratch rows was lost. Run this again.",
        "No space left": DISK_FULL,
    }
    _scratch: Scratch  # while a job is in session

    def __init__(self, connection: Any, owned: bool, label: str) -> None:
        super().__init__(connection, owned, label)
        self._secrets: list[str] = []
        self._tag = f"sqlcart-{uuid4().hex}"  # marks our jobs among the session's
        if "_jsc" in vars(connection):  # a classic session's own tags are lost with the thread that Ctrl-C abandons
            context = connection.sparkContext
            self._tags = _Tags(context.addJobTag, context.removeJobTag, context.cancelJobsWithTag)
        else:
            self._tags = _Tags(connection.addTag, connection.removeTag, connection.interruptTag)

    @classmethod
    def open(cls, url: str) -> Self:
        if not (place := re.fullmatch(r"sc://([\w.\[\]:-]+)(/(;.*)?)?", url)):
            raise SqlcartError(_BAD_URL)
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about pandas, which we do not send
                from pyspark.sql.connect.client.retries import DefaultPolicy
                from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise SqlcartError('Spark Connect needs the spark extra: pip install ".[spark]" in its folder.') from None
        try:
            engine = cls(SparkSession(url), True, f"Spark at {place[1]}")
        except PySparkException, ValueError:  # their messages quote the URL
            raise SqlcartError(_BAD_URL) from None
        secrets = re.findall(r"(?:token|auth|key|secret|password)[^=;]*=([^;]+)", url, re.IGNORECASE)
        engine._secrets = [*secrets, *map(unquote, secrets)]
        engine.connection.client.set_retry_policies([DefaultPolicy(max_retries=3)])  # not its usual ten minutes
        return engine

    def explain(self, error: BaseException) -> BaseException:
        text = str(getattr(error, "java_exception", error)).split("SQLSTATE")[0]
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return super().explain(Exception(text))

    def cancel(self) -> None:
        for _ in range(3):  # on Ctrl-C, Py4J has the JVM hang up on its connections, which can catch a new one too
            time.sleep(0.1)
            with suppress(*self.driver_errors):
                self._tags.cancel(self._tag)
                return

    def close(self) -> None:
        if self.owned:
            with _silenced("pyspark.sql.connect.logging"):
                self.connection.stop()

    # Running statements

    @contextmanager
    def session(self, settings: Session) -> Iterator[None]:
        spark = self.connection
        with _TURNS.setdefault(spark, RLock()), _silenced("SQLQueryContextLogger"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pyspark")
            with self.running("-- read the session's settings"):
                self._scratch = Scratch(spark)
            try:
                with self.running("-- tag our jobs"):
                    self._tags.add(self._tag)
                yield
            finally:
                with suppress(*self.driver_errors):
                    self._scratch.restore()
                    self._tags.remove(self._tag)

    def run(self, sql: str) -> None:
        self.rows(sql)

    def rows(self, sql: str) -> list[Row]:
        with self.running(sql):
            return list(map(tuple, self._scratch.frame(sql).collect()))

    def stream(self, sql: str) -> Iterator[Row]:
        with self.running(sql):
            yield from map(tuple, self._scratch.frame(sql).toLocalIterator())

    def transaction_statements(self) -> tuple[list[str], list[str], list[str]]:
        return [], [], []

    # Looking at the database

    def _fields(self, relation: str) -> list[Any]:
        sql = f"SELECT * FROM {relation} AS t LIMIT 0"
        with self.running(sql):
            return list(self._scratch.frame(sql).schema.fields)

    def describe(self, relation: str) -> list[Column]:
        if relation not in self._scratch:
            self._scratch.sources.add(relation)
        return [_column(field.name, field.dataType.simpleString()) for field in self._fields(relation)]

    def column_names(self, relation: str) -> list[str]:
        if relation.startswith("`"):  # a stored table: another session may have replaced the files that ours listed
            self.run(f"REFRESH TABLE {relation}")
        return [field.name for field in self._fields(relation)]

    def _listed(self, schema: Sequence[str]) -> list[tuple[str, bool, bool]]:
        """Each table's name, whether it is a view, and whether it is temporary."""
        place = f" IN {self.dialect.quote(*schema)}" if schema else ""
        try:
            tables = self.rows(f"SHOW TABLES{place}")
        except DatabaseError as error:
            if re.search("SCHEMA_NOT_FOUND|REQUIRES_SINGLE_PART_NAMESPACE|INVALID_SCHEMA", str(error)):
                return []
            raise
        views = set()
        with suppress(DatabaseError):  # not every catalog has views
            views = {name for _, name, temporary, *_ in self.rows(f"SHOW VIEWS{place}") if not temporary}
        return [(name, temporary or name in views, temporary) for _, name, temporary, *_ in tables]

    def tables(self, schema: Sequence[str]) -> dict[str, bool]:
        return self.lasting_tables(schema) if schema else {name: view for name, view, _ in self._listed(schema)}

    def lasting_tables(self, schema: Sequence[str]) -> dict[str, bool]:
        return {name: view for name, view, temporary in self._listed(schema) if not temporary}

    def schemas(self) -> list[str]:
        catalogs = [row[0] for row in self.rows("SHOW CATALOGS")]
        return [row[0] for row in self.rows("SHOW SCHEMAS")] + [
            f"{catalog}.{row[0]}"
            for catalog in catalogs
            for row in self.rows(f"SHOW SCHEMAS IN {self.dialect.quote(catalog)}")
        ]

    @cached_property
    def _current_schema(self) -> Row:
        return self.rows("VALUES (CURRENT_CATALOG(), CURRENT_SCHEMA())")[0]

    def lasting_name(self, schema: Sequence[str], table: str) -> str:
        """Always qualified, or a temporary view could hide it."""
        return self.dialect.quote(*(schema or self._current_schema), table)

    def portable(self, column: Column) -> str:
        if column.kind in ("integer", "boolean"):
            return column.sql
        if column.kind == "float":
            return self.dialect.key(column.sql, "float")
        if column.kind == "timestamptz":
            moment = f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * UNIX_MICROS({column.sql})"
            return f"CAST({moment} AS STRING) || '+00:00'"
        return f"HEX({column.sql})" if column.type == "BINARY" else f"CAST({column.sql} AS STRING)"

    def checksum(self, columns: Sequence[str]) -> str:
        hashed = ", ".join(f"{name}, ISNULL({name})" for name in columns)  # the hash passes over NULLs
        return f"SUM(CAST(XXHASH64({hashed}) >> 32 AS DECIMAL(10, 0)))"

    # Making tables

    def create_scratch(self, name: str, select: str, key: Sequence[str] = ()) -> None:
        with self.running(f"-- keep as {name}:\n{select}"):
            self._scratch.create(name, select, bool(key))

    def append(self, name: str, select: str) -> None:
        with self.running(f"-- add to {name}:\n{select}"):
            self._scratch.append(name, select)

    def update(self, name: str, statement: str) -> None:
        self.create_scratch(name, update_as_select(statement, self.column_names(name)))

    def drop_scratch(self, names: Sequence[str]) -> None:
        self.clean_up(*(partial(self._drop, name) for name in names))

    def _drop(self, name: str) -> None:
        with self.running(f"DROP VIEW IF EXISTS {name}"):
            self._scratch.drop(name)

    def load(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Row], scratch: bool, key: Sequence[str] = ()
    ) -> None:
        if scratch:
            with self.running(f"-- send rows to {name}"):
                self._scratch.load(name, columns, rows, bool(key))
        else:
            self._send(f"CREATE TABLE {name} AS", columns, rows)

    def insert(self, name: str, columns: Mapping[str, str], rows: Iterable[Row]) -> None:
        self._send(f"INSERT INTO {name}", columns, rows)

    def _send(self, action: str, columns: Mapping[str, str], rows: Iterable[Row]) -> None:
        view = f"sqlcart_{uuid4().hex[:12]}_sent"
        try:
            self.load(view, columns, rows, scratch=True)
            self.run(f"{action} SELECT * FROM {view}")
        finally:
            self.drop_scratch([view])

    # Changing lasting tables

    def check_table_name(self, table: str) -> None:
        if not re.fullmatch(r"\w+", table, re.ASCII):
            raise SqlcartError(f"Spark cannot call a table {table!r}. Choose a name of a to z, digits and underscores.")

    @contextmanager
    def lock(self, schema: Sequence[str], name: str, wait: bool = True) -> Iterator[None]:
        table = self.lasting_name(schema, f"{name}_0")  # named like a job's other tables, so a dead job's is swept up
        with ExitStack() as stack:
            with self.running(f"-- take the lock {table}"):
                stack.enter_context(lease(self.connection, table, wait))
            yield

    def rename(self, schema: Sequence[str], renames: Sequence[tuple[str, str]]) -> None:
        for old, new in renames:
            kind = "VIEW" if self.lasting_tables(schema).get(old.lower()) else "TABLE"
            self.run(f"ALTER {kind} {self.lasting_name(schema, old)} RENAME TO {self.dialect.quote(new)}")


@contextmanager
def _silenced(logger_name: str) -> Iterator[None]:
    """PySpark logs errors, stack traces and all, that we put into words ourselves."""

    def never(_: logging.LogRecord) -> bool:
        return False

    logger = PySparkLogger.getLogger(logger_name)
    logger.addFilter(never)
    try:
        yield
    finally:
        logger.removeFilter(never)


def _column(name: str, type: str) -> Column:
    kind = next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, type)), None)
    scale = int(type.rstrip(")").split(",")[1]) if kind == "decimal" else 6 if type.startswith("timestamp") else 0
    return Column(name, kind, type.upper(), scale)
