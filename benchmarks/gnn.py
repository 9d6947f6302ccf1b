"""Graph neural networks: their speed beside PyG's examples, their quality beside baselines, and their memory.

In a race, kgx's time is a whole run with its defaults: features, training, early stopping and predictions. The
peer's runs only until it first reaches kgx's validation accuracy or, failing that, to its last epoch or for 30
seconds, when the ratio is a lower bound.
"""

import sys
import time

import numpy as np
import polars as pl
import torch

import kgx
from benchmarks import gnn_data
from benchmarks.harness import DATA, Comparison, Figure, benchmark, run_measured, slow_benchmark, timed
from kgx.core.graph import TEST, TRAIN, VALID, Graph
from kgx.core.properties import Properties
from kgx.models.gnn.examples import Task
from kgx.models.gnn.features import Features
from kgx.models.gnn.problem import pose
from kgx.models.gnn.targets import Target
from kgx.models.kge.ranking import Exam
from kgx.models.kge.splits import facts_of
from kgx.models.kge.triples import Size

CORA = {"target": "topic", "split": "split"}
IMDB = {"target": "genre", "train_share": 0.2}
SEEDS = 10
PEER_SECONDS = 30


def _race(job, name, graph, options, peer_name, peer, target):
    """`peer(classes, train, nodes)` yields its predictions for `nodes`, which are those with a class."""
    seconds, model = timed(lambda: kgx.train(name, graph, refit=False, seed=0, **options), warm=True)
    goal = Target(**{key: value for key, value in options.items() if key != "exclude_features"})
    problem = pose(graph, goal, Task(), Features(), 0)
    known = problem.truth.known
    nodes, parts, classes = (
        problem.examples.nodes[known],
        problem.parts[known],
        problem.truth.of(known).argmax(axis=1),
    )
    # With --test-nodes, kgx ends by fitting its validation examples too, so both sides are held to the test.
    train, valid = (parts != TEST, parts == TEST) if goal.test_nodes else (parts == TRAIN, parts == VALID)
    found = model.predictions.to_dict()
    right = (
        np.array([found[key] for key in graph.keys.gather(nodes)]) == np.array(problem.truth.classes)[classes]
    )

    torch.manual_seed(0)
    arguments = torch.as_tensor(classes), torch.as_tensor(train), nodes
    next(peer(*arguments))
    epochs, best = peer(*arguments), (0.0, 0.0)
    started = time.perf_counter()
    for predicted in epochs:
        hits = predicted.numpy() == classes
        if hits[valid].mean() > best[0]:
            best = hits[valid].mean(), hits[parts == TEST].mean()
        if best[0] >= right[valid].mean() or time.perf_counter() - started > PEER_SECONDS:
            break
    peer_seconds = time.perf_counter() - started
    quality = f"test accuracy {model.metrics['accuracy']:.3f}, peer {best[1]:.3f}"
    quality += "; the peer stopped short" * bool(best[0] < right[valid].mean())
    return Comparison(job, peer_name, seconds, peer_seconds, target, quality)


@benchmark
def cora():
    from benchmarks import gnn_peers

    for name in ("gcn", "graphsage", "gat"):

        def peer(classes, train, _, name=name):
            return gnn_peers.homogeneous(name, gnn_data.cora(), classes, train)

        yield _race(f"{name}, Cora", name, gnn_data.cora(), CORA, "PyG's example", peer, 2)


@benchmark
def hmsg():
    from benchmarks import gnn_peers

    graph = gnn_data.imdb_hmsg()
    yield _race(
        "hmsg, IMDb",
        "hmsg",
        graph,
        IMDB,
        "PyG HANConv",
        lambda classes, train, _: gnn_peers.han(graph, classes, train),
        2,
    )


@benchmark
def rgcn_classes():
    from benchmarks import gnn_peers

    for name in ("aifb", "mutag-rdf"):
        graph, options = gnn_data.rdf_classes(name)

        def peer(*arguments, graph=graph):
            return gnn_peers.rgcn_classes(graph, *arguments)

        yield _race(f"rgcn, {name}", "rgcn", graph, options, "PyG FastRGCNConv", peer, 5)


