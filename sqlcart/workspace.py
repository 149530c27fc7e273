"""One job's use of a database: it runs the files of `sql/`, and owns and drops every scratch table."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

from sqlcart import templates, user_sql
from sqlcart.engines import DefaultFile, Engine, Row, connect
from sqlcart.errors import SqlcartError
from sqlcart.options import Session
from sqlcart.report import Reporter
from sqlcart.templates import Native, Query


class Workspace:
    """SQL files call tables by logical names. Each is a scratch table, or a *step*: a query that was only named,
    and runs as a common table expression of whichever statement reads it."""

    def __init__(
        self, engine: Engine, session: Session, reporter: Reporter, takes_samples: bool, read_only: bool
    ) -> None:
        self.engine = engine
        self.dialect = engine.dialect
        self.session = session
        self.reporter = reporter
        self.takes_samples = takes_samples or engine.in_memory
        self.read_only = read_only
        self.schema = user_sql.table_name(session.schema) if session.schema else []
        # So that two jobs on one connection or server never meet.
        self._token = "work" if engine.in_memory else os.urandom(4).hex()
        self._made = 0
        self._tables: dict[str, str] = {}
        self._steps: dict[str, Query] = {}
        self._deferred: dict[str, str] = {}  # the columns to read from a table, of which one is worked out
        self._unneeded: list[str] = []
        self._cleanup = ExitStack()

    def fresh_name(self, logical: str) -> str:
        self._made += 1
        return f"sqlcart_{self._token}_{logical}_{self._made}"

    def __getitem__(self, logical: str) -> str:
        return self._tables[logical]

    def __contains__(self, logical: str) -> bool:
        return logical in self._tables or logical in self._steps

    def sql(self, query: Query) -> str:
        """The statement as the engine will get it."""
        text, late = templates.expand(query)
        steps: dict[str, str] = {}

        def gather(reader: str) -> None:
            for name in templates.TABLE_READ.findall(reader):
                if name in self._steps and name not in steps:
                    step, own = templates.expand(self._steps[name])
                    late.update({f"{name}_{slot}": value for slot, value in own.items()})
                    gather(step)
                    steps[name] = step.replace("late_", f"late_{name}_") if own else step

        gather(text)
        portable = templates.with_steps(steps, text)
        if not self.engine.rereads:
            reads = templates.TABLE_READ.findall(portable)
            for name in (name for name in steps if reads.count(name) > 1):
                self.table(name, self._steps[name])
                return self.sql(query)
        tables = {logical: self._reading(logical, name) for logical, name in self._tables.items()}
        return templates.finish(templates.transpile(portable, self.dialect.name), late, tables)

    def parts(self, logical: str) -> list[Native]:
        """Relations that hold the table's rows between them, for a core each to aggregate."""
        return [Native(self._reading(logical, part)) for part in self.engine.parts(self[logical])]

    def _reading(self, logical: str, stored: str) -> str:
        return f"(SELECT {self._deferred[logical]} FROM {stored} AS t)" if self.defers(logical) else stored

    def rows(self, query: Query) -> list[Row]:
        return self.engine.rows(self.sql(query))

    def step(self, logical: str, query: Query) -> None:
        self.drop(logical)
        self._steps[logical] = query

    def table(self, logical: str, query: Query | str, key: Sequence[str] = ()) -> str:
        """Store a result. It may read the earlier table of the same name, which it then replaces."""
        sql = query if isinstance(query, str) else self.sql(query)
        return self.create(logical, lambda name: self.engine.create_scratch(name, sql, key))

    def load(self, logical: str, columns: Mapping[str, str], rows: Iterable[Row], key: Sequence[str] = ()) -> str:
        return self.create(logical, lambda name: self.engine.load(name, columns, rows, True, key))

    def create(self, logical: str, make: Callable[[str], object]) -> str:
        taken = {*self._tables.values(), *self._unneeded}
        names = (f"sqlcart_{self._token}_{logical}{f'_v{version}' if version else ''}" for version in count())
        name = next(name for name in names if name not in taken)  # the same each level, so statements repeat
        self._unneeded.append(name)  # should `make` fail halfway
        make(name)
        self._unneeded.remove(name)
        self.drop(logical)
        self._tables[logical] = name
        return name

    def append(self, logical: str, query: Query) -> None:
        self.engine.append(self[logical], self.sql(query))

    def update(self, logical: str, query: Query) -> None:
        """Run an UPDATE that is written for the table `work` on the table `logical`."""
        if self.defers(logical):
            with self.engine.planning("copy"):
                self.table(logical, Query("stage/copy", {"rows": logical}))
            self.tidy()
        text, late = templates.expand(query)
        portable = templates.transpile(text, self.dialect.name)
        self.engine.update(self[logical], templates.finish(portable, late, self._tables | {"work": self[logical]}))

    def defer(self, logical: str, column: str, value: str) -> None:
        """Set a column without writing it: until the next `update`, each read works out `value` from the stored row."""
        name = self[logical]
        columns = (f"{value} AS {each}" if each == column else each for each in self.engine.column_names(name))
        self._deferred[logical] = ", ".join(columns)
        self.engine.analyse(name, value)

    def defers(self, logical: str) -> bool:
        return logical in self._deferred

    @contextmanager
    def in_parallel(self, logical: str, levels: int, may_copy: bool) -> Iterator[None]:
        """Grow trees this deep from these rows, on several cores. Tables that are made inside may end with it.

        With `may_copy`, the rows are first put where every core can read them.
        """
        rows = Query("stage/copy", {"rows": logical})
        with self.engine.in_parallel(self.sql(rows), levels, self.schema) as needs_copy:
            if needs_copy and may_copy:
                self.table(logical, rows)
            yield

    def rename(self, logical: str, new: str) -> None:
        self.drop(new)
        self._tables[new] = self._tables.pop(logical)

    def drop(self, *logicals: str) -> None:
        """Let go of tables or steps. `tidy` frees their space."""
        for logical in logicals:
            self._steps.pop(logical, None)
            self._deferred.pop(logical, None)
            if logical in self._tables:
                self._unneeded.append(self._tables.pop(logical))

    def tidy(self) -> None:
        self.engine.drop_scratch(self._unneeded)
        self._unneeded = []

    def on_close(self, undo: Callable[[], object]) -> None:
        self._cleanup.callback(undo)

    def close(self) -> None:
        self.drop(*self._tables)
        try:
            with suppress(SqlcartError):  # on a lost connection, the scratch tables are gone already
                self.tidy()
        except KeyboardInterrupt:
            self.tidy()
            raise
        finally:
            with suppress(SqlcartError):
                self._cleanup.close()


@contextmanager
def open_workspace(
    db: Any, session: Session, read_only: bool = False, reporter: Reporter | None = None
) -> Iterator[Workspace]:
    engine = connect(db, read_only)
    engine.reporter = reporter or Reporter(session.quiet, session.show_sql)
    with ExitStack() as stack:
        stack.callback(engine.close)
        stack.enter_context(engine.session(session))
        workspace = Workspace(engine, session, engine.reporter, isinstance(db, DefaultFile), read_only)
        stack.callback(workspace.close)
        yield workspace
