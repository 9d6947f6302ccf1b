"""Triple classification: true or false, by one threshold for each relation."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.triples import Size, Triples, among, read_named_table, triples_named

Floats = NDArray[np.float32]
_ATTEMPTS = 8


def read_false_triples(folder: Path, graph: Graph) -> tuple[Triples, Triples]:
    """The triples of a folder's `valid_negatives` and `test_negatives` tables."""
    found = []
    for name in ("valid_negatives", "test_negatives"):
        paths = sorted(folder.glob(f"{name}.*"))
        if not paths:
            raise KgxError(f"{folder} has no {name} file. Add a table of false heads, relations and tails.")
        found.append(triples_named(read_named_table(paths[0]), graph))
    return found[0], found[1]


def corrupted(triples: Triples, known: Triples, size: Size, random: np.random.Generator) -> Triples:
    """For each triple, an unknown one whose head or tail comes from another triple of the same relation."""
    order = np.argsort(known[:, 1], kind="stable")
    counts = np.bincount(known[:, 1], minlength=size.relations)
    starts = np.cumsum(counts) - counts
    tries = np.tile(triples, (_ATTEMPTS, 1))
    ends = 2 * random.integers(2, size=len(tries))
    others = order[starts[tries[:, 1]] + random.integers(counts[tries[:, 1]])]
    tries[np.arange(len(tries)), ends] = known[others, ends]
    # Where a relation joins nearly all that it could, the last try takes any entity.
    tries[-len(triples) :, 2] = random.integers(size.entities, size=len(triples))
    unknown = np.flatnonzero(~among(tries, known))
    false: Triples = tries[unknown[np.unique(unknown % len(triples), return_index=True)[1]]]
    return false


def fit_thresholds(embedding: Embedding, true: Triples, false: Triples) -> Floats:
    """The most accurate threshold for each relation; for one without both kinds of triple, that of all."""
    triples = np.concatenate([true, false])
    table = pl.DataFrame(
        {
            "relation": triples[:, 1],
            "score": embedding.score(triples),
            "true": np.arange(len(triples)) < len(true),
        }
    ).sort("score")
    thresholds = np.full(embedding.size.relations, _best_threshold(table), np.float32)
    for (relation,), rows in table.group_by("relation"):
        if rows["true"].n_unique() == 2:
            thresholds[relation] = _best_threshold(rows)
    return thresholds


def is_true(embedding: Embedding, thresholds: Floats, triples: Triples) -> NDArray[np.bool_]:
    return embedding.score(triples) > thresholds[triples[:, 1]]


def classification_metrics(
    embedding: Embedding, thresholds: Floats, true: Triples, false: Triples
) -> dict[str, float]:
    found, wrong = (int(is_true(embedding, thresholds, each).sum()) for each in (true, false))
    return {
        "accuracy": (found + len(false) - wrong) / (len(true) + len(false)),
        "f1": 2 * found / (found + wrong + len(true)),
    }


def _best_threshold(rows: pl.DataFrame) -> float:
    """The cut between sorted scores with the fewest errors; of several, the middle one."""
    scores = rows["score"].to_numpy()
    gains = np.concatenate([[0], np.cumsum(np.where(rows["true"].to_numpy(), -1, 1))])
    edges = np.concatenate([[scores[0] - 1], scores, [scores[-1] + 1]])
    # No cut lies between equal scores.
    cuts = np.flatnonzero(edges[:-1] < edges[1:])
    best = cuts[gains[cuts] == gains[cuts].max()]
    cut = best[len(best) // 2]
    return float(edges[cut] + edges[cut + 1]) / 2
