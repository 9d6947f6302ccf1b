import networkx as nx
import numpy as np
import pytest

import kgx
from kgx.algorithms.centrality import series
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.metapath import project_metapath


def summed(oracle):
    """A simple graph with parallel weights added up, in which an undirected loop counts twice, as in kgx."""
    simple = nx.DiGraph() if oracle.is_directed() else nx.Graph()
    simple.add_nodes_from(oracle)
    for a, b, weight in oracle.edges(data="weight", default=1):
        weight *= 2 if a == b and not oracle.is_directed() else 1
        simple.add_edge(a, b, weight=weight + simple.get_edge_data(a, b, {"weight": 0})["weight"])
    return simple


def shortest(oracle):
    simple = nx.DiGraph() if oracle.is_directed() else nx.Graph()
    simple.add_nodes_from(oracle)
    simple.add_weighted_edges_from(sorted(oracle.edges(data="weight", default=1), key=lambda edge: -edge[2]))
    return simple


def to_top(scores):
    return {key: abs(score) / max(map(abs, scores.values())) for key, score in scores.items()}


def test_degree_agrees_with_networkx(twins):
    graph, oracle = twins
    assert kgx.degree(graph).to_dict() == dict(oracle.degree(weight="weight"))
    if graph.directed:
        assert kgx.degree(graph, direction="in").to_dict() == dict(oracle.in_degree(weight="weight"))


@pytest.mark.parametrize("damping", [0, 0.5, 0.85, 0.99])
def test_pagerank_agrees_with_networkx(twins, damping):
    graph, oracle = twins
    expected = nx.pagerank(summed(oracle), damping, tol=1e-14, max_iter=10_000)
    assert kgx.pagerank(graph, damping=damping).to_dict() == pytest.approx(expected, abs=1e-8)


def test_pagerank_is_the_same_when_threads_share_its_products(twins, monkeypatch):
    alone = kgx.pagerank(twins[0]).to_dict()
    monkeypatch.setattr(series, "ENTRIES_PER_THREAD", 10)
    monkeypatch.setenv("KGX_THREADS", "3")
    assert kgx.pagerank(twins[0]).to_dict() == alone


def test_personalised_pagerank_falls_geometrically_round_a_long_ring():
    ring = Graph.from_pairs([(f"{i:03}", f"{(i + 1) % 300:03}") for i in range(300)])
    scores = kgx.personalised_pagerank(ring, seeds=["000"], damping=0.99).values["score"].to_numpy()
    assert scores == pytest.approx(0.01 * 0.99 ** np.arange(300) / (1 - 0.99**300), abs=1e-8)


def test_pagerank_nears_the_flow_equations_as_damping_nears_1():
    scores = kgx.pagerank(Graph.from_pairs(["yy", "ya", "ay", "am", "ma"]), damping=0.999999).to_dict()
    assert scores == pytest.approx({"y": 6 / 15, "a": 6 / 15, "m": 3 / 15}, abs=1e-5)


@pytest.mark.parametrize("kind", ["dir", "undir"])
def test_pagerank_agrees_with_graphalytics(graphalytics, kind):
    rows = graphalytics(f"pr/{kind}-input")
    graph = Graph.from_pairs(
        [(row[0], other) for row in rows for other in row[1:]], keys=[row[0] for row in rows]
    )
    expected = {key: float(score) for key, score in graphalytics(f"pr/{kind}-output")}
    assert kgx.pagerank(graph).to_dict() == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize(("method", "error"), [("exact", 1e-9), ("worklist", 1e-4)])
def test_personalised_pagerank_agrees_with_networkx(twins, method, error):
    graph, oracle = twins
    seeds = ["n001", "n005", "n029"]
    expected = nx.pagerank(summed(oracle), personalization=dict.fromkeys(seeds, 1), tol=1e-14, max_iter=1000)
    assert kgx.personalised_pagerank(graph, seeds=seeds, method=method).to_dict() == pytest.approx(
        expected, abs=error
    )


def test_the_worklist_stays_near_its_seed():
    result = kgx.personalised_pagerank(
        Graph.from_pairs([(i, i + 1) for i in range(5000)]), seeds=[0], method="worklist"
    )
    assert result.summary["visited"] < 200


def test_betweenness_agrees_with_networkx(twins):
    graph, oracle = twins
    expected = nx.betweenness_centrality(shortest(oracle), normalized=False, weight="weight")
    assert kgx.betweenness(graph).to_dict() == pytest.approx(expected)


def test_parallel_relationships_share_the_betweenness_that_networkx_gives_their_pair(twins):
    graph, oracle = twins
    pair = tuple if graph.directed else frozenset
    expected = nx.edge_betweenness_centrality(shortest(oracle), normalized=False, weight="weight")
    found = dict.fromkeys(map(pair, expected), 0)
    for head, tail, score in kgx.relationship_betweenness(graph).table.select("head", "tail", "score").rows():
        found[pair((head, tail))] += score
    assert found == pytest.approx({pair(ends): score for ends, score in expected.items()})


