"""Turtle and TriG, a chunk of whole statements at a time. Plain lines among them take the fast path."""

import re
from collections.abc import Iterator
from typing import IO

import polars as pl
import pyoxigraph as ox

from kgx.core.errors import KgxError
from kgx.sources.rdf.faults import LONG_STRING, SHORT_STRING, TOKEN, check_nesting, cut_off
from kgx.sources.rdf.mending import Mender
from kgx.sources.rdf.plain import Chunk, chunks, decoded
from kgx.sources.rdf.stand_ins import FILLER, UNKNOWN_SCHEME
from kgx.sources.rdf.terms import BlankNodes, quad_lines, written_labels
from kgx.sources.rejects import Rejects
from kgx.sources.streams import MAX_LINE_BYTES

MAX_STATEMENT_CHARACTERS = 32_000_000

_LINE_END = r"[ \t\r]*+(?:#.*)?\n"
# Whole lines, up to the first that ends a statement or a graph. Any text is scanned, valid or not: a string
# that is not closed takes the rest of its line.
_STATEMENT = (
    rf"""(?:[^"'<#.\\}}]++|<[^<>\n]*+>|#.*+|\\[\s\S]|[.}}](?!{_LINE_END})|(?<=\|)\}}|<"""
    # This may be a number that is cut after its point.
    r"|(?<=[0-9])\.(?=\r?\n[ \t])"
    # A long string that is followed by a word has lost its end, and met the start of the next.
    rf"|(?:{LONG_STRING})(?![^\W\d]|\s+(?!true|false)[^\W\d]\w*+\s)|UNFINISHED"
    rf"""|(?!"{{3}}|'{{3}})(?:{SHORT_STRING})|["'].*+)*+[.}}]{_LINE_END}"""
)
_AT_END = re.compile(_STATEMENT.replace("|UNFINISHED", ""))
# Before the end of the file, a long string that is not closed may yet be.
_BEFORE_END = re.compile(_STATEMENT.replace("UNFINISHED", rf"""(?!{LONG_STRING})(?:"{{3}}|'{{3}})[\s\S]*+"""))
_OPENS_A_STRING_OR_GRAPH = re.compile(r"\"{3}|'{3}|\{")
_PROBE = "<kgx:probe> <kgx:probe> <kgx:probe>"


def read_turtle(
    stream: IO[bytes], rejects: Rejects, base: str | None, *, graphs: bool
) -> Iterator[pl.DataFrame]:
    """Read Turtle, or TriG if `graphs` is set."""
    parser = _Parser(rejects, base, graphs)
    cut = False
    for chunk in chunks(stream, rejects.name, graphs=False):
        cut = chunk.cut
        if not cut and parser.between_statements and (runs := _runs_between_plain_lines(chunk)) is not None:
            yield chunk.batch
            for first_line, lines in runs:
                parser.feed("\n".join(lines) + "\n", first_line)
                if first_line + len(lines) <= chunk.last_line:
                    parser.finish()
        else:
            parser.feed(decoded(chunk.text) + "\n" * cut, chunk.first_line)
        yield parser.take()
    parser.finish_file(cut)
    yield parser.take()


def _runs_between_plain_lines(chunk: Chunk) -> list[tuple[int, list[str]]] | None:
    """The first line and text of each run of other lines, if these are few and open no long string or graph."""
    if len(chunk.others) > len(chunk.batch) / 9:
        return None
    runs: list[tuple[int, list[str]]] = []
    for number, line in chunk.numbered_others():
        if _OPENS_A_STRING_OR_GRAPH.search(line):
            return None
        if not runs or runs[-1][0] + len(runs[-1][1]) < number:
            runs.append((number, []))
        runs[-1][1].append(line)
    return runs


def _statements(text: str, statement: re.Pattern[str]) -> tuple[list[str], str]:
    """The whole statements that a text begins with, and the rest."""
    statements, start = [], 0
    while found := statement.match(text, start):
        statements.append(found[0])
        start = found.end()
    return statements, text[start:]


