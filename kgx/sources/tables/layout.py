"""How a text table is laid out, judged by its first lines: separator, comments, titles and header."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.progress import say
from kgx.sources.tables.cells import SPACES, clean, records, split
from kgx.sources.tables.names import MISSING, end_columns, is_header, is_known_header, is_number

SAMPLE_LINES = 1000
MAX_COLUMNS = 20_000
_MAX_TITLE_ROWS = 10
# `#tag` and `%27s` may be keys; these are comments wherever they are.
SURE_COMMENT = r"^\s*(?:[#%](?:[\s#%]|$)|```\w*$)"
MARKED = r"^\s*(?:[#%]|```)"

Row = list[str | None]


@dataclass(frozen=True)
class Layout:
    """What the first lines show.

    Attributes:
        header: The names of the columns, if the file gives them.
        first_line: Where the data begins.
        unsure: Whether the first row was taken for data without evidence.
        numeric_keys: Whether rows begin with a number, so that every line with `#` or `%` is a comment.
    """

    separator: str
    width: int
    header: Row | None
    first_line: int
    numeric_keys: bool
    unsure: bool


def find_layout(
    lines: pl.DataFrame, name: str, *, header: bool | None, expect_header: bool, spaces: bool
) -> Layout:
    """Judge a file by its first chunk of numbered lines.

    Args:
        header: Whether there is one, if that is known.
        expect_header: What to assume if nothing tells.
        spaces: Whether spaces may separate cells.
    """
    content = lines.filter(pl.col("text").str.contains(r'[^\s,;|"]'))
    body = content.filter(~pl.col("text").str.contains(SURE_COMMENT)).head(SAMPLE_LINES)
    if len(body) and (declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*', body["text"][0])):
        separator, body = declared[1], body.slice(1)
    else:
        separator = _separator(body, spaces)
    numbered = _rows(body, separator)
    unmarked = [each for each in numbered if not re.match(MARKED, each[1][0] or "")]
    numbers = sum(is_number(row[0]) for _, row in unmarked)
    # A title and a header may stand above the numbers.
    numeric_keys = numbers >= max(1, len(unmarked) - 2)
    if numeric_keys:
        numbered = unmarked
    if not numbered:
        return Layout(separator, 0, None, 1, numeric_keys, unsure=False)
    if content["text"][0].startswith("%%MatrixMarket"):
        numbered = numbered[1:] or numbered
    usual = Counter(len(row) for _, row in reversed(numbered)).most_common(1)[0][0]
    width = max(len(_trimmed(row)) for _, row in numbered if len(row) == usual)
    numbered = numbered[_title_rows(numbered, width, name) :]
    (line, first), below = numbered[0], [row for _, row in numbered[1:]]
    first = _trimmed(first)
    if len(first) == width - 1 and end_columns(first) and [row[0] for row in below[:2]] == ["1", "2"]:
        # R writes no name over its row numbers.
        first = [None, *first]
    if max(width, len(first)) > MAX_COLUMNS:
        raise too_wide(name)
    wide = max(width, len(first))
    guess = (
        header
        if header is not None
        else is_header(_padded(first, wide), [_padded(row, wide) for row in below])
    )
    if guess or (guess is None and expect_header and wide > 1):
        if below and _is_units([_padded(row, wide) for row in below]):
            line = numbered[1][0]
            say(f"{name}, line {line}: leaving out the row of units.")
        return Layout(separator, wide, _padded(first, wide), line + 1, numeric_keys, unsure=False)
    names = (
        None
        if header is False
        else _commented_header(content.filter(pl.col("line") < line), separator, width)
    )
    return Layout(separator, width, names, line, numeric_keys, unsure=guess is None and names is None)


def too_wide(name: str) -> KgxError:
    return KgxError(f"{name} has over {MAX_COLUMNS:,} columns, which is the limit. Check its format.")


def _rows(lines: pl.DataFrame, separator: str) -> list[tuple[int, Row]]:
    cells = pl.col("cells").list.head(MAX_COLUMNS + 1).list.eval(clean(pl.element()))
    return [
        (line, row) for line, row in _split_records(lines, separator).select("line", cells).rows() if any(row)
    ]


def _separator(lines: pl.DataFrame, spaces: bool) -> str:
    """The separator that cuts most lines into the same number of cells."""
    fits = {}
    for separator in "\t;,|":
        if not lines["text"].str.contains(separator, literal=True).any():
            continue
        counts = _split_records(lines.head(200), separator)["cells"].list.len().to_list()
        several = [count for count in counts if count > 1]
        # In a short table, titles may outnumber rows.
        below_titles = len(several) > 1 and len(counts) < 2 * _MAX_TITLE_ROWS and counts[-1] > 1
        if len(several) >= len(counts) / 2 or below_titles:
            # Tabs are rarely content. A row that leaves out its last cells still counts for half.
            width, even = Counter(several).most_common(1)[0]
            fits[separator] = (separator == "\t", (len(several) + even) / len(counts), width)
    if fits:
        return max(fits, key=fits.__getitem__)
    return SPACES if spaces else "\t"


def _split_records(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    return split(pl.concat(records(iter([lines]), separator)), separator)


def _trimmed(row: Row) -> Row:
    return row[: max((place + 1 for place, cell in enumerate(row) if cell), default=0)]


def _padded(row: Row, width: int) -> Row:
    return [*row, *[None] * (width - len(row))][:width]


def _title_rows(numbered: list[tuple[int, Row]], width: int, name: str) -> int:
    """How many rows at the top are titles, notes or counts."""
    rows = [row for _, row in numbered[: _MAX_TITLE_ROWS + 1]]
    filled = [sum(map(bool, row)) for row in rows]
    if width == 1 or (filled[0] > 1 and is_known_header(rows[0])):
        return 0
    full = next((place for place, count in enumerate(filled) if count == width), 0)
    known = [
        place for place, row in enumerate(rows) if filled[place] >= max(2, width - 1) and is_known_header(row)
    ]
    if known and known[0] <= full:
        return known[0]
    below = [_padded(row, width) for _, row in numbered[full + 1 :]]
    if all(count <= max(1, width / 2) for count in filled[:full]) and is_header(
        _padded(rows[full], width), below
    ):
        return full
    for place, row in enumerate(rows[:-1]):
        is_count = place == 0 and len(row) < width and all(cell and cell.isdecimal() for cell in row)
        is_comment = len(row) != width and re.match(MARKED, row[0] or "")
        if not (is_count or is_comment):
            if filled[place] > 1 or place >= full:
                return place
            say(f"{name}, line {numbered[place][0]}: taking {row[0]!r} for a title.")
    return len(rows) - 1


def _is_units(rows: list[Row]) -> bool:
    """Whether the first row has words over columns of numbers, and nothing over the others."""
    units = []
    for cell, *column in zip(*rows, strict=True):
        values = [each for each in column if each and each.lower() not in MISSING]
        if values and all(map(is_number, values)):
            units.append(cell)
        elif cell and not re.fullmatch(r"-|\(.*\)|\[.*\]|(?i:units?:?)", cell):
            return False
    return any(units) and not any(map(is_number, units))


def totals_line(lines: pl.DataFrame, layout: Layout) -> int | None:
    """The last line, if it is called a total and does add up a column, as in a spreadsheet."""
    body = lines.filter(pl.col("line") >= layout.first_line, pl.col("text").str.contains(r"\w"))
    if len(body) < 3 or not re.match(r"(?i)\W*(grand )?(totals?|sum)\b", body["text"][-1]):
        return None
    *above, (line, last) = _rows(body, layout.separator)
    for place, total in enumerate(last):
        if is_number(total):
            cells = pl.Series([total, *(_padded(row, len(last))[place] for _, row in above)], dtype=pl.String)
            for readable in (cells.str.replace_all(",", ""), cells.str.replace_many({".": "", ",": "."})):
                numbers = readable.cast(pl.Float64, strict=False)
                if numbers[0] and math.isclose(numbers[0], numbers[1:].sum(), rel_tol=1e-4):
                    return line
    return None


def _commented_header(above: pl.DataFrame, separator: str, width: int) -> Row | None:
    """Names in the comment just above the data, as SNAP and NumPy write them."""
    last = above.tail(1).with_columns(pl.col("text").str.strip_chars_start("#% \t"))
    for _, row in _rows(last, separator):
        if len(row) == width and is_known_header(row):
            return row
    return None
