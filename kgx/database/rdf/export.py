"""Writes the database as RDF."""

import bz2
import gzip
import io
import lzma
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyoxigraph as ox

from kgx.core.errors import KgxError, UsageError
from kgx.core.files import check_writable, replacing
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.rdf.contents import Contents
from kgx.database.rdf.origins import warn_of_unfinished
from kgx.sources.files import FileSource
from kgx.sources.formats import named_format, split_name
from kgx.sources.mapping.keys import TRIPLE_END, TRIPLE_START, written_resource
from kgx.sources.reading import Reading
from kgx.sources.streams import expanded, zstd
from kgx.sources.triples import RDF, TRIPLE_TERM, XSD, Tally

DEFAULT_BASE = "http://example.org/"

_FORMATS = {
    "nt": ox.RdfFormat.N_TRIPLES,
    "nq": ox.RdfFormat.N_QUADS,
    "ttl": ox.RdfFormat.TURTLE,
    "trig": ox.RdfFormat.TRIG,
    "rdf": ox.RdfFormat.RDF_XML,
    "jsonld": ox.RdfFormat.JSON_LD,
}
_COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": lambda path, mode: gzip.open(path, mode, compresslevel=4),  # noqa: SIM115
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_ESCAPES = {chr(code): f"\\u{code:04X}" for code in (*range(32), 127)} | {
    "\\": "\\\\",
    '"': '\\"',
    "\n": "\\n",
    "\r": "\\r",
    "\t": "\\t",
}
_XML_SYNTAX = [
    RDF + name
    for name in [
        "RDF",
        "ID",
        "about",
        "bagID",
        "parseType",
        "resource",
        "nodeID",
        "datatype",
        "Description",
        "li",
    ]
]


@with_options
def export(
    db: Connection,
    file: Path,
    *,
    format: str | None = None,
    results: bool = False,
    link_properties: bool = True,
    base: str = DEFAULT_BASE,
) -> Summary:
    """Write the database as RDF, with the edits made in Cypher. It need not have been loaded by kgx.

    What the format cannot hold is refused, and an earlier file then stays as it was.

    Args:
        file: Ends in .nt, .nq, .ttl, .trig, .rdf or .jsonld, and perhaps .gz, .bz2, .xz or .zst.
        format: The format, if the file's name does not give it.
        results: Include the properties and relationships that kgx computed.
        link_properties: Write the properties of relationships, as RDF 1.2 annotations.
        base: What IRIs start with, for nodes and names that have none.
    """
    started = time.perf_counter()
    file = expanded(file)
    chosen = _format(file, format)
    check_writable(file)
    contents = open_contents(db, base, results, link_properties)
    written = _Digest()
    batches = (written.add(_checked(batch, chosen)) for batch in contents.batches())
    with replacing(file) as new:
        with _COMPRESSORS.get(new.suffix.lower(), Path.open)(new, "wb") as stream:
            _write(batches, stream, chosen, _usable(contents.name_map.prefixes()) | {"xsd": XSD})
        if chosen in ("rdf", "jsonld"):
            _read_back(new, chosen, written)
    return Summary(
        {"triples": written.count, "file": str(file), "seconds": round(time.perf_counter() - started, 3)}
    )


def to_rdflib(
    db: Connection, *, results: bool = False, link_properties: bool = True, base: str = DEFAULT_BASE
) -> Any:
    """The database as an `rdflib.Graph`, or an `rdflib.Dataset` if it has named graphs. See `export`."""
    try:
        import rdflib
    except ImportError as error:
        raise KgxError("This needs rdflib. Install it with `pip install rdflib`.") from error

    def resource(key: str) -> Any:
        return rdflib.BNode(key[2:]) if key.startswith("_:") else rdflib.URIRef(key)

    dataset, has_named_graphs = rdflib.Dataset(), False
    for batch in open_contents(db, base, results, link_properties).batches():
        for subject, predicate, value, datatype, language, graph in _checked(batch, "rdflib").iter_rows():
            if datatype is None:
                value = resource(value)
            else:
                datatype = None if language or datatype == f"{XSD}string" else datatype
                value = rdflib.Literal(value, language, datatype, normalize=False)
            target = dataset.default_graph if graph is None else dataset.graph(resource(graph))
            target.add((resource(subject), resource(predicate), value))
            has_named_graphs |= graph is not None
    return dataset if has_named_graphs else dataset.default_graph


def open_contents(db: Connection, base: str, results: bool, link_properties: bool) -> Contents:
    try:
        ox.NamedNode(base + "name")
    except ValueError:
        raise UsageError(f"base must be an absolute IRI such as {DEFAULT_BASE}, got {base!r}.") from None
    warn_of_unfinished(db)
    return Contents(db, base, results=results, link_properties=link_properties)


def _format(file: Path, chosen: str | None) -> str:
    try:
        format: str = named_format(chosen or split_name(file)[1])
    except UsageError:
        format = ""
    if format not in _FORMATS:
        raise UsageError(f"Cannot export as {chosen or file.name!r}. Choose from .{', .'.join(_FORMATS)}.")
    return format


