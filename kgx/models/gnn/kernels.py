"""R-GCN's block-diagonal messages as fused loops for the CPU. `RelationalLayer.plain_messages` is their twin."""

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import inlined, kernel

Floats = NDArray[np.float32]
Rows = NDArray[np.int64]


@inlined
def _average(first: int, stop: int, senders: Rows, types: Rows, inputs: Floats, mean: Floats) -> int:
    """Fill `mean` from the messages that have the type of the `first`, and return where they end."""
    end = first + 1
    while end < stop and types[end] == types[first]:
        end += 1
    share = np.float32(1 / (end - first))
    vector = inputs[senders[first]]
    for k in range(len(mean)):
        mean[k] = share * vector[k]
    for entry in range(first + 1, end):
        vector = inputs[senders[entry]]
        for k in range(len(mean)):
            mean[k] += share * vector[k]
    return end


@inlined
def _add_product(total: Floats, left: Floats, right: Floats) -> None:
    for k in range(len(total)):
        total[k] += left[k] * right[k]


@kernel
def block_messages(starts: Rows, senders: Rows, types: Rows, inputs: Floats, weights: Floats) -> Floats:
    """(senders, dim) inputs and (relations, size, size, dim / size) weights -> (receivers, dim)."""
    _, size, _, blocks = weights.shape
    sums = np.zeros((len(starts) - 1, size, blocks), np.float32)
    mean = np.empty(size * blocks, np.float32)
    parts = mean.reshape(size, blocks)
    for row in range(len(sums)):
        first = starts[row]
        while first < starts[row + 1]:
            relation = types[first]
            first = _average(first, starts[row + 1], senders, types, inputs, mean)
            for i in range(size):
                for j in range(size):
                    _add_product(sums[row, j], parts[i], weights[relation, i, j])
    return sums.reshape(len(sums), size * blocks)


@kernel
def block_gradients(
    starts: Rows, senders: Rows, types: Rows, inputs: Floats, weights: Floats, outer: Floats
) -> tuple[Floats, Floats]:
    """The gradients of the inputs and of the weights."""
    _, size, _, blocks = weights.shape
    of_inputs, of_weights = np.zeros(inputs.shape, np.float32), np.zeros(weights.shape, np.float32)
    mean, of_mean = np.empty(size * blocks, np.float32), np.empty(size * blocks, np.float32)
    parts, of_parts = mean.reshape(size, blocks), of_mean.reshape(size, blocks)
    of_sums = outer.reshape(len(outer), size, blocks)
    for row in range(len(outer)):
        first = starts[row]
        while first < starts[row + 1]:
            relation = types[first]
            end = _average(first, starts[row + 1], senders, types, inputs, mean)
            for k in range(len(of_mean)):
                of_mean[k] = 0
            for i in range(size):
                for j in range(size):
                    _add_product(of_weights[relation, i, j], parts[i], of_sums[row, j])
                    _add_product(of_parts[i], weights[relation, i, j], of_sums[row, j])
            share = np.float32(1 / (end - first))
            for entry in range(first, end):
                gradient = of_inputs[senders[entry]]
                for k in range(len(of_mean)):
                    gradient[k] += share * of_mean[k]
            first = end
    return of_inputs, of_weights
