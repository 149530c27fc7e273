"""Make something go wrong at a chosen statement of a real job, and look at what it left behind."""

import multiprocessing
import os
import signal
from contextlib import contextmanager

import sqlcart
from sqlcart import tables
from sqlcart.engines import Engine
from sqlcart.options import Session
from sqlcart.workspace import open_workspace

ROWS = [(x, x % 3, "ab"[x > 5]) for x in range(12)]
MODEL_TABLES = {"sqlcart_models", "m_rows", *(f"m_{suffix}" for suffix in tables.NAMES)}


def run(db, *statements):
    """Returns the rows of the last statement, if it is a SELECT."""
    with open_workspace(db, Session(quiet=True), read_only=statements[0].startswith("SELECT")) as workspace:
        for statement in statements:
            if statement.startswith("SELECT"):
                return [tuple(row) for row in workspace.engine.rows(statement)]
            workspace.engine.run(statement)


def names(db):
    with open_workspace(db, Session(quiet=True), read_only=True) as workspace:
        return set(workspace.engine.tables([]))


def make_source(db):
    run(db, "CREATE TABLE t (x INTEGER, z INTEGER, y VARCHAR(99))", f"INSERT INTO t VALUES {', '.join(map(str, ROWS))}")


def fit(db, depth=1, **options):
    usual = {"name": "m", "keep_work": options.get("store", True), "max_depth": depth, "quiet": True}
    return sqlcart.fit("t", "y", db=db, **usual | options)


def stored_leaves(db):
    """How many leaves the model `m` has, on which its JSON, its catalogue row and all its tables must agree."""
    model = sqlcart.load("m", db=db)
    [(leaves, *others)] = run(
        db,
        "SELECT (SELECT leaves FROM sqlcart_models WHERE name = 'm'), (SELECT COUNT(*) FROM m_nodes WHERE is_leaf), "
        "(SELECT COUNT(DISTINCT class) FROM m_rows), "
        + ", ".join(f"(SELECT COUNT(*) FROM m_{suffix})" for suffix in tables.NAMES),
    )
    assert others == [leaves, leaves, *(len(getattr(model, suffix)) for suffix in tables.NAMES)]
    assert leaves == len(model.fitted.trees[0].leaves())
    assert run(db, "SELECT * FROM t ORDER BY x") == ROWS
    return leaves


@contextmanager
def at_statement(number, before=None, after=None, since="", each=None):
    """Call `before(engine)` or `after(engine)` around that statement, counting from the first that holds `since`.

    `each(engine, sql)` is called before every statement. Yields the list of the statements counted so far.
    """
    running, seen = Engine.running, []

    @contextmanager
    def watched(engine, sql):
        if seen or since in sql:
            seen.append(sql)
        here = len(seen) - 1 == number
        with running(engine, sql):
            if each:
                each(engine, sql)
            if here and before:
                before(engine)
            yield
            if here and after:
                after(engine)

    Engine.running = watched
    try:
        yield seen
    finally:
        Engine.running = running


def in_a_process(function, *arguments):
    """Returns the exit code."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["faults", "sqlcart.api", "sqlglot", "duckdb", "psycopg", "pymysql"])
    process = context.Process(target=function, args=arguments)
    process.start()
    process.join(120)
    return process.exitcode


def fit_and_die(db, since, number, one_rename_at_a_time=False):
    if one_rename_at_a_time:
        from sqlcart.engines.mysql import MySQL

        MySQL.renames_at_once = False
    with at_statement(number, after=lambda _: os.kill(os.getpid(), signal.SIGKILL), since=since):
        fit(db)


def fit_on_a_small_disk(db, most_bytes, report):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    try:
        fit(db)
    except sqlcart.SqlcartError as error:
        report.write_text(str(error)[:most_bytes])
