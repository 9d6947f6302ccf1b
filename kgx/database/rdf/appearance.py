"""How statements are written to nodes or links: labels, visible properties and `kgx_terms`."""

from typing import Any

import polars as pl

from kgx.database.rdf.natives import natives
from kgx.database.rdf.terms import class_lines, encode, literal_lines
from kgx.sources.mapping.names import ALL, NameMap
from kgx.sources.mapping.statements import IS_CLASS, IS_LITERAL
from kgx.sources.mapping.visible import ranked, visible


class Appearance:
    """The classes and literals of `count` owners, numbered from 0, as they are stored.

    Attributes:
        classes: The distinct `owner` and `name` of the classes, sorted.
        shown: The literals as `visible` describes them.
        lines: The `owner` and `line` of each term.
    """

    def __init__(self, terms: pl.DataFrame, count: int, name_map: NameMap) -> None:
        self.count, self._many = count, name_map.many
        classes = terms.filter(IS_CLASS)
        self.classes = classes.select("owner", "name").unique().sort("owner", "name")
        self.shown = visible(ranked(terms.filter(IS_LITERAL), name_map.language))
        self.lines = pl.concat([class_lines(classes), literal_lines(self.shown)])

    def terms(self) -> pl.Series:
        return encode(self.lines, self.count)

    def labels(self, structure: pl.Series | None = None) -> pl.Series:
        """Each owner's classes and its `structure`, joined by colons, which no name holds."""
        labels = self.classes.group_by("owner").agg(pl.col("name").str.join(":"))
        owners = pl.int_range(self.count, dtype=labels["owner"].dtype, eager=True).to_frame("owner")
        joined = owners.join(labels, on="owner", how="left", maintain_order="left")
        return joined.select(
            pl.concat_str(pl.lit(structure), "name", separator=":", ignore_nulls=True)
        ).to_series()

    def properties(self, start: int, stop: int) -> list[dict[str, Any]]:
        """The visible properties of a run of owners."""
        first, last = self.shown["owner"].search_sorted(pl.Series([start, stop]))
        shown = self.shown[first:last]
        properties: list[dict[str, Any]] = [{} for _ in range(start, stop)]
        for owner, name, value in scalars(shown):
            properties[owner - start][name] = value
        for owner, name, value in items(shown.filter(pl.col("name").is_in(self._many))):
            properties[owner - start].setdefault(name + ALL, []).append(value)
        return properties


def scalars(shown: pl.DataFrame) -> "zip[tuple[int, str, Any]]":
    """The owner, name and value of each scalar."""
    rows = shown.filter("is_scalar")
    return zip(
        rows["owner"].to_list(), rows["name"].to_list(), natives(rows["kind"], rows["text"]), strict=True
    )


def items(shown: pl.DataFrame) -> "zip[tuple[int, str, Any]]":
    """The owner, name and value of each item of each list."""
    rows = shown.filter("is_item")
    values = natives(rows["item_kind"], rows["item"])
    return zip(rows["owner"].to_list(), rows["name"].to_list(), values, strict=True)
