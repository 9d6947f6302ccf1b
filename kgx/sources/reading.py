"""The options of reading, shared by `kgx load` and `--from`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kgx.core.options import Probability


@dataclass(frozen=True)
class Reading:
    """How files are read.

    Attributes:
        format: The format, where the file's name does not tell: nt, nq, ttl, trig, rdf, jsonld, csv, tsv,
            txt or parquet.
        base: The IRI that relative IRIs are resolved against, instead of the file's own address.
        strict: Stop at the first invalid line, and repair nothing.
        max_rejected: Stop if more than this share of a source's statements is invalid.
        rejects: Where invalid lines are listed, as JSON Lines. The default is a file under KGX_HOME.
        remote_contexts: Fetch the contexts that a JSON-LD document refers to.
        nodes: A table of node properties, joined by its column of keys.
        columns: The names of a table's columns, in order, such as head,tail,relation.
        sparql: Treat URLs as SPARQL endpoints, and read the matches of this pattern, which binds ?s ?p ?o.
    """

    format: str | None = None
    base: str | None = None
    strict: bool = False
    max_rejected: Probability = 0.01
    rejects: Path | None = None
    remote_contexts: bool = False
    nodes: Sequence[Path] = ()
    columns: str | None = None
    sparql: str | None = None
