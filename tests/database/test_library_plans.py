"""The named queries that serve one node read no more of the graph than they need."""

import re

import pytest

from benchmarks.library_graph import PARAMETERS, fill
from conftest import empty
from kgx.database.library import named_queries
from kgx.database.query import prepared
from kgx.workflows.database import Database

ABOUT_ONE_NODE = [
    name
    for name, query in named_queries().items()
    if any(parameter.kind == "node" for parameter in query.parameters.values())
]


@pytest.fixture(scope="module")
def filled(neo4j_address):
    with Database(neo4j_address) as db:
        empty(db)
        fill(db, 0.002)
        yield db


def operators(plan):
    yield plan
    for child in plan.get("children", []):
        yield from operators(child)


@pytest.mark.parametrize("name", [*ABOUT_ONE_NODE, "top"])
def test_a_query_finds_its_nodes_through_an_index(filled, name):
    text, values = prepared(filled, named_queries()[name], PARAMETERS.get(name, {}))
    with filled.session(write=False) as session:
        result = session.run(f"PROFILE {text}", values)
        assert list(result)
        steps = list(operators(result.consume().profile))
    assert any("Index" in step["operatorType"] for step in steps)
    scanned = [
        step["args"]["Details"]
        for step in steps
        if re.search(r"(?<!Index)Scan", step["operatorType"]) and step["rows"]
    ]
    # Completion is exact, so it reads every vector.
    assert [each for each in scanned if ":Kgx" not in each] == ["node:Resource"] * (name == "complete")


def test_a_node_that_is_no_resource_is_not_lost_to_the_index(filled):
    filled.execute("CREATE (:Other {name: 'x', pagerank: 2.0})")
    try:
        assert filled.query("top", k=1).table["name"].to_list() == ["x"]
    finally:
        filled.execute("MATCH (n:Other) DELETE n")
