"""Link prediction from start to end: split, train, judge, and fit on everything."""

import math
import time
from dataclasses import replace

from kgx.core import progress
from kgx.core.errors import UsageError
from kgx.core.graph import TRAIN, Graph
from kgx.models.kge.experiment import FURTHER_SHARE, Experiment
from kgx.models.kge.learner import MakeEncoder
from kgx.models.kge.members import Member, joined
from kgx.models.kge.model import LinkModel
from kgx.models.kge.recipes import Recipe, Training
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.together import training_together
from kgx.models.kge.updates import read_earlier
from kgx.models.training import learning_curve


def train_links(
    graph: Graph, scorer: Scorer, recipe: Recipe, training: Training, make_encoder: MakeEncoder | None = None
) -> LinkModel:
    """Train a link predictor. Options given in `training` override the `recipe`.

    Direction counts, weights do not, and parallel relationships are one triple.
    """
    earlier, whole_recipe = None, recipe
    if training.update is not None:
        if make_encoder:
            raise UsageError("This model computes its vectors from the graph, so train it without --update.")
        earlier = read_earlier(training.update, graph, scorer, training.dim)
        epochs = math.ceil(FURTHER_SHARE * recipe.epochs)
        recipe = replace(recipe, dim=earlier.entities.shape[1], members=1, epochs=epochs)
    experiment = Experiment(graph, scorer, recipe, training, earlier.unseen if earlier else None)
    if earlier and not experiment.scored and training.min_score is not None:
        progress.say("Checking --min-score on a model trained afresh.")
        afresh = replace(training, dim=recipe.dim, update=None, checkpoint=None, refit=False, epochs=None)
        train_links(graph, scorer, whole_recipe, afresh)

    started = time.perf_counter()
    members = [Member(experiment, 0, make_encoder)]
    with training_together(members[0].learner.entities):
        history = members[0].train(earlier, training.checkpoint)
        for number in range(1, experiment.recipe.members):
            members.append(Member(experiment, number, make_encoder))
            members[-1].train(None, training.checkpoint)
        trained = time.perf_counter()
        embedding = joined([each.learner.embedding() for each in members])
        summary, thresholds = experiment.judge(embedding)
        validation = {}
        if history.checks and len(members) > 1:
            validation["validation_mrr"] = experiment.validation.mrr(embedding)
        judged = time.perf_counter()
        if training.refit and (experiment.split.parts != TRAIN).any():
            del embedding
            embedding = joined([each.refitted() for each in members])
    if earlier:
        summary["kept_vectors"] = len(earlier.entity_rows)
    summary |= experiment.progress(history, started, trained, judged) | validation
    return LinkModel(graph, embedding, thresholds, summary, learning_curve(history, "mrr"))
