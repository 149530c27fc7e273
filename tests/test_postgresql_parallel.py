"""A large fit on PostgreSQL uses parallel workers, through tables that nobody else sees and that never outlast it."""

import os
import signal
import time
from contextlib import closing, suppress
from urllib.parse import quote, urlsplit

import numpy as np
import pandas as pd
import pytest
from databases import connect
from faults import MODEL_TABLES, at_statement, fit, in_a_process, make_source
from oracle import Oracle
from random_tables import case, features, same_nodes, seeds
from test_faults import FAULTS, ctrl_c

import sqlcart
from sqlcart.engines import postgresql_scratch
from sqlcart.training import walk

pytestmark = pytest.mark.parametrize("server", ["postgresql"], indirect=True)

UNLOGGED = "CREATE UNLOGGED TABLE"
ROUTED = "CREATE STATISTICS"  # once a level, while `class` is a CASE
REWRITTEN = "_next AS"
EAGER = "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0"  # workers even for a few rows
SETTINGS = "SELECT name, setting FROM pg_settings ORDER BY name"


def lower_the_threshold(set_attribute):
    set_attribute("sqlcart.engines.postgresql.PARALLEL_ROWS", 1)
    set_attribute("sqlcart.training.fit.BINNED_ROWS", 0)


@pytest.fixture
def db(server, monkeypatch):
    """A connection on which the small table `t` counts as large."""
    lower_the_threshold(monkeypatch.setattr)
    make_source(server.db)
    return server.db


def grow(db, **options):
    return fit(db, **{"keep_work": False, "gini_tables": "brief", "depth": 2} | options)


def in_parallel(db, **options):
    with at_statement(None) as statements:
        assert grow(db, **options).evaluate("t").accuracy == 1
    return any(ROUTED in sql for sql in statements)


def scratch(connection):
    return connection.execute("SELECT relname FROM pg_class WHERE relname ~ '^sqlcart_[0-9a-f]{8}_'").fetchall()


@pytest.mark.parametrize("seed", seeds(6))
def test_workers_find_the_best_split(seed, db):
    db.execute(EAGER)
    frame, options = case(70_000 + seed, max_depth=3)
    model = sqlcart.fit(frame, "y", db=db, gini_tables="brief", store=False, quiet=True, **options)
    Oracle(frame, "y", **options).check(model)


@pytest.mark.parametrize(("limit", "value"), [("DEEPEST", 12), ("DEEPEST", 2), ("LONGEST", 300), ("LONGEST", 0)])
@pytest.mark.parametrize("seed", seeds(3))
def test_rows_walk_down_a_small_tree_and_are_rewritten_after_that(seed, limit, value, db, monkeypatch):
    """Gaps go either way or make the split, and some thresholds are ranks or infinite."""
    monkeypatch.setattr(walk, limit, value)
    rng = np.random.default_rng(seed)
    frame, signal = features(rng, 400, ["normal", "letters", "few", "scales"], gaps=True)
    frame["long"] = 2**60 + rng.integers(0, 5000, 400)
    frame.loc[rng.random(400) < 0.1, "normal_0"] = rng.choice([-np.inf, np.inf])
    options = {"features": list(frame.columns), "max_depth": 5, "min_samples_leaf": 8, "prune": "none"}
    options["gini_tables"] = "brief"
    frame["y"] = signal + 2 * (frame.long % 2**60 > 2000)
    with at_statement(None) as statements:
        found = sqlcart.fit(frame, "y", db=db, store=False, quiet=True, **options)
    same_nodes(found, sqlcart.fit(frame, "y", quiet=True, **options))
    walked, rewritten = (sum(mark in sql for sql in statements) for mark in (ROUTED, REWRITTEN))
    assert walked + rewritten == 5
    assert walked in {12: [5], 2: [2], 300: [1, 2, 3], 0: [0]}[value]


