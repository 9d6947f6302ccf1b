"""HMSG and HAN by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import Bounds, Count, Flag
from kgx.core.registry import model
from kgx.models.gnn.features import Features
from kgx.models.gnn.heterogeneous import HmsgDesign
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Learning
from kgx.models.gnn.pipeline import train_network
from kgx.models.gnn.targets import Target
from kgx.models.saving import Saved

_ENOUGH_FEATURES = 500
_DROPOUT = 0.5


@dataclass(frozen=True)
class Subgraphs:
    """The subgraphs to aggregate over, and what to do with the vectors.

    Attributes:
        metapaths: A path from the nodes to learn about, such as Film-Person-Film or (Film)-[director]->(Person).
            The default is to propose them from the nodes' commonest relationships.
        paths: The most paths of each metapath that a node follows. Beyond that they are sampled.
        heads: Attention heads, which share `dim` among them.
        clusters: Without a target, give each node one of so many communities, by k-means on the vectors.
    """

    metapaths: Annotated[Sequence[str], Flag("--metapaths")] = ()
    paths: Count = 32
    heads: Count = 8
    clusters: Annotated[int, Bounds(2)] | None = None


@model
def hmsg(
    graph: Graph,
    *,
    goal: Target = Target(),
    subgraphs: Subgraphs = Subgraphs(),
    aggregator: Literal["mean", "pool", "attention"] = "attention",
    inputs: Features = Features(),
    learning: Learning = Learning(patience=20),
) -> NetworkModel:
    """Predict a target, or embed nodes, from the subgraphs of several metapaths (Cai et al., 2021).

    The summary gives the weight that each metapath has learned. A pair is joined once, however many paths join
    it, and the weights of relationships do not count.

    Args:
        aggregator: How neighbours of another label are summed up.
    """
    return _train(graph, goal, subgraphs, aggregator, inputs, learning)


@model
def han(
    graph: Graph,
    *,
    goal: Target = Target(),
    subgraphs: Subgraphs = Subgraphs(),
    inputs: Features = Features(),
    learning: Learning = Learning(patience=20),
) -> NetworkModel:
    """Like hmsg, with only the metapaths that end on the label they start from (Wang et al., 2019)."""
    return _train(graph, goal, subgraphs, None, inputs, learning)


def _train(
    graph: Graph,
    goal: Target,
    subgraphs: Subgraphs,
    aggregator: str | None,
    inputs: Features,
    learning: Learning,
) -> NetworkModel:
    if subgraphs.clusters and goal.target:
        raise UsageError("Give --clusters or --target, not both.")
    design = HmsgDesign(
        subgraphs.metapaths, aggregator, learning.dim, subgraphs.heads, _DROPOUT, subgraphs.paths
    )
    trained = train_network(graph, design, learning, inputs, goal, enough=_ENOUGH_FEATURES)
    if subgraphs.clusters:
        from kgx.algorithms.communities.points import k_means

        trained.predictions = k_means(
            graph, vectors=trained, metric="cosine", k=subgraphs.clusters, seed=learning.seed
        )
    return trained


def restore(saved: Saved) -> NetworkModel:
    return NetworkModel.restored(saved, HmsgDesign)
