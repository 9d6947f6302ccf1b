"""Chooses seeds that lie in many reverse-reachable samples, drawing more until they are provably good."""

import math

import numpy as np

from kgx.algorithms.cascades.reverse import Sampler, Samples
from kgx.algorithms.compiled import kernel
from kgx.algorithms.views import Floats, Integers, Nodes
from kgx.core.progress import task

# The guarantee alone is met so early that seeds lose several percent of their spread. So sampling also goes on
# until each seed has this many samples to itself, on average, unless the samples grow too large.
SAMPLES_PER_SEED = 600
AMPLE_MEMBERS = 20_000_000
MOST_MEMBERS = 150_000_000
FIRST_SAMPLES = 4096
MOST_ROUNDS = 24


def seeds_by_sampling(sampler: Sampler, count: int, epsilon: float) -> tuple[Nodes, Floats, dict[str, float]]:
    """The seeds, what each adds to the spread, and figures.

    With chance 1 - 1 / nodes, the seeds reach the share `guarantee` of the best spread. The bounds are those
    of OPIM-C (Tang et al., 2018). But all samples choose the seeds, as in IMM, so the lower bound is made to
    hold for every set of seeds at once.
    """
    size = sampler.links.node_count
    surprise = math.log(2 * MOST_ROUNDS * size)
    any_seeds = surprise + math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(size - count + 1)
    parts: list[Samples] = []
    drawn, wanted = 0, int(min(FIRST_SAMPLES, AMPLE_MEMBERS / sampler.mean_size)) + 1
    with task("Sampling cascades") as bar:
        for _ in range(MOST_ROUNDS):
            parts += sampler.draw(drawn, wanted)
            sizes, members = (np.concatenate(each) for each in zip(*parts, strict=True))
            parts, drawn = [(sizes, members)], wanted
            bar.note(f"{drawn:,} samples")
            starts = np.zeros(drawn + 1, np.uint32)
            sizes.cumsum(out=starts[1:])
            seeds, gains, most = _greedy_cover(starts, members, size, count)

            covered = int(gains.sum())
            least = (math.sqrt(covered + 2 * any_seeds / 9) - math.sqrt(any_seeds / 2)) ** 2 - any_seeds / 18
            most = (math.sqrt(most + surprise / 2) + math.sqrt(surprise / 2)) ** 2
            guarantee = max(least, 0) / most
            shortfall = min(SAMPLES_PER_SEED * count / covered, AMPLE_MEMBERS / len(members))
            if (guarantee >= 1 - 1 / math.e - epsilon and shortfall <= 1) or len(members) > MOST_MEMBERS / 2:
                break
            growth = max(1.15 * shortfall, 1.5) if shortfall < 16 else 8
            wanted = math.ceil(drawn * min(growth, MOST_MEMBERS / len(members)))
    return seeds, gains * size / drawn, {"samples": drawn, "guarantee": guarantee}


def _greedy_cover(starts: Nodes, members: Nodes, size: int, count: int) -> tuple[Nodes, Integers, float]:
    """The seeds, the further samples that each covers, and a bound on what any seeds could cover."""
    gains, firsts, samples = _samples_by_node(starts, members, size)
    is_covered = np.zeros(len(starts) - 1, bool)
    seeds, added, most = np.empty(count, np.uint32), np.zeros(count, np.int64), math.inf
    for place in range(count):
        if place % (count // 4 + 1) == 0:
            most = min(most, added.sum() + np.partition(np.maximum(gains, 0), -count)[-count:].sum())
        seeds[place] = node = gains.argmax()
        added[place] = gains[node]
        _cover(starts, members, samples[firsts[node] : firsts[node + 1]], is_covered, gains)
        gains[node] = -1
    return seeds, added, min(most, added.sum() / (1 - 1 / math.e))


@kernel
def _samples_by_node(starts: Nodes, members: Nodes, size: int) -> tuple[Integers, Integers, Nodes]:
    counts, firsts = np.zeros(size, np.int32), np.zeros(size + 2, np.int64)
    for place in range(starts[-1]):
        counts[members[place]] += 1
    for node in range(size):
        firsts[node + 2] = firsts[node + 1] + counts[node]
    samples = np.empty(starts[-1], np.uint32)
    for sample in range(len(starts) - 1):
        for place in range(starts[sample], starts[sample + 1]):
            samples[firsts[members[place] + 1]] = sample
            firsts[members[place] + 1] += 1
    return counts, firsts, samples


@kernel
def _cover(starts: Nodes, members: Nodes, samples: Nodes, is_covered: np.ndarray, gains: Integers) -> None:
    for sample in samples:
        if not is_covered[sample]:
            is_covered[sample] = True
            for place in range(starts[sample], starts[sample + 1]):
                gains[members[place]] -= 1
