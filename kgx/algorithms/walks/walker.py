"""The walker: it repeats a step law from every start, round by round, on all cores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np

from kgx.core.graph import Indices
from kgx.core.options import Bounds
from kgx.core.parallel import map_threads, spans

# Fills a walk after a dead end.
END = -1
# Enough steps to keep all cores busy, and few enough to train on in a fraction of a second.
STEPS_AT_ONCE = 1 << 20
_STEPS_PER_CALL = 1 << 16
# Each walk draws from its own stretch of the random stream.
STREAM = 1 << 32
# Walks that advance together, so that their waits for memory overlap.
ABREAST = 32

Length = Annotated[int, Bounds(2, 10_000)]
Window = Annotated[int, Bounds(1, 1000)]


class StepLaw(Protocol):
    """Where a walk goes next, among `size` nodes or triples."""

    @property
    def size(self) -> int: ...

    @property
    def starts(self) -> Indices:
        """Where the walks of one round begin."""

    def extend(self, walks: Indices, stream: int) -> None:
        """Fill (walks, length) from its first column. Walk i draws from `stream + i * STREAM` on."""


@dataclass(frozen=True)
class Walker:
    law: StepLaw
    rounds: int
    length: int

    @property
    def step_count(self) -> int:
        return self.rounds * len(self.law.starts) * self.length

    def walks(self, random: np.random.Generator) -> Iterator[Indices]:
        """All walks, in arrays of (walks, length) that are made as they are needed."""
        return (self.walk(*plan) for plan in self.plans(random))

    def plans(self, random: np.random.Generator) -> Iterator[tuple[Indices, int]]:
        """The starts and the random stream of each array of walks."""
        starts = self.law.starts
        # Short rounds are joined, since each array costs a start of the threads.
        for first, last in spans(self.rounds, max(1, STEPS_AT_ONCE // max(1, len(starts) * self.length))):
            order = np.concatenate([random.permutation(starts) for _ in range(first, last)])
            for low, high in spans(len(order), max(1, STEPS_AT_ONCE // self.length)):
                yield order[low:high], int(random.integers(2**62))

    def walk(self, starts: Indices, stream: int) -> Indices:
        walks = np.full((len(starts), self.length), END, np.int32)
        walks[:, 0] = starts

        def extend(span: tuple[int, int]) -> None:
            self.law.extend(walks[span[0] : span[1]], stream + span[0] * STREAM)

        list(map_threads(extend, spans(len(starts), max(1, _STEPS_PER_CALL // self.length))))
        return walks
