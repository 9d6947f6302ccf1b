"""The options of link prediction, and each model's defaults for them."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Literal

from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Bounds, Count, NonNegative, Positive, Probability, Seed
from kgx.models.kge.losses import LossName

SamplerName = Literal["uniform", "bernoulli"]

_SHORTEST_MEMBER = 128


@dataclass(frozen=True)
class Training:
    """How to train. An option left out depends on the model, the preset and the size of the graph.

    Attributes:
        dim: Real numbers in each entity's vector.
        epochs: The most passes over the triples. Training stops sooner once the validation score stops rising.
        preset: "best" takes up to ten times as long, and makes vectors up to four times as long.
        learning_rate: Adagrad's rate for the entities; the relations' follows it.
        batch_size: Queries in each step.
        negatives: Entities that the queries of a step are contrasted with.
        loss: Softmax cross-entropy, margin ranking, or self-adversarial.
        margin: The margin of the margin and self-adversarial losses.
        sampler: "uniform" corrupts heads and tails alike. "bernoulli" favours the end that has fewer answers.
        penalty: The weight of the regulariser.
        holdout: The share of triples held out for validation, and again for the test; 10,000 each at most.
            With 0, train on all of them and give no score. A given split is used as it is.
        refit: Once the score is measured, go on to fit the held-out triples too.
        min_score: Fail, and write nothing, unless the test MRR reaches this.
        false_triples: A folder with `valid_negatives` and `test_negatives` files, for triple classification.
        update: Start from earlier vectors: a saved model's folder, or the node property that holds them.
        checkpoint: A file to keep the state of training in. The same command resumes from it.
        device: auto, cpu, cuda or cuda:N.
    """

    dim: Annotated[int, Bounds(2, 4096)] | None = None
    epochs: Count | None = None
    preset: Literal["default", "best"] = "default"
    learning_rate: Positive | None = None
    batch_size: Count | None = None
    negatives: Count | None = None
    loss: LossName = "softmax"
    margin: Positive | None = None
    sampler: SamplerName = "uniform"
    penalty: NonNegative | None = None
    holdout: Annotated[float, Bounds(0, 0.4)] = 0.05
    refit: bool = True
    min_score: Probability | None = None
    false_triples: Path | None = None
    update: str | Path | None = None
    checkpoint: Path | None = None
    device: str = "auto"
    seed: Seed = DEFAULT_SEED


@dataclass(frozen=True)
class Recipe:
    """Every setting of a run. Those that `Training` also has mean the same.

    Attributes:
        members: How many models of `dim` numbers are trained apart, and then joined into one.
        relation_rate: The relations' learning rate over the entities'.
        initial_scale: The deviation of the entities' first values.
        merge: The most answers that share one query.
        patience: Checks without progress before training stops.
        pressure: The weight of the negatives in the softmax. Below 1, answers that already win are left alone.
        popularity: An entity's chance of being a negative grows as its degree to this power.
        draws: How many negatives carry the gradient for an answer that loses.
        by_row: Whether an entity's numbers share one Adagrad rate. It halves the memory, but costs the models
            that score by a product about .01 of MRR.
        matrices: For a model with a matrix for each relation, the most relations in a batch.
        warm_up: For a model that starts from a simpler one, that one's epochs for each of its own.
    """

    dim: int = 256
    members: int = 1
    epochs: int = 40
    learning_rate: float = 0.1
    relation_rate: float = 1.0
    initial_scale: float = 0.01
    batch_size: int = 1024
    negatives: int = 1024
    merge: int = 16
    loss: LossName = "softmax"
    margin: float = 3.0
    sampler: SamplerName = "uniform"
    penalty: float = 0.0
    patience: int = 3
    pressure: float = 1 / 16
    popularity: float = 0.0
    draws: int = 12
    by_row: bool = True
    matrices: int = 32
    warm_up: int = 0

    def with_options(self, training: Training) -> "Recipe":
        given = {each.name: getattr(training, each.name, None) for each in fields(self)}
        recipe = replace(self, **{name: value for name, value in given.items() if value is not None})
        if training.dim is None:
            return recipe
        counts = range(1, min(self.members, training.dim // _SHORTEST_MEMBER) + 1)
        members = max((count for count in counts if training.dim % (2 * count) == 0), default=1)
        return replace(recipe, dim=training.dim // members, members=members)


_TABLES = Recipe(popularity=0.6, draws=8)
_PRODUCTS = replace(_TABLES, by_row=False, penalty=0.05, draws=12)
_PROJECTED = replace(_TABLES, batch_size=512, negatives=512, warm_up=6)
_RECIPES = {
    "transe": _TABLES,
    "transh": replace(_PROJECTED, relation_rate=0.3),
    "transr": replace(_PROJECTED, dim=192, learning_rate=0.12, relation_rate=0.005),
    "rotate": replace(_TABLES, learning_rate=0.2, relation_rate=3),
    "distmult": replace(_PRODUCTS, penalty=0.065),
    "complex": _PRODUCTS,
    "hole": _PRODUCTS,
    "rescal": replace(_PRODUCTS, dim=128, relation_rate=0.1, warm_up=4),
}
# The other models gain from a higher rate on a small graph, and these lose.
_TRANSLATIONS = ("transe", "transh", "transr")
_JOINABLE = ("transe", "rotate", "distmult", "complex")
# From this many entities on, vectors are shorter and training is briefer, since both cost much more.
_MANY_ENTITIES = 50_000


def recipe_for(name: str, graph: Graph, training: Training) -> Recipe:
    """A model's defaults for a graph of this size and density."""
    recipe, entities, triples = _RECIPES[name], max(1, graph.node_count), max(1, graph.relationship_count)
    # A small graph needs less of a penalty, and a sparse one more.
    strength = min(1, math.sqrt(entities / 10_000)) * _within(math.sqrt(10 * entities / triples), 1, 2)
    # The more triples there are, the more often an epoch meets each entity.
    epochs = 12_000 / math.sqrt(triples)
    haste = 1 if name in _TRANSLATIONS else _within((300_000 / triples) ** (1 / 3), 1, 2)
    recipe = replace(recipe, penalty=strength * recipe.penalty, learning_rate=haste * recipe.learning_rate)
    if entities >= _MANY_ENTITIES:
        recipe, epochs = replace(recipe, dim=128, negatives=512), 0.6 * epochs
    epochs = _within(epochs, 5, 100)
    if training.preset == "best":
        recipe, epochs = _best(name, recipe, entities, strength), (2 if name == "rotate" else 1.5) * epochs
    return replace(recipe, epochs=math.ceil(epochs / max(1, recipe.warm_up)))


def _best(name: str, recipe: Recipe, entities: int, strength: float) -> Recipe:
    """Several members where a model's vectors can be joined, and else longer vectors."""
    # A large graph needs more of a penalty. DistMult's is high already, unless the graph is also sparse.
    penalty = recipe.penalty * _within(strength if name == "distmult" else (entities / 2500) ** 0.25, 1, 1.5)
    recipe = replace(recipe, penalty=penalty, draws=32 if penalty else 16, by_row=False)
    if name not in _JOINABLE:
        return replace(recipe, dim=2 * recipe.dim, negatives=2 * recipe.negatives)
    if name == "rotate":
        # A sparse graph, whose strength is above 1, does better at a lower rate.
        rate = 0.2 / math.sqrt(max(1, strength))
        recipe = replace(recipe, learning_rate=rate, relation_rate=6, penalty=3e-4 * strength, negatives=512)
    return replace(recipe, members=4)


def _within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
