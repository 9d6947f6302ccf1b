"""A graph as two tables, through which the other conversions go too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

import polars as pl

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.graph import DEFAULT_TYPE, Graph, positions
from kgx.core.names import NAME_PROPERTIES
from kgx.core.properties import Properties

# Goes before a property whose name a table or library uses for something else.
ESCAPE = "property_"
_SPELLINGS = {
    "key": ("key", "uri", "id", "node"),
    "head": ("head", "subject", "source", "src", "from", "s"),
    "relation": ("relation", "predicate", "type", "p"),
    "tail": ("tail", "object", "target", "dst", "to", "o"),
    "weight": ("weight",),
}
_NODE_COLUMNS = ("key", "labels")
_RELATIONSHIP_COLUMNS = ("head", "relation", "tail", "weight")


class Tables(NamedTuple):
    """Before their properties, `nodes` has key, labels and name; `relationships` head, relation and tail."""

    nodes: Any
    relationships: Any


def library(name: str, extra: str = "convert") -> Any:
    """Import an optional library, or say how to get it."""
    try:
        return import_module(name)
    except ImportError:
        raise KgxError(
            f"This conversion needs {name.partition('.')[0]}. In kgx's folder, run: pip install '.[{extra}]'"
        ) from None


def to_polars(graph: Graph) -> Tables:
    """The nodes and relationships, with their properties, as two Polars tables in the graph's order."""
    nodes = graph.nodes.select(_NODE_COLUMNS)
    if "name" not in graph.node_properties and graph.nodes["title"].count():
        nodes = nodes.with_columns(name=graph.nodes["title"])
    relationships = graph.triples()
    properties = dict(graph.relationship_properties)
    if graph.weights is not None:
        weights = pl.Series("weight", graph.weights)
        relationships = relationships.with_columns(weights)
        if (
            (own := properties.get("weight")) is not None
            and own.dtype.is_numeric()
            and (own == weights).all()
        ):
            del properties["weight"]
    return Tables(
        nodes.with_columns(_escaped(graph.node_properties, _NODE_COLUMNS)),
        relationships.with_columns(_escaped(properties, _RELATIONSHIP_COLUMNS)),
    )


def to_pandas(graph: Graph) -> Tables:
    """The tables of `to_polars`, for pandas. In Arrow's columns, integers survive missing values."""
    library("pandas"), library("pyarrow")
    return Tables(*(table.to_pandas(use_pyarrow_extension_array=True) for table in to_polars(graph)))


def _escaped(properties: Mapping[str, pl.Series], taken: Sequence[str]) -> list[pl.Series]:
    return [values.alias(ESCAPE + name if name in taken else name) for name, values in properties.items()]


def _properties(table: pl.DataFrame, taken: Sequence[str]) -> pl.DataFrame:
    return table.drop(taken, strict=False).rename({ESCAPE + name: name for name in taken}, strict=False)


def column(name: str, values: Sequence[Any]) -> pl.Series:
    """Python values as a column; as their texts if they are of mixed or unknown kinds."""
    kinds = {type(value) for value in values} - {type(None)}
    if any(hasattr(kind, "tolist") for kind in kinds):
        values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    elif kinds & {set, frozenset}:
        values = [sorted(value, key=str) if isinstance(value, set | frozenset) else value for value in values]
    kinds = {type(value) for value in values} - {type(None)}
    try:
        if kinds == {int, float}:
            return pl.Series(name, values, dtype=pl.Float64)
        if len(kinds) <= 1 and (found := pl.Series(name, values)).dtype != pl.Object:
            return found
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    return pl.Series(name, [None if value is None else str(value) for value in values], dtype=pl.String)


def columns(records: Sequence[Mapping[Any, Any]]) -> list[pl.Series]:
    """A column for each attribute that any record has."""
    names = dict.fromkeys(name for record in records for name in record)
    return [column(str(name), [record.get(name) for record in records]) for name in names]


def records(table: pl.DataFrame, without: Iterable[str]) -> list[dict[str, Any]]:
    """Each row as attributes, less its missing values."""
    names = [name for name in table.columns if name not in without]
    rows = table.select(names).iter_rows() if names else [()] * len(table)
    return [
        {name: value for name, value in zip(names, row, strict=True) if value is not None} for row in rows
    ]


