"""Keeps the properties of relationships in step with the literals of their reifiers."""

import polars as pl

from kgx.core.parallel import spans
from kgx.database.projection.scan import node_ids
from kgx.database.rdf.change import READ_ROWS, Change
from kgx.database.rdf.links import ITEM_POSITION, ITEM_TYPE, LINK_PROPERTIES, link_rewrite, update_links
from kgx.database.rdf.merge import Merge
from kgx.database.rdf.spool import NO_ORIGIN, Spool
from kgx.database.rdf.stored import Stored, owners_of, properties_of
from kgx.sources.mapping.keys import TRIPLE
from kgx.sources.mapping.statements import IS_LITERAL, POSITION

# Cypher that binds `r` to the link which the KgxTriple `triple` stands for.
ITS_LINK = f"""
MATCH (a:Resource {{uri: triple.head}}), (b:Resource {{uri: triple.tail}})
WITH triple, a, b
MATCH (a)-[r]->(b)
WHERE type(r) = triple.relation AND r.kgx_derived IS NULL
    AND coalesce({ITEM_POSITION}, 0) = coalesce(triple.position, 0)
"""
_READ = f"""
UNWIND $ids AS i
MATCH (triple) WHERE id(triple) = i
{ITS_LINK}
RETURN id(r), type(r), {LINK_PROPERTIES}, [(triple)<-[:reifies]-(n) | {properties_of("n")}]
"""
_TOUCHED = """
MATCH (triple:KgxTriple) WHERE triple.head IN $uris RETURN id(triple)
UNION
UNWIND $uris AS uri MATCH (:Resource {uri: uri})-[:reifies]->(triple:KgxTriple) RETURN id(triple)
"""


def copy_annotations(change: Change, spool: Spool) -> None:
    """Update the links that a change may have annotated. A first load has already given its links theirs."""
    db = change.db
    if change.is_first or not db.fetch("MATCH (triple:KgxTriple) RETURN count(triple)")[0][0]:
        return
    if change.replaced:
        _copy(change, node_ids(db, [TRIPLE]).tolist())
        return
    for nodes, _ in spool.node_parts():
        _copy(change, [row[0] for row in db.fetch(_TOUCHED, uris=nodes["uri"].to_list())])


def _copy(change: Change, triples: list[int]) -> None:
    hidden = ["uri", *change.name_map.results]
    for start, stop in spans(len(triples), READ_ROWS):
        rows = change.db.fetch(_READ, ids=triples[start:stop], hidden=hidden)
        if not rows:
            continue
        ids, types, properties, reifiers = zip(*rows, strict=True)
        literals = Stored([each for several in reifiers for each in several], None, change.name_map).current()
        literals = literals.filter(IS_LITERAL, pl.col("name").is_in(list(change.name_map.iris)))
        literals = literals.with_columns(
            owner=owners_of(reifiers).gather(literals["owner"]), origin=pl.lit(NO_ORIGIN, pl.Int64)
        )
        is_item = pl.Series(types).gather(literals["owner"]) == ITEM_TYPE
        incoming = literals.filter(~is_item | (pl.col("name") != POSITION)).drop("edited").unique()
        merge = Merge(Stored(properties, None, change.name_map), incoming, [NO_ORIGIN], change)
        if update_links(change, [link_rewrite(ids[each.owner], each) for each in merge.updates()]):
            _copy(change, triples[start:stop])
