"""The independent cascade model, 64 runs at a time: bit i of a node's word is its state in run i."""

import numpy as np

from kgx.algorithms.cascades.arcs import CERTAIN, JUMP_COST, Arcs, fire, links_of
from kgx.algorithms.cascades.simulation import Counts, Simulation, Tally, cascade_result, tally_runs
from kgx.algorithms.compiled import (
    ONE,
    ZERO,
    count_bits,
    inlined,
    internal,
    kernel,
    lowest_bit,
    next_word,
    signed,
    stream,
)
from kgx.algorithms.views import Nodes, seed_rows
from kgx.core.graph import Graph
from kgx.core.options import Probability
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

LANES = 64
# Trying an arc for all runs at once costs as much as trying it for this many, one by one.
MASK_COST = 8.0


@algorithm
def independent_cascade(
    graph: Graph, *, probability: Probability | str | None = None, simulation: Simulation = Simulation()
) -> NodeValues:
    """Simulate a cascade in which each newly active node gets one try at each out-neighbour.

    A node's `score` is its chance of being reached, and `spread` the mean number of nodes reached, seeds
    included. Follows direction. Each of several parallel relationships gets its own try.

    Args:
        probability: The chance that a try succeeds: a number, or the relationship property that holds it. By
            default 1 / in-degree of the target, or with weights the relationship's share of the weight into
            it.

    >>> chain = Graph.from_pairs([("a", "b"), ("b", "c"), ("d", "a")])
    >>> independent_cascade(chain, seeds=["a"], probability=1).summary["spread"]
    3.0
    """
    seeds = seed_rows(graph, simulation.seeds)
    tally = tally_cascades(links_of(graph, probability).arcs(), seeds, simulation.runs, simulation.seed)
    return cascade_result(graph, tally, "Independent cascade")


def tally_cascades(arcs: Arcs, seeds: Nodes, runs: int, seed: int) -> Tally:
    return tally_runs(
        lambda first, last: simulate_cascades(arcs, seeds, first, last, seed),
        runs,
        work_per_run=len(arcs.ends),
        together=LANES,
    )


@internal
def _draw_mask(lanes: np.uint64, chance: int, state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Keep each bit with the given chance, by comparing a random number per bit with it, digit by digit."""
    if chance >= CERTAIN:
        return state, lanes
    kept, digits = ZERO, np.uint64(chance) << np.uint64(33)
    while lanes and digits:
        # Four digits between checks, since a mispredicted branch costs more than a wasted word.
        for _ in range(4):
            state, word = next_word(state)
            kept |= lanes & word & (ZERO - (digits >> np.uint64(63)))
            lanes &= ~word
            digits <<= ONE
    return state, kept


@inlined
def _activate(node: int, lanes: np.uint64, words: np.ndarray, queue: Nodes, queued: int) -> int:
    """Make a node active in these runs, and queue it if that is its first news in this step."""
    fresh = lanes & ~words[node, 0]
    queue[np.uint32(queued)] = node
    queued += signed((fresh != ZERO) & (words[node, 1] == ZERO))
    words[node, 0] |= fresh
    words[node, 1] |= fresh
    return queued


@kernel
def simulate_cascades(
    arcs: Arcs, seeds: Nodes, first: int, last: int, seed: int
) -> tuple[Counts, Counts, Counts]:
    node_count = len(arcs.highest)
    reached, sizes = np.zeros(node_count, np.int64), np.zeros(last - first, np.int64)
    changes, steps = np.zeros((1, node_count + 1), np.int64), 0
    # For each node, the runs in which it is active, and those in which it became so in this step.
    words = np.zeros((node_count, 2), np.uint64)
    queue, frontier = np.empty(node_count + 1, np.uint32), np.empty(node_count + 1, np.uint32)
    frontier_lanes, touched = np.empty(node_count, np.uint64), np.empty(node_count + 1, np.uint32)
    hits = np.empty(arcs.widest, np.uint32)

    for batch in range(first, last, LANES):
        state, all_lanes = stream(seed, batch), ~ZERO >> np.uint64(LANES - min(LANES, last - batch))
        queued = touched_count = step = 0
        for node in seeds:
            queued = _activate(node, all_lanes, words, queue, queued)
        while queued:
            frontier, queue, size, queued = queue, frontier, queued, 0
            for place in range(size):
                node = frontier[place]
                frontier_lanes[place] = words[node, 1]
                touched[touched_count] = node
                touched_count += words[node, 0] == words[node, 1]
                words[node, 1] = ZERO
            for place in range(size):
                node, lanes = frontier[place], frontier_lanes[place]
                count = count_bits(lanes)
                changes[0, step] += count
                share = 1.0 if arcs.jumps[node] == 0 else JUMP_COST * arcs.highest[node] / CERTAIN
                if count * share > MASK_COST:
                    for arc in range(arcs.starts[node], arcs.starts[node + 1]):
                        end = arcs.ends[arc]
                        state, fired = _draw_mask(lanes & ~words[end, 0], arcs.chances[arc], state)
                        queued = _activate(end, fired, words, queue, queued)
                elif arcs.highest[node]:
                    while lanes:
                        lane = lanes & (ZERO - lanes)
                        lanes ^= lane
                        state, hit_count = fire(arcs, node, state, hits)
                        for hit in range(hit_count):
                            queued = _activate(hits[hit], lane, words, queue, queued)
            step += 1
        steps = max(steps, step)
        for place in range(touched_count):
            node = touched[place]
            lanes, words[node, 0] = words[node, 0], ZERO
            reached[node] += count_bits(lanes)
            while lanes:
                sizes[batch - first + np.int64(lowest_bit(lanes))] += 1
                lanes &= lanes - ONE
    return reached, sizes, changes[:, :steps]
