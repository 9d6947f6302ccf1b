"""Work on all cores, by threads. Never fork: a forked child hangs in Polars, torch and igraph."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from kgx.core.errors import UsageError

Item = TypeVar("Item")
Value = TypeVar("Value")


def thread_count() -> int:
    """KGX_THREADS, else the number of cores that this process may use."""
    chosen = os.environ.get("KGX_THREADS")
    if not chosen:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise UsageError(f"KGX_THREADS must be a whole number from 1 up, got {chosen!r}.")
    return int(chosen)


def map_threads(
    function: Callable[[Item], Value], items: Iterable[Item], *, threads: int | None = None
) -> Iterator[Value]:
    """Yield `function(item)` in order, drawing only a few items ahead.

    An error or Ctrl-C waits for the calls under way and no others, so keep each call short.
    """
    threads = threads or thread_count()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into pieces.

    >>> spans(5, 2)
    [(0, 2), (2, 4), (4, 5)]
    """
    return [(start, min(start + size, total)) for start in range(0, total, size)]
