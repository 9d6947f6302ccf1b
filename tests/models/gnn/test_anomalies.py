from itertools import combinations

import numpy as np

import kgx
from kgx.core.graph import Graph
from tests.models.gnn.graphs import described

ODD = ["p3", "p40", "p77", "p101"]


def communities(strays=(), odd_features=()):
    """Six tight groups with features of their own. Strays link anywhere; the others have another group's features."""
    random = np.random.default_rng(0)
    pairs = [
        (f"p{node}", f"p{other if f'p{node}' in strays else other // 6 * 6 + node % 6}")
        for node in range(120)
        for other in random.choice(120, 12 if f"p{node}" in strays else 5, replace=False)
    ]
    graph = Graph.from_pairs(pairs, keys=["alone"])
    groups = np.arange(120) + [f"p{node}" in odd_features for node in range(120)]
    features = np.eye(6)[groups % 6] + random.normal(0, 0.1, (120, 6))
    return described(
        graph, x={f"p{node}": row for node, row in enumerate(features.tolist())}, odd=dict.fromkeys(ODD, True)
    )


def test_dominant_finds_nodes_unlike_their_neighbours(tmp_path):
    graph = communities(odd_features=ODD)
    model = kgx.train("dominant", graph, target="odd", alpha=0.8, save=tmp_path / "model")
    assert set(model.predictions.top(4)) == set(ODD) and model.metrics["roc_auc"] == 1
    assert model.summary["features"] == ["x"]
    assert kgx.load_model(tmp_path / "model").apply(graph).table.equals(model.table)


def test_vgae_finds_a_ring_of_strangers_and_nodes_unlike_their_neighbours():
    ring = [f"p{node}" for node in range(10, 16)]
    plain = communities(odd_features=ODD)
    graph = Graph.from_pairs([*plain.triples().select("head", "tail").rows(), *combinations(ring, 2)])
    graph = described(graph, x=dict(zip(plain.keys, plain.node_properties["x"].to_list(), strict=True)))
    assert set(kgx.train("vgae", graph, epochs=60).predictions.top(12)) >= {*ring, *ODD}


def test_vgae_finds_nodes_with_unlikely_links_and_scores_no_node_without_any(tmp_path):
    model = kgx.train("vgae", communities(strays=ODD), target="odd", epochs=60, save=tmp_path / "model")
    assert set(model.predictions.top(6)) >= set(ODD) and model.predictions.to_dict()["alone"] is None
    assert kgx.load_model(tmp_path / "model").table.equals(model.table)
