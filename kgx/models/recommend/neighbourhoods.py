"""Collaborative filtering by each item's nearest items."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, vstack

from kgx.algorithms.views import entry_rows, kept_entries, positive
from kgx.core import progress
from kgx.core.parallel import map_threads
from kgx.models.gnn.visits import largest
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.least_squares import fit_ratings
from kgx.models.recommend.rankers import NeighbourRatings, Neighbours, unit

_PAIRS_AT_ONCE = 4_000_000
# A correlation among this many users counts half.
_SHRINKAGE = 100
_DAMPING = 0.2


def cosine_neighbours(data: Interactions, most: int) -> Neighbours:
    """By the cosine between the sets of users who like two items."""
    items = unit(data.likes.T.tocsr())
    turned = csr_array(items.T)
    return Neighbours(_nearest(data.likes, lambda rows: items[rows] @ turned, most))


def pearson_ratings(data: Interactions, most: int) -> NeighbourRatings:
    """By the Pearson correlation of what the biases miss, among the users who rated both items (Koren, 2010)."""
    biases, (rated, ratings) = fit_ratings(data, 0, 5, 1.0, 0), data.rated()
    missed = ratings - biases.ratings(rated.users, rated.items)
    # A residual of 0 must still count as a rating.
    residuals = rated.matrix(np.where(missed == 0, 1e-9, missed))
    squares, ones = residuals * residuals, rated.seen
    by_item = [each.T.tocsr() for each in (residuals, squares, ones)]

    def correlations(rows: slice) -> csr_array:
        own, own_squares, own_ones = (each[rows] for each in by_item)
        scales = ((own_squares @ ones).sqrt() * (own_ones @ squares).sqrt()).power(-1)
        trust = own_ones @ ones
        trust.data = (trust.data - 1) / (trust.data - 1 + _SHRINKAGE)
        return (own @ residuals) * scales * trust

    return NeighbourRatings(
        **vars(biases), similarities=_nearest(ones, correlations, most), residuals=residuals, damping=_DAMPING
    )


def _nearest(by_user: csr_array, similarities: Callable[[slice], csr_array], most: int) -> csr_array:
    """Each item's largest positive similarities to others, worked out for some items at a time."""
    count = by_user.shape[1]
    pairs = np.minimum(by_user.T @ np.diff(by_user.indptr).astype(np.float64), count).cumsum()
    cuts = np.unique(
        [0, *np.searchsorted(pairs, np.arange(_PAIRS_AT_ONCE, pairs[-1], _PAIRS_AT_ONCE)), count]
    )

    with progress.task("Comparing items", count) as task:

        def work(number: int) -> csr_array:
            block = positive(similarities(slice(cuts[number], cuts[number + 1])))
            task.advance(block.shape[0])
            return largest(kept_entries(block, block.indices != entry_rows(block) + cuts[number]), most)

        nearest = vstack(list(map_threads(work, range(len(cuts) - 1))), format="csr", dtype=np.float32)
    nearest.sort_indices()
    return nearest
