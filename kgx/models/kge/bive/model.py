"""A trained BiVE, as users hold it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.results import Chart
from kgx.models.kge.bive.levels import Levels
from kgx.models.kge.model import LinkModel
from kgx.models.kge.questions import Question, as_table
from kgx.models.kge.scorers import compare_all
from kgx.models.kge.triples import Triples, among, relation_row, triples_named
from kgx.models.saving import write_model


class BiveModel(LinkModel):
    """A link predictor that also answers questions on the condition that some triple holds.

    Attributes:
        link_names: The relations between triples.
        known_links: Rows of `levels.triples`, `link_names` and `levels.triples`.
    """

    def __init__(
        self,
        graph: Graph,
        levels: Levels,
        link_names: Sequence[str],
        known_links: Triples,
        thresholds: NDArray[np.float32] | None,
        summary: Mapping[str, Any],
        charts: Sequence[Chart] = (),
    ) -> None:
        super().__init__(graph, levels.base, thresholds, summary, charts)
        self.levels, self.link_names, self.known_links = levels, tuple(link_names), known_links

    def answer(self, question: Question) -> pl.DataFrame:
        condition = [question.given_head, question.given_relation, question.given_tail]
        if question.link is None and not any(condition):
            return super().answer(question)
        if question.link is None or None in condition or question.where or question.questions is not None:
            raise UsageError(
                "Give --given-head, --given-relation, --given-tail and --link together, "
                "and without --where or --questions."
            )
        given = triples_named(as_table([condition]), self.graph)
        backward = question.link.startswith("^")
        name = self.graph.term_name(question.link[backward:], self.link_names, "link")
        link = self.link_names.index(name)
        links = np.array([link + backward * len(self.link_names)])
        if question.head is None and question.relation is None and question.tail is None:
            candidates, allowed = self.levels.triples, np.ones(len(self.levels.triples), bool)
            queries = self.levels.link_queries(given, links)
            scores = compare_all(queries, self.levels.higher.entities, self.embedding.scorer.metric)[0]
        else:
            candidates, scores = self._completions(given, links, question)
            allowed = (
                self.graph.has_label(*question.labels) if question.labels else np.ones(len(scores), bool)
            )
        known = among(candidates, self._linked(given, link, backward))
        rows = np.flatnonzero(allowed & ~known if question.new else allowed)
        values = scores.cpu().numpy()
        rows = rows[np.argsort(-values[rows], kind="stable")[: question.k]]
        return self.answerer.described(candidates[rows], values[rows]).with_columns(known=known[rows])

    def save(self, folder: Path | str) -> None:
        arrays = {
            "projection": self.levels.projection.cpu().numpy(),
            "link_relations": self.levels.links.cpu().numpy(),
            "triples": self.levels.triples,
            "links": self.known_links,
        }
        write_model(self, folder, self.arrays() | arrays, {"link_names": self.link_names})

    def _completions(
        self, given: Triples, links: NDArray[np.int64], question: Question
    ) -> tuple[Triples, torch.Tensor]:
        """Every way to fill the missing end of the question's triple, and its score."""
        if question.relation is None or (question.head is None) == (question.tail is None):
            raise UsageError("With --link, give a relation and either its head or its tail, or none of them.")
        backward = question.head is None
        entities = self.graph.node_rows([question.tail if backward else question.head], "entity")
        relation = relation_row(question.relation, self.graph)
        relations = np.array([relation + backward * len(self.graph.type_names)])
        ((_, base, higher),) = self.levels.conditional(given, links, entities, relations)
        candidates = np.tile(np.array([entities[0], relation, entities[0]], np.int32), (base.shape[1], 1))
        candidates[:, 0 if backward else 2] = np.arange(len(candidates))
        return candidates, base[0] + self.summary["condition_weight"] * higher[0]

    def _linked(self, given: Triples, link: int, backward: bool) -> Triples:
        """The triples that the data links to the given one."""
        links = self.known_links[self.known_links[:, 1] == link]
        starts, ends = (self.levels.triples[links[:, end]] for end in ((2, 0) if backward else (0, 2)))
        linked: Triples = ends[(starts == given).all(axis=1)]
        return linked
