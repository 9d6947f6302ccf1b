"""A quick ComplEx model of some facts, whose scores are a further opinion on triples."""

from dataclasses import replace

import numpy as np
import polars as pl

from kgx.curation.finding.ballot import Floats
from kgx.curation.finding.facts import Facts
from kgx.models.kge.learner import new_learner
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import ComplEx
from kgx.models.kge.triples import Size, Triples, both_ways
from kgx.models.training import Schedule, choose_device, fit

MODEL_NAME = "complex"

THOROUGH = Recipe(dim=128, epochs=20, negatives=512, penalty=0.03)
# Telling stored triples from random ones takes less than ranking the likeliest of the missing.
QUICK = replace(THOROUGH, epochs=10, learning_rate=0.2, negatives=256, popularity=0.6, draws=6)
# A graph with more triples than this gets fewer epochs in proportion, down to a tenth.
_MANY_TRIPLES = 50_000
# What a question without known answers counts as having.
_UNKNOWN_ANSWERS = 0.3


class Opinion:
    """Trains on being made."""

    def __init__(self, facts: Facts, seed: int, recipe: Recipe = THOROUGH) -> None:
        self._size = Size(facts.node_count, len(facts.relations))
        device = choose_device("cpu")
        learner = new_learner(ComplEx(), self._size, recipe, device, seed)
        learner.use(facts.triples, seed)
        epochs = int(recipe.epochs * np.clip(_MANY_TRIPLES / len(facts.triples), 0.1, 1))
        fit(learner, Schedule(epochs), seed=seed, description="Learning vectors")
        self._embedding = learner.embedding()
        self._known = self._scored(facts.triples)

    def _scored(self, triples: Triples) -> pl.DataFrame:
        entities, relations, answers = both_ways(triples, self._size).T
        scores = self._embedding.score_answers(entities, relations, answers)
        return pl.DataFrame({"entity": entities, "relation": relations, "score": scores})

    def scores(self, triples: Triples) -> Floats:
        """(triples, 4): the score of each tail as an answer and of each head; then those beside known answers'.

        Scores compare only within a question, so the mean of its known answers' is taken off. For a question that
        has none, it is the relation's mean.
        """
        scored = self._scored(triples)
        for name, keys in (("own", ["entity", "relation"]), ("usual", ["relation"])):
            means = self._known.group_by(keys).agg(pl.mean("score").round(3).alias(name))
            scored = scored.join(means, on=keys, how="left", maintain_order="left")
        columns = scored.select("score", relative=pl.col("score") - pl.coalesce("own", "usual", 0))
        return np.concatenate(
            [each.to_numpy().reshape(2, -1).T for each in columns], axis=1, dtype=np.float32
        )

    def chances(self, triples: Triples) -> Floats:
        """The log of each triple's share of its two questions, beside an even share for each known answer.

        The share is a softmax over the known answers and the given ones, which stand for all likely answers.
        """
        question, weight = ["entity", "relation"], pl.col("score").cast(pl.Float64).exp()
        known = self._known.group_by(question).agg(known_weight=weight.sum(), known=pl.len())
        scored = (
            self._scored(triples).join(known, on=question, how="left", maintain_order="left").fill_null(0)
        )
        share = weight / (pl.col("known_weight") + weight.sum().over(question))
        logs = scored.select((share * (pl.col("known") + _UNKNOWN_ANSWERS)).log().round(4)).to_series()
        return np.asarray(logs.to_numpy().reshape(2, -1).sum(axis=0), np.float32)
