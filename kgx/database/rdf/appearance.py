"""How statements are written to nodes or links: labels, visible properties and `kgx_terms`."""

from typing import Any

import polars as pl

from kgx.database.rdf.natives import natives
from kgx.database.rdf.terms import class_lines, encode, literal_lines
from kgx.sources.mapping.columns import joined_by_owner
from kgx.sources.mapping.keys import RESOURCE
from kgx.sources.mapping.names import ALL, NameMap
from kgx.sources.mapping.statements import IS_CLASS, IS_LITERAL
from kgx.sources.mapping.visible import STARTS_PROPERTY, ranked, visible


class Appearance:
    """The classes and literals of `count` owners, numbered from 0, as they are stored.

    Attributes:
        classes: The distinct `owner` and `name` of the classes, sorted.
        shown: The literals as `visible` describes them.
        lines: The `owner` and `line` of each term.
    """

    def __init__(self, terms: pl.DataFrame, count: int, name_map: NameMap) -> None:
        self.count, self._many = count, name_map.many
        classes = terms.filter(IS_CLASS).select("owner", "name", "origin")
        classes = classes.sort(
            "owner", pl.col("name").cast(pl.Enum(classes["name"].unique().sort())), "origin"
        )
        self.classes = classes.filter(STARTS_PROPERTY).drop("origin")
        self.shown = visible(ranked(terms.filter(IS_LITERAL), name_map.language))
        self.lines = pl.concat([class_lines(classes), literal_lines(self.shown)])

    def terms(self) -> pl.Series:
        return encode(self.lines, self.count)

    def labels(self, structure: pl.Series) -> pl.Series:
        """Each owner's labels, which include Resource and its `structure`, joined by colons."""
        classes = joined_by_owner(self.classes["owner"], self.classes["name"], self.count, ":")
        parts = (pl.lit(RESOURCE), pl.lit(structure), pl.lit(classes))
        return pl.select(pl.concat_str(parts, separator=":", ignore_nulls=True)).to_series()

    def clear(self, owners: pl.Series) -> None:
        """Leave some owners bare."""
        others = ~pl.col("owner").is_in(owners.implode())
        self.classes, self.shown, self.lines = (
            each.filter(others) for each in (self.classes, self.shown, self.lines)
        )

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
