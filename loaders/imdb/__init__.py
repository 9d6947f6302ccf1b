"""IMDb's non-commercial data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import polars as pl

from kgx.core.errors import UsageError
from kgx.core.options import Bounds, with_options
from kgx.sources.download import download_all, missing
from kgx.sources.reading import Reading
from kgx.sources.triples import Source, Tally
from kgx.sources.web import without_password

from ..dumps import Dump, Everything, Types, Years, announce, flags, wants_default
from ..shaping import counted
from .graph import Catalogue, Slice
from .tables import COLUMNS, Tables

MIRROR = "https://datasets.imdbws.com"
DEFAULT_SLICE = Slice(types=("movie",), min_votes=25_000)
TERMS = (
    "IMDb's data is for personal, non-commercial use, and may not be republished. "
    "Its terms are linked from https://datasets.imdbws.com."
)


@with_options
def imdb(
    *,
    dump: Sequence[str] = (),
    mirror: str | None = None,
    types: Types = (),
    years: Years = (),
    min_votes: Annotated[int, Bounds(0)] | None = None,
    akas: bool = False,
    everything: Everything = False,
    reading: Reading = Reading(),
) -> Source:
    """Films and series, with their credits, roles, genres and ratings, from IMDb.

    Without filters it takes the films with 25,000 votes or more, or all of a dump of up to 100 MB.

    Args:
        dump: A file, folder or URL to read instead of the official dump.
        mirror: The base address of the dumps, instead of the official one.
        types: Keep this type, such as article or inproceedings for dblp, and movie or tvSeries for IMDb.
        years: Keep this year or range, such as 2020, 2015-2020 or 2015-.
        min_votes: Keep the titles with at least this many votes.
        akas: Also download the titles' names in other countries.
        everything: Take all the data, not the default slice.
    """
    if dump and mirror:
        raise UsageError("Choose one place to read: --dump or --mirror.")
    given = Dump(dump) if dump else None
    chosen = Slice.of(types, years, min_votes)
    is_default = wants_default(chosen.filters, everything, given)
    chosen = DEFAULT_SLICE if is_default else chosen
    return _Imdb(given, (mirror or MIRROR).rstrip("/"), akas, chosen, is_default, reading)


@dataclass(frozen=True, repr=False)
class _Imdb:
    dump: Dump | None
    mirror: str
    akas: bool
    slice: Slice
    is_default: bool
    reading: Reading

    @property
    def name(self) -> str:
        place = self.dump.name if self.dump else without_password(self.mirror)
        return f"imdb {place} {flags(self.slice.filters)}".strip()

    def announce(self) -> None:
        announce(TERMS, flags(self.slice.filters), self.is_default)

    def missing(self) -> str | None:
        return self.dump.missing() if self.dump else missing(self._urls())

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        self.announce()
        files = self.dump.files() if self.dump else download_all(self._urls())
        yield from counted(Catalogue(Tables(files, self.reading, tally), self.slice).triples(), tally)

    def _urls(self) -> list[str]:
        has_episodes = not self.slice.types or "tvepisode" in self.slice.types
        wanted = {"title.akas": self.akas, "title.episode": has_episodes}
        return [f"{self.mirror}/{table}.tsv.gz" for table in COLUMNS if wanted.get(table, True)]
