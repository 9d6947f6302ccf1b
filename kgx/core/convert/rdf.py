"""A graph as rdflib's. The way back needs the mapping from triples to nodes, so it is in kgx.sources."""

import re
from typing import Any
from urllib.parse import quote

from kgx.core.convert.tables import library
from kgx.core.graph import STORAGE_LABELS, Graph

BASE = "urn:kgx:"
_IRI = re.compile(
    r'(?:[a-z][a-z0-9+.-]*://|(?:urn|mailto|tag|tel|doi):)[^\x00-\x20<>"{}|^`\\]*', re.IGNORECASE
)


def to_rdflib(graph: Graph, *, base: str = BASE) -> Any:
    """An rdflib graph of the relationships, labels and node properties.

    What has no IRI gets one under `base`. A `Graph` holds no language tags or lexical forms: for those,
    export from the database.
    """
    rdflib = library("rdflib")

    def resource(text: str) -> Any:
        if text.startswith("_:"):
            return rdflib.BNode(f"b{text.encode().hex()}")
        return rdflib.URIRef(text if _IRI.fullmatch(text) else base + quote(text, safe=":"))

    def term(name: str) -> Any:
        return rdflib.URIRef(graph.iris[name]) if name in graph.iris else resource(name)

    converted = rdflib.Graph()
    nodes = [resource(key) for key in graph.keys]
    types = [term(name) for name in graph.type_names]
    for source, relation, target in zip(graph.sources, graph.types, graph.targets, strict=True):
        converted.add((nodes[source], types[relation], nodes[target]))
    classes = {label: term(label) for label in graph.label_names if label not in STORAGE_LABELS}
    for node, labels in zip(nodes, graph.nodes["labels"].to_list(), strict=True):
        for label in classes.keys() & labels:
            converted.add((node, rdflib.RDF.type, classes[label]))

    properties = {name: values for name, values in graph.node_properties.items() if name != "uri"}
    if not properties:
        properties["label"] = graph.nodes["title"]
    for name, values in properties.items():
        # title_all lists the values of title.
        single = name.removesuffix("_all")
        predicate = term(single if single in properties else name)
        for node, value in zip(nodes, values.to_list(), strict=True):
            # RDF's values have no order, so a vector stays in one piece.
            several = isinstance(value, list) and (single != name or all(isinstance(v, str) for v in value))
            for each in value if several else [value]:
                if each is not None:
                    converted.add(
                        (node, predicate, rdflib.Literal(str(each) if isinstance(each, list) else each))
                    )
    return converted
