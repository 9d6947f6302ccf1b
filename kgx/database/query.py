"""Runs a named query or the user's own Cypher."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import neo4j
import numpy as np
import polars as pl
from neo4j.graph import Node

from kgx.core.errors import KgxError, UsageError, unknown
from kgx.core.names import display_names, term_name
from kgx.core.options import Flag, with_options
from kgx.core.results import Summary
from kgx.core.selection import Selection
from kgx.database.connection import Connection, DatabaseError
from kgx.database.find import element_id
from kgx.database.library import NamedQuery, named_queries
from kgx.database.name_map import read_iris
from kgx.database.projection.identity import Identity, all_labels, is_own_label, property_names
from kgx.database.projection.nodes import read_nodes
from kgx.database.projection.project import stored_labels
from kgx.database.projection.relationships import stored_types
from kgx.database.quoting import quote
from kgx.database.results.records import read_runs, written_names
from kgx.database.values import exact_column
from kgx.sources.mapping.keys import RESOURCE, STRUCTURAL_LABELS


@with_options
def query(
    db: Connection,
    name_or_cypher: str | None = None,
    *,
    parameters: Annotated[Mapping[str, Any] | None, Flag("--parameter", "-p")] = None,
    allow_writes: bool = False,
    dry_run: bool = False,
    list: bool = False,
    show: bool = False,
    **more_parameters: Any,
) -> Summary:
    """Run a named query or your own Cypher.

    In Python, further keyword arguments are parameters too.

    Args:
        name_or_cypher: The name of a query in the library, or Cypher.
        parameters: A parameter, as name=value. A value is JSON if it can be, else text.
        allow_writes: Let the query change the database. Without this it can only read.
        list: List the named queries.
        show: Print a named query, ready to paste into Neo4j Browser.
    """
    library = named_queries()
    if list:
        return Summary(
            table=pl.DataFrame({"query": [*library], "summary": [each.summary for each in library.values()]})
        )
    if not name_or_cypher:
        raise UsageError("Give Cypher or the name of a query. `kgx query --list` shows the names.")
    given = {**(parameters or {}), **more_parameters}
    if not show and not re.fullmatch(r"[\w-]+", name_or_cypher):
        keys, rows, changes = _run(db, name_or_cypher, given, allow_writes=allow_writes, dry_run=dry_run)
        return Summary(changes, pl.DataFrame([exact_column(key, [row[key] for row in rows]) for key in keys]))
    named = library.get(name_or_cypher.replace("_", "-"))
    if named is None:
        raise UsageError(unknown("query", name_or_cypher, library))
    if show:
        return Summary({"cypher": named.for_browser()}, sections={"": named.for_browser()})
    keys, rows, changes = _run(db, *prepared(db, named, given), allow_writes=allow_writes, dry_run=dry_run)
    return Summary(changes, _named_table(db, keys, rows))


def prepared(db: Connection, named: NamedQuery, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The text and parameters that kgx runs for a named query."""
    values = _resolved(db, named, given)
    labels = [values["label"]] if values.get("label") else []
    if named.scans_nodes and _all_are_resources(db):
        labels.append(RESOURCE)
    return named.with_names(values, labels), values


def _all_are_resources(db: Connection) -> bool:
    """Whether every node but kgx's records has the label that results are indexed by. This only reads counts."""
    stored = all_labels(db)
    if RESOURCE not in stored:
        return False
    records = [label for label in stored if is_own_label(label) and label not in STRUCTURAL_LABELS]
    counts = " - ".join(f"COUNT {{ (:{quote(label)}) }}" for label in (RESOURCE, *records))
    return bool(db.fetch(f"RETURN COUNT {{ () }} - {counts}")[0][0] == 0)


def first_column_keys(db: Connection, text: str, selection: Selection) -> Sequence[str]:
    """The keys, as the selection forms them, of the nodes in a query's first column. Other values stay as they are."""
    values = [row[0] for row in db.fetch(text, **selection.parameters or {}) if row[0] is not None]
    nodes = [value for value in values if isinstance(value, Node)]
    keys = (
        [str(node.get(selection.key)) for node in nodes] if selection.key else _keys_and_names(db, nodes)[0]
    )
    return [*keys, *(str(value) for value in values if not isinstance(value, Node))]