@pytest.mark.parametrize(
    "options",
    [
        {"prune": "cv", "folds": 3, "group_by": ["g"]},
        {"prune": "validation", "validation_where": "b > 1"},
        {"leaf": "linear", "prune": "none"},
    ],
    ids=str,
)
def test_workers_grow_the_tree_that_duckdb_does(options, db):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    frame["g"], frame["y"] = rng.choice(["p", "q"], 400), 1e9 * (frame.a > 0) + frame.b.abs() + rng.random(400)
    db.execute(EAGER)
    options = options | {"max_depth": 3, "gini_tables": "brief", "store": False, "quiet": True}
    same_nodes(sqlcart.fit(frame, "y", db=db, **options), sqlcart.fit(frame, "y", **options))


@pytest.mark.parametrize(
    ("width", "deepest", "options", "more"),
    [
        (4, walk.DEEPEST, {"prune": "auto"}, set()),
        (20, walk.DEEPEST, {"threads": 2}, set()),
        (12, 0, {}, {"work_next"}),
    ],
    ids=str,
)
def test_a_large_table_is_staged_counted_and_rewritten_by_workers(server, width, deepest, options, more, monkeypatch):
    """Also with little memory, cells must be hashed: sorting the rows for each attribute takes far longer."""
    monkeypatch.setattr(walk, "DEEPEST", deepest)
    columns = ", ".join(f"RANDOM() AS x{at}" for at in range(width))
    rows = f"SELECT {columns} FROM generate_series(1, 250000)"
    server.db.execute(f"SELECT SETSEED(0); CREATE TABLE t AS SELECT *, x0 + x1 > 2 * RANDOM() AS y FROM ({rows}) AS r")
    plans, options = {}, {"depth": 3, "prune": "none"} | options

    def explain(engine, sql):
        if sql.startswith(UNLOGGED) and " AS " in sql:
            table = sql.split()[3].split("_", 2)[2]
            plans[table] = plans.get(table, "") + str(engine.cursor(f"EXPLAIN {sql}").fetchall())

    with at_statement(None, each=explain):
        found = grow(f"{server.url}?options={quote('-c hash_mem_multiplier=1')}", **options)
    assert all("Gather" in plans[table] for table in {"work", "histogram", "histogram_v1", "parts"} | more)
    assert plans["histogram_v1"].count("Tid Range Scan") == 2  # the level below the root, in halves
    assert ("keyed_v1" in plans) == (options["prune"] == "none")  # dealing the folds is a copy already
    assert not any("MixedAggregate" in plan for plan in plans.values())
    same_nodes(found, grow(server.url, **options | {"threads": 1}))


def test_others_see_no_tables_and_may_even_truncate_the_source(server, db):
    def look(engine):
        assert engine.rows("SELECT COUNT(*) > 0 FROM pg_class WHERE relpersistence = 'u'") == [(True,)]
        seen.extend(other.execute("SELECT COUNT(*) FROM pg_class WHERE relpersistence = 'u'").fetchone())
        other.execute("SET lock_timeout = 1000; TRUNCATE t")

    seen = []
    with closing(connect(server.url)) as other, at_statement(0, after=look, since=ROUTED):
        assert grow(db).fitted.trees[0].root.n == 12
    assert seen == [0]


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("fault", [*FAULTS, "early_ctrl_c"])
def test_a_fault_at_any_statement_leaves_the_connection_as_it_was(server, db, fault, in_transaction, monkeypatch):
    monkeypatch.setattr(walk, "DEEPEST", 1)  # so that one level is walked, and the next rewritten
    db.execute("UPDATE t SET y = 'c' WHERE x > 9")
    hook, raised = (FAULTS | {"early_ctrl_c": ({"before": ctrl_c}, KeyboardInterrupt)})[fault]
    db.execute("BEGIN;" * in_transaction + "CREATE TABLE pending AS SELECT 1 AS x")
    before, status = db.execute(SETTINGS).fetchall(), db.info.transaction_status
    with at_statement(None) as statements:
        grow(db, depth=3, store=False)
    assert any(REWRITTEN in sql for sql in statements)
    for number in range(fault == "error" and in_transaction, len(statements)):  # nothing undoes a failed SAVEPOINT
        with at_statement(number, **hook), suppress(raised):
            grow(db, depth=3, store=False)
        assert db.info.transaction_status == status, statements[number]
        assert not scratch(db), statements[number]
        assert db.execute(SETTINGS).fetchall() == before, statements[number]
    assert in_parallel(db)
    assert server.tables() == MODEL_TABLES - {"m_rows"} | {"t", "pending"}


