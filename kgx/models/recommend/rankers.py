"""The three forms in which a trained recommender scores items, and the two in which it predicts ratings.

Each is a dataclass of arrays, so that one piece of code saves them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from kgx.algorithms.vectors import unit_rows
from kgx.core.parallel import spans
from kgx.models.gnn.arrays import HostMatrix, Rows
from kgx.models.recommend.interactions import Interactions

Floats = NDArray[np.float32]

_SUMMARY_DIM = 32
_PAIRS_AT_ONCE = 2**14


class Ranker(Protocol):
    """A score of exactly 0 means that it knows nothing of the pair."""

    def scores(self, data: Interactions, users: Rows) -> Floats:
        """(users, items)."""

    def likeness(self, items: Rows) -> Floats:
        """(these items, all items)."""

    def contributions(self, items: Rows, own: Rows) -> Floats:
        """(items, own): what each of the items that a user likes adds to the score of these."""

    def vectors(self) -> tuple[Floats | None, Floats]:
        """Those of the users, if it has any, and of the items."""


class Rater(Protocol):
    def ratings(self, users: Rows, items: Rows) -> Floats:
        """The rating of each pair."""


def dense(matrix: HostMatrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def unit(matrix: HostMatrix) -> HostMatrix:
    """Each row scaled to length 1."""
    if isinstance(matrix, np.ndarray):
        return unit_rows(matrix)
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return csr_array(diags_array(1 / np.where(lengths > 0, lengths, 1)) @ matrix, dtype=np.float32)


def _summarised(matrix: HostMatrix) -> Floats:
    """Short rows with about the same products, by a randomised range finder."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], _SUMMARY_DIM), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    rows: Floats = matrix @ basis
    return rows


@dataclass(frozen=True, eq=False)
class Profiles:
    """The cosine between an item's unit vector and the sum of those that a user likes."""

    items: HostMatrix

    @cached_property
    def _turned(self) -> HostMatrix:
        return self.items.T if isinstance(self.items, np.ndarray) else self.items.T.tocsr()

    def scores(self, data: Interactions, users: Rows) -> Floats:
        return dense(unit(data.likes[users] @ self.items) @ self._turned)

    def likeness(self, items: Rows) -> Floats:
        return dense(self.items[items] @ self._turned)

    def contributions(self, items: Rows, own: Rows) -> Floats:
        return dense(self.items[items] @ self.items[own].T)

    def vectors(self) -> tuple[None, Floats]:
        return None, self.items if isinstance(self.items, np.ndarray) else _summarised(self.items)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The sum of an item's similarities to those that a user likes. Row i holds the nearest to item i."""

    similarities: csr_array

    def scores(self, data: Interactions, users: Rows) -> Floats:
        return dense(data.likes[users] @ self.similarities)

    def likeness(self, items: Rows) -> Floats:
        return dense(self.similarities[items])

    def contributions(self, items: Rows, own: Rows) -> Floats:
        return dense(self.similarities[own][:, items]).T

    def vectors(self) -> tuple[None, Floats]:
        return None, _summarised(self.similarities)


@dataclass(frozen=True, eq=False)
class Factors:
    """The product of a user's vector and an item's.

    Attributes:
        alpha: With `penalty`, those of the least squares that gave the users' vectors, if any did. They make the
            contributions exact (Hu, Koren and Volinsky, 2008). Without them, cosines stand in.
    """

    users: Floats
    items: Floats
    alpha: float = 0.0
    penalty: float = 0.0

    @cached_property
    def _units(self) -> Floats:
        return unit_rows(self.items)

    @cached_property
    def _gram(self) -> Floats:
        return self.items.T @ self.items + np.float32(self.penalty) * np.eye(
            self.items.shape[1], dtype=np.float32
        )

    def scores(self, data: Interactions, users: Rows) -> Floats:
        has_history = np.diff(data.likes.indptr)[users] > 0
        scores: Floats = (self.users[users] * has_history[:, None]) @ self.items.T
        return scores

    def likeness(self, items: Rows) -> Floats:
        return self._units[items] @ self._units.T

    def contributions(self, items: Rows, own: Rows) -> Floats:
        if not self.penalty:
            return self._units[items] @ self._units[own].T
        liked = self.items[own]
        solved = np.linalg.solve(self._gram + np.float32(self.alpha) * liked.T @ liked, self.items[items].T)
        return (np.float32(1 + self.alpha) * solved.T @ liked.T).astype(np.float32)

    def vectors(self) -> tuple[Floats, Floats]:
        return self.users, self.items


@dataclass(frozen=True, eq=False)
class FactorRatings:
    """mean + b_u + b_i + p_u·q_i, within the range of the ratings. Each vector ends with its bias."""

    users: Floats
    items: Floats
    mean: float
    low: float
    high: float

    def ratings(self, users: Rows, items: Rows) -> Floats:
        left, right = self.users[users], self.items[items]
        sums = np.einsum("ij,ij->i", left[:, :-1], right[:, :-1]) + left[:, -1] + right[:, -1]
        clipped: Floats = np.clip(sums + np.float32(self.mean), self.low, self.high)
        return clipped


@dataclass(frozen=True, eq=False)
class NeighbourRatings(FactorRatings):
    """The biases, plus the weighted mean of what they miss in the user's ratings of the nearest items."""

    similarities: csr_array
    residuals: csr_array
    damping: float

    def ratings(self, users: Rows, items: Rows) -> Floats:
        shifts = np.zeros(len(users), np.float32)
        for start, stop in spans(len(users), _PAIRS_AT_ONCE):
            weights, residuals = self.similarities[items[start:stop]], self.residuals[users[start:stop]]
            total = (weights * residuals.astype(bool)).sum(axis=1)
            shifts[start:stop] = (weights * residuals).sum(axis=1) / (total + self.damping)
        clipped: Floats = np.clip(super().ratings(users, items) + shifts, self.low, self.high)
        return clipped
