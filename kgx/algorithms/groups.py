"""Finds the groups that nodes belong to: in a property, their labels, a table or a result."""

from pathlib import Path

import polars as pl

from kgx.algorithms.communities.numbering import memberships
from kgx.core.errors import KgxError, UsageError, unknown
from kgx.core.graph import STORAGE_LABELS, Graph, positions
from kgx.core.progress import warn
from kgx.core.results import Communities

GroupSource = Path | str | Communities | pl.DataFrame


def node_groups(graph: Graph, source: GroupSource) -> pl.DataFrame:
    """A row of `node` (its row in the graph) and `group` for each membership.

    Text is a node property, the word "labels", or the path of a table. A table's first column holds keys, and
    its groups are in the column `community`, else in the first other one that is not `name`.
    """
    if isinstance(source, Communities):
        found = _from_table(graph, source.table)
    elif isinstance(source, pl.DataFrame):
        found = _from_table(graph, source)
    elif not isinstance(source, str | Path):
        raise UsageError(
            f"Groups come from a node property, a table or a result, got {type(source).__name__}."
        )
    elif str(source) in graph.node_properties:
        found = memberships(graph.node_properties[str(source)])
    elif str(source) == "labels":
        found = memberships(graph.nodes["labels"]).filter(~pl.col("group").is_in(STORAGE_LABELS))
    elif Path(source).is_file():
        from kgx.sources.tables import read_table

        found = _from_table(graph, read_table(Path(source)))
    elif Path(source).suffix:
        raise KgxError(unknown("file or node property", str(source), graph.node_properties))
    else:
        found = memberships(
            graph.node_properties[graph.term_name(str(source), graph.node_properties, "node property")]
        )
    if found.is_empty():
        where = repr(str(source)) if isinstance(source, str | Path) else "the given table"
        raise KgxError(f"No selected node has a group in {where}. Check the selection and the keys.")
    return found.unique().sort("node", "group")


def _from_table(graph: Graph, table: pl.DataFrame) -> pl.DataFrame:
    others = [name for name in table.columns[1:] if name != "name"]
    if not others:
        raise KgxError("A table of groups needs two columns: the key of a node, then its group.")
    column = table["community" if "community" in others else others[0]]
    if column.dtype == pl.String and column.str.contains(r"^\[[\d, ]*\]$").all():
        # Overlapping communities, as they are saved in a text file.
        column = column.str.json_decode(pl.List(pl.Int64))
    rows = positions(table.to_series(0).cast(pl.String), graph.keys)
    if 0 < (missing := int((rows < 0).sum())) < len(rows):
        example = table.item(int(rows.argmin()), 0)
        warn(f"{missing:,} rows of the table of groups name no selected node, such as {example!r}.")
    found = memberships(column)
    return found.with_columns(node=pl.Series(rows, dtype=pl.Int64).gather(found["node"])).filter(
        pl.col("node") >= 0
    )
