"""The standard graph neural networks by name.

Each ignores the direction and the types of relationships. With a target it predicts that, and without one it
learns vectors that tell linked nodes from others.
"""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from kgx.core.graph import Graph
from kgx.core.options import Bounds, Count
from kgx.core.registry import model
from kgx.models.gnn.examples import Task
from kgx.models.gnn.features import Features
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Learning
from kgx.models.gnn.pipeline import train_network
from kgx.models.gnn.stack import Depth, Shape, StackDesign
from kgx.models.gnn.targets import Target
from kgx.models.saving import Saved


@model
def gcn(
    graph: Graph,
    *,
    goal: Target = Target(),
    level: Task = Task(),
    inputs: Features = Features(),
    shape: Shape = Shape(),
    learning: Learning = Learning(),
) -> NetworkModel:
    """Predict a target, or embed nodes, by graph convolutions (Kipf and Welling, 2017).

    Weights count. Direction and types do not.
    """
    return train_network(graph, _design("gcn", shape, learning), learning, inputs, goal, level)


@model
def graphsage(
    graph: Graph,
    *,
    goal: Target = Target(),
    level: Task = Task(),
    inputs: Features = Features(),
    aggregator: Literal["mean", "pool", "lstm"] = "mean",
    shape: Shape = Shape(),
    learning: Learning = Learning(),
) -> NetworkModel:
    """Predict a target, or embed nodes, from each node and a summary of its neighbours (Hamilton et al., 2017).

    Weights count in the mean. Direction and types do not.

    Args:
        aggregator: The neighbours' mean, their maximum after a dense layer, or an LSTM over 25 of them at most.
    """
    return train_network(graph, _design(aggregator, shape, learning), learning, inputs, goal, level)


@model
def gat(
    graph: Graph,
    *,
    goal: Target = Target(),
    level: Task = Task(),
    inputs: Features = Features(),
    heads: Count = 8,
    shape: Shape = Shape(),
    learning: Learning = Learning(learning_rate=0.02),
) -> NetworkModel:
    """Predict a target, or embed nodes, by attention over neighbours (Velickovic et al., 2018).

    Weights, direction and types do not count.

    Args:
        heads: Attention heads, which share `dim` among them.
    """
    return train_network(
        graph, _design("gat", shape, learning, 0.7, heads=heads), learning, inputs, goal, level
    )


@model
def gatv2(
    graph: Graph,
    *,
    goal: Target = Target(),
    level: Task = Task(),
    inputs: Features = Features(),
    heads: Count = 8,
    shape: Shape = Shape(),
    learning: Learning = Learning(learning_rate=0.02),
) -> NetworkModel:
    """Like gat, with attention that depends on both nodes together (Brody et al., 2022).

    Args:
        heads: Attention heads, which share `dim` among them.
    """
    return train_network(
        graph, _design("gatv2", shape, learning, 0.7, heads=heads), learning, inputs, goal, level
    )


@model
def appnp(
    graph: Graph,
    *,
    goal: Target = Target(),
    level: Task = Task(),
    inputs: Features = Features(),
    steps: Depth = 10,
    teleport: Annotated[float, Bounds(0, 1)] = 0.1,
    dense_before: Depth = 2,
    learning: Learning = Learning(),
) -> NetworkModel:
    """Predict a target, or embed nodes, by dense layers and personalised PageRank (Gasteiger et al., 2019).

    Weights count. Direction and types do not.

    Args:
        steps: Rounds of messages, which have no weights to learn.
        teleport: The share of its own vector that a node takes back in each round.
        dense_before: Dense layers before them.
    """
    design = _design("appnp", Shape(layers=steps, dense_before=dense_before), learning, teleport=teleport)
    return train_network(graph, design, learning, inputs, goal, level)


def _design(
    layer: str, shape: Shape, learning: Learning, dropout: float = 0.5, **settings: Any
) -> StackDesign:
    return StackDesign(**asdict(shape), layer=layer, dim=learning.dim, dropout=dropout, **settings)


def restore(saved: Saved) -> NetworkModel:
    return NetworkModel.restored(saved, StackDesign)
