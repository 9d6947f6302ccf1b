"""The type of a table's column, found from all of its cells, and those cells as literals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.progress import warn
from kgx.sources.tables.names import MISSING, is_date_name
from kgx.sources.tables.table import LINE, Table
from kgx.sources.triples import XSD

# Spreadsheets count days from 1900 or 1904. These are 1927 and 2119; years and Unix times lie outside.
_FIRST_SERIAL, _LAST_SERIAL = 10_000, 80_000
_FEW_VALUES = 300
_WHOLE = r"(?:0|[1-9][0-9]*)"
_GROUP_MARK = r"[ '\u00a0\u202f\u2019]"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y")
_TIME = r"[T ]([0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?) ?(Z|[+-][0-9]{2}:[0-9]{2})?$"


@dataclass(frozen=True)
class Spelling:
    """One way to write values.

    Attributes:
        datatype: Its name in XML Schema.
        lexical: Turns cells into that datatype's form, or into null where they are not so spelt.
    """

    datatype: str
    lexical: Callable[[pl.Expr], pl.Expr]

    def literals(self, cells: pl.Expr) -> pl.Expr:
        """A struct of `object` and `datatype`, both null where the cell is empty."""
        lexical = self.lexical(cells)
        return pl.struct(
            object=lexical, datatype=pl.when(lexical.is_not_null()).then(pl.lit(XSD + self.datatype))
        )


def _matching(pattern: str) -> Callable[[pl.Expr], pl.Expr]:
    return lambda cells: pl.when(cells.str.contains(f"^(?:{pattern})$")).then(cells)


def _double(cells: pl.Expr) -> pl.Expr:
    cells = cells.str.replace("(?i)inf(?:inity)?$", "INF")
    return _matching(rf"[+-]?(?:(?:{_WHOLE}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|INF)")(cells)


def _number(point: str, group: str) -> Callable[[pl.Expr], pl.Expr]:
    """Numbers with this decimal mark, if any, and perhaps this mark between thousands."""
    whole = rf"(?:{_WHOLE}|[1-9][0-9]{{0,2}}(?:(?:[{group}]|{_GROUP_MARK})[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][+-]?[0-9]+)?" if point else whole

    def lexical(cells: pl.Expr) -> pl.Expr:
        cells = _matching(rf"[+\u2212-]?{digits}")(cells).str.replace_all(f"[{group}]|{_GROUP_MARK}", "")
        return cells.str.replace_many({"\u2212": "-", ",": "."})

    return lexical


def _date(order: str) -> Callable[[pl.Expr], pl.Expr]:
    """Dates in spellings that have one reading, or with day and month in this order."""

    def lexical(cells: pl.Expr) -> pl.Expr:
        cells = pl.when(cells.str.contains("^[0-9]{4}[^0-9]|[^0-9][0-9]{4}$")).then(cells)
        late_year = pl.when(cells.str.contains("[0-9]{4}$")).then(cells)
        formats = (*_DATES, f"{order}/%Y", f"{order}/%Y".replace("/", "-"))
        dates = (
            (pl.when(late_year.is_null()).then(cells) if format.startswith("%Y") else late_year).str.to_date(
                format, strict=False
            )
            for format in formats
        )
        return pl.coalesce(dates).cast(pl.String)

    return lexical


def _date_time(order: str) -> Callable[[pl.Expr], pl.Expr]:
    def lexical(cells: pl.Expr) -> pl.Expr:
        clock = (
            cells.str.extract(_TIME, 1)
            .str.replace(" ", "")
            .str.replace("^([0-9]+:[0-9]+)([AaPp]|$)", "${1}:00${2}")
        )
        time = pl.coalesce(
            clock.str.to_time(format, strict=False) for format in ("%H:%M:%S%.f", "%I:%M:%S%p")
        )
        date = _date(order)(cells.str.replace(_TIME, ""))
        return date + "T" + time.dt.to_string("%H:%M:%S%.f") + cells.str.extract(_TIME, 2).fill_null("")

    return lexical


TEXT = Spelling("string", lambda cells: cells.replace(r"\N", None))
_INTEGER = Spelling("integer", _matching(f"[+-]?{_WHOLE}"))
_DOUBLE = Spelling("double", _double)

# No spelling: a column that only this fits is refused.
_SHORT_YEAR = Spelling("date", _matching(r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}"))
_SPELLINGS = (
    _INTEGER,
    _DOUBLE,
    Spelling("boolean", lambda cells: _matching("true|false")(cells.str.to_lowercase())),
    Spelling("integer", _number("", ",")),
    Spelling("integer", _number("", ".")),
    Spelling("double", _number(".", ",")),
    Spelling("double", _number(",", ".")),
    *(Spelling("date", _date(order)) for order in ("%d/%m", "%m/%d")),
    *(Spelling("dateTime", _date_time(order)) for order in ("%d/%m", "%m/%d")),
    _SHORT_YEAR,
)


def spellings(table: Table, columns: Sequence[str]) -> dict[str, Spelling]:
    """How each of these columns is read. For a text file this takes a pass over it."""
    if table.layout is None:
        return {column: _native(table.sample.schema[column], column, table.name) for column in columns}
    # Where cells are separated by semicolons, 1.234 may be over a thousand.
    judges = {column: _Judge(points_group=table.layout.separator == ";") for column in columns}
    for rows in table.good_rows() if columns else ():
        for column, judge in judges.items():
            judge.see(rows.select(line=LINE, cell=rows[column]))
    return {column: judge.verdict(column, table.name) for column, judge in judges.items()}


class _Judge:
    """Narrows down the spellings that fit every cell of a column."""

    def __init__(self, *, points_group: bool) -> None:
        self._points_group = points_group
        self._fitting = list(_SPELLINGS)
        self._example: tuple[int, str] | None = None
        self._spoiler: tuple[int, str] | None = None
        self._greatest = 0.0
        # For two spellings, the first line and cell that they read differently.
        self._disputes: dict[tuple[Spelling, Spelling], tuple[int, str]] = {}

    def see(self, cells: pl.DataFrame) -> None:
        cell = pl.col("cell")
        if not self._fitting:
            return
        cells = cells.unique("cell", keep="first", maintain_order=True).filter(
            ~cell.str.to_lowercase().is_in(MISSING)
        )
        if cells.is_empty():
            return
        self._example = self._example or cells.row(0)
        greatest = cells.select(cell.cast(pl.Float64, strict=False).abs().max()).item()
        self._greatest = max(self._greatest, greatest or 0)
        # Plain numbers are the common case, and they need only one test.
        if cells.select(_INTEGER.lexical(cell).is_not_null().all()).item():
            self._fitting = [each for each in self._fitting if each.datatype in ("integer", "double")]
            return
        readings = {}
        for spelling in self._fitting:
            if cells.head(1).select(spelling.lexical(cell)).item() is not None:
                reading = cells.select(spelling.lexical(cell)).to_series()
                if not reading.has_nulls():
                    readings[spelling] = reading
        if not readings:
            self._note_spoiler(cells)
        self._fitting = list(readings)
        for pair in combinations(readings, 2):
            differing = cells.filter(readings[pair[0]] != readings[pair[1]])
            if len(differing):
                self._disputes.setdefault(pair, differing.row(0))

    def _note_spoiler(self, cells: pl.DataFrame) -> None:
        """Find the cell that makes text of a column of numbers. Codes such as 01234 are rightly text."""
        words = cells.filter(pl.col("cell").cast(pl.Float64, strict=False).is_null())
        if 0 < len(words) < len(cells) / 2:
            self._spoiler = words.row(0)

    def verdict(self, column: str, name: str) -> Spelling:
        if self._spoiler:
            line, cell = self._spoiler
            warn(f"{name}, line {line}: {cell!r} is not a number, so the column {column!r} is read as text.")
        if not self._fitting or self._example is None:
            return TEXT
        best, *others = self._fitting
        if (
            best in (_INTEGER, _DOUBLE)
            and is_date_name(column)
            and _FIRST_SERIAL <= self._greatest < _LAST_SERIAL
        ):
            line, cell = self._example
            raise KgxError(
                f"{name}, line {line}: {cell!r} in the column {column!r} may be a spreadsheet's number for a date. "
                "Write dates as 2024-12-31, or rename the column if it holds none."
            )
        if best is _DOUBLE and not self._points_group:
            return best
        disputes = [self._disputes[best, other] for other in others if (best, other) in self._disputes]
        if disputes or best is _SHORT_YEAR:
            line, cell = disputes[0] if disputes else self._example
            remedy = (
                "Write dates as 2024-12-31."
                if best.datatype.startswith("date")
                else "Write numbers without a mark between thousands, and separate cells by commas or tabs."
            )
            raise KgxError(
                f"{name}, line {line}: {cell!r} in the column {column!r} has two readings. {remedy}"
            )
        return best


def _native(dtype: pl.DataType, column: str, name: str) -> Spelling:
    """The spelling of a column that has a type already."""
    if dtype.is_float():
        return Spelling(
            "double", lambda cells: cells.fill_nan(None).cast(pl.String).str.replace("inf", "INF")
        )
    if isinstance(dtype, pl.Datetime):
        format = "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else "")
        return Spelling("dateTime", lambda cells: cells.dt.to_string(format))
    if dtype in (pl.Duration, pl.Time):
        return Spelling(
            "duration" if dtype == pl.Duration else "time", lambda cells: cells.dt.to_string("iso")
        )
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise KgxError(f"{name}: the column {column!r} holds {dtype}, not single values. Drop or flatten it.")
    kinds = {
        "integer": dtype.is_integer(),
        "decimal": dtype.is_decimal(),
        "boolean": dtype == pl.Boolean,
        "date": dtype == pl.Date,
    }
    return Spelling(
        next((kind for kind, fits in kinds.items() if fits), "string"), lambda cells: cells.cast(pl.String)
    )


def keys(cells: pl.Series, name: str) -> pl.Series:
    """A column as keys. pandas turns whole numbers into floats when one is missing."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        if (cells.cast(pl.Int64, strict=False) == cells).sum() == cells.count():
            cells = cells.cast(pl.Int64)
    text = _native(cells.dtype, cells.name, name).lexical(pl.first())
    return cells.to_frame().select(text).to_series().replace(["", r"\N"], None)


def warn_of_twins(table: Table, columns: Sequence[str]) -> None:
    """Name two values that differ only in how they were typed. Among many names, such pairs are usual."""
    values = pl.concat([keys(table.sample[column], table.name) for column in columns])
    values = values.drop_nulls().unique(maintain_order=True)
    if len(values) > _FEW_VALUES:
        return
    folded = values.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    if (repeated := folded.is_duplicated()).any():
        first, second = values.filter(folded == folded.filter(repeated)[0])[:2]
        warn(
            f"{table.name} has both {first!r} and {second!r}, which stay apart. Spell them alike if they are one."
        )
