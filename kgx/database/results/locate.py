"""Finds in the database the nodes and relationships that a result speaks of."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.graph import Graph, positions
from kgx.core.properties import taken
from kgx.core.select import keys_from
from kgx.database.connection import Connection
from kgx.database.projection.identity import Identity
from kgx.database.projection.nodes import node_properties, read_nodes, with_distinct_keys
from kgx.database.projection.project import database_id
from kgx.database.projection.relationships import RelationshipScan, matched
from kgx.database.projection.scan import node_ids


def locate_nodes(db: Connection, graph: Graph, identity: Identity, *, verify: bool) -> pl.DataFrame:
    """The `id`, `check` and `labels` of each of the graph's nodes, null where the database lacks it.

    A graph projected from this database knows its ids. Unless asked to `verify` them, the check is left to the
    transaction that writes.
    """
    columns = ["id", "check", "labels"]
    if graph.database_id == database_id(db):
        known = graph.nodes.select(columns)
        if not verify:
            return known
        now = read_nodes(db, np.sort(known["id"].drop_nulls().to_numpy()), identity).select("id", now="check")
        both = known.join(now, on="id", how="left", maintain_order="left")
        same = (both["check"] == both["now"]).fill_null(False).to_numpy(writable=True)
        for row in (both["check"] != both["now"]).fill_null(False).arg_true():
            same[row] = identity.comparable(both["check"][row]) == identity.comparable(both["now"][row])
        return known.with_columns(pl.when(pl.Series(same)).then("id"))
    key = graph.selection.key
    stored = with_distinct_keys(
        db, read_nodes(db, node_ids(db, graph.selection.labels if key else ()), identity)
    )
    if key and key != "uri":
        values = node_properties(db, stored["id"].to_numpy())[key]
        stored = stored.filter(values.is_not_null())
        stored = stored.with_columns(key=keys_from(values.drop_nulls(), stored["labels"]))
    rows = positions(graph.keys, stored["key"])
    return pl.DataFrame([taken(stored[name], rows) for name in columns])


def locate_relationships(
    db: Connection, graph: Graph, nodes: pl.DataFrame, rows: NDArray[np.integer]
) -> pl.DataFrame:
    """The `id` and `check` of some of the graph's relationships, given its located `nodes`."""
    wanted = pl.DataFrame(
        {
            "source": nodes["id"].gather(graph.sources),
            "type": pl.Series(graph.type_names, dtype=pl.String).gather(graph.types),
            "target": nodes["id"].gather(graph.targets),
        }
    )
    sources = wanted["source"].drop_nulls().unique().sort().to_numpy()
    stored = RelationshipScan(db, sources).with_ids(graph.selection.weight)
    # Parallel relationships stand in a graph by weight, and then by id.
    stored = stored.sort(pl.col("value").cast(pl.Float64, strict=False), "id")
    return matched(wanted, stored)[rows].select("id", check=pl.format("{} {} {}", "source", "target", "type"))
