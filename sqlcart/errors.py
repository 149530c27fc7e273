"""The one exception for a user's mistake, and the wording that goes with it."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class SqlcartError(Exception):
    """Something the user can put right. The message says what, and how."""


def suggest(name: str, known: Iterable[str], few: int = 12) -> str:
    """A sentence to append to a message: the near matches of `name`, or the choices when they are `few`."""
    by_fold = {choice.casefold(): choice for choice in known}
    near = [by_fold[match] for match in get_close_matches(name.casefold(), by_fold)]
    if near:
        return f" Did you mean {' or '.join(map(repr, near))}?"
    return f" Choose from {', '.join(map(repr, by_fold.values()))}." if 0 < len(by_fold) <= few else ""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 row', '2,000 rows'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
