"""The forms of a graph that algorithms need, each built once per graph."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from kgx.core.graph import Graph, Indices

if TYPE_CHECKING:
    import igraph
    from scipy.sparse import csr_array

View = TypeVar("View")
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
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


@view
def loopless(graph: Graph) -> "csr_array":
    """The adjacency matrix without its diagonal."""
    return kept_entries(graph.adjacency, graph.adjacency.indices != entry_rows(graph.adjacency))


def simple(graph: Graph) -> "csr_array":
    """The symmetric matrix of neighbours: no direction, no loops, and parallel weights added up."""
    return loopless(graph.undirected)


@view
def simple_pairs(graph: Graph) -> tuple[Indices, Indices, Floats]:
    """Each pair of neighbours once, lower row first, with its weight."""
    matrix = simple(graph)
    rows = entry_rows(matrix)
    upper = rows < matrix.indices
    return rows[upper], matrix.indices[upper], matrix.data[upper]


@view
def simple_igraph(graph: Graph) -> "igraph.Graph":
    """`simple_pairs` as an undirected igraph."""
    import igraph

    first, second, _ = simple_pairs(graph)
    return igraph.Graph(graph.node_count, zip(first.tolist(), second.tolist(), strict=True))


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


def figure(value: Any) -> float | None:
    """A number for a summary, in which an undefined one is None."""
    return float(value) if value is not None and np.isfinite(value) else None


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
