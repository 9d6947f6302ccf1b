"""Properties, labels and structure as tokens or numbers, before any fitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.core.errors import KgxError
from kgx.core.graph import STORAGE_LABELS, Graph, positions
from kgx.core.names import folded
from kgx.models.gnn.arrays import starts_of

Measure = Literal["degree", "clustering", "pagerank", "cycles"]

# Such as `3 17:0.5`: the columns that are not zero, with their values.
_SPARSE_ROW = r"^(?:\s*\d+(?::[-+.\deE]+)?)*\s*$"
_WORD = r"\p{Han}|[\w--\p{Han}]+"
_WEDGES_AT_ONCE = 5_000_000


@dataclass(frozen=True, eq=False)
class Bags:
    """How much each row holds of each token. Working on the distinct `names` alone spares most work on text."""

    matrix: csr_array
    names: pl.Series

    @classmethod
    def of(cls, table: pl.DataFrame, height: int) -> "Bags":
        """From a table of `row`, `token` and `value`, with the names in order."""
        names = table["token"].unique().sort()
        return cls(_token_matrix(table, names, height), names)

    def among(self, vocabulary: pl.Series) -> csr_array:
        """Rows by the vocabulary. Other tokens are left out."""
        if self.names.equals(vocabulary):
            return self.matrix
        return self.matrix @ _token_matrix(one_each(self.names), vocabulary, len(self.names))


def _token_matrix(table: pl.DataFrame, vocabulary: pl.Series, height: int) -> csr_array:
    columns = positions(table["token"], vocabulary)
    known = (columns >= 0) & table["value"].is_finite().to_numpy()
    values, rows = table["value"].to_numpy()[known], table["row"].to_numpy()[known].astype(np.int32)
    return csr_array((values.astype(np.float32), (rows, columns[known])), shape=(height, len(vocabulary)))


def one_each(texts: pl.Series) -> pl.DataFrame:
    return texts.to_frame("token").with_row_index("row").with_columns(value=1.0)


def tokens(column: pl.Series) -> pl.DataFrame:
    """The `row`, `token` and `value` (1) of each distinct value, or each distinct item of a list."""
    table = column.to_frame("token").lazy().with_row_index("row")
    if column.dtype.is_nested():
        table = table.explode("token")
    table = table.with_columns(pl.col("token").cast(pl.String).str.strip_chars())
    return table.filter(pl.col("token") != "").unique(maintain_order=True).with_columns(value=1.0).collect()


def categories(column: pl.Series) -> pl.DataFrame:
    """`tokens`, whatever their case or accents."""
    table = tokens(column)
    return table.with_columns(token=folded(table["token"])).unique(maintain_order=True)


def words(texts: Sequence[pl.Series]) -> list[Bags]:
    """Ones for the words of each column. All are read at once, and what stands between two spaces only once."""
    joined = [(each.list.join(" ") if each.dtype == pl.List else each).cast(pl.String) for each in texts]
    present = [each.is_not_null().to_numpy() for each in joined]
    pieces = pl.concat([each.drop_nulls() for each in joined]).str.split(" ")
    flat, starts = pieces.explode(), starts_of(pieces.list.len().to_numpy())
    distinct = flat.unique()
    entries = np.ones(len(flat), np.float32), positions(flat, distinct), starts
    by_piece = csr_array(entries, (len(pieces), len(distinct)))
    found = Bags.of(tokens(folded(distinct).str.extract_all(_WORD)), len(distinct))
    matrix, bags = (by_piece @ found.matrix).sorted_indices().sign(), []
    for first, has_text in zip(starts_of(np.sum(present, axis=1)), present, strict=False):
        part = matrix[first : first + has_text.sum()]
        spread = part.data, part.indices, part.indptr[starts_of(has_text)]
        bags.append(Bags(csr_array(spread, (len(has_text), len(found.names))), found.names))
    return bags


def is_sparse_rows(column: pl.Series) -> bool:
    return column.dtype == pl.String and bool(column.str.contains(_SPARSE_ROW).all())


def sparse_rows(column: pl.Series) -> pl.DataFrame:
    table = tokens(column.cast(pl.String).str.extract_all(r"\S+"))
    parts = pl.col("token").str.split_exact(":", 1).struct
    return table.with_columns(token=parts[0], value=parts[1].cast(pl.Float64, strict=False).fill_null(1.0))


def label_tokens(graph: Graph) -> pl.DataFrame:
    return tokens(graph.nodes["labels"]).filter(~pl.col("token").is_in(STORAGE_LABELS))


def shared_label(graph: Graph, known: NDArray[np.bool_]) -> str | None:
    """The rarest label that all known nodes have."""
    labels = label_tokens(graph)
    counts = (
        labels.with_columns(known=known[labels["row"].to_numpy()])
        .group_by("token")
        .agg(pl.len(), pl.sum("known"))
    )
    shared = counts.filter(pl.col("known") == max(1, known.sum()))
    # A label that only the known nodes have would leave nothing to predict.
    ordered = shared.sort(pl.col("len") == pl.col("known"), "len", "token")
    return ordered["token"][0] if len(ordered) else None


def _ends(graph: Graph) -> tuple[pl.DataFrame, pl.Series]:
    """Each relationship from either end: `row`, `role` and `other`; and the roles' names, with ^ if it comes in."""
    names = [mark + name for mark in ("", "^" * graph.directed) for name in graph.type_names]
    ends = {
        "row": np.concatenate([graph.sources, graph.targets]).astype(np.uint32),
        "role": np.concatenate([graph.types, graph.types + len(graph.type_names)]),
        "other": np.concatenate([graph.targets, graph.sources]),
    }
    return pl.DataFrame(ends), pl.Series(names, dtype=pl.String)


