"""A graph straight from files, the same as loading them into an empty database and projecting it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kgx.core.errors import UsageError
from kgx.core.graph import TEST, TRAIN, VALID, Graph, positions
from kgx.core.names import NAME_PROPERTIES
from kgx.core.options import with_options
from kgx.core.properties import Properties
from kgx.core.select import select
from kgx.core.selection import Selection
from kgx.sources.mapping.columns import by_owner
from kgx.sources.mapping.keys import BLANK, BLANK_NODE, RESOURCE, TRIPLE_START, blank_prefix, uris
from kgx.sources.mapping.names import ALL, NameMap
from kgx.sources.mapping.statements import (
    IS_CLASS,
    IS_LINK,
    IS_LITERAL,
    IS_REIFICATION,
    LITERAL,
    POSITION,
    WEIGHT,
    link_literals,
    spoken_of,
    statements,
    with_weights_added,
)
from kgx.sources.mapping.values import native_column
from kgx.sources.mapping.visible import many_valued, ranked, visible
from kgx.sources.open import open_sources
from kgx.sources.reading import Reading
from kgx.sources.triples import TRIPLE_SCHEMA, Source, Tally

_SPLITS = {"train": TRAIN, "valid": VALID, "test": TEST}
_STATEMENT = ("subject", "term", "position", *LITERAL)
_LINK = ("subject", "link", "link_position", "target")
_OWNED = ("owner", "name", "position", *LITERAL)


@with_options
def read_graph(*sources: Any, selection: Selection = Selection(), reading: Reading = Reading()) -> Graph:
    """Read files, folders, URLs or an `rdflib.Graph` as a graph, without a database.

    A folder of train, valid and test files gives the graph's `split`. A triple in several of them counts for
    the first.
    """
    if selection.cypher:
        raise UsageError("--cypher needs a database. With files, select by --label and --type.")
    if not sources:
        raise UsageError("Name a file, folder or URL to read.")
    return select(_Contents(open_sources(sources, reading)).graph(), selection)


@with_options
def read_triple_links(*sources: Any, reading: Reading = Reading()) -> pl.DataFrame:
    """The links between triples, that is, between their reifiers. See `triple_links` for the columns."""
    return _Contents(open_sources(sources, reading)).triple_links()


def triple_links(
    firsts: pl.Series, types: pl.Series, seconds: pl.Series, names: dict[str, str]
) -> pl.DataFrame:
    """Rows of `head`, `relation`, `tail`, `link`, `head_2`, `relation_2` and `tail_2`, from triples' keys."""

    def described(triple_keys: pl.Series, suffix: str) -> pl.DataFrame:
        parts = spoken_of(triple_keys)
        columns = {
            "head": uris(parts["subject"]),
            "relation": parts["term"].replace(names),
            "tail": uris(parts["object"]),
        }
        return pl.DataFrame({name + suffix: column for name, column in columns.items()})

    table = described(firsts, "").with_columns(link=types).hstack(described(seconds, "_2"))
    return table.drop_nulls().unique().sort(pl.all())


