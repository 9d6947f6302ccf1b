"""Closeness by the neighbours that two nodes share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgx.algorithms.compiled import kernel, signed
from kgx.algorithms.limits import check_time
from kgx.algorithms.similarity.closest import Best, Closest, offer
from kgx.algorithms.structure.triangles import pair_triangles
from kgx.algorithms.views import (
    Direction,
    Floats,
    Integers,
    Nodes,
    loopless,
    opposite,
    oriented,
    ratio,
    simple,
    simple_pairs,
    unsigned,
)
from kgx.core.graph import Graph
from kgx.core.options import Count
from kgx.core.parallel import thread_count
from kgx.core.registry import algorithm
from kgx.core.results import Pairs

SECONDS_PER_STEP = 5e-9
STEPS_PER_CALL = 50_000_000


@dataclass(frozen=True)
class Sharing(Closest):
    """Which neighbours count.

    Attributes:
        direction: Compare the nodes that two nodes point to, those that point to them, or all their
            neighbours.
        max_degree: Do not count a shared neighbour that has more neighbours than this. Hubs take most of the
            time.
    """

    direction: Direction = "both"
    max_degree: Count | None = None


@algorithm
def common_neighbours(graph: Graph, *, sharing: Sharing = Sharing()) -> Pairs:
    """Pair each node with those that share the most neighbours with it.

    Ignores loops, weights and parallel relationships.

    >>> common_neighbours(Graph.from_pairs(["ax", "ay", "bx", "by"]), seeds=["a"]).to_dict()
    {('a', 'b'): 2.0}
    """
    return _closest(graph, sharing)


@algorithm
def jaccard(graph: Graph, *, sharing: Sharing = Sharing()) -> Pairs:
    """Pair each node with those whose shared neighbours are the largest share of all neighbours of the two.

    Ignores loops, weights and parallel relationships.
    """
    return _closest(graph, sharing, over_union=True)


@algorithm
def adamic_adar(graph: Graph, *, sharing: Sharing = Sharing()) -> Pairs:
    """Pair nodes by shared neighbours, each counting 1 / log(its degree) (Adamic and Adar, 2003).

    Ignores loops, weights and parallel relationships.
    """
    return _closest(graph, sharing, favour_rare=True)


@algorithm
def neighbourhood_overlap(graph: Graph, *, k: Count | None = None, seeds: Sequence[str] = ()) -> Pairs:
    """Score linked nodes by their shared neighbours over all their neighbours, the two themselves left out.

    It measures the strength of a tie, and is 0 for a local bridge. Two nodes with no other neighbour have no
    score. Ignores direction, loops, weights and parallel relationships.

    Args:
        k: The most pairs for each node. By default 10.
        seeds: The key or name of a node whose ties are wanted. By default all.
    """
    closest = Closest(k, seeds)
    best = closest.empty(graph)
    _offer_overlaps(graph, best)
    return closest.pairs(graph, best)


def _offer_overlaps(graph: Graph, best: Best) -> None:
    first, second, _ = simple_pairs(graph)
    shared, degrees = pair_triangles(graph), np.diff(simple(graph).indptr)
    scores = ratio(shared, degrees[first] + degrees[second] - 2 - shared)
    rows = np.full(graph.node_count, -1)
    rows[best.heads] = np.arange(len(best.heads))
    for heads, tails in ((second, first), (first, second)):
        _offer_all(best, rows[heads], tails, scores)


def _closest(graph: Graph, sharing: Sharing, *, over_union: bool = False, favour_rare: bool = False) -> Pairs:
    best = sharing.empty(graph)
    out, back = (
        unsigned(loopless(oriented(graph, way))) for way in (sharing.direction, opposite(sharing.direction))
    )
    degrees = np.diff(back[0]).astype(float)
    counted = (degrees > 1) & (degrees <= (sharing.max_degree or np.inf))
    worth = ratio(counted, np.log(np.maximum(degrees, 1)) if favour_rare else 1, 0)
    steps = np.diff(np.concatenate([[0], (degrees * counted)[out[1]].cumsum()])[out[0]])[best.heads].sum()
    remedy = "Leave out hubs, as with --max-degree 1000, or give seeds."
    check_time(
        "Comparing all nodes that share a neighbour", SECONDS_PER_STEP * steps / thread_count(), remedy
    )
    best.fill(
        lambda part: _two_hops(part, *out, *back, worth, over_union),
        STEPS_PER_CALL * len(best.heads) / (steps + 1),
    )
    return sharing.pairs(graph, best)


@kernel
def _offer_all(best: Best, rows: Integers, tails: Integers, scores: Floats) -> None:
    lowest = best.scores[:, -1]
    for pair in range(len(rows)):
        if rows[pair] >= 0 and scores[pair] >= lowest[rows[pair]]:
            offer(best, rows[pair], signed(tails[pair]), scores[pair])


@kernel
def _two_hops(
    best: Best,
    starts: Nodes,
    ends: Nodes,
    back_starts: Nodes,
    back_ends: Nodes,
    worth: Floats,
    over_union: bool,
) -> None:
    shared, met = np.zeros(len(worth), np.float64), np.empty(len(worth) + 1, np.uint32)
    for row in range(len(best.heads)):
        head, count = best.heads[row], 0
        for entry in range(starts[head], starts[head + 1]):
            middle = ends[entry]
            amount = worth[middle]
            if amount > 0:
                for onward in range(back_starts[middle], back_starts[middle + 1]):
                    tail = back_ends[onward]
                    met[np.uint32(count)] = tail
                    count += shared[tail] == 0
                    shared[tail] += amount
        degree, lowest = float(starts[head + 1] - starts[head]), 0.0
        for place in range(count):
            tail = met[place]
            score, shared[tail] = shared[tail], 0
            if over_union:
                score /= degree + float(starts[tail + 1] - starts[tail]) - score
            if score >= lowest:
                lowest = offer(best, row, signed(tail), score)
