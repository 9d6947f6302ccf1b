"""Projection, write-back and whole jobs, beside GDS inside the server and the plain ways over Bolt.

What a write costs depends on what else the node holds, so each side writes while the other's property is absent.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np
import polars as pl

import kgx
from benchmarks.graphs import read_pairs
from benchmarks.harness import DATA, Comparison, benchmark, timed
from benchmarks.servers import fresh_database
from kgx.core.graph import Graph
from kgx.core.parallel import map_threads, spans, thread_count
from kgx.core.results import NodeValues, Vectors
from kgx.database.parameters import LongList
from kgx.workflows.database import Database

CORES = min(thread_count(), 4)
CASES = ("Write a new number per node, keys checked", "Overwrite a number per node, keys checked")
HIDDEN_LINKS = 5000
# Java takes several rounds to compile either side's code.
ROUNDS = 6
# kgx scans for the user's own values under a name that the database has held before, so a new property gets a new one.
NEW_NAMES = (f"ours{number}" for number in count())
EACH_PAIR = "UNWIND $pairs AS pair MATCH (a) WHERE id(a) = pair[0] MATCH (b) WHERE id(b) = pair[1]"


def load_copies(db: Database, copies: int) -> None:
    """The facts of the DBpedia samples, each copy under other names: about 0.4M relationships a copy."""
    triples = kgx.read_graph(*sorted((DATA / "dbpedia-en").glob("*.nt.gz"))).triples()
    ends = pl.col("head", "tail")
    db.load(pl.concat(triples.with_columns(ends + f"_{copy}" * bool(copy)) for copy in range(copies)))


def _by_gds(db: Database, algorithm: str, label: str = "Resource", **settings: object) -> dict:
    """Project without direction, compute, and write to `theirs`."""
    with db.session() as session:
        session.run(
            "CALL gds.graph.project('g', $label, {ALL: {type: $type, orientation: 'UNDIRECTED'}}, "
            "{readConcurrency: $cores})",
            label=label,
            type="*" if label == "Resource" else "KNOWS",
            cores=CORES,
        ).consume()
        settings |= {"writeProperty": "theirs", "concurrency": CORES}
        row = session.run(f"CALL gds.{algorithm}.write('g', $settings)", settings=settings).single().data()
        session.run("CALL gds.graph.drop('g')").consume()
    return row


def _remove_theirs(db: Database) -> None:
    with db.session() as session:
        session.run(
            "MATCH (n) WHERE n.theirs IS NOT NULL CALL (n) { REMOVE n.theirs } IN TRANSACTIONS OF 20000 ROWS"
        ).consume()


def _projection(db: Database) -> Iterator[Comparison]:
    def by_cypher() -> None:
        db.fetch("MATCH (a:Resource)-[r]->(b) RETURN gds.graph.project('g', a, b).relationshipCount")
        db.execute("CALL gds.graph.drop('g')")

    def as_rows() -> None:
        db.fetch("MATCH (a:Resource)-[r]->(b) RETURN id(a), type(r), id(b)")
        db.fetch("MATCH (n:Resource) RETURN id(n), n.uri")

    seconds, graph = timed(db.graph, repeat=ROUNDS)
    job = f"Project {graph.relationship_count / 1e6:.1f}M relationships, with keys"
    yield Comparison(job, "GDS, Cypher projection", seconds, timed(by_cypher, repeat=ROUNDS)[0], 2)
    yield Comparison(job, "rows from the driver", seconds, timed(as_rows)[0], 30)


def _write_twice(write: Callable[[], float], remove: Callable[[], object]) -> tuple[float, float]:
    """The seconds for each of the CASES."""
    seconds = write(), write()
    remove()
    return seconds


def _write_back(db: Database) -> Iterator[Comparison | dict[str, str]]:
    # New numbers each time, since Neo4j skips a value that has not changed.
    graph, random = db.graph(), np.random.default_rng(0)

    name = next(NEW_NAMES)

    def drop() -> None:
        nonlocal name
        db.drop(name)
        name = next(NEW_NAMES)

    def ours(index: bool) -> float:
        result = NodeValues(graph, random.random(graph.node_count))
        return timed(lambda: (db.write(result, name, index=index), db.fetch("CALL db.awaitIndexes()")))[0]

    def by_gds() -> float:
        return _by_gds(db, "pageRank", maxIterations=2, dampingFactor=random.random())["writeMillis"] / 1000

    def as_maps() -> None:
        rows = pl.DataFrame({"uri": graph.keys, "value": random.random(graph.node_count)})
        for batch in rows.iter_slices(20_000):
            db.execute(
                "UNWIND $rows AS row MATCH (n:Resource {uri: row.uri}) SET n.theirs = row.value",
                rows=batch.to_dicts(),
            )

    stored = graph.nodes.sort("id").select("id", "key")

    def by_id(batch: pl.DataFrame) -> None:
        db.execute(
            "UNWIND range(0, size($id) - 1) AS i MATCH (n) WHERE id(n) = $id[i] AND n.uri = $key[i] "
            "SET n.theirs = $value[i]",
            **{column.name: LongList(column.to_list()) for column in batch},
        )

    def by_hand() -> float:
        batches = stored.with_columns(value=random.random(len(stored))).iter_slices(20_000)
        return timed(lambda: list(map_threads(by_id, list(batches), threads=2)))[0]

    remove = partial(_remove_theirs, db)
    sides = (partial(ours, False), drop), (by_gds, remove), (by_hand, remove)
    rounds = [[_write_twice(*side) for side in sides] for _ in range(ROUNDS)]
    seconds, *others = np.min(rounds, axis=0).tolist()
    for peer, target, peer_seconds in zip(
        ("GDS", "lists matched by id and uri"), (1, None), others, strict=True
    ):
        for job, mine, theirs in zip(CASES, seconds, peer_seconds, strict=True):
            yield Comparison(job, peer, mine, theirs, target)
    for job, mine, theirs in zip(
        CASES, seconds, _write_twice(lambda: timed(as_maps)[0], remove), strict=True
    ):
        yield Comparison(job, "maps matched by uri", mine, theirs, 4)
    for job, each in zip(CASES, _write_twice(partial(ours, True), drop), strict=True):
        yield {"Job": f"{job}, until its range index is online", "kgx": f"{each:.3g} s"}


def _whole_job(db: Database, name: str, options: dict, peer: Callable[[], dict], rounds: int) -> tuple:
    """kgx's best seconds and its result, then the peer's. Each round writes a new property."""
    ours, theirs = [], []
    for _ in range(max(rounds, 2)):
        written = next(NEW_NAMES)
        ours.append(timed(partial(db.run, name, undirected=True, write=written, index=False, **options)))
        db.drop(written)
    for _ in range(rounds):
        theirs.append(timed(peer))
        _remove_theirs(db)
    return *min(ours, key=lambda run: run[0]), *min(theirs, key=lambda run: run[0])


def _pagerank(db: Database) -> Iterator[Comparison]:
    job = "Project, compute and write: PageRank"
    seconds, exact, peer_seconds, row = _whole_job(db, "pagerank", {}, partial(_by_gds, db, "pageRank"), 3)
    quality = f"converged; the peer stops after {row['ranIterations']} steps"
    yield Comparison(f"{job}, with each side's defaults", "GDS", seconds, peer_seconds, None, quality)

    peer_seconds, row = timed(partial(_by_gds, db, "pageRank", maxIterations=1000))
    quality = f"both converge, the peer in {row['ranIterations']} steps"
    yield Comparison(f"{job}, converged", "GDS", seconds, peer_seconds, 1, quality)

    def error(scores: pl.Series) -> float:
        return (scores / scores.sum() - exact.values["score"]).abs().sum()

    _by_gds(db, "pageRank")
    peer_error = error(db.graph().node_properties["theirs"])
    _remove_theirs(db)
    seconds, rough, peer_seconds, _ = _whole_job(
        db, "pagerank", {"tolerance": peer_error / 10}, partial(_by_gds, db, "pageRank"), 3
    )
    quality = f"the scores are off by {error(rough.values['score']):.4f} in all, against {peer_error:.4f}"
    yield Comparison(f"{job}, as exact as the peer's default", "GDS", seconds, peer_seconds, 1, quality)


def _whole_jobs(db: Database) -> Iterator[Comparison]:
    job = "Project, compute and write: {}".format
    # A job that takes the peer a quarter of a minute or more is warm after its first second.
    for name, rounds in (("leiden", 2), ("louvain", 1)):
        seconds, result, peer_seconds, row = _whole_job(db, name, {}, partial(_by_gds, db, name), rounds)
        quality = f"modularity {result.summary['modularity']:.3f} against {row['modularity']:.3f}"
        yield Comparison(job(name.capitalize()), "GDS", seconds, peer_seconds, 3, quality)
    peer = partial(_by_gds, db, "betweenness", samplingSize=100)
    seconds, _, peer_seconds, _ = _whole_job(db, "betweenness", {"samples": 100}, peer, 1)
    yield Comparison(job("betweenness from 100 sources"), "GDS", seconds, peer_seconds, 3)


def _add_slashdot(db: Database, random: np.random.Generator) -> list[list[int]]:
    """Store Slashdot as `Member` nodes, less some links. Returns those, and as many pairs of their ends at random."""
    graph = read_pairs("slashdot", simple=True)
    created = db.execute(
        "UNWIND $keys AS key CREATE (n:Member {uri: key}) RETURN collect(id(n))", keys=list(graph.keys)
    )
    pairs = np.array(created[0][0])[np.column_stack([graph.sources, graph.targets])]
    dispensable = np.flatnonzero(np.minimum(graph.degrees[graph.sources], graph.degrees[graph.targets]) > 2)
    hidden = random.choice(dispensable, HIDDEN_LINKS, replace=False)
    for batch in np.array_split(np.delete(pairs, hidden, axis=0), 10):
        db.execute(
            f"{EACH_PAIR} CREATE (a)-[:KNOWS]->(b)",
            pairs=batch.tolist(),
        )
    return [*pairs[hidden].tolist(), *random.permuted(pairs[hidden], axis=0).tolist()]


def _node2vec(db: Database) -> Iterator[Comparison]:
    from sklearn.metrics import roc_auc_score

    pairs = _add_slashdot(db, np.random.default_rng(0))

    def link_auc(name: str) -> float:
        scores = db.fetch(
            f"{EACH_PAIR} RETURN collect(coalesce(vector.similarity.cosine(a[$name], b[$name]), 0.5))",
            pairs=pairs,
            name=name,
        )[0][0]
        return roc_auc_score(np.arange(len(pairs)) < HIDDEN_LINKS, scores)

    kgx.train("node2vec", kgx.ring_lattice(100, 4), fast=True)
    options = {"labels": "Member", "undirected": True, "walks": 1, "fast": True}
    seconds, _ = timed(lambda: db.train("node2vec", write="ours", index=False, **options))
    quality = f"hidden links' AUC {link_auc('ours'):.3f}"
    db.drop("ours")
    # Otherwise both have the same defaults: 80 steps, a window of 10, 5 negatives and 128 numbers.
    peer_seconds, _ = timed(lambda: _by_gds(db, "node2vec", "Member", walksPerNode=1))
    job = "Project, compute and write: node2vec on Slashdot, one walk per node"
    yield Comparison(job, "GDS", seconds, peer_seconds, 3, f"{quality} against {link_auc('theirs'):.3f}")


RACES = {
    "projection": _projection,
    "write": _write_back,
    "pagerank": _pagerank,
    "whole": _whole_jobs,
    "node2vec": _node2vec,
}


@benchmark
def beside_gds(*names: str) -> Iterator[Comparison | dict[str, str]]:
    """Words choose among the RACES."""
    with fresh_database("gds") as db:
        if set(names) != {"node2vec"}:
            load_copies(db, 5)
        for name, race in RACES.items():
            if name in names or not names:
                yield from race(db)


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
