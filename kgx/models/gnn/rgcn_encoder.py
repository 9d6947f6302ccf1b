"""R-GCN as the encoder of a link predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Adam, Noise, dropout, seeded_weights
from kgx.models.gnn.relational import RelationalLayer, pair_numbers, typed_block
from kgx.models.gnn.sparse import Rows, take
from kgx.models.kge.batches import Batch
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Size, Triples

_LAYER_RATE = 0.001
_MESSAGES_AT_ONCE = 2**18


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
        self._table = Table(values.to(device), recipe.learning_rate, by_row=True)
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
        wanted = np.zeros(self._size.entities, bool)
        for each in rows:
            wanted[each] = True
        nodes, blocks = self.blocks(batch, np.flatnonzero(wanted), random)
        vectors = self._table.take(nodes)
        for depth, block in enumerate(blocks):
            vectors = self._layer(depth, vectors, block, random)
        vectors = dropout(vectors, self._shape.dropout, random)
        places = np.cumsum(wanted) - 1
        return [take(vectors, places[each]) for each in rows]

    def step(self, pace: float) -> None:
        self._table.step(pace)
        self._optimiser.step(pace)

    @torch.no_grad()
    def matrix(self) -> Tensor:
        vectors = self._table.values
        for depth in range(len(self._layers)):
            pieces = map(self._messages.around, self._messages.pieces(_MESSAGES_AT_ONCE))
            vectors = torch.cat(
                [self._layer(depth, take(vectors, nodes), block, None) for nodes, block in pieces]
            )
        return vectors

    def state(self) -> dict[str, Tensor]:
        return self._table.state() | self._optimiser.state()

    def _layer(self, depth: int, vectors: Tensor, block: Block, noise: Noise) -> Tensor:
        moved: Tensor = self._layers[depth](vectors, block)
        return moved if depth == len(self._layers) - 1 else moved.relu()
