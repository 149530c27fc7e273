"""MySQL and MariaDB, through PyMySQL."""

import math
import pickle
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any, ClassVar

from pymysql.constants import FIELD_TYPE, FLAG

from sqlcart.engines.base import Column, DatabaseError, Row, batches
from sqlcart.engines.mysql_session import MySQLSession
from sqlcart.engines.staged import Busy, StagedEngine
from sqlcart.errors import SqlcartError
from sqlcart.tree.features import Kind

_TYPES: dict[int, tuple[Kind, str]] = {
    FIELD_TYPE.TINY: ("integer", "TINYINT"),
    FIELD_TYPE.SHORT: ("integer", "SMALLINT"),
    FIELD_TYPE.INT24: ("integer", "MEDIUMINT"),
    FIELD_TYPE.LONG: ("integer", "INT"),
    FIELD_TYPE.LONGLONG: ("integer", "BIGINT"),
    FIELD_TYPE.YEAR: ("float", "YEAR"),  # it would round a threshold of 1999.5, but not 1999.5e0
    FIELD_TYPE.FLOAT: ("float", "FLOAT"),
    FIELD_TYPE.DOUBLE: ("float", "DOUBLE"),
    FIELD_TYPE.NEWDECIMAL: ("decimal", "DECIMAL"),
    FIELD_TYPE.DATE: ("date", "DATE"),
    FIELD_TYPE.DATETIME: ("timestamp", "DATETIME"),
    FIELD_TYPE.TIMESTAMP: ("timestamp", "TIMESTAMP"),
    FIELD_TYPE.TIME: ("text", "TIME"),
    FIELD_TYPE.NULL: ("text", "NULL"),
}
_BINARY = 63  # the character set of bytes
_SCRATCH = re.compile(r"\bsqlcart_[0-9a-f]{8}_\w+")
_TEXT = "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"  # the database's default might not hold every character
_LOCK_SECONDS = 3600


