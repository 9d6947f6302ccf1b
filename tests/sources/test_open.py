import bz2
import gzip
import io
import lzma
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pytest
import rdflib

from kgx.core.errors import KgxError, UsageError
from kgx.core.options import with_options
from kgx.sources import open as opening
from kgx.sources.files import FileSource
from kgx.sources.open import given_split, open_sources
from kgx.sources.reading import Reading
from kgx.sources.streams import zstd
from tests.sources.reading import read, saved, triples
from tests.sources.servers import Files, waits  # noqa: F401

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
LINES = "".join(f"<urn:s> <urn:p> <urn:{number}> .\n" for number in range(300)).encode()
ONE = "<urn:s> <urn:p> <urn:o> .\n"


@pytest.mark.parametrize("ending", PACKERS)
def test_every_stream_of_an_archive_is_read(tmp_path, ending):
    pack = PACKERS[ending]
    packed = pack(LINES[:1000]) + pack(b"") + pack(LINES[1000:]) + bytes(8)
    assert len(read(saved(tmp_path, f"a.NT.{ending}", packed))[0]) == 300


@pytest.mark.parametrize("ending", PACKERS)
def test_a_cut_off_or_damaged_archive_fails(tmp_path, ending):
    packed = PACKERS[ending](LINES)
    for broken in (
        packed[:-1],
        packed[: len(packed) // 2],
        packed + packed[:20],
        packed + b"junk" + packed[4:],
    ):
        with pytest.raises(KgxError, match=r"cut off|damaged archive"):
            read(saved(tmp_path, f"a.nt.{ending}", broken))


def test_a_wrong_checksum_fails(tmp_path):
    packed = bytearray(gzip.compress(LINES))
    packed[-6] ^= 1
    with pytest.raises(KgxError, match="damaged archive"):
        read(saved(tmp_path, "a.nt.gz", bytes(packed)))


@pytest.mark.parametrize("name", ["a.nt.gz", "a.ttl", "a.csv", "a.rdf"])
@pytest.mark.parametrize(
    "page", ["\n<!DOCTYPE html>\n<title>Are you a robot?</title>", "<html>Not found</html>"]
)
def test_an_html_page_fails_whatever_its_name(tmp_path, name, page):
    with pytest.raises(KgxError, match="HTML page"):
        read(saved(tmp_path, name, page), max_rejected=1)


def test_an_empty_file_named_as_an_archive_fails(tmp_path):
    with pytest.raises(KgxError, match="cut off"):
        read(saved(tmp_path, "a.nt.gz", b""))


def test_compression_is_told_by_content(tmp_path):
    assert (
        len(read([saved(tmp_path, "a.nt.gz", LINES), saved(tmp_path, "b.nt", gzip.compress(LINES))])[0])
        == 600
    )


def test_a_folder_gives_its_data_files_once_each_and_names_the_others(tmp_path, capsys):
    (tmp_path / "deep").mkdir()
    for name in ("b.nt", "deep/a.ttl", ".hidden.nt", "README.txt", "photo.png", "citation.csv"):
        saved(tmp_path, name, ONE)
    names = [source.name for source in open_sources([tmp_path, tmp_path / "deep/../b.nt"])]
    assert names == [str(tmp_path / name) for name in ("b.nt", "citation.csv", "deep/a.ttl")]
    said = capsys.readouterr().err
    assert "photo.png" in said and "README.txt" in said


def test_a_given_split_is_its_three_files_and_no_other(tmp_path):
    for name in ("train.txt", "Dev.txt", "test_negatives.txt", "entities.txt"):
        saved(tmp_path, name, "1\t2\t3\n")
    assert given_split(tmp_path) is None
    saved(tmp_path, "test.txt", "1\t2\t3\n")
    assert [source.split for source in open_sources(tmp_path)] == ["train", "valid", "test"]
    assert triples(read(tmp_path)[0]) == [("1", "2", "3")] * 3
    saved(tmp_path, "train.csv", "")
    with pytest.raises(KgxError, match="several train files"):
        given_split(tmp_path)


def test_a_url_is_downloaded_and_named_without_its_password():
    with Files({"/a.ttl.gz": gzip.compress(b"<s> <urn:p> 1 .")}).running() as site:
        url = site.url.replace("//", "//me:secret@") + "/a.ttl.gz"
        assert "secret" not in open_sources(url)[0].name
        assert read(url)[0]["subject"].item() == f"{site.url}/s"


def test_urls_that_only_a_secret_tells_apart_are_refused_instead_of_read_as_one():
    with Files({"/a.nt": ONE.encode()}).running() as site:
        first, second = (f"{site.url}/a.nt?token={token}" for token in ("abc", "xyz"))
        assert len(open_sources([first, first])) == 1
        with pytest.raises(UsageError, match=r"token=\*\*\*.*--name"):
            open_sources([first, second])


def test_standard_input_is_named_by_its_content(monkeypatch):
    names = []
    for text in (LINES, LINES, b"a\tb\tc\n"):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(text)))
        (source,) = open_sources("-")
        assert len(read(source)[0]) == text.count(b"\n")
        names.append(source.name)
    assert names[0] == names[1] != names[2]


