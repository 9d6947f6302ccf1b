"""What the steps of one load or delete share: the lease, the name map, batched writes and the figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

import polars as pl

from kgx.core.parallel import map_threads, spans
from kgx.database.connection import Connection, OutOfMemoryError
from kgx.database.lease import Lease
from kgx.database.name_map import StoredNameMap, change_name_map
from kgx.database.parameters import LongList

Returned = TypeVar("Returned")

LEASE = "load"
WRITERS = 2
# Rows of a batch that reads stored nodes, and ids of one that scans them.
READ_ROWS, SCAN_IDS = 10_000, 50_000
KEY = "coalesce(n.kgx_iri, n.uri)"
# Cypher that binds `n` to each node of a range from `id_ranges`.
IN_RANGE = "UNWIND range($start, $stop - 1) AS i MATCH (n) WHERE id(n) = i"


@dataclass
class Change:
    """A load or delete under way. Without a lease it only counts what it would do.

    Attributes:
        replaced: The origins whose stored statements give way to those in the spool.
        is_first: Whether the database holds no resource, so that nothing needs to be looked up.
        figures: For each figure, such as `added`, the number of statements of each origin.
    """

    db: Connection
    lease: Lease | None
    name_map: StoredNameMap
    replaced: Sequence[int] = ()
    is_first: bool = False
    figures: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    def count(self, figure: str, statements: pl.DataFrame) -> None:
        """Count statements by their `origin`, and those that have `blank` set once more on their own."""
        self.figures[figure].update(dict(statements["origin"].value_counts().iter_rows()))
        if "blank" in statements:
            self.count(f"blank {figure}", statements.filter("blank").drop("blank"))

    def note_many_valued(self, names: set[str]) -> None:
        """Record properties that have become many-valued, before the first of their lists is written."""
        new = names - self.name_map.many
        self.name_map.many |= new
        if new and self.lease:

            def note(stored: StoredNameMap) -> None:
                stored.many |= new
                stored.unlisted |= new

            change_name_map(self.db, note, self.lease.check)

    def write(self, query: str, /, **parameters: Any) -> list[list[Any]]:
        """Run one query once, under the lease."""
        assert self.lease
        wrapped = {name: LongList(each) if type(each) is list else each for name, each in parameters.items()}
        return self.lease.write(lambda tx: tx.run(query, wrapped).values())

    def write_rows(
        self,
        query: str,
        count: int,
        parameters: Callable[[int, int], dict[str, Any]],
        size: int,
        writers: int = 1,
    ) -> Iterator[tuple[int, list[list[Any]]]]:
        """Write `count` rows in batches, and yield the size and the answer of each, in order."""
        return in_batches(
            lambda start, stop: self.write(query, **parameters(start, stop)), count, size, writers
        )

    def write_all_nodes(self, query: str, /, **parameters: Any) -> list[list[Any]]:
        """Run a query that starts with IN_RANGE over all resources, and return the rows of its answers."""
        answers = self.write_rows(
            query,
            id_limit(self.db, "Resource"),
            lambda start, stop: {"start": start, "stop": stop, **parameters},
            SCAN_IDS,
        )
        return [row for _, answer in answers for row in answer]


def in_batches(
    work: Callable[[int, int], Returned], count: int, size: int, threads: int = 1
) -> Iterator[tuple[int, Returned]]:
    """Call `work(start, stop)` on pieces of `range(count)`, and yield the size and the answer of each, in order.

    A piece that is too large for the server's memory is halved, and so are the later ones.
    """
    too_many = size + 1

    def attempt(start: int, stop: int) -> list[tuple[int, Returned]]:
        nonlocal too_many
        if stop - start < too_many:
            try:
                return [(stop - start, work(start, stop))]
            except OutOfMemoryError as error:
                if stop - start == 1:
                    remedy = "Even one node or link is too large for it. Raise db.memory.transaction.max."
                    raise OutOfMemoryError(f"{error} {remedy}", error.code) from error
                too_many = min(too_many, stop - start)
        middle = (start + stop) // 2
        return attempt(start, middle) + attempt(middle, stop)

    for answers in map_threads(lambda span: attempt(*span), spans(count, size), threads=threads):
        yield from answers


def fetch_columns(db: Connection, query: str, rows: Sequence[Any], /, **parameters: Any) -> list[list[Any]]:
    """The lists that a query collects for some `$rows`, in as few reads as the server's memory allows."""

    def fetch(start: int, stop: int) -> Any:
        return db.fetch(query, rows=LongList(rows[start:stop]), **parameters)[0]

    answers = [answer for _, answer in in_batches(fetch, len(rows), len(rows))] if rows else [fetch(0, 0)]
    return [list(chain.from_iterable(pieces)) for pieces in zip(*answers, strict=True)]


def id_limit(db: Connection, label: str | None) -> int:
    """One more than the highest id of a node with one of kgx's labels, or of any node."""
    pattern = f"(n:{label})" if label else "(n)"
    return int(db.fetch(f"MATCH {pattern} RETURN coalesce(max(id(n)) + 1, 0)")[0][0])


def id_ranges(db: Connection, label: str | None) -> list[dict[str, int]]:
    """Parameters for IN_RANGE that together cover the nodes with a label."""
    return [{"start": start, "stop": stop} for start, stop in spans(id_limit(db, label), SCAN_IDS)]
