"""Conversions between `Graph` and the graphs and tables of other libraries, each imported only on need."""

from collections.abc import Callable
from typing import Any

from kgx.core.convert.networks import (
    from_igraph,
    from_networkx,
    from_py2neo,
    to_igraph,
    to_networkx,
    to_py2neo,
)
from kgx.core.convert.pyg import from_pyg, to_pyg
from kgx.core.convert.rdf import to_rdflib
from kgx.core.convert.tables import Tables, from_tables, to_pandas, to_polars
from kgx.core.errors import UsageError
from kgx.core.graph import Graph

__all__ = [
    "Tables",
    "as_graph",
    "to_igraph",
    "to_networkx",
    "to_pandas",
    "to_polars",
    "to_py2neo",
    "to_pyg",
    "to_rdflib",
]

# Converters that need a higher layer, as rdflib's does, or that others ship. Each is named after its library.
ENTRY_POINTS = "kgx.converters"

_CONVERTERS: dict[str, Callable[[Any], Graph]] = {
    "igraph": from_igraph,
    "networkx": from_networkx,
    "pandas": from_tables,
    "polars": from_tables,
    "py2neo": from_py2neo,
    "torch_geometric": from_pyg,
}


def as_graph(graph: object) -> Graph:
    """Make a `Graph` from one of igraph, NetworkX, PyG, rdflib or py2neo, or from Polars or pandas tables.

    Tables are one of relationships, or a pair of nodes and relationships as `to_polars` gives them.

    >>> import polars as pl
    >>> as_graph(pl.DataFrame({"source": ["ada"], "target": ["bo"], "weight": [2.5]})).weights
    array([2.5])
    """
    if isinstance(graph, Graph):
        return graph
    if (
        isinstance(graph, tuple)
        and len(graph) == 2
        and all({"pandas", "polars"} & {*_libraries(t)} for t in graph)
    ):
        return from_tables(graph[1], graph[0])
    for library in _libraries(graph):
        if converter := _CONVERTERS.get(library) or _installed_converter(library):
            return converter(graph)
    raise UsageError(
        f"Expected a graph, got {type(graph).__name__}. Use db.graph() or kgx.read_graph(path), or give "
        "a graph of igraph, NetworkX, PyG, rdflib or py2neo, or a Polars or pandas table."
    )


def _libraries(value: object) -> list[str]:
    return [kind.__module__.partition(".")[0] for kind in type(value).__mro__]


def _installed_converter(library: str) -> Callable[[Any], Graph] | None:
    from importlib.metadata import entry_points

    return next((entry.load() for entry in entry_points(group=ENTRY_POINTS, name=library)), None)
