"""A model that is nothing but its vectors."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.walks.simd import Matrix
from kgx.core import progress
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.results import Model, Vectors
from kgx.models.saving import Saved, write_model


class VectorModel(Model):
    """Vectors of nodes, and perhaps of triples. `kgx evaluate` judges them against known classes."""

    def __init__(self, embeddings: Vectors, summary: dict[str, Any]) -> None:
        super().__init__(summary)
        self.embeddings = embeddings

    def save(self, folder: Path | str) -> None:
        vectors = self.embeddings
        arrays: dict[str, NDArray[Any]] = {"rows": vectors.rows, "nodes": vectors.matrix}
        write_model(
            self, folder, arrays if vectors.triples is None else arrays | {"triples": vectors.triples}
        )


def restore(saved: Saved) -> VectorModel:
    arrays = saved.arrays
    vectors = Vectors(saved.graph, arrays["nodes"], rows=arrays["rows"], triples=arrays.get("triples"))
    return VectorModel(vectors, saved.summary)


class Training:
    """One run, from the check of its graph to its model."""

    def __init__(self, graph: Graph, seed: int) -> None:
        if not graph.relationship_count:
            raise KgxError(
                "The graph has no relationships to learn from. Select some, or make them with --value-nodes."
            )
        self.graph, self.random = graph, np.random.default_rng(seed)
        self._started = time.perf_counter()

    def finish(
        self, matrix: Matrix, linked: NDArray[np.bool_], triples: Matrix | None = None, **figures: Any
    ) -> VectorModel:
        """The model in which the `linked` nodes have their rows of `matrix`, and the others no vector."""
        rows = np.flatnonzero(linked)
        if len(rows) < len(linked):
            progress.say(
                f"{len(linked) - len(rows):,} nodes have no relationship to learn from, and get no vector."
            )
        vectors = Vectors(self.graph, matrix if linked.all() else matrix[rows], rows=rows, triples=triples)
        summary = {"nodes": len(rows), "dim": matrix.shape[1], **figures}
        seconds = time.perf_counter() - self._started
        return VectorModel(vectors, summary | {"train_seconds": seconds, "eval_seconds": 0.0, "metrics": {}})
