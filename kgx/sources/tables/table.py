"""A table that can be streamed more than once: delimited text, Parquet, or a Polars frame."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.progress import say
from kgx.sources.formats import split_name
from kgx.sources.streams import CHUNK_BYTES, joined, open_bytes, open_file
from kgx.sources.tables.cells import SPACES, UNUSUAL, clean, is_open, numbered_lines, records, split
from kgx.sources.tables.layout import (
    MARKED,
    MAX_COLUMNS,
    SAMPLE_LINES,
    SURE_COMMENT,
    Layout,
    Row,
    find_layout,
    too_wide,
    totals_line,
)
from kgx.sources.tables.names import end_columns, key_column

# The column that numbers a table's lines or rows. No header can hold its name.
LINE = "\0line"
FRAME_ROWS = 200_000
MAX_PACKED_PARQUET_BYTES = 256_000_000
_CELLS_AT_ONCE = 4_000_000

# Takes a bad row's line number, the reason and its text.
Reject = Callable[[int, str, str], None]


@dataclass(frozen=True)
class Table:
    """A table's columns, and a way to stream its rows.

    Attributes:
        named: Whether the names are the table's own. If not, they are `column_1` and so on.
        rows: Streams the rows, with LINE, and passes the malformed ones to its argument.
        layout: That of a text file, whose cells are all text. None where the columns have types.
    """

    name: str
    columns: list[str]
    named: bool
    rows: Callable[[Reject], Iterator[pl.DataFrame]]
    layout: Layout | None = None

    def good_rows(self) -> Iterator[pl.DataFrame]:
        return self.rows(lambda line, reason, text: None)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Rows from all over the first chunk."""
        empty = pl.DataFrame(schema=dict.fromkeys([LINE, *self.columns], pl.String))
        rows = next((rows for rows in self.good_rows() if len(rows)), empty)
        return rows.gather_every(max(1, len(rows) // (10 * SAMPLE_LINES)))

    @cached_property
    def content_columns(self) -> list[str]:
        """All but a first column that is empty, or that only numbers the rows, as pandas and R write it."""
        if self.columns[:1] not in (["column_1"], ["Unnamed: 0"]) or len(self.columns) < 3:
            return self.columns
        first = self.sample[self.columns[0]]
        numbers = first.cast(pl.String).cast(pl.Int64, strict=False)
        counts = self.named and not numbers.has_nulls() and numbers.is_unique().all()
        is_index = counts and (end_columns(self.columns) or key_column(self.columns) is not None)
        return self.columns[1:] if is_index or (len(first) and first.is_null().all()) else self.columns


def open_table(
    path: Path, name: str, *, header: bool | None = None, expect_header: bool = False, spaces: bool = True
) -> Table:
    """Open a Parquet or text file. The options are those of `find_layout`."""
    with open_bytes(path) as stream:
        if stream.peek().startswith(b"PAR1") or split_name(path)[1] == "parquet":
            return _parquet_table(path, stream, name)
        start = next(
            numbered_lines(stream, name), pl.DataFrame(schema={"line": pl.UInt32, "text": pl.String})
        )
    layout = find_layout(start, name, header=header, expect_header=expect_header, spaces=spaces)
    if totals := totals_line(start, layout):
        say(f"{name}, line {totals}: leaving out the row of totals.")
    columns = _column_names(layout.header or [None] * layout.width, name)
    return Table(
        name,
        columns,
        layout.header is not None,
        partial(_text_rows, path, name, layout, columns, totals),
        layout,
    )


def frame_table(frame: pl.LazyFrame, name: str) -> Table:
    def rows(reject: Reject) -> Iterator[pl.DataFrame]:
        try:
            for start in range(0, frame.select(pl.len()).collect().item(), FRAME_ROWS):
                yield frame.slice(start, FRAME_ROWS).collect().with_row_index(LINE, start + 1)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _damaged(name, error) from None

    columns = frame.collect_schema().names()
    if len(columns) > MAX_COLUMNS:
        raise too_wide(name)
    # Polars and pandas number the columns that they are given no names for.
    named = not all(column.removeprefix("column_").isdecimal() for column in columns)
    return Table(name, columns, named, rows)


def _parquet_table(path: Path, stream: io.BufferedReader, name: str) -> Table:
    with open_file(path) as file:
        compressed = not file.peek().startswith(b"PAR1")
    source: Path | bytes = path
    if compressed:
        refusal = (
            f"{name} unpacks to over {MAX_PACKED_PARQUET_BYTES // 10**6} MB, the limit for packed Parquet."
        )
        blocks = iter(partial(stream.read, CHUNK_BYTES), b"")
        source = joined(blocks, MAX_PACKED_PARQUET_BYTES, f"{refusal} Unpack it first.")
    try:
        frame = pl.scan_parquet(source, glob=False)
        return frame_table(frame.drop("^__index_level_.*$"), name)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _damaged(name, error) from None


def _damaged(name: str, error: BaseException) -> KgxError:
    reason = str(error).partition("\n")[0]
    return KgxError(f"{name} is damaged, cut off or not Parquet ({reason}). Download or copy it again.")


def _column_names(header: Row, name: str) -> list[str]:
    names = [" ".join(cell.lstrip("#").split()) if cell else "" for cell in header]
    names = [each or f"column_{place}" for place, each in enumerate(names, 1)]
    if repeated := [each for each, count in Counter(names).items() if count > 1]:
        raise KgxError(f"{name} has two columns called {repeated[0]!r}. Rename one.")
    return names


def _text_rows(
    path: Path, name: str, layout: Layout, columns: list[str], totals: int | None, reject: Reject
) -> Iterator[pl.DataFrame]:
    if not columns:
        return
    with open_bytes(path) as stream:
        # Rows may leave out their last cells, so a chunk's size does not bound that of its table.
        chunks = records(numbered_lines(stream, name), layout.separator)
        for lines in (part for chunk in chunks for part in chunk.iter_slices(_CELLS_AT_ONCE // len(columns))):
            lines = lines.filter(pl.col("line") >= layout.first_line, pl.col("line").ne_missing(totals))
            lines = split(lines, layout.separator)
            lines = _well_formed(_without_comments(lines, layout), layout, reject)
            quoted = lines["text"].str.contains('"', literal=True).any()
            unusual = lines["text"].str.contains(UNUSUAL).any()
            cells = pl.col("cells").list
            rows = lines.select(
                pl.col("line").alias(LINE),
                *(cells.get(place, null_on_oob=True).alias(column) for place, column in enumerate(columns)),
            ).with_columns(clean(pl.exclude(LINE), quoted=quoted, unusual=unusual))
            keep = pl.any_horizontal(pl.exclude(LINE).is_not_null())
            if layout.header:
                # Files that were joined repeat their header.
                same = (pl.nth(place).eq_missing(cell) for place, cell in enumerate(layout.header, 1))
                keep &= ~pl.all_horizontal(same)
            yield rows.filter(keep)


def _without_comments(lines: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    text = pl.col("text")
    marked = text.str.contains(MARKED)
    if not layout.numeric_keys:
        marked &= text.str.contains(SURE_COMMENT) | (pl.col("cells").list.len() < layout.width)
    return lines.filter(~marked)


def _well_formed(lines: pl.DataFrame, layout: Layout, reject: Reject) -> pl.DataFrame:
    cells = pl.col("cells").list
    reason = pl.lit(None, pl.String)
    if lines.select((cells.len() > layout.width).any()).item():
        extra = cells.slice(layout.width).list.join("").str.contains(r'[^\s"]')
        reason = pl.when(extra).then(pl.lit(f"The row has more than {layout.width} cells"))
    if layout.separator not in ("\t", SPACES):
        reason = pl.when(is_open(layout.separator)).then(pl.lit("A quote is not closed")).otherwise(reason)
    lines = lines.with_columns(reason=reason)
    for line, why, text in lines.drop_nulls("reason").select("line", "reason", "text").iter_rows():
        reject(line, why, text)
    return lines.filter(pl.col("reason").is_null())
