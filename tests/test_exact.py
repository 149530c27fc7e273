"""Every split is the exact best one, whatever was ruled out on the way, on any engine and in any row order."""

import sqlite3
from contextlib import closing
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from faults import at_statement
from oracle import Oracle
from random_tables import case, categories, same_nodes, seeds
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sqlcart
from sqlcart.training import closer, histograms

pytestmark = pytest.mark.usefixtures("bins_on_small_tables")


@pytest.fixture
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


def fit(frame, db=None, gini_tables="brief", **options):
    return sqlcart.fit(frame, "y", db=db, gini_tables=gini_tables, store=False, quiet=True, **options)


def check(frame, options, db, **more):
    model = fit(frame, db, **options, **more)
    Oracle(frame, "y", **options).check(model)
    return model


@pytest.mark.parametrize("seed", seeds(36))
def test_ruling_out_keeps_the_best_split(seed, sqlite):
    check(*case(seed), sqlite)


@pytest.mark.parametrize("seed", seeds(4))
def test_every_engine_finds_the_best_split(seed, database):
    check(*case(10_000 + seed, max_depth=3), database.db)


@pytest.mark.parametrize("seed", seeds(12))
def test_repeated_closer_looks_keep_the_best_split(seed, sqlite, monkeypatch):
    monkeypatch.setattr(closer, "SORTABLE_ROWS", 0)
    monkeypatch.setattr(closer, "SORTABLE_BIN", seed % 3 * 6)
    check(*case(20_000 + seed, rows=[700], max_depth=2), None if seed % 5 == 0 else sqlite)


@pytest.mark.parametrize("seed", seeds(2))
def test_every_engine_takes_every_look(seed, database, monkeypatch):
    monkeypatch.setattr(closer, "SORTABLE_ROWS", 0)
    monkeypatch.setattr(closer, "SORTABLE_BIN", 0)
    monkeypatch.setattr(closer, "FEW_ATTRIBUTES", 0)
    frame, options = case(22_000 + seed, rows=[500], max_depth=2)
    frame["extra"] = np.random.default_rng(seed).normal(size=len(frame))
    check(frame, options | {"features": [*options["features"], "extra"]}, database.db)


def test_a_closer_look_on_sqlite_scans_no_table_inside_a_loop(sqlite, monkeypatch):
    """Or its time would grow with the square of the open bins."""

    def explain(engine, sql):
        if "part_cells AS" in sql:
            steps = engine.cursor(f"EXPLAIN QUERY PLAN {sql}").fetchall()
            verbs = ((parent, step.split()[0]) for _, parent, _, step in steps)
            plans.append([(parent, verb) for parent, verb in verbs if verb in ("SCAN", "SEARCH")])

    plans = []
    monkeypatch.setattr(closer, "SORTABLE_ROWS", 0)
    monkeypatch.setattr(closer, "SORTABLE_BIN", 0)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=["a", "b", "y"])
    with at_statement(None, each=explain):
        sqlcart.fit(frame, "y", db=sqlite, max_depth=1, prune="none", gini_tables="brief", quiet=True)
    assert len(plans) == closer.MOST_LOOKS
    assert {step for plan in plans for (outer, _), (parent, step) in pairwise(plan) if parent == outer} == {"SEARCH"}


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize("seed", seeds(6))
def test_screening_keeps_every_row_of_an_open_bin(seed, database, monkeypatch):
    monkeypatch.setattr(closer, "SCREENED_ATTRIBUTES", 1)  # so a root has several screens, and deeper levels one
    monkeypatch.setattr(closer, "FEW_ATTRIBUTES", 100)
    monkeypatch.setattr(histograms, "BINS_PER_ROOT_ROW", [0.3, 1.5, 40][seed % 3])
    frame, options = case(23_000 + seed, rows=[300], max_depth=3)
    frame["extra"] = np.random.default_rng(seed).normal(size=len(frame))
    check(frame, options | {"features": [*options["features"], "extra"]}, database.db)


@pytest.mark.parametrize("classes", [2, 3])
def test_childrens_counts_come_from_the_split_whichever_way_it_is_turned(classes, database):
    """Sides of equal size, with the first category on the side that is sorted last."""
    frame = pd.DataFrame({"c": [*"aaabbbcccddd"] * 10, "y": [*f"11100011{'02'[classes - 2]}001"] * 10})
    options = {"features": ["c"], "criterion": "gini", "max_depth": 2, "min_samples_leaf": 20, "prune": "none"}
    with at_statement(None) as statements:
        assert list(check(frame, options, database.db).nodes.n[:3]) == [120, 60, 60]
    assert sum(sql.startswith("UPDATE") for sql in statements) == 1


