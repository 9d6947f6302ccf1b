"""The votes for one question's answers, and the room in which kernels count them."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import signed
from kgx.curation.finding.paths import Ints
from kgx.models.kge.kernels import inlined

Floats = NDArray[np.float32]
# Numba tests every signed index for being negative, which makes the inner loops take twice as long.
unsigned = cast(Callable[[int], int], np.uint64)

# The columns of an answer's votes. Each confidence has its best and its sum.
RULE, RULE_SUM, RULE_PATHS, PEERS, PEERS_SUM, ALL_PEERS, ALIKE, ALIKE_SUM, RIVAL = range(9)
VOTES = 9
# The columns of the reasons for the best votes. A link of a role stands for all the nodes in that role.
BEST_RULE, BEST_LINK, IS_ROLE, HITS, CASES, BEST_PEER = range(6)
REASONS = 6

MOST_LINKS, MOST_PEERS = 48, 100
MOST_PROPOSALS = 20
# In a dense graph, thousands of answers get one weak vote each. So once a ballot is crowded, only a strong vote
# adds an answer to it. Those that are asked about are on it from the start, and lose no vote.
_CROWDED, _STRONG_VOTE, _MOST_ANSWERS = 256, 0.08, 20_000
# What the answer itself adds to the likeness of the peers that share it.
OWN_WEIGHT = VOTES


class Ballot(NamedTuple):
    """Room for one question's answers.

    Attributes:
        rows: Each node's row of `answers`, `votes` and `reasons`, which is 0 until it gets a vote.
        answers: Its first place holds how many more are in use.
        polled: The peers in one poll that have answers.
        counts: How often one rule or one poll has named each node. `counted` lists those that it has.
        likeness: How like the question's node each node is. `peers` lists those that are at all.
        leaders: The rows of the strongest new answers, in order, with their `strengths`.
    """

    rows: Ints
    answers: Ints
    votes: Floats
    reasons: Ints
    polled: Ints
    counts: Ints
    counted: Ints
    is_known: NDArray[np.bool_]
    likeness: Floats
    peers: Ints
    leaders: Ints
    strengths: Floats

    @classmethod
    def empty(cls, node_count: int) -> "Ballot":
        size = min(node_count, _MOST_ANSWERS) + 1
        return cls(
            rows=np.zeros(node_count, np.int32),
            answers=np.zeros(size, np.int32),
            votes=np.zeros((size, VOTES + 1), np.float32),
            reasons=np.zeros((size, REASONS), np.int32),
            polled=np.zeros(MOST_PEERS + 1, np.int32),
            counts=np.zeros(node_count, np.int32),
            counted=np.zeros(MOST_PEERS**2 + 1, np.int32),
            is_known=np.zeros(node_count, bool),
            likeness=np.zeros(node_count, np.float32),
            peers=np.zeros(MOST_LINKS * MOST_PEERS + 1, np.int32),
            leaders=np.zeros(MOST_PROPOSALS + 2, np.int32),
            strengths=np.zeros(MOST_PROPOSALS + 2, np.float32),
        )


@inlined
def tally(counts: Ints, counted: Ints, distinct: int, answer: int) -> int:
    """Count an answer, and return how many distinct ones there are now. A branch here would be guessed badly."""
    counted[unsigned(distinct)] = answer
    counts[answer] += 1
    return distinct + signed(counts[answer] == 1)


@inlined
def row_of(rows: Ints, answers: Ints, answer: int, vote: float) -> int:
    """An answer's row, or 0 if it is new and the ballot has no room for it."""
    if (
        (vote >= _STRONG_VOTE or answers[0] < _CROWDED)
        and rows[answer] == 0
        and answers[0] < len(answers) - 1
    ):
        answers[0] += 1
        rows[answer], answers[answers[0]] = answers[0], answer
    return unsigned(rows[answer])


@inlined
def find_leaders(node: int, count: int, ballot: Ballot) -> None:
    votes, leaders, strengths = ballot.votes, ballot.leaders, ballot.strengths
    for place in range(count):
        leaders[place], strengths[place] = 0, 0
    for row in range(1, ballot.answers[0] + 1):
        best_rule, answer = max(votes[row, RULE], votes[row, PEERS]), ballot.answers[row]
        strength = np.float32(best_rule + votes[row, ALIKE] + votes[row, RULE_PATHS] / 10)
        if strength > strengths[count - 1] and not ballot.is_known[answer] and answer != node:
            place = count
            while place > 0 and strength > strengths[place - 1]:
                leaders[place], strengths[place] = leaders[place - 1], strengths[place - 1]
                place -= 1
            leaders[place], strengths[place] = row, strength


@inlined
def clear(ballot: Ballot) -> None:
    for used in range(1, ballot.answers[0] + 1):
        ballot.rows[ballot.answers[used]] = 0
        for column in range(VOTES + 1):
            ballot.votes[used, column] = 0
    ballot.answers[0] = 0
