"""A slice of dblp as records, from its SPARQL endpoint."""

from collections.abc import Iterable

import polars as pl

from kgx.core.progress import say
from kgx.sources.sparql import Endpoint, iri, literal
from kgx.sources.triples import Tally
from kgx.sources.web import without_password

from ..dumps import year_ranges
from .rdf import FIELDS, SIGNATURE_ROLES, facts_of
from .records import DBLP, SIGNATURE, STREAMS, VENUE_KINDS, Records, Slice

# QLever answers at once, but asks for a long pause, so pages are large.
_PAGE_ROWS = 100_000
_BUCKETS = 8
_SIGNATURES = """
    ?subject dblp:hasSignature ?signature . ?signature dblp:signatureCreator ?person .
    OPTIONAL { ?signature dblp:signatureOrdinal ?position }
    OPTIONAL { ?signature dblp:signatureDblpName ?name }
    OPTIONAL { ?signature dblp:signatureOrcid ?orcid }
    OPTIONAL { ?signature a ?role FILTER(?role IN (dblp:AuthorSignature, dblp:EditorSignature)) }
"""


def read_endpoint(url: str, chosen: Slice, tally: Tally) -> Records:
    say(f"Download: only the slice, from {without_password(url)}.")
    records = Records(_BUCKETS)
    related = "dblp:authoredBy|dblp:editedBy|dblp:publishedInStream"
    subjects = [
        f"SELECT DISTINCT ?s WHERE {{ {_publications('?s', chosen)} }}",
        f"SELECT DISTINCT ?s WHERE {{ {_publications('?work', chosen)} ?work {related} ?s }}",
    ]
    with Endpoint(url, page_rows=_PAGE_ROWS, prefixes=f"PREFIX dblp: <{DBLP}> ") as endpoint:
        for query in subjects:
            for batch in endpoint.triples(
                f"{{ {query} }} ?s ?p ?o FILTER(?p IN ({', '.join(map(iri, FIELDS))}))"
            ):
                tally.read += len(batch)
                records.add_facts(facts_of(batch))
        signatures = (
            f"{{ SELECT DISTINCT ?subject WHERE {{ {_publications('?subject', chosen)} }} }} {_SIGNATURES}"
        )
        for page in endpoint.pages(list(SIGNATURE), signatures):
            tally.read += len(page)
            columns = {
                name: [row[name]["value"] if name in row else None for row in page] for name in SIGNATURE
            }
            role = pl.col("role").str.strip_prefix(DBLP).replace(SIGNATURE_ROLES)
            records.signatures.add(pl.DataFrame(columns, schema=SIGNATURE).with_columns(role))
    return records


def _publications(variable: str, chosen: Slice) -> str:
    """A pattern that binds the slice's publications."""
    types = _values("?type", (DBLP + name for name in chosen.types or ["Publication"]))
    parts = [f"{types} {variable} a ?type ."]
    if chosen.venues:
        # No IRI holds the spaces or quotes that a name may.
        names = [venue for venue in chosen.venues if "/" not in venue or " " in venue]
        keys = [venue for venue in chosen.venues if venue not in names]
        keys += [
            f"{kind}/{name}" for name in names if name.replace("-", "").isalnum() for kind in VENUE_KINDS
        ]
        ways = [
            f"{_values('?stream', (STREAMS + key for key in keys))} {variable} dblp:publishedInStream ?stream"
        ]
        if names:
            name = 'REPLACE(LCASE(?in), " [(][0-9]+[)]$", "")'
            ways.append(
                f"{variable} dblp:publishedIn ?in FILTER({name} IN ({', '.join(map(literal, names))}))"
            )
        parts.append(" UNION ".join(f"{{ {way} }}" for way in ways[not keys :]))
    if chosen.years:
        ranges = (
            f'(STR(?year) >= "{first}" && STR(?year) <= "{last}")'
            for first, last in year_ranges(chosen.years)
        )
        parts.append(f"{variable} dblp:yearOfPublication ?year FILTER({' || '.join(ranges)})")
    return " ".join(parts)


def _values(variable: str, iris: Iterable[str]) -> str:
    return f"VALUES {variable} {{ {' '.join(map(iri, iris))} }}"
