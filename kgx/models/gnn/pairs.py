"""Linked and unlinked pairs of nodes, to learn from and to be judged on."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from kgx.core.graph import TRAIN, Graph
from kgx.models.gnn.arrays import Rows, starts_of
from kgx.models.gnn.sparse import take
from kgx.models.kge.splits import hold_out
from kgx.models.kge.triples import Size, Triples, triples_of

_TRIES = 10


def split_links(graph: Graph, share: float, seed: int) -> NDArray[np.int8]:
    """TRAIN, VALID or TEST for each relationship."""
    if graph.split is not None and share:
        return graph.split
    if not share:
        return np.full(graph.relationship_count, TRAIN, np.int8)
    return hold_out(triples_of(graph), Size.of(graph), share, seed).parts


class Unlinked:
    """Gives a triple another end: any node that stands at that end of the same type of relationship."""

    def __init__(self, graph: Graph) -> None:
        count, kinds = graph.node_count, len(graph.type_names)
        roles = np.concatenate([graph.types, graph.types + kinds]).astype(np.int64)
        ends = np.concatenate([graph.sources, graph.targets])
        if not graph.directed:
            roles, ends = np.tile(roles, 2), np.concatenate([ends, graph.targets, graph.sources])
        holders = np.unique(roles * count + ends)
        self._starts, self._nodes = (
            starts_of(np.bincount(holders // count, minlength=2 * kinds)),
            holders % count,
        )
        self._kinds, self._graph = kinds, graph

    def drawn(self, triples: Triples, random: np.random.Generator) -> Rows:
        """(2, triples) pairs, a few of which may happen to be linked."""
        ends = random.integers(2, size=len(triples))
        roles = triples[:, 1] + ends * self._kinds
        pairs = pairs_of(triples)
        pairs[ends, np.arange(len(triples))] = self._nodes[
            random.integers(self._starts[roles], self._starts[roles + 1])
        ]
        return pairs

    def certain(self, triples: Triples, random: np.random.Generator) -> Rows:
        """The same without linked pairs and loops, so perhaps fewer."""
        found, adjacency = [], self._graph.undirected.adjacency
        for _ in range(_TRIES):
            pairs = self.drawn(triples, random)
            wrong = (adjacency[pairs[0], pairs[1]] != 0) | (pairs[0] == pairs[1])
            found.append(pairs[:, ~wrong])
            triples = triples[wrong]
            if not len(triples):
                break
        return np.hstack(found)


def pairs_of(triples: Triples) -> Rows:
    return np.array(triples[:, ::2].T, np.int64, order="C")


def products(vectors: Tensor, pairs: Rows) -> Tensor:
    return (take(vectors, pairs[0]) * take(vectors, pairs[1])).sum(dim=1)


def link_loss(vectors: Tensor, linked: Rows, unlinked: Rows) -> Tensor:
    """The logistic loss on z_u·z_v."""
    return softplus(-products(vectors, linked)).mean() + softplus(products(vectors, unlinked)).mean()


def roc_auc(right: NDArray[np.floating], wrong: NDArray[np.floating]) -> float:
    """The chance that a right one scores above a wrong one, ties counting half.

    >>> roc_auc(np.array([1.0, 2.0]), np.array([0.0, 1.0]))
    0.875
    """
    ordered = np.sort(wrong)
    below = np.searchsorted(ordered, right, "left") + np.searchsorted(ordered, right, "right")
    return float(below.mean() / (2 * len(wrong)))


def separation(right: NDArray[np.floating], wrong: NDArray[np.floating]) -> dict[str, float]:
    ordered, wanted = np.sort(np.concatenate([right, wrong])), np.sort(right)
    precisions = (len(wanted) - np.searchsorted(wanted, wanted)) / (
        len(ordered) - np.searchsorted(ordered, wanted)
    )
    return {"roc_auc": roc_auc(right, wrong), "average_precision": float(precisions.mean())}
