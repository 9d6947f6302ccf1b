import math

import pytest

from tests.loaders.samples import DBLP_XML, DBPEDIA_TURTLE, write_imdb


def ask(db, name, **parameters):
    return db.query(name, **parameters).table.drop("key", strict=False).rows()


def test_the_named_queries_answer_on_a_database_that_holds_dblp_and_imdb(db, tmp_path):
    db.load("imdb", dump=write_imdb(tmp_path))
    (tmp_path / "dblp.xml").write_bytes(DBLP_XML)
    db.load("dblp", dump=tmp_path / "dblp.xml")

    assert ask(db, "dblp-coauthors", person="zoe example") == [
        ("Al Sample", 1, 2020, 2020),
        ("Bo Signed", 1, 2010, 2010),
    ]
    assert ask(db, "dblp-publications", person="Zoë Example") == [
        ("Graphs of H2O.", 2020, "ISWC (1)", ["Zoë Example", "Al Sample"]),
        ("Trees & Roots.", 2010, "J. Trials", ["Bo Signed", "Zoë Example"]),
    ]
    assert ask(db, "dblp-venue-authors", venue="ISWC", since=2020) == [("Zoë Example", 1, 1)]
    assert ask(db, "dblp-venue-authors", venue="ISWC", since=2021) == []

    assert ask(db, "imdb-cast", title='"Unclosed Quote') == [
        ("Ada Example", 1, ['Twin, the "Elder"', "Younger"]),
        ("Bo Sample", 3, []),
    ]
    assert ask(db, "imdb-filmography", person="Bo Sample") == [
        ("NA", 2010, 6.0, ["writer"]),
        ('"Unclosed Quote', 1999, 7.5, ["actor", "director"]),
    ]
    assert [row[0] for row in ask(db, "imdb-best")] == ["Serial", '"Unclosed Quote']
    assert [row[0] for row in ask(db, "imdb-best", genre="drama", min_votes=1)] == ['"Unclosed Quote', "NA"]


def test_the_named_queries_answer_on_dbpedia(db, tmp_path):
    (tmp_path / "facts.ttl").write_text(DBPEDIA_TURTLE, encoding="utf-8")
    db.load("dbpedia", dump=tmp_path / "facts.ttl")
    assert ask(db, "dbpedia-facts", thing="Ada Example") == [
        ("is director of", 2, ["Première", "Sequel (film)"]),
        ("birthPlace", 1, ["Exampleton"]),
    ]
    score = pytest.approx(1 / math.log(2), abs=0.001)
    assert ask(db, "dbpedia-alike", thing="Première") == [("Sequel (film)", score, ["director Ada Example"])]
