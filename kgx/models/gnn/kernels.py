"""R-GCN's block-diagonal messages as fused loops for the CPU. `RelationalLayer.plain_messages` is their twin."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgx.core.parallel import spans
from kgx.models.gnn.blocks import Block
from kgx.models.kge.kernels import Floats, Integers, add_scaled, aligned, clear, fetch, inlined, kernel

# This keeps a piece's gradients and rows in the processor's cache until they are used.
_GRADIENTS_AT_ONCE = 2**17
_FETCHED_AHEAD = 6


class _Lists(NamedTuple):
    """Node i's messages are those from `starts[i]` up to `starts[i + 1]`, in the order of their types."""

    starts: Integers
    others: Integers
    types: Integers
    shares: Floats


class BlockMessages:
    """The messages of a block whose senders are the rows `nodes` of a table, which is never copied.

    `weights` are (relations, size, size, dim / size).
    """

    def __init__(self, block: Block, table: Floats, nodes: Integers, weights: Floats) -> None:
        assert block.types is not None
        self._pattern, self._table, self._weights = block.pattern, table, weights
        self.nodes, self.weight_gradients = nodes, np.zeros_like(weights)
        lengths = np.diff(block.runs)
        shares = np.repeat(np.reciprocal(lengths, dtype=np.float32), lengths)
        self._received = _Lists(block.pattern.starts, nodes[block.pattern.columns], block.types, shares)
        self._scratch = aligned(1, table.shape[1])[0]

    def sums(self) -> Floats:
        """(receivers, dim)."""
        sums = aligned(self._pattern.height, self._table.shape[1])
        _receive(self._received, self._table, self._weights, self._scratch, sums)
        return sums

    def sender_gradients(self, of_sums: Floats) -> Iterator[tuple[slice, Floats]]:
        """Some of the `nodes` at a time, whose rows may change once yielded. It also fills `weight_gradients`."""
        given, dim = (self._sent(), self.nodes, self._table, self._weights, of_sums), self._table.shape[1]
        for start, stop in spans(len(self.nodes), _GRADIENTS_AT_ONCE // dim):
            gradients = aligned(stop - start, dim)
            _pass_back(*given, start, self._scratch, gradients, self.weight_gradients)
            yield slice(start, stop), gradients

    def _sent(self) -> _Lists:
        """Transposing twice sorts the messages by type and then by sender, in linear time."""
        pattern, (_, _, types, shares) = self._pattern, self._received
        by_type = csr_array(
            (np.arange(len(types)), types, pattern.starts), (pattern.height, len(self._weights))
        ).tocsc()
        by_sender = csr_array(
            (by_type.data, pattern.columns[by_type.data], by_type.indptr), (len(self._weights), pattern.width)
        ).tocsc()
        starts, order = by_sender.indptr.astype(np.int64), by_sender.data
        return _Lists(starts, pattern.rows[order], by_sender.indices.astype(np.int64), shares[order])


@inlined
def _sum_run(lists: _Lists, first: int, stop: int, vectors: Floats, total: Floats) -> int:
    """Fill `total` from the messages that have the type of the `first`, and return where they end."""
    clear(total)
    end = first
    while end < stop and lists.types[end] == lists.types[first]:
        fetch(vectors, lists.others, end + _FETCHED_AHEAD)
        add_scaled(total, lists.shares[end], vectors[lists.others[end]])
        end += 1
    return end


@inlined
def _add_product(total: Floats, left: Floats, right: Floats) -> None:
    """The others may be longer than `right`."""
    for k in range(len(right)):
        total[k] += left[k] * right[k]


@kernel
def _receive(received: _Lists, table: Floats, weights: Floats, mean: Floats, sums: Floats) -> None:
    _, size, _, blocks = weights.shape
    for row in range(len(sums)):
        first, stop, total = received.starts[row], received.starts[row + 1], sums[row]
        clear(total)
        while first < stop:
            matrix = weights[received.types[first]]
            first = _sum_run(received, first, stop, table, mean)
            for i in range(size):
                for j in range(size):
                    _add_product(total[j * blocks :], mean[i * blocks :], matrix[i, j])


@kernel
def _pass_back(
    sent: _Lists,
    nodes: Integers,
    table: Floats,
    weights: Floats,
    of_sums: Floats,
    start: int,
    outer: Floats,
    of_senders: Floats,
    of_weights: Floats,
) -> None:
    """Fill the gradients of the senders from `start` on, and add to those of the weights."""
    _, size, _, blocks = weights.shape
    for sender in range(start, start + len(of_senders)):
        fetch(table, nodes, sender + _FETCHED_AHEAD)
        first, stop = sent.starts[sender], sent.starts[sender + 1]
        vector, gradient = table[nodes[sender]], of_senders[sender - start]
        clear(gradient)
        while first < stop:
            relation = sent.types[first]
            first = _sum_run(sent, first, stop, of_sums, outer)
            for i in range(size):
                for j in range(size):
                    part = outer[j * blocks : (j + 1) * blocks]
                    _add_product(of_weights[relation, i, j], vector[i * blocks :], part)
                    _add_product(gradient[i * blocks :], weights[relation, i, j], part)
