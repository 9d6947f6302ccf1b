"""A connection to Neo4j: transactions with retries, and errors that a user can act on."""

import logging
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, IncompleteCommit, Neo4jError

from kgx.core.errors import KgxError, UsageError
from kgx.core.progress import say
from kgx.database.address import Address
from kgx.database.server.local import USERNAME, LocalServer

Returned = TypeVar("Returned")
Transaction = neo4j.Transaction

OLDEST_NEO4J = (5, 26)
# A suspended client holds its locks until its transaction times out.
WRITE_SECONDS = 120.0
RETRY_SECONDS = 30.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 4.0

# Without a handler, Python prints the driver's notes on retries to standard error.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class DatabaseError(KgxError):
    """Neo4j refused or was lost. `code` is its status code, if it sent one."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class OutOfMemoryError(DatabaseError):
    """A transaction was too large. Neo4j calls that transient, but only a smaller one can succeed."""


class Connection:
    """Threads may share one. It connects, and starts the local server, on first use.

    Attributes:
        server: kgx's own server, if that is what this connects to.
    """

    def __init__(self, target: Address | LocalServer) -> None:
        self._target = target
        self.server = target if isinstance(target, LocalServer) else None
        self._driver: neo4j.Driver | None = None
        self._announced = False
        self._opening = threading.Lock()

    @property
    def address(self) -> Address:
        target = self._target
        return (
            target if isinstance(target, Address) else Address(target.uri, USERNAME, target.password, "neo4j")
        )

    @property
    def exists(self) -> bool:
        """False only for a local server that is yet to be created."""
        return self.server is None or self.server.exists

    def create(self) -> None:
        """Create the local server if there is none. Only loading may: other work must not find an empty graph."""
        if self.server:
            self.server.start()

    @property
    def driver(self) -> neo4j.Driver:
        with self._opening:
            if self._driver is None:
                self._driver = self._open()
            return self._driver

    def _open(self) -> neo4j.Driver:
        if not self.exists:
            raise KgxError(
                "There is no database: NEO4J_URI is not set, and the local server has not been created. "
                "Set NEO4J_URI and NEO4J_PASSWORD, or run `kgx load FILE` or `kgx db start`."
            )
        self.create()
        address = self.address
        try:
            driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=None if address.password is None else (address.username, address.password),
                connection_timeout=10,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (ConfigurationError, ValueError) as error:
            raise UsageError(f"{address.uri!r} is not a Neo4j address ({error}).") from error
        try:
            with self._explained():
                self._check_version(driver)
        except KgxError:
            driver.close()
            raise
        if not self._announced:
            self._announced = True
            say(f"Using {self!r}")
        return driver

    def _check_version(self, driver: neo4j.Driver) -> None:
        try:
            with driver.session(
                database=self.address.database, default_access_mode=neo4j.READ_ACCESS
            ) as session:
                agent = session.run("RETURN 1").consume().server.agent
        except ValueError as error:  # How the driver reports a host name that does not resolve.
            raise neo4j.exceptions.ServiceUnavailable(str(error)) from error
        version = agent.partition("/")[2].replace("-", ".").split(".")[:2]
        if all(part.isdecimal() for part in version) and tuple(map(int, version)) < OLDEST_NEO4J:
            raise KgxError(f"{self.address.uri} runs {agent}, and kgx needs Neo4j 5.26 or later.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthError as error:
            raise DatabaseError(
                f"{self.address.uri} refused the password of user {self.address.username!r}. "
                "Check NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from error
        except Neo4jError as error:
            raise self._refusal(error) from error
        except DriverError as error:
            raise DatabaseError(f"Cannot reach Neo4j at {self.address.uri} {self._cause(error)}") from error

    def _refusal(self, error: Neo4jError) -> DatabaseError:
        code = error.code or ""
        if code.endswith(("OutOfMemoryError", "TransactionMemoryLimit")):
            return OutOfMemoryError(f"Neo4j: {error.message}", code)
        if code.endswith(("ForbiddenOnReadOnlyDatabase", "WriteOnReadOnlyAccessDatabase")):
            return DatabaseError(
                f"{self!r} is read-only. Use another database, or --out FILE for a result.", code
            )
        if code.endswith("DatabaseNotFound") and self.address.database:
            return DatabaseError(
                f"{self.address.uri} has no database {self.address.database!r}. Check NEO4J_DATABASE.", code
            )
        return DatabaseError(f"Neo4j: {error.message}", code)

    def _cause(self, error: DriverError) -> str:
        causes = list(_causes(error))
        if untrusted := [each for each in causes if isinstance(each, ssl.SSLCertVerificationError)]:
            return (
                f"(its certificate is not trusted: {untrusted[0].verify_message}). Name its authority's "
                "certificate in SSL_CERT_FILE, or accept any with a scheme that ends in +ssc."
            )
        remedy = "Run `kgx db start`." if self.server else "Check that it is running, and NEO4J_URI."
        said = str(causes[-1]).partition("\n")[0][:200]
        return f"({said}). {remedy}"

    @contextmanager
    def session(self, *, write: bool = True) -> Iterator[neo4j.Session]:
        """A driver session that sees this connection's earlier writes. Its own queries are not retried."""
        driver = self.driver
        with (
            self._explained(),
            driver.session(
                database=self.address.database,
                default_access_mode=neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS,
                bookmark_manager=driver.execute_query_bookmark_manager,
                fetch_size=-1,
            ) as session,
        ):
            yield session

    def transact(
        self,
        work: Callable[[Transaction], Returned],
        *,
        write: bool = True,
        seconds: float | None = WRITE_SECONDS,
    ) -> Returned:
        """Run `work` in one transaction. It is retried after passing faults, even if it had in fact committed."""
        # The driver's own retries would repeat a commit that is too large, and not one that went unheard.
        deadline, pause = None, _FIRST_PAUSE
        # One session for all attempts, so that a retry never starts a server that has been stopped meanwhile.
        with self.session(write=write) as session:
            while True:
                try:
                    with session.begin_transaction({"app": "kgx"}, seconds) as transaction:
                        return work(transaction)
                except (DriverError, Neo4jError) as error:
                    deadline = deadline or time.monotonic() + RETRY_SECONDS
                    if time.monotonic() >= deadline or not self._may_pass(error):
                        raise
                # Two writers that deadlocked must not come back together.
                time.sleep(pause * (0.5 + secrets.randbelow(100) / 100))
                pause = min(2 * pause, _LONGEST_PAUSE)

    def _may_pass(self, error: DriverError | Neo4jError) -> bool:
        if isinstance(error, Neo4jError) and isinstance(self._refusal(error), OutOfMemoryError):
            return False
        return error.is_retryable() or isinstance(error, IncompleteCommit)

    def fetch(self, text: str, /, **parameters: Any) -> list[neo4j.Record]:
        """The rows of a query that only reads."""
        return self.transact(lambda tx: list(tx.run(text, parameters)), write=False, seconds=None)

    def execute(self, text: str, /, **parameters: Any) -> list[neo4j.Record]:
        """The rows of a short query that writes."""
        return self.transact(lambda tx: list(tx.run(text, parameters)))

    def check_writable(self) -> None:
        """Refuse a read-only database or user now, not after the work or after half a minute of retries."""
        with self.session() as session, session.begin_transaction() as transaction:
            transaction.run("CREATE (:KgxLease)").consume()
            transaction.rollback()

    def close(self) -> None:
        """Let go of the server, which keeps running. Further use connects again."""
        with self._opening:
            if self._driver:
                self._driver.close()
            self._driver = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self.server:
            return f"the local Neo4j in {self.server.home}" + (f" ({self.server.uri})" if self.exists else "")
        return f"Neo4j at {self.address.uri}" + (
            f", database {self.address.database}" if self.address.database else ""
        )


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and what led to it. With routing, the driver wraps the telling one in several layers."""
    yield error
    for cause in getattr(error, "exceptions", None) or filter(None, [error.__cause__]):
        yield from _causes(cause)
