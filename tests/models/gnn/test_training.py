import json

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import kgx
from kgx.cli.main import main
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models.gnn.outcomes import Outcome
from kgx.models.gnn.pairs import separation
from kgx.models.gnn.targets import listed_nodes
from tests.models.gnn.graphs import (
    TOPICS,
    described,
    films,
    papers,
    share_right,
    topic_of,
    with_relationship_properties,
)

QUICK = {"dim": 16, "epochs": 40}
KEYS = [f"p{number}" for number in range(150)]
NETWORKS = ["gcn", "graphsage", "gat", "gatv2", "appnp", "hmsg", "han", "rgcn"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in NETWORKS),
        ("graphsage", {"aggregator": "pool"}),
        ("graphsage", {"aggregator": "lstm"}),
        ("graphsage", {"neighbours": 3, "batch_size": 32, "drop_relationships": 0.2, "epochs": 15}),
        ("gcn", {"layers": 3, "skip": True, "jumping": "max", "batch_norm": True, "dense_after": 1}),
        ("gat", {"add_relationships": 2, "virtual_node": True, "jumping": "concat"}),
        ("rgcn", {"block_size": 2, "neighbours": 3}),
    ],
)
def test_a_saved_network_labels_another_graph(name, options, tmp_path):
    model = kgx.train(
        name, papers(), target="topic", structure=["none"], save=tmp_path / "model", **QUICK | options
    )
    assert model.metrics["accuracy"] > model.summary["baseline"]["accuracy"] + 0.3
    assert (
        set(model.table["key"][:30]) == set(KEYS[120:])
        and model.table["confidence"].is_between(1 / 3, 1).all()
    )
    loaded, other = kgx.load_model(tmp_path / "model"), papers(90, known=0, seed=1, prefix="q")
    assert (
        loaded.table.equals(model.table) and loaded.apply(papers()).to_dict() == model.predictions.to_dict()
    )
    assert share_right(loaded.apply(other), other.keys) > 0.75
    assert loaded.apply(other, vectors=True).matrix.shape == (90, 16)


def test_a_seed_fixes_the_result_and_leaves_global_state_alone():
    state = torch.get_rng_state()
    first, second, third = (
        kgx.train("gat", papers(), target="topic", epochs=4, seed=seed).table for seed in (1, 1, 2)
    )
    assert first.equals(second) and not first.equals(third) and torch.equal(state, torch.get_rng_state())


def test_a_given_split_is_used_and_its_test_labels_are_not_learned(tmp_path):
    parts = {
        key: "Train" if number < 60 else "val" if number < 80 else "test"
        for number, key in enumerate(KEYS[:110])
    }
    wrong = {key: topic_of(f"p{number + (parts.get(key) == 'test')}") for number, key in enumerate(KEYS)}
    graph = described(papers(), part=parts, topic=wrong)
    model = kgx.train("gcn", graph, target="topic", split="part", **QUICK)
    assert (
        model.summary["examples"] == {"train": 60, "valid": 20, "test": 30}
        and model.metrics["accuracy"] < 0.15
    )
    (tmp_path / "test.csv").write_text("paper,note\n" + "".join(f"{key},x\n" for key in KEYS[80:110]))
    listed = kgx.train("gcn", graph, target="topic", test_nodes=tmp_path / "test.csv", **QUICK)
    assert listed.summary["examples"] == {"train": 120, "valid": 0, "test": 30}
    assert listed.metrics["accuracy"] < 0.15


@pytest.mark.parametrize("text", ["p1\np2", "paper\np1\np2", "P1\nP2", "paper\nP1\nP2"])
def test_test_nodes_are_listed_by_key_or_name_with_or_without_a_header(text, tmp_path):
    graph = papers()
    (tmp_path / "test.csv").write_text(text)
    assert set(graph.keys.gather(listed_nodes(graph, tmp_path / "test.csv"))) == {"p1", "p2"}


