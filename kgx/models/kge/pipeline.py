"""Link prediction from start to end: split, train, judge, and fit on everything."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import TRAIN, Graph
from kgx.models.checkpoints import History
from kgx.models.kge.classification import read_false_triples
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.evaluation import check_score, judge, warn_of_leaks
from kgx.models.kge.learner import LinkLearner, MakeEncoder, new_learner
from kgx.models.kge.model import LinkModel
from kgx.models.kge.ranking import Exam
from kgx.models.kge.recipes import Recipe, Training
from kgx.models.kge.refinement import simpler_learner, take_over
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.splits import Split, facts_of, hold_out
from kgx.models.kge.tables import Table
from kgx.models.kge.together import training_together
from kgx.models.kge.triples import Size, Triples, added_nodes
from kgx.models.kge.updates import read_earlier, start_from
from kgx.models.training import Learner, Schedule, check_memory, choose_device, fit, learning_curve

_MOST_VALIDATED = 3000
_MOST_CHECKS, _FEWEST_CHECKS = 12, 4
# The share of training's time that validation should add.
_VALIDATION_SHARE = 0.1
# The fit on all triples, and an update, take this share of the epochs.
_FURTHER_SHARE = 0.25
_ANNEALING = 0.5


def train_links(
    graph: Graph, scorer: Scorer, recipe: Recipe, training: Training, make_encoder: MakeEncoder | None = None
) -> LinkModel:
    """Train a link predictor. Options given in `training` override the `recipe`.

    Direction counts, weights do not, and parallel relationships are one triple.
    """
    earlier, full_epochs = None, recipe.epochs
    if training.update is not None:
        if make_encoder:
            raise UsageError("This model computes its vectors from the graph, so train it without --update.")
        earlier = read_earlier(training.update, graph, scorer, training.dim)
        recipe = replace(
            recipe, dim=earlier.entities.shape[1], epochs=math.ceil(_FURTHER_SHARE * full_epochs)
        )
    experiment = Experiment(graph, scorer, recipe, training, earlier.unseen if earlier else None)
    if earlier and not experiment.scored and training.min_score is not None:
        progress.say("Checking --min-score on a model trained afresh.")
        afresh = replace(training, update=None, checkpoint=None, refit=False, epochs=None)
        train_links(graph, scorer, replace(recipe, epochs=full_epochs), afresh)

    started = time.perf_counter()
    learner = experiment.learner(make_encoder)
    simpler = None if earlier else simpler_learner(learner, training.seed)
    with training_together(learner.entities):
        if earlier and isinstance(learner.entities, Table):
            with progress.task("Placing what is new"):
                start_from(earlier, learner, learner.entities, training.seed)
        elif simpler:
            warming = experiment.warm_up(simpler, training.checkpoint)
            take_over(learner, simpler)
        history = experiment.train(learner, training.checkpoint)
        trained = time.perf_counter()
        # Their index is large, and judging needs the room.
        learner.drop_triples()
        summary, thresholds = experiment.judge(learner.embedding())
        judged = time.perf_counter()
        if training.refit and (experiment.split.parts != TRAIN).any():
            # Such a model's own steps hardly move the entities.
            if simpler and scorer.projects:
                simpler.use_all(experiment.split, training.seed)
                experiment.refit(simpler, warming)
                take_over(learner, simpler)
            learner.use_all(experiment.split, training.seed)
            experiment.refit(learner, history)
    if earlier:
        summary["kept_vectors"] = len(earlier.entity_rows)
    summary |= experiment.progress(history, started, trained, judged)
    return LinkModel(graph, learner.embedding(), thresholds, summary, learning_curve(history, "mrr"))


class Experiment:
    """A graph's split with the settings to train on it. Making one refuses whatever would fail later.

    Args:
        fair: Marks the triples that may be held out.
    """

    def __init__(
        self,
        graph: Graph,
        scorer: Scorer,
        recipe: Recipe,
        training: Training,
        fair: Callable[[Triples], NDArray[np.bool_]] | None = None,
    ) -> None:
        if not graph.relationship_count:
            raise KgxError("The graph has no relationships to learn from. Select some, or load data first.")
        self._graph, self._scorer, self._training = graph, scorer, training
        self._recipe = recipe = recipe.with_options(training)
        if scorer.complex and recipe.dim % 2:
            raise UsageError(f"dim must be even, since this model's numbers are complex, got {recipe.dim}.")
        self.seed, self.device = training.seed, choose_device(training.device)
        self._false = read_false_triples(training.false_triples, graph) if training.false_triples else None
        check_memory(
            memory_needed(graph, scorer, recipe), self.device, "Lower --dim, or select a smaller graph."
        )
        self.split = _split(graph, training, fair)
        self.scored = bool(len(self.split.test))
        if not self.scored:
            _do_without_score(graph, training)
        self._leaked = warn_of_leaks(graph, self.split) if self.scored and graph.split is not None else 0

    @property
    def identity(self) -> str:
        """What a checkpoint must share with this run. The epochs may differ, so that a run can be extended."""
        formula = type(self._scorer).__name__, self._scorer.metric
        recipe = replace(self._recipe, epochs=0)
        start = self.seed, str(self._training.update)
        return repr((self._graph.fingerprint, self.split.counts(), formula, recipe, start))

    def learner(self, make_encoder: MakeEncoder | None = None) -> LinkLearner:
        size = Size.of(self._graph)
        learner = new_learner(self._scorer, size, self._recipe, self.device, self.seed, make_encoder)
        learner.use(self.split.train, self.seed)
        return learner

    def warm_up(self, simpler: LinkLearner, checkpoint: Path | None) -> History:
        """Train the simpler model that a refinement starts from. Its checkpoint lies beside the other."""
        simpler.use(self.split.train, self.seed)
        return fit(
            simpler,
            Schedule(self._recipe.warm_up * self._recipe.epochs, annealing=_ANNEALING),
            seed=self.seed,
            description=f"Starting as {type(simpler.scorer).__name__}",
            checkpoint=checkpoint and checkpoint.with_name(f"{checkpoint.name}.start"),
            identity=self.identity,
        )

    def train(self, learner: LinkLearner, checkpoint: Path | None) -> History:
        recipe, size, valid = self._recipe, learner.size, self.split.valid
        valid = valid[np.random.default_rng(self.seed).permutation(len(valid))[:_MOST_VALIDATED]]
        exam = Exam(valid, self.split.triples, size, added_nodes(self._graph))
        # In epochs, given that a score costs about half as much in validation as in training.
        trained_scores = learner.query_count * min(recipe.negatives, size.entities)
        cost = exam.query_count * size.entities / trained_scores / 2
        every = np.clip(
            cost / _VALIDATION_SHARE, recipe.epochs / _MOST_CHECKS, recipe.epochs / _FEWEST_CHECKS
        )
        return fit(
            learner,
            Schedule(recipe.epochs, recipe.patience, math.ceil(every), slowdown=0.5, annealing=_ANNEALING),
            seed=self.seed,
            validate=(lambda: exam.mrr(learner.embedding())) if len(valid) else None,
            checkpoint=checkpoint,
            identity=self.identity,
        )

    def judge(self, embedding: Embedding) -> tuple[dict[str, Any], NDArray[np.float32] | None]:
        """The start of a summary, and the thresholds that classify triples. Fails below `min_score`."""
        summary: dict[str, Any] = {"metrics": {}}
        thresholds = None
        if self.scored:
            summary, thresholds = judge(self._graph, embedding, self.split, self._false, self.seed)
            check_score(summary["metrics"]["mrr"], summary["baseline"]["mrr"], self._training.min_score)
            summary["leaked_test_triples"] = self._leaked
        size = embedding.size
        summary |= {"entities": size.entities, "relations": size.relations, "triples": self.split.counts()}
        return summary, thresholds

    def refit(self, learner: Learner, history: History) -> None:
        """Go on training a learner that now uses the held-out triples too."""
        epochs = min(self._recipe.epochs, max(3, math.ceil(_FURTHER_SHARE * history.best_epoch)))
        fit(
            learner,
            Schedule(epochs, annealing=_ANNEALING),
            seed=self.seed,
            description="Fitting on all triples",
        )

    def progress(self, history: History, started: float, trained: float, judged: float) -> dict[str, Any]:
        """The end of a summary."""
        return {
            "dim": self._recipe.dim,
            "device": str(self.device),
            "epochs": history.epochs,
            "best_epoch": history.best_epoch,
            "validation_mrr": history.best_score,
            "train_seconds": round(trained - started, 3),
            "eval_seconds": round(judged - trained, 3),
            "refit_seconds": round(time.perf_counter() - judged, 3),
        }


def memory_needed(graph: Graph, scorer: Scorer, recipe: Recipe) -> int:
    """Bytes for the parameters and Adagrad's sums, the index of triples, and one step."""
    width = scorer.initial_relations(1, recipe.dim, torch.Generator()).shape[1]
    numbers = (1 if recipe.by_row else 2) * graph.node_count * recipe.dim + 4 * len(graph.type_names) * width
    queries = min(recipe.batch_size, 2 * graph.relationship_count)
    scores = queries * min(recipe.negatives, graph.node_count)
    return 4 * numbers + 70 * graph.relationship_count + 16 * scores + 64 * queries * recipe.dim


