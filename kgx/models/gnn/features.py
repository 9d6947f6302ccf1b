"""Chooses the features of a graph's nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import polars as pl

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.names import NAME_PROPERTIES
from kgx.core.options import Flag
from kgx.models.gnn import columns
from kgx.models.gnn.encoding import Encoding, Source

Structure = Literal[
    "degree",
    "clustering",
    "pagerank",
    "cycles",
    "types",
    "labels",
    "neighbours",
    "identity",
    "constant",
    "none",
]

_IDENTIFIER = re.compile(r"(?i:id|key|uri|iri|url|uuid)|.*(?:_(?i:id)|[a-z]I[dD])")
# Whole numbers with so few values may be codes, so they are categories too.
_MOST_CODES, _MOST_ZEROS = 16, 0.8
_NUMERIC_SHARE = 0.95
_FEWEST_WORDS = 3


@dataclass(frozen=True)
class Features:
    """What a model knows about each node.

    Attributes:
        features: A node property to use: numbers, dates, categories, lists, text or vectors. The default is all
            but identifiers, what kgx wrote, and what gives the target away.
        exclude_features: A node property to leave out.
        structure: What to use from the graph itself. `types` are those of a node's relationships, `neighbours` are
            their other ends, and `identity` learns a vector for each node. The default is `labels` and, if the
            properties are few, `types`, `degree` and `neighbours`.
    """

    features: Annotated[Sequence[str], Flag("--feature")] = ()
    exclude_features: Annotated[Sequence[str], Flag("--exclude-feature")] = ()
    structure: Sequence[Structure] = ()


@dataclass(frozen=True)
class Barred:
    """What the target keeps out of the features.

    Attributes:
        target: Properties that are the target. Naming one as a feature is an error.
        properties: Properties that seem to give it away. Naming one overrules that.
        structure: Kinds of structure that would give it away or that the task cannot use.
    """

    target: Sequence[str] = ()
    properties: Sequence[str] = ()
    labels: Sequence[str] = ()
    structure: Sequence[str] = ()


def candidates(graph: Graph, chosen: Features) -> list[str]:
    """The properties that may become features. One with several values is read as its list."""
    properties = graph.node_properties

    def named(texts: Sequence[str]) -> list[str]:
        return [graph.term_name(text, properties, "node property") for text in texts]

    left_out = set(named(chosen.exclude_features))
    names = named(chosen.features) or [
        name
        for name in properties
        if name not in graph.written and name != graph.selection.key and not _IDENTIFIER.fullmatch(name)
    ]
    names = [name for name in names if not {name, name.removesuffix("_all")} & left_out]
    return list(dict.fromkeys(_with_all_values(graph, name) for name in names))


def _with_all_values(graph: Graph, name: str) -> str:
    """A property's list of values; but of numbers, the one value, since such a list is no vector."""
    single, properties = name.removesuffix("_all"), graph.node_properties
    if single not in properties or f"{single}_all" not in properties:
        return name
    return f"{single}_all" if properties[single].dtype == pl.String else single


def fit_encoding(graph: Graph, chosen: Features, barred: Barred = Barred(), *, enough: int = 1) -> Encoding:
    """Fit the chosen features. Structure fills in unless properties other than names give `enough` features."""
    names = candidates(graph, chosen)
    if chosen.features and (wrong := [name for name in names if name in barred.target]):
        raise UsageError(f"{wrong[0]!r} holds the target or its split, so it cannot be a feature.")
    if wrong := [name for name in chosen.structure if name in barred.structure]:
        raise UsageError(
            f"--structure {wrong[0]} would give this target away, or cannot serve it. Leave it out."
        )
    if not chosen.features:
        names = [name for name in names if name not in (*barred.target, *barred.properties)]
    encoding = Encoding.fit(
        graph, (source for name in names for source in _sources(graph.node_properties[name]))
    )
    if chosen.features and not encoding.width:
        raise KgxError(f"{names[0]!r} is no use as a feature: its values are all the same or all different.")

    telling = encoding.table.filter(~pl.col("source").str.strip_suffix("_all").is_in(NAME_PROPERTIES))
    default = ["labels"] + ["types", "degree", "neighbours"] * (len(telling) < enough)
    kinds: Sequence[str] = chosen.structure or [name for name in default if name not in barred.structure]
    structure = [_structure_source(name) for name in dict.fromkeys(kinds) if name != "none"]
    encoding = encoding.joined(Encoding.fit(graph, structure, barred.labels))
    return encoding if encoding.width else Encoding.fit(graph, [Source("constant")])


def _structure_source(name: str) -> Source:
    if name in ("labels", "types", "neighbours", "identity", "constant"):
        return Source(name)  # type: ignore[arg-type]
    return Source("measure", name)


def _sources(column: pl.Series) -> list[Source]:
    """The ways to read a property."""
    name, present = column.name, column.drop_nulls()
    if present.is_empty() or column.dtype in (pl.Binary, pl.Object, pl.Struct):
        return []
    if columns.vector_length(column):
        return [Source("vector", name)]
    if isinstance(column.dtype, pl.List) and column.dtype.inner.is_float() and present.list.len().max() != 1:
        raise KgxError(
            f"The vectors in {name!r} differ in length. Select nodes whose vectors come from one model, "
            f"or give --exclude-feature {name}."
        )
    values = columns.numbers(present)
    if np.isfinite(values).mean() >= _NUMERIC_SHARE:
        is_code = (
            column.dtype.is_integer()
            and 2 < present.n_unique() <= _MOST_CODES
            and np.mean(values == 0) < _MOST_ZEROS
        )
        is_flag = column.dtype == pl.Boolean and column.has_nulls()
        return [Source("number", name)] * (not is_flag) + [Source("category", name)] * bool(
            is_code or is_flag
        )
    if columns.is_sparse_rows(present):
        return [Source("sparse", name)]
    texts = columns.tokens(present)["token"]
    is_varied = texts.n_unique() > len(texts) / 2 and not texts.str.contains(r"^\w+://\S+$").all()
    is_text = is_varied or texts.str.count_matches(" ", literal=True).sum() >= _FEWEST_WORDS * len(texts)
    return [Source("text" if is_text else "category", name)]
