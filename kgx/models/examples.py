"""Pairs vectors of nodes or triples with known classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.algorithms.groups import GroupSource, node_groups
from kgx.algorithms.vectors import column_vectors, node_vectors
from kgx.core import progress
from kgx.core.errors import KgxError, listing, unknown
from kgx.core.graph import CLASS_LABEL, VALUE_LABEL, Graph, positions
from kgx.core.results import Vectors

Subject = Literal["triples", "nodes"]


@dataclass(frozen=True)
class Examples:
    """Vectors, and what is known of each.

    Attributes:
        subjects: The node, or the triple's head, as a row of the graph that holds the classes; -1 if not there.
        predicates: Each triple's type. None for nodes.
    """

    matrix: NDArray[np.float32]
    subjects: NDArray[np.integer]
    predicates: NDArray[np.int32] | None = None

    def take(self, rows: NDArray[np.integer]) -> "Examples":
        predicates = None if self.predicates is None else self.predicates[rows]
        return replace(self, matrix=self.matrix[rows], subjects=self.subjects[rows], predicates=predicates)


def model_examples(graph: Graph, vectors: Vectors, of: Subject | None) -> Examples:
    if of == "nodes" or (of is None and vectors.triples is None):
        rows, matrix = node_vectors(graph, vectors)
        return Examples(matrix, rows)
    if vectors.triples is None:
        raise KgxError("This model has no vectors of triples. Judge its nodes, or train weighted-triple2vec.")
    trained_on = vectors.graph
    return Examples(
        vectors.triples, positions(trained_on.keys, graph.keys)[trained_on.sources], trained_on.types
    )


def property_examples(graph: Graph, name: str, of: Subject | None) -> Examples:
    if of == "nodes" or (of is None and name not in graph.relationship_properties):
        rows, matrix = node_vectors(graph, name)
        return Examples(matrix, rows)
    name = graph.term_name(name, graph.relationship_properties, "relationship property")
    rows, matrix = column_vectors(graph.relationship_properties[name])
    if not matrix.size or not np.isfinite(matrix).all():
        raise KgxError(f"{name!r} must hold lists of finite numbers on the selected relationships.")
    return Examples(matrix, graph.sources[rows], graph.types[rows])


def with_classes(
    graph: Graph, examples: Examples, source: GroupSource | Path, only: Sequence[str], least: int
) -> tuple[Examples, pl.Series]:
    """The examples whose subject has a class, and those classes. A class needs `least` subjects."""
    groups = node_groups(graph, source).with_columns(pl.col("group").cast(pl.String).str.strip_chars())
    groups = groups.filter(
        np.isin(groups["node"].to_numpy(), examples.subjects),
        ~pl.col("group").is_in(["", CLASS_LABEL, VALUE_LABEL]),
    ).unique()
    names = set(groups["group"])
    for name in only:
        if name not in names:
            raise KgxError(unknown("class", name, names))
    groups = groups.filter(pl.col("group").is_in(list(only or names)))

    size = pl.len().over("group")
    chosen = (
        groups.filter(size >= least).sort(size, "group").unique("node", keep="first").filter(size >= least)
    )
    if chosen["group"].n_unique() < 2:
        sizes = groups.group_by("group").len().sort("len", "group", descending=[True, False]).iter_rows()
        raise KgxError(
            f"At least two classes must each have {least} nodes with vectors, but there are only "
            f"{listing((f'{name} ({count:,})' for name, count in sizes), 5) or 'nodes without'}. "
            "Give other classes, or fewer --folds."
        )
    classed = groups["node"].n_unique()
    if several := groups.filter(pl.col("node").is_duplicated())["node"].n_unique():
        progress.say(
            f"{several:,} nodes have several classes, and count for their rarest. Choose with --class."
        )
    if classed > len(chosen):
        progress.say(
            f"{classed - len(chosen):,} nodes are left out: their classes have fewer than {least} members."
        )
    entries = positions(pl.Series(examples.subjects, dtype=pl.Int64), chosen["node"].cast(pl.Int64))
    rows = np.flatnonzero(entries >= 0)
    return examples.take(rows), chosen["group"].gather(entries[rows])
