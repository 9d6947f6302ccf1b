"""The properties of a graph's nodes or relationships, as columns that are read on first use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError, unknown


def taken(column: pl.Series, rows: NDArray[np.integer]) -> pl.Series:
    """The values in these rows, and null for a row of -1."""
    return column.gather(pl.Series(rows, dtype=pl.Int64).replace(-1, None))


class Properties(Mapping[str, pl.Series]):
    """Property name -> one value per node or relationship, in the graph's order; null where absent."""

    def __init__(self, names: Callable[[], Iterable[str]], read: Callable[[str], pl.Series]) -> None:
        self._list_names = names
        self._read = read
        self._columns: dict[str, pl.Series] = {}

    @classmethod
    def from_table(cls, table: pl.DataFrame | None = None) -> "Properties":
        columns = {} if table is None else table.to_dict()
        return cls(columns.keys, columns.__getitem__) if columns else _NONE

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(sorted(self._list_names()))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._columns:
            if name not in self:
                raise KgxError(unknown("property", name, self))
            self._columns[name] = self._read(name).alias(name)
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def take(self, rows: NDArray[np.integer] | Callable[[], NDArray[np.integer]]) -> "Properties":
        """The same properties for these rows, which may be worked out on need. A row of -1 has none."""
        # So that `rows`, and the columns that it is worked out from, can be freed.
        if self is _NONE:
            return self
        return Properties(self.keys, lambda name: taken(self[name], rows() if callable(rows) else rows))

    def numbers(
        self, name: str, *, owners: str, low: float = -np.inf, high: float = np.inf
    ) -> NDArray[np.float64]:
        """A property that all `owners` (a word for messages) must have, as finite numbers within a range."""
        column = self[name]
        if column.null_count():
            raise KgxError(
                f"{column.null_count():,} of {len(column):,} {owners} have no {name!r}. "
                "Select only those that have it, or give them a value."
            )
        readable = column.dtype.is_numeric() or column.dtype == pl.String
        values = (
            column.cast(pl.Float64, strict=False).to_numpy() if readable else np.full(len(column), np.nan)
        )
        wrong = np.flatnonzero(~(np.isfinite(values) & (values >= low) & (values <= high)))
        if len(wrong):
            limits = f" from {low:g}" * (low > -np.inf) + f" to {high:g}" * (high < np.inf)
            raise KgxError(
                f"{name!r} must be a number{limits}, but {len(wrong):,} {owners} have another value, "
                f"such as {column.slice(int(wrong[0]), 1).to_list()[0]!r}."
            )
        return values


_NONE = Properties(list, pl.Series)
