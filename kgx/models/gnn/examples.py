"""What gets a prediction: nodes, relationships or whole graphs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.results import NodeValues, RelationshipValues, Values
from kgx.models.gnn.arrays import Rows, starts_of
from kgx.models.gnn.blocks import Block
from kgx.models.gnn.heads import DiffPoolHead, Graphs, Head, NodeHead, PoolingHead, RelationshipHead
from kgx.models.gnn.network import Network
from kgx.models.gnn.sparse import Pattern
from kgx.models.gnn.stack import neighbours

Columns = Mapping[str, pl.Series]


@dataclass(frozen=True)
class Task:
    """What kind of thing has the target.

    Attributes:
        task: With `relationship`, the target is a relationship property, or `type`. With `graph`, it is a node
            property that is the same throughout each graph, and each node gets its graph's prediction.
        graph_by: The node property that says which graph a node is in. The default is its connected component.
        pooling: How the vectors of a graph's nodes become one.
    """

    task: Literal["node", "relationship", "graph"] = "node"
    graph_by: str | None = None
    pooling: Literal["mean", "max", "sum", "diffpool"] = "mean"

    def head(self, network: Network, outputs: int) -> Head:
        dim = network.dim
        if self.task == "graph":
            return (
                DiffPoolHead(dim, outputs)
                if self.pooling == "diffpool"
                else PoolingHead(dim, outputs, self.pooling)
            )
        if self.task == "relationship":
            return RelationshipHead(dim, outputs)
        return NodeHead(dim, outputs, network.has_fixed_head)

    def examples(self, graph: Graph, label: str | None) -> "Examples":
        if self.task == "graph":
            return GraphExamples(graph, self.graph_by, with_links=self.pooling == "diffpool")
        return NodeExamples(graph, label) if self.task == "node" else RelationshipExamples(graph)


class Examples(ABC):
    """The examples of one graph, numbered from 0 to `count`."""

    count: int
    batch_size: int

    @abstractmethod
    def batch(self, examples: Rows) -> tuple[Rows, Any]:
        """The distinct nodes that these examples need, and the layout that the head takes with their vectors."""

    @abstractmethod
    def values(self, column: pl.Series) -> pl.Series:
        """A property of the nodes, or of the relationships, for each example."""

    @abstractmethod
    def result(self, graph: Graph, columns: Columns, order: Rows) -> Values:
        """Values of the examples, listed in this order."""


class NodeExamples(Examples):
    batch_size = 1024

    def __init__(self, graph: Graph, label: str | None) -> None:
        self.nodes = np.flatnonzero(graph.has_label(label)) if label else np.arange(graph.node_count)
        self.count = len(self.nodes)

    def batch(self, examples: Rows) -> tuple[Rows, None]:
        return self.nodes[examples], None

    def values(self, column: pl.Series) -> pl.Series:
        return column.gather(self.nodes)

    def result(self, graph: Graph, columns: Columns, order: Rows) -> Values:
        return NodeValues(graph, _gathered(columns, order), rows=self.nodes[order])


class RelationshipExamples(Examples):
    batch_size = 4096

    def __init__(self, graph: Graph) -> None:
        self._ends, self.count = (
            np.stack([graph.sources, graph.targets]).astype(np.int64),
            graph.relationship_count,
        )

    def batch(self, examples: Rows) -> tuple[Rows, Rows]:
        nodes, places = np.unique(self._ends[:, examples], return_inverse=True)
        return nodes, places.reshape(2, -1)

    def values(self, column: pl.Series) -> pl.Series:
        return column

    def result(self, graph: Graph, columns: Columns, order: Rows) -> Values:
        return RelationshipValues(graph, _gathered(columns, order), rows=order)


class GraphExamples(Examples):
    batch_size = 128

    def __init__(self, graph: Graph, by: str | None, *, with_links: bool) -> None:
        if by is None:
            from scipy.sparse.csgraph import connected_components

            groups = pl.Series(connected_components(graph.adjacency, directed=False)[1])
        else:
            groups = graph.node_properties[graph.term_name(by, graph.node_properties, "node property")]
        nodes = np.flatnonzero(groups.is_not_null().to_numpy())
        numbers = groups.drop_nulls().rank("dense").to_numpy().astype(np.int64) - 1
        self._members = Pattern(
            starts_of(np.bincount(numbers)), nodes[np.argsort(numbers, kind="stable")], len(groups)
        )
        self._links = neighbours(graph) if with_links else None
        self._keys, self.count = graph.keys, self._members.height

    def batch(self, examples: Rows) -> tuple[Rows, Graphs]:
        nodes = self._members.columns[self._members.entries_of(examples)]
        members = Pattern(starts_of(self._members.counts[examples]), np.arange(len(nodes)), len(nodes))
        links = None if self._links is None else Block.of(self._links[nodes][:, nodes])
        return nodes, Graphs(Block(members, np.ones(len(nodes), np.float32)), links)

    def values(self, column: pl.Series) -> pl.Series:
        nodes, value = self._members.columns, pl.col("value").drop_nulls()
        table = pl.DataFrame(
            {"graph": self._members.rows, "value": column.gather(nodes), "key": self._keys.gather(nodes)}
        )
        graphs = table.group_by("graph", maintain_order=True).agg(
            value.first(), pl.first("key"), kinds=value.n_unique()
        )
        if len(mixed := graphs.filter(pl.col("kinds") > 1)):
            raise KgxError(
                f"{column.name!r} must be the same throughout each graph, but differs in that of {mixed['key'][0]!r}. "
                "Say which nodes make a graph with --graph-by."
            )
        return graphs["value"].alias(column.name)

    def result(self, graph: Graph, columns: Columns, order: Rows) -> Values:
        entries = self._members.entries_of(order)
        return NodeValues(
            graph, _gathered(columns, self._members.rows[entries]), rows=self._members.columns[entries]
        )


def _gathered(columns: Columns, rows: Rows) -> dict[str, pl.Series]:
    return {name: column.gather(rows) for name, column in columns.items()}
