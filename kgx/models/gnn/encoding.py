"""A fitted encoding: how a graph's nodes become rows of numbers, in training and ever after."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from kgx.algorithms.views import entry_rows
from kgx.core.graph import Graph
from kgx.models.gnn import columns
from kgx.models.gnn.arrays import HostMatrix
from kgx.models.gnn.columns import Bags

Kind = Literal[
    "number",
    "vector",
    "sparse",
    "category",
    "text",
    "labels",
    "types",
    "neighbours",
    "identity",
    "measure",
    "constant",
]

_SCHEMA = {
    "kind": pl.String,
    "source": pl.String,
    "token": pl.String,
    "group": pl.String,
    "standard": pl.Boolean,
    "logged": pl.Boolean,
    "centre": pl.Float64,
    "scale": pl.Float64,
}
_MOST_TOKENS, _MOST_NEIGHBOURS = 10_000, 100_000
# Numbers that are mostly zeros are counts, such as of words, if there are many of them.
_SPARSE_SHARE, _FEWEST_COUNTS = 0.2, 32
_LARGEST_DEVIATION = 6.0
_PROPERTY_KINDS = ("number", "vector", "sparse", "category", "text")


@dataclass(frozen=True)
class Source:
    """A property or a measure, and how it is read."""

    kind: Kind
    name: str = ""

    @property
    def group(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True, eq=False)
class Encoding:
    """A row for each feature, which is one `token` of one `source`.

    A `standard` feature is centred and scaled, after a logarithm if `logged`, and is 0 where it is missing. The
    others are counts: they are weighted by rarity, and each node's in one `group` are scaled to length 1. So
    every group weighs about the same, however many features it has.

    Attributes:
        unspent: The tokens that fitting read, and from which graph, so that the first `matrix` need not.
    """

    table: pl.DataFrame
    unspent: dict[Source, tuple[Graph, Bags]] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(cls, graph: Graph, sources: Iterable[Source], barred_labels: Sequence[str] = ()) -> "Encoding":
        """Features that are the same for all nodes, and tokens that only one node has, are left out."""
        sources = list(sources)
        single = [each.name for each in sources if each.kind == "number"]
        parts = _fit_single_numbers(graph, single) if single else []
        bags, unspent = _read_bags(graph, sources), {}
        for source in sources:
            if source.kind in ("vector", "measure"):
                parts.append(_fit_vectors(graph, source))
            elif source in bags:
                part, used = _fit_tokens(graph, source, bags.pop(source), barred_labels)
                parts.append(part)
                unspent[source] = graph, used
        return cls(pl.concat([pl.DataFrame(schema=_SCHEMA), *parts]), unspent)

    @property
    def width(self) -> int:
        return len(self.table)

    @property
    def properties(self) -> list[str]:
        return (
            self.table.filter(pl.col("kind").is_in(_PROPERTY_KINDS))["source"]
            .unique(maintain_order=True)
            .to_list()
        )

    def joined(self, other: "Encoding") -> "Encoding":
        return Encoding(pl.concat([self.table, other.table]), self.unspent | other.unspent)

    def description(self) -> list[str]:
        """What the features come from, for a summary."""
        names = pl.when(pl.col("source") == "").then("kind").otherwise("source")
        return self.table.select(names.unique(maintain_order=True)).to_series().to_list()

    def matrix(self, graph: Graph, *, keep_lengths: bool = False) -> HostMatrix:
        """(nodes, width), sparse if that is smaller. A property or token that is absent gives zeros.

        With `keep_lengths`, counts have length 1 only on average.
        """
        groups = [
            (Source(each["kind"][0], each["source"][0]), each) for each in self.table.partition_by("group")
        ]
        bags = {source: kept for source, (origin, kept) in self.unspent.items() if origin is graph}
        bags |= _read_bags(graph, [source for source, _ in groups if source not in bags])
        self.unspent.clear()
        parts = [_scaled(_raw(graph, source, group, bags), group, keep_lengths) for source, group in groups]
        filled = sum(part.size for part in parts)
        if filled > _SPARSE_SHARE * graph.node_count * self.width:
            return np.hstack(
                [part if isinstance(part, np.ndarray) else part.toarray() for part in parts], dtype=np.float32
            )
        return hstack([csr_array(part) for part in parts], format="csr", dtype=np.float32)


def _raw(
    graph: Graph, source: Source, group: pl.DataFrame, bags: dict[Source, Bags]
) -> NDArray[np.floating] | csr_array:
    if source in bags:
        return bags[source].among(group["token"])
    if source.kind == "number":
        return _read_numbers(graph, group["source"])
    places, lengths = np.array([token.split("/") for token in group["token"]], int).T
    if source.kind == "measure":
        return columns.measured(graph, source.name)[:, places]
    return columns.vectors(_column(graph, source.name), int(lengths[0]))[:, places]


def _column(graph: Graph, name: str) -> pl.Series:
    if name in graph.node_properties:
        return graph.node_properties[name]
    return pl.repeat(None, graph.node_count, dtype=pl.String, eager=True)


def _read_numbers(graph: Graph, names: Iterable[str]) -> NDArray[np.float64]:
    return np.array([columns.numbers(_column(graph, name)) for name in names]).T


def _read_bags(graph: Graph, sources: Sequence[Source]) -> dict[Source, Bags]:
    """Those of the sources that are made of tokens."""
    texts = [each for each in sources if each.kind == "text"]
    words = columns.words([_values(graph, each.name) for each in texts]) if texts else []
    others = [each for each in sources if each.kind not in ("text", "number", "vector", "measure")]
    return dict(zip(texts, words, strict=True)) | {each: _read_tokens(graph, each) for each in others}


def _values(graph: Graph, name: str) -> pl.Series:
    # Another graph may hold one value where the first held several.
    return _column(graph, name if name in graph.node_properties else name.removesuffix("_all"))


def _read_tokens(graph: Graph, source: Source) -> Bags:
    if source.kind == "neighbours":
        return columns.neighbour_tokens(graph)
    read: dict[str, Callable[[], pl.DataFrame]] = {
        "labels": lambda: columns.label_tokens(graph),
        "types": lambda: columns.role_tokens(graph),
        "identity": lambda: columns.one_each(graph.keys),
        "constant": lambda: columns.one_each(pl.repeat("", graph.node_count, eager=True)),
        "sparse": lambda: columns.sparse_rows(_values(graph, source.name)),
        "category": lambda: columns.categories(_values(graph, source.name)),
    }
    return Bags.of(read[source.kind](), graph.node_count)


def _fit_single_numbers(graph: Graph, names: list[str]) -> list[pl.DataFrame]:
    """One group; but a wide table's counts make their own, which a year among them would drown."""
    matrix = _read_numbers(graph, names)
    present = np.nan_to_num(matrix)
    is_count = (present.min(axis=0) >= 0) & ((present.max(axis=0) <= 1) | ((present > 0).mean(axis=0) <= 0.5))
    is_count &= is_count.sum() >= _FEWEST_COUNTS
    return [
        _fit_numbers(matrix[:, chosen], "number", pl.Series(names).filter(chosen), "", group)
        for group, chosen in (("numbers", ~is_count), ("counts", is_count))
        if chosen.any()
    ]