class MySQL(MySQLSession, StagedEngine):
    rereads = False
    scans_cheaply = False
    renames_at_once: ClassVar[bool] = True
    name_bytes = 64

    def __init__(self, connection: Any, owned: bool, label: str) -> None:
        super().__init__(connection, owned, label)
        self._scratch: dict[str, list[str]] = {}  # each scratch table's copies
        self._sources: set[str] = set()

    # Looking at the database

    def _fields(self, relation: str) -> list[Any]:
        sql = self._each_once(f"SELECT * FROM {relation} AS t LIMIT 0")
        with self.running(sql):
            return list(self.cursor(sql)._result.fields)  # `description` cannot tell text from bytes

    def describe(self, relation: str) -> list[Column]:
        if not _SCRATCH.search(relation):
            self._sources.add(relation)
        columns = [_column(field) for field in self._fields(relation)]
        flags = [at for at, column in enumerate(columns) if column.kind == "boolean"]
        if flags:  # BOOLEAN is only a name for TINYINT(1), which can hold any small number
            probes = ", ".join(f"MAX(t.{self.dialect.quote(columns[at].name)} NOT IN (0, 1))" for at in flags)
            for at, counts in zip(flags, self.rows(f"SELECT {probes} FROM {relation} AS t")[0], strict=True):
                if counts:
                    columns[at] = replace(columns[at], kind="integer", type="TINYINT")
        return columns

    def schemas(self) -> list[str]:
        return [row[0] for row in self.rows("SHOW DATABASES")]

    def check_schema(self, schema: Sequence[str]) -> None:
        super().check_schema(schema or [self.database])

    def tables(self, schema: Sequence[str]) -> dict[str, bool]:
        place = self.dialect.text(".".join(schema) or self.database)
        sql = f"SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = {place}"
        return {name: type == "VIEW" for name, type in self.rows(sql) if type != "TEMPORARY"}

    def unlisted(self, schema: Sequence[str], table: str) -> dict[str, bool]:
        """A temporary table. A failed statement does no harm to a transaction here."""
        with suppress(DatabaseError):
            if self.rows(f"SHOW CREATE TABLE {self.dialect.quote(*schema, table)}")[0][1].startswith("CREATE TEMP"):
                return {table: False}
        return {}

    def keys(self, schema: Sequence[str], table: str) -> list[str]:
        return [
            row[4] for row in self.rows(f"SHOW KEYS FROM {self.lasting_name(schema, table)}") if row[2] == "PRIMARY"
        ]

    def accepts(self, name: str) -> bool:
        return super().accepts(name) and not name[-1].isspace() and max(name) <= "\uffff"

    def portable(self, column: Column) -> str:
        if column.kind in ("float", "boolean"):
            return self.dialect.key(column.sql, column.kind)
        if column.kind == "text":
            return f"CAST({column.sql} AS CHAR)"
        if column.kind is None:
            return f"CAST({column.sql} AS CHAR)" if column.type == "JSON" else f"HEX({column.sql})"
        return self.dialect.clean(column.sql, column.kind)

    def checksum(self, columns: Sequence[str]) -> str:
        # A CRC is linear, but the sum of its values is not, so swapping values between rows shows.
        values = ", ".join(f"COALESCE({self.dialect.as_double(column)} + 0e0, 'x')" for column in columns)
        return f"SUM(CRC32(CONCAT_WS(',', {values})))"

    # Scratch tables

    def rows(self, sql: str) -> list[Row]:
        return super().rows(self._each_once(sql))

    def _each_once(self, sql: str) -> str:
        """MySQL cannot open a temporary table twice in one statement (error 1137), so later mentions get copies."""
        mentions: Counter[str] = Counter()

        def copy(match: re.Match[str]) -> str:
            name, at = match[0], mentions[match[0]]
            mentions[name] += 1
            if not at or name not in self._scratch:
                return name
            copies = self._scratch[name]
            if len(copies) < at:
                copies.append(f"{name}_copy{at}")
                self.run(f"CREATE TEMPORARY TABLE {copies[-1]} LIKE {name}")
                self.run(f"INSERT INTO {copies[-1]} SELECT * FROM {name}")
            return copies[at - 1]

        return sql if self.is_mariadb else _SCRATCH.sub(copy, sql)

    def _drop_copies(self, name: str) -> None:
        self.drop_scratch(self._scratch[name])
        self._scratch[name] = []

    def create_scratch(self, name: str, select: str, key: Sequence[str] = ()) -> None:
        self._scratch[name] = []
        index = f"({self._index(select, key)}) " if key else ""
        create = f"CREATE TEMPORARY TABLE {name} {index}{self.scratch_storage} AS"
        if self.locks_what_it_copies and any(relation in select for relation in self._sources):
            self.run(f"{create} SELECT * FROM ({select}) AS t LIMIT 0")
            self._copy_through_a_file(name, select)
        else:
            self.run(f"{create} {self._each_once(select)}")

    def _index(self, select: str, key: Sequence[str]) -> str:
        """Only the start of a long string can be indexed."""
        long = {each.name for each in self._fields(f"({select})") if each.type_code not in _TYPES and each.length > 200}
        return f"KEY ({', '.join(self.dialect.quote(name) + '(200)' * (name in long) for name in key)})"

    def _copy_through_a_file(self, name: str, select: str) -> None:
        self.reporter.progress("Copying the rows through this machine, so that the open transaction locks none")
        with tempfile.TemporaryFile() as spool:
            count = 0
            for batch in batches(self.stream(select)):
                pickle.dump([self.connection.escape(row) for row in batch], spool)
                count += 1
            spool.seek(0)
            self._send(name, (row for _ in range(count) for row in pickle.load(spool)))

    def append(self, name: str, select: str) -> None:
        self.run(self._each_once(f"INSERT INTO {name} {select}"))
        self._drop_copies(name)

    def update(self, name: str, statement: str) -> None:
        self.run(self._each_once(statement))
        self._drop_copies(name)

    def drop_scratch(self, names: Sequence[str]) -> None:
        copies = [copy for name in names for copy in self._scratch.pop(name, ())]
        if names:  # without TEMPORARY, this would commit
            self.clean_up(f"DROP TEMPORARY TABLE IF EXISTS {', '.join([*names, *copies])}")

    def load(
        self, name: str, columns: Mapping[str, str], rows: Iterable[Row], scratch: bool, key: Sequence[str] = ()
    ) -> None:
        declared = [self.declared(columns)]
        if key:  # a later CREATE INDEX would commit
            declared.append(f"KEY ({', '.join(map(self.dialect.quote, key))})")
        if scratch:
            self._scratch[name] = []
            self.run(f"CREATE TEMPORARY TABLE {name} ({', '.join(declared)}) {self.scratch_storage} {_TEXT}")
        else:
            self.run(f"CREATE TABLE {name} ({', '.join(declared)}) {_TEXT}")
        self.insert(name, columns, rows)

    def insert(self, name: str, columns: Mapping[str, str], rows: Iterable[Row]) -> None:
        writers = [_WRITERS.get(type, lambda value: value) for type in columns.values()]
        written = ([x if x is None else write(x) for write, x in zip(writers, row, strict=True)] for row in rows)
        self._send(name, map(self.connection.escape, written))

    def _send(self, name: str, rows: Iterable[str]) -> None:
        """In statements that stay well under max_allowed_packet."""
        for chunk in _runs(rows, min(self.longest_text // 4, 1_000_000)):
            with self.running(f"INSERT INTO {name} VALUES ... -- {len(chunk)} rows"):
                self.cursor(f"INSERT INTO {name} VALUES {','.join(chunk)}")

    # Lasting tables

    def create_lasting(self, name: str, select: str, view: bool = False) -> None:
        self.run(
            f"CREATE VIEW {name} AS {select}" if view else f"CREATE TABLE {name} {_TEXT} AS {self._each_once(select)}"
        )

    @contextmanager
    def lock(self, schema: Sequence[str], name: str, wait: bool = True) -> Iterator[None]:
        """Every change starts by taking a lock, so this is where one is kept out of a caller's transaction."""
        if self.in_transaction:
            raise SqlcartError(
                f"The connection has an open transaction, which {self.label} would commit on making a table. "
                "Commit or roll back first, or use store=False (--no-store)."
            )
        place = f"{'.'.join(schema) or self.database}.{name}".casefold()
        key = f"'sqlcart_{sha256(place.encode()).hexdigest()[:32]}'"
        try:
            if not self.rows(f"SELECT GET_LOCK({key}, {_LOCK_SECONDS * wait})")[0][0]:
                raise Busy(f"Another job has been storing a model in {self.label} for too long. Try again later.")
            yield
        finally:
            self.clean_up(f"DO RELEASE_LOCK({key})")

    def rename(self, schema: Sequence[str], renames: Sequence[tuple[str, str]]) -> None:
        for name in {name for pair in renames for name in pair if not re.match(r"sqlcart_[0-9a-f]{20}_", name)}:
            if self.unlisted(schema, name):  # even a qualified name means the temporary table
                raise SqlcartError(f"The temporary table {name!r} hides that name. Drop it, or choose another name.")
        pairs = (f"{self.lasting_name(schema, old)} TO {self.lasting_name(schema, new)}" for old, new in renames)
        self.run(f"RENAME TABLE {', '.join(pairs)}")


def _column(field: Any) -> Column:
    if field.type_code in (FIELD_TYPE.TINY, FIELD_TYPE.BIT) and field.length == 1:
        return Column(field.name, "boolean", "BOOLEAN")
    if field.type_code not in _TYPES:
        if field.type_code == FIELD_TYPE.JSON or field.charsetnr == _BINARY:
            return Column(field.name, None, "JSON" if field.type_code == FIELD_TYPE.JSON else "BINARY")
        return Column(field.name, "text", "TEXT")
    kind, type = _TYPES[field.type_code]
    type = "UBIGINT" if type == "BIGINT" and field.flags & FLAG.UNSIGNED else type
    return Column(field.name, kind, type, field.scale if kind == "decimal" else 6 if kind == "timestamp" else 0)


def _finite(value: Any) -> float | None:
    """There is no NaN or infinity here. The largest double stands in, as it does in the dialect's literals."""
    number = float(value)
    return (
        number if math.isfinite(number) else None if math.isnan(number) else math.copysign(sys.float_info.max, number)
    )


_WRITERS: dict[str, Any] = {"DOUBLE": _finite, "TIMESTAMPTZ": lambda moment: str(moment).removesuffix("+00:00")}


def _runs(texts: Iterable[str], most: int) -> Iterator[list[str]]:
    """Runs of at most `most` characters, or of one text."""
    run: list[str] = []
    size = 0
    for text in texts:
        if run and size + len(text) > most:
            yield run
            run, size = [], 0
        run.append(text)
        size += len(text) + 1
    if run:
        yield run
