"""The linear threshold model, and the coordination game that is a case of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgx.algorithms.cascades.arcs import Links, links_of, number_or_property
from kgx.algorithms.cascades.simulation import Counts, Simulation, Tally, cascade_result, tally_runs
from kgx.algorithms.compiled import kernel, signed, stream, uniform_at
from kgx.algorithms.views import Floats, Nodes, seed_rows
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import Positive, Probability
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

# So that three shares of a third reach a threshold of 1.
ROUNDING = 1e-9


class Influences(NamedTuple):
    """The links from each node with their shares, and each node's threshold unless those are random."""

    starts: Nodes
    ends: Nodes
    shares: Floats
    thresholds: Floats


@algorithm
def linear_threshold(
    graph: Graph,
    *,
    threshold: Probability | str | None = None,
    share: Probability | str | None = None,
    simulation: Simulation = Simulation(),
) -> NodeValues:
    """Simulate a cascade in which a node turns active once its active in-neighbours reach its threshold.

    A node's `score` is its chance of being reached, and `spread` the mean number of nodes reached, seeds
    included. Follows direction; parallel relationships add up. Even at threshold 0 a node needs one active
    in-neighbour.

    Args:
        threshold: One number, or the node property that holds it; one run then tells all. By default each run
            draws thresholds uniformly from 0 to 1.
        share: What a relationship adds towards its target's threshold: a number, or the relationship property
            that holds it. By default 1 / in-degree of the target, or with weights its share of the weight
            into it.
    """
    seeds, links = seed_rows(graph, simulation.seeds), links_of(graph, share, "share")
    if threshold is None:
        tally = tally_thresholds(random_influences(links), seeds, simulation.runs, simulation.seed)
    else:
        thresholds = number_or_property(graph, threshold, "threshold", "nodes") - ROUNDING
        tally = tally_thresholds(Influences(*links.grouped(), thresholds), seeds, 1, 0)
    result = cascade_result(graph, tally, "Linear threshold cascade")
    if threshold is not None:
        result.summary["standard_error"] = 0.0
    return result


@algorithm
def coordination_game(
    graph: Graph, *, seeds: Sequence[str] = (), new_payoff: Positive = 2.0, old_payoff: Positive = 1.0
) -> NodeValues:
    """Find who adopts a new behaviour when each node does what pays most with its neighbours (Morris, 2000).

    It is the linear threshold model with the threshold old / (new + old). The `score` is 1 for a node that
    switches, as it also does when both pay the same. Follows direction and weights.

    Args:
        seeds: The key or name of a node that has the new behaviour from the start.
        new_payoff: What a node gains from a neighbour when both have the new behaviour.
        old_payoff: What it gains when both have the old one.
    """
    threshold = old_payoff / (new_payoff + old_payoff)
    result = linear_threshold(graph, seeds=seeds, threshold=threshold)
    result.summary["threshold"] = threshold
    return result


def random_influences(links: Links) -> Influences:
    return Influences(*links.grouped(), np.empty(0))


def check_shares(graph: Graph, links: Links) -> None:
    """Reverse samples stand for the model only where the shares into each node are chances."""
    totals = np.bincount(links.targets, links.values, graph.node_count)
    if totals.max(initial=0) > 1 + 1e-3:
        raise KgxError(
            f"The shares into {graph.keys[int(totals.argmax())]!r} add up to {totals.max():.3g}, and sampling "
            "needs at most 1. Leave out probability, to have weights scaled, or use the method celf."
        )


def tally_thresholds(influences: Influences, seeds: Nodes, runs: int, seed: int) -> Tally:
    return tally_runs(
        lambda first, last: simulate_thresholds(influences, seeds, first, last, seed),
        runs,
        work_per_run=len(influences.ends),
    )


@kernel
def simulate_thresholds(
    influences: Influences, seeds: Nodes, first: int, last: int, seed: int
) -> tuple[Counts, Counts, Counts]:
    starts, ends, shares, fixed = influences
    size = len(starts) - 1
    reached, sizes = np.zeros(size, np.int64), np.zeros(last - first, np.int64)
    changes, steps = np.zeros((1, size + 1), np.int64), 0
    # An active node has received minus infinity, so it never reaches its threshold again.
    received, queue = np.zeros(size, np.float64), np.empty(size + 1, np.uint32)
    for run in range(first, last):
        state, queued = stream(seed, run), len(seeds)
        for place in range(queued):
            queue[place], received[seeds[place]] = seeds[place], -np.inf
        place = step = touched = 0
        while place < queued:
            changes[0, step] += queued - place
            step, level_end = step + 1, queued
            while place < level_end:
                node = queue[place]
                place += 1
                reached[node] += 1
                touched += signed(starts[node + 1] - starts[node])
                for arc in range(starts[node], starts[node + 1]):
                    end = ends[arc]
                    total = received[end] + shares[arc]
                    # A random threshold is a hash of the run and the node, so it need not be stored.
                    threshold = fixed[end] if len(fixed) else uniform_at(state, end)
                    active = total >= threshold
                    queue[np.uint32(queued)] = end
                    queued += active
                    received[end] = -np.inf if active else total
        sizes[run - first], steps = queued, max(steps, step)
        if touched > size // 16:
            for node in range(size):
                received[node] = 0
        else:
            for place in range(queued):
                received[queue[place]] = 0
                for arc in range(starts[queue[place]], starts[queue[place] + 1]):
                    received[ends[arc]] = 0
    return reached, sizes, changes[:, :steps]
