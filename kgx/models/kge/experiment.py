"""A graph's split, with the stages of training and judging on it."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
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
from kgx.models.kge.evaluation import judge, warn_of_leaks
from kgx.models.kge.learner import LinkLearner, MakeEncoder, new_learner
from kgx.models.kge.ranking import Exam
from kgx.models.kge.recipes import Recipe, Training
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.splits import Split, facts_of, hold_out
from kgx.models.kge.triples import Size, Triples, added_nodes
from kgx.models.runs import check_score
from kgx.models.training import Learner, Schedule, check_memory, choose_device, fit

_MOST_VALIDATED = 3000
_MOST_CHECKS, _FEWEST_CHECKS = 12, 4
# The share of training's time that validation should add.
_VALIDATION_SHARE = 0.1
# The fit on all triples, and an update, take this share of the epochs.
FURTHER_SHARE = 0.25
_ANNEALING = 0.5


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
        self.recipe = recipe = recipe.with_options(training)
        if scorer.complex and recipe.dim % 2:
            raise UsageError(f"dim must be even, since this model's numbers are complex, got {recipe.dim}.")
        self.seed, self.device = training.seed, choose_device(training.device)
        self._false = read_false_triples(training.false_triples, graph) if training.false_triples else None
        check_memory(
            memory_needed(graph, scorer, recipe), self.device, "Lower --dim, or select a smaller graph."
        )
        self.split = _split(graph, training, fair).training_first()
        self.scored = bool(len(self.split.test))
        if not self.scored:
            _do_without_score(graph, training)
        self._leaked = warn_of_leaks(graph, self.split) if self.scored and graph.split is not None else 0

    @property
    def identity(self) -> str:
        """What a checkpoint must share with this run. The epochs may differ, so that a run can be extended."""
        formula = type(self._scorer).__name__, self._scorer.metric
        recipe = replace(self.recipe, epochs=0)
        start = self.seed, str(self._training.update)
        return repr((self._graph.fingerprint, self.split.counts(), formula, recipe, start))

    def learner(self, make_encoder: MakeEncoder | None = None, member: int = 0) -> LinkLearner:
        size, seed = Size.of(self._graph), self.seed + member
        learner = new_learner(self._scorer, size, self.recipe, self.device, seed, make_encoder)
        learner.use(self.split.train, seed)
        return learner

    def warm_up(self, simpler: LinkLearner, checkpoint: Path | None) -> History:
        """Train the simpler model that a refinement starts from. Its checkpoint lies beside the other."""
        simpler.use(self.split.train, self.seed)
        return fit(
            simpler,
            Schedule(self.recipe.warm_up * self.recipe.epochs, annealing=_ANNEALING),
            seed=self.seed,
            description=f"Starting as {type(simpler.scorer).__name__}",
            checkpoint=checkpoint and checkpoint.with_name(f"{checkpoint.name}.start"),
            identity=self.identity,
        )

    @cached_property
    def validation(self) -> Exam:
        valid = np.random.default_rng(self.seed).permutation(self.split.valid)[:_MOST_VALIDATED]
        return Exam(valid, self.split.triples, Size.of(self._graph), added_nodes(self._graph))

    def train(self, learner: LinkLearner, checkpoint: Path | None, member: int = 0) -> History:
        recipe, size, exam = self.recipe, learner.size, self.validation
        # In epochs, given that a score costs about half as much in validation as in training.
        trained_scores = learner.query_count * min(recipe.negatives, size.entities)
        cost = exam.query_count * size.entities / trained_scores / 2
        every = np.clip(
            cost / _VALIDATION_SHARE, recipe.epochs / _MOST_CHECKS, recipe.epochs / _FEWEST_CHECKS
        )
        return fit(
            learner,
            Schedule(recipe.epochs, recipe.patience, math.ceil(every), slowdown=0.5, annealing=_ANNEALING),
            seed=self.seed + member,
            validate=(lambda: exam.mrr(learner.embedding())) if exam.query_count else None,
            description=f"Training part {member + 1} of {recipe.members}"
            if recipe.members > 1
            else "Training",
            checkpoint=checkpoint,
            identity=self.identity,
        )

    def judge(self, embedding: Embedding) -> tuple[dict[str, Any], NDArray[np.float32] | None]:
        """The start of a summary, and the thresholds that classify triples. Fails below `min_score`."""
        summary: dict[str, Any] = {"metrics": {}}
        thresholds = None
        if self.scored:
            summary, thresholds = judge(self._graph, embedding, self.split, self._false, self.seed)
            check_score(summary, self._training.min_score)
            summary["leaked_test_triples"] = self._leaked
        size = embedding.size
        summary |= {"entities": size.entities, "relations": size.relations, "triples": self.split.counts()}
        return summary, thresholds

    def refit(self, learner: Learner, history: History) -> None:
        """Go on training a learner that now uses the held-out triples too."""
        epochs = min(self.recipe.epochs, max(3, math.ceil(FURTHER_SHARE * history.best_epoch)))
        fit(
            learner,
            Schedule(epochs, annealing=_ANNEALING),
            seed=self.seed,
            description="Fitting on all triples",
        )

    def progress(self, history: History, started: float, trained: float, judged: float) -> dict[str, Any]:
        """The end of a summary."""
        return {
            "dim": self.recipe.dim * self.recipe.members,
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
    if recipe.members > 1:
        numbers = recipe.members * (numbers + graph.node_count * recipe.dim)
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
