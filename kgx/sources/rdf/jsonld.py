"""JSON-LD. A document is held in memory, and the contexts that it refers to are fetched only if allowed."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

import polars as pl
import pyoxigraph as ox

from kgx.core.errors import KgxError, listing
from kgx.core.progress import warn
from kgx.sources.rdf.faults import reason_for
from kgx.sources.rdf.lenient import checked_batches
from kgx.sources.rdf.terms import written_labels
from kgx.sources.rejects import Rejects
from kgx.sources.streams import joined, open_bytes, utf8_blocks

MAX_DOCUMENT_BYTES = 256_000_000
MAX_DEPTH = 100
MAX_CONTEXTS = 100


def read_jsonld(
    stream: IO[bytes], rejects: Rejects, base: str | None, *, remote_contexts: bool
) -> Iterator[pl.DataFrame]:
    name = rejects.name
    text = _joined(utf8_blocks(stream, name), name)
    contexts = _Contexts(name, remote_contexts)
    document = contexts.inlined(_loaded(text, name), base or "", 0)
    complete = json.dumps(document).encode() if contexts.fetched else text
    del document

    def line_of(term: str) -> int:
        position = text.find(term.encode())
        return text.count(b"\n", 0, position) + 1 if position >= 0 else 0

    def parsed(*, lenient: bool) -> Iterator[ox.Quad]:
        return ox.parse(complete, ox.RdfFormat.JSON_LD, base_iri=base, lenient=lenient)

    # The standard drops keys without a meaning, and invalid IRIs, without a word. A lenient parser shows both.
    try:
        predicates = Counter(quad.predicate.value for quad in parsed(lenient=True))
        meaningless = [key for key in predicates if ":" not in key]
        if meaningless:
            _count_left_out(predicates.total(), sum(1 for _ in parsed(lenient=False)), meaningless, rejects)
        yield from checked_batches(
            parsed(lenient=not meaningless), rejects, written_labels(complete), line_of
        )
    except SyntaxError as error:
        raise KgxError(
            f"{name} is not valid JSON-LD: {reason_for(error)}. Fix it, or check its format."
        ) from None


def _count_left_out(seen: int, kept: int, keys: list[str], rejects: Rejects) -> None:
    cause = f"no @context gives an IRI to {listing(keys, 5)}"
    if not kept:
        raise KgxError(f"{rejects.name} holds no triples: {cause}. Add one, or save the data as CSV.")
    warn(f"Statements left out of {rejects.name}, as {cause}: {seen - kept:,}.")
    rejects.tally.read += seen - kept
    rejects.tally.filtered += seen - kept


def _joined(blocks: Iterator[bytes], name: str) -> bytes:
    refusal = f"{name} is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB for JSON-LD."
    return joined(blocks, MAX_DOCUMENT_BYTES, f"{refusal} Split it, or convert it to N-Quads.")


def _loaded(text: bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise KgxError(f"{name} is broken or cut-off JSON ({error}). Fix it, or download it again.") from None


def _too_deep(name: str) -> KgxError:
    return KgxError(f"{name} nests objects or contexts over {MAX_DEPTH} deep, which is the limit.")


class _Contexts:
    """Writes the contexts that a document refers to into it, since pyoxigraph fetches none."""

    def __init__(self, name: str, allowed: bool) -> None:
        self.fetched: set[str] = set()
        self._name, self._allowed = name, allowed
        self._resolved: dict[str, list[Any]] = {}

    def inlined(self, value: Any, address: str, depth: int) -> Any:
        """Change `value`, a part of the document at `address`, in place."""
        if depth > MAX_DEPTH:
            raise _too_deep(self._name)
        if isinstance(value, list):
            for item in value:
                if isinstance(item, dict | list):
                    self.inlined(item, address, depth + 1)
        elif isinstance(value, dict):
            for key, item in value.items():
                if key == "@context":
                    value[key] = self._context(item, address, depth + 1)
                elif isinstance(item, dict | list):
                    self.inlined(item, address, depth + 1)
        return value

    def _context(self, context: Any, address: str, depth: int) -> list[Any]:
        """A context as a list of those that it is made of."""
        if depth > MAX_DEPTH:
            raise _too_deep(self._name)
        if isinstance(context, list):
            return [part for each in context for part in self._context(each, address, depth + 1)]
        if isinstance(context, str):
            return self._fetch(urljoin(address, context), address, depth)
        if isinstance(context, dict) and isinstance(context.get("@import"), str):
            imported = self._fetch(urljoin(address, context.pop("@import")), address, depth)
            terms = {
                term: meaning for part in imported if isinstance(part, dict) for term, meaning in part.items()
            }
            return [terms | self.inlined(context, address, depth)]
        return [self.inlined(context, address, depth)]

    def _fetch(self, url: str, referrer: str, depth: int) -> list[Any]:
        if not self._allowed:
            raise KgxError(
                f"{self._name} needs the context at {url}. Give --remote-contexts to fetch it, "
                "or write the context into the document."
            )
        scheme = urlsplit(url).scheme
        if scheme not in ("http", "https") and not (scheme == "file" and referrer.startswith("file:")):
            raise KgxError(f"{self._name} refers to the context {url}, which is not an HTTP address.")
        if url not in self._resolved:
            if url in self.fetched or len(self.fetched) == MAX_CONTEXTS:
                raise KgxError(
                    f"{self._name} refers to over {MAX_CONTEXTS} contexts, or to one that holds itself."
                )
            self.fetched.add(url)
            self._resolved[url] = self._context(_context_at(url), url, depth + 1)
        return self._resolved[url]


def _context_at(url: str) -> Any:
    if url.startswith("file:"):
        with open_bytes(Path(url2pathname(urlsplit(url).path))) as stream:
            document = _loaded(_joined(utf8_blocks(stream, url), url), url)
    else:
        document = _loaded(_fetched(url), url)
    if not isinstance(document, dict) or "@context" not in document:
        raise KgxError(f"{url} holds no @context. Write the context into the document that refers to it.")
    return document["@context"]


def _fetched(url: str, *, follow_link: bool = True) -> bytes:
    # Importing the HTTP client would slow down every read of a file.
    from kgx.sources.web import Server

    server = Server(url)

    def attempt() -> bytes:
        accept = {"Accept": "application/ld+json, application/json"}
        with server.client.stream("GET", server.url, headers=accept) as response:
            server.check(response)
            # schema.org answers with a page, whose Link header names the context.
            link = response.links.get("alternate")
            if follow_link and link and "json" not in response.headers.get("Content-Type", ""):
                return _fetched(urljoin(str(response.url), link["url"]), follow_link=False)
            return _joined(response.iter_bytes(), server.name)

    with server.client:
        return server.patiently(attempt)
