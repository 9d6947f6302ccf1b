"""The files of an IMDb dump, as they are published or as a spreadsheet saved them again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError, listing
from kgx.core.parallel import map_pieces
from kgx.core.progress import say, warn
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.streams import line_chunks, open_bytes, read_with_progress
from kgx.sources.tables.table import LINE, Table, open_table
from kgx.sources.triples import Tally

from ..shaping import leave_out, take_faults
from .ids import Ids
from .rows import Splitter, first_non_numbers

# The columns that are read. The first holds the id that a row is chosen by.
COLUMNS = {
    "title.basics": (
        "tconst titleType primaryTitle originalTitle isAdult startYear endYear runtimeMinutes genres"
    ),
    "title.ratings": "tconst averageRating numVotes",
    "title.principals": "tconst ordering nconst category job characters",
    "title.crew": "tconst directors writers",
    "title.episode": "tconst parentTconst seasonNumber episodeNumber",
    "title.akas": "titleId title language",
    "name.basics": "nconst primaryName birthYear deathYear primaryProfession",
}

_HEADER_LINES = 20


@dataclass(frozen=True)
class _File:
    """One table's file.

    Attributes:
        header: The names of its columns, in lower case.
        saved_again: Its rows, if it has quotes or another separator.
    """

    path: Path
    table: str
    header: list[str]
    header_line: int = 0
    saved_again: Table | None = None

    def chunks(self, rejects: Rejects) -> Iterator[bytes]:
        """Lines with tabs between their cells, each under the number that it has in the file."""
        if self.saved_again:
            return _with_tabs(self.saved_again, rejects)
        name = str(self.path)
        return read_with_progress(self.path, name, lambda stream: line_chunks(stream, name))


def _with_tabs(table: Table, rejects: Rejects) -> Iterator[bytes]:
    last = 0
    for rows in filter(len, table.rows(rejects.add)):
        cells = pl.exclude(LINE).fill_null("").str.replace_all(r"[\t\r\n]", " ")
        texts = rows.select(pl.concat_str(cells, separator="\t")).to_series()
        lines = pl.repeat("", rows[LINE][-1] - last, eager=True).scatter(rows[LINE] - last - 1, texts)
        last = rows[LINE][-1]
        yield (lines + "\n").str.join().item().encode()


def _recognised(path: Path) -> _File | None:
    with open_bytes(path) as stream:
        start = next(line_chunks(stream, str(path)), b"")
    for number, text in enumerate(start.split(b"\n", _HEADER_LINES)[:_HEADER_LINES], 1):
        line = text.decode(errors="replace")
        header = [_plain(name) for name in re.split("[\t,;|]", line)]
        for table, columns in COLUMNS.items():
            if set(columns.lower().split()) <= set(header):
                if not re.search('[",;|]', line):
                    return _File(path, table, header, number)
                saved = open_table(path, str(path), header=True)
                if set(header) - {""} <= {*map(_plain, saved.columns)}:
                    return _File(path, table, [*map(_plain, saved.columns)], saved_again=saved)
    for table, columns in COLUMNS.items():
        if table in path.name.lower():
            raise KgxError(
                f"{path} does not begin as IMDb's {table} does, with the columns {listing(columns.split())}. "
                "Use the file as IMDb publishes it."
            )
    say(f"Skipping {path}, which is none of IMDb's tables.")
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


class Tables:
    """A dump's files, each known by its header. A row that is left out counts as one statement."""

    def __init__(self, files: Sequence[Path], reading: Reading, tally: Tally) -> None:
        self._reading, self.tally = reading, tally
        self._files = [file for path in files if (file := _recognised(path))]
        self.files = {table: [file.path for file in self._files if file.table == table] for table in COLUMNS}
        if not self.files["title.basics"]:
            raise KgxError(
                "The dump has no title.basics.tsv. Give --dump the folder that holds IMDb's tables."
            )

    def rows(self, table: str, among: Ids | None = None) -> Iterator[pl.DataFrame]:
        """A table's rows as text; with `among`, those whose id is there."""
        for file in self._files:
            if file.table == table:
                lines = Tally()
                with Rejects(str(file.path), self._reading, lines) as rejects:
                    yield from self._rows(file, among, rejects)
                take_faults(self.tally, lines)

    def _rows(self, file: _File, among: Ids | None, rejects: Rejects) -> Iterator[pl.DataFrame]:
        splitter = Splitter(file.header, COLUMNS[file.table].split(), among)
        first_line = 1
        odd: dict[str, str] = {}
        for rows in map_pieces("parsing", splitter.split, file.chunks(rejects)):
            for number, text in rows.invalid.iter_rows():
                if first_line + number > file.header_line and text.strip():
                    rejects.add(first_line + number, splitter.fault(text), text)
            first_line += rows.valid + len(rows.invalid)
            rejects.tally.read += rows.valid
            rejects.give_up_if_hopeless()
            leave_out(self.tally, rows.valid - len(rows.kept))
            odd = first_non_numbers(rows.kept) | odd
            yield rows.kept
        for name, value in odd.items():
            warn(
                f"In {file.path}, {name} holds {value!r}, which is no number. It stays text, and matches no filter."
            )
