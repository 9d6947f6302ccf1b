"""Writes in short transactions, since the database may be serving an application."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.parallel import map_threads, spans, thread_count
from kgx.core.progress import task
from kgx.database.connection import DatabaseError, OutOfMemoryError, Transaction
from kgx.database.lease import Lease
from kgx.database.projection.identity import Identity

Rows = NDArray[np.int64]

ROWS_AT_ONCE = 20_000
# A batch that waits for one locked node keeps all its other nodes locked, so it soon gives way.
_SECONDS = 10.0
_PASSING_FAULTS = ("TransactionTimedOut", "LockClientStopped", "LockAcquisitionTimeout", "EntityNotFound")


class RowsChangedError(Exception):
    """Rolls a batch back, to be written again with only the rows that are `left`."""

    def __init__(self, left: Rows) -> None:
        self.left = left


def require_unchanged(
    identity: Identity, rows: Rows, answer: Sequence[list[Any]], *expected: pl.Series
) -> None:
    """Roll a batch back unless all that it touched still have their checks.

    Comparing here costs less than sending the checks, and no id is reused while the transaction is open.

    Args:
        answer: The places in the batch that were found, and for each of `expected` what they have now.
        expected: What the batch's rows had when they were read.
    """
    found, *present = answer
    if all(
        before.equals(pl.Series(now, dtype=pl.String)) for now, before in zip(present, expected, strict=True)
    ):
        return
    same = [
        place
        for number, place in enumerate(found)
        if all(
            identity.comparable(now[number]) == identity.comparable(before[place])
            for now, before in zip(present, expected, strict=True)
        )
    ]
    if len(same) < len(rows):
        raise RowsChangedError(rows[sorted(same)])


def in_batches(
    held: Lease,
    description: str,
    count: int,
    work: Callable[[Transaction, Rows], object],
    size: int = ROWS_AT_ONCE,
    threads: int | None = None,
) -> Rows:
    """Call `work` on all of `range(count)`, so that it takes effect once for each. Returns the rows that it kept.

    A batch that waits too long is halved. So is one that is too large for the server, and all that follow it.
    """
    most = size

    def commit(rows: Rows) -> None:
        token = secrets.token_hex(8)

        def unless_done(tx: Transaction) -> None:
            if not held.check(tx, token):
                work(tx, rows)

        held.db.transact(unless_done, seconds=_SECONDS)

    def write(rows: Rows) -> Rows:
        nonlocal most
        if len(rows) > most:
            return in_halves(rows)
        try:
            if len(rows):
                commit(rows)
        except RowsChangedError as changed:
            return write(changed.left)
        except DatabaseError as error:
            too_large = isinstance(error, OutOfMemoryError)
            if len(rows) == 1 or not (too_large or any(each in error.code for each in _PASSING_FAULTS)):
                raise
            most = min(most, len(rows) - 1) if too_large else most
            return in_halves(rows)
        return rows

    def in_halves(rows: Rows) -> Rows:
        return np.concatenate([write(half) for half in np.array_split(rows, 2)])

    batches = [np.arange(*span) for span in spans(count, size)]
    kept = [np.zeros(0, np.int64)]
    with task(description, len(batches)) as bar:
        # One more writer than cores, so that the server works while Python packs.
        for rows in map_threads(write, batches, threads=threads or min(thread_count() + 1, 4)):
            kept.append(rows)
            bar.advance()
    return np.concatenate(kept)
