"""Carries out decisions. Each changes the graph, its finding and the log of `KgxDecision` nodes in one transaction."""

import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from kgx.core import progress
from kgx.core.parallel import spans
from kgx.curation.changes import Change, Locator, RefusalError
from kgx.curation.finding.facts import SAME_AS
from kgx.curation.records import FORMAT, End, Finding, Status
from kgx.database.connection import Connection, DatabaseError, Transaction
from kgx.database.lease import Lease, lease
from kgx.database.name_map import change_name_map, read_iris
from kgx.database.rdf.change import LEASE

WORDS: dict[str, Status] = {
    **dict.fromkeys(("accepted", "accept", "yes", "y", "a"), "accepted"),
    **dict.fromkeys(("rejected", "reject", "no", "n", "r"), "rejected"),
    "open": "open",
}
_AT_ONCE = 50

_RECORD = """
MATCH (f:KgxFinding {id: $id})
CREATE (d:KgxDecision)
SET d = f {.kind, .head, .relation, .tail, .head_name, .tail_name, .score, .model, .seed, .fingerprint},
    d += {finding: f.id, status: $status, by: $by, at: datetime(), batch: $batch, number: $number, format: $format},
    f += {status: $status, applied: $status, removed: $removed, by: null, problem: null, listed: true},
    f += CASE $status
        WHEN 'open' THEN {decided_by: null, decided_at: null, batch: null}
        ELSE {decided_by: $by, decided_at: d.at, batch: $batch}
    END
"""
_REFUSE = "MATCH (f:KgxFinding {id: $id}) SET f.status = f.applied, f.by = null, f.problem = $problem"


@dataclass(frozen=True)
class Outcome:
    """What became of a decision: "accepted", "rejected", "undone", "unchanged", or "refused" with a `problem`."""

    finding: Finding
    outcome: str
    problem: str | None = None


# A finding, and the status that it should get. None means the status that was set in Cypher.
Wish = tuple[Finding, Status | None]


def carry_out(db: Connection, wishes: Sequence[Wish], by: str, *, dry_run: bool = False) -> list[Outcome]:
    """Decide in order. One that is refused does not hold up the others."""
    if not wishes:
        return []
    # A load that is under way would not see a removal, so the two take turns.
    with (
        nullcontext() if dry_run else lease(db, LEASE) as held,
        progress.task("Deciding", len(wishes)) as task,
    ):
        if held and any(each.kind == "duplicate" for each, _ in wishes) and SAME_AS not in read_iris(db):
            change_name_map(db, lambda name_map: name_map.assign({SAME_AS: 1}), held.check)
        session = _Session(db, held, Locator(db, (each.key_property for each, _ in wishes)), by)
        outcomes = []
        for start, stop in spans(len(wishes), _AT_ONCE):
            outcomes += session.run(wishes[start:stop], start)
            task.advance(stop - start)
    return outcomes


class _Session:
    """The decisions of one command, which `undo` takes back together. Without a lease, all is rolled back."""

    def __init__(self, db: Connection, held: Lease | None, locator: Locator, by: str) -> None:
        self._db, self._held, self._locator, self._by = db, held, locator, by
        self._batch = secrets.token_hex(8)

    def run(self, wishes: Sequence[Wish], first: int, problem: str | None = None) -> list[Outcome]:
        work = partial(self._decide_all, wishes, first, problem)
        try:
            if self._held:
                return self._held.write(work)
            with self._db.session() as session, session.begin_transaction() as tx:
                outcomes = work(tx)
                tx.rollback()
                return outcomes
        except DatabaseError as error:
            # A constraint of the user's ends the whole transaction, and must refuse only its own finding.
            if problem or not error.code.endswith("ConstraintValidationFailed"):
                raise
            if len(wishes) == 1:
                return self.run(wishes, first, f"it would break a constraint. {error}")
            return [outcome for at, wish in enumerate(wishes) for outcome in self.run([wish], first + at)]

    def _decide_all(
        self, wishes: Sequence[Wish], first: int, problem: str | None, tx: Transaction
    ) -> list[Outcome]:
        # Setting a property locks a finding, so that no status set meanwhile is lost.
        records = tx.run(
            "MATCH (f:KgxFinding) WHERE f.id IN $ids SET f.format = f.format RETURN properties(f)",
            ids=[finding.id for finding, _ in wishes],
        ).value()
        current = {record["id"]: Finding.from_record(record) for record in records}
        places = self._locator.locate(tx, list(current.values()))
        outcomes = []
        for number, (finding, status) in enumerate(wishes, first):
            try:
                if problem or finding.id not in current:
                    raise RefusalError(problem or "the finding has been deleted")
                outcomes.append(self._decide(tx, current[finding.id], status, places, number))
            except RefusalError as refusal:
                tx.run(_REFUSE, id=finding.id, problem=str(refusal)).consume()
                outcomes.append(Outcome(finding, "refused", str(refusal)))
        return outcomes

    def _decide(
        self, tx: Transaction, finding: Finding, wish: Status | None, places: dict[End, str], number: int
    ) -> Outcome:
        status = wish or WORDS.get(str(finding.status).strip().lower())
        if status is None:
            raise RefusalError(f"{finding.status!r} is no status. Set 'accepted', 'rejected' or 'open'")
        if status == finding.applied:
            tx.run(
                "MATCH (f:KgxFinding {id: $id}) SET f.status = f.applied, f.by = null", id=finding.id
            ).consume()
            return Outcome(finding, "unchanged")
        if wish and "open" not in (status, finding.applied):
            raise RefusalError(f"{finding.decided_by} has {finding.applied} it. Undo that first")
        removed = None
        if status == "accepted":
            removed = Change(tx, finding, places).make() or None
        elif finding.applied == "accepted":
            Change(tx, finding, places).revert(self._locator.results)
        elif status == "rejected":
            Change(tx, finding, places).check()
        by = self._by if wish or finding.by is None else str(finding.by)
        tx.run(
            _RECORD,
            id=finding.id,
            status=status,
            by=by,
            removed=removed,
            batch=self._batch,
            number=number,
            format=FORMAT,
        ).consume()
        return Outcome(finding, "undone" if status == "open" else status)
