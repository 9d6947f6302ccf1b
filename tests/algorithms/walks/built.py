"""The triple graph built in full, straight from its definition, and a check of sampled steps."""

import numpy as np
from hypothesis import strategies

from kgx.core.graph import Graph

# So few entities that loops, parallel and reversed triples are common.
multigraphs = strategies.lists(
    strategies.tuples(*(strategies.sampled_from(names) for names in ("abcdef", "pqr", "abcdef"))),
    min_size=1,
    max_size=16,
).map(Graph.from_triples)


def end_sets(graph):
    return [{head, tail} for head, tail in zip(graph.sources, graph.targets, strict=True)]


def built_adjacency(graph):
    ends = end_sets(graph)
    return np.array([[float(i != j and bool(a & b)) for j, b in enumerate(ends)] for i, a in enumerate(ends)])


def normalised(weights):
    totals = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


def built_features(graph):
    return normalised(built_adjacency(graph) @ np.eye(len(graph.type_names))[graph.types])


def built_propagation(graph):
    looped = built_adjacency(graph) + np.eye(graph.relationship_count)
    roots = looped.sum(axis=1) ** -0.5
    return roots[:, None] * looped * roots


def assert_drawn_by(counts, weights):
    """Counts lie within five standard deviations of their weights' shares, and are 0 where those are."""
    expected = normalised(weights) * counts.sum(axis=-1, keepdims=True)
    assert not counts[weights == 0].any()
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 3).all()
