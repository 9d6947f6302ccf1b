import subprocess
import sys

import networkx
import numpy as np
import pytest

import kgx
from kgx.algorithms.vectors import unit_rows
from kgx.core.errors import KgxError
from kgx.core.graph import Graph

TRIPLE_MODELS = [
    ("triple2vec", {}),
    ("triple2vec", {"unweighted": True}),
    ("weighted-triple2vec", {}),
    ("weighted-triple2vec", {"variant": "paper"}),
]
NODE_MODELS = [
    ("deepwalk", {}),
    ("node2vec", {"p": 0.5, "q": 2}),
    ("line", {}),
    ("line", {"order": "first"}),
    ("line", {"order": "second"}),
    ("metapath2vec", {"paths": ["link/^link"]}),
    ("similarity-embedding", {}),
]
AWKWARD = {
    "one triple": [("a", "p", "b")],
    "one loop": [("a", "p", "a")],
    "isolated triples": [(f"s{i}", f"p{i % 3}", f"o{i}") for i in range(50)],
    "loops and twins": [("a", "p", "a"), ("a", "p", "a"), ("a", "p", "b"), ("b", "q", "a"), ("c", "q", "c")],
    "one predicate": [(i, "p", i * 7 % 40) for i in range(40)],
    "thousands of predicates": [(i % 300, f"p{i}", i * 7 % 500) for i in range(2000)],
}


@pytest.fixture(scope="module")
def planted():
    pairs = networkx.planted_partition_graph(3, 60, 0.2, 0.004, seed=0).edges
    return Graph.from_pairs((f"{a:03}", f"{b:03}") for a, b in pairs)