def test_rdflib_graphs_keep_lexical_forms_and_graph_names():
    node = rdflib.URIRef("urn:s")
    dataset = rdflib.Dataset()
    dataset.add((node, node, rdflib.Literal("01", datatype=rdflib.XSD.integer, normalize=False)))
    named = dataset.graph(rdflib.URIRef("urn:g"))
    named.add((rdflib.BNode("a b"), node, rdflib.Literal('"\n', lang="en")))
    named.add((node, node, rdflib.URIRef("http://ex.org/a b")))
    table, tally = read(dataset)
    assert set(table.select("object", "graph").rows()) == {
        ("01", None),
        ('"\n', "urn:g"),
        ("http://ex.org/a%20b", "urn:g"),
    }
    assert tally.repaired == 1
    assert read(named)[0]["graph"].to_list() == [None, None]


def test_polars_and_pandas_tables_are_read_as_files_are():
    columns = {"target": [2, 3], "source": [1.0, 2.0], "weight": [0.5, None]}
    for frame in (pl.DataFrame(columns), pl.LazyFrame(columns), pd.DataFrame(columns)):
        table, _ = read(frame)
        assert triples(table) == [("1", "link", "2"), ("2", "link", "3")]
        assert table["link:weight"].struct["object"].to_list() == ["0.5", None]


def test_a_loader_gets_its_options_and_a_path_of_its_name_is_a_folder(tmp_path, monkeypatch):
    @with_options
    def films(*, year: int = 0, reading: Reading = Reading()):
        return FileSource(tmp_path, reading, f"films {year} {reading.strict}")

    monkeypatch.setattr(opening, "loader_names", lambda: ["films"])
    monkeypatch.setattr(opening, "loader", lambda name: films)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "films").mkdir()
    path = saved(tmp_path / "films", "a.nt", ONE)
    assert open_sources("films", Reading(strict=True), year=1979)[0].name == "films 1979 True"
    assert open_sources("./films")[0].name == str(path)
    with pytest.raises(UsageError, match="'year'"):
        open_sources("./films", year=1979)


def test_mistakes_name_their_remedy(tmp_path):
    with pytest.raises(KgxError, match="no RDF file or table"):
        open_sources(tmp_path)
    path = saved(tmp_path, "films.nt", ONE)
    with pytest.raises(KgxError, match=r"No such file.*Did you mean .*films\.nt"):
        open_sources(tmp_path / "film.nt")
    with pytest.raises(UsageError, match="turtle"):
        open_sources(path, Reading(format="turtel"))
    with pytest.raises(UsageError, match="absolute IRI"):
        open_sources(path, Reading(base="example.org"))
    with pytest.raises(UsageError, match="Cannot read a dict"):
        open_sources({})


def test_the_options_and_the_list_of_loaders_import_no_reader():
    code = "import sys, kgx.sources.loaders, kgx.sources.reading; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
