"""Fill a file from `sql/`. The conventions are listed in `sql/README.md`.

Filling has two stages. The first repeats lists, expands macros and transpiles; it sees generated names only, and
its result is cached. The second pastes in numbers, table names and `Native` text in one pass, so nothing that a
user wrote is ever parsed, expanded or scanned again.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import batched
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

lazy import sqlglot

_PACKAGE = Path(__file__).parent
_SLOT = re.compile(r"\$(\w+)")
_CALL = re.compile(r"\b([a-z_]+)\(")
_LOOP = re.compile(r"(each|sum_over|union_over|all_of|repeat|pick)_([a-z]+)")
_MACRO = re.compile(r"CREATE MACRO (\w+)\(([^)]*)\) AS\s+(.*?);", re.DOTALL)
_PUNCTUATION = re.compile(r"[(),]")
_NOTHING = "\0"  # what an empty list expands to; it takes its comma with it
_LATE = re.compile(r"\blate_(\w+?)_slot\b|\b(FROM|JOIN|UPDATE)(\s+)([a-z_]+)\b")
TABLE_READ = re.compile(r"\b(?:FROM|JOIN)\s+([a-z_]+)\b")
type _Expand = Callable[[str, Mapping[str, Any]], str]


class Native(str):
    """SQL that is already in the engine's dialect, and may hold a user's names or values."""


class Each(tuple[tuple[str, tuple[tuple[str, Any], ...]], ...]):
    """What an index such as `k` ranges over. Given a mapping, each item also fills `$slot` in its own copy.

    An item's slot takes what a `Query`'s does: text, which may be `Native`, a number, or the `Each` of an inner list.
    """

    def __new__(cls, items: Iterable[object] = (), **slots: Mapping[Any, object]) -> Each:
        own = [(str(item), tuple((name, values[item]) for name, values in slots.items())) for item in items]
        return super().__new__(cls, own)


class Query(NamedTuple):
    """A file of `sql/`, with what fills it. `macros` names the files whose macros it may call."""

    file: str
    slots: Mapping[str, Any]
    macros: tuple[str, ...] = ()


def bundled(folder: str) -> Path:
    """A wheel holds `sql/` and `fixtures/` inside the package; a checkout has them beside it."""
    return _PACKAGE / folder if (_PACKAGE / folder).is_dir() else _PACKAGE.parent / folder


@cache
def _source(file: str) -> str:
    text = (bundled("sql") / f"{file}.sql").read_text(encoding="utf-8")
    return re.sub(r"\n\s*\n", "\n", re.sub(r"[ \t]*--.*", "", text)).strip()


@cache
def _macros(files: tuple[str, ...]) -> dict[str, tuple[list[str], str]]:
    found = (match.groups() for file in files for match in _MACRO.finditer(_source(file)))
    return {name: (re.findall(r"\w+", parameters), " ".join(body.split())) for name, parameters, body in found}


@cache
def _word_parts(words: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9$])(?:{'|'.join(words)})(?![A-Za-z0-9])")


def _rename(text: str, parts: Mapping[str, str]) -> str:
    """Replace whole words, and whole parts of names between underscores: `k` in `left_s_k`."""
    return _word_parts(tuple(parts)).sub(lambda match: parts[match[0]], text) if parts else text


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """The arguments of the call whose bracket opens just before `start`, and where the call ends."""
    arguments, depth = [], 0
    for mark in _PUNCTUATION.finditer(text, start):
        if depth == 0 and mark[0] != "(":
            arguments.append(text[start : mark.start()])
            start = mark.end()
            if mark[0] == ")":
                return arguments, start
        else:
            depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
    raise ValueError(f"unbalanced brackets in: {text}")


def pick(selector: str, choices: Sequence[tuple[str, str]]) -> str:
    """The choice whose item is `selector`. A long list is halved, so a row meets only a few comparisons."""
    if len(choices) > 5:
        half = len(choices) // 2
        low, high = pick(selector, choices[:half]), pick(selector, choices[half:])
        return f"CASE WHEN {selector} < {choices[half][0]} THEN {low} ELSE {high} END"
    whens = " ".join(f"WHEN {item} THEN {choice}" for item, choice in choices)
    return f"CASE {selector} {whens} END" if choices else "NULL"


def _joined(parts: Sequence[str], operator: str, most: int, nest: Callable[[str], str]) -> str:
    """Engines limit how many terms a chain may have, so a long one is cut into nested runs."""
    if len(parts) > most:
        parts = [nest(operator.join(run)) for run in batched(parts, most, strict=False)]
    return operator.join(parts)


def _filled(text: str, slots: Mapping[str, Any]) -> str:
    """A slot's text may have slots of its own."""

    def fill(match: re.Match[str]) -> str:
        return _filled(value, slots) if isinstance(value := slots.get(match[1]), str) else match[0]

    return _SLOT.sub(fill, text)


