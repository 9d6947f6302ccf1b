"""A SPARQL endpoint's answers in JSON, as rows and as triples."""

import json
import re
from typing import Any

import polars as pl

from kgx.core.errors import KgxError, UsageError
from kgx.sources.triples import RDF, TRIPLE_SCHEMA, XSD
from kgx.sources.web import TryAgain

Row = dict[str, dict[str, Any]]

_TERM_TYPES = ("uri", "literal", "typed-literal", "bnode")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")


def rows_of(body: bytes, name: str) -> list[Row]:
    """The rows of an answer. Every term in them has a `type` and a `value`, and only text."""
    text = body.decode(errors="replace")
    try:
        rows = json.loads(text, strict=False)["results"]["bindings"]
        terms = [term for row in rows for term in row.values()]
        if any(term["type"] == "triple" for term in terms):
            raise KgxError(f"{name} holds triples about triples. Load those from a dump.")
        if isinstance(rows, list) and all(map(_is_term, terms)):
            return rows
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    if text.lstrip().startswith("{"):
        raise TryAgain("gave a broken answer")
    raise KgxError(f"{name} did not answer with SPARQL results in JSON. Check the address.")


def _is_term(term: dict[str, Any]) -> bool:
    texts = term["value"] + term.get("datatype", "") + term.get("xml:lang", "")
    return term["type"] in _TERM_TYPES and (texts.isascii() or not _HALF_CHARACTER.search(texts))


def as_triples(rows: list[Row]) -> pl.DataFrame:
    for row in rows:
        if not row.keys() >= {"s", "p", "o"} or row["p"]["type"] != "uri" or "literal" in row["s"]["type"]:
            raise UsageError(
                "The pattern must bind a subject ?s, a predicate ?p and an object ?o in every row."
            )
    columns = [(_text(row["s"]), row["p"]["value"], _text(row["o"]), *_kind(row["o"]), None) for row in rows]
    return pl.DataFrame(columns, schema=TRIPLE_SCHEMA, orient="row")


def _text(term: dict[str, Any]) -> str:
    # Virtuoso's labels, such as nodeID://b1, are not valid in RDF files.
    return f"_:b{term['value'].encode().hex()}" if term["type"] == "bnode" else str(term["value"])


def _kind(term: dict[str, Any]) -> tuple[str | None, str | None]:
    """An object's datatype and language. Virtuoso still says "typed-literal", as an early draft did."""
    if "literal" not in term["type"]:
        return None, None
    if language := term.get("xml:lang"):
        return f"{RDF}langString", language.lower()
    datatype = term.get("datatype")
    return (f"{XSD}string" if datatype in (None, f"{RDF}langString") else datatype), None
