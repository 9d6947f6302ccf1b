"""Times every algorithm on a small, a middling and a large graph, and writes the table to a file.

The algorithms of one graph run one after another in a child process, which is replaced whenever one of them
passes its time cap. Each starts from the bare graph, so its time includes the matrix or the igraph that it
needs.
"""

import multiprocessing
import os
import time
from dataclasses import replace

import numpy as np
import polars as pl

import kgx
from benchmarks.graphs import generated, read_pairs
from benchmarks.harness import PEERS, Figure, slow_benchmark
from kgx.core.options import options_of
from kgx.core.properties import Properties

GRAPHS = {
    "ca-grqc": lambda: read_pairs("ca-grqc", simple=True),
    "slashdot": lambda: read_pairs("slashdot"),
    "10M relationships": lambda: generated(1_000_000, 10_000_000),
}
CAP_SECONDS = float(os.environ.get("KGX_BENCHMARK_CAP", 60))
TABLE = PEERS / "every_algorithm.md"
DIM = 32
VARIANTS = [
    ("betweenness", {"samples": 64}),
    ("closeness", {"samples": 64}),
    ("influence", {"method": "celf"}),
    ("influence", {"model": "linear-threshold"}),
    ("jaccard", {"max_degree": 1000}),
    ("katz-similarity", {"rank": 16}),
    ("personalised-pagerank", {"method": "worklist"}),
]
JOBS = sorted([*((name, {}) for name in kgx.ALGORITHMS), *VARIANTS], key=lambda job: job[0])


def _with_properties(graph):
    random = np.random.default_rng(0)
    groups = random.integers(20, size=graph.node_count)
    vectors = random.standard_normal((20, DIM), np.float32)[groups] + random.standard_normal(
        (len(groups), DIM), np.float32
    )
    return replace(
        graph,
        node_properties=Properties.from_table(pl.DataFrame({"embedding": vectors, "community": groups})),
    )


def _run(graph, name, options):
    function = kgx.ALGORITHMS[name]
    # Those that keep the closest nodes take seeds too, but are timed on all nodes.
    if "seeds" in options_of(function) and "k" not in options_of(function):
        options = options | {"seeds": graph.keys.gather(np.argsort(-graph.degrees)[:10])}
    bare = replace(graph)
    started = time.perf_counter()
    try:
        function(bare, **options)
    except kgx.KgxError as error:
        return f"refused in {time.perf_counter() - started:.1f} s: {str(error).split('. ')[0]}"
    return f"{time.perf_counter() - started:.2f} s"


def _serve(graph_name, jobs, pipe):
    os.environ["KGX_QUIET"] = "1"
    graph, small = _with_properties(GRAPHS[graph_name]()), _with_properties(generated(60, 200))
    for job in jobs:
        # Imports and compiles.
        _run(small, *job)
        pipe.send("started")
        pipe.send(_run(graph, *job))


def _outcomes(graph_name):
    context, outcomes = multiprocessing.get_context("spawn"), []
    while len(outcomes) < len(JOBS):
        ours, theirs = context.Pipe()
        child = context.Process(target=_serve, args=(graph_name, JOBS[len(outcomes) :], theirs))
        child.start()
        theirs.close()
        try:
            while len(outcomes) < len(JOBS):
                ours.recv()
                if not ours.poll(CAP_SECONDS):
                    outcomes.append(f"over {CAP_SECONDS:.0f} s")
                    break
                outcomes.append(ours.recv())
        finally:
            child.kill()
            child.join()
    return outcomes


@slow_benchmark
def every_algorithm():
    columns = {name: _outcomes(name) for name in GRAPHS}
    lines = [f"| Algorithm | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    for (name, options), *outcomes in zip(JOBS, *columns.values(), strict=True):
        job = " ".join(
            [name, *(f"--{option.replace('_', '-')} {value}" for option, value in options.items())]
        )
        lines.append(f"| {job} | {' | '.join(outcomes)} |")
        yield Figure(
            job, "; ".join(f"{graph}: {outcome}" for graph, outcome in zip(columns, outcomes, strict=True))
        )
    TABLE.parent.mkdir(exist_ok=True)
    TABLE.write_text("\n".join(lines) + "\n")
