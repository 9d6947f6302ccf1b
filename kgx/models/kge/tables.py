"""Vectors that learn a few rows at a time, so that a step's cost does not depend on how many there are."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgx.models.kge import kernels
from kgx.models.kge.batches import Batch
from kgx.models.kge.triples import Triples


class Encoder(Protocol):
    """What gives the entities their vectors: a table, or a network over the graph."""

    def use(self, triples: Triples) -> None:
        """Take the triples that training sees from now on. `Batch.triples` are rows of these."""

    def encode(self, batch: Batch, rows: Sequence[NDArray[np.int64]]) -> list[Tensor]:
        """The vectors of each list of entities, with gradients, computed without the batch's own triples."""

    def step(self, pace: float) -> None:
        """Learn from the gradients of the last `encode`, and clear them."""

    def matrix(self) -> Tensor:
        """All (entities, dim) vectors, without gradients."""

    def state(self) -> Mapping[str, Tensor]:
        """The live tensors of the weights and the optimiser."""


class Table:
    """Rows trained by Adagrad."""

    def __init__(self, values: Tensor, rate: float) -> None:
        self.values, self.rate = values, rate
        self.squares = torch.zeros_like(values)
        self._taken: list[tuple[Tensor, Tensor]] = []

    def take(self, rows: NDArray[np.int64]) -> Tensor:
        """Copies of some rows, whose gradients the next step applies."""
        index = torch.as_tensor(rows, device=self.values.device)
        vectors = self.values.index_select(0, index).requires_grad_()
        self._taken.append((index, vectors))
        return vectors

    def step(self, pace: float) -> None:
        update = self.fused_update if self.values.is_cpu else self.plain_update
        for rows, vectors in self._taken:
            if vectors.grad is not None:
                update(rows, vectors.grad, self.rate * pace)
        self._taken.clear()

    def fused_update(self, rows: Tensor, gradients: Tensor, rate: float) -> None:
        # Distinct keys make the quick sort give the same order on every CPU.
        order = np.argsort(rows.numpy() * len(rows) + np.arange(len(rows)))
        kernels.adagrad(
            self.values.numpy(),
            self.squares.numpy(),
            rows.numpy(),
            order,
            gradients.contiguous().numpy(),
            rate,
        )

    def plain_update(self, rows: Tensor, gradients: Tensor, rate: float) -> None:
        rows, places = rows.unique(return_inverse=True)
        summed = gradients.new_zeros(len(rows), gradients.shape[1]).index_add_(0, places, gradients)
        self.squares.index_add_(0, rows, summed.square())
        self.values.index_add_(0, rows, summed * (self.squares[rows] + 1e-12).rsqrt(), alpha=-rate)

    def use(self, triples: Triples) -> None:
        """A table does not look at the graph."""

    def encode(self, batch: Batch, rows: Sequence[NDArray[np.int64]]) -> list[Tensor]:
        return [self.take(each) for each in rows]

    def matrix(self) -> Tensor:
        return self.values

    def state(self) -> dict[str, Tensor]:
        return {"values": self.values, "squares": self.squares}