@pytest.mark.parametrize("name", ["betweenness", "closeness", "harmonic"])
def test_sampled_scores_average_to_the_exact_ones(twins, name):
    graph, function = twins[0], kgx.ALGORITHMS[name]
    exact = function(graph).values["score"].fill_null(0).to_numpy()
    results = [function(graph, samples=20, seed=seed) for seed in range(40)]
    mean = np.mean([each.values["score"].fill_null(0).to_numpy() for each in results], axis=0)
    assert mean == pytest.approx(exact, abs=0.12 * exact.max())
    assert results[0].summary == {"sources": 20, "sampled": True}


def test_closeness_and_harmonic_centrality_agree_with_networkx(twins):
    graph, oracle = twins
    expected = nx.closeness_centrality(shortest(oracle), distance="weight")
    assert kgx.closeness(graph).to_dict() == pytest.approx(
        {key: score or None for key, score in expected.items()}
    )
    expected = nx.harmonic_centrality(shortest(oracle), distance="weight")
    assert kgx.harmonic(graph).to_dict() == pytest.approx(
        {key: score / 29 for key, score in expected.items()}
    )


def test_closeness_by_outgoing_paths_over_several_batches_of_sources(random_multigraph):
    graph, oracle = random_multigraph(1, directed=True, weighted=False, nodes=150, relationships=300)
    expected = {key: score or None for key, score in nx.closeness_centrality(oracle.reverse()).items()}
    assert kgx.closeness(graph, direction="out").to_dict() == pytest.approx(expected)


def test_more_paths_of_a_metapath_mean_closer():
    casts = ["ab"] * 5 + ["bc"] * 5 + ["ad", "dc"]
    films = Graph.from_triples(
        [(film, "starring", actor) for film, cast in enumerate(casts) for actor in cast]
    )
    co_stars = project_metapath(films, "^starring/starring")
    assert kgx.betweenness(co_stars).top(1) == ["b"]
    assert kgx.betweenness(co_stars, length="weight").top(1) == ["d"]


@pytest.mark.parametrize("name", ["betweenness", "closeness"])
def test_an_exact_run_of_hours_is_refused_and_names_the_sampled_one(name, monkeypatch):
    monkeypatch.setenv("KGX_THREADS", "1")
    ring = kgx.ring_lattice(1000, 4)
    monkeypatch.setattr(f"kgx.algorithms.centrality.{name}.SECONDS_PER_HOP_STEP", 0.01)
    with pytest.raises(KgxError, match=rf"Exact {name} would take about 14 hours.*--samples"):
        kgx.ALGORITHMS[name](ring)


def test_eigenvector_centrality_agrees_with_networkx(twins):
    graph, oracle = twins
    both_ways = summed(nx.MultiGraph([(a, b, data) for a, b, data in oracle.edges(data=True)]))
    both_ways.add_nodes_from(oracle)
    for direction, simple in (("both", both_ways), ("in", summed(oracle))):
        expected = to_top(nx.eigenvector_centrality(simple, 10_000, 1e-13, weight="weight"))
        assert kgx.eigenvector(graph, direction=direction).to_dict() == pytest.approx(expected, abs=1e-7)


def test_eigenvector_centrality_along_a_graph_without_cycles_names_the_remedy():
    with pytest.raises(KgxError, match="without cycles"):
        kgx.eigenvector(Graph.from_pairs(["ab", "bc"]), direction="in")


def test_hits_agrees_with_networkx(twins):
    graph, oracle = twins
    hubs, authorities = nx.hits(summed(oracle), tol=1e-13)
    result = kgx.hits(graph)
    assert result.to_dict() == pytest.approx(to_top(authorities), abs=1e-7)
    assert dict(result.table.select("key", "hub").rows()) == pytest.approx(to_top(hubs), abs=1e-7)


def test_katz_agrees_with_networkx_and_refuses_a_beta_that_diverges(twins):
    graph, oracle = twins
    radius = max(abs(np.linalg.eigvals(nx.to_numpy_array(summed(oracle)))))
    assert kgx.katz(graph).summary["beta"] == pytest.approx(0.5 / radius, rel=1e-5)
    expected = nx.katz_centrality_numpy(summed(oracle), 0.95 / radius, normalized=False, weight="weight")
    scores = kgx.katz(graph, beta=0.95 / radius).to_dict()
    assert scores == pytest.approx({key: score - 1 for key, score in expected.items()}, abs=1e-7)
    with pytest.raises(UsageError, match=f"{1 / radius:.4g}"):
        kgx.katz(graph, beta=1.01 / radius)
