"""Triples about triples, here called links, as rows of integers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core import progress
from kgx.core.errors import KgxError, listing
from kgx.core.graph import TRAIN, Graph, positions
from kgx.models.kge.splits import Split, hold_out
from kgx.models.kge.triples import Size, Triples, read_named_table

COLUMNS = ("head", "relation", "tail", "link", "head_2", "relation_2", "tail_2")
_PART = "part"


@dataclass(frozen=True)
class Links:
    """
    Attributes:
        triples: The triples that a link may join: those that train the model, and any that a link names.
        names: The relations between triples.
        split: The links, as a row of `triples`, an index into `names`, and another row of `triples`.
    """

    triples: Triples
    names: tuple[str, ...]
    split: Split

    @property
    def size(self) -> Size:
        return Size(len(self.triples), len(self.names))


@dataclass(frozen=True)
class NamedLinks:
    """Links whose two triples are written out. `parts` is a given split."""

    firsts: Triples
    names: pl.Series
    seconds: Triples
    parts: NDArray[np.int8] | None

    def among(self, triples: Triples, holdout: float, seed: int) -> Links:
        """Number the links' triples together with these others, and split the links."""
        count = len(self.names)
        everything = np.concatenate([self.firsts, self.seconds, triples])
        distinct, rows = np.unique(everything, axis=0, return_inverse=True)
        names = self.names.unique().sort()
        links = np.stack(
            [rows[:count], positions(self.names, names), rows[count : 2 * count]], 1, dtype=np.int32
        )
        links, places = np.unique(links, axis=0, return_inverse=True)
        if self.parts is None or not holdout:
            return Links(
                distinct,
                tuple(names),
                hold_out(links, Size(len(distinct), len(names)), holdout, seed, cover=False),
            )
        parts = np.full(len(links), np.iinfo(np.int8).max, np.int8)
        np.minimum.at(parts, places, self.parts)
        if not (parts == TRAIN).any():
            raise KgxError("None of the triples about triples is for training. Give --holdout 0.")
        return Links(distinct, tuple(names), Split(links, parts))


def read_links(graph: Graph, source: Path | pl.DataFrame | None) -> NamedLinks:
    """The links of a table, a file or a folder with a split; by default, those that came with the graph."""
    if source is None:
        table = graph.triple_links() if graph.triple_links else pl.DataFrame(schema=COLUMNS)
    else:
        table = source if isinstance(source, pl.DataFrame) else _read(source)
    if not set(COLUMNS) <= set(table.columns):
        raise KgxError(f"A table of triples about triples needs the columns {listing(COLUMNS)}.")
    table = table.with_columns(pl.col(COLUMNS).cast(pl.String))
    relations = pl.Series(graph.type_names, dtype=pl.String)
    rows = np.stack(
        [
            positions(table[name], relations if name.startswith("relation") else graph.keys)
            for name in COLUMNS
            if name != "link"
        ],
        axis=1,
    )
    inside = (rows >= 0).all(axis=1) & table["link"].is_not_null().to_numpy()
    if not inside.any():
        raise KgxError(
            "Found no triples about this graph's triples. Load some, as in "
            "`<< :a :p :b >> :implies << :b :q :c >>`, or give --links."
        )
    if not inside.all():
        progress.warn(f"Left out {np.sum(~inside):,} triples about triples that lie outside the graph.")
    parts = table[_PART].to_numpy()[inside].astype(np.int8) if _PART in table else None
    return NamedLinks(rows[inside, :3], table["link"].filter(inside), rows[inside, 3:], parts)


def _read(path: Path) -> pl.DataFrame:
    from kgx.sources.open import given_split

    files = given_split(path)
    if not files:
        return _read_file(path).drop(_PART, strict=False)
    tables = (_read_file(file).select(COLUMNS) for file in files.values())
    return pl.concat(table.with_columns(pl.lit(part).alias(_PART)) for part, table in enumerate(tables))


def _read_file(path: Path) -> pl.DataFrame:
    from kgx.sources.read_graph import read_triple_links

    if "2id." in path.name:
        return _read_numbered(path)
    if not {".csv", ".tsv", ".txt", ".parquet"} & {suffix.lower() for suffix in path.suffixes}:
        table: pl.DataFrame = read_triple_links(path)
        return table
    table = read_named_table(path)
    if table.width == len(COLUMNS) and set(table.columns) != set(COLUMNS):
        table.columns = list(COLUMNS)
    return table


def _read_numbered(path: Path) -> pl.DataFrame:
    """The layout of BiVE's authors: OpenKE's files, in which each entity is named `head_tail_relation`."""
    from kgx.sources.read_graph import read_graph
    from kgx.sources.streams import open_bytes

    def names(kind: str) -> dict[str, str]:
        with open_bytes(path.with_name(kind + path.name[path.name.index("2id.") :])) as stream:
            lines = stream.read().decode(errors="replace").splitlines()
        return {number: name for name, number in (line.split() for line in lines if len(line.split()) == 2)}

    triples, relations = names("entity"), names("relation")

    def written_out(column: str, suffix: str) -> pl.Expr:
        parts = pl.col(column).replace_strict(triples, default=None).str.split_exact("_", 2)
        return parts.struct.rename_fields(
            [name + suffix for name in ("head", "tail", "relation")]
        ).struct.unnest()

    numbered: pl.DataFrame = read_graph(path).triples()
    link = pl.col("relation").replace(relations).alias("link")
    return numbered.select(written_out("head", ""), link, written_out("tail", "_2"))
