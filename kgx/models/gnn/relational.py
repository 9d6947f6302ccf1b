"""The R-GCN layer: h'_v = sum over r of W_r mean(h_u for u in N_r(v)) + W_0 h_v (Schlichtkrull et al., 2018).

Neighbours are averaged for each node and relation first, so there is one product for each such pair and not
for each triple.
"""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from kgx.models.gnn.arrays import Rows, starts_of
from kgx.models.gnn.blocks import Block
from kgx.models.gnn.descent import Noise
from kgx.models.gnn.sparse import Matrix, Pattern, take
from kgx.models.kge.triples import Size, Triples, both_ways, ranges


def typed_block(triples: Triples, size: Size) -> Block:
    """Each triple as a message to either end. All messages between the same two nodes share a link number."""
    receivers, types, senders = both_ways(triples, size).astype(np.int64).T
    order = np.argsort(receivers * 2 * size.relations + types, kind="stable")
    pattern = Pattern(
        starts_of(np.bincount(receivers, minlength=size.entities)), senders[order], size.entities
    )
    return Block(
        pattern, np.ones(len(order), np.float32), types[order], np.tile(pair_numbers(triples), 2)[order]
    )


def pair_numbers(triples: Triples) -> Rows:
    """A number for each triple, the same for all that join the same two nodes."""
    ends = np.sort(triples[:, ::2], axis=1).astype(np.int64)
    return np.unique(ends[:, 0] << 32 | ends[:, 1], return_inverse=True)[1]


class RelationalLayer(nn.Module):
    """W_r mixes `bases` shared matrices or, with `block_size`, is block-diagonal.

    Block b of a vector is its dimensions b, b + blocks, b + 2 blocks and so on, which lets loops run along b.
    """

    def __init__(self, dim: int, relations: int, bases: int, block_size: int | None) -> None:
        super().__init__()
        self.own = nn.Linear(dim, dim)
        self.block_size = block_size
        if block_size:
            shape = (relations, block_size, block_size, dim // block_size)
            self.weights = nn.Parameter(torch.randn(shape) * 0.03 / block_size**0.5)
        else:
            bases = max(1, min(bases, relations))
            self.weights = nn.Parameter(torch.randn(bases, dim, dim) / dim**0.5)
            self.mixtures = nn.Parameter(torch.randn(relations, bases) * 0.5 / bases**0.5)

    def forward(self, inputs: Matrix, block: Block, noise: Noise = None) -> Tensor:
        assert isinstance(inputs, Tensor), "a dense layer comes first"
        if self.block_size and inputs.is_cpu:
            messages: Tensor = _BlockMessages.apply(block, inputs, self.weights)
        else:
            messages = self.plain_messages(inputs, block)
        own: Tensor = self.own(inputs[: block.height])
        return own + messages

    def plain_messages(self, inputs: Tensor, block: Block) -> Tensor:
        """In plain torch, for any device and either kind of weights."""
        if block not in _TILES:
            _TILES[block] = _Tiles.of(block)
        tiles, dim = _TILES[block], inputs.shape[1]
        means = tiles.means.sum(inputs).view(len(tiles.types), tiles.size, dim)
        if self.block_size:
            parts, weights = means.unflatten(2, (self.block_size, -1)), take(self.weights, tiles.types)
            moved = torch.einsum("tpib,tijb->tpjb", parts, weights)
        else:
            matrices = take(self.mixtures, tiles.used) @ self.weights.flatten(1)
            moved = means @ take(matrices, np.searchsorted(tiles.used, tiles.types)).view(-1, dim, dim)
        return tiles.sums.sum(moved.reshape(-1, dim))


@dataclass(frozen=True)
class _Tiles:
    """A block's (node, relation) pairs in tiles of one relation each, so that one batched product moves all.

    Attributes:
        means: From the senders to the places in the tiles.
        sums: From those places to the receivers.
        types: The relation of each tile, of which `used` are the distinct ones.
    """

    means: Block
    sums: Block
    types: Rows
    used: Rows
    size: int

    @classmethod
    def of(cls, block: Block) -> "_Tiles":
        assert block.types is not None
        firsts, lengths = block.runs[:-1], np.diff(block.runs)
        order = np.argsort(block.types[firsts], kind="stable")
        used, pair_counts = np.unique(block.types[firsts], return_counts=True)
        size = int(np.clip(len(firsts) // (4 * len(used) + 1), 8, 512))
        tile_counts = -(-pair_counts // size)
        places = np.empty(len(firsts), np.int64)
        places[order] = ranges(starts_of(tile_counts)[:-1] * size, pair_counts)

        counts = np.zeros(tile_counts.sum() * size, np.int64)
        counts[places] = lengths
        senders = block.pattern.columns[ranges(firsts[order], lengths[order])]
        shares = np.repeat(1 / lengths[order], lengths[order]).astype(np.float32)
        receivers = starts_of(np.bincount(block.pattern.rows[firsts], minlength=block.height))
        return cls(
            Block(Pattern(starts_of(counts), senders, block.pattern.width), shares),
            Block(Pattern(receivers, places, len(counts)), np.ones(len(places), np.float32)),
            np.repeat(used, tile_counts),
            used,
            size,
        )


_TILES: WeakKeyDictionary[Block, _Tiles] = WeakKeyDictionary()


class _BlockMessages(torch.autograd.Function):
    """Block-diagonal messages in one pass, without a vector for each pair."""

    @staticmethod
    def forward(context: Any, block: Block, inputs: Tensor, weights: Tensor) -> Tensor:
        from kgx.models.gnn.kernels import BlockMessages

        table = inputs.detach().contiguous().numpy()
        context.messages = BlockMessages(block, table, np.arange(len(table)), weights.detach().numpy())
        return torch.from_numpy(context.messages.sums())

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        pieces = context.messages.sender_gradients(outer[0].contiguous().numpy())
        of_inputs = np.vstack([gradients for _, gradients in pieces])
        return None, torch.from_numpy(of_inputs), torch.from_numpy(context.messages.weight_gradients)
