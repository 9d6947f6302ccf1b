"""Kernels that find and follow paths of one to three steps.

A path visits no node twice, and takes no step that fans out widely: what a hub joins is barely related, and
leaving hubs out bounds the work for each node.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import inlined, kernel
from kgx.curation.finding.facts import Links

Ints = NDArray[np.int32]
# Numbers of one width can share a list, and spare compiling a kernel again for another.
wide = cast(Callable[[int], int], np.int64)

NO_STEP = -1
WIDEST_STEP = 100
# A rule says nothing about a node from which it would visit more links than this.
MOST_VISITS = 1000
_SEEN_LINKS = 60
_PATHS_PER_PAIR = 2000


class Reach(NamedTuple):
    """Room for where one rule leads from one node: a row of `end` and `middles` for each path."""

    ends: Ints
    middles: Ints

    @classmethod
    def empty(cls) -> "Reach":
        size = MOST_VISITS + WIDEST_STEP
        return cls(np.empty(size, np.int32), np.empty((size, 2), np.int32))


@kernel
def span(starts: NDArray[np.int64], steps: Ints, node: int, step: int) -> tuple[int, int]:
    """Where the links that take this step from this node begin and end."""
    low, high = starts[node], starts[node + 1]
    stop = high
    while low < high:
        middle = (low + high) >> 1
        if steps[middle] < step:
            low = middle + 1
        else:
            high = middle
    if low == stop or steps[low] != step:
        return low, low
    high = low + 1
    while high < stop:
        middle = (high + stop) >> 1
        if steps[middle] == step:
            high = middle + 1
        else:
            stop = middle
    return low, high


@inlined
def stride(count: int, most: int) -> int:
    """The gap at which `most` of `count` things are spread over them all."""
    return max(1, (count + most - 1) // most)


@kernel
def follow(links: Links, node: int, first: int, second: int, third: int, reach: Reach) -> int:
    """Fill `reach` with the paths of these steps from a node, and count them."""
    starts, steps, ends = links
    found, middles = reach
    count = visits = 0
    low, high = span(starts, steps, node, first)
    if high - low > WIDEST_STEP:
        return 0
    for i in range(low, high):
        a = ends[i]
        if a == node:
            continue
        if second == NO_STEP:
            found[count] = a
            count += 1
            continue
        a_low, a_high = span(starts, steps, a, second)
        if a_high - a_low > WIDEST_STEP:
            continue
        for j in range(a_low, a_high):
            b = ends[j]
            visits += 1
            if visits > MOST_VISITS:
                return 0
            if b == node or b == a:  # noqa: SIM109 - numba is slow to search a tuple.
                continue
            if third == NO_STEP:
                found[count], middles[count, 0] = b, a
                count += 1
                continue
            b_low, b_high = span(starts, steps, b, third)
            if b_high - b_low > WIDEST_STEP:
                continue
            visits += b_high - b_low
            for k in range(b_low, b_high):
                if ends[k] != node and ends[k] != a and ends[k] != b:
                    found[count], middles[count, 0], middles[count, 1] = ends[k], a, b
                    count += 1
    return count


@kernel
def connecting_paths(links: Links, nodes: Ints, answers: Ints) -> Ints:
    """Rows of a pair's number, three steps and how widely they fan out, for a sample of each pair's paths."""
    starts, steps, ends = links
    found = np.empty((len(nodes) * _PATHS_PER_PAIR, 5), np.int32)
    count = 0
    # A chain through the answer's links that end at each node, as places after the answer's first, plus one.
    last_link = np.zeros(len(starts), np.int32)
    for pair in range(len(nodes)):
        node, answer, most = wide(nodes[pair]), wide(answers[pair]), count + _PATHS_PER_PAIR
        base = starts[answer] - 1
        earlier = np.empty(starts[answer + 1] - base, np.int32)
        for place in range(1, len(earlier)):
            earlier[place], last_link[ends[base + place]] = last_link[ends[base + place]], place
        # The node and what it reaches in one or two steps, each with those steps and their fan-out.
        near = [(node, NO_STEP, NO_STEP, 1)]
        for at in range(_SEEN_LINKS + 1):
            if at == len(near) or near[at][2] != NO_STEP:
                break
            a, first, _, width = near[at]
            for i in range(starts[a], starts[a + 1], stride(starts[a + 1] - starts[a], _SEEN_LINKS)):
                b, step = wide(ends[i]), wide(steps[i])
                if b in (node, answer, a) or (at > 0 and last_link[b] == 0):
                    continue
                low, high = span(starts, steps, a, step)
                if high - low <= WIDEST_STEP:
                    near.append(
                        (b, step, NO_STEP, high - low) if at == 0 else (b, first, step, width * (high - low))
                    )
        for b, first, second, width in near:
            place = last_link[b]
            while place and count < most:
                step = steps[base + place] ^ 1
                low, high = span(starts, steps, b, step)
                if high - low <= WIDEST_STEP:
                    row = found[count]
                    row[0], row[1], row[2], row[3], row[4] = (
                        pair,
                        first,
                        second,
                        NO_STEP,
                        width * (high - low),
                    )
                    row[1 if first == NO_STEP else 2 if second == NO_STEP else 3] = step
                    count += 1
                place = earlier[place]
        for place in range(1, len(earlier)):
            last_link[ends[base + place]] = 0
    return found[:count]


@kernel
def count_cases(links: Links, step: int, nodes: Ints, bodies: Ints, enough: int, reach: Reach) -> Ints:
    """For each body, the pairs that the step joins too, all pairs that it joins, and the nodes that were asked.

    A body is asked from one node after another, until it has joined `enough` pairs.
    """
    starts, steps, ends = links
    counts = np.zeros((len(bodies), 3), np.int32)
    answered_for, seen_in = np.zeros(len(starts), np.int32), np.zeros(len(starts), np.int32)
    turn = 0
    for node in nodes:
        low, high = span(starts, steps, node, step)
        for i in range(low, high):
            answered_for[ends[i]] = node + 1
        for rule in range(len(bodies)):
            if counts[rule, 1] >= enough:
                continue
            turn += 1
            counts[rule, 2] += 1
            for path in range(follow(links, node, bodies[rule, 0], bodies[rule, 1], bodies[rule, 2], reach)):
                end = reach.ends[path]
                if seen_in[end] != turn:
                    seen_in[end] = turn
                    counts[rule, 0] += answered_for[end] == node + 1
                    counts[rule, 1] += 1
    return counts
