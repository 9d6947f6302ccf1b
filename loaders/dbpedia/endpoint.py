"""The triples that a slice is taken from, fetched from DBpedia's SPARQL endpoint.

Things are listed first and then described a few hundred at a time, since the endpoint has no time to sort all
the facts of a class.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from kgx.core.progress import say, task
from kgx.sources.rdf.lenient import checked_triples
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.sparql import Endpoint, iri, is_iri, literal
from kgx.sources.triples import Tally
from kgx.sources.web import without_password

from ..dumps import flags, nothing_matches
from ..shaping import TYPE
from .terms import LABEL, ONTOLOGY, Slice, full_iri, spellings

THINGS_PER_QUERY = 300

# What the dumps hold. The endpoint also has raw infoboxes, abstracts and links between pages.
_IS_MAPPED = (
    f'((STRSTARTS(STR(?p), "{ONTOLOGY}") && !STRSTARTS(STR(?p), "{ONTOLOGY}wikiPage") '
    f"&& ?p NOT IN (<{ONTOLOGY}abstract>, <{ONTOLOGY}thumbnail>)) || ?p = <http://xmlns.com/foaf/0.1/name>)"
)
_DESCRIBES = f'(?p = <{LABEL}> || (?p = <{TYPE}> && STRSTARTS(STR(?o), "{ONTOLOGY}")))'


def read_endpoint(url: str, chosen: Slice, reading: Reading, tally: Tally) -> Iterator[pl.DataFrame]:
    say(f"Download: only the slice, from {without_password(url)}.")
    with Endpoint(url) as endpoint:
        rejects = Rejects(without_password(url), reading, tally)
        yield from checked_triples(_Crawl(endpoint, chosen).triples(), rejects)


def _terms(terms: Iterable[str], *, capital: bool) -> list[str]:
    """Bare names are the ontology's, whose classes begin with a capital and whose predicates do not."""
    case = str.upper if capital else str.lower
    return [iri(full_iri(term) or ONTOLOGY + case(term[:1]) + term[1:]) for term in terms]


class _Crawl:
    def __init__(self, endpoint: Endpoint, chosen: Slice) -> None:
        self._endpoint, self._slice = endpoint, chosen
        self._classes = " ".join(_terms(chosen.classes, capital=True))
        self._predicates = _terms(chosen.predicates, capital=False)
        self._is_fact = f"?p IN ({', '.join(self._predicates)})" if chosen.predicates else _IS_MAPPED
        languages = (f"LANGMATCHES(LANG(?o), {literal(tag)})" for tag in chosen.languages)
        self._in_language = f'FILTER(!isLiteral(?o) || LANG(?o) = "" || {" || ".join(languages)})'
        self._mentioned: set[str] = set()

    def triples(self) -> Iterator[pl.DataFrame]:
        described: set[str] = set()
        if self._slice.around or self._classes:
            described = self._surroundings() if self._slice.around else self._members()
            facts = self._about(
                described, f"?s ?p ?o FILTER({self._is_fact} || {_DESCRIBES} {self._is_chosen_class()})"
            )
        else:
            facts = self._endpoint.triples(
                f"VALUES ?p {{ {' '.join(self._predicates)} }} ?s ?p ?o {self._in_language}"
            )
        for batch in facts:
            links = batch.filter(pl.col("datatype").is_null(), pl.col("predicate") != TYPE)
            self._mentioned.update(batch["subject"].unique(), links["object"].unique())
            yield batch
        if not self._slice.around:
            yield from self._about(self._mentioned - described, f"?s ?p ?o FILTER({_DESCRIBES})")

    def _is_chosen_class(self) -> str:
        return f"|| (?p = <{TYPE}> && ?o IN ({self._classes.replace(' ', ', ')}))" if self._classes else ""

    def _of_class(self, variable: str) -> str:
        return f"VALUES ?class {{ {self._classes} }} {variable} a ?class ." if self._classes else ""

    def _members(self) -> set[str]:
        if not (members := self._column("s", self._of_class("?s"))):
            raise nothing_matches("DBpedia", "things", flags({"--class": self._slice.classes}))
        return members

    def _surroundings(self) -> set[str]:
        reached = frontier = {each for text in self._slice.around for each in spellings(text)}
        for _ in range(self._slice.hops):
            found: set[str] = set()
            for things in _groups(frontier):
                for link in ("?s ?p ?next", "?next ?p ?s"):
                    wanted = f"FILTER(isIRI(?next) && ?p != <{TYPE}> && {self._is_fact})"
                    found |= self._column("next", f"{things} {link} . {self._of_class('?next')} {wanted}")
            reached, frontier = reached | found, found - reached
            if not frontier:
                break
        return reached

    def _column(self, variable: str, where: str) -> set[str]:
        return {row[variable]["value"] for page in self._endpoint.pages([variable], where) for row in page}

    def _about(self, things: set[str], where: str) -> Iterator[pl.DataFrame]:
        groups = _groups(things)
        with task(f"Fetching {len(things):,} things", len(groups)) as bar:
            for group in groups:
                yield from self._endpoint.triples(f"{group} {where} {self._in_language}")
                bar.advance()


def _groups(things: set[str]) -> list[str]:
    """VALUES clauses for ?s. DBpedia has IRIs that SPARQL cannot spell, and those cannot be asked about."""
    iris = [iri(thing) for thing in sorted(things) if is_iri(thing)]
    starts = range(0, len(iris), THINGS_PER_QUERY)
    return [f"VALUES ?s {{ {' '.join(iris[start : start + THINGS_PER_QUERY])} }}" for start in starts]
