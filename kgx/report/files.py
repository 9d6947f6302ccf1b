"""A result's table as a file or as JSON."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kgx.core.errors import UsageError, listing
from kgx.core.files import check_writable, replacing
from kgx.core.results import Result

TABLE_SUFFIXES = (".parquet", ".csv", ".tsv", ".json")


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise UsageError(
            f"Cannot tell the format of {path}. End its name in one of {listing(TABLE_SUFFIXES)}."
        )
    check_writable(path)


def save(result: Result, path: Path | str, *, top: int | None = None) -> None:
    """Write a result's table as Parquet, CSV, TSV or JSON, by the file's extension.

    In CSV and TSV a list is JSON text, and a text that a spreadsheet would run as a formula gets a leading `'`.
    """
    path = Path(path)
    check_table_path(path)
    table, suffix = result.head(top), path.suffix.lower()
    with replacing(path) as new:
        if suffix == ".json":
            new.write_text(rows_as_json(table), encoding="utf-8")
        elif suffix == ".parquet":
            pl.DataFrame(
                [_as_text(each) if each.dtype == pl.Object else each for each in table]
            ).write_parquet(new)
        else:
            columns = [_for_spreadsheets(column) for column in table]
            pl.DataFrame(columns).write_csv(new, separator="," if suffix == ".csv" else "\t")


def as_json(value: Any) -> str:
    """Strict JSON: a number that is not finite becomes null, and a date or path its text."""
    return json.dumps(_plain(value), ensure_ascii=False, default=str)


def rows_as_json(table: pl.DataFrame) -> str:
    simple = all(kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Array) for kind in table.dtypes)
    return table.write_json() if simple and table.width else as_json(table.to_dicts())


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object:
        texts = [each if each is None or isinstance(each, str) else as_json(each) for each in column]
        return pl.Series(column.name, texts, pl.String)
    encoded = column.to_frame("v").select(
        pl.when(pl.col("v").is_not_null()).then(pl.struct("v").struct.json_encode())
    )
    return encoded.to_series().str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)


def _for_spreadsheets(column: pl.Series) -> pl.Series:
    name = column.name
    if column.dtype.is_nested() or column.dtype == pl.Object:
        column = _as_text(column)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = _defused(column.cast(pl.String))
    return column.alias(_defused(pl.Series([name])).item())


def _defused(texts: pl.Series) -> pl.Series:
    is_formula = texts.str.contains(r"^\s*[=+\-@]") & ~texts.str.contains(r"^[+-]?[\d.]+$")
    return ("'" + texts).zip_with(is_formula.fill_null(False), texts)
