"""Loading RDF into an empty database, beside neosemantics and rdflib-neo4j.

Each side has a server of its own. A first, smaller load warms it, and is deleted before the one that counts.
"""

import gzip
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import (
    DATA,
    PEERS,
    Comparison,
    Figure,
    benchmark,
    goal,
    run_measured,
    slow_benchmark,
    timed,
)
from benchmarks.servers import fresh_database
from kgx.sources.mapping.keys import blank_prefix
from kgx.sources.open import open_sources
from kgx.sources.triples import Tally

LINKS = sorted((DATA / "dbpedia-en").glob("*.nt.gz"))
LITERALS = [
    DATA / "dbpedia-dumps" / f"{name}.gz"
    for name in ("geo-coordinates-mappingbased_lang_be.ttl", "worldfacts_data.ttl", "ontology.nt", "esbm.nt")
]
CONSTRAINT = "CREATE CONSTRAINT n10s_unique_uri FOR (r:Resource) REQUIRE r.uri IS UNIQUE"


def copies(name: str, files: list[Path], count: int) -> Path:
    """One N-Triples file of `count` copies of some files, each copy with subjects and resources of its own."""
    path = PEERS / "inputs" / f"{name}-{count}.nt"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = pl.read_lines(b"".join(gzip.decompress(file.read_bytes()) for file in files)).to_series()
        parts = lines.filter(lines.str.starts_with("<")).str.splitn(" ", 3).struct.unnest()
        subject, predicate, rest = (pl.nth(place) for place in range(3))
        is_class = predicate.str.ends_with("#type>")
        with path.with_suffix(".part").open("wb") as file:
            for copy in range(count):
                renamed = [part.str.replace("^<http://", f"<http://c{copy}.") for part in (subject, rest)]
                line = pl.concat_str(
                    renamed[0], predicate, pl.when(is_class).then(rest).otherwise(renamed[1]), separator=" "
                )
                parts.select(line).write_csv(file, include_header=False, quote_style="never")
        path.with_suffix(".part").rename(path)
    return path


def sizes(db) -> str:
    nodes, links = (db.fetch(f"MATCH {each} RETURN count(*)")[0][0] for each in ("(:Resource)", "()-->()"))
    return f"{nodes:,} nodes, {links:,} links"


Outcome = tuple[float, str]


def cold_and_warm(db, load: Callable[[Path], object], files: tuple[Path, ...], clear: str) -> list[Outcome]:
    """Time one load or two. In between, the nodes that `clear` matches are deleted, and kgx's index."""
    cold = timed(lambda: load(files[0]))[0], sizes(db)
    if len(files) == 1:
        return [cold]
    with db.session() as session:
        session.run(f"MATCH {clear} CALL (n) {{ DETACH DELETE n }} IN TRANSACTIONS OF 10000 ROWS").consume()
    db.execute("DROP CONSTRAINT kgx_Resource_uri IF EXISTS")
    return [cold, (timed(lambda: load(files[1]))[0], sizes(db))]


def over_bolt(*files: Path) -> list[Outcome]:
    with fresh_database() as db:
        db.load(LINKS[0], dry_run=True)
        return cold_and_warm(db, lambda file: db.load(file, bulk="never"), files, "(n)")


def in_bulk(file: Path) -> Outcome:
    """The importer and the restarted server are new processes, so only Python can be warm."""
    with fresh_database() as db:
        db.load(LINKS[0], dry_run=True)
        seconds, summary = timed(lambda: db.load(file))
        assert summary.method == "bulk"
        return seconds, sizes(db)


def with_neosemantics(*files: Path) -> list[Outcome]:
    """With the settings under which it keeps every value. It reads the file from inside the server."""
    query = "CALL n10s.rdf.import.fetch($url, 'N-Triples', {verifyUriSyntax: false, nodeCacheSize: 1000000})"
    with fresh_database("neosemantics") as db, db.session() as session:
        session.run(CONSTRAINT).consume()
        session.run(
            "CALL n10s.graphconfig.init({handleMultival: 'ARRAY', keepLangTag: true, keepCustomDataTypes: true})"
        ).consume()

        def load(file: Path) -> None:
            row = session.run(query, url=file.as_uri()).single()
            assert row["terminationStatus"] == "OK", row["extraInfo"]

        return cold_and_warm(db, load, files, "(n:Resource)")


def with_rdflib_neo4j(*files: Path) -> list[Outcome]:
    from rdflib import Graph
    from rdflib_neo4j import HANDLE_MULTIVAL_STRATEGY, HANDLE_VOCAB_URI_STRATEGY, Neo4jStore, Neo4jStoreConfig

    with fresh_database() as db:
        db.execute(CONSTRAINT)
        address = db.address
        config = Neo4jStoreConfig(
            auth_data={
                "uri": address.uri,
                "database": "neo4j",
                "user": address.username,
                "pwd": address.password,
            },
            handle_vocab_uri_strategy=HANDLE_VOCAB_URI_STRATEGY.KEEP,
            handle_multival_strategy=HANDLE_MULTIVAL_STRATEGY.ARRAY,
            batch_size=50_000,
        )

        def load(file: Path) -> None:
            graph = Graph(store=Neo4jStore(config=config))
            graph.parse(file, format="nt")
            graph.close(True)

        return cold_and_warm(db, load, files, "(n:Resource)")


