"""Writes a result back."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from kgx.core.errors import UsageError
from kgx.core.options import Flag, with_options
from kgx.core.progress import warn
from kgx.core.results import Model, Pairs, Result, Summary, Values
from kgx.database.connection import Connection, Transaction
from kgx.database.lease import Lease, lease
from kgx.database.name_map import reserve_result_name
from kgx.database.results.derived import count_derived, create_derived, delete_derived
from kgx.database.results.indexes import Index, await_indexes, drop_indexes, ensure_indexes
from kgx.database.results.plan import Plan, make_plan, wanted_indexes
from kgx.database.results.properties import assign, remove
from kgx.database.results.records import HOLDERS, Holder, Ids, RunRecord, save_holders, save_run
from kgx.database.results.relations import replace_relations

_MANY_VALUES = 50_000


@with_options
def write(
    db: Connection,
    result: Result,
    name: str,
    *,
    replace: bool = False,
    index: bool = True,
    index_types: Annotated[Sequence[str], Flag("--index-type")] = (),
    dry_run: bool = False,
) -> Summary:
    """Store a result's main value as the property `name` and its others as `name_column`, and index it.

    Pairs become derived relationships of type `name`. Values that an earlier run on the same selection wrote,
    and this one does not, are removed. A node that was deleted or replaced meanwhile is counted as `missing`.

    Args:
        replace: Overwrite a property that kgx did not write.
        index: Create the range or vector index that fits.
        index_types: Index the values of relationships of these types.
    """
    started = time.perf_counter()
    result = result.output if isinstance(result, Model) else result
    if not isinstance(result, Values):
        raise UsageError("This result has no values for nodes or relationships to write. Save it with --out.")
    if dry_run:
        plan = make_plan(db, result, name, replace=replace)
        wanted_indexes(plan, result, index_types)
        return Summary(
            {
                "property": name,
                "dry_run": True,
                "written": plan.located,
                "missing": plan.expected - plan.located,
            }
        )
    with lease(db, f"write:{name}") as held:
        plan = make_plan(db, result, name, replace=replace)
        run, written, removed = _carry_out(
            held, plan, result, wanted_indexes(plan, result, index_types) if index else []
        )
    if missing := plan.expected - written:
        warn(f"{missing:,} values of {name!r} were not written: what they belong to has changed or is gone.")
    figures = {
        "property": name,
        "written": written,
        "missing": missing,
        "removed": removed,
        "indexes": run.indexes,
    }
    return Summary(figures | {"seconds": time.perf_counter() - started})


def _carry_out(held: Lease, plan: Plan, result: Values, indexes: list[Index]) -> tuple[RunRecord, int, int]:
    """Returns the finished record, and how many values were written and removed."""
    db, run = held.db, plan.run
    nothing: dict[Holder, Ids] = dict.fromkeys(HOLDERS, np.zeros(0, np.int64))
    previous, before = next(
        ((each, holders) for each, holders in plan.earlier if each.id == run.id), (run, nothing)
    )
    others = [(each, holders) for each, holders in plan.earlier if each.id != run.id]
    targets = nothing | {each.holder: each.ids for each in plan.assignments}
    all_names = list(dict.fromkeys([*run.properties, *previous.properties]))

    # Under a live index every writer adds its own vectors to it. Filling it afterwards uses one core.
    live = ensure_indexes(db, [each for each in indexes if each.dim])
    await_indexes(db, live)

    # Until the end, the record covers the old values and the new, so that a drop or a rerun finds them all.
    def begin(tx: Transaction) -> None:
        save_run(
            tx, dataclasses.replace(run, properties=all_names, indexes=sorted({*previous.indexes, *live}))
        )
        save_holders(tx, run, {holder: _union(before[holder], targets[holder]) for holder in HOLDERS})
        for other, holders in others:
            save_holders(
                tx, other, {holder: _without(holders[holder], targets[holder]) for holder in HOLDERS}
            )

    reserve_result_name(db, *run.properties)
    held.write(begin)
    for other, holders in [(previous, before), *others]:
        outdated = [name for name in other.properties if name not in run.properties]
        for holder in HOLDERS if outdated else ():
            remove(held, holder, np.intersect1d(holders[holder], targets[holder]), outdated)

    # Filling a range index anew takes a fraction of the time of changing each of its entries.
    if len(targets["nodes"]) >= _MANY_VALUES and not others:
        drop_indexes(db, set(previous.indexes) - set(live))
    written = nothing | {each.holder: assign(held, each) for each in plan.assignments}
    count = sum(map(len, written.values()))
    if plan.pairs is not None:
        delete_derived(
            held, run, plan.pairs["head"] if isinstance(result, Pairs) and result.only_heads else None
        )
        count = create_derived(
            held, run, plan.pairs["head"], plan.pairs["tail"], result.values[plan.pairs["row"]]
        )
    if "vectors" in (run.kind, previous.kind):
        replace_relations(held, run, result)
    stale = {holder: _without(before[holder], written[holder]) for holder in HOLDERS}
    for holder in HOLDERS:
        remove(held, holder, stale[holder], all_names)

    names = ensure_indexes(db, indexes)
    drop_indexes(
        db, set(previous.indexes) - set(names) - {name for other, _ in others for name in other.indexes}
    )
    searchable = {
        holder: [
            name for name, each in zip(names, indexes, strict=True) if each.dim and each.holder == holder
        ]
        for holder in HOLDERS
    }
    run = dataclasses.replace(
        run,
        finished=True,
        written=count_derived(db, run) if run.kind == "pairs" else count,
        indexes=names,
        node_indexes=searchable["nodes"],
        relationship_indexes=searchable["relationships"],
    )

    def finish(tx: Transaction) -> None:
        save_run(tx, run)
        save_holders(tx, run, written)

    held.write(finish)
    return run, count, sum(map(len, stale.values()))


def _without(ids: Ids, others: Ids) -> Ids:
    return ids[~np.isin(ids, others)]


def _union(ids: Ids, others: Ids) -> Ids:
    return np.sort(np.concatenate([_without(ids, others), others]))
