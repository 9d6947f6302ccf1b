"""HMSG (Cai et al., 2021): attention within the subgraph of each metapath, and then among the subgraphs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.metapath import parse_metapath
from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Noise, drop_inputs
from kgx.models.gnn.layers import SLOPE, attend, head_scores, head_vectors
from kgx.models.gnn.network import MOST_MESSAGES, Dense, Network
from kgx.models.gnn.sparse import HostMatrix, Matrix, Rows, take, to_device
from kgx.models.gnn.stack import check_divides
from kgx.models.gnn.subgraphs import check_schema, is_homogeneous, metapath_neighbours, proposed, quoted


@dataclass(frozen=True)
class HmsgDesign:
    """The metapaths, as given or after `fitted` in full, and the sizes.

    Attributes:
        aggregator: That of the bipartite subgraphs. With None there are none, which is HAN.
        ends: For each metapath, the labels at its start and at its end, as the names of their projections.
    """

    metapaths: Sequence[str]
    aggregator: str | None
    dim: int
    heads: int
    dropout: float
    paths: int
    homogeneous: Sequence[bool] = ()
    ends: Sequence[Sequence[str]] = ()

    def fitted(self, graph: Graph, focus: Rows | None) -> Self:
        check_divides(self.dim, "heads", self.heads)
        metapaths = list(dict.fromkeys(parse_metapath(graph, text) for text in self.metapaths))
        for metapath in metapaths:
            check_schema(graph, metapath)
            if not self.aggregator and not is_homogeneous(metapath):
                raise UsageError(
                    f"han needs metapaths that end where they start, which {metapath} does not. Use hmsg."
                )
            if focus is not None and not metapath.allowed(graph, 0)[focus].any():
                raise KgxError(
                    f"No node with a target can start the metapath {metapath}. Start it from their label."
                )
        metapaths = metapaths or [
            each for each in proposed(graph, focus) if self.aggregator or is_homogeneous(each)
        ]
        if not metapaths:
            raise KgxError(
                "The nodes to learn from have no relationships, so there is no metapath. Select some."
            )
        ends = [
            (start, start if is_homogeneous(each) else "|".join(each.labels[-1]) or str(each))
            for each in metapaths
            for start in ["|".join(each.labels[0])]
        ]
        homogeneous = [is_homogeneous(each) for each in metapaths]
        return replace(
            self, metapaths=[quoted(each) for each in metapaths], homogeneous=homogeneous, ends=ends
        )

    def build(self, features: int) -> Network:
        return Hmsg(self, features)


class Aggregator(nn.Module):
    """Sums up a node's neighbours in one subgraph: `homogeneous` attention, or a bipartite mean, pool or attention."""

    def __init__(self, kind: str, dim: int, heads: int, chance: float) -> None:
        super().__init__()
        self.kind, self.chance = kind, chance
        self.dense = Dense(dim, dim) if kind == "pool" else None
        self.sending = head_vectors(heads, dim) if kind in ("homogeneous", "attention") else None
        self.receiving = head_vectors(heads, dim) if kind == "homogeneous" else None

    def forward(self, vectors: Tensor, block: Block, noise: Noise) -> Tensor:
        if self.dense:
            return block.pattern.maximum(self.dense(vectors).relu())
        if self.sending is None:
            return block.mean(vectors)
        scores = take(head_scores(vectors, self.sending), block.pattern.columns)
        if self.receiving is not None:
            scores = scores + take(head_scores(vectors[: block.height], self.receiving), block.pattern.rows)
        return attend(block, leaky_relu(scores, SLOPE), vectors, self.chance, noise)


