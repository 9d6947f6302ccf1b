"""Shows the findings, and the decisions made on them."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl

from kgx.core.names import folded
from kgx.core.options import Flag, Probability, with_options
from kgx.core.results import Summary
from kgx.curation.records import Kind, as_table
from kgx.database.connection import Connection

_LONGEST_REASON = 160
_SHOWN = (
    ".id, .kind, .head, .relation, .tail, .head_name, .tail_name, .score, .reasons, .model, .problem, .status, "
    ".decided_by, decided_at: toString(f.decided_at)"
)
_HISTORY = [
    "head",
    "relation",
    "tail",
    "head_name",
    "tail_name",
    "kind",
    "finding",
    "status",
    "by",
    "at",
    "model",
]


@dataclass(frozen=True)
class Filter:
    """Which findings.

    Attributes:
        status: Only findings with this status.
        kinds: Only findings of this kind.
        relations: Only findings about this relation.
        about: Only findings whose head or tail has this in its name, or has this key.
        min_score: Only findings with at least this score.
    """

    status: Literal["open", "accepted", "rejected", "all"] = "open"
    kinds: Annotated[Sequence[Kind], Flag("--kind")] = ()
    relations: Annotated[Sequence[str], Flag("--relation")] = ()
    about: str | None = None
    min_score: Probability = 0.0


@with_options
def list(db: Connection, *, filter: Filter = Filter(), history: bool = False) -> Summary:
    """List the findings, likeliest first.

    With --out FILE.csv, set `status` to accept or reject in a spreadsheet, and give the file to `apply`.

    Args:
        history: List every decision instead, undone ones too, with who made it, when and from which model.
    """
    if history:
        values = ", ".join(f"toStringOrNull(d.{name})" for name in _HISTORY)
        rows = db.fetch(f"MATCH (d:KgxDecision) RETURN {values} ORDER BY d.at DESC, d.number DESC")
        table = pl.DataFrame([tuple(row) for row in rows], dict.fromkeys(_HISTORY, pl.String), orient="row")
        shown = table.drop("head", "tail").select("finding", pl.exclude("finding"))
        return Summary(
            {"decisions": len(table)}, table, sections={"": shown if rows else "Nothing has been decided."}
        )
    table = as_table(read_findings(db, filter))
    nothing = (
        "No finding fits. Search with `kgx curate suggest`, `suspects` or `duplicates`, or try --status all."
    )
    more = [name for name in ("decided_by", "problem") if table[name].count()]
    shown = readable(table, *["status"] * (filter.status == "all"), *more)
    return Summary({"findings": len(table)}, table, sections={"": shown if len(table) else nothing})


def read_findings(db: Connection, wanted: Filter, *, evidence: bool = False) -> builtins.list[dict[str, Any]]:
    records = db.fetch(
        "MATCH (f:KgxFinding) WHERE (f.listed OR f.applied <> 'open') AND $status IN ['all', f.applied] "
        "AND (size($kinds) = 0 OR f.kind IN $kinds) AND f.score >= $least "
        "AND (size($relations) = 0 OR toLower(f.relation) IN $relations) "
        f"RETURN f {{{_SHOWN}{', .evidence, .note' * evidence}}} ORDER BY f.score DESC, f.id",
        status=wanted.status,
        kinds=wanted.kinds,
        relations=[name.lower() for name in wanted.relations],
        least=wanted.min_score,
    )
    findings = [record[0] for record in records]
    if not wanted.about:
        return findings
    names = folded(
        pl.Series([wanted.about, *(f"{each['head_name']}\0{each['tail_name']}" for each in findings)])
    )
    has_name = names[1:].str.contains(names[0], literal=True)
    return [
        each
        for each, named in zip(findings, has_name, strict=True)
        if named or wanted.about in (each["head"], each["tail"])
    ]


def readable(table: pl.DataFrame, *more: str) -> pl.DataFrame:
    """Findings for a terminal: names without keys, and the start of the evidence."""
    reason = pl.col("reason")
    is_long = reason.str.len_chars() > _LONGEST_REASON
    start = reason.str.head(_LONGEST_REASON).str.replace(r"\s\S*$", " …")
    return table.select(
        "id",
        pl.col("score").round(2),
        "action",
        pl.col("head_name").alias("head"),
        "relation",
        pl.col("tail_name").alias("tail"),
        *more,
        evidence=pl.when(is_long).then(start).otherwise(reason),
    )
