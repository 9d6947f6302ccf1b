"""Networks that rebuild a graph, and how badly they rebuild each node."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import eye_array
from torch import Tensor, nn
from torch.nn.functional import normalize

from kgx.core.graph import Graph
from kgx.models.gnn.arrays import HostMatrix
from kgx.models.gnn.blocks import Block
from kgx.models.gnn.descent import Noise
from kgx.models.gnn.network import Dense, Network
from kgx.models.gnn.sparse import beside, to_device
from kgx.models.gnn.stack import Field, Stack, StackDesign, neighbours


@dataclass(frozen=True)
class VariationalDesign(StackDesign):
    def build(self, features: int) -> Network:
        return Variational(self, features)


class Variational(Stack):
    """VGAE's encoder: GCN layers that end in the mean and the deviation of each node's vector."""

    def __init__(self, design: StackDesign, features: int) -> None:
        super().__init__(design, features)
        self.moments = Dense(self.dim, 2 * self.dim)

    def forward(self, gathered: Field, noise: Noise) -> Tensor:
        means, logs = self.moments.forward(super().forward(gathered, noise)).chunk(2, dim=1)
        if noise is None:
            return means.contiguous()
        logs = logs.clamp(max=10) - 1
        divergences = (means.square() + (2 * logs).exp() - 2 * logs - 1).sum(dim=1) / 2
        self.penalty = divergences.mean() / self._messages.height
        return means + beside(noise.standard_normal(tuple(means.shape), np.float32), means) * logs.exp()

    @torch.no_grad()
    def link_errors(self, graph: Graph, vectors: Tensor) -> NDArray[np.float64]:
        """How far each node's links are from what its own features predict; NaN without any.

        A node is encoded without its links, since they vouch for themselves: a ring of strangers is rebuilt best
        of all. The mean of 1 - cosine is then shrunk towards 0 where the links are few.
        """
        alone = Block.of(eye_array(graph.node_count, format="csr"))
        own = self.forward((to_device(self._features, self.device), [alone] * len(self.layers)), None)
        links = Block.of(neighbours(graph).astype(bool))
        agreement = (normalize(own) * links.sum(normalize(vectors))).sum(dim=1).cpu().numpy()
        counts = links.pattern.counts
        return np.where(counts, (counts - agreement) / (counts + max(counts.mean(), 1)), np.nan)


@dataclass(frozen=True)
class DominantDesign(StackDesign):
    alpha: float = 0.5

    def build(self, features: int) -> Network:
        return Dominant(self, features)


class Dominant(Stack):
    """A GCN encoder, whose products rebuild the adjacency and from which one more layer rebuilds the features."""

    # An unusual amount of words or counts is odd too, which rows of length 1 would hide.
    keeps_lengths = True

    def __init__(self, design: DominantDesign, features: int) -> None:
        super().__init__(design, features)
        self.alpha = design.alpha
        self.decoder = Dense(self.dim + 1, features, bias=False)

    def read(self, graph: Graph, features: HostMatrix) -> None:
        super().read(graph, features)
        self._links = Block.of(neighbours(graph))
        self._whole = self.gather(np.arange(graph.node_count), None)
        self._squares = torch.as_tensor((features * features).sum(axis=1), device=self.device)

    def errors(self, noise: Noise) -> tuple[Tensor, Tensor]:
        """For each node, the squared errors of its row of the adjacency matrix and of its features.

        Both squares are expanded, so that neither (nodes, nodes) nor (nodes, features) is ever made.
        """
        vectors, links = self.forward(self._whole, noise), self._links
        degrees = beside(np.bincount(links.pattern.rows, links.weights**2, links.height), vectors).float()
        structure = degrees + (vectors * (vectors @ (vectors.T @ vectors) - 2 * links.sum(vectors))).sum(
            dim=1
        )
        hidden, weights = (
            nn.functional.pad(self._messages.sum(vectors), (0, 1), value=1.0),
            self.decoder.weight,
        )
        across = hidden @ (weights @ weights.T) - 2 * (self._whole[0] @ weights.T)
        return structure.clamp(min=1e-6), (self._squares + (hidden * across).sum(dim=1)).clamp(min=1e-6)
