"""Reverse-reachable samples: the nodes from which one random cascade would have reached a given root."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.cascades.arcs import Arcs, Links, fire
from kgx.algorithms.compiled import internal, kernel, next_uniform, stream
from kgx.algorithms.views import Floats, Nodes
from kgx.core.parallel import core_count, map_pieces, spans

CascadeModel = Literal["independent-cascade", "linear-threshold"]
# The sizes of some samples, and their members in a row, each sample's root first.
Samples = tuple[NDArray[np.uint32], Nodes]

MEMBERS_PER_CALL = 1_000_000
PILOT_SAMPLES = 1024


@dataclass(frozen=True)
class Sampler:
    """Sample i depends on the seed and on i alone. Roots take turns, in a random order."""

    links: Links
    model: CascadeModel
    seed: int

    @cached_property
    def _draw(self) -> Callable[[int, int], Samples]:
        """The kernel with its arrays, which gives the samples from a first up to a last."""
        roots = np.random.default_rng(self.seed).permutation(self.links.node_count).astype(np.uint32)
        if self.model == "independent-cascade":
            return partial(_search_back, self.links.reversed().arcs(), roots, seed=self.seed)
        starts, ends, shares = self.links.reversed().grouped()
        return partial(
            _walk_back, starts, ends, np.concatenate([[0], shares.cumsum()]), roots, seed=self.seed
        )

    @cached_property
    def mean_size(self) -> float:
        """An estimate from the first samples, and from fewer if they are large."""
        count = members = 0
        while count < PILOT_SAMPLES and members < MEMBERS_PER_CALL:
            members += len(self._draw(count, 2 * count + 4)[1])
            count = 2 * count + 4
        return members / count

    def draw(self, first: int, last: int) -> Iterator[Samples]:
        size = max(1, int(min(MEMBERS_PER_CALL / self.mean_size, (last - first) / (4 * core_count()) + 1)))
        draw, pieces = self._draw, [(first + a, first + b) for a, b in spans(last - first, size)]
        return map_pieces("influence sampling", lambda span: draw(*span), pieces)


@internal
def _with_room(members: Nodes, used: int, room: int) -> Nodes:
    grown = np.empty(2 * used + room + 1, np.uint32)
    for place in range(used):
        grown[place] = members[place]
    return grown


@kernel
def _search_back(arcs: Arcs, roots: Nodes, first: int, last: int, seed: int) -> Samples:
    node_count = len(roots)
    sizes, members = np.empty(last - first, np.uint32), np.empty(MEMBERS_PER_CALL + node_count + 1, np.uint32)
    seen, hits, used = np.zeros(node_count, np.bool_), np.empty(arcs.widest, np.uint32), 0
    for sample in range(first, last):
        if used + node_count >= len(members):
            members = _with_room(members, used, node_count)
        state, start, root = stream(seed, sample), used, roots[sample % node_count]
        members[used], seen[root] = root, True
        place, used = used, used + 1
        while place < used:
            state, hit_count = fire(arcs, members[place], state, hits)
            place += 1
            for hit in range(hit_count):
                members[used] = hits[hit]
                used += not seen[hits[hit]]
                seen[hits[hit]] = True
        for place in range(start, used):
            seen[members[place]] = False
        sizes[sample - first] = used - start
    return sizes, members[:used].copy()


@kernel
def _walk_back(
    starts: NDArray[np.uint32], ends: Nodes, running: Floats, roots: Nodes, first: int, last: int, seed: int
) -> Samples:
    """With uniform thresholds, each node listens to at most one in-neighbour (Kempe et al., 2003)."""
    node_count = len(roots)
    sizes, members = np.empty(last - first, np.uint32), np.empty(MEMBERS_PER_CALL + node_count + 1, np.uint32)
    seen, used = np.zeros(node_count, np.bool_), 0
    for sample in range(first, last):
        if used + node_count >= len(members):
            members = _with_room(members, used, node_count)
        state, start, node = stream(seed, sample), used, roots[sample % node_count]
        while not seen[node]:
            members[used], seen[node] = node, True
            used += 1
            state, uniform = next_uniform(state)
            low, high = np.int64(starts[node]), np.int64(starts[node + 1])
            point = running[low] + uniform
            if point >= running[high]:
                break
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if running[middle] <= point else (low, middle)
            node = ends[low]
        for place in range(start, used):
            seen[members[place]] = False
        sizes[sample - first] = used - start
    return sizes, members[:used].copy()
