"""Starting from the vectors of an earlier run, on a graph that has since changed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from kgx.algorithms.vectors import node_vectors
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph, positions
from kgx.models.kge.learner import LinkLearner
from kgx.models.kge.model import LinkModel
from kgx.models.kge.scorers import Scorer
from kgx.models.kge.splits import facts_of
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Rows, Triples, among
from kgx.models.saving import load_model

_SETTLING_EPOCHS = 4
# Earlier vectors move as slowly as if they had been trained for this many epochs.
_ASSUMED_EPOCHS = 160
_FROZEN = 1e30


@dataclass(frozen=True)
class Earlier:
    """Vectors for some rows of the entities and, if they come from a saved model, of the relations.

    Attributes:
        facts: The triples that the earlier run saw, if that is known.
    """

    entity_rows: Rows
    entities: NDArray[np.float32]
    relation_rows: Rows
    relations: NDArray[np.float32] | None = None
    facts: Triples | None = None

    def unseen(self, triples: Triples) -> NDArray[np.bool_]:
        """The triples that the earlier vectors cannot have been fitted to. Only these make a fair test."""
        old = np.isin(triples[:, 0], self.entity_rows) & np.isin(triples[:, 2], self.entity_rows)
        return ~old if self.facts is None else ~among(triples, self.facts)


def read_earlier(source: str | Path, graph: Graph, scorer: Scorer, dim: int | None) -> Earlier:
    """Read a node property or a saved model. Each vector goes to the node with its key."""
    earlier = _read(source, graph, scorer)
    length = earlier.entities.shape[1]
    if dim not in (None, length):
        raise UsageError(f"The vectors in {source} have {length} numbers. Leave out --dim or --update.")
    return earlier


def _read(source: str | Path, graph: Graph, scorer: Scorer) -> Earlier:
    if str(source) in graph.node_properties:
        return Earlier(*node_vectors(graph, str(source)), relation_rows=np.empty(0, np.int64))
    if not Path(source).is_dir():
        raise KgxError(f"--update needs a saved model's folder or a node property, and {source} is neither.")
    model = load_model(source)
    if not isinstance(model, LinkModel) or type(model.embedding.scorer) is not type(scorer):
        raise KgxError(
            f"{source} holds a {model.run.name} model. Update it as that, or train without --update."
        )
    nodes = positions(model.graph.keys, graph.keys)
    if (nodes < 0).all():
        raise KgxError(f"{source} has none of this graph's keys. Train without --update.")
    types = positions(*(pl.Series(each.type_names, dtype=pl.String) for each in (model.graph, graph)))
    heads, relations, tails = facts_of(model.graph).triples.T
    facts = np.stack([nodes[heads], types[relations], nodes[tails]], axis=1)
    kept = np.tile(types >= 0, 2)
    return Earlier(
        nodes[nodes >= 0],
        model.embeddings.matrix[nodes >= 0],
        np.concatenate([types, types + len(graph.type_names)])[kept],
        model.embedding.relations.numpy()[kept],
        facts[(facts >= 0).all(axis=1)],
    )


def start_from(earlier: Earlier, learner: LinkLearner, entities: Table, seed: int) -> None:
    """Put the earlier vectors in place, and let the new ones settle around them before they may move."""
    tables = [(entities, earlier.entity_rows, earlier.entities)]
    if earlier.relations is not None:
        tables.append((learner.relations, earlier.relation_rows, earlier.relations))
    for table, rows, vectors in tables:
        table.values[rows] = torch.as_tensor(vectors.copy(), device=table.values.device)
        table.squares[rows] = _FROZEN
    random = np.random.default_rng(seed)
    for _ in range(_SETTLING_EPOCHS):
        learner.epoch(random, pace=1)
    for table, rows, _ in tables:
        table.squares[rows] = 0
    # An epoch that moves nothing measures each row's gradients, from which Adagrad takes its rate.
    learner.epoch(random, pace=0)
    for table, rows, _ in tables:
        table.squares[rows] *= _ASSUMED_EPOCHS
