"""Link prediction from start to end: split, train, judge, and fit on everything."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import TRAIN, Graph
from kgx.models.checkpoints import History
from kgx.models.kge.classification import read_false_triples
from kgx.models.kge.evaluation import judge, warn_of_leaks
from kgx.models.kge.learner import LinkLearner
from kgx.models.kge.model import LinkModel
from kgx.models.kge.ranking import Exam
from kgx.models.kge.recipes import Recipe, Training
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.splits import Split, facts_of, hold_out
from kgx.models.kge.tables import Encoder, Table
from kgx.models.kge.triples import Size
from kgx.models.kge.updates import Earlier, read_earlier, start_from
from kgx.models.training import Schedule, check_memory, choose_device, fit, learning_curve

# Makes an encoder from the final recipe, the device and a seeded generator on the CPU.
MakeEncoder = Callable[[Recipe, torch.device, torch.Generator], Encoder]

_MOST_VALIDATED = 3000
# The share of training's matrix products that validation may add.
_VALIDATION_SHARE = 0.15
_MOST_CHECKS = 20
# The fit on all triples, and an update, take this share of the epochs.
_FURTHER_SHARE = 0.25


def train_links(
    graph: Graph, scorer: Scorer, recipe: Recipe, training: Training, make_encoder: MakeEncoder | None = None
) -> LinkModel:
    """Train a link predictor. Options given in `training` override the `recipe`.

    Direction counts, weights do not, and parallel relationships are one triple.
    """
    if not graph.relationship_count:
        raise KgxError("The graph has no relationships to learn from. Select some, or load data first.")
    if training.update is not None and make_encoder:
        raise UsageError("This model computes its vectors from the graph, so train it without --update.")
    size, device = Size.of(graph), choose_device(training.device)
    earlier = None if training.update is None else read_earlier(training.update, graph, scorer)
    recipe = _final_recipe(recipe, training, scorer, earlier)
    false = read_false_triples(training.false_triples, graph) if training.false_triples else None
    check_memory(memory_needed(graph, scorer, recipe), device, "Lower --dim, or select a smaller graph.")
    split = _split(graph, training, earlier)
    counts = split.counts()
    summary: dict[str, Any] = {
        "entities": size.entities,
        "relations": size.relations,
        "triples": counts,
        "dim": recipe.dim,
        "device": str(device),
        "metrics": {},
    }
    if not counts["test"]:
        _do_without_score(graph, scorer, recipe, training)
    elif graph.split is not None:
        summary["leaked_test_triples"] = warn_of_leaks(graph, split)

    started = time.perf_counter()
    learner = new_learner(scorer, size, recipe, device, training.seed, make_encoder)
    learner.use(split.train, training.seed)
    if earlier and isinstance(learner.entities, Table):
        with progress.task("Placing what is new"):
            start_from(earlier, learner, learner.entities, training.seed)
        summary["kept_vectors"] = len(earlier.entity_rows)
    history = _train(learner, split, training, graph.fingerprint)
    trained = time.perf_counter()

    thresholds = None
    if counts["test"]:
        figures, thresholds = judge(graph, learner.embedding(), split, false, training.seed)
        summary |= figures
        _check_score(figures["metrics"]["mrr"], figures["baseline"]["mrr"], training.min_score)
    judged = time.perf_counter()

    if training.refit and counts["train"] < len(split.triples):
        learner.use(split.triples, training.seed)
        epochs = min(recipe.epochs, max(3, math.ceil(_FURTHER_SHARE * history.best_epoch)))
        fit(learner, Schedule(epochs), seed=training.seed, description="Fitting on all triples")
    summary |= {
        "epochs": history.epochs,
        "best_epoch": history.best_epoch,
        "validation_mrr": history.best_score,
        "train_seconds": trained - started,
        "eval_seconds": judged - trained,
        "refit_seconds": time.perf_counter() - judged,
    }
    return LinkModel(graph, learner.embedding(), thresholds, summary, learning_curve(history, "mrr"))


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


def memory_needed(graph: Graph, scorer: Scorer, recipe: Recipe) -> int:
    """Bytes for the parameters and their best copy, the index of triples, and a step's scores."""
    width = scorer.initial_relations(1, recipe.dim, torch.Generator()).shape[1]
    parameters = graph.node_count * (recipe.dim + 1) + 2 * len(graph.type_names) * (width + 1)
    queries = min(recipe.batch_size, 2 * graph.relationship_count)
    scores = queries * min(recipe.negatives, graph.node_count)
    return 8 * parameters + 70 * graph.relationship_count + 16 * scores + 64 * queries * recipe.dim


