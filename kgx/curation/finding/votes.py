"""Kernels that gather what speaks for each answer to a question: a node and a step.

Three things vote. Path rules lead to answers. The node's peers, which share one of its links, show what is usual
among them; that is a rule with a fixed end, counted on the spot. And the peers that share most links lend theirs.
No vote rests on the triple that it is for, so stored triples can be judged too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import inlined, kernel
from kgx.curation.finding.facts import Links
from kgx.curation.finding.paths import Ints, Reach, follow, span, stride, wide
from kgx.curation.finding.rules import SMOOTHING

Floats = NDArray[np.float32]

# The columns of an answer's votes. Each confidence has its best and its sum.
RULE, RULE_SUM, RULE_PATHS, PEERS, PEERS_SUM, ALL_PEERS, ALIKE, ALIKE_SUM, RIVAL = range(9)
VOTES = 9
# The columns of the reasons for the best votes. A link of a role stands for all the nodes in that role.
BEST_RULE, BEST_LINK, IS_ROLE, HITS, CASES, BEST_PEER = range(6)
REASONS = 6

MOST_LINKS, MOST_PEERS = 48, 100
_MOST_ANSWERS = 20_000
# What the answer itself adds to the likeness of the peers that share it.
_OWN_WEIGHT = VOTES


class Question(NamedTuple):
    """A step, its rules, and for a class also the nodes in each role, which otherwise have no rows."""

    step: int
    bodies: Ints
    hits: Ints
    cases: Ints
    role_starts: NDArray[np.int64]
    role_nodes: Ints


class Ballot(NamedTuple):
    """Room for one question's answers. `rows` gives each node's row, which is 0 until it gets a vote."""

    rows: Ints
    answers: Ints
    votes: Floats
    reasons: Ints
    counts: Ints
    counted: Ints
    is_known: NDArray[np.bool_]
    likeness: Floats
    peers: Ints

    @classmethod
    def empty(cls, node_count: int) -> "Ballot":
        size = min(node_count, _MOST_ANSWERS) + 1
        answers, counts, counted = np.zeros((3, size), np.int32)
        return cls(
            rows=np.zeros(node_count, np.int32),
            answers=answers,
            votes=np.zeros((size, VOTES + 1), np.float32),
            reasons=np.zeros((size, REASONS), np.int32),
            counts=counts,
            counted=counted,
            is_known=np.zeros(node_count, bool),
            likeness=np.zeros(node_count, np.float32),
            peers=np.zeros(MOST_LINKS * MOST_PEERS, np.int32),
        )


@inlined
def _count(rows: Ints, answers: Ints, counts: Ints, counted: Ints, answer: int) -> None:
    """Count a vote. The first places of `answers` and `counted` hold how many more are in use."""
    if rows[answer] == 0:
        if answers[0] == len(answers) - 1:
            return
        answers[0] += 1
        rows[answer], answers[answers[0]] = answers[0], answer
    row = rows[answer]
    if counts[row] == 0:
        counted[0] += 1
        counted[counted[0]] = row
    counts[row] += 1


@kernel
def _follow_rules(links: Links, question: Question, node: int, ballot: Ballot, reach: Reach) -> None:
    rows, answers, votes, reasons, counts, counted, is_known, _, _ = ballot
    bodies, ends = question.bodies, reach.ends
    for rule in range(len(bodies)):
        for path in range(follow(links, node, bodies[rule, 0], bodies[rule, 1], bodies[rule, 2], reach)):
            _count(rows, answers, counts, counted, ends[path])
        for place in range(1, counted[0] + 1):
            row = counted[place]
            own = 1 if is_known[answers[row]] else 0
            confidence = (question.hits[rule] - own) / (question.cases[rule] - own + SMOOTHING)
            votes[row, RULE_SUM] += confidence
            votes[row, RULE_PATHS] += confidence * np.sqrt(counts[row])
            if confidence > votes[row, RULE]:
                votes[row, RULE], reasons[row, BEST_RULE] = confidence, rule
            counts[row] = 0
        counted[0] = 0


@kernel
def _poll(links: Links, step: int, node: int, link: int, is_role: int, peers: Ints, ballot: Ballot) -> None:
    starts, steps, ends = links
    rows, answers, votes, reasons, counts, counted, _, _, _ = ballot
    asked = cases = 0
    for place in range(0, len(peers), stride(len(peers), MOST_PEERS)):
        if peers[place] != node:
            low, high = span(starts, steps, peers[place], step)
            asked += 1
            cases += high > low
            for i in range(low, min(high, low + MOST_PEERS)):
                _count(rows, answers, counts, counted, ends[i])
    for place in range(1, counted[0] + 1):
        row = counted[place]
        if is_role or steps[link] != step or answers[row] != ends[link]:
            confidence = counts[row] / (cases + SMOOTHING)
            votes[row, PEERS_SUM] += confidence * confidence
            votes[row, ALL_PEERS] = max(votes[row, ALL_PEERS], counts[row] / (asked + SMOOTHING))
            if confidence > votes[row, PEERS]:
                votes[row, PEERS], reasons[row, BEST_LINK], reasons[row, IS_ROLE] = confidence, link, is_role
                reasons[row, HITS], reasons[row, CASES] = counts[row], cases
        else:
            votes[row, _OWN_WEIGHT] = _weight(len(peers))
        counts[row] = 0
    counted[0] = 0


@inlined
def _weight(peers: int) -> float:
    """What sharing a link with so many adds to likeness."""
    return 1 / np.log2(peers) if 1 < peers <= MOST_PEERS else 0.0


@kernel
def _ask_peers(links: Links, question: Question, node: int, ballot: Ballot) -> None:
    starts, steps, ends = links
    rows, _, votes, reasons, _, _, _, likeness, peers = ballot
    first, last, peer_count = starts[node], starts[node + 1], 0
    for link in range(first, last, stride(last - first, MOST_LINKS)):
        step = steps[link]
        # Through a loop, the node's own answers would be its peers.
        if ends[link] == node:
            continue
        if len(question.role_nodes) and step != question.step and (link == first or steps[link - 1] != step):
            members = question.role_nodes[question.role_starts[step] : question.role_starts[step + 1]]
            _poll(links, question.step, node, link, wide(1), members, ballot)
        low, high = span(starts, steps, ends[link], step ^ 1)
        if high - low > 1:
            _poll(links, question.step, node, link, wide(0), ends[low:high], ballot)
        weight = _weight(high - low)
        for i in range(low, high if weight else low):
            if likeness[ends[i]] == 0:
                peers[peer_count] = ends[i]
                peer_count += 1
            likeness[ends[i]] += weight
    for peer in peers[:peer_count]:
        low, high = span(starts, steps, peer, question.step)
        scale = 1 / np.sqrt((last - first) * (starts[peer + 1] - starts[peer]))
        for i in range(low, min(high, low + MOST_PEERS) if peer != node else low):
            row = rows[ends[i]]
            if row:
                alike = max(0.0, likeness[peer] - votes[row, _OWN_WEIGHT]) * scale
                votes[row, ALIKE_SUM] += alike * alike
                if alike > votes[row, ALIKE]:
                    votes[row, ALIKE], reasons[row, BEST_PEER] = alike, peer
        likeness[peer] = 0


@inlined
def _strength(votes: Floats, row: int) -> float:
    return float(max(votes[row, RULE], votes[row, PEERS]) + votes[row, ALIKE] + votes[row, RULE_PATHS] / 10)


@kernel
def vote(
    links: Links,
    question: Question,
    nodes: Ints,
    asked_starts: NDArray[np.int64],
    asked: Ints,
    least: float,
    ballot: Ballot,
    reach: Reach,
) -> tuple[Ints, Floats, Ints]:
    """Fill a run of places for each node, and return each place's answer, votes and reasons.

    A place of `asked` names its answer, or is -1 for the strongest new answer that has no place yet, and stays
    -1 if none is as strong as `least`. RIVAL is the strength of the best other new answer.
    """
    starts, steps, ends = links
    rows, answers, votes, reasons, _, _, is_known, _, _ = ballot
    chosen = asked.copy()
    all_votes, all_reasons = (
        np.zeros((len(asked), VOTES), np.float32),
        np.zeros((len(asked), REASONS), np.int32),
    )
    strengths = np.zeros(len(answers), np.float32)
    for number, node in enumerate(nodes):
        low, high = span(starts, steps, node, question.step)
        for i in range(low, high):
            is_known[ends[i]] = True
        _follow_rules(links, question, node, ballot, reach)
        _ask_peers(links, question, node, ballot)
        leader, best, second = 0, 0.0, 0.0
        for row in range(1, answers[0] + 1):
            strengths[row] = 0 if is_known[answers[row]] or answers[row] == node else _strength(votes, row)
            if strengths[row] > best:
                leader, best, second = row, strengths[row], best
            elif strengths[row] > second:
                second = strengths[row]
        for place in range(asked_starts[number], asked_starts[number + 1]):
            row = rows[asked[place]] if asked[place] >= 0 else int(np.argmax(strengths[: answers[0] + 1]))
            if asked[place] < 0:
                if strengths[row] < least:
                    break
                chosen[place], strengths[row] = answers[row], 0
            for column in range(VOTES):
                all_votes[place, column] = votes[row, column]
            for column in range(REASONS):
                all_reasons[place, column] = reasons[row, column]
            all_votes[place, RIVAL] = second if row == leader else best
        for row in range(1, answers[0] + 1):
            rows[answers[row]] = 0
            for column in range(VOTES + 1):
                votes[row, column] = 0
        answers[0] = 0
        for i in range(low, high):
            is_known[ends[i]] = False
    return chosen, all_votes, all_reasons
