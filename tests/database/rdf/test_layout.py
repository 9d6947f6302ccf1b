"""What Cypher sees after a load."""

import polars as pl
import pytest

from kgx.core.errors import KgxError, UsageError
from kgx.database.name_map import read_iris, release_result_name, reserve_result_name
from kgx.database.rdf.load import load
from kgx.database.rdf.names import names
from kgx.database.rdf.schema import schema
from kgx.database.rdf.triple_links import stored_triple_links
from kgx.sources.read_graph import read_graph, read_triple_links
from tests.database.rdf.graphs import AWKWARD, EX, VALUES, count, exported, node, stated, write


def test_awkward_values_are_native_where_they_fit_and_come_back_as_written(db, tmp_path):
    file = write(tmp_path, "a.trig", AWKWARD)
    load(db, file)

    checks = ", ".join(
        f"COLLECT {{ MATCH (n:Resource {{uri: '{EX}n{i}'}}) RETURN [n.v{i}, valueType(n.v{i})] }} "
        f"= [[{value}, valueType({value})]]"
        for i, value in enumerate(VALUES.values())
    )
    agree = db.fetch(f"RETURN [{checks}]")[0][0]
    assert [text for text, agrees in zip(VALUES, agree, strict=True) if not agrees] == []
    assert node(db, "lists")["numbers_all"] == ["1", "2.5", "1152921504606846977"]
    assert node(db, "lists")["numbers"] == 1
    assert count(db, "(:Seq:rdfs__Resource)-[:rdf_item {position: 2}]->()") == 1
    assert count(db, "(:Seq)-[:type]->(:BlankNode)") == 1
    assert count(db, "(n:Resource WHERE n.uri STARTS WITH 'urn:kgx:sha256:')") == 2
    assert exported(db, tmp_path) == exported(db, tmp_path, "export.trig") == stated(AWKWARD)
    assert read_graph(file) == db.graph()
    assert read_triple_links(file).equals(stored_triple_links(db))
    assert read_triple_links(file)["link"].to_list() == ["implies"]


def test_reading_a_file_gives_the_graph_and_properties_that_loading_it_does(db, films, tmp_path):
    more = write(
        tmp_path, "more.ttl", ':a :genre "x", "y" ; :p :b {| :rank 2 ; :note "m", "n" |} . :b :genre "z" .'
    )
    load(db, films, more)
    read, stored = read_graph(films, more), db.graph()

    assert read == stored
    assert read.iris == stored.iris
    for kind in ("node_properties", "relationship_properties"):
        as_lists = [
            {name: column.to_list() for name, column in getattr(each, kind).items()}
            for each in (read, stored)
        ]
        assert as_lists[0] == as_lists[1]


def test_a_property_is_a_scalar_in_the_preferred_language_and_gains_a_list_for_good(db, tmp_path):
    load(db, write(tmp_path, "a.ttl", ':one :title "Eins"@de .'), language="pl")
    assert node(db, "one") == {"title": "Eins"}

    text = ':a :title "Alien"@en, "Obcy"@pl, "X" . :b :title "B"@de, "Z" . :c :title 10, 9 .'
    load(db, write(tmp_path, "b.ttl", text))
    assert node(db, "a") == {"title": "Obcy", "title_all": ["Obcy", "X", "Alien"]}
    assert [node(db, each)["title"] for each in "bc"] == ["Z", 9]
    assert node(db, "one") == {"title": "Eins", "title_all": ["Eins"]}
    with pytest.raises(UsageError, match="first load"):
        load(db, write(tmp_path, "c.ttl", ":a :p :b ."), language="en")


def test_values_from_two_sources_make_a_property_many_valued(db, tmp_path):
    load(db, write(tmp_path, "a.ttl", ':a :genre "Horror" . :b :genre "Drama" .'))
    load(db, write(tmp_path, "b.ttl", ':a :genre "Drama" .'))
    assert count(db, "(n WHERE 'Drama' IN n.genre_all)") == 2


def test_the_named_query_reads_another_language(db, tmp_path):
    long = "Obcy, ósmy pasażer Nostromo"
    load(
        db,
        write(
            tmp_path,
            "a.ttl",
            f':a :title "Alien"@en, "{long}"@pl . :b :title "Rój = #1"@pl . :c :title "C" .',
        ),
    )
    rows = db.query("in-language", parameters={"property": "title", "language": "pl"}).table
    assert sorted(rows.rows()) == [(EX + "a", long), (EX + "b", "Rój = #1")]


