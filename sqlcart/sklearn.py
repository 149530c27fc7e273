"""scikit-learn estimators. They take frames with text columns and gaps as they are, and work in a DuckDB in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import duckdb
import numpy
import pandas

from sqlcart import api, frames, tables
from sqlcart.errors import SqlcartError
from sqlcart.options import Options, Session

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "sqlcart.sklearn needs scikit-learn. "
        "Install sqlcart's 'sklearn' extra: pip install \".[sklearn]\" in its folder."
    ) from error

__all__ = ["CartClassifier", "CartRegressor"]


class EstimatorError(SqlcartError, ValueError):
    """scikit-learn's tools expect bad data or parameters to raise a ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except SqlcartError as error:
        raise EstimatorError(str(error)) from None


@dataclass(kw_only=True, repr=False, eq=False)
class _Cart(BaseEstimator):  # type: ignore[misc]
    """scikit-learn finds parameters in the constructor's signature, so the fields are listed again here.

    Their defaults, and the checks on them, are those of `Options`.
    """

    _task: ClassVar[str]

    criterion: str | None = Options.criterion
    categorical: Sequence[str | int] | None = Options.categorical
    max_depth: int = Options.max_depth
    min_samples_split: int = Options.min_samples_split
    min_samples_leaf: int | None = Options.min_samples_leaf
    min_impurity_decrease: float = Options.min_impurity_decrease
    max_leaves: int | None = Options.max_leaves
    missing: str = Options.missing
    max_surrogates: int = Options.max_surrogates
    prune: str = Options.prune
    cp: float | None = Options.cp
    folds: int = Options.folds
    select: str = Options.select
    gini_tables: str = Options.gini_tables
    threads: int | None = Session.threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Every column of `X` is a feature. Afterwards, `model_` is the `sqlcart.Model`."""
        target = getattr(y, "name", None)
        y = self._checked_target(validate_data(self, y=y))
        features = self._read(X, reset=True)
        check_consistent_length(features, y)
        self._names = list(features.columns)
        target, options = self._free_name(target if isinstance(target, str) and target else "y"), self.get_params()
        added = {target: y}
        if sample_weight is not None:
            options["weight"] = self._free_name("sample_weight", target)
            added[options["weight"]] = _checked_weights(sample_weight, len(y))
        for option in ("categorical", "linear_features"):
            if options.get(option) is not None:
                options[option] = self._named(options[option])
        data = pandas.concat([features, pandas.DataFrame(added)], axis="columns")
        with _as_value_errors():
            self.model_ = api.fit(data, target, features=self._names, task=self._task, quiet=True, **options)
        return self

    def predict(self, X: Any) -> Any:
        return self._scored("predict", X).to_numpy(copy=True)

    def apply(self, X: Any) -> Any:
        """Each row's leaf, by its id in `model_.nodes`."""
        return self._scored("apply", X).to_numpy(copy=True)

    @property
    def feature_importances_(self) -> Any:
        """Each feature's share of the impurity that the tree removes."""
        check_is_fitted(self)
        totals = numpy.array(tables.importances(self.model_.fitted, self.model_.fitted.trees[0]))
        return totals / (totals.sum() or 1)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return max(leaf.depth for leaf in self.model_.fitted.trees[0].leaves())

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return len(self.model_.fitted.trees[0].leaves())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _checked_target(self, y: Any) -> Any:
        raise NotImplementedError

    def _scored(self, method: str, X: Any) -> Any:
        check_is_fitted(self)
        features = self._read(X, reset=False).set_axis(self._names, axis="columns")
        with _as_value_errors():
            return getattr(self.model_, method)(features)

    def _read(self, X: Any, reset: bool) -> pandas.DataFrame:
        """`X` as a pandas frame. A frame keeps its types, which scikit-learn's own check would merge into one."""
        library = frames.library(X) if hasattr(X, "columns") else None
        if library is None:
            dtype = object if isinstance(X, list | tuple) else None  # or numpy would make text of mixed rows
            frame = pandas.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self))
        elif library == "pandas":
            frame = X.reset_index(drop=True)
        else:
            with _as_value_errors(), duckdb.connect() as connection:
                frame = connection.register("frame", frames.prepare(X).data).table("frame").df()
        validate_data(self, frame, skip_check_array=True, reset=reset)
        names = [name if isinstance(name, str) else f"x{at}" for at, name in enumerate(frame.columns)]
        return frame.set_axis(names, axis="columns")

    def _named(self, columns: Any) -> list[str]:
        """Columns may be given by position."""
        by_position: dict[Any, str] = dict(enumerate(self._names))
        listed: Any = [columns] if isinstance(columns, str | int) else columns
        return [by_position.get(column) or column for column in listed]

    def _free_name(self, name: str, *also_taken: str) -> str:
        while name.casefold() in map(str.casefold, (*self._names, *also_taken)):
            name += "_"
        return name


def _checked_weights(sample_weight: Any, rows: int) -> Any:
    if numpy.isscalar(sample_weight):
        sample_weight = numpy.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise EstimatorError(f"sample_weight has the shape {weights.shape}, but there are {rows} rows.")
    return weights


@dataclass(kw_only=True, repr=False, eq=False)
class CartClassifier(ClassifierMixin, _Cart):  # type: ignore[misc]
    """An exact classification tree. The parameters are the options of `sqlcart.fit`: see docs/reference.md."""

    _task = "classification"

    priors: Mapping[Any, float] | str | None = Options.priors
    loss: Mapping[Any, Mapping[Any, float]] | None = Options.loss

    def predict(self, X: Any) -> Any:
        return numpy.asarray(super().predict(X), dtype=self.classes_.dtype)

    def predict_proba(self, X: Any) -> Any:
        """One column for each of `classes_`. A class whose rows all had zero weight has probability 0."""
        return self._scored("predict_proba", X).reindex(columns=self.classes_, fill_value=0.0).to_numpy(copy=True)

    def _checked_target(self, y: Any) -> Any:
        check_classification_targets(y)
        self.classes_ = numpy.unique(y)
        return y


@dataclass(kw_only=True, repr=False, eq=False)
class CartRegressor(RegressorMixin, _Cart):  # type: ignore[misc]
    """An exact regression or model tree. The parameters are the options of `sqlcart.fit`: see docs/reference.md."""

    _task = "regression"

    leaf: str = Options.leaf
    linear_features: Sequence[str | int] | None = Options.linear_features

    def _checked_target(self, y: Any) -> Any:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")