def share_nearest_alike(vectors, groups):
    vectors = unit_rows(vectors)
    return np.mean(groups[(vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(axis=1)] == groups)


@pytest.mark.parametrize(("name", "options"), NODE_MODELS + TRIPLE_MODELS)
def test_vectors_find_planted_groups_repeat_and_survive_saving(name, options, planted, tmp_path):
    model = kgx.train(name, planted, dim=16, **options)
    model.save(tmp_path / "model")
    vectors = model.embeddings

    assert vectors.matrix.shape == (180, 16)
    assert share_nearest_alike(vectors.matrix, vectors.rows // 60) > 0.9
    for other in (kgx.load_model(tmp_path / "model"), kgx.train(name, planted, dim=16, **options)):
        assert other.table.equals(model.table)
        assert np.array_equal(other.embeddings.triples, vectors.triples)


@pytest.mark.parametrize(("name", "options"), TRIPLE_MODELS)
@pytest.mark.parametrize("shape", AWKWARD)
def test_awkward_graphs_give_every_triple_a_finite_vector_that_is_not_zero(name, options, shape):
    graph = Graph.from_triples(AWKWARD[shape])
    limit = {"epochs": 3} if name.startswith("weighted") else {}
    vectors = kgx.train(name, graph, dim=16, walks=2, walk_length=10, **options, **limit).embeddings
    assert vectors.triples.shape == (graph.relationship_count, 16)
    for matrix in (vectors.triples, vectors.matrix):
        assert np.isfinite(matrix).all()
        assert matrix.any(axis=1).all()


@pytest.mark.parametrize(("name", "options"), TRIPLE_MODELS)
def test_a_hub_of_100_000_triples_gives_finite_vectors(name, options):
    graph = Graph.from_triples((i, f"p{i % 50}", "hub") for i in range(100_000))
    limit = {"epochs": 3} if name.startswith("weighted") else {}
    vectors = kgx.train(name, graph, dim=16, walks=1, walk_length=5, **options, **limit).embeddings
    assert np.isfinite(vectors.triples).all()


def test_a_hub_does_not_blow_up_node_vectors():
    vectors = kgx.train(
        "deepwalk", Graph.from_pairs((i, i % 3) for i in range(3, 5000)), dim=16, walks=3
    ).embeddings
    assert np.linalg.norm(vectors.matrix, axis=1).max() < 20
    assert share_nearest_alike(vectors.matrix[:500], vectors.graph.keys[:500].cast(int).to_numpy() % 3) == 1


def test_nodes_in_tiny_components_get_no_outsized_vectors():
    pairs = [*networkx.gnm_random_graph(1000, 5000, seed=0).edges, ("loop", "loop"), ("x", "y")]
    lengths = np.linalg.norm(kgx.train("deepwalk", Graph.from_pairs(pairs), dim=16).embeddings.matrix, axis=1)
    assert lengths.max() < 3 * np.median(lengths)


def test_an_entitys_vector_is_the_mean_of_its_triples():
    graph = Graph.from_triples(AWKWARD["loops and twins"])
    vectors = kgx.train("weighted-triple2vec", graph, dim=16).embeddings
    for node in range(graph.node_count):
        own = (graph.sources == node) | (graph.targets == node)
        np.testing.assert_allclose(vectors.matrix[node], vectors.triples[own].mean(axis=0), atol=1e-6)


def test_weights_decide_which_nodes_are_alike():
    pairs = [(f"{a:02}", f"{b:02}", 100 if a // 10 == b // 10 else 1) for a in range(30) for b in range(a)]
    vectors = kgx.train("node2vec", Graph.from_pairs(pairs), q=2, dim=16, walks=40).embeddings
    assert share_nearest_alike(vectors.matrix, vectors.rows // 10) == 1


@pytest.mark.parametrize("name", ["deepwalk", "line", "similarity-embedding", "weighted-triple2vec"])
def test_a_node_without_relationships_has_no_vector_and_a_graph_without_any_is_refused(name):
    assert kgx.train(name, Graph.from_pairs(["ab"], keys="z"), dim=16).table["key"].to_list() == ["a", "b"]
    with pytest.raises(KgxError, match="no relationships"):
        kgx.train(name, Graph.from_pairs([], keys="z"))


def test_metapath2vec_walks_an_open_path_there_and_back_and_leaves_out_other_nodes():
    graph = Graph.from_triples([("A", "starring", "x"), ("B", "starring", "x"), ("A", "genre", "g")])
    assert kgx.train("metapath2vec", graph, paths=["starring"], dim=16).table["key"].to_list() == [
        "A",
        "B",
        "x",
    ]
    with pytest.raises(KgxError, match="No path matches"):
        kgx.train("metapath2vec", graph, paths=["starring/genre"])


@pytest.mark.parametrize(
    "measure", ["adjacency", "hops", "paths", "common-neighbours", "jaccard", "adamic-adar"]
)
def test_similarity_embeddings_are_the_best_fit_to_networkxs_measure(measure):
    club = networkx.Graph(networkx.karate_club_graph().edges)
    nodes = sorted(club, key=str)
    pairs, links = [(a, b) for a in nodes for b in nodes], networkx.to_numpy_array(club, nodes)
    likeness = {
        "adjacency": lambda: links,
        "hops": lambda: [networkx.shortest_path_length(club, a, b) <= 2 for a, b in pairs],
        "paths": lambda: links + links @ links,
        "common-neighbours": lambda: [len(set(club[a]) & set(club[b])) for a, b in pairs],
        "jaccard": lambda: [score for *_, score in networkx.jaccard_coefficient(club, pairs)],
        "adamic-adar": lambda: [
            sum(1 / np.log(max(club.degree[n], 2)) for n in set(club[a]) & set(club[b])) for a, b in pairs
        ],
    }[measure]()
    values, vectors = np.linalg.eigh(np.reshape(likeness, (34, 34)).astype(float))

    found = kgx.train(
        "similarity-embedding", Graph.from_pairs(club.edges), measure=measure, dim=4
    ).embeddings.matrix

    np.testing.assert_allclose(found @ found.T, vectors[:, -4:] * values[-4:] @ vectors[:, -4:].T, atol=0.02)


def test_these_models_do_not_import_torch():
    code = "import sys, kgx.models.walks.triples, kgx.models.evaluate; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
