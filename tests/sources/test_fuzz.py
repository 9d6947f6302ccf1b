"""Seeded damage to the input of every parser. Each read ends in sound triples or in a clear error."""

import json
import random
from contextlib import suppress

import polars as pl
import pyoxigraph as ox
import pytest
from kgx.loaders.dblp import dblp
from kgx.loaders.imdb import imdb

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.metapath import parse_metapath
from kgx.core.options import bind_options, options_of
from kgx.sources.rdf.lenient import checked_triples
from kgx.sources.read_graph import read_graph
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.sparql_answers import as_triples, rows_of
from kgx.sources.triples import RDF, Tally
from kgx.sources.web import TryAgain
from tests.loaders.samples import DBLP_XML, IMDB
from tests.sources.reading import quads, read, saved

PIECES = [
    *(bytes([byte]) for byte in b"\"'<>[]{}();,.:=/\\@^#&|_- \t\r\n\0\xff0a"),
    b'"""',
    b"\\ud800",
    b"<<",
]
QUADS = b"""<http://ex.org/a> <http://ex.org/p> "x \\"y\\" \\u00e9"@en-GB <urn:g> .
_:b1 <http://ex.org/p> "12"^^<http://ex.org/t#n> _:g .
<urn:a>\t<urn:q> <<( <urn:a> <urn:b> "c" )>> .
<urn:a> <urn:r> <http://ex.org/b%20c?d=e#f> .
"""
DOCUMENTS = {
    "a.trig": b"""PREFIX : <http://ex.org/>
:g { :a :p ( 1 2.5 ), '''x
y''' ;
  :q [ :r "z"@en ] {| :since 2020 |} . }
<< :a :b :c >> :d true .
""",
    "a.rdf": f"""<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE r [<!ENTITY e "http://ex.org/">]>
<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="http://ex.org/"><e:Film rdf:about="&e;a" e:year="1979">
<e:p xml:lang="en">text</e:p><e:q rdf:resource="http://ex.org/b"/><e:r rdf:nodeID="n"/>
<e:s rdf:datatype="urn:t">1</e:s></e:Film></rdf:RDF>""".encode(),
    "a.jsonld": b"""{"@context": {"@vocab": "http://ex.org/", "q": {"@type": "@id"}}, "@id": "urn:g",
"@graph": [{"@id": "_:a", "p": [{"@value": "text", "@language": "en"}, 1.5], "q": "http://ex.org/b"}]}""",
}
ANSWER = {
    "s": {"type": "uri", "value": "http://ex.org/a"},
    "p": {"type": "uri", "value": "http://ex.org/p"},
    "o": {"type": "literal", "value": 'x "y"\n', "xml:lang": "en"},
}
ROUNDS = 40


def damaged(text, rounds=ROUNDS):
    """Copies of a text, each with one piece inserted, replaced, dropped or repeated."""
    chance = random.Random(text)
    for _ in range(rounds):
        start = chance.randrange(len(text))
        end = start + chance.choice([0, 0, 1, 1, 8, 40])
        yield text[:start] + chance.choice([b"", text[start:end] * 2, *chance.sample(PIECES, 4)]) + text[end:]


def survivors(path, **options):
    """The triples of a file, or None if it is refused in a line or two."""
    try:
        return read(path, max_rejected=1, **options)[0]
    except KgxError as error:
        assert len(str(error).splitlines()) <= 2
        return None


