from dataclasses import replace
from itertools import combinations, product

import igraph
import networkx as nx
import numpy as np
import polars as pl
import pytest
from cynetdiff.utils import networkx_to_ic_model, networkx_to_lt_model

import kgx
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.properties import Properties

ARCS = [
    (0, 1, 0.5),
    (0, 1, 0.2),
    (0, 2, 0.1),
    (1, 2, 0.3),
    (2, 3, 0.9),
    (3, 1, 0.3),
    (3, 4, 0.4),
    (4, 3, 0.1),
    (5, 2, 0.6),
]
TINY = Graph.from_pairs(ARCS)


def worlds(model):
    """Every set of live arcs of the tiny graph, as who reaches whom, with its chance."""
    if model == "independent-cascade":
        choices = [[(arc, arc[2]), (None, 1 - arc[2])] for arc in ARCS]
    else:
        into = [[(arc, arc[2]) for arc in ARCS if arc[1] == node] for node in range(6)]
        choices = [[*arcs, (None, 1 - sum(share for _, share in arcs))] for arcs in into]
    for world in product(*choices):
        live = igraph.Graph(6, [arc[:2] for arc, _ in world if arc], directed=True)
        yield np.isfinite(live.distances()), np.prod([chance for _, chance in world])


def exact_chances(model, seeds):
    return sum(reaches[list(seeds)].any(axis=0) * chance for reaches, chance in worlds(model))


def scores(result):
    return result.values["score"].to_numpy()


def curve(result, state="reached"):
    return result.charts[0].table.filter(state=state)["nodes"].to_list()


def test_simulations_meet_exact_enumeration():
    options = {"seeds": ["0"], "runs": 100_001}
    exact = exact_chances("independent-cascade", [0])
    cascade = kgx.independent_cascade(TINY, probability="weight", **options)
    assert scores(cascade) == pytest.approx(exact, abs=0.006)
    assert cascade.summary["spread"] == pytest.approx(exact.sum(), abs=4 * cascade.summary["standard_error"])
    sizes, chances = np.array(
        [(reaches[0].sum(), chance) for reaches, chance in worlds("independent-cascade")]
    ).T
    variance = chances @ (sizes - exact.sum()) ** 2
    assert cascade.summary["standard_error"] == pytest.approx(np.sqrt(variance / 100_001), rel=0.02)
    assert scores(kgx.sir(TINY, probability="weight", recovery=1, **options)) == pytest.approx(
        exact, abs=0.006
    )
    thresholds = kgx.linear_threshold(TINY, share="weight", **options)
    assert scores(thresholds) == pytest.approx(exact_chances("linear-threshold", [0]), abs=0.006)


@pytest.mark.parametrize("probability", [0.01, 0.08, 0.4])
def test_an_igraph_cascade_is_reachability_over_sampled_relationships(probability):
    edges = np.array(nx.barabasi_albert_graph(300, 4, seed=0).to_directed().edges)
    random, sizes = np.random.default_rng(0), []
    for _ in range(400):
        live = igraph.Graph(300, edges[random.random(len(edges)) < probability].tolist(), directed=True)
        sizes.append(len({*live.subcomponent(0, "out"), *live.subcomponent(5, "out")}))
    network = igraph.Graph(300, edges.tolist(), directed=True)
    result = kgx.independent_cascade(network, seeds=[0, 5], probability=probability, runs=4000)
    assert result.summary["spread"] == pytest.approx(np.mean(sizes), abs=4 * np.std(sizes) / 20)


