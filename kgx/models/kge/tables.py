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
    """Rows trained by Adagrad. With `by_row`, a row's numbers share one rate, which halves the memory."""

    def __init__(self, values: Tensor, rate: float, *, by_row: bool = False) -> None:
        self.values, self.rate = values, rate
        self.squares = values.new_zeros(len(values), 1 if by_row else values.shape[1])
        self._taken: list[tuple[NDArray[np.int64], Tensor]] = []

    def take(self, rows: NDArray[np.int64]) -> Tensor:
        """Copies of some rows, whose gradients the next step applies."""
        vectors = self.values.index_select(0, self._index(rows)).requires_grad_()
        self._taken.append((rows, vectors))
        return vectors

    def step(self, pace: float) -> None:
        for rows, vectors in self._taken:
            if vectors.grad is not None:
                self.update(rows, vectors.grad, self.rate * pace)
        self._taken.clear()

    def update(self, rows: NDArray[np.int64], gradients: Tensor, rate: float) -> None:
        """Move each row by the sum of its gradients. Nothing else changes a table in a step."""
        if not (rows[1:] > rows[:-1]).all():
            # On the host, since a GPU would have to be waited for.
            rows, places = np.unique(rows, return_inverse=True)
            summed = gradients.new_zeros(len(rows), gradients.shape[1])
            gradients = summed.index_add_(0, self._index(places), gradients)
        update = self.fused_update if self.values.is_cpu else self.plain_update
        update(rows.astype(np.int64, copy=False), gradients, rate)

    def fused_update(self, rows: NDArray[np.int64], gradients: Tensor, rate: float) -> None:
        kernels.adagrad(self.values.numpy(), self.squares.numpy(), rows, gradients.contiguous().numpy(), rate)

    def plain_update(self, rows: NDArray[np.int64], gradients: Tensor, rate: float) -> None:
        index, squares = self._index(rows), gradients.square()
        if self.squares.shape[1] == 1:
            squares = squares.mean(dim=1, keepdim=True)
        self.squares.index_add_(0, index, squares)
        self.values.index_add_(0, index, gradients * (self.squares[index] + 1e-12).rsqrt(), alpha=-rate)

    def use(self, triples: Triples) -> None:
        """A table does not look at the graph."""

    def encode(self, batch: Batch, rows: Sequence[NDArray[np.int64]]) -> list[Tensor]:
        return [self.take(each) for each in rows]

    def matrix(self) -> Tensor:
        return self.values

    def state(self) -> dict[str, Tensor]:
        return {"values": self.values, "squares": self.squares}

    def _index(self, rows: NDArray[np.int64]) -> Tensor:
        return torch.as_tensor(rows).to(self.values.device, non_blocking=True)
