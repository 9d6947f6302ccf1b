"""Graph neural networks: their quality on test data beside baselines, and their memory on a large graph."""

import sys

import numpy as np
import polars as pl

import kgx
from benchmarks import gnn_data
from benchmarks.gnn_data import CORA, IMDB
from benchmarks.harness import DATA, Figure, goal, run_measured, slow_benchmark
from kgx.core.graph import Graph
from kgx.core.properties import Properties

MEASURES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "roc_auc": "ROC-AUC", "mrr": "MRR"}


def _figure(value):
    return f"{value:.3f}".removeprefix("0")


def _row(title, summaries, measure, target=None, published=None):
    scores, baselines = ([each[part][measure] for each in summaries] for part in ("metrics", "baseline"))
    mean = np.mean(scores)
    return {
        "Model and data": title,
        MEASURES[measure]: _figure(mean) + f" ± {_figure(np.std(scores))}" * (len(scores) > 1),
        "Baseline": _figure(np.mean(baselines)),
        "Target": goal(f"{target:g}".removeprefix("0"), mean >= target) if target else "",
        "Published": _figure(published) if published else "",
        "Runs": str(len(scores)),
    }


def _runs(name, graph, options, seeds):
    options = options if name == "dominant" else options | {"refit": False}
    return [kgx.train(name, graph, seed=seed, **options).summary for seed in range(seeds)]


@slow_benchmark
def cora(*names):
    wanted = {
        "gcn": (0.81, 0.815),
        "gat": (0.825, 0.83),
        "appnp": (0.83, 0.837),
        "graphsage": (),
        "gatv2": (),
    }
    for name in names or wanted:
        runs = _runs(name, gnn_data.cora(), CORA, 10 if wanted[name] else 3)
        yield _row(f"`{name}`, Cora", runs, "accuracy", *wanted[name])


@slow_benchmark
def rdf(*names):
    wanted = {"aifb": ("AIFB", 0.95, 0.958), "mutag-rdf": ("MUTAG", 0.73, 0.732)}
    for name in names or wanted:
        title, *figures = wanted[name]
        yield _row(f"`rgcn`, {title}", _runs("rgcn", *gnn_data.rdf_classes(name), 10), "accuracy", *figures)
        runs = _runs("rgcn", *gnn_data.rdf_terms(name), 10)
        yield _row(f"`rgcn`, {title} with literals as nodes", runs, "accuracy", *figures)


@slow_benchmark
def imdb():
    # HAN sees no people, so their features change nothing for it.
    han = _runs("han", gnn_data.imdb_hmsg(), IMDB, 10)
    yield _row("`han`, IMDb", han, "macro_f1")
    for title, graph in (("IMDb", gnn_data.imdb_hmsg()), ("IMDb realigned", gnn_data.imdb_realigned())):
        runs = _runs("hmsg", graph, IMDB, len(han))
        gains = [
            ours["metrics"]["macro_f1"] - theirs["metrics"]["macro_f1"]
            for ours, theirs in zip(runs, han, strict=True)
        ]
        row = _row(f"`hmsg`, {title}", runs, "macro_f1", 0.61)
        row["Target"] += "; " + goal("above `han`", np.mean(gains) > 0)
        error = np.std(gains, ddof=1) / len(gains) ** 0.5
        yield row | {"Gain over `han`, ± standard error": f"{np.mean(gains):+.3f} ± {error:.3f}"}


@slow_benchmark
def whole_graphs():
    for pooling in ("mean", "diffpool"):
        options = {"target": "kind", "task": "graph", "graph_by": "graph", "pooling": pooling}
        yield _row(
            f"`gcn`, {pooling}, MUTAG molecules", _runs("gcn", gnn_data.tu("mutag"), options, 5), "accuracy"
        )


@slow_benchmark
def without_target():
    options = {"features": ["words"]}
    yield _row("`gcn`, Cora's links", _runs("gcn", gnn_data.cora(), options, 2), "roc_auc")
    yield _row("`hmsg`, IMDb's links", _runs("hmsg", gnn_data.imdb_hmsg(), options, 1), "roc_auc")


@slow_benchmark
def anomalies(*names):
    options = {"target": "outlier"}
    afresh = {"Cora": (gnn_data.cora(), 3), "IMDb realigned": (gnn_data.imdb_realigned(), 1)}
    for name in names or ("dominant", "vgae"):
        wanted = (0.83, 0.827) if name == "dominant" else ()
        yield _row(
            f"`{name}`, inj_cora", _runs(name, gnn_data.pygod("inj_cora"), options, 3), "roc_auc", *wanted
        )
        for title, (graph, seeds) in afresh.items():
            runs = [_runs(name, gnn_data.injected(graph, seed), options, 1)[0] for seed in range(seeds)]
            yield _row(f"`{name}`, {title}, injected afresh", runs, "roc_auc")
        for data in ("books", "disney"):
            runs = _runs(name, gnn_data.pygod(data), options, 3)
            yield _row(f"`{name}`, {data.title()}, real anomalies", runs, "roc_auc")


@slow_benchmark
def links(*presets):
    graph, targets = kgx.read_graph(DATA / "fb15k-237"), {"default": 0.28, "best": 0.32}
    for preset in presets or targets:
        runs = _runs("rgcn", graph, {"preset": preset}, 1)
        row = _row(f"`rgcn`, FB15k-237, {preset}", runs, "mrr", targets[preset], 0.248)
        yield row | {"Hits@10": _figure(runs[0]["metrics"]["hits_at_10"])}


@slow_benchmark
def scale(*jobs):
    titles = {"graphsage": "`graphsage`, a target", "rgcn": "`rgcn`, a target", "rgcn-links": "`rgcn`, links"}
    for job in jobs or titles:
        _, peak, _ = run_measured("-m", "benchmarks.gnn_quality", job)
        yield Figure(f"{titles[job]}, 2M triples", f"{peak:.1f} GB", goal("under 6 GB", peak < 6))


def _train_large(job, nodes=400_000, triples=2_000_000):
    random = np.random.default_rng(0)
    heads, tails = random.integers(nodes, size=triples), (nodes * random.random(triples) ** 3).astype(int)
    topics = np.arange(nodes) % 5
    signal = (np.eye(32)[topics] + random.normal(0, 0.5, (nodes, 32))).astype(np.float32)
    graph = Graph.build(
        pl.DataFrame({"key": np.arange(nodes)}).cast(pl.String),
        heads,
        tails,
        random.integers(50, size=triples),
        [f"type{number}" for number in range(50)],
        node_properties=Properties.from_table(pl.DataFrame({"topic": topics, "signal": signal})),
    )
    options = {} if job == "rgcn-links" else {"target": "topic"}
    print(kgx.train(job.removesuffix("-links"), graph, epochs=1, refit=False, **options).metrics)


if __name__ == "__main__":
    _train_large(sys.argv[1])
