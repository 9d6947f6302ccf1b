"""The data sets of the graph-network benchmarks, as graphs."""

import gzip
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import kgx
from benchmarks.harness import DATA
from kgx.core.graph import Graph, positions
from kgx.core.properties import Properties


def table(path, *names, separator="\t"):
    text = gzip.decompress((DATA / f"{path}.gz").read_bytes())
    return pl.read_csv(
        text, has_header=False, separator=separator, new_columns=names or None, infer_schema=False
    )


def with_nodes(graph, nodes):
    """The graph with a table of `key`, perhaps `labels`, and properties."""
    nodes = nodes[positions(graph.keys, nodes["key"])]
    labelled = graph.nodes.with_columns(nodes["labels"]) if "labels" in nodes else graph.nodes
    properties = Properties.from_table(nodes.drop("key", "labels", strict=False))
    return replace(graph, nodes=labelled, node_properties=properties)


def _linked(edges, nodes):
    return with_nodes(Graph.from_pairs(edges.rows(), keys=nodes["key"]), nodes)


@cache
def cora():
    nodes = table("cora/nodes.tsv", "key", "topic", "split").join(
        table("cora/features.tsv", "key", "words"), on="key"
    )
    return _linked(table("cora/edges.tsv"), nodes)


@cache
def pygod(name):
    marks = table(f"pygod/{name}/labels.tsv", "key", "outlier")
    nodes = marks.join(table(f"pygod/{name}/features.tsv", "key", "values"), on="key")
    return _linked(table(f"pygod/{name}/edges.tsv"), nodes)


@cache
def imdb_hmsg():
    def keys(kind, column="key"):
        return (kind + pl.col(column)).alias(column)

    nodes = pl.concat(
        table(f"imdb-hmsg/{kind}_features.tsv", "key", "words").with_columns(
            keys(kind), labels=[kind.title()]
        )
        for kind in ("movie", "director", "actor")
    )
    genres = table("imdb-hmsg/movie_labels.tsv", "key", "genre").with_columns(keys("movie"))
    triples = pl.concat(
        table(f"imdb-hmsg/movie_{kind}.tsv", "key", "tail").select(
            keys("movie"), pl.lit(kind), keys(kind, "tail")
        )
        for kind in ("director", "actor")
    )
    return with_nodes(
        Graph.from_triples(triples, keys=nodes["key"]), nodes.join(genres, on="key", how="left")
    )


@cache
def tu(name):
    """Graph classification: each node has its graph's number and `kind`, and its own `element`."""

    def column(part):
        return table(f"tu-{name}/{name.upper()}_{part}.txt").to_series().str.strip_chars()

    graphs = column("graph_indicator").cast(pl.Int64)
    keys = pl.Series(np.arange(1, len(graphs) + 1)).cast(pl.String)
    kinds, elements = column("graph_labels").gather(graphs - 1), "element " + column("node_labels")
    edges = table(f"tu-{name}/{name.upper()}_A.txt", separator=",").select(pl.all().str.strip_chars())
    return _linked(edges, pl.DataFrame({"key": keys, "graph": graphs, "kind": kinds, "element": elements}))


@cache
def rdf_classes(name):
    """AIFB or MUTAG without the facts that give the classes away, and the options of its published split."""
    file, target, types = {
        "aifb": ("aifb.n3.gz", "label_affiliation", ["affiliation", "employs"]),
        "mutag-rdf": ("mutag.nt.gz", "label_mutagenic", []),
    }[name]
    train, test = (DATA / name / f"{part}Set.tsv.gz" for part in ("training", "test"))
    graph = kgx.read_graph(DATA / name / file, nodes=[train, test], exclude_types=types)
    return graph, {"target": target, "test_nodes": test, "exclude_features": ["isMutagenic"] * (not types)}
