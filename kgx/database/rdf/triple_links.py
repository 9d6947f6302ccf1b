"""The stored links between triples."""

import polars as pl

from kgx.database.connection import Connection
from kgx.database.name_map import read_iris
from kgx.sources.read_graph import triple_links


def stored_triple_links(db: Connection) -> pl.DataFrame:
    """What `kgx.sources.read_graph.read_triple_links` gives for files."""
    columns = db.fetch(
        "MATCH (first:KgxTriple)<-[:reifies]-()-[r]->()-[:reifies]->(second:KgxTriple) WHERE r.kgx_derived IS NULL "
        "RETURN collect(coalesce(first.kgx_iri, first.uri)), collect(type(r)), "
        "collect(coalesce(second.kgx_iri, second.uri))"
    )[0]
    firsts, types, seconds = (pl.Series(column, dtype=pl.String) for column in columns)
    return triple_links(firsts, types, seconds, {iri: name for name, iri in read_iris(db).items()})
