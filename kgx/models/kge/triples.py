"""Triples as integer arrays, and as queries with their answers.

Every relation has a reciprocal, so that (?, r, t) is the query (t, r + relation_count, ?).
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError
from kgx.core.graph import CLASS_LABEL, VALUE_LABEL, Graph

# (count, 3): head, relation and tail.
Triples = NDArray[np.int32]
Rows = NDArray[np.integer]


@dataclass(frozen=True)
class Size:
    """How many entities and relations there are, reciprocals not counted."""

    entities: int
    relations: int

    @classmethod
    def of(cls, graph: Graph) -> "Size":
        return cls(graph.node_count, len(graph.type_names))


def triples_of(graph: Graph) -> Triples:
    """A triple for each relationship, in the graph's order."""
    return np.stack([graph.sources, graph.types, graph.targets], axis=1, dtype=np.int32)


def added_nodes(graph: Graph) -> NDArray[np.bool_]:
    """The nodes that `--class-links` and `--value-nodes` added. They help training, and are no part of a score."""
    return graph.has_label(*{CLASS_LABEL, VALUE_LABEL}.intersection(graph.label_names))


def read_named_table(path: Path) -> pl.DataFrame:
    """A table as text. Its first row is a header only if it has a column called head or relation."""
    from kgx.sources.tables import read_table

    table = read_table(path, header=False, typed=False)
    first_cells = {str(cell).strip().lower() for row in table.head(1).rows() for cell in row}
    if {"head", "relation"} & first_cells:
        table = read_table(path, header=True, typed=False)
    return table.rename(lambda name: name.strip().lower())


def triples_named(table: pl.DataFrame, graph: Graph) -> Triples:
    """The triples that a table names, in its `head`, `relation` and `tail` or else its first three columns."""
    heads, relations, tails = triple_columns(table)
    if heads.has_nulls() or relations.has_nulls() or tails.has_nulls():
        raise KgxError("Each triple needs a head, a relation and a tail, but some cells are empty.")
    rows = graph.node_rows(heads, "entity"), relation_rows(relations, graph), graph.node_rows(tails, "entity")
    return np.stack(rows, axis=1, dtype=np.int32)


def triple_columns(table: pl.DataFrame) -> list[pl.Series]:
    by_name = {name.strip().lower(): name for name in table.columns}
    names = [by_name.get(part) for part in ("head", "relation", "tail")]
    if sum(name is not None for name in names) < 2:
        names = list(table.columns[:3])
    if len(names) < 3:
        raise KgxError(
            f"Triples need the columns head, relation and tail, but the table has {table.columns}."
        )
    absent = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    return [absent if name is None else table[name].cast(pl.String) for name in names]


def relation_rows(names: pl.Series, graph: Graph) -> NDArray[np.int32]:
    rows = {name: relation_row(name, graph) for name in names.unique(maintain_order=True)}
    return names.replace_strict(rows, return_dtype=pl.Int32).to_numpy() if rows else np.empty(0, np.int32)


def relation_row(name: str, graph: Graph) -> int:
    return graph.type_names.index(graph.term_name(name, graph.type_names, "relation"))


def among(triples: Triples, others: Triples) -> NDArray[np.bool_]:
    """For each triple, whether it is one of the others."""
    others = others[np.isin(others[:, 0], triples[:, 0]) & np.isin(others[:, 2], triples[:, 2])]
    first, second = (pl.DataFrame(each, schema=["h", "r", "t"], orient="row") for each in (triples, others))
    found = np.zeros(len(triples), bool)
    found[first.with_row_index().join(second, on=second.columns, how="semi")["index"].to_numpy()] = True
    return found


def both_ways(triples: Triples, size: Size) -> Triples:
    """The triples and then their reciprocals: rows of entity, relation and answer."""
    return np.concatenate([triples, triples[:, ::-1] + np.array([0, size.relations, 0], np.int32)])


def run_starts(*columns: Rows) -> NDArray[np.bool_]:
    """Where a row differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def ranges(starts: Rows, counts: Rows) -> NDArray[np.int64]:
    """Ranges of numbers, joined.

    >>> ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    ends = np.cumsum(counts, dtype=np.int64)
    offsets: NDArray[np.int64] = np.repeat(starts - ends + counts, counts)
    return offsets + np.arange(len(offsets))


def query_keys(entities: Rows, relations: Rows, size: Size) -> NDArray[np.int64]:
    """One number for each query, which sorts by relation first."""
    return relations.astype(np.int64) * size.entities + entities


class KnownAnswers:
    """The answers that some distinct triples give to queries. With `about`, only to those of these entities."""

    def __init__(self, triples: Triples, size: Size, about: Rows | None = None) -> None:
        wanted = np.full(size.entities, about is None)
        if about is not None:
            wanted[about] = True
        keys, answers = [], []
        for end, shift in ((0, 0), (2, size.relations)):
            chosen = triples.compress(wanted.take(triples[:, end]), axis=0)
            keys.append(query_keys(chosen[:, end], chosen[:, 1] + shift, size))
            answers.append(chosen[:, 2 - end])
        order = np.argsort(joined := np.concatenate(keys))
        self._keys, self._answers, self._size = joined[order], np.concatenate(answers)[order], size

    def of(self, entities: Rows, relations: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The position of the query, and the answer, for each known answer to these queries."""
        keys = query_keys(entities, relations, self._size)
        starts = np.searchsorted(self._keys, keys)
        counts = np.searchsorted(self._keys, keys, side="right") - starts
        return np.repeat(np.arange(len(keys)), counts), self._answers[ranges(starts, counts)].astype(np.int64)
