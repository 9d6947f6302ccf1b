"""Carries out the jobs and decisions that people leave in the database with Cypher."""

import dataclasses
import json
import queue
import secrets
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from kgx.core.errors import KgxError
from kgx.core.options import with_options
from kgx.core.progress import say, warn
from kgx.core.results import Summary
from kgx.curation.decide import apply_statuses
from kgx.database.connection import Connection, DatabaseError
from kgx.database.values import plain

POLL_SECONDS = 1.0
# A running job that has not been heard of for this long has lost its worker.
SILENT_SECONDS = 30.0
ATTEMPTS = 3

_WAITS = (
    "(coalesce(job.status, 'queued') = 'queued' "
    "OR (job.status = 'running' AND coalesce(job.kgx_deadline, 0) < timestamp()))"
)
# The first SET takes the node's lock, so that the test after it sees another worker's claim.
_CLAIM = f"""
MATCH (job:KgxJob) WHERE {_WAITS} WITH job ORDER BY id(job) LIMIT 1
SET job.kgx_locked = true REMOVE job.kgx_locked
WITH job WHERE {_WAITS}
SET job.attempts = CASE job.status WHEN 'running' THEN coalesce(toIntegerOrNull(job.attempts), 0) + 1 ELSE 1 END
SET job += {{status: 'running', progress: 0.0, step: null, error: null, result: null, started: datetime(), ended: null,
  kgx_claim: $claim, kgx_deadline: timestamp() + $milliseconds}}
RETURN properties(job)
"""
_UPDATE = """
MATCH (job:KgxJob {kgx_claim: $claim}) SET job.kgx_locked = true REMOVE job.kgx_locked
WITH job WHERE job.kgx_claim = $claim AND job.status = 'running'
SET job += $values, job.kgx_deadline = timestamp() + $milliseconds,
  job.ended = CASE WHEN $values.status IN ['done', 'failed'] THEN datetime() END
RETURN count(*)
"""


@dataclass(frozen=True)
class _Claim:
    db: Connection
    token: str
    job: dict[str, Any]

    @classmethod
    def next(cls, db: Connection) -> "_Claim | None":
        token = secrets.token_hex(8)
        claimed = db.execute(_CLAIM, claim=token, milliseconds=int(SILENT_SECONDS * 1000))
        return cls(db, token, plain(claimed[0][0])) if claimed else None

    def update(self, **values: Any) -> bool:
        """Set properties of the job, unless it has been deleted, cancelled or taken over."""
        milliseconds = int(SILENT_SECONDS * 1000)
        return bool(
            self.db.execute(_UPDATE, claim=self.token, values=values, milliseconds=milliseconds)[0][0]
        )


@with_options
def worker(db: Connection, *, once: bool = False) -> Summary:
    """Run the jobs that people create in Cypher, and carry out their curation decisions.

    A job is a node such as `(:KgxJob {run: 'pagerank', write: 'rank'})`.

    Args:
        once: Stop when nothing is waiting, instead of running until Ctrl-C.
    """
    outcomes = Counter(done=0, failed=0)
    db.driver  # noqa: B018 - a server that is wrong from the start is an error, not an outage.
    while True:
        try:
            apply_statuses(db)
            if claim := _Claim.next(db):
                outcomes[_carry_out(claim)] += 1
                continue
        except DatabaseError as error:
            if once:
                raise
            warn(f"{error} Trying again.")
            db.close()
        if once:
            return Summary(outcomes)
        time.sleep(POLL_SECONDS)


def _carry_out(claim: _Claim) -> str:
    say(f"Running {claim.job.get('run')}")
    outcome: dict[str, Any] = {
        "status": "failed",
        "error": "The job's process died, perhaps for lack of memory.",
    }
    if claim.job["attempts"] > ATTEMPTS:
        outcome["error"] = f"Its worker died {ATTEMPTS} times while running it."
    else:
        try:
            for report in _reports(claim):
                if "status" in report:
                    outcome = report
                elif not claim.update(**report):
                    return "cancelled"
        except KeyboardInterrupt:
            claim.update(status="queued")
            raise
    claim.update(step=None, **outcome)
    say(f"{claim.job.get('run')}: {outcome.get('error', 'done')}")
    return str(outcome["status"])


def _reports(claim: _Claim) -> Iterator[dict[str, Any]]:
    """Run the job in a process of its own, and yield what it says, or an empty report each second.

    There, a library that holds Python's lock for minutes or runs out of memory cannot silence the worker.
    """
    command = [sys.executable, "-P", "-m", "kgx.workflows.job"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        if not process.stdin or not process.stdout:
            raise KgxError("Cannot start a process for the job.")
        lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=_pass_on, args=(process.stdout, lines), daemon=True).start()
        try:
            order = {"address": dataclasses.asdict(claim.db.address), "job": claim.job}
            print(json.dumps(order, default=str), file=process.stdin, flush=True)
            while True:
                try:
                    line = lines.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    line = "{}"
                if line is None:
                    return
                yield json.loads(line)
        finally:
            process.kill()


def _pass_on(stream: IO[str], lines: "queue.Queue[str | None]") -> None:
    for line in stream:
        lines.put(line)
    lines.put(None)
