"""The dblp computer science bibliography."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import polars as pl

from kgx.core.errors import UsageError
from kgx.core.options import Flag, with_options
from kgx.sources.buckets import bucket_count
from kgx.sources.download import download_all, missing
from kgx.sources.reading import Reading
from kgx.sources.triples import Source, Tally
from kgx.sources.web import without_password

from ..dumps import Dump, Everything, Types, Years, announce, check_places, flags, triples_of, wants_default
from ..shaping import counted, leave_out, take_faults
from .endpoint import read_endpoint
from .graph import Bibliography
from .rdf import read_rdf
from .records import Records, Slice
from .xml import is_dblp_xml, read_xml

MIRROR = "https://drops.dagstuhl.de/storage/artifacts/dblp"
ENDPOINT = "https://sparql.dblp.org/sparql"
RELEASES = {"rdf": "2026-06-01", "xml": "2026-09-01"}
DEFAULT_VENUES = ("conf/semweb", "conf/esws", "journals/semweb")
TERMS = (
    "dblp is published by Schloss Dagstuhl under CC0 1.0: free for any use. They welcome a link to dblp.org."
)


@with_options
def dblp(
    *,
    dump: Sequence[str] = (),
    via: Literal["rdf", "xml", "sparql"] = "rdf",
    release: str | None = None,
    mirror: str | None = None,
    endpoint: str | None = None,
    venues: Annotated[Sequence[str], Flag("--venue")] = (),
    years: Years = (),
    types: Types = (),
    everything: Everything = False,
    reading: Reading = Reading(),
) -> Source:
    """Publications of computer science, with their authors and venues, from dblp.

    Without filters it takes three Semantic Web venues, or all of a dump of up to 100 MB.

    Args:
        dump: A file, folder or URL to read instead of the official dump.
        via: Download the RDF dump or the smaller XML dump, or ask the SPARQL endpoint for the slice alone.
        release: The date of the dump to download.
        mirror: The base address of the dumps, instead of the official one.
        endpoint: Read this SPARQL endpoint.
        venues: Keep this venue, by its key or name, such as conf/kdd or KDD.
        years: Keep this year or range, such as 2020, 2015-2020 or 2015-.
        types: Keep this type, such as article or inproceedings for dblp, and movie or tvSeries for IMDb.
        everything: Take all the data, not the default slice.
    """
    endpoint = endpoint or (ENDPOINT if via == "sparql" else None)
    check_places("dblp", dump, endpoint, release or mirror, everything)
    if release and not re.fullmatch(r"\d{4}-\d\d-\d\d", release):
        raise UsageError(f"release must be a date such as {RELEASES['rdf']}, got {release!r}.")
    given = Dump(dump) if dump else None
    chosen = Slice.of(venues, years, types)
    is_default = wants_default(chosen.filters, everything, given)
    url = endpoint or _dump_url(mirror or MIRROR, via, release or RELEASES[via])
    chosen = Slice(DEFAULT_VENUES) if is_default else chosen
    return _Dblp(given, url, bool(endpoint), chosen, is_default, reading)


def _dump_url(mirror: str, via: str, release: str) -> str:
    return f"{mirror.rstrip('/')}/{via}/{release[:4]}/dblp-{release}.{'nt' if via == 'rdf' else 'xml'}.gz"


@dataclass(frozen=True, repr=False)
class _Dblp:
    dump: Dump | None
    url: str
    is_endpoint: bool
    slice: Slice
    is_default: bool
    reading: Reading

    @property
    def name(self) -> str:
        place = self.dump.name if self.dump else without_password(self.url)
        return f"dblp {place} {flags(self.slice.filters)}".strip()

    def announce(self) -> None:
        announce(TERMS, flags(self.slice.filters), self.is_default)

    def missing(self) -> str | None:
        if self.is_endpoint:
            return None
        return self.dump.missing() if self.dump else missing([self.url], pinned=True)

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        self.announce()
        source = Tally()
        bibliography = Bibliography(self._records(source), self.slice)
        before = tally.read
        yield from counted(bibliography.triples(), tally)
        # Signatures, identifiers and repeats become fewer triples or none, and count as filtered.
        surplus = source.read - source.rejected - (tally.read - before)
        leave_out(tally, max(surplus, bibliography.left_out))
        take_faults(tally, source)

    def _records(self, source: Tally) -> Records:
        if self.is_endpoint:
            return read_endpoint(self.url, self.slice, source)
        files: list[Path] = (
            self.dump.files() if self.dump else download_all([self.url], pinned=True, md5=True)
        )
        # Most of the RDF is identifiers and repeats.
        records = Records(bucket_count(files, useful_share=0.5 if any(map(is_dblp_xml, files)) else 0.15))
        for number, file in enumerate(files):
            if is_dblp_xml(file):
                read_xml(file, records, self.reading, source)
            else:
                read_rdf(triples_of(file, number, self.reading, source), records)
        return records
