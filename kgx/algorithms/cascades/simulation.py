"""Runs a cascade many times, and sums up what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.algorithms.views import figure
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Seed
from kgx.core.parallel import core_count, map_pieces, spans
from kgx.core.progress import task
from kgx.core.results import Chart, NodeValues

Counts = NDArray[np.int64]

# The most arcs that one call of a kernel may try, so that Ctrl-C is answered soon.
ARCS_PER_CALL = 400_000_000


@dataclass(frozen=True)
class Simulation:
    """Where a cascade starts and how often it is run.

    Attributes:
        seeds: The key or name of a node that is active at the start.
        runs: How many cascades to simulate.
    """

    seeds: Sequence[str] = ()
    runs: Count = 1000
    seed: Seed = DEFAULT_SEED


class Tally(NamedTuple):
    """Whole-number counts over some runs, whose sums do not depend on how runs were shared among cores.

    Attributes:
        reached: For each node, the runs that reached it.
        sizes: For each run, the nodes that it reached.
        changes: (curves, steps): by how much each curve moved in each step, over all runs.
    """

    reached: Counts
    sizes: Counts
    changes: Counts


Simulate = Callable[[int, int], tuple[Counts, Counts, Counts]]


def tally_runs(simulate: Simulate, runs: int, *, work_per_run: float, together: int = 1) -> Tally:
    """Share runs among cores. In `simulate(first, last)`, `first` is a multiple of `together`."""
    share = min(ARCS_PER_CALL / max(work_per_run, 1), runs / (2 * core_count()))
    pieces = spans(runs, together * max(1, int(np.ceil(share / together))))
    reached, sizes, changes = np.zeros(1, np.int64), [], np.zeros((1, 0), np.int64)
    with task("Simulating cascades", runs) as bar:
        for part in map_pieces("cascades", lambda span: Tally(*simulate(*span)), pieces):
            reached = reached + part.reached
            sizes.append(part.sizes)
            steps = max(changes.shape[1], part.changes.shape[1])
            changes = _padded(changes, steps) + _padded(part.changes, steps)
            bar.advance(len(part.sizes))
    return Tally(reached, np.concatenate(sizes), changes)


def _padded(changes: Counts, steps: int) -> Counts:
    return np.pad(changes, ((0, 0), (0, steps - changes.shape[1])))


def spread_figures(sizes: Counts) -> dict[str, float | None]:
    error = sizes.std(ddof=1) / np.sqrt(len(sizes)) if len(sizes) > 1 else None
    return {"spread": float(sizes.mean()), "standard_error": figure(error)}


def cascade_result(
    graph: Graph, tally: Tally, title: str, curves: Sequence[str] = ("reached",)
) -> NodeValues:
    """Each node's chance of being reached as its `score`, the mean spread, and the curves over time."""
    runs = len(tally.sizes)
    means = tally.changes.cumsum(axis=1) / runs
    steps = np.arange(means.shape[1])
    table = pl.concat(
        pl.DataFrame({"step": steps, "nodes": mean, "state": [name] * len(steps)})
        for name, mean in zip(curves, means, strict=True)
    )
    return NodeValues(
        graph,
        tally.reached / runs,
        summary={**spread_figures(tally.sizes), "runs": runs, "steps": len(steps) - 1},
        charts=[Chart(title, table, "step", "nodes", series="state")],
    )
