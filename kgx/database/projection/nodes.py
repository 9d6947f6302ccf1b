"""Reads nodes: their keys, names and labels at once, and their properties on need."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import neo4j
import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.properties import Properties, taken
from kgx.database.connection import Connection, OutOfMemoryError
from kgx.database.projection.identity import (
    UNTITLED,
    Identity,
    all_labels,
    is_data_label,
    is_own_label,
    keys_from_checks,
    title_expression,
)
from kgx.database.projection.scan import Ids, as_ids, joined_ids, node_ids, rows_of, scan
from kgx.database.projection.uri_index import index_serves, indexed_uris, resource_count
from kgx.database.results.records import database_size, read_runs, written_names
from kgx.database.values import property_column
from kgx.sources.mapping.keys import RESOURCE, STRUCTURAL_LABELS

# A property may be a long vector.
_PROPERTY_SPAN = 5_000
_SCHEMA = {"id": pl.Int64, "group": pl.Int32, "title": pl.String, "check": pl.String}


def read_nodes(
    db: Connection, ids: Ids, identity: Identity, exclude_labels: Sequence[str] = ()
) -> pl.DataFrame:
    """The `key`, `title`, `labels`, `id` and `check` of the user's nodes among the sorted `ids`, sorted by id.

    `place` is where the node stands in the index on `uri`, if that was read.
    """
    nodes = None
    if index_serves(db, len(ids)):
        with suppress(OutOfMemoryError):
            nodes = _with_indexed_checks(db, ids, identity, exclude_labels)
    if nodes is None:
        nodes = _scanned(db, ids, identity, exclude_labels).with_columns(place=pl.lit(None, pl.Int64))
    return nodes.select(
        keys_from_checks(nodes["check"]).alias("key"), "title", "labels", "id", "check", "place"
    )


def _with_indexed_checks(
    db: Connection, ids: Ids, identity: Identity, exclude_labels: Sequence[str]
) -> pl.DataFrame:
    if not exclude_labels and _are_bare(db):
        indexed = indexed_uris(db)
        # A Resource without a `uri` is not in the index.
        if len(indexed) == resource_count(db):
            places = rows_of(ids, indexed["id"].to_numpy())
            places = places[places >= 0]
            return indexed[places].select(
                "id", check="uri", title=pl.lit(None, pl.String), labels=pl.lit([RESOURCE]), place=places
            )
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(indexed_uris, db)
        nodes, indexed = _scanned(db, ids, None, exclude_labels), reading.result()
    places = rows_of(nodes["id"].to_numpy(), indexed["id"].to_numpy())
    nodes = nodes.with_columns(check=taken(indexed["uri"], places), place=places)
    if not len(others := nodes["id"].filter(places < 0)):
        return nodes
    rest = _scanned(db, others.to_numpy(), identity, exclude_labels)
    return pl.concat([nodes.filter(places >= 0), rest], how="diagonal").sort("id")


def _are_bare(db: Connection) -> bool:
    """Whether the user's nodes have no names and no label but Resource, as after loading a list of links."""
    on_resources = {
        label for label in all_labels(db) if label in STRUCTURAL_LABELS or not is_own_label(label)
    }
    if on_resources != {RESOURCE} or title_expression(db) != UNTITLED:
        return False
    return database_size(db, [])[0] == resource_count(db)


def _scanned(
    db: Connection, ids: Ids, identity: Identity | None, exclude_labels: Sequence[str]
) -> pl.DataFrame:
    """The nodes' `id`, `labels`, `title` and, given an identity, `check`."""
    texts = {"title": title_expression(db), "check": identity and identity.expression}
    texts = {name: text for name, text in texts.items() if text not in (None, UNTITLED)}

    def read(rows: list[neo4j.Record], _: int) -> tuple[list[list[str]], pl.DataFrame]:
        rows = [
            row for row in rows if all(is_data_label(each) and each not in exclude_labels for each in row[0])
        ]
        columns = {
            name: pl.Series(list(chain.from_iterable(row[number] for row in rows)), dtype=pl.String)
            for number, name in enumerate(texts, 2)
        }
        groups = np.repeat(np.arange(len(rows), dtype=np.int32), [len(row[1]) for row in rows])
        part = pl.DataFrame({"id": joined_ids(row[1] for row in rows), "group": groups, **columns})
        return [sorted(row[0]) for row in rows], part.sort("id")

    text = "RETURN labels(n), collect(i)" + "".join(f", collect({each})" for each in texts.values())
    label_sets: list[list[str]] = []
    parts = [pl.DataFrame(schema=_SCHEMA)]
    for labels, part in scan(db, ids, text, read, identity.parameters if identity else None):
        parts.append(part.with_columns(pl.col("group") + len(label_sets)))
        label_sets += labels
    nodes = pl.concat(parts, how="diagonal", rechunk=True)
    return nodes.select(
        "id",
        "check",
        title=pl.when(pl.col("title") != "").then("title"),
        labels=pl.Series(label_sets, dtype=pl.List(pl.String)).gather(nodes["group"]),
    )


def all_nodes(db: Connection, labels: Sequence[str] = ()) -> pl.DataFrame:
    """`read_nodes` for the whole database, or some labels."""
    identity = Identity.of_nodes(db, written_names(read_runs(db)))
    return with_distinct_keys(db, read_nodes(db, node_ids(db, labels), identity).drop("place"))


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


def uri_order(nodes: pl.DataFrame) -> NDArray[np.int64] | None:
    """The rows of `read_nodes` in the order of their keys, if the index has told it."""
    if nodes.is_empty() or nodes["place"].has_nulls():
        return None
    places = nodes["place"].to_numpy()
    rows = rows_of(np.arange(places.max() + 1), places)
    return rows[rows >= 0]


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
