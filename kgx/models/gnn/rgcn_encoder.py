"""R-GCN as the encoder of a link predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Adam, dropout, seeded_weights
from kgx.models.gnn.kernels import BlockMessages
from kgx.models.gnn.relational import RelationalLayer, pair_numbers, typed_block
from kgx.models.gnn.sparse import take
from kgx.models.gnn.stack import in_pieces
from kgx.models.kge.batches import Batch
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Size, Triples

_LAYER_RATE = 0.001


@dataclass(frozen=True)
class Shape:
    layers: int
    bases: int
    block_size: int | None
    dropout: float
    neighbours: int | None


class RelationalEncoder:
    """A table of entities under R-GCN layers. No triple between a batch's pairs is among that step's messages."""

    def __init__(
        self, size: Size, shape: Shape, recipe: Recipe, device: torch.device, random: torch.Generator
    ) -> None:
        self._size, self._shape = size, shape
        values = torch.randn(size.entities, recipe.dim, generator=random).mul_(recipe.initial_scale)
        self._table = Table(values.to(device), recipe.learning_rate, by_row=recipe.by_row)
        self._seed = random.initial_seed()
        with seeded_weights(self._seed):
            layers = [
                RelationalLayer(recipe.dim, 2 * size.relations, shape.bases, shape.block_size)
                for _ in range(shape.layers)
            ]
        for layer in layers:
            nn.init.eye_(layer.own.weight)
            nn.init.zeros_(layer.own.bias)
        self._layers = nn.ModuleList(layers).to(device)
        self._optimiser = Adam(self._layers, _LAYER_RATE)
        self._in_place: _InPlace | None = None

    def use(self, triples: Triples) -> None:
        self._messages, self._pairs = typed_block(triples, self._size), pair_numbers(triples)

    def blocks(self, batch: Batch, rows: Rows, random: np.random.Generator) -> tuple[Rows, list[Block]]:
        hidden = np.zeros(len(self._pairs), bool)
        hidden[self._pairs[batch.triples]] = True
        sampling = Sampling(random, self._shape.neighbours, hidden=hidden)
        return self._messages.layers_around(rows, len(self._layers), sampling)

    def encode(self, batch: Batch, rows: Sequence[Rows]) -> list[Tensor]:
        # Seeded by the batch, so that a resumed run equals an unbroken one.
        random = np.random.default_rng([self._seed, len(batch.triples), int(batch.triples.sum())])
        (wanted,) = rows
        nodes, blocks = self.blocks(batch, wanted, random)
        if self._shape.block_size and self._table.values.is_cpu:
            self._in_place = _InPlace(self._layers[0], self._table, nodes, blocks[0])
            vectors = self._in_place.vectors
        else:
            vectors = self._layers[0](self._table.take(nodes), blocks[0])
        for layer, block in zip(self._layers[1:], blocks[1:], strict=True):
            vectors = layer(vectors.relu(), block)
        return [dropout(vectors, self._shape.dropout, random)]

    def step(self, pace: float) -> None:
        if self._in_place:
            self._in_place.step(pace)
        self._table.step(pace)
        self._optimiser.step(pace)

    @torch.no_grad()
    def matrix(self) -> Tensor:
        vectors = self._table.values
        for depth, layer in enumerate(self._layers):
            vectors = in_pieces(layer, vectors.relu() if depth else vectors, self._messages, None)
        return vectors

    def state(self) -> dict[str, Tensor]:
        return self._table.state() | self._optimiser.state()


class _InPlace:
    """A first layer that reads and moves the table's own rows. On a large graph, copying them is most of a step."""

    def __init__(self, layer: nn.Module, table: Table, nodes: Rows, block: Block) -> None:
        assert isinstance(layer, RelationalLayer)
        self._weights, self._table = layer.weights, table
        self._messages = BlockMessages(block, table.values.numpy(), nodes, layer.weights.detach().numpy())
        self._own = take(table.values, nodes[: block.height]).requires_grad_()
        self._sums = torch.from_numpy(self._messages.sums()).requires_grad_()
        self.vectors: Tensor = layer.own(self._own) + self._sums

    def step(self, pace: float) -> None:
        """Move the rows, and leave the weights their gradient."""
        assert self._own.grad is not None and self._sums.grad is not None
        of_own = self._own.grad.numpy()
        for part, gradients in self._messages.sender_gradients(self._sums.grad.contiguous().numpy()):
            # The receivers are the first senders.
            gradients[: len(of_own[part])] += of_own[part]
            self._table.update(
                self._messages.nodes[part], torch.from_numpy(gradients), self._table.rate * pace
            )
        self._weights.grad = torch.from_numpy(self._messages.weight_gradients)
