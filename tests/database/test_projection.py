import datetime

import polars as pl
import pytest

import kgx
from kgx.database.connection import OutOfMemoryError
from kgx.database.projection import identity, nodes, scan, uri_index

SHOP = """
CREATE (ada:Person {id: 1, name: 'Ada', born: date('1990-01-02'), tags: ['a', 'b']}), (bo:Person {id: 2, name: 'Bo'}),
  (pen:Item {id: 1, title: 'Pen', tags: 'c'}), (note:Note {text: 'no key'}), (:KgxThing)-[:ABOUT]->(ada),
  (ada)-[:BOUGHT {count: 3}]->(pen), (ada)-[:BOUGHT {count: 1}]->(pen), (bo)-[:BOUGHT {count: 2.5}]->(pen),
  (ada)-[:KNOWS]->(bo), (note)-[:ON]->(note)
"""


@pytest.fixture
def shop(db):
    db.execute("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
    db.execute("CREATE CONSTRAINT FOR (n:Item) REQUIRE n.id IS UNIQUE")
    db.execute(SHOP)
    return db


def test_keys_come_from_constraints_else_element_ids_and_kgx_records_are_left_out(shop):
    graph = shop.graph()
    note = shop.fetch("MATCH (n:Note) RETURN elementId(n)")[0][0]
    assert dict(zip(graph.keys, graph.names, strict=True)) == {
        note: note,
        "Item:1": "Pen",
        "Person:1": "Ada",
        "Person:2": "Bo",
    }
    assert graph.relationship_count == 5


def test_labels_and_types_select(shop):
    assert shop.graph(labels="person").triples().rows() == [("Person:1", "KNOWS", "Person:2")]
    assert shop.graph(exclude_labels="Note", exclude_types="BOUGHT").keys.to_list() == [
        "Item:1",
        "Person:1",
        "Person:2",
    ]
    assert shop.graph(types="KNOWS").node_count == 2


def test_parallel_relationships_keep_their_own_weights(shop):
    assert shop.graph(types="BOUGHT", weight="count").weights.tolist() == [1, 3, 2.5]


def test_properties_are_read_on_need_in_one_type(shop):
    properties = shop.graph(labels=["Person", "Item"]).node_properties
    assert properties["born"].to_list() == [None, datetime.date(1990, 1, 2), None]
    assert properties["tags"].to_list() == [["c"], ["a", "b"], None]
    assert "text" not in properties


def test_a_query_selects_with_parameters_types_and_weights(shop):
    graph = shop.graph(
        cypher="MATCH (a:Person) OPTIONAL MATCH (a)-[r:BOUGHT]->(b) WHERE r.count > $least "
        "RETURN a AS source, b AS target, 'likes' AS type, r.count AS weight; ",
        parameters={"least": 2.7},
    )
    assert graph.triples().rows() == [("Person:1", "likes", "Item:1")]
    assert (graph.weights.tolist(), graph.node_count) == ([3], 3)


def test_a_query_may_return_keys_but_not_numbers_and_cannot_write(shop):
    assert shop.graph(cypher="RETURN 'Item:1' AS source, 'Person:2' AS target").relationship_count == 1
    for cypher, message in [
        ("MATCH (a)-->(b) RETURN a.id AS source, b.id AS target", "must be nodes"),
        ("MATCH (a)-->(b) RETURN a, b", "must return `source` and `target`"),
        ("MATCH (a:Nothing)-->(b) RETURN a AS source, b AS target", "empty"),
        ("CREATE (a)-[:X]->(b) RETURN a AS source, b AS target", "read access"),
    ]:
        with pytest.raises(kgx.KgxError, match=message):
            shop.graph(cypher=cypher)


def test_nodes_that_share_a_uri_stay_apart(db):
    db.execute("CREATE (:Page {uri: 'x'})-[:TO]->(:Page {uri: 'x'})-[:TO]->(:Page {uri: 'y'})")
    assert db.graph().keys.n_unique() == 3


def test_a_graph_is_the_same_read_in_small_spans_through_the_index_or_as_rows(db, films, monkeypatch):
    db.load(films)
    # Of these the index on `uri` has no text.
    db.execute("CREATE (:Note {name: 'no key'})-[:ON]->(:Resource {uri: 7})-[:ON]->(:Resource)")
    selections = [
        {},
        {"labels": "Resource"},
        {"cypher": "MATCH (a)-->(b) RETURN a AS source, b AS target, 2 AS weight"},
    ]
    expected = [db.graph(**each) for each in selections]
    asked, fetch = [], db.fetch

    def short_of_memory(text, **parameters):
        asked.append(text)
        nodes = (
            len(parameters["ids"] or range(parameters["first"], parameters["last"]))
            if "ids" in parameters
            else None
        )
        if "MATCH" in text and "collect(" in text and "$after" not in text and (nodes is None or nodes > 100):
            raise OutOfMemoryError("too large")
        return fetch(text, **parameters)

    monkeypatch.setattr(db, "fetch", short_of_memory)
    monkeypatch.setattr(uri_index, "_FEWEST_NODES", 1)
    monkeypatch.setattr(uri_index, "SPAN", 100)
    assert [db.graph(**each) for each in selections] == expected
    assert sum("$after" in text for text in asked) > len(selections)


@pytest.mark.parametrize(
    "edit",
    [
        "RETURN 1",
        "CREATE ()",
        "CREATE (:Resource), (:Resource {uri: 7})",
        "MATCH (n {uri: 'a'}) SET n:Film",
        "MATCH (n {uri: 'a'}) SET n:KgxTriple CREATE ()",
    ],
)
def test_a_list_of_links_is_read_from_the_index_as_from_its_nodes(db, edit, monkeypatch):
    db.load(pl.DataFrame({"head": ["b", "a", "c"], "relation": "to", "tail": ["a", "c", "d"]}))
    db.execute(edit)
    # The run's database has held names.
    monkeypatch.setattr(nodes, "title_expression", lambda _: identity.UNTITLED)
    expected = db.graph()
    monkeypatch.setattr(nodes, "index_serves", lambda *_: True)
    graph = db.graph()
    assert graph == expected and graph.nodes.equals(expected.nodes)
    assert nodes._are_bare(db) == (edit == "RETURN 1" or "uri: 7" in edit)


def test_a_graph_spanning_several_queries_is_whole(db):
    count = scan.SPAN + 5
    with db.session() as session:
        session.run(
            "UNWIND range(1, $count) AS i CALL (i) { CREATE (:N {uri: toString(i)}) } IN TRANSACTIONS",
            count=count,
        ).consume()
    db.execute(
        "MATCH (n:N) WHERE toInteger(n.uri) % 1000 = 1 WITH collect(n) AS some "
        "UNWIND range(1, size(some) - 1) AS i WITH some[i] AS a, some[0] AS b CREATE (a)-[:TO]->(b)"
    )
    graph = db.graph()
    assert (graph.node_count, graph.relationship_count, graph.degrees.max()) == (count, 50, 50)
    assert graph == db.graph(labels="N")


@pytest.mark.parametrize("name", ["a`b", "a\\u0060) DETACH DELETE n //", "two words", "$x"])
def test_awkward_labels_types_and_properties_stay_text(db, name):
    db.execute("CREATE (a:$($name))-[:$($name)]->(b:$($name)), (:Other)", name=name)
    written = db.run("pagerank", labels=name, types=name, write=name).summary["write"]
    assert written["written"] == db.fetch("MATCH (n) RETURN count(n[$name])", name=name)[0][0] == 2
    assert db.drop(name).removed == 2