class Weighing(nn.Module):
    """beta = softmax over subgraphs of the mean over nodes of q·tanh(M z + b)."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dense, self.query = Dense(dim, dim), Dense(dim, 1, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        """(subgraphs, nodes, dim) -> (subgraphs)."""
        weights: Tensor = self.query(self.dense(vectors).tanh().mean(dim=1))[:, 0].softmax(dim=0)
        return weights


@dataclass(frozen=True)
class _Gathered:
    """The features of the nodes that some need, and the subgraphs among them.

    Attributes:
        groups: For each starting label that occurs, its metapaths' numbers with their senders and blocks.
        others: The nodes that start no metapath.
        order: Where each node that was asked for stands among the groups' nodes and the others.
    """

    features: Matrix
    groups: dict[int, list[tuple[int, Rows, Block]]]
    others: Rows
    order: Rows


class Hmsg(Network):
    """Each label's projection is a shared one times a square matrix of its own.

    Wholly separate projections overfit the features that labels have in common. A node that starts no metapath
    has its shared projection as its vector.
    """

    def __init__(self, design: HmsgDesign, features: int) -> None:
        super().__init__()
        self.design, self.dim = design, design.dim
        names = list(dict.fromkeys(end for _, end in design.ends))
        # A start with a label goes first, and takes the nodes that fit several.
        self._starts = sorted(dict.fromkeys(start for start, _ in design.ends), key=lambda start: not start)
        self._label_of = [names.index(end) for _, end in design.ends]
        self.shared = Dense(features, self.dim, bias=False)
        # Kept as the difference from the identity, which is where weight decay should pull.
        self.by_label = nn.Parameter(torch.zeros(len(names), self.dim, self.dim))
        kinds = ["homogeneous" if each else str(design.aggregator) for each in design.homogeneous]
        self.aggregators = nn.ModuleList(
            Aggregator(kind, self.dim, design.heads, design.dropout) for kind in kinds
        )
        self.weighings = nn.ModuleList(Weighing(self.dim) for _ in self._starts)
        self._weights: dict[str, Tensor] = {}

    def read(self, graph: Graph, features: HostMatrix) -> None:
        metapaths = [parse_metapath(graph, text) for text in self.design.metapaths]
        self._features = features
        self._blocks = [Block.of(metapath_neighbours(graph, each, self.design.paths)) for each in metapaths]
        self.is_large = sum(len(block.weights) for block in self._blocks) > MOST_MESSAGES
        self._groups = np.full(graph.node_count, len(self._starts))
        for metapath, (start, _) in zip(metapaths, self.design.ends, strict=True):
            allowed = metapath.allowed(graph, 0)
            self._groups[allowed] = np.minimum(self._groups[allowed], self._starts.index(start))

    def gather(self, rows: Rows, sampling: Sampling | None) -> _Gathered:
        groups, needed = self._groups[rows], np.zeros(len(self._groups), bool)
        needed[rows] = True
        around = []
        for number, (start, _) in enumerate(self.design.ends):
            group = self._starts.index(start)
            if len(receivers := rows[groups == group]):
                nodes, block = self._blocks[number].around(receivers, sampling)
                around.append((group, number, nodes, block))
                needed[nodes] = True
        places = needed.cumsum() - 1
        subgraphs: dict[int, list[tuple[int, Rows, Block]]] = {
            group: [] for group in sorted({each[0] for each in around})
        }
        for group, number, nodes, block in around:
            subgraphs[group].append((number, places[nodes], block))
        return _Gathered(
            to_device(self._features[np.flatnonzero(needed)], self.device),
            subgraphs,
            places[rows[groups == len(self._starts)]],
            np.argsort(np.argsort(groups, kind="stable")),
        )

    def forward(self, gathered: _Gathered, noise: Noise) -> Tensor:
        shared = self.shared(drop_inputs(gathered.features, self.design.dropout, noise))
        parts = []
        for group, subgraphs in gathered.groups.items():
            vectors = torch.stack([self._within(shared, *subgraph, noise) for subgraph in subgraphs])
            weights = self.weighings[group](vectors)
            for (number, _, _), weight in zip(subgraphs, weights.detach(), strict=True):
                self._weights[self.design.metapaths[number]] = weight
            parts.append((weights @ vectors.flatten(1)).view(-1, self.dim))
        return take(torch.cat([*parts, take(shared, gathered.others)]), gathered.order)

    def _within(self, shared: Tensor, number: int, senders: Rows, block: Block, noise: Noise) -> Tensor:
        vectors = take(shared, senders)
        projected = vectors.addmm(vectors, self.by_label[self._label_of[number]])
        aggregated: Tensor = self.aggregators[number](projected, block, noise)
        return aggregated

    def figures(self) -> dict[str, Any]:
        return {"metapaths": {text: float(weight) for text, weight in self._weights.items()}}
