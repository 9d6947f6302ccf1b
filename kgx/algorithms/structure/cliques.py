"""Maximal cliques, by Bron and Kerbosch's search with a pivot, once from each node (Eppstein et al., 2010).

A clique is found from its root, the member of lowest degree. The root's neighbours of higher degree are
the candidates, and so few that a set of them is some words of bits.
"""

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.communities.numbering import Earlier, cover_result
from kgx.algorithms.compiled import ONE, ZERO, count_bits, inlined, internal, kernel, lowest_bit, signed
from kgx.algorithms.structure.triangles import upward_pairs
from kgx.algorithms.views import Integers, Nodes, simple, unsigned
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import Count
from kgx.core.parallel import map_threads, spans
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

Bits = NDArray[np.uint64]
CALLS = 128


@algorithm
def cliques(
    graph: Graph, *, min_size: Count = 3, max_cliques: Count = 1_000_000, earlier: Earlier = Earlier()
) -> Communities:
    """Find the maximal groups in which every two nodes are linked, as overlapping communities.

    Ignores direction, loops, weights and parallel relationships.

    Args:
        min_size: Leave out smaller cliques.
        max_cliques: Give up on finding more than this. Their number can grow exponentially.
    """
    lists = (*unsigned(simple(graph)), *upward_pairs(graph)[:2])
    pieces = spans(graph.node_count, graph.node_count // CALLS + 1)
    members: list[Integers] = [np.zeros(0, np.int32)]
    sizes = members.copy()
    with task("Listing cliques", len(pieces)) as bar:
        for found in map_threads(lambda span: _from_roots(*lists, *span, min_size, max_cliques), pieces):
            members.append(found[0])
            sizes.append(found[1])
            if sum(map(len, sizes)) > max_cliques:
                raise KgxError(
                    f"There are more than {max_cliques:,} maximal cliques of {min_size} nodes or more. "
                    "Raise min_size or max_cliques, or find dense regions with k-core."
                )
            bar.advance()
    lengths = np.concatenate(sizes)
    return cover_result(graph, np.concatenate(members), np.repeat(np.arange(len(lengths)), lengths), earlier)


@kernel
def _from_roots(
    starts: Nodes, ends: Nodes, up_starts: Nodes, up_ends: Nodes, first: int, last: int, least: int, most: int
) -> tuple[Integers, Integers]:
    """The members of the cliques of some roots, one clique after another, and their sizes."""
    # The first entries tell Numba the type.
    members, sizes = [np.int32(0)], [np.int32(0)]
    places = np.full(len(starts) - 1, -1, np.int32)
    for root in range(first, last):
        later = up_ends[up_starts[root] : up_starts[root + 1]]
        if len(later) + 1 >= least:
            links = _links(ends[starts[root] : starts[root + 1]], later, up_starts, up_ends, places)
            _search(root, later, links, least, most + 1, members, sizes)
    return np.array(members)[1:], np.array(sizes)[1:]


@internal
def _links(neighbours: Nodes, later: Nodes, up_starts: Nodes, up_ends: Nodes, places: Integers) -> Bits:
    """For each of the `later` neighbours and then each other one, the set of the later ones that it is linked to."""
    links = np.zeros((len(neighbours), len(later) // 64 + 1), np.uint64)
    spare_row = len(later)
    for place in range(len(later)):
        places[later[place]] = place
    for node in neighbours:
        row = signed(places[node])
        if row < 0:
            row = spare_row
            spare_row += 1
        for entry in range(up_starts[node], up_starts[node + 1]):
            other = signed(places[up_ends[entry]])
            if other >= 0:
                links[row, other // 64] |= _bit(other)
                if row < len(later):
                    links[other, row // 64] |= _bit(row)
    for node in later:
        places[node] = -1
    return links


@internal
def _search(
    root: int,
    later: Nodes,
    links: Bits,
    least: int,
    most: int,
    members: list[np.int32],
    sizes: list[np.int32],
) -> None:
    """Add the root's cliques to `members` and `sizes`, until there are more than `most`."""
    depths, words = len(later) + 2, links.shape[1]
    # For each depth: what could still join, which of that is yet to be tried, and the rows of `links` that could
    # join but whose cliques are found elsewhere.
    candidates, untried = np.zeros((depths, words), np.uint64), np.zeros((depths, words), np.uint64)
    barred, barred_counts = np.empty((depths, len(links)), np.int32), np.zeros(depths, np.int64)
    path = np.full(depths, root, np.int32)
    for row in range(len(later)):
        candidates[0, row // 64] |= _bit(row)
    for row in range(len(later), len(links)):
        barred[0, barred_counts[0]] = row
        barred_counts[0] += 1

    depth, arrived = signed(0), True
    while depth >= 0 and len(sizes) <= most:
        left = _shared(candidates, depth, candidates, depth)
        if arrived and left and depth + 1 + left >= least:
            pivot = _pivot(links, candidates, depth, barred, barred_counts[depth])
            for word in range(words):
                untried[depth, word] = candidates[depth, word] & ~links[pivot, word]
        elif arrived and not left and not barred_counts[depth] and depth + 1 >= least:
            for step in range(depth + 1):
                members.append(path[step])
            sizes.append(np.int32(depth + 1))
        row = _take_first(untried, depth)
        if row < 0:
            depth, arrived = depth - 1, False
            continue
        for word in range(words):
            candidates[depth + 1, word] = candidates[depth, word] & links[row, word]
        count = 0
        for place in range(barred_counts[depth]):
            barred[depth + 1, count] = barred[depth, place]
            count += links[barred[depth, place], row // 64] & _bit(row) != ZERO
        candidates[depth, row // 64] ^= _bit(row)
        barred[depth, barred_counts[depth]] = row
        barred_counts[depth] += 1
        depth, arrived = depth + 1, True
        barred_counts[depth], path[depth] = count, later[row]


@internal
def _bit(place: int) -> np.uint64:
    return ONE << np.uint64(place % 64)


@inlined
def _shared(first: Bits, first_row: int, second: Bits, second_row: int) -> int:
    count = 0
    for word in range(first.shape[1]):
        count += count_bits(first[first_row, word] & second[second_row, word])
    return count


@inlined
def _take_first(sets: Bits, row: int) -> int:
    """Remove a set's first member and return it, or -1 if there is none."""
    for word in range(sets.shape[1]):
        bits = sets[row, word]
        if bits:
            sets[row, word] = bits & (bits - ONE)
            return 64 * word + signed(lowest_bit(bits))
    return -1


@internal
def _pivot(links: Bits, candidates: Bits, depth: int, barred: Integers, barred_count: int) -> int:
    """The barred row or candidate that is linked to most candidates. Those need not be tried."""
    best, best_count = 0, -1
    for place in range(barred_count):
        row = signed(barred[depth, place])
        count = _shared(links, row, candidates, depth)
        if count > best_count:
            best, best_count = row, count
    for word in range(links.shape[1]):
        bits = candidates[depth, word]
        while bits:
            row = 64 * word + signed(lowest_bit(bits))
            bits &= bits - ONE
            count = _shared(links, row, candidates, depth)
            if count > best_count:
                best, best_count = row, count
    return best
