from dataclasses import replace
from datetime import date

import networkx
import numpy as np
import polars as pl
import pytest
import torch
from scipy.sparse import csr_array

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models.gnn import columns
from kgx.models.gnn.descent import drop_inputs
from kgx.models.gnn.features import Features, fit_encoding
from kgx.models.gnn.sparse import Sparse
from kgx.models.recommend.rankers import dense
from tests.models.gnn.graphs import TOPICS, described, papers, share_right, topic_of

KEYS = [f"p{number}" for number in range(150)]
QUICK = {"dim": 16, "epochs": 60}


def unlinked(**properties):
    """Nodes in a ring that says nothing of their topic."""
    order = np.random.default_rng(0).permutation(KEYS)
    graph = Graph.from_pairs(zip(order, np.roll(order, 1), strict=True))
    values = {name: {key: value(int(key[1:])) for key in KEYS} for name, value in properties.items()}
    return described(graph, topic={key: topic_of(key) for key in KEYS[:120]}, **values)


@pytest.mark.parametrize(
    "value",
    [
        lambda n: n % 3 + n / 1000,
        lambda n: f" {n % 3 * 10 + n / 1000}",
        lambda n: date(1990 + n % 3 * 10, 1, 1 + n % 28),
        lambda n: f"Town {n % 9}".upper() if n >= 120 else f"Town {n % 9}",
        lambda n: [f"tag {n % 6}", f"other {n % 5}"],
        lambda n: f"Paper {n} is about {TOPICS[n % 3]}.",
        lambda n: [n % 3 == 0, n % 3 == 1, n / 150],
        lambda n: f"{n % 3}:2 {3 + n % 50}",
    ],
    ids=["number", "number as text", "date", "category", "list", "text", "vector", "sparse row"],
)
def test_each_kind_of_property_is_learned_from(value):
    graph = unlinked(
        clue=lambda n: (
            [float(x) for x in v] if isinstance(v := value(n), list) and not isinstance(v[0], str) else v
        )
    )
    model = kgx.train("graphsage", graph, target="topic", layers=1, dense_before=1, dropout=0, **QUICK)
    assert model.summary["features"] == ["clue"] and share_right(model.predictions, KEYS[120:]) > 0.9


def test_a_year_does_not_drown_the_counts_of_a_wide_table():
    counts = {f"word{word}": lambda n, word=word: int(n % 39 == word) for word in range(39)}
    rows = dense(
        fit_encoding(unlinked(year=lambda n: 1900 + n, **counts), Features(["year", *counts])).matrix(
            unlinked(**counts)
        )
    )
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)


def test_an_encoding_reads_another_graph_as_it_read_the_first():
    first = unlinked(size=float, town=lambda n: f"t{n % 4}")
    encoding = fit_encoding(first, Features(["size", "town"]))
    second = described(Graph.from_pairs([("x", "y")]), size={"x": 7.0}, town={"x": "T3", "y": "unseen"})
    rows = dense(encoding.matrix(second))
    np.testing.assert_allclose(rows[0], dense(encoding.matrix(first))[first.node_rows(["p7"])[0]])
    assert not rows[1].any()


def test_the_target_and_whatever_copies_it_stay_out():
    graph = unlinked(
        code=lambda n: 10 + n % 3,
        spelt=lambda n: TOPICS[n % 3].upper(),
        topic_all=lambda n: [TOPICS[n % 3]] if n < 120 else None,
        earlier=lambda n: n % 3 + n / 1000,
        paper_id=lambda n: n % 3 * 1000 + n,
        labels=lambda n: ["Paper", TOPICS[n % 3].title()],
    )
    shelves = [(f"shelf{number % 3}", "holds", key) for number, key in enumerate(KEYS)]
    linked = Graph.from_triples([*graph.triples().rows(), *shelves])
    properties = {
        name: dict(zip(graph.keys, column.to_list(), strict=True))
        for name, column in graph.node_properties.items()
    }
    labels = dict.fromkeys(linked.keys, ["Shelf"]) | dict(graph.nodes.select("key", "labels").rows())  # noqa: RUF024
    graph = replace(described(linked, labels=labels, **properties), written=frozenset(["earlier"]))
    model = kgx.train("rgcn", graph, target="topic", **QUICK)
    assert set(model.summary["left_out"]) == {"code", "spelt", "Art", "Law", "Sea", "holds"}
    assert share_right(model.predictions, KEYS[120:]) < 0.65
    named = kgx.train("graphsage", graph, target="topic", features=["spelt"], **QUICK)
    assert share_right(named.predictions, KEYS[120:]) > 0.9


