"""Judges vectors by how well they tell known classes apart."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.algorithms.flat_map import flat_map
from kgx.algorithms.groups import GroupSource
from kgx.algorithms.views import one_blas_thread
from kgx.core import progress
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Bounds, Flag, Seed, with_options
from kgx.core.parallel import spans, thread_count
from kgx.core.results import Chart, Model, Summary, Vectors
from kgx.models.classifiers import Classifier, make_classifier
from kgx.models.examples import Examples, Subject, model_examples, property_examples, with_classes
from kgx.models.saving import load_model

Rows = NDArray[np.integer]

_PLOTTED = 3000
_PREDICTED_AT_ONCE = 2048


@dataclass(frozen=True)
class Protocol:
    """How the vectors are tested.

    Attributes:
        split: Keep a subject's triples in one fold, or deal them at random as the paper does. That flatters a
            model, since a test triple's subject is then nearly always seen in training.
        folds: The number of folds.
        classifiers: Run only this classifier. The first gives the headline figures.
        sample: The most rows that a fold trains on, and the most that it tests.
    """

    split: Literal["subjects", "triples"] = "subjects"
    folds: Annotated[int, Bounds(2, 100)] = 5
    classifiers: Annotated[Sequence[Classifier], Flag("--classifier")] = ()
    sample: Annotated[int, Bounds(100)] = 20_000


class Evaluation(Summary):
    """A row for each classifier and baseline. Its t-SNE chart is computed when first asked for."""

    def __init__(
        self,
        summary: dict[str, Any],
        table: pl.DataFrame,
        matrix: NDArray[np.float32],
        classes: pl.Series,
        seed: int,
    ) -> None:
        super().__init__(summary, table)
        del self.charts
        self._matrix, self._classes, self._seed = matrix, classes, seed

    @cached_property
    def charts(self) -> list[Chart]:  # type: ignore[override]
        with progress.task("Drawing t-SNE"):
            points = flat_map(self._matrix, self._seed)
        table = pl.DataFrame({"t-SNE 1": points[:, 0], "t-SNE 2": points[:, 1], "class": self._classes})
        return [
            Chart(f"Vectors of {self.summary['of']} by class", table, "t-SNE 1", "t-SNE 2", "class", "points")
        ]


@with_options
def evaluate(
    graph: Graph | Model | Vectors | None = None,
    *,
    classes: GroupSource,
    model: Path | Model | Vectors | None = None,
    vectors: str | None = None,
    of: Subject | None = None,
    only: Annotated[Sequence[str], Flag("--class")] = (),
    protocol: Protocol = Protocol(),
    seed: Seed = DEFAULT_SEED,
) -> Evaluation:
    """Judge vectors against known classes, by cross-validated classifiers and by clustering.

    A triple has the class of its subject. The table gives accuracy and macro-F1 beside two baselines: always
    the largest class, and the commonest class of the triple's predicate. --plot draws the vectors by t-SNE.

    Args:
        graph: What holds the classes or vectors. In Python, a model may stand here instead.
        classes: A node property, the word labels, or a table of keys and classes.
        model: The folder of a saved model whose vectors to judge; in Python also a model or its embeddings.
        vectors: The node or relationship property whose vectors to judge. By default embedding.
        of: Which vectors to judge where there are both. By default those of triples.
        only: Keep only this class.
    """
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score

    started, random = time.perf_counter(), np.random.default_rng(seed)
    graph, examples = _examples(graph, model, vectors, of)
    examples, names = with_classes(graph, examples, classes, only, protocol.folds)
    truth = names.rank("dense").to_numpy().astype(np.int64) - 1
    # One scale for all columns keeps distances, and makes regularisation mean the same for every model.
    matrix = examples.matrix - examples.matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    if not np.ptp(matrix, axis=0).any():
        raise KgxError("All these vectors are equal, so they cannot tell classes apart. Judge others.")
    matrix /= matrix.std()

    units = examples.subjects if protocol.split == "subjects" else np.arange(len(truth))
    folds = _folds(units, truth, protocol, random)
    methods = list(dict.fromkeys(protocol.classifiers)) or list(get_args(Classifier))
    shuffled = random.permutation(len(truth))
    with one_blas_thread():
        table = _cross_validate(matrix, examples.predicates, truth, folds, methods, seed)
        sample = shuffled[: protocol.sample]
        clusters = KMeans(truth.max() + 1, n_init=3, random_state=seed).fit_predict(matrix[sample])
    scores = {
        row["method"]: {"accuracy": row["accuracy"], "macro_f1": row["macro_f1"]} for row in table.to_dicts()
    }
    summary = {
        "of": "nodes" if examples.predicates is None else "triples",
        "examples": len(truth),
        "classes": int(truth.max() + 1),
        "split": protocol.split,
        "classifier": methods[0],
        "metrics": scores[methods[0]] | {"nmi": float(normalized_mutual_info_score(truth[sample], clusters))},
        "eval_seconds": time.perf_counter() - started,
    }
    return Evaluation(summary, table, matrix[shuffled[:_PLOTTED]], names.gather(shuffled[:_PLOTTED]), seed)


def _examples(
    graph: Graph | Model | Vectors | None,
    model: Path | Model | Vectors | None,
    name: str | None,
    of: Subject | None,
) -> tuple[Graph, Examples]:
    if isinstance(graph, Model | Vectors):
        graph, model = None, graph
    if model is not None and name is not None:
        raise UsageError("Give either a model or a property of vectors, not both.")
    if model is None:
        if graph is None:
            raise UsageError("Give a model, or a graph with a property of vectors.")
        return graph, property_examples(graph, name or "embedding", of)
    loaded = load_model(model) if isinstance(model, Path) else model
    vectors = loaded.embeddings if isinstance(loaded, Model) else loaded
    graph = vectors.graph if graph is None else graph
    return graph, model_examples(graph, vectors, of)


def _folds(
    units: Rows, truth: Rows, protocol: Protocol, random: np.random.Generator
) -> list[tuple[Rows, Rows]]:
    """Rows to train and to test. The units of each class are dealt in turn, so every fold has every class."""
    _, firsts, unit_of = np.unique(units, return_index=True, return_inverse=True)
    fold_of = np.empty(len(firsts), np.int64)
    fold_of[np.lexsort([random.random(len(firsts)), truth[firsts]])] = np.arange(len(firsts)) % protocol.folds

    def sample(chosen: NDArray[np.bool_]) -> Rows:
        return random.permutation(np.flatnonzero(chosen))[: protocol.sample]

    folds = fold_of[unit_of]
    return [(sample(folds != fold), sample(folds == fold)) for fold in range(protocol.folds)]


def _commonest(keys: Rows, truth: Rows, training: Rows, test: Rows) -> Rows:
    """For each test row, the commonest class among training rows with its key, else among all."""
    counts = np.zeros((keys.max() + 1, truth.max() + 1))
    np.add.at(counts, (keys[training], truth[training]), 1)
    guesses: Rows = (counts + counts.sum(axis=0) / (len(training) + 1)).argmax(axis=1)[keys[test]]
    return guesses


def _cross_validate(
    matrix: NDArray[np.float32],
    predicates: Rows | None,
    truth: Rows,
    folds: list[tuple[Rows, Rows]],
    classifiers: list[Classifier],
    seed: int,
) -> pl.DataFrame:
    from sklearn.metrics import f1_score

    baselines = {"majority baseline": np.zeros_like(truth)}
    if predicates is not None:
        baselines["predicate baseline"] = predicates

    def score(job: tuple[Any, tuple[Rows, Rows]]) -> dict[str, Any]:
        method, (training, test) = job
        if method in baselines:
            guesses = _commonest(baselines[method], truth, training, test)
        elif np.ptp(truth[training]) == 0:
            guesses = np.full(len(test), truth[training[0]])
        else:
            fitted = make_classifier(method, matrix[training], seed).fit(matrix[training], truth[training])
            pieces = spans(len(test), _PREDICTED_AT_ONCE)
            guesses = np.concatenate([fitted.predict(matrix[test[first:last]]) for first, last in pieces])
        f1 = f1_score(truth[test], guesses, average="macro", zero_division=0)
        return {"method": method, "accuracy": np.mean(guesses == truth[test]), "macro_f1": f1}

    jobs, rows = list(product([*classifiers, *baselines], folds)), []
    # One fit can take a minute. Unlike map_threads, this pool does not make Ctrl-C wait for it.
    with progress.task("Training classifiers", len(jobs)) as bar, ThreadPool(thread_count()) as pool:
        for row in pool.imap(score, jobs):
            rows.append(row)
            bar.advance()
    scores = pl.DataFrame(rows)
    return scores.group_by("method", maintain_order=True).agg(
        pl.mean("accuracy"), pl.mean("macro_f1"), accuracy_std=pl.std("accuracy")
    )
