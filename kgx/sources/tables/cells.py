"""Delimited text as rows of cells. Lines are split one by one, so a stray quote costs one row at most."""

import re
from collections.abc import Iterator
from typing import IO

import polars as pl

from kgx.core.errors import KgxError
from kgx.sources.rdf.terms import read_lines
from kgx.sources.streams import line_chunks

SPACES = " "
MAX_CELL_LINES = 1000

# Characters that may be spelt otherwise: separate accents, the parts of Korean syllables, full-width digits.
UNUSUAL = r"[\p{M}\u1100-\u11FF\uFF10-\uFF19]"

_INSIDE = r'(?:[^"]|"")*'
_QUOTED = rf'"{_INSIDE}"'


def numbered_lines(stream: IO[bytes], name: str) -> Iterator[pl.DataFrame]:
    """Chunks with the columns `line` (from 1) and `text`."""
    first = 1
    for chunk in line_chunks(stream, name):
        try:
            text = chunk.decode()
        except UnicodeDecodeError as error:
            line = first + chunk.count(b"\n", 0, error.start)
            raise KgxError(f"{name}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None
        if "\0" in text:
            raise KgxError(f"{name} is not a text file. Save it as CSV in UTF-8, or give its --format.")
        lines = read_lines(chunk).str.strip_chars_start("\ufeff").str.strip_chars_end("\r\x1a")
        yield lines.alias("text").to_frame().with_row_index("line", first)
        first += len(lines)


def split(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Add `cells`, a list of each line's cells, still in their quotes."""
    text = lines["text"]
    quoted = text.str.contains('"', literal=True).any()
    if separator == SPACES:
        if quoted or text.str.contains(r"\t|  |^ | $").any():
            return lines.with_columns(cells=text.str.extract_all(rf"{_QUOTED}(?:[ \t]|$)|[^ \t]+"))
    elif quoted:
        mark = _escaped(separator)
        cells = (text + separator).str.extract_all(rf"(?: *{_QUOTED} *|[^{mark}]*){mark}")
        return lines.with_columns(cells=cells.list.eval(pl.element().str.strip_suffix(separator)))
    return lines.with_columns(cells=text.str.split(separator))


def clean(cells: pl.Expr, *, quoted: bool = True, unusual: bool = True) -> pl.Expr:
    """Cells without their quotes and padding. An empty one is null. The flags only save time."""
    cells = cells.str.strip_chars()
    if quoted:
        inside = cells.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        cells = pl.when(cells.str.contains(f"^{_QUOTED}$")).then(inside.str.strip_chars()).otherwise(cells)
    if unusual:
        # An accent saved as a character of its own would split a node in two. IRIs are compared as written.
        cells = (
            pl.when(cells.str.contains("://", literal=True)).then(cells).otherwise(cells.str.normalize("NFC"))
        )
        is_wide_number = cells.str.contains(r"^[\uFF0B-\uFF0E]*[\uFF10-\uFF19][\uFF0C\uFF0E\uFF10-\uFF19]*$")
        cells = pl.when(is_wide_number).then(cells.str.normalize("NFKC")).otherwise(cells)
    return pl.when(cells != "").then(cells)


def is_open(separator: str) -> pl.Expr:
    """Whether a line ends within a quoted cell."""
    mark = _escaped(separator)
    return pl.col("text").str.contains(
        rf'^(?:(?: *{_QUOTED} *| *(?:[^ "{mark}][^{mark}]*)?){mark})* *"{_INSIDE}$'
    )


def records(chunks: Iterator[pl.DataFrame], separator: str) -> Iterator[pl.DataFrame]:
    """Join the lines of each quoted cell that holds line breaks."""
    held = None
    for lines in chunks:
        lines, held = _joined(lines if held is None else pl.concat([held, lines]), separator, final=False)
        yield lines
    if held is not None:
        yield _joined(held, separator, final=True)[0]


def _joined(lines: pl.DataFrame, separator: str, *, final: bool) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The records, and the last lines if a cell among them may go on in the next chunk."""
    if separator == SPACES or not lines["text"].str.contains('"', literal=True).any():
        return lines, None
    open_rows = lines.select(is_open(separator).arg_true()).to_series()
    if open_rows.is_empty():
        return lines, None
    mark = _escaped(separator)
    cell = rf'(?: *"(?:[^"]++|"")*+" *|(?! *")[^{mark}\n]*+)'
    whole = re.compile(rf"{cell}(?:{mark}{cell})*+")
    texts: list[str | None] = list(lines["text"])
    stop = len(texts)
    for row in open_rows:
        if (record := texts[row]) is None:
            continue
        following = [text or "" for text in texts[row + 1 : row + MAX_CELL_LINES]]
        # Many TSV files use no quoting, and have cells that merely begin with a quote.
        if separator == "\t" and following and 0 < record.count("\t") == following[0].count("\t"):
            continue
        quotes = record.count('"')
        for count, text in enumerate(following, 1):
            quotes += text.count('"')
            if quotes % 2 == 0:
                record = "\n".join([record, *following[:count]])
                if whole.fullmatch(record):
                    texts[row : row + count + 1] = [record, *[None] * count]
                break
        else:
            if not final and row + MAX_CELL_LINES > len(texts):
                stop = row
                break
    done = lines.with_columns(text=pl.Series(texts, dtype=pl.String)).head(stop).drop_nulls()
    return done, lines.slice(stop) if stop < len(texts) else None


def _escaped(separator: str) -> str:
    return rf"\x{ord(separator):02x}"
