"""RDF/XML, JSON-LD and the answers of endpoints, read leniently so that a bad term costs only its own triple."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from urllib.parse import quote

import polars as pl
import pyoxigraph as ox

from kgx.sources.rdf.faults import reason_for, repaired
from kgx.sources.rdf.plain import are_plain
from kgx.sources.rdf.terms import BlankNodes, parts_of, quad_lines, read_lines, split_lines
from kgx.sources.rejects import Rejects, counted

BATCH_QUADS = 50_000


def checked_batches(
    quads: Iterator[ox.Quad], rejects: Rejects, written: set[str], line_of: Callable[[str], int]
) -> Iterator[pl.DataFrame]:
    """Check, repair or reject what a lenient parser yields.

    Args:
        written: The document's own blank node labels.
        line_of: The first line that holds a text, or 0.
    """
    blank_nodes = BlankNodes()
    while some := list(islice(quads, BATCH_QUADS)):
        lines = read_lines(quad_lines(some))
        if len(lines) != len(some):
            # An invalid IRI holds a line break.
            lines = pl.Series([f"{quad} .".replace("\n", " ") for quad in some])
        yield blank_nodes.relabel(_checked_lines(lines, rejects, line_of), written)


def checked_triples(batches: Iterator[pl.DataFrame], rejects: Rejects) -> Iterator[pl.DataFrame]:
    """Count the triples of an endpoint, whose terms may be as invalid as those of a dump, and mend them alike."""

    def node(column: str) -> pl.Expr:
        iri = "<" + pl.col(column).str.replace_many({mark: quote(mark) for mark in "<>\n\r\\"}) + ">"
        return pl.when(pl.col(column).str.contains("^_:b[0-9a-f]*$")).then(column).otherwise(iri)

    text = pl.struct(o="object").struct.json_encode().str.slice(len('{"o":')).str.head(-1)
    language = pl.col("language").str.replace_all("[^a-z0-9_-]", "-")
    literal = text + pl.coalesce("@" + language, "^^" + node("datatype"))
    line = pl.concat_str(
        node("subject"), node("predicate"), pl.coalesce(literal, node("object")), pl.lit("."), separator=" "
    )
    checked = (_checked_lines(batch.select(line).to_series(), rejects, lambda _: 0) for batch in batches)
    return counted(checked, rejects)


def _checked_lines(lines: pl.Series, rejects: Rejects, line_of: Callable[[str], int]) -> pl.DataFrame:
    rows = (~are_plain(parts_of(lines), graphs=True)).arg_true()
    checked = [_checked(line, rejects, line_of) for line in lines.gather(rows)]
    return split_lines(lines.scatter(rows, pl.Series(checked, dtype=pl.String)).drop_nulls(), graphs=True)


def _checked(line: str, rejects: Rejects, line_of: Callable[[str], int]) -> str | None:
    try:
        return _canonical(line)
    except SyntaxError as error:
        fault = error
    if not rejects.strict:
        try:
            line = _canonical(repaired(line))
        except SyntaxError:
            pass
        else:
            rejects.tally.repaired += 1
            return line
    term = line[(fault.offset or 1) - 1 : (fault.end_offset or 1) - 1].strip("<>@")
    # The document may have abbreviated the term's start.
    rejects.add(line_of(re.split("[/#]", term)[-1] or term), reason_for(fault), line)
    return None


def _canonical(line: str) -> str:
    return quad_lines(ox.parse(line, ox.RdfFormat.N_QUADS)).decode().removesuffix("\n")
