"""Reads nodes: their keys, names and labels at once, and their properties on need."""

from collections.abc import Sequence
from contextlib import suppress

import neo4j
import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.properties import Properties, taken
from kgx.database.connection import Connection, OutOfMemoryError
from kgx.database.projection.identity import Identity, is_data_label, keys_from_checks, title_expression
from kgx.database.projection.scan import Ids, as_ids, node_ids, rows_of, scan
from kgx.database.results.records import read_runs, written_names
from kgx.database.values import property_column

# A property may be a long vector.
_PROPERTY_SPAN = 5_000
_FEWEST_BY_INDEX, _MOST_BY_INDEX = 100_000, 5_000_000
_SCHEMA = {"id": pl.Int64, "check": pl.String, "title": pl.String, "group": pl.Int32}


def read_nodes(
    db: Connection, ids: Ids, identity: Identity, exclude_labels: Sequence[str] = ()
) -> pl.DataFrame:
    """The `key`, `title`, `labels`, `id` and `check` of the user's nodes among `ids`, sorted by id."""

    def read(rows: list[neo4j.Record], _: int) -> tuple[list[list[str]], pl.DataFrame]:
        rows = [
            row for row in rows if all(is_data_label(each) and each not in exclude_labels for each in row[0])
        ]
        columns = [[value for row in rows for value in row[column]] for column in (1, 2, 3)]
        groups = np.repeat(np.arange(len(rows)), [len(row[1]) for row in rows])
        return [sorted(row[0]) for row in rows], pl.DataFrame(
            [*columns, groups], schema=_SCHEMA, orient="col"
        )

    text = f"RETURN labels(n), collect(i), collect({identity.expression}), collect({title_expression(db)})"
    label_sets: list[list[str]] = []
    parts = [pl.DataFrame(schema=_SCHEMA)]
    for labels, part in scan(db, ids, text, read, identity.parameters):
        parts.append(part.with_columns(pl.col("group") + len(label_sets)))
        label_sets += labels
    nodes = pl.concat(parts, rechunk=True).sort("id")
    return nodes.select(
        key=keys_from_checks(nodes["check"]),
        title=pl.when(pl.col("title") != "").then("title"),
        labels=pl.Series(label_sets, dtype=pl.List(pl.String)).gather(nodes["group"]),
        id="id",
        check="check",
    )


def all_nodes(db: Connection, labels: Sequence[str] = ()) -> pl.DataFrame:
    """`read_nodes` for the whole database, or some labels."""
    identity = Identity.of_nodes(db, written_names(read_runs(db)))
    return with_distinct_keys(db, read_nodes(db, node_ids(db, labels), identity))


def with_distinct_keys(db: Connection, nodes: pl.DataFrame) -> pl.DataFrame:
    """Key by their element ids the nodes that share a `uri`, which nothing forbids in a user's own graph."""
    shared = nodes["key"].is_duplicated().arg_true()
    if not len(shared):
        return nodes
    parts = scan(
        db, nodes["id"].gather(shared).sort().to_numpy(), "RETURN i, elementId(n)", lambda rows, _: rows
    )
    element_ids = dict(row.values() for rows in parts for row in rows)
    return nodes.with_columns(
        key=pl.col("id").replace_strict(element_ids, default=pl.col("key"), return_dtype=pl.String)
    )


def uri_order(db: Connection, ids: Ids) -> NDArray[np.int64] | None:
    """The rows of these sorted ids in the order of the index on `uri`, if that covers them all."""
    has_index = (
        "SHOW RANGE INDEXES WHERE labelsOrTypes = ['Resource'] AND properties = ['uri'] AND state = 'ONLINE'"
    )
    if not _FEWEST_BY_INDEX <= len(ids) <= _MOST_BY_INDEX or not db.fetch(has_index):
        return None
    with suppress(OutOfMemoryError):
        ordered = db.fetch(
            "MATCH (n:Resource) WHERE n.uri IS NOT NULL WITH n ORDER BY n.uri RETURN collect(id(n))"
        )
        rows = rows_of(as_ids(ordered[0][0]), ids)
        rows = rows[rows >= 0]
        if len(rows) == len(ids) and np.bincount(rows).max() == 1:
            return rows
    return None


def is_users_property(name: str) -> bool:
    return name != "uri" and not name.startswith("kgx_")


def node_properties(db: Connection, ids: Ids) -> Properties:
    """The properties of the nodes with these sorted ids."""

    def names() -> set[str]:
        text = "WITH DISTINCT keys(n) AS names UNWIND names AS name RETURN DISTINCT name"
        return {
            row[0]
            for rows in scan(db, ids, text, lambda rows, _: rows)
            for row in rows
            if is_users_property(row[0])
        }

    def convert(rows: list[neo4j.Record], _: int) -> tuple[Ids, pl.Series]:
        return as_ids(rows[0][0]), property_column(rows[0][1])

    def read(name: str) -> pl.Series:
        text = "WITH i, n[$name] AS value WHERE value IS NOT NULL RETURN collect(i), collect(value)"
        parts = list(scan(db, ids, text, convert, {"name": name}, _PROPERTY_SPAN))
        holders = np.concatenate([holders for holders, _ in parts])
        return taken(joined([values for _, values in parts]), rows_of(ids, holders))

    return Properties(names, read)


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    """Parts of a property, in one type."""
    filled = [column for column in columns if len(column)] or [pl.Series(dtype=pl.Null)]
    if len({column.dtype for column in filled}) == 1:
        return pl.concat(filled)
    return property_column([value for column in filled for value in column.to_list()])
