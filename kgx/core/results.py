"""The kinds of result. They hold tables and figures; other layers save, plot and write them back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.graph import Graph

Column = pl.Series | NDArray[Any]


@dataclass(frozen=True)
class Run:
    """What made a result."""

    name: str = "custom"
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Chart:
    """What `--plot` draws: column `y` against column `x`, in one colour for each value of `series`."""

    title: str
    table: pl.DataFrame
    x: str
    y: str
    series: str | None = None
    style: Literal["line", "points", "bars"] = "line"
    log_x: bool = False
    log_y: bool = False


class Result(ABC):
    """A table, best rows first, and a summary of figures that JSON can hold."""

    run = Run()

    def __init__(self, summary: Mapping[str, Any] | None = None, charts: Sequence[Chart] = ()) -> None:
        self.summary = dict(summary or {})
        self.charts = list(charts)

    @abstractmethod
    def head(self, count: int | None) -> pl.DataFrame:
        """The first rows of the table; with None, all."""

    @cached_property
    def table(self) -> pl.DataFrame:
        return self.head(None)

    def record_run(self, name: str, options: Mapping[str, Any]) -> None:
        self.run = Run(name, options)

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def __repr__(self) -> str:
        table = self.head(10)
        return f"{type(self).__name__}({self.summary})" + (f"\n{table}" if table.width else "")

    def _repr_html_(self) -> str:
        figures = pl.DataFrame({name: [str(value)] for name, value in self.summary.items()})
        return "".join(table._repr_html_() for table in (figures, self.head(20)) if table.width)


class Summary(Result):
    """Figures, and perhaps a table, that belong to no node. `summary["stored"]` is also `.stored`.

    Attributes:
        sections: Texts and tables by heading, which the terminal shows instead of the figures and the table.
    """

    def __init__(
        self,
        summary: Mapping[str, Any] | None = None,
        table: pl.DataFrame | None = None,
        charts: Sequence[Chart] = (),
        sections: Mapping[str, str | pl.DataFrame] | None = None,
    ) -> None:
        super().__init__(summary, charts)
        self._table = pl.DataFrame() if table is None else table
        self.sections = dict(sections or {})

    def head(self, count: int | None) -> pl.DataFrame:
        return self._table[:count]

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["summary"][name]
        except KeyError:
            raise AttributeError(name) from None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The table as a dictionary for each row, as `--json` gives it."""
        return self._table.to_dicts()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def __getitem__(self, name: str) -> Any:
        return self.rows if name == "rows" else self.summary[name]


