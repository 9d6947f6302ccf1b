"""Centralities that rest on the leading eigenvector: eigenvector, Katz and HITS."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kgx.algorithms.centrality.series import sum_walks
from kgx.algorithms.views import (
    Direction,
    Floats,
    entry_rows,
    kept_entries,
    opposite,
    oriented,
    positive,
    ratio,
    seeded_igraph,
    view,
)
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Positive
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

# Eigenvectors are computed to about this many decimals. What lies beyond would only order equal nodes at random.
DECIMALS = 12
RADIUS_STEPS = 1000
RADIUS_TOLERANCE = 1e-6


@contextmanager
def _eigenproblem() -> Iterator[None]:
    import igraph

    with task("Finding the leading eigenvector"), seeded_igraph(DEFAULT_SEED), warnings.catch_warnings():
        # igraph warns of zeros and of several components, which the docstrings explain.
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            yield
        except igraph.InternalError as error:
            raise KgxError(
                "The leading eigenvector was not found, as happens on long chains. Use pagerank."
            ) from error


def _has_weight(graph: Graph) -> bool:
    return bool(graph.relationship_count if graph.weights is None else graph.weights.any())


def _scaled(vector: Floats) -> Floats:
    return np.round(ratio(np.abs(vector), np.abs(vector).max(initial=0)), DECIMALS)


@algorithm
def eigenvector(graph: Graph, *, direction: Direction = "both") -> NodeValues:
    """Score each node in proportion to the sum of its neighbours' scores (Bonacich, 1972).

    Follows weights; parallel relationships add up. The highest score is 1, and nodes outside the densest
    component get 0.

    Args:
        direction: Which of a node's relationships give it score. With in or out, only cycles and what they
            lead to score above 0, and in most knowledge graphs that is next to nothing.
    """
    followed = oriented(graph, opposite(direction))
    if not _has_weight(graph):
        return NodeValues(graph, np.full(graph.node_count, np.nan))
    if followed.directed and not spectral_radius(followed):
        raise KgxError(
            "A graph without cycles has no leading eigenvector. Set direction to both, or use katz."
        )
    with _eigenproblem():
        vector, value = followed.igraph.eigenvector_centrality(weights=graph.weights, return_eigenvalue=True)
    return NodeValues(graph, _scaled(np.array(vector)), summary={"eigenvalue": value})


@algorithm
def hits(graph: Graph) -> NodeValues:
    """Score authorities, to which good hubs point, and hubs, which point to good authorities (Kleinberg, 1999).

    The `score` is authority, and `hub` is beside it; the highest of each is 1. Follows direction and weights;
    parallel relationships add up.
    """
    authorities = np.full(graph.node_count, np.nan)
    if _has_weight(graph):
        with _eigenproblem():
            authorities = np.abs(graph.igraph.authority_score(weights=graph.weights))
    return NodeValues(graph, {"score": _scaled(authorities), "hub": _scaled(graph.adjacency @ authorities)})


@algorithm
def katz(graph: Graph, *, beta: Positive | None = None) -> NodeValues:
    """Score each node by the walks that end there, with a walk of i steps counting beta^i (Katz, 1953).

    Follows direction and weights; parallel relationships add up.

    Args:
        beta: What each step multiplies a walk by. It must be below 1 / the largest eigenvalue, and is by
            default half of that, at most 0.5.

    >>> katz(Graph.from_pairs(["ab", "bc"])).to_dict()
    {'c': 0.75, 'b': 0.5, 'a': 0.0}
    """
    beta = checked_beta(graph, beta)
    factors = np.full(graph.node_count, beta)
    scores, _ = sum_walks(graph, factors, factors @ graph.adjacency, 1e-12)
    return NodeValues(graph, scores, summary={"beta": beta})


def checked_beta(graph: Graph, beta: float | None) -> float:
    radius = spectral_radius(graph)
    if beta is not None and beta * radius >= 1 - RADIUS_TOLERANCE:
        raise UsageError(
            f"beta must be below 1 / the largest eigenvalue, which is {1 / radius:.4g}, got {beta}."
        )
    return beta or 0.5 / max(radius, 1)


@view
def spectral_radius(graph: Graph) -> float:
    """The largest eigenvalue of the adjacency matrix, by power iteration."""
    from scipy.sparse.csgraph import connected_components

    matrix = positive(graph.adjacency)
    if graph.directed:
        # Only cycles matter, and without the rest the iteration cannot be misled by long chains.
        components = connected_components(matrix, connection="strong")[1]
        matrix = kept_entries(matrix, components[entry_rows(matrix)] == components[matrix.indices])
    if not matrix.nnz:
        return 0.0
    vector, radius = np.full(graph.node_count, graph.node_count**-0.5), 0.0
    for _ in range(RADIUS_STEPS):
        product = matrix @ vector
        before, radius = radius, float(np.sqrt(np.square(product).sum()))
        if abs(radius - before) <= RADIUS_TOLERANCE / 10 * radius:
            break
        # Keeping some of the old vector ends the swing between the two sides of a bipartite graph.
        vector = product + radius / 3 * vector
        vector /= np.sqrt(np.square(vector).sum())
    return radius
