"""Whatever goes wrong, and whenever: the source is unchanged, the model is whole, and no scratch table stays."""

import signal
import sqlite3
from contextlib import closing, suppress

import duckdb
import pytest
from databases import EMBEDDED, SERVERS, connect
from faults import (
    MODEL_TABLES,
    at_statement,
    fit,
    fit_and_die,
    fit_on_a_small_disk,
    in_a_process,
    make_source,
    names,
    run,
    stored_leaves,
)

import sqlcart
from sqlcart import SqlcartError

OLD, NEW = 1, 2  # leaves
GROWING, STORING = "_classgini", "_ends"  # scratch tables that mark those stages


def refused(engine):
    send = engine.connection.sql if engine.dialect.name == "spark" else engine.cursor
    send("SELECT no_such_function(1)")


def ctrl_c(engine):
    raise KeyboardInterrupt


FAULTS = {"error": ({"before": refused}, SqlcartError), "ctrl_c": ({"after": ctrl_c}, KeyboardInterrupt)}


def as_file(database, folder):
    """What another process can open, with a source and the old model in it."""
    db = database.url or str(folder / "data.db")
    if not database.url:
        {"duckdb": duckdb, "sqlite": sqlite3}[database.dialect].connect(db).close()
    make_source(db)
    fit(db, depth=0)
    return db


def rehearse(db, since=""):
    """The statements of a fit that replaces the old model, which is then put back."""
    with at_statement(None, since=since) as statements:
        fit(db)
    fit(db, depth=0)
    return statements


def outcome(db):
    leaves = stored_leaves(db)
    if leaves == NEW:
        fit(db, depth=0)
    return leaves


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_every_statement(database, fault):
    db, (hook, raised) = database.db, FAULTS[fault]
    make_source(db)
    fit(db, depth=0)
    # Making a table is slow on MySQL and Spark, so there it is every third statement, while the model is stored.
    since, first, step = (STORING, int(fault == "error"), 3) if database.dialect in ("mysql", "spark") else ("", 0, 1)
    statements = rehearse(db, since)
    outcomes = []
    for number in range(first, len(statements), step):
        failed = False
        with at_statement(number, since=since, **hook):
            try:
                fit(db)
            except raised:
                failed = True
        assert database.tables() == MODEL_TABLES | {"t"}, statements[number]
        leaves = outcome(db)
        if failed:
            outcomes.append(leaves)
        else:  # a statement that tidies up is tried again
            assert (fault, leaves) == ("error", NEW), statements[number]
    assert outcomes[0] == OLD
    assert outcomes == sorted(outcomes)  # one statement decides


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("database", ["spark"], indirect=True)
def test_a_view_that_spark_fails_to_drop_is_tried_again(database):
    make_source(database.db)
    with at_statement(2, before=refused, since="_sent") as statements:  # sent, copied into a stored table, dropped
        fit(database.db)
    assert statements[2].startswith("DROP VIEW")
    assert database.tables() == MODEL_TABLES | {"t"}


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("database", ["spark"], indirect=True)
def test_ctrl_c_as_a_job_starts_leaves_no_tag_on_a_spark_session(database):
    for number in range(3):
        with at_statement(number, after=ctrl_c), pytest.raises(KeyboardInterrupt):
            fit(database.db)
        assert not database.db.sparkContext.getJobTags()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_fault_leaves_the_callers_transaction_usable(database):
    db = database.db
    make_source(db)
    fit(db, depth=0)
    db.execute("BEGIN")
    db.execute("CREATE TABLE pending AS SELECT 1 AS x")
    for number in range(4, len(rehearse(db)) - 4, 5):
        with at_statement(number, before=refused), suppress(SqlcartError):
            fit(db)
        assert outcome(db) in (OLD, NEW)
        assert database.tables() == MODEL_TABLES | {"t", "pending"}
    db.execute("ROLLBACK")
    assert "pending" not in database.tables()


def test_half_a_model_cannot_be_committed_in_a_duckdb_transaction():
    db = duckdb.connect()
    make_source(db)
    fit(db, depth=0)
    db.begin()
    statements = rehearse(db)
    number = max(at for at, sql in enumerate(statements) if sql.startswith("CREATE TABLE"))
    with at_statement(number, after=ctrl_c), pytest.raises(KeyboardInterrupt):
        fit(db)
    db.commit()
    assert stored_leaves(db) == OLD