class Values(Result):
    """Columns of values for some things in a graph. The first is the main one, and NaN means absent.

    A table is sorted by falling `score`, if there is one, unless `ascending`.
    """

    def __init__(
        self,
        graph: Graph,
        values: Column | Mapping[str, Column],
        *,
        rows: NDArray[np.integer] | None = None,
        ascending: bool = False,
        summary: Mapping[str, Any] | None = None,
        charts: Sequence[Chart] = (),
    ) -> None:
        super().__init__(summary, charts)
        self.graph = graph
        self.values = pl.DataFrame(
            dict(values) if isinstance(values, Mapping) else {"score": values}
        ).fill_nan(None)
        self.rows = np.arange(len(self.values)) if rows is None else rows
        self.ascending = ascending

    @abstractmethod
    def _describe(self, entries: NDArray[np.integer]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The columns that stand before and after the values of these entries."""

    def ranking(self) -> NDArray[np.integer]:
        """The entries in the order of the table."""
        if "score" not in self.values:
            return np.arange(len(self.values))
        order = pl.arg_sort_by("score", descending=not self.ascending, nulls_last=True, maintain_order=True)
        return self.values.select(order).to_series().to_numpy()

    def head(self, count: int | None) -> pl.DataFrame:
        entries = self.ranking()[:count]
        before, after = self._describe(entries)
        return pl.DataFrame([*before, *self.values[entries], *after])

    def to_dict(self) -> dict[Any, Any]:
        """The main value by key, or by the keys (and type) of a pair or relationship."""
        return dict(
            zip(self._identities(self.table), self.table[self.values.columns[0]].to_list(), strict=True)
        )

    def top(self, count: int = 10) -> list[Any]:
        """The keys of the first rows."""
        return self._identities(self.head(count))

    def _identities(self, table: pl.DataFrame) -> list[Any]:
        if "key" in table:
            return table["key"].to_list()
        return table.select(name for name in ("head", "relation", "tail") if name in table).rows()

    def _ends(
        self, heads: NDArray[np.integer], tails: NDArray[np.integer]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        first = self.graph.node_table(heads, "head", "head_name")
        second = self.graph.node_table(tails, "tail", "tail_name")
        return pl.DataFrame([first["head"], second["tail"]]), pl.DataFrame(
            [first["head_name"], second["tail_name"]]
        )


class NodeValues(Values):
    """Values for the nodes in `rows`, by default all."""

    def _describe(self, entries: NDArray[np.integer]) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self.graph.node_table(self.rows[entries]), pl.DataFrame()


class RelationshipValues(Values):
    """Values for the relationships in `rows`, by default all."""

    def _describe(self, entries: NDArray[np.integer]) -> tuple[pl.DataFrame, pl.DataFrame]:
        graph, rows = self.graph, self.rows[entries]
        keys, names = self._ends(graph.sources[rows], graph.targets[rows])
        return keys.insert_column(
            1, pl.Series("relation", graph.type_names, pl.String).gather(graph.types[rows])
        ), names


class Pairs(Values):
    """Values for pairs of nodes, which are written back as derived relationships from head to tail.

    Attributes:
        only_heads: Whether only some heads were asked about, so that writing must leave the others' pairs alone.
    """

    only_heads = False

    def __init__(
        self,
        graph: Graph,
        heads: NDArray[np.integer],
        tails: NDArray[np.integer],
        values: Column | Mapping[str, Column],
        **rest: Any,
    ) -> None:
        super().__init__(graph, values, **rest)
        self.heads, self.tails = heads, tails

    def _describe(self, entries: NDArray[np.integer]) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self._ends(self.heads[entries], self.tails[entries])


class Communities(NodeValues):
    """Each node's `community`: a number, null for none, or a list of numbers where communities overlap."""

    def __init__(self, graph: Graph, community: Column, **rest: Any) -> None:
        super().__init__(graph, {"community": community}, **rest)

    def overview(self) -> pl.DataFrame:
        """A row per community, largest first, with the names of its best-connected members."""
        members = self.values.with_columns(row=self.rows, degree=self.graph.degrees[self.rows])
        if members["community"].dtype == pl.List:
            members = members.explode("community")
        members = members.drop_nulls("community").sort("degree", descending=True, maintain_order=True)
        groups = members.group_by("community").agg(pl.col("row").head(4), size=pl.len()).explode("row")
        named = groups.with_columns(members=self.graph.node_table(groups["row"].to_numpy())["name"])
        return (
            named.group_by("community", "size")
            .agg("members")
            .sort("size", "community", descending=[True, False])
        )


@dataclass(frozen=True)
class RelationVectors:
    """Relations in the one form from which plain Cypher completes a triple.

    With `scale, swap, shift = forward[relation]`, the query for a head `h` is
    `scale * h + swap * roll(h, dim // 2) + shift`, and the best tails are the nearest to it ("euclidean") or
    have the largest product with it ("dot"). `backward` leads from a tail to its heads in the same way.

    Attributes:
        forward: (types, 3, dim), in the order of the graph's `type_names`.
    """

    forward: NDArray[np.float32]
    backward: NDArray[np.float32]
    metric: Literal["euclidean", "dot"]


class Vectors(NodeValues):
    """An `embedding` for each node in `rows`, and perhaps vectors of the relations or of each relationship.

    Attributes:
        matrix: (nodes, dim).
        similarity: How the vector index compares them.
        triples: (relationships, dim), in the graph's order.
    """

    def __init__(
        self,
        graph: Graph,
        matrix: NDArray[np.floating],
        *,
        similarity: Literal["cosine", "euclidean"] = "cosine",
        relations: RelationVectors | None = None,
        triples: NDArray[np.float32] | None = None,
        **rest: Any,
    ) -> None:
        self.matrix = np.ascontiguousarray(matrix, np.float32)
        super().__init__(graph, {"embedding": self.matrix}, **rest)
        self.similarity, self.relations, self.triples = similarity, relations, triples


class Model(Result):
    """What training gives. Its summary holds `train_seconds`, `eval_seconds` and `metrics`.

    Attributes:
        predictions: What a supervised model predicts. `--out` and `--write` take these, else the embeddings.
    """

    embeddings: Vectors
    predictions: Values | None = None

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(self.summary.get("metrics") or {})

    @property
    def output(self) -> Values:
        return self.embeddings if self.predictions is None else self.predictions

    def head(self, count: int | None) -> pl.DataFrame:
        return self.output.head(count)

    def record_run(self, name: str, options: Mapping[str, Any]) -> None:
        super().record_run(name, options)
        # Whichever of them is written back, its run record tells of the model.
        for result in (self.embeddings, self.output):
            result.run, result.summary = self.run, self.summary

    @abstractmethod
    def save(self, folder: Path | str) -> None:
        """Write a folder that `kgx.load_model` reads."""
