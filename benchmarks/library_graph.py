"""A generated graph in which every named query has something to find.

What a query costs does not depend on what results mean, so they are random.
"""

import numpy as np

from kgx.core.results import NodeValues, Pairs, RelationVectors, Vectors
from kgx.database.lease import ensure_unique
from kgx.workflows.database import Database

# For each million relationships.
_NODES = {"Person": 100_000, "Publication": 80_000, "Title": 50_000, "User": 19_000, "Stream": 1000}
_LINKS = [
    ("Publication", "authoredBy", "Person", 300_000),
    ("Publication", "publishedInStream", "Stream", 80_000),
    ("Title", "actor", "Person", 350_000),
    ("Title", "writer", "Person", 20_000),
    ("Title", "genre", "Stream", 50_000),
    ("User", "rated", "Title", 200_000),
]
_VECTORS, _FINDINGS, _DIM, _AT_ONCE = 20_000, 2000, 32, 50_000

_CREATE_NODES = """
UNWIND range(0, $count - 1) AS i
WITH i, '{label} ' + (i % ($count - 2)) AS name
CREATE (n:Resource:{label} {{uri: '{label}' + i, label: name, kgx_terms: '1 {label}|1 label @en =' + name}})
SET n += CASE '{label}'
  WHEN 'Publication' THEN {{yearOfPublication: 1980 + i % 45}}
  WHEN 'Title' THEN {{year: nullIf(1980 + i % 45, 1980), rating: i % 100 / 10.0, votes: 997 * i % 5000}}
  ELSE {{name: name}}
END
RETURN collect(id(n))
"""
_CREATE_LINKS = """
UNWIND range(0, size($heads) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
CREATE (a)-[:{type} {{position: 1 + i % 4}}]->(b)
"""
_CREATE_RECORDS = """
UNWIND range(0, $count - 1) AS i
WITH i, {kind: 'missing', head_name: 'Title ' + i, relation: 'actor', tail_name: 'Person ' + i, score: rand()} AS found
CREATE (f:KgxFinding {id: 'k' + i, status: 'open', applied: 'open', listed: true, reasons: ['A rule.']}),
  (d:KgxDecision {finding: 'k' + i, status: 'open', at: datetime(), number: i})
SET f += found, d += found
WITH i WHERE i % 20 = 0
CREATE (:KgxJob {run: 'pagerank', status: 'done', started: datetime()})
"""

PARAMETERS = {
    "community-of": {"node": "Person3"},
    "complete": {"head": "Title3", "relation": "actor"},
    "curation-decide": {"id": "k1"},
    "dblp-coauthors": {"person": "Person3"},
    "dblp-publications": {"person": "Person3"},
    "dblp-venue-authors": {"venue": "Stream3"},
    "dbpedia-alike": {"thing": "Title3"},
    "dbpedia-facts": {"thing": "Person3"},
    "imdb-best": {"genre": "Stream 3"},
    "imdb-cast": {"title": "Title3"},
    "imdb-filmography": {"person": "Person3"},
    "in-language": {"property": "label", "language": "en"},
    "missing-link": {"label": "Title", "relation": "writer"},
    "missing-property": {"label": "Title", "property": "year"},
    "neighbours": {"node": "Person3"},
    "path": {"node": "Publication30", "to": "User10"},
    "rank-of": {"node": "Person3"},
    "reached": {"property": "spread"},
    "recommendations": {"user": "User3"},
    "shared-neighbours": {"node": "Person3"},
    "similar": {"node": "Person3"},
    "similar-facts": {"head": "Title0", "relation": "writer", "property": "facts"},
    "unsure": {"property": "guess"},
}


def fill(db: Database, scale: float) -> None:
    """Make the graph with this many million relationships, and its results and records."""
    random = np.random.default_rng(0)
    ids = {
        label: np.array(
            db.execute(_CREATE_NODES.format(label=label), count=max(20, int(scale * count)))[0][0]
        )
        for label, count in _NODES.items()
    }
    for head, type, tail, count in _LINKS:
        count = int(scale * count)
        heads = ids[head][np.arange(count) * len(ids[head]) // count]
        # Low numbers are hubs.
        tails = ids[tail][(random.random(count) ** 2 * len(ids[tail])).astype(int)]
        for start in range(0, count, _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            db.execute(
                _CREATE_LINKS.format(type=type), heads=heads[part].tolist(), tails=tails[part].tolist()
            )
    ensure_unique(db, "Resource", "uri")
    ensure_unique(db, "KgxFinding", "id")
    db.execute(_CREATE_RECORDS, count=max(20, int(scale * _FINDINGS)))
    _write_results(db, random, max(200, int(scale * _VECTORS)))
    # Now the results are stale.
    db.execute("CREATE (:Resource {uri: 'late'})")
    db.fetch("CALL db.awaitIndexes(3600)")


def _write_results(db: Database, random: np.random.Generator, vector_count: int) -> None:
    graph = db.graph()
    count = graph.node_count
    db.write(NodeValues(graph, random.random(count)), "pagerank")
    db.write(NodeValues(graph, random.integers(count // 500 + 5, size=count)), "community")
    db.write(NodeValues(graph, random.random(count)), "spread", index=False)
    numbers = graph.keys.str.extract(r"(\d+)").cast(int).to_numpy()
    rows = np.sort(np.argsort(numbers, kind="stable")[:vector_count])
    guesses = {"prediction": random.integers(3, size=len(rows)), "confidence": random.random(len(rows))}
    db.write(NodeValues(graph, guesses, rows=rows), "guess", index=False)
    relations = RelationVectors(*np.ones((2, len(graph.type_names), 3, _DIM), np.float32), "euclidean")
    db.write(
        Vectors(graph, random.normal(size=(len(rows), _DIM)), rows=rows, relations=relations), "embedding"
    )

    users, titles = (np.flatnonzero(graph.keys.str.starts_with(each)) for each in ("User", "Title"))
    heads = users[numbers[users] < vector_count // 10].repeat(10)
    values = {"score": random.random(len(heads)), "rank": np.arange(len(heads)) % 10 + 1}
    db.write(Pairs(graph, heads, random.choice(titles, len(heads)), values), "RECOMMENDED")

    written = db.graph(types=["writer"])
    facts = random.normal(size=(written.relationship_count, _DIM)).astype(np.float32)
    some = Vectors(written, random.normal(size=(1, _DIM)), rows=np.zeros(1, int), triples=facts)
    db.write(some, "facts", index_types=["writer"])
