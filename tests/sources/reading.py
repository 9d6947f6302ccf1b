"""Helpers for the tests of readers."""

import json

import polars as pl
import pyoxigraph as ox

from kgx.sources.open import open_sources
from kgx.sources.reading import Reading
from kgx.sources.triples import TRIPLE_SCHEMA, TRIPLE_TERM, Tally


def read(items, **options):
    """All batches as one table, and the tally, which must account for every statement."""
    tally = Tally()
    sources = open_sources(items, Reading(**options))
    batches = [batch for source in sources for batch in source.batches(tally)]
    table = pl.concat([TRIPLE_SCHEMA.to_frame(), *batches], how="diagonal")
    assert len(table) == tally.read - tally.filtered - tally.rejected
    return table, tally


def triples(table):
    return sorted(table.select("subject", "predicate", "object").rows())


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="surrogateescape"))
    return path


def rejects_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def _node(text):
    return ox.BlankNode(text[2:]) if text.startswith("_:") else ox.NamedNode(text)


def _object(text, datatype, language):
    if datatype is None:
        return _node(text)
    if datatype == TRIPLE_TERM:
        return next(ox.parse(f"{text} .", ox.RdfFormat.N_TRIPLES)).triple
    if language is None:
        return ox.Literal(text, datatype=ox.NamedNode(datatype))
    assert language == language.lower()
    assert datatype.lower().endswith("langstring")
    tag, _, direction = language.partition("--")
    return ox.Literal(text, language=tag, direction=ox.BaseDirection(direction) if direction else None)


def quads(table):
    return [
        ox.Quad(_node(subject), ox.NamedNode(predicate), _object(*term), _node(graph) if graph else None)
        for subject, predicate, *term, graph in table.iter_rows()
    ]


def canonical(some_quads):
    """A set of quads that does not depend on the labels of blank nodes."""
    dataset = ox.Dataset(some_quads)
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)
