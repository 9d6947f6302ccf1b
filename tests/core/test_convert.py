import subprocess
import sys
from dataclasses import replace

import igraph
import networkx
import numpy as np
import pandas
import polars as pl
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib.compare import isomorphic

from kgx.core import convert
from kgx.core.convert import as_graph
from kgx.core.convert.pyg import import_pyg
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph

WAYS = {
    "igraph": convert.to_igraph,
    "networkx": convert.to_networkx,
    "polars": convert.to_polars,
    "pandas": convert.to_pandas,
    "py2neo": convert.to_py2neo,
    "pyg": convert.to_pyg,
    "pyg-hetero": lambda graph: convert.to_pyg(graph, hetero=True),
}
WITH_PROPERTIES = ["igraph", "networkx", "polars", "pandas", "py2neo"]


@pytest.fixture
def films():
    nodes = pl.DataFrame(
        {
            "key": ["scott", "alien", "weaver", "alone"],
            "labels": [["Person"], ["Film", "Work"], ["Person"], []],
            "name": ["Ridley Scott", "Alien", None, None],
            "year": [None, 1979, None, None],
            "property_key": ["a", "b", "c", None],
            "vector": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]],
        }
    )
    relationships = pl.DataFrame(
        {
            "head": ["alien", "alien", "scott"],
            "relation": ["director", "starring", "knows"],
            "tail": ["scott", "weaver", "scott"],
            "weight": [1.0, 0.5, 2.0],
            "role": [None, "Ripley", None],
        }
    )
    return as_graph((nodes, relationships))


@pytest.mark.parametrize("way", WAYS)
def test_a_round_trip_keeps_keys_names_labels_types_and_weights(way, films):
    assert as_graph(WAYS[way](films)) == films


@pytest.mark.parametrize("way", WITH_PROPERTIES)
def test_a_round_trip_keeps_properties_also_those_with_reserved_names(way, films):
    back = as_graph(WAYS[way](films))
    assert back.node_properties["year"].to_list() == [1979, None, None, None]
    assert back.node_properties["key"].to_list() == ["b", None, "a", "c"]
    assert back.node_properties["name"].to_list() == ["Alien", None, "Ridley Scott", None]
    assert back.node_properties["vector"].to_list()[0] == [3.0, 4.0]
    assert back.relationship_properties["role"].to_list() == [None, "Ripley", None]


@pytest.mark.parametrize("way", ["igraph", "networkx", "pyg", "pyg-hetero"])
def test_an_undirected_graph_comes_back_undirected(way, films):
    back = as_graph(WAYS[way](films.undirected))
    assert not back.directed
    assert (back.adjacency != films.undirected.adjacency).nnz == 0


@pytest.mark.parametrize("way", sorted(WAYS.keys() - {"py2neo"}))
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from("ab7é"), st.sampled_from("pq"), st.sampled_from("ab7é")), max_size=8)
)
def test_any_multigraph_survives_a_round_trip(way, triples):
    graph = Graph.from_triples(triples, keys=["alone"] * (len(triples) % 2))
    assert as_graph(WAYS[way](graph)) == graph


def test_py2neo_refuses_the_parallel_relationships_that_it_would_drop():
    with pytest.raises(UsageError, match="1 parallel"):
        convert.to_py2neo(Graph.from_pairs([("a", "b"), ("a", "b")]))


def test_a_weight_property_that_was_not_chosen_weighs_nothing_in_networkx(films):
    converted = convert.to_networkx(replace(films, weights=None))
    assert converted.size("weight") == 3
    assert as_graph(converted).relationship_properties["weight"].to_list() == [1.0, 0.5, 2.0]


def test_networkx_own_graphs_keep_their_weights_and_attributes():
    club = networkx.karate_club_graph()
    graph = as_graph(club)
    order = [int(key) for key in graph.keys]
    assert (graph.adjacency != networkx.to_scipy_sparse_array(club, order)).nnz == 0
    assert graph.node_properties["club"].to_list() == [club.nodes[node]["club"] for node in order]


def test_attributes_of_mixed_kinds_become_text_and_missing_weights_are_one():
    mixed = networkx.DiGraph([((0, 1), "b", {"weight": 2.5}), ("b", "c", {})])
    networkx.set_node_attributes(mixed, {"b": 1, "c": "one"}, "value")
    graph = as_graph(mixed)
    assert graph.keys.to_list() == ["(0, 1)", "b", "c"]
    assert graph.node_properties["value"].to_list() == [None, "1", "one"]
    assert graph.weights.tolist() == [2.5, 1]


