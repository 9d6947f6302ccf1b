"""Export, in every format and of graphs that kgx did not load."""

import gzip
import tarfile
from collections import Counter

import networkx
import polars as pl
import pyoxigraph as ox
import pytest
import rdflib
from rdflib.compare import isomorphic

from kgx.core.errors import KgxError, UsageError
from kgx.database.name_map import reserve_result_name
from kgx.database.rdf.export import DEFAULT_BASE, export, open_contents, to_rdflib
from kgx.database.rdf.load import load
from tests.database.rdf.graphs import canonical, exported, stated, write

ORDINARY = (
    r':a a :Film ; :title "Obcy"@pl, " two\nlines\r " ; :year "01979"^^xsd:int ; :cast ( :b [ :name "" ] ) .'
)
MANIFEST = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#"


def test_every_format_gives_back_what_was_loaded(db, tmp_path):
    load(db, write(tmp_path, "a.ttl", ORDINARY))
    for ending in ("nt", "nq", "ttl", "trig", "jsonld"):
        assert exported(db, tmp_path, f"out.{ending}") == stated(ORDINARY), ending
    assert export(db, tmp_path / "out.nt.gz").triples == len(stated(ORDINARY))
    assert gzip.decompress((tmp_path / "out.nt.gz").read_bytes()) == (tmp_path / "out.nt").read_bytes()
    assert exported(db, tmp_path, "out.rdf") == stated(ORDINARY)
    with pytest.raises(UsageError, match=r"Choose from \.nt"):
        export(db, tmp_path / "out.csv")


def test_rdflib_graphs_go_in_and_come_out(db, films, tmp_path):
    graph = rdflib.Graph().parse(films)
    load(db, graph)
    assert isomorphic(to_rdflib(db), graph)

    load(db, write(tmp_path, "a.trig", ':g { :a :p "01"^^xsd:integer }'))
    named = to_rdflib(db).graph(rdflib.URIRef("http://example.org/g"))
    assert [str(value) for value in named.objects()] == ["01"]


def test_what_a_format_cannot_hold_is_refused_and_the_earlier_file_stays(db, tmp_path):
    cases = [
        (":g { :a :p :b }", "ttl", "named graphs"),
        (":a :p :b {| :q 1 |} .", "jsonld", "triples about triples"),
        (r':a :p "\u0000" .', "rdf", "control characters"),
        (":a <http://example.org/1> :b .", "rdf", "no XML name"),
    ]
    for text, ending, reason in cases:
        load(db, write(tmp_path, "a.trig", text), max_removed=1)
        earlier = tmp_path / f"out.{ending}"
        earlier.write_text("earlier")
        with pytest.raises(KgxError, match=reason):
            export(db, earlier)
        assert earlier.read_text() == "earlier"


def test_a_property_graph_is_exported_with_or_without_results(db, tmp_path):
    db.execute("CREATE CONSTRAINT FOR (n:Film) REQUIRE n.id IS UNIQUE")
    db.execute("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
    db.execute(
        "CREATE (f:Film {id: 1, `first shown`: date('1979-05-25'), tags: ['a', 'b'], vector: [0.5, 0.25]}), "
        "(p:Person {id: 1})-[:ACTED_IN {role: 'Ripley'}]->(f), (p)-[:similar {kgx_derived: 'run'}]->(f)"
    )
    reserve_result_name(db, "vector", "similar")
    film, person = "<http://example.org/Film/1>", "<http://example.org/Person/1>"
    own = f"""{film} a :Film ; :id 1 ; :first%20shown "1979-05-25"^^xsd:date ; :tags "a", "b" .
        {person} a :Person ; :id 1 ; :ACTED_IN {film} """

    assert exported(db, tmp_path) == stated(own + '{| :role "Ripley" |} .')
    computed = f'; :similar {film} . {film} :vector "[0.5, 0.25]"^^rdf:JSON .'
    assert exported(db, tmp_path, results=True, link_properties=False) == stated(own + computed)


def test_nodes_without_any_key_stay_apart(db, tmp_path):
    db.execute("CREATE (:A {id: 1})-[:R]->(:B {id: 1}), (:A {id: 1})")
    export(db, tmp_path / "out.nt")
    triples = list(ox.parse(path=tmp_path / "out.nt"))
    assert (len(triples), len({each.subject for each in triples})) == (7, 3)


def test_a_neosemantics_graph_is_exported_under_its_own_iris(db, tmp_path):
    db.execute(
        "CREATE (:_GraphConfig {handleVocabUris: 0}), (:_NsPrefDef {ns0: 'http://example.org/'}), "
        "(:Resource:ns0__Film {uri: 'http://example.org/a', ns0__title: 'Alien'})"
        "-[:`http://example.org/by`]->(:Resource {uri: 'bnode://x1'})"
    )
    assert exported(db, tmp_path) == stated(':a a :Film ; :title "Alien" ; :by [] .')


def test_all_valid_w3c_cases_survive_the_database(db, shared_data, tmp_path):
    with tarfile.open(shared_data / "w3c-rdf-tests" / "rdf11.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    files = []
    for manifest in sorted(tmp_path.glob("*/manifest.ttl")):
        triples = list(ox.parse(path=manifest, base_iri=manifest.as_uri()))
        valid = {each.subject for each in triples if str(each.object).endswith(("PositiveSyntax>", "Eval>"))}
        valid -= {each.subject for each in triples if str(each.object).endswith("NegativeEval>")}
        actions = [
            each for each in triples if each.subject in valid and each.predicate.value == f"{MANIFEST}action"
        ]
        files += [
            manifest.parent / each.object.value.removeprefix(f"{manifest.parent.as_uri()}/")
            for each in actions
        ]
    assert len(files) == 41 + 53 + 219 + 241 + 126

    base = "http://example.org/base/"
    load(db, *files, base=base, strict=True)
    export(db, tmp_path / "out.nq")
    cases = {str(file): list(ox.parse(path=file, base_iri=base, rename_blank_nodes=True)) for file in files}

    # The count of each source shows that no case relies on another for a triple that they share.
    stored = dict(db.fetch("MATCH (origin:KgxSource) RETURN origin.source, sum(origin.triples)"))
    assert stored == {name: len(set(quads)) for name, quads in cases.items()}
    expected = [quad for quads in cases.values() for quad in quads]
    assert _by_component(ox.parse(path=tmp_path / "out.nq")) == _by_component(expected)


def _by_component(quads):
    """Canonical groups of quads that blank nodes connect. Many equal groups in one data set take for ever."""
    quads = set(quads)
    joined = networkx.Graph()
    joined.add_nodes_from(quads)
    joined.add_edges_from((quad, term) for quad in quads for term in quad if isinstance(term, ox.BlankNode))
    return Counter(frozenset(canonical(group & quads)) for group in networkx.connected_components(joined))


def test_a_result_that_is_written_during_an_export_stays_out_of_it(db, films):
    db.load(films)
    contents = open_contents(db, DEFAULT_BASE, results=False, link_properties=True)
    before = pl.concat(contents.batches())
    db.run("degree", write="busy", index=False)
    assert pl.concat(contents.batches()).equals(before)
