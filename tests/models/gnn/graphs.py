"""Invented graphs whose classes can be learned."""

from dataclasses import replace

import numpy as np
import polars as pl

from kgx.core.graph import Graph
from kgx.core.properties import Properties

TOPICS = ["art", "law", "sea"]


def described(graph, **columns):
    """The graph with node properties, and perhaps `labels`, each given as a dictionary by key."""
    table = pl.DataFrame({name: [values.get(key) for key in graph.keys] for name, values in columns.items()})
    nodes = graph.nodes.with_columns(table["labels"]) if "labels" in table else graph.nodes
    earlier = dict(graph.node_properties)
    properties = Properties.from_table(pl.DataFrame(earlier | table.drop("labels", strict=False).to_dict()))
    return replace(graph, nodes=nodes, node_properties=properties)


def topic_of(key):
    return TOPICS[int(key[1:]) % 3]


def papers(count=150, known=120, seed=0, prefix="p"):
    """Papers that mostly cite their own topic, with a noisy `signal` of it. The first `known` have a `topic`."""
    random, keys = np.random.default_rng(seed), [f"{prefix}{number}" for number in range(count)]
    pairs = [
        (keys[number], keys[other if random.random() < 0.1 else other // 3 * 3 + number % 3])
        for number in range(count)
        for other in random.integers(count // 3 * 3, size=4)
    ]
    signals = np.eye(3)[np.arange(count) % 3] + random.normal(0, 0.6, (count, 3))
    return described(
        Graph.from_pairs(pairs, keys=keys),
        topic={key: topic_of(key) for key in keys[:known]},
        signal=dict(zip(keys, signals.tolist(), strict=True)),
    )


def films(count=120, known=90, seed=0):
    """Films whose director tells their `genre` and whose actors do not. All share one country."""
    random, keys = np.random.default_rng(seed), [f"f{number}" for number in range(count)]
    triples = [(key, "director", f"d{number % 12}") for number, key in enumerate(keys)]
    triples += [(key, "actor", f"a{other}") for key in keys for other in random.choice(40, 2, replace=False)]
    graph = Graph.from_triples(triples + [(key, "country", "c0") for key in keys])
    names = {"f": "Film", "d": "Director", "a": "Actor", "c": "Country"}
    labels = {key: [names[key[0]]] for key in graph.keys}
    return described(graph, labels=labels, genre={key: topic_of(key) for key in keys[:known]})


def share_right(predictions, keys):
    found = predictions.to_dict()
    return np.mean([found[key] == topic_of(key) for key in keys])


def with_relationship_properties(graph, **columns):
    return replace(graph, relationship_properties=Properties.from_table(pl.DataFrame(columns)))
