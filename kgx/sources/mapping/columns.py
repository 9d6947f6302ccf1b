"""Column operations that the mapping needs often, in forms several times faster than the plain ones."""

import numpy as np
import polars as pl


def by_owner(owners: pl.Series, values: pl.Series, count: int) -> pl.Series:
    """A value or null for each of `count` owners, from the values of distinct `owners`."""
    rows = np.full(count, -1, np.int32)
    rows[owners.to_numpy()] = np.arange(len(owners))
    places = pl.Series(rows)
    return values.gather(places.set(places < 0, None) if len(owners) < count else places)


def joined_by_owner(owners: pl.Series, texts: pl.Series, count: int, separator: str) -> pl.Series:
    """Each owner's texts joined in their order, or null.

    >>> joined_by_owner(pl.Series([2, 0, 2]), pl.Series(["a", "b", "c"]), 3, "|").to_list()
    ['b', None, 'a|c']
    """
    lists = pl.DataFrame({"owner": owners, "text": texts}).group_by("owner").agg("text")
    return by_owner(lists["owner"], lists["text"].list.join(separator), count)


def may_repeat(table: pl.DataFrame) -> pl.Series:
    """Marks every row that has an equal, and by a rare collision of hashes some that have none."""
    hashes = table.hash_rows()
    in_order = np.sort(hashes.to_numpy())
    return hashes.is_in(pl.Series(in_order[1:][in_order[1:] == in_order[:-1]]).implode())


def sorted_by_owner(table: pl.DataFrame) -> pl.DataFrame:
    """`table.sort("owner")`, which leaves the rows of one owner in any order."""
    return table[np.argsort(table["owner"].to_numpy())]


def distinct(table: pl.DataFrame) -> pl.DataFrame:
    """`table.unique()`, for a table with few repeated rows."""
    doubtful = may_repeat(table)
    return pl.concat([table.filter(~doubtful), table.filter(doubtful).unique()]) if doubtful.any() else table
