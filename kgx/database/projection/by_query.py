"""The relationships that a user's own query returns."""

from collections.abc import Iterable, Mapping
from typing import Any

import neo4j
import polars as pl

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.graph import DEFAULT_TYPE
from kgx.database.connection import Connection, OutOfMemoryError
from kgx.database.projection.nodes import all_nodes
from kgx.database.values import property_column

_NO_NODE = -1


def _end(name: str) -> str:
    # The look-up hides the column's type from the compiler, which would refuse one branch or the other.
    value = f"{{value: {name}}}[$kgx_key]"
    return (
        f"CASE WHEN {name} IS NULL THEN {_NO_NODE} WHEN {value} IS :: NODE THEN id({value}) "
        f"WHEN {value} IS :: STRING THEN {value} ELSE false END"
    )


def query_rows(db: Connection, query: str, parameters: Mapping[str, Any]) -> pl.DataFrame:
    """`source` and `target` as node ids, `type`, and `weight` if the query has one. A null end is -1."""
    query = query.strip().removesuffix(";")
    columns = db.transact(lambda tx: tx.run(f"EXPLAIN {query}", dict(parameters)).keys(), write=False)
    if not {"source", "target"} <= set(columns):
        raise UsageError(
            f"The query must return `source` and `target`, but returns {listing(columns)}. "
            "End it like this: RETURN a AS source, b AS target."
        )
    of_type = "coalesce(toStringOrNull(type), $kgx_type)" if "type" in columns else "$kgx_type"
    weights = ["weight", "weight IS NOT NULL"] * ("weight" in columns)
    wanted = [_end("source"), _end("target"), *weights]

    def fetch(lists: Iterable[str]) -> list[neo4j.Record]:
        text = f"CALL () {{\n{query}\n}} RETURN {of_type}, {', '.join(lists)}"
        return db.fetch(text, **parameters, kgx_type=DEFAULT_TYPE, kgx_key="value")

    try:
        groups = fetch(f"collect({each})" for each in wanted)
    except OutOfMemoryError:
        # Groups of one row are slow, but the server holds none of them.
        groups = fetch(f"[each IN [{each}] WHERE each IS NOT NULL]" for each in wanted)
    sources, targets, *rest = (
        [each for group in groups for each in group[i]] for i in range(1, len(wanted) + 1)
    )
    types = pl.DataFrame(
        [(group[0], len(group[1])) for group in groups], {"type": pl.String, "n": int}, orient="row"
    )
    ends = _as_node_ids(db, sources + targets)
    rows = types.select(
        pl.col("type").repeat_by("n").explode(), source=ends[: len(sources)], target=ends[len(sources) :]
    )
    if not rest:
        return rows
    filled = pl.Series(rest[1], dtype=pl.Boolean)
    places = pl.select(pl.when(filled).then(filled.cum_sum().cast(pl.Int64) - 1)).to_series()
    return rows.with_columns(weight=property_column(rest[0]).gather(places))


def _as_node_ids(db: Connection, ends: list[Any]) -> pl.Series:
    kinds = set(map(type, ends))
    if bool in kinds:
        # A number could be an internal id or a property, and the wrong guess would give another graph.
        raise UsageError("`source` and `target` must be nodes or their keys. Return the nodes: a AS source.")
    if str in kinds:
        ids = dict(all_nodes(db).select("key", "id").iter_rows())
        try:
            ends = [ids[end] if isinstance(end, str) else end for end in ends]
        except KeyError as error:
            raise KgxError(
                f"The query returned {error}, which is no node's key. Return the nodes: a AS source."
            ) from None
    return pl.Series(ends, dtype=pl.Int64)
