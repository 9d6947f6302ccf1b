"""The in-memory graph that every algorithm and model works on."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.names import NameIndex, display_names, term_name
from kgx.core.ordering import inverse, key_order, pop_bits, sort_order
from kgx.core.parallel import spans
from kgx.core.properties import Properties
from kgx.core.selection import Selection

if TYPE_CHECKING:
    import igraph
    from scipy.sparse import csr_array

Indices = NDArray[np.int32]

DEFAULT_TYPE = "link"
# Labels that say how a node is stored, not what it is.
STORAGE_LABELS = ("Resource", "BlankNode")
# Labels of the nodes that a selection adds. They are in no database.
CLASS_LABEL, VALUE_LABEL = "KgxClass", "KgxValue"
TRAIN, VALID, TEST = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable multigraph. Make one with `build`, `from_triples` or `from_pairs`.

    Nodes are sorted by key and relationships by source, type, target and weight, so that a seeded result does
    not depend on the order of the input.

    Attributes:
        nodes: A row per node: `key`, `title` (its own name, or null) and `labels` (sorted). A projection adds
            the columns by which write-back finds the node again.
        sources: Each relationship's first node, as a row of `nodes`.
        targets: Each relationship's second node.
        types: Each relationship's type, as an index into `type_names`.
        type_names: The types in use, sorted.
        weights: Each relationship's weight, finite and not negative, or None for all ones.
        directed: If false, each relationship, still listed once, runs both ways.
        split: For a given split, TRAIN, VALID or TEST for each relationship.
        iris: The IRI behind each label, type and property name that came from RDF.
        selection: How the graph was chosen.
        database_id: The database that it was projected from, to which the ids in `nodes` belong.
        written: The properties that hold results of kgx.
        triple_links: Reads the links between triples that its source holds, in or outside the selection.
    """

    nodes: pl.DataFrame
    sources: Indices
    targets: Indices
    types: Indices
    type_names: tuple[str, ...]
    weights: NDArray[np.float64] | None = None
    directed: bool = True
    node_properties: Properties = field(default_factory=Properties.from_table)
    relationship_properties: Properties = field(default_factory=Properties.from_table)
    split: NDArray[np.int8] | None = None
    iris: Mapping[str, str] = field(default_factory=dict)
    selection: Selection = Selection()
    database_id: str | None = None
    written: frozenset[str] = frozenset()
    triple_links: Callable[[], pl.DataFrame] | None = None

    @classmethod
    def build(
        cls,
        nodes: pl.DataFrame,
        sources: NDArray[np.integer],
        targets: NDArray[np.integer],
        types: NDArray[np.integer] | None = None,
        type_names: Sequence[str] = (DEFAULT_TYPE,),
        likely_order: NDArray[np.integer] | None = None,
        **fields: Any,
    ) -> "Graph":
        """Make a graph from parts in any order. `nodes` needs only distinct keys; `fields` are attributes."""
        defaults = {"title": pl.lit(None, pl.String), "labels": pl.lit([], pl.List(pl.String))}
        nodes = nodes.with_columns(**{name: value for name, value in defaults.items() if name not in nodes})
        types = np.zeros(len(sources), np.int32) if types is None else types
        given = cls(nodes, sources, targets, types, tuple(type_names), **fields)  # type: ignore[arg-type]

        return given.sorted(likely_order)

    @classmethod
    def from_triples(
        cls,
        triples: pl.DataFrame | Iterable[Sequence[Any]],
        *,
        keys: Iterable[Any] = (),
        directed: bool = True,
    ) -> "Graph":
        """Make a graph from rows of head, relation, tail and optionally weight, and further nodes' `keys`.

        >>> Graph.from_triples([("Alien", "director", "Scott")])
        Graph(2 nodes, 1 relationships, 1 types)
        """
        if not isinstance(triples, pl.DataFrame):
            columns = list(zip(*triples, strict=True)) or [(), (), ()]
            triples = pl.DataFrame([pl.Series(str(i), list(c), strict=False) for i, c in enumerate(columns)])
        heads, relations, tails = (triples.to_series(i).cast(pl.String) for i in range(3))
        all_keys = pl.concat([heads, tails, pl.Series([str(key) for key in keys], dtype=pl.String)]).unique()
        type_names = relations.unique()
        rest = triples.select(weight=pl.nth(3)) if triples.width > 3 else None
        properties = Properties.from_table(rest)
        return cls.build(
            all_keys.to_frame("key"),
            positions(heads, all_keys),
            positions(tails, all_keys),
            positions(relations, type_names),
            type_names.to_list(),
            weights=None if rest is None else properties.numbers("weight", owners="relationships", low=0),
            relationship_properties=properties,
            directed=directed,
        )

    @classmethod
    def from_pairs(
        cls, pairs: Iterable[Sequence[Any]], *, keys: Iterable[Any] = (), directed: bool = True
    ) -> "Graph":
        """Make a graph from rows of source, target and optionally weight, and further nodes' `keys`."""
        rows = ((source, DEFAULT_TYPE, *rest) for source, *rest in pairs)
        return cls.from_triples(rows, keys=keys, directed=directed)

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def relationship_count(self) -> int:
        return len(self.sources)

    @property
    def keys(self) -> pl.Series:
        return self.nodes["key"]

    @cached_property
    def names(self) -> pl.Series:
        """Each node's display name."""
        return display_names(self.keys, self.nodes["title"])

    @cached_property
    def kinds(self) -> pl.Series:
        """Each node's rarest label, else its commonest role, such as "target of director"."""
        from kgx.core.kinds import kinds

        return kinds(self)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the keys, relationships, weights and direction."""
        digest = hashlib.sha256(repr((self.type_names, self.directed)).encode())
        digest.update(self.keys.str.join("\0").cast(pl.Binary).item())
        for column in (self.sources, self.types, self.targets, self.weights):
            digest.update(b"" if column is None else np.ascontiguousarray(column).data)
        return digest.hexdigest()[:32]

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex(self.keys, self.names)

    def node_rows(self, keys_or_names: Iterable[object], what: str = "node") -> Indices:
        """Find nodes by key, else by name. `what` is their word in the error for an unknown one."""
        texts = pl.Series([str(each) for each in keys_or_names], dtype=pl.String)
        rows = positions(texts, self.keys)
        for i in np.flatnonzero(rows < 0):
            rows[i] = self._name_index.row(texts[int(i)], what)
        return rows

    def term_name(self, text: str, known: Iterable[str], what: str) -> str:
        """Find one of the `known` labels, types or properties by its name, its IRI or in another case."""
        return term_name(text, list(known), what, self.iris)

    def type_index(self, text: str) -> int:
        return self.type_names.index(self.term_name(text, self.type_names, "relationship type"))

    @cached_property
    def label_names(self) -> tuple[str, ...]:
        return tuple(self.nodes["labels"].explode().drop_nulls().unique().sort())

    def has_label(self, *labels: str) -> NDArray[np.bool_]:
        """For each node, whether it has any of these labels."""
        found = np.zeros(self.node_count, bool)
        for label in labels:
            found |= (
                self.nodes["labels"]
                .list.contains(self.term_name(label, self.label_names, "label"))
                .to_numpy()
            )
        return found

    def node_table(self, rows: NDArray[np.integer], key: str = "key", name: str = "name") -> pl.DataFrame:
        """The keys and display names of some nodes, under the given column names."""
        keys = self.keys.gather(rows)
        few = len(rows) < self.node_count and "names" not in self.__dict__
        names = display_names(keys, self.nodes["title"].gather(rows)) if few else self.names.gather(rows)
        return pl.DataFrame({key: keys, name: names})

    def triples(self) -> pl.DataFrame:
        """A row of `head`, `relation` and `tail` for each relationship."""
        relations = pl.Series(self.type_names, dtype=pl.String).gather(self.types)
        ends = self.keys.gather(self.sources), self.keys.gather(self.targets)
        return pl.DataFrame({"head": ends[0], "relation": relations, "tail": ends[1]})

    def sorted(self, likely_order: NDArray[np.integer] | None = None) -> "Graph":
        """Restore the order of nodes, types and relationships after a change, and drop the unused types.

        A `likely_order` of the nodes is checked, and saves sorting their keys if it is right.
        """
        node_order = key_order(self.keys, likely_order)
        type_order = sorted(np.flatnonzero(np.bincount(self.types)), key=self.type_names.__getitem__)
        rows = inverse(node_order, self.node_count)
        renumbered = replace(
            self,
            nodes=self.nodes[node_order],
            node_properties=self.node_properties.take(node_order),
            sources=rows[self.sources],
            types=inverse(np.array(type_order, np.int32), len(self.type_names))[self.types],
            targets=rows[self.targets],
            type_names=tuple(self.type_names[each] for each in type_order),
        )
        return renumbered._with_sorted_relationships()

    def _with_sorted_relationships(self) -> "Graph":
        node_bits, type_bits = self.node_count.bit_length(), len(self.type_names).bit_length()
        columns = [self.sources, self.types, self.targets]
        if self.weights is not None or self.split is not None or 2 * node_bits + type_bits > 63:
            return self._with_relationships(sort_order(columns, self.weights))
        # Sorting packed values is ten times as fast as finding their order, which only properties need.
        packed = self.sources.astype(np.int64)
        for bits, column in ((type_bits, self.types), (node_bits, self.targets)):
            packed <<= bits
            packed |= column
        packed.sort()
        return replace(
            self,
            targets=pop_bits(packed, node_bits),
            types=pop_bits(packed, type_bits),
            sources=pop_bits(packed, node_bits),
            relationship_properties=self.relationship_properties.take(
                cache(lambda: sort_order(columns, None))
            ),
        )

    def _with_relationships(self, rows: NDArray[np.integer]) -> "Graph":
        return replace(
            self,
            sources=self.sources[rows],
            targets=self.targets[rows],
            types=self.types[rows],
            weights=None if self.weights is None else self.weights[rows],
            split=None if self.split is None else self.split[rows],
            relationship_properties=self.relationship_properties.take(rows),
        )

    def subgraph(
        self, nodes: NDArray[np.bool_] | None = None, relationships: NDArray[np.bool_] | None = None
    ) -> "Graph":
        """Keep the marked nodes, and the marked relationships among them. None marks all."""
        nodes = np.ones(self.node_count, bool) if nodes is None else nodes
        inside = nodes[self.sources] & nodes[self.targets]
        kept = self._with_relationships(
            np.flatnonzero(inside if relationships is None else inside & relationships)
        )
        node_rows, type_rows = np.flatnonzero(nodes), np.flatnonzero(np.bincount(kept.types))
        rows = inverse(node_rows, self.node_count)
        return replace(
            kept,
            nodes=self.nodes[node_rows],
            node_properties=self.node_properties.take(node_rows),
            sources=rows[kept.sources],
            targets=rows[kept.targets],
            types=inverse(type_rows, len(self.type_names))[kept.types],
            type_names=tuple(self.type_names[each] for each in type_rows),
        )

    @property
    def undirected(self) -> "Graph":
        # A graph that cached itself would keep its matrices until the garbage collector ran.
        return self._without_direction if self.directed else self

    @cached_property
    def _without_direction(self) -> "Graph":
        return replace(self, directed=False)

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        """Relationships at each node, in either direction. A loop counts twice."""
        return np.bincount(np.concatenate([self.sources, self.targets]), minlength=self.node_count)

    @cached_property
    def adjacency(self) -> "csr_array":
        """Sources by targets, with parallel weights added up. If undirected, A + A.T: a loop counts twice."""
        from scipy.sparse import csr_array

        weights = np.ones(self.relationship_count) if self.weights is None else self.weights
        ends = (self.sources, self.targets)
        if not self.directed:
            weights, ends = np.tile(weights, 2), (np.concatenate(ends), np.concatenate(ends[::-1]))
        return csr_array((weights, ends), shape=(self.node_count, self.node_count))

    @cached_property
    def igraph(self) -> "igraph.Graph":
        """The same nodes and relationships in the same order, without attributes. Do not change it."""
        return igraph_of(self.node_count, self.sources, self.targets, directed=self.directed)

    def to_igraph(self) -> Any:
        """A copy with keys, labels, types and properties as attributes."""
        return _convert().to_igraph(self)

    def to_networkx(self) -> Any:
        return _convert().to_networkx(self)

    def to_pyg(self, *, hetero: bool = False, features: Sequence[str] = ()) -> Any:
        return _convert().to_pyg(self, hetero=hetero, features=features)

    def to_rdflib(self) -> Any:
        return _convert().to_rdflib(self)

    def to_py2neo(self) -> Any:
        return _convert().to_py2neo(self)

    def to_polars(self) -> Any:
        """A table of the nodes and one of the relationships."""
        return _convert().to_polars(self)

    def to_pandas(self) -> Any:
        return _convert().to_pandas(self)

    def __eq__(self, other: object) -> bool:
        """Whether keys, titles, labels, relationships, weights and direction are the same."""
        if not isinstance(other, Graph):
            return NotImplemented
        described = ["title", "labels"]
        return self.fingerprint == other.fingerprint and self.nodes[described].equals(other.nodes[described])

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        counts = f"{self.node_count:,} nodes, {self.relationship_count:,} relationships"
        return f"Graph({counts}, {len(self.type_names):,} types{'' if self.directed else ', undirected'})"

    def _repr_html_(self) -> str:
        return f"<p>{self!r}</p>{self.triples()._repr_html_()}"


def _convert() -> Any:
    # That module imports this one.
    return import_module("kgx.core.convert")


def igraph_of(
    node_count: int, sources: NDArray[np.integer], targets: NDArray[np.integer], *, directed: bool
) -> "igraph.Graph":
    import igraph

    # igraph reads lists much sooner than arrays. A piece at a time, they take little memory.
    pieces = (
        zip(sources[a:b].tolist(), targets[a:b].tolist(), strict=True) for a, b in spans(len(sources), 2**14)
    )
    return igraph.Graph(node_count, chain.from_iterable(pieces), directed=directed)


def positions(values: pl.Series, among: pl.Series) -> Indices:
    """Where each value stands among distinct ones, or -1."""
    table = among.to_frame("value").with_row_index("row")
    found = values.to_frame("value").join(table, on="value", how="left", maintain_order="left")["row"]
    return found.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
