"""Questions to a link predictor: a missing head, relation or tail, chains, conjunctions, and many at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import Count, Flag
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.paths import follow
from kgx.models.kge.splits import facts_of
from kgx.models.kge.triples import (
    KnownAnswers,
    Rows,
    Triples,
    added_nodes,
    among,
    both_ways,
    query_keys,
    read_named_table,
    relation_row,
    relation_rows,
    triple_columns,
)

_TWO_OF_THREE = "at least two of head, relation and tail"


@dataclass(frozen=True)
class Question:
    """What to ask. Entities are given by key or by name.

    Attributes:
        head: The triple's first entity.
        relation: Its relation, or a chain of them such as `starring/^starring`, where ^ goes backwards.
        tail: Its second entity.
        where: A condition that the answer must meet, as RELATION=TAIL or ^RELATION=HEAD.
        questions: A table of many questions: head, relation and tail, one of them empty or `?` in each row.
        labels: Answer only with entities that have any of these labels.
        new: Leave out the answers that the graph already holds.
        k: Answers to each question.
        given_head: For a bive model, the head of a triple that is taken to hold.
        given_relation: That triple's relation.
        given_tail: That triple's tail.
        link: How that triple relates to the answer, or with ^ how the answer relates to it. Without a head,
            relation or tail, the answers are whole triples.
    """

    head: str | None = None
    relation: str | None = None
    tail: str | None = None
    where: Sequence[str] = ()
    questions: Path | pl.DataFrame | None = None
    labels: Annotated[Sequence[str], Flag("--label")] = ()
    new: bool = False
    k: Count = 10
    given_head: str | None = None
    given_relation: str | None = None
    given_tail: str | None = None
    link: str | None = None


def as_table(given: pl.DataFrame | Path | str | Iterable[Sequence[Any]]) -> pl.DataFrame:
    """A file or rows of head, relation and tail, as a table."""
    if isinstance(given, pl.DataFrame):
        return given
    if isinstance(given, Path | str):
        return read_named_table(Path(given))
    rows = [[None if cell is None else str(cell) for cell in row] for row in given]
    if any(len(row) != 3 for row in rows):
        raise UsageError("Give each triple as a head, a relation and a tail.")
    return pl.DataFrame(rows, schema=dict.fromkeys(("head", "relation", "tail"), pl.String), orient="row")


class Answerer:
    def __init__(self, graph: Graph, embedding: Embedding) -> None:
        self._graph, self._embedding, self._size = graph, embedding, embedding.size

    @cached_property
    def _facts(self) -> Triples:
        return facts_of(self._graph).triples

    def answer(self, question: Question) -> pl.DataFrame:
        parts = [question.head, question.relation, question.tail]
        given = sum(part is not None for part in parts)
        if question.questions is not None:
            if given or question.where:
                raise UsageError("Give either a table of questions or one question, not both.")
            return self._complete(as_table(question.questions), question)
        if given < 2 and (given or not question.where):
            raise UsageError(f"Give {_TWO_OF_THREE}, or --where, or --questions.")
        if question.where or (question.relation and not self._is_one_relation(question.relation)):
            return self._combine(question)
        return self._complete(as_table([parts]), question).drop("question")

    def described(self, triples: Triples, scores: NDArray[np.float32]) -> pl.DataFrame:
        heads = self._graph.node_table(triples[:, 0], "head", "head_name")
        tails = self._graph.node_table(triples[:, 2], "tail", "tail_name")
        columns = {
            "head": heads["head"],
            "relation": pl.Series(self._graph.type_names, dtype=pl.String).gather(triples[:, 1]),
            "tail": tails["tail"],
            "score": scores,
            "known": among(triples, self._facts),
        }
        return pl.DataFrame(columns).with_columns(heads["head_name"], tails["tail_name"])

    def _complete(self, table: pl.DataFrame, question: Question) -> pl.DataFrame:
        """Fill the gap in each row. A row without one is scored."""
        asked = self._asked(table)
        gaps = (asked < 0).T
        whole, between, ends = (np.flatnonzero(each) for each in (~gaps.any(0), gaps[1], gaps[0] | gaps[2]))
        parts = [
            (whole, asked[whole, None], self._embedding.score(asked[whole])[:, None]),
            (between, *self._best_relations(asked[between], question)),
            (ends, *self._best_entities(asked[ends], question)),
        ]
        numbers = np.concatenate([rows.repeat(scores.shape[1]) for rows, _, scores in parts])
        triples = np.concatenate([triples.reshape(-1, 3) for _, triples, _ in parts])
        scores = np.concatenate([scores.ravel() for _, _, scores in parts])
        order = np.argsort(numbers, kind="stable")
        order = order[np.isfinite(scores[order])]
        return self.described(triples[order], scores[order]).with_columns(question=numbers[order] + 1)

    def _asked(self, table: pl.DataFrame) -> Triples:
        """The rows as triples, with -1 for a gap."""
        asked = np.full((len(table), 3), -1, np.int32)
        for place, column in enumerate(triple_columns(table)):
            filled = (~column.str.strip_chars().is_in(["", "?"])).fill_null(False)
            names = column.filter(filled)
            rows = relation_rows(names, self._graph) if place == 1 else self._graph.node_rows(names, "entity")
            asked[filled.to_numpy(), place] = rows
        vague = np.flatnonzero((asked < 0).sum(axis=1) > 1)
        if len(vague):
            raise UsageError(f"Question {vague[0] + 1:,} must give {_TWO_OF_THREE}.")
        return asked

    def _best_entities(self, asked: Triples, question: Question) -> tuple[Triples, NDArray[np.float32]]:
        backward = asked[:, 0] < 0
        entities = np.where(backward, asked[:, 2], asked[:, 0])
        known = KnownAnswers(self._facts, self._size, about=entities) if question.new else None
        relations = asked[:, 1] + backward * self._size.relations
        shape = len(asked), min(question.k, self._size.entities)
        answers, scores = np.empty(shape, np.int64), np.empty(shape, np.float32)
        # Class and value nodes are in no database, so they answer only the relations that lead to them.
        added, allowed = added_nodes(self._graph), self._allowed(question)
        to_added = np.isin(relations, self._facts[added[self._facts[:, 2]], 1])
        for rows, candidates in ((to_added, allowed), (~to_added, allowed & ~added)):
            answers[rows], scores[rows] = self._embedding.top(
                entities[rows], relations[rows], question.k, allowed=candidates, without=known
            )
        return np.where(asked[:, None] < 0, answers[:, :, None], asked[:, None]).astype(np.int32), scores

    def _best_relations(self, asked: Triples, question: Question) -> tuple[Triples, NDArray[np.float32]]:
        """Scores compare only within one query, so each end's chance is weighed by how many answers it has."""
        count = self._size.relations
        triples = asked.repeat(count, axis=0)
        triples[:, 1] = np.tile(np.arange(count), len(asked))
        entities, relations, answers = both_ways(triples, self._size).T
        chances = np.empty(len(entities), np.float32)
        for part, scores in self._embedding.score_all(entities, relations):
            chances[part] = (
                (scores[np.arange(len(part)), answers[part]] - scores.logsumexp(dim=1)).cpu().numpy()
            )
        expected = chances + np.log(self._answer_counts(entities, relations))
        totals = expected.reshape(2, -1, count).mean(axis=0, dtype=np.float32)
        if question.new:
            totals[among(triples, self._facts).reshape(-1, count)] = -np.inf
        best = np.argsort(-totals, axis=1, kind="stable")[:, : question.k]
        chosen = np.take_along_axis(triples.reshape(-1, count, 3), best[:, :, None], axis=1)
        return chosen, np.take_along_axis(totals, best, axis=1)

    def _answer_counts(self, entities: Rows, relations: Rows) -> NDArray[np.float64]:
        """How many answers each query has; with none known, Good and Turing's estimate for its relation."""
        if not len(entities):
            return np.empty(0)
        asked = both_ways(self._facts, self._size)
        keys, counts = np.unique(query_keys(asked[:, 0], asked[:, 1], self._size), return_counts=True)
        singles = np.bincount(keys[counts == 1] // self._size.entities, minlength=2 * self._size.relations)
        wanted = query_keys(entities, relations, self._size)
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(
            keys[places] == wanted, counts[places], (singles[relations] + 1) / self._size.entities
        )

    def _combine(self, question: Question) -> pl.DataFrame:
        """The entities at the end of one chain, or of several."""
        conditions = [self._condition(text) for text in question.where]
        if question.head is not None and question.tail is not None:
            raise UsageError(
                "With a chain or --where, give a head or a tail, not both: the answer is the other."
            )
        if question.relation is not None:
            chain = self._chain(question.relation)
            forward = question.head is not None
            conditions.append((question.head, chain) if forward else (question.tail, self._reversed(chain)))
        starts = self._graph.node_rows([start for start, _ in conditions], "entity")
        truths = np.ones(self._size.entities, np.float32)
        for start, (_, chain) in zip(starts, conditions, strict=True):
            truths *= follow(self._embedding, self._facts, int(start), chain)
        kept = self._allowed(question)
        rows = np.flatnonzero(kept & (truths < 1) if question.new else kept)
        rows = rows[np.argsort(-truths[rows], kind="stable")[: question.k]]
        return self._graph.node_table(rows).with_columns(score=truths[rows], known=truths[rows] == 1)

    def _condition(self, text: str) -> tuple[str | None, Rows]:
        """The entity that a condition names, and the chain from it to the answer."""
        relation, _, entity = (part.strip() for part in str(text).partition("="))
        if not relation or not entity:
            raise UsageError(f"A condition reads RELATION=TAIL or ^RELATION=HEAD, got {text!r}.")
        return entity, self._reversed(self._chain(relation))

    def _chain(self, text: str) -> Rows:
        """Read relations joined by slashes. A name may hold slashes itself, so the longest known one wins."""
        pieces = text.split("/")
        chain: list[int] = []
        while pieces:
            names = ("/".join(pieces[:count]).strip() for count in range(len(pieces), 0, -1))
            name = next((each for each in names if self._is_one_relation(each.removeprefix("^"))), None)
            if name is None:
                name = pieces[0].strip() if chain else text
            backward = name.startswith("^") and not self._is_one_relation(name)
            chain.append(relation_row(name[backward:], self._graph) + backward * self._size.relations)
            del pieces[: name.count("/") + 1]
        return np.array(chain)

    def _reversed(self, chain: Rows) -> Rows:
        return (chain[::-1] + self._size.relations) % (2 * self._size.relations)

    def _is_one_relation(self, text: str) -> bool:
        try:
            relation_row(text, self._graph)
        except KgxError:
            return False
        return True

    def _allowed(self, question: Question) -> NDArray[np.bool_]:
        return (
            self._graph.has_label(*question.labels) if question.labels else np.ones(self._size.entities, bool)
        )
