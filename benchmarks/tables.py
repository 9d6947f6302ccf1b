"""Keeps each job's table in the docs, between `<!-- figures: TOPIC.JOB -->` and `<!-- end -->`."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

Cells = dict[str, str]


def markdown(rows: list[Cells]) -> str:
    """A table with every column that some row fills."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in names if any(row.get(name) for row in rows)]
    lines = [columns, *([row.get(name, "") for name in columns] for row in rows)]
    header, *body = (f"| {' | '.join(line)} |\n" for line in lines)
    return "".join([header, "|---" * len(columns) + "|\n", *body]) if rows else ""


def _block(job: str) -> tuple[Path, re.Match[str]] | None:
    pattern = re.compile(rf"<!-- figures: {re.escape(job)} -->\n(.*?)<!-- end -->", re.DOTALL)
    found = ((page, pattern.search(page.read_text())) for page in sorted(DOCS.glob("*.md")))
    return next(((page, match) for page, match in found if match), None)


def has_table(job: str) -> bool:
    return _block(job) is not None


def published(job: str) -> list[Cells]:
    _, match = _block(job)
    lines = [[cell.strip() for cell in line[1:-1].split("|")] for line in match[1].splitlines()]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]


def publish(job: str, rows: list[Cells]) -> None:
    page, match = _block(job)
    page.write_text(match.string[: match.start(1)] + markdown(rows) + match.string[match.end(1) :])


def updated(rows: list[Cells], new: Cells) -> list[Cells]:
    """`rows` with `new` in place of the one that has its first cell and its peer, else at the end."""

    def name(row: Cells) -> tuple[str, str]:
        return next(iter(row.values())), row.get("Peer", "")

    return list(({name(row): row for row in rows} | {name(new): new}).values())
