from collections import Counter

import networkx as nx
import numpy as np
import pytest

import kgx
from kgx.core.errors import UsageError
from kgx.core.graph import Graph


def pairs_of(graph):
    return [frozenset(ends) for ends in graph.triples().select("head", "tail").rows()]


def test_stats_agree_with_networkx(simple_twins):
    graph, oracle = simple_twins
    hops = [n for _, row in nx.all_pairs_shortest_path_length(oracle) for n in row.values() if n]
    expected = {
        "linked_pairs": oracle.number_of_edges(),
        "max_degree": max(dict(oracle.degree).values()),
        "isolated": nx.number_of_isolates(oracle),
        "components": nx.number_connected_components(oracle),
        "giant_share": max(map(len, nx.connected_components(oracle))) / len(oracle),
        "transitivity": nx.transitivity(oracle),
        "mean_distance": np.mean(hops),
        "diameter": max(hops),
        "distances_sampled": False,
    }
    result = kgx.stats(graph)
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert np.ceil(result.effective_diameter) == np.quantile(hops, 0.9, method="inverted_cdf")
    drawn = result.charts[0].table.filter(graph="graph").select("degree", "share of nodes").rows()
    assert drawn == [(n, count / 30) for n, count in enumerate(nx.degree_histogram(oracle)) if n and count]


def test_stats_count_what_the_table_ignores():
    result = kgx.stats(Graph.from_pairs(["ab", "ab", "ba", "bc", "cc"]))
    assert (result.loops, result.parallel, result.reciprocity, result.strong_components) == (1, 1, 2 / 3, 2)


def test_a_small_world_is_more_clustered_than_its_null_models_and_sampling_is_declared():
    result = kgx.stats(kgx.watts_strogatz(1000, 10), samples=64)
    rows = {measure: figures for measure, *figures in result.table.rows()}
    # Barrat and Weigt's formula for a small world, and the mean degree over the nodes for a random graph.
    assert rows["transitivity"] == pytest.approx([3 * 8 / (4 * 9) * 0.9**3, 0.01, 0.01], abs=0.02)
    assert rows["linked_pairs"] == pytest.approx([5000] * 3, rel=0.01)
    assert result.distances_sampled
    assert result.mean_distance == pytest.approx(
        kgx.stats(kgx.watts_strogatz(1000, 10)).mean_distance, rel=0.02
    )


@pytest.mark.parametrize("nodes", [6, 7])
def test_erdos_renyi_draws_every_pair_equally_often_and_none_twice(nodes):
    total = nodes * (nodes - 1) // 2
    assert len(set(pairs_of(kgx.erdos_renyi(nodes, total)))) == total
    counts = Counter(pair for seed in range(100) for pair in pairs_of(kgx.erdos_renyi(nodes, 10, seed=seed)))
    assert list(counts.values()) == pytest.approx([1000 / total] * total, abs=18)


def test_the_configuration_model_keeps_degrees(twins):
    graph = twins[0]
    assert kgx.configuration_model(graph).degrees.tolist() == graph.degrees.tolist()
    assert kgx.degree(kgx.configuration_model([3, 1, 0, 2])).to_dict() == {"0": 3, "1": 1, "2": 0, "3": 2}


def test_a_ring_lattice_is_that_of_networkx():
    expected = {frozenset(map(str, ends)) for ends in nx.watts_strogatz_graph(11, 4, 0).edges}
    assert (
        set(pairs_of(kgx.ring_lattice(11, 4)))
        == set(pairs_of(kgx.watts_strogatz(11, 4, rewiring=0)))
        == expected
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("erdos_renyi", (4, 7)), ("ring_lattice", (9, 3)), ("configuration_model", ([1, 2],))],
)
def test_a_graph_that_cannot_exist_is_refused(name, arguments):
    with pytest.raises(UsageError):
        getattr(kgx, name)(*arguments)
