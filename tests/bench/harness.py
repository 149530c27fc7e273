"""Make the tables, time things in fresh processes, and print the results as rows of a Markdown table."""

import sqlite3
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import duckdb
import workloads
from contenders import measure

from sqlcart.options import Session
from sqlcart.sources import Reading, open_source
from sqlcart.workspace import open_workspace


def apart(function, *arguments):
    """In a process of its own, so that memory and caches start afresh."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(title, *names):
    print(f"\n## {title}\n")
    print_row(*names)
    print_row(*["---"] * len(names))


def seconds(value):
    return f"{value:.2f}" if value < 10 else f"{value:.1f}"


def timed(function):
    started = time.perf_counter()
    function()
    return (time.perf_counter() - started,)


@dataclass
class Bench:
    folder: Path
    seed: int
    patience: float  # a run that takes longer than this is not repeated
    rounds: int

    def medians(self, *runs):
        """The middle result of each, which is a tuple that starts with its seconds.

        They take turns, so that a slow spell of the machine falls on them all.
        """
        results = [[run()] for run in runs]
        for _ in range(self.rounds - 1):
            for run, found in zip(runs, results, strict=True):
                if found[0][0] <= self.patience:
                    found.append(run())
        return [statistics.median_low(found) for found in results]

    def median(self, run):
        return self.medians(run)[0]

    def table(self, workload, rows, task, db=None, **shape):
        """Put a workload in the table `t` of `db`, or of a DuckDB file that replaces the last one."""
        if db is None:
            db = str(self.folder / "bench.duckdb")
            Path(db).unlink(missing_ok=True)
        apart(_create, db, workload, (rows, self.seed, task), shape)
        return db

    def race(self, label, job, *peers):
        """One row: sqlcart, then each peer with its time as a multiple of sqlcart's."""
        (own, peak, error), *others = self.medians(
            *(partial(apart, measure, name, job) for name in ("sqlcart", *peers))
        )
        cells = []
        for peer, (theirs, _, their_error) in zip(peers, others, strict=True):
            gap = their_error / error - 1
            quality = "" if abs(gap) < 5e-4 else f", error {gap:+.1%}"
            cells.append(f"{peer} {seconds(theirs)} (**{theirs / own:.1f}x**{quality})")
        print_row(label, seconds(own), f"{peak:,.0f}", "; ".join(cells))
        return own


def _create(db, workload, arguments, shape):
    frame = getattr(workloads, workload)(*arguments, **shape)
    if "://" not in db:
        (duckdb if db.endswith(".duckdb") else sqlite3).connect(db).close()
    with open_workspace(db, Session(quiet=True)) as workspace:
        rows = open_source(workspace, frame, None, Reading()).relation
        replaces = "TABLE" if "t" in workspace.engine.lasting_tables([]) else None
        workspace.engine.publish(workspace.engine.lasting_name([], "t"), f"SELECT * FROM {rows}", replaces=replaces)
