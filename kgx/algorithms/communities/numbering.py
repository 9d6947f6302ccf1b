"""Numbers communities by falling size, or so that they keep the numbers of an earlier run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kgx.algorithms.views import Integers
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.properties import taken
from kgx.core.results import Communities


@dataclass(frozen=True)
class Earlier:
    """Communities to carry on from.

    Attributes:
        start: The node property that holds earlier communities. They keep their numbers, and the search
            starts from them where the method allows.
    """

    start: str | None = None

    def memberships(self, graph: Graph) -> pl.DataFrame:
        """A row of `node` and `earlier` for each membership."""
        if self.start is None:
            return pl.DataFrame(schema={"node": pl.Int64, "earlier": pl.Int64})
        name = graph.term_name(self.start, graph.node_properties, "node property")
        table = memberships(graph.node_properties[name])
        numbers = table["group"].cast(pl.Int64, strict=False)
        if numbers.null_count() or (table["group"].dtype.is_float() and (numbers != table["group"]).any()):
            raise KgxError(f"{name!r} must hold community numbers to start from, but holds other values.")
        return table.select("node", earlier=numbers)

    def partition(self, graph: Graph) -> Integers:
        """Each node's earlier community, counted from 0 without gaps; -1 for a node that had none."""
        first = self.memberships(graph).unique("node", keep="first")
        groups = np.full(graph.node_count, -1, np.int32)
        groups[first["node"].to_numpy()] = np.unique(first["earlier"].to_numpy(), return_inverse=True)[1]
        return groups

    def completed_partition(self, graph: Graph) -> Integers:
        """The same, with each node that had no community in one of its own."""
        groups = self.partition(graph)
        new = groups < 0
        groups[new] = groups.max(initial=-1) + 1 + np.arange(new.sum())
        return groups


def memberships(column: pl.Series) -> pl.DataFrame:
    """A row of `node` and `group` for each value in a column of groups or of lists of groups."""
    table = pl.DataFrame({"node": np.arange(len(column)), "group": column})
    return (table.explode("group") if column.dtype.is_nested() else table).drop_nulls()


def partition_result(
    graph: Graph, groups: Integers, earlier: Earlier, summary: Mapping[str, Any] | None = None
) -> Communities:
    """The result for one group per node, where a negative group means none."""
    nodes = np.flatnonzero(groups >= 0)
    numbers, figures = _numbered(graph, nodes, groups[nodes], earlier)
    column = taken(pl.Series(numbers), np.maximum(groups.astype(np.int64), -1))
    return Communities(graph, column, summary=figures | dict(summary or {}))


def cover_result(
    graph: Graph,
    nodes: Integers,
    groups: Integers,
    earlier: Earlier,
    summary: Mapping[str, Any] | None = None,
) -> Communities:
    """The result for overlapping groups, given as a node and a group for each membership."""
    numbers, figures = _numbered(graph, nodes, groups, earlier)
    # One sort of packed values orders the memberships by node, and each node's by number.
    order = np.argsort(numbers)
    packed = np.argsort(order)[groups]
    packed |= nodes.astype(np.int64) << 32
    packed.sort()
    members = pl.DataFrame({"node": packed >> 32, "community": numbers[order][packed & 2**32 - 1]})
    lists = members.set_sorted("node").group_by("node", maintain_order=True).agg("community")["community"]
    counts = np.bincount(nodes, minlength=graph.node_count)
    column = taken(lists, np.where(counts > 0, np.cumsum(counts > 0) - 1, -1))
    figures["in_several"] = int((counts > 1).sum())
    return Communities(graph, column, summary=figures | dict(summary or {}))


def _numbered(
    graph: Graph, nodes: Integers, groups: Integers, earlier: Earlier
) -> tuple[Integers, dict[str, Any]]:
    """The number of each group, and figures for the summary."""
    sizes = np.bincount(groups)
    smallest = np.full(len(sizes), graph.node_count, nodes.dtype)
    np.minimum.at(smallest, groups, nodes)
    used = np.flatnonzero(sizes)
    order = used[np.lexsort((smallest[used], -sizes[used]))]

    numbers, kept = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), bool)
    before = earlier.memberships(graph)
    first_free = 0
    if len(before):
        heirs = _heirs(pl.DataFrame({"node": nodes.astype(np.int64), "group": groups}), before)
        numbers[heirs["group"].to_numpy()], kept[heirs["group"].to_numpy()] = heirs["earlier"], True
        # A number that has fallen out of use is not given to an unrelated community.
        first_free = before["earlier"].to_numpy().max() + 1
    new = order[~kept[order]]
    numbers[new] = first_free + np.arange(len(new))

    figures = {"communities": len(used), "largest": int(sizes.max(initial=0))}
    if left_out := graph.node_count - int(np.count_nonzero(np.bincount(nodes))):
        figures["in_none"] = left_out
    return numbers, figures


def _heirs(now: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """Match groups with earlier numbers, one to one, those with the most nodes in common first."""
    sized = now.with_columns(size=pl.len().over("group"))
    shared = sized.join(before, on="node").group_by("group", "earlier", "size").len()
    left = shared.sort("len", "size", "earlier", "group", descending=[True, False, False, False])
    matched = [left.clear()]
    while len(left):
        best = left.filter(pl.col("group").is_first_distinct(), pl.col("earlier").is_first_distinct())
        matched.append(best)
        for side in ("group", "earlier"):
            left = left.join(best, on=side, how="anti", maintain_order="left")
    return pl.concat(matched)
