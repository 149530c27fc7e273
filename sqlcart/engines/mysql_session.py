"""A connection to MySQL or MariaDB: opening it, setting it up for a job, and stopping its statements."""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

import pymysql
from pymysql.constants import CLIENT, SERVER_STATUS
from pymysql.cursors import Cursor, SSCursor

from sqlcart.dialects import MYSQL
from sqlcart.engines import urls
from sqlcart.engines.base import BATCH, DISK_FULL, LOCK_SECONDS, LOCKED, READ_ONLY, TOO_WIDE, DatabaseError, Engine, Row
from sqlcart.errors import SqlcartError
from sqlcart.options import Session

_URL_OPTIONS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["unix_socket", "charset", "read_default_file", "read_default_group"], str),
    **dict.fromkeys(["ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password"], str),
    **dict.fromkeys(["ssl_verify_cert", "ssl_verify_identity", "ssl_disabled"], lambda x: x.lower() in ("1", "true")),
    "connect_timeout": int,
}
_KEPT_MODES = {"ANSI_QUOTES", "PIPES_AS_CONCAT"}  # the user's own SQL may rely on these, and ours does not mind them
_MODES = ["STRICT_ALL_TABLES", "NO_UNSIGNED_SUBTRACTION"]
_SETTINGS = {"sql_select_limit": 2**64 - 1, "sql_safe_updates": 0, "sql_big_selects": 1, "sql_auto_is_null": 0}
_AT_LEAST = {
    "max_sort_length": 32_768,  # texts that differ only after this many bytes would sort as equal
    "sort_buffer_size": 16 << 20,
    "join_buffer_size": 16 << 20,
    "tmp_table_size": 256 << 20,
    "max_heap_table_size": 256 << 20,
    "net_write_timeout": 3600,
}
_MARIADB_AT_LEAST = {"join_cache_level": 4, "join_buffer_space_limit": 64 << 20}  # hash joins, not nested loops
_ENCODINGS = ["character_set_client", "character_set_results", "collation_connection"]


