"""How `as_graph` takes an rdflib graph. Being in a lower layer, it finds this among the entry points."""

from kgx.core.graph import Graph
from kgx.sources.read_graph import read_graph


def from_rdflib(graph: object) -> Graph:
    converted: Graph = read_graph(graph)
    return converted
