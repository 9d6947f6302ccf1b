"""The graph whose nodes are triples, joined when they share an entity, without its edges.

It has about sum(degree^2) / 2 edges, so it is never built. With B the incidence of triples and entities, and C
that of triples and unordered pairs of ends (loops left out), its adjacency is A = B B' - C C' - I.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.walks.simd import (
    Matrix,
    Width,
    add_scaled,
    aligned_zeros,
    hot_loop,
    load,
    store,
    width_of,
    zeros,
)
from kgx.core.graph import Graph, Indices

NONE = -1

Factors = NDArray[np.float32]


@dataclass(frozen=True)
class TripleGraph:
    """Triples by their ends and predicates.

    Attributes:
        ends: (triples, 2) entities. A loop's second is NONE.
        pairs: Equal for triples that join the same two entities. A loop's is NONE.
    """

    ends: Indices
    pairs: Indices
    predicates: Indices
    entity_count: int
    predicate_count: int

    @classmethod
    def of(cls, graph: Graph) -> "TripleGraph":
        heads, tails = graph.sources, graph.targets
        ends = np.stack([heads, np.where(heads == tails, NONE, tails)], axis=1).astype(np.int32)
        codes = np.minimum(heads, tails).astype(np.int64) * graph.node_count + np.maximum(heads, tails)
        pairs = np.where(heads == tails, NONE, np.unique(codes, return_inverse=True)[1]).astype(np.int32)
        return cls(ends, pairs, graph.types, graph.node_count, len(graph.type_names))

    @property
    def size(self) -> int:
        return len(self.ends)

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        """Each triple's number of neighbours."""
        degrees: NDArray[np.int64] = _group_sizes(self.ends).sum(axis=1) - _group_sizes(self.pairs) - 1
        return degrees

    def propagate(self, values: Matrix) -> Matrix:
        """A GCN's D^-1/2 (A + I) D^-1/2 values. It is its own transpose. Columns come in blocks of 16."""
        return self._product(self._roots, values, self._roots, with_self=True)

    def neighbour_mean(self, values: Matrix, *, transposed: bool = False) -> Matrix:
        """D^-1 A values. Of one-hot predicates, that is each triple's features."""
        left, right = self._inverses, np.ones(self.size, np.float32)
        if transposed:
            left, right = right, left
        return self._product(left, values, right, with_self=False)

    @cached_property
    def _roots(self) -> Factors:
        return ((self.degrees + 1.0) ** -0.5).astype(np.float32)

    @cached_property
    def _inverses(self) -> Factors:
        return (1 / np.maximum(self.degrees, 1)).astype(np.float32)

    @cached_property
    def _groups(self) -> Indices:
        """(triples, 3) rows of sums: both ends, and the pair if another triple shares it."""
        shared = _group_sizes(self.pairs) > 1
        numbers = np.full(self.size, NONE)
        numbers[shared] = self.entity_count + np.unique(self.pairs[shared], return_inverse=True)[1]
        return np.column_stack([self.ends, numbers]).astype(np.int32)

    def _product(self, left: Factors, values: Matrix, right: Factors, with_self: bool) -> Matrix:
        values = np.ascontiguousarray(values, np.float32)
        sums, result = aligned_zeros(self._groups.max() + 1, values.shape[1]), np.empty_like(values)
        _multiply(self._groups, left, values, right, with_self, sums, result, width_of(values))
        return result


def _group_sizes(groups: Indices) -> NDArray[np.int64]:
    counts = np.bincount(groups.ravel() - NONE)
    counts[0] = 0
    return counts[groups - NONE]


@hot_loop
def _multiply(
    groups: Indices,
    left: Factors,
    values: Matrix,
    right: Factors,
    with_self: bool,
    sums: Matrix,
    result: Matrix,
    width: Width,
) -> None:
    """result = diag(left) (A + with_self * I) diag(right) values."""
    for triple in range(len(groups)):
        row = load(values, triple, width)
        for column in range(3):
            group = groups[triple, column]
            if group != NONE:
                store(sums, group, add_scaled(load(sums, group, width), right[triple], row))
    for triple in range(len(groups)):
        first, second, pair = groups[triple, 0], groups[triple, 1], groups[triple, 2]
        # A triple alone in its pair is that pair's sum.
        surplus = np.float32((second != NONE and pair == NONE) + (not with_self))
        total = add_scaled(load(sums, first, width), -surplus * right[triple], load(values, triple, width))
        if second != NONE:
            total = add_scaled(total, np.float32(1), load(sums, second, width))
        if pair != NONE:
            total = add_scaled(total, np.float32(-1), load(sums, pair, width))
        store(result, triple, add_scaled(zeros(width), left[triple], total))
