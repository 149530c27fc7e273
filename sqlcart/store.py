"""Stored models: a row in `sqlcart_models` and ordinary tables beside it, which appear together or not at all."""

import json
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
lazy from zlib import crc32

from sqlcart import tables
from sqlcart.engines.base import Change
from sqlcart.errors import SqlcartError, suggest
from sqlcart.tables import Table
from sqlcart.templates import Query
from sqlcart.tree.files import FORMAT_VERSION, from_json, to_json
from sqlcart.tree.nodes import Fitted
from sqlcart.workspace import Workspace

CATALOGUE = "sqlcart_models"
_SUMMARY = {
    "name": "TEXT",
    "task": "TEXT",
    "target": "TEXT",
    "n_rows": "BIGINT",
    "leaves": "BIGINT",
    "stored_at": "TEXT",
}
_COLUMNS = _SUMMARY | {"format_version": "BIGINT", "owned_tables": "TEXT", "model": "TEXT"}
_PARTS = "json"  # the table for a model that is too long for one value
_NAME_BYTES = 50  # with "_coefficients", the 63 that PostgreSQL allows


def default_name(table: str, target: str) -> str:
    name = re.sub(r"[\W_]+", "_", f"{table}_{target}").strip("_").lower() or "model"
    if len(name.encode()) > _NAME_BYTES:  # cut short, two names must still differ
        name = f"{name.encode()[: _NAME_BYTES - 9].decode(errors='ignore')}_{crc32(name.encode()):08x}"
    return name


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w -]*", name) or len(name.encode()) > _NAME_BYTES:
        raise SqlcartError(
            f"{name!r} cannot name a model. Use letters, digits and underscores, in at most {_NAME_BYTES} bytes."
        )


