"""What turns the vectors of nodes into outputs for nodes, relationships or whole graphs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.blocks import Block
from kgx.models.gnn.descent import Noise
from kgx.models.gnn.network import Dense
from kgx.models.gnn.sparse import Pattern, beside, take

_CLUSTERS = 8
_POOLING_PENALTY = 0.1


class Head(nn.Module):
    """Maps (vectors, layout, noise) to (examples, outputs). `penalty` is what its last call adds to the loss."""

    penalty: Tensor | float = 0.0


class NodeHead(Head):
    """A `fixed` one only rotates, which leaves the classes to the network's last layer.

    Under weight decay, a further layer to learn would let a few strong features decide.
    """

    def __init__(self, dim: int, outputs: int, fixed: bool) -> None:
        super().__init__()
        self.dense = Dense(dim, outputs)
        if fixed and outputs <= dim:
            nn.init.orthogonal_(self.dense.weight).requires_grad_(False)

    def forward(self, vectors: Tensor, layout: None, noise: Noise) -> Tensor:
        return self.dense.forward(vectors)


def _two_layers(inputs: int, dim: int, outputs: int) -> nn.Module:
    return nn.Sequential(Dense(inputs, dim), nn.ReLU(), Dense(dim, outputs))


class RelationshipHead(Head):
    def __init__(self, dim: int, outputs: int) -> None:
        super().__init__()
        self.dense = _two_layers(3 * dim, dim, outputs)

    def forward(self, vectors: Tensor, layout: Rows, noise: Noise) -> Tensor:
        sources, targets = take(vectors, layout[0]), take(vectors, layout[1])
        outputs: Tensor = self.dense(torch.cat([sources, targets, sources * targets], dim=1))
        return outputs


@dataclass(frozen=True, eq=False)
class Graphs:
    """Some graphs: their `members` among the given nodes, and for DiffPool the `links` among those nodes."""

    members: Block
    links: Block | None


class PoolingHead(Head):
    def __init__(self, dim: int, outputs: int, pooling: str) -> None:
        super().__init__()
        self.pooling, self.dense = pooling, _two_layers(dim, dim, outputs)

    def forward(self, vectors: Tensor, layout: Graphs, noise: Noise) -> Tensor:
        members = layout.members
        pool = {"mean": members.mean, "sum": members.sum, "max": members.pattern.maximum}[self.pooling]
        outputs: Tensor = self.dense(pool(vectors.relu()))
        return outputs


class DiffPoolHead(Head):
    """Pools each graph into a few learned clusters, and passes messages among them (Ying et al., 2018)."""

    def __init__(self, dim: int, outputs: int) -> None:
        super().__init__()
        self.assign, self.among = Dense(2 * dim, _CLUSTERS), Dense(2 * dim, dim)
        self.dense = _two_layers(dim, dim, outputs)

    def forward(self, vectors: Tensor, layout: Graphs, noise: Noise) -> Tensor:
        assert layout.links
        vectors = vectors.relu()
        scores = self.assign(torch.cat([vectors, layout.links.mean(vectors)], dim=1))
        clusters, links, link_loss, entropy = diffpool(vectors, scores, layout.members.pattern, layout.links)
        self.penalty = _POOLING_PENALTY * (link_loss + entropy)
        others = links @ clusters / links.sum(dim=2, keepdim=True).clamp(min=1)
        outputs: Tensor = self.dense(self.among(torch.cat([clusters, others], dim=2)).relu().mean(dim=1))
        return outputs


def diffpool(
    vectors: Tensor, scores: Tensor, members: Pattern, links: Block
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each graph's SᵀX and SᵀAS for S = softmax(scores); the mean of (A - SSᵀ)²; and the entropy of S.

    The nodes come graph by graph. No (nodes, nodes) matrix is made.
    """
    logs = scores - scores.logsumexp(dim=1, keepdim=True)
    shares, ones = logs.exp(), vectors.new_ones(len(vectors))

    def pooled(values: Tensor) -> Tensor:
        products = (shares[:, :, None] * values[:, None, :]).flatten(1)
        return members.product(ones, products).view(members.height, shares.shape[1], -1)

    between = pooled(links.sum(shares))
    squared = beside(links.weights, vectors).square().sum() - 2 * between.diagonal(dim1=1, dim2=2).sum()
    link_loss = (squared + pooled(shares).square().sum()) / float(np.square(members.counts).sum())
    return pooled(vectors), between, link_loss, -(shares * logs).sum(dim=1).mean()
