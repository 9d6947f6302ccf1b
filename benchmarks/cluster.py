"""What a cluster costs. Its two nodes share this machine's cores, so it can only be slower than threads."""

import json
import subprocess
from contextlib import ExitStack

import numpy as np

import kgx
from benchmarks.graphs import read_pairs
from benchmarks.harness import DATA, goal, slow_benchmark, timed
from benchmarks.loading import LINKS, copies
from benchmarks.two_nodes import isolated, two_nodes
from kgx.core.parallel import map_pieces
from kgx.sources.open import open_sources
from kgx.sources.triples import Tally


def _jobs():
    """Each gives something that must be the same on a cluster."""
    from kgx.models.kge.ranking import Exam
    from kgx.models.kge.splits import facts_of

    slashdot, nethept, dump = read_pairs("slashdot"), read_pairs("nethept"), copies("links", LINKS, 2)
    seeds = slashdot.keys.gather(np.argsort(-np.bincount(slashdot.sources), kind="stable")[:50])
    freebase = kgx.read_graph(DATA / "fb15k-237")
    split, embedding = facts_of(freebase), kgx.train("transe", freebase, epochs=1, holdout=0).embedding
    exam = Exam(split.test, split.triples, embedding.size)
    return {
        "Parse 1.4M triples": lambda: [each.row(-1) for each in open_sources(dump)[0].batches(Tally())],
        "Independent cascade, slashdot, 5,000 runs": lambda: (
            kgx.independent_cascade(slashdot, seeds=seeds, runs=5000).summary
        ),
        "50 most influential nodes, slashdot": lambda: kgx.influence(slashdot, k=50).to_dict(),
        "Betweenness from 500 nodes, slashdot": lambda: kgx.betweenness(slashdot, samples=500).to_dict(),
        "node2vec, nethept, 4 walks": lambda: kgx.train(
            "node2vec", nethept, q=2, walks=4
        ).embeddings.matrix.tobytes(),
        "Evaluate transe, FB15k-237": lambda: exam.ranks(embedding).tobytes(),
    }


def _row(job, alone, spread, result="", target=""):
    alone = "" if alone is None else f"{alone:.2f} s"
    return {
        "Job": job,
        "Two threads": alone,
        "Two nodes": f"{spread:.2f} s",
        "Result": result,
        "Target": target,
    }


def _within_a_hundredth(alone, spread):
    return goal("within 0.01", abs(spread - alone) <= 0.01)


def _overhead(address):
    jobs, codex = _jobs(), kgx.read_graph(DATA / "codex-s")
    local = {job: timed(work, warm=True) for job, work in jobs.items()}
    alone = kgx.train("rotate", codex, device="cpu", refit=False).summary

    def connect():
        connection.enter_context(kgx.cluster(address))
        return list(map_pieces("nothing", abs, range(2)))

    with ExitStack() as connection:
        yield _row("Connect, and run a first piece", None, timed(connect)[0])
        for job, work in jobs.items():
            seconds, result = timed(work, warm=True)
            same = result == local[job][1]
            yield _row(job, local[job][0], seconds, "the same" if same else "differs", goal("the same", same))
        spread = kgx.train("rotate", codex, device="cpu", refit=False).summary
    scores = [each["metrics"]["mrr"] for each in (alone, spread)]
    yield _row(
        "Train rotate, CoDEx-S, with the start of Ray Train",
        alone["train_seconds"],
        spread["train_seconds"],
        "MRR {1:.3f} against {0:.3f}".format(*scores),
        _within_a_hundredth(*scores),
    )


@slow_benchmark
def overhead():
    with subprocess.Popen(isolated("-m", "benchmarks.cluster"), stdout=subprocess.PIPE, text=True) as process:
        yield from (json.loads(line) for line in process.stdout if line.startswith("{"))
    if process.returncode:
        raise RuntimeError("The run on two nodes failed.")


if __name__ == "__main__":
    with two_nodes() as nodes:
        for row in _overhead(nodes.address):
            print(json.dumps(row), flush=True)
