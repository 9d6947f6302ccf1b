"""A vector for each triple: Triple2Vec and Weighted Triple2Vec. An entity's is the mean of its triples'."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, diags_array

from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.views import one_blas_thread, ratio
from kgx.algorithms.walks.simd import BLOCK, Matrix
from kgx.algorithms.walks.skipgram import SkipGram, skipgram
from kgx.algorithms.walks.triple_graph import NONE, TripleGraph
from kgx.algorithms.walks.triple_steps import balanced_steps, cosine_steps, predicate_steps, unweighted_steps
from kgx.algorithms.walks.walker import Length, Walker, Window
from kgx.core.graph import Graph, Indices
from kgx.core.options import DEFAULT_SEED, Count, Seed
from kgx.core.parallel import spans
from kgx.core.registry import model
from kgx.models.walks.eigen import leading_eigenpairs
from kgx.models.walks.neighbourliness import neighbourliness, train_network
from kgx.models.walks.nodes import Walking
from kgx.models.walks.vector_model import Training, VectorModel
from kgx.models.walks.vector_model import restore as restore

_PAPER = Walking(walks=10, walk_length=100)
_IMPROVED = Walking(walks=4, walk_length=40)
# A graph has many more triples than nodes to move into place, and at the usual rate short runs barely begin.
_LEARNING = SkipGram(learning_rate=0.08)
_PAPER_EPOCHS, _IMPROVED_EPOCHS = 200, 30
# Up to this many predicates, the paper's weights are exact.
_PAPER_COLUMNS = 512
# More of the subject classifies a little better still, but leaves its triples hard to tell apart.
_SUBJECT_WEIGHT = 2
_ROWS_AT_ONCE = 1 << 14


@model
def triple2vec(
    graph: Graph,
    *,
    unweighted: bool = False,
    walking: Walking = _PAPER,
    learning: SkipGram = _LEARNING,
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """Give each triple a vector, from walks over triples that share an entity (Fionda and Pirrò, 2020).

    A step weighs the cosine of the two predicates, by how often predicates join the same subject and object.
    Relationships' own weights are ignored.

    Args:
        unweighted: Make every step equally likely.
    """
    training, triples = Training(graph, seed), TripleGraph.of(graph)
    steps = unweighted_steps(triples) if unweighted else predicate_steps(triples, predicate_likeness(graph))
    walker = Walker(steps, walking.walks * walking.epochs, walking.walk_length)
    return _finish(training, triples, skipgram(walker, walking.window, learning, training.random))


@model
def weighted_triple2vec(
    graph: Graph,
    *,
    variant: Literal["improved", "paper"] = "improved",
    walks: Count | None = None,
    walk_length: Length | None = None,
    window: Window = 10,
    epochs: Count | None = None,
    learning: SkipGram = _LEARNING,
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """Give each triple a vector, from walks over triples whose steps a GCN weighs (Cho and Kim, 2021).

    The graph of triples is never built, so hubs cost nothing extra. Relationships' own weights are ignored.

    Args:
        variant: The paper's method exactly, or with hubs damped, softer weights, and the subject's other triples
            and predicates in each vector.
        walks: Walks from each triple. By default 4, or the paper's 10.
        walk_length: Triples in a walk. By default 40, or the paper's 100.
        window: The most steps between two triples that count as related.
        epochs: The most epochs of the GCN, which stops early. By default 30, or 200 for the paper's variant.
    """
    training, triples, paper = Training(graph, seed), TripleGraph.of(graph), variant == "paper"
    random, usual = training.random, _PAPER if paper else _IMPROVED
    with one_blas_thread():
        network, accuracy = train_network(
            triples, epochs or (_PAPER_EPOCHS if paper else _IMPROVED_EPOCHS), random
        )
        rows = neighbourliness(network, _PAPER_COLUMNS if paper else BLOCK, random)
        roles = None if paper else _roles(graph, learning.dim // 4, random)
    steps = cosine_steps(triples, rows) if paper else balanced_steps(triples, rows)
    walker = Walker(steps, walks or usual.walks, walk_length or usual.walk_length)
    if roles is None:
        vectors = skipgram(walker, window, learning, random)
    else:
        walked = skipgram(walker, window, replace(learning, dim=learning.dim - roles.shape[1]), random)
        vectors = _with_subjects(graph, walked, roles)
    return _finish(training, triples, vectors, predicate_accuracy=accuracy)


def predicate_likeness(graph: Graph) -> csr_array:
    """The cosines of the rows of a matrix that counts the subject-object pairs which two predicates share."""
    _, pairs = np.unique(
        graph.sources.astype(np.int64) * graph.node_count + graph.targets, return_inverse=True
    )
    uses = csr_array((np.ones(len(pairs)), (pairs, graph.types))).sign()
    rows = _unit_rows(uses.T @ uses)
    return csr_array(rows @ rows.T)


def _unit_rows(matrix: csr_array) -> csr_array:
    return diags_array(ratio(1, np.sqrt((matrix * matrix).sum(axis=1)), 0)) @ matrix


def _roles(graph: Graph, most_columns: int, random: np.random.Generator) -> Matrix:
    """The root of each predicate's share among a node's own triples, projected on the main directions."""
    shape = (graph.node_count, len(graph.type_names))
    counts = csr_array((np.ones(graph.relationship_count), (graph.sources, graph.types)), shape=shape)
    roots = _unit_rows(counts.sqrt()).astype(np.float32)
    _, directions = leading_eigenpairs(
        lambda block: roots.T @ (roots @ block), shape[1], most_columns, random
    )
    roles: Matrix = roots @ directions
    return roles


def _with_subjects(graph: Graph, walked: Matrix, roles: Matrix) -> Matrix:
    """Blend each triple's vector with the mean of its subject's, and append the subject's roles."""
    # What all vectors have in common would otherwise dominate their cosines.
    walked -= walked.mean(axis=0, dtype=np.float64).astype(np.float32) * (len(walked) > 1)
    pieces = [slice(*span) for span in spans(len(walked), _ROWS_AT_ONCE)]
    for piece in pieces:
        walked[piece] = unit_rows(walked[piece])
    subjects = unit_rows(_means(graph.sources[:, None], graph.node_count, walked))
    vectors = np.empty((len(walked), walked.shape[1] + roles.shape[1]), np.float32)
    for piece in pieces:
        heads = graph.sources[piece]
        vectors[piece] = np.hstack(
            [unit_rows(walked[piece] + _SUBJECT_WEIGHT * subjects[heads]), roles[heads]]
        )
    return vectors


def _means(ends: Indices, node_count: int, vectors: Matrix) -> Matrix:
    """For each node, the mean vector of the triples that have it among their `ends`."""
    triples, _ = np.nonzero(ends != NONE)
    nodes = ends[ends != NONE]
    shares = (1 / np.bincount(nodes)[nodes]).astype(np.float32)
    means: Matrix = csr_array((shares, (nodes, triples)), shape=(node_count, len(vectors))) @ vectors
    return means


def _finish(training: Training, triples: TripleGraph, vectors: Matrix, **figures: Any) -> VectorModel:
    graph = training.graph
    entities = _means(triples.ends, graph.node_count, vectors)
    return training.finish(entities, graph.degrees > 0, vectors, triple_vectors=len(vectors), **figures)
