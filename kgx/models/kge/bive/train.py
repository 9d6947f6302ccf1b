"""Training BiVE (Chung and Whang, AAAI 2023)."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import torch
from torch import Tensor

from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import NonNegative, Positive, Probability
from kgx.core.registry import model
from kgx.models.kge.bive.augmentation import implied_triples
from kgx.models.kge.bive.evaluation import ConditionalExam
from kgx.models.kge.bive.levels import Levels, TripleEncoder
from kgx.models.kge.bive.links import Links, read_links
from kgx.models.kge.bive.model import BiveModel
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.experiment import Experiment
from kgx.models.kge.learner import LinkLearner, mean_loss, new_learner
from kgx.models.kge.model import LinkModel
from kgx.models.kge.models import scorer_named
from kgx.models.kge.ranking import Exam, metrics_of
from kgx.models.kge.recipes import Training, recipe_for
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Triples, among
from kgx.models.saving import Saved
from kgx.models.training import Schedule, fit, learning_curve

# The weights of the link's score in conditional link prediction, from which validation chooses.
_CONDITION_WEIGHTS = (0.25, 0.5, 1.0, 2.0, 4.0)
_PROJECTION_RATE = 0.1


@dataclass(frozen=True)
class Bilevel:
    """
    Attributes:
        links: The triples about triples, if they did not come with the graph: an RDF file, a table of head,
            relation, tail, link, head_2, relation_2 and tail_2, or a folder of train, valid and test files.
        base_model: The formula that scores both levels.
        link_weight: How much a triple about triples counts in the loss, beside a triple's 1.
        augment_weight: How much a triple that walks imply counts. With 0, none are sought.
        confidence: How often a path of relations must imply a relation, for its triples to be added.
    """

    links: Path | pl.DataFrame | None = None
    base_model: Literal["complex", "distmult", "rotate", "transe"] = "complex"
    link_weight: Positive = 1.0
    augment_weight: NonNegative = 0.2
    confidence: Probability = 0.7


@model
def bive(graph: Graph, *, bilevel: Bilevel = Bilevel(), training: Training = Training()) -> BiveModel:
    """Embed a graph together with its triples about triples (Chung and Whang, 2023).

    The base model is trained first. Training then goes on with the sum of three losses: of the triples, of the
    triples about them, and of the triples that walks over both levels imply.
    """
    if training.update is not None:
        raise UsageError("bive cannot start from earlier vectors. Leave out --update.")
    named = read_links(graph, bilevel.links)
    spoken_of = np.concatenate([named.firsts, named.seconds])
    scorer, recipe = scorer_named(bilevel.base_model), recipe_for(bilevel.base_model, graph, training)
    recipe = replace(recipe, members=1, epochs=math.ceil(recipe.epochs / 2))
    # A held-out triple that a link speaks of would be seen in training after all.
    experiment = Experiment(graph, scorer, recipe, training, fair=lambda triples: ~among(triples, spoken_of))
    split, seed = experiment.split, training.seed
    links = named.among(split.train, training.holdout, seed)
    scored = bool(len(links.split.test))

    started = time.perf_counter()
    base = experiment.learner()
    experiment.train(base, checkpoint=None)
    baseline = _base_metrics(base, links, experiment) if scored else {}
    learner = _BilevelLearner(base, links, bilevel, experiment)
    augmented = learner.use(split.train, links)
    exam = Exam(links.split.valid, links.split.triples, links.size)
    schedule = Schedule(base.recipe.epochs, check_every=math.ceil(base.recipe.epochs / 8), annealing=0.5)
    history = fit(
        learner,
        schedule,
        seed=seed,
        validate=(lambda: exam.mrr(learner.levels().higher)) if exam.query_count else None,
        description="Training both levels",
        checkpoint=training.checkpoint,
        identity=repr((experiment.identity, replace(bilevel, links=None), links.split.triples.sum(axis=0))),
    )
    trained = time.perf_counter()

    levels = learner.levels()
    weight = _condition_weight(levels, links)
    summary, thresholds = experiment.judge(levels.base)
    if scored:
        conditional = ConditionalExam(links.split.test, links, base.size.relations).ranks(levels, [weight])
        summary["metrics"] |= _named(_triplet_ranks(levels.higher, links), conditional)
        summary["base_model"] = baseline
    judged = time.perf_counter()

    if training.refit and (scored or len(split.train) < len(split.triples)):
        base.use_all(split, seed)
        learner.use(split.triples, named.among(split.train, 0, seed))
        experiment.refit(learner, history)
    summary |= {"links": links.split.counts(), "augmented_triples": augmented, "condition_weight": weight}
    summary |= experiment.progress(history, started, trained, judged)
    charts = learning_curve(history, "triplet_mrr")
    return BiveModel(graph, learner.levels(), links.names, links.split.triples, thresholds, summary, charts)


def restore(saved: Saved) -> BiveModel:
    base = LinkModel.restored(saved, scorer_named(saved.options["base_model"]))
    projection, relations = (
        torch.from_numpy(saved.arrays[name]) for name in ("projection", "link_relations")
    )
    levels = Levels(base.embedding, projection, relations, saved.arrays["triples"])
    names = saved.settings["link_names"]
    return BiveModel(saved.graph, levels, names, saved.arrays["links"], base.thresholds, saved.summary)


class _BilevelLearner:
    """Mixes the steps of three learners that share the base model's tables."""

    def __init__(self, base: LinkLearner, links: Links, bilevel: Bilevel, experiment: Experiment) -> None:
        assert isinstance(base.entities, Table)
        self._base, self._triples, self._bilevel, self._seed = base, links.triples, bilevel, experiment.seed
        recipe, device = base.recipe, experiment.device
        width = 2 * recipe.dim + base.relations.values.shape[1]
        values = torch.randn(width, recipe.dim, generator=torch.Generator().manual_seed(self._seed))
        projection = Table((values / math.sqrt(width)).to(device), _PROJECTION_RATE * recipe.learning_rate)
        self._encoder = encoder = TripleEncoder(links.triples, base.entities, base.relations, projection)
        self._higher = new_learner(base.scorer, links.size, recipe, device, self._seed, lambda *_: encoder)
        self._implied = LinkLearner(base.scorer, base.entities, base.relations, base.size, recipe)
        self._active = [base, self._higher]

    def use(self, triples: Triples, links: Links) -> int:
        """Train on the training links, and what they imply with these triples. Returns how many that is."""
        bilevel, seed = self._bilevel, self._seed
        self._higher.use(links.split.train, seed, bilevel.link_weight)
        self._active = [self._base, self._higher]
        if not bilevel.augment_weight:
            return 0
        implied = implied_triples(
            triples, links, self._base.size, bilevel.confidence, np.random.default_rng(seed)
        )
        if len(implied):
            self._implied.use(implied, seed, bilevel.augment_weight)
            self._active.append(self._implied)
        return len(implied)

    def epoch(self, random: np.random.Generator, pace: float) -> float:
        steps = [(learner, batch) for learner in self._active for batch in learner.batches(random)]
        return mean_loss((steps[each] for each in random.permutation(len(steps))), pace)

    def state(self) -> dict[str, Tensor]:
        return self._base.state() | {
            f"higher/{name}": tensor for name, tensor in self._higher.state().items()
        }

    def levels(self) -> Levels:
        projection, links = self._encoder.projection.values, self._higher.relations.values
        return Levels(self._base.embedding(), projection, links, self._triples)


