"""Conversions between `Graph` and the graphs and tables of other libraries."""

from kgx.core.errors import UsageError
from kgx.core.graph import Graph


def as_graph(graph: object) -> Graph:
    if isinstance(graph, Graph):
        return graph
    raise UsageError(f"Expected a graph, as from db.graph() or kgx.read_graph(), got {type(graph).__name__}.")
