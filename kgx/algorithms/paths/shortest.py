"""Shortest paths and ego networks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kgx.algorithms.paths.lengths import Length, length_matrix, relationship_lengths
from kgx.algorithms.paths.search import breadth_first
from kgx.algorithms.views import (
    Direction,
    Floats,
    Integers,
    figure,
    loopless,
    oriented,
    ratio,
    seed_rows,
    simple,
    unsigned,
)
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import Count
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues


@algorithm
def shortest_paths(
    graph: Graph,
    *,
    seeds: Sequence[str] = (),
    to: str | None = None,
    direction: Direction = "out",
    length: Length | None = None,
) -> NodeValues:
    """Measure each node's distance from the nearest seed, or list a shortest path to one node.

    The `score` is the distance, and is absent for a node that cannot be reached. Of parallel relationships
    the shortest counts.

    Args:
        seeds: The key or name of a node to start from.
        to: The key or name of a node. The table then lists one path to it, with the type of each step as
            `via`.
        direction: Which way to follow relationships.
        length: A relationship's length: its weight, 1 / weight, or one hop. By default its weight, and for a
            metapath the inverse.

    >>> shortest_paths(Graph.from_pairs(["ab", "bc", "cd", "bd"]), seeds=["a"], to="d").top()
    ['a', 'b', 'd']
    """
    rows, followed = seed_rows(graph, seeds), oriented(graph, direction)
    lengths = relationship_lengths(graph, length, allow_zero=True)
    if lengths is None:
        hops, previous, _ = breadth_first(*unsigned(loopless(followed)), rows, graph.node_count)
        reached, scores = hops >= 0, pl.Series(hops, dtype=pl.Int64)
    else:
        from scipy.sparse.csgraph import dijkstra

        matrix = length_matrix(followed, lengths)
        distances, previous, _ = dijkstra(matrix, indices=rows, min_only=True, return_predecessors=True)
        reached, scores = np.isfinite(distances), pl.Series(distances)
    if to is None:
        scores = scores.set(pl.Series(~reached), None)
        return NodeValues(
            graph, scores, ascending=True, summary={"reached": int(reached.sum()), "furthest": scores.max()}
        )

    path = [int(graph.node_rows([to])[0])]
    if not reached[path[0]]:
        remedy = (
            "Set direction to both to ignore direction."
            if followed.directed
            else "It is in another component."
        )
        raise KgxError(f"No path leads from the seeds to {to!r}. {remedy}")
    while previous[path[-1]] >= 0:
        path.append(int(previous[path[-1]]))
    nodes = np.array(path[::-1])
    return NodeValues(
        graph,
        {"score": scores.gather(nodes), "via": _types_along(followed, nodes, lengths)},
        rows=nodes,
        ascending=True,
        summary={"distance": scores[path[0]], "hops": len(path) - 1},
    )


def _types_along(graph: Graph, path: Integers, lengths: Floats | None) -> pl.Series:
    """For each node of a path, the type of the shortest relationship by which the path reaches it."""
    places = np.full(graph.node_count, -2)
    places[path] = np.arange(len(path))
    starts, ends = places[graph.sources], places[graph.targets]
    rows = np.flatnonzero((ends - starts if graph.directed else abs(ends - starts)) == 1)
    rows = rows if lengths is None else rows[np.argsort(lengths[rows], kind="stable")]
    firsts = np.unique(np.maximum(starts, ends)[rows], return_index=True)[1]
    return pl.Series([None, *(graph.type_names[each] for each in graph.types[rows[firsts]])], dtype=pl.String)


@algorithm
def ego_network(
    graph: Graph, *, seeds: Sequence[str] = (), radius: Count = 1, direction: Direction = "both"
) -> NodeValues:
    """List the nodes within a few hops of the seeds, with the hops as their `score`.

    The summary counts the relationships among them, and gives the share of their pairs that are linked.
    Ignores weights.

    Args:
        seeds: The key or name of a node at the centre.
        radius: The most hops.
        direction: Which way to follow relationships.
    """
    rows, matrix = seed_rows(graph, seeds), loopless(oriented(graph, direction))
    hops = breadth_first(*unsigned(matrix), rows, min(radius, graph.node_count))[0]
    inside = np.flatnonzero(hops >= 0)
    linked = (hops[simple(graph)[inside].indices] >= 0).sum()
    summary = {
        "nodes": len(inside),
        "relationships": int(((hops >= 0)[graph.sources] & (hops >= 0)[graph.targets]).sum()),
        "density": figure(ratio(linked, len(inside) * (len(inside) - 1))),
    }
    return NodeValues(graph, hops[inside].astype(np.int64), rows=inside, ascending=True, summary=summary)
