"""Reads decisions from a table of findings that has been through a spreadsheet."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.curation.decisions import WORDS
from kgx.curation.records import Finding, Status
from kgx.sources.tables.read import read_table

_TRIPLE_COLUMNS = ("head", "relation", "tail", "head_name", "tail_name")
# What a spreadsheet makes of text that it takes for a number, a date, a truth value or a formula.
_CONVERTED = re.compile(
    r"(?i)[\W\d]*(?:(?:e|t|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[\W\d]*)?|#.*|true|false"
)


@dataclass(frozen=True)
class Row:
    status: Status
    cells: dict[str, str | None]


def read_sheet(path: Path) -> dict[str, Row]:
    """The rows that hold a decision, by id. A `decision` column wins over `status`."""
    table = read_table(path, typed=False)
    table = table.rename(lambda name: name.strip().lower().replace(" ", "_"))
    if "id" not in table.columns or not {"status", "decision"} & set(table.columns):
        raise KgxError(
            f"{path} needs the columns id and status, but has {', '.join(table.columns)}. "
            "Start from `kgx curate list --out FILE.csv`."
        )
    rows: dict[str, Row] = {}
    for cells in table.cast(pl.String).iter_rows(named=True):
        id, word = (
            (text or "").strip().lower()
            for text in (cells["id"], cells.get("decision") or cells.get("status"))
        )
        if word in ("", "open", "skip"):
            continue
        if not id:
            raise KgxError(f"{path} has a row that says {word!r} but has no id. Nothing was decided.")
        if word not in WORDS:
            raise KgxError(
                f"{path} says {word!r} for {id}. Write accept or reject, or leave it open. Nothing was decided."
            )
        if rows.setdefault(id, Row(WORDS[word], cells)).status != WORDS[word]:
            raise KgxError(
                f"{path} both accepts and rejects {id}. Keep one of its rows. Nothing was decided."
            )
    if not rows:
        raise KgxError(f"{path} holds no decision. Set the status of some rows to accept or reject.")
    return rows


def check_row(finding: Finding, row: Row, path: Path) -> None:
    """Refuse a row whose triple is not its finding's: it was corrected by hand, or one column was sorted alone."""
    for column in _TRIPLE_COLUMNS:
        cell, stored = row.cells.get(column), getattr(finding, column)
        if cell and not _CONVERTED.fullmatch(cell) and _letters(cell) != _letters(stored):
            raise KgxError(
                f"{path} gives {finding.id} the {column} {cell!r}, but that finding's is {stored!r}. "
                "A finding cannot be edited: put that back, or clear the row's status. Nothing was decided."
            )


def _letters(text: str) -> str:
    """What survives any encoding, and the quote that defuses a formula."""
    return re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFC", text)).lower()
