"""Work on all cores, by threads, or on a cluster. Never fork: a forked child hangs in Polars, torch and igraph."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, TypeVar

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


class Workers(Protocol):
    """Other machines that can run pieces of work."""

    @property
    def cores(self) -> int: ...

    def map(self, job: str, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]: ...


# The innermost is last. All threads see it, as they all share one connection to Ray.
_chosen: list[Workers] = []


@contextmanager
def using(workers: Workers) -> Iterator[None]:
    _chosen.append(workers)
    try:
        yield
    finally:
        _chosen.pop()


def chosen_workers() -> Workers | None:
    return _chosen[-1] if _chosen else None


def core_count() -> int:
    """How many cores `map_pieces` keeps busy."""
    return _chosen[-1].cores if _chosen else thread_count()


def map_pieces(
    job: str, function: Callable[[Item], Value], items: Iterable[Item], *, threaded: bool = True
) -> Iterator[Value]:
    """Yield `function(item)` in order: from the cluster within `kgx.cluster`, else from threads.

    The function is shipped once with all that it refers to, so it should refer to arrays and not to a whole
    `Graph`. It must change none of them, and may be called twice for one item.

    Args:
        job: What the user is told was spread, such as "parsing".
        threaded: Whether to use threads on this machine. Not for a function that has its own, or holds the GIL.
    """
    if _chosen:
        return _chosen[-1].map(job, function, items)
    return map_threads(function, items) if threaded else map(function, items)


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into pieces.

    >>> spans(5, 2)
    [(0, 2), (2, 4), (4, 5)]
    """
    return [(start, min(start + size, total)) for start in range(0, total, size)]