@pytest.mark.parametrize("runs", [3, 64])
def test_a_hub_whose_arcs_rarely_fire_gives_each_its_own_chance(runs):
    chances = np.tile([0.001, 0.02], 1000)
    star = Graph.from_pairs([("hub", f"leaf{i:04}", chance) for i, chance in enumerate(chances)])
    results = [
        kgx.independent_cascade(star, seeds=["hub"], probability="weight", runs=runs, seed=seed)
        for seed in range(640 // runs)
    ]
    reached = np.mean([scores(each)[1:] for each in results], axis=0)
    assert [reached[0::2].mean(), reached[1::2].mean()] == pytest.approx([0.001, 0.02], rel=0.13)


def test_default_chances_and_shares_agree_with_cynetdiff():
    oracle = nx.barabasi_albert_graph(400, 3, seed=0).to_directed()
    for _, target, data in oracle.edges(data=True):
        data["activation_prob"] = data["influence"] = 1 / oracle.in_degree(target)
    graph = Graph.from_pairs(oracle.to_undirected().edges, directed=False)
    for function, convert in (
        (kgx.independent_cascade, networkx_to_ic_model),
        (kgx.linear_threshold, networkx_to_lt_model),
    ):
        model, rows = convert(oracle, rng=0)
        expected = model.compute_marginal_gains([rows[0], rows[1]], [], 5000)[0]
        assert function(graph, seeds=[0, 1], runs=5000).summary["spread"] == pytest.approx(expected, rel=0.04)


def test_the_curve_counts_the_nodes_reached_by_each_step():
    tree = Graph.from_pairs(["ab", "ac", "cd"])
    assert curve(kgx.independent_cascade(tree, seeds=["a"], probability="1")) == [1, 3, 4]
    assert curve(kgx.linear_threshold(tree, seeds=["a"])) == [1, 3, 4]
    assert curve(kgx.sir(tree, seeds=["a"], recovery=1), "infected") == [1, 2, 1, 0]


def test_the_coordination_game_stops_at_a_dense_cluster():
    graph = Graph.from_pairs(["ab", "ac", "bc", "cd", "dx", "xy", "yz", "zx"], directed=False)

    def adopters(**payoffs):
        return "".join(
            key
            for key, score in kgx.coordination_game(graph, seeds=["a"], **payoffs).to_dict().items()
            if score
        )

    assert adopters(new_payoff=1, old_payoff=2) == "a"
    assert adopters(new_payoff=3, old_payoff=2) == "abcd"
    assert adopters(new_payoff=2, old_payoff=1) == "abcdxyz"


def test_thresholds_may_be_a_node_property():
    thresholds = Properties.from_table(pl.DataFrame({"stubborn": [0.0, 0, 0.5, 0.6, 0]}))
    graph = replace(Graph.from_pairs(["ac", "bc", "ad", "bd", "de"]), node_properties=thresholds)
    assert scores(kgx.linear_threshold(graph, seeds=["a"], threshold="stubborn")).tolist() == [1, 0, 1, 0, 0]


@pytest.mark.parametrize(("name", "after"), [("sis", "S"), ("sir", "R")])
def test_an_epidemic_follows_its_markov_chain(name, after):
    oracle, chances, expected = nx.path_graph(3), {"ISS": 1.0}, [1.0]
    for _ in range(5):
        following = {}
        for states, chance in chances.items():
            outcomes = []
            for node, state in enumerate(states):
                escapes = 0.6 ** sum(states[other] == "I" for other in oracle[node])
                outcomes.append(
                    {"S": {"S": escapes, "I": 1 - escapes}, "I": {"I": 0.7, after: 0.3}, "R": {"R": 1}}[
                        state
                    ].items()
                )
            for world in product(*outcomes):
                key = "".join(state for state, _ in world)
                following[key] = following.get(key, 0) + chance * np.prod([each for _, each in world])
        chances = following
        expected.append(sum(states.count("I") * chance for states, chance in chances.items()))
    graph = Graph.from_pairs(oracle.edges, directed=False)
    result = kgx.ALGORITHMS[name](graph, seeds=[0], probability=0.4, recovery=0.3, steps=5, runs=50_000)
    assert curve(result, "infected") == pytest.approx(expected, abs=0.015)


def test_spread_meets_exact_enumeration_for_every_node():
    exact = sum(reaches.sum(axis=1) * chance for reaches, chance in worlds("independent-cascade"))
    assert scores(kgx.spread(TINY, probability="weight")) == pytest.approx(exact, rel=0.015)


def test_the_spread_of_leaves_follows_from_that_of_their_hub():
    star = Graph.from_pairs([("hub", f"leaf{i}") for i in range(100)], directed=False)
    assert scores(kgx.spread(star, samples=101)) == pytest.approx([101] + [2] * 100)


@pytest.mark.parametrize("model", ["independent-cascade", "linear-threshold"])
@pytest.mark.parametrize("method", ["sampling", "celf"])
def test_influence_chooses_as_well_as_greedy_search_on_exact_spreads(model, method):
    reaches, chances = map(np.array, zip(*worlds(model), strict=True))
    spreads = {pair: chances @ reaches[:, pair].any(axis=1).sum(axis=1) for pair in combinations(range(6), 2)}
    first = np.argmax(chances @ reaches.sum(axis=2))
    best = max((pair for pair in spreads if first in pair), key=spreads.get)
    result = kgx.influence(TINY, k=2, model=model, method=method, probability="weight", runs=20_000)
    # Two pairs are nearly level, so either may be chosen.
    chosen = spreads[tuple(sorted(map(int, result.top())))]
    assert chosen >= 0.98 * spreads[best]
    assert result.summary["spread"] == pytest.approx(chosen, rel=0.015)
    assert result.table["score"].sum() == pytest.approx(chosen, rel=0.05)


def test_sampling_avoids_the_overlap_that_the_highest_degrees_fall_for():
    pairs = [(hub, fan) for hub in "ab" for fan in range(20)] + [("c", fan) for fan in range(20, 30)]
    graph = Graph.from_pairs(pairs)
    for name in ("degree", "pagerank", "closeness", "betweenness", "spread", "katz", "hits", "k-core"):
        assert len(kgx.influence(graph, k=2, probability=1, method=name).top()) == 2
    assert kgx.influence(graph, k=2, probability=1, method="degree").summary["spread"] == 22
    assert kgx.influence(graph, k=1, probability=1, method="harmonic").top() == ["a"]
    sampled = kgx.influence(graph, k=2, probability=1).summary
    assert sampled["spread"] == 32
    assert 1 - 1 / np.e - 0.1 <= sampled["guarantee"] <= 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"probability": 1.5}, UsageError, "probability must be .* got 1.5"),
        ({"probability": "-0.1"}, UsageError, "probability must be .* got -0.1"),
        ({"probability": "nan"}, UsageError, "probability must be"),
        ({"probability": "wieght"}, KgxError, "Did you mean weight"),
        ({"probability": "weight"}, KgxError, "from 0 to 1.* such as 3"),
        ({"seeds": []}, UsageError, "No seeds"),
    ],
)
def test_a_wrong_cascade_is_explained(options, error, message):
    with pytest.raises(error, match=message):
        kgx.independent_cascade(Graph.from_pairs([("a", "b", 3)]), **({"seeds": ["a"]} | options))


def test_sampling_refuses_shares_above_1():
    with pytest.raises(KgxError, match=r"into 'c' add up to 1\.6"):
        kgx.influence(Graph.from_pairs(["ac", "bc"]), k=1, model="linear-threshold", probability=0.8)
