"""The array work that puts a graph's nodes and relationships in order."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray


def pop_bits(packed: NDArray[np.int64], bits: int) -> NDArray[np.int32]:
    """Take the lowest bits off each number, without a copy of them all."""
    lowest = packed.astype(np.int32)
    lowest &= (1 << bits) - 1
    packed >>= bits
    return lowest


def key_order(keys: pl.Series, likely: NDArray[np.integer] | None) -> NDArray[np.integer]:
    likely = np.arange(len(keys)) if likely is None else likely
    return likely if keys.gather(likely).is_sorted() else keys.cast(pl.Binary).arg_sort().to_numpy()


def inverse(order: NDArray[np.integer], size: int) -> NDArray[np.int32]:
    rows = np.full(size, -1, np.int32)
    rows[order] = np.arange(len(order), dtype=np.int32)
    return rows


def sort_order(
    columns: Sequence[NDArray[np.int32]], weights: NDArray[np.float64] | None
) -> NDArray[np.integer]:
    """The stable order of rows by several columns."""
    table = pl.DataFrame({str(i): c for i, c in enumerate([*columns, weights]) if c is not None})
    return table.select(pl.arg_sort_by(table.columns, maintain_order=True)).to_series().to_numpy()
