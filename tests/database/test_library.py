"""The general named queries, on a graph small enough to work out by hand."""

import re
from pathlib import Path

import numpy as np
import pytest

from conftest import empty
from kgx.core.results import NodeValues, Vectors
from kgx.database.library import named_queries
from kgx.workflows.database import Database

# Two triangles, joined by c -> d. There is also a node with a loop, and a lone namesake of a.
GRAPH = """
CREATE (a:P {name: 'a', age: 1}), (b:P {name: 'b', age: 2}), (c:P {name: 'c'}), (d:Q {name: 'd'}), (e:Q {name: 'e'}),
  (f:Q {name: 'f'}), (g:R {name: 'g'})-[:TO]->(g), (:R {name: 'G '}),
  (a)-[:TO]->(b), (b)-[:TO]->(c), (c)-[:TO]->(a), (d)-[:TO]->(e), (e)-[:TO]->(f), (f)-[:TO]->(d), (c)-[:OVER]->(d)
"""


@pytest.fixture(scope="module")
def triangles(neo4j_address):
    with Database(neo4j_address) as db:
        empty(db)
        db.execute(GRAPH)
        graph = db.graph(labels=["P", "Q"])
        by_name = graph.names.rank().to_numpy().astype(int) - 1

        def values(*numbers):
            return np.array(numbers)[by_name]

        db.write(NodeValues(graph, values(1, 2, 6, 5, 4, 3)), "pagerank")
        db.write(NodeValues(graph, values(0, 0, 0, 1, 1, 1)), "community")
        db.write(NodeValues(graph, values(3, 1, 2, 1, 1.5, 1)), "spread")
        db.write(
            NodeValues(graph, {"prediction": values(*"xxxyyy"), "confidence": values(1, 1, 0.6, 0.7, 1, 1)}),
            "guess",
        )
        angles = graph.names.gather(graph.sources).rank().to_numpy() ** 2 / 50
        facts = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        db.write(
            Vectors(graph, values(0, 1, 3, 7, 8, 10)[:, None], similarity="euclidean", triples=facts),
            "embedding",
        )
        yield db


CASES = [
    ("top", {"k": 2}, "name", ["c", "d"]),
    ("rank-of", {"node": "e"}, "rank", [3]),
    ("hubs", {"k": 1, "label": "P"}, "outgoing", [2]),
    ("neighbours", {"node": "c"}, "name", ["d", "b", "a"]),
    ("path", {"node": "a", "to": "e"}, "tail_name", ["a", "d", "e"]),
    ("shared-neighbours", {"node": "a", "label": "Q"}, "score", [pytest.approx(1 / np.log(3))]),
    ("similar", {"node": "c", "k": 3}, "name", ["b", "a", "d"]),
    ("similar", {"node": "a", "label": "Q", "k": 3}, "name", ["d", "e", "f"]),
    ("similar-facts", {"head": "a", "relation": "TO", "k": 1}, "head_name", ["b"]),
    ("similar-facts", {"head": "c", "relation": "TO", "k": 1}, "head_name", ["b"]),
    ("similar-facts", {"head": "c", "relation": "TO", "k": 1, "same_head": True}, "relation", ["OVER"]),
    ("communities", {}, "centre_name", ["c", "d"]),
    ("community-of", {"node": "f"}, "name", ["d", "e", "f"]),
    ("community-links", {}, "relationships", [1]),
    ("brokers", {"label": "Q"}, "name", ["d"]),
    ("spreaders", {}, "name", ["a", "e"]),
    ("reached", {"property": "spread"}, "reached", [6, 3.5]),
    ("unsure", {"property": "guess", "k": 2}, "name", ["c", "d"]),
    ("isolated", {}, "name", ["G "]),
    ("missing-link", {"label": "R", "relation": "TO"}, "name", ["G "]),
    ("missing-property", {"label": "P", "property": "age"}, "name", ["c"]),
    ("repeated-links", {}, "head_name", ["g"]),
    ("same-name", {}, "count", [2]),
    ("runs", {}, "property", ["embedding", "guess", "spread", "community", "pagerank"]),
]


@pytest.mark.parametrize(("name", "parameters", "column", "expected"), CASES)
def test_a_query_gives_the_answer_worked_out_by_hand(triangles, name, parameters, column, expected):
    assert triangles.query(name, parameters=parameters).table[column].to_list() == expected


def test_results_are_stale_once_the_graph_has_changed(triangles):
    assert triangles.query("stale").rows == []
    triangles.execute("CREATE (:New)")
    assert triangles.query("stale").table["nodes_gained"].to_list() == [1] * 5
    triangles.execute("MATCH (n:New) DELETE n")


@pytest.mark.parametrize("name", named_queries())
def test_each_query_declares_its_parameters_and_has_a_test(name):
    query = named_queries()[name]
    body = "\n".join(line for line in query.text.splitlines() if not line.startswith("//"))
    assert set(re.findall(r"\$(\w+)", body)) == set(query.parameters)
    assert any(
        f'"{name}"' in path.read_text(encoding="utf-8") for path in Path(__file__).parents[1].rglob("*.py")
    )
