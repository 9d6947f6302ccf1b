"""R-GCN, which predicts links or, given a target, classifies nodes."""

import math
from dataclasses import fields, replace
from functools import partial
from typing import Annotated

from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import Bounds, Count
from kgx.core.registry import model
from kgx.core.results import Model
from kgx.models.gnn.features import Features
from kgx.models.gnn.model import NetworkModel
from kgx.models.gnn.network import Learning, Share
from kgx.models.gnn.pipeline import ENOUGH_FOR_TYPED_GRAPHS, train_network
from kgx.models.gnn.rgcn_encoder import RelationalEncoder, Shape
from kgx.models.gnn.stack import Depth, StackDesign, check_divides
from kgx.models.gnn.targets import Target
from kgx.models.kge.model import LinkModel
from kgx.models.kge.pipeline import train_links
from kgx.models.kge.recipes import Recipe, Training
from kgx.models.kge.scorers import DistMult
from kgx.models.kge.triples import Size
from kgx.models.saving import Saved

_LINKS = Recipe(dim=128, learning_rate=0.1, batch_size=4096, merge=4, popularity=0.6, by_row=False)
_LINK_DROPOUT, _NODE_DROPOUT = 0.05, 0.3
_NODES = Learning(dim=32, epochs=60, patience=20, learning_rate=0.02)
_BASES = 30
# Link prediction samples the messages of a graph with more triples than this.
_MOST_TRIPLES = 500_000
_SAMPLED_NEIGHBOURS = 5


@model
def rgcn(
    graph: Graph,
    *,
    goal: Target = Target(),
    inputs: Features = Features(),
    layers: Depth = 1,
    bases: Count | None = None,
    block_size: Annotated[int, Bounds(1, 64)] | None = None,
    dropout: Share | None = None,
    neighbours: Count | None = None,
    training: Training = Training(),
) -> Model:
    """Predict links, or a target of nodes, by relational graph convolutions (Schlichtkrull et al., 2018).

    Without --target it predicts links through a DistMult decoder. Each type passes messages both ways, with
    weights of its own. The weights of relationships do not count, and parallel ones are one triple.

    Args:
        layers: Rounds of messages. With a target, the projection of the `neighbours` feature is one more.
        bases: Make each type's matrix a mixture of this many. The default for a target, with 30.
        block_size: Make each type's matrix of diagonal blocks of this size. The default for links, with 1.
        dropout: The share of numbers that a step ignores. The default depends on the task.
        neighbours: Sample at most this many neighbours for each node and type while training. The default is
            all of them, but on a large graph.
    """
    if bases and block_size:
        raise UsageError("Give --bases or --block-size, not both.")
    if goal.target is not None:
        learning = replace(_for_nodes(training), dropout=dropout, neighbours=neighbours)
        design = StackDesign(
            layers,
            layer="rgcn",
            dim=learning.dim,
            dropout=_NODE_DROPOUT,
            bases=bases or _BASES,
            block_size=block_size,
        )
        return train_network(graph, design, learning, inputs, goal, enough=ENOUGH_FOR_TYPED_GRAPHS)
    if goal != Target() or inputs != Features():
        raise UsageError(
            "The options about targets and features need --target. Link prediction uses neither."
        )
    recipe = _link_recipe(graph, training)
    check_divides(recipe.with_options(training).dim, "block_size", block_size or 1)
    if graph.relationship_count > _MOST_TRIPLES:
        neighbours = neighbours or _SAMPLED_NEIGHBOURS
    dropout = _LINK_DROPOUT if dropout is None else dropout
    shape = Shape(layers, bases or 1, None if bases else block_size or 1, dropout, neighbours)
    return train_links(graph, DistMult(), recipe, training, partial(RelationalEncoder, Size.of(graph), shape))


def _link_recipe(graph: Graph, training: Training) -> Recipe:
    # The more triples there are, the more often an epoch meets each entity.
    epochs = min(max(5_500 / math.sqrt(max(1, graph.relationship_count)), 4), 60)
    recipe = replace(
        _LINKS, epochs=round(epochs), penalty=0.06 * min(1, math.sqrt(graph.node_count / 10_000))
    )
    return replace(recipe, members=4) if training.preset == "best" else recipe


def _for_nodes(training: Training) -> Learning:
    """The options that mean the same for a target. The others are refused."""
    shared = {each.name for each in fields(Learning)} - {"holdout"}
    given = {each.name: getattr(training, each.name) for each in fields(training)}
    given = {name: value for name, value in given.items() if value != getattr(Training(), name)}
    if others := sorted(given.keys() - shared - {"penalty"}):
        raise UsageError(f"{others[0]} is an option of link prediction. Leave it out, or leave out --target.")
    return replace(_NODES, weight_decay=given.pop("penalty", None), **given)


def restore(saved: Saved) -> Model:
    if "design" in saved.settings:
        return NetworkModel.restored(saved, StackDesign)
    return LinkModel.restored(saved, DistMult())
