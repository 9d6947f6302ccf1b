"""Gathers what `kgx report` shows."""

import datetime
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.algorithms.flat_map import flat_map
from kgx.core.errors import UsageError
from kgx.core.files import check_writable, replacing
from kgx.core.graph import STORAGE_LABELS, Graph
from kgx.core.names import folded
from kgx.core.options import DEFAULT_SEED, Seed, with_options
from kgx.core.progress import task
from kgx.core.registry import ALGORITHMS
from kgx.core.results import Communities, NodeValues, Result, Summary
from kgx.core.selection import Selection
from kgx.curation.finding.breaches import breaches
from kgx.database.connection import Connection
from kgx.database.projection.project import project
from kgx.database.rdf.origins import read_origins
from kgx.database.rdf.schema import Census, Row
from kgx.database.results.records import RunRecord, read_runs
from kgx.report.page import Page, Part
from kgx.workflows.overview import top_of_each_kind

_LISTED = 60
_MAPPED = 1500
_DISTANCE_SAMPLES = 64


@with_options
def report(
    db: Connection | None,
    file: Path | str,
    *,
    graph: Graph | None = None,
    seed: Seed = DEFAULT_SEED,
    selection: Selection = Selection(),
) -> Summary:
    """Write one self-contained HTML page about a graph, its results and its faults.

    It shows the communities and vectors that kgx wrote last. PageRank is computed, ignoring direction.

    Args:
        file: The .html file to write.
    """
    check_report_path(Path(file))
    if graph is None:
        graph = project(db, selection=selection)
    stored = [run for run in read_runs(db) if run.finished and run.kind == "communities"] if db else []
    if stored and stored[-1].property in graph.node_properties:
        communities = Communities(graph, graph.node_properties[stored[-1].property])
    else:
        communities = ALGORITHMS["leiden"](graph.undirected, seed=seed)
    write_report(db, Path(file), graph, ALGORITHMS["pagerank"](graph.undirected), communities, seed)
    return Summary({"report": str(file)})


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so its name must end in .html, got {path}.")
    check_writable(path)


def write_report(
    db: Connection | None, path: Path, graph: Graph, ranks: NodeValues, communities: Communities, seed: int
) -> None:
    with task("Writing the report"):
        runs = [run for run in read_runs(db) if run.finished] if db else []
        properties = Census(db).node_properties() if db else []
        stats = ALGORITHMS["stats"](
            graph,
            samples=min(_DISTANCE_SAMPLES, graph.node_count) if graph.node_count > 2000 else None,
            seed=seed,
        )
        groups = communities.overview()
        sections = {
            "Central nodes": _central(graph, ranks),
            "Communities": [
                Part(note="The largest, with their best-connected members.", table=groups.head(_LISTED))
            ],
            "Embedding map": _map(db, graph, ranks, runs, seed) if db else [],
            "Model scores": _scores(runs),
            "Data quality": _quality(graph, properties),
            "Statistics": _statistics(stats),
            "Schema": _schema(graph, properties),
        }
        figures = {
            "nodes": graph.node_count,
            "relationships": graph.relationship_count,
            "kinds of node": graph.kinds.drop_nulls().n_unique(),
            "relationship types": len(graph.type_names),
            "communities": len(groups),
        }
        sources = [Path(each.source).name for each in read_origins(db)] if db else []
        subtitle = ", ".join(
            [*list(dict.fromkeys(sources))[:5], f"written by kgx on {datetime.date.today()}"]
        )
        page = Page(
            "Graph report", subtitle, figures, {name: parts for name, parts in sections.items() if parts}
        )
        with replacing(path) as new:
            new.write_text(page.html(), encoding="utf-8")


def _central(graph: Graph, ranks: NodeValues) -> list[Part]:
    top = top_of_each_kind(graph, {"pagerank": ranks.values["score"], "relationships": graph.degrees})
    return [
        Part(str(kind), table=rows.select("name", "pagerank", "relationships"))
        for (kind,), rows in top.group_by("kind", maintain_order=True)
    ]


def _map(db: Connection, graph: Graph, ranks: NodeValues, runs: Sequence[RunRecord], seed: int) -> list[Part]:
    run = next((run for run in reversed(runs) if run.kind == "vectors"), None)
    if run is None or "id" not in graph.nodes:
        return []
    # Central nodes are likelier to be drawn: their vectors are the better learned, and their names the better known.
    chances = ranks.values["score"].to_numpy() ** 2
    rows = np.argsort(np.random.default_rng(seed).exponential(size=len(chances)) / chances)[:_MAPPED]
    found = db.fetch(
        "UNWIND range(0, size($ids) - 1) AS i MATCH (n) "
        "WHERE id(n) = $ids[i] AND n[$name] IS NOT NULL RETURN i, n[$name]",
        ids=graph.nodes["id"].gather(rows).to_list(),
        name=run.property,
    )
    if len(found) < 5:
        return []
    rows = rows[[row[0] for row in found]]
    places = flat_map(np.array([row[1] for row in found], np.float32), seed)
    points = graph.node_table(rows).with_columns(
        x=places[:, 0], y=places[:, 1], kind=graph.kinds.gather(rows)
    )
    note = f"{len(rows):,} nodes by their {run.algorithm} vectors, flattened by t-SNE. Point at one for its name."
    return [Part(note=note, points=points)]


