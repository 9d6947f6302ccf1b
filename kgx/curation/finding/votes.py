"""Kernels that gather what speaks for each answer to a question: a node and a step.

Three things vote. Path rules lead to answers. The node's peers, which share one of its links, show what is usual
among them; that is a rule with a fixed end, counted on the spot. And the peers that share most links lend theirs.
No vote rests on the triple that it is for, so stored triples can be judged too.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import prefetch, signed
from kgx.curation.finding.ballot import (
    ALIKE,
    ALIKE_SUM,
    ALL_PEERS,
    BEST_LINK,
    BEST_PEER,
    BEST_RULE,
    CASES,
    HITS,
    IS_ROLE,
    MOST_LINKS,
    MOST_PEERS,
    OWN_WEIGHT,
    PEERS,
    PEERS_SUM,
    REASONS,
    RIVAL,
    RULE,
    RULE_PATHS,
    RULE_SUM,
    VOTES,
    Ballot,
    Floats,
    clear,
    find_leaders,
    row_of,
    tally,
    unsigned,
)
from kgx.curation.finding.facts import Facts, Links
from kgx.curation.finding.paths import Ints, Reach, follow, span, stride
from kgx.curation.finding.rules import SMOOTHING, Rules
from kgx.models.kge.kernels import inlined, kernel

_LEAST_STRENGTH = 0.03


class Question(NamedTuple):
    """A step and its rules.

    Attributes:
        spans: For each node, where the answers that it lends as a peer begin and end among the links.
        role_nodes: The nodes in each role, if the question is for a class; else none.
    """

    step: int
    spans: NDArray[np.uint32]
    bodies: Ints
    hits: Ints
    cases: Ints
    role_starts: NDArray[np.int64]
    role_nodes: Ints

    @classmethod
    def of(cls, facts: Facts, rules: Rules) -> "Question":
        step, rows = rules.step, slice(*facts.role_starts[rules.step : rules.step + 2])
        nodes, starts = facts.roles.nodes[rows], facts.roles.starts[rows]
        spans = np.zeros((facts.node_count, 2), np.uint32)
        spans[nodes, 0], spans[nodes, 1] = starts, starts + facts.roles.counts[rows].clip(max=MOST_PEERS)
        role_nodes = facts.roles.nodes[: None if step // 2 == facts.class_relation else 0]
        return cls(step, spans, rules.bodies, rules.hits, rules.cases, facts.role_starts, role_nodes)


@inlined
def _follow_rules(links: Links, question: Question, node: int, ballot: Ballot, reach: Reach) -> None:
    votes, counts, counted = ballot.votes, ballot.counts, ballot.counted
    for rule in range(len(question.bodies)):
        distinct = signed(0)
        for path in range(follow(links, node, question.bodies[rule], reach)):
            distinct = tally(counts, counted, distinct, unsigned(reach.ends[path]))
        for place in range(distinct):
            answer = unsigned(counted[place])
            count, counts[answer] = counts[answer], 0
            own = ballot.is_known[answer]
            confidence = (question.hits[rule] - own) / (question.cases[rule] - own + SMOOTHING)
            row = row_of(ballot.rows, ballot.answers, answer, confidence * count)
            if row:
                votes[row, RULE_SUM] += confidence
                votes[row, RULE_PATHS] += confidence * math.sqrt(count)
                if confidence > votes[row, RULE]:
                    votes[row, RULE], ballot.reasons[row, BEST_RULE] = confidence, rule


@inlined
def _poll(
    links: Links, question: Question, node: int, link: int, is_role: int, peers: Ints, ballot: Ballot
) -> None:
    votes, reasons, counts, counted = ballot.votes, ballot.reasons, ballot.counts, ballot.counted
    spans, polled = question.spans, ballot.polled
    asked = cases = distinct = signed(0)
    # In a loop of its own, which has no branches, the waits for memory overlap.
    for place in range(0, len(peers), stride(len(peers), signed(MOST_PEERS))):
        peer = unsigned(peers[place])
        polled[cases] = peer
        asked += peers[place] != node
        cases += (peers[place] != node) & (spans[peer, 1] > 0)
        prefetch(links.ends, signed(spans[peer, 0]))
    for place in range(cases):
        for i in range(spans[polled[place], 0], spans[polled[place], 1]):
            distinct = tally(counts, counted, distinct, unsigned(links.ends[unsigned(i)]))
    own = links.ends[link] if links.steps[link] == question.step and not is_role else -1
    for place in range(distinct):
        answer = unsigned(counted[place])
        count, counts[answer] = counts[answer], 0
        confidence = count / (cases + SMOOTHING)
        row = row_of(ballot.rows, ballot.answers, answer, confidence)
        if signed(answer) == own:
            votes[row, OWN_WEIGHT] = _weight(len(peers))
        elif row:
            votes[row, PEERS_SUM] += confidence * confidence
            votes[row, ALL_PEERS] = max(votes[row, ALL_PEERS], np.float32(count / (asked + SMOOTHING)))
            if confidence > votes[row, PEERS]:
                votes[row, PEERS], reasons[row, BEST_LINK], reasons[row, IS_ROLE] = confidence, link, is_role
                reasons[row, HITS], reasons[row, CASES] = count, cases


@inlined
def _weight(peers: int) -> float:
    """What sharing a link with so many adds to likeness."""
    return 1 / math.log2(peers) if 1 < peers <= MOST_PEERS else 0.0


@inlined
def _ask_peers(links: Links, question: Question, node: int, ballot: Ballot) -> int:
    """Poll the peers of each link, and return how many of them are now in the ballot's `peers`."""
    steps, ends, likeness = links.steps, links.ends, ballot.likeness
    first, last, peer_count = links.starts[node], links.starts[node + 1], 0
    for link in range(first, last, stride(last - first, signed(MOST_LINKS))):
        step = signed(steps[link])
        # Through a loop, the node's own answers would be its peers.
        if ends[link] == node:
            continue
        if len(question.role_nodes) and step != question.step and (link == first or steps[link - 1] != step):
            members = question.role_nodes[question.role_starts[step] : question.role_starts[step + 1]]
            _poll(links, question, node, link, signed(1), members, ballot)
        low, high = span(links, signed(ends[link]), step ^ 1)
        if high - low > 1:
            _poll(links, question, node, link, signed(0), ends[low:high], ballot)
        weight = _weight(high - low)
        if weight:
            for i in range(low, high):
                ballot.peers[peer_count] = ends[i]
                peer_count += likeness[ends[i]] == 0
                likeness[ends[i]] += weight
    return peer_count


