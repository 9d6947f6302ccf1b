"""Times each command and its Python twin on a generated shop, which no default was tuned on."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import kgx
from benchmarks.harness import DATA, Comparison, Figure, benchmark, slow_benchmark, timed
from benchmarks.servers import fresh_database
from kgx.workflows.database import Database

SMALL, LARGE = 10_000, 1_000_000
SHOP = "http://example.org/shop/"
KGX = Path(sys.executable).with_name("kgx")


def first_open(db: Database) -> str:
    return db.curate.list().rows[0]["id"]


# In this order, each finds what it needs. FINDING stands for the id of an open finding.
STEPS: dict[str, Callable[[Database], object]] = {
    "load shop.nt": lambda db: db.load("shop.nt"),
    "schema": lambda db: db.schema(),
    "names": lambda db: db.names(),
    "find 'Product 17'": lambda db: db.find("Product 17"),
    "query 'RETURN 1'": lambda db: db.query("RETURN 1"),
    "export copy.nt": lambda db: db.export("copy.nt"),
    "run pagerank --from shop.nt": lambda db: kgx.pagerank(kgx.read_graph("shop.nt")),
    "run pagerank --write rank": lambda db: db.run("pagerank", write="rank"),
    "run leiden --write group": lambda db: db.run("leiden", write="group"),
    "run influence --k 10": lambda db: db.run("influence", k=10),
    "query top -p property=rank": lambda db: db.query("top", property="rank"),
    "drop rank": lambda db: db.drop("rank"),
    "train rotate --epochs 2 --save rotate": lambda db: db.train("rotate", epochs=2, save="rotate"),
    "predict rotate --head 'Customer 1' --relation bought": lambda db: kgx.predict(
        "rotate", head="Customer 1", relation="bought"
    ),
    "evaluate --model rotate --classes labels --classifier knn": lambda db: kgx.evaluate(
        model="rotate", classes="labels", classifiers=["knn"]
    ),
    "train gcn --target segment --epochs 20 --save gcn": lambda db: db.train(
        "gcn", target="segment", epochs=20, save="gcn"
    ),
    "apply gcn": lambda db: db.apply("gcn"),
    "train als --interactions bought --save als": lambda db: db.train(
        "als", interactions="bought", save="als"
    ),
    "recommend als --user 'Customer 1'": lambda db: kgx.recommend("als", users=["Customer 1"]),
    "enrich --epochs 2 --dim 64": lambda db: db.enrich(epochs=2, dim=64),
    "query similar -p 'node=Product 17'": lambda db: db.query("similar", node="Product 17"),
    "report report.html": lambda db: db.report("report.html"),
    "curate duplicates": lambda db: db.curate.duplicates(),
    "curate suspects": lambda db: db.curate.suspects(),
    "curate suggest": lambda db: db.curate.suggest(),
    "curate list": lambda db: db.curate.list(),
    "curate accept FINDING": lambda db: db.curate.accept(first_open(db)),
    "curate reject FINDING": lambda db: db.curate.reject(first_open(db)),
    "curate export changes.rdfp": lambda db: db.curate.export("changes.rdfp"),
    "curate undo": lambda db: db.curate.undo(),
    "curate apply": lambda db: db.curate.apply(),
    "worker --once": lambda db: db.worker(once=True),
    "delete shop.nt": lambda db: db.delete("shop.nt"),
}


def write_shop(path: Path, triples: int) -> None:
    """Customers, who mostly buy popular products of their own segment. There is a node for every 20 triples."""
    random = np.random.default_rng(0)
    customers, products, brands = triples // 30, triples // 60, triples // 1000
    segments = 10

    def nodes(kind: str, numbers: np.ndarray) -> pl.Series:
        return f"<{SHOP}{kind}" + pl.Series(numbers).cast(pl.String) + ">"

    def texts(prefix: str, numbers: np.ndarray) -> pl.Series:
        return f'"{prefix}' + pl.Series(numbers).cast(pl.String) + '"'

    parts = []
    for kind, count in {"Customer": customers, "Product": products, "Brand": brands}.items():
        each = np.arange(count)
        parts += [
            nodes(kind, each) + f" <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{SHOP}{kind}>",
            nodes(kind, each) + " <http://www.w3.org/2000/01/rdf-schema#label> " + texts(f"{kind} ", each),
        ]
    each = np.arange(customers)
    parts.append(nodes("Customer", each) + f" <{SHOP}segment> " + texts("segment ", each % segments))
    each = np.arange(products)
    parts.append(nodes("Product", each) + f" <{SHOP}brand> " + nodes("Brand", each % brands))
    for relation in ("bought", "viewed"):
        buyers = random.integers(customers, size=int(triples * 0.45))
        segment = np.where(random.random(len(buyers)) < 0.8, buyers, random.permutation(buyers)) % segments
        rank = (random.random(len(buyers)) ** 2 * (products // segments)).astype(int)
        parts.append(
            nodes("Customer", buyers) + f" <{SHOP}{relation}> " + nodes("Product", rank * segments + segment)
        )
    path.write_text((pl.concat(parts) + " .\n").str.join().item())


def by_command(db: Database, step: str) -> float:
    words = [first_open(db) if word == "FINDING" else word for word in shlex.split(step)]
    # A connection that is left open would keep a large load from using the bulk importer.
    db.close()
    return timed(lambda: subprocess.run([KGX, *words], check=True, stdout=subprocess.DEVNULL))[0]


def by_python(db: Database, step: str) -> float:
    return timed(lambda: STEPS[step](db))[0]


def one_pass(triples: int, way: Callable[[Database, str], float]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), fresh_database() as db:
        write_shop(Path("shop.nt"), triples)
        times = []
        for step in STEPS:
            times.append(f"{way(db, step):.2f}")
            print(f"{way.__name__} {triples:,}: {step}: {times[-1]} s", file=sys.stderr, flush=True)
        return times


def rows(columns: dict[str, list[str]]) -> Iterator[dict[str, str]]:
    for step, *times in zip(STEPS, *columns.values(), strict=True):
        yield {"kgx": f"`{step}`", **dict(zip(columns, times, strict=True))}


@benchmark
def small() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as nothing_compiled:
        os.environ["NUMBA_CACHE_DIR"] = nothing_compiled
        columns = {"First run": one_pass(SMALL, by_command), "Command": one_pass(SMALL, by_command)}
        one_pass(SMALL, by_python)
        columns["Python"] = one_pass(SMALL, by_python)
        del os.environ["NUMBA_CACHE_DIR"]
    yield from rows(columns)


@slow_benchmark
def large() -> Iterator[dict[str, str]]:
    one_pass(SMALL, by_python)
    yield from rows({"Command": one_pass(LARGE, by_command), "Python": one_pass(LARGE, by_python)})


@benchmark
def main_job() -> Iterator[Figure]:
    """From an empty KGX_HOME, with Neo4j downloaded and the kernels compiled."""
    ring = kgx.ring_lattice(100, 4)
    kgx.leiden(ring), kgx.spread(ring), kgx.train("transe", ring, epochs=1)
    with tempfile.TemporaryDirectory() as home:
        run = partial(subprocess.run, env=os.environ | {"KGX_HOME": home}, check=True, capture_output=True)
        try:
            seconds, _ = timed(lambda: run([KGX, "enrich", DATA / "dbpedia-en" / "db111k.nt.gz"]))
        finally:
            run([KGX, "db", "stop"])
    yield Figure("`kgx enrich`, 122,000 triples of DBpedia, from no server", f"{seconds:.0f} s")


@benchmark
def start_up() -> Iterator[Comparison]:
    def seconds(*command: object) -> float:
        return timed(lambda: subprocess.run(command, check=True, capture_output=True), repeat=5)[0]

    # Without pandas and PyArrow, which the driver otherwise imports: the peer at its quickest.
    driver = seconds(
        sys.executable, "-c", "import sys; sys.modules.update(pandas=None, pyarrow=None); import neo4j"
    )
    yield Comparison("`kgx --help`", "`import neo4j`", seconds(KGX, "--help"), driver, 0.5)
    yield Comparison(
        "`import kgx`", "`import neo4j`", seconds(sys.executable, "-c", "import kgx"), driver, 0.5
    )