def test_a_regression_measures_only_its_root_and_its_leaves(database):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400), "c": categories(rng, 400, 5)})
    frame["y"] = 1e9 + np.sin(3 * frame.a) - frame.c.isin(["c00", "c03"]) + rng.normal(size=400) / 3
    frame.loc[rng.random(400) < 0.1, ["a", "c"]] = None
    options = {"features": ["a", "c"], "criterion": "mse", "max_depth": 4, "min_samples_leaf": 5, "prune": "none"}
    with at_statement(None) as statements:
        assert check(frame, options, database.db).nodes.depth.max() == 4
    assert sum("MIN(y)" in sql for sql in statements) == 2


@pytest.mark.parametrize("wobble", [0, 1e-6])
@pytest.mark.parametrize("seed", seeds(8))
def test_rounding_never_decides_whether_a_child_is_pure(seed, wobble, sqlite):
    """The last rows lie at the centre, so nothing but rounding is left of their sums once the others are taken away."""
    rng = np.random.default_rng(seed)
    far = rng.normal(1e3, 50, 100)
    frame = pd.DataFrame({"a": np.arange(260) + 0.5, "y": [*far, *-far, *wobble * rng.normal(size=60)]})
    options = {"features": ["a"], "criterion": "mse", "max_depth": 3, "min_samples_leaf": 10, "prune": "none"}
    nodes = check(frame, options, sqlite).nodes
    assert list(nodes.n[nodes.stop_reason == "pure"]) == ([] if wobble else [60])


@pytest.mark.parametrize("seed", seeds(4))
def test_an_attribute_that_looked_weak_can_still_win(seed, database, monkeypatch):
    """`late` gains nothing at the root, so its bins are widened just before it decides both children."""
    monkeypatch.setattr(histograms, "BINS_PER_ROOT_ROW", 12)
    rng, criterion = np.random.default_rng(seed), ["gini", "mse"][seed % 2]
    frame = pd.DataFrame(rng.normal(size=(500, 3)), columns=["first", "late", "idle"])
    frame["y"] = np.sign(frame["first"]) * (2 + np.sign(frame.late - 0.3)) + rng.normal(size=500) / 3
    frame["y"] = np.digitize(frame.y, [-2, 0, 2]).astype(str) if criterion == "gini" else frame.y
    frame.loc[rng.random(500) < 0.1, "late"] = None
    options = {"features": ["first", "late", "idle"], "criterion": criterion, "max_depth": 4, "prune": "none"}
    assert list(check(frame, options, database.db).nodes.attribute[:3]) == ["first", "late", "late"]


@pytest.mark.parametrize("seed", seeds(12))
def test_narrow_bins_keep_the_best_split(seed, sqlite, monkeypatch):
    """As many bins as a large table gets, so that attributes differ in their widths, and are counted in batches."""
    monkeypatch.setattr(histograms, "BINS_PER_ROOT_ROW", 40)
    monkeypatch.setattr(histograms, "BATCH", 2)
    check(*case(25_000 + seed), sqlite if seed % 3 == 0 else None)


@pytest.mark.parametrize("seed", seeds(12))
def test_full_lists_every_candidate_and_grows_the_same_tree(seed, sqlite):
    frame, options = case(30_000 + seed, rows=[25, 80])
    same_nodes(check(frame, options, sqlite, gini_tables="full"), fit(frame, sqlite, **options))


@pytest.mark.parametrize("seed", seeds(4))
def test_small_tables_may_skip_the_bins(seed, sqlite, monkeypatch):
    monkeypatch.undo()
    check(*case(40_000 + seed), sqlite)


@pytest.mark.parametrize("seed", seeds(4))
def test_min_impurity_decrease(seed, sqlite):
    frame, options = case(50_000 + seed, max_depth=0)
    least = fit(frame, sqlite, **options).nodes.impurity[0] * 0.02
    check(frame, options | {"max_depth": 6, "min_impurity_decrease": least}, sqlite)


