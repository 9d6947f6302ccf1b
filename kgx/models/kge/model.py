"""A trained link predictor, as users hold it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import with_options
from kgx.core.results import Chart, Model, RelationVectors, Summary, Vectors
from kgx.models.kge.classification import is_true
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.questions import Answerer, Question, as_table
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.triples import triples_named
from kgx.models.saving import Saved, write_model


class LinkModel(Model):
    """Vectors of a graph's entities and relations, which complete and judge triples.

    Attributes:
        embedding: The model as arrays, whose rows are the graph's nodes and types.
        thresholds: For each relation, the score above which a triple counts as true, if any were held out.
    """

    def __init__(
        self,
        graph: Graph,
        embedding: Embedding,
        thresholds: NDArray[np.float32] | None,
        summary: Mapping[str, Any],
        charts: Sequence[Chart] = (),
    ) -> None:
        super().__init__(summary, charts)
        self.graph, self.embedding, self.thresholds = graph, embedding, thresholds
        self.embeddings = Vectors(
            graph, embedding.entities.cpu().numpy(), relations=_relation_vectors(embedding)
        )

    @property
    def per_relation(self) -> pl.DataFrame:
        """The test metrics of each relation, beside the baseline's MRR."""
        return pl.DataFrame(self.summary.get("per_relation") or [])

    @with_options
    def predict(self, *, question: Question = Question()) -> Summary:
        """Answer a question, or many, with the options of `kgx predict`."""
        return Summary(table=self.answer(question))

    def answer(self, question: Question) -> pl.DataFrame:
        if any((question.link, question.given_head, question.given_relation, question.given_tail)):
            raise UsageError("Only a bive model answers on the condition that a triple holds.")
        return self.answerer.answer(question)

    def classify(self, triples: pl.DataFrame | Path | str | Iterable[Sequence[Any]]) -> Summary:
        """Judge rows of head, relation and tail: each gets a `score`, and a `prediction` of true or false."""
        if self.thresholds is None:
            raise KgxError(
                "This model has no thresholds, since no triples were held out when it was trained."
            )
        rows = triples_named(as_table(triples), self.graph)
        table = self.answerer.described(rows, self.embedding.score(rows))
        predictions = pl.Series("prediction", is_true(self.embedding, self.thresholds, rows))
        return Summary(table=table.insert_column(4, predictions))

    def save(self, folder: Path | str) -> None:
        write_model(self, folder, self.arrays())

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"entities": self.embeddings.matrix, "relations": self.embedding.relations.cpu().numpy()}
        return arrays if self.thresholds is None else {**arrays, "thresholds": self.thresholds}

    @classmethod
    def restored(cls, saved: Saved, scorer: Scorer) -> Self:
        entities, relations = (torch.from_numpy(saved.arrays[name]) for name in ("entities", "relations"))
        width = scorer.initial_relations(1, entities.shape[-1], torch.Generator()).shape[1]
        if len(entities) != saved.graph.node_count or relations.shape != (
            2 * len(saved.graph.type_names),
            width,
        ):
            raise ValueError("its vectors do not match its graph")
        if not (entities.sum() + relations.sum()).isfinite():
            raise ValueError("its vectors are not all numbers")
        embedding = Embedding(scorer, entities, relations)
        return cls(saved.graph, embedding, saved.arrays.get("thresholds"), saved.summary)

    @cached_property
    def answerer(self) -> Answerer:
        return Answerer(self.graph, self.embedding)


def _relation_vectors(embedding: Embedding) -> RelationVectors | None:
    form = embedding.scorer.affine(embedding.relations)
    if form is None:
        return None
    forward, backward = np.split(form.cpu().numpy(), 2)
    return RelationVectors(forward, backward, "dot" if embedding.scorer.metric == "dot" else "euclidean")
