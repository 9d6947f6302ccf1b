"""One epoch of link prediction, for any formula, loss and encoder."""

import numpy as np
import torch
from torch import Tensor

from kgx.models.kge.batches import Batch, Batches
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.losses import Loss
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.tables import Encoder, Table
from kgx.models.kge.triples import Size, Triples

# A small graph gets smaller batches, so that an epoch still has this many steps.
_FEWEST_STEPS = 16
_SMALLEST_BATCH = 64


class LinkLearner:
    """Trains the entities' encoder and the relations' table on the triples that it was last told to `use`."""

    def __init__(
        self, scorer: Scorer, entities: Encoder, relations: Table, size: Size, recipe: Recipe
    ) -> None:
        self.scorer, self.entities, self.relations = scorer, entities, relations
        self.size, self.recipe = size, recipe
        stand_for = max(1.0, size.entities / recipe.negatives)
        self.loss = Loss(recipe.loss, scorer.metric, recipe.margin, recipe.penalty, stand_for)
        self._batches: Batches | None = None

    def use(self, triples: Triples, seed: int) -> None:
        # The old index goes first, since two of a large graph's take much memory.
        self._batches = None
        bernoulli = self.recipe.sampler == "bernoulli"
        self._batches = Batches(triples, self.size, merge=self.recipe.merge, bernoulli=bernoulli, seed=seed)
        self.entities.use(triples)

    @property
    def query_count(self) -> int:
        return self._batches.query_count if self._batches else 0

    def epoch(self, random: np.random.Generator, pace: float) -> float:
        assert self._batches, "use() comes first"
        batch_size = min(self.recipe.batch_size, max(_SMALLEST_BATCH, self.query_count // _FEWEST_STEPS))
        total, answers = torch.zeros((), device=self.relations.values.device), 0
        for batch in self._batches.shuffled(
            random, batch_size, self.recipe.negatives, by_relation=self.scorer.by_relation
        ):
            total += self.step(batch, pace)
            answers += len(batch.answers)
        return float(total) / answers

    def step(self, batch: Batch, pace: float) -> Tensor:
        own, answers, negatives = self.entities.encode(
            batch, [batch.entities, batch.answers, batch.negatives]
        )
        relations = self.relations.take(batch.relations[:1] if self.scorer.by_relation else batch.relations)
        candidates = (self.scorer.project(each, relations) for each in (own, answers, negatives))
        loss = self.loss(batch, self.scorer.query(own, relations), *candidates)
        loss.backward()
        self.entities.step(pace)
        self.relations.step(pace)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        parts = {"entities": self.entities.state(), "relations": self.relations.state()}
        return {f"{part}/{name}": tensor for part, state in parts.items() for name, tensor in state.items()}

    def embedding(self) -> Embedding:
        return Embedding(self.scorer, self.entities.matrix(), self.relations.values)
