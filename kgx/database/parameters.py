"""Long lists as parameters of a query."""

from typing import Any


class LongList(list[Any]):
    """A list that does not spell itself out.

    The driver takes the `repr` of all parameters for a debug line, whether or not anything is logged. For
    numbers that takes ten times as long as sending them. Only the outermost list needs to be one of these.

    >>> LongList(range(1000))
    <1000 values>
    """

    def __repr__(self) -> str:
        return f"<{len(self)} values>"
