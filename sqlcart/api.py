"""The functions that users call: `fit`, `load`, `models` and `drop`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import pandas

from sqlcart import inputs, limits, store, user_sql
from sqlcart.errors import SqlcartError, suggest
from sqlcart.file_options import FileOptions
from sqlcart.model import Model
from sqlcart.options import Options, Session, sort_keywords
from sqlcart.sources import Reading, Source, open_source
from sqlcart.store import Store
from sqlcart.tables import Table
from sqlcart.training import fit as training
from sqlcart.tree.files import from_json
from sqlcart.tree.nodes import Fitted
from sqlcart.workspace import open_workspace


def fit(
    data: Any = None, target: str | int | None = None, *, query: str | None = None, db: Any = None, **keywords: Any
) -> Model:
    """Grow a tree that predicts `target`, inside the database `db`.

    `data` is a table's name, a file's path or a frame; `query` replaces it. `db` is a DuckDB or SQLite file, a URL,
    an open connection or a SparkSession. With no `db`, the work is done in a DuckDB in memory and nothing is stored.
    The keywords are the fields of `Options`, `Session` and `FileOptions`: see docs/reference.md.
    """
    given, session, file_options = sort_keywords(keywords, Options, Session, FileOptions)
    options: Options = given.settled()
    if not isinstance(target, str | int) or target == "":  # a frame's columns may be numbered
        raise SqlcartError("Name the column to predict with target=.")
    target = str(target)
    if options.name is not None:
        store.check_name(options.name)
    stores = options.store and db is not None
    if options.keep_work and not stores:
        raise SqlcartError("keep_work=True stores a table, so it needs db=.")
    with open_workspace(db, session, read_only=not stores) as workspace:
        source = open_source(workspace, data, query, Reading(file_options, _labels(target, options)))
        options = _with_declared_categories(options, source, target)
        name = options.name or store.default_name(source.label, inputs.resolve(workspace, source, target).feature.name)
        if stores:
            Store(workspace).check(name, options.keep_work)  # before the work, not after it
        validation = None
        if options.validation is not None:
            validation = open_source(workspace, options.validation, None, inputs.reading_like(source, file_options))
        fitted = training.fit(workspace, source, target, name, options, validation)
        if stores:
            Store(workspace).save(fitted)
    return Model(fitted, db, session, stores)


def _labels(target: str, options: Options) -> dict[str, str]:
    """The columns that a file must not be refused for, however little they look like numbers or dates."""
    entries = [*(options.categorical or ()), *(options.group_by or ())]
    names = [name for entry in entries for name in (entry, *user_sql.comma_list(entry))]
    if options.task == "classification":
        names.append(target)
    return {name.casefold(): "label" for name in names}


def _with_declared_categories(options: Options, source: Source, target: str) -> Options:
    """A frame's categorical column stays so even if it holds numbers, unless it is the target of a regression."""
    declared = [name for name in source.categorical if source.column(name).kind != "text"]
    if options.task == "regression":
        declared = [name for name in declared if source.find(name) is not source.find(target)]
    return replace(options, categorical=(*(options.categorical or ()), *declared)) if declared else options


def load(model: str | os.PathLike[str] | None = None, *, db: Any = None, **keywords: Any) -> Model:
    """A model from its JSON file, or by its name in `db`. The name may be left out if only one is stored."""
    [session] = sort_keywords(keywords, Session)
    if not isinstance(model, str | os.PathLike | None):
        raise SqlcartError(f"Give a model's name or its JSON file, not a {type(model).__name__}.")
    if "://" in str(model):
        raise SqlcartError("--model takes a stored name or a local file. A database's URL goes after --db.")
    is_path = isinstance(model, os.PathLike) or any(mark in (model or "") for mark in "./\\")  # no name has these
    if model is not None and (is_path or (db is None and os.path.isfile(model))):
        return Model(_read(Path(os.path.expanduser(model))), db, session)
    if db is None:
        raise SqlcartError("Give a model's JSON file, or its name and db=, the database that stores it.")
    with open_workspace(db, session, read_only=True) as workspace:
        return Model(Store(workspace).load(None if model is None else str(model)), db, session, stored=True)


def _read(path: Path) -> Fitted:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            limits.enforce(size, limits.MODEL_BYTES, f"{path} has too many bytes for a model", "Is it the right file?")
            fitted = from_json(file.read(size or limits.MODEL_BYTES), str(path))
    except OSError as error:
        near = suggest(path.name, (other.name for other in path.parent.glob("*.json")), 0)
        raise SqlcartError(f"Cannot read the model {path}: {error.strerror}.{near}") from None
    origin = fitted.origin
    if origin.query or origin.held_out:  # anyone can write a file, so its SQL is dropped and never run
        origin.query, origin.held_out, origin.withheld = None, None, True
    return fitted


def models(db: Any, **keywords: Any) -> pandas.DataFrame:
    """The models that are stored in `db`."""
    return listing(db, **keywords).frame()


def listing(db: Any, **keywords: Any) -> Table:
    """`models`, without pandas."""
    [session] = sort_keywords(keywords, Session)
    with open_workspace(db, session, read_only=True) as workspace:
        return Store(workspace).listing()


def drop(name: str, *, db: Any, **keywords: Any) -> None:
    """Remove a stored model and its tables."""
    [session] = sort_keywords(keywords, Session)
    with open_workspace(db, session) as workspace:
        Store(workspace).drop(str(name))
