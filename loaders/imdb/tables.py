r"""IMDb's tables: separated by tabs, never quoted, with \N and nothing else for a missing value."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kgx.core.errors import KgxError, listing
from kgx.core.parallel import map_threads
from kgx.core.progress import say, task, warn
from kgx.sources.rdf.terms import read_lines
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.streams import line_chunks, open_bytes, open_file, unpacked
from kgx.sources.triples import Tally

from ..shaping import leave_out, take_faults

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

_TITLE, _PERSON, _NULL = "tt[0-9]{1,9}", "nm[0-9]{1,9}", r"\\N|"
_ANY = r"[^\t\x00]*"
_PEOPLE = f"{_PERSON}(?:,{_PERSON})*|{_NULL}"
_CODE_POINT = r"u(?i:[0-9a-cef]H{3}|d[0-7]H{2}|d[89ab]H{2}\\ud[c-f]H{2})".replace("H", "[0-9a-f]")
# Q is a quote, which a spreadsheet doubles.
_JSON_TEXT = rf'Q(?:[^"\\\x00-\x1f]|\\(?:Q|[\\/bfnrt]|{_CODE_POINT}))*Q'
_JSON_LIST = rf"\[{_JSON_TEXT}(?:, ?{_JSON_TEXT})*\]"
_AS_PUBLISHED, _AS_SAVED_AGAIN = _JSON_LIST.replace("Q", '"'), _JSON_LIST.replace("Q", '""')
# What becomes part of an IRI, or is parsed, must be well formed. Other cells may hold anything.
_CELLS = {
    "tconst": _TITLE,
    "titleId": _TITLE,
    "parentTconst": f"{_TITLE}|{_NULL}",
    "nconst": _PERSON,
    "directors": _PEOPLE,
    "writers": _PEOPLE,
    "titleType": f"[A-Za-z]+|{_NULL}",
    "category": "[A-Za-z_]+",
    "characters": rf'{_AS_PUBLISHED}|"{_AS_SAVED_AGAIN}"|\[\]|{_NULL}',
}
_NUMBER = "(?:Year|Number|Minutes|Votes|Rating|ordering|isAdult)$"
# IMDb never quotes, but pandas and spreadsheets do so for a cell that holds a quote, and double that.
_QUOTED = r'^"[^"]*(?:""[^"]*)+"$'
_HEADER_LINES = 20
# Stands for a byte that is not UTF-8.
_BAD_BYTE = "\0"


class Ids:
    """A set of ids such as tt0000007, at a byte for each number up to the greatest."""

    def __init__(self) -> None:
        self._marks = np.zeros(1, bool)

    def add(self, ids: pl.Series) -> None:
        numbers = _numbers(ids)
        if (needed := numbers.max(initial=0) + 2) > len(self._marks):
            grown = np.zeros(max(needed, 2 * len(self._marks)), bool)
            grown[np.flatnonzero(self._marks)] = True
            self._marks = grown
        self._marks[numbers] = True

    def has(self, ids: pl.Series) -> pl.Series:
        # The last mark is never set, and stands for all beyond it.
        return pl.Series(self._marks.take(_numbers(ids), mode="clip")) & ids.is_not_null()


def _numbers(ids: pl.Series) -> np.ndarray:
    return ids.str.slice(2).cast(pl.Int64, strict=False).fill_null(0).to_numpy()


class Tables:
    """A dump's files, each known by its header. A row that is left out counts as one statement."""

    def __init__(self, files: Sequence[Path], reading: Reading, tally: Tally) -> None:
        self._reading, self.tally = reading, tally
        self.files: dict[str, list[Path]] = {table: [] for table in COLUMNS}
        self._headers: dict[Path, tuple[int, list[str]]] = {}
        for file in files:
            self._recognise(file)
        if not self.files["title.basics"]:
            raise KgxError(
                "The dump has no title.basics.tsv. Give --dump the folder that holds IMDb's tables."
            )

    def _recognise(self, file: Path) -> None:
        with open_bytes(file) as stream:
            lines = next(line_chunks(stream, str(file)), b"").split(b"\n", _HEADER_LINES)[:_HEADER_LINES]
        for number, line in enumerate(lines, 1):
            header = [name.strip().lower() for name in line.decode(errors="replace").split("\t")]
            for table, columns in COLUMNS.items():
                if set(columns.lower().split()) <= set(header):
                    self.files[table].append(file)
                    self._headers[file] = number, header
                    return
        for table, columns in COLUMNS.items():
            if table in file.name.lower():
                raise KgxError(
                    f"{file} does not begin as IMDb's {table} does, with {listing(columns.split())} "
                    "between tabs. Use the file as IMDb publishes it."
                )
        say(f"Skipping {file}, which is none of IMDb's tables.")

    def rows(self, table: str, among: Ids | None = None) -> Iterator[pl.DataFrame]:
        """A table's rows as text; with `among`, those whose id is there."""
        for file in self.files[table]:
            lines = Tally()
            with Rejects(str(file), self._reading, lines) as rejects:
                yield from self._rows(file, COLUMNS[table].split(), among, rejects)
            take_faults(self.tally, lines)

    def _rows(
        self, file: Path, columns: list[str], among: Ids | None, rejects: Rejects
    ) -> Iterator[pl.DataFrame]:
        header_line, header = self._headers[file]
        places = {name: header.index(name.lower()) for name in columns}
        patterns = {places[name]: _CELLS[name] for name in columns if name in _CELLS}
        pattern = "\t".join(f"(?:{patterns.get(place, _ANY)})" for place in range(len(header)))

        def split(chunk: bytes) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
            lines = _lines(chunk)
            valid = lines.str.contains(f"^{pattern}\t*$")
            kept = lines.filter(valid)
            if among is not None:
                place = places[columns[0]]
                kept = kept.filter(among.has(kept.str.splitn("\t", place + 2).struct[place]))
            cells = kept.str.splitn("\t", len(header) + 1).struct.unnest()
            rows = cells.select(**{name: pl.nth(place) for name, place in places.items()})
            return lines, valid, pl.DataFrame([_restored(cells) for cells in rows])

        first_line, done = 1, 0
        odd: dict[str, str] = {}
        with open_file(file) as packed, task(f"Reading {file.name}", file.stat().st_size) as bar:
            for lines, valid, rows in map_threads(split, line_chunks(unpacked(packed, str(file)), str(file))):
                for row in (~valid).arg_true():
                    if first_line + row > header_line and lines[row].strip():
                        rejects.add(first_line + row, _fault(lines[row], header, patterns), lines[row])
                first_line += len(lines)
                rejects.tally.read += int(valid.sum())
                rejects.give_up_if_hopeless()
                leave_out(self.tally, int(valid.sum()) - len(rows))
                bar.advance(packed.tell() - done)
                done = packed.tell()
                odd = _first_non_numbers(rows) | odd
                yield rows
        for name, value in odd.items():
            warn(
                f"In {file}, {name} holds {value!r}, which is no number. Such values stay text and match no filter."
            )


