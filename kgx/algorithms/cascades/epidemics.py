"""The SIS and SIR epidemics, in discrete steps."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from kgx.algorithms.cascades.arcs import Arcs, fire, links_of
from kgx.algorithms.cascades.simulation import Counts, Simulation, cascade_result, tally_runs
from kgx.algorithms.compiled import kernel, next_uniform, stream
from kgx.algorithms.limits import cache_slowdown, check_time
from kgx.algorithms.views import Nodes, seed_rows
from kgx.core.graph import Graph
from kgx.core.options import Bounds, Count, Probability
from kgx.core.parallel import core_count
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

Steps = Annotated[int, Bounds(1, 1_000_000)]

NEVER_INFECTED, SUSCEPTIBLE, INFECTED, IMMUNE = range(4)
SECONDS_PER_TRY = 6e-9


@dataclass(frozen=True)
class Epidemic(Simulation):
    """How a disease passes.

    Attributes:
        probability: The chance in each step that an infected node infects an out-neighbour: a number, or the
            relationship property that holds it. By default 1 / in-degree of the target, or with weights the
            relationship's share of the weight into it.
        recovery: The chance that a node recovers at the end of a step in which it was infectious.
    """

    probability: Probability | str | None = None
    recovery: Probability = 0.5
    runs: Count = 100


@algorithm
def sir(graph: Graph, *, epidemic: Epidemic = Epidemic(), steps: Steps = 1000) -> NodeValues:
    """Simulate an epidemic after which a node is immune.

    A node's `score` is its chance of ever being infected, and `spread` the mean number of those nodes.
    Follows direction. Each of several parallel relationships gets its own try.

    Args:
        steps: Stop after this many steps, if some nodes are still infected.
    """
    return _epidemic(graph, epidemic, steps, IMMUNE)


@algorithm
def sis(graph: Graph, *, epidemic: Epidemic = Epidemic(), steps: Steps = 50) -> NodeValues:
    """Simulate an epidemic that a node can catch again once it has recovered.

    A node's `score` is its chance of ever being infected, and `spread` the mean number of those nodes.
    Follows direction. Each of several parallel relationships gets its own try.

    Args:
        steps: Stop after this many steps, if some nodes are still infected.
    """
    return _epidemic(graph, epidemic, steps, SUSCEPTIBLE)


def _epidemic(graph: Graph, epidemic: Epidemic, steps: int, after: int) -> NodeValues:
    seeds, arcs = seed_rows(graph, epidemic.seeds), links_of(graph, epidemic.probability).arcs()

    def simulate(first: int, last: int) -> tuple[Counts, Counts, Counts]:
        return _simulate(arcs, seeds, epidemic.recovery, after, steps, first, last, epidemic.seed)

    # The first run shows for how many steps nodes are infected, and so what the others will cost.
    infectious_steps = int(simulate(0, 1)[2][0].cumsum().sum())
    tries = infectious_steps * (4 + len(arcs.ends) / graph.node_count)
    seconds = SECONDS_PER_TRY * cache_slowdown(graph.node_count) * tries * epidemic.runs / core_count()
    check_time("The simulation", seconds, "Lower runs or steps.")
    tally = tally_runs(simulate, epidemic.runs, work_per_run=3 * max(tries, len(arcs.ends)))
    title = "SIR epidemic" if after == IMMUNE else "SIS epidemic"
    result = cascade_result(graph, tally, title, ("infected", "reached"))
    infected = tally.changes[0].cumsum() / epidemic.runs
    result.summary |= {
        "peak": float(infected.max()),
        "peak_step": int(infected.argmax()),
        "infected_at_end": float(infected[-1]),
    }
    return result


@kernel
def _simulate(
    arcs: Arcs, seeds: Nodes, recovery: float, after: int, most_steps: int, first: int, last: int, seed: int
) -> tuple[Counts, Counts, Counts]:
    size = len(arcs.highest)
    reached, sizes = np.zeros(size, np.int64), np.zeros(last - first, np.int64)
    changes, steps = np.zeros((2, most_steps + 1), np.int64), 0
    states, hits = np.zeros(size, np.uint8), np.empty(arcs.widest, np.uint32)
    infected, ever = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    for run in range(first, last):
        state, step, count, ever_count = stream(seed, run), 0, len(seeds), len(seeds)
        for place in range(count):
            infected[place], ever[place], states[seeds[place]] = seeds[place], seeds[place], INFECTED
        changes[0, 0] += count
        changes[1, 0] += count
        while count and step < most_steps:
            step, infectious, ever_before = step + 1, count, ever_count
            for place in range(infectious):
                state, hit_count = fire(arcs, infected[place], state, hits)
                for hit in range(hit_count):
                    node = infected[np.uint32(count)] = ever[np.uint32(ever_count)] = hits[hit]
                    count += states[node] < INFECTED
                    ever_count += states[node] == NEVER_INFECTED
                    states[node] = max(states[node], INFECTED)
            kept = 0
            for place in range(count):
                state, uniform = next_uniform(state)
                recovers = (place < infectious) & (uniform < recovery)
                node = infected[np.uint32(kept)] = infected[place]
                states[node] = after if recovers else INFECTED
                kept += not recovers
            count = kept
            changes[0, step] += count - infectious
            changes[1, step] += ever_count - ever_before
        sizes[run - first], steps = ever_count, max(steps, step)
        for place in range(ever_count):
            reached[ever[place]] += 1
            states[ever[place]] = NEVER_INFECTED
    return reached, sizes, changes[:, : steps + 1]
