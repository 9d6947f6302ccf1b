"""Serves the review page on loopback, to whoever has the token."""

import hmac
import json
import secrets
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from string import Template
from typing import Annotated, Any, get_args
from urllib.parse import parse_qsl, urlsplit

from kgx.core.errors import KgxError, UsageError
from kgx.core.options import Bounds, bind_options, with_options
from kgx.core.results import Summary
from kgx.curation import listing
from kgx.curation.decide import decide_one
from kgx.curation.records import Status
from kgx.database.connection import Connection

_HOST = "127.0.0.1"
_SENT_FINDINGS = 300
_LONGEST_BODY = 1000
_FORBIDDEN = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


@with_options
def serve(db: Connection, *, port: Annotated[int, Bounds(0, 65535)] = 0, by: str | None = None) -> Summary:
    """Review the findings in a browser, until Ctrl-C.

    The page is served to this computer only, and needs the token in the printed link.

    Args:
        port: The port to listen on. 0 takes a free one.
        by: Who decides. By default, the user of this computer.
    """
    db.driver  # noqa: B018 - a server that cannot be reached fails here, not in the browser.
    with ReviewServer(db, port, by) as server, suppress(KeyboardInterrupt):
        # Not by `say`, which --quiet silences: the link is all that this command gives.
        print(f"Review at {server.link}\nPress Ctrl-C to stop.", file=sys.stderr, flush=True)
        server.serve_forever()
    return Summary({"decisions": server.decisions})


class ReviewServer(ThreadingHTTPServer):
    def __init__(self, db: Connection, port: int = 0, by: str | None = None) -> None:
        try:
            super().__init__((_HOST, port), _Handler)
        except OSError as error:
            raise KgxError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
            ) from error
        self.db, self.by, self.token, self.decisions = db, by, secrets.token_urlsafe(24), 0
        self.hosts = {f"{name}:{self.server_port}" for name in (_HOST, "localhost")}
        self.link = f"http://{_HOST}:{self.server_port}/?token={self.token}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A browser may hang up at any time.
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        self._answer()

    def do_POST(self) -> None:
        self._answer()

    def log_message(self, format: str, *args: Any) -> None:
        """The log of requests would hold the token."""

    def _answer(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        token = query.pop("token", "") if url.path == "/" else self.headers.get("X-Token", "")
        host = self.headers.get("Host")
        # Another site's name that points at this computer shows in Host, and another site's script in Origin.
        if host not in self.server.hosts or self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return self._send_json({"error": "Only the page itself may ask."}, HTTPStatus.FORBIDDEN)
        if not hmac.compare_digest(token.encode(), self.server.token.encode()):
            return self._send_json(
                {"error": "Open the link that `kgx curate serve` printed."}, HTTPStatus.FORBIDDEN
            )
        try:
            match self.command, url.path:
                case "GET", "/":
                    return self._send_page()
                case "GET", "/findings":
                    return self._send_json(self._findings(query))
                case "POST", "/decisions":
                    return self._send_json(self._decide())
            return self._send_json({"error": "There is no such page."}, HTTPStatus.NOT_FOUND)
        except KgxError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.CONFLICT
            return self._send_json({"error": str(error)}, status)

    def _findings(self, query: dict[str, str]) -> dict[str, Any]:
        wanted = bind_options(listing.list, query).get("filter", listing.Filter())
        findings = listing.read_findings(self.server.db, wanted, evidence=True)
        relations = self.server.db.fetch(
            "MATCH (f:KgxFinding {listed: true}) RETURN DISTINCT f.relation AS r ORDER BY r"
        )
        return {
            "total": len(findings),
            "findings": findings[:_SENT_FINDINGS],
            "relations": [row[0] for row in relations],
        }

    def _decide(self) -> dict[str, Any]:
        length = self.headers.get("Content-Length", "")
        wish = None
        if length.isdecimal() and int(length[:9]) <= _LONGEST_BODY:
            with suppress(ValueError, RecursionError):
                wish = json.loads(self.rfile.read(int(length[:9])))
        match wish:
            case {"id": str(id), "status": status} if status in get_args(Status):
                outcome = decide_one(self.server.db, id, status, self.server.by)
            case _:
                raise UsageError("Send a finding's id and its status as JSON.")
        if outcome.problem:
            raise KgxError(f"Refused: {outcome.problem.rstrip('.')}.")
        self.server.decisions += 1
        return {"status": status}

    def _send_page(self) -> None:
        nonce, folder = secrets.token_urlsafe(16), files(__package__)
        html, style, *scripts = (
            (folder / name).read_text(encoding="utf-8")
            for name in ("page.html", "page.css", "drawing.js", "page.js")
        )
        page = Template(html).substitute(nonce=nonce, style=style, script="\n".join(scripts))
        allowed = (
            f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; "
        )
        self._send(HTTPStatus.OK, "text/html", page, allowed)

    def _send_json(self, value: Any, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(status, "application/json", json.dumps(value, default=str))

    def _send(self, status: HTTPStatus, kind: str, text: str, allowed: str = "") -> None:
        body = text.encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": allowed + _FORBIDDEN,
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
