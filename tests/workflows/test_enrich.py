import networkx
import pytest

import kgx
from kgx.database.results.records import read_runs

FILMS = "http://example.org/films/"
QUICK = {"dim": 16, "epochs": 3}


def stored(db):
    text = "MATCH (n:Resource) RETURN n.uri, [n.pagerank, n.community, n.spread, n.embedding]"
    return dict(db.fetch(text))


def test_enrich_writes_every_result_ignores_direction_and_is_safe_to_repeat(db, films):
    report = db.enrich(films, **QUICK)
    first = stored(db)
    assert all(None not in values for values in first.values())
    oracle = networkx.MultiGraph([(head, tail) for head, _, tail in db.graph().triples().rows()])
    expected = networkx.pagerank(oracle, tol=1e-12, max_iter=1000)
    assert {uri: values[0] for uri, values in first.items()} == pytest.approx(expected, rel=1e-4)
    assert {"Film", "Person", "Genre"} == set(report.table["kind"])
    assert [len(db.query(text).rows) for text in report.cypher] == [10, 10]

    assert db.enrich(films, **QUICK).load["stored"] == 0
    again = stored(db)
    assert [values[2:] for values in again.values()] == [values[2:] for values in first.values()]
    assert sum(again[uri][1] == values[1] for uri, values in first.items()) > 0.9 * len(first)
    assert [run.finished for run in read_runs(db)] == [True] * 4


def test_enrich_works_on_a_property_graph_whose_ids_repeat_across_labels(db):
    for label in ("User", "Item"):
        db.execute(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE")
        db.execute(f"UNWIND range(0, 19) AS i CREATE (:{label} {{id: i, name: '{label} ' + i}})")
    db.execute("MATCH (u:User), (i:Item) WHERE i.id = 0 OR (u.id + i.id) % 5 = 0 CREATE (u)-[:BOUGHT]->(i)")
    db.execute("MATCH (n) SET n.name = $folder + n.name", folder="C:\\users\\")
    report = db.enrich(**QUICK)
    assert db.query("top", k=1).rows[0]["key"] == "Item:0"
    printed = report.sections["Cypher to try"].split("\n\n")
    assert [len(db.query(text).rows) for text in printed] == [10, 10]
    similar = db.query("similar", node="User:3", label="Item", k=15).table["key"]
    assert (len(similar), similar.str.starts_with("Item:").all()) == (15, True)


def test_data_that_has_a_community_of_its_own_keeps_it(db, tmp_path):
    (tmp_path / "a.ttl").write_text(
        "@prefix : <http://ex.org/> . :a :p :b, :c; :community 'Lakeside' . :b :p :c ."
    )
    db.enrich(tmp_path / "a.ttl", **QUICK)
    (properties,) = db.fetch("MATCH (n {uri: 'http://ex.org/a'}) RETURN properties(n)")[0]
    assert (properties["community"], "Lakeside" in properties.values()) == (0, True)


def test_a_refused_enrich_changes_nothing(db, films):
    db.execute("CREATE (:Town {community: 'mine'})")
    for options, message in [
        ({}, "--prefix"),
        ({"models": "transf"}, "Did you mean"),
        ({"dim": 0}, "at least 1"),
    ]:
        with pytest.raises(kgx.KgxError, match=message):
            db.enrich(films, **options)
    assert db.enrich(films, prefix="my_", dry_run=True).load["read"] > 0
    assert db.fetch("MATCH (n) RETURN count(n)")[0][0] == 1


@pytest.mark.parametrize("name", ["transe", "rotate", "distmult", "complex"])
def test_completion_in_cypher_gives_the_same_top_ten_as_predict(db, films, name):
    db.load(films)
    model = db.train(name, write="embedding", index=False, **QUICK)
    for end, asked in [("tail", {"head": "Alien"}), ("head", {"tail": "Ridley Scott"})]:
        expected = model.predict(relation="director", **asked).head(10)
        found = db.query("complete", relation="director", **asked).table
        assert found["key"].to_list() == expected[end].to_list()
        assert found["known"].to_list() == expected["known"].to_list()


def test_names_find_nodes_whatever_their_case_or_accents_and_ambiguity_is_shown(db, films):
    db.load(films)
    assert db.find("AMELIE").rows[0]["name"] == "Amélie"
    assert db.find("scott ridley", labels="Person").table["key"].to_list() == [FILMS + "Ridley_Scott"]
    with pytest.raises(kgx.KgxError, match=r"True_Grit_1969.*True_Grit_2010"):
        db.query("similar", node="true grit")
    with pytest.raises(kgx.KgxError, match="kgx enrich"):
        db.query("similar", node="Alien")


def test_the_demo_leaves_the_users_database_alone(db):
    assert "Film" in kgx.demo().table["kind"]
    assert db.fetch("MATCH (n) RETURN count(n)")[0][0] == 0
    with kgx.connect(demo=True) as demo:
        assert demo.query("top", label="Genre", k=1).rows[0]["name"] == "Drama"
    demo.server.stop()
