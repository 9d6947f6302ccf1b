"""Each relation's observed domain, range and cardinality.

The domain of a backward step is its relation's range. Nodes count by their kind: their rarest label, else
their commonest role.
"""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.graph import positions
from kgx.curation.finding.facts import Facts, looked_up
from kgx.models.kge.triples import Rows

# Fewer nodes than this show no habit that could be broken.
FEWEST_NODES = 20
# A kind is foreign to a step if the nodes they share are at most this part of either.
_RARE = 0.03
# A step has a fixed number of answers if most nodes have that many, and hardly any have more.
_MOSTLY, NEARLY_ALL = 0.8, 0.97


class Shapes:
    """The habits of some facts.

    Attributes:
        kinds: Each node's kind, as an index into `kind_names`. A class, or a node with no link or label, has
            the last, which is None.
        role_sizes: How many nodes take each step.
        mean_counts: How many answers those have on average.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        names = facts.graph.kinds.drop_nulls().unique().sort()
        self.kind_names: list[str | None] = [*names, None]
        kinds = np.pad(positions(facts.graph.kinds, names), (0, len(facts.classes)), constant_values=-1)
        self.kinds = kinds % len(self.kind_names)
        self.kind_sizes = np.bincount(self.kinds, minlength=len(self.kind_names))
        self.role_sizes = np.diff(facts.role_starts)
        self.mean_counts = np.bincount(facts.links.steps, minlength=facts.step_count) / self.role_sizes.clip(
            min=1
        )
        self._pairs, counts = np.unique(self._key(facts.roles.nodes, facts.roles.steps), return_counts=True)
        self._counts = counts.astype(np.int32)

    def _key(self, nodes: Rows, steps: Rows) -> NDArray[np.int64]:
        return steps.astype(np.int64) * len(self.kind_names) + self.kinds[nodes]

    def peers(self, nodes: Rows, steps: Rows) -> NDArray[np.int32]:
        """How many nodes of each node's kind take its step."""
        return looked_up(self._pairs, self._counts, self._key(nodes, steps))

    def fit(self, nodes: Rows, steps: Rows) -> NDArray[np.float64]:
        """The share of a node's kind that takes the step, or that kind's share of the step, whichever is larger."""
        smaller = np.minimum(self.kind_sizes[self.kinds[nodes]], self.role_sizes[steps])
        return np.asarray(self.peers(nodes, steps) / smaller.clip(min=1))

    def is_foreign(self, nodes: Rows, steps: Rows) -> NDArray[np.bool_]:
        """Whether nodes of this kind hardly ever take this step. Any node may have a class."""
        return np.asarray((self.fit(nodes, steps) <= _RARE) & (steps // 2 != self._facts.class_relation))

    def _kinds_taking(self, step: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        width = len(self.kind_names)
        start, stop = np.searchsorted(self._pairs, [step * width, (step + 1) * width])
        return self._pairs[start:stop] % width, self._counts[start:stop]

    def commonest_kind(self, step: int) -> tuple[str | None, int]:
        kinds, counts = self._kinds_taking(step)
        return self.kind_names[kinds[counts.argmax()]], int(counts.max())

    def domain(self, step: int) -> NDArray[np.int32]:
        """The nodes that take a step, and those whose kind is not foreign to it."""
        if step // 2 == self._facts.class_relation:
            return np.arange(self._facts.graph.node_count, dtype=np.int32)
        kinds, counts = self._kinds_taking(step)
        is_usual = np.zeros(len(self.kind_names), bool)
        is_usual[kinds] = counts > _RARE * np.minimum(self.kind_sizes[kinds], self.role_sizes[step])
        inside = is_usual[self.kinds]
        inside[self._facts.takers(step)] = True
        return np.flatnonzero(inside).astype(np.int32)

    @cached_property
    def _tally(self) -> pl.DataFrame:
        """For each `step` and `count`, the `len` nodes with that many answers and those with `at_most` as many."""
        roles = pl.DataFrame({"step": self._facts.roles.steps, "count": self._facts.roles.counts})
        tally = roles.group_by("step", "count").len().sort("step", "count")
        nodes = pl.col("len").cast(pl.Int64)
        return tally.with_columns(at_most=nodes.cum_sum().over("step"), total=nodes.sum().over("step"))

    @cached_property
    def fixed_counts(self) -> NDArray[np.int32]:
        """How many answers each step has, where that is fixed, as one birth place or two parents are; else 0."""
        total = pl.col("total")
        fixed = self._tally.filter(
            total >= FEWEST_NODES, pl.col("len") >= _MOSTLY * total, pl.col("at_most") >= NEARLY_ALL * total
        )
        counts = np.zeros(self._facts.step_count, np.int32)
        counts[fixed["step"].to_numpy()] = fixed["count"].to_numpy()
        return counts

    @cached_property
    def limits(self) -> NDArray[np.int32]:
        """The most answers that a node may have for each step: the fixed number, else no limit.

        Where every node has as many answers as the others, that is the limit however few they are.
        """
        limits = np.where(self.fixed_counts > 0, self.fixed_counts, np.iinfo(np.int32).max).astype(np.int32)
        uniform = self._tally.filter(pl.col("len") == pl.col("total"), pl.col("total") >= FEWEST_NODES // 4)
        limits[uniform["step"].to_numpy()] = uniform["count"].to_numpy()
        return limits

    def room(self, nodes: Rows, steps: Rows) -> NDArray[np.int32]:
        """How many more answers each node may get."""
        return np.asarray(self.limits[steps] - self._facts.answer_counts(nodes, steps))

    def growth(self, steps: Rows, counts: Rows) -> NDArray[np.float64]:
        """The nodes with one more answer than `counts`, for each that has just that many. NaN for a count of 0."""
        keys = self._tally["step"].to_numpy().astype(np.int64) << 32 | self._tally["count"].to_numpy()
        nodes, wanted = self._tally["len"].to_numpy().astype(np.int32), steps.astype(np.int64) << 32 | counts
        ratio = (looked_up(keys, nodes, wanted + 1) + 1) / (looked_up(keys, nodes, wanted) + 1)
        return np.where(counts > 0, ratio, np.nan)
