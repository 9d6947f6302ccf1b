"""Judging a trained model on its test triples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgx.core import progress
from kgx.core.errors import listing
from kgx.core.graph import Graph
from kgx.models.kge.classification import classification_metrics, corrupted, fit_thresholds
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.ranking import Exam, Frequency, by_relation, metrics_of
from kgx.models.kge.splits import Split, leaks
from kgx.models.kge.triples import Triples, added_nodes
from kgx.models.training import check_finite


def judge(
    graph: Graph, embedding: Embedding, split: Split, false: tuple[Triples, Triples] | None, seed: int
) -> tuple[dict[str, Any], NDArray[np.float32] | None]:
    """The figures for a model's summary, and the thresholds that classify triples.

    Args:
        false: False triples for validation and for the test. By default, held-out triples are corrupted.
    """
    size, valid, test = embedding.size, split.valid, split.test
    exam = Exam(test, split.triples, size, added_nodes(graph))
    with progress.task("Evaluating", 2 * exam.query_count) as task:
        ranks = exam.ranks(embedding, task.advance)
        baseline = exam.ranks(Frequency(split.train, size), task.advance)
    check_finite(ranks.sum())
    seen = np.zeros(size.entities, bool)
    seen[split.train[:, ::2]] = True
    figures: dict[str, Any] = {
        "metrics": metrics_of(ranks),
        "baseline": {"name": "frequency", **metrics_of(baseline)},
        "unseen_test_triples": int(np.sum(~seen[test[:, 0]] | ~seen[test[:, 2]])),
        "per_relation": by_relation(test, ranks, baseline, graph.type_names).to_dicts(),
    }
    if not len(valid):
        return figures, None
    random = np.random.default_rng(seed)
    false_valid, false_test = false or (
        corrupted(each, split.triples, size, random) for each in (valid, test)
    )
    thresholds = fit_thresholds(embedding, valid, false_valid)
    figures["metrics"] |= classification_metrics(embedding, thresholds, test, false_test)
    return figures, thresholds


def warn_of_leaks(graph: Graph, split: Split) -> int:
    """Warn of test triples that an inverse or duplicate relation gives away, and count them."""
    table, count = leaks(split.train, split.test)
    if count:
        names = graph.type_names
        causes = (
            f"{names[relation]} is symmetric"
            if relation == mirror
            else f"{names[relation]} {'inverts' if inverse else 'repeats'} {names[mirror]}"
            for relation, mirror, inverse, _ in table.iter_rows()
        )
        progress.warn(
            f"{count:,} of {len(split.test):,} test triples leak from the training data, which flatters the "
            f"score: {listing(causes, 3)}."
        )
    return count
