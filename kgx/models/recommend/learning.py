"""Early stopping for the recommenders that learn by gradients."""

from typing import Protocol

from kgx.models.gnn.descent import further
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.pipeline import FEWEST_HELD_OUT, VALIDATION_SHARE, Learned
from kgx.models.recommend.rankers import Ranker
from kgx.models.recommend.ranking import CUT, ndcg
from kgx.models.training import Learner, Schedule, fit, learning_curve


class RankLearner(Learner, Protocol):
    def use(self, data: Interactions) -> None:
        """Learn from these from now on."""

    def ranker(self) -> Ranker:
        """What it has learned so far."""


def learn_to_rank(learner: RankLearner, data: Interactions, epochs: int, seed: int) -> Learned:
    """Train until NDCG on a part of the data stops rising, and then a little on all of it."""
    charts, last = [], Schedule(epochs)
    if VALIDATION_SHARE * data.liked.sum() >= FEWEST_HELD_OUT:
        train, valid = data.held_out(VALIDATION_SHARE, seed)
        learner.use(train)
        schedule = Schedule(epochs, check_every=2, slowdown=0.7, tolerance=0.002)
        history = fit(learner, schedule, seed=seed, validate=lambda: ndcg(learner.ranker(), train, valid))
        charts, last = learning_curve(history, f"ndcg_at_{CUT}"), further(history)
    learner.use(data)
    fit(learner, last, seed=seed, description="Fitting on all interactions")
    return Learned(learner.ranker(), charts=charts)