@inlined
def _borrow(links: Links, question: Question, node: int, peer_count: int, ballot: Ballot) -> None:
    """Let each peer vote for its own answers, by its likeness."""
    starts, votes = links.starts, ballot.votes
    for place in range(peer_count):
        peer = signed(ballot.peers[place])
        likeness, ballot.likeness[peer] = ballot.likeness[peer], 0
        low, high = question.spans[peer, 0], question.spans[peer, 1]
        if peer == node or high == 0:
            continue
        scale = 1 / math.sqrt((starts[node + 1] - starts[node]) * (starts[peer + 1] - starts[peer]))
        for i in range(low, high):
            row = row_of(ballot.rows, ballot.answers, unsigned(links.ends[unsigned(i)]), likeness * scale)
            if row and likeness > votes[row, OWN_WEIGHT]:
                alike = (likeness - votes[row, OWN_WEIGHT]) * scale
                votes[row, ALIKE_SUM] += alike * alike
                if alike > votes[row, ALIKE]:
                    votes[row, ALIKE], ballot.reasons[row, BEST_PEER] = alike, peer


@kernel
def vote(
    links: Links,
    question: Question,
    nodes: Ints,
    starts: NDArray[np.int64],
    ballot: Ballot,
    reach: Reach,
    answers: Ints,
    votes: Floats,
    reasons: Ints,
) -> None:
    """Fill a run of places in `answers`, `votes` and `reasons` for each node, from its place in `starts` on.

    A run names its answers, or is all -1 for the strongest new ones; a place stays -1 if none is strong enough.
    RIVAL is the strength of the best other new answer.
    """
    for number in range(len(nodes)):
        node, first, last = signed(nodes[number]), starts[number], starts[number + 1]
        low, high = span(links, node, question.step)
        for i in range(low, high):
            ballot.is_known[links.ends[i]] = True
        is_open = answers[first] < 0
        for place in range(first, first if is_open else last):
            row_of(ballot.rows, ballot.answers, unsigned(answers[place]), np.float64(1))
        _follow_rules(links, question, node, ballot, reach)
        _borrow(links, question, node, _ask_peers(links, question, node, ballot), ballot)
        find_leaders(node, last - first + 1 if is_open else 2, ballot)
        for place in range(first, last):
            row = ballot.leaders[place - first] if is_open else ballot.rows[answers[place]]
            if is_open:
                if ballot.strengths[place - first] < _LEAST_STRENGTH:
                    break
                answers[place] = ballot.answers[row]
            for column in range(VOTES):
                votes[place, column] = ballot.votes[row, column]
            for column in range(REASONS):
                reasons[place, column] = ballot.reasons[row, column]
            votes[place, RIVAL] = ballot.strengths[1 if row == ballot.leaders[0] else 0]
        clear(ballot)
        for i in range(low, high):
            ballot.is_known[links.ends[i]] = False
