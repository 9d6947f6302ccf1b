import bz2

import pyoxigraph
import pytest
from kgx.loaders.dbpedia import dbpedia

from kgx.core.errors import KgxError
from kgx.sources import buckets
from tests.loaders.graphs import labelled, loaded
from tests.loaders.samples import DBPEDIA_TURTLE
from tests.sources.servers import Files, Sparql, waits  # noqa: F401

FIRST, SEQUEL, ADA = "Première", "Sequel (film)", "Ada Example"
DIRECTED = {(FIRST, "director", ADA), (SEQUEL, "director", ADA)}
STARRING, BORN = (FIRST, "starring", "Bo Sample"), (ADA, "birthPlace", "Exampleton")


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "facts.ttl").write_text(DBPEDIA_TURTLE, encoding="utf-8")
    return tmp_path / "facts.ttl"


@pytest.fixture(params=["dump", "endpoint"])
def place(request, dump, monkeypatch):
    monkeypatch.setattr(buckets, "PART_BYTES", 1)
    if request.param == "dump":
        yield {"dump": dump, "languages": "en"}
    else:
        with Sparql(
            DBPEDIA_TURTLE + ":Première dbo:wikiPageWikiLink :Exampleton .", cap=4
        ).running() as server:
            yield {"endpoint": server.url}


@pytest.mark.parametrize(
    ("filters", "links"),
    [
        ({"classes": "film"}, {*DIRECTED, STARRING}),
        ({"classes": "dbo:Film", "predicates": "starring"}, {STARRING}),
        ({"predicates": ["director", "http://dbpedia.org/ontology/birthPlace"]}, {*DIRECTED, BORN}),
        ({"around": "Ada Example"}, {*DIRECTED, BORN}),
        ({"around": "https://dbpedia.org/page/Premi%C3%A8re", "hops": 2}, {*DIRECTED, STARRING, BORN}),
        ({"around": SEQUEL, "hops": 9, "classes": ["Film", "Actor"]}, DIRECTED),
    ],
)
def test_dump_and_endpoint_give_the_same_slices_with_every_node_named(place, filters, links):
    result = loaded(dbpedia(**place, **filters))
    assert set(result.links) == links
    assert labelled(result, "Film") == {FIRST, SEQUEL}
    assert None not in result.nodes


def test_what_a_class_only_mentions_gets_its_label_and_class_and_no_more(place):
    nodes = loaded(dbpedia(**place, classes="Film")).nodes
    assert nodes[FIRST] == {"labels": {"Film"}, "label": FIRST, "runtime": 6000}
    assert nodes[ADA] == {"labels": {"Actor"}, "label": ADA}


def test_a_small_dump_without_filters_is_taken_whole(dump):
    result = loaded(dbpedia(dump=dump))
    assert result.tally.filtered == 0
    # Three resources gain a label.
    assert len(result.triples) == len(list(pyoxigraph.parse(path=dump))) + 3
    assert result.nodes[FIRST]["label_all"] == [FIRST, "Premiere"]


def test_a_class_takes_in_its_subclasses_when_the_ontology_is_given(dump):
    dump.write_text(
        DBPEDIA_TURTLE + "dbo:Actor rdfs:subClassOf dbo:Artist . dbo:Artist rdfs:subClassOf dbo:Person ."
    )
    assert set(loaded(dbpedia(dump=dump, classes="Person")).links) == {BORN}


def test_a_resource_is_found_whatever_its_case_and_accents(dump):
    assert set(loaded(dbpedia(dump=dump, around="premiere")).nodes) == {FIRST, ADA, "Bo Sample"}


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"classes": "Flim"}, "Did you mean Film"),
        ({"predicates": "directr"}, "Did you mean director"),
        ({"around": "Ada Exampel"}, "Did you mean Ada Example"),
        ({"hops": 2}, "needs --around"),
        ({"languages": 'en")'}, "must be a tag"),
    ],
)
def test_an_unknown_filter_is_an_error(dump, filters, message):
    with pytest.raises(KgxError, match=message):
        loaded(dbpedia(dump=dump, **filters))


@pytest.fixture
def databus():
    """The official layout. Each line is a bz2 stream of its own."""
    lines = [f"{quad} .\n" for quad in pyoxigraph.parse(DBPEDIA_TURTLE, pyoxigraph.RdfFormat.TURTLE)]
    parts = {"types": "#type>", "labels": "#label>", "literals": '> "', "objects": ""}
    packed = dict.fromkeys(parts, b"")
    for line in lines:
        packed[next(part for part, mark in parts.items() if mark in line)] += bz2.compress(line.encode())
    inherited = lines[0].replace("Première", "Ada_Example").replace("/Film", "/Person")
    types = "/mappings/instance-types/2022.12.01/instance-types_lang=en"
    files = {
        f"{types}_specific.ttl.bz2": packed["types"],
        f"{types}_transitive.ttl.bz2": bz2.compress(inherited.encode()),
        "/generic/labels/2022.12.01/labels_lang=en.ttl.bz2": packed["labels"],
    }
    for part in ("objects", "literals"):
        files[f"/mappings/mappingbased-{part}/2022.12.01/mappingbased-{part}_lang=en.ttl.bz2"] = packed[part]
    with Files(files).running() as site:
        yield site


def test_a_download_says_the_terms_and_takes_the_films(databus, capsys):
    assert set(loaded(dbpedia(mirror=databus.url)).links) == {*DIRECTED, STARRING}
    assert "CC BY-SA" in capsys.readouterr().err.splitlines()[0]


def test_a_download_knows_inherited_classes(databus):
    assert loaded(dbpedia(mirror=databus.url, classes="Person")).nodes[ADA]["labels"] == {"Actor", "Person"}


def test_a_mirror_without_inherited_classes_gets_a_warning(databus, capsys):
    databus.files = {path: body for path, body in databus.files.items() if "transitive" not in path}
    assert labelled(loaded(dbpedia(mirror=databus.url)), "Film") == {FIRST, SEQUEL}
    assert "does not take in subclasses" in capsys.readouterr().err
