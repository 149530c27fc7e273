"""The benchmarks: `python tests/bench/run.py [SUITE...]`. Run nothing else on the machine meanwhile."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import duckdb
import workloads
from contenders import Job
from features import features, scoring, small
from harness import Bench, apart, print_header

TASKS = ("classification", "regression")
COLUMNS = ("Workload", "sqlcart, s", "Peak MB", "Peers, s (as a multiple of sqlcart's)")


def dense(bench):
    print_header("Dense", *COLUMNS)
    for rows, label in ((100_000, "100k"), (1_000_000, "1M")):
        for task in TASKS:
            job = Job(bench.table("dense", rows, task), task)
            bench.race(f"{label}, {task}", job, "scikit-learn", "XGBoost exact", "LightGBM")


def large(bench):
    print_header("Dense, 10M rows", *COLUMNS)
    for task in TASKS:
        job = Job(bench.table("dense", 10_000_000, task), task)
        bench.race(f"10M, {task}", job, "XGBoost exact", "LightGBM")
    bench.race("10M, regression, `--memory-limit 1GB`", replace(job, options={"memory_limit": "1GB"}))


def huge(bench):
    """Needs about 50 GB of disk."""
    print_header("From Parquet", *COLUMNS)
    for millions in (10, 100):
        path = str(bench.folder / "dense.parquet")
        apart(_write_parquet, path, millions, bench.seed)
        duckdb.connect(db := str(bench.folder / "empty.duckdb")).close()
        bench.race(
            f"{millions}M, classification", Job(db, "classification", table=path, options={"memory_limit": "16GB"})
        )


def _write_parquet(path, millions, seed):
    import pyarrow
    import pyarrow.parquet

    chunks = (pyarrow.table(workloads.dense(1_000_000, seed, "classification", part=part)) for part in range(millions))
    first = next(chunks)
    with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=False, compression="none") as writer:
        writer.write_table(first, 125_000)
        for chunk in chunks:
            writer.write_table(chunk, 125_000)


def flights(bench):
    print_header("Flights", *COLUMNS)
    bench.race("336,776 flights", Job(bench.table("flights", None, "classification"), "classification"), "scikit-learn")


def awkward(bench):
    print_header("Awkward", *COLUMNS)
    rows, classes = 500_000, "classification"
    named = {"features": [*(f"x{j}" for j in range(10)), "code"]}
    for label, workload, size, task, shape, settings in (
        ("500k, pure noise", "noise", rows, classes, {}, {}),
        ("500k, heavy tails and sentinels", "heavy_tail", rows, "regression", {}, {}),
        ("500k, 10 classes", "dense", rows, classes, {"classes": 10}, {}),
        ("50k, 500 columns", "dense", 50_000, classes, {"columns": 500}, {}),
        ("500k, 10,000 categories", "many_categories", rows, classes, {}, {"options": named}),
        ("500k, depth 16", "dense", rows, classes, {}, {"depth": 16}),
    ):
        bench.race(label, Job(bench.table(workload, size, task, **shape), task, **settings), "scikit-learn")


def linear(bench):
    print_header("Linear leaves", *COLUMNS)
    for rows, label in ((100_000, "100k"), (1_000_000, "1M")):
        db = bench.table("piecewise_linear", rows, "regression")
        bench.race(f"{label}, depth 3", Job(db, "regression", 3, 100, options={"leaf": "linear"}), "linear-tree")


def postgresql(bench):
    """The server in SQLCART_TEST_POSTGRESQL. It replaces the table `t` there."""
    print_header("PostgreSQL", *COLUMNS)
    db = os.environ["SQLCART_TEST_POSTGRESQL"]
    for rows, label in ((100_000, "100k"), (1_000_000, "1M")):
        for task in ("regression", "classification"):
            bench.race(f"{label}, {task}", Job(bench.table("dense", rows, task, db), task), "scikit-learn")
    bench.race("1M, classification, temporary tables", Job(db, "classification", options={"threads": 1}))


def engines(bench):
    """SQLite, and the server in SQLCART_TEST_MYSQL. It replaces the table `t` there."""
    print_header("Other engines", *COLUMNS)
    for name, db in (("SQLite", str(bench.folder / "bench.sqlite")), ("MySQL", os.environ.get("SQLCART_TEST_MYSQL"))):
        for rows, label in ((100_000, "100k"), (1_000_000, "1M")) if db else ():
            bench.race(f"{name}, {label}", Job(bench.table("dense", rows, "classification", db), "classification"))


def spark(bench):
    subprocess.run([sys.executable, Path(__file__).with_name("spark.py")], check=True)


USUAL = (small, dense, large, flights, awkward, linear, scoring, features)
SUITES = {suite.__name__: suite for suite in (*USUAL, huge, postgresql, engines, spark)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}. Default: all but the last four."
    )
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument(
        "--patience", type=float, default=10, help="Do not repeat a run that takes more seconds than this."
    )
    parser.add_argument("--rounds", type=int, default=3, help="Give the median of this many runs.")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        for suite in [SUITES[name] for name in arguments.suites] or USUAL:
            suite(Bench(Path(folder), arguments.seed, arguments.patience, arguments.rounds))
