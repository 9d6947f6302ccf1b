"""Applies a selection to a graph in memory, for files and for projections alike."""

from dataclasses import replace

import numpy as np
import polars as pl

from kgx.core.errors import KgxError
from kgx.core.graph import CLASS_LABEL, STORAGE_LABELS, VALUE_LABEL, Graph, positions
from kgx.core.selection import Selection


def select(graph: Graph, selection: Selection) -> Graph:
    """Keep the selected labels and types, then `refine`."""
    if selection.labels or selection.types or selection.exclude_labels or selection.exclude_types:
        nodes = graph.has_label(*selection.labels) if selection.labels else np.ones(graph.node_count, bool)
        kept_types = np.full(len(graph.type_names), not selection.types)
        kept_types[[graph.type_index(name) for name in selection.types]] = True
        kept_types[[graph.type_index(name) for name in selection.exclude_types]] = False
        graph = graph.subgraph(nodes & ~graph.has_label(*selection.exclude_labels), kept_types[graph.types])
    return refine(graph, selection)


def refine(graph: Graph, selection: Selection) -> Graph:
    """Finish a graph that holds just the selected labels and types: weights, added nodes and direction."""
    if selection.types and not selection.labels and not graph.degrees.all():
        graph = graph.subgraph(graph.degrees > 0)
    if not graph.node_count:
        raise KgxError("The selection is empty. Check its labels, types and query, or load data first.")
    if selection.types and not graph.relationship_count:
        raise KgxError("The selection has no relationships. Select the labels of both their ends.")
    if selection.key not in (None, "uri"):
        values = graph.node_properties[
            graph.term_name(str(selection.key), graph.node_properties, "node property")
        ]
        graph = replace(
            graph, nodes=graph.nodes.with_columns(key=keys_from(values, graph.nodes["labels"]))
        ).sorted()
    if selection.weight:
        name = graph.term_name(selection.weight, graph.relationship_properties, "relationship property")
        weights = graph.relationship_properties.numbers(name, owners="relationships", low=0)
        graph = replace(graph, weights=weights).sorted()
        selection = replace(selection, weight=name)
    added = [_value_links(graph, name) for name in dict.fromkeys(selection.value_nodes)]
    if selection.class_links:
        added.append(_class_links(graph))
    if added:
        graph = _with_links(graph, pl.concat(added))
    if selection.metapath:
        from kgx.core.metapath import project_metapath

        graph = project_metapath(graph, selection.metapath)
    return replace(graph, directed=graph.directed and not selection.undirected, selection=selection)


def with_class_links(graph: Graph) -> Graph:
    """The graph as if it had been selected with `class_links`."""
    return replace(
        _with_links(graph, _class_links(graph)), selection=replace(graph.selection, class_links=True)
    )


def keys_from(values: pl.Series, labels: pl.Series) -> pl.Series:
    """A property's values as keys. If they repeat across labels, each key is `Label:value`."""
    if values.dtype.is_nested() or values.null_count():
        raise KgxError(f"{values.name!r} cannot be the key: every selected node needs a single value for it.")
    keys = values.cast(pl.String)
    if keys.is_duplicated().any():
        keys = labels.list.filter(~pl.element().is_in(STORAGE_LABELS)).list.join(":") + ":" + keys
    if len(repeated := keys.filter(keys.is_duplicated())):
        raise KgxError(f"{values.name!r} cannot be the key: several selected nodes are {repeated[0]!r}.")
    return keys


def _class_links(graph: Graph) -> pl.DataFrame:
    labels = graph.nodes.select(title="labels").with_row_index("source").explode("title")
    return labels.filter(~pl.col("title").is_in(STORAGE_LABELS)).with_columns(
        key=pl.col("title").replace_strict(
            graph.iris, default="class:" + pl.col("title"), return_dtype=pl.String
        ),
        type=pl.lit("type"),
        labels=pl.lit([CLASS_LABEL]),
    )


def _value_links(graph: Graph, text: str) -> pl.DataFrame:
    name = graph.term_name(text, graph.node_properties, "node property")
    column = graph.node_properties[f"{name}_all" if f"{name}_all" in graph.node_properties else name]
    values = column.to_frame("title").with_row_index("source")
    values = values.explode("title") if column.dtype == pl.List else values
    return (
        values.drop_nulls()
        .unique()
        .with_columns(pl.col("title").cast(pl.String))
        .with_columns(
            key=pl.lit(f"{name}=") + pl.col("title"), type=pl.lit(name), labels=pl.lit([VALUE_LABEL])
        )
    )


def _with_links(graph: Graph, links: pl.DataFrame) -> Graph:
    """Add links of weight 1 from `source` rows to the nodes that `key`, `title` and `labels` describe."""
    new_nodes = links.select("key", "title", "labels").unique("key").join(graph.nodes, on="key", how="anti")
    nodes = pl.concat([graph.nodes, new_nodes], how="diagonal")
    type_names = pl.concat([pl.Series("type", graph.type_names, pl.String), links["type"]]).unique(
        maintain_order=True
    )
    return replace(
        graph,
        nodes=nodes,
        sources=np.concatenate([graph.sources, links["source"].to_numpy().astype(np.int32)]),
        targets=np.concatenate([graph.targets, positions(links["key"], nodes["key"])]),
        types=np.concatenate([graph.types, positions(links["type"], type_names)]),
        type_names=tuple(type_names),
        weights=None if graph.weights is None else np.pad(graph.weights, (0, len(links)), constant_values=1),
        split=None if graph.split is None else np.pad(graph.split, (0, len(links))),
        node_properties=graph.node_properties.take(_padded(graph.node_count, len(new_nodes))),
        relationship_properties=graph.relationship_properties.take(
            _padded(graph.relationship_count, len(links))
        ),
    ).sorted()


def _padded(count: int, added: int) -> np.typing.NDArray[np.int64]:
    return np.pad(np.arange(count), (0, added), constant_values=-1)
