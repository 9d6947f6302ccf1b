"""Step laws over nodes: DeepWalk's, node2vec's and metapath2vec's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_array, csr_array

from kgx.algorithms.walks.sampling import Choices, branch, choices, choose, uniform
from kgx.algorithms.walks.simd import hot_loop
from kgx.algorithms.walks.walker import ABREAST, END, STREAM
from kgx.core.graph import Indices

_LEAST_TRIES = 16


@dataclass(frozen=True)
class NodeSteps:
    """Steps in proportion to weight, times 1/p back to the last node and 1/q to one that it does not link to.

    Attributes:
        links: A row per state. State s stands at node s % size.
    """

    size: int
    starts: Indices
    links: Choices
    p: float = 1.0
    q: float = 1.0

    def extend(self, walks: Indices, stream: int) -> None:
        if self.p == self.q == 1:
            _first_order(self.links, walks, stream)
        else:
            _second_order(self.links, 1 / self.p, 1 / self.q, walks, stream)
        if len(self.links.starts) - 1 > self.size:
            np.remainder(walks, self.size, out=walks, where=walks != END)


def node_steps(adjacency: csr_array, p: float = 1.0, q: float = 1.0) -> NodeSteps:
    links = choices(adjacency)
    return NodeSteps(adjacency.shape[0], _with_links(links, adjacency.shape[0]), links, p, q)


def metapath_steps(metapaths: Sequence[Sequence[csr_array]]) -> NodeSteps:
    """Walks that keep to one cycle of adjacency matrices each. A state is a node at one place of one cycle."""
    size, places = metapaths[0][0].shape[0], sum(len(hops) for hops in metapaths)
    blocks: list[list[csr_array | None]] = [[None] * places for _ in range(places)]
    first = 0
    for hops in metapaths:
        for place, hop in enumerate(hops):
            blocks[first + place][first + (place + 1) % len(hops)] = hop
        first += len(hops)
    links = choices(block_array(blocks, format="csr"))
    # Walks start at every place, so that nodes which are only passed through get their share too.
    return NodeSteps(size, _with_links(links, size * places), links)


def _with_links(links: Choices, states: int) -> Indices:
    return np.flatnonzero(np.diff(links.starts[: states + 1])).astype(np.int32)


@hot_loop
def _first_order(links: Choices, walks: Indices, stream: int) -> None:
    for first in range(0, len(walks), ABREAST):
        for step in range(1, walks.shape[1]):
            for walk in range(first, min(first + ABREAST, len(walks))):
                node = walks[walk, step - 1]
                if node != END and links.starts[node] < links.starts[node + 1]:
                    walks[walk, step] = choose(links, node, uniform(stream + walk * STREAM + step))


@hot_loop
def _entry(links: Choices, row: int, column: int) -> int:
    """Where a link is stored, or -1. The search has no branch to mispredict."""
    low, size = links.starts[row], links.starts[row + 1] - links.starts[row]
    while size > 1:
        half = size >> 1
        low += half * (links.columns[np.uint64(low + half)] <= column)
        size -= half
    return low if size and links.columns[low] == column else -1


@hot_loop
def _share(links: Choices, row: int, entry: int) -> float:
    if not len(links.ends):
        return 1 / (links.starts[row + 1] - links.starts[row])  # type: ignore[no-any-return]
    return links.ends[entry] - (links.ends[entry - 1] if entry > links.starts[row] else 0.0)  # type: ignore[no-any-return]


@hot_loop
def _scan(links: Choices, back: float, away: float, last: int, node: int, counter: int) -> int:
    """One exact draw, at the cost of the node's degree."""
    total, chosen = 0.0, END
    for entry in range(links.starts[node], links.starts[node + 1]):
        other = links.columns[entry]
        bias = back if other == last else 1.0 if _entry(links, last, other) >= 0 else away
        weight = bias * _share(links, node, entry)
        total += weight
        if uniform(counter + entry) * total < weight:
            chosen = other
    return chosen


@hot_loop
def _second_order(links: Choices, back: float, away: float, walks: Indices, stream: int) -> None:
    """Rejection sampling as in KnightKing (Yang et al., 2019), which needs no table for each pair of links."""
    low, high = min(1.0, away), max(1.0, away)
    for walk in range(len(walks)):
        counter = stream + walk * STREAM
        last, node = END, walks[walk, 0]
        for step in range(1, walks.shape[1]):
            degree = links.starts[node + 1] - links.starts[node]
            if not degree:
                break
            # A likely return is drawn apart, or it would raise the bar for every other link.
            entry = _entry(links, node, last) if back > high else -1
            area = high + ((back - high) * _share(links, node, entry) if entry >= 0 else 0.0)
            for _ in range(_LEAST_TRIES + degree):
                counter += 2
                height = uniform(counter) * area
                other = last if height >= high else choose(links, node, uniform(counter + 1))
                if last == END or (other == last and (back > high or height < back)):
                    break
                if other != last and (height < low or (_entry(links, last, other) >= 0) == (away < 1)):
                    break
            else:
                other = _scan(links, back, away, last, node, branch(counter))
            walks[walk, step] = other
            last, node = node, other
