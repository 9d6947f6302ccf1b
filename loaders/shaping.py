"""Columns as triples, and their account in the tally."""

from collections.abc import Iterable, Iterator

import polars as pl

from kgx.sources.mapping.keys import written_resource
from kgx.sources.triples import RDF, TRIPLE_SCHEMA, TRIPLE_TERM, XSD, Tally

# The loaders share these, so that `Person` and `title` mean the same in a database that holds several.
PERSON = "http://schema.org/Person"
NAME = "http://schema.org/name"
POSITION = "http://schema.org/position"
TITLE = "http://purl.org/dc/terms/title"
TYPE = f"{RDF}type"

BATCH_ROWS = 200_000

Term = str | pl.Expr


def _triples(rows: pl.DataFrame, predicate: Term, value: Term, datatype: str | None) -> pl.DataFrame:
    def column(term: Term | None) -> pl.Expr:
        return (term if isinstance(term, pl.Expr) else pl.lit(term)).cast(pl.String)

    parts = [pl.col("subject"), *map(column, (predicate, value, datatype, None, None))]
    return rows.select(**dict(zip(TRIPLE_SCHEMA, parts, strict=True))).drop_nulls(["predicate", "object"])


def links(rows: pl.DataFrame, predicate: Term, target: Term) -> pl.DataFrame:
    """A link from each row's `subject`, unless the target is null. Text is an IRI, not a column's name."""
    return _triples(rows, predicate, target, None)


def literals(rows: pl.DataFrame, predicate: str, column: str, datatype: str = "string") -> pl.DataFrame:
    """A value of each row's `subject`, unless the column is null there."""
    return _triples(rows, predicate, pl.col(column), XSD + datatype)


def reified(rows: pl.DataFrame, label: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For rows of `subject`, `predicate` and `target`: the triples that reify them, and the reifiers' rows.

    Literals of the reifiers show as properties of the links.
    """
    term = pl.concat_str(
        (written_resource(pl.col(part)) for part in ("subject", "predicate", "target")), separator=" "
    )
    reifiers = rows.with_columns(subject="_:" + label, term=term)
    return _triples(reifiers, f"{RDF}reifies", pl.col("term"), TRIPLE_TERM), reifiers


def leave_out(tally: Tally, count: int) -> None:
    tally.read += count
    tally.filtered += count


def take_faults(tally: Tally, dump: Tally) -> None:
    """Count what reading a dump rejected and repaired."""
    tally.read += dump.rejected
    tally.rejected += dump.rejected
    tally.repaired += dump.repaired


def counted(tables: Iterable[pl.DataFrame], tally: Tally) -> Iterator[pl.DataFrame]:
    """Triples in batches of an even size, counted as read."""
    pending = pl.DataFrame(schema=TRIPLE_SCHEMA)
    for table in tables:
        tally.read += len(table)
        pending = pl.concat([pending, table], rechunk=False)
        while len(pending) >= BATCH_ROWS:
            yield pending.head(BATCH_ROWS).rechunk()
            pending = pending.slice(BATCH_ROWS)
    if len(pending):
        yield pending.rechunk()