class Store:
    """The catalogue lists each model's tables with their columns. Only a table that still matches is ever dropped."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.engine, self.dialect = workspace, workspace.engine, workspace.dialect
        self.catalogue = self.quoted(CATALOGUE)

    def quoted(self, table: str) -> str:
        return self.engine.lasting_name(self.workspace.schema, table)

    def listing(self) -> Table:
        self.engine.check_schema(self.workspace.schema)
        self.engine.recover(self.workspace.schema)
        if not self._has_catalogue(self._existing()):
            return Table(_SUMMARY, [])
        return Table(_SUMMARY, sorted(self.engine.rows(f"SELECT {', '.join(_SUMMARY)} FROM {self.catalogue}"), key=str))

    def find(self, name: str | None) -> str:
        """A stored model's own spelling of its name. With no name, the only model."""
        names = [row[0] for row in self.listing().rows]
        if name is None and len(names) == 1:
            return str(names[0])
        if not names:
            raise SqlcartError(f"No model is stored in {self.engine.label}. Fit one, or give a model's JSON file.")
        if name is None:
            raise SqlcartError(f"Say which model with --model: {', '.join(names)}.")
        for stored in names:
            if stored.casefold() == name.casefold():
                return str(stored)
        raise SqlcartError(f"There is no model {name!r} in {self.engine.label}.{suggest(name, names)}")

    def load(self, name: str | None) -> Fitted:
        name = self.find(name)
        rows = self.engine.rows(f"SELECT model FROM {self.catalogue} WHERE {self._is(name)}")
        if rows and rows[0][0] is None and f"{name}_{_PARTS}".casefold() in self._existing():
            rows = self.engine.rows(f"SELECT model FROM {self.quoted(f'{name}_{_PARTS}')} ORDER BY part")
        fitted = from_json("".join(str(row[0]) for row in rows).encode(), f"The stored model {name!r}")
        fitted.name = name
        return fitted

    def check(self, name: str, with_rows: bool) -> None:
        """Refuse, before the work, a model that could not be stored."""
        check_name(name)
        self.engine.check_writable(self.workspace.schema)
        with self._reserve(name):
            self._claim(name, [*tables.NAMES, *["rows"] * with_rows])

    def _reserve(self, name: str) -> AbstractContextManager[None]:
        first = CATALOGUE not in self._existing()
        return self.engine.reserve(self.workspace.schema, [*[CATALOGUE] * first, f"model {name.casefold()}"])

    def _claim(self, name: str, suffixes: Iterable[str]) -> dict[str, list[str]]:
        """Refuse a name whose tables would collide with anyone else's. Returns the tables that it now owns."""
        existing = self._existing()
        owned = self._owned(name, existing)
        for table in (f"{name}_{suffix}" for suffix in suffixes):
            self.engine.check_table_name(table)
            if table.casefold() in existing and table.casefold() not in map(str.casefold, owned):
                raise SqlcartError(
                    f"The table {existing[table.casefold()][0]!r} exists and is not this model's, so sqlcart will not "
                    "replace it. Choose another --name, or use --no-store."
                )
        return owned

    def owner(self, table: str) -> str | None:
        """The model that a table belongs to, if any."""
        existing = self._existing()
        name = table.rpartition("_")[0]
        return name if table.casefold() in map(str.casefold, self._owned(name, existing)) else None

    def save(self, fitted: Fitted) -> None:
        """Also stores `<name>_rows`, if the workspace has the table `kept_rows`."""
        name, workspace, engine = fitted.name, self.workspace, self.engine
        check_name(name)
        engine.check_schema(workspace.schema)
        built = tables.build_all(fitted, self.dialect)
        encoded = to_json(fitted)
        text = encoded.decode()
        if len(encoded) > engine.longest_text:
            size = engine.longest_text // 4
            parts = list(enumerate(text[at : at + size] for at in range(0, len(text), size)))
            built[_PARTS] = Table({"part": "BIGINT", "model": "TEXT"}, parts)
        columns = {suffix: engine.distinct_names(content.columns) for suffix, content in built.items()}
        if "kept_rows" in workspace:
            workspace.load("ends", {"grown_node": "INTEGER", "leaf": "INTEGER"}, _ends(fitted), key=["grown_node"])
            columns["rows"] = [*engine.column_names(workspace["kept_rows"]), "class"]
        row = (
            *(name, fitted.task, fitted.target.name),
            *(sum(tree.root.n for tree in fitted.trees), sum(len(tree.leaves()) for tree in fitted.trees)),
            datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
            FORMAT_VERSION,
            json.dumps({f"{name}_{suffix}": names for suffix, names in columns.items()}),
            None if _PARTS in built else text,
        )
        with self._reserve(name):
            owned = self._claim(name, columns)
            with engine.change(workspace.schema) as change:
                for table in owned:
                    change.drop(table)
                for suffix, content in built.items():
                    types = dict(zip(columns[suffix], content.columns.values(), strict=True))
                    engine.load(change.new(f"{name}_{suffix}"), types, content.rows, scratch=False)
                if "rows" in columns:
                    engine.create_lasting(change.new(f"{name}_rows"), workspace.sql(Query("prune/classed_rows", {})))
                engine.insert(self._unlist(change, name), _COLUMNS, [row])

    def reclaim_rows(self, name: str) -> None:
        """Copy a model's `<name>_rows`, if it has one, to `kept_rows`, so that the next save keeps it."""
        for table, columns in self._owned(name, self._existing()).items():
            if table.casefold() == f"{name}_rows".casefold():
                kept = ", ".join(self.dialect.quote(column) for column in columns if column != "class")
                self.workspace.table("kept_rows", f"SELECT {kept} FROM {self.quoted(table)}")

    def drop(self, name: str) -> str:
        name = self.find(name)
        with self._reserve(name):
            owned = self._owned(name, self._existing())
            with self.engine.change(self.workspace.schema) as change:
                self._unlist(change, name)
                for table in owned:
                    change.drop(table)
        return name

    def _unlist(self, change: Change, name: str) -> str:
        """Leave a catalogue that lacks the model, and return the name under which to add to it."""
        if CATALOGUE not in self._existing():
            catalogue = change.new(CATALOGUE)
            self.engine.load(catalogue, _COLUMNS, [], scratch=False)
            return catalogue
        spellings = {name, *(stored for stored, _ in self._entries(name))}
        return change.delete(CATALOGUE, " OR ".join(map(self._is, sorted(spellings))))

    def _is(self, name: str) -> str:
        return f"{self.dialect.compared('name', 'text')} = {self.dialect.text(name)}"

    def _existing(self) -> dict[str, tuple[str, bool]]:
        """By casefolded name: each table's own spelling, and whether it is a view."""
        return {
            name.casefold(): (name, view) for name, view in self.engine.lasting_tables(self.workspace.schema).items()
        }

    def _has_catalogue(self, existing: dict[str, tuple[str, bool]]) -> bool:
        if CATALOGUE in existing and (
            existing[CATALOGUE][1] or not set(_COLUMNS) <= set(self.engine.column_names(self.catalogue))
        ):
            raise SqlcartError(
                f"{self.engine.label} has a table {CATALOGUE!r} that sqlcart did not make. "
                "Use another --schema or database, or --no-store."
            )
        return CATALOGUE in existing

    def _entries(self, name: str) -> list[tuple[str, str]]:
        rows = self.engine.rows(f"SELECT name, owned_tables FROM {self.catalogue}")
        return [(stored, owns) for stored, owns in rows if stored.casefold() == name.casefold()]

    def _owned(self, name: str, existing: dict[str, tuple[str, bool]]) -> dict[str, list[str]]:
        owned = {}
        ours = {f"{name}_{suffix}".casefold() for suffix in (*tables.NAMES, "rows", _PARTS)}
        for _, listed in self._entries(name) if self._has_catalogue(existing) else ():
            try:
                recorded = dict(json.loads(listed))
            except ValueError, TypeError:
                raise SqlcartError(
                    f"The row of {name!r} in {CATALOGUE} is damaged. Delete it, or choose another --name."
                ) from None
            for table, columns in recorded.items():
                actual, view = existing.get(table.casefold(), ("", True))
                if table.casefold() in ours and not view and self.engine.column_names(self.quoted(actual)) == columns:
                    owned[actual] = columns
        return owned


def _ends(fitted: Fitted) -> list[tuple[int, int]]:
    """For each grown node, numbered on from tree to tree, the leaf of the pruned tree at or above it."""
    ends, before = [], 0
    for tree in fitted.trees:
        leaf: dict[int | None, int] = {}
        for node in tree.nodes:
            if node.parent in leaf or tree.is_leaf(node):
                leaf[node.id] = leaf.get(node.parent, node.id)
                ends.append((before + node.id, leaf[node.id]))
        before += len(tree.nodes)
    return ends
