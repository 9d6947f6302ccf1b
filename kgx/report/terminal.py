"""A result as text for a person to read."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kgx.core.progress import printable
from kgx.core.results import Communities, Model, Result, Summary, Values

SHOWN_ROWS = 20
_SHOWN_ITEMS = 6
# Output that is piped has no width, and must not have its keys folded.
_UNLIMITED_WIDTH = 1000


def show(result: Result, top: int | None = None) -> None:
    """Print a result's figures, its first rows and its notes. A plain table is shown whole."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    if isinstance(result, Summary) and result.sections:
        for heading, body in result.sections.items():
            if heading:
                console.print(f"\n{printable(heading)}", style="bold")
            if isinstance(body, str):
                console.print(printable(body), soft_wrap=True)
            else:
                # A view of the result's own table is cut short, as that would be.
                _print_rows(
                    console,
                    body[: top or (SHOWN_ROWS if len(body) == len(result.table) else None)],
                    len(body),
                )
        return
    for line in _figures(result.summary):
        console.print(printable(line), soft_wrap=True)
    table, total = _shown_rows(result, top)
    if table.width:
        console.line(bool(result.summary))
        _print_rows(console, table, total)


def _print_rows(console: Console, rows: pl.DataFrame, total: int) -> None:
    console.print(_table(rows))
    if not total:
        console.print("No rows.", style="dim")
    elif total > len(rows):
        console.print(
            f"{len(rows):,} of {total:,} rows. Use --top N for more, or --out FILE for all.", style="dim"
        )


def _shown_rows(result: Result, top: int | None) -> tuple[pl.DataFrame, int]:
    if isinstance(result, Model):
        if result.predictions is None and top is None:
            return pl.DataFrame(), 0
        result = result.output
    if isinstance(result, Communities):
        overview = result.overview()
        return overview[: top or SHOWN_ROWS], len(overview)
    if isinstance(result, Values):
        return result.head(top or SHOWN_ROWS), len(result.values)
    return result.head(top), len(result.table)


def _figures(summary: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    width = max(map(len, map(str, summary)), default=0)
    for name, value in summary.items():
        label = indent + str(name).ljust(width)
        if isinstance(value, Mapping) and len(value) <= SHOWN_ROWS:
            yield label.rstrip()
            yield from _figures(value, indent + "  ")
        elif isinstance(value, Mapping) or (
            isinstance(value, list) and value and isinstance(value[0], Mapping)
        ):
            yield f"{label}  {len(value):,} entries; see --json"
        elif value is not None:
            yield f"{label}  {value:,}" if type(value) is int else f"{label}  {cell_text(value)}"


def _table(frame: pl.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, kind in frame.schema.items():
        numeric = kind.is_numeric()
        table.add_column(
            Text(printable(name)), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in frame.iter_rows():
        table.add_row(*(Text(printable(cell_text(value))) for value in row))
    return table


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        if 1e-7 < abs(value) < 1e-4:
            return f"{value:.8f}"
        return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        more = [f"... ({len(value):,})"] * (len(value) > _SHOWN_ITEMS)
        items = [*map(cell_text, value[:_SHOWN_ITEMS]), *more]
        return ("; " if any(", " in item for item in items) else ", ").join(items)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {cell_text(each)}" for name, each in value.items()) + "}"
    return "" if value is None else str(value)
