"""A slice of DBpedia, and the ways in which users name its classes, predicates and resources."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

import polars as pl

from kgx.core.errors import UsageError
from kgx.sources.mapping.vocabularies import PREFIXES
from kgx.sources.triples import RDFS

ONTOLOGY, RESOURCES = "http://dbpedia.org/ontology/", "http://dbpedia.org/resource/"
LABEL = f"{RDFS}label"

_NAMESPACES = {prefix: namespace for namespace, prefix in PREFIXES.items()}


@dataclass(frozen=True)
class Slice:
    """With `around`, `classes` and `predicates` limit the things and links that are walked."""

    classes: Sequence[str]
    predicates: Sequence[str]
    languages: Sequence[str]
    around: Sequence[str]
    hops: int

    def __post_init__(self) -> None:
        for tag in self.languages:
            if not re.fullmatch(r"[a-z]{2,8}(-[a-z0-9]{1,8})*", tag):
                raise UsageError(f"language must be a tag such as en or de, got {tag!r}.")

    @property
    def filters(self) -> dict[str, Sequence[object]]:
        return {
            "--class": self.classes,
            "--predicate": self.predicates,
            "--language": self.languages,
            "--around": self.around,
            "--hops": [self.hops] if self.around else [],
        }


def full_iri(text: str) -> str | None:
    """The IRI that text spells out or abbreviates, or None for a bare name.

    >>> full_iri("dbo:Film"), full_iri("Alien: Covenant")
    ('http://dbpedia.org/ontology/Film', None)
    """
    prefix, colon, rest = text.partition(":")
    if colon and prefix in _NAMESPACES:
        return _NAMESPACES[prefix] + rest
    return text if rest.startswith("//") else None


def local_name(column: str) -> pl.Expr:
    return pl.col(column).str.extract("([^/#]*)$")


def is_any_of(column: str, terms: Sequence[str]) -> pl.Expr:
    """Whether a class or predicate is one of these. A bare name matches in any namespace and case."""
    patterns = [
        f"^{pl.escape_regex(iri)}$" if (iri := full_iri(term)) else f"(?i:[/#]{pl.escape_regex(term)}$)"
        for term in terms
    ]
    return pl.col(column).str.contains("|".join(patterns))


def spellings(resource: str) -> list[str]:
    """The IRIs that a name, an IRI or a page's address may stand for. Releases differ in what they encode.

    >>> spellings("https://en.wikipedia.org/wiki/Am%C3%A9lie")
    ['http://dbpedia.org/resource/Am%C3%A9lie', 'http://dbpedia.org/resource/Amélie']
    """
    pages = r"^https?://(dbpedia\.org/(page|resource)|en\.wikipedia\.org/wiki)/"
    iri = re.sub(pages, RESOURCES, full_iri(resource) or RESOURCES + resource.strip())
    if not iri.startswith(RESOURCES):
        return [iri]
    name = unquote(iri.removeprefix(RESOURCES)).replace(" ", "_")
    least = re.sub(r'[\x00-\x20"#%<>?\[\\\]^`{|}]', lambda found: quote(found[0]), name)
    return sorted({RESOURCES + each for each in (least, quote(name, safe="/!$&'()*+,;=:@"), quote(name))})
