from dataclasses import replace
from itertools import combinations, product

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_moons

import kgx
from kgx.algorithms.communities.neo import Overlap
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.properties import Properties
from kgx.core.results import Vectors

CUTS = ["normalised-cut", "ratio-cut", "kernel-k-means", "multilevel"]


def with_earlier(graph, numbers):
    column = pl.Series("earlier", [numbers.get(key) for key in graph.keys])
    return replace(graph, node_properties=Properties.from_table(column.to_frame()))


def points_graph(points):
    graph = Graph.from_pairs([], keys=[f"{row:04}" for row in range(len(points))])
    return graph, Vectors(graph, points)


def sets_of(graph, labels):
    return {frozenset(graph.keys.filter(labels == label)) for label in set(labels) - {-1}}


@pytest.mark.parametrize(
    "name", ["louvain", "leiden", "label-propagation", "girvan-newman", "kernighan-lin", *CUTS]
)
def test_planted_groups_are_found(name, planted, groups_of):
    graph, groups = planted
    options = {"k": 4} if name in ("kernighan-lin", *CUTS) else {}
    assert groups_of(kgx.ALGORITHMS[name](graph, **options)) == groups


@pytest.mark.parametrize("name", CUTS)
def test_a_larger_graph_is_cut_along_its_groups_and_not_at_its_stray_nodes(name):
    oracle = nx.planted_partition_graph(3, 200, 0.08, 0.002, seed=1)
    graph = Graph.from_pairs([*oracle.edges, "ab", "cd"], keys="xyz")
    known = pl.DataFrame({"key": range(600), "group": np.arange(600) // 200})
    result = kgx.ALGORITHMS[name](graph, k=3)
    assert kgx.community_quality(graph, communities=result, known=known).nmi > 0.98
    assert result.table["community"].null_count() == 0


@pytest.mark.parametrize("name", ["louvain", "leiden"])
@pytest.mark.parametrize("resolution", [0.5, 1, 2])
def test_modularity_is_as_networkx_measures_it_and_as_high_as_it_finds(name, resolution, twins, groups_of):
    graph, oracle = twins
    both_ways = nx.MultiGraph([(a, b, data) for a, b, data in oracle.edges(data=True)])
    both_ways.add_nodes_from(oracle)
    result = kgx.ALGORITHMS[name](graph, resolution=resolution)
    modularity = nx.community.modularity(both_ways, groups_of(result), resolution=resolution)
    assert result.summary["modularity"] == pytest.approx(modularity)
    theirs = nx.community.louvain_communities(both_ways, resolution=resolution, seed=0)
    assert modularity > nx.community.modularity(both_ways, theirs, resolution=resolution) - 0.025


def test_leiden_reaches_the_known_optimum_of_the_football_league(football):
    assert kgx.leiden(Graph.from_pairs(football.edges)).summary["modularity"] == pytest.approx(
        0.6046, abs=0.001
    )


def test_leiden_communities_are_connected_even_when_the_earlier_ones_are_not(groups_of):
    oracle = nx.relabel_nodes(nx.barabasi_albert_graph(1500, 2, seed=1), str)
    graph = with_earlier(Graph.from_pairs(oracle.edges), {key: int(key) % 5 for key in oracle})
    for result in (kgx.leiden(graph), kgx.leiden(graph, start="earlier")):
        assert all(nx.is_connected(oracle.subgraph(group)) for group in groups_of(result))
        assert result.summary["modularity"] > 0.5


def test_communities_are_numbered_by_falling_size_and_then_by_smallest_key():
    graph = Graph.from_pairs(["za", "bc", "mn", "no"])
    assert kgx.weak_components(graph).to_dict() == {"m": 0, "n": 0, "o": 0, "a": 1, "z": 1, "b": 2, "c": 2}


def test_the_larger_half_of_a_split_keeps_the_number_and_new_groups_get_unused_ones():
    graph = with_earlier(Graph.from_pairs(["ab", "cd", "de", "xy"]), dict.fromkeys("abcde", 7))
    assert kgx.weak_components(graph, start="earlier").to_dict() == dict(
        zip("abcdexy", [8, 8, 7, 7, 7, 9, 9], strict=True)
    )


@pytest.mark.parametrize(
    "name", ["louvain", "leiden", "label-propagation", "kernighan-lin", "bigclam", "neo-k-means", *CUTS]
)
def test_a_rerun_on_a_slightly_changed_graph_keeps_its_numbers(name):
    pairs = list(nx.powerlaw_cluster_graph(1000, 2, 0.6, seed=1).edges)
    function = kgx.ALGORITHMS[name]
    before = function(Graph.from_pairs(pairs)).to_dict()
    changed = with_earlier(Graph.from_pairs([*pairs[:500], *pairs[503:], ("new", 5)]), before)
    after = function(changed, start="earlier", seed=1).to_dict()
    kept = np.mean(
        [
            bool(set(np.ravel(after[key]).tolist()) & set(np.ravel(number).tolist()))
            for key, number in before.items()
        ]
    )
    assert kept > 0.95


def test_earlier_communities_must_be_numbers():
    with pytest.raises(KgxError, match="must hold community numbers"):
        kgx.leiden(with_earlier(Graph.from_pairs(["ab"]), {"a": "red"}), start="earlier")


def test_plain_label_propagation_ends_with_every_node_in_a_commonest_group_around_it(simple_twins):
    oracle = simple_twins[1]
    labels = kgx.label_propagation(Graph.from_pairs(oracle.edges), resolution=0).to_dict()
    for node, label in labels.items():
        around = [labels[other] for other in oracle[node]]
        assert around.count(label) == max(map(around.count, around))


def test_no_label_floods_groups_that_are_densely_linked(groups_of):
    oracle = nx.relabel_nodes(nx.planted_partition_graph(4, 40, 0.6, 0.2, seed=1), str)
    graph = Graph.from_pairs(oracle.edges)
    assert kgx.label_propagation(graph, resolution=0).summary["communities"] == 1
    found = kgx.label_propagation(graph)
    assert found.summary["modularity"] == pytest.approx(nx.community.modularity(oracle, groups_of(found)))
    assert found.summary["modularity"] > 0.2


def test_girvan_newman_keeps_the_best_level_of_networkx(groups_of):
    oracle = nx.Graph((str(a), str(b)) for a, b in nx.karate_club_graph().edges)
    oracle.add_edge("x", "y")
    levels = [set(map(frozenset, level)) for level in nx.community.girvan_newman(oracle)]
    graph = Graph.from_pairs(oracle.edges)
    assert groups_of(kgx.girvan_newman(graph)) == max(
        levels, key=lambda level: nx.community.modularity(oracle, level)
    )
    assert groups_of(kgx.girvan_newman(graph, k=3)) == levels[0]


def test_girvan_newman_refuses_a_large_graph():
    with pytest.raises(KgxError, match=r"would take about .* Use leiden"):
        kgx.girvan_newman(kgx.ring_lattice(20_000, 4))


@pytest.mark.parametrize("seed", range(3))
def test_cuts_are_near_the_best_that_trying_every_split_finds(seed, groups_of):
    oracle = nx.relabel_nodes(nx.connected_watts_strogatz_graph(10, 4, 0.3, seed=seed), str)
    for weight, (_, _, data) in enumerate(oracle.edges(data=True)):
        data["weight"] = 1 + weight % 3
    graph = Graph.from_pairs(oracle.edges(data="weight"))
    sides = [side for size in range(1, 6) for side in combinations(oracle, size)]
    cuts = {side: nx.cut_size(oracle, side, weight="weight") for side in sides}

    halves = kgx.kernighan_lin(graph)
    assert [len(group) for group in groups_of(halves)] == [5, 5]
    assert halves.summary["cut"] == min(cut for side, cut in cuts.items() if len(side) == 5)
    best = min(nx.normalized_cut_size(oracle, side, weight="weight") for side in sides)
    for function in (kgx.normalised_cut, kgx.kernel_k_means, kgx.multilevel):
        result = function(graph, k=2)
        measured = nx.normalized_cut_size(oracle, *groups_of(result), weight="weight")
        assert result.summary["normalised_cut"] == pytest.approx(measured)
        assert measured <= 1.1 * best
    best = min(cut / len(side) + cut / (10 - len(side)) for side, cut in cuts.items())
    assert kgx.ratio_cut(graph, k=2).summary["ratio_cut"] == pytest.approx(best, rel=0.1)


def test_kernighan_lin_makes_any_number_of_equal_parts(groups_of):
    assert sorted(map(len, groups_of(kgx.kernighan_lin(kgx.erdos_renyi(101, 300), k=5)))) == [
        20,
        20,
        20,
        20,
        21,
    ]


def test_the_hypergraph_cut_is_the_best_that_trying_every_split_finds(groups_of):
    papers, weights = ["abc", "ab", "bcd", "de", "efg", "fgh", "eh", "ah"], [1, 1, 1, 9, 1, 1, 1, 1]
    keys = [*"abcdefgh", *papers]
    nodes = pl.DataFrame({"key": keys, "labels": [["Person"]] * 8 + [["Paper"]] * 8})
    links = np.array([(keys.index(author), keys.index(paper)) for paper in papers for author in paper])
    properties = Properties.from_table(pl.DataFrame({"cited": [None] * 8 + weights}))
    graph = Graph.build(nodes, *links.T, node_properties=properties)

    def normalised_cut(side, weights):
        inside = np.array([len(set(paper) & side) for paper in papers])
        outside = np.array([len(paper) for paper in papers]) - inside
        return (
            weights
            @ (inside * outside / (inside + outside))
            * (1 / (weights @ inside) + 1 / (weights @ outside))
        )

    sides = [set(side) for size in range(1, 5) for side in combinations("abcdefgh", size)]
    for name, given in (("cited", np.array(weights)), (None, np.ones(8))):
        found = groups_of(kgx.hypergraph(graph, hyperedges="Paper", hyperedge_weight=name, k=2))
        assert set().union(*found) == set("abcdefgh")
        assert normalised_cut(found.pop(), given) == pytest.approx(
            min(normalised_cut(side, given) for side in sides)
        )


def test_k_means_finds_blobs_and_neo_k_means_without_overlap_is_the_same(groups_of):
    points, labels = make_blobs(300, centers=[(0, 0), (12, 0), (0, 12)], random_state=0)
    graph, vectors = points_graph(points + 1000)
    plain, neo = (
        kgx.k_means(graph, vectors=vectors, k=3),
        kgx.neo_k_means(graph, vectors=vectors, k=3, alpha=0),
    )
    assert groups_of(plain) == groups_of(neo) == sets_of(graph, labels)
    inertia = sum(points[labels == label].var(axis=0).sum() * 100 for label in range(3))
    assert [plain.summary["inertia"], neo.summary["inertia"]] == pytest.approx([inertia] * 2, rel=1e-3)


def test_dbscan_chooses_a_radius_that_finds_two_moons_and_leaves_noise_out(groups_of):
    points, labels = make_moons(400, noise=0.03, random_state=0)
    graph, vectors = points_graph(np.vstack([points, [[5, 5], [-4, 3]]]))
    assert groups_of(kgx.dbscan(graph, vectors=vectors)) == sets_of(graph, np.append(labels, [-1, -1]))


@pytest.mark.parametrize(("dim", "radius"), [(2, 0.2), (20, 4.2), (2, 0.001)])
def test_dbscan_agrees_with_scikit_learn(dim, radius, groups_of):
    graph, vectors = points_graph(np.random.default_rng(0).normal(size=(300, dim)))
    expected = sets_of(graph, DBSCAN(radius, min_samples=4).fit(vectors.matrix).labels_)
    assert groups_of(kgx.dbscan(graph, vectors=vectors, radius=radius, min_points=4)) == expected


def test_neo_k_means_puts_the_middle_in_both_clusters_and_the_outlier_in_none():
    graph, vectors = points_graph(np.array([[0.0], [1], [2], [3], [6], [9], [10], [11], [12], [20]]))
    found = list(kgx.neo_k_means(graph, vectors=vectors, k=2, alpha=0, beta=0.1).to_dict().values())
    assert found == [[0]] * 4 + [[0, 1]] + [[1]] * 4 + [None]


def test_neo_assignments_are_the_cheapest_that_meet_both_limits():
    costs = np.random.default_rng(0).random(10) + np.repeat([0, 0, 0, 1, 2], 2)
    allowed = (
        picks
        for picks in product([0, 1], repeat=10)
        if sum(picks) == 6 and np.reshape(picks, (5, 2)).any(1).sum() >= 4
    )
    chosen = Overlap(alpha=0.2, beta=0.2).choose(costs, np.arange(0, 11, 2))
    assert chosen.tolist() == np.flatnonzero(min(allowed, key=lambda picks: costs @ picks)).tolist()


@pytest.mark.parametrize(
    ("name", "options"), [("bigclam", {}), ("neo-k-means", {"alpha": 0.1}), ("multilevel", {"alpha": 0.1})]
)
def test_planted_overlapping_groups_are_found(name, options):
    random = np.random.default_rng(0)
    groups = [np.arange(first, first + 55) % 200 for first in range(0, 200, 50)]
    graph = Graph.from_pairs(
        pair for group in groups for pair in combinations(group.tolist(), 2) if random.random() < 0.4
    )
    known = pl.DataFrame({"key": np.concatenate(groups), "group": np.repeat(range(4), 55)})
    result = kgx.ALGORITHMS[name](graph, k=4, **options)
    assert kgx.community_quality(graph, communities=result, known=known).f1 > 0.97
    assert result.summary["in_several"] == pytest.approx(20, abs=3)