def grow_and_die(url):
    lower_the_threshold(pytest.MonkeyPatch().setattr)
    with at_statement(0, after=lambda _: os.kill(os.getpid(), signal.SIGKILL), since=ROUTED):
        grow(url)


def test_a_killed_job_leaves_no_tables(server, db):
    assert in_a_process(grow_and_die, server.url) == -signal.SIGKILL
    deadline = time.monotonic() + 30
    while scratch(db) and time.monotonic() < deadline:  # the server takes a moment to drop the temporary ones
        time.sleep(0.05)
    assert not scratch(db)


def test_space_is_freed_as_the_levels_go_by(db, monkeypatch):
    def weigh(engine):
        filled = "relname ~ '^sqlcart_' AND relpersistence = 'u' AND pg_relation_size(oid) > 0"
        names.extend(name for (name,) in engine.rows(f"SELECT relname FROM pg_class WHERE {filled}"))

    names = []
    monkeypatch.setattr(walk, "DEEPEST", 1)
    db.execute("UPDATE t SET y = x::TEXT")
    with at_statement(None) as statements:
        grow(db, depth=4, store=False)
    with at_statement(statements.index("ROLLBACK") - 1, after=weigh):
        grow(db, depth=4, store=False)
    assert sum("_work" in name for name in names) == 1
    assert not [name for name in names if "_spent_" in name]


def test_a_level_takes_no_more_locks_than_is_allowed_for(db, monkeypatch):
    monkeypatch.setattr("sqlcart.training.closer.SORTABLE_ROWS", 0)
    monkeypatch.setattr("sqlcart.training.closer.SORTABLE_BIN", 0)
    frame, options = case(2, rows=[300], max_depth=6, min_samples_leaf=1, missing="surrogate", prune="cv", folds=2)
    frame["extra"] = np.random.default_rng(0).normal(size=len(frame))
    options["features"].append("extra")
    with at_statement(None) as statements:
        sqlcart.fit(frame, "y", db=db, gini_tables="brief", store=False, quiet=True, **options)
    assert 6 * 20 < sum(sql.startswith(UNLOGGED) for sql in statements) <= 6 * postgresql_scratch._TABLES_PER_LEVEL


def test_tables_go_where_the_role_may_make_them(server, db):
    role, parts = server.name, urlsplit(server.url)
    db.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT SELECT ON t TO {role}")
    try:
        db.execute(f"""REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE SCHEMA "It's, $user" AUTHORIZATION {role}""")
        url = parts._replace(netloc=f"{role}:x@{parts.hostname}:{parts.port}").geturl()
        assert not in_parallel(url, store=False)
        assert in_parallel(url, schema='''"It's, $user"''')
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize(
    ("setting", "options", "expected"),
    [
        ("max_parallel_workers_per_gather=0", {}, False),
        ("max_parallel_workers_per_gather=0", {"threads": 2}, True),
        ("max_parallel_workers=0", {"threads": 2}, False),
        ("idle_in_transaction_session_timeout=30s", {}, False),
        ("idle_in_transaction_session_timeout=1h", {}, True),
        ("temp_tablespaces=pg_default", {}, False),
        ("default_transaction_isolation=serializable", {}, True),
        ("search_path=pg_temp,public", {"store": False}, False),
        ("jit=on", {"threads": 1}, False),
        ("jit=on", {"keep_work": True}, False),
        ("jit=on", {"depth": 30}, True),
        ("jit=on", {"depth": 200}, False),
    ],
    ids=str,
)
def test_the_servers_limits_and_the_users_are_kept(server, db, setting, options, expected):
    assert in_parallel(f"{server.url}?options={quote(f'-c {setting}')}", **options) == expected
