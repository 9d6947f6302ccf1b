"""A trained network, as users hold it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from kgx.core import progress
from kgx.core.convert import as_graph
from kgx.core.errors import KgxError, listing
from kgx.core.graph import Graph
from kgx.core.options import with_options
from kgx.core.results import (
    Chart,
    Communities,
    Model,
    NodeValues,
    RelationshipValues,
    Summary,
    Values,
    Vectors,
)
from kgx.models.gnn.network import Design
from kgx.models.gnn.predictor import Predictor
from kgx.models.gnn.problem import without_types
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.model import LinkModel
from kgx.models.kge.questions import Question
from kgx.models.kge.scorers import DistMult
from kgx.models.saving import Saved, write_model

_RESULT_KINDS: dict[str, Any] = {"nodes": NodeValues, "relationships": RelationshipValues}


class NetworkModel(Model):
    """A network's `embeddings` and, if it had a target, `predictions`. It can `apply` itself to other graphs."""

    def __init__(
        self,
        predictor: Predictor,
        embeddings: Vectors,
        predictions: Values | None,
        summary: Mapping[str, Any],
        charts: Sequence[Chart] = (),
    ) -> None:
        super().__init__(summary, charts)
        self.predictor, self.embeddings, self.predictions = predictor, embeddings, predictions

    def apply(self, graph: Graph, *, vectors: bool = False) -> Values:
        """Predictions for a graph that has grown, or for another one; or the nodes' `vectors`.

        Relationships of types that training did not see pass no messages, unless the graph has no others.
        """
        graph, predictor = as_graph(graph), self.predictor
        trained, hidden = self.embeddings.graph, predictor.scope.hidden_types
        self._check(graph)
        unseen = set(graph.type_names) - set(trained.type_names)
        is_alike = set(graph.type_names) - unseen - set(hidden)
        seen = without_types(graph, [*hidden, *(unseen if is_alike else ())])
        predictor.read(seen)
        matrix = predictor.network.vectors(graph.node_count)
        result = predictor.embeddings(graph, matrix) if vectors else self._result(graph, seen, matrix)
        result.run = self.run
        return result

    def _result(self, graph: Graph, seen: Graph, vectors: Tensor) -> Values:
        """`seen` is the graph without the relationships that passed no messages."""
        predictor, task = self.predictor, self.predictor.task.task
        if not predictor.outcome:
            return predictor.embeddings(graph, vectors)
        examples = predictor.task.examples(
            graph if task == "relationship" else seen, predictor.label_in(graph)
        )
        if not examples.count:
            raise KgxError(f"The selection has no {task} to predict for.")
        is_old = graph.keys.is_in(self.embeddings.graph.keys.implode())
        old = np.flatnonzero(examples.values(is_old).to_numpy() if task == "node" else [])
        return predictor.predictions(graph, vectors, examples, old)

    def _check(self, graph: Graph) -> None:
        wanted = self.predictor.encoding.properties
        missing = [name for name in wanted if name.removesuffix("_all") not in graph.node_properties]
        if missing and missing == wanted:
            raise KgxError(
                f"The model's features come from {listing(missing)}, which no selected node has. "
                "Select nodes that have them, or give them with --nodes."
            )
        if missing:
            progress.warn(f"No selected node has {listing(missing)}, which the model learned from.")
        types = {*self.embeddings.graph.type_names} - {*self.predictor.scope.hidden_types, *graph.type_names}
        if types:
            progress.warn(
                f"No selected relationship is of type {listing(sorted(types))}, which the model learned from."
            )

    @with_options
    def predict(self, *, question: Question = Question()) -> Summary:
        """Rank a node's likely neighbours, with the options of `kgx predict`. Every relation scores alike."""
        graph, matrix = self.embeddings.graph, self.embeddings.matrix
        if self.predictor.outcome:
            raise KgxError(
                f"This {self.run.name} model predicts {self.run.options.get('target')!r}, not links. "
                "Run it with `kgx apply`, or in Python `model.apply(graph)`."
            )
        if len(matrix) < graph.node_count:
            raise KgxError("Only some nodes have vectors. To predict links, train without --target-label.")
        relations = torch.ones(2 * len(graph.type_names), matrix.shape[1])
        links = LinkModel(graph, Embedding(DistMult(), torch.from_numpy(matrix), relations), None, {})
        return links.predict(question=question)

    def save(self, folder: Path | str) -> None:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self.predictor.state_dict().items()}
        arrays |= {"embeddings": self.embeddings.matrix, "embedded": self.embeddings.rows}
        settings, tables = self.predictor.settings(), {"encoding": self.predictor.encoding.table}
        if isinstance(self.predictions, NodeValues | RelationshipValues):
            arrays["predicted"], tables["predictions"] = self.predictions.rows, self.predictions.values
            settings["predicted"] = "nodes" if isinstance(self.predictions, NodeValues) else "relationships"
        write_model(self, folder, arrays, settings, tables)

    @classmethod
    def restored(cls, saved: Saved, design: Callable[..., Design]) -> Self:
        return cls(Predictor.restored(saved, design), *_results(saved), saved.summary)


def _results(saved: Saved) -> tuple[Vectors, Values | None]:
    embeddings = Vectors(saved.graph, saved.arrays["embeddings"], rows=saved.arrays["embedded"])
    if "predicted" not in saved.settings:
        return embeddings, None
    values, rows = saved.tables["predictions"].to_dict(), saved.arrays["predicted"]
    if "community" in values:
        return embeddings, Communities(saved.graph, values["community"], rows=rows)
    return embeddings, _RESULT_KINDS[saved.settings["predicted"]](saved.graph, values, rows=rows)
