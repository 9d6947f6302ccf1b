"""Findings as `KgxFinding` nodes, which name their nodes by key and hold no relationship to them.

Anyone may set a finding's `status`. Its `applied` says what kgx has carried out, so the two differ while a
decision made in Cypher waits.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.parallel import spans
from kgx.database.connection import Connection
from kgx.database.lease import ensure_unique, lease

FORMAT = 1

Kind = Literal["missing", "class", "suspect", "duplicate"]
Status = Literal["open", "accepted", "rejected"]
# What accepting does.
ACTIONS = {"missing": "add", "class": "add", "suspect": "remove", "duplicate": "link"}

_SAVED_AT_ONCE = 1000
_COLUMNS = pl.Schema(
    dict.fromkeys(["head", "relation", "tail", "head_name", "tail_name", "kind", "action"], pl.String)
    | {"score": pl.Float64}
    | dict.fromkeys(["id", "status", "reason", "model", "decided_by", "decided_at", "problem"], pl.String)
)


@dataclass(frozen=True)
class End:
    """How to find a finding's node again: its `id` then, and the `check` and `title` that show it is the same."""

    name: str
    id: int
    check: str
    title: str


@dataclass(frozen=True)
class Finding:
    """What a decision needs of a record.

    Attributes:
        key_property: The property that the graph was keyed by, if one was named.
        head_limit: The most triples of this relation that the head may have, if there is a limit.
        removed: The records of the links that accepting removed.
        by: Who set the status in Cypher, if they said.
    """

    id: str
    kind: Kind
    head: str
    relation: str
    tail: str
    head_name: str
    tail_name: str
    status: Any
    applied: Status
    ends: tuple[End, ...]
    key_property: str | None
    head_limit: int | None
    tail_limit: int | None
    removed: Sequence[str] | None
    by: Any
    decided_by: str | None

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Finding":
        if record["format"] > FORMAT:
            raise KgxError("A newer kgx wrote the findings in this database. Upgrade kgx.")
        sides = ["head"] if record.get("kind") == "class" else ["head", "tail"]
        ends = tuple(End(*(record[f"{side}_{each.name}"] for each in fields(End))) for side in sides)
        values: dict[str, Any] = {each.name: record.get(each.name) for each in fields(cls)} | {"ends": ends}
        return cls(**values)

    @property
    def is_edited(self) -> bool:
        return self.id != finding_id(self.kind, self.head, self.relation, self.tail)


def finding_id(kind: str, head: str, relation: str, tail: str) -> str:
    """The same in every run. It starts with a letter, so that no spreadsheet takes it for a number or a date.

    >>> finding_id("missing", "Alien", "director", "Scott")
    'k232jpnay7zt'
    """
    digest = hashlib.sha256(json.dumps([kind, head, relation, tail], default=str).encode()).digest()
    return "k" + base64.b32encode(digest).decode().lower()[:11]


def as_table(records: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Records as the table that every command gives."""
    rows = [
        {**record, "action": ACTIONS.get(record["kind"]), "reason": " ".join(record["reasons"])}
        for record in records
    ]
    texts = {name: [None if row.get(name) is None else str(row[name]) for row in rows] for name in _COLUMNS}
    return pl.DataFrame(texts, dict.fromkeys(_COLUMNS, pl.String)).cast(_COLUMNS)


def decided_triples(db: Connection) -> pl.DataFrame:
    """The triples that someone has decided on, which are not found again: not even by another finder."""
    rows = db.fetch(
        "MATCH (f:KgxFinding) WHERE f.applied <> 'open' OR f.status <> 'open' "
        "RETURN toStringOrNull(f.head), toStringOrNull(f.relation), toStringOrNull(f.tail)"
    )
    schema = dict.fromkeys(["head", "relation", "tail"], pl.String)
    return pl.DataFrame([tuple(row) for row in rows], schema, orient="row")


def save_findings(db: Connection, records: Sequence[Mapping[str, Any]], queue: str) -> None:
    """Put these findings in the place of the open ones of an earlier search, which `queue` names.

    The earlier ones are no longer listed but stay, since a spreadsheet of them may be out for review.
    """
    ensure_unique(db, "KgxFinding", "id")
    with lease(db, "findings") as held:

        def write(text: str, **parameters: Any) -> None:
            held.write(lambda tx: tx.run(text, parameters, queue=queue).consume())

        for start, stop in spans(len(records), _SAVED_AT_ONCE):
            write(
                "UNWIND $records AS record MERGE (f:KgxFinding {id: record.id}) "
                "ON CREATE SET f.status = 'open', f.applied = 'open', f.format = $format "
                "SET f.listed = true WITH f, record WHERE f.applied = 'open' "
                "SET f += record, f.queue = $queue, f.found_at = datetime(), f.problem = null",
                records=records[start:stop],
                format=FORMAT,
            )
        write(
            "MATCH (f:KgxFinding {queue: $queue, listed: true, applied: 'open'}) WHERE NOT f.id IN $ids "
            "SET f.listed = false",
            ids=[record["id"] for record in records],
        )