def test_a_number_that_copies_a_regressions_target_stays_out():
    graph = unlinked(price=lambda n: n * 1.5, cents=lambda n: n * 150)
    assert kgx.train("gcn", graph, target="price", epochs=1).summary["left_out"] == ["cents"]


def test_the_target_is_refused_as_a_feature():
    with pytest.raises(KgxError, match="cannot be a feature"):
        kgx.train("gcn", papers(), target="topic", features=["topic"])


def test_missing_features_are_filled_and_without_any_the_structure_serves():
    graph = papers()
    signals = dict(zip(graph.keys, graph.node_properties["signal"].to_list(), strict=True))
    holed = described(
        graph, signal={key: signals[key] for key in KEYS[::2]}, odd={"p1": np.nan, "p2": np.inf}
    )
    assert share_right(kgx.train("gcn", holed, target="topic", **QUICK).predictions, KEYS[120:]) > 0.85
    bare = kgx.train("gcn", graph, target="topic", exclude_features=["signal"], **QUICK)
    assert "neighbours" in bare.summary["features"] and share_right(bare.predictions, KEYS[120:]) > 0.85


def test_neighbours_are_no_default_feature_where_each_example_has_its_own():
    parts = [(key, "part", f"{key}.{part}") for key in KEYS[:30] for part in range(3)]
    topics = {key: topic_of(key) for key in KEYS[:30]}
    shared = [(key, "part", f"common {number % 2}") for number, key in enumerate(KEYS[:30])]
    for triples, is_used in ((parts, False), (parts + shared, True)):
        model = kgx.train(
            "rgcn", described(Graph.from_triples(triples), topic=topics), target="topic", epochs=1
        )
        assert ("neighbours" in model.summary["features"]) == is_used


def test_structural_features_agree_with_networkx():
    theirs = networkx.gnm_random_graph(14, 40, seed=0)
    graph = Graph.from_pairs(theirs.edges, keys=theirs)
    nodes, cycles = [int(key) for key in graph.keys], list(networkx.simple_cycles(theirs, length_bound=4))
    counts = [
        [sum(node in cycle and len(cycle) == size for cycle in cycles) for size in (3, 4)] for node in nodes
    ]
    np.testing.assert_allclose(np.expm1(columns.measured(graph, "cycles")), counts)
    clustering, ranks = networkx.clustering(theirs), networkx.pagerank(theirs, tol=1e-10)
    np.testing.assert_allclose(
        columns.measured(graph, "clustering")[:, 0], [clustering[node] for node in nodes]
    )
    np.testing.assert_allclose(
        np.exp(columns.measured(graph, "pagerank")[:, 0]) / 14, [ranks[node] for node in nodes], 1e-5
    )


def test_the_words_of_several_columns_are_kept_apart_and_folded():
    texts = [["Élan, élan_vital", None, ""], [None] * 3, [None, ["Vital", "a\tb"], []]]
    found = columns.words([pl.Series(each) for each in texts])
    rows = [[set(bags.names.filter(row == 1)) for row in bags.matrix.toarray()] for bags in found]
    assert rows == [[{"elan", "vital"}, set(), set()], [set()] * 3, [set(), {"vital", "a", "b"}, set()]]
    assert not columns.words([pl.Series([None, None])])[0].matrix.nnz


def test_a_sparse_matrix_without_its_zeros_gives_the_same_products():
    random = np.random.default_rng(0)
    whole = Sparse.of(csr_array(random.integers(2, size=(9, 6))), torch.device("cpu"))
    dropped, vectors = drop_inputs(whole, 0.5, random), torch.randn(6, 3)
    assert len(dropped.without_zeros().values) < len(whole.values)
    torch.testing.assert_close(dropped.without_zeros() @ vectors, dropped @ vectors)