def from_tables(relationships: Any, nodes: Any = None, *, directed: bool = True) -> Graph:
    """Make a graph from Polars or pandas tables. Nodes that only relationships mention are added."""
    links = _named_relationships(_as_polars(relationships))
    links = links.with_columns(_keys(links[name]) for name in ("head", "relation", "tail"))
    given = pl.DataFrame(schema={"key": pl.String}) if nodes is None else _named(_as_polars(nodes), ["key"])
    if "key" not in given:
        raise UsageError(f"The table of nodes needs a column 'key', and has {listing(given.columns)}.")
    given = given.with_columns(_keys(given["key"]))
    if len(repeated := given["key"].filter(given["key"].is_duplicated())):
        raise UsageError(f"Several nodes have the key {repeated[0]!r}. Give each node a key of its own.")
    ends = pl.concat([links["head"], links["tail"]]).unique().to_frame("key")
    given = pl.concat([given, ends.join(given, on="key", how="anti")], how="diagonal")

    properties = _properties(given, _NODE_COLUMNS)
    titles = [name for name in NAME_PROPERTIES if properties.schema.get(name) == pl.String]
    described = given.select(
        "key", title=pl.coalesce(*titles, pl.lit(None, pl.String)), labels=_labels(given)
    )
    link_properties = _properties(links, _RELATIONSHIP_COLUMNS)
    weights = None
    if "weight" in links:
        weights = Properties.from_table(links).numbers("weight", owners="relationships", low=0)
        link_properties = pl.DataFrame({"weight": links["weight"]} | link_properties.to_dict())
    type_names = links["relation"].unique()
    graph = Graph.build(
        described,
        positions(links["head"], given["key"]),
        positions(links["tail"], given["key"]),
        positions(links["relation"], type_names),
        type_names.to_list(),
        weights=weights,
        node_properties=Properties.from_table(properties),
        relationship_properties=Properties.from_table(link_properties),
    )
    return replace(graph, directed=directed)


def _as_polars(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if not hasattr(table, "columns"):
        raise UsageError(f"Expected a graph or a table of relationships, got {type(table).__name__}.")
    library("pyarrow")
    table = table.reset_index() if any(table.index.names) else table
    return pl.DataFrame([_from_pandas(str(name), values) for name, values in table.items()])


def _from_pandas(name: str, values: Any) -> pl.Series:
    if values.dtype == object:
        return column(name, values.where(values.notna(), None).to_list())
    return pl.Series(name, values)


def _named(table: pl.DataFrame, roles: Iterable[str]) -> pl.DataFrame:
    """Give each role's column its usual name."""
    by_lower_case = {name.strip().lower(): name for name in table.columns}
    for role in roles:
        found = [by_lower_case[spelling] for spelling in _SPELLINGS[role] if spelling in by_lower_case]
        if found and role not in table:
            table = table.rename({found[0]: role})
    return table


def _named_relationships(table: pl.DataFrame) -> pl.DataFrame:
    named = _named(table, _RELATIONSHIP_COLUMNS)
    if not {"head", "tail"} <= {*named.columns}:
        # Three columns are head, relation and tail, or two ends and something else: only names can tell.
        if table.width != 2:
            raise UsageError(
                "Name the columns head, relation and tail, or source and target. "
                f"The table has {listing(table.columns) or 'none'}."
            )
        first, second = reversed(table.columns) if named.columns[0] == "tail" else table.columns
        named = table.select(head=pl.col(first), tail=pl.col(second))
    return named if "relation" in named else named.with_columns(relation=pl.repeat(DEFAULT_TYPE, pl.len()))


def _keys(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        # pandas turns integers into floats at the least excuse, and node 1.0 is node 1.
        values = values.fill_nan(None)
        values = values.cast(pl.Int64) if (values % 1 == 0).all() else values
    if missing := values.null_count():
        raise UsageError(f"{missing:,} rows have no {values.name}. Drop those rows, or fill them in.")
    if values.dtype.is_nested():
        raise UsageError(f"Each {values.name} must be text or a number, not a {values.dtype}.")
    return values.cast(pl.String)


def _labels(nodes: pl.DataFrame) -> pl.Expr:
    nothing = pl.lit([], pl.List(pl.String))
    if "labels" not in nodes:
        return nothing
    labels = pl.col("labels") if nodes["labels"].dtype.is_nested() else pl.concat_list("labels")
    return labels.cast(pl.List(pl.String)).list.drop_nulls().list.unique().list.sort().fill_null(nothing)