def test_each_line_of_n_quads_gives_what_it_gives_alone_or_is_accounted_for(tmp_path):
    lines = [line for text in damaged(QUADS, 1500) for line in text.replace(b"\r", b"").splitlines()]
    lines = [line for line in dict.fromkeys(lines) if b"<< " not in line]
    valid, invalid = [], 0
    for line in lines:
        try:
            valid += list(ox.parse(line, ox.RdfFormat.N_QUADS))
        except SyntaxError:
            invalid += 1
    table, tally = read(saved(tmp_path, "a.nq", b"\n".join([*lines, b""])), max_rejected=1)
    assert set(quads(table)) >= set(valid)
    assert (len(table) - len(valid), tally.rejected) == (tally.repaired, invalid - tally.repaired)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_damaged_document_gives_valid_terms_and_if_it_is_still_valid_its_own_triples(tmp_path, name):
    for text in damaged(DOCUMENTS[name]):
        path = saved(tmp_path, name, text)
        if (table := survivors(path, base="urn:base/")) is not None:
            found = quads(table)
            with suppress(SyntaxError):
                # JSON-LD drops a triple with an invalid term, which kgx may repair.
                stated = list(ox.parse(path=path, base_iri="urn:base/"))
                assert len(found) == len(stated) or (name == "a.jsonld" and len(found) > len(stated)), text


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_damaged_row_of_a_table_changes_no_other(tmp_path, separator):
    def row(number):
        return separator.join([f"a{number}", "knows", f'"b, {number}"', f"{number}.5"]).encode()

    above = [separator.join(["head", "relation", "tail", "weight"]).encode(), *map(row, range(4))]
    for bad in damaged(row(4), ROUNDS // 2):
        table = survivors(saved(tmp_path, "a.csv", b"\n".join([*above, bad, *map(row, range(5, 9))])))
        if table is not None:
            found = set(table.select("subject", "predicate", "object").rows())
            assert found >= {(f"a{n}", "knows", f"b, {n}") for n in range(9) if n != 4}, bad
            assert len(found) <= 10


def test_any_damage_to_a_table_of_nodes_is_read_or_refused(tmp_path):
    text = b'Towns\n\nid;name;founded;size\n;;;km\n01;"Ely; Cambs";31.01.1900;1,5\n2;Wells;;2\nTotal;;;3,5\n'
    tables = [survivors([], nodes=[saved(tmp_path, "a.csv", each)]) for each in damaged(text, ROUNDS // 2)]
    assert sum(table is not None for table in tables) > len(tables) / 2


@pytest.mark.parametrize(
    ("loader", "name", "text"),
    [(dblp, "dblp.xml", DBLP_XML), (imdb, "title.principals.tsv", IMDB["title.principals"].encode())],
    ids=["dblp", "imdb"],
)
def test_a_damaged_dump_gives_valid_terms_or_is_refused(tmp_path, loader, name, text):
    others = [saved(tmp_path, "title.basics.tsv", IMDB["title.basics"])] if loader is imdb else []
    count = 0
    for each in damaged(text, ROUNDS // 4):
        with suppress(KgxError):
            source = loader(dump=[*others, saved(tmp_path, name, each)], max_rejected=1)
            count += bool(quads(pl.concat(source.batches(Tally()))))
    assert count


def test_a_damaged_answer_of_an_endpoint_gives_valid_terms_or_is_refused(tmp_path):
    odd = [None, 1, [], {}, "", "urn:a b", "_:x y", "\ud800", "triple", "bnode", "uri", "literal"]
    rows = [
        ANSWER | {name: ANSWER[name] | {key: value}} for name in "so" for key in ANSWER["o"] for value in odd
    ]
    whole = json.dumps({"results": {"bindings": [ANSWER]}}).encode()
    bodies = [
        json.dumps({"results": {"bindings": each}}).encode()
        for each in [*odd, *([row] for row in rows + odd)]
    ]
    batches = []
    for body in [*bodies, *damaged(whole, 500)]:
        with suppress(KgxError, TryAgain):
            batches.append(as_triples(rows_of(body, "endpoint")))
    tally = Tally()
    rejects = Rejects("endpoint", Reading(max_rejected=1, rejects=tmp_path / "rejects"), tally)
    (table,) = checked_triples(iter([pl.concat(batches)]), rejects)
    assert len(quads(table)) + tally.rejected == sum(map(len, batches))
    assert tally.rejected
    assert tally.repaired
    assert table["object"].mode().item() == ANSWER["o"]["value"]


def test_a_damaged_metapath_is_refused_or_reads_back_from_its_own_spelling():
    graph = Graph.from_triples([("Alien", "starring", "Weaver"), ("Alien", "by", "Scott")])
    count = 0
    for text in (b"^starring/starring|by", b"(a:)<-[:starring]-()-[`by`]->()--()", b"()<-[starring|by]-()"):
        for each in damaged(text, 300):
            with suppress(KgxError):
                metapath = parse_metapath(graph, each.decode("latin-1"))
                count += 1
                assert parse_metapath(graph, str(metapath)) == metapath, each
    assert count


@pytest.mark.parametrize("function", [read_graph, dblp, imdb])
def test_any_value_of_an_option_is_taken_or_refused_as_wrong_usage(function):
    refused = 0
    for name in options_of(function):
        for value in (None, True, -1, 0.5, 10**30, float("nan"), "", "x", [], ["x", 1], {"a": 1}):
            try:
                bind_options(function, {name: value})
            except UsageError as error:
                refused += 1
                assert name in str(error)
    assert refused
