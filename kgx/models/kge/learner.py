"""One epoch of link prediction, for any formula, loss and encoder."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from kgx.core.graph import TRAIN
from kgx.models.kge.batches import Batch, Batches, corruption_shares, symmetric_relations
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.kernels import aligned, make_queries, pass_back
from kgx.models.kge.losses import Loss
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import Elementwise, Scorer
from kgx.models.kge.splits import Split
from kgx.models.kge.tables import Encoder, Table
from kgx.models.kge.together import chosen_gang, epoch_together
from kgx.models.kge.triples import Size, Triples, run_starts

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
        self.loss = Loss(
            recipe.loss, scorer.metric, recipe.margin, recipe.penalty, recipe.pressure, recipe.draws
        )
        self._batches: Batches | None = None

    def use(self, triples: Triples, seed: int, weight: float = 1.0) -> None:
        # The old index goes first, since two of a large graph's take much memory.
        self.drop_triples()
        weights = np.full(2 * self.size.relations, weight, np.float32)
        if self.recipe.sampler == "bernoulli":
            weights *= 2 * corruption_shares(triples, self.size)
        # Only the softmax corrects for negatives that are not uniform.
        popularity = self.recipe.popularity if self.recipe.loss == "softmax" else 0.0
        # Such a model does best to rank the query's own entity first, and the answer second.
        lenient = None if self.scorer.expresses_symmetry else symmetric_relations(triples, self.size)
        self._batches = Batches(
            triples, self.size, weights, self.recipe.merge, seed, popularity=popularity, lenient=lenient
        )
        self.entities.use(triples)

    def drop_triples(self) -> None:
        self._batches = None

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
        if gang := chosen_gang():
            return epoch_together(gang, self, random, pace)
        return mean_loss(((self, batch) for batch in self.batches(random)), pace)

    def step(self, batch: Batch, pace: float) -> Tensor:
        table, scorer = self.entities, self.scorer
        if isinstance(table, Table) and isinstance(scorer, Elementwise) and self.loss.fuses(table.values):
            return self._fused_step(batch, pace, table, scorer)
        rows, local = batch.renumbered()
        (vectors,) = self.entities.encode(batch, [rows])
        own = vectors.index_select(0, torch.from_numpy(local.entities).to(vectors.device, non_blocking=True))
        if self.scorer.by_relation:
            distinct, counts = np.unique(batch.relations, return_counts=True)
            relations = self.relations.take(distinct)
            runs = zip(own.split(counts.tolist()), relations.split(1), strict=True)
            queries = torch.cat([self.scorer.query(*run) for run in runs])
        else:
            relations = self.relations.take(batch.relations)
            queries = self.scorer.query(own, relations)
        loss = self.loss(local, queries, self.scorer.project(vectors, relations))
        loss.backward()
        self.entities.step(pace)
        self.relations.step(pace)
        return loss.detach()

    def _fused_step(self, batch: Batch, pace: float, table: Table, scorer: Elementwise) -> Tensor:
        """The same, on the table's own rows, with autograd only for the few relations."""
        firsts = run_starts(batch.relations)
        operands = scorer.operands(self.relations.take(batch.relations[firsts]))
        values, shape = table.values.numpy(), (len(batch.entities), self.recipe.dim)
        formula = scorer.operation, values, batch.entities, operands.detach().numpy(), np.cumsum(firsts) - 1
        queries, of_entities, of_operands = aligned(*shape), aligned(*shape), torch.zeros_like(operands)
        make_queries(*formula, queries)
        contrast = self.loss.contrast(batch, queries, values)
        pass_back(*formula, contrast.query_gradients, of_entities, of_operands.numpy())
        for rows, gradients in contrast.row_gradients(of_entities):
            table.update(rows, torch.from_numpy(gradients), table.rate * pace)
        # Given a gradient, `backward` would import SymPy, which takes longer than a small graph's training.
        operands.flatten().dot(of_operands.flatten()).backward()
        self.relations.step(pace)
        return torch.tensor(contrast.loss)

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
        values = torch.from_numpy(aligned(size.entities, recipe.dim))
        values.normal_(0, recipe.initial_scale, generator=random)
        entities = Table(values.to(device), recipe.learning_rate, by_row=recipe.by_row)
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
