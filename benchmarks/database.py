"""Projection, write-back and whole jobs, beside GDS inside the server and the plain ways over Bolt."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

import kgx
from benchmarks.harness import DATA, Comparison, Figure, benchmark, timed
from benchmarks.servers import fresh_database
from kgx.core.graph import Graph
from kgx.core.parallel import spans, thread_count
from kgx.core.results import NodeValues, Vectors
from kgx.workflows.database import Database

CORES = min(thread_count(), 4)
SETTINGS = "writeProperty: 'theirs', concurrency: $cores"
UNDIRECTED = "{ALL: {type: '*', orientation: 'UNDIRECTED'}}"


def load_copies(db: Database, copies: int) -> None:
    """The facts of the DBpedia samples, each copy under other names: about 0.4M relationships a copy."""
    triples = kgx.read_graph(*sorted((DATA / "dbpedia-en").glob("*.nt.gz"))).triples()
    ends = pl.col("head", "tail")
    db.load(pl.concat(triples.with_columns(ends + f"_{copy}" * bool(copy)) for copy in range(copies)))


def with_gds_graph(db: Database, relationships: str, call: str) -> dict:
    db.execute(f"CALL gds.graph.project('g', 'Resource', {relationships}, {{readConcurrency: {CORES}}})")
    with db.session() as session:
        row = session.run(call, cores=CORES).single().data()
    db.execute("CALL gds.graph.drop('g')")
    return row


def _projection(db: Database) -> Iterator[Comparison]:
    def by_cypher() -> None:
        db.fetch("MATCH (a:Resource)-[r]->(b) RETURN gds.graph.project('g', a, b).relationshipCount")
        db.execute("CALL gds.graph.drop('g')")

    def as_rows() -> None:
        db.fetch("MATCH (a:Resource)-[r]->(b) RETURN id(a), type(r), id(b)")
        db.fetch("MATCH (n:Resource) RETURN id(n), n.uri")

    seconds, graph = timed(db.graph, repeat=3, warm=True)
    job = f"Project {graph.relationship_count / 1e6:.1f}M relationships, with keys and names"
    yield Comparison(job, "GDS, Cypher projection", seconds, timed(by_cypher, repeat=3, warm=True)[0], 2)
    yield Comparison(job, "rows from the driver", seconds, timed(as_rows)[0], 30)


def _write_back(db: Database) -> Iterator[Comparison | Figure]:
    graph, random = db.graph(), np.random.default_rng(0)

    # New numbers each time, since Neo4j skips a value that has not changed.
    def ours(index: bool = False) -> None:
        db.write(NodeValues(graph, random.random(graph.node_count)), "ours", index=index)

    def as_maps() -> None:
        rows = pl.DataFrame({"uri": graph.keys, "value": random.random(graph.node_count)})
        for batch in rows.iter_slices(20_000):
            db.execute(
                "UNWIND $rows AS row MATCH (n:Resource {uri: row.uri}) SET n.maps = row.value",
                rows=batch.to_dicts(),
            )

    def gds_seconds(damping: float) -> float:
        call = f"CALL gds.pageRank.write('g', {{{SETTINGS}, dampingFactor: {damping}}})"
        return with_gds_graph(db, UNDIRECTED, call)["writeMillis"] / 1000

    seconds = timed(ours, repeat=3, warm=True)[0]
    job = "Write a number per node, keys checked"
    yield Comparison(job, "GDS", seconds, min(gds_seconds(damping) for damping in (0.6, 0.7, 0.8, 0.9)), 1)
    yield Comparison(job, "maps matched by uri", seconds, timed(as_maps, warm=True)[0], 4)
    seconds = timed(lambda: (ours(index=True), db.fetch("CALL db.awaitIndexes()")))[0]
    yield Figure("The same with a range index, which neither peer makes", f"{seconds:.3g} s")
    db.drop("ours")


def _race(db: Database, job: str, ours, call: str, target: float, quality=None) -> Comparison:
    """Each side starts without its property, so that both write every value."""

    def fresh(work, name: str):
        started = time.perf_counter()
        returned = work()
        seconds = time.perf_counter() - started
        with db.session() as session:
            session.run(
                f"MATCH (n:Resource) CALL (n) {{ REMOVE n.{name} }} IN TRANSACTIONS OF 50000 ROWS"
            ).consume()
        return seconds, returned

    seconds, result = min((fresh(ours, "ours") for _ in range(2)), key=lambda run: run[0])
    db.drop("ours")
    runs = (fresh(lambda: with_gds_graph(db, UNDIRECTED, call), "theirs") for _ in range(2))
    peer_seconds, row = min(runs, key=lambda run: run[0])
    return Comparison(
        f"Project, compute and write: {job}",
        "GDS",
        seconds,
        peer_seconds,
        target,
        quality(result, row) if quality else "",
    )


def _run(db: Database, name: str, **options):
    return lambda: db.run(name, undirected=True, write="ours", index=False, fresh=True, **options)


def _whole_jobs(db: Database) -> Iterator[Comparison]:
    def modularity(result, row) -> str:
        return f"modularity {result.summary['modularity']:.3f} against {row['modularity']:.3f}"

    yield _race(db, "PageRank", _run(db, "pagerank"), f"CALL gds.pageRank.write('g', {{{SETTINGS}}})", 1)
    for name in ("leiden", "louvain"):
        yield _race(
            db,
            name.capitalize(),
            _run(db, name),
            f"CALL gds.{name}.write('g', {{{SETTINGS}}})",
            3,
            modularity,
        )
    sampled = f"CALL gds.betweenness.write('g', {{{SETTINGS}, samplingSize: 100}})"
    yield _race(db, "betweenness from 100 sources", _run(db, "betweenness", samples=100), sampled, 3)


@benchmark
def beside_gds() -> Iterator[Comparison | Figure]:
    with fresh_database("gds") as db:
        load_copies(db, 5)
        yield from _projection(db)
        yield from _write_back(db)
        yield from _whole_jobs(db)


def _recall(db: Database, index: str, graph: Graph, matrix: np.ndarray) -> float:
    """The share of the ten nearest neighbours that an index finds."""
    found = 0
    for row in range(0, len(matrix), len(matrix) // 100):
        nearest = graph.keys.gather(np.argsort(np.linalg.norm(matrix - matrix[row], axis=1))[:10])
        text = "CALL db.index.vector.queryNodes($index, 10, $vector) YIELD node RETURN node.uri"
        found += (
            len(set(nearest) & {uri for (uri,) in db.fetch(text, index=index, vector=matrix[row].tolist())})
            / 10
        )
    return found / len(range(0, len(matrix), len(matrix) // 100))


@benchmark
def vectors() -> Iterator[Comparison]:
    with fresh_database() as db:
        db.load(DATA / "dbpedia-en" / "db111k.nt.gz")
        graph = db.graph()
        matrix = kgx.train("transe", graph, dim=256, epochs=5, refit=False).embeddings.matrix

        def plain() -> None:
            for start, stop in spans(graph.node_count, 2000):
                db.execute(
                    "UNWIND $rows AS row MATCH (n:Resource {uri: row.uri}) "
                    "CALL db.create.setNodeVectorProperty(n, 'plain', row.vector)",
                    rows=[
                        {"uri": uri, "vector": vector}
                        for uri, vector in zip(
                            graph.keys[start:stop], matrix[start:stop].tolist(), strict=True
                        )
                    ],
                )
            db.execute(
                "CREATE VECTOR INDEX plain FOR (n:Resource) ON n.plain OPTIONS {indexConfig: "
                "{`vector.dimensions`: 256, `vector.similarity_function`: 'euclidean'}}"
            )
            db.fetch("CALL db.awaitIndex('plain', 600)")

        db.write(Vectors(graph, matrix[:5000], rows=np.arange(5000), similarity="euclidean"), "warm")
        db.drop("warm")
        seconds, _ = timed(lambda: db.write(Vectors(graph, matrix, similarity="euclidean"), "ours"))
        peer_seconds, _ = timed(plain)
        quality = "recall {:.3f} against {:.3f}".format(
            *(_recall(db, index, graph, matrix) for index in ("kgx_ours", "plain"))
        )
        yield Comparison(
            f"Write and index {graph.node_count:,} vectors of 256",
            "write, then index",
            seconds,
            peer_seconds,
            1.5,
            quality,
        )
