"""A loader's output as a graph, with the checks that hold for every loader."""

from types import SimpleNamespace

import polars as pl
import pyoxigraph

from kgx.sources.read_graph import read_graph
from kgx.sources.triples import TRIPLE_SCHEMA, TRIPLE_TERM, Tally


def loaded(source):
    """The `graph`, its `nodes` by name, its `links` by names and type, the `triples` and the `tally`."""
    tally = Tally()
    triples = pl.concat(source.batches(tally))
    assert triples.schema == TRIPLE_SCHEMA
    assert tally.read == len(triples) + tally.filtered + tally.rejected
    assert tally.filtered >= 0
    resources = triples.filter(pl.col("datatype").is_null())["object"]
    for text in {*triples["subject"], *triples["predicate"], *resources}:
        pyoxigraph.BlankNode(text[2:]) if text.startswith("_:") else pyoxigraph.NamedNode(text)
    for term in triples.filter(datatype=TRIPLE_TERM)["object"]:
        assert len(list(pyoxigraph.parse(f"{term} .", pyoxigraph.RdfFormat.N_TRIPLES))) == 1

    graph = read_graph(SimpleNamespace(name=source.name, batches=lambda _: [triples]))
    names = graph.nodes["title"].to_list()
    nodes = {
        name: {"labels": set(labels) - {"Resource"}} | _row(graph.node_properties, row)
        for row, (name, labels) in enumerate(zip(names, graph.nodes["labels"], strict=True))
    }
    links = {
        (names[source], graph.type_names[kind], names[target]): _row(graph.relationship_properties, row)
        for row, (source, kind, target) in enumerate(
            zip(graph.sources, graph.types, graph.targets, strict=True)
        )
    }
    return SimpleNamespace(graph=graph, nodes=nodes, links=links, triples=triples, tally=tally)


def _row(properties, row):
    values = {name: column.slice(row, 1).to_list()[0] for name, column in properties.items()}
    return {name: value for name, value in values.items() if value is not None}


def labelled(result, label):
    return {name for name, node in result.nodes.items() if label in node["labels"]}
