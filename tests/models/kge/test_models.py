import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import load_file, save_file

import kgx
from kgx.cli.main import main
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import TEST, Graph
from kgx.core.properties import Properties
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.members import joined
from kgx.models.kge.models import scorer_named
from kgx.models.kge.ranking import Exam
from kgx.models.kge.triples import triples_of
from tests.models.kge.graphs import NAMES, QUICK, people

GRAPH = Graph.from_triples(people())


@pytest.mark.parametrize("name", NAMES)
def test_each_model_beats_the_baseline_and_survives_saving(name, tmp_path):
    model = kgx.train(name, GRAPH, save=tmp_path / "model", **QUICK)
    assert model.metrics["mrr"] > model.summary["baseline"]["mrr"] + 0.25
    assert model.per_relation["triples"].sum() == model.summary["triples"]["test"]
    loaded = kgx.load_model(tmp_path / "model")
    question = {"head": "person3", "relation": "lives"}
    assert loaded.predict(**question).table.equals(model.predict(**question).table)
    assert loaded.metrics == model.metrics


@pytest.mark.parametrize(
    "options", [{"loss": "margin"}, {"loss": "self-adversarial"}, {"sampler": "bernoulli"}, {"norm": 1}]
)
def test_each_loss_sampler_and_norm_learns(options):
    model = kgx.train("transe", GRAPH, **QUICK, **options)
    assert model.metrics["mrr"] > model.summary["baseline"]["mrr"] + 0.25
    assert not np.allclose(model.embeddings.matrix, kgx.train("transe", GRAPH, **QUICK).embeddings.matrix)


@pytest.mark.parametrize("name", ["transe", "rotate", "distmult", "complex"])
def test_a_scan_of_the_relation_vectors_finds_the_predicted_ten(name):
    model = kgx.train(name, GRAPH, dim=16, epochs=2)
    matrix, relations = model.embeddings.matrix, model.embeddings.relations
    for end, other, key, forms in (
        ("head", "tail", "person5", relations.forward),
        ("tail", "head", "city2", relations.backward),
    ):
        scale, swap, shift = forms[GRAPH.type_index("lives")]
        vector = matrix[GRAPH.node_rows([key])[0]]
        query = scale * vector + swap * np.roll(vector, 8) + shift
        scores = matrix @ query if relations.metric == "dot" else -np.linalg.norm(matrix - query, axis=1)
        expected = GRAPH.keys.gather(np.argsort(-scores)[:10]).to_list()
        assert model.predict(relation="lives", **{end: key}).table[other].to_list() == expected


@pytest.mark.parametrize(
    "scorer", [*map(scorer_named, ["transe", "rotate", "distmult", "complex"]), scorer_named("transe", 1)]
)
def test_joined_members_score_the_mean_of_their_scores(scorer):
    random = torch.Generator().manual_seed(0)
    members = [
        Embedding(scorer, torch.randn(5, 6, generator=random), scorer.initial_relations(4, 6, random))
        for _ in range(3)
    ]
    asked = np.array([[0, 1, 4], [0, 3, 1], [2, 4, 3]])
    scores = np.array([each.score_answers(*asked) for each in members])
    expected = (
        -np.sqrt(np.square(scores).mean(axis=0)) if scorer.metric == "euclidean" else scores.mean(axis=0)
    )
    assert joined(members).score_answers(*asked) == pytest.approx(expected, abs=1e-5)


def test_the_best_preset_joins_members_that_differ_and_can_be_resumed_and_updated(tmp_path):
    options = {"preset": "best", "dim": 256, "epochs": 10, "checkpoint": tmp_path / "state"}
    model = kgx.train("distmult", GRAPH, save=tmp_path / "model", **options)
    assert model.summary["dim"] == model.embeddings.matrix.shape[1] == 256
    assert model.metrics["mrr"] > model.summary["baseline"]["mrr"] + 0.1
    assert not np.allclose(*np.split(model.embeddings.matrix, 2, axis=1), atol=0.01)
    assert (tmp_path / "state.2").exists()
    assert np.array_equal(kgx.train("distmult", GRAPH, **options).embeddings.matrix, model.embeddings.matrix)
    assert kgx.train("distmult", GRAPH, preset="best", update=tmp_path / "model").summary["dim"] == 256


