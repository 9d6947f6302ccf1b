"""Removes a link for good or adds a class, and takes that back, within the caller's transaction.

An added link needs no record: it has no origin, so no load or delete removes it.
"""

import re
import secrets

import polars as pl

from kgx.database.connection import Connection, Transaction
from kgx.database.name_map import FORMAT, read_iris
from kgx.database.quoting import quote
from kgx.database.rdf.links import ITEM_POSITION
from kgx.database.rdf.spool import NO_ORIGIN, REMOVED_SCHEMA
from kgx.database.rdf.terms import SEPARATOR, TERMS

# The record holds the link's own properties, so its fields have names that those cannot have.
_FIELDS = ("kgx_id", "kgx_format", "kgx_head", "kgx_type", "kgx_position", "kgx_tail")
_LOADABLE_NAME = re.compile(r"[\w./-]+")

_NODE = "MATCH (n) WHERE elementId(n) = $node"
_REMOVE = f"""
MATCH (a)-[r]->(b) WHERE elementId(r) = $link
CREATE (record:KgxRemoved)
SET record = properties(r)
SET record += {{
    kgx_id: $id, kgx_format: $format, kgx_type: type(r), kgx_position: {ITEM_POSITION},
    kgx_head: CASE WHEN a:Resource THEN coalesce(a.kgx_iri, a.uri) END,
    kgx_tail: CASE WHEN b:Resource THEN coalesce(b.kgx_iri, b.uri) END
}}
DELETE r
RETURN count(*)
"""
_RESTORE = f"""
MATCH (record:KgxRemoved {{kgx_id: $id}}), (a), (b) WHERE elementId(a) = $head AND elementId(b) = $tail
WITH record, a, b, COLLECT {{ MATCH (origin:KgxSource) RETURN origin.id }} + {NO_ORIGIN} AS live
WITH record, a, b, [origin IN [] + record.kgx_origins WHERE origin IN live] AS origins
CREATE (a)-[r:$(record.kgx_type)]->(b)
SET r = properties(record)
SET r += $blanks, r.kgx_origins = CASE WHEN size(origins) > 1 THEN origins ELSE nullIf(origins[0], {NO_ORIGIN}) END
DELETE record
RETURN elementId(r)
"""


def remove_link(tx: Transaction, link: str) -> str | None:
    """Delete the relationship with this element id, and keep loads from bringing it back.

    Returns:
        The id of the record that `restore_link` takes, or None if there is no such relationship.
    """
    record = secrets.token_hex(8)
    return record if tx.run(_REMOVE, link=link, id=record, format=FORMAT).value()[0] else None


def restore_link(tx: Transaction, record: str, head: str, tail: str) -> str | None:
    """Undo `remove_link`, between the nodes with these element ids, with the link's properties and origins.

    Returns:
        The relationship's element id, or None if the record or a node is gone.
    """
    restored = tx.run(_RESTORE, id=record, head=head, tail=tail, blanks=dict.fromkeys(_FIELDS)).value()
    return str(restored[0]) if restored else None


def add_class(tx: Transaction, node: str, label: str) -> None:
    """Give the node with this element id a label.

    A resource also gets a term without an origin. Otherwise the label would count as an edit, and a source that
    came to state the class too would leave no trace.
    """
    terms = _terms(tx, node)
    if terms is not None and _LOADABLE_NAME.fullmatch(label) and not _states(terms, label):
        _set_terms(tx, node, [*terms, f"{NO_ORIGIN} {label}"])
    tx.run(f"{_NODE} SET n:{quote(label)}", node=node).consume()


def take_back_class(tx: Transaction, node: str, label: str) -> None:
    """Undo `add_class`. The label stays if a source has stated the class since."""
    terms, own = _terms(tx, node) or [], f"{NO_ORIGIN} {label}"
    if own in terms:
        terms.remove(own)
        _set_terms(tx, node, terms)
        if _states(terms, label):
            return
    tx.run(f"{_NODE} REMOVE n:{quote(label)}", node=node).consume()


def _terms(tx: Transaction, node: str) -> list[str] | None:
    """None for a node that no load can reach."""
    texts = tx.run(
        f"{_NODE} AND n:Resource AND EXISTS {{ (:KgxSource) }} RETURN n.{TERMS}", node=node
    ).value()
    if not texts:
        return None
    return [] if texts[0] is None else str(texts[0]).split(SEPARATOR)


def _set_terms(tx: Transaction, node: str, terms: list[str]) -> None:
    text = SEPARATOR.join(terms) if terms else None
    tx.run(f"{_NODE} SET n.{TERMS} = $text", node=node, text=text).consume()


def _states(terms: list[str], label: str) -> bool:
    return any(term.partition(" ")[2] == label for term in terms)


def removed_links(db: Connection) -> pl.DataFrame:
    """The links that loads leave out, as statements."""
    rows = db.fetch("MATCH (r:KgxRemoved) RETURN r.kgx_head, r.kgx_type, r.kgx_position, r.kgx_tail")
    links = pl.DataFrame([tuple(row) for row in rows], REMOVED_SCHEMA, orient="row")
    if rows:
        links = links.with_columns(pl.col("term").replace(read_iris(db)))
    return links.drop_nulls(["subject", "object"])
