"""Removes a result."""

import dataclasses

from kgx.core.errors import KgxError, unknown
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.lease import Lease, lease
from kgx.database.name_map import release_result_name
from kgx.database.results.derived import delete_derived
from kgx.database.results.indexes import drop_indexes, own_indexes
from kgx.database.results.properties import remove
from kgx.database.results.records import RunRecord, read_holders, read_runs, save_run, written_names
from kgx.database.results.relations import replace_relations


@with_options
def drop(db: Connection, result: str, *, dry_run: bool = False) -> Summary:
    """Remove what kgx wrote under a name, with its indexes and run records.

    Args:
        result: The property or derived relationship type, as it was given to --write.
    """
    runs = _runs_of(db, result)
    figures = {
        "property": result,
        "removed": sum(
            run.written if run.kind == "pairs" else sum(map(len, read_holders(db, run).values()))
            for run in runs
        ),
        "indexes": own_indexes(db, result),
    }
    if dry_run:
        return Summary(figures | {"dry_run": True})
    with lease(db, f"write:{result}") as held:
        runs = _runs_of(db, result)
        for run in runs:
            _drop_run(held, run)
        release_result_name(db, *written_names(runs))
    return Summary(figures)


def _runs_of(db: Connection, name: str) -> list[RunRecord]:
    runs = read_runs(db)
    if not (found := [run for run in runs if run.property == name]):
        raise KgxError(unknown("result", name, {run.property for run in runs}))
    return found


def _drop_run(held: Lease, run: RunRecord) -> None:
    held.write(lambda tx: save_run(tx, dataclasses.replace(run, finished=False)))
    drop_indexes(held.db, own_indexes(held.db, run.property))
    replace_relations(held, run)
    if run.kind == "pairs":
        delete_derived(held, run)
    for holder, ids in read_holders(held.db, run).items():
        remove(held, holder, ids, run.properties)
    held.write(lambda tx: tx.run("MATCH (run:KgxRun {id: $id}) DELETE run", id=run.id).consume())
