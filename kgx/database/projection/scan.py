"""Reads nodes by id, a span of ids to a query, which bounds the server's memory and keeps both cores busy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import neo4j
import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import map_threads, thread_count
from kgx.database.connection import Connection, OutOfMemoryError
from kgx.database.parameters import LongList
from kgx.database.quoting import quote

Part = TypeVar("Part")
Ids = NDArray[np.int64]

SPAN = 50_000


def node_ids(db: Connection, labels: Sequence[str] = ()) -> Ids:
    """The sorted ids of the nodes with any of these labels. Without labels, every id up to the highest in use."""
    if not labels:
        highest = db.fetch("MATCH (n) RETURN max(id(n))")[0][0]
        return np.arange(0 if highest is None else highest + 1)
    return matching_ids(db, f"MATCH (n:{'|'.join(map(quote, labels))})")


def matching_ids(db: Connection, match: str, **parameters: Any) -> Ids:
    """The sorted ids of the nodes or relationships that `match` binds to `n`."""
    try:
        groups = [ids for _, ids in db.fetch(f"{match} RETURN id(n) / {SPAN}, collect(id(n))", **parameters)]
    except OutOfMemoryError:
        # Rows are slow, but the server holds none of them.
        groups = [[row[0] for row in db.fetch(f"{match} RETURN id(n)", **parameters)]]
    return np.sort(joined_ids(groups))


def joined_ids(lists: Iterable[Sequence[int]]) -> Ids:
    return np.concatenate([np.zeros(0, np.int64), *map(as_ids, lists)])


def as_ids(numbers: Sequence[int]) -> Ids:
    return np.fromiter(numbers, np.int64, len(numbers))


def scan(
    db: Connection,
    ids: Ids,
    rest: str,
    read: Callable[[list[neo4j.Record], int], Part],
    parameters: dict[str, Any] | None = None,
    span: int = SPAN,
) -> Iterator[Part]:
    """Run `rest` with `n` bound to each node of the sorted `ids`, and `read(rows, first id)` for each span.

    `rest` may use `i`, the id of `n`, and `$first`, which is at most SPAN below it.
    """

    def fetch(chunk: Ids) -> list[Part]:
        first, last = int(chunk[0]), int(chunk[-1])
        gapless = last - first + 1 == len(chunk)
        text = f"UNWIND {'range($first, $last)' if gapless else '$ids'} AS i MATCH (n) WHERE id(n) = i {rest}"
        try:
            rows = db.fetch(
                text,
                first=first,
                last=last,
                ids=LongList([] if gapless else chunk.tolist()),
                **parameters or {},
            )
        except OutOfMemoryError:
            if len(chunk) == 1:
                raise
            return [part for half in np.array_split(chunk, 2) for part in fetch(half)]
        return [read(rows, first)]

    chunks = np.split(ids, np.flatnonzero(np.diff(ids // span)) + 1) if len(ids) else []
    # One more thread than cores, so that the server works while Python unpacks.
    for parts in map_threads(fetch, chunks, threads=min(thread_count() + 1, 6)):
        yield from parts


def rows_of(ids: Ids, among: Ids) -> NDArray[np.int64]:
    """Where each id stands among others, or -1."""
    if not len(among):
        return np.full(len(ids), -1)
    size = among.max() + 2
    if size <= 8 * max(len(ids), len(among)):
        table = np.full(size, -1)
        table[among] = np.arange(len(among))
        return table.take(ids, mode="clip")
    order = np.argsort(among, kind="stable")
    rows = order[np.searchsorted(among[order], ids).clip(max=len(among) - 1)]
    return np.where(among[rows] == ids, rows, -1)
