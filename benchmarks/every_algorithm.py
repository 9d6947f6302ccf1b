"""Times every algorithm on a small, a middling and a large graph.

They run one after another on one thread of a child process, which is replaced whenever one passes the cap on its
CPU time. Each starts from the bare graph, so its time includes the matrix or the igraph that it needs.
"""

import gc
import multiprocessing
import os
import re
import time
from dataclasses import replace

import numpy as np
import polars as pl
import psutil

import kgx
from benchmarks.graphs import generated, read_pairs
from benchmarks.harness import goal, slow_benchmark
from kgx.algorithms import limits
from kgx.core.options import options_of
from kgx.core.properties import Properties

GRAPHS = {
    "ca-GrQc": lambda: read_pairs("ca-grqc", simple=True),
    "Slashdot": lambda: read_pairs("slashdot"),
    "10M relationships": lambda: generated(1_000_000, 10_000_000),
}
CAP_SECONDS = float(os.environ.get("KGX_BENCHMARK_CAP", 150))
ONE_THREAD = ("KGX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
DIM = 32
VARIANTS = [
    ("betweenness", {"samples": 16}),
    ("closeness", {"samples": 64}),
    ("influence", {"method": "celf"}),
    ("influence", {"model": "linear-threshold"}),
    ("jaccard", {"max_degree": 1000}),
    ("katz-similarity", {"rank": 16}),
    ("personalised-pagerank", {"method": "worklist"}),
]
JOBS = sorted([*((name, {}) for name in kgx.ALGORITHMS), *VARIANTS], key=lambda job: job[0])


class AnnouncedError(Exception):
    """Stops an algorithm that has said that it will take minutes."""


def _stop(message):
    raise AnnouncedError(message)


def _with_properties(graph):
    random = np.random.default_rng(0)
    groups = random.integers(20, size=graph.node_count)
    vectors = random.standard_normal((len(groups), DIM), np.float32)
    vectors += random.standard_normal((20, DIM), np.float32)[groups]
    table = pl.DataFrame({"embedding": vectors, "community": groups})
    return replace(graph, node_properties=Properties.from_table(table))


def _run(graph, name, options):
    function = kgx.ALGORITHMS[name]
    # Those that keep the closest nodes take seeds too, but are timed on all nodes.
    if "seeds" in options_of(function) and "k" not in options_of(function):
        options = options | {"seeds": graph.keys.gather(np.argsort(-graph.degrees)[:10])}
    started = time.process_time()
    try:
        function(replace(graph), **options)
    except (kgx.KgxError, AnnouncedError) as error:
        estimate = re.search(r"take about (\S+ \w+)", str(error))
        verb = "refuses" if isinstance(error, kgx.KgxError) else "announces"
        return f"{verb}: {estimate[1] if estimate else str(error).split('. ')[0]}"
    seconds = time.process_time() - started
    if seconds < 0.01:
        return "under 0.01 s"
    return f"{seconds:.2g} s" if seconds < 9.95 else f"{seconds:.0f} s"


def _serve(pipe):
    limits.warn = _stop
    graphs = {name: _with_properties(make()) for name, make in GRAPHS.items()}
    while True:
        graph_name, job = pipe.recv()
        # Imports and compiles.
        _run(_with_properties(generated(60, 200)), *job)
        gc.collect()
        pipe.send("started")
        pipe.send(_run(graphs[graph_name], *job))


class Runner:
    """The child process, which starts on need."""

    def __init__(self):
        self._child = None

    def measure(self, graph_name, job):
        """The outcome, and the most memory that the process held meanwhile, in GB."""
        if self._child is None:
            self._pipe, theirs = multiprocessing.Pipe()
            self._child = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,))
            self._child.start()
            theirs.close()
        self._pipe.send((graph_name, job))
        self._pipe.recv()
        process = psutil.Process(self._child.pid)
        deadline, peak = sum(process.cpu_times()[:2]) + CAP_SECONDS, 0
        while True:
            peak = max(peak, process.memory_info().rss / 1e9)
            if self._pipe.poll(0.05):
                return self._pipe.recv(), peak
            if sum(process.cpu_times()[:2]) > deadline:
                self.stop()
                return f"over {CAP_SECONDS:.0f} s", peak

    def stop(self):
        if self._child:
            self._child.kill()
            self._child.join()
        self._child = None


@slow_benchmark
def times(*names):
    """Words choose algorithms by name."""
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    runner = Runner()
    try:
        for name, options in (job for job in JOBS if not names or job[0] in names):
            flags = "".join(f" --{option.replace('_', '-')} {value}" for option, value in options.items())
            row = {"Algorithm": f"`{name}{flags}`"}
            for graph_name in GRAPHS:
                row[graph_name], peak = runner.measure(graph_name, (name, options))
            yield row | {"Memory at 10M": f"{peak:.1f} GB", "Target": goal("2 GB", peak < 2)}
    finally:
        runner.stop()
