"""A table, view, query, file or frame, as a relation in the job's database with typed columns."""

import glob
import os
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from sqlcart import files, frames, user_sql
from sqlcart.dialects import plain_type
from sqlcart.engines import Column, DatabaseError, Row
from sqlcart.errors import SqlcartError, suggest
from sqlcart.file_options import FileOptions
from sqlcart.templates import bundled
from sqlcart.tree.features import TIMES
from sqlcart.tree.nodes import Origin
from sqlcart.workspace import Workspace, open_workspace

SAMPLES = ("weather", "weather_numeric", "penguins")


@dataclass(frozen=True)
class Reading:
    """How to read a file. The other fields are hints, by casefolded column name: see `files.read_file`."""

    options: FileOptions = field(default_factory=FileOptions)
    kinds: Mapping[str, str] = field(default_factory=dict)
    wanted: Collection[str] | None = None


@dataclass(frozen=True)
class Source:
    label: str  # for messages and for a model's default name
    relation: str  # what follows FROM; statements call it `t`
    columns: list[Column]
    origin: Origin
    keys: Sequence[str] = ()
    settled: bool = True  # reading it again is cheap, and gives the same rows
    lasting: bool = False  # it outlives the job, so a view can be built on it
    is_view: bool = False
    categorical: Sequence[str] = ()  # the columns that a frame declares to be categories

    def find(self, name: str) -> Column | None:
        """By its exact name, else in another letter case."""
        match = _match(name, (column.name for column in self.columns))
        return next((column for column in self.columns if column.name == match), None)

    def column(self, name: str) -> Column:
        if (column := self.find(name)) is None:
            names = (column.name for column in self.columns)
            raise SqlcartError(f"There is no column {name!r} in {self.label}.{suggest(name, names)}")
        return column


def _match(name: str, known: Iterable[str]) -> str | None:
    alike = [other for other in known if other.casefold() == name.casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def is_local(data: Any) -> bool:
    """Whether `data` is a frame or an existing file, and so can be read without the user's database."""
    if isinstance(data, str | os.PathLike):
        return _names_a_file(data) and os.path.isfile(os.path.expanduser(data))
    return frames.library(data) is not None


def _names_a_file(data: str | os.PathLike[str]) -> bool:
    return isinstance(data, os.PathLike) or Path(data).suffix.lower() in files.SUFFIXES


def open_source(workspace: Workspace, data: Any, query: str | None, reading: Reading) -> Source:
    if (data is None) == (query is None):
        raise SqlcartError("Give the data as one of --table and --query.")
    if query is not None:
        if not isinstance(query, str):
            raise SqlcartError(f"The query must be text, not a {type(query).__name__}.")
        relation = user_sql.query(query, workspace.dialect)
        columns = _columns(workspace, relation)
        return Source("query", relation, columns, Origin(query=query), settled=False, lasting=True)
    if not isinstance(data, str | os.PathLike):
        if not is_local(data):
            raise SqlcartError(
                f"The data must be a table's name, a file's path or a DataFrame, not a {type(data).__name__}."
            )
        return _local(workspace, data, reading)
    name = os.fspath(data)
    if "://" in name:
        raise SqlcartError("--table takes a table or a local file. A database's URL goes after --db.")
    if is_local(data):
        return _local(workspace, Path(os.path.expanduser(name)), reading)
    if source := _table(workspace, name):
        return source
    if name in _samples(workspace):
        return _sample(workspace, name)
    raise SqlcartError(_not_found(workspace, name, _names_a_file(data)))


def _not_found(workspace: Workspace, name: str, is_file: bool) -> str:
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path):
        return f"Cannot tell what kind of file {name} is. sqlcart reads CSV, TSV, Parquet and xlsx files."
    if is_file:
        beside = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
        return f"There is no file {name!r}.{suggest(path.name, sorted(filter(_names_a_file, beside)))}"
    if name.upper().split()[:1] in (["SELECT"], ["WITH"]):
        return "--table takes a name. A SELECT statement goes after --query."
    *schema, table = user_sql.table_name(name) or [name]
    known = [*workspace.engine.tables(schema), *_samples(workspace)]
    if workspace.engine.in_memory:
        return f"There is no table {name!r}: give the database that holds it with --db.{suggest(table, known, 0)}"
    return f"There is no table or view {name!r} in {workspace.engine.label}.{suggest(table, known)}"


