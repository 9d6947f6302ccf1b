"""Pairs as derived relationships. Each bears the id of its run in `kgx_derived`."""

from dataclasses import dataclass

import polars as pl

from kgx.database.connection import Connection, Transaction
from kgx.database.lease import Lease
from kgx.database.parameters import LongList
from kgx.database.projection.identity import Identity
from kgx.database.projection.scan import matching_ids
from kgx.database.quoting import quote
from kgx.database.results.batches import Rows, in_batches, require_unchanged
from kgx.database.results.records import RunRecord

_PAIRS_AT_ONCE = 10_000


def count_users_relationships(db: Connection, name: str) -> int:
    return int(db.fetch(f"MATCH ()-[r:{quote(name)}]->() WHERE r.kgx_derived IS NULL RETURN count(r)")[0][0])


def count_derived(db: Connection, run: RunRecord) -> int:
    text = f"MATCH ()-[r:{quote(run.property)} {{kgx_derived: $run}}]->() RETURN count(r)"
    return int(db.fetch(text, run=run.id)[0][0])


@dataclass(frozen=True)
class Linking:
    """Pairs to create.

    Attributes:
        heads: The `id` and `check` of each pair's first node.
        only_heads: Whether the earlier pairs of other nodes than these heads stay.
    """

    identity: Identity
    heads: pl.DataFrame
    tails: pl.DataFrame
    values: pl.DataFrame
    only_heads: bool


def replace_derived(held: Lease, run: RunRecord, linking: Linking) -> int:
    """Delete the run's earlier pairs, create those whose nodes still have their checks, and count them."""
    heads, tails, values = linking.heads, linking.tails, linking.values
    delete_derived(held, run, heads["id"] if linking.only_heads else None)
    identity = linking.identity.sufficient_for(pl.concat([heads["check"], tails["check"]]))
    properties = "".join(
        f", {quote(name)}: $values[{number}][i]" for number, name in enumerate(values.columns)
    )
    text = (
        "UNWIND range(0, size($heads) - 1) AS i "
        f"MATCH (n) WHERE id(n) = $heads[i] WITH i, n AS head, {identity.expression} AS first "
        f"MATCH (n) WHERE id(n) = $tails[i] WITH i, head, first, n, {identity.expression} AS second "
        f"CREATE (head)-[:{quote(run.property)} {{kgx_derived: $run{properties}}}]->(n) "
        "RETURN collect(i), collect(first), collect(second)"
    )

    def create(tx: Transaction, rows: Rows) -> None:
        ends = {
            name: LongList(nodes["id"].gather(rows).to_list())
            for name, nodes in (("heads", heads), ("tails", tails))
        }
        columns = LongList(column.to_list() for column in values[rows])
        answer = tx.run(text, identity.parameters | ends, run=run.id, values=columns).single(strict=True)
        require_unchanged(identity, rows, answer, heads["check"].gather(rows), tails["check"].gather(rows))

    # One writer: pairs share their nodes, so two would deadlock.
    return len(in_batches(held, f"Writing {run.property}", len(values), create, _PAIRS_AT_ONCE, threads=1))


def delete_derived(held: Lease, run: RunRecord, heads: pl.Series | None = None) -> None:
    """Delete a run's relationships, or those of them that leave the nodes with the ids in `heads`."""
    match = f"MATCH (a)-[n:{quote(run.property)} {{kgx_derived: $run}}]->()"
    if heads is None:
        ids = matching_ids(held.db, match, run=run.id)
    else:
        ids = matching_ids(
            held.db, f"MATCH (a) WHERE id(a) IN $heads {match}", run=run.id, heads=heads.unique().to_list()
        )
    text = "UNWIND $ids AS id MATCH ()-[r]->() WHERE id(r) = id AND r.kgx_derived = $run DELETE r"
    in_batches(
        held,
        f"Removing {run.property}",
        len(ids),
        lambda tx, rows: tx.run(text, ids=LongList(ids[rows].tolist()), run=run.id).consume(),
        threads=1,
    )