def race(job: str, ours: Outcome, peer: str, theirs: Outcome, target: float | None) -> Comparison:
    quality = f"both {ours[1]}" if ours[1] == theirs[1] else f"{ours[1]}; the peer {theirs[1]}"
    return Comparison(job, peer, ours[0], theirs[0], target, quality)


def _beside_neosemantics(small: Path, large: Path, small_name: str, large_name: str) -> Iterator[Comparison]:
    peer, theirs = "neosemantics", with_neosemantics(small, large)
    yield race(f"First load of {large_name}, restart included", in_bulk(large), peer, theirs[1], 3)
    ours = over_bolt(small, large)
    yield race(f"Load {large_name} over Bolt", ours[1], peer, theirs[1], 1.5)
    yield race(f"Load {small_name} over Bolt, cold server", ours[0], peer, theirs[0], None)


@benchmark
def links() -> Iterator[Comparison]:
    return _beside_neosemantics(
        copies("links", LINKS, 1), copies("links", LINKS, 5), "0.7M triples", "3.5M triples"
    )


@benchmark
def first_load_into_new_servers() -> Iterator[Comparison]:
    file = copies("links", LINKS, 5)
    job = "First load of 3.5M triples, both servers cold"
    yield race(job, in_bulk(file), "neosemantics", with_neosemantics(file)[0], None)


@slow_benchmark
def literals() -> Iterator[Comparison]:
    files = (copies("literals", LITERALS, count) for count in (2, 12))
    return _beside_neosemantics(*files, "0.5M triples, most literals", "3.2M triples, most literals")


@slow_benchmark
def beside_rdflib_neo4j() -> Iterator[Comparison]:
    files = copies("warm-up", [DATA / "dbpedia-en" / "db100k.nt.gz"], 1), copies("links", LINKS, 1)
    yield race(
        "Load 0.7M triples over Bolt", over_bolt(*files)[1], "rdflib-neo4j", with_rdflib_neo4j(*files)[1], 12
    )


_MEASURED_LOAD = """
import json, resource, sys, time, kgx
summary = kgx.connect().load(sys.argv[1], bulk=sys.argv[2])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([summary.read, time.process_time(), peak / 1e9]))
"""


@slow_benchmark
def scale(*ways: str) -> Iterator[dict[str, str]]:
    """A load into a new server, `bulk` or `bolt`. Processor time and memory are kgx's own, without Neo4j's."""
    for way in ways or ("bulk", "bolt"):
        bulk, how = {"bulk": ("always", "in bulk"), "bolt": ("never", "over Bolt")}[way]
        rates = []
        for count in (2, 15):
            file = copies("links", LINKS, count)
            with fresh_database():
                seconds, _, output = run_measured("-c", _MEASURED_LOAD, file, bulk)
            triples, processor_seconds, gigabytes = json.loads(output)
            rates.append(seconds / triples * 1e6)
            yield {
                "Load": f"{triples / 1e6:.1f}M triples {how}",
                "Time": f"{seconds:.1f} s",
                "Per million": f"{rates[-1]:.1f} s",
                "kgx's processor time": f"{processor_seconds:.1f} s",
                "kgx's peak memory": f"{gigabytes:.2f} GB",
                "Target": goal("linear time, under 2 GB", rates[-1] <= 1.1 * rates[0] and gigabytes < 2),
            }


@slow_benchmark
def round_trips() -> Iterator[Figure]:
    """Every RDF file in the data folder is loaded, exported, compared with what was read of it, and deleted."""
    files = sorted(file for ending in ("nt", "ttl", "n3") for file in DATA.rglob(f"*.{ending}.gz"))
    with fresh_database() as db, tempfile.TemporaryDirectory() as folder:
        for file in files:
            summary = db.load(file)
            db.export(Path(folder, "out.nq"))
            (source,) = open_sources(file)
            read = pl.concat(source.batches(Tally())).unique()
            returned = pl.concat(open_sources(Path(folder, "out.nq"))[0].batches(Tally()))
            unscoped = pl.col("subject", "object").str.replace(f"^{blank_prefix(source.name)}", "_:")
            assert returned.with_columns(unscoped).sort(pl.all()).equals(read.sort(pl.all())), file
            assert db.delete(file).removed == summary.stored == len(read)
            assert sizes(db) == "0 nodes, 0 links"
            yield Figure(
                f"Round trip of {file.name}",
                f"{summary.stored:,} triples, {summary.rejected:,} rejected",
                "equal",
            )
