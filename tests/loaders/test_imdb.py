import csv
import gzip
import io
import json
import re

import pandas
import pytest
from kgx.loaders.imdb import imdb

from kgx.core.errors import KgxError
from kgx.sources import buckets
from kgx.sources.loaders import pending_downloads
from kgx.sources.read_graph import read_graph
from kgx.sources.reading import Reading
from tests.loaders.graphs import labelled, loaded
from tests.loaders.samples import IMDB, write_imdb
from tests.sources.servers import Files, waits  # noqa: F401

QUOTED = '"Unclosed Quote'
BASICS = IMDB["title.basics"]


def written_as_csv(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(line.split("\t") for line in table.splitlines())
    return text.getvalue()


@pytest.mark.parametrize("bucket_bytes", [200, 10**6])
def test_the_tables_become_titles_with_credits_roles_genres_and_ratings(tmp_path, monkeypatch, bucket_bytes):
    monkeypatch.setattr(buckets, "BYTES_PER_BUCKET", bucket_bytes)
    result = loaded(imdb(dump=write_imdb(tmp_path)))
    elder = 'Twin, the "Elder"'
    assert result.links == {
        (QUOTED, "actor", "Ada Example"): {"position": 1, "role": elder, "role_all": [elder, "Younger"]},
        (QUOTED, "actor", "Bo Sample"): {"position": 3},
        (QUOTED, "director", "Bo Sample"): {},
        (QUOTED, "director", "Cy Specimen"): {},
        (QUOTED, "genre", "Drama"): {},
        (QUOTED, "genre", "Sci-Fi"): {},
        ("NA", "actor", "Ada Example"): {"position": 1, "role": "Zoë", "role_all": ["Zoë"]},
        ("NA", "productionDesigner", "nm0000009"): {},
        ("NA", "writer", "Bo Sample"): {"job": "novel"},
        ("NA", "genre", "Drama"): {},
        ("Pilot", "episodeOf", "Serial"): {},
    }
    assert result.nodes["NA"] == {
        "labels": {"Title", "Film"},
        "title": "NA",
        "originalTitle": "Sans Objet",
        "alternativeTitle": "Ohne Angabe",
        "year": 2010,
        "isAdult": False,
        "rating": 6.0,
        "votes": 12,
    }
    assert result.nodes["Ada Example"]["profession_all"] == ["actress", "writer"]
    assert result.nodes["Pilot"]["episode"] == 2
    assert "Di Uncredited" in result.nodes
    assert result.triples.n_unique() == len(result.triples)
    # A credit for a title that does not exist, a crew of nobody, and a person who does not exist.
    assert (result.tally.filtered, result.tally.repaired) == (2, 1)


@pytest.mark.parametrize(
    ("filters", "titles"),
    [
        ({"types": "film"}, {QUOTED, "NA"}),
        ({"types": ["tvepisode", "movie"], "years": "2000-"}, {"NA"}),
        ({"types": "tvEpisode"}, {"Pilot"}),
        ({"min_votes": 30_000}, {QUOTED, "Serial"}),
    ],
)
def test_filters_keep_titles_and_only_their_people(tmp_path, filters, titles):
    result = loaded(imdb(dump=write_imdb(tmp_path), **filters))
    assert labelled(result, "Title") == titles
    assert set(result.nodes) == titles | {target for *_, target in result.links}
    assert None not in result.nodes


def test_a_download_says_the_terms_and_fetches_only_the_tables_of_the_default_slice(capsys):
    files = {f"/{name}.tsv.gz": gzip.compress(text.encode()) for name, text in IMDB.items()}
    with Files(files).running() as site:
        assert labelled(loaded(imdb(mirror=site.url)), "Title") == {QUOTED}
    assert set(files) - {request.path for request in site.requests} == {
        "/title.akas.tsv.gz",
        "/title.episode.tsv.gz",
    }
    assert "non-commercial" in capsys.readouterr().err.splitlines()[0]


@pytest.mark.parametrize(
    "saved",
    [
        BASICS.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        BASICS.encode("utf-16"),
        "My films\n\n" + BASICS.replace("tconst\ttitleType", "TCONST\t TitleType").replace("\\N", ""),
        "\n".join("\t".join(line.split("\t")[::-1]) for line in BASICS.splitlines()),
        written_as_csv(BASICS),
        written_as_csv(BASICS.replace("\t", " \t "), delimiter=";", quoting=csv.QUOTE_ALL),
    ],
    ids=["windows", "utf-16", "spreadsheet", "other order", "commas", "all quoted"],
)
def test_a_table_that_was_saved_again_gives_the_same_triples(tmp_path, saved):
    expected = loaded(imdb(dump=write_imdb(tmp_path))).triples
    found = loaded(imdb(dump=write_imdb(tmp_path, title_basics=saved))).triples
    assert set(found.rows()) == set(expected.rows())


def test_tables_that_went_through_pandas_give_the_same_triples(tmp_path):
    expected = loaded(imdb(dump=write_imdb(tmp_path))).triples
    for file in tmp_path.glob("*.tsv"):
        table = pandas.read_csv(
            file, sep="\t", na_values="\\N", keep_default_na=False, quoting=csv.QUOTE_NONE
        )
        table.to_csv(file, sep="\t")
    assert "1999.0" in (tmp_path / "title.basics.tsv").read_text()
    assert set(loaded(imdb(dump=tmp_path)).triples.rows()) == set(expected.rows())


def test_numbers_are_read_in_a_spreadsheets_spellings_and_words_stay_text(tmp_path, capsys):
    ratings = IMDB["title.ratings"].replace("7.5\t30000", "7,5\t30.000").replace("\t12", "\tfew")
    nodes = loaded(imdb(dump=write_imdb(tmp_path, title_ratings=ratings))).nodes
    assert (nodes[QUOTED]["rating"], str(nodes[QUOTED]["votes"]), nodes["NA"]["votes"]) == (
        7.5,
        "30000",
        "few",
    )
    assert "numVotes holds 'few', which is no number" in capsys.readouterr().err


def test_bad_rows_are_set_aside_and_take_no_others_with_them(tmp_path):
    header, rest = BASICS.encode().split(b"\n", 1)
    cells = b"\t0\t2000\t\\N\t90\tDrama\n"
    bad = b"tt5\tmovie\tShort\n" + b"tt6\tmovie\tCaf\xe9\tx" + cells + b"<7>\tmovie\tx\tx" + cells
    folder = write_imdb(tmp_path, title_basics=header + b"\n" + bad + rest)
    rejects = tmp_path / "rejects.jsonl"
    result = loaded(imdb(dump=folder, reading=Reading(max_rejected=0.5, rejects=rejects)))
    assert (len(labelled(result, "Title")), result.tally.rejected) == (4, 3)
    assert [
        (entry["line"], entry["reason"]) for entry in map(json.loads, rejects.read_text().splitlines())
    ] == [
        (2, "it has 3 cells, and the header 9"),
        (3, "it holds a NUL or is not UTF-8"),
        (4, "'<7>' is no valid tconst"),
    ]
    with pytest.raises(KgxError, match="over the limit"):
        loaded(imdb(dump=folder, reading=Reading(rejects=rejects)))
    with pytest.raises(KgxError, match="line 2"):
        loaded(imdb(dump=folder, strict=True))


@pytest.mark.parametrize(
    ("changed", "filters", "message"),
    [
        ({"title_basics": None}, {}, "no title.basics"),
        ({"title_crew": IMDB["title.crew"].replace("writers", "x")}, {}, "with the columns"),
        ({"title_principals": gzip.compress(IMDB["title.principals"].encode())[:-20]}, {}, "cut off"),
        ({"title_ratings": None}, {"min_votes": 5}, "needs title.ratings"),
        ({}, {"years": "1800"}, "No titles .* --year 1800"),
    ],
)
def test_a_dump_that_cannot_give_the_slice_is_refused(tmp_path, changed, filters, message):
    with pytest.raises(KgxError, match=message):
        loaded(imdb(dump=write_imdb(tmp_path, **changed), **filters))


def test_a_dry_run_says_what_it_would_download_until_the_dump_is_cached(capsys):
    files = {f"/{name}.tsv.gz": gzip.compress(text.encode()) for name, text in IMDB.items()}
    with Files(files).running() as site:
        source = imdb(mirror=site.url)
        assert list(pending_downloads([source])) == [source.name]
        assert {request.command for request in site.requests} == {"HEAD"}
        assert re.search(r"non-commercial.*Download: \d+ bytes", capsys.readouterr().err, re.DOTALL)
        loaded(source)
        assert not pending_downloads([source])


def test_a_table_that_is_given_without_the_loader_points_to_it(tmp_path):
    with pytest.raises(KgxError, match="kgx load imdb --dump"):
        read_graph(write_imdb(tmp_path))