def test_names_never_change_and_never_meet_a_result(db, tmp_path):
    reserve_result_name(db, "community")
    load(
        db, write(tmp_path, "a.ttl", ":a :name 1 ; :label 2 ; :community 3 ; :score 4 ."), reserved=["score"]
    )
    load(
        db,
        write(
            tmp_path,
            "b.ttl",
            ":a <http://schema.org/name> 5 ; rdfs:label 6 . :b <http://schema.org/name> 7 .",
        ),
    )

    expected = {"name": 1, "ex__label": 2, "ex__community": 3, "ex__score": 4, "schema__name": 5, "label": 6}
    assert node(db, "a") == expected
    assert read_iris(db)["name"] == EX + "name"
    for taken in ("name", "name_all", "uri", "kgx_terms", "sameAs"):
        with pytest.raises(KgxError, match="Choose another"):
            reserve_result_name(db, taken)
    release_result_name(db, "community")
    load(db, write(tmp_path, "c.ttl", ":c <http://schema.org/community> 8 ."))
    assert node(db, "c") == {"community": 8}


def test_a_name_map_can_be_given_to_another_database(db, tmp_path):
    given = tmp_path / "names.csv"
    given.write_text(f"Name,IRI,Many Valued\ncalled,{EX}name,perhaps\n")
    with pytest.raises(KgxError, match="'perhaps' as many_valued"):
        names(db, adopt=given)
    pl.DataFrame({"name": ["called"], "iri": [EX + "name"], "many_valued": [True]}).write_csv(given)
    assert names(db, adopt=given).adopted == 1
    load(db, write(tmp_path, "a.ttl", ":a :name 1 ."))

    assert node(db, "a") == {"called": 1, "called_all": [1]}
    assert names(db).table.equals(pl.read_csv(given))
    given.write_text(f"name,iri\nother,{EX}other\ntitle,{EX}name\n")
    with pytest.raises(KgxError, match="never changes"):
        names(db, adopt=given)
    assert list(read_iris(db)) == ["called"]


def test_annotations_follow_their_link_whichever_source_comes_first(db, tmp_path):
    def annotations():
        return db.fetch("MATCH ()-[r:cast]->() RETURN r.role, r.role_all")[0].values()

    first = write(tmp_path, "a.ttl", '<< :film :cast :actor >> :role "Ripley" .')
    load(db, first)
    load(db, write(tmp_path, "b.ttl", ":film :cast :actor ."))
    assert annotations() == ["Ripley", None]

    load(db, write(tmp_path, "c.ttl", '<< :film :cast :actor >> :role "Clone" .'))
    assert annotations() == ["Clone", ["Clone", "Ripley"]]
    db.delete(first)
    assert annotations() == ["Clone", ["Clone"]]
    db.execute("MATCH ()-[r:cast]->() SET r.role = 'Ellen'")
    assert exported(db, tmp_path) == stated(
        ':film :cast :actor {| :role "Ellen" |} . << :film :cast :actor >> .'
    )


def test_the_columns_of_an_edge_table_are_properties_of_its_links(db, tmp_path):
    file = tmp_path / "edges.csv"
    file.write_text("source,target,weight,note\na,b,1,x\na,b,2,y\nb,c,5,\n")
    assert load(db, file).stored == 2
    assert db.graph(weight="weight") == read_graph(file, weight="weight")
    assert db.graph(weight="weight").weights.tolist() == [3, 5]

    file.write_text("source,target,weight,note\na,b,4,x\nb,c,5,\n")
    load(db, file)
    assert db.fetch("MATCH ({uri: 'a'})-[r]->() RETURN r.weight, r.note_all")[0].values() == [4, ["x"]]
    assert exported(db, tmp_path) == stated(
        ':a :link :b {| :weight 4 ; :note "x" |} . :b :link :c {| :weight 5 |} .'
    )
    db.delete(file)
    assert count(db, "(:Resource)") == 0


def test_schema_gives_counts_and_iris_and_says_where_types_differ(db, tmp_path):
    file = write(tmp_path, "a.ttl", ':a a :Film ; :year 1979 ; :next :b . :b a :Film ; :year "soon" .')
    load(db, file)
    described = schema(db)
    rows = {row["name"]: row for row in described.table.iter_rows(named=True)}

    assert (described.nodes, described.relationships) == (2, 1)
    assert (rows["Film"]["count"], rows["Film"]["iri"], rows["next"]["kind"]) == (2, EX + "Film", "type")
    assert rows["year"]["values"] == "mixed: integer (1), string (1)"
    assert described.sources == [{"source": str(file), "graph": None, "triples": 5, "finished": True}]
    assert not [name for name in rows if name.lower().startswith("kgx")]
