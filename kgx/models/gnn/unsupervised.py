"""Learning without a target, by telling linked pairs of nodes from unlinked ones."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgx.core import progress
from kgx.core.errors import KgxError
from kgx.core.graph import TEST, TRAIN, VALID, Graph
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.descent import Adam, Descent, further
from kgx.models.gnn.examples import Task
from kgx.models.gnn.features import Features, fit_encoding
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Design, Learning, Network
from kgx.models.gnn.pairs import Unlinked, link_loss, pairs_of, products, roc_auc, separation, split_links
from kgx.models.gnn.predictor import Predictor, Scope
from kgx.models.kge.triples import Triples, triples_of
from kgx.models.runs import MOST_STEPS, MOST_VALIDATED, check_score, run_figures
from kgx.models.training import choose_device, fit, learning_curve

_WHOLE_BATCH, _SAMPLED_BATCH = 32_768, 1024


def train_unsupervised(
    graph: Graph, design: Design, learning: Learning, features: Features, label: str | None, enough: int
) -> NetworkModel:
    """Held-out relationships reach neither the messages nor the features until the score is measured."""
    if not graph.relationship_count:
        raise KgxError("The graph has no relationships to learn from. Select some, or give a --target.")
    started, device = time.perf_counter(), choose_device(learning.device)
    label = label and graph.term_name(label, graph.label_names, "label")
    triples, parts = triples_of(graph), split_links(graph, learning.holdout, learning.seed)
    train, valid, test = (triples[parts == part] for part in (TRAIN, VALID, TEST))
    seen = graph.subgraph(None, parts == TRAIN)
    encoding = fit_encoding(seen, features, enough=enough)
    design = learning.regularised(design.fitted(seen, None), encoding.width)
    predictor = Predictor(encoding, design, Scope(label), Task(), None, learning.seed).to(device)
    predictor.read(seen)

    trainer = _Trainer(predictor, graph, learning)
    random = np.random.default_rng(learning.seed)
    unlinked = trainer.unlinked.certain(test, random) if len(test) else np.zeros((2, 0), np.int64)
    if not unlinked.size and learning.min_score is not None:
        raise KgxError(
            "No relationships are held out, so the model would have no score. Leave out --min-score."
        )
    if not unlinked.size and learning.holdout:
        progress.say("The graph is too small or sparse to hold relationships out, so the model has no score.")
    validate = trainer.validator(valid, random)
    history = fit(
        trainer.learner(train),
        learning.schedule(trainer.steps(train), is_validated=bool(validate)),
        seed=learning.seed,
        validate=validate,
        checkpoint=learning.checkpoint,
        identity=repr((graph.fingerprint, design, encoding.width, replace(learning, epochs=0))),
    )
    trained = time.perf_counter()

    summary: dict[str, Any] = {
        "relationships": {"train": len(train), "valid": len(valid), "test": len(test)},
        "features": encoding.description(),
        "device": str(device),
        "metrics": {},
    }
    vectors = predictor.network.vectors(graph.node_count)
    if unlinked.size:
        exam = pairs_of(test), unlinked
        summary["metrics"] = separation(*(products(vectors, pairs).cpu().numpy() for pairs in exam))
        popularity = (seen.degrees[pairs].prod(axis=0, dtype=np.float64) for pairs in exam)
        summary["baseline"] = {"name": "product of degrees", **separation(*popularity)}
        check_score(summary, learning.min_score)
    judged = time.perf_counter()

    if learning.refit and len(train) < len(triples):
        predictor.read(graph)
        fit(
            trainer.learner(triples),
            further(history),
            seed=learning.seed,
            description="Fitting on all relationships",
        )
        vectors = predictor.network.vectors(graph.node_count)
    summary |= predictor.network.figures() | run_figures(history, started, trained, judged)
    charts = learning_curve(history, "roc_auc")
    return NetworkModel(predictor, predictor.embeddings(graph, vectors), None, summary, charts)


class _Trainer:
    def __init__(self, predictor: Predictor, graph: Graph, learning: Learning) -> None:
        self._network: Network = predictor.network
        self._learning, self._node_count, self.unlinked = learning, graph.node_count, Unlinked(graph)
        self._optimiser = Adam(predictor, learning.learning_rate, learning.weight_decay or 0.0)
        self._is_sampled = bool(learning.sampling(self._network, np.random.default_rng(), drop=True))
        self._batch_size = learning.batch_size or (_SAMPLED_BATCH if self._network.is_large else _WHOLE_BATCH)

    def steps(self, triples: Triples) -> int:
        return min(MOST_STEPS, math.ceil(len(triples) / self._batch_size))

    def _gather(
        self, linked: Rows, unlinked: Rows, random: np.random.Generator, drop: bool
    ) -> tuple[Any, Rows, Rows]:
        """What the network needs for these pairs, and the pairs as rows of its vectors."""
        nodes, places = np.unique(np.hstack([linked, unlinked]), return_inverse=True)
        places = places.reshape(2, -1)
        gathered = self._network.gather(nodes, self._learning.sampling(self._network, random, drop=drop))
        return gathered, places[:, : linked.shape[1]], places[:, linked.shape[1] :]

    def learner(self, triples: Triples) -> Descent:
        steps = self.steps(triples)
        whole = cache(lambda: self._network.gather(np.arange(self._node_count), None))

        def losses(noise: np.random.Generator) -> Iterator[Tensor]:
            drawn = noise.choice(len(triples), min(len(triples), steps * self._batch_size), replace=False)
            for batch in np.array_split(triples[drawn], steps):
                pairs = pairs_of(batch), self.unlinked.drawn(batch, noise)
                gathered, *places = (
                    self._gather(*pairs, noise, True) if self._is_sampled else (whole(), *pairs)
                )
                yield link_loss(self._network(gathered, noise), *places) + self._network.penalty

        return Descent(self._optimiser, losses)

    def validator(self, triples: Triples, random: np.random.Generator) -> Callable[[], float] | None:
        triples = random.permutation(triples)[:MOST_VALIDATED]
        if not len(triples) or not (unlinked := self.unlinked.certain(triples, random)).size:
            return None
        gathered, *exam = self._gather(pairs_of(triples), unlinked, random, False)

        @torch.no_grad()
        def validate() -> float:
            vectors = self._network(gathered, None)
            return roc_auc(*(products(vectors, pairs).cpu().numpy() for pairs in exam))

        return validate