def _columns(workspace: Workspace, relation: str) -> list[Column]:
    columns = workspace.engine.describe(relation)
    names = [column.name for column in columns]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise SqlcartError(f"Two columns are called {twice!r}. Give one of them another name with AS.")
    return [replace(column, sql=f"t.{workspace.dialect.quote(column.name)}") for column in columns]


def _table(workspace: Workspace, name: str) -> Source | None:
    """Looked up in the catalogue first: on most engines a failed statement would spoil a caller's transaction."""
    engine, parts = workspace.engine, user_sql.table_name(name)
    for *schema, wanted in [[name]] + ([parts] if parts != [name] and 0 < len(parts) <= 3 and all(parts) else []):
        known = engine.tables(schema) | engine.unlisted(schema, wanted)
        if table := _match(wanted, known):
            relation = engine.lasting_name(schema, table) if schema else workspace.dialect.quote(table)
            is_view = known[table]
            return Source(
                table,
                relation,
                _columns(workspace, relation),
                Origin(table=name),
                keys=[] if is_view else engine.keys(schema, table),
                settled=not (is_view or engine.shared),
                lasting=True,
                is_view=is_view,
            )
    return None


def _sample(workspace: Workspace, name: str) -> Source:
    """The samples are known to be clean, so DuckDB's own reader will do, and it is far quicker to start."""
    path = workspace.dialect.text(glob.escape(str(bundled("fixtures") / f"{name}.csv")))
    select = f"FROM read_csv({path}, auto_type_candidates = ['BIGINT', 'DOUBLE'], hive_partitioning = false)"
    if workspace.read_only or workspace.engine.in_memory:
        table = workspace.table(_unused(workspace, "bundled"), select)
        return Source(name, table, _columns(workspace, table), Origin(table=name))
    workspace.engine.run(f"CREATE TABLE {name} AS {select}")
    workspace.reporter.notice(f"Loaded the sample table {name!r} into {workspace.engine.label}.")
    return open_source(workspace, name, None, Reading())


def _samples(workspace: Workspace) -> Sequence[str]:
    return SAMPLES if workspace.takes_samples and workspace.engine.reads_files else ()


def _local(workspace: Workspace, data: Any, reading: Reading) -> Source:
    """DuckDB reads files and frames. For another engine, they are then copied over."""
    if workspace.engine.reads_files:
        return _file(workspace, data, reading) if isinstance(data, Path) else _frame(workspace, data, reading)
    with open_workspace(None, workspace.session, reporter=workspace.reporter) as local:
        return transfer(local, _local(local, data, reading), workspace)


def _file(workspace: Workspace, path: Path, reading: Reading) -> Source:
    engine, name = workspace.engine, workspace.fresh_name("file")
    workspace.on_close(
        lambda: engine.run(f"DROP {'VIEW' if engine.tables([]).get(name) else 'TABLE'} IF EXISTS {name}")
    )
    with engine.running(f"-- read {path} into {name}"):
        problems = files.read_file(
            engine.connection,
            path,
            name,
            reading.options,
            kinds=reading.kinds,
            wanted=reading.wanted,
            notify=workspace.reporter.notice,
        )
    columns = [replace(column, problem=problems.get(column.name)) for column in _columns(workspace, name)]
    given = {option: value for option, value in vars(reading.options).items() if value is not None}
    return Source(path.stem, name, columns, Origin(file=str(path.resolve()), file_options=given))


