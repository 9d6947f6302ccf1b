"""Values from the driver as Polars columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point
from neo4j.time import Date, DateTime, Duration, Time

_PLAIN = {type(None), bool, int, float, str}


def plain(value: Any) -> Any:
    """A value made only of Python's own types. A node or relationship becomes its properties."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Node | Relationship):
        return {name: plain(each) for name, each in value.items() if not name.startswith("kgx_")}
    if isinstance(value, Path):
        return [plain(node) for node in value.nodes]
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, Duration):
        return value.iso_format()
    if isinstance(value, Date | DateTime | Time):
        return value.to_native()
    if isinstance(value, list | Point):
        return [plain(each) for each in value]
    return value.hex() if isinstance(value, bytes | bytearray) else value


def _kinds(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def exact_column(name: str, values: Sequence[Any]) -> pl.Series:
    """A column that changes no value: one of mixed types, or of maps, holds Python objects."""
    if not _kinds(values) <= _PLAIN:
        values = [plain(value) for value in values]
    kinds = _kinds(values)
    if kinds == {list}:
        kinds = _kinds([item for value in values for item in value or ()])
    uniform = len(kinds) <= 1 and kinds <= _PLAIN
    if uniform or all(type(value).__name__ in ("date", "NoneType") for value in values):
        return pl.Series(name, values)
    return pl.Series(name, values, dtype=pl.Object)


def property_column(values: Sequence[Any]) -> pl.Series:
    """A property's values, none of them null, in one type. Mixed numbers become floats, other mixtures text."""
    kinds = _kinds(values)
    if (
        kinds == {list}
        and len(set(map(len, values))) == 1
        and all(value and type(value[0]) is float for value in values)
    ):
        return pl.Series(np.array(values)).arr.to_list()
    if not kinds <= _PLAIN:
        values = [plain(value) for value in values]
    if list in kinds:
        values = [value if isinstance(value, list) else [value] for value in values]
        items = property_column([item for value in values for item in value])
        owners = np.repeat(np.arange(len(values)), [len(value) for value in values])
        lists = pl.DataFrame({"owner": owners, "item": items}).group_by("owner").agg("item")
        everyone = pl.DataFrame({"owner": np.arange(len(values))})
        return everyone.join(lists, on="owner", how="left", maintain_order="left")["item"].fill_null([])
    if len(kinds) > 1 and kinds != {int, float}:
        values = [str(value) for value in values]
    return pl.Series(values, strict=False)