def _condition_weight(levels: Levels, links: Links) -> float:
    if not len(links.split.valid):
        return 1.0
    ranks = ConditionalExam(links.split.valid, links, levels.base.size.relations).ranks(
        levels, _CONDITION_WEIGHTS
    )
    return _CONDITION_WEIGHTS[int(np.argmax((1 / ranks).mean(axis=1)))]


def _base_metrics(base: LinkLearner, links: Links, experiment: Experiment) -> dict[str, Any]:
    """Both tasks without BiVE. As in the paper, triplets are predicted by taking each triple as an entity."""
    plain = new_learner(base.scorer, links.size, base.recipe, experiment.device, experiment.seed)
    plain.use(links.split.train, experiment.seed)
    fit(
        plain,
        Schedule(base.recipe.epochs, annealing=0.5),
        seed=experiment.seed,
        description="Training the baseline",
    )
    conditional = ConditionalExam(links.split.test, links, base.size.relations).base_ranks(base.embedding())
    return _named(_triplet_ranks(plain.embedding(), links), conditional)


def _triplet_ranks(higher: Embedding, links: Links) -> np.ndarray:
    return Exam(links.split.test, links.split.triples, links.size).ranks(higher)


def _named(triplet: np.ndarray, conditional: np.ndarray) -> dict[str, float]:
    tasks = {"triplet": metrics_of(triplet), "conditional": metrics_of(conditional)}
    return {
        f"{task}_{name}": metrics[name] for task, metrics in tasks.items() for name in ("mrr", "hits_at_10")
    }
