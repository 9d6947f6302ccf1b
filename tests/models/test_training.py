import numpy as np
import pytest
import torch

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models import checkpoints, snapshots
from kgx.models.kge.learner import LinkLearner
from kgx.models.training import Schedule, fit, learning_curve
from tests.models.kge.graphs import people


class Counter:
    """Its one weight counts the epochs."""

    def __init__(self, breaks_at=None):
        self.count, self.paces, self.breaks_at = torch.zeros(3), [], breaks_at

    def epoch(self, random, pace):
        if self.count[0] == self.breaks_at:
            raise KeyboardInterrupt
        self.count += 1
        self.paces.append(pace)
        return 1.0

    def state(self):
        return {"count": self.count}

    def score(self):
        return -abs(float(self.count[0]) - 4)


@pytest.mark.parametrize("in_memory", [2**20, 5])
def test_training_stops_early_and_returns_to_the_best_state(in_memory, monkeypatch):
    monkeypatch.setattr(snapshots, "_KEPT_IN_MEMORY_BYTES", in_memory)
    learner = Counter()
    history = fit(learner, Schedule(50, patience=2, slowdown=0.5), seed=0, validate=learner.score)
    assert (history.epochs, history.best_epoch, learner.count.tolist()) == (6, 4, [4, 4, 4])
    assert learner.paces == [1, 1, 1, 1, 1, 0.5]
    assert learning_curve(history, "score")[0].table["score"].to_list() == [-3, -2, -1, 0, -1, -2]


def test_annealing_lowers_the_pace_over_the_last_epochs():
    fit(learner := Counter(), Schedule(8, annealing=0.5), seed=0)
    assert learner.paces == [1, 1, 1, 1, 1, 0.75, 0.5, 0.25]


def test_a_run_that_resumes_equals_an_unbroken_one(tmp_path, monkeypatch):
    graph, options = Graph.from_triples(people()), {"dim": 8, "epochs": 6, "refit": False}
    unbroken = kgx.train("rotate", graph, **options)
    epoch, calls = LinkLearner.epoch, []

    def breaking(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return epoch(*arguments)

    monkeypatch.setattr(LinkLearner, "epoch", breaking)
    monkeypatch.setattr(checkpoints, "_WORK_PER_WRITE", 0)
    with pytest.raises(KeyboardInterrupt):
        kgx.train("rotate", graph, checkpoint=tmp_path / "state", **options)
    resumed = kgx.train("rotate", graph, checkpoint=tmp_path / "state", **options)
    assert len(calls) == 7
    assert np.array_equal(resumed.embeddings.matrix, unbroken.embeddings.matrix)


def test_another_runs_checkpoint_is_replaced_only_once_that_run_has_finished(tmp_path):
    path = tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        fit(Counter(breaks_at=2), Schedule(3), seed=0, checkpoint=path, identity="first")
    with pytest.raises(KgxError, match="unfinished run"):
        fit(Counter(), Schedule(3), seed=0, checkpoint=path, identity="second")
    fit(Counter(), Schedule(3), seed=0, checkpoint=path, identity="first")
    fit(learner := Counter(), Schedule(3), seed=0, checkpoint=path, identity="second")
    assert len(learner.paces) == 3


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(KgxError, match="not a checkpoint"):
        fit(Counter(), Schedule(1), seed=0, checkpoint=path)
    assert path.read_text() == "mine"
