import gzip
import io
import tarfile
from contextlib import suppress

import polars as pl
import pyoxigraph as ox
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kgx.core.errors import KgxError
from kgx.sources import streams
from kgx.sources.rdf.plain import are_plain
from kgx.sources.rdf.terms import parts_of, quad_lines, read_lines, split_lines
from kgx.sources.triples import RDF, TRIPLE_TERM, XSD
from tests.sources.reading import canonical, quads, read, saved, triples

MANIFEST = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#"


@pytest.mark.parametrize(
    ("suite", "valid", "invalid"),
    [("n-triples", 41, 29), ("n-quads", 53, 34), ("turtle", 219, 94), ("trig", 241, 115), ("xml", 126, 40)],
)
def test_w3c_cases_are_judged_rightly_under_strict(shared_data, tmp_path, suite, valid, invalid):
    with tarfile.open(shared_data / "w3c-rdf-tests" / "rdf11.tar.gz") as archive:
        archive.extractall(
            tmp_path, [each for each in archive if f"rdf-{suite}/" in each.name], filter="data"
        )
    folder, base = tmp_path / f"rdf-{suite}", f"https://w3c.github.io/rdf-tests/rdf/rdf11/rdf-{suite}/"
    manifest = ox.Store()
    manifest.load(path=folder / "manifest.ttl", base_iri=base)
    cases = manifest.query(
        "SELECT * { ?case a ?kind ; mf:action ?action OPTIONAL { ?case mf:result ?result } }",
        prefixes={"mf": MANIFEST},
    )
    judged = []
    for case in cases:
        address = case["action"].value
        path = folder / address.removeprefix(base)
        judged.append("Negative" not in case["kind"].value)
        if not judged[-1]:
            with pytest.raises(KgxError):
                print(path, read(path, strict=True, base=address))
            continue
        # The parser keeps an XML literal's unused namespaces, which these two cases drop.
        has_result = case["result"] and "xml-canon" not in address
        result = folder / case["result"].value.removeprefix(base) if has_result else path
        expected = canonical(ox.parse(path=result, base_iri=address))
        # Only RDF/XML has another parser when not strict.
        for strict in (True, False) if suite == "xml" else (True,):
            table, tally = read(path, strict=strict, base=address)
            assert canonical(quads(table)) == expected, path
            assert tally.repaired == 0
    assert (judged.count(True), judged.count(False)) == (valid, invalid)


@pytest.mark.parametrize(
    "name",
    [
        "aifb/aifb.n3.gz",
        "dblp-rdf/dblp_articles.ttl.gz",
        "dbpedia-dumps/countries.ttl.gz",
        "dbpedia-dumps/ontology.nt.gz",
        "dbpedia-dumps/esbm.nt.gz",
        "linkedmdb/esbm.nt.gz",
    ],
)
def test_real_files_read_as_pyoxigraph_reads_them(shared_data, name):
    path = shared_data / name
    expected = ox.parse(
        gzip.decompress(path.read_bytes()), ox.RdfFormat.TURTLE, base_iri=path.resolve().as_uri()
    )
    assert canonical(quads(read(path, strict=True)[0])) == canonical(expected)


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("instance-types_lang_cs", 152_039, 995), ("worldfacts_labels", 117_480, 128)]
)
def test_real_dumps_lose_only_their_invalid_lines(shared_data, name, good, bad):
    table, tally = read(shared_data / "dbpedia-dumps" / f"{name}.ttl.gz")
    assert (len(table), tally.rejected) == (good, bad)


PIECES = [*"<>\"\\ #%/:@?[]._-^'aU0é\t\x7f\x85\ue000\ufffd😀", "//", "%4a", r"\u00e9", r"\uD800", r"\n", "x-"]
junk = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
iris = st.builds("<{}{}>".format, st.sampled_from(["http://a.b/", "http://", "urn:", "a:b#", ""]), junk)
nodes = iris | st.builds("_:b{}".format, junk)
suffixes = st.sampled_from(["", "@en", "@EN-gb", "@lt-x", "@a", f"^^<{RDF}langString>"]) | iris.map(
    "^^{}".format
)
objects = nodes | st.builds('"{}"{}'.format, junk, suffixes)


