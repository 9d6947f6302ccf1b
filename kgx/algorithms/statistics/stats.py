"""A graph's figures, beside those of random graphs of its size."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kgx.algorithms.paths.search import breadth_first, hop_distances
from kgx.algorithms.statistics.generators import Ends, matched_stubs, random_pairs
from kgx.algorithms.structure.components import components
from kgx.algorithms.structure.triangles import clustering
from kgx.algorithms.views import Integers, figure, loopless, ratio, sampled_rows, simple, unsigned
from kgx.core.graph import DEFAULT_TYPE, Graph
from kgx.core.options import DEFAULT_SEED, Count, Seed
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Chart, Summary

# Distances are exact up to this product of nodes and neighbours.
EXACT_STEPS = 1_000_000_000
DEFAULT_SAMPLES = 256
EFFECTIVE_SHARE = 0.9


@algorithm
def stats(
    graph: Graph, *, samples: Count | None = None, null_models: bool = True, seed: Seed = DEFAULT_SEED
) -> Summary:
    """Describe degrees, components, clustering and distances, beside random graphs of the same size.

    The table's figures ignore direction, loops, weights and parallel relationships. Distances are between
    connected pairs, and the effective diameter is the one within which 90% of them lie. If they are sampled,
    `distances_sampled` says so and the diameter is a lower bound. The plot is the degree distribution.

    Args:
        samples: Measure distances from this many nodes. By default from all, and on a large graph from 256.
        null_models: Compare with an Erdős-Rényi graph, which has as many nodes and links, and with the
            configuration model, which also has the same degrees but for the loops and repeats that it draws.
    """
    # A copy, so that its matrices go before those of the random graphs are made.
    measured = replace(graph) if null_models else graph
    size, degrees, stored = graph.node_count, np.diff(simple(measured).indptr), _as_stored(measured)
    if samples is None and size * int(degrees.sum()) > EXACT_STEPS:
        samples = DEFAULT_SAMPLES
    random = np.random.default_rng(seed)
    null_ends = {
        "erdos_renyi": lambda: random_pairs(size, int(degrees.sum()) // 2, random),
        "configuration_model": lambda: matched_stubs(degrees, random),
    }
    figures, distributions = {}, []
    for name in ["graph", *null_ends] if null_models else ["graph"]:
        with task(f"Measuring {name}"):
            measured = _rewired(graph, null_ends[name]()) if name in null_ends else measured.undirected
            figures[name] = _figures(measured, samples, seed)
            distributions.append(_degree_distribution(measured).with_columns(graph=pl.lit(name)))

    columns = [pl.Series(name, list(each.values()), pl.Float64) for name, each in figures.items()]
    summary = stored | figures["graph"] | {"distances_sampled": (samples or size) < size}
    # The graph itself is drawn last, or its configuration model would hide it.
    chart = Chart(
        "Degree distribution",
        pl.concat(distributions[::-1]),
        "degree",
        "share of nodes",
        "graph",
        "points",
        log_x=True,
        log_y=True,
    )
    return Summary(summary, pl.DataFrame([pl.Series("measure", list(figures["graph"])), *columns]), [chart])


def _rewired(graph: Graph, ends: Ends) -> Graph:
    """The same nodes with other relationships, which are left unsorted since only their matrix is used."""
    types = np.zeros(len(ends[0]), np.int32)
    return replace(
        graph,
        sources=ends[0].astype(np.int32, copy=False),
        targets=ends[1].astype(np.int32, copy=False),
        types=types,
        type_names=(DEFAULT_TYPE,),
        weights=None,
        directed=False,
    )


def _as_stored(graph: Graph) -> dict[str, Any]:
    """The figures for which direction, loops and parallel relationships matter."""
    loops, pairs = int((graph.sources == graph.targets).sum()), simple(graph).nnz // 2
    arcs = loopless(graph).nnz if graph.directed else pairs
    figures: dict[str, Any] = {
        "nodes": graph.node_count,
        "relationships": graph.relationship_count,
        "loops": loops,
        "parallel": graph.relationship_count - loops - arcs,
    }
    if graph.directed:
        sizes = np.bincount(components(graph, "strong"))
        figures["reciprocity"] = figure(ratio(2 * (arcs - pairs), arcs))
        figures |= {"strong_components": len(sizes), "largest_strong_component": int(sizes.max(initial=0))}
    return figures


def _figures(graph: Graph, samples: int | None, seed: int) -> dict[str, Any]:
    size, degrees = graph.node_count, np.diff(simple(graph).indptr)
    component = components(graph, "weak")
    sizes = np.bincount(component)
    sources = sampled_rows(size, samples, seed)
    pairs = hop_distances(*unsigned(simple(graph)), sources).pairs
    diameter = len(pairs) - 1 if len(pairs) else None
    if len(sources) < size:
        diameter = max(diameter or 0, _long_path(graph, int(np.argmax(component == sizes.argmax()))))
    return {
        "linked_pairs": int(degrees.sum()) // 2,
        "mean_degree": figure(ratio(degrees.sum(), size)),
        "max_degree": int(degrees.max()) if size else None,
        "isolated": int((degrees == 0).sum()),
        "components": len(sizes),
        "giant_share": figure(ratio(sizes.max(initial=0), size)),
        **clustering(graph)[1],
        "mean_distance": figure(ratio((pairs * np.arange(len(pairs))).sum(), pairs.sum())),
        "effective_diameter": _effective_diameter(pairs),
        "diameter": diameter,
    }


def _effective_diameter(pairs: Integers) -> float | None:
    """Interpolated between whole numbers of hops."""
    if not len(pairs):
        return None
    return float(np.interp(EFFECTIVE_SHARE, pairs.cumsum() / pairs.sum(), np.arange(len(pairs))))


def _long_path(graph: Graph, node: int) -> int:
    """Go to the furthest node a few times. The last distance is mostly the diameter of the component."""
    for _ in range(3):
        hops = breadth_first(*unsigned(simple(graph)), np.array([node], np.uint32), graph.node_count)[0]
        node = int(hops.argmax())
    return int(hops[node])


def _degree_distribution(graph: Graph) -> pl.DataFrame:
    """Without degree 0, which a logarithmic axis cannot show."""
    counts = np.bincount(np.diff(simple(graph).indptr))
    degrees = np.flatnonzero(counts[1:]) + 1
    return pl.DataFrame({"degree": degrees, "share of nodes": counts[degrees] / graph.node_count})
