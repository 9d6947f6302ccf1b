"""Describes what a database holds."""

from collections import Counter, defaultdict
from typing import Any

import polars as pl

from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.name_map import read_name_map
from kgx.database.projection.identity import is_own_label
from kgx.database.rdf.change import IN_RANGE, id_ranges
from kgx.database.rdf.origins import read_origins
from kgx.database.results.records import read_runs
from kgx.sources.mapping.names import ALL

_IS_DATA = "none(label IN labels(n) WHERE label STARTS WITH 'Kgx')"
_NODES = f"{IN_RANGE} AND {_IS_DATA}"
_LINKS = f"{_NODES} MATCH (n)-[r]->(b) WHERE NOT b:KgxTriple AND NOT b:KgxReifier"
_VALUE_TYPES = """
UNWIND keys({0}) AS name
WITH name, {0} WHERE NOT name STARTS WITH 'kgx_'
RETURN name, valueType({0}[name]), count(*)
"""
_COLUMNS = {"kind": pl.String, "name": pl.String, "count": pl.Int64, "values": pl.String, "iri": pl.String}


Row = dict[str, Any]


class Census:
    """Counts what a database holds, in one range of node ids at a time."""

    def __init__(self, db: Connection) -> None:
        self._db, self._ranges = db, id_ranges(db, None)
        self.name_map = read_name_map(db)

    def nodes(self) -> int:
        return sum(self._db.fetch(f"{_NODES} RETURN count(*)", **ids)[0][0] for ids in self._ranges)

    def node_properties(self) -> list[Row]:
        return self.rows("property", f"{_NODES} {_VALUE_TYPES.format('n')}")

    def rows(self, kind: str, query: str) -> list[Row]:
        """Sum a query that returns names, types of values and counts. The commonest name comes first."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for ids in self._ranges:
            for name, value_type, count in self._db.fetch(query, **ids):
                counts[name][value_type.replace(" NOT NULL", "").lower()] += count
        iris = self.name_map.iris
        described = [
            {
                "kind": kind,
                "name": name,
                "count": types.total(),
                "values": _value_types(types),
                "iri": iris.get(name) or iris.get(name.removesuffix(ALL)),
            }
            for name, types in counts.items()
            if not is_own_label(name)
        ]
        return sorted(described, key=lambda row: (-row["count"], row["name"]))


@with_options
def schema(db: Connection) -> Summary:
    """List the labels, relationship types and properties with their IRIs and counts, the sources, and kgx's results."""
    census = Census(db)
    rows = census.rows
    parts = {
        "labels": rows("label", f"{_NODES} UNWIND labels(n) AS name RETURN name, '', count(*)"),
        "types": rows("type", f"{_LINKS} RETURN type(r), '', count(*)"),
        "properties": census.node_properties(),
        "relationship_properties": rows("relationship property", f"{_LINKS} {_VALUE_TYPES.format('r')}"),
    }
    figures = {
        "nodes": census.nodes(),
        "relationships": sum(row["count"] for row in parts["types"]),
        "language": census.name_map.language,
    }
    records = {
        "sources": [
            {"source": each.source, "graph": each.graph, "triples": each.triples, "finished": each.finished}
            for each in read_origins(db)
        ],
        "results": [
            {
                name: getattr(run, name)
                for name in ("property", "algorithm", "selection", "written", "finished")
            }
            for run in read_runs(db)
        ],
    }
    sections: dict[str, str | pl.DataFrame] = {
        "Database": f"{figures['nodes']:,} nodes, {figures['relationships']:,} relationships"
    }
    for heading, listed in (parts | records).items():
        if listed:
            table = pl.DataFrame(listed, infer_schema_length=None).drop("kind", strict=False)
            filled = [column for column in table if column.null_count() < len(column)]
            sections[heading.replace("_", " ").capitalize()] = pl.DataFrame(filled)
    table = pl.DataFrame([row for listed in parts.values() for row in listed], _COLUMNS)
    return Summary(figures | parts | records, table, sections=sections)


def _value_types(types: Counter[str]) -> str | None:
    """One type, or how often each of several occurs."""
    if len(types) == 1:
        return next(iter(types)) or None
    return "mixed: " + ", ".join(f"{name} ({count:,})" for name, count in sorted(types.items()))
