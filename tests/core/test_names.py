import pytest

from kgx import KgxError
from kgx.core.graph import Graph

DBPEDIA = "http://dbpedia.org/resource/"
ENDS = ["AC/DC", "Am%C3%A9lie", "Alien_(film)", "Heat_(1995_film)", "Heat_(novel)", "Up", "Up_(album)"]
GRAPH = Graph.from_pairs(
    [], keys=[*(DBPEDIA + end for end in ENDS), "http://x.org/ns#Thing", "Person:42", "a_b%20"]
)


def test_a_name_is_the_decoded_end_of_an_iri_and_a_plain_key_stays_as_it_is():
    assert {"AC/DC", "Amélie", "Alien (film)", "Thing", "Person:42", "a_b%20"} < set(GRAPH.names)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("AMELIE", DBPEDIA + "Am%C3%A9lie"),
        ("alien", DBPEDIA + "Alien_(film)"),
        ("up", DBPEDIA + "Up"),
        (42, "Person:42"),
    ],
)
def test_a_name_finds_its_node_whatever_its_case_or_accents(text, key):
    assert GRAPH.keys.gather(GRAPH.node_rows([text])).to_list() == [key]


@pytest.mark.parametrize(
    ("text", "message"),
    [("heat", r"2 nodes.*1995_film.*novel"), ("amelei", "Did you mean Amélie"), ("", "Unknown")],
)
def test_an_ambiguous_or_unknown_name_lists_candidates(text, message):
    with pytest.raises(KgxError, match=message):
        GRAPH.node_rows([text])