def _frame(workspace: Workspace, data: Any, reading: Reading) -> Source:
    frame = frames.prepare(data, reading.wanted)
    engine, view, selected = workspace.engine, workspace.fresh_name("view"), "*"
    if frame.casts:
        selected = ", ".join(
            f"CAST(#{at} AS {frame.casts[name]}) AS {workspace.dialect.quote(name)}"
            if name in frame.casts
            else f"#{at}"
            for at, name in enumerate(frame.names or (), 1)
        )
    try:
        with engine.running(f"-- register the frame as {view}"):
            engine.connection.register(view, frame.data)
        table = workspace.table(_unused(workspace, "frame"), f"SELECT {selected} FROM {view}")
    except DatabaseError as error:
        raise SqlcartError(f"Cannot read the frame. {error}") from None
    finally:
        with suppress(DatabaseError), engine.running(f"-- unregister {view}"):
            engine.connection.unregister(view)
    columns = _columns(workspace, table)
    if frame.names:  # DuckDB renames a column that differs from another only in letter case
        columns = [
            _as_declared(column, name, frame, reading) for column, name in zip(columns, frame.names, strict=True)
        ]
    return Source("data", table, columns, Origin(), categorical=frame.categorical)


def _as_declared(column: Column, name: str, frame: frames.Frame, reading: Reading) -> Column:
    if name in frame.unusable:
        return replace(column, name=name, kind=None, type=frame.unusable[name])
    if name in frame.strays and reading.kinds.get(name.casefold()) not in ("label", "text"):
        problem = (
            f"Column {name!r} holds numbers, but also the text {frame.strays[name]!r}. "
            "Make it numeric with pandas.to_numeric, or name it in --categorical."
        )
        return replace(column, name=name, problem=problem)
    return replace(column, name=name)


def _unused(workspace: Workspace, logical: str) -> str:
    """A fit with validation rows has two sources."""
    return f"second_{logical}" if logical in workspace else logical


def stored_type(column: Column) -> str:
    """The type, by DuckDB's name, that holds a column's values on any engine."""
    if column.kind == "decimal" or (column.kind == "integer" and any(map(column.type.count, ("HUGE", "UBIG")))):
        return f"DECIMAL({max(38, column.scale)}, {column.scale})"
    return plain_type(column.kind or "text")


class Stream(NamedTuple):
    """Rows that may be too many to hold, and can be read once."""

    columns: dict[str, str]  # each name's type, as DuckDB calls it
    rows: Iterable[Row]


@contextmanager
def stream(workspace: Workspace, columns: Sequence[Column], select: str, limit: int | None = None) -> Iterator[Stream]:
    """The rows of a SELECT of `Engine.portable` columns. The statement ends with the block, read to its end or not."""

    def rows() -> Generator[Row]:
        yield from workspace.engine.stream(select if limit is None else f"{select} LIMIT {limit}")

    with closing(rows()) as opened:
        yield Stream({column.name: stored_type(column) for column in columns}, opened)


def transfer(origin: Workspace, source: Source, destination: Workspace) -> Source:
    """Copy a source into a scratch table of another database, a batch at a time."""
    selected = ", ".join(origin.engine.portable(column) for column in source.columns)
    names = destination.engine.distinct_names(column.name for column in source.columns)
    with stream(origin, source.columns, f"SELECT {selected} FROM {source.relation} AS t") as (types, rows):
        table = destination.load(_unused(destination, "copied"), dict(zip(names, types.values(), strict=True)), rows)
    columns = [
        replace(
            column,
            sql=f"t.{destination.dialect.quote(name)}",
            scale=min(column.scale, 6) if column.kind in TIMES else column.scale,  # only DuckDB has nanoseconds
        )
        for name, column in zip(names, source.columns, strict=True)
    ]
    return replace(source, relation=table, columns=columns, settled=True, lasting=False)
