"""RDF/XML. Expat checks it first, since pyoxigraph accepts cut-off files and expands entities without limit."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO, NoReturn
from xml.parsers import expat

import polars as pl
import pyoxigraph as ox

from kgx.core.errors import KgxError
from kgx.sources.rdf.faults import reason_for
from kgx.sources.rdf.lenient import checked_batches
from kgx.sources.rejects import Rejects
from kgx.sources.streams import MAX_LINE_BYTES, open_bytes, utf8_blocks
from kgx.sources.triples import RDF

MAX_DEPTH = 1000
MAX_ENTITY_CHARACTERS = 10_000
# Finding a rejected term's line takes a pass over the file, so only the first few get one.
_LOCATED_REJECTS = 20
_DECLARATION = re.compile(rb"""(<\?xml[^>]*?)\sencoding\s*=\s*["']([\w.-]+)["']""")


def read_rdfxml(path: Path, stream: IO[bytes], rejects: Rejects, base: str | None) -> Iterator[pl.DataFrame]:
    """Read `stream`, which is the file at `path`, once a pass over that has found it well-formed."""
    name = rejects.name
    checker = _Checker(name)
    with open_bytes(path) as first_pass:
        checker.check(_as_utf8(first_pass, name))

    @cache
    def line_of(text: str) -> int:
        if line_of.cache_info().currsize >= _LOCATED_REJECTS:
            return 0
        with open_bytes(path) as lines:
            return next((number for number, line in enumerate(lines, 1) if text.encode() in line), 0)

    text = io.BufferedReader(_Blocks(_as_utf8(stream, name)))
    quads = ox.parse(text, ox.RdfFormat.RDF_XML, base_iri=base, lenient=not rejects.strict)
    try:
        yield from checked_batches(quads, rejects, checker.labels, line_of)
    except SyntaxError as error:
        raise KgxError(
            f"{name} is not valid RDF/XML: {reason_for(error)}. Fix it, or check its format."
        ) from None


def _as_utf8(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """Recode from the encoding that the document declares, with line ends as XML defines them."""
    blocks = utf8_blocks(stream, name)
    start, encoding = next(blocks), "utf-8"
    if declared := _DECLARATION.match(start):
        start = declared[1] + start[declared.end() :]
        if not declared[2].lower().startswith(b"utf-16"):
            encoding = declared[2].decode()
    try:
        b"<".decode(encoding)
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        yield decoder.decode(start).encode()
        yield from (decoder.decode(block).encode() for block in blocks)
        yield decoder.decode(b"", final=True).encode()
    except (LookupError, UnicodeError):
        raise KgxError(f"{name} cannot be read as {encoding}. Save it as UTF-8, and declare that.") from None


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if size := self._block.readinto(buffer):
            return size
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)


class _Checker:
    """Refuses XML that is ill-formed, too deep or given to large entities, and notes its blank node labels."""

    def __init__(self, name: str) -> None:
        self.labels: set[str] = set()
        self._name = name
        self._depth = self._since_a_tag = 0
        self._entity_sizes = dict.fromkeys(("amp", "lt", "gt", "quot", "apos"), 1)
        self._parser = expat.ParserCreate(namespace_separator="")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._entity
        self._parser.SkippedEntityHandler = self._skipped

    def check(self, blocks: Iterator[bytes]) -> None:
        try:
            for block in blocks:
                self._since_a_tag += len(block)
                self._parser.Parse(block, False)
                if self._since_a_tag > MAX_LINE_BYTES:
                    self._refuse(f"a value is longer than the limit of {MAX_LINE_BYTES // 10**6} MB.")
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise KgxError(
                f"{self._name}, line {error.lineno}: the XML is broken or cut off "
                f"({expat.ErrorString(error.code)}). Fix it, or download it again."
            ) from None

    def _refuse(self, problem: str) -> NoReturn:
        raise KgxError(f"{self._name}, line {self._parser.CurrentLineNumber}: {problem}")

    def _start(self, element: str, attributes: dict[str, str]) -> None:
        if self._depth == 0 and ":" not in element:
            remedy = (
                "Load it with `kgx load dblp --dump FILE`." if element == "dblp" else "Convert it to RDF."
            )
            self._refuse(f"<{element}> begins XML that is not RDF/XML. {remedy}")
        self._depth += 1
        self._since_a_tag = 0
        if self._depth > MAX_DEPTH:
            self._refuse(f"elements nest over {MAX_DEPTH:,} deep, which is the limit.")
        if label := attributes.get(RDF + "nodeID"):
            self.labels.add(f"_:{label}")

    def _end(self, element: str) -> None:
        self._depth -= 1

    def _entity(self, entity: str, is_parameter: bool, value: str | None, *external: str | None) -> None:
        if value is None:
            self._refuse(f"the entity {entity} is in another file, which is never opened. Write its text in.")
        inner = re.findall(r"&([^#;\s][^;\s]*);", value)
        if undeclared := set(inner) - set(self._entity_sizes):
            self._skipped(min(undeclared), False)
        self._entity_sizes[entity] = len(value) + sum(self._entity_sizes[each] for each in inner)
        if self._entity_sizes[entity] > MAX_ENTITY_CHARACTERS:
            self._refuse(
                f"the entity {entity} expands past the limit of {MAX_ENTITY_CHARACTERS:,} characters."
            )

    def _skipped(self, entity: str, is_parameter: bool) -> None:
        self._refuse(f"the entity {entity} is used before this file declares it. Declare it first.")
