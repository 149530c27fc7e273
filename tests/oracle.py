"""CART by brute force, written from the rules in docs/trees.md. It shares no code with sqlcart.

Every candidate is a mask over the node's rows, and each side's impurity comes from its definition in extended
precision. `Oracle.check` follows a model down from its root and raises at the first thing that is not so.
"""

import json
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

TIE = 1e-10
WIDE = np.longdouble


class Rule(NamedTuple):
    feature: str
    threshold: float | None  # None with no categories either is "missing or not"
    left: frozenset | None
    missing: str | None  # the side of the node's missing rows, if it has any to learn from
    mask: np.ndarray  # the rows that go left
    scored: np.ndarray  # the rows that count


def between(low, high):
    middle = float((Fraction(low) + Fraction(high)) / 2)
    return middle if low <= middle < high else low


def plain(value):
    return None if pd.isna(value) else value


class Oracle:
    """Text and boolean columns are categories. The keywords are those of `sqlcart.fit`."""

    def __init__(self, frame, target, *, features, criterion, weight=None, priors=None, loss=None, **limits):
        frame = frame[frame[target].notna() & (frame[weight] > 0 if weight else True)]
        self.criterion, self.features, self.size = criterion, list(features), len(frame)
        self.learn = limits.get("missing", "learn") == "learn"
        self.min_leaf, self.min_split = limits.get("min_samples_leaf", 1), limits.get("min_samples_split", 2)
        self.max_depth, self.min_decrease = limits.get("max_depth", 10), limits.get("min_impurity_decrease", 0)
        self.max_surrogates = limits.get("max_surrogates", 5)
        self.categorical = {name for name in features if frame[name].dtype.kind not in "if"}
        self.present = {name: frame[name].notna().to_numpy() for name in features}
        self.x = {name: frame[name].to_numpy(object if name in self.categorical else float) for name in features}
        self.w = self.altered = frame[weight].to_numpy(WIDE) if weight else np.ones(len(frame), WIDE)
        self.classes = sorted(set(frame[target])) if criterion in ("gini", "entropy") else None
        if not self.classes:
            self.y = frame[target].to_numpy(WIDE)
            return
        self.y = (frame[target].to_numpy(object)[:, None] == np.array(self.classes, object)).astype(WIDE)
        shares = self.w @ self.y / self.w.sum()
        prior = shares if priors is None else [1 if priors == "balanced" else priors[k] for k in self.classes]
        prior = np.array(prior, WIDE) / sum(prior)
        costs = [[(loss or {}).get(true, {}).get(said, true != said) for said in self.classes] for true in self.classes]
        self.loss, self.prior_factors = np.array(costs, WIDE), prior / shares
        altered = prior * self.loss.sum(axis=1) if len(self.classes) > 1 else prior
        self.altered = self.w * (self.y @ (altered / altered.sum() / shares))

    def impurity(self, rows, masks):
        """The total impurity of the rows that each mask selects."""
        w, y = masks * self.altered[rows], self.y[rows]
        whole = w.sum(axis=1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.classes:
                parts = w @ y
                costs = 1 - parts / whole if self.criterion == "gini" else -np.log2(parts / whole)
                return np.where(parts > 0, parts * costs, 0).sum(axis=1)
            if self.criterion == "mse":
                y = y - y[0]
                return np.where(w > 0, w * (y - (w @ y)[:, None] / whole) ** 2, 0).sum(axis=1)
            mean = (w @ y)[:, None] / whole
            logs = np.where(y > 0, y * (np.log(y) - np.log(mean)), 0)
            return np.where(w > 0, w * (logs - y + mean), 0).sum(axis=1)

    def figures(self, rows, rules):
        """For rules on one feature: the total impurity that is left, and the fall in it."""
        masks, scored = np.array([rule.mask for rule in rules]), rules[0].scored
        after = self.impurity(rows, masks) + self.impurity(rows, scored & ~masks)
        return after, self.impurity(rows, scored[None]) - after

    def legal(self, rows, rule):
        sides = rule.mask, rule.scored & ~rule.mask
        has_events = self.criterion != "poisson" or all(self.y[rows][side].any() for side in sides)
        return has_events and all(side.sum() >= self.min_leaf for side in sides)

    def rule(self, rows, name, threshold, left, missing):
        x, present = self.x[name][rows], self.present[name][rows]
        if left is not None:
            mask = np.array([value in left for value in x])
        else:
            mask = present if threshold is None else x <= threshold
        if missing == "left":
            mask = mask | ~present
        return Rule(name, threshold, left, missing, mask, present | self.learn)

    def candidates(self, rows, name):
        """Every legal split, in the order that settles ties."""
        x, present = self.x[name][rows], self.present[name][rows]
        values, gaps = sorted(set(x[present])), self.learn and not present.all()
        if name in self.categorical:
            rules = [self.rule(rows, name, None, *subset) for subset in self._subsets(rows, name, values, gaps)]
        else:
            sides = ("left", "right") if gaps else (None,)
            cuts = [(cut, side) for cut in map(between, values[:-1], values[1:], strict=True) for side in sides]
            rules = [self.rule(rows, name, cut, None, side) for cut, side in cuts + [(None, "right")] * gaps]
        return [rule for rule in rules if self.legal(rows, rule)]

    def _order(self, rows, members):
        """The categories sorted by mean, and that order's cuts as bit masks. Missing is the category None."""
        w, y = self.altered[rows], self.y[rows]
        y = y[:, np.flatnonzero(y.any(axis=0))[-1]] if self.classes else (y - y[0]) / (y.std() or 1)
        means = {cell: round(float(w[mask] @ y[mask] / w[mask].sum()), 11) for cell, mask in members.items()}
        return sorted(means, key=means.get), [2**size - 1 for size in range(1, len(means))]

    def _subsets(self, rows, name, values, gaps):
        """The cuts first, then the other subsets in binary order."""
        x, present = self.x[name][rows], self.present[name][rows]
        order, cuts = self._order(rows, ({None: ~present} if gaps else {}) | {value: x == value for value in values})
        others = range(1, 2 ** (len(order) - 1)) if 0 < len(values) <= 12 else ()
        for bits in dict.fromkeys([*cuts, *others]):
            left = {cell for place, cell in enumerate(order) if bits >> place & 1}
            left = left if values[0] in left else set(order) - left
            yield frozenset(left - {None}), ("left" if None in left else "right") if gaps else None

    def surrogates(self, rows, primary):
        """Best first: (feature, threshold or left categories, agreement, rows sent left, rows sent right)."""
        w, went = self.w[rows] * primary.scored, primary.mask
        found = []
        for name in (name for name in self.features if name != primary.feature):
            x, present = self.x[name][rows], self.present[name][rows]
            both, values = present & primary.scored, sorted(set(x[present]))
            if name in self.categorical:
                leans = {value: w[x == value] @ np.where(went, 1, -1)[x == value] for value in set(x[both])}
                usual = w[both] @ np.where(went, 1, -1)[both] >= -TIE * w.sum()
                left = {value for value, lean in leans.items() if (usual if abs(lean) < TIE * w.sum() else lean > 0)}
                sides = [np.array([value in side for value in x]) for side in (left, set(leans) - left)]
                options = [(frozenset(left), *sides)]
            else:
                cuts = [(cut, x <= cut, x > cut) for cut in map(between, values[:-1], values[1:], strict=True)]
                cuts = [cut for cut in cuts if min((side & both).sum() for side in cut[1:]) >= 2]
                options = [option for cut, low, high in cuts for option in ((cut, low, high), (cut, high, low))]
            scored = [(name, cut, float(w @ ((a & went) | (b & ~went)) / w.sum()), a, b) for cut, a, b in options]
            found += sorted(scored, key=lambda option: -round(option[2], 10))[:1]
        majority = max(w @ went, w @ ~went) / w.sum()
        useful = [option for option in found if option[2] > majority + TIE]
        return sorted(useful, key=lambda option: -round(option[2], 10))[: self.max_surrogates]

    # Checking a model

    def check(self, model):
        """Check an unpruned model's every node and every listed figure. Returns each row's leaf."""
        self._model = model
        self._tables = {name: {} for name in ("classgini", "finalgini")}
        for name, by_node in self._tables.items():
            for row in getattr(model, name).itertuples():
                by_node.setdefault(row.node, []).append(row)
        nodes = list(model.nodes.itertuples())
        reach, leaves = {(None, None): np.arange(self.size)}, np.zeros(self.size, int)
        for node in nodes:
            rows = reach.pop((plain(node.parent), plain(node.side)))
            leaves[rows] = node.node
            try:
                if (goes_left := self._check_node(node, rows)) is not None:
                    reach[node.node, "left"], reach[node.node, "right"] = rows[goes_left], rows[~goes_left]
            except AssertionError as error:
                error.add_note(f"at {node}")
                raise
        assert not reach
        return leaves

    def _check_node(self, node, rows):
        total = self.impurity(rows, np.ones((1, len(rows)), bool))[0]
        assert node.n == len(rows)
        near(node.weight, self.w[rows].sum())
        self._check_prediction(node, rows)
        if self._is_pure(rows, total):
            assert (node.impurity, node.stop_reason) == (0, "pure")
            return None
        near(node.impurity, total / self.altered[rows].sum())
        if node.depth >= self.max_depth or len(rows) < max(self.min_split, 2 * self.min_leaf):
            assert node.is_leaf
            return None
        rules = {name: found for name in self.features if (found := self.candidates(rows, name))}
        gains = {name: self.figures(rows, found)[1] for name, found in rules.items()}
        if not rules:
            assert node.stop_reason == "no_split"
            return None
        self._check_tables(node, rows, total, rules, gains)
        every_gain = np.concatenate(list(gains.values()))
        if every_gain.max() + TIE * total < self.min_decrease * self.altered.sum():
            assert node.stop_reason == "min_impurity_decrease"
            return None
        assert not node.is_leaf
        [chosen] = [row for row in self._tables["finalgini"][node.node] if row.chosen]
        assert all(
            plain(getattr(node, part)) == plain(getattr(chosen, part))
            for part in ("attribute", "threshold", "left_values")
        )
        rule = self._listed(rows, chosen)
        _check_first_best(rule, [each for found in rules.values() for each in found], every_gain, TIE * total)
        return self._route(node, rows, rule)

    def _is_pure(self, rows, total):
        return (self.y[rows] == self.y[rows[0]]).all()

    def _check_prediction(self, node, rows):
        w, y = self.w[rows], self.y[rows]
        if not self.classes:
            near(node.prediction, w @ y / w.sum(), 1e-9 * y.std(), 1e-14)
            return
        likely = w @ y * self.prior_factors
        costs = likely @ self.loss
        assert node.prediction == self.classes[np.argmax(costs <= costs.min() + TIE * costs.max())]
        near(node.risk, costs.min(), 1e-12 * likely.sum())
        for found, share in zip(json.loads(node.probabilities).values(), likely / likely.sum(), strict=True):
            near(found, share)

    def _listed(self, rows, row):
        left = None if pd.isna(row.left_values) else frozenset(json.loads(row.left_values))
        if left is not None:
            x, present = self.x[row.attribute][rows], self.present[row.attribute][rows]
            assert set(json.loads(row.right_values)) == set(x[present]) - left
        return self.rule(rows, row.attribute, plain(row.threshold), left, plain(row.missing))

    def _check_tables(self, node, rows, total, rules, gains):
        classgini, finalgini = (self._tables[name][node.node] for name in ("classgini", "finalgini"))
        assert sorted(row.attribute for row in finalgini) == sorted(rules) or not self._model.fitted.full
        for name in {row.attribute for row in classgini + finalgini}:
            listed = [row for row in classgini + finalgini if row.attribute == name]
            said = [self._listed(rows, row) for row in listed]
            known, partitions = {rule[:4] for rule in rules[name]}, {rule.mask.tobytes() for rule in rules[name]}
            for row, rule, after, gain in zip(listed, said, *self.figures(rows, said), strict=True):
                assert rule.mask.tobytes() in partitions, row  # in brief, a threshold need not be the midpoint
                assert (row.n_left, row.n_right) == (rule.mask.sum(), (rule.scored & ~rule.mask).sum()), row
                near(row.improvement, gain, TIE * total)
                near(row.gain * self.altered[rows].sum(), gain, TIE * total)
                near(getattr(row, self.criterion) * self.altered[rows][rule.scored].sum(), after, TIE * total)
                if getattr(row, "exact", False):
                    _check_first_best(rule, rules[name], gains[name], TIE * total)
            categories = len(set(self.x[name][rows][self.present[name][rows]])) if name in self.categorical else 0
            if self._model.fitted.full and categories <= 6:
                assert sum(row.attribute == name for row in classgini) == len(known)
                assert {rule[:4] for rule in said} == known
            if (self._model.fitted.full or node.depth == 0) and categories <= 12:
                assert listed[-1].exact
        ranked = sorted((row for row in finalgini if pd.notna(row.rank)), key=lambda row: row.rank)
        assert (np.diff([row.improvement for row in ranked]) <= 2 * TIE * total).all()

    def _route(self, node, rows, rule):
        w, goes_left, placed = self.w[rows], rule.mask.copy(), rule.scored.copy()
        heavier = "left" if w[rule.mask].sum() >= w[rule.scored & ~rule.mask].sum() * (1 - TIE) else "right"
        assert node.missing == (rule.missing or heavier)
        if self.learn:
            return goes_left
        fitted, expected = self._model.fitted, self.surrogates(rows, rule)
        found = fitted.trees[0].node(node.node).surrogates
        assert [fitted.features[each.feature].name for each in found] == [option[0] for option in expected]
        for each, (_, cut, agreement, left, right) in zip(found, expected, strict=True):
            levels = fitted.features[each.feature].categories
            assert cut == (float(each.threshold) if levels is None else {levels[at] for at in each.left})
            near(each.agreement, agreement)
            goes_left |= left & ~placed
            placed |= left | right
        return goes_left | (~placed & (heavier == "left"))


class LinearOracle(Oracle):
    """For model trees: a side's impurity is the squared error of its own least-squares fit."""

    def __init__(self, frame, target, *, linear_features, **options):
        super().__init__(frame, target, **options)
        x, self.w, self.y = frame[linear_features].to_numpy(float), self.w.astype(float), self.y.astype(float)
        means = self.w @ np.nan_to_num(x) / (self.w @ ~np.isnan(x))
        self.regressors = np.where(np.isnan(x), means, x)

    def fitted_values(self, rows):
        w, x, y = self.w[rows], self.regressors[rows] - self.regressors[rows[0]], self.y[rows] - self.y[rows[0]]
        x = np.column_stack([np.ones(len(rows)), x / np.where(x.any(axis=0), np.abs(x).max(axis=0), 1)])
        return self.y[rows[0]] + x @ np.linalg.lstsq(x * w[:, None] ** 0.5, y * w**0.5, rcond=1e-9)[0]

    def impurity(self, rows, masks):
        sides = (rows[mask] for mask in masks)
        return np.array([self.w[side] @ (self.y[side] - self.fitted_values(side)) ** 2 for side in sides])

    def _order(self, rows, members):
        return sorted(members, key=lambda cell: cell is None), []

    def _is_pure(self, rows, total):
        return total < 1e-20

    def _check_prediction(self, node, rows):
        near(node.prediction, np.average(self.y[rows], weights=self.w[rows]), 1e-9 * self.y.std())


def near(found, expected, absolute=0, relative=1e-9):
    assert abs(found - expected) <= absolute + relative * abs(expected), f"{found!r} is not {float(expected)!r}"


def _check_first_best(rule, rules, gains, tolerance):
    """It ties with the best, and no earlier rule does. A gain at the very edge of the tolerance may go either way."""
    places = [at for at, each in enumerate(rules) if each[:4] == rule[:4]]
    assert places, f"{rule[:4]} is no legal split"
    first = np.argmax(gains >= gains.max() - 0.9 * tolerance)
    message = f"chose {rule[:4]} gaining {gains[places[0]]}, not {rules[first][:4]} gaining {gains[first]}"
    assert gains[places[0]] >= gains.max() - 2.1 * tolerance and places[0] <= first, message
