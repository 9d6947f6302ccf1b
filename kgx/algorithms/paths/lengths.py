"""What the algorithms that follow shortest paths share: lengths, and the nodes to start from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from kgx.algorithms.limits import MINUTE, check_time
from kgx.algorithms.paths.search import hop_distances
from kgx.algorithms.views import Floats, Integers, Nodes, loopless, sampled_rows, unsigned
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Seed
from kgx.core.progress import warn

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Length = Literal["weight", "inverse", "hop"]


def relationship_lengths(graph: Graph, length: Length | None, *, allow_zero: bool = False) -> Floats | None:
    """Each relationship's length, or None if all are 1.

    By default a weight is a length. But the weights of a metapath count paths, and more paths mean closer.
    """
    length = length or ("inverse" if graph.selection.metapath else "weight")
    if graph.weights is None or length == "hop" or (graph.weights == 1).all():
        return None
    if (length == "inverse" or not allow_zero) and (zeros := int((graph.weights == 0).sum())):
        raise KgxError(
            f"Lengths must be above 0 here, but {zeros:,} relationships have the weight 0. "
            "Leave them out, or set length to hop."
        )
    return 1 / graph.weights if length == "inverse" else graph.weights


def shortest_of_parallel(graph: Graph, lengths: Floats | None) -> tuple[Integers, Integers]:
    """A shortest relationship for each linked pair, and each relationship's pair.

    The pair is -1 for a loop, and for a relationship that has a shorter one beside it.
    """
    first, second = graph.sources, graph.targets
    if not graph.directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    rows = np.flatnonzero(first != second)
    codes, pair = np.unique(first[rows] * np.int64(graph.node_count) + second[rows], return_inverse=True)
    if lengths is not None:
        least = np.full(len(codes), np.inf)
        np.minimum.at(least, pair, lengths[rows])
        shortest = lengths[rows] == least[pair]
        rows, pair = rows[shortest], pair[shortest]
    chosen, pairs = np.empty(len(codes), np.int64), np.full(graph.relationship_count, -1)
    chosen[pair], pairs[rows] = rows, pair
    return chosen, pairs


def length_matrix(graph: Graph, lengths: Floats) -> "csr_array":
    """The length of the shortest relationship from each node to each neighbour."""
    from scipy.sparse import csr_array

    rows = shortest_of_parallel(graph, lengths)[0]
    ends, lengths = (graph.sources[rows], graph.targets[rows]), lengths[rows]
    if not graph.directed:
        ends, lengths = (np.concatenate(ends), np.concatenate(ends[::-1])), np.tile(lengths, 2)
    return csr_array((lengths, ends), shape=(graph.node_count,) * 2)


@dataclass(frozen=True)
class Sources:
    """The nodes from which shortest paths are followed.

    Attributes:
        samples: Estimate from this many nodes, chosen at random. By default all are used, which is exact.
        length: A relationship's length: its weight, 1 / weight, or one hop. By default its weight, and for a
            metapath the inverse.
    """

    samples: Count | None = None
    length: Length | None = None
    seed: Seed = DEFAULT_SEED

    def rows(self, graph: Graph) -> Nodes:
        return sampled_rows(graph.node_count, self.samples, self.seed)

    def figures(self, graph: Graph) -> dict[str, int | bool]:
        count = min(self.samples or graph.node_count, graph.node_count)
        return {"sources": count, "sampled": count < graph.node_count}

    def check_time(self, graph: Graph, job: str, seconds_per_step: float) -> None:
        """Say so if the searches would take long. A step is a node or a relationship that one search passes."""
        per_step = self.figures(graph)["sources"] * seconds_per_step
        if per_step * 2 * graph.relationship_count < MINUTE:
            return
        seconds = per_step * _steps_per_search(graph)
        if self.samples is None:
            check_time(f"Exact {job}", seconds, f"Use sampled {job}, as with --samples 1000.")
        elif seconds > MINUTE:
            warn(f"Sampled {job} will take about {seconds / MINUTE:,.0f} minutes. Fewer samples are quicker.")


def _steps_per_search(graph: Graph) -> float:
    """How much of the graph a search passes, on average over a few. In a directed one that is often little."""
    matrix = loopless(graph)
    sources = sampled_rows(graph.node_count, 64, DEFAULT_SEED)
    reached = hop_distances(*unsigned(matrix), sources).sums[:, 0]
    return float((reached * (1 + np.diff(matrix.indptr))).sum() / len(sources))
