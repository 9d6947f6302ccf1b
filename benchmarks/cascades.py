"""Cascades and influence beside cynetdiff, which runs on one thread.

kgx's time includes preparing the graph; cynetdiff's model is built beforehand.
"""

import heapq
from array import array

import numpy as np

import kgx
from benchmarks.graphs import read_pairs
from benchmarks.harness import Comparison, benchmark, timed

SEEDS = 50
CELF_RUNS = 1000


def _peer_model(graph, probability, *, thresholds=False):
    from cynetdiff.models import IndependentCascadeModel, LinearThresholdModel

    starts = array("I", np.searchsorted(graph.sources, np.arange(graph.node_count)).tolist())
    ends = array("I", graph.targets.tolist())
    if probability is not None:
        return IndependentCascadeModel(starts, ends, activation_prob=probability, rng=1)
    shares = array("f", (1 / np.bincount(graph.targets)[graph.targets]).tolist())
    if thresholds:
        return LinearThresholdModel(starts, ends, influence=shares, rng=1)
    return IndependentCascadeModel(starts, ends, activation_probs=shares, rng=1)


def _peer_spread(model, seeds, runs):
    """The time and the spread by the faster of cynetdiff's two interfaces."""

    def run_by_run():
        model.set_seeds(seeds)
        total = 0
        for _ in range(runs):
            model.reset_model()
            model.advance_until_completion()
            total += model.get_num_activated_nodes()
        return total / runs

    return min(timed(run_by_run), timed(lambda: model.compute_marginal_gains(seeds, [], runs)[0]))


def _named(probability):
    return "1 / in-degree" if probability is None else f"p = {probability}"


def _race(name, graph, probability, runs, *, thresholds=False):
    seeds = np.argsort(-np.bincount(graph.sources), kind="stable")[:SEEDS]
    theirs, spread = _peer_spread(
        _peer_model(graph, probability, thresholds=thresholds), seeds.tolist(), runs
    )
    function, options = (
        (kgx.linear_threshold, {}) if thresholds else (kgx.independent_cascade, {"probability": probability})
    )
    ours, result = timed(
        lambda: function(graph, seeds=graph.keys.gather(seeds), runs=runs, **options), repeat=3
    )
    job = f"Linear threshold, {name}" if thresholds else f"Independent cascade, {name}, {_named(probability)}"
    quality = f"spread {result.summary['spread']:,.1f} against {spread:,.1f}, {runs:,} runs"
    return Comparison(job, "cynetdiff", ours, theirs, 12 if thresholds else 5, quality)


@benchmark
def simulations():
    for name, runs in (("nethept", 10_000), ("slashdot", 1000)):
        graph = read_pairs(name)
        for probability in (0.01, 0.1, None):
            yield _race(name, graph, probability, runs)
        yield _race(name, graph, None, runs // 2, thresholds=True)


def _peer_celf(model, node_count):
    """CELF in which each gain is measured within the runs of the seeds so far."""
    heap = [(-model.compute_marginal_gains([], [node], CELF_RUNS)[1], node, 0) for node in range(node_count)]
    heapq.heapify(heap)
    seeds = []
    while len(seeds) < SEEDS:
        _, node, measured_at = heapq.heappop(heap)
        if measured_at == len(seeds):
            seeds.append(node)
        else:
            heapq.heappush(
                heap, (-model.compute_marginal_gains(seeds, [node], CELF_RUNS)[1], node, len(seeds))
            )
    return seeds


def _influence_race(graph, probability):
    model = _peer_model(graph, probability)
    theirs, their_seeds = timed(lambda: _peer_celf(model, graph.node_count))
    ours, result = timed(lambda: kgx.influence(graph, k=SEEDS, probability=probability), repeat=3, warm=True)
    spreads = [
        kgx.independent_cascade(graph, seeds=seeds, probability=probability, runs=200_000, seed=7).summary[
            "spread"
        ]
        for seeds in (result.top(SEEDS), graph.keys.gather(their_seeds))
    ]
    quality = f"spread {spreads[0]:,.1f} against {spreads[1]:,.1f} ({spreads[0] / spreads[1] - 1:+.2%})"
    job = f"{SEEDS} most influential nodes, nethept, {_named(probability)}"
    return Comparison(job, "CELF on cynetdiff", ours, theirs, 100, quality)


@benchmark
def influence():
    graph = read_pairs("nethept")
    for probability in (None, 0.1):
        yield _influence_race(graph, probability)


@benchmark
def seed_quality():
    graph = read_pairs("nethept")
    for method in ("sampling", "spread", "pagerank", "degree"):
        spreads = [
            kgx.influence(graph, k=SEEDS, method=method, model=model, runs=10_000).summary["spread"]
            for model in ("independent-cascade", "linear-threshold")
        ]
        yield {
            "Method": f"`{method}`",
            "Independent cascade": f"{spreads[0]:,.0f}",
            "Linear threshold": f"{spreads[1]:,.0f}",
        }
