"""Carries out the jobs and decisions that people leave in the database with Cypher."""

import dataclasses
import json
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from kgx.core.errors import KgxError
from kgx.core.files import check_writable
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

    def update(self, seconds: float = SILENT_SECONDS, /, **values: Any) -> bool:
        """Set properties of the job and keep it for `seconds`, unless it was deleted, cancelled or taken over."""
        found = self.db.execute(_UPDATE, claim=self.token, values=values, milliseconds=int(seconds * 1000))
        return bool(found[0][0])


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does but is the normal way for a service to end."""


@with_options
def worker(db: Connection, *, once: bool = False, heartbeat: Path | None = None) -> Summary:
    """Run the jobs that people create in Cypher, and carry out their curation decisions.

    A job is a node such as `(:KgxJob {run: 'pagerank', write: 'rank'})`. On Ctrl-C or SIGTERM, a running job goes
    back to the queue.

    Args:
        once: Stop when nothing is waiting.
        heartbeat: A file to touch every second or so while Neo4j answers, for a health check.
    """
    outcomes = Counter(done=0, failed=0)
    if heartbeat:
        check_writable(Path(heartbeat))
    beat: Callable[[], None] = Path(heartbeat).touch if heartbeat else lambda: None
    with _until_terminated():
        # A server that is wrong from the start is an error, not an outage.
        db.check_writable()
        is_failing = False
        while True:
            try:
                apply_statuses(db)
                claim = _Claim.next(db)
                beat()
                is_failing = False
                if claim:
                    outcomes[_carry_out(claim, beat)] += 1
                    continue
            except KgxError as error:
                if once:
                    raise
                if not is_failing:
                    warn(f"{error} Trying again until it works.")
                is_failing = True
                db.close()
            if once:
                break
            time.sleep(POLL_SECONDS)
    return Summary(outcomes)


@contextmanager
def _until_terminated() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise _Terminated

    with ExitStack() as stack, suppress(_Terminated):
        # Only the main thread gets signals.
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        yield


def _carry_out(claim: _Claim, beat: Callable[[], None]) -> str:
    name = claim.job.get("run")
    say(f"Running {name}")
    if claim.job["attempts"] > ATTEMPTS:
        outcome = {"status": "failed", "error": f"Its worker or Neo4j died {ATTEMPTS} times while it ran."}
    else:
        outcome = _watch(claim, beat)
    if outcome["status"] == "interrupted":
        # The claim lapses, so that the next one counts as a further attempt.
        claim.update(-1, step=None)
    elif outcome["status"] != "cancelled":
        claim.update(step=None, **outcome)
    say(f"{name}: {outcome.get('error', outcome['status'])}")
    return outcome["status"]


def _watch(claim: _Claim, beat: Callable[[], None]) -> dict[str, Any]:
    """Pass on a job's progress until it ends, and return its outcome."""
    try:
        with closing(_reports(claim)) as reports:
            for report in reports:
                if "status" in report:
                    return report
                if not claim.update(**report):
                    return {"status": "cancelled"}
                beat()
    except KeyboardInterrupt:
        # The signal may have come in the middle of a message to the server.
        claim.db.close()
        with suppress(DatabaseError):
            claim.update(status="queued", step=None)
        raise
    return {"status": "failed", "error": "The job's process died, perhaps for lack of memory."}


def _reports(claim: _Claim) -> Generator[dict[str, Any], None, None]:
    """Run the job in a process of its own, and yield what it says, or an empty report each second.

    There, a library that holds Python's lock for minutes or runs out of memory cannot silence the worker. It has
    a session of its own, or a signal meant for the worker would look like its death.
    """
    command = [sys.executable, "-P", "-m", "kgx.workflows.job"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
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
