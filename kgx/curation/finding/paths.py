"""Kernels that find and follow paths of one to three steps.

A path visits no node twice, and takes no step that fans out widely: what a hub joins is barely related, and
leaving hubs out bounds the work for each node.

A kernel is compiled again for each width of number and each constant that it is given, so arguments are made `signed`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import signed
from kgx.curation.finding.facts import Links
from kgx.models.kge.kernels import inlined, kernel

Ints = NDArray[np.int32]

NO_STEP = -1
WIDEST_STEP = 100
# A rule says nothing about a node from which it would visit more links than this.
MOST_VISITS = 1000
_TOO_FAR, _MOST_TOO_FAR = -1, 200
_SEEN_LINKS = 60
_PATHS_PER_PAIR = 2000


class Reach(NamedTuple):
    """Room for where one rule leads from one node: a row of `ends` and `middles` for each path."""

    ends: Ints
    middles: Ints

    @classmethod
    def empty(cls) -> "Reach":
        size = MOST_VISITS + WIDEST_STEP
        return cls(np.empty(size, np.int32), np.empty((size, 2), np.int32))


@inlined
def span(links: Links, node: int, step: int) -> tuple[int, int]:
    """Where the links that take this step from this node begin and end."""
    run, count = links.first_runs[node], links.first_runs[node + 1] - links.first_runs[node]
    # A search by halves, in a form that compiles without branches.
    while count > 1:
        half = count >> 1
        run += half * (links.run_steps[run + half] <= step)
        count -= half
    is_taken = count > 0 and links.run_steps[run] == step
    return links.run_starts[run], links.run_starts[run + is_taken]


@inlined
def stride(count: int, most: int) -> int:
    """The gap at which `most` of `count` things are spread over them all."""
    return (count - 1) // most + 1 if count else 1


@kernel
def follow(links: Links, node: int, body: Ints, reach: Reach) -> int:
    """Fill `reach` with the paths of a body's steps from a node, and count them, or return _TOO_FAR."""
    ends, (found, middles) = links.ends, reach
    first, second, third = signed(body[0]), signed(body[1]), signed(body[2])
    count = visits = 0
    low, high = span(links, node, first)
    if high - low > WIDEST_STEP:
        return 0
    for i in range(low, high):
        a = signed(ends[i])
        if a == node:
            continue
        if second == NO_STEP:
            found[count] = a
            count += 1
            continue
        a_low, a_high = span(links, a, second)
        if a_high - a_low > WIDEST_STEP:
            continue
        for j in range(a_low, a_high):
            b = signed(ends[j])
            visits += 1
            if visits > MOST_VISITS:
                return _TOO_FAR
            if b == node or b == a:  # noqa: SIM109 - numba is slow to search a tuple.
                continue
            if third == NO_STEP:
                found[count], middles[count, 0] = b, a
                count += 1
                continue
            b_low, b_high = span(links, b, third)
            if b_high - b_low > WIDEST_STEP:
                continue
            visits += b_high - b_low
            for k in range(b_low, b_high):
                if ends[k] != node and ends[k] != a and ends[k] != b:
                    found[count], middles[count, 0], middles[count, 1] = ends[k], a, b
                    count += 1
    return count


def connecting_paths(links: Links, nodes: Ints, answers: Ints) -> Ints:
    """Rows of three steps and how widely they fan out, for a sample of the paths from each node to its answer."""
    last_link = np.zeros(len(links.starts), np.int32)
    near = np.empty(((_SEEN_LINKS + 1) ** 2, 4), np.int32)
    found, count = np.empty((len(nodes) * _PATHS_PER_PAIR, 4), np.int32), 0
    for node, answer in zip(nodes.tolist(), answers.tolist(), strict=True):
        earlier = np.empty(links.starts[answer + 1] - links.starts[answer] + 1, np.int32)
        count += _connect(links, node, answer, last_link, earlier, near, found[count:])
    return found[:count]


@kernel
def _connect(
    links: Links, node: int, answer: int, last_link: Ints, earlier: Ints, near: Ints, found: Ints
) -> int:
    """Write one pair's paths to `found`, and count them. The other arrays are room."""
    starts, steps, ends = links.starts, links.steps, links.ends
    # A chain through the answer's links that end at each node, as places after the answer's first, plus one.
    base = starts[answer] - 1
    for place in range(1, len(earlier)):
        earlier[place], last_link[ends[base + place]] = last_link[ends[base + place]], place
    # The node and what it reaches in one or two steps, each with those steps and their fan-out.
    near[0, 0], near[0, 1], near[0, 2], near[0, 3] = node, NO_STEP, NO_STEP, 1
    at, reached, count = 0, 1, 0
    while at < reached:
        a, first, second, width = signed(near[at, 0]), near[at, 1], near[at, 2], near[at, 3]
        taken = (first != NO_STEP) + (second != NO_STEP)
        if taken < 2:
            for i in range(starts[a], starts[a + 1], stride(starts[a + 1] - starts[a], signed(_SEEN_LINKS))):
                b = ends[i]
                if b != node and b != answer and b != a and (taken == 0 or last_link[b] > 0):
                    low, high = span(links, a, signed(steps[i]))
                    near[reached, 0], near[reached, 3] = b, width * (high - low)
                    near[reached, 1], near[reached, 2] = first, NO_STEP
                    near[reached, 1 + taken] = steps[i]
                    reached += high - low <= WIDEST_STEP
        place = last_link[a]
        while place > 0 and count < _PATHS_PER_PAIR:
            step = signed(steps[base + place]) ^ 1
            low, high = span(links, a, step)
            found[count, 0], found[count, 1], found[count, 2] = first, second, NO_STEP
            found[count, taken], found[count, 3] = step, width * (high - low)
            count += high - low <= WIDEST_STEP
            place = earlier[place]
        at += 1
    for place in range(1, len(earlier)):
        last_link[ends[base + place]] = 0
    return count


def count_cases(links: Links, step: int, nodes: Ints, bodies: Ints, enough: int) -> Ints:
    """For each body, the pairs that the step joins too, all pairs that it joins, and the nodes that were asked.

    A body is asked from one node after another, until it has joined `enough` pairs or has often led too far.
    """
    counts, marks = np.zeros((len(bodies), 4), np.int32), np.zeros((2, len(links.starts)), np.int32)
    _count_cases(links, step, nodes, bodies, enough, Reach.empty(), marks[0], marks[1], counts)
    return counts[:, :3]


@kernel
def _count_cases(
    links: Links,
    step: int,
    nodes: Ints,
    bodies: Ints,
    enough: int,
    reach: Reach,
    answered_for: Ints,
    seen_in: Ints,
    counts: Ints,
) -> None:
    turn = 0
    for number in range(len(nodes)):
        node = signed(nodes[number])
        low, high = span(links, node, step)
        for i in range(low, high):
            answered_for[links.ends[i]] = node + 1
        for rule in range(len(bodies)):
            if counts[rule, 1] >= enough or counts[rule, 3] >= _MOST_TOO_FAR:
                continue
            turn += 1
            counts[rule, 2] += 1
            paths = follow(links, node, bodies[rule], reach)
            counts[rule, 3] += paths == _TOO_FAR
            for path in range(paths):
                end = reach.ends[path]
                if seen_in[end] != turn:
                    seen_in[end] = turn
                    counts[rule, 0] += answered_for[end] == node + 1
                    counts[rule, 1] += 1
