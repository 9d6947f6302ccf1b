"""Any table, whole."""

import os
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.sources.formats import split_name
from kgx.sources.tables.names import key_column
from kgx.sources.tables.table import open_table
from kgx.sources.tables.values import TEXT, Spelling, spellings, warn_of_twins

_DTYPES = {"integer": pl.Int64, "double": pl.Float64}


def read_table(
    path: str | os.PathLike[str], *, header: bool | None = None, typed: bool = True
) -> pl.DataFrame:
    """Read a CSV, TSV, space-separated or Parquet file, compressed or not. A malformed row is an error.

    A column called key comes first. In a text file the first column stays text, as does one called id.

    Args:
        header: Whether the first row names the columns, if that is known. Without one they are `column_1`,
            `column_2` and so on.
        typed: Whether to read the other columns as numbers, booleans and dates where all their cells are such.
    """
    path = Path(path)

    def refuse(line: int, reason: str, text: str) -> None:
        raise KgxError(f"{path}, line {line}: {reason}. Fix that row.")

    # A single column of names has spaces too.
    spaces = split_name(path)[1] not in ("csv", "tsv")
    table = open_table(path, str(path), header=header, expect_header=True, spaces=spaces)
    if not table.columns:
        raise KgxError(f"{path} is empty. Check the path.")
    columns = table.content_columns
    columns = sorted(columns, key=lambda column: column.lower() != "key")
    rows = pl.concat([*table.rows(refuse)] or [table.sample])
    key = columns[key_column(columns) or 0]
    types = (
        spellings(table, [column for column in columns[1:] if column != key])
        if typed and table.layout
        else {}
    )
    for column, spelling in types.items():
        if spelling is TEXT:
            warn_of_twins(table, [column])
    return pl.DataFrame(
        [_typed(rows[column], types[column]) if column in types else rows[column] for column in columns]
    )


def _typed(cells: pl.Series, spelling: Spelling) -> pl.Series:
    lexical = cells.to_frame().select(spelling.lexical(pl.first())).to_series().alias(cells.name)
    if spelling.datatype == "boolean":
        return lexical == "true"
    if spelling.datatype == "date":
        return lexical.str.to_date()
    values = lexical.cast(_DTYPES.get(spelling.datatype, pl.String), strict=False)
    # An integer too large for 64 bits stays as it was written.
    return values if values.null_count() == lexical.null_count() else lexical
