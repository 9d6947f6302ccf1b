"""Finds nodes by name."""

from collections.abc import Sequence
from typing import Annotated

import polars as pl

from kgx.core.errors import UsageError
from kgx.core.graph import STORAGE_LABELS
from kgx.core.names import NameIndex, display_names, term_name
from kgx.core.options import Count, Flag, with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.name_map import read_iris
from kgx.database.projection.identity import unique_properties
from kgx.database.projection.nodes import all_nodes
from kgx.database.projection.project import stored_labels
from kgx.database.quoting import quote


@with_options
def find(
    db: Connection, text: str, *, labels: Annotated[Sequence[str], Flag("--label")] = (), limit: Count = 20
) -> Summary:
    """Find nodes by name, whatever its case or accents.

    Args:
        text: A name, or words of it in any order.
        labels: Look only among the nodes with these labels.
        limit: How many of the closest matches to give.
    """
    if not text.strip():
        raise UsageError("Give a name, or a part of one, to look for.")
    nodes = all_nodes(
        db, [term_name(each, stored_labels(db), "label", read_iris(db)) for each in labels]
    ).sort("key")
    nodes = nodes.with_columns(display_names(nodes["key"], nodes["title"]))
    rows = NameIndex(nodes["key"], nodes["name"]).search(text)["row"]
    classes = pl.col("labels").list.filter(~pl.element().is_in(STORAGE_LABELS))
    return Summary({"matches": len(rows)}, nodes[rows[:limit]].select("key", "name", classes))


def element_id(db: Connection, text: str) -> str:
    """The element id of the node with this key or name. A key is found through an index, a name by a scan."""
    lookups: list[tuple[str, object]] = [
        ("MATCH (n:Resource {uri: $value})", text),
        ("MATCH (n) WHERE elementId(n) = $value", text),
    ]
    label, _, value = text.partition(":")
    for constrained, properties in unique_properties(db):
        if constrained == label and len(properties) == 1:
            values = (
                [value, int(value)]
                if value.isdecimal() and len(value) < 19 and str(int(value)) == value
                else [value]
            )
            lookups.append((f"MATCH (n:{quote(label)}) WHERE n.{quote(properties[0])} IN $value", values))
    for match, wanted in lookups:
        if len(found := db.fetch(f"{match} RETURN elementId(n) LIMIT 2", value=wanted)) == 1:
            return str(found[0][0])
    nodes = all_nodes(db)
    exact = nodes["key"].index_of(text)
    row = (
        NameIndex(nodes["key"], display_names(nodes["key"], nodes["title"])).row(text)
        if exact is None
        else exact
    )
    return str(db.fetch("MATCH (n) WHERE id(n) = $id RETURN elementId(n)", id=nodes["id"][row])[0][0])
