"""A file as a source of triples."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl
import pyoxigraph as ox

from kgx.core.errors import KgxError
from kgx.core.progress import task
from kgx.sources.formats import Format, format_of
from kgx.sources.rdf.jsonld import read_jsonld
from kgx.sources.rdf.ntriples import read_ntriples
from kgx.sources.rdf.rdfxml import read_rdfxml
from kgx.sources.rdf.turtle import read_turtle
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects, counted
from kgx.sources.streams import MAX_LINE_BYTES, read_with_progress
from kgx.sources.tables.links import link_batches
from kgx.sources.tables.nodes import node_batches
from kgx.sources.tables.table import open_table
from kgx.sources.triples import Tally


class FileSource:
    """A file of RDF, or a table of triples or edges.

    Attributes:
        name: The file's absolute path, unless it is a copy of something with another name.
        split: Which part of a given split it is, if any.
    """

    def __init__(
        self, path: Path, reading: Reading = Reading(), name: str | None = None, split: str | None = None
    ) -> None:
        self.path, self.reading, self.split = path, reading, split
        self.name = name or str(path.resolve())
        self._address = path.resolve().as_uri() if name is None else name if "://" in name else None

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        rejects = Rejects(self.name, self.reading, tally)
        return counted(self._read(rejects), rejects)

    def _read(self, rejects: Rejects) -> Iterator[pl.DataFrame]:
        format = format_of(self.path, self.reading.format)
        if format in ("table", "parquet"):
            with task(f"Reading {Path(self.name).name}"):
                table = open_table(self.path, self.name)
                yield from link_batches(table, rejects, self.reading.columns, in_split=self.split is not None)
            return
        try:
            yield from read_with_progress(self.path, self.name, partial(self._read_rdf, format, rejects))
        except MemoryError as error:
            # pyoxigraph reports a term that is too long for its buffer in this way.
            if "buffer" not in str(error):
                raise
            limit = MAX_LINE_BYTES // 10**6
            raise KgxError(f"{self.name} has a value of over {limit} MB, which is the limit.") from None

    def _read_rdf(self, format: Format, rejects: Rejects, stream: IO[bytes]) -> Iterator[pl.DataFrame]:
        if format in ("nt", "nq"):
            return read_ntriples(stream, rejects, self.reading.base, graphs=format == "nq")
        base = self.reading.base or _valid_iri(self._address)
        if format == "rdf":
            return read_rdfxml(self.path, stream, rejects, base)
        if format == "jsonld":
            return read_jsonld(stream, rejects, base, remote_contexts=self.reading.remote_contexts)
        return read_turtle(stream, rejects, base, graphs=format == "trig")


class NodeTableSource:
    """A table of node properties."""

    def __init__(self, path: Path, reading: Reading = Reading()) -> None:
        self.path, self.reading = path, reading
        self.name = str(path.resolve())

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        rejects = Rejects(self.name, self.reading, tally)
        return counted(node_batches(open_table(self.path, self.name, expect_header=True), rejects), rejects)


def _valid_iri(address: str | None) -> str | None:
    try:
        return address and ox.NamedNode(address).value
    except ValueError:
        return None
