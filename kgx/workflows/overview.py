"""What enrich ends with: the top nodes of each kind, the largest communities, and Cypher to try."""

import json
import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from kgx.core.graph import Graph
from kgx.core.results import Column, Communities, Model, NodeValues, Result, Summary
from kgx.database.connection import Connection
from kgx.database.projection.identity import unique_properties
from kgx.database.quoting import quote
from kgx.database.results.records import read_runs

_KINDS, _PER_KIND, _COMMUNITIES = 8, 5, 5


def overview(db: Connection, graph: Graph, results: Mapping[str, Result], figures: dict[str, Any]) -> Summary:
    """`results` holds PageRank, communities, spread and the models, in this order, by property."""
    (rank_name, ranks), (_, communities), (_, spread), *models = results.items()
    assert (
        isinstance(ranks, NodeValues)
        and isinstance(spread, NodeValues)
        and isinstance(communities, Communities)
    )
    columns = {"pagerank": ranks, "community": communities, "spread": spread}
    top = top_of_each_kind(graph, {name: result.values.to_series() for name, result in columns.items()})
    counts = f"{graph.node_count:,} nodes and {graph.relationship_count:,} relationships"
    sections: dict[str, str | pl.DataFrame] = {
        "Top nodes of each kind, by PageRank": top.group_by("kind", maintain_order=True).agg(names="name"),
        f"Largest of {communities.summary['communities']:,} communities": communities.overview().head(
            _COMMUNITIES
        ),
        "Written": "\n".join(
            [f"{', '.join(results)}, from {counts}, in {figures['seconds']:.0f} s"]
            + [_score_line(name, model) for name, model in models if isinstance(model, Model)]
            + [f"report: {figures['report']}"]
        ),
    }
    examples = _examples(db, graph, top, rank_name, models[0][0] if models else None)
    sections["Cypher to try"] = "\n\n".join(f"// {purpose}\n{text};" for purpose, text in examples.items())
    if db.server:
        flag = " --demo" * (db.server.home.name == "demo")
        sections["Where to try it"] = (
            f"Neo4j Browser: {db.server.browser_url}\n"
            f"The user is neo4j, and `kgx db env{flag}` prints the password.\n"
            f"Or here: kgx query{flag} top; kgx query{flag} --list"
        )
    return Summary(figures | {"cypher": [*examples.values()]}, top.drop("row"), sections=sections)


def top_of_each_kind(graph: Graph, columns: Mapping[str, Column]) -> pl.DataFrame:
    """The best nodes of the kinds that hold most of the `pagerank`, which is one of the columns."""
    nodes = pl.DataFrame({"kind": graph.kinds, **columns}).with_row_index("row")
    kinds = nodes.drop_nulls("kind").group_by("kind").agg(total=pl.col("pagerank").sum())
    best = (
        nodes.join(kinds.sort("total", "kind", descending=[True, False]).head(_KINDS), on="kind")
        .sort("total", "kind", "pagerank", "row", descending=[True, False, True, False])
        .filter(pl.int_range(pl.len()).over("kind") < _PER_KIND)
    )
    return graph.node_table(best["row"].to_numpy()).hstack(best.drop("total"))


def _score_line(name: str, model: Model) -> str:
    if not model.metrics:
        return f"{name}: {model.run.name}, without a held-out score"
    metric, score = next(iter(model.metrics.items()))
    baseline = (model.summary.get("baseline") or {}).get(metric)
    beside = "" if baseline is None else f", against {baseline:.3f} for a trivial guess"
    return f"{name}: {model.run.name}, held-out {metric} {score:.3f}{beside}"


def _for_comment(text: str) -> str:
    r"""Text that cannot end its comment. Cypher decodes an escape such as `\u000A` even there."""
    return " ".join(text.replace("\\", " ").split())


def _written(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) else quote(name)


def _examples(
    db: Connection, graph: Graph, top: pl.DataFrame, rank: str, embedding: str | None
) -> dict[str, str]:
    node = graph.nodes.row(top["row"][0], named=True)
    titled = "label, n.name, n.title" if graph.nodes["title"].count() else ""
    name = f"coalesce(n.{titled}, n.uri)" if titled else "n.uri" if "Resource" in node["labels"] else "n"
    label = f":{_written(top['kind'][0])}" if top["kind"][0] in node["labels"] else ""
    rank = _written(rank)
    examples = {
        "The most central nodes": f"MATCH (n{label}) WHERE n.{rank} IS NOT NULL\n"
        f"RETURN {name} AS name, n.{rank} AS {rank} ORDER BY {rank} DESC LIMIT 10"
    }
    indexes = [each for run in read_runs(db) if run.property == embedding for each in run.node_indexes]
    if embedding and indexes and node.get("id") is not None:
        index = next((each for each in indexes if each.endswith(tuple(node["labels"]))), indexes[0])
        examples[f"The nodes nearest to {_for_comment(top['name'][0])}"] = (
            f"{_match_one(db, node)}\n"
            f"CALL db.index.vector.queryNodes({_literal(index)}, 100, start.{_written(embedding)})\n"
            f"YIELD node AS n, score WHERE n <> start{f' AND n{label}' * bool(label)}\n"
            f"RETURN {name} AS name, score ORDER BY score DESC LIMIT 10"
        )
    return examples


def _match_one(db: Connection, node: Mapping[str, Any]) -> str:
    """A MATCH that binds `start` to a node by what identifies it."""
    keys = [("Resource", ["uri"]), *unique_properties(db)]
    (stored,) = db.fetch("MATCH (n) WHERE id(n) = $id RETURN n", id=node["id"])[0]
    for label, properties in keys:
        if label in stored.labels and all(isinstance(stored.get(name), str | int) for name in properties):
            values = ", ".join(f"{_written(name)}: {_literal(stored[name])}" for name in properties)
            return f"MATCH (start:{_written(label)} {{{values}}})"
    return f"MATCH (start) WHERE elementId(start) = {_literal(stored.element_id)}"


def _literal(value: str | int) -> str:
    return json.dumps(value, ensure_ascii=False)
