"""Tables of node properties as triples: key, column name, literal."""

from collections.abc import Iterator

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.names import NAME_PROPERTIES
from kgx.sources.rejects import Rejects
from kgx.sources.tables.names import key_column
from kgx.sources.tables.table import LINE, Table
from kgx.sources.tables.values import TEXT, keys, spellings
from kgx.sources.triples import TRIPLE_SCHEMA


def node_batches(table: Table, rejects: Rejects) -> Iterator[pl.DataFrame]:
    columns = table.content_columns
    if len(columns) < 2:
        raise KgxError(
            f"{table.name} needs a column of keys and at least one of values. Check its separator."
        )
    key = _key(table)
    lists = [column for column in columns if table.sample.schema[column] == pl.List(pl.String)]
    typed = spellings(table, [column for column in columns if column not in (key, *lists)])
    typed |= dict.fromkeys(lists, TEXT)
    # `Name` and `TITLE` name a node too.
    usual = {name.lower(): name for name in NAME_PROPERTIES if name not in columns}
    for rows in complete_rows(table, {key: "key"}, rejects):
        for column, spelling in typed.items():
            cells = pl.DataFrame({"subject": rows[key], "cell": rows[column]})
            if column in lists:
                cells = cells.explode("cell")
            triples = cells.select("subject", spelling.literals(pl.col("cell")).struct.unnest())
            yield as_batch(
                triples.drop_nulls("object").with_columns(predicate=pl.lit(usual.get(column.lower(), column)))
            )


def _key(table: Table) -> str:
    """The first column if it holds IRIs, else the one called key, uri, id or the like, else the first."""
    columns = table.content_columns
    if keys(table.sample[columns[0]], table.name).str.contains("^https?://").all():
        return columns[0]
    return columns[key_column(columns) or 0]


def complete_rows(table: Table, roles: dict[str, str], rejects: Rejects) -> Iterator[pl.DataFrame]:
    """Make the columns that have a role text, and reject the rows in which one is empty."""
    samples = {column: keys(table.sample[column], table.name) for column in roles}
    # pandas writes 12 as 12.0 in a column where one number is missing.
    pointed = [column for column, cells in samples.items() if cells.str.contains(r"^-?[0-9]+\.0$").all()]
    if any(cells.str.contains(r"^-?[0-9]+\.0*[1-9]").any() for cells in samples.values()):
        pointed = []
    for rows in table.rows(rejects.add):
        rows = rows.with_columns(keys(rows[column], table.name).alias(column) for column in roles)
        rows = rows.with_columns(pl.col(pointed).str.strip_suffix(".0"))
        for column, role in roles.items():
            if rows[column].has_nulls():
                missing = rows.filter(rows[column].is_null())
                for line, cells in zip(missing[LINE], missing.drop(LINE).iter_rows(), strict=True):
                    text = "\t".join("" if cell is None else str(cell) for cell in cells)
                    rejects.add(line, f"The row has no {role}", text)
                rows = rows.filter(rows[column].is_not_null())
        yield rows


def as_batch(triples: pl.DataFrame) -> pl.DataFrame:
    """Put the columns of TRIPLE_SCHEMA first, with nulls for those that are missing."""
    absent = (pl.lit(None, pl.String).alias(name) for name in TRIPLE_SCHEMA if name not in triples.columns)
    return triples.with_columns(absent).select(*TRIPLE_SCHEMA, pl.exclude(TRIPLE_SCHEMA.names()))
