"""Writes in short transactions, since the database may be serving an application."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import map_threads, spans, thread_count
from kgx.core.progress import task
from kgx.database.connection import DatabaseError, OutOfMemoryError, Transaction
from kgx.database.lease import Lease

Rows = NDArray[np.int64]

ROWS_AT_ONCE = 10_000
# A batch that waits for one locked node keeps all its other nodes locked, so it soon gives way.
_SECONDS = 10.0
_PASSING_FAULTS = ("TransactionTimedOut", "LockClientStopped", "LockAcquisitionTimeout", "EntityNotFound")


class RowsChangedError(Exception):
    """Rolls a batch back, to be written again with only the rows that are `left`."""

    def __init__(self, left: Rows) -> None:
        self.left = left


def in_batches(
    held: Lease,
    description: str,
    count: int,
    work: Callable[[Transaction, Rows], object],
    size: int = ROWS_AT_ONCE,
    threads: int | None = None,
) -> Rows:
    """Call `work`, which must be safe to repeat, on all of `range(count)`. Returns the rows that it kept.

    A batch that is too large for the server, or waits too long, is halved.
    """

    def write(rows: Rows) -> Rows:
        def checked(tx: Transaction) -> None:
            held.check(tx)
            work(tx, rows)

        if len(rows):
            try:
                held.db.transact(checked, seconds=_SECONDS)
            except RowsChangedError as changed:
                return write(changed.left)
            except DatabaseError as error:
                passing = isinstance(error, OutOfMemoryError) or any(
                    each in error.code for each in _PASSING_FAULTS
                )
                if not passing or len(rows) == 1:
                    raise
                return np.concatenate([write(half) for half in np.array_split(rows, 2)])
        return rows

    batches = [np.arange(*span) for span in spans(count, size)]
    kept = [np.zeros(0, np.int64)]
    with task(description, len(batches)) as bar:
        # One more writer than cores, so that the server works while Python packs.
        for rows in map_threads(write, batches, threads=threads or min(thread_count() + 1, 4)):
            kept.append(rows)
            bar.advance()
    return np.concatenate(kept)
