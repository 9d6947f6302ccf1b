"""A model as one or more members, which are trained apart and then laid side by side.

Their errors differ, so together they predict better than one model of their joint length.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from kgx.core import progress
from kgx.models.checkpoints import History
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.experiment import Experiment
from kgx.models.kge.kernels import SUM
from kgx.models.kge.learner import LinkLearner, MakeEncoder
from kgx.models.kge.refinement import simpler_learner, take_over
from kgx.models.kge.scorers import ComplEx, Elementwise
from kgx.models.kge.tables import Table
from kgx.models.kge.updates import Earlier, start_from


class Member:
    """One learner, from its start to its fit on all triples. Between these it holds no index of triples."""

    def __init__(self, experiment: Experiment, number: int, make_encoder: MakeEncoder | None = None) -> None:
        self._experiment, self._number = experiment, number
        self.learner = experiment.learner(make_encoder, number)
        self._simpler: LinkLearner | None = None
        self._warming = self._history = History()

    def train(self, earlier: Earlier | None, checkpoint: Path | None) -> History:
        experiment, learner = self._experiment, self.learner
        if checkpoint and self._number:
            checkpoint = checkpoint.with_name(f"{checkpoint.name}.{self._number + 1}")
        if earlier and isinstance(learner.entities, Table):
            with progress.task("Placing what is new"):
                start_from(earlier, learner, learner.entities, experiment.seed)
        elif simpler := simpler_learner(learner, experiment.seed):
            self._simpler, self._warming = simpler, experiment.warm_up(simpler, checkpoint)
            take_over(learner, simpler)
            simpler.drop_triples()
        self._history = experiment.train(learner, checkpoint, self._number)
        learner.drop_triples()
        return self._history

    def refitted(self) -> Embedding:
        experiment, learner, simpler = self._experiment, self.learner, self._simpler
        # Such a model's own steps hardly move the entities.
        if simpler and learner.scorer.projects:
            simpler.use_all(experiment.split, experiment.seed)
            experiment.refit(simpler, self._warming)
            take_over(learner, simpler)
            simpler.drop_triples()
        learner.use_all(experiment.split, experiment.seed + self._number)
        experiment.refit(learner, self._history)
        learner.drop_triples()
        return learner.embedding()


def joined(members: Sequence[Embedding]) -> Embedding:
    """One model whose score is the mean of the members'; for a Euclidean distance, their root mean square."""
    scorer = members[0].scorer
    if len(members) == 1:
        return members[0]
    assert isinstance(scorer, Elementwise)
    scale = len(members) ** (-1 if scorer.metric == "manhattan" else -0.5)
    entities = _side_by_side([each.entities for each in members], scorer.complex).mul_(scale)
    relations = _side_by_side([each.relations for each in members], isinstance(scorer, ComplEx))
    return Embedding(scorer, entities, relations.mul_(scale) if scorer.operation == SUM else relations)


def _side_by_side(tables: Sequence[Tensor], is_complex: bool) -> Tensor:
    """Complex vectors keep all their real parts first."""
    halves = zip(*(each.chunk(1 + is_complex, dim=1) for each in tables), strict=True)
    return torch.cat([part for half in halves for part in half], dim=1)
