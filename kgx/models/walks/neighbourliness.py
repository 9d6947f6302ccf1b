"""Weighted Triple2Vec's GCN, which predicts each triple's predicate from the predicates around it.

It is four small layers, so its gradients are written out: that spares torch's import and memory.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.walks.simd import Matrix, aligned_zeros
from kgx.algorithms.walks.triple_graph import TripleGraph
from kgx.core import progress
from kgx.core.parallel import spans
from kgx.models.walks.eigen import leading_eigenpairs

HIDDEN = 16
_LAYERS = 4
_LEARNING_RATE = 0.02
_VALIDATION_SHARE = 0.25
# The loss is taken on a sample of the triples once there are more scores than this.
_MOST_SCORES = 1 << 19
_LEAST_ROWS = 2048
_EPOCHS_PER_CHECK, _PATIENCE = 5, 4

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Network:
    """A GCN. Each layer's last row of weights is its bias."""

    triples: TripleGraph
    layers: list[Matrix]

    @classmethod
    def untrained(cls, triples: TripleGraph, random: np.random.Generator) -> "Network":
        sizes = [triples.predicate_count, *[HIDDEN] * (_LAYERS - 1), triples.predicate_count]
        layers = [
            np.vstack([random.normal(0, (2 / HIDDEN) ** 0.5, shape), np.zeros(shape[1])]).astype(np.float32)
            for shape in pairwise(sizes)
        ]
        return cls(triples, layers)

    def hidden(self, random: np.random.Generator | None = None) -> list[Matrix]:
        """The output of each hidden layer, with half of it dropped if `random` is given."""
        outputs: list[Matrix] = []
        for layer in self.layers[:-1]:
            if outputs:
                product = outputs[-1] @ layer[:-1]
            else:
                # Features times weights, without the (triples, predicates) features.
                product = self.triples.neighbour_mean(layer.take(self.triples.predicates, axis=0))
            output = self.triples.propagate(product)
            output += layer[-1]
            np.maximum(output, 0, out=output)
            if random:
                kept = np.unpackbits(np.frombuffer(random.bytes(output.size // 8), np.uint8))
                output *= (kept + kept).reshape(output.shape)
            outputs.append(output)
        return outputs

    def summaries(self) -> Matrix:
        """What the last layer's weights are applied to."""
        return self.triples.propagate(self.hidden()[-1])

    def chances(self, summaries: Matrix) -> Matrix:
        """The softmax over predicates."""
        scores: Matrix = summaries @ self.layers[-1][:-1] + self.layers[-1][-1]
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def gradients(self, rows: Rows, random: np.random.Generator | None = None) -> list[Matrix]:
        """Of the mean cross-entropy of these triples."""
        triples, outputs = self.triples, self.hidden(random)
        summaries = triples.propagate(outputs[-1]).take(rows, axis=0)
        errors = self.chances(summaries)
        errors[np.arange(len(rows)), triples.predicates[rows]] -= 1
        errors /= len(rows)
        gradients = [np.vstack([summaries.T @ errors, _column_sums(errors)])]
        blame = np.zeros_like(outputs[-1])
        blame[rows] = errors @ self.layers[-1][:-1].T
        blame = triples.propagate(blame)
        for layer in reversed(self.layers[:-1]):
            blame *= outputs.pop() > 0
            blame *= 2 if random else 1
            bias, blame = _column_sums(blame), triples.propagate(blame)
            if outputs:
                weights, blame = outputs[-1].T @ blame, blame @ np.ascontiguousarray(layer[:-1].T)
            else:
                one_hot = csr_array(
                    (np.ones(triples.size, np.float32), triples.predicates, np.arange(triples.size + 1))
                )
                weights = one_hot.T @ triples.neighbour_mean(blame, transposed=True)
            gradients.append(np.vstack([weights, bias]))
        return gradients[::-1]


def _column_sums(matrix: Matrix) -> Matrix:
    # Several times faster than sum(axis=0) on so narrow a matrix.
    return np.ones(len(matrix), np.float32) @ matrix


def train_network(triples: TripleGraph, epochs: int, random: np.random.Generator) -> tuple[Network, float]:
    """Train by Adam until the validation loss stops falling. Return the best network and its accuracy."""
    network = Network.untrained(triples, random)
    order = random.permutation(triples.size)
    held_out = int(triples.size * _VALIDATION_SHARE)
    most_rows = max(_LEAST_ROWS, _MOST_SCORES // triples.predicate_count)
    training, validation = np.sort(order[held_out:]), order[: min(held_out, 4 * most_rows) or 1]
    means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
    best, least_loss, accuracy, best_epoch = network, np.inf, 0.0, 0
    with progress.task("Learning the weights of the triple graph", epochs) as bar:
        for epoch in range(1, epochs + 1):
            rows = (
                training if len(training) <= most_rows else random.choice(training, most_rows, replace=False)
            )
            layers = []
            for layer, gradient, mean, square in zip(
                network.layers, network.gradients(rows, random), means, squares, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                step = mean / (1 - 0.9**epoch) / (np.sqrt(square / (1 - 0.999**epoch)) + 1e-8)
                layers.append(layer - _LEARNING_RATE * step)
            network = Network(triples, layers)
            bar.advance()
            if epoch % _EPOCHS_PER_CHECK and epoch < epochs:
                continue
            chances, truth = network.chances(network.summaries()[validation]), triples.predicates[validation]
            loss = -np.log(chances[np.arange(len(truth)), truth] + 1e-12).mean()
            if loss < least_loss - 1e-3:
                best, least_loss, best_epoch = network, loss, epoch
                accuracy = float(np.mean(chances.argmax(axis=1) == truth))
                bar.note(f"validation accuracy {accuracy:.3f}")
            elif epoch - best_epoch >= _EPOCHS_PER_CHECK * _PATIENCE:
                break
    return best, accuracy


def neighbourliness(network: Network, most_columns: int, random: np.random.Generator) -> Matrix:
    """Each triple's softmax row at length 1, padded to whole blocks.

    With more predicates than `most_columns`, rows are projected on their main directions, so that memory stays
    bounded. That blurs the predicates which are predicted least.
    """
    summaries, predicate_count = network.summaries(), network.triples.predicate_count
    directions = None
    if predicate_count > most_columns:
        sample = unit_rows(network.chances(summaries[random.integers(len(summaries), size=_LEAST_ROWS)]))
        _, directions = leading_eigenpairs(
            lambda block: sample.T @ (sample @ block), predicate_count, most_columns, random
        )
    vectors = aligned_zeros(len(summaries), min(predicate_count, most_columns))
    for first, last in spans(len(summaries), max(1, _MOST_SCORES // predicate_count)):
        rows = network.chances(summaries[first:last])
        rows = unit_rows(rows if directions is None else rows @ directions)
        vectors[first:last, : rows.shape[1]] = rows
    return vectors
