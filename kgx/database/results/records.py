"""Run records: a `KgxRun` node for each property and selection that kgx has written.

A record also holds the ids of the nodes or relationships that its run wrote last. That is how a rerun removes
its own stale values and no others, and how kgx tells its values from the user's, without marking the nodes.
"""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kgx.core.errors import KgxError
from kgx.core.selection import Selection
from kgx.database.connection import Connection, Transaction
from kgx.database.projection.identity import all_labels, is_own_label
from kgx.database.quoting import quote

FORMAT_VERSION = 1

Kind = Literal["values", "communities", "vectors", "pairs"]
Holder = Literal["nodes", "relationships"]
HOLDERS: tuple[Holder, ...] = ("nodes", "relationships")
Ids = NDArray[np.int64]
Holders = dict[Holder, Ids]


@dataclass(frozen=True)
class RunRecord:
    """The latest run on one property and selection.

    Attributes:
        id: The same for every run on that property and selection.
        property: The property's name, or the type of derived relationships.
        properties: Every name that the run wrote.
        summary: The result's figures, as JSON like `options` and `selection`.
        database_nodes: How many nodes the user had then, by which the `stale` query sees a change.
        indexes: The indexes that serve it, of which `node_indexes` and `relationship_indexes` hold vectors.
    """

    id: str
    property: str
    properties: list[str]
    kind: Kind
    algorithm: str
    options: str
    seed: int | None
    selection: str
    fingerprint: str
    summary: str
    database_nodes: int
    database_relationships: int
    dim: int | None = None
    similarity: str | None = None
    finished: bool = False
    written: int = 0
    indexes: list[str] = field(default_factory=list)
    node_indexes: list[str] = field(default_factory=list)
    relationship_indexes: list[str] = field(default_factory=list)


def selection_text(selection: Selection) -> str:
    """What tells one selection from another. Weights, direction and added nodes choose no other nodes."""
    parts = {
        name: sorted(getattr(selection, name))
        for name in ("labels", "types", "exclude_labels", "exclude_types")
    }
    chosen = parts | {
        "cypher": selection.cypher,
        "parameters": selection.parameters,
        "metapath": selection.metapath,
    }
    return json.dumps({name: value for name, value in chosen.items() if value}, sort_keys=True, default=str)


def run_id(name: str, selection: str) -> str:
    return hashlib.sha256(f"{name}\0{selection}".encode()).hexdigest()[:16]


def read_runs(db: Connection) -> list[RunRecord]:
    """All records, oldest first."""
    names = ", ".join(f".{each.name}" for each in dataclasses.fields(RunRecord))
    rows = db.fetch(f"MATCH (run:KgxRun) RETURN run.format, run {{{names}}} ORDER BY run.started")
    if any(version > FORMAT_VERSION for version, _ in rows):
        raise KgxError("A newer kgx wrote the results in this database. Upgrade kgx.")
    return [RunRecord(**values) for _, values in rows]


def database_size(db: Connection, runs: Iterable[RunRecord]) -> tuple[int, int]:
    """The numbers of nodes and relationships, less kgx's records and derived relationships."""
    labels = [label for label in all_labels(db) if is_own_label(label)]
    own = "".join(f" - COUNT {{ (:{quote(label)}) }}" for label in labels)
    nodes, relationships = db.fetch(f"RETURN COUNT {{ () }}{own}, COUNT {{ ()-->() }}")[0]
    return nodes, relationships - sum(run.written for run in runs if run.kind == "pairs")


def written_names(runs: Iterable[RunRecord]) -> set[str]:
    return {name for run in runs for name in run.properties}


def save_run(tx: Transaction, run: RunRecord) -> None:
    tx.run(
        "MERGE (run:KgxRun {id: $values.id}) SET run += $values, "
        "run.started = CASE WHEN $values.finished THEN run.started ELSE datetime() END, "
        "run.ended = CASE WHEN $values.finished THEN datetime() END",
        values=dataclasses.asdict(run) | {"format": FORMAT_VERSION},
    ).consume()


def read_holders(db: Connection, run: RunRecord) -> Holders:
    """The sorted ids of the nodes and relationships that hold this run's values."""
    (row,) = db.fetch("MATCH (run:KgxRun {id: $id}) RETURN run.kgx_nodes, run.kgx_relationships", id=run.id)
    gaps = [np.frombuffer(zlib.decompress(packed) if packed else b"", "<i8") for packed in row]
    return dict(zip(HOLDERS, map(np.cumsum, gaps), strict=True))


def save_holders(tx: Transaction, run: RunRecord, holders: Holders) -> None:
    values: dict[str, Any] = {
        f"kgx_{holder}": zlib.compress(np.diff(ids, prepend=0).astype("<i8").tobytes(), 1)
        for holder, ids in holders.items()
    }
    tx.run("MATCH (run:KgxRun {id: $id}) SET run += $values", id=run.id, values=values).consume()