def _final_recipe(recipe: Recipe, training: Training, scorer: Scorer, earlier: Earlier | None) -> Recipe:
    if earlier:
        dim = earlier.entities.shape[1]
        if training.dim not in (None, dim):
            raise UsageError(
                f"The vectors in {training.update} have {dim} numbers. Leave out --dim or --update."
            )
        recipe = replace(recipe, dim=dim, epochs=math.ceil(_FURTHER_SHARE * recipe.epochs))
    recipe = recipe.with_options(training)
    if scorer.complex and recipe.dim % 2:
        raise UsageError(f"dim must be even, since this model's numbers are complex, got {recipe.dim}.")
    return recipe


def _split(graph: Graph, training: Training, earlier: Earlier | None) -> Split:
    facts = facts_of(graph)
    fair = earlier.unseen(facts.triples) if earlier else None
    if graph.split is None or not training.holdout:
        return hold_out(facts.triples, Size.of(graph), training.holdout, training.seed, among=fair)
    if not (facts.parts == TRAIN).any():
        raise KgxError("The selection has no training triples. Select more, or give --holdout 0.")
    return facts if fair is None else Split(facts.triples, np.where(fair, facts.parts, np.int8(TRAIN)))


def _do_without_score(graph: Graph, scorer: Scorer, recipe: Recipe, training: Training) -> None:
    """Say why there will be no score, and see that `min_score` is still honoured."""
    if not training.holdout:
        cause = "Nothing is held out"
    elif training.update is not None:
        cause = "Too few triples are new to hold any out"
    else:
        cause = "The graph is too small or sparse to hold triples out"
    if training.min_score is None:
        progress.say(f"{cause}, so the model trains on all of them and has no score.")
    elif training.update is not None and training.holdout:
        progress.say(f"{cause}, so --min-score is checked on a model trained afresh.")
        afresh = replace(training, update=None, checkpoint=None, refit=False, epochs=None)
        train_links(graph, scorer, replace(recipe, epochs=math.ceil(recipe.epochs / _FURTHER_SHARE)), afresh)
    else:
        raise KgxError(f"{cause}, so the model would have no score. Leave out --min-score.")


def _train(learner: LinkLearner, split: Split, training: Training, fingerprint: str) -> History:
    recipe, size, valid = learner.recipe, learner.size, split.valid
    valid = valid[np.random.default_rng(training.seed).permutation(len(valid))[:_MOST_VALIDATED]]
    exam = Exam(valid, split.triples, size)
    # Validation multiplies once in float32, and training three times in bfloat16, at about the same cost in all.
    cost = exam.query_count * size.entities / (learner.query_count * min(recipe.negatives, size.entities))
    check_every = max(recipe.epochs / _MOST_CHECKS, min(cost / _VALIDATION_SHARE / 3, recipe.epochs / 4))
    schedule = Schedule(recipe.epochs, recipe.patience, math.ceil(check_every), slowdown=0.5, tolerance=0.002)
    # More epochs may be asked for on resuming.
    run = (type(learner.scorer).__name__, learner.scorer.metric, replace(recipe, epochs=0), training.seed)
    return fit(
        learner,
        schedule,
        seed=training.seed,
        validate=(lambda: float(np.mean(1 / exam.ranks(learner.embedding())))) if len(valid) else None,
        checkpoint=training.checkpoint,
        identity=repr((fingerprint, split.counts(), *run)),
    )


def _check_score(score: float, baseline: float, least: float | None) -> None:
    if least is not None and score < least:
        raise KgxError(
            f"The test MRR is {score:.3f}, below --min-score {least:g}, so nothing was written. "
            f"The frequency baseline scores {baseline:.3f}."
        )
    if score <= baseline:
        progress.warn(
            f"The model predicts links no better than counting does (MRR {score:.3f} against {baseline:.3f}). "
            "The graph may be too sparse."
        )
