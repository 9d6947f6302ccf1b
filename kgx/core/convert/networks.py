"""Conversions for the libraries that keep attributes on nodes and edges: igraph, NetworkX and py2neo."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from kgx.core.convert.tables import ESCAPE, column, columns, from_tables, library, records, to_polars
from kgx.core.errors import UsageError
from kgx.core.graph import DEFAULT_TYPE, Graph

_ENDS = ("head", "tail")


def to_igraph(graph: Graph) -> Any:
    """An igraph graph in the same order. A vertex's `name` is its key, and its `label` is its name."""
    nodes, relationships = to_polars(graph)
    if "name" in graph.node_properties:
        nodes = nodes.rename({"name": f"{ESCAPE}name"})
    if "label" not in nodes and graph.nodes["title"].count():
        nodes = nodes.with_columns(label=graph.nodes["title"])
    converted = graph.igraph.copy()
    for values in nodes.with_columns(name="key").drop("key"):
        converted.vs[values.name] = values.to_list()
    for values in relationships.drop(_ENDS):
        converted.es[values.name] = values.to_list()
    return converted


def from_igraph(graph: Any) -> Graph:
    if not hasattr(graph, "get_edgelist"):
        raise UsageError(f"Expected an igraph Graph, got {type(graph).__name__}.")
    attributes = {name: column(name, graph.vs[name]) for name in graph.vs.attributes()}
    keys = (
        attributes.pop("name")
        if _identifies(attributes.get("name"))
        else pl.int_range(graph.vcount(), eager=True)
    )
    if f"{ESCAPE}name" in attributes:
        attributes["name"] = attributes.pop(f"{ESCAPE}name")
    ends = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    return _from_parts(
        keys,
        [values.alias(name) for name, values in attributes.items()],
        ends,
        [column(name, graph.es[name]) for name in graph.es.attributes()],
        graph.is_directed(),
    )


def to_networkx(graph: Graph) -> Any:
    """A MultiDiGraph, or a MultiGraph if undirected, whose nodes are the keys."""
    networkx = library("networkx")
    nodes, relationships = to_polars(graph)
    converted = networkx.MultiDiGraph() if graph.directed else networkx.MultiGraph()
    converted.add_nodes_from(zip(nodes["key"], records(nodes, ["key"]), strict=True))
    ends = relationships["head"], relationships["tail"]
    converted.add_edges_from(zip(*ends, records(relationships, _ENDS), strict=True))
    return converted


def from_networkx(graph: Any) -> Graph:
    if not hasattr(graph, "is_multigraph"):
        raise UsageError(f"Expected a NetworkX graph, got {type(graph).__name__}.")
    rows = {node: row for row, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    return _from_parts(
        pl.Series([str(node) for node in rows], dtype=pl.String),
        columns([attributes for _, attributes in graph.nodes(data=True)]),
        np.array([(rows[head], rows[tail]) for head, tail, _ in edges], np.int64).reshape(-1, 2),
        columns([attributes for _, _, attributes in edges]),
        graph.is_directed(),
    )


def to_py2neo(graph: Graph) -> Any:
    """A py2neo Subgraph, whose nodes have their key as the property `key`."""
    py2neo = library("py2neo", extra="py2neo")
    nodes, relationships = to_polars(graph)
    if not len(nodes):
        raise UsageError("py2neo cannot hold a graph without nodes.")
    # py2neo takes relationships of one type between the same nodes to be one.
    if repeats := len(relationships) - relationships.n_unique(["head", "relation", "tail"]):
        raise UsageError(
            f"py2neo would drop {repeats:,} parallel relationships. Convert to NetworkX instead."
        )
    made = [py2neo.Node(*labels) for labels in nodes["labels"].to_list()]
    for node, properties in zip(made, records(nodes, ["labels"]), strict=True):
        node.update(properties)
    links = []
    parts = (
        graph.sources,
        relationships["relation"],
        graph.targets,
        records(relationships, [*_ENDS, "relation"]),
    )
    for source, relation, target, properties in zip(*parts, strict=True):
        links.append(py2neo.Relationship(made[source], relation, made[target]))
        links[-1].update(properties)
    return py2neo.Subgraph(made, links)


def from_py2neo(graph: Any) -> Graph:
    if not isinstance(graph, library("py2neo", extra="py2neo").Subgraph):
        raise UsageError("Give a py2neo Subgraph, as from run(query).to_subgraph(), or use kgx.connect().")
    # Nodes that are in no database have no order of their own.
    nodes = sorted(graph.nodes, key=lambda node: (node.identity or 0, repr(sorted(node.items()))))
    rows = {node: row for row, node in enumerate(nodes)}
    attributes = {values.name: values for values in columns(nodes)}
    if _identifies(attributes.get("key")):
        keys = attributes.pop("key")
    else:
        candidates = [
            attributes.get("uri"),
            column("", [node.identity for node in nodes]),
            attributes.get("name"),
        ]
        keys = next((k for k in candidates if k is not None and _identifies(k)), pl.Series(range(len(nodes))))
    attributes["labels"] = pl.Series("labels", [list(node.labels) for node in nodes], pl.List(pl.String))
    links = list(graph.relationships)
    return _from_parts(
        keys,
        list(attributes.values()),
        np.array([(rows[link.start_node], rows[link.end_node]) for link in links], np.int64).reshape(-1, 2),
        columns([{**link, "relation": type(link).__name__} for link in links]),
        directed=True,
    )


def _identifies(values: pl.Series | None) -> bool:
    return values is not None and values.drop_nulls().n_unique() == len(values)


def _from_parts(
    keys: pl.Series,
    node_attributes: Sequence[pl.Series],
    ends: Any,
    edge_attributes: Sequence[pl.Series],
    directed: bool,
) -> Graph:
    def table(own: dict[str, pl.Series], attributes: Sequence[pl.Series]) -> pl.DataFrame:
        return pl.DataFrame(own | {ESCAPE * (each.name in own) + each.name: each for each in attributes})

    relationships = table({"head": keys.gather(ends[:, 0]), "tail": keys.gather(ends[:, 1])}, edge_attributes)
    # These libraries let an edge go without a weight or a type.
    defaults = {
        "weight": pl.lit(1),
        "relation" if "relation" in relationships else "type": pl.lit(DEFAULT_TYPE),
    }
    filled = (pl.col(name).fill_null(value) for name, value in defaults.items() if name in relationships)
    return from_tables(
        relationships.with_columns(filled), table({"key": keys}, node_attributes), directed=directed
    )
