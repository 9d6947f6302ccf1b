"""Random and regular undirected graphs. Unless they copy a graph's nodes, their keys are "0", "1" and so on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kgx.algorithms.views import Integers, seeded_igraph
from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Probability, Seed, with_options

Ends = tuple[Integers, Integers]


@with_options
def erdos_renyi(nodes: int, relationships: int, *, seed: Seed = DEFAULT_SEED) -> Graph:
    """A graph with exactly so many relationships, between pairs of nodes that are all equally likely.

    >>> erdos_renyi(100, 300)
    Graph(100 nodes, 300 relationships, 1 types, undirected)
    """
    _check_count("nodes", nodes, np.iinfo(np.int32).max)
    _check_count("relationships", relationships, nodes * (nodes - 1) // 2)
    return _numbered(nodes, random_pairs(nodes, relationships, np.random.default_rng(seed)))


@with_options
def configuration_model(degrees: Graph | Sequence[int], *, seed: Seed = DEFAULT_SEED) -> Graph:
    """A random graph with exactly these degrees, or with the nodes and degrees of a graph.

    It may have loops and parallel relationships.
    """
    random = np.random.default_rng(seed)
    if isinstance(degrees, Graph):
        built = Graph.build(degrees.nodes, *matched_stubs(degrees.degrees, random), directed=False)
        return replace(built, node_properties=degrees.node_properties)
    counts = np.asarray(degrees)
    if len(counts) and (counts.dtype.kind not in "iu" or counts.min() < 0 or counts.sum() % 2):
        raise UsageError("Degrees must be whole numbers from 0 up, with an even sum.")
    return _numbered(len(counts), matched_stubs(counts.astype(np.int64), random))


def ring_lattice(nodes: int, degree: int) -> Graph:
    """Nodes on a ring, each linked to the `degree` nearest, half of them on either side.

    >>> ring_lattice(10, 4).relationship_count
    20
    """
    _check_ring(nodes, degree)
    sources = np.repeat(np.arange(nodes), degree // 2)
    return _numbered(nodes, (sources, (sources + np.tile(np.arange(1, degree // 2 + 1), nodes)) % nodes))


@with_options
def watts_strogatz(
    nodes: int, degree: int, *, rewiring: Probability = 0.1, seed: Seed = DEFAULT_SEED
) -> Graph:
    """A ring lattice in which each relationship is moved at random, with the chance `rewiring`."""
    import igraph

    _check_ring(nodes, degree)
    with seeded_igraph(seed):
        # igraph moves each of the two ends with the chance that it is given.
        network = igraph.Graph.Watts_Strogatz(1, nodes, degree // 2, 1 - (1 - rewiring) ** 0.5)
    pairs = np.array(network.get_edgelist(), np.int64).reshape(-1, 2)
    return _numbered(nodes, (pairs[:, 0], pairs[:, 1]))


def random_pairs(nodes: int, count: int, random: np.random.Generator) -> Ends:
    """Distinct pairs of distinct nodes."""
    # Going round a ring, every pair is a node and a gap of at most half the way.
    gaps, sources = np.divmod(random.choice(nodes * (nodes - 1) // 2, count, replace=False), max(nodes, 1))
    return sources.astype(np.int32), ((sources + gaps + 1) % max(nodes, 1)).astype(np.int32)


def matched_stubs(degrees: Integers, random: np.random.Generator) -> Ends:
    stubs = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    random.shuffle(stubs)
    return stubs[: len(stubs) // 2], stubs[len(stubs) // 2 :]


def _numbered(nodes: int, ends: Ends) -> Graph:
    return Graph.build(pl.DataFrame({"key": np.arange(nodes)}).cast(pl.String), *ends, directed=False)


def _check_count(name: str, count: int, most: int) -> None:
    if not isinstance(count, int | np.integer) or not 0 <= count <= most:
        raise UsageError(f"{name} must be a whole number from 0 to {most:,}, got {count!r}.")


def _check_ring(nodes: int, degree: int) -> None:
    _check_count("nodes", nodes, np.iinfo(np.int32).max)
    if not isinstance(degree, int | np.integer) or degree % 2 or not 0 < degree < nodes:
        raise UsageError(f"degree must be even, above 0 and below the number of nodes, got {degree!r}.")