def role_tokens(graph: Graph) -> pl.DataFrame:
    """The types of each node's relationships."""
    ends, names = _ends(graph)
    ends = ends.unique(["row", "role"], maintain_order=True)
    return ends.select("row", token=names.gather(ends["role"]), value=1.0).unique(maintain_order=True)


def neighbour_tokens(graph: Graph) -> Bags:
    """Each type with the key at its other end. A node's types weigh the same, however many neighbours each has."""
    ends, names = _ends(graph)
    codes = ends["role"].cast(pl.Int64) * graph.node_count + ends["other"]
    pairs, weights = codes.unique(), ends.select(1 / pl.len().over("row", "role").sqrt()).to_series()
    entries = weights.cast(pl.Float32).to_numpy(), (ends["row"].to_numpy(), positions(codes, pairs))
    by_pair = csr_array(entries, (graph.node_count, len(pairs)))
    texts = names.gather(pairs // graph.node_count) + " " + graph.keys.gather(pairs % graph.node_count)
    found = Bags.of(one_each(texts), len(pairs))
    return Bags((by_pair @ found.matrix).sorted_indices(), found.names)


def vector_length(column: pl.Series) -> int | None:
    """The length of a column's lists, if they are numbers and all equally many."""
    if not isinstance(column.dtype, pl.List | pl.Array) or not column.dtype.inner.is_numeric():
        return None
    lengths = column.cast(pl.List(column.dtype.inner)).list.len().drop_nulls().unique()
    return int(lengths[0]) if len(lengths) == 1 and lengths[0] > 1 else None


def vectors(column: pl.Series, length: int) -> NDArray[np.float32]:
    """(rows, length), with NaN for a row without a vector."""
    if column.null_count() == len(column):
        return np.full((len(column), length), np.nan, np.float32)
    if vector_length(column) != length:
        raise KgxError(f"{column.name!r} must hold lists of {length} numbers, as it did in training.")
    matrix = np.full((len(column), length), np.nan, np.float32)
    present = column.drop_nulls().cast(pl.List(pl.Float32)).list.to_array(length)
    matrix[column.is_not_null().to_numpy()] = present.to_numpy()
    return matrix


def numbers(column: pl.Series) -> NDArray[np.float64]:
    """Numbers, dates (in days) and texts that spell numbers. Anything else is NaN."""
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        column = column.dt.epoch("s") / 86_400
    elif column.dtype.is_temporal():
        column = column.to_physical()
    elif column.dtype == pl.String:
        column = column.str.strip_chars()
    elif column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return np.full(len(column), np.nan)
    return column.cast(pl.Float64, strict=False).to_numpy()


def measured(graph: Graph, measure: str) -> NDArray[np.float64]:
    """(nodes, figures) about each node's place in the simple undirected graph. Counts are logarithms."""
    from kgx.algorithms.views import simple

    if measure == "pagerank":
        from kgx.algorithms.centrality.pagerank import pagerank

        return np.asarray(
            np.log(pagerank(graph.undirected).values["score"].to_numpy() * graph.node_count)[:, None]
        )
    neighbours = simple(graph).astype(bool).astype(np.float64)
    degrees = np.diff(neighbours.indptr)
    if measure == "degree":
        return np.asarray(np.log1p(degrees)[:, None])
    if measure == "cycles":
        return np.log1p(_short_cycles(neighbours))
    from kgx.algorithms.views import simple_igraph

    return np.array(simple_igraph(graph).transitivity_local_undirected(mode="zero"))[:, None]


def _short_cycles(neighbours: csr_array) -> NDArray[np.float64]:
    """The triangles and the squares through each node, from a few rows of A² at a time."""
    degrees = np.diff(neighbours.indptr).astype(np.float64)
    wedges = (neighbours @ degrees).cumsum()
    cuts = np.searchsorted(wedges, np.arange(_WEDGES_AT_ONCE, wedges[-1], _WEDGES_AT_ONCE))
    counts = np.zeros((len(degrees), 2))
    for rows in np.split(np.arange(len(degrees)), cuts):
        paths = neighbours[rows] @ neighbours
        counts[rows, 0] = (paths * neighbours[rows]).sum(axis=1) / 2
        counts[rows, 1] = ((paths * paths).sum(axis=1) - paths.sum(axis=1)) / 2
    counts[:, 1] -= degrees * (degrees - 1) / 2
    return counts
