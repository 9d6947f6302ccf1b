import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph


def by_pair(result):
    return {frozenset((head, tail)): score for (head, _, tail), score in result.to_dict().items()}


def test_components_agree_with_networkx(random_multigraph, groups_of):
    graph, oracle = random_multigraph(3, directed=True, weighted=False, relationships=40)
    assert groups_of(kgx.weak_components(graph)) == set(
        map(frozenset, nx.weakly_connected_components(oracle))
    )
    assert groups_of(kgx.strong_components(graph)) == set(
        map(frozenset, nx.strongly_connected_components(oracle))
    )


def test_cores_and_cliques_agree_with_networkx(simple_twins, groups_of):
    graph, oracle = simple_twins
    assert kgx.k_core(graph).to_dict() == nx.core_number(oracle)
    assert set(kgx.k_core(graph, k=2).table.drop_nulls()["key"]) == set(nx.k_core(oracle, 2))
    assert groups_of(kgx.cliques(graph)) == {
        frozenset(each) for each in nx.find_cliques(oracle) if len(each) > 2
    }


@pytest.mark.parametrize("min_size", [1, 2, 5])
def test_cliques_agree_with_networkx_where_a_node_has_over_64_candidates(min_size, groups_of):
    oracle = nx.complete_graph(70)
    oracle.remove_edges_from([(0, 69), (3, 66), (3, 4), (64, 65)])
    oracle.update(nx.gnp_random_graph(150, 0.03, seed=min_size).edges(range(70, 150)), ["alone"])
    oracle = nx.relabel_nodes(oracle, str)
    found = kgx.cliques(Graph.from_pairs(oracle.edges, keys=oracle), min_size=min_size)
    expected = {frozenset(each) for each in nx.find_cliques(oracle) if len(each) >= min_size}
    assert (groups_of(found), found.summary["communities"]) == (expected, len(expected))


def test_too_many_cliques_are_refused():
    graph = Graph.from_pairs(nx.complete_multipartite_graph(*[3] * 20).edges)
    with pytest.raises(KgxError, match="more than 1,000 maximal cliques"):
        kgx.cliques(graph, max_cliques=1000)


def test_triangles_and_clustering_agree_with_networkx(simple_twins):
    graph, oracle = simple_twins
    assert kgx.triangles(graph).to_dict() == nx.triangles(oracle)
    defined = {key: score for key, score in nx.clustering(oracle).items() if oracle.degree[key] > 1}
    result = kgx.local_clustering(graph)
    assert result.to_dict() == pytest.approx(dict.fromkeys(oracle) | defined)
    assert result.summary == pytest.approx(
        {"average_clustering": sum(defined.values()) / len(defined), "transitivity": nx.transitivity(oracle)}
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from("abcdefghij"), st.sampled_from("abcdefghij")), min_size=5, max_size=16)
)
def test_weak_spots_are_what_removing_them_shows(pairs):
    graph, oracle = Graph.from_pairs(pairs), nx.Graph([(a, b) for a, b in pairs if a != b])

    def stranded(node, nodes=(), edges=()):
        rest = nx.restricted_view(oracle.subgraph(nx.node_connected_component(oracle, node)), nodes, edges)
        return len(rest) - max(map(len, nx.connected_components(rest)))

    points = {node: stranded(node, nodes=[node]) for node in nx.articulation_points(oracle)}
    assert kgx.articulation_points(graph).to_dict() == points
    bridges = {frozenset(ends): stranded(ends[0], edges=[ends]) for ends in nx.bridges(oracle)}
    assert by_pair(kgx.bridges(graph)) == bridges
    spans = {
        frozenset((a, b)): span if span < float("inf") else None for a, b, span in nx.local_bridges(oracle)
    }
    assert by_pair(kgx.local_bridges(graph)) == spans