@benchmark
def rgcn_links():
    """The peer trains until it has kgx's validation MRR or its time is up, when the ratio is a lower bound."""
    from benchmarks import gnn_peers

    graph = kgx.read_graph(DATA / "codex-s")
    kgx.train("rgcn", graph, epochs=1, refit=False)
    summary = kgx.train("rgcn", graph, epochs=2, refit=False).summary
    split = facts_of(graph)
    exam, wanted = Exam(split.valid, split.triples, Size.of(graph)), summary["validation_mrr"]
    torch.manual_seed(0)
    epochs, peer_seconds, best = gnn_peers.rgcn_links(graph, 100, 10_000), 0.0, 0.0
    next(epochs)
    while best < wanted and peer_seconds < PEER_SECONDS:
        seconds, embedding = timed(lambda: [next(epochs) for _ in range(5)][-1])
        peer_seconds, best = peer_seconds + seconds, max(best, float(np.mean(1 / exam.ranks(embedding()))))
    quality = f"validation MRR {wanted:.3f}, peer {best:.3f}" + " when its time was up" * (best < wanted)
    yield Comparison(
        "rgcn links, CoDEx-S", "PyG RGCNConv", summary["train_seconds"], peer_seconds, 5, quality
    )


def _quality(title, name, graph, options, measure, target="", seeds=SEEDS):
    options = options if name == "dominant" else options | {"refit": False}
    summaries = [kgx.train(name, graph, seed=seed, **options).summary for seed in range(seeds)]
    scores, baselines = ([each[part][measure] for each in summaries] for part in ("metrics", "baseline"))
    value = f"{measure} {np.mean(scores):.3f} ± {np.std(scores):.3f}, baseline {np.mean(baselines):.3f}, {seeds} seeds"
    return Figure(f"{name}, {title}", value, target)


@slow_benchmark
def node_quality():
    for name, target in (("aifb", ".95"), ("mutag-rdf", ".73")):
        yield _quality(name, "rgcn", *gnn_data.rdf_classes(name), "accuracy", target)
    for name, target in (("gcn", ".81"), ("gat", ".825"), ("appnp", ".83"), ("graphsage", ""), ("gatv2", "")):
        yield _quality("Cora", name, gnn_data.cora(), CORA, "accuracy", target, SEEDS if target else 3)
    for name, target in (("hmsg", ".61, above han"), ("han", "")):
        yield _quality("IMDb", name, gnn_data.imdb_hmsg(), IMDB, "macro_f1", target, 3)


@slow_benchmark
def other_quality():
    for data in ("inj_cora", "books", "disney"):
        for name in ("dominant", "vgae"):
            target = ".83" * ((name, data) == ("dominant", "inj_cora"))
            yield _quality(
                data,
                name,
                gnn_data.pygod(data),
                {"target": "outlier"},
                "roc_auc",
                target,
                2 + (name == "dominant"),
            )
    for pooling in ("mean", "diffpool"):
        options = {"target": "kind", "task": "graph", "graph_by": "graph", "pooling": pooling}
        yield _quality(
            f"MUTAG molecules, {pooling}", "gcn", gnn_data.tu("mutag"), options, "accuracy", seeds=5
        )
    yield _quality("Cora's links", "gcn", gnn_data.cora(), {"features": ["words"]}, "roc_auc", seeds=2)
    yield _quality("IMDb's links", "hmsg", gnn_data.imdb_hmsg(), {"features": ["words"]}, "roc_auc", seeds=1)


@slow_benchmark
def link_quality():
    graph = kgx.read_graph(DATA / "fb15k-237")
    for preset, target in (("default", ".28"), ("best", ".32")):
        yield _quality(f"FB15k-237, {preset}", "rgcn", graph, {"preset": preset}, "mrr", target, seeds=1)


@slow_benchmark
def scale():
    for job in ("graphsage", "rgcn", "rgcn-links"):
        seconds, peak, _ = run_measured("-m", "benchmarks.gnn", job)
        yield Figure(f"{job}, 2M triples, one epoch", f"{peak:.1f} GB, {seconds:.0f} s", "under 6 GB")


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
