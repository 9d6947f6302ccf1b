"""Small graphs with a structure to learn, and models with random parameters."""

import numpy as np
import polars as pl
import torch

from kgx.core.graph import Graph
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.models import scorer_named

NAMES = ["transe", "transh", "transr", "rotate", "distmult", "complex", "rescal", "hole"]
QUICK = {"dim": 16, "epochs": 10, "learning_rate": 0.3}


def people(count=120):
    """Each person lives in a city, works at its firm, and has its country's nationality and language."""
    triples = [(f"city{city}", "in", f"country{city % 4}") for city in range(12)]
    for person in range(count):
        city = person % 12
        triples += [
            (f"person{person}", "lives", f"city{city}"),
            (f"person{person}", "works", f"firm{city}"),
            (f"person{person}", "nationality", f"country{city % 4}"),
            (f"person{person}", "speaks", f"language{city % 4}"),
        ]
    return triples


def labelled(triples):
    """A graph whose nodes are labelled by their keys' letters."""
    graph = Graph.from_triples(triples)
    labels = pl.col("key").str.extract("([a-z]+)").str.to_titlecase()
    nodes = graph.nodes.with_columns(labels=pl.concat_list(labels))
    return Graph.build(nodes, graph.sources, graph.targets, graph.types, graph.type_names)


def random_embedding(name, entities=30, relations=3, dim=8, norm=2):
    random = torch.Generator().manual_seed(0)
    scorer = scorer_named(name, norm)
    shape = scorer.initial_relations(2 * relations, dim, random).shape
    return Embedding(
        scorer, torch.randn(entities, dim, generator=random), torch.randn(shape, generator=random)
    )


def random_triples(count, entities=30, relations=3, seed=0):
    random = np.random.default_rng(seed)
    return np.unique(random.integers([entities, relations, entities], size=(count, 3)), axis=0).astype(
        np.int32
    )
