"""The forms of a graph that algorithms need, each built once per graph."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from kgx.core.errors import UsageError
from kgx.core.graph import Graph, Indices, igraph_of

if TYPE_CHECKING:
    import igraph
    from scipy.sparse import csr_array

View = TypeVar("View")
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Nodes = NDArray[np.uint32]
Direction = Literal["out", "in", "both"]

_igraph_random_lock = threading.Lock()


def view(build: Callable[[Graph], View]) -> Callable[[Graph], View]:
    """Keep what `build` returns for as long as the graph lives, as a cached property would."""
    name = f"{build.__module__}.{build.__name__}"

    @wraps(build)
    def cached(graph: Graph) -> View:
        if name not in graph.__dict__:
            graph.__dict__[name] = build(graph)
        built: View = graph.__dict__[name]
        return built

    return cached


def entry_rows(matrix: "csr_array") -> Indices:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def kept_entries(matrix: "csr_array", keep: NDArray[np.bool_]) -> "csr_array":
    if keep.all():
        return matrix
    starts = np.concatenate([[0], np.cumsum(keep)])[matrix.indptr].astype(matrix.indptr.dtype)
    return type(matrix)((matrix.data[keep], matrix.indices[keep], starts), shape=matrix.shape)


def positive(matrix: "csr_array") -> "csr_array":
    """The matrix without entries of weight 0."""
    return kept_entries(matrix, matrix.data > 0)


@view
def loopless(graph: Graph) -> "csr_array":
    """The adjacency matrix without its diagonal."""
    return kept_entries(graph.adjacency, graph.adjacency.indices != entry_rows(graph.adjacency))


@view
def walk_matrix(graph: Graph) -> "csr_array":
    """The chance that a random walker goes from each node to each neighbour."""
    matrix = graph.adjacency
    chances = matrix.data * np.repeat(ratio(1, matrix.sum(axis=1), 0), np.diff(matrix.indptr))
    return type(matrix)((chances, matrix.indices, matrix.indptr), shape=matrix.shape)


def simple(graph: Graph) -> "csr_array":
    """The symmetric matrix of neighbours: no direction, no loops, and parallel weights added up."""
    # An undirected graph that cached itself as `undirected` would hold its memory until a full collection.
    return loopless(graph.undirected if graph.directed else graph)


def oriented(graph: Graph, direction: Direction) -> Graph:
    """The graph whose relationships lead the given way: as they are, against their direction, or both."""
    if direction == "out" or not graph.directed:
        return graph
    return graph.undirected if direction == "both" else _reversed(graph)


@view
def _reversed(graph: Graph) -> Graph:
    return replace(graph, sources=graph.targets, targets=graph.sources)


def opposite(direction: Direction) -> Direction:
    return "both" if direction == "both" else "in" if direction == "out" else "out"


def unsigned(matrix: "csr_array") -> tuple[Nodes, Nodes]:
    """Where each row starts, and each entry's column. Unsigned indices spare a kernel the check for negatives."""
    starts, ends = (
        each.astype(np.int32, copy=False).view(np.uint32) for each in (matrix.indptr, matrix.indices)
    )
    return starts, ends


def sampled_rows(node_count: int, samples: int | None, seed: int) -> Nodes:
    """So many nodes at random, in order. All of them if `samples` is None or no fewer."""
    if samples is None or samples >= node_count:
        return np.arange(node_count, dtype=np.uint32)
    return np.sort(np.random.default_rng(seed).choice(node_count, samples, replace=False)).astype(np.uint32)


def seed_rows(graph: Graph, seeds: Sequence[str]) -> Nodes:
    if not len(seeds):
        raise UsageError("No seeds were given. Give the key or name of at least one node as seeds.")
    return np.unique(graph.node_rows(seeds, "seed")).astype(np.uint32)


@view
def simple_pairs(graph: Graph) -> tuple[Indices, Indices, Floats]:
    """Each pair of neighbours once, lower row first, with its weight."""
    matrix = simple(graph)
    rows = entry_rows(matrix)
    upper = rows < matrix.indices
    return rows[upper], matrix.indices[upper], matrix.data[upper]


def simple_weights(graph: Graph) -> Floats | None:
    """The weights of `simple_pairs`, or None if all are 1, for which igraph has quicker code."""
    weights = simple_pairs(graph)[2]
    return None if (weights == 1).all() else weights


@view
def simple_igraph(graph: Graph) -> "igraph.Graph":
    """`simple_pairs` as an undirected igraph."""
    return igraph_of(graph.node_count, *simple_pairs(graph)[:2], directed=False)


def pair_of_relationships(graph: Graph) -> Indices:
    """Where each relationship stands in `simple_pairs`; -1 for a loop."""
    first, second, _ = simple_pairs(graph)
    size = np.int64(graph.node_count)
    codes = np.minimum(graph.sources, graph.targets) * size + np.maximum(graph.sources, graph.targets)
    found = np.searchsorted(first * size + second, codes)
    return np.where(graph.sources == graph.targets, -1, found).astype(np.int32)


def ratio(above: Any, below: Any, otherwise: float = np.nan) -> Floats:
    """Divide, giving `otherwise` where the divisor is 0."""
    quotient = np.full(np.broadcast(above, below).shape, otherwise, np.float64)
    np.divide(above, below, out=quotient, where=np.not_equal(below, 0))
    return quotient


def sums_by(groups: Integers, values: Floats, count: int = 0) -> Floats:
    """The sum of the values in each group."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def figure(value: Any) -> float | None:
    """A number for a summary, in which an undefined one is None."""
    return float(value) if value is not None and np.isfinite(value) else None


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep matrix products on one thread, where their sums do not depend on the number of cores."""
    from threadpoolctl import threadpool_limits

    limit: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limit


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """Give igraph a generator of its own for a while, since it otherwise draws from Python's global one."""
    import igraph

    with _igraph_random_lock:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)