class _Contents:
    """The named statements of some sources."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._splits = np.array([_SPLITS.get(getattr(each, "split", ""), TRAIN) for each in sources], np.int8)
        self._is_split = any(getattr(each, "split", None) for each in sources)
        batches, of_links = [], []
        for number, source in enumerate(sources):
            origin = pl.lit(number, pl.Int32).alias("origin")
            for batch in (pl.DataFrame(schema=TRIPLE_SCHEMA), *source.batches(Tally())):
                mapped = statements(batch, blank_prefix(source.name))
                batches.append(mapped.select(*_STATEMENT, origin))
                of_links.append(link_literals(mapped).with_columns(origin))
        everything, link_values = pl.concat(batches), pl.concat(of_links)

        triples = everything.filter(IS_LINK & pl.col("object").str.starts_with(TRIPLE_START))
        counts = dict.fromkeys(spoken_of(triples["object"])["term"].drop_nulls().unique(), 0)
        counts |= dict(pl.concat([everything["term"], link_values["term"]]).value_counts().iter_rows())
        self.name_map = NameMap()
        self.names = self.name_map.assign(counts)
        self.statements = everything.with_columns(name=self._named("term"))
        self.reifications = triples.filter(IS_REIFICATION).select("subject", "object").unique()
        self._link_values = link_values

    def _named(self, column: str) -> pl.Expr:
        return pl.col(column).replace_strict(self.names, return_dtype=pl.String)

    def graph(self) -> Graph:
        links = self.statements.filter(IS_LINK)
        keys = pl.concat([self.statements["subject"], links["object"]]).unique().sort().alias("key")
        hidden = keys.str.starts_with(TRIPLE_START)
        if len(self.reifications):
            hidden |= keys.str.starts_with(BLANK) & keys.is_in(self.reifications["subject"].implode())
        self._keys = keys = keys.filter(~hidden)
        type_names = links["name"].unique()
        numbered = pl.DataFrame(
            {
                "source": positions(links["subject"], keys),
                "type": positions(links["name"], type_names),
                "target": positions(links["object"], keys),
                "position": links["position"],
                "split": self._splits[links["origin"].to_numpy()],
            }
        ).filter(pl.col("source") >= 0, pl.col("target") >= 0)
        self._type_names = type_names
        self._links = links = numbered.group_by(pl.exclude("split")).min()
        if links["position"].null_count() < len(links):
            self._links = links = links.sort("position")
        nodes = pl.DataFrame({"key": uris(keys), "title": self._titles(), "labels": self._labels()})
        # The graph keeps this object, for what it reads on demand.
        self.statements = self.statements.filter(
            IS_LITERAL | pl.col("subject").is_in(self.reifications["subject"].implode())
        )
        return Graph.build(
            nodes,
            links["source"].to_numpy(),
            links["target"].to_numpy(),
            links["type"].to_numpy(),
            type_names.to_list(),
            node_properties=self._properties(lambda: self._node_literals, len(keys)),
            relationship_properties=self._relationship_properties(),
            split=links["split"].to_numpy() if self._is_split else None,
            iris=self.name_map.iris,
            triple_links=self.triple_links if len(self.reifications) else None,
        )

    def triple_links(self) -> pl.DataFrame:
        reified = self.reifications.select("subject", triple="object")
        links = (
            self.statements.filter(IS_LINK)
            .join(reified, on="subject")
            .join(reified, left_on="object", right_on="subject")
        )
        return triple_links(links["triple"], links["name"], links["triple_right"], self.names)

    def _owned_by_nodes(self, statements: pl.DataFrame) -> pl.DataFrame:
        owners = pl.Series("owner", positions(statements["subject"], self._keys))
        return statements.with_columns(owners).filter(pl.col("owner") >= 0).select(_OWNED)

    def _labels(self) -> pl.Series:
        nodes = self._keys.to_frame().select(pl.int_range(pl.len(), dtype=pl.Int32).alias("owner"), "key")
        classes = self._owned_by_nodes(self.statements.filter(IS_CLASS)).select("owner", "name").unique()
        blanks = nodes.filter(pl.col("key").str.starts_with(BLANK)).select("owner", name=pl.lit(BLANK_NODE))
        if classes.is_empty() and blanks.is_empty():
            return pl.Series([[RESOURCE]]).new_from_index(0, len(nodes))
        labels = pl.concat([nodes.select("owner", name=pl.lit(RESOURCE)), blanks, classes])
        return labels.sort("owner", "name").group_by("owner", maintain_order=True).agg("name")["name"]

    def _titles(self) -> pl.Series:
        naming = self._owned_by_nodes(
            self.statements.filter(IS_LITERAL, pl.col("name").is_in(NAME_PROPERTIES))
        )
        order = pl.col("name").cast(pl.Enum(NAME_PROPERTIES))
        first = ranked(naming.with_columns(order), self.name_map.language).unique("owner", keep="first")
        return by_owner(first["owner"], first["text"], len(self._keys))

    @cached_property
    def _node_literals(self) -> pl.DataFrame:
        return self._owned_by_nodes(self.statements.filter(IS_LITERAL))

    @cached_property
    def _link_literals(self) -> pl.DataFrame:
        """A table's link properties, and the literals of the reifiers of each link."""
        own = with_weights_added(self._link_values, [*_LINK, "origin"], pl.col("term") == WEIGHT)
        links = spoken_of(self.reifications["object"]).rename(dict(zip(_STATEMENT, _LINK, strict=False)))
        annotations = links.with_columns(reifier=self.reifications["subject"]).join(
            self.statements.filter(IS_LITERAL), left_on="reifier", right_on="subject"
        )
        values = pl.concat(each.select(*_LINK, *_STATEMENT[1:]) for each in (own, annotations))
        values = values.drop_nulls("link").with_columns(link=self._named("link"), name=self._named("term"))
        ends = {
            "source": positions(values["subject"], self._keys),
            "type": positions(values["link"], self._type_names),
            "target": positions(values["target"], self._keys),
        }
        owners = self._links.rename({"position": "link_position"}).with_row_index("owner")
        return (
            values.with_columns(**ends)
            .join(owners, on=[*ends, "link_position"], nulls_equal=True)
            .filter(pl.col("link_position").is_null() | (pl.col("name") != POSITION))
            .select(_OWNED)
        )

    @cached_property
    def _many(self) -> set[str]:
        return many_valued(self._node_literals) | many_valued(self._link_literals)

    def _relationship_properties(self) -> Properties:
        properties = self._properties(lambda: self._link_literals, len(self._links))
        numbers = self._links["position"]
        if numbers.null_count() == len(numbers):
            return properties

        def read(name: str) -> pl.Series:
            if name != POSITION:
                return properties[name]
            return numbers.fill_null(properties[name]) if name in properties else numbers

        return Properties(lambda: [*properties, POSITION], read)

    def _properties(self, literals: Callable[[], pl.DataFrame], count: int) -> Properties:
        def names() -> list[str]:
            scalars = literals()["name"].unique().to_list()
            return scalars + [name + ALL for name in scalars if name in self._many]

        def read(name: str) -> pl.Series:
            is_list = name not in self.name_map.iris
            own = literals().filter(pl.col("name") == (name.removesuffix(ALL) if is_list else name))
            values = visible(ranked(own, self.name_map.language)).filter(
                "is_item" if is_list else "is_scalar"
            )
            if not is_list:
                return by_owner(values["owner"], native_column(values["kind"], values["text"]), count)
            items = values.with_columns(item=native_column(values["item_kind"], values["item"]))
            lists = items.group_by("owner").agg("item")
            return by_owner(lists["owner"], lists["item"], count)

        return Properties(names, read)
