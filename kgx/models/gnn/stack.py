"""Networks that stack one kind of layer: GCN, GraphSAGE, GAT, GATv2, APPNP and R-GCN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
import torch
from scipy.sparse import block_array, csr_array, diags_array, eye_array, vstack
from torch import Tensor, nn

from kgx.algorithms.views import positive, simple
from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import Bounds
from kgx.models.gnn.arrays import HostMatrix, Rows
from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Noise, drop_inputs
from kgx.models.gnn.layers import Attention, Convolution, DynamicAttention, Sage
from kgx.models.gnn.network import MOST_MESSAGES, Dense, Network
from kgx.models.gnn.relational import RelationalLayer, typed_block
from kgx.models.gnn.sparse import Matrix, take_rows, to_device
from kgx.models.gnn.visits import most_visited
from kgx.models.kge.splits import facts_of
from kgx.models.kge.triples import Size

Depth = Annotated[int, Bounds(1, 64)]
Extra = Annotated[int, Bounds(0, 64)]

_MESSAGES_AT_ONCE = 2**18
_ATTENTIVE = ("gat", "gatv2")


@dataclass(frozen=True)
class Shape:
    """The layers of a network, and what is added to its graph.

    Attributes:
        layers: Rounds of messages.
        dense_before: Dense layers before them.
        dense_after: Dense layers after them.
        skip: Add each layer's input to its output.
        jumping: Combine the outputs of all layers, by concatenation or by their maximum.
        batch_norm: Normalise each layer's output.
        add_relationships: Also join each node to this many that its short random walks visit most.
        virtual_node: Join the nodes of each connected component to one more node.
    """

    layers: Depth = 2
    dense_before: Extra = 0
    dense_after: Extra = 0
    skip: bool = False
    jumping: Literal["concat", "max"] | None = None
    batch_norm: bool = False
    add_relationships: Extra = 0
    virtual_node: bool = False


@dataclass(frozen=True)
class StackDesign(Shape):
    """A `Shape` with the settings of its kind of layer, which is a model's name or GraphSAGE's aggregator."""

    layer: str = "gcn"
    dim: int = 64
    dropout: float = 0.0
    heads: int = 1
    teleport: float = 0.1
    bases: int = 1
    block_size: int | None = None
    type_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_divides(self.dim, "heads", self.heads)
        check_divides(self.dim, "block_size", self.block_size or 1)

    def fitted(self, graph: Graph, focus: Rows | None) -> Self:
        return replace(self, type_names=graph.type_names) if self.layer == "rgcn" else self

    def build(self, features: int) -> Network:
        return (Propagation if self.layer == "appnp" else Stack)(self, features)

    def new_layer(self, inputs: int) -> nn.Module:
        if self.layer == "gcn":
            return Convolution(inputs, self.dim)
        if self.layer == "rgcn":
            return RelationalLayer(self.dim, max(1, 2 * len(self.type_names)), self.bases, self.block_size)
        if self.layer in _ATTENTIVE:
            return (Attention if self.layer == "gat" else DynamicAttention)(
                inputs, self.dim, self.heads, self.dropout
            )
        return Sage(inputs, self.dim, self.layer)

    def messages(self, graph: Graph) -> Block:
        """Among the graph's nodes, and after them any virtual ones."""
        if self.layer == "rgcn":
            known = np.array(
                [self.type_names.index(name) if name in self.type_names else -1 for name in graph.type_names]
            )
            triples = facts_of(graph).triples.copy()
            triples[:, 1] = known[triples[:, 1]]
            return typed_block(triples[triples[:, 1] >= 0], Size(graph.node_count, len(self.type_names)))
        matrix = self._augmented(neighbours(graph))
        if self.layer in ("gcn", "appnp"):
            return Block.of(normalised(matrix))
        return Block.of(matrix + eye_array(matrix.shape[0]) if self.layer in _ATTENTIVE else matrix)

    def _augmented(self, matrix: csr_array) -> csr_array:
        if self.add_relationships:
            random = np.random.default_rng(0)
            added = most_visited(matrix, matrix, walks=50, laps=2, most=self.add_relationships, random=random)
            matrix = matrix.maximum((added + added.T).astype(bool).astype(np.float32))
        if self.virtual_node:
            from scipy.sparse.csgraph import connected_components

            _, components = connected_components(matrix, directed=False)
            members = csr_array((np.ones(len(components)), (np.arange(len(components)), components)))
            matrix = block_array([[matrix, members], [members.T, None]], format="csr")
        return matrix


def check_divides(dim: int, option: str, value: int) -> None:
    if dim % value:
        raise UsageError(f"dim must be a multiple of {option}, got {dim} and {value}.")


def neighbours(graph: Graph) -> csr_array:
    """The simple undirected graph: ones, or its weights over their mean."""
    matrix = positive(simple(graph))
    return (
        matrix.astype(bool).astype(np.float32)
        if graph.weights is None or not matrix.nnz
        else matrix / matrix.data.mean()
    )


