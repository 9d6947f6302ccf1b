"""Fits BigCLAM's strengths by projected gradient ascent, a node at a time."""

import math

import numpy as np

from kgx.algorithms.communities.levels import Level, cut_weights
from kgx.algorithms.compiled import inlined, internal, kernel
from kgx.algorithms.views import Floats, Nodes, ratio
from kgx.core.parallel import spans
from kgx.core.progress import task

LEAST_IMPROVEMENT = 1e-4
STRONGEST = 10.0
STEP_TRIALS = 8
WORK_PER_CALL = 20_000_000


def fit_affiliations(
    level: Level, groups: Nodes, count: int, density: float, iterations: int
) -> tuple[Floats, float]:
    """The (nodes, count) strengths and their log-likelihood, starting from a partition."""
    size = len(groups)
    inner = np.diff(level.starts) - cut_weights(level._replace(weights=np.ones(len(level.ends))), groups)
    strengths = np.zeros((size, count))
    strengths[np.arange(size), groups] = ratio(inner, np.sqrt(np.bincount(groups, inner))[groups], 0)
    # Any two nodes are linked with a small chance, or a link between groups would be impossible.
    background = density / 10
    nodes_per_call = max(1, WORK_PER_CALL * size // ((len(level.ends) + size + 1) * (count + 20)))
    last = -np.inf
    with task("Fitting memberships", iterations) as bar:
        for _ in range(iterations):
            totals = strengths.sum(axis=0)
            gain = sum(
                _ascend(level, strengths, totals, background, *span) for span in spans(size, nodes_per_call)
            )
            last = _likelihood(level, strengths, totals, background) if last == -np.inf else last + gain
            bar.advance()
            if gain <= LEAST_IMPROVEMENT * abs(last):
                break
    return strengths, float(last)


@inlined
def _product(first: Floats, strengths: Floats, node: int) -> float:
    product = 0.0
    for group in range(len(first)):
        product += first[group] * strengths[node, group]
    return product


@internal
def _fit_of(
    level: Level, node: int, own: Floats, strengths: Floats, totals: Floats, background: float
) -> float:
    """The log-likelihood of a node's links and of its missing links, if its strengths were `own`."""
    fit = 0.0
    for group in range(len(own)):
        fit -= own[group] * (totals[group] - strengths[node, group])
    for entry in range(level.starts[node], level.starts[node + 1]):
        product = _product(own, strengths, level.ends[entry])
        fit += math.log(1 - math.exp(-product - background)) + product
    return fit


@kernel
def _likelihood(level: Level, strengths: Floats, totals: Floats, background: float) -> float:
    total = 0.0
    for node in range(len(strengths)):
        total += _fit_of(level, node, strengths[node], strengths, totals, background)
    return total / 2


@kernel
def _ascend(
    level: Level, strengths: Floats, totals: Floats, background: float, first: int, last: int
) -> float:
    """Improve the strengths of some nodes, and return the gain in log-likelihood."""
    count, gain = len(totals), 0.0
    pull, trial = np.empty(count, np.float64), np.empty(count, np.float64)
    for node in range(first, last):
        own = strengths[node]
        for group in range(count):
            pull[group] = 0
        for entry in range(level.starts[node], level.starts[node + 1]):
            other = level.ends[entry]
            factor = 1 / (1 - math.exp(-_product(own, strengths, other) - background))
            for group in range(count):
                pull[group] += factor * strengths[other, group]
        before, step = _fit_of(level, node, own, strengths, totals, background), 1.0
        for _ in range(STEP_TRIALS):
            for group in range(count):
                # The gradient is pull - push. Scaled so, a full step goes nearly to the best strength.
                push = totals[group] - own[group] + 1e-12
                scale = max(own[group] / push, 1 / (pull[group] + push) * math.sqrt(background))
                trial[group] = min(max(own[group] + step * scale * (pull[group] - push), 0.0), STRONGEST)
            after = _fit_of(level, node, trial, strengths, totals, background)
            if after >= before:
                gain += after - before
                for group in range(count):
                    totals[group] += trial[group] - own[group]
                    own[group] = trial[group]
                break
            step /= 3
    return gain
