from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgx.core import metapath
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.metapath import estimate_metapath, parse_metapath, project_metapath


@pytest.fixture
def papers():
    keys = ["ada", "bo", "cy", "di", "p1", "p2", "p3"]
    nodes = pl.DataFrame({"key": keys, "labels": [["Person"]] * 4 + [["Paper"]] * 3, "id": range(7)})
    sources, targets = np.array([(4, 0), (4, 1), (5, 0), (5, 1), (5, 2), (6, 2), (6, 4)]).T
    return Graph.build(nodes, sources, targets, np.array([0] * 6 + [1]), ["authoredBy", "cites"])


def weights(graph):
    return dict(zip(graph.triples().select("head", "tail").rows(), graph.weights, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "(Person)<-[authoredBy]-(Paper)-[authoredBy]->(Person)",
        "(a:Person) <-[:authoredBy]- (:Paper) -[r:`authoredBy`]-> (b : Person)",
        "person-paper-person",
        "(Person)<--()-->(Person)",
        "Person<-Paper->Person",
        "<-[authoredBy]-()-[authoredBy]->",
        "^authoredBy / authoredBy",
    ],
)
def test_every_spelling_joins_co_authors_by_their_number_of_papers(papers, text):
    projected = project_metapath(papers, text)
    assert weights(projected) == {("ada", "bo"): 2, ("ada", "cy"): 1, ("bo", "cy"): 1}
    assert not projected.directed


def test_a_labelled_end_keeps_nodes_without_paths_and_all_their_columns(papers):
    assert project_metapath(papers, "Person-Paper-Person").nodes.equals(papers.nodes[:4])
    assert project_metapath(papers, "^authoredBy/authoredBy").keys.to_list() == ["ada", "bo", "cy"]


def test_a_path_that_is_not_symmetric_gives_a_directed_graph(papers):
    projected = project_metapath(papers, "^authoredBy/cites/authoredBy")
    assert projected.directed
    assert weights(projected) == {("cy", "ada"): 1, ("cy", "bo"): 1}


def test_a_metapath_prints_as_it_is_read(papers):
    parsed = parse_metapath(papers, "Person-Paper<-[cites|authoredBy]-")
    assert parse_metapath(papers, str(parsed)) == parsed


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("Person-Papr-Person", KgxError, "Did you mean Paper"),
        ("Person-[wrote]-Paper", KgxError, "relationship type 'wrote'"),
        ("(Person)-[authoredBy]->(Paper)", KgxError, "Check its direction"),
        ("cites/cites", KgxError, "No path"),
        ("(Person)", UsageError, "Cannot read"),
        ("", UsageError, "Cannot read"),
        ("(Person)-[*2]-(Person)", UsageError, "character 10"),
    ],
)
def test_a_wrong_metapath_is_explained(papers, text, error, message):
    with pytest.raises(error, match=message):
        project_metapath(papers, text)


def test_a_projection_through_a_hub_is_estimated_and_refused():
    genre = Graph.from_triples([(f"film{i}", "genre", "drama") for i in range(20_000)])
    assert estimate_metapath(genre, "genre/^genre") == pytest.approx(20_000 * 19_999 / 2, rel=0.01)
    with pytest.raises(KgxError, match=r"about 199,9\d\d,\d{3} pairs"):
        project_metapath(genre, "genre/^genre")


def test_the_estimate_is_close_and_blocks_do_not_change_the_result(monkeypatch):
    random = np.random.default_rng(0)
    credits = zip(random.integers(300, size=3000), random.zipf(1.3, 3000) % 900, strict=True)
    films = Graph.from_triples([(f"f{film}", "starring", f"a{actor}") for film, actor in credits])
    whole = project_metapath(films, "^starring/starring")
    assert estimate_metapath(films, "^starring/starring") == pytest.approx(whole.relationship_count, rel=0.1)
    monkeypatch.setattr(metapath, "PAIRS_PER_BLOCK", 200)
    assert project_metapath(films, "^starring/starring") == whole


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("rs"), st.sampled_from("abcd"))))
def test_weights_are_the_number_of_paths_found_by_trying_all(extra):
    triples = [("a", "r", "b"), ("c", "s", "b"), *extra]
    expected = Counter(
        (one[0], other[0])
        for one, other in product(triples, repeat=2)
        if (one[1], other[1]) == ("r", "s") and one[2] == other[2] and one[0] != other[0]
    )
    assert weights(project_metapath(Graph.from_triples(triples), "r/^s")) == expected
