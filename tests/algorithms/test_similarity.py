from dataclasses import replace
from itertools import permutations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import kgx
from kgx.algorithms.vectors import node_vectors
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.properties import Properties
from kgx.core.results import Vectors


def best_of(scores, k):
    """The k highest positive scores of each head; of equal ones, those of the smaller key."""
    kept = {}
    for (head, tail), score in sorted(scores.items(), key=lambda item: (-round(item[1], 9), item[0])):
        if score > 1e-12 and head != tail and len(kept.setdefault(head, {})) < k:
            kept[head][head, tail] = score
    return {pair: score for pairs in kept.values() for pair, score in pairs.items()}


def by_keys(graph, matrix):
    return {
        (head, tail): matrix[i, j] for i, head in enumerate(graph.keys) for j, tail in enumerate(graph.keys)
    }


@pytest.mark.parametrize("k", [2, 30])
@pytest.mark.parametrize("unlinked", [False, True])
def test_shared_neighbours_agree_with_networkx(simple_twins, k, unlinked):
    graph, oracle = simple_twins
    pairs = [pair for pair in permutations(oracle, 2) if not (unlinked and oracle.has_edge(*pair))]
    expected = {
        "common-neighbours": [(a, b, len(nx.common_neighbors(oracle, a, b))) for a, b in pairs],
        "jaccard": nx.jaccard_coefficient(oracle, pairs),
        "adamic-adar": nx.adamic_adar_index(oracle, pairs),
    }
    for name, scores in expected.items():
        found = kgx.ALGORITHMS[name](graph, k=k, unlinked=unlinked).to_dict()
        assert found == pytest.approx(best_of({(a, b): score for a, b, score in scores}, k))


def test_direction_and_max_degree_choose_the_neighbours_that_count():
    graph = Graph.from_pairs(["ax", "bx", "cx", "ay", "by", "za", "zc"])
    assert kgx.jaccard(graph, seeds=["a"], direction="out").to_dict() == {("a", "b"): 1, ("a", "c"): 0.5}
    assert kgx.common_neighbours(graph, seeds=["a"], direction="in").to_dict() == {("a", "c"): 1}
    assert kgx.common_neighbours(graph, seeds=["b"], max_degree=2).to_dict() == {("b", "a"): 1}


def test_pairs_say_whether_only_some_heads_were_asked_about():
    graph = Graph.from_pairs(["ax", "bx"])
    assert kgx.jaccard(graph, seeds=["a"]).only_heads
    assert not kgx.jaccard(graph).only_heads


def test_neighbourhood_overlap_leaves_the_two_ends_out(simple_twins):
    graph, oracle = simple_twins
    ties = {(a, b): (set(oracle[a]) - {b}, set(oracle[b]) - {a}) for a, b in oracle.to_directed().edges}
    expected = {
        pair: len(one & other) / len(one | other) for pair, (one, other) in ties.items() if one | other
    }
    assert kgx.neighbourhood_overlap(graph, k=30).to_dict() == pytest.approx(expected)


def test_pagerank_similarity_is_personalised_pagerank_from_each_node(twins):
    graph = twins[0]
    expected = {
        (head, tail): score
        for head in graph.keys
        for tail, score in kgx.personalised_pagerank(graph, seeds=[head]).to_dict().items()
    }
    found = kgx.pagerank_similarity(graph, k=30, direction="out").to_dict()
    assert found == pytest.approx(best_of(expected, 30), abs=1e-7)


def test_katz_similarity_is_the_inverse_less_the_identity(twins):
    graph = twins[0]
    result = kgx.katz_similarity(graph, k=30, direction="out", tolerance=1e-18)
    exact = np.linalg.inv(np.eye(30) - result.summary["beta"] * graph.adjacency.toarray())
    assert result.to_dict() == pytest.approx(best_of(by_keys(graph, exact), 30), abs=1e-10)


@pytest.mark.parametrize("nodes", [30, 450])
def test_low_rank_katz_keeps_the_largest_eigenpairs(nodes):
    graph = kgx.erdos_renyi(nodes, 4 * nodes)
    values, vectors = np.linalg.eigh(graph.adjacency.toarray())
    values[np.argsort(-abs(values))[6:]] = 0
    expected = (vectors * (0.05 * values / (1 - 0.05 * values))) @ vectors.T
    expected = {pair: score for pair, score in by_keys(graph, expected).items() if pair[0] in ("1", "2")}
    found = kgx.katz_similarity(graph, k=3, beta=0.05, rank=6, seeds=["1", "2"]).to_dict()
    assert found == pytest.approx(best_of(expected, 3), rel=1e-3)


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "dot"])
def test_nearest_vectors_are_those_of_a_full_table(metric):
    graph = Graph.from_pairs([], keys=range(1300))
    rows, matrix = np.arange(100, 1300), np.random.default_rng(0).normal(size=(1200, 8)).astype(np.float32)
    table = {
        "cosine": 1 - cdist(matrix, matrix, "cosine"),
        "euclidean": 1 / (1 + cdist(matrix, matrix, "sqeuclidean")),
        "dot": matrix @ matrix.T,
    }[metric]
    np.fill_diagonal(table, -np.inf)
    keys = graph.keys.gather(rows).to_list()
    expected = {(keys[i], keys[j]): table[i, j] for i in range(1200) for j in np.argsort(-table[i])[:2]}
    found = kgx.nearest_vectors(graph, vectors=Vectors(graph, matrix, rows=rows), metric=metric, k=2)
    assert found.to_dict() == pytest.approx(expected, rel=1e-4)


def with_vectors(values, dtype=None):
    table = pl.Series("v", values, dtype).to_frame()
    return replace(Graph.from_pairs(["ab", "bc"]), node_properties=Properties.from_table(table))


@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.List(pl.Int64), pl.Array(pl.Float32, 2)])
def test_nodes_without_a_vector_are_left_out(dtype):
    rows, matrix = node_vectors(with_vectors([[1, 2], None, [3, 4]], dtype), "v")
    assert (rows.tolist(), matrix.tolist()) == ([0, 2], [[1, 2], [3, 4]])


def test_the_vectors_of_another_graph_are_matched_by_key():
    vectors = Vectors(Graph.from_pairs(["cd", "0a"]), np.arange(4.0)[:, None])
    rows, matrix = node_vectors(Graph.from_pairs(["ab", "bc"]), vectors)
    assert (rows.tolist(), matrix.tolist()) == ([0, 2], [[1], [2]])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1.0], [1.0, 2.0], None], "from 1 to 2 numbers"),
        ([[1.0], [float("nan")], [None]], "2 nodes, such as 'b'"),
        (["x", "y", "z"], "lists of numbers"),
        ([None, None, None], "No selected node has a vector"),
    ],
)
def test_a_property_that_holds_no_vectors_is_explained(values, message):
    with pytest.raises(KgxError, match=message):
        kgx.nearest_vectors(with_vectors(values), vectors="v")
