"""Finds the properties, labels and relationship types that are a target under another name."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.core.graph import Graph
from kgx.models.gnn import columns
from kgx.models.gnn.sparse import Rows
from kgx.models.gnn.targets import Truth

# A value and a class are the same thing if this share of the examples that have either have both.
_SAME_SHARE = 0.9
_SAME_CORRELATION = 0.9999
# With fewer examples, a match may be chance.
_FEWEST_EXAMPLES = 10


def copies(column: pl.Series, truth: Truth) -> bool:
    """Whether a column, with a value for each example, matches the target one to one."""
    if columns.vector_length(column) or column.dtype in (pl.Binary, pl.Object, pl.Struct):
        return False
    if truth.classes is not None:
        # This quick test spares most columns of a wide table the full one.
        enough_values = column.dtype.is_nested() or column.n_unique() >= min(len(truth.classes), 3)
        return enough_values and _matches(_as_matrix(columns.tokens(column), len(column)), truth)
    from scipy.stats import rankdata

    values, wanted = columns.numbers(column)[truth.known], truth.members.data
    both = np.isfinite(values)
    if both.sum() < _FEWEST_EXAMPLES or not np.ptp(values[both]) or not np.ptp(wanted[both]):
        return False
    return bool(abs(np.corrcoef(rankdata(values[both]), rankdata(wanted[both]))[0, 1]) >= _SAME_CORRELATION)


def leaking_labels(graph: Graph, truth: Truth, nodes: Rows) -> list[str]:
    """The labels that each stand for one class of these nodes."""
    labels = columns.label_tokens(graph)
    names = labels["token"].unique().sort()
    if truth.classes is None or names.is_empty() or len(truth.known) < _FEWEST_EXAMPLES:
        return []
    holders = columns.token_matrix(labels, names, graph.node_count)[nodes[truth.known]]
    overlaps = _overlaps(holders, truth.members[truth.known]).max(axis=1).toarray().ravel()
    return names.filter((overlaps >= _SAME_SHARE) & (holders.sum(axis=0) < len(truth.known))).to_list()


def leaking_types(graph: Graph, truth: Truth, nodes: Rows) -> list[str]:
    """The relationship types that join these nodes to one node for each class, in either direction."""
    if truth.classes is None:
        return []
    places = np.full(graph.node_count, -1)
    places[nodes[truth.known]] = truth.known
    found = set()
    for near, far in ((graph.sources, graph.targets), (graph.targets, graph.sources)):
        links = pl.DataFrame({"row": places[near], "token": far, "type": graph.types}).filter(
            pl.col("row") >= 0
        )
        for (kind,), table in links.unique().partition_by("type", as_dict=True).items():
            if _matches(_as_matrix(table.with_columns(value=1.0), len(nodes)), truth):
                found.add(graph.type_names[kind])
    return sorted(found)


def _as_matrix(table: pl.DataFrame, height: int) -> csr_array:
    return columns.token_matrix(table, table["token"].unique(), height)


def _matches(values: csr_array, truth: Truth) -> bool:
    """Whether, among the known examples that have any value, each class has a value of its own."""
    holders = truth.known[np.diff(values.indptr)[truth.known] > 0]
    members = truth.members[holders]
    sizes: NDArray[np.float32] = members.sum(axis=0)
    if len(holders) < _FEWEST_EXAMPLES or (sizes > 1).sum() < 2:
        return False
    best = _overlaps(values[holders], members).max(axis=0).toarray().ravel()
    # Any value fits a class of one, and a constant fits a class that holds nearly all.
    return bool(np.average(best, weights=np.clip(sizes - 1, 0, _FEWEST_EXAMPLES)) >= _SAME_SHARE)


def _overlaps(values: csr_array, members: csr_array) -> csr_array:
    """(values, classes): the Jaccard similarity of their examples."""
    both = (values.T @ members).tocoo()
    both.data = both.data / (values.sum(axis=0)[both.row] + members.sum(axis=0)[both.col] - both.data)
    return both.tocsr()
