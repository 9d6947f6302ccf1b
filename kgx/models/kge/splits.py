"""Holding triples out, and finding the relations that give a test split away."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.graph import TEST, TRAIN, VALID, Graph
from kgx.models.kge.triples import Size, Triples, run_starts, triples_of

MOST_HELD_OUT = 10_000
# A score from fewer triples than this would be noise.
FEWEST_HELD_OUT = 20
# One relation mirrors another if it joins this share of the same pairs (Akrami et al., 2020).
_MIRRORED_SHARE = 0.8


@dataclass(frozen=True)
class Split:
    """Distinct triples, each marked TRAIN, VALID or TEST."""

    triples: Triples
    parts: NDArray[np.int8]

    @property
    def train(self) -> Triples:
        chosen = self.parts == TRAIN
        count = np.count_nonzero(chosen)
        return self.triples[:count] if chosen[:count].all() else self.triples.compress(chosen, axis=0)

    @property
    def valid(self) -> Triples:
        return self.triples.compress(self.parts == VALID, axis=0)

    @property
    def test(self) -> Triples:
        return self.triples.compress(self.parts == TEST, axis=0)

    def training_first(self) -> "Split":
        """The same in an order that makes `train` a view, since a large graph's copy takes much memory."""
        held = self.parts != TRAIN
        if not held.any():
            return self
        triples, parts = (
            np.concatenate([each.compress(~held, axis=0), each[held]]) for each in (self.triples, self.parts)
        )
        return Split(triples, parts)

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.parts, minlength=3)
        return {"train": int(counts[TRAIN]), "valid": int(counts[VALID]), "test": int(counts[TEST])}


def facts_of(graph: Graph) -> Split:
    """The graph's distinct triples, both ways if it is undirected. A repeated one goes to its earliest part."""
    triples = triples_of(graph)
    parts = np.full(len(triples), TRAIN, np.int8) if graph.split is None else graph.split
    if not graph.directed:
        triples, parts = np.concatenate([triples, triples[:, ::-1]]), np.tile(parts, 2)
        order = np.lexsort(triples.T[::-1])
        triples, parts = triples[order], parts[order]
    starts = run_starts(*triples.T)
    if starts.all():
        return Split(triples, parts)
    return Split(triples[starts], np.minimum.reduceat(parts, np.flatnonzero(starts)))


def hold_out(
    triples: Triples,
    size: Size,
    share: float,
    seed: int,
    *,
    among: NDArray[np.bool_] | None = None,
    cover: bool = True,
) -> Split:
    """Hold out up to `share` of the triples for validation and as many for the test, or none if too few can go.

    All triples between the same two entities stay together, so no inverse or duplicate relation can leak. Every
    entity and relation keeps a triple to train on.

    Args:
        among: The triples that may be held out.
        cover: If false, an entity may be left without a triple.
    """
    parts = np.full(len(triples), TRAIN, np.int8)
    if not share:
        return Split(triples, parts)
    wanted = min(MOST_HELD_OUT, max(FEWEST_HELD_OUT, round(share * len(triples))))
    turns = _turns(triples, size, seed)
    stays = [] if among is None else [turns[~among]]
    for columns, count in (((0, 2) if cover else (), size.entities), ((1,), size.relations)):
        last = np.zeros(count, turns.dtype)
        for column in columns:
            np.maximum.at(last, triples[:, column], turns)
        stays.append(last)
    # Only the first turns can be needed, which spares sorting a large graph.
    enough = min(1.0, 40 * wanted / max(1, len(triples) if among is None else int(among.sum())))
    free = np.flatnonzero(turns <= enough * np.iinfo(turns.dtype).max if enough < 1 else np.ones_like(parts))
    free = free[~np.isin(turns[free], np.concatenate(stays))]
    free = free[np.argsort(turns[free], kind="stable")]
    if len(free) > 2 * wanted:
        free = free[turns[free] <= turns[free[2 * wanted - 1]]]
    if len(free) >= 2 * FEWEST_HELD_OUT and 5 * len(free) <= 4 * len(triples) + 5:
        parts[free] = np.where(turns[free] < turns[free[len(free) // 2]], VALID, TEST)
    return Split(triples, parts)


def _turns(triples: Triples, size: Size, seed: int) -> NDArray[np.uint64]:
    """A random number for each triple, the same for all that join the same two entities."""
    marks = np.random.default_rng(seed).integers(2**64, size=size.entities, dtype=np.uint64)
    turns = marks[triples[:, 0]]
    turns += marks[triples[:, 2]]
    # Without this mixing, the turns of one entity's pairs would depend on each other.
    turns ^= turns >> np.uint64(31)
    turns *= np.uint64(0xBF58476D1CE4E5B9)
    return turns


def leaks(train: Triples, test: Triples) -> tuple[pl.DataFrame, int]:
    """The relations whose test triples a mirror in the training data gives away, and how many triples that is.

    The table has `relation`, `mirror`, `inverse` and the number of `triples`, most first.
    """
    seen, asked = (
        pl.DataFrame(each, schema=["head", "relation", "tail"], orient="row") for each in (train, test)
    )
    turned = seen.select(head="tail", mirror="relation", tail="head", inverse=True)
    mirrors = pl.concat([seen.select("head", mirror="relation", tail="tail", inverse=False), turned])
    pair = ["relation", "mirror", "inverse"]
    distinct = (pl.col("relation") != pl.col("mirror")) | (
        pl.col("inverse") & (pl.col("head") != pl.col("tail"))
    )
    matches = asked.with_row_index().join(mirrors, on=["head", "tail"]).filter(distinct)
    # A mirror gives a relation away if the relation nearly always holds where the mirror does.
    both = pl.concat([seen, asked]).join(mirrors, on=["head", "tail"]).filter(distinct).group_by(pair).len()
    totals = seen.group_by(mirror="relation").len("total")
    mirrored = both.join(totals, on="mirror").filter(pl.col("len") >= _MIRRORED_SHARE * pl.col("total"))
    leaked = matches.join(mirrored, on=pair, how="semi")
    table = (
        leaked.group_by(pair).len("triples").sort("triples", *pair, descending=[True, False, False, False])
    )
    return table, leaked["index"].n_unique()
