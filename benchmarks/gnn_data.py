"""The data sets of the graph-network benchmarks, as graphs."""

import gzip
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pyoxigraph
from scipy.sparse import diags_array

import kgx
from benchmarks.harness import DATA
from kgx.core.graph import Graph, positions
from kgx.core.properties import Properties
from kgx.models.gnn import columns
from kgx.models.gnn.targets import listed_nodes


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


CORA = {"target": "topic", "split": "split"}
IMDB = {"target": "genre", "train_share": 0.2}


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


def _with_words(graph, matrix):
    """The graph with these rows as its `words`."""
    entries = matrix.tocoo()
    cells = pl.DataFrame({"row": entries.row, "column": entries.col, "value": entries.data})
    rows = cells.group_by("row").agg(words=pl.format("{}:{}", "column", "value").str.join(" "))
    words = pl.Series("words", [""] * graph.node_count).scatter(rows["row"], rows["words"])
    return _with_property(graph, words)


def _with_property(graph, column):
    names = [name for name in graph.node_properties if name != column.name]
    properties = pl.DataFrame([*(graph.node_properties[name] for name in names), column])
    return replace(graph, node_properties=Properties.from_table(properties))


def words_of(graph):
    return columns.Bags.of(columns.sparse_rows(graph.node_properties["words"]), graph.node_count).matrix


@cache
def imdb_realigned():
    """Each person with the mean of their own films' words. The published files hold those rows under other ids."""
    graph = imdb_hmsg()
    credits = graph.adjacency.T.astype(bool).astype(float)
    means = diags_array(1 / np.maximum(credits.sum(axis=1), 1)) @ credits
    return _with_words(graph, (means + diags_array(graph.has_label("Movie") * 1.0)) @ words_of(graph))


def injected(graph, seed, clique_size=10, candidates=10):
    """The graph with 5% of its nodes made an `outlier`, by the recipe of Ding et al. (2019).

    Half are joined in cliques. The others get the words of the farthest of some random nodes.
    """
    random, words = np.random.default_rng(seed), words_of(graph)
    count = round(graph.node_count / 40 / clique_size) * clique_size
    members, changed = random.choice(graph.node_count, (2, count), replace=False)
    donors = np.arange(graph.node_count)
    for node in changed:
        others = random.choice(graph.node_count, candidates, replace=False)
        donors[node] = others[
            np.square(words[others].toarray() - words[[node]].toarray()).sum(axis=1).argmax()
        ]
    cliques = [pair for clique in members.reshape(-1, clique_size) for pair in combinations(clique, 2)]
    ends = np.hstack([[graph.sources, graph.targets], np.array(cliques).T])
    nodes = pl.DataFrame(
        {
            "key": graph.keys,
            "words": graph.node_properties["words"].gather(donors),
            "outlier": np.isin(np.arange(graph.node_count), [members, changed]),
        }
    )
    return with_nodes(Graph.build(graph.nodes, *ends), nodes)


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


_RDF_CLASSES = {
    "aifb": ("aifb.n3.gz", "label_affiliation", ["affiliation", "employs"]),
    "mutag-rdf": ("mutag.nt.gz", "label_mutagenic", ["isMutagenic"]),
}


def _class_files(name):
    return [DATA / name / f"{part}Set.tsv.gz" for part in ("training", "test")]


@cache
def rdf_classes(name):
    """AIFB or MUTAG as kgx reads RDF, without the facts that give the classes away; and the published split."""
    file, target, hidden = _RDF_CLASSES[name]
    train, test = _class_files(name)
    is_link = name == "aifb"
    graph = kgx.read_graph(DATA / name / file, nodes=[train, test], exclude_types=hidden * is_link)
    return graph, {"target": target, "test_nodes": test, "exclude_features": hidden * (not is_link)}


@cache
def rdf_terms(name):
    """The same as the R-GCN paper and PyG read them: every class and literal is a node, and none has features."""
    file, target, hidden = _RDF_CLASSES[name]
    text = gzip.decompress((DATA / name / file).read_bytes())
    triples = {
        (each.subject.value, each.predicate.value, str(each.object).strip("<>").removeprefix("_:"))
        for each in pyoxigraph.parse(text, pyoxigraph.RdfFormat.TURTLE, base_iri="urn:data")
        if each.predicate.value.rpartition("#")[2] not in hidden
    }
    graph, described = Graph.from_triples(triples), rdf_classes(name)[0]
    is_tested = np.isin(np.arange(described.node_count), listed_nodes(described, _class_files(name)[1]))
    classes = pl.DataFrame([described.keys, described.node_properties[target]])
    classes = classes.with_columns(part=np.where(is_tested, "test", "train"))
    nodes = graph.nodes.select("key").join(classes, on="key", how="left")
    return with_nodes(graph, nodes), {"target": target, "split": "part"}
