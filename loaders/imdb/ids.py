"""Sets of IMDb's ids."""

import numpy as np
import polars as pl


class Ids:
    """A set of ids such as tt0000007, at a byte for each number up to the greatest."""

    def __init__(self) -> None:
        self._marks = np.zeros(1, bool)

    def add(self, ids: pl.Series) -> None:
        numbers = _numbers(ids)
        if (needed := numbers.max(initial=0) + 2) > len(self._marks):
            grown = np.zeros(max(needed, 2 * len(self._marks)), bool)
            grown[np.flatnonzero(self._marks)] = True
            self._marks = grown
        self._marks[numbers] = True

    def has(self, ids: pl.Series) -> pl.Series:
        # The last mark is never set, and stands for all beyond it.
        return pl.Series(self._marks.take(_numbers(ids), mode="clip")) & ids.is_not_null()


def _numbers(ids: pl.Series) -> np.ndarray:
    return ids.str.slice(2).cast(pl.Int64, strict=False).fill_null(0).to_numpy()
