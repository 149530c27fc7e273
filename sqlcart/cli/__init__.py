"""The command line. Each command opens the database and calls one library function."""

import gc
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

lazy import click

from sqlcart.errors import SqlcartError
from sqlcart.report import say
lazy from sqlcart.cli.commands import sqlcart

_PASSWORD = re.compile(r"(://[^:/@\s]*:)\S*(?=@)|(\b(?:password|token)=)[^\s&;]*", re.IGNORECASE)
_FAILED, _INTERRUPTED, _BROKEN_PIPE = 1, 130, 141


def main() -> NoReturn:
    gc.set_threshold(100_000)  # imports and trees make many objects, and next to no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    status = run(sys.argv[1:])
    if status:  # what could not be written would fail again as Python exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # or Python looks through every object once more as it exits
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status. What a user can put right gives one message."""
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        say("Interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except MemoryError:
        return _fail("Out of memory. Try --memory-limit, fewer features or a lower --max-depth.")
    except (SqlcartError, OSError) as error:
        return _fail(str(error))


def _run(arguments: Sequence[str]) -> int:
    try:
        with sqlcart.make_context("sqlcart", list(arguments) or ["--help"]) as context:
            sqlcart.invoke(context)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "sqlcart"
        return _fail(f"{error.format_message()} See `{command} --help`.", error.exit_code)
    except click.exceptions.Exit as early:  # --help and --version
        return early.exit_code
    sys.stdout.flush()
    return 0


def _fail(message: str, status: int = _FAILED) -> int:
    """A URL in the wrong place is quoted in the message, so its password is masked."""
    say("Error: " + _PASSWORD.sub(r"\1\2***", message))
    return status
