"""The seeds from which a cascade spreads furthest."""

import heapq
from typing import Annotated, Any

import numpy as np
import polars as pl

from kgx.algorithms.cascades.arcs import Arcs, Links, links_of
from kgx.algorithms.cascades.cover import seeds_by_sampling
from kgx.algorithms.cascades.independent import simulate_cascades, tally_cascades
from kgx.algorithms.cascades.reverse import CascadeModel, Sampler
from kgx.algorithms.cascades.simulation import Tally, cascade_result
from kgx.algorithms.cascades.threshold import (
    check_shares,
    random_influences,
    simulate_thresholds,
    tally_thresholds,
)
from kgx.algorithms.limits import check_time, checked_k
from kgx.algorithms.views import Floats, Nodes, oriented
from kgx.core.errors import UsageError, listing
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Bounds, Count, Probability, Seed, options_of
from kgx.core.parallel import core_count, map_pieces, spans
from kgx.core.progress import task
from kgx.core.registry import ALGORITHMS, algorithm
from kgx.core.results import NodeValues

CENTRALITIES = (
    "betweenness",
    "closeness",
    "degree",
    "eigenvector",
    "harmonic",
    "hits",
    "k-core",
    "katz",
    "pagerank",
    "spread",
)
SECONDS_PER_ACTIVATION = 4e-8
SECONDS_PER_NODE = 3e-9
SECONDS_PER_PIECE = 0.1
# Centralities of paths are sampled above this product of nodes and relationships.
EXACT_STEPS = 1_000_000_000
SAMPLED_SOURCES = 256


@algorithm
def influence(
    graph: Graph,
    *,
    k: Count | None = None,
    model: CascadeModel = "independent-cascade",
    method: str = "sampling",
    probability: Probability | str | None = None,
    epsilon: Annotated[float, Bounds(0, 0.6, open_low=True)] = 0.1,
    runs: Count = 1000,
    seed: Seed = DEFAULT_SEED,
) -> NodeValues:
    """Choose the k seeds from which a cascade spreads furthest (Kempe, Kleinberg and Tardos, 2003).

    A seed's `score` is what it adds to the spread of those chosen before it, or else its centrality. `spread`
    comes from fresh simulations. Follows direction.

    Args:
        k: The number of seeds. By default 10.
        model: The cascade. Thresholds are uniformly random.
        method: "sampling" covers reverse-reachable samples, "celf" is lazy greedy search over simulations,
            and the name of a centrality, such as degree or pagerank, takes its top k with direction reversed,
            so that leading to many nodes counts.
        probability: Each relationship's chance, or its share of a threshold: a number, or the relationship
            property that holds it. By default 1 / in-degree of the target, or with weights its share of the
            weight into it.
        epsilon: Sampling goes on until the seeds provably reach 1 - 1/e - epsilon of the best spread. The
            summary's `guarantee` is the share that was proved.
        runs: The simulations that measure a spread.

    >>> influence(Graph.from_pairs(["ab", "ac", "ad", "xy"]), k=2).top()
    ['a', 'x']
    """
    count, links = checked_k(k, 10, graph.node_count), links_of(graph, probability)
    method = method.lower().replace("_", "-")
    if method not in ("sampling", "celf", *CENTRALITIES):
        raise UsageError(f"method must be sampling, celf or one of {listing(CENTRALITIES)}, got {method!r}.")
    if not count:
        return NodeValues(graph, np.empty(0))
    if model == "linear-threshold" and method == "sampling":
        check_shares(graph, links)
    cascades = Cascades(links, model, runs)

    figures: dict[str, float] = {}
    scores: Floats | pl.Series
    if method == "sampling":
        seeds, scores, figures = seeds_by_sampling(Sampler(links, model, seed), count, epsilon)
    elif method == "celf":
        seeds, scores = _lazy_greedy(cascades, Sampler(links, model, seed), count, seed)
    else:
        seeds, scores = _most_central(graph, method, count, {"seed": seed, "probability": probability})
    # Another seed, so that the spread is not measured on the luck that chose the seeds.
    fresh = cascade_result(graph, cascades.tally(seeds, seed + 2**32), "Cascade from the chosen seeds")
    return NodeValues(graph, scores, rows=seeds, summary=fresh.summary | figures, charts=fresh.charts)


class Cascades:
    """Simulations of one model on one graph."""

    def __init__(self, links: Links, model: CascadeModel, runs: int) -> None:
        self.runs = runs
        self._prepared = random_influences(links) if model == "linear-threshold" else links.arcs()

    def tally(self, seeds: Nodes, seed: int) -> Tally:
        if isinstance(self._prepared, Arcs):
            return tally_cascades(self._prepared, seeds, self.runs, seed)
        return tally_thresholds(self._prepared, seeds, self.runs, seed)

    def spread(self, seeds: list[int], seed: int) -> float:
        """The mean spread alone, on this thread and without a progress bar."""
        rest = np.array(seeds, np.uint32), 0, self.runs, seed
        if isinstance(self._prepared, Arcs):
            return float(simulate_cascades(self._prepared, *rest)[1].mean())
        return float(simulate_thresholds(self._prepared, *rest)[1].mean())


def _lazy_greedy(cascades: Cascades, sampler: Sampler, count: int, seed: int) -> tuple[Nodes, Floats]:
    """CELF (Leskovec et al., 2007): a gain only shrinks as seeds are added, so old gains are upper bounds."""
    size = sampler.links.node_count
    seconds = SECONDS_PER_ACTIVATION * cascades.runs * sampler.mean_size + SECONDS_PER_NODE * size
    remedy = "Use the method sampling, which finds seeds as good in seconds."
    check_time("CELF", size * seconds / core_count(), remedy)

    def alone(span: tuple[int, int]) -> list[tuple[float, int, int]]:
        return [(-cascades.spread([node], seed), node, 0) for node in range(*span)]

    # Minus a node's gain, the node, and the number of seeds when that gain was measured.
    heap: list[tuple[float, int, int]] = []
    with task("Simulating from each node", size) as bar:
        for entries in map_pieces("cascades", alone, spans(size, 1 + int(SECONDS_PER_PIECE / seconds))):
            heap += entries
            bar.advance(len(entries))
    heapq.heapify(heap)
    gains: dict[int, float] = {}
    spread = 0.0
    with task("Choosing seeds", count) as bar:
        while len(gains) < count:
            loss, node, measured_at = heapq.heappop(heap)
            if measured_at < len(gains):
                heapq.heappush(heap, (spread - cascades.spread([*gains, node], seed), node, len(gains)))
                continue
            gains[node] = max(-loss, 0.0)
            # The winner's own figure is flattered by the luck that made it win.
            spread = cascades.spread(list(gains), seed + len(gains))
            bar.advance()
    return np.array(list(gains), np.uint32), np.array(list(gains.values()))


def _most_central(graph: Graph, name: str, count: int, known: dict[str, Any]) -> tuple[Nodes, pl.Series]:
    """A cascade runs along relationships, so a node counts by where they lead and not by what reaches it."""
    function, size = ALGORITHMS[name], graph.node_count
    if name == "spread":
        result = function(graph, **known)
    elif name == "degree":
        result = function(graph, direction="out")
    else:
        sampled = "samples" in options_of(function) and size * graph.relationship_count > EXACT_STEPS
        options = {"samples": SAMPLED_SOURCES, "seed": known["seed"]} if sampled else {}
        result = function(oriented(graph, "in"), **options)
    rows = result.ranking()[:count]
    return rows.astype(np.uint32), result.values["score"].gather(rows)
