"""PostgreSQL's scratch tables: temporary ones, or others that its parallel workers can read, as they cannot those."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import count

from sqlcart.engines.base import DatabaseError, Engine, Shape
from sqlcart.engines.rewrite import update_as_select

_WORKERS = "max_parallel_workers_per_gather"
_HASH_MEMORY = "hash_mem_multiplier"
_COPY = {_WORKERS: "1"}  # only the leader can write, and one worker keeps it busy
# The planner cannot split GROUPING SETS by rows. With no table large enough to split, a worker takes a UNION's branch.
_BRANCHES = {"min_parallel_table_scan_size": "1TB"}
# The planner forgets that the leader takes branches too, so it sees no gain in one worker. Plan for two, and start one.
_LEADER_COUNTED = {_WORKERS: "2", "max_parallel_workers": "1"}
_RECENT = 14_00_00  # the first version with statistics on expressions, and scans of a range of pages
_LONGEST_PAUSE_MS = 300_000  # far more than Python takes between two statements
_TABLES_PER_LEVEL = 40  # with surrogates; each holds one of the server's locks until the transaction ends
_SHARE_OF_LOCKS = 0.2


def parallel_settings(server: Mapping[str, str], threads: int | None, levels: int) -> dict[str, str]:
    """For the transaction of a `ParallelScratch`, given the server's own. Empty where it would do no good, or harm."""
    workers = min(threads - 1 if threads else int(server[_WORKERS]), int(server["max_parallel_workers"]))
    locks = int(server["max_locks_per_transaction"]) * int(server["max_connections"])
    unsuited = (
        0 < int(server["idle_in_transaction_session_timeout"]) < _LONGEST_PAUSE_MS,
        int(server.get("transaction_timeout", 0)),
        server["temp_tablespaces"],  # scratch space is meant to stay off the data's disk
        levels * _TABLES_PER_LEVEL > locks * _SHARE_OF_LOCKS,
    )
    if not workers or any(unsuited):
        return {}
    return {
        _WORKERS: str(workers),
        "parallel_setup_cost": str(max(float(server["parallel_setup_cost"]), 1)),  # at 0, they may restart for each row
        "parallel_tuple_cost": "0.001",  # groups are overestimated, and would seem too dear to gather
        "enable_parallel_hash": "off",  # it needs more shared memory than a container may have
    }


def setting(engine: Engine, values: Mapping[str, str], local: bool) -> str:
    """The statement that changes these settings: for the session or, if `local`, for its transaction."""
    calls = (f"set_config('{name}', {engine.dialect.text(value)}, {local})" for name, value in values.items())
    return f"SELECT {', '.join(calls)}"


class Scratch:
    """Temporary tables."""

    copies = False  # to run an UPDATE
    recent = False  # workers can read these tables, on a server of at least version `_RECENT`

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def create(self, name: str, definition: str) -> None:
        self.engine.run(f"CREATE TEMPORARY TABLE {name} {definition}")

    def planning(self, shape: Shape) -> AbstractContextManager[None]:
        return nullcontext()

    def update(self, name: str, statement: str) -> None:
        self.engine.run(statement)

    def drop(self, names: Sequence[str]) -> None:
        if names:
            self.engine.clean_up(f"DROP TABLE IF EXISTS {', '.join(names)}")


class ParallelScratch(Scratch):
    """Unlogged tables, made in one transaction that is always rolled back.

    So no other session ever sees them, and they go when the job does, however it goes.
    """

    copies = True

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.unneeded_temporaries: list[str] = []  # to drop again after the rollback, which brings them back
        self._tables: set[str] = set()
        self._plans: dict[Shape, tuple[dict[str, str], dict[str, str]]] = {}  # the settings inside each, and after it
        token = os.urandom(4).hex()
        self._spare_names = (f"sqlcart_{token}_spent_{number}" for number in count())

    def begin(self, settings: dict[str, str], server: Mapping[str, str], schema: str | None) -> bool:
        """False if the role cannot make such tables in `schema`, and the transaction has then failed."""
        self.recent = int(server["server_version_num"]) >= _RECENT
        branches = _BRANCHES | (_LEADER_COUNTED if settings[_WORKERS] == "1" else {})
        if self.recent:  # a scan of half the rows hashes twice the attributes
            branches[_HASH_MEMORY] = str(min(2 * float(server[_HASH_MEMORY]), 1000))
        plans: dict[Shape, dict[str, str]] = {"copy": _COPY, "branches": branches}
        for shape, values in plans.items():
            self._plans[shape] = values, {name: settings.get(name, server[name]) for name in values}
        place = {"search_path": self.engine.dialect.quote(schema)} if schema else {}
        try:
            self._set(settings | place)
            self.create(next(self._spare_names), "(x INTEGER)")
        except DatabaseError:
            return False
        return True

    def _set(self, values: Mapping[str, str]) -> None:
        self.engine.run(setting(self.engine, values, local=True))

    @contextmanager
    def planning(self, shape: Shape) -> Iterator[None]:
        """After an error, the rollback puts the settings back."""
        inside, after = self._plans[shape]
        self._set(inside)
        yield
        self._set(after)

    def create(self, name: str, definition: str) -> None:
        self.engine.run(f"CREATE UNLOGGED TABLE {name} {definition}")
        self._tables.add(name)

    def update(self, name: str, statement: str) -> None:
        """An UPDATE gets no workers, and no VACUUM here could clear its dead rows. So the table is written anew."""
        updated = update_as_select(statement, self.engine.column_names(name))
        with self.planning("copy"):
            self.engine.run(f"CREATE UNLOGGED TABLE {name}_next AS {updated}")
        self._discard(name)
        self.engine.run(f"ALTER TABLE {name}_next RENAME TO {name}")

    def drop(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self._tables:
                self._discard(name)
                self._tables.remove(name)
            else:
                self.unneeded_temporaries.append(name)
                self.engine.run(f"DROP TABLE IF EXISTS {name}")

    def _discard(self, name: str) -> None:
        """TRUNCATE frees the space now. DROP would keep it, and two more locks, until the transaction ends."""
        self.engine.run(f"TRUNCATE {name}; ALTER TABLE {name} RENAME TO {next(self._spare_names)}")