def _repeat(how: str, index: str, items: Each, arguments: list[str], expand: _Expand) -> str:
    selector = expand(arguments.pop(0).strip(), {}) if how == "pick" else ""
    body = ",".join(arguments).strip()
    parts = [expand(_rename(_filled(body, dict(own)), {index: item}), dict(own)) for item, own in items]
    if how == "pick":
        return pick(selector, [(item, part) for (item, _), part in zip(items, parts, strict=True)])
    if how == "sum_over":
        return f"({_joined(parts, ' + ', 50, '({})'.format) or 0})"
    if how == "union_over":
        return _joined(parts, "\nUNION ALL ", 50, "SELECT * FROM ({}) AS part".format)
    separator, if_empty = {"each": (", ", _NOTHING), "all_of": (" AND ", "TRUE"), "repeat": ("\n", "")}[how]
    return separator.join(parts) or if_empty


@lru_cache(maxsize=2048)
def _expand(file: str, early: tuple[tuple[str, Any], ...], macro_files: tuple[str, ...]) -> str:
    slots, macros = dict(early), _macros(macro_files)

    def expand(text: str, own: Mapping[str, Any]) -> str:
        """`own` are the slots of the items, of each list around it, that `text` is a copy for."""
        text, done, at = _filled(text, slots), [], 0
        for call in _CALL.finditer(text):
            loop = _LOOP.fullmatch(call[1])
            if call.start() < at or not (loop or call[1] in macros):
                continue
            arguments, end = _arguments(text, call.end())
            if loop:
                items = own[loop[2]] if loop[2] in own else slots[loop[2]]
                expansion = _repeat(loop[1], loop[2], items, arguments, lambda copy, its: expand(copy, {**own, **its}))
            else:
                parameters, body = macros[call[1]]
                given = [argument.strip() for argument in arguments]
                wrapped = [argument if re.fullmatch(r"[\w.]*", argument) else f"({argument})" for argument in given]
                expansion = f"({expand(_rename(body, dict(zip(parameters, wrapped, strict=False))), own)})"
            done += [text[at : call.start()], expansion]
            at = end
        return "".join(done) + text[at:]

    sql = re.sub(rf",\s*{_NOTHING}|{_NOTHING},\s*", "", expand(_source(file), {}))
    if unfilled := _SLOT.search(sql):
        raise ValueError(f"{file}.sql: nothing fills {unfilled[0]}")
    return _rename(sql, dict(slots.get("aliases", ())))


def expand(query: Query) -> tuple[str, dict[str, str]]:
    """The first stage: DuckDB SQL with logical table names, and the text of the slots that are pasted in last."""
    late: dict[str, str] = {}

    def marked(name: str, value: Any) -> Any:
        if isinstance(value, Each):
            return tuple(
                (item, tuple((slot, marked(f"{name}{at}{slot}", each)) for slot, each in own))
                for at, (item, own) in enumerate(value)
            )
        if isinstance(value, Native | int | float):
            late[name] = f"{value:.17e}" if isinstance(value, float) else str(value)
            return f"late_{name}_slot"
        return value

    early = tuple(sorted((name, marked(name, value)) for name, value in query.slots.items()))
    return _expand(query.file, early, query.macros), late


def with_steps(steps: Mapping[str, str], sql: str) -> str:
    """One statement, in which the named steps are common table expressions."""
    if not steps:
        return sql
    listed = ",\n".join(f"{name} AS (\n{indent(step, '  ')}\n)" for name, step in steps.items())
    return f"WITH {listed},\n{sql[5:]}" if sql.startswith("WITH ") else f"WITH {listed}\n{sql}"


@lru_cache(maxsize=1024)
def transpile(sql: str, dialect: str) -> str:
    if dialect == "duckdb":
        return sql
    return sqlglot.transpile(sql, read="duckdb", write=dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0]


def finish(sql: str, late: Mapping[str, str], tables: Mapping[str, str]) -> str:
    """The second stage: paste in the late slots, and the real name of each logical table."""

    def paste(match: re.Match[str]) -> str:
        if match[1]:
            return late[match[1]]
        name = match[4]
        slot = _LATE.fullmatch(name)
        return match[2] + match[3] + (late[slot[1]] if slot else tables.get(name, name))

    return _LATE.sub(paste, sql)