def _checked(batch: pl.DataFrame, format: str) -> pl.DataFrame:
    """Refuse a batch that a format cannot hold."""
    remedy = "Export to .nq or .trig, which hold everything."
    faults = {}
    if format in ("nt", "ttl", "rdf"):
        faults[f"named graphs. {remedy}"] = pl.col("graph").is_not_null()
    if format in ("jsonld", "rdflib"):
        besides = "If they are only the properties of relationships, --no-link-properties leaves them out."
        faults[f"triples about triples. {remedy} {besides}"] = pl.col("datatype") == TRIPLE_TERM
    if format == "rdflib":
        faults[f"the direction of a text. {remedy}"] = pl.col("datatype") == f"{RDF}dirLangString"
    if format == "rdf":
        faults[f"control characters. {remedy}"] = pl.col("object").str.contains(
            r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
        )
        predicate = pl.col("predicate")
        unspellable = ~predicate.str.contains(r"[\p{L}_][\w.\-\x{b7}]*$") | predicate.is_in(_XML_SYNTAX)
        faults[f"a predicate that is no XML name. {remedy}"] = unspellable
    for fault, is_faulty in faults.items():
        if len(faulty := batch.filter(is_faulty)):
            holder = _FORMATS[format].name if format in _FORMATS else format
            raise KgxError(
                f"<{faulty['predicate'][0]}> of {faulty['subject'][0]}: {holder} cannot hold {fault}"
            )
    return batch


def quad_text(batch: pl.DataFrame) -> bytes:
    """A batch as N-Quads."""
    object_, datatype = pl.col("object"), pl.col("datatype")
    suffix = pl.coalesce(
        "@" + pl.col("language"), pl.when(datatype != f"{XSD}string").then("^^<" + datatype + ">"), pl.lit("")
    )
    written_object = (
        pl.when(datatype.is_null())
        .then(written_resource(object_))
        .when(datatype == TRIPLE_TERM)
        .then(TRIPLE_START + object_ + TRIPLE_END)
        .otherwise('"' + object_.str.replace_many(_ESCAPES) + '"' + suffix)
    )
    subject, predicate, graph = (written_resource(pl.col(part)) for part in ("subject", "predicate", "graph"))
    line = pl.concat_str(
        subject, predicate, written_object, graph, pl.lit(".\n"), separator=" ", ignore_nulls=True
    )
    return bytes(batch.select(line.str.join("").cast(pl.Binary)).item())


def _usable(prefixes: dict[str, str]) -> dict[str, str]:
    """Without those that XML or RDF/XML keep for themselves, or that a table's odd column gave."""
    return {
        prefix: namespace
        for prefix, namespace in prefixes.items()
        if not re.match("xml|rdf$|its$", prefix)
        and re.fullmatch(r"https?://[\w.-]+/[\w./~-]*#?", namespace, re.ASCII)
    }


def _write(batches: Iterator[pl.DataFrame], stream: IO[bytes], format: str, prefixes: dict[str, str]) -> None:
    if format in ("nt", "nq"):
        for batch in batches:
            stream.write(quad_text(batch))
        return
    quads = (quad for batch in batches for quad in ox.parse(quad_text(batch), ox.RdfFormat.N_QUADS))
    output: Any = _EscapingReturns(stream) if format == "rdf" else stream
    try:
        ox.serialize(
            quads,
            output,
            _FORMATS[format],
            prefixes=None if format == "jsonld" else prefixes,
        )
    except (OSError, SyntaxError, MemoryError) as error:
        raise KgxError(f"Cannot write {_FORMATS[format].name}: {error}.") from error


class _EscapingReturns(io.RawIOBase):
    """pyoxigraph writes a carriage return as it is, which an XML parser reads as a line feed."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def write(self, chunk: Any) -> int:
        self._stream.write(bytes(chunk).replace(b"\r", b"&#13;"))
        return len(chunk)


class _Digest:
    """Counts triples, and sums their hashes."""

    def __init__(self) -> None:
        self.count = self.sum = 0

    def add(self, batch: pl.DataFrame) -> pl.DataFrame:
        # A triple term may be spelled with other escapes when it is read back.
        comparable = batch.with_columns(
            object=pl.when(pl.col("datatype").ne_missing(TRIPLE_TERM)).then("object")
        )
        self.count += len(batch)
        self.sum = (self.sum + int(comparable.hash_rows().to_numpy().sum())) % 2**64
        return batch


def _read_back(file: Path, format: str, written: _Digest) -> None:
    """These formats have more corners that cannot hold a triple than `_checked` knows."""
    read = _Digest()
    fault = KgxError(
        f"{_FORMATS[format].name} cannot hold these triples exactly. Export to .nq or .trig instead."
    )
    try:
        for batch in (
            FileSource(file, Reading(format=format, strict=True)).batches(Tally()) if written.count else ()
        ):
            read.add(batch)
    except KgxError as error:
        raise fault from error
    if vars(read) != vars(written):
        raise fault
