"""Errors that are shown to the user as a short message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

LISTED_NAMES = 12


class KgxError(Exception):
    """A failure whose message names the cause and the remedy. The command exits with status 1.

    Attributes:
        result: What had been computed, if only writing it back failed.
    """

    result: Any = None


class UsageError(KgxError, ValueError):
    """An option that is unknown, out of range or at odds with another. The command exits with status 2."""


def listing(names: Iterable[object], limit: int = LISTED_NAMES) -> str:
    """Join names for a message.

    >>> listing("abcd", limit=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:limit])
    return f"{shown} and {len(texts) - limit:,} more" if len(texts) > limit else shown


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Word the message for a name that does not exist, with close matches or else the valid names.

    >>> unknown("label", "flim", ["Film", "Person"])
    "Unknown label 'flim'. Did you mean Film?"
    """
    by_lower_case = {each.lower(): each for each in sorted(known)}
    close = [by_lower_case[each] for each in get_close_matches(name.lower(), by_lower_case)]
    if close:
        return f"Unknown {kind} {name!r}. Did you mean {' or '.join(close)}?"
    choices = f"Choose from {listing(by_lower_case.values())}." if by_lower_case else "There are none."
    return f"Unknown {kind} {name!r}. {choices}"
