"""The standard layers. Each gives what its namesake in PyG gives, without a vector for each message if it can.

A layer maps the (senders, inputs) features of a block to (receivers, outputs).
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Noise, dropout
from kgx.models.gnn.network import Dense
from kgx.models.gnn.sparse import Matrix, take, take_rows
from kgx.models.kge.triples import ranges

SLOPE = 0.2
_LONGEST_SEQUENCE = 25


class Convolution(nn.Module):
    """GCN, given a block of D^-½(A + I)D^-½."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.dense = Dense(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Matrix, block: Block, noise: Noise = None) -> Tensor:
        if isinstance(inputs, Tensor) and inputs.shape[1] <= len(self.bias):
            return self.dense.forward(block.sum(inputs)) + self.bias
        return block.sum(self.dense(inputs)) + self.bias


class Sage(nn.Module):
    """GraphSAGE: a node's own features and a summary of its neighbours', each through weights of its own."""

    def __init__(self, inputs: int, outputs: int, aggregator: str) -> None:
        super().__init__()
        self.own = Dense(inputs, outputs)
        self.before = None if aggregator == "mean" else Dense(inputs, outputs)
        self.lstm = nn.LSTM(outputs, outputs) if aggregator == "lstm" else None
        self.others = Dense(outputs if self.before else inputs, outputs, bias=False)

    def forward(self, inputs: Matrix, block: Block, noise: Noise = None) -> Tensor:
        own = self.own.forward(take_rows(inputs, np.arange(block.height)))
        if self.lstm and self.before:
            return own + self.others.forward(_read_in_turn(self.lstm, self.before(inputs), block, noise))
        if self.before:
            return own + self.others.forward(block.pattern.maximum(self.before(inputs).relu()))
        if isinstance(inputs, Tensor) and inputs.shape[1] <= own.shape[1]:
            return own + self.others.forward(block.mean(inputs))
        return own + block.mean(self.others(inputs))


def _read_in_turn(lstm: nn.LSTM, vectors: Tensor, block: Block, noise: Noise) -> Tensor:
    """The LSTM's last state after each node's neighbours, which come in random order while training."""
    if block.pattern.counts.max(initial=0) > _LONGEST_SEQUENCE:
        sampling = Sampling(noise or np.random.default_rng(0), _LONGEST_SEQUENCE)
        nodes, block = block.around(np.arange(block.height), sampling)
        vectors = take(vectors, nodes)
    pattern = block.pattern
    if not len(pattern.columns):
        return vectors.new_zeros(block.height, vectors.shape[1])
    senders = pattern.columns
    if noise:
        senders = senders[np.argsort(pattern.rows + noise.random(len(senders)))]
    # A packed sequence holds the first item of every row, longest rows first, then the second, and so on.
    turns, longest_first = ranges(np.zeros_like(pattern.counts), pattern.counts), np.argsort(-pattern.counts)
    ranks = np.argsort(longest_first)
    items = take(vectors, senders[np.lexsort([ranks[pattern.rows], turns])])
    _, (states, _) = lstm(nn.utils.rnn.PackedSequence(items, torch.as_tensor(np.bincount(turns))))
    return take(nn.functional.pad(states[0], (0, 0, 0, block.height - states.shape[1])), ranks)


def head_vectors(heads: int, outputs: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, outputs // heads)))


def head_scores(vectors: Tensor, attention: Tensor) -> Tensor:
    """(n, heads * dim) vectors and (heads, dim) weights -> (n, heads)."""
    return vectors.mm(torch.block_diag(*attention).T)


def attend(block: Block, scores: Tensor, vectors: Tensor, chance: float, noise: Noise) -> Tensor:
    """The senders' vectors, weighted for each head by the softmax of (messages, heads) scores."""
    return block.pattern.head_product(dropout(block.pattern.softmax(scores), chance, noise), vectors)


class Attention(nn.Module):
    """GAT, with its heads concatenated, given a block with loops."""

    def __init__(self, inputs: int, outputs: int, heads: int, chance: float) -> None:
        super().__init__()
        self.dense, self.chance = Dense(inputs, outputs, bias=False), chance
        self.receiving, self.sending = head_vectors(heads, outputs), head_vectors(heads, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Matrix, block: Block, noise: Noise = None) -> Tensor:
        vectors, pattern = self.dense(inputs), block.pattern
        receiving = take(head_scores(vectors[: block.height], self.receiving), pattern.rows)
        scores = leaky_relu(receiving + take(head_scores(vectors, self.sending), pattern.columns), SLOPE)
        return attend(block, scores, vectors, self.chance, noise) + self.bias


class DynamicAttention(nn.Module):
    """GATv2, whose ranking of the senders can depend on the receiver."""

    def __init__(self, inputs: int, outputs: int, heads: int, chance: float) -> None:
        super().__init__()
        self.receiving, self.sending, self.chance = Dense(inputs, outputs), Dense(inputs, outputs), chance
        self.attention = head_vectors(heads, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Matrix, block: Block, noise: Noise = None) -> Tensor:
        vectors, receivers = self.sending(inputs), self.receiving(take_rows(inputs, np.arange(block.height)))
        pairs = take(receivers, block.pattern.rows) + take(vectors, block.pattern.columns)
        scores = head_scores(leaky_relu(pairs, SLOPE), self.attention)
        return attend(block, scores, vectors, self.chance, noise) + self.bias
