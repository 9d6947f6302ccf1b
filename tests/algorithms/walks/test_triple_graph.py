import numpy as np
from hypothesis import given

from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.walks.triple_graph import TripleGraph
from kgx.algorithms.walks.triple_steps import balanced_steps, cosine_steps, predicate_steps, unweighted_steps
from kgx.algorithms.walks.walker import END, Walker
from kgx.models.walks.triples import predicate_likeness
from tests.algorithms.walks.built import (
    assert_drawn_by,
    built_adjacency,
    built_features,
    built_propagation,
    end_sets,
    multigraphs,
)

ROUNDS = 5000


def assert_steps_follow(law, weights):
    walks = np.concatenate(list(Walker(law, ROUNDS, 3).walks(np.random.default_rng(0))))
    counts = np.zeros((law.size + 1, law.size + 1))
    np.add.at(counts, (walks[:, :-1], walks[:, 1:]), 1)
    assert_drawn_by(counts[:END, :END], weights)
    assert ((counts[:END, END] > 0) == (weights.sum(axis=1) == 0)).all()


def sharp_vectors(count):
    """Many of their cosines are 0 or tiny, so that proposals fail and the exact scan runs."""
    random = np.random.default_rng(1)
    return unit_rows(
        (random.random((count, 16)) ** 8 * (random.random((count, 16)) < 0.4)).astype(np.float32)
    )


@given(multigraphs)
def test_degrees_features_and_propagation_equal_those_of_the_built_graph(graph):
    triples = TripleGraph.of(graph)
    values = np.random.default_rng(0).standard_normal((triples.size, 16), np.float32)
    features = triples.neighbour_mean(np.eye(16, dtype=np.float32)[graph.types])

    assert triples.degrees.tolist() == built_adjacency(graph).sum(axis=1).tolist()
    np.testing.assert_allclose(features[:, : len(graph.type_names)], built_features(graph), atol=1e-6)
    np.testing.assert_allclose(triples.propagate(values), built_propagation(graph) @ values, atol=1e-5)


@given(multigraphs)
def test_unweighted_steps_reach_each_neighbour_equally_often(graph):
    assert_steps_follow(unweighted_steps(TripleGraph.of(graph)), built_adjacency(graph))


@given(multigraphs)
def test_the_papers_steps_follow_the_cosines_on_the_built_graph(graph):
    vectors = sharp_vectors(graph.relationship_count)
    assert_steps_follow(
        cosine_steps(TripleGraph.of(graph), vectors), built_adjacency(graph) * (vectors @ vectors.T)
    )


@given(multigraphs)
def test_triple2vecs_steps_follow_the_cosines_of_predicates_that_share_subject_and_object(graph):
    pairs = [
        set(zip(graph.sources[graph.types == p], graph.targets[graph.types == p], strict=True))
        for p in range(len(graph.type_names))
    ]
    rows = unit_rows(np.array([[len(a & b) for b in pairs] for a in pairs], float))[graph.types]
    law = predicate_steps(TripleGraph.of(graph), predicate_likeness(graph))
    assert_steps_follow(law, built_adjacency(graph) * (rows @ rows.T))


@given(multigraphs)
def test_balanced_steps_give_both_ends_one_share_and_soften_the_cosine(graph):
    ends, vectors = end_sets(graph), sharp_vectors(graph.relationship_count)
    others = [sum(node in each for each in ends) - 1 for node in range(graph.node_count)]
    shares = np.array([[sum(1 / max(others[node], 1) for node in a & b) for b in ends] for a in ends])
    weights = built_adjacency(graph) * shares * (1 + vectors @ vectors.T) / 2
    assert_steps_follow(balanced_steps(TripleGraph.of(graph), vectors), weights)
