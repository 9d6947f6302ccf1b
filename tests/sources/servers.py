"""Web servers on loopback that behave, and misbehave, as the public ones do."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pyoxigraph
import pytest

from kgx.sources import web


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The seconds that kgx would have slept. Import it to give a module's tests their own cache too."""
    monkeypatch.setenv("KGX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("KGX_QUIET", raising=False)
    seconds = []
    monkeypatch.setattr(web, "sleep", seconds.append)
    return seconds


class Site:
    """Each of `faults` spoils one request: a status with headers, or the bytes to send before hanging up."""

    def __init__(self):
        self.url = None
        self.faults = []
        self.requests = []

    @contextmanager
    def running(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append(self)
                fault = site.faults.pop(0) if site.faults and self.command != "HEAD" else None
                status, headers, body = (*fault, b"") if isinstance(fault, tuple) else site.answer(self)
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body[:fault] if isinstance(fault, int) else body)

            do_HEAD = do_POST = do_GET

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()


class Files(Site):
    def __init__(self, files, headers=None, *, etags=True):
        super().__init__()
        self.files, self.headers, self.etags = files, headers or {}, etags

    def answer(self, request):
        body = self.files.get(unquote(urlsplit(request.path).path))
        if body is None:
            return 404, {}, b""
        if not self.etags:
            return 200, self.headers, body
        etag = f'"{hashlib.sha256(body).hexdigest()[:8]}"'
        headers = {"ETag": etag} | self.headers
        if request.headers["If-None-Match"] == etag:
            return 304, headers, b""
        if request.headers["Range"] and request.headers["If-Range"] == etag:
            start = int(request.headers["Range"][6:-1])
            return (
                206,
                headers | {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"},
                body[start:],
            )
        return 200, headers, body


class Sparql(Site):
    """Like Virtuoso, it caps answers and gives part of those that are `too_slow`, both with status 200."""

    def __init__(self, turtle, *, cap=10_000, admits_cap=True, too_slow=lambda query: False):
        super().__init__()
        self.store = pyoxigraph.Store()
        self.store.load(turtle, pyoxigraph.RdfFormat.TURTLE)
        self.cap, self.admits_cap, self.too_slow = cap, admits_cap, too_slow
        self.queries = []

    def answer(self, request):
        form = request.rfile.read(int(request.headers["Content-Length"] or 0)).decode()
        query = parse_qs(form or urlsplit(request.path).query)["query"][0]
        self.queries.append(query)
        if re.search(r"\bOFFSET\b", query):
            return 500, {}, b"Virtuoso 22023 Error SR353"
        try:
            answer = json.loads(self.store.query(query).serialize(format=pyoxigraph.QueryResultsFormat.JSON))
        except SyntaxError as error:
            return 400, {}, str(error).encode()
        rows, headers = answer["results"]["bindings"], {"Content-Type": "application/sparql-results+json"}
        if len(rows) >= self.cap:
            del rows[self.cap :]
            headers |= {"X-SPARQL-MaxRows": self.cap} if self.admits_cap else {}
        if self.too_slow(query):
            del rows[::2]
            headers |= {"X-SQL-State": "S1TAT"}
        return 200, headers, json.dumps(answer).encode()
