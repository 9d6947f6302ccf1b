"""Triples that walks over both levels of the graph imply."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.models.kge.bive.links import Links
from kgx.models.kge.triples import Size, Triples, both_ways

_LONGEST_PATH = 3
_WALKS_PER_TRIPLE = 20
_MOST_WALKS = 3_000_000
# A rule that fewer pairs confirm may be chance.
_LEAST_SUPPORT = 5


def implied_triples(
    triples: Triples, links: Links, size: Size, confidence: float, random: np.random.Generator
) -> Triples:
    """New (h, r, t), where a path of relations joins h to t and, with this confidence, r joins such pairs.

    Only the training links are walked.
    """
    steps = _steps(triples, links, size)
    steps = steps[np.argsort(steps[:, 0], kind="stable")]
    degrees = np.bincount(steps[:, 0], minlength=size.entities)
    firsts = np.cumsum(degrees) - degrees
    facts = pl.DataFrame(triples.astype(np.int64), schema=["head", "relation", "tail"], orient="row")

    visited = [random.choice(np.flatnonzero(degrees), min(_MOST_WALKS, _WALKS_PER_TRIPLE * len(triples)))]
    paths = np.zeros(len(visited[0]), np.int64)
    implied = []
    for _ in range(_LONGEST_PATH):
        _, kinds, reached = steps[firsts[visited[-1]] + random.integers(degrees[visited[-1]])].T
        fresh = np.logical_and.reduce([reached != each for each in visited])
        visited = [each[fresh] for each in (*visited, reached)]
        paths = _numbered(paths[fresh], kinds[fresh])
        walks = pl.DataFrame({"path": paths, "head": visited[0], "tail": visited[-1]}).unique()
        implied.append(_apply_rules(walks, facts, confidence))
    new = pl.concat(implied).unique().join(facts, on=facts.columns, how="anti").sort(pl.all())
    return np.ascontiguousarray(new.to_numpy(), np.int32)


def _steps(triples: Triples, links: Links, size: Size) -> NDArray[np.int64]:
    """Rows of entity, kind and entity: along a triple, or from an end of one to an end of a linked one."""
    asked = both_ways(links.split.train, links.size)
    steps = [both_ways(triples, size).astype(np.int64)]
    firsts, seconds = links.triples[asked[:, 0]], links.triples[asked[:, 2]]
    kinds = _numbered(_numbered(firsts[:, 1], asked[:, 1]), seconds[:, 1])
    for number, (start, end) in enumerate([(0, 0), (0, 2), (2, 0), (2, 2)]):
        steps.append(
            np.stack([firsts[:, start], 2 * size.relations + 4 * kinds + number, seconds[:, end]], axis=1)
        )
    return np.concatenate(steps)


def _numbered(first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.int64]:
    """A small number for each distinct pair."""
    return np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)[1]


def _apply_rules(walks: pl.DataFrame, facts: pl.DataFrame, confidence: float) -> pl.DataFrame:
    support = walks.join(facts, on=["head", "tail"]).group_by("path", "relation").len("support")
    rules = support.join(walks.group_by("path").len(), on="path").filter(
        pl.col("support") >= _LEAST_SUPPORT, pl.col("support") >= confidence * pl.col("len")
    )
    return walks.join(rules, on="path").select(facts.columns)
