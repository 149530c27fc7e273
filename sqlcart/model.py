"""A fitted model, as Python users hold it. Each method imports what it needs, so that a fit starts quickly."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

lazy import pandas

from sqlcart import dialects, frames, inputs, scoring, sources, tables
from sqlcart.errors import SqlcartError
from sqlcart.file_options import FileOptions
from sqlcart.options import Inspection, Session, sort_keywords
from sqlcart.render import text
from sqlcart.report import printable
from sqlcart.scoring import Scorer
from sqlcart.sources import Source, Stream
from sqlcart.store import Store, check_name
from sqlcart.tree.features import Feature
from sqlcart.tree.files import from_json, to_json
from sqlcart.tree.nodes import Fitted
from sqlcart.workspace import Workspace, open_workspace
lazy from sqlcart import outputs, predictions
lazy from sqlcart.evaluation import Evaluation, evaluate
lazy from sqlcart.explanation import explain
lazy from sqlcart.inspection import inspect
lazy from sqlcart.publishing import publish
lazy from sqlcart.render import formats
lazy from sqlcart.training.reprune import reprune

Path = str | os.PathLike[str]
_PRINTED_LINES = 60


class _Job(NamedTuple):
    """The data that a method was given, and where and how to read it."""

    data: Any
    query: str | None
    db: Any
    session: Session
    file_options: FileOptions


class Model:
    """What `sqlcart.fit` and `sqlcart.load` return.

    Methods that read data take it as `fit` does: a table's name, a file's path, a frame, or `query=`. Their `db`
    defaults to the one that the model came from, and their other keywords are the file and session options.
    """

    def __init__(self, fitted: Fitted, db: Any = None, session: Session | None = None, stored: bool = False) -> None:
        self.fitted = fitted
        self._db, self._session, self._stored = db, session or Session(), stored

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the versioned JSON: no connection, and no URL that might hold a password."""
        return _unpickle, (to_json(self.fitted), self._session.quiet)

    def __repr__(self) -> str:
        return f"<sqlcart.Model {self.name}. {text.headline(self.fitted)}>"

    def __str__(self) -> str:
        return text.tree_text(self.fitted, _PRINTED_LINES)

    def _repr_svg_(self) -> str:
        return formats.preview(self.fitted)

    @property
    def name(self) -> str:
        return self.fitted.name

    @property
    def task(self) -> str:
        return self.fitted.task

    @property
    def target(self) -> str:
        return self.fitted.target.name

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.fitted.features]

    @property
    def classes(self) -> list[Any]:
        """In sorted order; empty for a regression."""
        return [self.fitted.target.to_python(value) for value in self.fitted.target.levels]

    @property
    def notices(self) -> list[str]:
        """What the fit inferred, left out or warned of."""
        return list(self.fitted.notices)

    # The model's tables

    @property
    def nodes(self) -> pandas.DataFrame:
        return self._table("nodes")

    @property
    def classgini(self) -> pandas.DataFrame:
        return self._table("classgini")

    @property
    def finalgini(self) -> pandas.DataFrame:
        return self._table("finalgini")

    @property
    def importance(self) -> pandas.DataFrame:
        return self._table("importance")

    @property
    def pruning(self) -> pandas.DataFrame:
        return self._table("pruning")

    @property
    def coefficients(self) -> pandas.DataFrame:
        return self._table("coefficients")

    def _table(self, name: str) -> pandas.DataFrame:
        return tables.build(self.fitted, name, dialects.named(self.fitted.dialect)).frame()

    def inspect(self, table: str, *, db: Any = None, **keywords: Any) -> pandas.DataFrame:
        """One of the tables, or a node's training "rows". The keywords are the fields of `Inspection`."""
        with self.stream_table(table, db=db, **keywords) as (columns, rows):
            return tables.Table(columns, list(rows)).frame()

    def stream_table(self, table: str, *, db: Any = None, **keywords: Any) -> AbstractContextManager[Stream]:
        """`inspect` as a context manager that gives the columns, and the rows one by one."""
        request, session = sort_keywords(vars(self._session) | keywords, Inspection, Session)
        return inspect(self.fitted, table, request, lambda: open_workspace(self._or_own(db), session, read_only=True))

    # Scoring

    def predict(
        self,
        data: Any = None,
        *,
        query: str | None = None,
        db: Any = None,
        into: str | None = None,
        out: Path | None = None,
        proba: bool = False,
        view: bool = False,
        replace: bool = False,
        **keywords: Any,
    ) -> Any:
        """A Series of predictions, in the frame's order. With `proba`, what `predict_proba` gives.

        With `into` (a new table, or with `view` a view) or `out` (a CSV, TSV or Parquet file), nothing comes back:
        the source's columns are written there, with the prediction, the leaf and, with `proba`, the probabilities.
        """
        job = self._job(data, query, db, keywords)
        if into is not None and out is not None:
            raise SqlcartError("Give --into or --out, not both.")
        if view and into is None:
            raise SqlcartError("--view goes with --into, which names the view.")
        if into is not None:
            return self._predict_into(job, into, proba, view, replace)
        if out is not None:
            return self._predict_out(job, out, proba)
        return self._fetch(job, predictions.probabilities if proba else predictions.predictions)

    def predict_proba(
        self, data: Any = None, *, query: str | None = None, db: Any = None, **keywords: Any
    ) -> pandas.DataFrame:
        """One column per class."""
        return self._fetch(self._job(data, query, db, keywords), predictions.probabilities)

    def apply(self, data: Any = None, *, query: str | None = None, db: Any = None, **keywords: Any) -> pandas.Series:
        """Each row's leaf."""
        return self._fetch(self._job(data, query, db, keywords), predictions.leaves)

    @contextmanager
    def stream_predictions(
        self,
        data: Any = None,
        *,
        query: str | None = None,
        db: Any = None,
        proba: bool = False,
        limit: int | None = None,
        **keywords: Any,
    ) -> Iterator[Stream]:
        """What `predict` would write, as a context manager that gives the columns, and the rows one by one."""
        with self._scorer(self._job(data, query, db, keywords), all_columns=True) as scorer:
            columns = scorer.scored(proba).columns
            select = scorer.select(", ".join(map(scorer.workspace.engine.portable, columns)))
            with sources.stream(scorer.workspace, columns, select, Inspection(limit=limit).limit) as rows:
                yield rows

    def _fetch(self, job: _Job, fetch: Callable[[Scorer, Any], Any]) -> Any:
        with self._scorer(job) as scorer:
            return fetch(scorer, job.data.index if frames.library(job.data) == "pandas" else None)

    def _predict_into(self, job: _Job, into: str, proba: bool, view: bool, replace: bool) -> None:
        if job.db is None:
            raise SqlcartError("into= needs db=, the database in which to make the table.")
        with self._scorer(job, all_columns=True, writes=True) as scorer:
            publish(scorer, str(into), proba, view, replace)

    def _predict_out(self, job: _Job, out: Path, proba: bool) -> None:
        outputs.row_format(outputs.check_destination(out, [job.data, job.db, self.fitted.origin.file], job.query))
        with self._scorer(job, all_columns=True) as scorer:
            outputs.write_rows(scorer.workspace, scorer.scored(proba), out)

    def evaluate(self, data: Any = None, *, query: str | None = None, db: Any = None, **keywords: Any) -> Evaluation:
        """Metrics beside their baselines, the confusion matrix and each leaf's error."""
        with self._open(self._job(data, query, db, keywords), self._truth()) as (workspace, source):
            return evaluate(workspace, self.fitted, source)

    def explain(
        self,
        data: Any = None,
        where: str | None = None,
        *,
        query: str | None = None,
        db: Any = None,
        limit: int = 5,
        **keywords: Any,
    ) -> str:
        """The path, in plain conditions, of each row that meets the SQL condition `where`."""
        with self._open(self._job(data, query, db, keywords), all_columns=True) as (workspace, source):
            rows = explain(Scorer(workspace, self.fitted, source), where, Inspection(limit=limit).limit or 1)
        return "\n".join(f"{printable(heading)}\n{text.path_text(self.fitted, path)}" for heading, path in rows)

    # Changing and keeping

    def prune(
        self,
        *,
        cp: float | None = None,
        max_leaves: int | None = None,
        validation: Any = None,
        name: str | None = None,
        db: Any = None,
        store: bool | None = None,
        **keywords: Any,
    ) -> Model:
        """A new model: the grown tree, pruned afresh. Only `validation` reads any data.

        If this model is stored, or `db` is given, the new one is stored too: in its place, or beside it under `name`.
        `store` overrides that either way.
        """
        job = self._job(validation, None, db, keywords)
        stores = (self._stored or db is not None) if store is None else store
        if stores and job.db is None:
            raise SqlcartError("store=True needs db=, the database in which to store the model.")
        if name is not None:
            check_name(str(name))
        if validation is None:
            fitted = reprune(self.fitted, cp, max_leaves, None)
        else:
            with self._open(job, [*self._truth(), *self.fitted.features]) as opened:
                fitted = reprune(self.fitted, cp, max_leaves, opened)
        fitted.name = str(name or self.name)
        if stores:
            with open_workspace(job.db, job.session) as workspace:
                Store(workspace).check(fitted.name, False)
                self._reclaim_rows(Store(workspace))
                Store(workspace).save(fitted)
        return Model(fitted, job.db, job.session, stores)

    def _reclaim_rows(self, store: Store) -> None:
        """Carry `<name>_rows` over to the pruned model, unless the name has since been given to another fit."""
        if self.name in store.listing().column("name"):
            stored, own = store.load(self.name), self.fitted
            same_trees = [tree.nodes for tree in stored.trees] == [tree.nodes for tree in own.trees]
            if same_trees and stored.origin.checksum == own.origin.checksum:
                store.reclaim_rows(self.name)

    def to_sql(self, dialect: str | None = None, output: str = "prediction") -> str:
        """One expression over the original column names. `output` may also be "leaf" or "probability_<class>"."""
        return formats.to_sql(self.fitted, dialect, output)

    def export(
        self, format: str = "text", out: Path | None = None, *, dialect: str | None = None, output: str = "prediction"
    ) -> str:
        """The model as text, rules, sql, json, dot, svg or html. With `out`, it is also written to that file."""
        if format in formats.FORMATS and format != "sql" and (dialect is not None or output != "prediction"):
            raise SqlcartError("--dialect and --output go with --format sql. A file's name goes after --out.")
        content = formats.export(self.fitted, format, dialect, output)
        if out is not None:
            origin = self.fitted.origin
            outputs.write_text(outputs.check_destination(out, [self._db, origin.file], origin.query), content)
        return content

    def save(self, path: Path) -> None:
        """Write the model as JSON, for `sqlcart.load`."""
        self.export("json", path)

    # Reading data

    def _or_own(self, db: Any) -> Any:
        return self._db if db is None else db

    def _truth(self) -> list[Feature]:
        """What judging a prediction reads."""
        return [self.fitted.target, *filter(None, [self.fitted.weight])]

    def _job(self, data: Any, query: str | None, db: Any, keywords: dict[str, Any]) -> _Job:
        # What meant "missing" in the training file, or did not, means the same in the next one.
        inherited = vars(self._session) | {"na_values": self.fitted.origin.file_options.get("na_values")}
        session, file_options = sort_keywords(inherited | keywords, Session, FileOptions)
        return _Job(data, query, self._or_own(db), session, file_options)

    @contextmanager
    def _open(
        self, job: _Job, also: Sequence[Feature] = (), all_columns: bool = False, writes: bool = False
    ) -> Iterator[tuple[Workspace, Source]]:
        """A file or frame is read in memory, where its rows keep their order, unless they must reach the database."""
        reading = inputs.reading_for([*scoring.needed(self.fitted), *also], job.file_options)
        if all_columns:
            reading = replace(reading, wanted=None)
        db = None if sources.is_local(job.data) and not writes else job.db
        with open_workspace(db, job.session, read_only=not writes) as workspace:
            yield workspace, sources.open_source(workspace, job.data, job.query, reading)

    @contextmanager
    def _scorer(self, job: _Job, all_columns: bool = False, writes: bool = False) -> Iterator[Scorer]:
        with self._open(job, (), all_columns, writes) as (workspace, source):
            scorer = Scorer(workspace, self.fitted, source)
            scorer.count_unseen()
            yield scorer


def _unpickle(json: bytes, quiet: bool) -> Model:
    return Model(from_json(json, "The pickle"), session=Session(quiet=quiet))
