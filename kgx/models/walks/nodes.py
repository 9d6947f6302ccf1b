"""Node vectors from walks: DeepWalk, node2vec, LINE and metapath2vec."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.walks.node_steps import NodeSteps, metapath_steps, node_steps
from kgx.algorithms.walks.sampling import in_proportion
from kgx.algorithms.walks.skipgram import SkipGram, skipgram
from kgx.algorithms.walks.walker import Length, Walker, Window
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.metapath import Metapath, parse_metapath
from kgx.core.options import DEFAULT_SEED, Bounds, Count, Flag, Seed
from kgx.core.registry import model
from kgx.models.walks.vector_model import Training, VectorModel
from kgx.models.walks.vector_model import restore as restore

Bias = Annotated[float, Bounds(1e-6, 1e6)]

_LINE_SAMPLES_PER_NODE = 1000


@dataclass(frozen=True)
class Walking:
    """The walks to learn from.

    Attributes:
        walks: Walks from each start, in each epoch.
        walk_length: Steps in a walk, its start included.
        window: The most steps between two that count as related.
        epochs: Passes over the graph, each with new walks.
    """

    walks: Count = 10
    walk_length: Length = 80
    window: Window = 10
    epochs: Count = 1


@model
def deepwalk(
    graph: Graph,
    *,
    walking: Walking = Walking(),
    follow_direction: bool = False,
    learning: SkipGram = SkipGram(),
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """Give like vectors to nodes that random walks pass together (Perozzi, Al-Rfou and Skiena, 2014).

    Follows weights; parallel relationships add up. A node without relationships gets no vector.

    Args:
        follow_direction: Walk only from source to target. In a knowledge graph, most such walks end at once.
    """
    training = Training(graph, seed)
    return _from_walks(training, node_steps(_adjacency(graph, follow_direction)), walking, learning)


@model
def node2vec(
    graph: Graph,
    *,
    p: Bias = 1.0,
    q: Bias = 1.0,
    walking: Walking = Walking(),
    follow_direction: bool = False,
    learning: SkipGram = SkipGram(),
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """DeepWalk with walks that tend to stay near or to move away (Grover and Leskovec, 2016).

    Follows weights; parallel relationships add up. A node without relationships gets no vector.

    Args:
        p: The return parameter: a step back to the last node weighs 1 / p.
        q: The in-out parameter: a step to a node that is no neighbour of the last one weighs 1 / q.
        follow_direction: Walk only from source to target. In a knowledge graph, most such walks end at once.
    """
    training = Training(graph, seed)
    return _from_walks(training, node_steps(_adjacency(graph, follow_direction), p, q), walking, learning)


@model
def metapath2vec(
    graph: Graph,
    *,
    paths: Annotated[Sequence[str], Flag("--path")],
    walking: Walking = Walking(),
    learning: SkipGram = SkipGram(),
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """DeepWalk with walks that repeat a metapath (Dong, Chawla and Swami, 2017).

    Follows weights. Only the nodes on the metapaths get a vector.

    Args:
        paths: A metapath, such as Person-Film-Person or ^starring/starring. One that cannot go on from where it
            ends is walked there and back.
    """
    if not paths:
        raise UsageError("metapath2vec needs a metapath, such as --path Person-Film-Person.")
    training = Training(graph, seed)
    steps = metapath_steps([_cycle(graph, parse_metapath(graph, text)) for text in paths])
    return _from_walks(training, steps, walking, learning)


@model
def line(
    graph: Graph,
    *,
    order: Literal["both", "first", "second"] = "both",
    epochs: Count | None = None,
    learning: SkipGram = SkipGram(),
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """Give like vectors to nodes that are linked, or that have like neighbours (Tang et al., 2015).

    Ignores direction and follows weights. A node without relationships gets no vector.

    Args:
        order: First order fits links, and second order shared neighbours. With both, each has half the vector.
        epochs: How often each relationship is drawn, on average. By default enough for 1,000 draws a node.
    """
    if order == "both" and learning.dim < 2:
        raise UsageError("dim must be at least 2 for both orders.")
    training = Training(graph, seed)
    adjacency = _adjacency(graph, follow_direction=False)
    steps = node_steps(adjacency)
    rounds = epochs or -(-_LINE_SAMPLES_PER_NODE * len(steps.starts) // adjacency.nnz)
    # A walk of one step, from a node drawn by its strength, is a relationship drawn by its weight.
    starts = in_proportion(adjacency.sum(axis=1), adjacency.nnz)
    walker = Walker(
        replace(steps, starts=np.concatenate([starts, np.setdiff1d(steps.starts, starts)])), rounds, 2
    )
    first = {"first": learning.dim, "second": 0, "both": learning.dim // 2}[order]
    parts = [
        unit_rows(skipgram(walker, 1, replace(learning, dim=dim), training.random, tied=tied))
        for dim, tied in ((first, True), (learning.dim - first, False))
        if dim
    ]
    return training.finish(np.hstack(parts), _linked(steps))


def _adjacency(graph: Graph, follow_direction: bool) -> csr_array:
    adjacency = (graph if follow_direction else graph.undirected).adjacency
    if not adjacency.data.any():
        raise KgxError(
            "Every relationship has weight 0, so no walk can move. Choose another --weight, or none."
        )
    return adjacency


def _cycle(graph: Graph, metapath: Metapath) -> list[csr_array]:
    hops = [metapath.step_matrix(graph, index) for index in range(len(metapath.steps))]
    reached = np.ones(graph.node_count, bool)
    for hop in hops:
        reached = reached @ hop > 0
    if not reached.any():
        raise KgxError(f"No path matches {metapath}. Check its directions and labels.")
    goes_on = hops[0].sum(axis=1)[reached] > 0
    # In a knowledge graph a few nodes play both parts, as an actor who is also the subject of a film.
    return hops if goes_on.mean() > 0.5 else hops + [hop.T.tocsr() for hop in reversed(hops)]


def _linked(steps: NodeSteps) -> NDArray[np.bool_]:
    linked = np.zeros(steps.size, bool)
    linked[steps.starts % steps.size] = linked[steps.links.columns % steps.size] = True
    return linked


def _from_walks(training: Training, steps: NodeSteps, walking: Walking, learning: SkipGram) -> VectorModel:
    walker = Walker(steps, walking.walks * walking.epochs, walking.walk_length)
    return training.finish(skipgram(walker, walking.window, learning, training.random), _linked(steps))