def _split(graph: Graph, training: Training, fair: Callable[[Triples], NDArray[np.bool_]] | None) -> Split:
    facts = facts_of(graph)
    free = fair(facts.triples) if fair else None
    if graph.split is None or not training.holdout:
        added = added_nodes(graph)
        real = ~(added[facts.triples[:, 0]] | added[facts.triples[:, 2]])
        parts = np.full(len(real), TRAIN, np.int8)
        among = None if free is None else free[real]
        parts[real] = hold_out(
            facts.triples[real], Size.of(graph), training.holdout, training.seed, among=among
        ).parts
        return Split(facts.triples, parts)
    if not (facts.parts == TRAIN).any():
        raise KgxError("The selection has no training triples. Select more, or give --holdout 0.")
    return facts if free is None else Split(facts.triples, np.where(free, facts.parts, np.int8(TRAIN)))


def _do_without_score(graph: Graph, training: Training) -> None:
    """Say why there will be no score, and refuse to pass `min_score` without one."""
    updating = training.update is not None and training.holdout
    if updating:
        cause = "Too few triples are new to hold any out"
    elif not training.holdout or graph.split is not None:
        cause = "No triples are held out for a test"
    else:
        cause = "The graph is too small or sparse to hold triples out"
    if training.min_score is not None and not updating:
        raise KgxError(f"{cause}, so the model would have no score. Leave out --min-score.")
    progress.say(f"{cause}, so the model has no score.")
