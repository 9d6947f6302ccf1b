import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import kgx
from kgx.cli.main import main
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.properties import Properties
from kgx.core.results import Vectors
from kgx.models.classifiers import NearestNeighbours

SUBJECTS = 60
CLASSES = pl.DataFrame({"key": [f"s{i:02}" for i in range(SUBJECTS)], "class": ["big", "big", "small"] * 20})


@pytest.fixture(scope="module")
def graph():
    """Each subject has three triples. The predicate of one gives its class away."""
    triples = [
        (key, relation, f"x{relation}") for key, name in CLASSES.rows() for relation in ("a", "b", name)
    ]
    return Graph.from_triples(triples)


def node_matrix(graph, telling):
    """Noise, which with `telling` is far apart for the two classes."""
    matrix = np.random.default_rng(0).standard_normal((graph.node_count, 8), np.float32)
    matrix[2:SUBJECTS:3] += 10 * telling
    return matrix


def accuracies(result):
    return dict(result.table.select("method", "accuracy").rows())


def test_telling_vectors_are_perfect_for_all_seven_classifiers_and_for_clustering(graph):
    result = kgx.evaluate(Vectors(graph, node_matrix(graph, True)), classes=CLASSES, folds=2)
    assert result.table["accuracy"].to_list() == pytest.approx([1] * 7 + [2 / 3], abs=0.02)
    assert result.metrics == pytest.approx({"accuracy": 1, "macro_f1": 1, "nmi": 1})
    assert result.table["macro_f1"][-1] == pytest.approx(0.4)


def test_only_the_papers_split_rewards_vectors_that_merely_name_the_subject(graph):
    noise = node_matrix(graph, False)
    vectors = Vectors(graph, noise, triples=noise[graph.sources])
    by_subject, by_triple = (
        accuracies(kgx.evaluate(vectors, classes=CLASSES, classifiers="decision-tree", split=split))
        for split in ("subjects", "triples")
    )
    assert by_subject["decision-tree"] < 0.75 < 0.9 < by_triple["decision-tree"]
    # A third of the triples name the class, and the others are "big" two times in three.
    assert by_subject["predicate baseline"] == pytest.approx(1 / 3 + 2 / 3 * 2 / 3)


def test_vectors_and_classes_may_be_properties_or_labels(graph):
    matrix, classes = node_matrix(graph, True), [*CLASSES["class"], *[None] * 4]
    held = replace(
        graph,
        nodes=graph.nodes.with_columns(
            labels=pl.Series([["Resource", "Thing", name] if name else [] for name in classes])
        ),
        node_properties=Properties.from_table(pl.DataFrame({"embedding": matrix, "size": classes})),
        relationship_properties=Properties.from_table(
            pl.DataFrame({"embedding": matrix[graph.sources].tolist()})
        ),
    )
    for source, of, count in [("size", None, 180), ("size", "nodes", 60), ("labels", "nodes", 60)]:
        result = kgx.evaluate(held, classes=source, of=of, classifiers="svm")
        assert (result.examples, result.classes, result.metrics["accuracy"]) == (count, 2, 1)


def test_the_command_judges_a_saved_model_against_a_table_without_a_database(graph, tmp_path, capsys):
    kgx.train("weighted-triple2vec", graph, dim=16).save(tmp_path / "model")
    CLASSES.write_csv(tmp_path / "classes.csv", separator=";")
    options = [
        "--model",
        tmp_path / "model",
        "--classes",
        tmp_path / "classes.csv",
        "--plot",
        tmp_path / "map.png",
    ]

    assert main(["evaluate", *map(str, options), "--classifier", "svm", "--json"]) == 0

    assert json.loads(capsys.readouterr().out)["metrics"]["accuracy"] > 0.95
    assert (tmp_path / "map.png").stat().st_size > 1000


def test_a_class_too_small_for_the_folds_is_left_out_aloud(graph, capsys):
    classes = CLASSES.with_columns(CLASSES["class"].clone().scatter(0, "rare"))
    result = kgx.evaluate(Vectors(graph, node_matrix(graph, True)), classes=classes, classifiers="knn")
    assert (result.examples, result.classes) == (59, 2)
    assert "1 nodes are left out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": ["big"]}, "At least two classes"),
        ({"only": ["bog"]}, "Did you mean big"),
        ({"folds": 30}, r"small \(20\)"),
        ({"of": "triples"}, "no vectors of triples"),
        ({"vectors": "embedding"}, "not both"),
    ],
)
def test_a_request_that_cannot_be_judged_says_why(graph, options, message):
    with pytest.raises(KgxError, match=message):
        kgx.evaluate(Vectors(graph, node_matrix(graph, True)), classes=CLASSES, **options)


@pytest.mark.parametrize("count", [3, 40, 503])
def test_the_nearest_neighbours_vote_as_scikit_learns_do(count):
    from sklearn.neighbors import KNeighborsClassifier

    random = np.random.default_rng(count)
    known, asked = (random.standard_normal((rows, 6), np.float32) for rows in (count, 200))
    classes = random.integers(4, size=count)
    ours, theirs = NearestNeighbours(), KNeighborsClassifier(min(5, count))
    assert (ours.fit(known, classes).predict(asked) == theirs.fit(known, classes).predict(asked)).all()
