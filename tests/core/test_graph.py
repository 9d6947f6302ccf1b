import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgx import KgxError
from kgx.core.graph import Graph
from kgx.core.properties import Properties
from kgx.core.select import select
from kgx.core.selection import Selection

NODES = st.sampled_from(["a", "b", "http://x/é", "http://x/e", "10", "9", ""])
TRIPLES = st.lists(st.tuples(NODES, st.sampled_from("pqr"), NODES), max_size=20)


@given(TRIPLES, st.booleans())
def test_a_graph_holds_its_triples_in_an_order_that_the_input_does_not_affect(triples, weighted):
    rows = [(*triple, number % 3) for number, triple in enumerate(triples)] if weighted else triples
    graph = Graph.from_triples(rows)
    assert graph.triples().rows() == sorted(triples)
    assert graph == Graph.from_triples(random.Random(0).sample(rows, len(rows)))


@given(TRIPLES)
def test_a_subgraph_equals_the_graph_of_the_triples_kept(triples):
    graph = Graph.from_triples(triples)
    kept = graph.subgraph((graph.keys != "a").to_numpy(), (graph.triples()["relation"] != "p").to_numpy())
    expected = [(h, r, t) for h, r, t in triples if r != "p" and "a" not in (h, t)]
    assert kept == Graph.from_triples(expected, keys=set(graph.keys) - {"a"})


def test_adjacency_adds_parallel_weights_and_mirrors_them_when_undirected():
    graph = Graph.from_pairs([("a", "b", 1), ("a", "b", 2), ("b", "a", 4)])
    assert graph.adjacency.toarray().tolist() == [[0, 3], [4, 0]]
    assert graph.undirected.adjacency.toarray().tolist() == [[0, 7], [7, 0]]


@pytest.fixture
def shop():
    nodes = pl.DataFrame({"key": ["z", "y", "x", "w"], "labels": [["Item"], ["Item"], ["User"], ["User"]]})
    return Graph.build(
        nodes,
        np.array([2, 2, 0]),
        np.array([0, 1, 1]),
        np.array([0, 0, 1]),
        ["bought", "like"],
        node_properties=Properties.from_table(
            pl.DataFrame({"id": [1, 2, 1, 2], "year": [1999, 1999, None, None]})
        ),
        relationship_properties=Properties.from_table(pl.DataFrame({"stars": [5, 3, None]})),
    )


def test_properties_follow_their_nodes_and_relationships_through_sorting(shop):
    assert dict(zip(shop.keys, shop.node_properties["id"], strict=True)) == {"z": 1, "y": 2, "x": 1, "w": 2}
    stars = dict(zip(shop.triples().rows(), shop.relationship_properties["stars"], strict=True))
    assert stars == {("x", "bought", "z"): 5, ("x", "bought", "y"): 3, ("z", "like", "y"): None}


def test_a_type_alone_keeps_only_the_nodes_it_touches_and_a_label_keeps_all_its_nodes(shop):
    assert select(shop, Selection(types=["LIKE"])).keys.to_list() == ["y", "z"]
    assert select(shop, Selection(labels=["User"])).keys.to_list() == ["w", "x"]


def test_values_and_classes_become_nodes_on_request(shop):
    triples = select(shop, Selection(value_nodes=["year"], class_links=True)).triples().rows()
    assert {("y", "year", "year=1999"), ("z", "year", "year=1999"), ("w", "type", "class:User")} < set(
        triples
    )


def test_a_key_that_repeats_across_labels_is_prefixed_by_the_label(shop):
    assert select(shop, Selection(key="id")).keys.to_list() == ["Item:1", "Item:2", "User:1", "User:2"]
    assert select(shop, Selection(key="id", labels=["Item"])).triples().rows() == [("1", "like", "2")]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (Selection(labels=["Usr"]), "Did you mean User"),
        (Selection(types=["sold"]), "Choose from bought, like"),
        (Selection(weight="stars"), "1 of 3 relationships have no 'stars'"),
        (Selection(key="year"), "cannot be the key"),
        (Selection(labels=["User"], exclude_labels=["User"]), "empty"),
        (Selection(labels=["User"], types=["like"]), "no relationships"),
    ],
)
def test_a_bad_selection_is_named(shop, selection, message):
    with pytest.raises(KgxError, match=message):
        select(shop, selection)


@pytest.mark.parametrize("weight", [-1.0, float("nan"), float("inf"), "heavy"])
def test_a_weight_that_is_no_number_from_zero_up_is_named(weight):
    with pytest.raises(KgxError, match=str(weight)):
        Graph.from_pairs([("a", "b", weight)])


def test_nodes_without_a_class_take_their_role_as_their_kind():
    graph = Graph.from_triples([("Alien", "director", "Scott"), ("Gladiator", "director", "Scott")])
    assert graph.kinds.to_list() == ["source of director", "source of director", "target of director"]
