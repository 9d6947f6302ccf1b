"""node2vec and Weighted Triple2Vec against PecanPy with gensim, and the table of the Weighted Triple2Vec paper."""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array, eye_array

import kgx
from benchmarks.harness import (
    DATA,
    PEERS,
    Comparison,
    Figure,
    benchmark,
    goal,
    run_measured,
    slow_benchmark,
    timed,
)
from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.walks.skipgram import SkipGram, skipgram
from kgx.algorithms.walks.triple_graph import TripleGraph
from kgx.algorithms.walks.triple_steps import cosine_steps
from kgx.algorithms.walks.walker import Walker
from kgx.core.parallel import thread_count
from kgx.core.results import Vectors
from kgx.models.walks.neighbourliness import neighbourliness, train_network

PEER_PACKAGES = ["pecanpy==2.0.9", "gensim==4.4.0", "numpy<2"]
SPLITS = ("subjects", "triples")
TARGETS = {"dblp": (0.88, 0.95), "dbpedia": (0.96, 0.98), "imdb": (0.62, 0.94)}
METHODS = {
    "Unweighted": ("triple2vec", {"unweighted": True}),
    "Triple2Vec": ("triple2vec", {}),
    "The paper's variant": ("weighted-triple2vec", {"variant": "paper"}),
    "The default": ("weighted-triple2vec", {}),
}


def columns(name, separator="\t"):
    return pl.read_csv(
        DATA / name, separator=separator, has_header=False, quote_char=None, infer_schema=False
    )


def triple_classes(name):
    graph = kgx.Graph.from_triples(columns(f"triple-classes/{name}.tsv.gz"))
    return graph, columns(f"triple-classes/{name}-classes.tsv.gz")[1:]


def peer_python():
    folder = PEERS / "pecanpy"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *PEER_PACKAGES], check=True)
        (folder / "ready").touch()
    return folder / "bin" / "python"


def pecanpy(adjacency, mode, walks, length, p=1, q=1):
    """The peer's seconds and vectors."""
    settings = {"mode": mode, "p": p, "q": q, "walks": walks, "length": length, "workers": thread_count()}
    with tempfile.TemporaryDirectory() as folder:
        graph, vectors = Path(folder, "graph.npz"), Path(folder, "vectors.npy")
        np.savez(graph, indptr=adjacency.indptr, indices=adjacency.indices, data=adjacency.data)
        script = Path(__file__).with_name("pecanpy_peer.py")
        # -P keeps this folder's modules from hiding the peer's own.
        output = subprocess.check_output([peer_python(), "-P", script, graph, vectors, json.dumps(settings)])
        return float(output.split()[-1]), np.load(vectors)


def accuracy(vectors, classes, **options):
    return kgx.evaluate(vectors, classes=classes, classifiers="svm", **options).metrics["accuracy"]


@benchmark
def node2vec():
    """The paper's walks: 10 of length 80 from each node. The peer runs in its fastest mode for each p and q."""
    email = (
        "email-eu-core/email-Eu-core.txt.gz",
        "email-eu-core/email-Eu-core-department-labels.txt.gz",
        " ",
    )
    cora = ("cora/edges.tsv.gz", "cora/nodes.tsv.gz", "\t")
    for (edges, labels, separator), mode, p, q in [
        (email, "PreCompFirstOrder", 1, 1),
        (cora, "PreComp", 0.5, 2),
    ]:
        graph = kgx.Graph.from_pairs(columns(edges, separator).rows(), directed=False)
        classes = columns(labels, separator)
        peer_seconds, matrix = pecanpy(graph.adjacency, mode, 10, 80, p, q)
        peer_accuracy = accuracy(Vectors(graph, matrix), classes)
        for fast in (True, False):
            options = {"p": p, "q": q, "fast": fast}
            seconds, model = timed(lambda: kgx.train("node2vec", graph, **options), warm=True)  # noqa: B023
            job = f"node2vec, {edges.partition('/')[0]}, p={p}, q={q}, {'--fast' if fast else 'repeatable'}"
            quality = f"SVM accuracy {accuracy(model, classes):.3f} against {peer_accuracy:.3f}"
            yield Comparison(job, "PecanPy, gensim", seconds, peer_seconds, 8 if fast else None, quality)