def normalised(matrix: csr_array) -> csr_array:
    """D^-½(A + I)D^-½."""
    looped = matrix + eye_array(matrix.shape[0], format="csr")
    scale = diags_array(looped.sum(axis=1) ** -0.5)
    return csr_array(scale @ looped @ scale)


Field = tuple[Matrix, list[Block]]


class _Layered(Network):
    """Dense layers, rounds of messages, and dense layers. The last layer has no activation."""

    def __init__(self, design: StackDesign, features: int, before: int) -> None:
        super().__init__()
        self.design, self.dim = design, design.dim
        self.before = nn.ModuleList(
            Dense(self.dim if depth else features, self.dim) for depth in range(before)
        )
        self.after = nn.ModuleList(Dense(self.dim, self.dim) for _ in range(design.dense_after))

    def read(self, graph: Graph, features: HostMatrix) -> None:
        self._messages = self.design.messages(graph)
        self.is_large = len(self._messages.weights) > MOST_MESSAGES
        if virtual := self._messages.height - graph.node_count:
            zeros = csr_array((virtual, features.shape[1]), dtype=np.float32)
            dense = isinstance(features, np.ndarray)
            features = (
                np.vstack([features, zeros.toarray()]) if dense else vstack([features, zeros], format="csr")
            )
        self._features = features

    def gather(self, rows: Rows, sampling: Sampling | None) -> Field:
        nodes, blocks = self._messages.layers_around(rows, self.design.layers, sampling)
        return to_device(self._features[nodes], self.device), blocks

    def _dropped(self, inputs: Matrix, noise: Noise) -> Matrix:
        return drop_inputs(inputs, self.design.dropout, noise)

    def _finish(self, vectors: Tensor, noise: Noise) -> Tensor:
        for dense in self.after:
            vectors = dense(self._dropped(vectors.relu(), noise))
        return vectors


class Stack(_Layered):
    def __init__(self, design: StackDesign, features: int) -> None:
        # These need an input as wide as their output.
        before = max(design.dense_before, design.skip or design.layer == "rgcn")
        super().__init__(design, features, before)
        self.has_fixed_head = design.layer in _ATTENTIVE
        widths = [self.dim if depth or before else features for depth in range(design.layers)]
        self.layers = nn.ModuleList(map(design.new_layer, widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(self.dim) for _ in widths if design.batch_norm)
        self.join = Dense(design.layers * self.dim, self.dim) if design.jumping == "concat" else None

    def forward(self, gathered: Field, noise: Noise) -> Tensor:
        inputs, blocks = gathered
        for dense in self.before:
            inputs = dense(self._dropped(inputs, noise)).relu()
        outputs = []
        for depth, block in enumerate(blocks):
            vectors = in_pieces(self.layers[depth], self._dropped(inputs, noise), block, noise)
            if self.norms:
                vectors = _normalise(self.norms[depth], vectors, noise)
            if depth < len(blocks) - 1:
                vectors = vectors.relu()
            if self.design.skip and isinstance(inputs, Tensor):
                vectors = vectors + inputs[: block.height]
            inputs = vectors
            outputs.append(vectors[: blocks[-1].height])
        if self.join:
            return self._finish(self.join(torch.cat(outputs, dim=1)), noise)
        return self._finish(torch.stack(outputs).amax(dim=0) if self.design.jumping else outputs[-1], noise)


class Propagation(_Layered):
    """APPNP: dense layers, then steps of personalised PageRank."""

    def __init__(self, design: StackDesign, features: int) -> None:
        super().__init__(design, features, max(1, design.dense_before))

    def forward(self, gathered: Field, noise: Noise) -> Tensor:
        inputs, blocks = gathered
        own: Tensor = self.before[0](self._dropped(inputs, noise))
        for dense in self.before[1:]:
            own = dense(self._dropped(own.relu(), noise))
        vectors = own
        for block in blocks:
            vectors = block.sum(vectors).lerp(own[: block.height], self.design.teleport)
        return self._finish(vectors, noise)


def in_pieces(layer: nn.Module, inputs: Matrix, block: Block, noise: Noise) -> Tensor:
    """Without gradients, a large block needs memory for only a piece at a time."""
    if torch.is_grad_enabled() or len(block.weights) <= _MESSAGES_AT_ONCE:
        whole: Tensor = layer(inputs, block, noise)
        return whole
    pieces = map(block.around, block.pieces(_MESSAGES_AT_ONCE))
    return torch.cat([layer(take_rows(inputs, nodes), piece, noise) for nodes, piece in pieces])


def _normalise(norm: nn.Module, vectors: Tensor, noise: Noise) -> Tensor:
    normal: Tensor = norm.train(noise is not None and len(vectors) > 1)(vectors)
    return normal
