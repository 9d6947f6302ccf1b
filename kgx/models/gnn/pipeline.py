"""Trains a network with or without a target."""

from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.models.gnn.examples import Task
from kgx.models.gnn.features import Features
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Design, Learning
from kgx.models.gnn.supervised import train_supervised
from kgx.models.gnn.targets import Target
from kgx.models.gnn.unsupervised import train_unsupervised

# A knowledge graph's few literals say less than its structure does, so structure fills in up to this width.
ENOUGH_FOR_TYPED_GRAPHS = 1_000_000


def train_network(
    graph: Graph,
    design: Design,
    learning: Learning,
    features: Features,
    target: Target,
    task: Task = Task(),
    *,
    enough: int = 1,
) -> NetworkModel:
    """`enough` is the number of features from properties at which the network does without structure."""
    if task.task != "graph" and (task.graph_by or task.pooling != Task().pooling):
        raise UsageError("--graph-by and --pooling are for --task graph.")
    if target.target is not None:
        if learning.holdout != Learning().holdout:
            raise UsageError("--holdout is for learning without a target. With one, use --train-share.")
        # Structure is what tells whole graphs apart.
        enough = ENOUGH_FOR_TYPED_GRAPHS if task.task == "graph" else enough
        return train_supervised(graph, design, learning, features, target, task, enough)
    if task != Task() or target != Target(target_label=target.target_label):
        raise UsageError("These options are for learning a target. Name it with --target.")
    return train_unsupervised(graph, design, learning, features, target.target_label, enough)
