"""Sparse matrices that multiply dense tensors, with gradients.

Products go through `embedding_bag`, which holds no vector for each entry. On a CPU it is up to eight times as
fast as torch's own sparse product.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag

from kgx.models.gnn.arrays import HostMatrix, Rows, starts_of
from kgx.models.kge.triples import ranges


def beside(array: NDArray[Any], tensor: Tensor) -> Tensor:
    """An array as a tensor on the device of another."""
    return torch.as_tensor(array, device=tensor.device)


def take(tensor: Tensor, rows: Rows) -> Tensor:
    return tensor.index_select(0, beside(rows, tensor))


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a matrix has entries: row i has those from `starts[i]` up to `starts[i + 1]`."""

    starts: Rows
    columns: Rows
    width: int
    _by_heads: dict[int, "Pattern"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, matrix: csr_array) -> "Pattern":
        starts, columns = (each.astype(np.int64, copy=False) for each in (matrix.indptr, matrix.indices))
        return cls(starts, columns, matrix.shape[1])

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> Rows:
        return np.diff(self.starts)

    @cached_property
    def rows(self) -> Rows:
        """The row of each entry."""
        return np.repeat(np.arange(self.height), self.counts)

    @cached_property
    def turned(self) -> tuple["Pattern", Rows]:
        """The transposed pattern, and which entry of this one each of its entries is."""
        places = np.arange(len(self.columns))
        turned = csr_array((places, self.columns, self.starts), shape=(self.height, self.width)).tocsc()
        return Pattern.of(turned.T), turned.data

    def entries_of(self, rows: Rows) -> Rows:
        return ranges(self.starts[rows], self.counts[rows])

    def product(self, values: Tensor, dense: Tensor) -> Tensor:
        """(entries) values and (width, dim) vectors -> (height, dim)."""
        product: Tensor = _Product.apply(self, values, dense)
        return product

    def head_product(self, values: Tensor, dense: Tensor) -> Tensor:
        """(entries, heads) values and (width, heads * dim) vectors -> (height, heads * dim)."""
        heads = values.shape[1]
        if heads not in self._by_heads:
            columns = (self.columns * heads + np.arange(heads)[:, None]).ravel()
            self._by_heads[heads] = Pattern(
                starts_of(np.tile(self.counts, heads)), columns, self.width * heads
            )
        dim = dense.shape[1] // heads
        stacked = self._by_heads[heads].product(values.T.flatten(), dense.reshape(-1, dim))
        return stacked.view(heads, self.height, dim).transpose(0, 1).flatten(1)

    def maximum(self, dense: Tensor) -> Tensor:
        """The largest value of each dimension among each row's columns, or 0 for an empty row."""
        columns, starts = beside(self.columns, dense), beside(self.starts[:-1], dense)
        return embedding_bag(columns, dense, starts, mode="max")

    def softmax(self, scores: Tensor) -> Tensor:
        """(entries, heads) scores as shares of their row."""
        rows, empty = beside(self.rows, scores), scores.new_zeros(self.height, scores.shape[1])
        tops = empty.scatter_reduce(
            0, rows[:, None].expand_as(scores), scores.detach(), "amax", include_self=False
        )
        powers = (scores - tops.index_select(0, rows)).exp()
        return powers / empty.index_add(0, rows, powers).index_select(0, rows)


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix that stands in for a tensor in `matrix @ dense`."""

    pattern: Pattern
    values: Tensor

    @classmethod
    def of(cls, matrix: csr_array, device: torch.device) -> "Sparse":
        return cls(Pattern.of(matrix), torch.as_tensor(matrix.data, dtype=torch.float32, device=device))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.pattern.product(self.values, dense)

    def without_zeros(self) -> "Sparse":
        values, whole = self.values.numpy(), self.pattern
        kept = np.flatnonzero(values != 0)
        pattern = Pattern(np.searchsorted(kept, whole.starts), whole.columns[kept], whole.width)
        return Sparse(pattern, torch.from_numpy(values[kept]))


Matrix = Tensor | Sparse


def to_device(matrix: HostMatrix, device: torch.device) -> Matrix:
    return (
        torch.as_tensor(matrix, device=device)
        if isinstance(matrix, np.ndarray)
        else Sparse.of(matrix, device)
    )


def take_rows(matrix: Matrix, rows: Rows) -> Matrix:
    if isinstance(matrix, Tensor):
        return take(matrix, rows)
    pattern, entries = matrix.pattern, matrix.pattern.entries_of(rows)
    taken = Pattern(starts_of(pattern.counts[rows]), pattern.columns[entries], pattern.width)
    return Sparse(taken, take(matrix.values, entries))


def _bags(pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
    columns, starts = beside(pattern.columns, dense), beside(pattern.starts[:-1], dense)
    return embedding_bag(
        columns, dense.contiguous(), starts, mode="sum", per_sample_weights=values.contiguous()
    )


class _Product(torch.autograd.Function):
    """`embedding_bag`'s own backward pass sorts the entries each time, where this one keeps the transpose."""

    @staticmethod
    def forward(context: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        context.pattern = pattern
        context.save_for_backward(values, dense)
        return _bags(pattern, values.detach(), dense.detach())

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        values, dense = (each.detach() for each in context.saved_tensors)
        of_values = of_dense = None
        if context.needs_input_grad[2]:
            turned, order = context.pattern.turned
            of_dense = _bags(turned, take(values, order), outer[0])
        if context.needs_input_grad[1]:
            with torch.enable_grad():
                again = _bags(context.pattern, values.requires_grad_(), dense)
            (of_values,) = torch.autograd.grad(again, values, outer[0].contiguous())
        return None, of_values, of_dense
