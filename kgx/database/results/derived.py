"""Pairs as derived relationships. Each bears the id of its run in `kgx_derived`."""

from functools import partial

import polars as pl

from kgx.core.parallel import spans
from kgx.core.progress import task
from kgx.database.connection import Connection, Transaction
from kgx.database.lease import Lease
from kgx.database.projection.scan import matching_ids
from kgx.database.quoting import quote
from kgx.database.results.batches import ROWS_AT_ONCE, in_batches
from kgx.database.results.records import RunRecord


def count_users_relationships(db: Connection, name: str) -> int:
    return int(db.fetch(f"MATCH ()-[r:{quote(name)}]->() WHERE r.kgx_derived IS NULL RETURN count(r)")[0][0])


def count_derived(db: Connection, run: RunRecord) -> int:
    text = f"MATCH ()-[r:{quote(run.property)} {{kgx_derived: $run}}]->() RETURN count(r)"
    return int(db.fetch(text, run=run.id)[0][0])


def create_derived(
    held: Lease, run: RunRecord, heads: pl.Series, tails: pl.Series, values: pl.DataFrame
) -> int:
    """Create a relationship for each pair of node ids, and return how many there are."""
    properties = "".join(
        f", {quote(name)}: $values[{number}][i]" for number, name in enumerate(values.columns)
    )
    text = (
        "UNWIND range(0, size($heads) - 1) AS i MATCH (a) WHERE id(a) = $heads[i] MATCH (b) WHERE id(b) = $tails[i] "
        f"CREATE (a)-[:{quote(run.property)} {{kgx_derived: $run{properties}}}]->(b) RETURN count(*)"
    )

    def create(rows: slice, tx: Transaction) -> int:
        columns = [column.to_list() for column in values[rows]]
        created = tx.run(
            text, run=run.id, heads=heads[rows].to_list(), tails=tails[rows].to_list(), values=columns
        )
        return int(created.single(strict=True)[0])

    count = 0
    # One writer: pairs share their nodes, so two would deadlock.
    with task(f"Writing {run.property}", len(heads)) as bar:
        for start, stop in spans(len(heads), ROWS_AT_ONCE):
            count += held.write(partial(create, slice(start, stop)))
            bar.advance(stop - start)
    return count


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
        lambda tx, rows: tx.run(text, ids=ids[rows].tolist(), run=run.id).consume(),
        threads=1,
    )
