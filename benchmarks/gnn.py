"""Graph neural networks beside PyG's examples: the time that each needs to reach the same score.

That score is the lower of the two sides' best, less a point, on validation data where the split has any. kgx's time
is a whole `train` with the fewest epochs that reach it, features and predictions included. The peer's is its epochs
alone. Times are means over the seeds, which the job's words name.
"""

import time
from functools import partial
from itertools import islice

import numpy as np
import torch

import kgx
from benchmarks import gnn_data
from benchmarks.gnn_data import CORA, IMDB
from benchmarks.harness import DATA, Comparison, benchmark, timed
from kgx.core.graph import TEST, TRAIN, VALID
from kgx.models.gnn.examples import Task
from kgx.models.gnn.features import Features
from kgx.models.gnn.problem import pose
from kgx.models.gnn.targets import Target
from kgx.models.kge.ranking import Exam
from kgx.models.kge.splits import facts_of
from kgx.models.kge.triples import Size

SEEDS = ("0", "1")
MARGIN = 0.01
LINK_SECONDS = 30


def _fewest_epochs(train, is_enough, most):
    """The seconds of the shortest run that is enough, and its model."""
    epochs = 2
    while True:
        seconds, model = timed(partial(train, epochs=epochs))
        if is_enough(model) or epochs == most:
            return seconds, model
        epochs = min(most, round(1.5 * epochs))


class _Known:
    """The nodes of a graph that have a class, as kgx splits them."""

    def __init__(self, graph, options, seed):
        goal = Target(**{name: value for name, value in options.items() if name != "exclude_features"})
        problem = pose(graph, goal, Task(), Features(), seed)
        known, parts = problem.truth.known, problem.parts[problem.truth.known]
        self.nodes, self.train = problem.examples.nodes[known], parts == TRAIN
        self.classes, self._names = problem.truth.of(known).argmax(axis=1), problem.truth.classes
        self._keys, self._judged = graph.keys.gather(self.nodes), parts == (VALID if VALID in parts else TEST)

    def accuracy(self, guesses):
        return np.mean((np.asarray(guesses) == self.classes)[self._judged])

    def accuracy_of(self, model):
        found = model.predictions.to_dict()
        return self.accuracy([self._names.index(found[key]) for key in self._keys])


def _peer_time(peer, graph, options, seed, wanted):
    """`peer(graph, classes, train, nodes)` yields its guesses for `nodes`. Gives its seconds, and what it reached."""
    known = _Known(graph, options, seed)
    arguments = graph, torch.as_tensor(known.classes), torch.as_tensor(known.train), known.nodes
    next(peer(*arguments))
    torch.manual_seed(seed)
    epochs, curve, started = peer(*arguments), [], time.perf_counter()
    for guesses in epochs:
        curve.append((time.perf_counter() - started, known.accuracy(guesses)))
        if curve[-1][1] >= wanted:
            break
    else:
        wanted = max(score for _, score in curve) - MARGIN
    return next(seconds for seconds, score in curve if score >= wanted), wanted


def _heat(name, ours, peer, theirs, seed):
    """kgx's seconds, the peer's, those of kgx's whole default run, and the accuracy that both reach."""
    graph, options = ours
    accuracy = _Known(graph, options, seed).accuracy_of
    train = partial(kgx.train, name, graph, refit=False, seed=seed, **options)
    train(epochs=1)
    whole, model = timed(train)
    peer_seconds, wanted = _peer_time(peer, *theirs, seed, accuracy(model) - MARGIN)
    seconds, model = _fewest_epochs(train, lambda each: accuracy(each) >= wanted, model.summary["epochs"])
    return seconds, peer_seconds, whole, wanted


def _race(title, name, ours, layer, peer, target, seeds, theirs=None):
    heats = [_heat(name, ours, peer, theirs or ours, int(seed)) for seed in seeds or SEEDS]
    seconds, peer_seconds, whole, reached = np.mean(heats, axis=0)
    quality = f"both reach accuracy {reached:.3f}; kgx's whole default run takes {whole:.2g} s"
    return Comparison(f"`{name}`, {title}", f"PyG {layer}", seconds, peer_seconds, target, quality)


@benchmark
def classes(*seeds):
    from benchmarks import gnn_peers

    for name, layer in (("gcn", "GCNConv"), ("graphsage", "SAGEConv"), ("gat", "GATConv")):
        yield _race(
            "Cora", name, (gnn_data.cora(), CORA), layer, partial(gnn_peers.homogeneous, name), 2, seeds
        )
    yield _race("IMDb", "hmsg", (gnn_data.imdb_hmsg(), IMDB), "HANConv", gnn_peers.han, 2, seeds)


@benchmark
def rdf(*seeds):
    """The peer always has literals as nodes. kgx has them so too, and as the properties that it usually reads."""
    from benchmarks.gnn_peers import rgcn_classes

    for title, name in (("AIFB", "aifb"), ("MUTAG", "mutag-rdf")):
        terms = gnn_data.rdf_terms(name)
        for form, ours in (("nodes", terms), ("properties", gnn_data.rdf_classes(name))):
            yield _race(
                f"{title}, literals as {form}", "rgcn", ours, "FastRGCNConv", rgcn_classes, 5, seeds, terms
            )


@benchmark
def links():
    """The score is the best validation MRR that the peer has when its time is up. Its evaluation is not timed."""
    from benchmarks import gnn_peers

    graph = kgx.read_graph(DATA / "codex-s")
    train = partial(kgx.train, "rgcn", graph, refit=False)
    train(epochs=1)
    split = facts_of(graph)
    exam = Exam(split.valid, split.triples, Size.of(graph))
    torch.manual_seed(0)
    epochs, spent, curve = gnn_peers.rgcn_links(graph, 100), 0.0, []
    next(epochs)
    while spent < LINK_SECONDS:
        seconds, (*_, embedding) = timed(lambda: list(islice(epochs, 10)))
        spent += seconds
        curve.append((spent, exam.mrr(embedding())))
    peer_seconds, wanted = max(curve, key=lambda point: point[1])
    _, model = _fewest_epochs(train, lambda each: each.summary["validation_mrr"] >= wanted, 30)
    quality = f"validation MRR {model.summary['validation_mrr']:.3f}, peer {wanted:.3f}"
    seconds = model.summary["train_seconds"]
    yield Comparison("`rgcn` links, CoDEx-S", "PyG RGCNConv", seconds, peer_seconds, 5, quality)