subjects, graphs = st.just("<a:s>") | nodes, st.sampled_from(["", " <a:g>"])


@settings(max_examples=15)
@given(st.lists(st.builds("{} <a:p> {}{} .".format, subjects, objects, graphs), min_size=30))
@example(['<a:s> <a:p> "a <a:g>" .', '<a:s> <a:p> "\\\\" _:g .', "<a:s> <p> <a:o> .", "<a:s>", ""])
def test_the_fast_path_takes_only_lines_that_pyoxigraph_reads_the_same(texts):
    lines = pl.Series(texts)
    lines = lines.filter(are_plain(parts_of(lines), graphs=True))
    assert quads(split_lines(lines, graphs=True)) == list(ox.parse("\n".join(lines), ox.RdfFormat.N_QUADS))


@given(st.lists(st.tuples(st.text(), st.sampled_from([None, "en", "de-ch"]), st.booleans()), min_size=1))
def test_any_literal_survives_in_any_graph(cases):
    node = ox.NamedNode("urn:a")
    given_quads = [
        ox.Quad(node, node, ox.Literal(text, language=language), node if named else None)
        for text, language, named in cases
    ]
    assert quads(split_lines(read_lines(quad_lines(given_quads)), graphs=True)) == given_quads


def test_lexical_forms_are_kept_even_if_ill_typed(tmp_path):
    forms = {"01": "integer", "1.50": "decimal", "400.000": "integer", "-44-3-15": "date", "9" * 30: "long"}
    text = "".join(f'<urn:s> <urn:p> "{form}"^^<{XSD}{kind}> .\n' for form, kind in forms.items())
    for name in ("a.nt", "a.ttl"):
        table, tally = read(saved(tmp_path, name, text))
        assert dict(table.select("object", "datatype").rows()) == {f: XSD + kind for f, kind in forms.items()}
        assert tally.repaired == 0


def test_languages_directions_and_graphs_are_kept(tmp_path):
    text = '<urn:s> <urn:p> "a"@EN-GB <urn:g> .\n<urn:s>\t<urn:p>\t"a"@ar--rtl _:g.\n<urn:s> <urn:p> "a" .\n'
    assert set(read(saved(tmp_path, "a.nq", text))[0].select("datatype", "language", "graph").rows()) == {
        (RDF + "langString", "en-gb", "urn:g"),
        (RDF + "dirLangString", "ar--rtl", "_:g"),
        (XSD + "string", None, None),
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nt", '<< <urn:a> <urn:b> "c d" >> <urn:since> "2020" .\n'),
        ("a.ttl", '<< <urn:a> <urn:b> "c d" >> <urn:since> "2020" .\n'),
        ("a.nq", '<< <urn:a> <urn:b> "c d" >> <urn:since> "2020" <urn:g> .\n'),
        ("a.nt", f'_:anon <{RDF}reifies> <<( <urn:a> <urn:b> "c d" )>> .\n_:anon <urn:since> "2020" .\n'),
    ],
)
def test_both_spellings_of_a_triple_about_a_triple_give_a_reifier(tmp_path, name, text):
    table, _ = read(saved(tmp_path, name, text), strict=True)
    assert table["subject"].n_unique() == 1
    assert table["graph"].to_list() == ["urn:g" if name == "a.nq" else None] * 2
    assert sorted(table.select("predicate", "object", "datatype").rows()) == [
        (RDF + "reifies", '<urn:a> <urn:b> "c d"', TRIPLE_TERM),
        ("urn:since", "2020", XSD + "string"),
    ]


def test_anonymous_nodes_are_numbered_and_written_labels_kept_also_in_triple_terms(tmp_path):
    written = "_:" + "ab" * 16
    text = f'[] <urn:p> <<( [] <urn:q> "{written}" )>> .\n{written} <urn:p> [] .\n_:anon-1 <urn:p> _:b .\n'
    assert triples(read(saved(tmp_path, "a.ttl", text))[0]) == [
        (written, "urn:p", "_:anon-3"),
        ("_:anon-1", "urn:p", f'_:anon-2 <urn:q> "{written}"'),
        ("_:anon-anon-1", "urn:p", "_:b"),
    ]