def test_a_large_given_training_set_lends_examples_for_validation():
    graph = papers(420, known=420)
    graph = described(graph, part={key: "train" if int(key[1:]) < 400 else "test" for key in graph.keys})
    model = kgx.train("gcn", graph, target="topic", split="part", epochs=2)
    assert model.summary["examples"] == {"train": 340, "valid": 60, "test": 20}


def test_labels_are_classes():
    graph = described(
        papers(),
        topic={},
        labels={key: ["Paper", *[topic_of(key).title()] * (key in KEYS[:120])] for key in KEYS},
    )
    found = kgx.train("gcn", graph, target="labels", **QUICK).predictions.to_dict()
    assert np.mean([found[key] == topic_of(key).title() for key in KEYS[120:]]) > 0.85
    assert kgx.train("gcn", graph, target="labels", classes=["art", "Law"], epochs=1).summary["classes"] == 2


def test_the_ends_of_a_relationship_type_are_classes_and_may_be_several():
    genres = [(f"f{n}", "genre", name) for n in range(90) for name in [TOPICS[n % 3], *["long"] * (n % 2)]]
    model = kgx.train(
        "rgcn", Graph.from_triples([*films().triples().rows(), *genres]), target="genre", dim=16
    )
    found = model.predictions.to_dict()
    assert (
        np.mean([set(found[f"f{n}"]) == {TOPICS[n % 3], *["long"] * (n % 2)} for n in range(90, 120)]) > 0.85
    )


def test_a_number_is_predicted_in_its_own_unit():
    graph = described(
        papers(), topic={}, price={key: 1000 + 50.5 * (n % 3) + n / 100 for n, key in enumerate(KEYS[:120])}
    )
    model = kgx.train("gcn", graph, target="price", dim=16)
    assert model.metrics["r2"] > 0.6 and model.table.columns == ["key", "name", "prediction"]
    assert model.table["prediction"].mean() == pytest.approx(1051, abs=10)


