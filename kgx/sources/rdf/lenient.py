"""Whole documents (RDF/XML, JSON-LD), parsed leniently so that a bad term costs only its own triple."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

import polars as pl
import pyoxigraph as ox

from kgx.sources.rdf.faults import reason_for, repaired
from kgx.sources.rdf.plain import are_plain
from kgx.sources.rdf.terms import BlankNodes, quad_lines, read_lines, split_lines
from kgx.sources.rejects import Rejects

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
        rows = (~are_plain(lines, graphs=True)).arg_true()
        checked = [_checked(line, rejects, line_of) for line in lines.gather(rows)]
        lines = lines.scatter(rows, pl.Series(checked, dtype=pl.String)).drop_nulls()
        yield blank_nodes.relabel(split_lines(lines, graphs=True), written)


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
