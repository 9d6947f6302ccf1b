"""A named lease held in the database, so that one process at a time does a job.

A lease is a few `KgxLease` nodes with the holder's token. The first bears the expiry, which a thread renews.
The others are lanes: each write transaction locks one and sees that it is still there. So the holder's
transactions do not wait for each other, while whoever takes over a lease that ran out waits for all of them,
and none can commit afterwards.
"""

import itertools
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from kgx.core.errors import KgxError
from kgx.core.progress import say
from kgx.database.connection import Connection, DatabaseError, Transaction

Returned = TypeVar("Returned")

LEASE_SECONDS = 30.0
LANES = 8
_POLL_SECONDS = 0.25
# The tokens that this process holds or is about to.
_TOKENS: set[str] = set()


class LeaseLostError(KgxError):
    """Another process took over a lease that had run out."""


class Lease:
    """A lease that this process holds. Threads may share it."""

    def __init__(self, db: Connection, name: str, seconds: float = LEASE_SECONDS) -> None:
        self.db, self.name, self.seconds = db, name, seconds
        self._token = secrets.token_hex(8)
        self._threads = threading.local()
        self._lanes_given = itertools.count()
        self._lane_locks = [threading.Lock() for _ in range(LANES)]

    def _lane(self) -> int:
        if not hasattr(self._threads, "lane"):
            self._threads.lane = next(self._lanes_given) % LANES
        return int(self._threads.lane)

    def check(self, tx: Transaction, batch: str | None = None) -> bool:
        """Fail unless the lease is still held, and keep it held until `tx` ends.

        With a `batch`, record it as done, and return whether this thread's last transaction had done so.
        """
        lane = {"key": f"{self._lane() + 1}:{self.name}", "token": self._token, "batch": batch}
        find = "MATCH (lane:KgxLease {key: $key, token: $token})"
        # The lane may be deleted while this waits for its lock, so it is looked up again afterwards.
        tx.run(f"{find} SET lane.locked = true", lane).consume()
        found = tx.run(
            f"{find} WITH lane, lane.batch AS last SET lane.batch = $batch RETURN last", lane
        ).values()
        if not found:
            raise LeaseLostError(
                f"This process stalled, and another took over its lease on {self.name!r}. Run it again."
            )
        return batch is not None and found[0][0] == batch

    def write(self, work: Callable[[Transaction], Returned]) -> Returned:
        """Run `work` in a checked transaction that takes effect once, even if its commit went unheard."""
        batch = secrets.token_hex(8)
        returned: list[Returned] = []

        def attempt(tx: Transaction) -> Returned:
            if not self.check(tx, batch):
                returned.append(work(tx))
            return returned[-1]

        with self._lane_locks[self._lane()]:
            return self.db.transact(attempt)

    def acquire(self) -> None:
        """Wait until nobody else holds the lease, and take it."""
        self.db.check_writable()
        ensure_unique(self.db, "KgxLease", "key")
        _TOKENS.add(self._token)
        announced = False
        while True:
            holders = self.db.execute(
                "MATCH (held:KgxLease {key: $key}) RETURN held.token AS token, held.host AS host, "
                "held.pid AS pid, held.expires < timestamp() AS expired",
                key=f"0:{self.name}",
            )
            if not holders:
                if self._create():
                    return
                continue
            token, host, pid, expired = holders[0]
            if token == self._token:
                return
            is_alive = token in _TOKENS if pid == os.getpid() else psutil.pid_exists(pid)
            if expired or (host == _host() and not is_alive):
                self._delete(token)
                continue
            if not announced:
                say(
                    f"Waiting for process {pid} on {host.partition(' ')[0]}, which is busy with {self.name!r}"
                )
                announced = True
            time.sleep(_POLL_SECONDS)

    def _create(self) -> bool:
        try:
            self.db.execute(
                "UNWIND range(0, $lanes) AS lane CREATE (:KgxLease {key: lane + ':' + $name, token: $token, "
                "host: $host, pid: $pid, expires: timestamp() + $milliseconds})",
                lanes=LANES,
                name=self.name,
                token=self._token,
                host=_host(),
                pid=os.getpid(),
                milliseconds=int(self.seconds * 1000),
            )
        except DatabaseError as error:
            if not error.code.endswith("ConstraintValidationFailed"):
                raise
            return False
        return True

    def renew(self) -> None:
        self.db.execute(
            "MATCH (held:KgxLease {key: $key, token: $token}) SET held.expires = timestamp() + $milliseconds",
            key=f"0:{self.name}",
            token=self._token,
            milliseconds=int(self.seconds * 1000),
        )

    def release(self) -> None:
        self._delete(self._token)

    def abandon(self) -> None:
        """Let this process take the lease again at once, should it not have been released."""
        _TOKENS.discard(self._token)

    def _delete(self, token: str) -> None:
        self.db.execute(
            "MATCH (lane:KgxLease {token: $token}) WITH lane ORDER BY lane.key DELETE lane", token=token
        )


@contextmanager
def lease(db: Connection, name: str, seconds: float = LEASE_SECONDS) -> Iterator[Lease]:
    """Hold the lease `name`, after waiting for any other holder. A dead holder's runs out after `seconds`."""
    held = Lease(db, name, seconds)
    held.acquire()
    finished = threading.Event()

    def keep_renewing() -> None:
        while not finished.wait(seconds / 6):
            # If the server stays away, the holder's next transaction says so.
            with suppress(KgxError):
                held.renew()

    threading.Thread(target=keep_renewing, name=f"kgx lease {name}", daemon=True).start()
    server_is_lost = False
    try:
        yield held
    except DatabaseError as error:
        server_is_lost = not error.code
        raise
    finally:
        finished.set()
        held.abandon()
        # A stopped server is not started just for this.
        if not server_is_lost and (db.server is None or db.server.process):
            with suppress(DatabaseError):
                held.release()


def ensure_unique(db: Connection, label: str, key: str) -> None:
    """Create the uniqueness constraint on one of kgx's own labels, unless it is there."""
    try:
        db.transact(
            lambda tx: tx.run(
                f"CREATE CONSTRAINT kgx_{label}_{key} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
            ).consume(),
            seconds=None,
        )
    except DatabaseError as error:
        # Two processes that create it at once both pass IF NOT EXISTS.
        if not error.code.endswith("AlreadyExists"):
            raise


def _host() -> str:
    """The host name, and on Linux the namespace within which process ids mean something."""
    with suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"  # noqa: PTH115
    return socket.gethostname()
