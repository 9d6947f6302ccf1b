"""Sources that have no path. Each is named by a hash of its content, so that one never replaces another."""

import hashlib
import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import polars as pl

from kgx.core.errors import KgxError
from kgx.sources.files import FileSource
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects, counted
from kgx.sources.streams import CHUNK_BYTES
from kgx.sources.tables.links import link_batches
from kgx.sources.tables.table import frame_table
from kgx.sources.triples import Tally

_HASH_DIGITS = 16


class _Spooled(FileSource):
    """Bytes in a temporary file, which lasts as long as this object."""

    def __init__(self, kind: str, blocks: Iterable[bytes], reading: Reading) -> None:
        folder = Path(tempfile.mkdtemp(prefix="kgx-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        path, digest = folder / kind, hashlib.sha256()
        with path.open("wb") as file:
            for block in blocks:
                digest.update(block)
                file.write(block)
        super().__init__(path, reading, f"{kind}:{digest.hexdigest()[:_HASH_DIGITS]}")


class StreamSource(_Spooled):
    """Standard input, a pipe or an open file, in any format."""

    def __init__(self, stream: IO[Any], reading: Reading = Reading()) -> None:
        super().__init__("input", _blocks(stream), reading)
        if not self.path.stat().st_size:
            raise KgxError("The input is empty. Check the command that writes it.")


def _blocks(stream: IO[Any]) -> Iterator[bytes]:
    while block := stream.read(CHUNK_BYTES):
        yield block.encode() if isinstance(block, str) else block


class RdflibSource(_Spooled):
    """An rdflib graph, or a data set with its named graphs."""

    def __init__(self, graph: Any, reading: Reading = Reading()) -> None:
        # rdflib's order varies from run to run.
        lines = sorted(_rdflib_lines(graph))
        super().__init__(
            "rdflib", (line.encode(errors="surrogatepass") for line in lines), replace(reading, format="nq")
        )


def _rdflib_lines(graph: Any) -> Iterator[str]:
    """N-Quads, in which invalid terms are left for the reader to repair or reject. rdflib's own writer raises."""
    import rdflib
    from rdflib.graph import DATASET_DEFAULT_GRAPH_ID

    def written(term: Any) -> str:
        if isinstance(term, rdflib.Literal):
            suffix = f"@{term.language}" if term.language else f"^^<{term.datatype}>" if term.datatype else ""
            return json.dumps(str(term), ensure_ascii=False) + suffix
        if isinstance(term, rdflib.BNode):
            return "_:" + re.sub(r"[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):x}_", term)
        return "<" + re.sub(r"[<>\n\r]", lambda found: quote(found[0]), term) + ">"

    if not isinstance(graph, rdflib.ConjunctiveGraph):
        yield from (" ".join(map(written, triple)) + " .\n" for triple in graph)
        return
    default = (None, DATASET_DEFAULT_GRAPH_ID, getattr(graph, "default_graph", graph).identifier)
    for *triple, context in graph.quads((None, None, None, None)):
        name = getattr(context, "identifier", context)
        yield " ".join(map(written, triple if name in default else [*triple, name])) + " .\n"


class FrameSource:
    """A Polars table of triples or edges, whose columns are named as a file's would be."""

    def __init__(self, frame: pl.DataFrame, reading: Reading = Reading()) -> None:
        self._frame, self._reading = frame, reading
        digest = hashlib.sha256(frame.write_ndjson().encode())
        self.name = f"table:{digest.hexdigest()[:_HASH_DIGITS]}"

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        rejects = Rejects(self.name, self._reading, tally)
        table = frame_table(self._frame.lazy(), self.name)
        return counted(link_batches(table, rejects, self._reading.columns), rejects)
