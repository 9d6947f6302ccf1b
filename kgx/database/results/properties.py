"""Sets, finds and removes properties of nodes or relationships, by id."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kgx.database.connection import Connection, Transaction
from kgx.database.lease import Lease
from kgx.database.parameters import LongList
from kgx.database.projection.identity import Identity, property_names
from kgx.database.projection.scan import matching_ids, rows_of
from kgx.database.quoting import quote
from kgx.database.results.batches import ROWS_AT_ONCE, Rows, in_batches, require_unchanged
from kgx.database.results.records import Holder, Ids

_PATTERNS: dict[Holder, str] = {"nodes": "(n)", "relationships": "()-[n]->()"}
_NOT_OWN: dict[Holder, str] = {
    "nodes": "none(label IN labels(n) WHERE label STARTS WITH 'Kgx')",
    "relationships": "true",
}
_NUMBERS_AT_ONCE = 250_000
_SHORTEST_RANGE = 1000


@dataclass(frozen=True)
class Assignment:
    """Values for nodes or for relationships.

    Attributes:
        places: The `id` and `check` of each, sorted by id.
        values: A column for each property. A null removes it.
    """

    holder: Holder
    identity: Identity
    places: pl.DataFrame
    values: pl.DataFrame

    @classmethod
    def of(
        cls, holder: Holder, identity: Identity, places: pl.DataFrame, values: pl.DataFrame
    ) -> "Assignment":
        """Leave out what has no id. Writing in the order of ids keeps the store's pages warm."""
        ids = places["id"].fill_null(-1).to_numpy()
        # Sorting the ids and looking them up is four times as fast as finding their order.
        rows = rows_of(np.sort(ids[ids >= 0]), ids)
        return cls(holder, identity, places.select("id", "check")[rows], values[rows])

    @property
    def ids(self) -> Ids:
        return self.places["id"].to_numpy()


def _by_id(holder: Holder, ids: Ids) -> tuple[str, dict[str, Any]]:
    """Clauses that bind `n` to each of the sorted ids and `i` to its place, and their parameters."""
    # A range needs no list, and one seek serves it all. In a tiny database the planner might scan instead.
    if len(ids) >= _SHORTEST_RANGE and (np.diff(ids) == 1).all():
        text = f"MATCH {_PATTERNS[holder]} WHERE id(n) IN range($first, $last) WITH n, id(n) - $first AS i"
        return text, {"first": int(ids[0]), "last": int(ids[-1])}
    text = f"UNWIND range(0, size($ids) - 1) AS i MATCH {_PATTERNS[holder]} WHERE id(n) = $ids[i] WITH n, i"
    return text, {"ids": LongList(ids.tolist())}


def assign(held: Lease, assignment: Assignment) -> Ids:
    """Set the values where the check still holds, and return the ids written."""
    values, ids, checks = assignment.values, assignment.ids, assignment.places["check"]
    setter = "setNodeVectorProperty" if assignment.holder == "nodes" else "setRelationshipVectorProperty"
    # The procedure stores 32-bit numbers, which SET cannot.
    clauses = [
        f"WITH n, i, check CALL db.create.{setter}(n, $names[{number}], $values{number}[i])"
        if column.dtype == pl.Array
        else f"SET n.{quote(column.name)} = $values{number}[i]"
        for number, column in enumerate(values)
    ]
    rest = f"AS check {' '.join(clauses)} RETURN collect(i), collect(check)"

    def write(tx: Transaction, rows: Rows) -> None:
        match, places = _by_id(assignment.holder, ids[rows])
        columns = {f"values{number}": _as_list(column) for number, column in enumerate(values[rows])}
        expected = checks.gather(rows)
        identity = assignment.identity.sufficient_for(expected)
        text = f"{match}, {identity.expression} {rest}"
        answer = tx.run(text, identity.parameters | columns | places, names=values.columns)
        require_unchanged(identity, rows, answer.single(strict=True), expected)

    width = sum(kind.size if isinstance(kind, pl.Array) else 1 for kind in values.dtypes)
    size = min(ROWS_AT_ONCE, max(1, _NUMBERS_AT_ONCE // width))
    return ids[in_batches(held, f"Writing {values.columns[0]} to {assignment.holder}", len(ids), write, size)]


def _as_list(column: pl.Series) -> LongList:
    return LongList(column.to_numpy().tolist() if column.dtype == pl.Array else column.to_list())


def remove(held: Lease, holder: Holder, ids: Ids, names: Sequence[str]) -> None:
    def write(tx: Transaction, rows: Rows) -> None:
        match, places = _by_id(holder, ids[rows])
        properties = ", ".join(f"n.{quote(name)}" for name in names)
        # One of kgx's records may have taken the id of a deleted node.
        tx.run(f"{match} WHERE {_NOT_OWN[holder]} REMOVE {properties}", places).consume()

    if names:
        in_batches(held, f"Removing {names[0]}", len(ids), write)


def holders_of(db: Connection, holder: Holder, names: Sequence[str]) -> Ids:
    """The sorted ids of the user's nodes, or the relationships, that have any of these properties."""
    # A name that the database has never seen needs no scan.
    names = sorted(property_names(db) & set(names))
    if not names:
        return np.zeros(0, np.int64)
    filled = " OR ".join(f"n.{quote(name)} IS NOT NULL" for name in names)
    return matching_ids(db, f"MATCH {_PATTERNS[holder]} WHERE ({filled}) AND {_NOT_OWN[holder]}")
