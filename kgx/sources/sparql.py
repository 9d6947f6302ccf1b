"""Triples from a SPARQL endpoint, whole or not at all.

Endpoints cut answers short and still say 200 OK, so every pattern is counted first and the rows are checked
against that count. Pages follow a key, since Virtuoso refuses a deep OFFSET.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import polars as pl
import pyoxigraph

from kgx.core.errors import KgxError, UsageError
from kgx.core.progress import task
from kgx.sources.mapping.names import ABSOLUTE_IRI
from kgx.sources.rdf.lenient import checked_triples
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.sparql_answers import Row, as_triples, rows_of
from kgx.sources.streams import joined
from kgx.sources.triples import Tally
from kgx.sources.web import Server, TryAgain, without_password

EVERY_TRIPLE = "?s ?p ?o"
PAGE_ROWS = 10_000
SMALLEST_PAGE_ROWS = 100
# Blank nodes keep their identity only within one answer, which must fit in memory.
MOST_BLANK_ROWS = 1_000_000
MAX_ANSWER_BYTES = 256_000_000
# The seconds that public endpoints ask for, or need, between requests.
PAUSES = {"sparql.dblp.org": 10.0, "dbpedia.org": 0.5, "query.wikidata.org": 1.0}
_LONGEST_GET = 1500
_PREFIXES = re.compile(r"(?:\s*PREFIX\s+[\w.-]*:\s*<[^>]*>)*", re.IGNORECASE)


def is_endpoint(url: str) -> bool:
    """Whether an address ends in /sparql and carries no query of its own."""
    return bool(re.fullmatch(r"https?://[^?#]*/sparql/?(\?(?!(.*&)?query=).*)?", url, re.IGNORECASE))


def is_iri(text: str) -> bool:
    """Whether SPARQL can spell text as an IRI. It has no way to escape the characters that are refused."""
    return bool(re.fullmatch(ABSOLUTE_IRI, text))


def iri(text: str) -> str:
    if not is_iri(text):
        raise UsageError(f"{text!r} is not an IRI: percent-encode its spaces, quotes and brackets.")
    return f"<{text}>"


def literal(text: str) -> str:
    r"""Text as SPARQL, where it can be nothing but text.

    >>> print(literal('say "hi" \\u0022'))
    CONCAT("say \"hi\" \\", "u0022")
    """
    # Some servers decode \u before they parse, even after an escaped backslash.
    parts = [str(pyoxigraph.Literal(part)) for part in re.split(r"(?<=\\)(?=[uU])", text)]
    return parts[0] if len(parts) == 1 else f"CONCAT({', '.join(parts)})"


class Endpoint:
    """A SPARQL endpoint, as a context manager. `prefixes` are declarations for every query."""

    def __init__(self, url: str, *, page_rows: int = PAGE_ROWS, prefixes: str = "") -> None:
        self._server = Server(url, PAUSES.get(urlsplit(without_password(url)).netloc, 0))
        self._page_rows = page_rows
        self._prefixes = prefixes

    def __enter__(self) -> "Endpoint":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.client.close()

    def triples(self, where: str) -> Iterator[pl.DataFrame]:
        """Every ?s ?p ?o that matches a graph pattern, in tables of TRIPLE_SCHEMA."""
        for page in self.pages(("s", "p", "o"), where):
            yield as_triples(page)

    def pages(self, variables: Sequence[str], where: str) -> Iterator[list[Row]]:
        """Every distinct row of a graph pattern, as in JSON results. The first variable is the key."""
        total = self._count(variables, where)
        received = 0
        with task(f"Querying {self._server.name}", total) as bar:
            for page in self._pages(variables, where, total):
                received += len(page)
                bar.advance(len(page))
                yield page
        if received != total:
            raise KgxError(
                f"{self._server.name} counted {total:,} rows but gave {received:,}, so the answer is not "
                "complete. Try again, ask for less, or load a dump."
            )

    def _pages(self, variables: Sequence[str], where: str, total: int) -> Iterator[list[Row]]:
        if total == 0:
            return
        # What fits in one answer needs no sorting.
        if total <= self._page_rows:
            rows, capped = self._ask(_select(variables, where))
            if len(rows) == total:
                yield rows
                return
            if capped:
                self._page_rows = len(rows)
        blank = " || ".join(f"isBlank(?{name})" for name in variables)
        remaining = total
        for page in self._by_key(
            variables, f"{{ {where}\n}} FILTER(!({blank}))", f"STR(?{variables[0]})", total
        ):
            remaining -= len(page)
            yield page
        if remaining > 0:
            rows, capped = self._ask(
                _select(variables, f"{{ {where}\n}} FILTER({blank})") + f" LIMIT {MOST_BLANK_ROWS}"
            )
            if (capped or len(rows) == MOST_BLANK_ROWS) and len(rows) < remaining:
                raise KgxError(
                    f"{self._server.name} cannot give all {remaining:,} rows with blank nodes in one answer, "
                    "and blank nodes cannot be matched across answers. Ask for less, or load a dump."
                )
            yield rows

    def _by_key(self, variables: Sequence[str], where: str, key: str, most: int) -> Iterator[list[Row]]:
        """Page through rows without blank nodes. Any page may end in the middle of its last key's rows."""
        after = ""
        while most > 0:
            query = _select([*variables, "kgx_key"], f"{where} BIND({key} AS ?kgx_key) {after}")
            rows, _ = self._ask(f"{query} ORDER BY ?kgx_key", paged=True)
            if not rows:
                return
            last = rows[-1].get("kgx_key", {}).get("value", "")
            whole = [row for row in rows if row.get("kgx_key", {}).get("value", "") != last]
            if len(rows) >= most or key.startswith("MD5"):
                pages, comparison = iter([rows]), ">"
            elif whole:
                pages, comparison = iter([whole]), ">="
            else:
                # One key has a page to itself, and perhaps more: go through its rows by their hashes.
                one_key = f"{where} FILTER({key} = {literal(last)})"
                pages, comparison = self._by_key(variables, one_key, _row_hash(variables), most), ">"
            for page in pages:
                most -= len(page)
                yield page
            previous, after = after, f"FILTER(?kgx_key {comparison} {literal(last)})"
            if after == previous:
                return

    def _count(self, variables: Sequence[str], where: str) -> int:
        rows, _ = self._ask(f"SELECT (COUNT(*) AS ?count) WHERE {{ {_select(variables, where)} }}")
        try:
            return int(rows[0]["count"]["value"]) if rows else 0
        except (KeyError, ValueError):
            raise KgxError(
                f"{self._server.name} gave no count of its rows. Is it a SPARQL endpoint?"
            ) from None

    def _ask(self, query: str, *, paged: bool = False) -> tuple[list[Row], bool]:
        """The rows of one answer, and whether the server says that it capped them."""

        def attempt() -> tuple[list[Row], bool]:
            response, body = self._send(
                self._prefixes + query + (f" LIMIT {self._page_rows}" if paged else "")
            )
            if response.status_code == httpx.codes.PARTIAL_CONTENT or "X-SQL-State" in response.headers:
                if paged:
                    self._page_rows = max(self._page_rows // 2, min(self._page_rows, SMALLEST_PAGE_ROWS))
                raise TryAgain("ran out of time and gave a partial answer (ask for less, or load a dump)")
            return rows_of(body, self._server.name), "X-SPARQL-MaxRows" in response.headers

        return self._server.patiently(attempt)

    def _send(self, query: str) -> tuple[httpx.Response, bytes]:
        client, url = self._server.client, self._server.url
        headers = {"Accept": "application/sparql-results+json"}
        if len(query) <= _LONGEST_GET:
            request = client.stream("GET", url.copy_add_param("query", query), headers=headers)
        else:
            request = client.stream("POST", url, data={"query": query}, headers=headers)
        refusal = (
            f"{self._server.name} sent an answer of over {MAX_ANSWER_BYTES // 10**6} MB, which is the limit."
        )
        with request as response:
            body = joined(response.iter_bytes(), MAX_ANSWER_BYTES, f"{refusal} Ask for less, or load a dump.")
        explained = response.is_error and "html" not in response.headers.get("Content-Type", "")
        self._server.check(
            response, " ".join(body[:200].decode(errors="replace").split()) if explained else ""
        )
        return response, body


def _select(variables: Sequence[str], where: str) -> str:
    # The line break ends any comment in the pattern.
    return f"SELECT DISTINCT {' '.join(f'?{name}' for name in variables)} WHERE {{ {where}\n}}"


def _row_hash(variables: Sequence[str]) -> str:
    """A short key that differs between rows. Virtuoso cannot sort by long texts."""
    parts = (
        f'COALESCE({part}, ""), " "'
        for name in variables[1:]
        for part in (f"STR(?{name})", f"LANG(?{name})", f"STR(DATATYPE(?{name}))")
    )
    return f"MD5(CONCAT({', '.join(parts) or literal('')}))"


@dataclass(frozen=True)
class SparqlSource:
    """The triples ?s ?p ?o that match a graph pattern, which may follow PREFIX declarations."""

    endpoint: str
    where: str = EVERY_TRIPLE
    reading: Reading = Reading()

    @property
    def name(self) -> str:
        pattern = "" if self.where == EVERY_TRIPLE else f" where {' '.join(self.where.split())}"
        return without_password(self.endpoint) + pattern

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        where = _PREFIXES.sub("", self.where, count=1)
        prefixes = self.where.removesuffix(where) + "\n"
        if re.match(r"\s*(SELECT|CONSTRUCT|DESCRIBE|ASK)\s", where, re.IGNORECASE):
            raise UsageError(
                "Give only the query's pattern, such as '?s a <http://example.org/Film> ; ?p ?o'."
            )
        with Endpoint(self.endpoint, prefixes=prefixes) as endpoint:
            yield from checked_triples(endpoint.triples(where), Rejects(self.name, self.reading, tally))
