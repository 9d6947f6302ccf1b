"""Anomaly scores by VGAE and DOMINANT."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Positive, Probability, Seed
from kgx.core.registry import model
from kgx.core.results import NodeValues, Values
from kgx.models.gnn import columns
from kgx.models.gnn.autoencoders import Dominant, DominantDesign, Variational, VariationalDesign
from kgx.models.gnn.descent import Adam, Descent
from kgx.models.gnn.examples import Task
from kgx.models.gnn.features import Barred, Features, fit_encoding
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Learning
from kgx.models.gnn.pairs import separation
from kgx.models.gnn.predictor import Predictor, Scope
from kgx.models.gnn.unsupervised import train_unsupervised
from kgx.models.runs import check_score
from kgx.models.saving import Saved
from kgx.models.training import Schedule, choose_device, fit, learning_curve

Scores = NDArray[np.floating]


@dataclass(frozen=True)
class Judging:
    """What the scores are for.

    Attributes:
        target: A property that is true or above 0 for known anomalies. It is used only to judge the scores.
        target_label: Score only the nodes with this label.
    """

    target: str | None = None
    target_label: str | None = None


class AnomalyModel(NetworkModel):
    """Its `predictions` are a `score` for each node: the higher, the odder."""

    def _result(self, graph: Graph, seen: Graph, vectors: Tensor) -> Values:
        return _scored(self.predictor, graph, seen, vectors)


@model
def vgae(
    graph: Graph,
    *,
    judging: Judging = Judging(),
    inputs: Features = Features(),
    learning: Learning = Learning(dim=32),
) -> AnomalyModel:
    """Score nodes by how badly a variational autoencoder predicts their links (Kipf and Welling, 2016).

    It predicts them from the node's own features. A node without relationships has no score.
    Direction and types do not count.
    """
    known, inputs = _known(graph, judging, inputs)
    design = VariationalDesign(dim=learning.dim, dropout=0.5)
    trained = train_unsupervised(graph, design, learning, inputs, judging.target_label, enough=1)
    trained.predictor.read(graph)
    return _finished(trained.predictor, graph, known, trained.summary, trained.charts)


@model
def dominant(
    graph: Graph,
    *,
    judging: Judging = Judging(),
    inputs: Features = Features(),
    alpha: Probability = 0.5,
    dim: Count = 64,
    epochs: Count = 100,
    learning_rate: Positive = 0.005,
    device: str = "auto",
    seed: Seed = DEFAULT_SEED,
) -> AnomalyModel:
    """Score nodes by how badly an autoencoder rebuilds their links and features (Ding et al., 2019).

    The two errors are given too. Weights count. Direction and types do not.

    Args:
        alpha: The share of the score that comes from the features. The rest comes from the links.
        dim: Numbers in each node's vector.
        epochs: Passes over the whole graph.
        learning_rate: Adam's rate.
        device: auto, cpu, cuda or cuda:N.
    """
    started, chosen_device = time.perf_counter(), choose_device(device)
    known, inputs = _known(graph, judging, inputs)
    label = judging.target_label and graph.term_name(judging.target_label, graph.label_names, "label")
    # The links are rebuilt as it is, so they are no features.
    encoding = fit_encoding(graph, inputs, Barred(structure=["neighbours"] * (not inputs.structure)))
    design = DominantDesign(dim=dim, alpha=alpha)
    predictor = Predictor(encoding, design, Scope(label), Task(), None, seed).to(chosen_device)
    predictor.read(graph)
    network = predictor.network
    assert isinstance(network, Dominant)

    def losses(noise: np.random.Generator) -> Iterator[Tensor]:
        structure, attributes = network.errors(noise)
        yield ((1 - alpha) * structure.sqrt() + alpha * attributes.sqrt()).mean()

    history = fit(Descent(Adam(predictor, learning_rate), losses), Schedule(epochs), seed=seed)
    summary = {
        "features": encoding.description(),
        "device": str(chosen_device),
        "metrics": {},
        "epochs": history.epochs,
        "train_seconds": time.perf_counter() - started,
        "eval_seconds": 0.0,
    }
    return _finished(predictor, graph, known, summary, learning_curve(history, "loss"))


def _known(graph: Graph, judging: Judging, inputs: Features) -> tuple[Scores | None, Features]:
    """Each node's mark, and the features without it."""
    if judging.target is None:
        return None, inputs
    name = graph.term_name(judging.target, graph.node_properties, "node property")
    marks = columns.numbers(graph.node_properties[name])
    if not (marks > 0).any() or (marks > 0).all():
        raise KgxError(f"{name!r} must be true, or a number above 0, for some nodes and not for others.")
    return marks, replace(inputs, exclude_features=(*inputs.exclude_features, name))


@torch.no_grad()
def _scored(predictor: Predictor, graph: Graph, seen: Graph, vectors: Tensor) -> NodeValues:
    network, rows = predictor.network, predictor.rows(graph)
    if isinstance(network, Variational):
        return NodeValues(graph, network.link_errors(seen, vectors)[rows], rows=rows)
    assert isinstance(network, Dominant)
    structure, attributes = (errors.sqrt().double().cpu().numpy()[rows] for errors in network.errors(None))
    # The two errors differ in unit, and the larger would decide alone.
    score = (1 - network.alpha) * _standard(structure) + network.alpha * _standard(attributes)
    return NodeValues(graph, {"score": score, "structure": structure, "features": attributes}, rows=rows)


def _standard(values: Scores) -> Scores:
    standard: Scores = (values - values.mean()) / max(values.std(), 1e-3 * values.mean())
    return standard


def _finished(
    predictor: Predictor, graph: Graph, known: Scores | None, summary: dict[str, Any], charts: Any
) -> AnomalyModel:
    started, vectors = time.perf_counter(), predictor.network.vectors(graph.node_count)
    scored = _scored(predictor, graph, graph, vectors)
    if known is not None:
        odd = known[scored.rows] > 0
        if odd.all() or not odd.any():
            raise KgxError("The nodes with this label must hold both known anomalies and others.")
        if summary["metrics"]:
            summary["link_metrics"] = summary["metrics"]
        scores, degrees = (
            scored.values["score"].fill_null(0).to_numpy(),
            graph.degrees[scored.rows].astype(float),
        )
        summary["metrics"] = separation(scores[odd], scores[~odd])
        summary["baseline"] = {"name": "degree", **separation(degrees[odd], degrees[~odd])}
        check_score(summary, None)
    summary["eval_seconds"] += time.perf_counter() - started
    return AnomalyModel(predictor, predictor.embeddings(graph, vectors), scored, summary, charts)


def restore(saved: Saved) -> AnomalyModel:
    return AnomalyModel.restored(saved, DominantDesign if saved.name == "dominant" else VariationalDesign)