class _Parser:
    """Parses a document in pieces, and carries its prefixes, base and open graph from one to the next."""

    def __init__(self, rejects: Rejects, base: str | None, graphs: bool) -> None:
        self._rejects, self._base, self._graphs = rejects, base, graphs
        self._prefixes: dict[str, str] = {}
        self._preamble = ""
        # The name of the graph whose braces are open; empty for the default graph.
        self._open_graph: str | None = None
        self._rest, self._line = "", 1
        self._quads: list[bytes] = []
        self._written: set[str] = set()
        self._blank_nodes = BlankNodes()
        self._has_placeholders = False

    @property
    def between_statements(self) -> bool:
        return self._open_graph is None and all(token["comment"] for token in TOKEN.finditer(self._rest))

    def feed(self, text: str, first_line: int) -> None:
        """Parse whole lines, and keep any unfinished statement for the next call."""
        if self.between_statements:
            self._rest, self._line = "", first_line
        text = self._rest + text
        check_nesting(text, self._rejects.name)
        self._written |= written_labels(text.encode()) - {self._open_graph}
        # Most likely the last line that ends in a dot ends a statement. If not, parsing fails.
        end = text.find("\n", max(text.rfind(".\n"), text.rfind(".\r\n"))) + 1
        may_close = len(text) <= MAX_LINE_BYTES
        if may_close and self._accept(text[:end]):
            self._rest = text[end:]
        else:
            statements, self._rest = _statements(text, _BEFORE_END if may_close else _AT_END)
            self._parse_each(statements)
        if len(self._rest) > MAX_STATEMENT_CHARACTERS:
            raise KgxError(
                f"{self._rejects.name}, line {self._line}: a statement is longer than the limit of "
                f"{MAX_STATEMENT_CHARACTERS // 10**6} MB. Check for an unclosed string, or use N-Triples."
            )

    def finish(self) -> None:
        """Parse what was kept, since nothing can complete it."""
        statements, rest = _statements(self._rest, _AT_END)
        self._rest = ""
        self._parse_each([*statements, rest])

    def finish_file(self, cut: bool) -> None:
        last_line = self._line + self._rest.count("\n") - 1
        if self._accept(self._rest):
            self._rest = ""
        elif cut and not self._rest.rstrip().endswith((".", "}")):
            raise cut_off(self._rejects.name, last_line)
        self.finish()
        if self._open_graph is not None:
            raise cut_off(self._rejects.name, last_line)

    def take(self) -> pl.DataFrame:
        """What was parsed since the last call."""
        batch = self._blank_nodes.batch(b"".join(self._quads), self._written, graphs=self._graphs)
        self._blank_nodes.forget(keep=self._open_graph or "")
        self._quads = []
        self._written = written_labels(self._rest.encode()) | (self._written & {self._open_graph})
        return batch

    def _parse_each(self, statements: list[str]) -> None:
        """Find the invalid statements by halving, and mend them."""
        if not any(statements) or self._accept("".join(statements)):
            return
        if len(statements) > 1:
            self._parse_each(statements[: len(statements) // 2])
            self._parse_each(statements[len(statements) // 2 :])
            return
        self._has_placeholders = True
        self._accept(*Mender(statements[0], self._line, self._error_in, self._rejects).mended())

    def _accept(self, text: str, rejected: int = 0) -> bool:
        """Take in whole statements, `rejected` of whose triples are accounted for, unless there is an error."""
        try:
            quads, parser, open_graph = self._parse(text)
        except SyntaxError:
            return False
        self._base, self._open_graph = parser.base_iri, open_graph
        if parser.prefixes != self._prefixes:
            self._prefixes = parser.prefixes
            self._preamble = "".join(f"@prefix {name}: <{iri}> . " for name, iri in self._prefixes.items())
        self._quads.append(self._without_placeholders(quads, rejected) if self._has_placeholders else quads)
        self._line += text.count("\n")
        return True

    def _without_placeholders(self, quads: bytes, rejected: int) -> bytes:
        filler, unknown = FILLER.encode(), UNKNOWN_SCHEME.encode()
        if filler not in quads and unknown not in quads:
            return quads
        lines = [line for line in quads.splitlines(keepends=True) if filler not in line]
        for line in [line for line in lines if unknown in line][rejected:]:
            self._rejects.add(self._line, "It relies on a term of an invalid line", line.decode())
        return b"".join(line for line in lines if unknown not in line)

    def _error_in(self, text: str) -> SyntaxError | None:
        try:
            self._parse(text)
        except SyntaxError as error:
            # The preamble takes a line.
            error.lineno = (error.lineno or 2) - 1
            return error
        return None

    def _parse(self, text: str) -> tuple[bytes, ox.QuadParser, str | None]:
        """Canonical lines, the finished parser, and the graph that is left open."""
        opening = "" if self._open_graph is None else f"{self._open_graph} {{"
        document = f"{self._preamble}{opening}\n{text}"
        try:
            return *self._run(document), None
        except SyntaxError as error:
            if not self._graphs or (error.lineno or 0) <= document.count("\n"):
                raise
            # The text may end between two statements of a graph. One more statement shows which graph.
            try:
                quads, parser = self._run(f"{document}{_PROBE} }}")
            except SyntaxError:
                raise error from None
        quads, _, graph = quads.rpartition(_PROBE.encode())
        return quads, parser, graph.decode().removesuffix(".\n").strip()

    def _run(self, document: str) -> tuple[bytes, ox.QuadParser]:
        format = ox.RdfFormat.TRIG if self._graphs else ox.RdfFormat.TURTLE
        parser = ox.parse(document, format, base_iri=self._base)
        return quad_lines(parser), parser
