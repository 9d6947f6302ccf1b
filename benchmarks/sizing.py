"""What all of dblp and of DBpedia would need, in proportion to a sample that is parsed, loaded and trained on."""

import json
import os
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import kgx
from benchmarks.datasets import DBLP_RDF, _write
from benchmarks.harness import run_measured, slow_benchmark, timed
from benchmarks.loading import LINKS, LITERALS, copies
from kgx.database.server.local import LocalServer
from kgx.sources.open import open_sources
from kgx.sources.triples import Tally
from kgx.workflows.database import Database

# dblp's RDF of June 2026, and DBpedia's Snapshot 2021-12 as its release notes round it.
WHOLE = {"dblp": 574_000_000, "DBpedia": 1_000_000_000}
DBLP_RECORDS, DBPEDIA_COPIES = 80_000, 2
UNITS = {
    "count": {" billion": 1e9, "M": 1e6, "": 1},
    "seconds": {" h": 3600, " min": 60, " s": 1},
    "bytes": {" TB": 1e12, " GB": 1e9, " MB": 1e6},
}


def _shown(value, kind):
    units = UNITS[kind].items()
    unit, size = next(((unit, size) for unit, size in units if value >= size), [*units][-1])
    return f"{value / size:.3g}{unit}" if value < 1000 * size else f"{value / size:,.0f}{unit}"


def _sample(name, folder):
    """A source and its options: invented records in dblp's shape, or copies of real files of DBpedia."""
    if name == "DBpedia":
        return copies("mixed", LINKS + LITERALS, DBPEDIA_COPIES), {}
    _write(folder / "dblp.nt.gz", "", DBLP_RDF, DBLP_RECORDS)
    return "dblp", {"dump": str(folder / "dblp.nt.gz"), "everything": True}


def _measure(source, options, home):
    tally = Tally()
    parsing, _ = timed(lambda: sum(map(len, open_sources(source, **options)[0].batches(tally))))
    os.environ["KGX_HOME"] = str(home)
    with Database(LocalServer.default()) as db, ExitStack() as ending:
        ending.callback(db.server.stop)
        loading, summary = timed(lambda: db.load(source, bulk="always", **options))
        store = sum(file.stat().st_size for file in (db.server.home / "data/databases/neo4j").rglob("*"))
        nodes, links, projection, training, epoch = json.loads(run_measured("-m", "benchmarks.sizing")[2])
    return {
        "Triples read": (tally.read, "count"),
        "Stored": (summary.stored, "count"),
        "Nodes": (nodes, "count"),
        "Relationships": (links, "count"),
        "Parsing": (parsing, "seconds"),
        "Whole load": (loading, "seconds"),
        "Store on disk": (store, "bytes"),
        "Memory to project": (projection, "bytes"),
        "Memory to train": (training, "bytes"),
        "An epoch": (epoch, "seconds"),
    }


@slow_benchmark
def whole_dumps(*names):
    for name in names or WHOLE:
        with tempfile.TemporaryDirectory() as folder:
            figures = _measure(*_sample(name, Path(folder)), Path(folder, "home"))
        for kind, factor in (("measured", 1), ("extrapolated", WHOLE[name] / figures["Triples read"][0])):
            cells = {title: _shown(value * factor, unit) for title, (value, unit) in figures.items()}
            yield {"Data": f"{name}, {kind}"} | cells


def _peak():
    """This process's own, from Linux. `getrusage` would count the peak of the process that started it."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _project_and_train():
    """Peaks count from the end of a tiny run, so that the libraries' own memory is not multiplied."""
    options = {"epochs": 1, "holdout": 0, "device": "cpu"}
    with Database(LocalServer.default()) as db:
        kgx.train("transe", kgx.read_graph(Path(kgx.__file__).parent / "workflows/films.ttl"), **options)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to what is in use now.
        before = _peak()
        graph = db.graph()
    projection = _peak() - before
    seconds = kgx.train("transe", graph, **options).summary["train_seconds"]
    return graph.node_count, graph.relationship_count, projection, _peak() - before, seconds


if __name__ == "__main__":
    print(json.dumps(_project_and_train()))