def test_long_spans_agree_with_networkx():
    oracle = nx.relabel_nodes(nx.connected_watts_strogatz_graph(200, 2, 0.1, seed=1), str)
    oracle.add_edges_from((str(i), str(i * 7 % 200)) for i in range(1, 200, 9) if i * 7 % 200 != i)
    spans = {
        frozenset((a, b)): span if span < float("inf") else None for a, b, span in nx.local_bridges(oracle)
    }
    assert by_pair(kgx.local_bridges(Graph.from_pairs(oracle.edges))) == spans


def test_distances_from_the_nearest_seed_agree_with_networkx(twins):
    graph, oracle = twins
    expected = nx.multi_source_dijkstra_path_length(oracle, {"n001", "n002"})
    assert kgx.shortest_paths(graph, seeds=["n001", "n002"]).to_dict() == dict.fromkeys(oracle) | expected


def test_a_path_names_the_type_of_each_step():
    films = Graph.from_triples(
        [
            ("Alien", "director", "Scott"),
            ("Gladiator", "producer", "Scott"),
            ("Gladiator", "starring", "Crowe"),
        ]
    )
    path = kgx.shortest_paths(films, seeds=["alien"], to="Crowe", direction="both").table
    assert path.select("key", "via").rows() == [
        ("Alien", None), ("Scott", "director"), ("Gladiator", "producer"), ("Crowe", "starring"),
    ]  # fmt: skip
    with pytest.raises(KgxError, match="Set direction to both"):
        kgx.shortest_paths(films, seeds=["Alien"], to="Crowe")


def test_a_length_of_0_is_a_relationship_all_the_same():
    graph = Graph.from_pairs([("a", "b", 0), ("b", "c", 2), ("a", "c", 3)])
    assert kgx.shortest_paths(graph, seeds=["a"]).to_dict() == {"a": 0, "b": 0, "c": 2}


def test_an_ego_network_agrees_with_networkx(simple_twins):
    graph, oracle = simple_twins
    result = kgx.ego_network(graph, seeds=["n003"], radius=2)
    assert result.to_dict() == nx.single_source_shortest_path_length(oracle, "n003", 2)
    assert (result.summary["density"] or 0) == pytest.approx(nx.density(nx.ego_graph(oracle, "n003", 2)))


def adjacency_lists(rows):
    return Graph.from_pairs(
        [(row[0], other) for row in rows for other in row[1:]], keys=[row[0] for row in rows]
    )


@pytest.mark.parametrize("kind", ["dir", "undir"])
def test_paths_and_components_agree_with_graphalytics(graphalytics, groups_of, kind):
    hops = {key: int(n) if int(n) < 2**63 - 1 else None for key, n in graphalytics(f"bfs/{kind}-output")}
    assert (
        kgx.shortest_paths(adjacency_lists(graphalytics(f"bfs/{kind}-input")), seeds=["1"]).to_dict() == hops
    )

    keys = [key for (key,) in graphalytics(f"sssp/{kind}-input.v")]
    graph = Graph.from_pairs(graphalytics(f"sssp/{kind}-input.e"), keys=keys, directed=kind == "dir")
    lengths = {key: float(n) if n != "Infinity" else None for key, n in graphalytics(f"sssp/{kind}-output")}
    assert kgx.shortest_paths(graph, seeds=["1"]).to_dict() == pytest.approx(lengths)

    rows = graphalytics(f"wcc/{kind}-output")
    expected = {frozenset(key for key, other in rows if other == group) for _, group in rows}
    assert groups_of(kgx.weak_components(adjacency_lists(graphalytics(f"wcc/{kind}-input")))) == expected


def test_local_clustering_agrees_with_graphalytics_which_writes_0_for_undefined(graphalytics):
    scores = kgx.local_clustering(adjacency_lists(graphalytics("lcc/undir-input"))).to_dict()
    expected = {key: float(score) for key, score in graphalytics("lcc/undir-output")}
    assert {key: score or 0 for key, score in scores.items()} == pytest.approx(expected)