def _scores(runs: Sequence[RunRecord]) -> list[Part]:
    parts = []
    for run in runs:
        summary = json.loads(run.summary)
        if metrics := summary.get("metrics"):
            baseline = summary.get("baseline") or {}
            rows = [
                (name, float(value), baseline.get(name))
                for name, value in metrics.items()
                if isinstance(value, int | float)
            ]
            table = pl.DataFrame(
                rows, {"measure": pl.String, "model": pl.Float64, "baseline": pl.Float64}, orient="row"
            )
            note = "On held-out data, beside a trivial guess."
            parts.append(Part(f"{run.algorithm}, written as {run.property}", note, table))
    return parts


def _quality(graph: Graph, properties: Sequence[Row]) -> list[Part]:
    def examples(rows: NDArray[np.integer]) -> list[str]:
        return graph.node_table(rows[:3])["name"].to_list()

    named = pl.DataFrame({"name": folded(graph.names), "kind": graph.kinds})
    links = pl.DataFrame([graph.sources, graph.types, graph.targets])
    unclassed = graph.nodes["labels"].list.filter(~pl.element().is_in(STORAGE_LABELS)).list.len() == 0
    checks = {
        "Nodes without relationships": np.flatnonzero(graph.degrees == 0),
        "Nodes without a class": unclassed.arg_true().to_numpy(),
        "Nodes that share name and kind with another": named.is_duplicated().arg_true().to_numpy(),
        "Relationships from a node to itself": graph.sources[graph.sources == graph.targets],
        "Repeated relationships": graph.sources[links.is_duplicated().to_numpy()],
    }
    rows = [(name, len(found), examples(found)) for name, found in checks.items()]
    mixed = [str(each["name"]) for each in properties if str(each["values"]).startswith("mixed")]
    rows += [("Properties of mixed types", len(mixed), mixed[:3])] * bool(properties)
    table = pl.DataFrame(
        rows, {"check": pl.String, "count": pl.Int64, "such as": pl.List(pl.String)}, orient="row"
    )
    # The sorts take turns, since the worst of all are often alike.
    odd = breaches(graph).unique("reason", keep="first", maintain_order=True)
    odd = odd.filter(pl.int_range(pl.len()).over("breach") < _LISTED // 3)
    odd = odd.sort(pl.int_range(pl.len()).over("breach"), maintain_order=True)
    note = "They break their relation's usual domain, range or cardinality. “kgx curate suspects” lists more."
    listed = odd.select(head="head_name", relation="relation", tail="tail_name", reason="reason")
    return [
        Part("Checks", table=table, wide=True),
        *[Part("Odd triples", note, listed, wide=True)] * bool(len(odd)),
    ]


def _statistics(stats: Result) -> list[Part]:
    note = (
        "Beside two random graphs of the same size."
        + " Distances are sampled." * stats.summary["distances_sampled"]
    )
    return [
        Part(note=note, table=stats.table.with_columns(pl.col("measure").str.replace_all("_", " "))),
        Part(chart=stats.charts[0]),
    ]


def _schema(graph: Graph, properties: Sequence[Row]) -> list[Part]:
    def counted(values: pl.Series) -> pl.DataFrame:
        return values.drop_nulls().value_counts().sort("count", values.name, descending=[True, False])

    labels = graph.nodes["labels"].explode().alias("label")
    ends = pl.DataFrame(
        {
            "type": graph.triples()["relation"],
            "from": graph.kinds.gather(graph.sources),
            "to": graph.kinds.gather(graph.targets),
        }
    )
    usual = ends.group_by("type").agg(
        pl.col("from", "to").mode().min().name.prefix("mostly "), count=pl.len()
    )
    parts = [
        Part("Labels", table=counted(labels.filter(labels != "Resource"))),
        Part("Relationship types", table=usual.sort("count", "type", descending=[True, False])),
    ]
    if properties:
        parts.append(
            Part(
                "Properties in the database",
                table=pl.DataFrame(properties, infer_schema_length=None).select("name", "values", "count"),
            )
        )
    return [part for part in parts if part.table is not None and len(part.table)]
