"""Stored models: whose tables are whose, where they go, and files that cannot be written."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest
from faults import MODEL_TABLES, at_statement, fit, make_source, names, run, stored_leaves

import sqlcart
from sqlcart import SqlcartError

DRIVERS = {"duckdb": duckdb, "sqlite": sqlite3}


@pytest.fixture
def file(embedded, tmp_path):
    path = str(tmp_path / "data.db")
    DRIVERS[embedded.dialect].connect(path).close()
    make_source(path)
    return path


def refused_before_the_work(db, message, **options):
    with at_statement(None) as statements, pytest.raises(SqlcartError, match=message):
        fit(db, **options)
    assert not any("_work " in sql for sql in statements)


@pytest.mark.spark
@pytest.mark.parametrize("name", ["m_nodes", "m_rows", "sqlcart_models"])
def test_a_table_that_only_shares_a_name_is_kept(database, name):
    make_source(database.db)
    database.run(f"CREATE TABLE {name} AS SELECT 7 AS mine")
    refused_before_the_work(database.db, name)
    assert database.rows(f"SELECT * FROM {name}") == [(7,)]


@pytest.mark.spark
def test_a_table_put_in_place_of_ours_outlives_the_model(database):
    make_source(database.db)
    fit(database.db)
    lookalike = "sqlcart_0123456789ab01234567_1"
    run(database.db, "DROP TABLE m_nodes", *(f"CREATE TABLE {x} AS SELECT 7 AS mine" for x in ("m_nodes", lookalike)))
    refused_before_the_work(database.db, "m_nodes")
    sqlcart.drop("m", db=database.db)
    assert database.tables() == {"t", "sqlcart_models", "m_nodes", lookalike}


@pytest.mark.parametrize("database", ["duckdb", "sqlite", "postgresql"], indirect=True)
def test_temporary_tables_do_not_hide_ours(database):
    make_source(database.db)
    fit(database.db, depth=0)
    hiding = ("m_nodes", "sqlcart_models")
    run(database.db, *(f"CREATE TEMPORARY TABLE {name} AS SELECT 7 AS mine" for name in hiding))
    fit(database.db)
    for name in hiding:
        assert database.rows(f"SELECT * FROM {name}") == [(7,)]
        database.run(f"DROP TABLE {name}")
    assert stored_leaves(database.db) == 2


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_a_temporary_table_that_hides_ours_is_refused(database):
    make_source(database.db)
    database.run("CREATE TEMPORARY TABLE m_nodes AS SELECT 7 AS mine")
    with pytest.raises(SqlcartError, match="temporary table 'm_nodes'"):
        fit(database.db)
    assert database.rows("SELECT * FROM m_nodes") == [(7,)]
    assert database.tables() == {"t"}


@pytest.mark.spark
def test_schema_says_where_results_go(database, request):
    db, schema = database.db, f"{database.name or 'the'}_results"
    make_source(db)
    refused_before_the_work(db, f"no schema '{schema}'", schema=schema)
    database.run(f"ATTACH ':memory:' AS {schema}" if database.dialect == "sqlite" else f"CREATE SCHEMA {schema}")
    if database.dialect == "mysql":
        request.addfinalizer(lambda: database.run(f"DROP SCHEMA {schema}"))
    for depth in (0, 1):
        fit(db, depth, schema=schema)
    sqlcart.load("m", db=db, schema=schema).predict("t", into="scored")
    assert database.rows(f"SELECT (SELECT COUNT(*) FROM {schema}.m_nodes), COUNT(*) FROM {schema}.scored") == [(3, 12)]
    assert sqlcart.models(db).empty
    sqlcart.drop("m", db=db, schema=schema)
    assert sqlcart.models(db, schema=schema).empty


def test_a_model_too_long_for_one_value_is_stored_in_parts(embedded, monkeypatch):
    make_source(embedded.db)
    with monkeypatch.context() as patch:
        patch.setattr("sqlcart.engines.Engine.longest_text", 400)
        fit(embedded.db)
    assert embedded.rows("SELECT COUNT(*) > 4 FROM m_json") == [(True,)]
    assert stored_leaves(embedded.db) == 2
    fit(embedded.db)
    assert embedded.tables() == MODEL_TABLES | {"t"}


def test_a_model_is_part_of_the_callers_transaction(embedded):
    make_source(embedded.db)
    embedded.db.execute("BEGIN")
    fit(embedded.db)
    assert stored_leaves(embedded.db) == 2
    embedded.db.execute("ROLLBACK")
    assert embedded.tables() == {"t"}


def test_a_sqlite_connection_keeps_its_ways():
    db = sqlite3.connect(":memory:")
    make_source(db)
    db.row_factory, db.text_factory = (lambda _, row: {"row": row}), bytes
    fit(db)
    assert not db.in_transaction
    assert db.execute("SELECT name FROM sqlcart_models").fetchall() == [{"row": (b"m",)}]


def test_threads_store_at_once(file):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: fit(file, name=name), ["m", "m", "other"]))
    assert list(sqlcart.models(file).name) == ["m", "other"]
    assert stored_leaves(file) == 2


def test_a_read_only_file(embedded, file):
    if embedded.dialect == "duckdb":
        db = duckdb.connect(file, read_only=True)
    else:
        db = sqlite3.connect(f"file:{file}?mode=ro", uri=True)
    with closing(db):
        refused_before_the_work(db, "read-only. Use --no-store")
        assert len(fit(db, store=False).nodes) == 3


def hold(driver, file):
    """Another program, which locks the file and waits for its input to end."""
    impatient = ", timeout=0" if driver == "sqlite3" else ""
    script = (
        f"import {driver}, sys; c = {driver}.connect(sys.argv[1]{impatient}); c.execute('DELETE FROM t WHERE x < 0');"
        "print(flush=True); sys.stdin.read()"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_a_locked_file(embedded, file):
    with hold(DRIVERS[embedded.dialect].__name__, file) as holder:
        assert holder.stdout.readline()
        refused_before_the_work(file, r"(?i)another program")
    assert names(file) == {"t"}


def test_opening_a_file_by_name_keeps_this_processs_lock_on_it(embedded, file):
    driver = DRIVERS[embedded.dialect]
    with closing(driver.connect(file)) as own:
        own.execute("DELETE FROM t WHERE x < 0")
        assert sqlcart.models(file).empty
        with hold(driver.__name__, file) as rival:
            assert b"lock" in rival.communicate()[1]
