"""Learning a target from start to end: split, train, judge, and fit on all that is known."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgx.core.errors import KgxError
from kgx.core.graph import TEST, TRAIN, VALID, Graph
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.descent import Adam, Descent, further
from kgx.models.gnn.examples import NodeExamples, Task
from kgx.models.gnn.features import Features, fit_encoding
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Design, Learning
from kgx.models.gnn.outcomes import Outcome
from kgx.models.gnn.predictor import Predictor, Scope
from kgx.models.gnn.problem import Problem, pose, without_types
from kgx.models.gnn.targets import Target
from kgx.models.runs import MOST_STEPS, MOST_VALIDATED, check_score, run_figures
from kgx.models.training import choose_device, fit, learning_curve

_PARTS = {"train": TRAIN, "valid": VALID, "test": TEST}
# The judges take only one step for each check.
_JUDGES_RATE = 0.03


def train_supervised(
    graph: Graph,
    design: Design,
    learning: Learning,
    features: Features,
    target: Target,
    task: Task,
    enough: int,
) -> NetworkModel:
    """`enough` is the number of features from properties at which the network does without structure."""
    started, device = time.perf_counter(), choose_device(learning.device)
    problem = pose(graph, target, task, features, learning.seed)
    examples, truth = problem.examples, problem.truth
    train, valid, test = (problem.part(part) for part in (TRAIN, VALID, TEST))
    if learning.min_score is not None and not len(test):
        raise KgxError(
            "No examples are held out for a test, so the model would have no score. Leave out --min-score."
        )
    seen = without_types(graph, problem.hidden_types)
    encoding = fit_encoding(seen, features, problem.barred, enough=enough)
    design = design.fitted(seen, examples.nodes[truth.known] if isinstance(examples, NodeExamples) else None)
    design = learning.regularised(design, encoding.width)
    outcome, scope = Outcome.of(truth, train), Scope(problem.label, problem.hidden_types)
    predictor = Predictor(encoding, design, scope, task, outcome, learning.seed).to(device)
    predictor.read(seen)

    trainer = _Trainer(predictor, problem, outcome, learning)
    history = fit(
        trainer.learner(train),
        learning.schedule(trainer.steps(train), is_validated=bool(len(valid))),
        seed=learning.seed,
        validate=trainer.validator(valid) if len(valid) else None,
        checkpoint=learning.checkpoint,
        identity=repr((graph.fingerprint, design, task, target, encoding.width, replace(learning, epochs=0))),
    )
    vectors = predictor.network.vectors(graph.node_count)
    if len(valid):
        outcome = predictor.outcome = outcome.calibrated(
            predictor.outputs(vectors, examples, valid), truth.of(valid)
        )
    if len(valid) and target.test_nodes:
        # These were lent by the user's training set.
        train = problem.part(TRAIN, VALID)
        fit(
            trainer.learner(train),
            further(history),
            seed=learning.seed,
            description="Fitting on the validation examples",
        )
        vectors = predictor.network.vectors(graph.node_count)
    trained = time.perf_counter()

    summary: dict[str, Any] = {
        "target": target.target,
        "classes": truth.classes and len(truth.classes),
        "examples": {name: len(problem.part(part)) for name, part in _PARTS.items()},
        "features": encoding.description(),
        "left_out": list(problem.left_out) or None,
        "device": str(device),
        "metrics": {},
    }
    if len(test):
        summary["metrics"] = outcome.metrics(predictor.outputs(vectors, examples, test), truth.of(test))
        summary["baseline"] = outcome.baseline(truth, train, truth.of(test))
        check_score(summary, learning.min_score)
    judged = time.perf_counter()

    if learning.refit and len(train) < len(truth.known):
        fit(
            trainer.learner(truth.known),
            further(history),
            seed=learning.seed,
            description="Fitting on all examples",
        )
        vectors = predictor.network.vectors(graph.node_count)
    predictions = predictor.predictions(graph, vectors, examples, truth.known)
    summary |= predictor.network.figures() | run_figures(history, started, trained, judged)
    charts = learning_curve(history, "score")
    return NetworkModel(predictor, predictor.embeddings(graph, vectors), predictions, summary, charts)


class _Trainer:
    def __init__(self, predictor: Predictor, problem: Problem, outcome: Outcome, learning: Learning) -> None:
        assert predictor.head
        self._predictor = predictor
        self._network, self._head = predictor.network, predictor.head
        self._problem, self._outcome, self._learning = problem, outcome, learning
        decay = learning.decay(len(problem.part(TRAIN)), predictor.encoding.width)
        self._optimiser = Adam(predictor, learning.learning_rate, decay)
        self._batch_size = learning.batch_size or problem.examples.batch_size

    def steps(self, examples: Rows) -> int:
        return min(MOST_STEPS, math.ceil(len(examples) / self._batch_size))

    def _batch(
        self, examples: Rows, random: np.random.Generator, *, drop: bool = True
    ) -> tuple[Any, Any, Any]:
        nodes, layout = self._problem.examples.batch(examples)
        gathered = self._network.gather(nodes, self._learning.sampling(self._network, random, drop=drop))
        return gathered, layout, self._problem.truth.of(examples)

    def learner(self, examples: Rows) -> Descent:
        steps, random = self.steps(examples), np.random.default_rng(self._learning.seed)
        # Without sampling, each batch is gathered once.
        is_fixed = steps < MOST_STEPS and not self._learning.sampling(self._network, random, drop=True)
        parts = np.array_split(random.permutation(examples), steps)
        fixed = cache(lambda number: self._batch(np.sort(parts[number]), random))

        def losses(noise: np.random.Generator) -> Iterator[Tensor]:
            drawn = np.array_split(noise.permutation(examples)[: steps * self._batch_size], steps)
            for number in noise.permutation(steps):
                gathered, layout, wanted = (
                    fixed(number) if is_fixed else self._batch(np.sort(drawn[number]), noise)
                )
                outputs = self._head(self._network(gathered, noise), layout, noise)
                wanted = np.tile(wanted, (len(outputs) // len(wanted), 1))
                yield self._outcome.loss(outputs, wanted) + self._head.penalty

        return Descent(self._optimiser, losses)

    def validator(self, examples: Rows) -> Callable[[], float]:
        random = np.random.default_rng(self._learning.seed)
        gathered, layout, wanted = self._batch(
            np.sort(random.permutation(examples)[:MOST_VALIDATED]), random, drop=False
        )

        def outputs() -> Tensor:
            found: Tensor = self._head(self._network(gathered, None), layout, None)
            return found

        def validate() -> float:
            with torch.no_grad():
                return self._outcome.merit(outputs(), wanted)

        if (detached := self._network.detach_judges()) is None:
            return validate
        judges = detached

        def validate_and_judge() -> float:
            self._predictor.requires_grad_(False)
            judges.requires_grad_(True)
            found = outputs()
            self._outcome.loss(found, wanted).backward()
            optimiser.step(1.0)
            self._predictor.requires_grad_(True)
            judges.requires_grad_(False)
            return self._outcome.merit(found.detach(), wanted)

        optimiser = Adam(judges.requires_grad_(False), _JUDGES_RATE)
        return validate_and_judge
