"""One epoch of link prediction, for any formula, loss and encoder."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from kgx.core.graph import TRAIN
from kgx.models.kge.batches import Batch, Batches, corruption_shares
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.losses import Loss
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.splits import Split
from kgx.models.kge.tables import Encoder, Table
from kgx.models.kge.triples import Size, Triples

# Makes an encoder from the final recipe, the device and a seeded generator on the CPU.
MakeEncoder = Callable[[Recipe, torch.device, torch.Generator], Encoder]

# A small graph gets smaller batches, so that an epoch still has this many steps.
_FEWEST_STEPS = 16
_SMALLEST_BATCH = 64
_REMEMBERED_SQUARES, _LATE_REPEATS = 0.1, 3


class LinkLearner:
    """Trains the entities' encoder and the relations' table on the triples that it was last told to `use`."""

    def __init__(
        self, scorer: Scorer, entities: Encoder, relations: Table, size: Size, recipe: Recipe
    ) -> None:
        self.scorer, self.entities, self.relations = scorer, entities, relations
        self.size, self.recipe = size, recipe
        stand_for = recipe.pressure * max(1.0, size.entities / recipe.negatives)
        self.loss = Loss(recipe.loss, scorer.metric, recipe.margin, recipe.penalty, stand_for)
        self._batches: Batches | None = None

    def use(self, triples: Triples, seed: int, weight: float = 1.0) -> None:
        # The old index goes first, since two of a large graph's take much memory.
        self._batches = None
        weights = np.full(2 * self.size.relations, weight, np.float32)
        if self.recipe.sampler == "bernoulli":
            weights *= 2 * corruption_shares(triples, self.size)
        self._batches = Batches(triples, self.size, weights, self.recipe.merge, seed)
        self.entities.use(triples)

    def use_all(self, split: Split, seed: int) -> None:
        """Take in the held-out triples, so that a few more epochs fit them as well as the others."""
        if not isinstance(self.entities, Table):
            self.use(split.triples, seed)
            return
        # By now Adagrad's steps are too short to learn anything new, and the other triples have a long lead.
        self.entities.squares *= _REMEMBERED_SQUARES
        late = split.triples[split.parts != TRAIN]
        self.use(np.concatenate([split.train, *[late] * _LATE_REPEATS]), seed)

    @property
    def query_count(self) -> int:
        return self._batches.query_count if self._batches else 0

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        assert self._batches, "use() comes first"
        batch_size = min(self.recipe.batch_size, max(_SMALLEST_BATCH, self.query_count // _FEWEST_STEPS))
        relations = 1 if self.scorer.projects else self.recipe.matrices
        run_length = max(1, batch_size // relations) if self.scorer.by_relation else None
        return self._batches.shuffled(random, batch_size, self.recipe.negatives, run_length)

    def epoch(self, random: np.random.Generator, pace: float) -> float:
        return mean_loss(((self, batch) for batch in self.batches(random)), pace)

    def step(self, batch: Batch, pace: float) -> Tensor:
        rows = [batch.entities, batch.answers, batch.negatives]
        own, answers, negatives = self.entities.encode(batch, rows)
        if self.scorer.by_relation:
            distinct, counts = np.unique(batch.relations, return_counts=True)
            relations = self.relations.take(distinct)
            runs = zip(own.split(counts.tolist()), relations.split(1), strict=True)
            queries = torch.cat([self.scorer.query(*run) for run in runs])
        else:
            relations = self.relations.take(batch.relations)
            queries = self.scorer.query(own, relations)
        candidates = (self.scorer.project(each, relations) for each in (own, answers, negatives))
        loss = self.loss(batch, queries, *candidates)
        loss.backward()
        self.entities.step(pace)
        self.relations.step(pace)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        parts = {"entities": self.entities.state(), "relations": self.relations.state()}
        return {f"{part}/{name}": tensor for part, state in parts.items() for name, tensor in state.items()}

    def embedding(self) -> Embedding:
        return Embedding(self.scorer, self.entities.matrix(), self.relations.values)


def new_learner(
    scorer: Scorer,
    size: Size,
    recipe: Recipe,
    device: torch.device,
    seed: int,
    make_encoder: MakeEncoder | None = None,
) -> LinkLearner:
    random = torch.Generator().manual_seed(seed)
    if make_encoder:
        entities = make_encoder(recipe, device, random)
    else:
        values = torch.randn(size.entities, recipe.dim, generator=random).mul_(recipe.initial_scale)
        entities = Table(values.to(device), recipe.learning_rate)
    values = scorer.initial_relations(2 * size.relations, recipe.dim, random)
    relations = Table(values.to(device), recipe.learning_rate * recipe.relation_rate)
    return LinkLearner(scorer, entities, relations, size, recipe)


def mean_loss(steps: Iterable[tuple[LinkLearner, Batch]], pace: float) -> float:
    """Take the steps, and return their loss for each answer."""
    # A tensor, since reading each step's loss would make a GPU wait.
    total, answers = torch.zeros(()), 0
    for learner, batch in steps:
        total = total + learner.step(batch, pace)
        answers += len(batch.answers)
    return float(total) / answers
