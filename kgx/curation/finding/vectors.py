"""A quick ComplEx model of some facts, whose scores are a further opinion on triples."""

import numpy as np
import torch

from kgx.curation.finding.facts import Facts
from kgx.curation.finding.votes import Floats
from kgx.models.kge.pipeline import new_learner
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import ComplEx
from kgx.models.kge.triples import Size, Triples, both_ways
from kgx.models.training import Schedule, choose_device, fit

MODEL_NAME = "complex"

_RECIPE = Recipe(dim=64, negatives=512, penalty=0.03)
# A large graph gets fewer epochs, so that about this many triples are seen in all.
_TRIPLES_SEEN = 1_000_000
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 15


class Opinion:
    """Trains on being made."""

    def __init__(self, facts: Facts, seed: int) -> None:
        self._size = Size(facts.node_count, len(facts.relations))
        device: torch.device = choose_device("cpu")
        learner = new_learner(ComplEx(), self._size, _RECIPE, device, seed)
        learner.use(facts.triples, seed)
        epochs = int(np.clip(_TRIPLES_SEEN // len(facts.triples), _FEWEST_EPOCHS, _MOST_EPOCHS))
        fit(learner, Schedule(epochs), seed=seed, description="Learning vectors")
        self._embedding = learner.embedding()

    def scores(self, triples: Triples) -> Floats:
        """(triples, 2): the score of each tail as an answer, and of each head."""
        return self._embedding.score_answers(*both_ways(triples, self._size).T).reshape(2, -1).T
