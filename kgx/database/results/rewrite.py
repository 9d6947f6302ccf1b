"""Carries out a plan, in an order that leaves a true record wherever it is cut short."""

from dataclasses import replace

import numpy as np

from kgx.core.results import Values
from kgx.database.connection import Transaction
from kgx.database.lease import Lease
from kgx.database.name_map import reserve_result_name
from kgx.database.results.derived import count_derived, replace_derived
from kgx.database.results.indexes import Index, await_indexes, drop_indexes, ensure_indexes, own_indexes
from kgx.database.results.plan import Plan
from kgx.database.results.properties import assign, remove
from kgx.database.results.records import HOLDERS, Holders, save_holders, save_run
from kgx.database.results.relations import replace_relations

_MANY_VALUES = 50_000
_NOTHING: Holders = dict.fromkeys(HOLDERS, np.zeros(0, np.int64))


class Rewrite:
    """Puts a run's values in the place of earlier ones. Call its methods in their order."""

    def __init__(self, held: Lease, plan: Plan, indexes: list[Index]) -> None:
        self._held, self._plan, self._indexes = held, plan, indexes
        self._run = run = plan.run
        self._targets = _NOTHING | {each.holder: each.ids for each in plan.assignments}
        # The last run on the same selection, and those on other selections.
        self._previous, self._before = next(
            ((each, holders) for each, holders in plan.earlier if each.id == run.id), (run, _NOTHING)
        )
        self._others = [(each, holders) for each, holders in plan.earlier if each.id != run.id]
        self._all_names = list(dict.fromkeys([*run.properties, *self._previous.properties]))
        self._written = _NOTHING
        self._count = 0

    def begin(self) -> None:
        """Record the run as unfinished, with the old values and the new, so that a drop or a rerun finds all."""
        db, run, targets = self._held.db, self._run, self._targets

        def record(tx: Transaction) -> None:
            save_run(tx, replace(run, properties=self._all_names, indexes=self._previous.indexes))
            save_holders(tx, run, _union(self._before, targets))
            for other, holders in self._others:
                save_holders(tx, other, _without(holders, targets))

        reserve_result_name(db, *run.properties)
        self._held.write(record)

    def write(self, result: Values) -> int:
        """Write the values, and return their number."""
        held, run = self._held, self._run
        self._prepare_indexes()
        self._remove_other_columns()
        self._written = _NOTHING | {each.holder: assign(held, each) for each in self._plan.assignments}
        self._count = sum(map(len, self._written.values()))
        if self._plan.linking:
            self._count = replace_derived(held, run, self._plan.linking)
        if "vectors" in (run.kind, self._previous.kind):
            replace_relations(held, run, result)
        return self._count

    def remove_stale(self) -> int:
        """Remove the earlier values that the record covers and no new one has replaced, and return their number."""
        covered = self._before
        for _, holders in self._others:
            covered = _union(covered, _among(holders, self._targets))
        stale = _without(covered, self._written)
        for holder in HOLDERS:
            remove(self._held, holder, stale[holder], self._all_names)
        return sum(map(len, stale.values()))

    def finish(self) -> list[str]:
        """Record the run as finished, and return the names of its indexes."""
        db = self._held.db
        names = ensure_indexes(db, self._indexes)
        still_used = {*names, *(name for other, _ in self._others for name in other.indexes)}
        drop_indexes(db, set(own_indexes(db, self._run.property)) - still_used)
        searchable = [
            (name, each.holder) for name, each in zip(names, self._indexes, strict=True) if each.dim
        ]
        run = replace(
            self._run,
            finished=True,
            written=count_derived(db, self._run) if self._plan.linking else self._count,
            indexes=names,
            node_indexes=[name for name, holder in searchable if holder == "nodes"],
            relationship_indexes=[name for name, holder in searchable if holder == "relationships"],
        )

        def record(tx: Transaction) -> None:
            save_run(tx, run)
            save_holders(tx, run, self._written)

        self._held.write(record)
        return names

    def _prepare_indexes(self) -> None:
        db = self._held.db
        # Under a live index every writer adds its own vectors to it. Filling it afterwards uses one core.
        live = ensure_indexes(db, [each for each in self._indexes if each.dim])
        await_indexes(db, live)
        # Filling a range index anew takes a fraction of the time of changing each of its entries.
        if len(self._targets["nodes"]) >= _MANY_VALUES and not self._others:
            drop_indexes(db, set(self._previous.indexes) - set(live))

    def _remove_other_columns(self) -> None:
        """Take from the targets what earlier runs wrote beside the main value, and this one does not."""
        for other, holders in [(self._previous, self._before), *self._others]:
            if outdated := [name for name in other.properties if name not in self._run.properties]:
                for holder, ids in _among(holders, self._targets).items():
                    remove(self._held, holder, ids, outdated)


def _among(holders: Holders, others: Holders) -> Holders:
    return {each: ids[np.isin(ids, others[each])] for each, ids in holders.items()}


def _without(holders: Holders, others: Holders) -> Holders:
    return {each: ids[~np.isin(ids, others[each])] for each, ids in holders.items()}


def _union(holders: Holders, others: Holders) -> Holders:
    rest = _without(holders, others)
    return {each: np.sort(np.concatenate([rest[each], others[each]]), kind="stable") for each in HOLDERS}