def test_a_seed_repeats_a_run_and_leaves_global_state_alone():
    state = torch.get_rng_state()
    first, second, other = (kgx.train("rotate", GRAPH, dim=8, epochs=2, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.embeddings.matrix, second.embeddings.matrix)
    assert not np.array_equal(first.embeddings.matrix, other.embeddings.matrix)
    assert torch.equal(state, torch.get_rng_state())


def test_held_out_facts_are_fitted_after_the_score_is_taken():
    # Nothing predicts these, so only a model that saw them knows them.
    graph = Graph.from_triples(
        [*people(), *((f"person{i}", "likes", f"person{i * 37 % 113}") for i in range(1, 113))]
    )
    parts = np.zeros(graph.relationship_count, np.int8)
    parts[np.flatnonzero(graph.types == graph.type_index("likes"))[::5]] = TEST
    triples, graph = triples_of(graph), replace(graph, split=parts)
    refitted, bare = (kgx.train("rotate", graph, dim=64, epochs=20, refit=refit) for refit in (True, False))
    exam = Exam(triples[parts == TEST], triples, bare.embedding.size)
    assert refitted.metrics == bare.metrics
    assert exam.mrr(bare.embedding) == bare.metrics["mrr"] < 0.2
    assert exam.mrr(refitted.embedding) > 0.8


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("pairs", [[("a", "a")], [("a", "b"), ("a", "b"), ("c", "d")]])
def test_a_graph_too_small_to_split_trains_and_says_that_it_has_no_score(name, pairs, capsys, monkeypatch):
    monkeypatch.delenv("KGX_QUIET", raising=False)
    model = kgx.train(name, Graph.from_pairs(pairs, keys=["alone"]), dim=4, epochs=2)
    assert model.metrics == {}
    assert np.isfinite(model.embeddings.matrix).all()
    assert "has no score" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_score": 0.999}, "below --min-score"),
        ({"min_score": 0.1, "holdout": 0}, "no score"),
        ({"learning_rate": 1e30}, "diverged"),
        ({"dim": 7}, "must be even"),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda:99"}, "no CUDA device"),
        ({"update": "nothing"}, "is neither"),
        ({"false_triples": "nowhere"}, "no valid_negatives"),
    ],
)
def test_a_run_that_fails_says_why_and_saves_nothing(options, message, tmp_path):
    with pytest.raises(KgxError, match=message):
        kgx.train("rotate", GRAPH, save=tmp_path / "model", **{"dim": 8, "epochs": 2, **options})
    assert not any(tmp_path.iterdir())


def test_a_graph_without_relationships_is_refused():
    with pytest.raises(KgxError, match="no relationships"):
        kgx.train("transe", Graph.from_pairs([], keys=["a"]))


def test_a_model_too_large_for_memory_is_refused_before_it_starts():
    graph = Graph.from_triples((0, relation, 1) for relation in range(20_000))
    with pytest.raises(KgxError, match=r"needs about [\d,.]+ GB"):
        kgx.train("rescal", graph, dim=4096)


@pytest.mark.parametrize("damage", [lambda array: array[:-1], lambda array: array * np.nan])
def test_a_saved_model_with_damaged_vectors_is_refused_by_name(damage, tmp_path):
    kgx.train("transe", GRAPH, dim=4, epochs=1, save=tmp_path / "nightly")
    arrays = load_file(path := tmp_path / "nightly" / "arrays.safetensors")
    save_file(arrays | {"relations": damage(arrays["relations"])}, path)
    with pytest.raises(KgxError, match="nightly is damaged"):
        kgx.load_model(tmp_path / "nightly")


@pytest.mark.parametrize("source", ["folder", "property"])
def test_an_update_keeps_each_vector_with_its_key_and_places_new_entities(source, tmp_path):
    before = kgx.train("rotate", GRAPH, save=tmp_path / "model", **QUICK)
    # The new keys sort first, so every old node changes its row.
    grown = Graph.from_triples(
        [*people(), ("a", "works", "firm5"), ("a", "adores", "city5"), ("a", "speaks", "language1")]
    )
    table = grown.nodes.join(before.embeddings.table, on="key", how="left", maintain_order="left")
    grown = replace(grown, node_properties=Properties.from_table(table.select(vector="embedding")))
    after = kgx.train("rotate", grown, update=tmp_path / "model" if source == "folder" else "vector")
    old, kept = before.embeddings.matrix, after.embeddings.matrix[grown.node_rows(GRAPH.keys)]
    assert np.linalg.norm(kept - old) < 0.2 * np.linalg.norm(old)
    assert after.summary["kept_vectors"] == GRAPH.node_count
    assert after.predict(head="a", relation="lives").table["tail"][0] == "city5"
    assert after.metrics == {}


def test_an_update_is_scored_only_on_triples_that_the_earlier_model_never_saw(tmp_path):
    kgx.train("rotate", GRAPH, save=tmp_path / "model", **QUICK)
    grown = Graph.from_triples(
        [*people(), *((f"person{i}", "likes", f"person{i * 37 % 113}") for i in range(1, 113))]
    )
    assert kgx.train("rotate", grown, update=tmp_path / "model").per_relation["relation"].to_list() == [
        "likes"
    ]
    with pytest.raises(KgxError, match="below --min-score"):
        kgx.train("rotate", GRAPH, update=tmp_path / "model", min_score=1, learning_rate=1e-6)
    with pytest.raises(KgxError, match="holds a rotate model"):
        kgx.train("transe", GRAPH, update=tmp_path / "model")
    with pytest.raises(UsageError, match="have 16 numbers"):
        kgx.train("rotate", GRAPH, update=tmp_path / "model", dim=8)


def test_the_command_line_trains_on_a_given_split_and_predicts(shared_data, tmp_path, capsys):
    folder, model = str(shared_data / "codex-s"), str(tmp_path / "model")
    options = ["--epochs", "3", "--dim", "64", "--no-refit", "--false-triples", folder]
    assert main(["train", "transe", "--from", folder, "--save", model, "--json", *options]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["triples"] == {"train": 32_888, "valid": 1827, "test": 1828}
    assert summary["metrics"]["mrr"] > summary["baseline"]["mrr"] > 0.2
    assert summary["metrics"]["accuracy"] > 0.7
    assert main(["predict", model, "--head", "Q7604", "--relation", "P1412", "--json"]) == 0
    assert pl.DataFrame(json.loads(capsys.readouterr().out)["rows"])["known"].any()
