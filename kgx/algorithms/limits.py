"""Checks, before work begins, that it can be done in reasonable time and memory."""

import math

from kgx.core.errors import KgxError, UsageError
from kgx.core.progress import warn

MINUTE, HOUR = 60, 3600
UNITS = {"years": 8760 * HOUR, "days": 24 * HOUR, "hours": HOUR, "minutes": MINUTE}
# The most numbers in a result or in a dense working table.
MOST_CELLS = 200_000_000


def check_time(job: str, seconds: float, remedy: str) -> None:
    """Refuse a job that would take hours, and announce one that takes minutes."""
    if seconds > HOUR:
        unit, length = next((unit, length) for unit, length in UNITS.items() if seconds >= 2 * length)
        raise KgxError(f"{job} would take about {seconds / length:,.0f} {unit} on this graph. {remedy}")
    if seconds > 2 * MINUTE:
        warn(f"{job} will take about {seconds / MINUTE:.0f} minutes on this graph. {remedy}")


def cache_slowdown(node_count: int) -> float:
    """How much longer a step to a random node takes once the nodes' tables outgrow the processor's cache."""
    return min(max(math.sqrt(node_count / 100_000), 1.0), 4.0)


def check_cells(job: str, rows: int, columns: int, remedy: str) -> None:
    if rows * columns > MOST_CELLS:
        raise KgxError(
            f"{job} needs {rows * columns:,} numbers in memory, and the limit is {MOST_CELLS:,}. {remedy}"
        )


def checked_k(k: int | None, default: int, available: int, what: str = "nodes") -> int:
    """The given k, which must not exceed the number of nodes, or else a default that does not."""
    if k is not None and k > available:
        raise UsageError(f"k must be at most the number of {what}, {available:,}, got {k:,}.")
    return min(default, available) if k is None else k
