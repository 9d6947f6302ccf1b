"""Finds the vectors of a graph's nodes, in a node property or in a result."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph, positions
from kgx.core.results import Model, Vectors

VectorSource = str | Vectors | Model


def node_vectors(graph: Graph, source: VectorSource) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The rows of the nodes that have a vector, ascending, and their (rows, dim) matrix.

    A result may be of another graph: its nodes are matched by key. A property that holds one number per node
    counts as vectors of length 1.
    """
    if isinstance(source, str):
        name = graph.term_name(source, graph.node_properties, "node property")
        rows, matrix = column_vectors(graph.node_properties[name])
    elif isinstance(source, Vectors | Model):
        vectors = source if isinstance(source, Vectors) else source.embeddings
        entries = positions(graph.keys, vectors.graph.keys.gather(vectors.rows))
        rows = np.flatnonzero(entries >= 0)
        name, matrix = "embedding", vectors.matrix[entries[rows]]
    else:
        raise UsageError(
            f"Vectors come from a node property or a trained model, got {type(source).__name__}."
        )
    if not matrix.size:
        raise KgxError(f"No selected node has a vector in {name!r}. Train a model and write it back first.")
    broken = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if len(broken):
        raise KgxError(
            f"{name!r} must hold finite numbers, but does not on {len(broken):,} nodes, "
            f"such as {graph.keys[int(rows[broken[0]])]!r}."
        )
    return rows, matrix


def column_vectors(column: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    rows, present = np.flatnonzero(column.is_not_null().to_numpy()), column.drop_nulls()
    if not len(rows):
        return rows, np.empty((0, 0), np.float32)
    inner = column.dtype.inner if isinstance(column.dtype, pl.List | pl.Array) else column.dtype
    if not inner.is_numeric():
        raise KgxError(f"{column.name!r} must hold lists of numbers, but holds {column.dtype}.")
    if present.dtype == pl.List:
        lengths = present.list.len().to_numpy()
        if lengths.min() != lengths.max():
            raise KgxError(
                f"The vectors in {column.name!r} have from {lengths.min()} to {lengths.max()} numbers. "
                "Select nodes whose vectors come from one model."
            )
        present = present.list.to_array(int(lengths[0]))
    return rows, np.ascontiguousarray(present.to_numpy().reshape(len(rows), -1), np.float32)


def unit_rows(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return np.asarray(matrix / np.where(lengths > 0, lengths, np.float32(1)), np.float32)
