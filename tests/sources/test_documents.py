"""RDF/XML and JSON-LD."""

import json

import pytest

from kgx.core.errors import KgxError
from kgx.sources.triples import RDF, XSD
from tests.sources.reading import read, rejects_in, saved, triples
from tests.sources.servers import Site


def xml(body, prologue=""):
    return f'{prologue}<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="http://ex.org/">\n{body}\n</rdf:RDF>'


def about(properties):
    return f'<rdf:Description rdf:about="urn:s">{properties}</rdf:Description>'


def test_every_cut_of_an_xml_file_fails(tmp_path):
    text = xml(about("<e:p>1</e:p>") * 2)
    for end in range(1, len(text)):
        with pytest.raises(KgxError):
            read(saved(tmp_path, "a.rdf", text[:end]))


def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path):
    text = xml(about("<e:p>Amélie\r\n</e:p>"), '<?xml version="1.0" encoding="ISO-8859-1"?>')
    assert read(saved(tmp_path, "a.rdf", text.encode("latin-1")))[0]["object"].item() == "Amélie\n"
    with pytest.raises(KgxError, match="as klingon"):
        read(saved(tmp_path, "a.rdf", text.replace("ISO-8859-1", "klingon")))


def test_the_entities_of_an_ontology_are_expanded(tmp_path):
    doctype = '<!DOCTYPE rdf:RDF [<!ENTITY e "http://ex.org/"><!ENTITY f "&e;f/">]>'
    path = saved(tmp_path, "a.owl", xml(about('<e:p rdf:resource="&f;o"/>'), doctype))
    assert read(path)[0]["object"].item() == "http://ex.org/f/o"


def test_entities_that_multiply_or_name_another_file_are_refused(tmp_path):
    nested = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with pytest.raises(KgxError, match="expands past"):
        read(saved(tmp_path, "a.rdf", xml(about("<e:p>&e9;</e:p>"), f"<!DOCTYPE r [{nested}]>")))
    external = f'<!DOCTYPE r [<!ENTITY x SYSTEM "{saved(tmp_path, "other", "text").as_uri()}">]>'
    with pytest.raises(KgxError, match="never opened"):
        read(saved(tmp_path, "a.rdf", xml(about("<e:p>&x;</e:p>"), external)))


def test_an_entity_that_is_used_without_end_is_refused(tmp_path):
    doctype = f'<!DOCTYPE r [<!ENTITY x "{"x" * 9000}">]>'
    with pytest.raises(KgxError, match=r"XML is broken.*amplification"):
        read(saved(tmp_path, "a.rdf", xml(about(f"<e:p>{'&x;' * 50_000}</e:p>"), doctype)))


def test_deep_documents_and_other_xml_are_refused(tmp_path):
    deep = about('<e:p rdf:parseType="Resource">' * 2000 + "</e:p>" * 2000)
    with pytest.raises(KgxError, match="1,000 deep"):
        read(saved(tmp_path, "a.rdf", xml(deep)))
    for depth in (200, 50_000):
        with pytest.raises(KgxError, match="100 deep"):
            read(saved(tmp_path, "a.jsonld", '{"urn:p":' * depth + "1" + "}" * depth))
    with pytest.raises(KgxError, match="not RDF/XML"):
        read(saved(tmp_path, "a.xml", "<catalog><book/></catalog>"))


BAD_TERMS = {
    "a.rdf": xml(
        about('\n<e:p rdf:resource="http://ex.org/a b"/>\n<e:p xml:lang="lt-x">bad</e:p>\n<e:p>good</e:p>')
    ),
    "a.jsonld": '{"@id": "urn:s",\n"http://ex.org/p": [\n{"@id": "http://ex.org/a b"},\n'
    '{"@value": "bad", "@language": "lt-x"},\n"good"]}',
}