def built_triple_graph(graph, epochs):
    """The paper's weighted triple graph, by a GCN in torch on the built sparse matrix."""
    import torch

    size = graph.relationship_count
    ends = np.tile(np.arange(size), 2), np.concatenate([graph.sources, graph.targets])
    incidence = csr_array((np.ones(2 * size, np.float32), ends))
    looped = (incidence @ incidence.T).sign()
    adjacency = looped - eye_array(size, dtype=np.float32)
    counts = adjacency @ np.eye(len(graph.type_names), dtype=np.float32)[graph.types]
    features = torch.from_numpy(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    roots = diags_array(looped.sum(axis=1) ** -0.5)
    scaled = (roots @ looped @ roots).tocsr()
    matrix = torch.sparse_csr_tensor(
        scaled.indptr.astype(np.int32), scaled.indices.astype(np.int32), scaled.data
    )

    class Propagate(torch.autograd.Function):
        """The matrix is symmetric, which spares torch's slow transposed product."""

        forward = backward = staticmethod(lambda _, values: matrix @ values)

    sizes = [features.shape[1], 16, 16, 16, features.shape[1]]
    layers = torch.nn.ModuleList(torch.nn.Linear(*shape) for shape in pairwise(sizes))
    # kgx's start. From torch's smaller one the GCN learns more slowly, and the weights would differ.
    for layer in layers:
        torch.nn.init.normal_(layer.weight, std=(2 / 16) ** 0.5)
        torch.nn.init.zeros_(layer.bias)

    def scores(training):
        values = features
        for layer in layers[:-1]:
            values = torch.nn.functional.dropout(layer(Propagate.apply(values)).relu(), 0.5, training)
        return layers[-1](Propagate.apply(values))

    optimiser = torch.optim.Adam(layers.parameters(), 0.02)
    rows, truth = torch.randperm(size)[size // 4 :], torch.from_numpy(graph.types).long()
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores(True)[rows], truth[rows]).backward()
        optimiser.step()
    vectors = unit_rows(scores(False).softmax(1).detach().numpy())
    heads = np.repeat(np.arange(size), np.diff(adjacency.indptr))
    adjacency.data = np.einsum(
        "ij,ij->i", vectors.take(heads, axis=0), vectors.take(adjacency.indices, axis=0)
    )
    return adjacency


def against_the_built_graph(papers, walks, epochs):
    import torch

    torch.set_num_threads(thread_count())
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", "Sparse")
    graph, classes = triple_classes("dblp")
    kept = graph.node_rows(classes.to_series().sample(papers, seed=0))
    graph = graph.subgraph(relationships=np.isin(graph.sources, kept))
    built_triple_graph(graph.subgraph(relationships=graph.sources == kept[0]), 1)
    started = time.perf_counter()
    weights = built_triple_graph(graph, epochs)
    building = time.perf_counter() - started
    embedding, matrix = pecanpy(weights, "PreCompFirstOrder", walks, 100)

    kgx.train("weighted-triple2vec", graph, variant="paper", walks=1, walk_length=2, epochs=1)
    seconds, model = timed(
        lambda: kgx.train("weighted-triple2vec", graph, variant="paper", walks=walks, epochs=epochs)
    )
    peer_vectors = Vectors(graph, model.embeddings.matrix, rows=model.embeddings.rows, triples=matrix)
    ours, theirs = (accuracy(each, classes, sample=4000) for each in (model, peer_vectors))
    job = f"Weighted Triple2Vec, the paper's variant, {graph.relationship_count:,} triples, {walks} walks of 100"
    quality = f"SVM accuracy {ours:.3f} against {theirs:.3f}"
    return Comparison(job, "built graph, torch, PecanPy, gensim", seconds, building + embedding, 10, quality)


@benchmark
def weighted_triple2vec():
    yield against_the_built_graph(papers=1000, walks=5, epochs=50)


@slow_benchmark
def weighted_triple2vec_at_the_papers_size():
    yield against_the_built_graph(papers=3300, walks=10, epochs=100)


def table_rows(words, sample, **walking):
    """A row for each method that has one of the words in its name, or for all. The default's has its targets."""
    graphs = {name: triple_classes(name) for name in TARGETS}
    for method, (model_name, options) in METHODS.items():
        if words and not any(word in method for word in words):
            continue
        row, targets = {"Method": method}, {"Method": "Target for the default"}
        for name, (graph, classes) in graphs.items():
            model = kgx.train(model_name, graph, **options, **walking)
            found = np.array([accuracy(model, classes, split=split, sample=sample) for split in SPLITS])
            row[name] = "{:.3f} / {:.3f}".format(*found)
            targets[name] = goal("{} / {}".format(*TARGETS[name]), all(found >= TARGETS[name]))
        yield from [row, targets] if method == "The default" else [row]


@slow_benchmark
def papers_table_in_brief(*words):
    """Every method with the default's 4 walks of 40, and an SVM on 4,000 triples."""
    yield from table_rows(words, 4000, walks=4, walk_length=40)


@slow_benchmark
def papers_table(*words):
    """Every method at its own settings, and an SVM on 20,000 triples."""
    yield from table_rows(words, 20_000)


@slow_benchmark
def readings_of_the_paper():
    """The paper leaves open how long the GCN trains and which of its rows is the neighbourliness vector."""
    graph, classes = triple_classes("dblp")
    triples, random = TripleGraph.of(graph), np.random.default_rng(0)
    network, _ = train_network(triples, 200, random)
    logits = network.summaries() @ network.layers[-1][:-1] + network.layers[-1][-1]
    one_hot = np.eye(-(-triples.predicate_count // 16) * 16, dtype=np.float32)[graph.types]
    readings = {
        "Softmax rows after 20 epochs": neighbourliness(train_network(triples, 20, random)[0], 512, random),
        "Rows before the softmax": np.pad(logits, ((0, 0), (0, -logits.shape[1] % 16))),
        "The input features, with no GCN": triples.neighbour_mean(one_hot),
    }
    for reading, rows in readings.items():
        walker = Walker(cosine_steps(triples, unit_rows(rows)), 4, 40)
        matrix = skipgram(walker, 10, SkipGram(learning_rate=0.08), random)
        vectors = Vectors(graph, np.zeros((graph.node_count, 1)), triples=matrix)
        yield {"Reading": reading, "dblp, by subject": f"{accuracy(vectors, classes, sample=4000):.3f}"}


def train_on_a_million_triples():
    random, size = np.random.default_rng(0), 1_000_000
    heads, tails = random.integers(200_000, size=size), (300_000 ** random.random(size)).astype(int)
    tails[:100_000] = 0
    relations = (1000 ** random.random(size)).astype(int)
    graph = kgx.Graph.from_triples(pl.DataFrame({"head": heads, "relation": relations, "tail": tails}))
    assert np.isfinite(kgx.train("weighted-triple2vec", graph).embeddings.triples).all()


@slow_benchmark
def million_triples():
    _, peak, _ = run_measured("-c", "import benchmarks.walks as walks; walks.train_on_a_million_triples()")
    job = "Weighted Triple2Vec, 1M generated triples, 999 predicates, a hub of 100,000"
    yield Figure(job, f"{peak:.1f} GB", goal("under 4 GB", peak < 4))
