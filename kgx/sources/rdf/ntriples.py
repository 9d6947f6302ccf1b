"""N-Triples and N-Quads. Each line stands alone, so a bad one takes no other with it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import polars as pl
import pyoxigraph as ox

from kgx.sources.rdf.faults import check_nesting, cut_off, reason_for, repaired, shown
from kgx.sources.rdf.plain import Chunk, chunks
from kgx.sources.rdf.terms import BlankNodes, quad_lines, written_labels
from kgx.sources.rejects import Rejects

_OLDER_STAR = re.compile(r"<<(?!\()")
_NAMES_A_GRAPH = re.compile(r"^\s*\S+\s+\S+\s+\S.*\s<[^<>]*>\s*$")
_GRAPH_AT_END = re.compile(r"(.*\S)\s+(<[^<>]*>|_:\S+)\s*\.\s*")


def read_ntriples(
    stream: IO[bytes], rejects: Rejects, base: str | None, *, graphs: bool
) -> Iterator[pl.DataFrame]:
    """Read lines, which may name a graph if `graphs` is set. With a base, relative IRIs are repaired."""
    parser = _LineParser(rejects, base, graphs)
    blank_nodes = BlankNodes()
    for chunk in chunks(stream, rejects.name, graphs=graphs):
        yield chunk.batch
        if others := [(number, line) for number, line in chunk.numbered_others() if line]:
            text = "\n".join(line for _, line in others)
            check_nesting(text, rejects.name)
            quads = parser.all_at_once(text) or b"".join(parser.alone(*other, chunk) for other in others)
            yield blank_nodes.batch(quads, written_labels(text.encode()), graphs=graphs)
            blank_nodes.forget()


class _LineParser:
    """Turns lines in any spelling into canonical ones."""

    def __init__(self, rejects: Rejects, base: str | None, graphs: bool) -> None:
        self._rejects, self._base, self._graphs = rejects, base, graphs
        self._format = ox.RdfFormat.N_QUADS if graphs else ox.RdfFormat.N_TRIPLES

    def all_at_once(self, text: str) -> bytes | None:
        with suppress(SyntaxError):
            return quad_lines(ox.parse(text, self._format))
        return None

    def alone(self, number: int, line: str, chunk: Chunk) -> bytes:
        try:
            return self._parse(line)
        except SyntaxError as error:
            reason = reason_for(error, line)
        if chunk.cut and number == chunk.last_line and not line.rstrip().endswith("."):
            raise cut_off(self._rejects.name, number)
        if not self._rejects.strict and (quads := self._repair(line)):
            self._rejects.tally.repaired += 1
            return quads
        self._rejects.add(number, reason, shown(line))
        return b""

    def _parse(self, line: str) -> bytes:
        try:
            return quad_lines(ox.parse(line, self._format))
        except SyntaxError:
            if not _OLDER_STAR.search(line):
                raise
            return self._as_trig(line, None)

    def _as_trig(self, line: str, base: str | None) -> bytes:
        try:
            return quad_lines(ox.parse(line, ox.RdfFormat.TURTLE, base_iri=base))
        except SyntaxError:
            if not (self._graphs and (quad := _GRAPH_AT_END.fullmatch(line))):
                raise
            return quad_lines(ox.parse(f"{quad[2]} {{ {quad[1]} }}", ox.RdfFormat.TRIG, base_iri=base))

    def _repair(self, line: str) -> bytes | None:
        line = repaired(line)
        # A line without its dot may be cut short, unless it ends with the IRI of its last possible term.
        is_whole = line.rstrip().endswith(">") and (not self._graphs or _NAMES_A_GRAPH.search(line))
        for guess in (line, f"{line} .") if is_whole else (line,):
            with suppress(SyntaxError):
                return self._as_trig(guess, self._base) if self._base else self._parse(guess)
        return None