def test_relationships_are_classified(tmp_path):
    graph = papers()
    kinds = [topic_of(key) if row % 5 else None for row, key in enumerate(graph.triples()["head"])]
    kgx.train(
        "gcn",
        with_relationship_properties(graph, kind=kinds),
        task="relationship",
        target="kind",
        features=["signal"],
        save=tmp_path / "m",
        **QUICK,
    )
    table = kgx.load_model(tmp_path / "m").table[: graph.relationship_count // 5]
    assert (
        np.mean([topic_of(head) == kind for head, kind in table.select("head", "prediction").rows()]) > 0.85
    )


@pytest.mark.parametrize("pooling", ["mean", "max", "sum", "diffpool"])
def test_rings_are_told_from_stars(pooling):
    sizes = {number: 5 + number % 7 for number in range(60)}
    pairs = [
        (f"{g}.{n}", f"{g}.{(n + 1) % size if g % 2 else 'hub'}")
        for g, size in sizes.items()
        for n in range(size)
    ]
    graph = Graph.from_pairs(pairs)
    shapes = {key: "ring" if int(key.split(".")[0]) % 2 else "star" for key in graph.keys}
    graph = described(graph, shape={f"{number}.0": shapes[f"{number}.0"] for number in range(50)})
    model = kgx.train("gcn", graph, target="shape", task="graph", pooling=pooling, **QUICK)
    assert model.predictions.to_dict() == shapes and sum(model.summary["examples"].values()) == 50


def test_without_a_target_held_out_links_are_told_from_others():
    model = kgx.train("gcn", papers(300, known=0), **QUICK)
    assert model.predictions is None and model.embeddings.matrix.shape == (300, 16)
    assert 0.65 < model.metrics["roc_auc"] < 0.9


def test_held_out_links_of_a_random_graph_cannot_be_predicted():
    graph = Graph.from_pairs(np.random.default_rng(0).integers(300, size=(1500, 2)).tolist())
    assert kgx.train("gcn", graph, holdout=0.1, **QUICK).metrics["roc_auc"] < 0.6


def test_metrics_equal_scikit_learns():
    random = np.random.default_rng(0)
    outputs, classes = random.normal(size=(50, 4)), random.integers(4, size=50)
    metrics = Outcome(list("abcd")).metrics(torch.as_tensor(outputs), np.eye(4)[classes])
    assert metrics["macro_f1"] == pytest.approx(f1_score(classes, outputs.argmax(axis=1), average="macro"))
    scores, right = outputs[:, 0].round(1), classes > 1
    expected = [roc_auc_score(right, scores), average_precision_score(right, scores)]
    assert list(separation(scores[right], scores[~right]).values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("topics", "options", "message"),
    [
        ({}, {}, "No selected node has a value for 'topic'"),
        (dict.fromkeys(KEYS, "art"), {}, "has the same one, 'art'"),
        ({key: key for key in KEYS}, {}, "too many to be classes"),
        (None, {"target": "topics"}, "Did you mean topic"),
        (None, {"regression": True}, "which is no number"),
        (None, {"split": "topic"}, "must say train, valid or test"),
        (None, {"min_score": 1.1}, "below --min-score"),
        (None, {"task": "graph"}, "must be the same throughout each graph"),
        (None, {"target": None, "split": "topic"}, "Name it with --target"),
    ],
)
def test_a_target_that_cannot_be_learned_is_explained(topics, options, message):
    graph = papers() if topics is None else described(papers(), topic=topics)
    with pytest.raises(KgxError, match=message):
        kgx.train("gcn", graph, **{"target": "topic", "epochs": 2} | options)


def test_a_class_of_one_is_trained_on_and_two_labels_give_no_score():
    lone = described(papers(), topic={key: topic_of(key) for key in KEYS[:60]} | {"p99": "rare"})
    assert kgx.train("gcn", lone, target="topic", **QUICK).summary["classes"] == 4
    pair = kgx.train("gcn", described(papers(), topic={"p0": "art", "p1": "law"}), target="topic", **QUICK)
    assert pair.metrics == {} and [pair.predictions.to_dict()[key] for key in ("p0", "p1")] == ["art", "law"]


@pytest.mark.parametrize("name", [*NETWORKS, "vgae", "dominant"])
@pytest.mark.parametrize("pairs", [["aa"], ["ab", "ab", "ba", "cd", "cc"]])
def test_every_network_embeds_an_awkward_graph(name, pairs):
    model = kgx.train(name, Graph.from_pairs(pairs, keys="z"), epochs=2)
    assert np.isfinite(model.embeddings.matrix).all() and model.metrics == {}


def test_a_graph_without_the_features_is_refused():
    with pytest.raises(KgxError, match="features come from signal"):
        kgx.train("gcn", papers(), target="topic", epochs=1).apply(Graph.from_pairs(["ab"]))


def test_a_saved_graphsage_labels_nodes_added_to_the_database(db, tmp_path, capsys):
    def add(graph, keys):
        nodes = [
            {"uri": key, "topic": topic, "signal": signal}
            for key, topic, signal in zip(
                graph.keys,
                *(graph.node_properties[name].to_list() for name in ("topic", "signal")),
                strict=True,
            )
            if key in keys
        ]
        db.execute("UNWIND $nodes AS node CREATE (n:Paper) SET n = node", nodes=nodes)
        text = "UNWIND $rows AS row MATCH (a:Paper {uri: row[0]}), (b:Paper {uri: row[2]}) MERGE (a)-[:CITES]->(b)"
        db.execute(text, rows=[list(row) for row in graph.triples().rows()])

    add(papers(), KEYS[:130])
    train = [
        "train",
        "graphsage",
        "--target",
        "topic",
        "--write",
        "guess",
        "--save",
        str(tmp_path / "m"),
        "--json",
    ]
    assert main(train) == 0 and main(train) == 0
    assert [json.loads(line)["features"] for line in capsys.readouterr().out.splitlines()] == [["signal"]] * 2
    add(papers(), KEYS[130:])
    assert main(["apply", str(tmp_path / "m"), "--write", "guess"]) == 0
    rows = db.fetch(
        "MATCH (n:Paper) WHERE n.uri IN $new AND n.guess_confidence > 0.3 RETURN n.uri, n.guess",
        new=KEYS[130:],
    )
    assert sum(topic_of(key) == guess for key, guess in rows) >= 17
