"""What writing a result would do, worked out and checked before anything changes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import CLASS_LABEL, VALUE_LABEL
from kgx.core.results import Communities, NodeValues, Pairs, RelationshipValues, Values, Vectors
from kgx.database.connection import Connection
from kgx.database.name_map import check_result_name, read_name_map
from kgx.database.projection.identity import RELATIONSHIP_IDENTITY, Identity, unique_properties
from kgx.database.quoting import quote
from kgx.database.results.derived import Linking, count_users_relationships
from kgx.database.results.indexes import LONGEST_INDEXED_VECTOR, Index, covering_labels
from kgx.database.results.locate import locate_nodes, locate_relationships
from kgx.database.results.properties import Assignment, holders_of
from kgx.database.results.records import (
    Holder,
    Holders,
    Kind,
    RunRecord,
    database_size,
    read_holders,
    read_runs,
    run_id,
    selection_text,
    written_names,
)


@dataclass(frozen=True)
class Plan:
    """Attributes are None or empty where the kind of result has no use for them.

    Attributes:
        expected: How many values there are for nodes and relationships that the database should have.
        labels: The labels of each node that gets a value.
        earlier: Each earlier run on this property, with the ids of what holds its values.
    """

    run: RunRecord
    expected: int
    assignments: list[Assignment]
    linking: Linking | None
    labels: pl.Series
    earlier: list[tuple[RunRecord, Holders]]

    @property
    def located(self) -> int:
        return (
            len(self.linking.values) if self.linking else sum(len(each.places) for each in self.assignments)
        )


def check_name(db: Connection, name: str, *, replace: bool, holder: Holder | None = "nodes") -> None:
    """Refuse a name that kgx may not write: a property of `holder`, or with None a relationship type."""
    quote(name)
    check_result_name(read_name_map(db), name)
    if any(name in properties for _, properties in unique_properties(db)):
        raise KgxError(f"{name!r} identifies nodes, so kgx will not overwrite it. Choose another name.")
    if replace or name in written_names(read_runs(db)):
        return
    if holder is None and (count := count_users_relationships(db, name)):
        raise KgxError(
            f"{count:,} relationships of type {name!r} are not kgx's. "
            "Choose another name, or add to them with --replace."
        )
    if holder is not None:
        _refuse_users_values(len(holders_of(db, holder, [name])), holder, name)


def _refuse_users_values(count: int, holder: Holder, name: str) -> None:
    if count:
        raise KgxError(
            f"{count:,} {holder} have a property {name!r} that kgx did not write. "
            "Choose another name, or overwrite it with --replace."
        )


def make_plan(db: Connection, result: Values, name: str, *, replace: bool) -> Plan:
    graph, runs = result.graph, read_runs(db)
    main = result.values.columns[0]
    values = result.values.rename(lambda column: name if column == main else f"{name}_{column}")
    on_relationships = _relationship_values(result, values)
    if graph.selection.metapath and on_relationships:
        raise UsageError("A metapath's relationships are not in the database. Save the result with --out.")
    run = _record(
        result, name, [name] if isinstance(result, Pairs) else values.columns, database_size(db, runs)
    )
    holder: Holder | None = (
        "nodes" if isinstance(result, NodeValues) else None if isinstance(result, Pairs) else "relationships"
    )
    for each in run.properties:
        check_name(db, each, replace=replace, holder=holder)
    _check_against(run, runs)

    identity = Identity.of_nodes(db, written_names([*runs, run]), graph.selection.key)
    nodes = locate_nodes(db, graph, identity, verify=holder != "nodes" or bool(on_relationships))
    added = {CLASS_LABEL, VALUE_LABEL} & set(graph.label_names) if graph.selection.adds_nodes else set()
    stored = ~graph.has_label(*added)

    expected, assignments, linking, labels = 0, [], None, nodes["labels"].clear()
    if isinstance(result, Pairs):
        expected = int((stored[result.heads] & stored[result.tails]).sum())
        linking = _linking(result, identity, nodes.select("id", "check"))
    if isinstance(result, NodeValues):
        expected = int(stored[result.rows].sum())
        places = nodes if np.array_equal(result.rows, np.arange(len(nodes))) else nodes[result.rows]
        assignments.append(Assignment.of("nodes", identity, places, values))
        labels = places["labels"].filter(places["id"].is_not_null())
    if on_relationships:
        rows, values = on_relationships
        expected += int((stored[graph.sources[rows]] & stored[graph.targets[rows]]).sum())
        places = locate_relationships(db, graph, nodes, rows)
        assignments.append(Assignment.of("relationships", RELATIONSHIP_IDENTITY, places, values))

    earlier = [(each, read_holders(db, each)) for each in runs if each.property == name]
    plan = Plan(run, expected, assignments, linking, labels, earlier)
    if expected and not plan.located:
        raise KgxError(f"None of the result's {holder or 'pairs'} is in this database. Load its graph first.")
    if not replace:
        _check_owned(db, plan, holder)
    return plan


def _relationship_values(
    result: Values, values: pl.DataFrame
) -> tuple[NDArray[np.integer], pl.DataFrame] | None:
    """The rows of the relationships that get values, if any do, and those values."""
    if isinstance(result, RelationshipValues):
        return result.rows, values
    if isinstance(result, Vectors) and result.triples is not None:
        return np.arange(result.graph.relationship_count), pl.DataFrame({values.columns[0]: result.triples})
    return None


def _linking(pairs: Pairs, identity: Identity, nodes: pl.DataFrame) -> Linking:
    located = nodes["id"].is_not_null().to_numpy()
    rows = np.flatnonzero(located[pairs.heads] & located[pairs.tails])
    heads, tails = nodes[pairs.heads[rows]], nodes[pairs.tails[rows]]
    return Linking(identity, heads, tails, pairs.values[rows], pairs.only_heads)


def _record(result: Values, name: str, properties: list[str], size: tuple[int, int]) -> RunRecord:
    kinds: dict[type, Kind] = {Pairs: "pairs", Vectors: "vectors", Communities: "communities"}
    selection = selection_text(result.graph.selection)
    if isinstance(result, Vectors) and not all(
        np.isfinite(each).all() for each in (result.matrix, result.triples) if each is not None
    ):
        raise KgxError("The vectors hold numbers that are not finite, so nothing was written.")
    return RunRecord(
        id=run_id(name, selection),
        property=name,
        properties=properties,
        kind=next((kind for cls, kind in kinds.items() if isinstance(result, cls)), "values"),
        algorithm=result.run.name,
        options=json.dumps(result.run.options, default=_for_json),
        seed=result.run.options.get("seed"),
        selection=selection,
        fingerprint=result.graph.fingerprint,
        summary=json.dumps(result.summary, default=_for_json),
        database_nodes=size[0],
        database_relationships=size[1],
        dim=result.matrix.shape[1] if isinstance(result, Vectors) else None,
        similarity=result.similarity if isinstance(result, Vectors) else None,
    )


def _for_json(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else type(value).__name__


def _check_against(run: RunRecord, runs: Sequence[RunRecord]) -> None:
    for other in runs:
        shared = set(other.properties) & set(run.properties)
        unlike = other.id != run.id and (other.dim, other.similarity) != (run.dim, run.similarity)
        if shared and (
            other.property != run.property or unlike or (other.kind == "pairs") != (run.kind == "pairs")
        ):
            raise KgxError(
                f"{min(shared)!r} holds another kind of result, from {other.algorithm}. "
                f"Choose another name, or first run `kgx drop {other.property}`."
            )


def _check_owned(db: Connection, plan: Plan, checked: Holder | None) -> None:
    """Refuse to overwrite values that the user has set under a name that kgx uses elsewhere."""
    for each in plan.assignments:
        if plan.earlier or each.holder != checked:
            owned = np.concatenate([each.ids[:0], *(holders[each.holder] for _, holders in plan.earlier)])
            new = each.ids[~np.isin(each.ids, owned)]
            if len(new):
                taken = np.isin(new, holders_of(db, each.holder, plan.run.properties))
                _refuse_users_values(int(taken.sum()), each.holder, plan.run.property)


def wanted_indexes(plan: Plan, result: Values, types: Sequence[str]) -> list[Index]:
    """An index for the nodes' labels, and for each of the named relationship `types`."""
    if types and not any(each.holder == "relationships" for each in plan.assignments):
        raise UsageError("--index-type is for results that are written to relationships.")
    graph, indexes = result.graph, []
    for each in plan.assignments:
        kind = each.values.dtypes[0]
        dim = kind.size if isinstance(kind, pl.Array) else None
        if kind == pl.List or (dim or 0) > LONGEST_INDEXED_VECTOR:
            continue
        if each.holder == "nodes":
            labels = covering_labels(plan.labels)
        else:
            labels = [graph.type_names[graph.type_index(name)] for name in types]
        similarity = result.similarity if isinstance(result, Vectors) else ""
        indexes += [Index(each.holder, label, plan.run.property, dim, similarity) for label in labels]
    return indexes
