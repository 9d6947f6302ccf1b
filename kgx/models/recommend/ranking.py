"""The best unseen items for each user, and how good those lists are."""

from collections.abc import Iterator

import numpy as np

from kgx.core.parallel import map_threads, spans
from kgx.models.gnn.arrays import Rows
from kgx.models.highest import highest
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.rankers import Floats, Ranker, Rater

CUT = 10

_SCORES_AT_ONCE = 2**21
_MOST_JUDGED_USERS = 5_000
# Popularity at this scale orders the items that score 0, and no others.
_TINY = np.float32(1e-20)


def best_of(scores: Floats, data: Interactions, k: int) -> tuple[Rows, Floats]:
    """The (rows, k) best items and their scores, best first."""
    items = highest(scores + _TINY * data.popularity, k)
    return items, np.take_along_axis(scores, items, 1)


def best_unseen(
    ranker: Ranker | None, data: Interactions, users: Rows, k: int
) -> Iterator[tuple[Rows, Rows, Floats]]:
    """Some users at a time, with their best items and scores; minus infinity where none is left.

    Without a ranker, the most popular.
    """

    def work(span: tuple[int, int]) -> tuple[Rows, Rows, Floats]:
        part = users[slice(*span)]
        scores = ranker.scores(data, part) if ranker else np.zeros((len(part), data.shape[1]), np.float32)
        scores[data.seen[part].nonzero()] = -np.inf
        # Where users are items too, nobody is recommended to themselves.
        own = np.minimum(np.searchsorted(data.item_nodes, data.user_nodes[part]), data.shape[1] - 1)
        rows = np.flatnonzero(data.item_nodes[own] == data.user_nodes[part])
        scores[rows, own[rows]] = -np.inf
        return part, *best_of(scores, data, k)

    return map_threads(work, spans(len(users), max(8, _SCORES_AT_ONCE // data.shape[1])))


def ranking_metrics(ranker: Ranker | None, train: Interactions, test: Interactions) -> dict[str, float]:
    """NDCG and recall of the held-out likes among all unseen items, averaged over users."""
    counts = np.diff(test.likes.indptr)
    users = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(counts))[:_MOST_JUDGED_USERS])
    if not len(users):
        return {}
    lists = best_unseen(ranker, train, users, CUT)
    hits = np.vstack([test.likes[part[:, None], items].toarray() for part, items, _ in lists])
    gains = 1 / np.log2(np.arange(2, CUT + 2))
    ideal = gains.cumsum()[np.minimum(counts[users], CUT) - 1]
    return {
        f"ndcg_at_{CUT}": float(np.mean(hits @ gains[: hits.shape[1]] / ideal)),
        f"recall_at_{CUT}": float(np.mean(hits.sum(axis=1) / counts[users])),
    }


def ndcg(ranker: Ranker, train: Interactions, test: Interactions) -> float:
    return ranking_metrics(ranker, train, test).get(f"ndcg_at_{CUT}", 0.0)


def rating_metrics(rater: Rater, test: Interactions) -> dict[str, float]:
    rated, ratings = test.rated()
    if not len(rated):
        return {}
    errors = (rater.ratings(rated.users, rated.items) - ratings).astype(np.float64)
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
