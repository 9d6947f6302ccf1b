"""Conversions for PyTorch Geometric's Data and HeteroData."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.convert.tables import from_tables, library
from kgx.core.errors import UsageError
from kgx.core.graph import DEFAULT_TYPE, Graph

_REVERSE = "rev_"
_UNKNOWN_KIND = "node"


def import_pyg() -> Any:
    """Import torch_geometric. Version 2.8 calls torch.jit.script on import, which torch 2.16 has dropped."""
    jit = library("torch").jit
    if hasattr(jit, "script"):
        return library("torch_geometric")
    jit.script = lambda definition: definition
    try:
        return library("torch_geometric")
    finally:
        del jit.script


def to_pyg(graph: Graph, *, hetero: bool = False, features: Sequence[str] = ()) -> Any:
    """A Data in the graph's order, or with `hetero` a HeteroData whose node types are the graph's kinds.

    Nodes carry `key`, `name` and `labels`. `features` names the properties, numbers or lists of numbers,
    that make up `x`. An undirected graph has each edge twice, the second marked in `edge_reversed`.
    """
    torch, pyg = library("torch"), import_pyg().data
    x = _features(graph, [features] if isinstance(features, str) else features)

    def node_store(rows: NDArray[np.integer]) -> dict[str, Any]:
        nodes = graph.nodes[rows].select("key", "labels", name="title").to_dict(as_series=False)
        return nodes | {"num_nodes": len(rows)} | ({} if x is None else {"x": torch.tensor(x[rows])})

    def edge_store(edges: pl.DataFrame) -> dict[str, Any]:
        index = torch.tensor(edges.select("source", "target").to_numpy().T, dtype=torch.long).contiguous()
        rest = {
            name: torch.tensor(edges[name].to_numpy()) for name in edges.columns if name.startswith("edge_")
        }
        return {"edge_index": index} | rest

    edges = _edges(graph)
    if not hetero:
        stores = node_store(np.arange(graph.node_count)) | edge_store(edges)
        return pyg.Data(**stores, relation_names=list(graph.type_names))

    data = pyg.HeteroData()
    kinds = _identifiers(graph.kinds.fill_null(_UNKNOWN_KIND))
    places = np.zeros(graph.node_count, np.int64)
    for kind in kinds.unique().sort():
        rows = (kinds == kind).arg_true().to_numpy()
        places[rows] = np.arange(len(rows))
        data[kind].update(node_store(rows))
    sources, targets = edges["source"].to_numpy(), edges["target"].to_numpy()
    edges = edges.with_columns(
        source=places[sources], target=places[targets], a=kinds[sources], b=kinds[targets]
    )
    groups = ["a", "edge_type", "b", *(() if graph.directed else ["edge_reversed"])]
    for group, part in sorted(edges.partition_by(groups, as_dict=True).items()):
        source, type_index, target, *backwards = group
        relation = _REVERSE * any(backwards) + graph.type_names[type_index]
        data[source, relation, target].update(edge_store(part.drop("edge_type")))
    return data


def _identifiers(names: pl.Series) -> pl.Series:
    """PyG names modules after types, so "target of director" cannot keep its spaces."""
    return names.str.replace_all(r"[\W_]+", "_")


def _edges(graph: Graph) -> pl.DataFrame:
    edges = pl.DataFrame({"source": graph.sources, "target": graph.targets, "edge_type": graph.types}).cast(
        pl.Int64
    )
    if graph.weights is not None:
        edges = edges.with_columns(edge_weight=graph.weights.astype(np.float32))
    if graph.directed:
        return edges
    backwards = edges.with_columns(source="target", target="source", edge_reversed=True)
    return pl.concat([edges.with_columns(edge_reversed=False), backwards])


def _features(graph: Graph, names: Sequence[str]) -> NDArray[np.float32] | None:
    blocks = []
    for name in names:
        values = graph.node_properties[name]
        if not values.dtype.is_nested():
            blocks.append(graph.node_properties.numbers(name, owners="nodes")[:, None])
            continue
        vectors = values.cast(pl.List(pl.Float64), strict=False)
        numbers = vectors.explode()
        if numbers.null_count() or vectors.list.len().n_unique() != 1:
            raise UsageError(f"To be a feature, {name!r} must be a list of as many numbers on every node.")
        blocks.append(numbers.to_numpy().reshape(graph.node_count, -1))
    return np.hstack(blocks).astype(np.float32) if blocks else None


def from_pyg(data: Any) -> Graph:
    if not hasattr(data, "node_stores"):
        raise UsageError(
            f"Expected PyG's Data or HeteroData, got {type(data).__name__}. Index a data set: data[0]."
        )
    hetero = hasattr(data, "node_types")
    nodes = {
        kind: _nodes(store, kind) for kind, store in (data.node_items() if hetero else [("", data.stores[0])])
    }
    parts = [pl.DataFrame(schema=dict.fromkeys(("head", "relation", "tail"), pl.String))]
    directed = True
    for (source, relation, target), store in (
        data.edge_items() if hetero else [(("", DEFAULT_TYPE, ""), data)]
    ):
        if "edge_index" not in store:
            raise UsageError("PyG's graph has no edge_index. Give it one, also if it has an adj_t.")
        ends = _array(store["edge_index"])
        part = pl.DataFrame({"head": nodes[source]["key"][ends[0]], "tail": nodes[target]["key"][ends[1]]})
        relations = pl.repeat(relation, len(part), eager=True)
        if not hetero and "edge_type" in store:
            relations = pl.Series(_array(store["edge_type"]))
            if "relation_names" in store:
                relations = pl.Series(store["relation_names"], dtype=pl.String)[relations]
        part = part.with_columns(relation=relations.cast(pl.String))
        for name, attribute in (("weight", "edge_weight"), ("edge_attr", "edge_attr")):
            if attribute in store:
                part = part.with_columns(pl.Series(name, _array(store[attribute])))
        if "edge_reversed" in store:
            directed, part = False, part.filter(~_array(store["edge_reversed"]))
        parts.append(part)
    relationships = pl.concat(parts, how="diagonal_relaxed")
    relationships = relationships.with_columns(pl.col("^weight$").fill_null(1))
    all_nodes = pl.concat(nodes.values(), how="diagonal_relaxed") if nodes else None
    return from_tables(relationships, all_nodes, directed=directed)


def _nodes(store: Any, kind: str) -> pl.DataFrame:
    """Nodes without keys are keyed by position, as 7 or author:7. Tensors of nodes become properties."""
    count = store.num_nodes or 0
    keys = store["key"] if "key" in store else [f"{kind}:{row}" if kind else str(row) for row in range(count)]
    labels = store["labels"] if isinstance(store.get("labels"), list) else [[kind] if kind else []] * count
    table = {"key": pl.Series(keys).cast(pl.String), "labels": pl.Series(labels, dtype=pl.List(pl.String))}
    if isinstance(names := store.get("name"), list) and any(names):
        table["name"] = pl.Series(names, dtype=pl.String)
    for name, value in store.items():
        per_node = getattr(value, "ndim", 0) in (1, 2) and len(value) == count and not name.startswith("edge")
        if per_node and name not in table:
            values = pl.Series(_array(value))
            table[name] = values.arr.to_list() if value.ndim == 2 else values
    return pl.DataFrame(table)


def _array(tensor: Any) -> NDArray[Any]:
    return np.asarray(tensor.detach().cpu().to_dense() if hasattr(tensor, "detach") else tensor)
