"""Good manners on a shared server."""

import os
import pickle
import signal
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote, urlsplit

import pytest
from databases import connect
from faults import MODEL_TABLES, at_statement, fit, make_source, stored_leaves

import sqlcart
from sqlcart import SqlcartError

PASSWORD = "hunter2@/:é#"
only_mysql = pytest.mark.parametrize("server", ["mysql"], indirect=True)
only_postgresql = pytest.mark.parametrize("server", ["postgresql"], indirect=True)


@pytest.fixture
def server(server):
    make_source(server.db)
    return server


def ask(connection, sql):
    cursor = connection.cursor()
    cursor.execute(sql)
    return list(cursor.fetchall()) if cursor.description else None


def login(server, password):
    parts = urlsplit(server.url)
    secret = f":{password}" if password else ""
    return parts._replace(netloc=f"{server.name}{secret}@{parts.hostname}:{parts.port}").geturl()


@pytest.fixture
def reader(server):
    """The URL of a role that may only read, and make temporary tables."""
    role = server.name
    if server.dialect == "postgresql":
        ask(server.db, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON t TO {role}")
        ask(server.db, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    else:
        ask(server.db, f"CREATE USER {role} IDENTIFIED BY '{PASSWORD}'")
        ask(server.db, f"GRANT SELECT, CREATE TEMPORARY TABLES ON {server.name}.* TO {role}")
    yield login(server, quote(PASSWORD, safe=""))
    ask(server.db, f"DROP OWNED BY {role}; " * (server.dialect == "postgresql") + f"DROP USER {role}")


def test_a_role_that_only_reads_can_fit(server, reader):
    with at_statement(None) as statements, pytest.raises(SqlcartError, match="--no-store"):
        fit(reader)
    assert not any("_work " in sql for sql in statements)
    model = fit(reader, store=False, gini_tables="brief", prune="cv", folds=2)
    assert model.evaluate("t").accuracy == 1
    assert server.tables() == {"t"}


def test_a_password_shows_nowhere(server, reader, capsys):
    model = fit(reader, store=False, show_sql=True)
    shown = [model.export("json"), repr(model), str(pickle.dumps(model)), *capsys.readouterr()]
    scheme, _, place = server.url.rpartition("@")
    scheme = scheme.partition(":")[0]
    mistakes = [
        f"{reader}_missing",
        f"{reader}?no_such_option=hunter2",
        f"{scheme}://nobody:hunter2@{place}",
        f"{scheme}://nobody:hunter2/x@{place}",
        f"{scheme}://nobody:x@hunter2@{place}",
        f"{scheme}://nobody:hunter2%zz@{place}",
        f"{scheme}://nobody@{place}?password=x&hunter2",
        f"{scheme}:/nobody:hunter2@{place}",
    ]
    for url in mistakes:
        with pytest.raises(SqlcartError) as caught:
            sqlcart.models(url)
        shown += traceback.format_exception(caught.value)
    assert not [text for text in shown if "hunter2" in text]


@only_mysql
def test_a_password_comes_from_the_usual_places(server, reader, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(SqlcartError, match="Access denied"):
        sqlcart.models(login(server, None))
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    assert sqlcart.models(login(server, None)).empty
    ask(server.db, f"ALTER USER {server.name} IDENTIFIED BY 'another'")
    (tmp_path / ".my.cnf").write_text("[client]\npassword = another\n")
    assert sqlcart.models(login(server, None)).empty


@only_postgresql
def test_a_password_comes_from_libpqs_places(server, reader, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSFILE", str(passwords := tmp_path / "pgpass"))
    monkeypatch.delenv("PGPASSWORD", raising=False)
    with pytest.raises(SqlcartError, match="password"):
        sqlcart.models(login(server, None))
        pytest.skip("the server asks for no password")
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD", PASSWORD)
        assert sqlcart.models(login(server, None)).empty
    ask(server.db, f"ALTER ROLE {server.name} PASSWORD 'another'")
    passwords.touch(0o600)
    passwords.write_text("*:*:*:*:another\n")
    assert sqlcart.models(login(server, None)).empty


@pytest.mark.parametrize("in_transaction", [False, True])
def test_writers_of_the_source_are_never_blocked(server, in_transaction):
    with closing(connect(server.url)) as writer:
        ask(writer, "SET lock_timeout = 1000" if server.dialect == "postgresql" else "SET innodb_lock_wait_timeout = 1")
        ask(writer, "BEGIN")
        ask(writer, "UPDATE t SET y = 'uncommitted' WHERE x = 0")  # a fit that locked rows would wait for this
        if in_transaction:
            ask(server.db, "BEGIN")
        with at_statement(30, after=lambda _: ask(writer, "UPDATE t SET z = z + 1")):
            assert fit(server.db, store=False).classes == ["a", "b"]
        ask(writer, "DELETE FROM t")
        assert ask(writer, "SELECT COUNT(*) FROM t") == [(0,)]


def test_a_model_that_someone_is_reading_stays_whole(server, monkeypatch):
    module = {"postgresql": "postgresql", "mysql": "mysql_session"}[server.dialect]
    monkeypatch.setattr(f"sqlcart.engines.{module}.LOCK_SECONDS", 1)
    fit(server.db, depth=0)
    with closing(connect(server.url)) as idler:
        ask(idler, "BEGIN")
        ask(idler, "SELECT * FROM m_nodes")
        with pytest.raises(SqlcartError, match="Another session has locked a table"):
            fit(server.db)
    assert stored_leaves(server.db) == 1
    assert server.tables() == MODEL_TABLES | {"t"}


def test_a_callers_transaction_stays_open(server):
    db = server.db
    ask(db, "BEGIN")
    ask(db, "INSERT INTO t VALUES (20, 0, 'c')")
    model = fit(db, store=False, gini_tables="brief")
    assert model.classes == ["a", "b", "c"]
    with pytest.raises(SqlcartError, match="no_such_column"):
        sqlcart.fit(query="SELECT no_such_column FROM t", target="y", db=db, store=False)
    if server.dialect == "mysql":
        with at_statement(None) as statements, pytest.raises(SqlcartError, match="open transaction"):
            fit(db)
        assert not any("_work " in sql for sql in statements)
        with pytest.raises(SqlcartError, match="open transaction"):
            model.predict("t", into="scored")
    else:
        assert ask(db, "SELECT COUNT(*) < 10 FROM pg_locks WHERE pid = pg_backend_pid()") == [(True,)]
        fit(db).predict("t", into="scored")
        assert ask(db, "SELECT COUNT(*) FROM scored") == [(13,)]
    assert ask(db, "SELECT COUNT(*) FROM t") == [(13,)]
    ask(db, "ROLLBACK")
    assert ask(db, "SELECT COUNT(*) FROM t") == [(12,)]
    assert server.tables() == {"t"}


@only_postgresql
@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_psycopg_connection_keeps_its_ways(server, in_transaction):
    from psycopg.rows import dict_row

    db, settings = server.db, "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'transaction%' ORDER BY name"
    ask(db, "SET DateStyle = 'German'; SET standard_conforming_strings = off; SET extra_float_digits = -5")
    db.row_factory, db.autocommit = dict_row, False
    before = ask(db, settings)
    if not in_transaction:
        db.commit()
    fit(db)
    with pytest.raises(SqlcartError):
        fit(db, validation_where="1 / (x - x) = 1")
    assert (db.info.transaction_status.name, db.autocommit) == ("INTRANS" if in_transaction else "IDLE", False)
    assert ask(db, settings) == before
    db.commit()
    assert ask(db, settings) == before
    assert stored_leaves(server.url) == 2


@only_mysql
def test_a_pymysql_connection_keeps_its_ways(server):
    from pymysql.cursors import DictCursor

    db = server.db
    ask(db, "UPDATE t SET y = 'é\\\\😀' WHERE y = 'b'")
    ask(db, "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL', sql_select_limit = 1, sql_safe_updates = 1")
    db.set_character_set("latin1")
    db.cursorclass = DictCursor
    db.autocommit(False)
    names = "sql_mode sql_select_limit sql_safe_updates autocommit collation_connection character_set_results"
    settings = "SELECT " + ", ".join(f"@@{name}" for name in [*names.split(), "sort_buffer_size"]) + ", 'é' AS e"
    before = ask(db, settings)
    assert set(fit(db).predict("t")) == {"a", "é\\😀"}
    assert ask(db, settings) == before
    ask(db, "SET TRANSACTION READ WRITE")  # an error if a transaction is open


def test_ctrl_c_cancels_the_statement_on_the_server(server, request):
    slow, activity = {
        "postgresql": (
            "(SELECT COUNT(*) FROM pg_sleep(60))",
            "SELECT query FROM pg_stat_activity WHERE state = 'active'",
        ),
        "mysql": ("SLEEP(5 + 0 * x)", "SELECT info FROM information_schema.processlist"),
    }[server.dialect]

    def busy():
        return [sql for (sql,) in ask(watcher, activity) if server.name in (sql or "") and "LIMIT 0" not in sql]

    def interrupt():
        while not busy():
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    signal.siginterrupt(signal.SIGINT, False)  # as importing Polars does
    request.addfinalizer(lambda: signal.siginterrupt(signal.SIGINT, True))
    ask(server.db, "BEGIN")
    ask(server.db, "DELETE FROM t WHERE x = 0")
    with closing(connect(server.url)) as watcher:
        thread, started = threading.Thread(target=interrupt, daemon=True), time.monotonic()
        thread.start()
        with pytest.raises(KeyboardInterrupt):
            sqlcart.fit(query=f"SELECT x, y, {slow} AS {server.name} FROM t", target="y", db=server.db, store=False)
        thread.join()
        assert time.monotonic() - started < 30
        assert not busy()
    assert ask(server.db, "SELECT COUNT(*) FROM t") == [(11,)]


def test_fits_at_once_do_not_collide(server):
    """Two under one name, and all of them racing to make the catalogue."""
    jobs = [("m", 0), ("m", 1), ("other", 1), ("third", 1)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: fit(server.url, job[1], name=job[0]), jobs))
    assert list(sqlcart.models(server.db).name) == ["m", "other", "third"]
    assert stored_leaves(server.db) in (1, 2)
    assert {name for name in server.tables() if not name.startswith(("other_", "third_"))} == MODEL_TABLES | {"t"}


@only_mysql
def test_a_live_jobs_tables_are_not_swept_away(server):
    with server.workspace() as workspace, workspace.engine.change([]) as change:
        workspace.engine.create_lasting(change.new("slow"), "SELECT 1 AS x")
        fit(server.url)
    assert server.rows("SELECT x FROM slow") == [(1,)]


@only_mysql
def test_a_value_over_the_packet_size_is_refused_and_the_connection_lives(server):
    [(packet,)] = ask(server.db, "SELECT @@max_allowed_packet")
    with pytest.raises(SqlcartError, match="max_allowed_packet"):
        server.run(f"SELECT '{'x' * packet}'")
    assert ask(server.db, "SELECT 1") == [(1,)]


def test_a_result_left_half_read_does_not_jam_the_connection(server):
    with server.workspace() as workspace:
        unread = workspace.engine.stream(f"SELECT a.x FROM {', '.join(f't AS {name}' for name in 'abcdef')}")
        next(unread)
        assert workspace.engine.rows("SELECT 7") == [(7,)]
    assert ask(server.db, "SELECT 8") == [(8,)]