class MySQLSession(Engine):
    dialect = MYSQL
    driver_errors = (pymysql.MySQLError, UnicodeError)
    advice: ClassVar = {
        "READ ONLY transaction": "The transaction is read-only, but even a fit with --no-store makes temporary tables.",
        "read-only option": READ_ONLY,
        "CREATE command denied": "The user may not make tables there. "
        "Give a --schema that it may write to, or use --no-store and keep the model with --save.",
        "(1044,": "The user may not use that database, or lacks the CREATE TEMPORARY TABLES privilege on it.",
        "(1114,": DISK_FULL,
        "No space left": DISK_FULL,
        **dict.fromkeys(["Too many columns", "Row size too large", "Table definition is too large"], TOO_WIDE),
        "Lock wait timeout": LOCKED,
    }
    in_transaction = False  # the caller's
    locks_what_it_copies = False
    scratch_storage = ""
    _database: str | None = None

    def __init__(self, connection: Any, owned: bool, label: str) -> None:
        self.is_mariadb = "MariaDB" in getattr(connection, "server_version", "")
        super().__init__(connection, owned, "MariaDB" if self.is_mariadb else label)
        self._worker = ThreadPoolExecutor(1)
        self._unread: Any = None

    @classmethod
    def open(cls, url: str) -> Self:
        """With no password in the URL, it comes from ~/.my.cnf, else from MYSQL_PWD."""
        parts = urls.parse(url)
        try:
            address = urlsplit(f"//{parts.address}")
            given: dict[str, Any] = {"read_default_file": "~/.my.cnf"}
            given |= {name: _URL_OPTIONS[name](value) for name, value in parts.options.items()}
            given |= {"host": address.hostname, "port": address.port, "user": parts.user, "database": parts.database}
            given |= {"password": (parts.password or "").encode(), "charset": "utf8mb4", "autocommit": True}
            connection = pymysql.connect(**given, defer_connect=True)
        except KeyError, ValueError:
            raise SqlcartError(f"{urls.MALFORMED} The options are {', '.join(_URL_OPTIONS)}.") from None
        except Exception as error:  # the parser of option files quotes the line, which may be the password
            raise SqlcartError(f"Cannot read MySQL's option file or certificates ({type(error).__name__}).") from None
        connection.password = connection.password or os.environ.get("MYSQL_PWD", "").encode()
        try:
            connection.connect()
        except (pymysql.MySQLError, RuntimeError, OSError) as error:
            raise SqlcartError(f"Cannot connect to MySQL: {error.args[-1]}") from None
        return cls(connection, True, "MySQL")

    @property
    def database(self) -> str:
        if self._database is None:
            raise SqlcartError(f"Name a database at the end of the {self.label} URL, or select one on the connection.")
        return self._database

    def explain(self, error: BaseException) -> BaseException:
        if not self.connection.open:
            return DatabaseError(f"The connection to {self.label} was lost or closed. Connect and run this again.")
        return super().explain(error)

    def _patiently(self, call: Callable[[], Any]) -> Any:
        """PyMySQL answers Ctrl-C by closing the socket, while the statement runs on. So it works in another thread."""
        future = self._worker.submit(call)
        try:
            while not future.done():  # in spells, as no signal ends an endless wait once Polars has been imported
                wait([future], timeout=0.1)
            return future.result()
        except KeyboardInterrupt:
            while not future.cancel() and not future.done() and self._kill_query():
                wait([future], timeout=1)
            raise

    def _kill_query(self) -> bool:
        own = self.connection
        login = {name: getattr(own, name) for name in ("host", "port", "unix_socket", "user", "password")}
        encrypted = own.ssl and own.server_capabilities & CLIENT.SSL
        try:
            with closing(pymysql.connect(**login, ssl=own.ctx if encrypted else None)) as other:
                other.query(f"KILL QUERY {own.thread_id()}")
        except pymysql.MySQLError:
            return False
        return True

    def cursor(self, sql: str, kind: Any = Cursor) -> Any:
        if self._unread:
            unread, self._unread = self._unread, None
            self._kill_query()
            with suppress(pymysql.MySQLError):
                self._patiently(unread.close)
        if len(sql) > self.longest_text // 4 and len(sql.encode()) > 2 * self.longest_text:  # or the server hangs up
            raise DatabaseError(
                f"A statement of {len(sql.encode()):,} bytes is over the max_allowed_packet of {self.label}. "
                "Raise that, or use a smaller tree."
            )
        cursor = kind(self.connection)
        try:
            self._unread = cursor if kind is SSCursor else None
            self._patiently(lambda: cursor.execute(sql))
        except pymysql.MySQLError:
            self._unread = None
            raise
        return cursor

    def stream(self, sql: str) -> Iterator[Row]:
        with self.running(sql):
            cursor = self.cursor(sql, SSCursor)
            while batch := self._patiently(lambda: cursor.fetchmany(BATCH)):
                yield from batch
            self._unread = None

    @contextmanager
    def session(self, settings: Session) -> Iterator[None]:
        if not hasattr(self.connection, "server_status"):
            raise SqlcartError(f"db must be an open pymysql Connection, not a {type(self.connection).__name__}.")
        self.run("DO 0")  # a SELECT does not bring the driver's idea of the status up to date
        self.in_transaction = bool(self.connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS)
        isolation = "tx_isolation" if self.is_mariadb else "transaction_isolation"
        at_least = _AT_LEAST | (_MARIADB_AT_LEAST if self.is_mariadb else {})
        names = [*_SETTINGS, *at_least, *_ENCODINGS, "sql_mode", "lock_wait_timeout", "autocommit", isolation]
        disabled = "''" if self.is_mariadb else "@@disabled_storage_engines"
        asked = ["DATABASE()", "@@max_allowed_packet", disabled, *(f"@@SESSION.{name}" for name in names)]
        [(self._database, packet, no_storage, *values)] = self.rows(f"SELECT {', '.join(asked)}")
        current = dict(zip(names, values, strict=True))
        self.longest_text = packet // 2 - 1024  # escaping can double a text
        self.scratch_storage = "" if "myisam" in no_storage.lower() else "ENGINE = MyISAM"  # it keeps no undo log

        wanted: dict[str, Any] = _SETTINGS | {name: max(current[name], least) for name, least in at_least.items()}
        wanted["sql_mode"] = ",".join([*_MODES, *_KEPT_MODES.intersection(current["sql_mode"].split(","))])
        wanted["lock_wait_timeout"] = min(current["lock_wait_timeout"], LOCK_SECONDS)
        if not current["collation_connection"].startswith("utf8mb4"):
            wanted["collation_connection"] = "utf8mb4_general_ci"
        wanted |= dict.fromkeys(_ENCODINGS[:2], "utf8mb4")
        # Above READ COMMITTED, CREATE TABLE AS locks the rows that it reads. An open transaction's level is fixed.
        self.locks_what_it_copies = self.in_transaction and not current[isolation].startswith("READ-")
        if not self.in_transaction:
            wanted |= {"autocommit": 1, isolation: "READ-COMMITTED"}
        with ExitStack() as stack:
            stack.callback(self.clean_up, self._setting({name: current[name] for name in wanted}))
            stack.callback(setattr, self.connection, "encoding", self.connection.encoding)
            self.run(self._setting(wanted))
            self.connection.encoding = "utf8"
            yield

    def _setting(self, values: Mapping[str, Any]) -> str:
        return "SET " + ", ".join(f"SESSION {name} = {self.connection.escape(value)}" for name, value in values.items())

    def transaction_statements(self) -> tuple[list[str], list[str], list[str]]:
        return self.savepoint_statements() if self.in_transaction else (["BEGIN"], ["COMMIT"], ["ROLLBACK"])

    def close(self) -> None:
        self._worker.shutdown(wait=False)
        super().close()