@pytest.mark.parametrize("database", EMBEDDED + SERVERS, indirect=True)  # a SparkSession would die with the job
def test_kill_9_part_way(database, tmp_path):
    db = as_file(database, tmp_path)
    deciding = max(at for at, sql in enumerate(rehearse(db, STORING)) if sql.startswith(("COMMIT", "RENAME")))
    moments = [(GROWING, 0), *((STORING, at) for at in (deciding // 2, deciding * 3 // 4, deciding - 1, deciding))]
    for moment in moments:
        assert in_a_process(fit_and_die, db, *moment) == -signal.SIGKILL
        assert stored_leaves(db) == (NEW if moment == moments[-1] else OLD)
        fit(db, depth=0)
        assert names(db) == MODEL_TABLES | {"t"}


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_the_next_reader_finishes_a_dead_jobs_renames(database, tmp_path, monkeypatch):
    """The way of an engine that renames one table at a time."""
    monkeypatch.setattr("sqlcart.engines.mysql.MySQL.renames_at_once", False)
    db = as_file(database, tmp_path)
    renames = [at for at, sql in enumerate(rehearse(db, STORING)) if sql.startswith("RENAME")]
    for number, leaves in [(renames[0] - 1, OLD), (renames[0], NEW), (renames[9], NEW), (renames[-2], NEW)]:
        assert in_a_process(fit_and_die, db, STORING, number, True) == -signal.SIGKILL
        assert outcome(db) == leaves
        assert names(db) == MODEL_TABLES | {"t"}


def test_a_lost_connection(server, tmp_path):
    def cut_off(engine):
        with closing(connect(server.url)) as other:
            if server.dialect == "mysql":
                other.query(f"KILL {engine.connection.thread_id()}")
            else:
                other.execute("SELECT pg_terminate_backend(%s, 5000)", [engine.connection.info.backend_pid])

    db = as_file(server, tmp_path)
    for since, number in ((GROWING, 0), (STORING, len(rehearse(db, STORING)) // 2)):
        with at_statement(number, cut_off, since=since), pytest.raises(SqlcartError, match=r"connection .* was lost"):
            fit(db)
        assert stored_leaves(db) == OLD
    fit(db)
    assert names(db) == MODEL_TABLES | {"t"}


def test_a_full_disk(embedded, tmp_path):
    db, report = as_file(embedded, tmp_path), tmp_path / "error.txt"
    assert in_a_process(fit_on_a_small_disk, db, 1000, report) == 0
    assert "disk" in report.read_text()
    assert stored_leaves(db) == OLD
    assert names(db) == MODEL_TABLES | {"t"}


def test_a_fault_while_predictions_replace_a_table(database):
    db = database.db
    make_source(db)
    old, new = fit(db, depth=0, store=False), fit(db, store=False)
    old.predict("t", into="scored")
    with at_statement(None) as statements:
        new.predict("t", into="scored", replace=True)
    for number in range(len(statements)):
        old.predict("t", into="scored", replace=True)
        with at_statement(number, after=ctrl_c), suppress(KeyboardInterrupt):
            new.predict("t", into="scored", replace=True)
        assert run(db, "SELECT COUNT(*), COUNT(DISTINCT leaf) FROM scored") in ([(12, OLD)], [(12, NEW)])
        assert database.tables() == {"t", "scored"}


@pytest.mark.spark
def test_a_fault_while_a_model_is_dropped(database):
    db = database.db
    make_source(db)
    fit(db)
    for number in range(0, 200, 3):
        with at_statement(number, after=ctrl_c), suppress(KeyboardInterrupt):
            sqlcart.drop("m", db=db)
        if not run(db, "SELECT name FROM sqlcart_models"):
            break
        assert stored_leaves(db) == NEW
    assert database.tables() == {"t", "sqlcart_models"}


def test_a_driver_that_fails_as_it_unwinds_from_ctrl_c_does_not_hide_it(embedded):
    with embedded.workspace() as workspace:
        engine = workspace.engine
        with pytest.raises(KeyboardInterrupt), engine.running("-- a statement"):
            try:
                raise KeyboardInterrupt
            finally:
                engine.cursor("SELECT missing")
        with pytest.raises(SqlcartError, match="missing"):  # an error while cleaning up afterwards is still an error
            try:
                raise KeyboardInterrupt
            finally:
                engine.run("SELECT missing")


@pytest.mark.parametrize("own", ["", "SET disabled_optimizers = 'top_n'; SET threads = 3"])
def test_a_duckdb_connection_keeps_its_settings(own):
    with duckdb.connect() as connection:
        connection.execute(f"{own}; CREATE TABLE t AS SELECT range AS x, range % 3 AS y FROM range(30)")
        before = connection.sql("SELECT name, value FROM duckdb_settings()").fetchall()
        sqlcart.fit("t", "y", db=connection, threads=1, memory_limit="1GB", quiet=True)
        assert connection.sql("SELECT name, value FROM duckdb_settings()").fetchall() == before
        connection.execute("BEGIN")
        with pytest.raises(SqlcartError):
            sqlcart.fit(query="SELECT x, error('no') || y AS y FROM t", target="y", db=connection, quiet=True)
        connection.execute("ROLLBACK")
        assert connection.sql("SELECT name, value FROM duckdb_settings()").fetchall() == before
