"""A selection of the database as a Graph."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from kgx.core.errors import KgxError
from kgx.core.graph import Graph, positions
from kgx.core.names import term_name
from kgx.core.options import with_options
from kgx.core.progress import task
from kgx.core.properties import Properties
from kgx.core.select import refine, select
from kgx.core.selection import Selection
from kgx.database.connection import Connection
from kgx.database.name_map import read_iris
from kgx.database.projection.by_query import query_rows
from kgx.database.projection.identity import Identity, all_labels, is_own_label
from kgx.database.projection.nodes import node_properties, read_nodes, uri_order, with_distinct_keys
from kgx.database.projection.relationships import Links, RelationshipScan, stored_types
from kgx.database.projection.scan import node_ids, rows_of
from kgx.database.results.records import read_runs, written_names


@with_options
def project(db: Connection, *, selection: Selection = Selection()) -> Graph:
    """Read a part of the database into memory. Properties are read when they are first used."""
    iris, runs = read_iris(db), read_runs(db)
    identity = Identity.of_nodes(db, written_names(runs), selection.key)
    fields: dict[str, Any] = {
        "iris": iris,
        "written": frozenset(written_names(runs)),
        "database_id": database_id(db),
        "triple_links": partial(_triple_links, db),
    }
    with task("Reading the graph"):
        if selection.cypher:
            return _by_query(db, selection, identity, fields)
        selection = _with_stored_names(db, selection, iris)
        derived = [
            run.property for run in runs if run.kind == "pairs" and run.property not in selection.types
        ]
        scan = RelationshipScan(
            db, node_ids(db, selection.labels), selection.types, selection.exclude_types, derived
        )
        nodes, links = _read(scan, selection, identity)
        ids = nodes["id"].to_numpy()
        links = links.among(ids)
        projected = Graph.build(
            nodes.drop("place"),
            *links,
            node_properties=node_properties(db, ids),
            relationship_properties=replace(scan, ids=ids).properties(links),
            likely_order=uri_order(nodes),
            **fields,
        )
        return refine(_with_distinct_keys(db, projected), selection)


def _read(scan: RelationshipScan, selection: Selection, identity: Identity) -> tuple[pl.DataFrame, Links]:
    if selection.types and not selection.labels:
        links = scan.read(whole=True)
        touched = pl.Series(np.concatenate([links.sources, links.targets])).unique().sort().to_numpy()
        return read_nodes(scan.db, touched, identity, selection.exclude_labels), links
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(scan.read, whole=not selection.labels)
        return read_nodes(scan.db, scan.ids, identity, selection.exclude_labels), reading.result()


def _with_distinct_keys(db: Connection, graph: Graph) -> Graph:
    # Equal keys are neighbours by now, which is cheaper to see than to search for.
    if not (graph.keys[1:] == graph.keys[:-1]).any():
        return graph
    return replace(graph, nodes=with_distinct_keys(db, graph.nodes)).sorted()


def database_id(db: Connection) -> str:
    return str(db.fetch("CALL db.info() YIELD id")[0][0])


def _triple_links(db: Connection) -> pl.DataFrame:
    # Imported on need, as it brings in the RDF readers.
    from kgx.database.rdf.triple_links import stored_triple_links

    return stored_triple_links(db)


def stored_labels(db: Connection) -> list[str]:
    return [label for label in all_labels(db) if not is_own_label(label)]


def _with_stored_names(db: Connection, selection: Selection, iris: dict[str, str]) -> Selection:
    labels = stored_labels(db) if selection.labels or selection.exclude_labels else []
    types = stored_types(db) if selection.types or selection.exclude_types else []

    def named(texts: Sequence[str], known: list[str], what: str) -> tuple[str, ...]:
        return tuple(sorted({term_name(text, known, what, iris) for text in texts}))

    return replace(
        selection,
        labels=named(selection.labels, labels, "label"),
        exclude_labels=named(selection.exclude_labels, labels, "label"),
        types=named(selection.types, types, "relationship type"),
        exclude_types=named(selection.exclude_types, types, "relationship type"),
    )


def _by_query(db: Connection, selection: Selection, identity: Identity, fields: dict[str, Any]) -> Graph:
    rows = query_rows(db, str(selection.cypher), selection.parameters or {})
    ends = np.unique(pl.concat([rows["source"], rows["target"]]).to_numpy())
    nodes = read_nodes(db, ends[ends >= 0], identity)
    if nodes.is_empty():
        raise KgxError("The selection is empty: the query returned no nodes.")
    ids = nodes["id"].to_numpy()
    rows = rows.filter(
        pl.col("source").is_in(nodes["id"].implode()), pl.col("target").is_in(nodes["id"].implode())
    )
    type_names = rows["type"].unique()
    projected = Graph.build(
        with_distinct_keys(db, nodes.drop("place")),
        rows_of(rows["source"].to_numpy(), ids),
        rows_of(rows["target"].to_numpy(), ids),
        positions(rows["type"], type_names),
        type_names.to_list(),
        node_properties=node_properties(db, ids),
        relationship_properties=Properties.from_table(rows.drop("source", "type", "target")),
        **fields,
    )
    return select(
        projected, replace(selection, weight=selection.weight or ("weight" if "weight" in rows else None))
    )