def _run(
    db: Connection, text: str, parameters: dict[str, Any], *, allow_writes: bool, dry_run: bool
) -> tuple[Sequence[str], list[neo4j.Record], dict[str, Any]]:
    def drain(result: neo4j.Result) -> tuple[Sequence[str], list[neo4j.Record], dict[str, Any]]:
        keys, rows, counters = result.keys(), list(result), vars(result.consume().counters)
        return keys, rows, {name: count for name, count in counters.items() if not name.startswith("_")}

    try:
        if not allow_writes:
            return db.transact(lambda tx: drain(tx.run(text, parameters)), write=False, seconds=None)
        # A write is never retried, since it may not be safe to repeat.
        with db.session() as session:
            if not dry_run:
                return drain(session.run(text, parameters))
            with session.begin_transaction() as tx:
                keys, rows, changes = drain(tx.run(text, parameters))
                tx.rollback()
                return keys, rows, changes | {"dry_run": True}
    except DatabaseError as error:
        if error.code.endswith("AccessMode"):
            raise KgxError("This query would change the database. Allow that with --allow-writes.") from error
        raise


def _resolved(db: Connection, named: NamedQuery, given: Mapping[str, Any]) -> dict[str, Any]:
    for name in given.keys() - named.parameters.keys():
        raise UsageError(unknown("parameter", name, named.parameters))
    values = {}
    for name, parameter in named.parameters.items():
        if parameter.required and name not in given:
            raise UsageError(f"This query needs -p {name}=VALUE. {parameter.help}")
        value = given.get(name, parameter.default)
        values[name] = (
            value if value is None or parameter.kind is None else _looked_up(db, parameter.kind, str(value))
        )
    return values


def _looked_up(db: Connection, kind: str, text: str) -> str:
    if kind == "node":
        return element_id(db, text)
    if kind == "label":
        return term_name(text, stored_labels(db), "label", read_iris(db))
    if kind == "type":
        return term_name(text, stored_types(db), "relationship type", read_iris(db))
    if kind == "property":
        return term_name(text, property_names(db), "property", read_iris(db))
    if kind == "result":
        runs = read_runs(db)
        if not runs:
            raise KgxError(
                f"kgx has written no {text!r} yet. Run `kgx enrich`, or a command with --write {text}."
            )
        text = term_name(text, written_names(runs), "result", {})
        if any(text in run.properties and not run.finished for run in runs):
            raise KgxError(f"{text!r} is only partly written. Wait for its run to end, or run it again.")
    return text


def _named_table(db: Connection, keys: Sequence[str], rows: list[neo4j.Record]) -> pl.DataFrame:
    """A table in which a node is its key and name: `key` and `name` for the column `node`, else `x` and `x_name`."""
    columns = []
    for key in keys:
        values = [row[key] for row in rows]
        if key == "node" or any(isinstance(value, Node) for value in values):
            names = ("key", "name") if key == "node" else (key, f"{key}_name")
            columns += [
                column.alias(name) for column, name in zip(_keys_and_names(db, values), names, strict=True)
            ]
        else:
            columns.append(exact_column(key, values))
    return pl.DataFrame(columns)


def _keys_and_names(db: Connection, nodes: Sequence[Node | None]) -> tuple[pl.Series, pl.Series]:
    element_ids = [None if node is None else node.element_id for node in nodes]
    ids: dict[str | None, int] = dict(
        db.fetch("MATCH (n) WHERE elementId(n) IN $ids RETURN elementId(n), id(n)", ids=element_ids)
    )
    stored = read_nodes(db, np.array(sorted(ids.values()), np.int64), Identity.of_nodes(db, ()))
    wanted = pl.DataFrame({"id": pl.Series([ids.get(each) for each in element_ids], dtype=pl.Int64)})
    found = wanted.join(stored, on="id", how="left", maintain_order="left")
    return found["key"], display_names(found["key"], found["title"])
