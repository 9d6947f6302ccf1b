"""Finds the properties, labels and relationship types that are a target under another name."""

import numpy as np
import polars as pl

from kgx.algorithms.views import Floats, Integers
from kgx.core.graph import Graph, positions
from kgx.models.gnn import columns
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.targets import Truth
from kgx.models.kge.triples import ranges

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
        known = column.gather(truth.known)
        # This quick test spares most columns of a wide table the full one.
        if known.count() < _FEWEST_EXAMPLES or (
            not known.dtype.is_nested() and known.n_unique() < min(len(truth.classes), 3)
        ):
            return False
        table = columns.tokens(known)
        return _matches(truth.known[table["row"].to_numpy()], table["token"].rank("dense").to_numpy(), truth)
    from scipy.stats import rankdata

    values, wanted = columns.numbers(column)[truth.known], truth.members.data
    both = np.isfinite(values)
    if both.sum() < _FEWEST_EXAMPLES or not np.ptp(values[both]) or not np.ptp(wanted[both]):
        return False
    return bool(abs(np.corrcoef(rankdata(values[both]), rankdata(wanted[both]))[0, 1]) >= _SAME_CORRELATION)


def leaking_labels(graph: Graph, truth: Truth, nodes: Rows) -> list[str]:
    """The labels that each stand for one class of these nodes."""
    if truth.classes is None or len(truth.known) < _FEWEST_EXAMPLES or not graph.label_names:
        return []
    labels = columns.tokens(graph.nodes["labels"].gather(nodes[truth.known]))
    names, examples = labels["token"].unique().sort(), truth.known[labels["row"].to_numpy()]
    codes = positions(labels["token"], names)
    values, _, overlaps = _overlaps(examples, codes, truth, _class_sizes(truth.known, truth))
    is_shared = np.bincount(codes) == len(truth.known)
    return names.gather(np.unique(values[(overlaps >= _SAME_SHARE) & ~is_shared[values]])).to_list()


def leaking_types(graph: Graph, truth: Truth, nodes: Rows) -> list[str]:
    """The relationship types that join these nodes to one node for each class, in either direction."""
    if truth.classes is None:
        return []
    places = np.full(graph.node_count, -1)
    places[nodes[truth.known]] = truth.known
    found = set()
    for near, far in ((graph.sources, graph.targets), (graph.targets, graph.sources)):
        links = pl.DataFrame({"example": places[near], "end": far, "type": graph.types})
        links = links.filter(places[near] >= 0).unique()
        for (kind,), table in links.partition_by("type", as_dict=True).items():
            if _matches(table["example"].to_numpy(), table["end"].to_numpy(), truth):
                found.add(graph.type_names[kind])
    return sorted(found)


def _matches(examples: Integers, values: Integers, truth: Truth) -> bool:
    """Whether, among the known examples that have any of these numbered values, each class has one of its own."""
    holders = np.unique(examples)
    sizes = _class_sizes(holders, truth)
    if len(holders) < _FEWEST_EXAMPLES or (sizes > 1).sum() < 2:
        return False
    _, classes, overlaps = _overlaps(examples, values, truth, sizes)
    best = np.zeros(len(sizes))
    np.maximum.at(best, classes, overlaps)
    # Any value fits a class of one, and a constant fits a class that holds nearly all.
    return bool(np.average(best, weights=np.clip(sizes - 1, 0, _FEWEST_EXAMPLES)) >= _SAME_SHARE)


def _classes_of(examples: Integers, truth: Truth) -> tuple[Integers, Integers]:
    """Their classes in one list, and how many each has."""
    starts = truth.members.indptr[examples]
    counts = truth.members.indptr[examples + 1] - starts
    return truth.members.indices[ranges(starts, counts)], counts


def _class_sizes(examples: Integers, truth: Truth) -> Integers:
    return np.bincount(_classes_of(examples, truth)[0], minlength=truth.members.shape[1])


def _overlaps(
    examples: Integers, values: Integers, truth: Truth, sizes: Integers
) -> tuple[Integers, Integers, Floats]:
    """Each value and class that meet, and the Jaccard similarity of their examples."""
    classes, counts = _classes_of(examples, truth)
    pairs, both = np.unique(
        np.repeat(values, counts).astype(np.int64) * len(sizes) + classes, return_counts=True
    )
    met, classes = np.divmod(pairs, len(sizes))
    return met, classes, both / (np.bincount(values)[met] + sizes[classes] - both)
