r"""The lines of one of IMDb's tables as rows: separated by tabs, never quoted, with \N for a missing value."""

import re
from dataclasses import dataclass

import polars as pl

from kgx.sources.rdf.terms import read_lines

from .ids import Ids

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
# Stands for a byte that is not UTF-8.
_BAD_BYTE = "\0"


@dataclass(frozen=True)
class Rows:
    """Some lines of a table.

    Attributes:
        kept: The valid rows that were asked for, as text.
        valid: How many rows are valid.
        invalid: The `number`, from 0, and the `text` of every other line.
    """

    kept: pl.DataFrame
    valid: int
    invalid: pl.DataFrame


class Splitter:
    """Reads `columns` from lines under this header; with `among`, from those whose id is there."""

    def __init__(self, header: list[str], columns: list[str], among: Ids | None) -> None:
        self._header, self._among = header, among
        self._places = {name: header.index(name.lower()) for name in columns}
        self._patterns = {place: _CELLS[name] for name, place in self._places.items() if name in _CELLS}

    def split(self, chunk: bytes) -> Rows:
        lines = _lines(chunk)
        if lines.str.contains("^ | \t|\t | $").any():
            lines = lines.str.replace_all(" *\t *", "\t").str.strip_chars(" ")
        pattern = "\t".join(f"(?:{self._patterns.get(place, _ANY)})" for place in range(len(self._header)))
        valid = lines.str.contains(f"^{pattern}\t*$")
        kept = lines.filter(valid)
        if self._among is not None:
            place = next(iter(self._places.values()))
            kept = kept.filter(self._among.has(kept.str.splitn("\t", place + 2).struct[place]))
        cells = kept.str.splitn("\t", len(self._header) + 1).struct.unnest()
        rows = pl.DataFrame([_restored(cells[:, place].alias(name)) for name, place in self._places.items()])
        numbers = (~valid).arg_true()
        return Rows(rows, int(valid.sum()), pl.DataFrame({"number": numbers, "text": lines.gather(numbers)}))

    def fault(self, line: str) -> str:
        cells = line.split("\t")
        if _BAD_BYTE in line:
            return "it holds a NUL or is not UTF-8"
        if len(cells) == len(self._header):
            for place, pattern in self._patterns.items():
                if not re.fullmatch(pattern, cells[place]):
                    return f"{cells[place]!r} is no valid {self._header[place]}"
        return f"it has {len(cells)} cells, and the header {len(self._header)}"


def _restored(cells: pl.Series) -> pl.Series:
    """A column with its nulls, and without what saving it again adds: quotes, or other marks in numbers."""
    cells = cells.scatter(((cells == r"\N") | (cells == "")).arg_true(), None)
    if cells.name == "averageRating":
        return cells.str.replace(",", ".", literal=True)
    is_number = re.search(_NUMBER, cells.name)
    rows = cells.str.contains("[^0-9]" if is_number else _QUOTED).arg_true()
    if rows.is_empty():
        return cells
    odd = cells.gather(rows)
    if not is_number:
        return cells.scatter(rows, odd.str.slice(1).str.head(-1).str.replace_all('""', '"'))
    odd = odd.str.replace("[.,]0$", "")
    is_grouped = odd.str.contains(r"^[1-9][0-9]{0,2}(?:[.,'\s][0-9]{3})+$")
    return cells.scatter(rows, odd.str.replace_all("[^0-9]", "").zip_with(is_grouped, odd))


def first_non_numbers(rows: pl.DataFrame) -> dict[str, str]:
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
