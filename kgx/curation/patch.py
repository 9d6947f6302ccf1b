"""The accepted changes as an RDF Patch, with the IRIs that `kgx export` gives."""

from pathlib import Path

import polars as pl

from kgx.core.files import check_writable, replacing
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.projection.identity import MARK, unique_properties
from kgx.database.rdf.export import DEFAULT_BASE, open_contents, quad_text
from kgx.database.rdf.spool import NO_ORIGIN
from kgx.sources.streams import expanded

# A removed triple goes from each named graph that stated it.
_ACCEPTED = f"""
MATCH (f:KgxFinding {{applied: 'accepted'}})
OPTIONAL MATCH (removed:KgxRemoved) WHERE removed.kgx_id IN f.removed
UNWIND coalesce(removed.kgx_origins, {NO_ORIGIN}) AS origin
RETURN f.kind, f.head_check, CASE f.kind WHEN 'class' THEN f.tail_name ELSE f.relation END,
    CASE WHEN f.kind <> 'class' THEN f.tail_check END, origin
"""
_SCHEMA = {
    "kind": pl.String,
    "subject": pl.String,
    "name": pl.String,
    "object": pl.String,
    "origin": pl.Int64,
}


@with_options
def export(db: Connection, file: Path, *, base: str = DEFAULT_BASE) -> Summary:
    """Write the accepted changes as an RDF Patch, to carry them back to the source.

    Args:
        file: Where to write it, such as changes.rdfp.
        base: What IRIs start with, for nodes and names that have none.
    """
    file = expanded(file)
    check_writable(file)
    contents = open_contents(db, base, results=False, link_properties=False)
    # An export tells a `uri` from other keys by this mark.
    marked = (MARK, *(f"{label}:" for label, _ in unique_properties(db)))
    rows = [
        (
            kind,
            MARK * head.startswith(marked) + head,
            name,
            tail and MARK * tail.startswith(marked) + tail,
            origin,
        )
        for kind, head, name, tail, origin in db.fetch(_ACCEPTED)
    ]
    text = pl.lit(None, pl.String)
    statements = pl.DataFrame(rows, _SCHEMA, orient="row").with_columns(
        position=pl.lit(None, pl.Int64), datatype=text, language=text
    )
    is_removal = pl.col("kind") == "suspect"
    removed, added = (contents.triples(statements.filter(rows)) for rows in (is_removal, ~is_removal))
    changes = [
        operation + line
        for operation, triples in ((b"D ", removed), (b"A ", added))
        for line in quad_text(triples).splitlines()
    ]
    with replacing(file) as new:
        new.write_bytes(b"\n".join([b"TX .", *changes, b"TC .\n"]))
    return Summary({"added": len(added), "removed": len(removed), "file": str(file)})
