"""Who sends messages to whom, and the part of that which some nodes need: all of it, or a sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from kgx.models.gnn.arrays import Rows, starts_of
from kgx.models.gnn.sparse import Pattern, beside
from kgx.models.kge.triples import ranges, run_starts


@dataclass(frozen=True)
class Sampling:
    """Which messages a step keeps.

    Attributes:
        neighbours: The most for each node, or in a typed block for each node and type. None keeps all.
        drop: The chance of losing each message from another node.
        hidden: For each of the block's `links`, whether it is left out.
    """

    random: np.random.Generator
    neighbours: int | None = None
    drop: float = 0.0
    hidden: NDArray[np.bool_] | None = None


@dataclass(frozen=True, eq=False)
class Block:
    """Messages to each row from its columns. The rows are also the first columns.

    Attributes:
        types: Each message's type, ascending within a row.
        links: Each message's number, by which `Sampling.hidden` names it.
    """

    pattern: Pattern
    weights: NDArray[np.float32]
    types: Rows | None = None
    links: Rows | None = None

    @classmethod
    def of(cls, matrix: csr_array) -> "Block":
        return cls(Pattern.of(matrix), matrix.data.astype(np.float32))

    @property
    def height(self) -> int:
        return self.pattern.height

    @cached_property
    def runs(self) -> Rows:
        """Where the messages of each row and type start, and where the last end."""
        if self.types is None:
            return self.pattern.starts
        return np.append(np.flatnonzero(run_starts(self.pattern.rows, self.types)), len(self.types))

    @cached_property
    def shares(self) -> NDArray[np.float32]:
        """The weights, scaled to add up to 1 in each row."""
        rows = self.pattern.rows
        totals = np.bincount(rows, self.weights, self.height)
        return (self.weights / np.where(totals > 0, totals, 1)[rows]).astype(np.float32)

    def sum(self, dense: Tensor) -> Tensor:
        return self.pattern.product(beside(self.weights, dense), dense)

    def mean(self, dense: Tensor) -> Tensor:
        return self.pattern.product(beside(self.shares, dense), dense)

    def around(self, rows: Rows, sampling: Sampling | None = None) -> tuple[Rows, "Block"]:
        """The nodes that send to these distinct rows, the rows themselves first, and the block between them.

        A sample's weights grow to stand for the messages that it leaves out.
        """
        if sampling and sampling.neighbours:
            owners, entries, weights = self._sample(rows, sampling.neighbours, sampling.random)
        else:
            entries = self.pattern.entries_of(rows)
            owners, weights = (
                np.repeat(np.arange(len(rows)), self.pattern.counts[rows]),
                self.weights[entries],
            )
        if sampling and sampling.hidden is not None and self.links is not None:
            kept = np.flatnonzero(~sampling.hidden[self.links[entries]])
            owners, entries, weights = owners[kept], entries[kept], weights[kept]
        if sampling and sampling.drop:
            own = self.pattern.columns[entries] == rows[owners]
            weights = np.where(own, weights, weights / np.float32(1 - sampling.drop))
            kept = np.flatnonzero(own | (sampling.random.random(len(entries), np.float32) >= sampling.drop))
            owners, entries, weights = owners[kept], entries[kept], weights[kept]

        senders = self.pattern.columns[entries]
        is_new = np.zeros(self.pattern.width, bool)
        is_new[senders] = True
        is_new[rows] = False
        nodes = np.concatenate([rows, np.flatnonzero(is_new)])
        places = np.empty(self.pattern.width, np.int64)
        places[nodes] = np.arange(len(nodes))
        pattern = Pattern(starts_of(np.bincount(owners, minlength=len(rows))), places[senders], len(nodes))
        return nodes, Block(pattern, weights, None if self.types is None else self.types[entries])

    def layers_around(self, rows: Rows, depth: int, sampling: Sampling | None) -> tuple[Rows, list["Block"]]:
        """The nodes whose input reaches these rows through `depth` layers, and each layer's block."""
        if sampling is None and len(rows) == self.height and (np.diff(rows) > 0).all():
            return rows, [self] * depth
        blocks: list[Block] = []
        for _ in range(depth):
            rows, block = self.around(rows, sampling)
            blocks.insert(0, block)
        return rows, blocks

    def pieces(self, messages: int) -> list[Rows]:
        """The rows, cut into spans that receive about so many messages."""
        cuts = np.searchsorted(self.pattern.starts, np.arange(messages, len(self.weights), messages))
        return [piece for piece in np.split(np.arange(self.height), cuts) if len(piece)]

    @cached_property
    def _first_runs(self) -> Rows:
        if self.types is None:
            return np.arange(self.height + 1)
        return np.searchsorted(self.runs, self.pattern.starts)

    def _sample(
        self, rows: Rows, most: int, random: np.random.Generator
    ) -> tuple[Rows, Rows, NDArray[np.float32]]:
        """Evenly spaced messages from a random offset, so that each is equally likely and none comes twice."""
        run_counts = self._first_runs[rows + 1] - self._first_runs[rows]
        runs = ranges(self._first_runs[rows], run_counts)
        sizes = self.runs[runs + 1] - self.runs[runs]
        counts = np.minimum(sizes, most)
        run = np.repeat(np.arange(len(runs)), counts)
        offsets = (random.random(len(runs)) * sizes).astype(np.int64)
        steps = (ranges(np.zeros_like(counts), counts) * sizes[run] + offsets[run]) // counts[run]
        entries = self.runs[runs][run] + steps
        weights = self.weights[entries] * (sizes / np.maximum(counts, 1)).astype(np.float32)[run]
        return np.repeat(np.arange(len(rows)), run_counts)[run], entries, weights