def _fit_vectors(graph: Graph, source: Source) -> pl.DataFrame:
    matrix: NDArray[np.floating]
    if source.kind == "measure":
        matrix = columns.measured(graph, source.name)
    else:
        column = _column(graph, source.name)
        matrix = columns.vectors(column, columns.vector_length(column) or 0)
    places = [f"{place}/{matrix.shape[1]}" for place in range(matrix.shape[1])]
    return _fit_numbers(matrix, source.kind, source.name, places, source.group)


def _fit_tokens(
    graph: Graph, source: Source, bags: Bags, barred_labels: Sequence[str]
) -> tuple[pl.DataFrame, Bags]:
    """The source's rows of the encoding, and the bags of only the tokens that those may name."""
    kind, name, group, count = source.kind, source.name, source.group, graph.node_count
    if kind in ("constant", "identity"):
        # A node with one relationship tells no other node anything by its identity.
        names = graph.keys.filter(graph.degrees > 1) if kind == "identity" else bags.names
        return _counts(kind, name, names, group, np.ones(len(names))), bags
    matrix = bags.matrix
    holders = np.bincount(matrix.indices, minlength=len(bags.names))
    if kind == "labels":
        holders[bags.names.is_in(list(barred_labels)).to_numpy()] = 0
    is_dense = (
        kind == "sparse"
        and matrix.nnz > _SPARSE_SHARE * len(holders) * np.diff(matrix.indptr).astype(bool).sum()
    )
    chosen = np.flatnonzero(is_dense | ((holders > 1) & (holders < count)))
    chosen = chosen[np.argsort(-holders[chosen], kind="stable")]
    if not is_dense:
        chosen = chosen[: _MOST_NEIGHBOURS if kind == "neighbours" else _MOST_TOKENS]
    used = Bags(matrix[:, chosen].sorted_indices(), bags.names.gather(chosen))
    if is_dense:
        return _fit_numbers(used.matrix.toarray(), kind, name, used.names, group), used
    return _counts(kind, name, used.names, group, _rarity(holders[chosen], count)), used


