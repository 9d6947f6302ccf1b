"""Talking to web servers: retries that heed the server, and addresses that are safe to show."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import TypeVar

import httpx

from kgx.core.errors import KgxError, UsageError
from kgx.core.progress import say

Returned = TypeVar("Returned")

ATTEMPTS = 6
LONGEST_WAIT_SECONDS = 600
# Virtuoso works on a query for 120 s before it sends the first byte.
TIMEOUT = httpx.Timeout(180, connect=15)
_BUSY = (408, 429, 500, 502, 503, 504)
_REMEDIES = {
    400: "Check the query.",
    401: "Give the right user and password in the address.",
    403: "Check that you have access, and that it serves programs.",
}
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:pass(?:wd|word)?|pwd|secret|token|sig|signature|credential|api[_-]?key)=)[^&#]*", re.I
)


class TryAgain(Exception):
    """A failure that may pass. `seconds` is how long the server asks us to wait."""

    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause)
        self.seconds = seconds


class NotFoundError(KgxError):
    """The server has no such file."""


def without_password(url: str) -> str:
    """The address as it may be stored and shown.

    >>> without_password("https://ada:s3cret@example.org/a.nt?token=abc&page=2")
    'https://example.org/a.nt?token=***&page=2'
    """
    # The second form is a password with a bare slash or hash in it, told from a port by its other characters.
    bare = re.sub(r"(?<=://)(?:[^/?#]*|[^/?#:\[]*:(?!\d*/)[^@]*)@", "", url, count=1)
    return _SECRET_PARAMETER.sub(r"\1***", bare)


class Server:
    """A client for one address, which keeps `pause` seconds between an answer and the next request."""

    def __init__(self, url: str, pause: float = 0) -> None:
        self.name = without_password(url)
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise UsageError(f"{self.name!r} is not a web address. Give one that starts with https://.")
        # httpx logs each address that it asks for, so the password travels apart.
        self.url = address.copy_with(username=None, password=None)
        self.client = httpx.Client(
            auth=(address.username, address.password) if address.userinfo else None,
            headers={"User-Agent": "kgx"},
            follow_redirects=True,
            timeout=TIMEOUT,
        )
        self._pause = pause
        self._next_request = 0.0
        self._reached = False

    def patiently(self, attempt: Callable[[], Returned], gained: Callable[[], int] = lambda: 0) -> Returned:
        """Call `attempt` until it gets through. A failure does not count if `gained` reached a new height."""
        failures, furthest = 0, gained()
        while True:
            if (wait := self._next_request - time.monotonic()) > 0:
                sleep(wait)
            try:
                return attempt()
            except TryAgain as error:
                failure = error
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
                if not self._reached:
                    raise KgxError(
                        f"Cannot reach {self.name}: {error}. Check the address and the network."
                    ) from None
                failure = TryAgain("could not be reached")
            except (httpx.TooManyRedirects, httpx.UnsupportedProtocol):
                raise KgxError(f"{self.name} redirects to nowhere. Check the address.") from None
            except httpx.RequestError:
                failure = TryAgain("dropped the connection")
            finally:
                self._next_request = time.monotonic() + self._pause
            self._reached = True
            failures, furthest = (0, gained()) if gained() > furthest else (failures + 1, furthest)
            if failures == ATTEMPTS:
                raise KgxError(f"{self.name} {failure}, {ATTEMPTS} times in a row. Try again later.")
            if failure.seconds > LONGEST_WAIT_SECONDS:
                raise KgxError(f"{self.name} asks for a wait of {failure.seconds:,.0f} s. Try again then.")
            wait = max(failure.seconds, self._pause, 2 ** (failures - 2))
            say(f"{self.name} {failure}. Trying again in {wait:.3g} s.")
            self._next_request = time.monotonic() + wait

    def check(self, response: httpx.Response, detail: str = "") -> None:
        """Raise for an answer that is not a success. `detail` is the server's own explanation."""
        self._reached = True
        if response.is_success:
            return
        cause = f"answered {response.status_code} {response.reason_phrase}".strip()
        cause += f" ({detail})" if detail else ""
        if response.status_code in _BUSY:
            raise TryAgain(cause, _asked_wait(response))
        error = NotFoundError if response.status_code == httpx.codes.NOT_FOUND else KgxError
        raise error(f"{self.name} {cause}. {_REMEDIES.get(response.status_code, 'Check the address.')}")


def _asked_wait(response: httpx.Response) -> float:
    """Retry-After holds either seconds or a date."""
    asked = response.headers.get("Retry-After", "0")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    try:
        return (parsedate_to_datetime(asked).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds()
    except ValueError:
        return 0
