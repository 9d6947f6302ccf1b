"""The nodes that short random walks reach most."""

import numpy as np
from scipy.sparse import csr_array

from kgx.algorithms.views import entry_rows, kept_entries
from kgx.core.parallel import spans
from kgx.models.gnn.arrays import Rows
from kgx.models.kge.triples import ranges

_WALKS_AT_ONCE = 2_000_000


def step(matrix: csr_array, nodes: Rows, random: np.random.Generator) -> Rows:
    """A column at random from each of these rows, none of which may be empty."""
    starts = matrix.indptr[nodes]
    places = starts + (random.random(len(nodes)) * (matrix.indptr[nodes + 1] - starts)).astype(np.int64)
    return np.asarray(matrix.indices[places].astype(np.int64))


def most_visited(
    there: csr_array, back: csr_array, *, walks: int, laps: int, most: int, random: np.random.Generator
) -> csr_array:
    """How often the walks from each row end a lap on each other row, for the `most` that it visits most.

    A lap is a step along `there` and one along `back`, its transpose.
    """
    from scipy.sparse import vstack

    count, parts = there.shape[0], []
    for first, last in spans(count, max(1, _WALKS_AT_ONCE // (walks * laps))):
        origins = np.repeat(first + np.flatnonzero(np.diff(there.indptr[first : last + 1])), walks)
        ends = [origins]
        for _ in range(laps):
            ends.append(step(back, step(there, ends[-1], random), random))
        rows, columns = np.tile(origins, laps), np.concatenate(ends[1:])
        others = rows != columns
        places = rows[others] - first, columns[others]
        parts.append(
            largest(csr_array((np.ones(others.sum(), np.float32), places), (last - first, count)), most)
        )
    return vstack(parts, format="csr")


def largest(matrix: csr_array, most: int) -> csr_array:
    """The largest entries of each row."""
    return kept_entries(matrix, row_ranks(matrix) < most)


def row_ranks(matrix: csr_array) -> Rows:
    """Each entry's place in its row, from 0 for the largest."""
    counts, ranks = np.diff(matrix.indptr), np.empty(matrix.nnz, np.int64)
    ranks[np.lexsort([-matrix.data, entry_rows(matrix)])] = ranges(np.zeros_like(counts), counts)
    return ranks
