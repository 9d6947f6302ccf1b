"""What the loaders share: finding a dump's files, and choosing a slice of it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import polars as pl

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.options import Flag
from kgx.core.progress import say
from kgx.sources.download import download_all, missing, remote_size
from kgx.sources.files import FileSource
from kgx.sources.formats import has_known_ending, is_note
from kgx.sources.open import is_url
from kgx.sources.reading import Reading
from kgx.sources.streams import expanded
from kgx.sources.triples import Tally
from kgx.sources.web import without_password

# A dump up to this size is taken to be a slice already.
SMALL_DUMP_BYTES = 100_000_000

Everything = Annotated[bool, Flag("--all")]
Types = Annotated[Sequence[str], Flag("--type")]
Years = Annotated[Sequence[str], Flag("--year")]


class Dump:
    """The files, folders and addresses that a user gave."""

    def __init__(self, places: Sequence[str]) -> None:
        texts = [os.fspath(place) for place in places]
        self._urls = list(filter(is_url, texts))
        self._paths = [expanded(text).resolve() for text in texts if text not in self._urls]
        self._local = [file for path in self._paths for file in _files_of(path)]

    @property
    def name(self) -> str:
        return " ".join(sorted([*map(str, self._paths), *map(without_password, self._urls)]))

    @property
    def is_small(self) -> bool:
        sizes = [file.stat().st_size for file in self._local] + [remote_size(url) or 0 for url in self._urls]
        return sum(sizes) <= SMALL_DUMP_BYTES

    def missing(self) -> str | None:
        return missing(self._urls)

    def files(self) -> list[Path]:
        return self._local + (download_all(self._urls) if self._urls else [])


def _files_of(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise KgxError(f"Cannot read {path}: there is no such file or folder. Check the path of --dump.")
    files = [file for file in sorted(path.glob("[!.]*")) if file.is_file() and has_known_ending(file)]
    files = [file for file in files if not is_note(file)]
    if not files:
        raise KgxError(f"{path} holds no dump. Give --dump the files, or the folder that they are in.")
    return files


def triples_of(file: Path, number: int, reading: Reading, tally: Tally) -> Iterator[pl.DataFrame]:
    """The triples of a dump's nth file, whose blank nodes are not those of the other files."""
    for batch in FileSource(file, reading).batches(tally):
        if number:
            subject, value = (
                pl.col(name).str.replace("^_:", f"_:file{number}-") for name in ("subject", "object")
            )
            batch = batch.with_columns(
                subject, pl.when(pl.col("datatype").is_null()).then(value).otherwise("object")
            )
        yield batch


def check_places(
    data_set: str, dump: Sequence[str], endpoint: str | None, download: str | None, everything: bool
) -> None:
    """Refuse options that name several places to read, or that ask an endpoint for everything."""
    if sum(map(bool, (dump, endpoint, download))) > 1:
        raise UsageError(
            "Choose one place to read: --dump, an endpoint, or a download (--release, --mirror)."
        )
    if endpoint and everything:
        raise UsageError(
            f"All of {data_set} is too much to ask of an endpoint. Give filters, or load the dump."
        )


def wants_default(filters: Mapping[str, Sequence[object]], everything: bool, dump: Dump | None) -> bool:
    """Whether to take the loader's default slice: no filter is given, and the data is large."""
    if everything and any(filters.values()):
        raise UsageError(
            f"--all contradicts {listing(flag for flag in filters if filters[flag])}. Leave one out."
        )
    return not (everything or any(filters.values()) or (dump and dump.is_small))


def flags(filters: Mapping[str, Sequence[object]]) -> str:
    """Filters as they are typed, in one order, for messages and for a source's name."""
    return " ".join(
        f"{flag} {value}" for flag, values in filters.items() for value in sorted({*map(str, values)})
    )


def announce(terms: str, filters: str, is_default: bool) -> None:
    say(terms)
    if is_default:
        say(f"Taking the default slice, {filters}. Give other filters, or --all.")


def nothing_matches(data_set: str, things: str, filters: str) -> KgxError:
    if filters:
        return KgxError(f"No {things} of this {data_set} data match {filters}. Change the filters.")
    return KgxError(f"This data holds no {things} of {data_set}. To load it as it is, use kgx load FILE.")


def year_ranges(years: Sequence[str]) -> list[tuple[int, int]]:
    """The first and last year of each range.

    >>> year_ranges(["1999", "2010-2012", "2020-"])
    [(1999, 1999), (2010, 2012), (2020, 9999)]
    """
    ranges = []
    for text in map(str, years):
        found = re.fullmatch(r"([0-9]{4})?(?:(-|\.\.)([0-9]{4})?)?", text.strip())
        if found is None or not (found[1] or found[3]) or (found[1] or "0") > (found[3] or "9999"):
            raise UsageError(f"year must be like 2020, 2015-2020, 2015- or ..2020, got {text!r}.")
        ranges.append((int(found[1] or 1000), int((found[3] or 9999) if found[2] else found[1])))
    return ranges


def in_years(texts: pl.Series, years: Sequence[str]) -> pl.Series:
    """Whether each is in one of the ranges, if there are any."""
    numbers = texts.cast(pl.Int64, strict=False)
    inside = pl.repeat(not years, len(texts), eager=True)
    for first, last in year_ranges(years):
        inside |= numbers.is_between(first, last).fill_null(False)
    return inside
