"""A recommender from start to end: judge it on held-out interactions, then fit it on all."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Bounds, Count, Probability, Seed
from kgx.core.results import Chart
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.model import Recommender
from kgx.models.recommend.rankers import FactorRatings, Ranker, Rater
from kgx.models.recommend.ranking import ranking_metrics, rating_metrics
from kgx.models.runs import check_score

Setting = TypeVar("Setting")

VALIDATION_SHARE = 0.1
# A score from fewer interactions would be noise.
FEWEST_HELD_OUT = 20


@dataclass(frozen=True)
class Trial:
    """How a recommender is judged before it is fitted on all interactions.

    Attributes:
        holdout: The share of interactions to test on. With 0 there is no score.
        folds: Average the score over so many such shares.
        min_score: Fail, and write nothing, unless NDCG at 10 reaches this.
    """

    holdout: Annotated[float, Bounds(0, 0.5)] = 0.2
    folds: Count = 1
    min_score: Probability | None = None
    seed: Seed = DEFAULT_SEED


@dataclass(frozen=True)
class Learned:
    ranker: Ranker
    rater: Rater | None = None
    charts: Sequence[Chart] = ()


def train_recommender(
    graph: Graph, data: Interactions, trial: Trial, learn: Callable[[Interactions], Learned]
) -> Recommender:
    if trial.folds * trial.holdout > 1 + 1e-9:
        raise UsageError(
            f"{trial.folds} folds of {trial.holdout:g} are more than the whole. Lower --holdout."
        )
    summary: dict[str, Any] = {
        "users": data.shape[0],
        "items": data.shape[1],
        "interactions": len(data),
        "metrics": {},
    }
    started, judging = time.perf_counter(), 0.0
    if trial.holdout * data.liked.sum() >= FEWEST_HELD_OUT:
        metrics, baselines = [], []
        for fold in range(trial.folds):
            train, test = data.held_out(trial.holdout, trial.seed, fold)
            learned, trained = learn(train), time.perf_counter()
            metrics.append(_metrics(learned.ranker, learned.rater, train, test))
            baselines.append(_metrics(None, learned.rater and _mean_rating(train), train, test))
            judging += time.perf_counter() - trained
        summary |= {"metrics": _mean(metrics), "baseline": {"name": "most popular", **_mean(baselines)}}
        check_score(summary, trial.min_score)
    elif trial.min_score is not None:
        raise KgxError(
            "No interactions are held out, so the model would have no score. Leave out --min-score."
        )
    elif trial.holdout:
        progress.say("There are too few interactions to hold any out, so the model has no score.")
    judged = time.perf_counter()
    learned = learn(data)
    seconds = [judged - started - judging, time.perf_counter() - judged]
    train_seconds, refit_seconds = seconds if summary["metrics"] else seconds[::-1]
    summary |= {"train_seconds": train_seconds, "eval_seconds": judging, "refit_seconds": refit_seconds}
    return Recommender(graph, data, learned.ranker, learned.rater, summary, learned.charts)


def best_setting(
    data: Interactions,
    choices: Sequence[Setting],
    merit: Callable[[Setting, Interactions, Interactions], float],
    seed: int,
) -> Setting:
    """Go along the choices while `merit(choice, train, valid)` rises. With too little data, the first."""
    if len(choices) == 1 or VALIDATION_SHARE * len(data) < FEWEST_HELD_OUT:
        return choices[0]
    train, valid = data.held_out(VALIDATION_SHARE, seed)
    best, top = choices[0], -np.inf
    for choice in choices:
        if (score := merit(choice, train, valid)) <= top:
            break
        best, top = choice, score
    return best


def _metrics(
    ranker: Ranker | None, rater: Rater | None, train: Interactions, test: Interactions
) -> dict[str, float]:
    return ranking_metrics(ranker, train, test) | (rating_metrics(rater, test) if rater else {})


def _mean_rating(data: Interactions) -> Rater:
    ratings = data.rated()[1]
    users, items = (np.zeros((count, 1), np.float32) for count in data.shape)
    return FactorRatings(users, items, float(ratings.mean()), -np.inf, np.inf)


def _mean(folds: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([fold[name] for fold in folds if name in fold])) for name in folds[0]}
