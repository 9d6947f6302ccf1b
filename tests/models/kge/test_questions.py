import polars as pl
import pytest

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from tests.models.kge.graphs import labelled, people

# person0 lives in city0, but the graph does not say so.
TRIPLES = [triple for triple in people() if triple[:2] != ("person0", "lives")]


@pytest.fixture(scope="module")
def model():
    return kgx.train("rotate", labelled(TRIPLES), dim=32, epochs=20)


def test_tails_heads_and_relations_are_completed_and_known_ones_marked(model):
    def first(**question):
        return model.predict(**question).table.select("head", "relation", "tail", "known").row(0)

    assert first(head="person1", relation="lives") == ("person1", "lives", "city1", True)
    assert first(head="PERSON0", relation="Lives") == ("person0", "lives", "city0", False)
    assert first(tail="city0", relation="lives", new=True) == ("person0", "lives", "city0", False)
    assert first(head="person0", tail="city0") == ("person0", "lives", "city0", False)
    assert first(head="person1", relation="lives", tail="city2") == ("person1", "lives", "city2", False)
    assert first(head="person1", tail="city1", new=True)[1] != "lives"


def test_answers_are_limited_by_label(model):
    tails = model.predict(head="person1", relation="lives", labels=["Country"]).table["tail"]
    assert sorted(tails) == [f"country{i}" for i in range(4)]


def test_a_chain_runs_over_known_and_predicted_links(model):
    known, predicted = (
        model.predict(head=head, relation="lives/in").table for head in ("person1", "person0")
    )
    assert known.select("key", "score", "known").row(0) == ("country1", 1, True)
    assert predicted.select("key", "known").row(0) == ("country0", False)
    neighbours = model.predict(tail="person1", relation="lives/^lives", k=20).table.filter("known")
    assert set(neighbours["key"]) == {f"person{i}" for i in range(1, 120, 12)}


def test_a_conjunction_meets_every_condition(model):
    table = model.predict(where=["lives = city0", "speaks=language0"]).table
    assert set(table["key"]) == {f"person{i}" for i in range(0, 120, 12)}
    assert table.filter(~pl.col("known"))["key"].to_list() == ["person0"]
    assert (
        model.predict(head="city0", relation="in", where="^nationality=person4").table["key"][0] == "country0"
    )


def test_a_relation_may_have_slashes_in_its_name():
    graph = Graph.from_triples([("a", "/film/by", "b"), ("b", "/person/born", "c")])
    model = kgx.train("transe", graph, dim=4, epochs=1)
    assert model.predict(head="a", relation="/film/by").table["relation"][0] == "/film/by"
    assert (
        model.predict(head="a", relation="/film/by//person/born").table.filter("known")["key"].item() == "c"
    )


@pytest.mark.parametrize(
    "text",
    [
        "head,relation,tail\nperson1,lives,\n,works,firm2\nperson3,,city3\n",
        "person1\tlives\t?\n?\tworks\tfirm2\nperson3\t?\tcity3\n",
        "My questions\n\nhead,relation,tail\nperson1,lives,\n\n,works,firm2\nperson3,,city3\n",
        "Tail;Head;Relation\n;person1;lives\nfirm2;;works\ncity3;person3;\n",
    ],
)
def test_many_questions_get_the_answers_that_each_gets_alone(model, tmp_path, text):
    (path := tmp_path / "questions.csv").write_text(text)
    table = model.predict(questions=path, k=2).table
    alone = [
        {"head": "person1", "relation": "lives"},
        {"tail": "firm2", "relation": "works"},
        {"head": "person3", "tail": "city3"},
    ]
    expected = pl.concat(model.predict(k=2, **question).table for question in alone)
    assert table["question"].to_list() == [1, 1, 2, 2, 3, 3]
    assert table.drop("question", "score").equals(expected.drop("score"))


def test_triples_are_classified(model):
    table = model.classify([("person1", "works", "firm1"), ("person1", "works", "firm6")]).table
    assert table["prediction"].to_list() == [True, False]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"head": "cuntry1", "relation": "in"}, "Unknown entity 'cuntry1'. Did you mean country1"),
        ({"head": "city1", "relation": "livs"}, "Unknown relation 'livs'. Did you mean lives"),
        ({"head": "city1", "relation": "^lives/wrks"}, "Unknown relation 'wrks'. Did you mean works"),
        ({"head": "city1", "relation": ""}, "at least two"),
        ({"head": "city1"}, "at least two"),
        ({}, "at least two"),
        ({"where": "lives"}, "RELATION=TAIL"),
        ({"head": "city1", "relation": "in", "labels": "Planet"}, "Unknown label"),
        ({"head": "person1", "relation": "lives/in", "tail": "country1"}, "not both"),
        ({"head": "person1", "relation": "lives", "link": "implies"}, "Only a bive model"),
        ({"questions": pl.DataFrame({"head": ["city1"], "relation": ["?"]})}, "Question 1"),
    ],
)
def test_a_faulty_question_is_refused_with_its_remedy(model, question, message):
    with pytest.raises(KgxError, match=message):
        model.predict(**question)
