"""A graph's distinct triples, with its classes as triples too, and an index for following them.

A step is a relation with a direction: 2 * relation forwards, and 2 * relation + 1 backwards.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.graph import STORAGE_LABELS, Graph, positions
from kgx.models.kge.triples import Rows, Triples, among, run_starts, triples_of

SAME_AS, CLASS_RELATION = "sameAs", "type"
TRIPLE = ["head", "relation", "tail"]


class Links(NamedTuple):
    """Every triple from both ends, sorted by node, step and other end. A node's begin at `starts[node]`.

    A run is the links that take one step from one node. A node's runs begin at `first_runs[node]`.
    """

    starts: NDArray[np.int64]
    steps: NDArray[np.int32]
    ends: NDArray[np.int32]
    first_runs: NDArray[np.int64]
    run_steps: NDArray[np.int32]
    run_starts: NDArray[np.int64]


class Roles(NamedTuple):
    """A row for each step that a node can take, sorted by step and node, with its first link and their number."""

    steps: NDArray[np.int32]
    nodes: NDArray[np.int32]
    starts: NDArray[np.int64]
    counts: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Facts:
    """Triples of rows. Classes are the nodes after the graph's own, and their relation is the last.

    Attributes:
        classes: The labels that say what a node is.
    """

    graph: Graph
    triples: Triples
    classes: tuple[str, ...]

    @classmethod
    def of(cls, graph: Graph) -> "Facts":
        """Parallel relationships are one fact. `sameAs` says nothing about a node but its name, so it is none."""
        triples = triples_of(graph)
        is_fact = np.array([name != SAME_AS for name in graph.type_names], bool)
        triples = triples[run_starts(*triples.T) & is_fact[graph.types]]
        classes = tuple(name for name in graph.label_names if name not in STORAGE_LABELS)
        members = graph.nodes.select("labels").with_row_index().explode("labels")
        tails = positions(members["labels"], pl.Series(classes, dtype=pl.String))
        columns = members["index"].to_numpy(), np.full(len(tails), len(is_fact)), tails + graph.node_count
        return cls(
            graph, np.concatenate([triples, np.stack(columns, 1).astype(np.int32)[tails >= 0]]), classes
        )

    def without(self, hidden: NDArray[np.bool_]) -> "Facts":
        return replace(self, triples=self.triples[~hidden])

    @property
    def node_count(self) -> int:
        return self.graph.node_count + len(self.classes)

    @property
    def relations(self) -> tuple[str, ...]:
        return (*self.graph.type_names, CLASS_RELATION)

    @property
    def class_relation(self) -> int:
        return len(self.graph.type_names)

    @property
    def step_count(self) -> int:
        return 2 * self.class_relation + 2

    @cached_property
    def keys(self) -> pl.Series:
        iris = [self.graph.iris.get(name, name) for name in self.classes]
        return pl.concat([self.graph.keys, pl.Series(iris, dtype=pl.String)], rechunk=True)

    @cached_property
    def names(self) -> pl.Series:
        return pl.concat([self.graph.names, pl.Series(self.classes, dtype=pl.String)], rechunk=True)

    @cached_property
    def links(self) -> Links:
        heads, relations, tails = self.triples.T
        links = pl.DataFrame(
            {
                "node": np.concatenate([heads, tails]),
                "step": np.concatenate([2 * relations, 2 * relations + 1]),
                "end": np.concatenate([tails, heads]),
            }
        ).sort("node", "step", "end")
        nodes, steps, ends = (column.to_numpy(writable=True) for column in links)
        starts = np.searchsorted(nodes, np.arange(self.node_count + 1))
        runs = np.append(np.flatnonzero(run_starts(nodes, steps)), len(nodes))
        return Links(starts, steps, ends, np.searchsorted(runs, starts), steps[runs[:-1]], runs)

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        return np.diff(self.links.starts)

    @cached_property
    def roles(self) -> Roles:
        links = self.links
        nodes = np.repeat(np.arange(self.node_count, dtype=np.int32), np.diff(links.first_runs))
        order = np.argsort(links.run_steps, kind="stable")
        counts = np.diff(links.run_starts).astype(np.int32)
        return Roles(links.run_steps[order], nodes[order], links.run_starts[order], counts[order])

    @cached_property
    def role_starts(self) -> NDArray[np.int64]:
        """Where each step's rows begin in `roles`."""
        return np.searchsorted(self.roles.steps, np.arange(self.step_count + 1))

    def takers(self, step: int) -> NDArray[np.int32]:
        """The nodes that can take a step."""
        return self.roles.nodes[self.role_starts[step] : self.role_starts[step + 1]]

    def role_counts(self, step: int) -> NDArray[np.int32]:
        """How many answers each of those has."""
        return self.roles.counts[self.role_starts[step] : self.role_starts[step + 1]]

    @cached_property
    def _role_keys(self) -> NDArray[np.int64]:
        return self.roles.steps.astype(np.int64) * self.node_count + self.roles.nodes

    def answer_counts(self, nodes: Rows, steps: Rows) -> NDArray[np.int32]:
        """How many nodes each step leads to from its node."""
        return looked_up(self._role_keys, self.roles.counts, steps.astype(np.int64) * self.node_count + nodes)

    def answers(self, node: int, step: int) -> NDArray[np.int32]:
        first, last = self.links.starts[node : node + 2]
        start, stop = first + self.links.steps[first:last].searchsorted([step, step + 1])
        return self.links.ends[start:stop]

    def table(self, triples: Triples) -> pl.DataFrame:
        """Triples by their keys and names."""
        heads, relations, tails = triples.T
        return pl.DataFrame(
            {
                "head": self.keys.gather(heads),
                "relation": pl.Series(self.relations).gather(relations),
                "tail": self.keys.gather(tails),
                "head_name": self.names.gather(heads),
                "tail_name": self.names.gather(tails),
            }
        )

    def are_named(self, triples: Triples, table: pl.DataFrame | None) -> NDArray[np.bool_]:
        """For each triple, whether a table of keys has it."""
        if table is None or table.is_empty():
            return np.zeros(len(triples), bool)
        # A class may share its key with a node, and a relationship may be called "type", so a row can be several.
        ends, relations = self.keys.to_frame("key"), pl.DataFrame({"key": self.relations})
        for column, known in zip(TRIPLE, (ends, relations, ends), strict=True):
            table = table.join(known.with_row_index(f"{column}_row"), left_on=column, right_on="key")
        return among(triples, table.select(f"{column}_row" for column in TRIPLE).to_numpy().astype(np.int32))


def looked_up(keys: NDArray[np.int64], values: NDArray[np.int32], wanted: Rows) -> NDArray[np.int32]:
    """The value at each wanted one of the sorted keys, or 0."""
    if not len(keys):
        return np.zeros(len(wanted), np.int32)
    rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[rows] == wanted, values[rows], 0)
