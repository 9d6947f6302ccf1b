"""A graph's relationships as arcs with a chance each, and the draw of those that fire."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import inlined, kernel, next_uniform, next_word
from kgx.algorithms.views import Floats, Integers, Nodes, ratio
from kgx.core.errors import UsageError
from kgx.core.graph import Graph

# A chance is kept as a whole number of this many parts, to be compared with random bits.
CERTAIN = 2**31
# Jumping to the next arc that fires costs as much as trying this many arcs.
JUMP_COST = 12.0


class Arcs(NamedTuple):
    """The arcs that leave node v are `starts[v]` up to `starts[v + 1]`.

    Attributes:
        ends: The node to which each arc leads.
        chances: Each arc's chance, times CERTAIN.
        highest: The highest chance among each node's arcs, times CERTAIN.
        jumps: For a node whose arcs rarely fire, 1 / log(1 - highest chance); else 0.
        widest: The most arcs of any node.
    """

    starts: NDArray[np.uint32]
    ends: Nodes
    chances: NDArray[np.uint32]
    highest: NDArray[np.uint32]
    jumps: NDArray[np.float32]
    widest: int


class Links(NamedTuple):
    """Every way from one node to another, with its chance or its share of influence."""

    node_count: int
    sources: Integers
    targets: Integers
    values: Floats

    def reversed(self) -> "Links":
        return Links(self.node_count, self.targets, self.sources, self.values)

    def grouped(self) -> tuple[NDArray[np.uint32], Nodes, Floats]:
        """`starts`, `ends` and values by source, without loops and links of value 0."""
        return _group(self.node_count, self.sources, self.targets, self.values)

    def arcs(self) -> Arcs:
        starts, ends, values = self.grouped()
        return Arcs(starts, ends, *_chances(starts, values), int(np.diff(starts).max(initial=0)))


def number_or_property(graph: Graph, value: float | str, option: str, owners: str) -> Floats:
    """A value from 0 to 1 for all "nodes" or "relationships": one number, or the property of that name."""
    of_nodes = owners == "nodes"
    properties = graph.node_properties if of_nodes else graph.relationship_properties
    try:
        number = float(value)
    except ValueError:
        name = graph.term_name(str(value), properties, f"{owners[:-1]} property")
        return properties.numbers(name, owners=owners, low=0, high=1)
    if not 0 <= number <= 1:
        raise UsageError(f"{option} must be at least 0 and at most 1, got {value}.")
    return np.full(graph.node_count if of_nodes else graph.relationship_count, number)


def links_of(graph: Graph, value: float | str | None, option: str = "probability") -> Links:
    """The graph's links with the given value. With None, each has its share of the weight into its target."""
    sources, targets = graph.sources, graph.targets
    if value is not None:
        values = number_or_property(graph, value, option, "relationships")
    else:
        values = np.ones(len(sources)) if graph.weights is None else graph.weights
    if not graph.directed:
        sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
        values = np.tile(values, 2)
    if value is None:
        values = values * ratio(1, np.bincount(targets, values, graph.node_count), 0)[targets]
    return Links(graph.node_count, sources, targets, np.require(values, requirements=["C", "W"]))


@kernel
def _group(
    node_count: int, sources: Integers, targets: Integers, values: Floats
) -> tuple[NDArray[np.uint32], Nodes, Floats]:
    starts = np.zeros(node_count + 2, np.uint32)
    for link in range(len(sources)):
        starts[sources[link] + 2] += sources[link] != targets[link] and values[link] > 0
    for node in range(node_count):
        starts[node + 2] += starts[node + 1]
    ends, kept = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float64)
    for link in range(len(sources)):
        if sources[link] != targets[link] and values[link] > 0:
            place = starts[sources[link] + 1]
            ends[place], kept[place] = targets[link], values[link]
            starts[sources[link] + 1] += 1
    return starts[:-1], ends, kept


@kernel
def _chances(
    starts: NDArray[np.uint32], values: Floats
) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]:
    chances = np.empty(len(values), np.uint32)
    highest, jumps = np.zeros(len(starts) - 1, np.uint32), np.zeros(len(starts) - 1, np.float32)
    for node in range(len(highest)):
        for arc in range(starts[node], starts[node + 1]):
            chances[arc] = np.uint32(values[arc] * CERTAIN + 0.5)
            highest[node] = max(highest[node], chances[arc])
        chance, degree = highest[node] / CERTAIN, starts[node + 1] - starts[node]
        if chance > 0 and (1 + chance * degree) * JUMP_COST < degree:
            jumps[node] = 1 / math.log1p(-chance)
    return chances, highest, jumps


@inlined
def fire(arcs: Arcs, node: int, state: np.uint64, hits: Nodes) -> tuple[np.uint64, int]:
    """Try each arc of a node once. Put the ends of those that fire in `hits`, and count them."""
    first, last = arcs.starts[node], arcs.starts[node + 1]
    count = 0
    if arcs.jumps[node] == 0:
        for arc in range(first, last):
            state, word = next_word(state)
            # Storing every end and keeping some is quicker than a branch that cannot be predicted.
            hits[np.uint32(count)] = arcs.ends[arc]
            count += (word >> np.uint64(33)) < arcs.chances[arc]
    else:
        place = np.int64(first) - 1
        while True:
            state, uniform = next_uniform(state)
            place += 1 + int(math.log(uniform) * arcs.jumps[node])
            if place >= last:
                break
            state, uniform = next_uniform(state)
            hits[np.uint32(count)] = arcs.ends[place]
            count += uniform * arcs.highest[node] < arcs.chances[place]
    return state, count