@pytest.mark.parametrize("name", BAD_TERMS)
def test_a_bad_term_in_a_document_costs_only_its_own_triple(tmp_path, name):
    path = saved(tmp_path, name, BAD_TERMS[name])
    table, tally = read(path, max_rejected=0.5, rejects=tmp_path / "rejects")
    assert sorted(table["object"]) == ["good", "http://ex.org/a%20b"]
    assert (tally.repaired, [entry["line"] for entry in rejects_in(tmp_path / "rejects")]) == (1, [4])
    with pytest.raises(KgxError):
        read(path, strict=True)


def test_blank_nodes_of_documents_are_the_same_each_time(tmp_path):
    label = "ab" * 16
    as_xml = xml(f'<rdf:Description><e:p rdf:nodeID="{label}"/></rdf:Description>')
    as_json = json.dumps({"http://ex.org/p": {"@id": f"_:{label}"}})
    for path in (saved(tmp_path, "a.rdf", as_xml), saved(tmp_path, "a.jsonld", as_json)):
        assert triples(read(path)[0]) == [("_:anon-1", "http://ex.org/p", f"_:{label}")]


def test_json_ld_keeps_types_languages_and_graphs(tmp_path):
    document = {
        "@context": {"@vocab": "urn:"},
        "@id": "urn:g",
        "@graph": [{"@id": "urn:s", "year": 1979, "title": {"@value": "Alien", "@language": "EN"}}],
    }
    assert set(read(saved(tmp_path, "a.json", json.dumps(document)))[0].rows()) == {
        ("urn:s", "urn:year", "1979", XSD + "integer", None, "urn:g"),
        ("urn:s", "urn:title", "Alien", RDF + "langString", "en", "urn:g"),
    }


@pytest.mark.parametrize(
    ("text", "message"), [('{"@id": "urn:s", "urn:p": [1, 2', "cut-off JSON"), ('[{"a": 1}]', "no triples")]
)
def test_json_that_is_cut_off_or_not_linked_data_fails(tmp_path, text, message):
    with pytest.raises(KgxError, match=message):
        read(saved(tmp_path, "a.json", text))


def test_keys_without_a_meaning_are_left_out_as_the_standard_says_but_counted(tmp_path, capsys):
    text = '{"@id": "urn:s", "urn:p": 1, "extra": {"urn:q": 2}}'
    table, tally = read(saved(tmp_path, "a.jsonld", text), strict=True)
    assert (triples(table), tally.filtered) == ([("urn:s", "urn:p", "1")], 2)
    assert "extra" in capsys.readouterr().err


class Contexts(Site):
    def answer(self, request):
        if request.path == "/":
            return 200, {"Link": '</terms.json>; rel="alternate"', "Content-Type": "text/html"}, b"<html>"
        context = {"/terms.json": {"name": "urn:name"}, "/loop": "/loop", "/local": "file:///none.json"}
        return 200, {}, json.dumps({"@context": context[request.path]}).encode()


@pytest.mark.parametrize("context", ['"URL/"', '["URL/terms.json", {}]', '{"@import": "URL/terms.json"}'])
def test_a_remote_context_is_fetched_only_when_allowed(tmp_path, context):
    with Contexts().running() as site:
        text = f'{{"@context": {context.replace("URL", site.url)}, "@id": "urn:s", "name": "x"}}'
        path = saved(tmp_path, "a.jsonld", text)
        with pytest.raises(KgxError, match="--remote-contexts"):
            read(path)
        assert not site.requests
        assert triples(read(path, remote_contexts=True)[0]) == [("urn:s", "urn:name", "x")]


@pytest.mark.parametrize(("page", "message"), [("loop", "holds itself"), ("local", "not an HTTP address")])
def test_a_remote_context_cannot_loop_or_name_a_local_file(tmp_path, page, message):
    with Contexts().running() as site, pytest.raises(KgxError, match=message):
        read(
            saved(tmp_path, "a.jsonld", json.dumps({"@context": f"{site.url}/{page}"})), remote_contexts=True
        )
