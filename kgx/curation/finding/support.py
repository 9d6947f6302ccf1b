"""What rules and peers say for triples: those that they propose, or given ones."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import map_threads, spans
from kgx.curation.finding import ballot as column
from kgx.curation.finding.ballot import Ballot, Floats
from kgx.curation.finding.facts import Facts
from kgx.curation.finding.paths import Ints, Reach
from kgx.curation.finding.rules import mine_rules, narrow_steps
from kgx.curation.finding.shapes import Shapes
from kgx.curation.finding.votes import Question, vote
from kgx.models.kge.triples import Rows, Triples, run_starts

# Few enough that Ctrl-C is heard in time.
_NODES_AT_ONCE = 1000
_FEWEST_PROPOSALS = 4
_KEPT_PROPOSALS = 300_000


@dataclass(frozen=True)
class Support:
    """Triples with their votes and reasons, whose columns kgx.curation.finding.ballot names."""

    triples: Triples
    votes: Floats
    reasons: Ints

    @classmethod
    def joined(cls, parts: Iterable["Support"]) -> "Support":
        none = (
            np.zeros((0, 3), np.int32),
            np.zeros((0, column.VOTES), np.float32),
            np.zeros((0, column.REASONS), np.int32),
        )
        columns = zip(none, *((part.triples, part.votes, part.reasons) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.triples)

    def __getitem__(self, rows: Rows | NDArray[np.bool_]) -> "Support":
        return Support(self.triples[rows], self.votes[rows], self.reasons[rows])

    @property
    def confidence(self) -> Floats:
        """That of the best rule, with or without a fixed end."""
        return np.maximum(self.votes[:, column.RULE], self.votes[:, column.PEERS])

    def strongest(self, count: int) -> "Support":
        order = np.argsort(-(self.confidence + self.votes[:, column.ALIKE]), kind="stable")
        return self[np.sort(order[:count])]


class Reasoner:
    """The rules and shapes of some facts.

    Attributes:
        steps: The direction in which each relation is asked.
        rules: Each relation's path rules.
    """

    def __init__(self, facts: Facts, seed: int, steps: Ints | None = None) -> None:
        self.facts, self.shapes = facts, Shapes(facts)
        self.steps = narrow_steps(facts) if steps is None else steps
        self.rules = mine_rules(facts, self.steps, seed)
        self._threads = threading.local()

    def questions(self, triples: Triples) -> tuple[Ints, Ints, Ints]:
        """The node, step and answer of each triple."""
        heads, relations, tails = triples.T
        steps = self.steps[relations]
        return np.where(steps % 2, tails, heads), steps, np.where(steps % 2, heads, tails)

    def proposals(self) -> Support:
        """The best new answers of every node, within each relation's domain, range and cardinality."""
        parts: list[Support] = []
        count = 0
        for part in map_threads(lambda job: self._propose(*job), self._open_questions()):
            parts.append(part)
            count += len(part)
            if count > 2 * _KEPT_PROPOSALS:
                parts, count = [Support.joined(parts).strongest(_KEPT_PROPOSALS)], _KEPT_PROPOSALS
        return Support.joined(parts).strongest(_KEPT_PROPOSALS)

    def _open_questions(self) -> Iterator[tuple[int, Ints]]:
        for step in self.steps[self.shapes.role_sizes[self.steps] > 1].tolist():
            nodes = self.shapes.domain(step)
            nodes = nodes[self.shapes.room(nodes, np.full(len(nodes), step)) > 0]
            for start, stop in spans(len(nodes), _NODES_AT_ONCE):
                yield step, nodes[start:stop]

    def _propose(self, step: int, nodes: Ints) -> Support:
        known = self.facts.answer_counts(nodes, np.full(len(nodes), step))
        places = np.minimum(_FEWEST_PROPOSALS + known // 4, column.MOST_PROPOSALS)
        support = self._vote(step, nodes, places, np.full(places.sum(), -1, np.int32))
        support = support[support.triples.min(axis=1) >= 0]
        _, steps, answers = self.questions(support.triples)
        fits = ~self.shapes.is_foreign(answers, steps ^ 1) | (
            self.facts.answer_counts(answers, steps ^ 1) > 0
        )
        # A path may end at a class, or leave one for a node.
        is_class = step // 2 == self.facts.class_relation
        fits &= (answers >= self.facts.graph.node_count) == is_class
        return support[fits & (is_class | (self.shapes.room(answers, steps ^ 1) > 0))]

    def support(self, triples: Triples) -> Support:
        """The votes for these triples. None for a stored one rests on itself."""
        return self._answered(*self.questions(triples))

    def rivals(self, triples: Triples) -> Support:
        """For each triple, the best new answer to its question. Where there is none, it has no votes."""
        nodes, steps, _ = self.questions(triples)
        (nodes, steps), rows = np.unique([nodes, steps], axis=1, return_inverse=True)
        return self._answered(nodes, steps, np.full_like(nodes, -1))[rows]

    def _answered(self, nodes: Ints, steps: Ints, answers: Ints) -> Support:
        order = np.lexsort([nodes, steps])
        nodes, steps, answers = nodes[order], steps[order], answers[order]
        firsts = np.flatnonzero(run_starts(steps, nodes))
        starts = np.append(firsts, len(order))
        cuts = np.flatnonzero(run_starts(steps[firsts], np.arange(len(firsts)) // _NODES_AT_ONCE))

        def ask(job: tuple[int, int]) -> Support:
            run = starts[job[0] : job[1] + 1]
            return self._vote(int(steps[run[0]]), nodes[run[:-1]], np.diff(run), answers[run[0] : run[-1]])

        jobs = pairwise([*cuts.tolist(), len(firsts)])
        return Support.joined(map_threads(ask, jobs))[np.argsort(order)]

    def _vote(self, step: int, nodes: Ints, places: Rows, asked: Ints) -> Support:
        facts, own = self.facts, self._threads
        if not hasattr(own, "ballot"):
            own.ballot, own.reach, own.question = Ballot.empty(facts.node_count), Reach.empty(), None
        # A question takes a pass over all nodes to make, and a step's jobs come one after another.
        if own.question is None or own.question.step != step:
            own.question = Question.of(facts, self.rules[step // 2])
        starts = np.append(0, np.cumsum(places, dtype=np.int64))
        answers, votes = asked.copy(), np.zeros((len(asked), column.VOTES), np.float32)
        reasons = np.zeros((len(asked), column.REASONS), np.int32)
        vote(facts.links, own.question, nodes, starts, own.ballot, own.reach, answers, votes, reasons)
        triples = np.stack([np.repeat(nodes, places), np.full_like(answers, step // 2), answers], axis=1)
        return Support(triples[:, ::-1] if step % 2 else triples, votes, reasons)
