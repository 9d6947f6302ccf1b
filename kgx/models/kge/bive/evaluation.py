"""BiVE's two tasks, for BiVE and for its base model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor

from kgx.models.kge.bive.levels import Levels
from kgx.models.kge.bive.links import Links
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.ranking import Ranks, count_rivals
from kgx.models.kge.triples import Rows, Triples, both_ways

_QUESTION = ("given", "link", "entity", "relation")


class ConditionalExam:
    """Conditional link prediction: with one triple of a link given, find the other's head, or its tail.

    The answers that any known link gives to the same question are filtered.
    """

    def __init__(self, held_out: Triples, links: Links, relation_count: int) -> None:
        asked, known = (_questions(each, links, relation_count) for each in (held_out, links.split.triples))
        given, self._links, self._entities, self._relations, self._answers = asked.to_numpy().T
        self._given = links.triples[given]
        self._known = asked.drop("answer").with_row_index().join(known, on=_QUESTION)

    def base_ranks(self, base: Embedding) -> Ranks:
        """The ranks by f(h, r, x) alone."""
        ranks = np.empty(len(self._answers))
        for part, scores in base.score_all(self._entities, self._relations):
            ranks[part] = self._ranks(part, scores)
        return ranks

    def ranks(self, levels: Levels, weights: Sequence[float]) -> Ranks:
        """(weights, questions): the ranks for each weight of the link's score."""
        ranks = np.empty((len(weights), len(self._answers)))
        for part, base, higher in levels.conditional(
            self._given, self._links, self._entities, self._relations
        ):
            for row, weight in zip(ranks, weights, strict=True):
                row[part] = self._ranks(part, torch.add(base, higher, alpha=weight))
        return ranks

    def _ranks(self, part: Rows, scores: Tensor) -> Ranks:
        rows = np.arange(len(part))
        targets = scores[rows, self._answers[part]]
        places = pl.DataFrame({"index": part.astype(np.uint32), "row": rows})
        known = self._known.join(places, on="index").select("row", "answer").to_numpy(writable=True)
        scores[known[:, 0], known[:, 1]] = torch.finfo(scores.dtype).min
        return 1 + count_rivals(scores, rows, targets)


def _questions(rows: Triples, links: Links, relation_count: int) -> pl.DataFrame:
    """Four questions for each link: either triple is given, and either end of the other is missing."""
    given, link, other = both_ways(rows, links.size).astype(np.int64).T
    heads, relations, tails = links.triples[other].astype(np.int64).T
    ways = [[given, link, heads, relations, tails], [given, link, tails, relations + relation_count, heads]]
    return pl.concat(pl.DataFrame(way, schema=[*_QUESTION, "answer"], orient="col") for way in ways)