@pytest.mark.parametrize(
    ("criterion", "classes", "count", "leaf"), [("gini", 3, 12, 1), ("mse", 9, 10, 45), ("gini", 2, 40, 1)]
)
def test_subsets_of_many_categories(criterion, classes, count, leaf, sqlite):
    rng = np.random.default_rng(count)
    frame = pd.DataFrame({"c": categories(rng, 100, count), "y": rng.integers(0, classes, 100)})
    frame.loc[:4, "c"] = None
    options = {"features": ["c"], "criterion": criterion, "min_samples_leaf": leaf, "max_depth": 2, "prune": "none"}
    assert check(frame, options, sqlite).finalgini.exact.all()


@pytest.mark.parametrize("seed", seeds(3))
def test_engine_row_order_and_threads_never_change_the_pruned_tree(seed, database):
    frame, options = case(60_000 + seed, rows=[150], max_depth=3, prune="auto")
    expected = fit(frame, threads=1, **options)
    found = fit(frame.sample(frac=1, random_state=seed), database.db, **options)
    same_nodes(found, expected)
    pd.testing.assert_frame_equal(found.pruning, expected.pruning, rtol=1e-6)


def test_threads_never_change_a_large_tree():
    frame, options = case(1, rows=[260_000], max_depth=3, min_samples_leaf=1)
    same_nodes(fit(frame, threads=4, **options), fit(frame[::-1], threads=1, **options))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "mse", "poisson"])
@pytest.mark.parametrize("seed", seeds(1))
def test_the_tree_is_scikit_learns(criterion, seed):
    """Random weights leave no ties, and whole numbers survive scikit-learn's 4-byte floats."""
    rng, rows = np.random.default_rng(seed), 20_000
    x = pd.DataFrame((rng.lognormal(size=(rows, 4)) * 1e4).round(), columns=list("abcd"))
    signal = np.log1p(x.a) * np.sin(x.b / 1e4) / 9 + rng.normal(size=rows)
    classifies = criterion in ("gini", "entropy")
    y, w = np.digitize(signal, [0, 1]) if classifies else rng.poisson(np.exp(signal / 2)), rng.uniform(0.5, 2, rows)
    limits = {"max_depth": 5, "min_samples_leaf": 20}
    kind = DecisionTreeClassifier if classifies else DecisionTreeRegressor
    peer = kind(criterion=criterion.replace("mse", "squared_error"), **limits).fit(x, y, sample_weight=w).tree_
    nodes = fit(x.assign(y=y, w=w), weight="w", criterion=criterion, prune="none", **limits).nodes
    inner, splits = nodes[~nodes.is_leaf], peer.feature >= 0
    theirs = zip(x.columns[peer.feature[splits]], peer.threshold[splits], peer.n_node_samples[splits], strict=True)
    assert sorted(zip(inner.attribute, inner.threshold, inner.n, strict=True)) == sorted(theirs)
    assert np.sort(nodes.impurity) == pytest.approx(np.sort(peer.impurity))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "mse", "poisson"])
@pytest.mark.parametrize("seed", seeds(3))
def test_a_level_may_gain_nothing(criterion, seed, sqlite):
    """No single split of a chequerboard gains anything, so there is no lead by which to widen bins."""
    rng = np.random.default_rng(seed)
    a, b, c = np.indices((2, 2, 2)).reshape(3, -1).repeat(rng.integers(3, 30), axis=1)
    frame = pd.DataFrame({"a": a + 0.5, "b": b + 0.5, "c": c + 0.5, "y": 1 + (a ^ b ^ c)})
    frame["w"] = np.where(frame.y == 1, *rng.random(2))
    options = {"features": ["a", "b", "c"], "weight": "w", "criterion": criterion, "prune": "none"}
    assert check(frame, options | {"min_samples_leaf": 1}, sqlite).nodes.is_leaf.sum() == 8


def test_each_update_changes_only_the_smaller_children(sqlite):
    frame, _ = case(3, rows=[400])
    frame["x"], statements = np.arange(len(frame)) % 97, []
    sqlite.set_trace_callback(lambda sql: statements.append((sql, sqlite.total_changes)))
    nodes = fit(frame, sqlite, max_depth=4, prune="none").nodes
    changed = [after - before for (sql, before), (_, after) in pairwise(statements) if "SET class" in sql]
    assert changed == list(nodes.groupby(["depth", "parent"]).n.min().groupby("depth").sum())
