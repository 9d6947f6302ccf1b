"""Loading RDF into an empty database, beside neosemantics and rdflib-neo4j. Each load gets a new server."""

import gzip
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import DATA, PEERS, Comparison, Figure, benchmark, run_measured, slow_benchmark, timed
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


def with_kgx(file: Path, method: str) -> tuple[float, str]:
    with fresh_database() as db:
        db.load(LINKS[0], dry_run=True)
        seconds, summary = timed(lambda: db.load(file, bulk="auto" if method == "bulk" else "never"))
        assert summary.method == method
        return seconds, sizes(db)


def with_neosemantics(file: Path) -> tuple[float, str]:
    """With the settings under which it keeps every value. It reads the file from inside the server."""
    with fresh_database("neosemantics") as db, db.session() as session:
        session.run(CONSTRAINT).consume()
        session.run(
            "CALL n10s.graphconfig.init({handleMultival: 'ARRAY', keepLangTag: true, keepCustomDataTypes: true})"
        ).consume()
        query = (
            "CALL n10s.rdf.import.fetch($url, 'N-Triples', {verifyUriSyntax: false, nodeCacheSize: 1000000})"
        )
        seconds, row = timed(lambda: session.run(query, url=file.as_uri()).single())
        assert row["terminationStatus"] == "OK", row["extraInfo"]
        return seconds, sizes(db)


def with_rdflib_neo4j(file: Path) -> tuple[float, str]:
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

        def load() -> None:
            graph = Graph(store=Neo4jStore(config=config))
            graph.parse(file, format="nt")
            graph.close(True)

        return timed(load)[0], sizes(db)


def race(
    job: str, ours: tuple[float, str], peer: str, theirs: tuple[float, str], target: float
) -> Comparison:
    return Comparison(job, peer, ours[0], theirs[0], target, f"{ours[1]}; the peer {theirs[1]}")


@benchmark
def over_bolt() -> Iterator[Comparison]:
    file, job = copies("links", LINKS, 1), "Load 0.7M triples over Bolt"
    ours = with_kgx(file, "bolt")
    yield race(job, ours, "neosemantics", with_neosemantics(file), 1.5)
    yield race(job, ours, "rdflib-neo4j", with_rdflib_neo4j(file), 12)


@benchmark
def first_load() -> Iterator[Comparison]:
    file = copies("links", LINKS, 5)
    theirs = with_neosemantics(file)
    yield race(
        "First load of 3.5M triples, restart included", with_kgx(file, "bulk"), "neosemantics", theirs, 3
    )
    yield race("Load 3.5M triples over Bolt", with_kgx(file, "bolt"), "neosemantics", theirs, 1.5)


@slow_benchmark
def literals() -> Iterator[Comparison]:
    file = copies("literals", LITERALS, 12)
    theirs = with_neosemantics(file)
    yield race("First load of 3.2M triples, most literals", with_kgx(file, "bulk"), "neosemantics", theirs, 3)
    yield race("The same over Bolt", with_kgx(file, "bolt"), "neosemantics", theirs, 1.5)


@slow_benchmark
def scale() -> Iterator[Figure]:
    """The command's time and kgx's own peak memory, without the server's or the importer's."""
    script = (
        "import json, resource, sys, kgx; summary = kgx.connect().load(sys.argv[1], bulk=sys.argv[2]); "
        "print(json.dumps([summary.read, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))"
    )
    for bulk, way in (("always", "in bulk"), ("never", "over Bolt")):
        for count in (2, 15):
            file = copies("links", LINKS, count)
            with fresh_database():
                seconds, _, output = run_measured("-c", script, file, bulk)
            triples, kilobytes = json.loads(output)
            value = f"{seconds:.1f} s, {seconds / triples * 1e6:.1f} s per million, {kilobytes / 1e6:.2f} GB"
            yield Figure(f"Load {triples / 1e6:.1f}M triples {way}", value, "linear time, under 2 GB")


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
