import gzip
import random

import pyoxigraph
import pytest
from kgx.loaders import dumps
from kgx.loaders.dblp import dblp

from kgx.core.errors import KgxError, UsageError
from kgx.sources import buckets
from tests.loaders.graphs import labelled, loaded
from tests.loaders.samples import DBLP_TURTLE, DBLP_XML
from tests.sources.servers import Files, Sparql, waits  # noqa: F401

PAPER, BOOK, ARTICLE = "Graphs of H2O.", "Proceedings.", "Trees & Roots."


def ntriples(turtle):
    return pyoxigraph.serialize(
        pyoxigraph.parse(turtle, pyoxigraph.RdfFormat.TURTLE), None, pyoxigraph.RdfFormat.N_TRIPLES
    )


def dump(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.fixture(params=["rdf", "xml", "sparql"])
def place(request, tmp_path):
    if request.param == "sparql":
        with Sparql(DBLP_TURTLE, cap=12).running() as server:
            yield {"endpoint": server.url, "years": ["1900-"]}
    elif request.param == "rdf":
        yield {"dump": dump(tmp_path, "dblp.ttl", DBLP_TURTLE.encode())}
    else:
        yield {"dump": dump(tmp_path, "dblp.xml", DBLP_XML)}


def test_rdf_xml_and_sparql_give_the_same_graph(place):
    result = loaded(dblp(**place))
    assert result.links == {
        (PAPER, "authoredBy", "Zoë Example"): {"position": 1},
        (PAPER, "authoredBy", "Al Sample"): {"position": 2},
        (PAPER, "publishedAsPartOf", BOOK): {},
        (PAPER, "publishedInStream", "ISWC"): {},
        (BOOK, "editedBy", "Zoë Example"): {"position": 1},
        (BOOK, "publishedInStream", "ISWC"): {},
        (ARTICLE, "authoredBy", "Bo Signed"): {"position": 1},
        (ARTICLE, "authoredBy", "Zoë Example"): {"position": 2},
        (ARTICLE, "publishedInStream", "J. Trials"): {},
    }
    assert result.nodes[PAPER] == {
        "labels": {"Publication", "Inproceedings"},
        "title": PAPER,
        "yearOfPublication": 2020,
        "publishedIn": "ISWC (1)",
        "doi": "10.5220/1",
        "primaryDocumentPage": "https://doi.org/10.5220/1",
    }
    assert result.nodes["Zoë Example"] == {
        "labels": {"Person"},
        "name": "Zoë Example",
        "primaryAffiliation": "Example University",
        "orcid": "0000-0000-0000-0001",
    }
    assert result.nodes["Al Sample"]["labels"] == {"Person", "AmbiguousCreator"}
    assert result.nodes["J. Trials"]["labels"] == {"Venue", "Journal"}
    assert result.graph.node_count == 8
    assert "https://dblp.org/pid/3/3" in result.graph.keys


@pytest.mark.parametrize(
    ("filters", "titles"),
    [
        ({"venues": ["iswc"]}, {PAPER, BOOK}),
        ({"venues": ["https://dblp.org/db/conf/semweb/index.html"], "types": ["proceedings"]}, {BOOK}),
        ({"venues": ["trial", 'x") }'], "years": ["..2010", 1999]}, {ARTICLE}),
    ],
)
def test_filters_keep_publications_and_only_their_people(place, filters, titles):
    result = loaded(dblp(**place | filters))
    assert labelled(result, "Publication") == titles
    assert set(result.nodes) == {name for link in result.links for name in link[::2]}
    assert None not in result.nodes


def test_a_slice_without_publications_is_an_error(place):
    with pytest.raises(KgxError, match=r"No publications .* --venue kdd"):
        loaded(dblp(**place, venues="KDD"))


def test_every_triple_of_the_rdf_is_accounted_for(tmp_path):
    text = ntriples(DBLP_TURTLE)
    assert loaded(dblp(dump=dump(tmp_path, "a.nt", text))).tally.read == len(text.splitlines())


def test_neither_the_order_of_triples_nor_the_buckets_change_the_graph(tmp_path, monkeypatch):
    lines = ntriples(DBLP_TURTLE).splitlines(keepends=True)
    expected = loaded(dblp(dump=dump(tmp_path, "a.nt", b"".join(lines))))
    random.Random(0).shuffle(lines)
    monkeypatch.setattr(buckets, "BYTES_PER_BUCKET", 250)
    shuffled = loaded(dblp(dump=dump(tmp_path, "b.nt", b"".join(lines))))
    assert set(shuffled.triples.rows()) == set(expected.triples.rows())


def test_a_venue_s_own_title_is_its_name(tmp_path):
    turtle = DBLP_TURTLE + '<streams/conf/semweb> a :Conference ; :primaryStreamTitle "Semantic Web" .'
    assert labelled(loaded(dblp(dump=dump(tmp_path, "a.ttl", turtle.encode()))), "Conference") == {
        "Semantic Web"
    }


def test_the_blank_nodes_of_two_files_stay_apart(tmp_path):
    for n in (1, 2):
        record = f'<rec/{n}> :title "{n}" ; :hasSignature _:b .'
        record += f' _:b :signatureCreator <pid/{n}> ; :signatureDblpName "P{n}" .'
        dump(tmp_path, f"{n}.ttl", (DBLP_TURTLE.partition("<rec")[0] + record).encode())
    assert set(loaded(dblp(dump=tmp_path)).links) == {("1", "authoredBy", "P1"), ("2", "authoredBy", "P2")}


def test_a_download_says_terms_and_size_first_and_takes_the_default_slice(capsys):
    with Files({"/rdf/2027/dblp-2027-01-02.nt.gz": gzip.compress(ntriples(DBLP_TURTLE))}).running() as site:
        result = loaded(dblp(mirror=site.url, release="2027-01-02"))
    assert labelled(result, "Publication") == {PAPER, BOOK}
    terms, default, size, *_ = capsys.readouterr().err.splitlines()
    assert "CC0" in terms and "--venue conf/semweb" in default and size.startswith("Download: ")
    assert site.requests[-1].path.endswith(".md5")


def test_a_large_dump_gets_the_default_slice_unless_all_is_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(dumps, "SMALL_DUMP_BYTES", 10)
    file = dump(tmp_path, "dblp.xml", DBLP_XML)
    assert labelled(loaded(dblp(dump=file)), "Publication") == {PAPER, BOOK}
    assert labelled(loaded(dblp(dump=file, everything=True)), "Publication") == {PAPER, BOOK, ARTICLE}
    assert dblp(dump=file).name != dblp(dump=file, everything=True).name
    with Files({"/dblp.xml": DBLP_XML}).running() as site:
        assert labelled(loaded(dblp(dump=f"{site.url}/dblp.xml")), "Publication") == {PAPER, BOOK}


def test_an_excerpt_of_the_xml_needs_no_doctype_or_people(tmp_path):
    text = b'<dblp><book key="books/x"><author>Zo&euml; "Z" 0001</author><title>T</title></book></dblp>'
    assert loaded(dblp(dump=dump(tmp_path, "a.xml", text))).links == {
        ("T", "authoredBy", 'Zoë "Z"'): {"position": 1}
    }


@pytest.mark.parametrize("kept", [len(DBLP_XML) // 2, -9])
def test_xml_that_is_cut_off_is_refused(tmp_path, kept):
    with pytest.raises(KgxError, match="cut off"):
        loaded(dblp(dump=dump(tmp_path, "a.xml", DBLP_XML[:kept])))


def test_xml_reads_no_other_file(tmp_path):
    other = dump(tmp_path, "other.txt", b"private")
    text = f'<!DOCTYPE dblp [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    text += '<dblp><book key="a"><title>&x;</title></book></dblp>'
    with pytest.raises(KgxError, match="undefined entity"):
        loaded(dblp(dump=dump(tmp_path, "a.xml", text.encode())))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": "artcle"}, "Did you mean article"),
        ({"years": "2020-2010"}, "year must be like"),
        ({"venues": "kdd", "everything": True}, "contradicts --venue"),
        ({"dump": "a.nt", "via": "sparql"}, "one place"),
        ({"release": "../latest"}, "must be a date"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_read(options, message):
    with pytest.raises(UsageError, match=message):
        dblp(**options)


def test_real_samples_give_every_author_a_name_and_a_position(shared_data):
    graph = loaded(dblp(dump=shared_data / "dblp-rdf/dblp_articles.ttl.gz")).graph
    assert graph.nodes["title"].null_count() == 0
    assert (graph.has_label("Publication").sum(), graph.relationship_properties["position"].count()) == (
        17,
        68,
    )
