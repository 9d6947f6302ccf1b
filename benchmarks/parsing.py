"""Reading RDF into dictionary-encoded columns, against pyoxigraph with a Python dictionary."""

import gzip
import tempfile
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyoxigraph as ox

from benchmarks.harness import DATA, Comparison, benchmark, run_measured, slow_benchmark, timed
from kgx.sources.open import open_sources
from kgx.sources.triples import Tally

DUMPS = ("geo-coordinates-mappingbased_lang_be.ttl", "worldfacts_data.ttl", "ontology.nt", "esbm.nt")
DRAIN = """
import sys
from kgx.sources.open import open_sources
from kgx.sources.triples import Tally
print(sum(len(batch) for batch in open_sources(sys.argv[1])[0].batches(Tally())))
"""


def with_kgx(paths: list[Path]) -> tuple[int, int]:
    """How many triples and distinct subjects the files hold."""
    terms = pl.Categorical(pl.Categories.random())
    batches = (batch for source in open_sources(paths) for batch in source.batches(Tally()))
    table = pl.concat([pl.DataFrame([column.cast(terms) for column in batch]) for batch in batches])
    return len(table), table["subject"].n_unique()


def with_pyoxigraph(paths: list[Path], format: ox.RdfFormat) -> tuple[int, int]:
    codes: dict[object, int] = {}
    code = codes.setdefault
    subjects, predicates, objects = array("I"), array("I"), array("I")
    for path in paths:
        with gzip.open(path) as stream:
            for quad in ox.parse(stream, format):
                subjects.append(code(quad.subject, len(codes)))
                predicates.append(code(quad.predicate, len(codes)))
                objects.append(code(quad.object, len(codes)))
    return len(subjects), pl.Series(np.asarray(subjects)).n_unique()


def race(job: str, paths: list[Path], format: ox.RdfFormat, target: float | None) -> Comparison:
    seconds, ours = timed(lambda: with_kgx(paths), repeat=5, warm=True)
    peer_seconds, theirs = timed(lambda: with_pyoxigraph(paths, format), repeat=5)
    if ours != theirs:
        raise AssertionError(f"kgx read {ours} triples and subjects, pyoxigraph {theirs}")
    quality = f"both read {ours[0]:,} triples about {ours[1]:,} subjects"
    return Comparison(job, "pyoxigraph with a dictionary", seconds, peer_seconds, target, quality)


@benchmark
def n_triples() -> Iterator[Comparison]:
    links = sorted((DATA / "dbpedia-en").glob("*.nt.gz"))
    yield race("Parse N-Triples of links", links, ox.RdfFormat.N_TRIPLES, 3)
    dumps = [DATA / "dbpedia-dumps" / f"{name}.gz" for name in DUMPS]
    yield race("Parse dumps with literals", dumps, ox.RdfFormat.N_TRIPLES, 3)


@benchmark
def turtle() -> Iterator[Comparison]:
    prefixes = {"dbr": "http://dbpedia.org/resource/", "dbo": "http://dbpedia.org/ontology/"}
    with tempfile.TemporaryDirectory() as folder, gzip.open(DATA / "dbpedia-en" / "db100k.nt.gz") as stream:
        path = Path(folder, "db100k.ttl.gz")
        text = ox.serialize(
            ox.parse(stream, ox.RdfFormat.N_TRIPLES), format=ox.RdfFormat.TURTLE, prefixes=prefixes
        )
        path.write_bytes(gzip.compress(text, 1))
        yield race("Parse Turtle with prefixes", [path], ox.RdfFormat.TURTLE, None)


@slow_benchmark
def scale() -> Iterator[dict[str, str]]:
    packed = (DATA / "dbpedia-en" / "db111k.nt.gz").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        for copies in (8, 82):
            path = Path(folder, "copies.nt.gz")
            path.write_bytes(packed * copies)
            _, gigabytes, count = run_measured("-c", DRAIN, path)
            yield {"Triples read from one file": f"{int(count):,}", "Peak memory": f"{gigabytes:.2f} GB"}