def _restored(cells: pl.Series) -> pl.Series:
    """A column with its nulls, and without what saving it again adds: quotes, or a point after a year."""
    cells = cells.scatter(((cells == r"\N") | (cells == "")).arg_true(), None)
    if re.search(_NUMBER, cells.name) and cells.name != "averageRating":
        rows = cells.str.contains(".", literal=True).arg_true()
        return cells.scatter(rows, cells.gather(rows).str.replace(r"\.0$", "")) if len(rows) else cells
    rows = cells.str.contains(_QUOTED).arg_true()
    if rows.is_empty():
        return cells
    return cells.scatter(rows, cells.gather(rows).str.slice(1).str.head(-1).str.replace_all('""', '"'))


def _first_non_numbers(rows: pl.DataFrame) -> dict[str, str]:
    found = {}
    for cells in rows:
        if re.search(_NUMBER, cells.name):
            pattern = r"^[0-9]+(\.[0-9]+)?$" if cells.name == "averageRating" else "^[0-9]+$"
            if len(odd := cells.filter(~cells.str.contains(pattern))):
                found[cells.name] = odd[0]
    return found


def _lines(chunk: bytes) -> pl.Series:
    try:
        return read_lines(chunk)
    except pl.exceptions.ComputeError:
        marks = dict.fromkeys(range(0xDC80, 0xDD00), _BAD_BYTE)
        return read_lines(chunk.decode(errors="surrogateescape").translate(marks).encode())


def _fault(line: str, header: list[str], patterns: dict[int, str]) -> str:
    cells = line.split("\t")
    if _BAD_BYTE in line:
        return "it holds a NUL or is not UTF-8"
    if len(cells) == len(header):
        for place, pattern in patterns.items():
            if not re.fullmatch(pattern, cells[place]):
                return f"{cells[place]!r} is no valid {header[place]}"
    return f"it has {len(cells)} cells, and the header {len(header)}"
