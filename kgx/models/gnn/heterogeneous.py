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
from kgx.models.gnn.arrays import HostMatrix, Rows
from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Noise, drop_inputs
from kgx.models.gnn.layers import SLOPE, attend, head_scores, head_vectors
from kgx.models.gnn.network import MOST_MESSAGES, Dense, Network
from kgx.models.gnn.sparse import Matrix, take, to_device
from kgx.models.gnn.stack import check_divides, in_pieces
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
    """What the vectors of some nodes come from.

    Attributes:
        groups: For each starting label that occurs, its metapaths' numbers, senders' features and blocks.
        others: The features of the nodes that start no metapath.
        order: Where each node that was asked for stands among the groups' nodes and the others.
    """

    groups: dict[int, list[tuple[int, Matrix, Block]]]
    others: Matrix
    order: Rows


class Hmsg(Network):
    """A node that starts no metapath has its features' projection, by the last label's weights, as its vector."""

    def __init__(self, design: HmsgDesign, features: int) -> None:
        super().__init__()
        self.design, self.dim = design, design.dim
        names = list(dict.fromkeys(end for _, end in design.ends))
        # A start with a label goes first, and takes the nodes that fit several.
        self._starts = sorted(dict.fromkeys(start for start, _ in design.ends), key=lambda start: not start)
        self._label_of = [names.index(end) for _, end in design.ends]
        self.projections = nn.ModuleList(Dense(features, self.dim, bias=False) for _ in names)
        kinds = ["homogeneous" if each else str(design.aggregator) for each in design.homogeneous]
        self.aggregators = nn.ModuleList(
            Aggregator(kind, self.dim, design.heads, design.dropout) for kind in kinds
        )
        self.weighings = nn.ModuleList(Weighing(self.dim) for _ in self._starts)
        self._weights: dict[str, Tensor] = {}
        self._trains_apart = False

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
        groups = self._groups[rows]
        subgraphs: dict[int, list[tuple[int, Matrix, Block]]] = {}
        for number, (start, _) in enumerate(self.design.ends):
            group = self._starts.index(start)
            if len(receivers := rows[groups == group]):
                nodes, block = self._blocks[number].around(receivers, sampling)
                subgraphs.setdefault(group, []).append(
                    (number, to_device(self._features[nodes], self.device), block)
                )
        others = to_device(self._features[rows[groups == len(self._starts)]], self.device)
        return _Gathered(
            dict(sorted(subgraphs.items())), others, np.argsort(np.argsort(groups, kind="stable"))
        )

    def forward(self, gathered: _Gathered, noise: Noise) -> Tensor:
        stacks = {
            group: torch.stack([self._within(*subgraph, noise) for subgraph in subgraphs])
            for group, subgraphs in gathered.groups.items()
        }
        others = self.projections[-1](gathered.others)
        if noise and self._trains_apart:
            turns = range(max(map(len, stacks.values()), default=1))
            views = [[vectors[turn % len(vectors)] for vectors in stacks.values()] for turn in turns]
        else:
            views = [[self._among(group, vectors, gathered) for group, vectors in stacks.items()]]
        return torch.cat([take(torch.cat([*parts, others]), gathered.order) for parts in views])

    def _among(self, group: int, vectors: Tensor, gathered: _Gathered) -> Tensor:
        weights: Tensor = self.weighings[group](vectors)
        for (number, _, _), weight in zip(gathered.groups[group], weights.detach(), strict=True):
            self._weights[self.design.metapaths[number]] = weight
        return (weights @ vectors.flatten(1)).view(-1, self.dim)

    def _within(self, number: int, features: Matrix, block: Block, noise: Noise) -> Tensor:
        projected = self.projections[self._label_of[number]](
            drop_inputs(features, self.design.dropout, noise)
        )
        return in_pieces(self.aggregators[number], projected, block, noise)

    def detach_judges(self) -> nn.Module:
        """From now on each subgraph learns alone, since the best at memorising would leave the rest idle."""
        self._trains_apart = True
        return self.weighings

    def figures(self) -> dict[str, Any]:
        return {"metapaths": {text: float(weight) for text, weight in self._weights.items()}}
