"""Faults that the user can mend."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Its message names the file or key and the remedy, and is shown without a traceback."""


def likely_fix(word: str, choices: Iterable[str]) -> str:
    names = sorted(choices)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Use one of: {', '.join(names)}." if names else "None is declared."


@contextmanager
def noting(faults: list[str]) -> Iterator[None]:
    """List a fault and go on."""
    try:
        yield
    except (UserError, OSError) as error:
        faults.append(str(error))


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the process with a message in place of a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