def test_nodes_whose_keys_would_merge_are_refused():
    with pytest.raises(UsageError, match="Several nodes have the key '1'"):
        as_graph(networkx.Graph([(1, "1")]))


def test_igraph_vertices_that_share_a_name_stay_apart():
    twins = igraph.Graph([(0, 1)], vertex_attrs={"name": ["Ada", "Ada"]})
    assert as_graph(twins).keys.to_list() == ["0", "1"]
    assert as_graph(twins).names.to_list() == ["Ada", "Ada"]


def test_changing_the_igraph_copy_leaves_the_graph_alone(films):
    convert.to_igraph(films).delete_edges()
    assert films.igraph.ecount() == 3


def test_pyg_gets_valid_data_with_the_chosen_features(films):
    data = convert.to_pyg(films, features=["vector"])
    assert data.validate()
    assert data.x[data.key.index("weaver")].tolist() == [5, 6]
    hetero = convert.to_pyg(films, hetero=True)
    assert hetero["Film", "starring", "Person"].edge_index.tolist() == [[0], [1]]
    with pytest.raises(KgxError, match="3 of 4 nodes have no 'year'"):
        convert.to_pyg(films, features=["year"])


def test_pyg_own_data_is_keyed_by_position():
    import torch

    pyg = import_pyg().data
    plain = as_graph(pyg.Data(x=torch.eye(3), y=torch.tensor([4, 5, 6]), edge_index=torch.tensor([[0], [2]])))
    assert plain.triples().rows() == [("0", "link", "2")]
    assert plain.node_properties["y"].to_list() == [4, 5, 6]
    data = pyg.HeteroData(author={"x": torch.eye(2)}, paper={"x": torch.ones(1, 3)})
    data["author", "wrote", "paper"].edge_index = torch.tensor([[1], [0]])
    assert as_graph(data).triples().rows() == [("author:1", "wrote", "paper:0")]
    assert as_graph(data).kinds.to_list() == ["author", "author", "paper"]


@pytest.mark.parametrize(
    "table",
    [
        pandas.DataFrame({"Target": [2.0], "Source": [1]}),
        pandas.DataFrame(np.array([[1, 2]])),
        pl.LazyFrame({"s": [1], "o": [2], "p": ["link"]}),
    ],
)
def test_columns_are_found_by_their_usual_names(table):
    assert as_graph(table).triples().rows() == [("1", "link", "2")]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("films.ttl", "read_graph"),
        (pl.DataFrame({"a": [1], "b": [2], "c": [3]}), "Name the columns"),
        (pandas.DataFrame({"source": ["a", None], "target": ["b", "c"]}), "1 rows have no head"),
        (pl.DataFrame({"source": ["a"], "target": ["b"], "weight": [-1]}), "must be a number from 0"),
    ],
)
def test_what_is_no_graph_is_refused_with_the_reason(value, message):
    with pytest.raises(KgxError, match=message):
        as_graph(value)


def test_importing_the_conversions_imports_none_of_their_libraries():
    heavy = "{'igraph', 'networkx', 'pandas', 'py2neo', 'rdflib', 'torch'}"
    code = f"import sys, kgx.core.convert; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_rdf_survives_the_way_from_rdflib_and_back():
    turtle = """@prefix : <http://example.org/> .
        :alien a :Film ; <http://www.w3.org/2000/01/rdf-schema#label> "Alien" ; :year 1979 ;
            :tag "space", "cat" ; :director :scott ; :cast [ :actor :weaver ] ."""
    original = rdflib.Graph().parse(data=turtle)
    graph = as_graph(original)
    assert graph.kinds[int(graph.node_rows(["Alien"])[0])] == "Film"
    assert isomorphic(convert.to_rdflib(graph), original)


def test_rdflib_gets_valid_iris_for_plain_keys():
    converted = convert.to_rdflib(
        Graph.from_triples([("a <b>", "likes", "Film:7")]), base="http://example.org/"
    )
    expected = "<http://example.org/a%20%3Cb%3E> <http://example.org/likes> <http://example.org/Film:7> ."
    assert converted.serialize(format="nt").strip() == expected
