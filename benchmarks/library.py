"""The named queries on a large graph."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import kgx
from benchmarks.database import load_copies
from benchmarks.harness import Figure, slow_benchmark, timed
from benchmarks.servers import fresh_database
from kgx.core.results import NodeValues, RelationVectors, Vectors
from kgx.database.library import named_queries
from kgx.workflows.database import Database


@slow_benchmark
def library() -> Iterator[Figure]:
    """Each general named query on a million relationships, with its node given by key."""
    with fresh_database() as db:
        load_copies(db, 3)
        yield from time_queries(db)


def time_queries(db: Database) -> Iterator[Figure]:
    graph = db.graph().undirected
    for name, result in (("pagerank", kgx.pagerank(graph)), ("community", kgx.leiden(graph))):
        db.write(result, name)
    db.write(NodeValues(graph, graph.degrees), "spread", index=False)
    # What a query costs does not depend on what the vectors mean, so 50,000 nodes get random ones.
    rows = np.argsort(-graph.degrees)[:50_000]
    vectors = np.random.default_rng(0).normal(size=(len(rows), 32))
    relations = RelationVectors(*np.ones((2, len(graph.type_names), 3, 32), np.float32), "euclidean")
    db.write(Vectors(graph, vectors, rows=rows, relations=relations), "embedding")
    node, other = graph.keys.gather(rows[[1000, 2000]])
    values = {
        "node": node,
        "label": "Resource",
        "type": graph.type_names[0],
        "property": "uri",
        "result": "spread",
    }
    for name, query in named_queries().items():
        wanted = {each: parameter.kind for each, parameter in query.parameters.items() if parameter.required}
        parameters = {
            each: other if each == "to" else values.get(kind, "en") for each, kind in wanted.items()
        }
        parameters |= {"head": node} if name == "complete" else {}
        try:
            seconds, answer = timed(partial(db.query, name, parameters=parameters), warm=True)
            outcome = f"{seconds:.2f} s, {len(answer.table)} rows"
        except kgx.KgxError as error:
            outcome = f"not run: {error}"
        yield Figure(f"kgx query {name}, on {graph.relationship_count / 1e6:.1f}M relationships", outcome)