TRIG = '''\
@prefix : <http://ex.org/> .  # a comment.
PREFIX b: <http://b.org/>
:a :text """one.
<http://ex.org/not> <http://ex.org/a> <http://ex.org/triple> .
<http://ex.org/not> <http://ex.org/a> <http://ex.org/triple> .
three.""" ;  # not the end.
   :list ( 1 2.5 [ :x :y ] ) .
<http://ex.org/a> <http://ex.org/b> _:c .
:g {
<http://ex.org/in> <http://ex.org/a> <http://ex.org/graph> .
<http://ex.org/in> <http://ex.org/b> <http://ex.org/graph> .
  :b :c :d {| :since 2020 |} .
}
@base <http://base.org/> .
@prefix : <http://other.org/> .
[] { :a :b [] .
  :c :d <e> .
  :c :d _:c
}
{ :a b:b :c .
  :a b:b :d .
}
:last :triple "." .'''


@pytest.mark.parametrize("size", [1, 40, 64, 100, 150])
def test_the_result_does_not_depend_on_where_chunks_end(tmp_path, monkeypatch, size):
    path = saved(tmp_path, "a.trig", TRIG)
    whole = read(path, strict=True)[0]
    monkeypatch.setattr(streams, "CHUNK_BYTES", size)
    assert set(read(path, strict=True)[0].rows()) == set(whole.rows())
    assert canonical(quads(whole)) == canonical(ox.parse(TRIG, ox.RdfFormat.TRIG))


@pytest.mark.parametrize("wrapping", [('<urn:s> <urn:p> """\n', '""" .\n'), ("<urn:g>{\n", "}\n")])
def test_plain_lines_within_a_long_string_or_graph_are_not_taken_for_default_triples(tmp_path, wrapping):
    text = "".join(f"<urn:s> <urn:p> <urn:{n}> .\n" for n in range(50)).join(wrapping)
    assert set(quads(read(saved(tmp_path, "a.trig", text))[0])) == set(ox.parse(text, ox.RdfFormat.TRIG))


@pytest.mark.parametrize("ending", ["nt", "nq", "ttl", "trig", "rdf", "jsonld"])
def test_every_format_is_recognised_without_a_name_and_with_any_byte_order_mark(ending):
    format = ox.RdfFormat.from_extension(ending)
    graph = ox.NamedNode("urn:g") if format.supports_datasets and ending != "trig" else None
    quad = ox.Quad(ox.NamedNode("urn:s"), ox.NamedNode("http://ex.org/p"), ox.Literal("é"), graph)
    text = ox.serialize([quad], format=format).decode()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert quads(read(io.BytesIO(text.encode(encoding)), strict=True)[0]) == [quad]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_other_line_ends_give_the_same_triples(tmp_path, line_end):
    text = "<urn:a> <urn:p> <urn:b> .\n\n# note\n<urn:b> <urn:p> <urn:c> .\n".replace("\n", line_end)
    for name in ("a.nt", "a.ttl"):
        assert len(read(saved(tmp_path, name, text), strict=True)[0]) == 2


def test_relative_iris_resolve_against_the_file_or_the_given_base(tmp_path):
    path = saved(tmp_path, "a b.ttl", "<> <urn:p> <x> .")
    assert triples(read(path)[0]) == [(path.as_uri(), "urn:p", (tmp_path / "x").as_uri())]
    assert triples(read(path, base="http://b.org/d")[0]) == [("http://b.org/d", "urn:p", "http://b.org/x")]


def test_no_cut_of_a_turtle_file_invents_a_triple(tmp_path):
    text = '@prefix : <urn:> .\n:alpha :beta :gamma ;\n  :n 1234, "text"@en-GB .\n'
    whole = set(read(saved(tmp_path, "a.ttl", text))[0].rows())
    for end in range(len(text)):
        with suppress(KgxError):
            assert set(read(saved(tmp_path, "a.ttl", text[:end]), max_rejected=1)[0].rows()) <= whole
