"""DBpedia, the facts of Wikipedia's infoboxes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import polars as pl

from kgx.core.errors import UsageError
from kgx.core.options import Count, Flag, with_options
from kgx.core.progress import warn
from kgx.sources.download import download, download_all, missing
from kgx.sources.reading import Reading
from kgx.sources.triples import Source, Tally
from kgx.sources.web import NotFoundError, without_password

from ..dumps import Dump, Everything, announce, check_places, flags, triples_of, wants_default
from ..shaping import counted, leave_out, take_faults
from .endpoint import read_endpoint
from .graph import Facts
from .terms import Slice, is_any_of

MIRROR = "https://databus.dbpedia.org/dbpedia"
ENDPOINT = "https://dbpedia.org/sparql"
RELEASE = "2022.12.01"
DEFAULT_CLASSES = ("Film",)
TERMS = (
    "DBpedia is under CC BY-SA: credit DBpedia and Wikipedia, and share what you derive under the same terms."
)
# Group, artifact and variant.
_FILES = (
    ("mappings", "instance-types", "_specific"),
    ("mappings", "mappingbased-objects", ""),
    ("mappings", "mappingbased-literals", ""),
    ("generic", "labels", ""),
)
_INHERITED_TYPES = ("mappings", "instance-types", "_transitive")


@with_options
def dbpedia(
    *,
    dump: Sequence[str] = (),
    via: Literal["rdf", "sparql"] = "rdf",
    release: str | None = None,
    mirror: str | None = None,
    endpoint: str | None = None,
    classes: Annotated[Sequence[str], Flag("--class")] = (),
    predicates: Annotated[Sequence[str], Flag("--predicate")] = (),
    languages: Annotated[Sequence[str], Flag("--language")] = (),
    around: Sequence[str] = (),
    hops: Count | None = None,
    everything: Everything = False,
    reading: Reading = Reading(),
) -> Source:
    """Things of some classes, or the surroundings of some things, from DBpedia.

    Without filters it takes the films, or all of a dump of up to 100 MB.

    Args:
        dump: A file, folder or URL to read instead of the official dump.
        via: Download the RDF dump, or ask the SPARQL endpoint for the slice alone.
        release: The date of the dump to download.
        mirror: The base address of the dumps, instead of the official one.
        endpoint: Read this SPARQL endpoint.
        classes: Keep the things of this class, such as Band, with their facts.
        predicates: Keep only this predicate, such as director, besides labels and classes.
        languages: Keep texts in this language, and download its edition of DBpedia. For a download it is en.
        around: Keep what is near this resource, given by its name or IRI.
        hops: How many links away from those resources to go, if not 1.
        everything: Take all the data, not the default slice.
    """
    endpoint = endpoint or (ENDPOINT if via == "sparql" else None)
    check_places("DBpedia", dump, endpoint, release or mirror, everything)
    if release and not re.fullmatch(r"\d{4}[.-]\d\d[.-]\d\d", release):
        raise UsageError(f"release must be a date such as {RELEASE}, got {release!r}.")
    if hops and not around:
        raise UsageError("--hops needs --around, the resources to start from.")
    given = Dump(dump) if dump else None
    is_default = wants_default(
        {"--class": classes, "--predicate": predicates, "--around": around}, everything, given
    )
    tags = tuple(tag.lower() for tag in languages or (() if dump else ("en",)))
    chosen = Slice(DEFAULT_CLASSES if is_default else classes, predicates, tags, around, hops or 1)
    base = (mirror or MIRROR).rstrip("/")
    return _Dbpedia(
        given, endpoint, base, (release or RELEASE).replace("-", "."), chosen, is_default, reading
    )


@dataclass(frozen=True, repr=False)
class _Dbpedia:
    dump: Dump | None
    endpoint: str | None
    mirror: str
    release: str
    slice: Slice
    is_default: bool
    reading: Reading

    @property
    def name(self) -> str:
        place = (
            self.dump.name
            if self.dump
            else without_password(self.endpoint or f"{self.mirror}/{self.release}")
        )
        return f"dbpedia {place} {flags(self.slice.filters)}".strip()

    def announce(self) -> None:
        announce(TERMS, flags(self.slice.filters), self.is_default)

    def missing(self) -> str | None:
        if self.endpoint:
            return None
        if self.dump:
            return self.dump.missing()
        return missing(self._main_urls + self._inherited_urls, pinned=True)

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        self.announce()
        source, facts = Tally(), Facts(self.slice)
        for batch in self._triples(source):
            facts.add(batch)
        yield from counted(facts.triples(), tally)
        leave_out(tally, source.read - source.rejected - facts.taken)
        take_faults(tally, source)

    def _triples(self, source: Tally) -> Iterator[pl.DataFrame]:
        if self.endpoint:
            yield from read_endpoint(self.endpoint, self.slice, self.reading, source)
            return
        inherited = self._inherited_urls
        files = (
            self.dump.files() if self.dump else download_all(self._main_urls, pinned=True, later=inherited)
        )
        for number, file in enumerate(files):
            yield from triples_of(file, number, self.reading, source)
        # Only this file says that an Actor is a Person.
        for url in inherited:
            try:
                file = download(url, pinned=True)
            except NotFoundError:
                warn(f"There is no {without_password(url)}, so --class does not take in subclasses.")
                continue
            for batch in triples_of(file, 0, self.reading, source):
                yield batch.filter(is_any_of("object", self.slice.classes))

    @property
    def _main_urls(self) -> list[str]:
        return [url for file in _FILES for url in self._urls(*file)]

    @property
    def _inherited_urls(self) -> list[str]:
        return self._urls(*_INHERITED_TYPES) if self.slice.classes and not self.dump else []

    def _urls(self, group: str, artifact: str, variant: str) -> list[str]:
        folder = f"{self.mirror}/{group}/{artifact}/{self.release}"
        return [f"{folder}/{artifact}_lang={language}{variant}.ttl.bz2" for language in self.slice.languages]
