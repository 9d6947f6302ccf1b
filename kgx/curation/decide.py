"""The commands that decide on findings."""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.curation.decisions import Outcome, Wish, carry_out
from kgx.curation.records import ACTIONS, Finding, Status
from kgx.curation.sheet import check_row, read_sheet
from kgx.database.connection import Connection

_OUTCOMES = ("accepted", "rejected", "undone", "unchanged", "refused")
_COLUMNS = ["head", "relation", "tail", "head_name", "tail_name", "id", "action", "outcome", "problem"]


@dataclass(frozen=True)
class Deciding:
    """How a decision is made.

    Attributes:
        by: Who decides. By default, the user of this computer.
    """

    by: str | None = None
    dry_run: bool = False


@with_options
def accept(db: Connection, *ids: str, deciding: Deciding = Deciding()) -> Summary:
    """Accept findings: add a suggestion, remove a suspect, or link duplicates with sameAs.

    Args:
        ids: The findings' ids, as `list` shows them.
    """
    return _decide(db, [(finding, "accepted") for finding in _named(db, ids)], deciding)


@with_options
def reject(db: Connection, *ids: str, deciding: Deciding = Deciding()) -> Summary:
    """Reject findings. The graph stays as it is, and they are not found again.

    Args:
        ids: The findings' ids, as `list` shows them.
    """
    return _decide(db, [(finding, "rejected") for finding in _named(db, ids)], deciding)


@with_options
def undo(db: Connection, *ids: str, deciding: Deciding = Deciding()) -> Summary:
    """Take decisions back, in the graph too, and open their findings again.

    Args:
        ids: The findings' ids. By default, those that the latest command or key press decided on.
    """
    latest = (
        "MATCH (last:KgxFinding) WHERE last.batch IS NOT NULL WITH last ORDER BY last.decided_at DESC LIMIT 1 "
        "MATCH (f:KgxFinding {batch: last.batch})"
    )
    findings = _named(db, ids) if ids else _read(db, latest)
    if not findings:
        raise KgxError("There is no decision to undo.")
    return _decide(db, [(finding, "open") for finding in findings], deciding)


@with_options
def apply(db: Connection, file: Path | None = None, *, deciding: Deciding = Deciding()) -> Summary:
    """Carry out the decisions in a table, or else those set in Cypher.

    Args:
        file: A table of findings whose `status` says accept or reject. Other rows are left alone.
    """
    if file is None:
        return _reported(
            carry_out(db, _waiting(db), deciding.by or "Cypher", dry_run=deciding.dry_run), deciding
        )
    rows = read_sheet(Path(file))
    findings = _named(db, list(rows))
    for finding in findings:
        check_row(finding, rows[finding.id], Path(file))
    return _decide(db, [(finding, rows[finding.id].status) for finding in findings], deciding)


def apply_statuses(db: Connection) -> Summary:
    """Carry out what was set in Cypher. A refusal is no error here: its reason is the finding's `problem`."""
    return _summary(carry_out(db, _waiting(db), "Cypher"), dry_run=False)


def decide_one(db: Connection, id: str, status: Status, by: str | None) -> Outcome:
    return carry_out(db, [(_named(db, [id])[0], status)], by or getpass.getuser())[0]


def _read(db: Connection, match: str, **parameters: object) -> list[Finding]:
    rows = db.fetch(
        f"{match} WITH f WHERE f.format IS NOT NULL RETURN properties(f) ORDER BY f.score DESC, f.id",
        **parameters,
    )
    return [Finding.from_record(row[0]) for row in rows]


def _waiting(db: Connection) -> list[Wish]:
    return [(finding, None) for finding in _read(db, "MATCH (f:KgxFinding) WHERE f.status <> f.applied")]


def _named(db: Connection, ids: Sequence[str | Sequence[str]]) -> list[Finding]:
    # Python callers may hand over a list or a column of ids.
    given = [each for item in ids for each in ([item] if isinstance(item, str) else item)]
    wanted = list(dict.fromkeys(str(each).strip().lower() for each in given))
    if not wanted:
        raise UsageError("Give the ids of some findings. `kgx curate list` shows them.")
    found = {each.id: each for each in _read(db, "MATCH (f:KgxFinding) WHERE f.id IN $ids", ids=wanted)}
    if unknown := [each for each in wanted if each not in found]:
        raise KgxError(
            f"No finding has the id {listing(unknown, 5)}, so nothing was decided. `kgx curate list` shows the ids."
        )
    return [found[each] for each in wanted]


def _decide(db: Connection, wishes: Sequence[Wish], deciding: Deciding) -> Summary:
    return _reported(
        carry_out(db, wishes, deciding.by or getpass.getuser(), dry_run=deciding.dry_run), deciding
    )


def _reported(outcomes: Sequence[Outcome], deciding: Deciding) -> Summary:
    """The summary, or an error if a decision was refused. The others stand."""
    refused = [each for each in outcomes if each.problem]
    if not refused or deciding.dry_run:
        return _summary(outcomes, deciding.dry_run)
    message = f"Refused {refused[0].finding.id}: {str(refused[0].problem).rstrip('.')}."
    if len(refused) > 1:
        message += f" {len(refused) - 1:,} more were refused; `kgx curate list --status all` shows why."
    if len(outcomes) > len(refused):
        message += f" The other {len(outcomes) - len(refused):,} took effect."
    raise KgxError(message)


def _summary(outcomes: Sequence[Outcome], dry_run: bool) -> Summary:
    rows = [vars(each.finding) | vars(each) | {"action": ACTIONS.get(each.finding.kind)} for each in outcomes]
    table = pl.DataFrame(
        {name: pl.Series([row[name] for row in rows], dtype=pl.String, strict=False) for name in _COLUMNS}
    )
    counts = {name: sum(each.outcome == name for each in outcomes) for name in _OUTCOMES}
    said = (
        ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "No decision is waiting"
    )
    heading = f"A dry run, which changed nothing: {said}" if dry_run else said
    shown = table.select("id", "outcome", "action", head="head_name", relation="relation", tail="tail_name")
    shown = shown.with_columns(table["problem"]) if counts["refused"] else shown
    sections: dict[str, str | pl.DataFrame] = {heading: shown} if outcomes else {"": f"{heading}."}
    return Summary(counts | {"dry_run": dry_run}, table, sections=sections)