def _rarity(holders: NDArray[np.integer], count: int) -> NDArray[np.float64]:
    return np.asarray(1 + np.log(count / np.maximum(holders, 1)))


def _rows(count: int, **values: Any) -> pl.DataFrame:
    """Each value is one for all rows, or one for each."""
    single = (str, bool, float)
    return pl.DataFrame(
        [
            pl.Series(name, [value], _SCHEMA[name]).new_from_index(0, count)
            if isinstance(value, single)
            else pl.Series(name, value, _SCHEMA[name])
            for name, value in values.items()
        ]
    )


def _counts(kind: str, source: object, token: object, group: str, scale: NDArray[np.float64]) -> pl.DataFrame:
    described = {"kind": kind, "source": source, "token": token, "group": group}
    return _rows(len(scale), **described, standard=False, logged=False, centre=0.0, scale=scale)


def _fit_numbers(
    matrix: NDArray[np.floating], kind: str, source: object, token: object, group: str
) -> pl.DataFrame:
    known = np.isfinite(matrix)
    filled = np.where(known, matrix, 0)
    holders = np.count_nonzero(filled, axis=0)
    is_sparse = holders.sum() <= _SPARSE_SHARE * known.sum()
    if matrix.shape[1] >= _FEWEST_COUNTS and is_sparse and filled.min() >= 0:
        return _counts(kind, source, token, group, _rarity(holders, len(matrix))).filter(holders > 0)

    def moments(values: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        count = np.maximum(known.sum(axis=0), 1)
        centres = values.sum(axis=0, dtype=np.float64) / count
        squares = np.square(values - centres.astype(values.dtype), where=known, out=np.zeros_like(values))
        return centres, np.sqrt(squares.sum(axis=0, dtype=np.float64) / count)

    centres, deviations = moments(filled)
    # A long tail, as of votes or populations, would leave most nodes alike.
    logged = (filled.min(axis=0) >= 0) & (filled.max(axis=0) > centres + _LARGEST_DEVIATION * deviations)
    if logged.any():
        centres, deviations = moments(np.log1p(filled, where=logged, out=filled))
    varied = deviations > 1e-6 * np.abs(centres)
    scales = 1 / np.where(varied, deviations, 1)
    described = {"kind": kind, "source": source, "token": token, "group": group}
    return _rows(len(scales), **described, standard=True, logged=logged, centre=centres, scale=scales).filter(
        varied
    )


def _scaled(
    raw: NDArray[np.floating] | csr_array, group: pl.DataFrame, keep_lengths: bool
) -> NDArray[np.floating] | csr_array:
    scales = group["scale"].to_numpy()
    if not group["standard"][0]:
        counts = csr_array(np.where(np.isfinite(raw), raw, 0)) if isinstance(raw, np.ndarray) else raw
        rows, weights = entry_rows(counts), counts.data * scales[counts.indices]
        lengths = np.sqrt(np.bincount(rows, np.square(weights), counts.shape[0]))
        if keep_lengths and lengths.any():
            lengths[:] = lengths[lengths > 0].mean()
        counts.data = weights / np.where(lengths > 0, lengths, 1)[rows]
        return counts
    values = raw if isinstance(raw, np.ndarray) else raw.toarray()
    unknown, logged = ~np.isfinite(values), group["logged"].to_numpy()
    values[:, logged] = np.log1p(np.maximum(values[:, logged], 0))
    values -= group["centre"].to_numpy()
    values *= scales
    values[unknown] = 0
    return np.clip(values, -_LARGEST_DEVIATION, _LARGEST_DEVIATION, out=values) / len(group) ** 0.5
