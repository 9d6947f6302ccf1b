"""Sources, parsed and checked in full before anything is written."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.parallel import map_threads
from kgx.sources.buckets import Buckets, parts
from kgx.sources.mapping.columns import distinct, sorted_by_owner
from kgx.sources.mapping.keys import TRIPLE_START, structural_label, uris
from kgx.sources.mapping.statements import (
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
from kgx.sources.mapping.visible import many_valued
from kgx.sources.triples import Source, Tally

# The origin of what no source stated: a link made by hand, or a link's copy of an annotation.
NO_ORIGIN = 0
LINK = ("owner", "link", "link_position", "target")
REMOVED_SCHEMA = pl.Schema(
    {"subject": pl.String, "term": pl.String, "position": pl.Int64, "object": pl.String}
)

# Many small steps cost more than a few large ones.
_BATCH_ROWS = 200_000
_BUCKETS = 256
_KEYS = {"owner": pl.UInt64, "key": pl.String}
_LINK = {"owner": pl.UInt64, "link": pl.UInt32, "link_position": pl.Int64, "target": pl.UInt64}
_TERM = {"term": pl.UInt32, "position": pl.Int64, "origin": pl.UInt32, **dict.fromkeys(LITERAL, pl.String)}


@dataclass
class Spooled:
    """One source in the spool.

    Attributes:
        digest: Of its triples, in any order.
        graphs: The spool's number for the origin of each of its graphs.
        blank_prefixes: What its blank nodes' keys start with: one for each of its files.
    """

    name: str
    digest: int = 0
    graphs: dict[str | None, int] = field(default_factory=dict)
    blank_prefixes: list[str] = field(default_factory=list)


class Spool:
    """Statements in buckets by their subject. A node is known by a hash of its key, in `owner` or `target`.

    Terms and origins are numbered as they come, and `settle` says what the database calls them.
    """

    def __init__(self, folder: Path, removed: pl.DataFrame | None = None) -> None:
        self.folder = folder
        self.tally = Tally()
        self.sources: dict[str, Spooled] = {}
        self.size = 0
        self._removed = removed
        # A fixed seed would make two keys with one hash fail on every attempt.
        self._seed = secrets.randbits(63)
        self._terms_seen = pl.Categories.random()
        # Polars forgets categories that no column holds.
        self._keep_terms = pl.Series([WEIGHT]).cast(pl.Categorical(self._terms_seen))
        self._term_counts: Counter[int] = Counter()
        self._link_numbers: set[int] = set()
        self._origin_count = 1
        self._names = pl.Series(dtype=pl.String)
        self._name_of: Mapping[str, str] = {}
        self._origins = pl.Series(dtype=pl.Int64)

        self._nodes, self._listed = self._table(_KEYS, unique=True), self._table(_KEYS, unique=True)
        self._terms = self._table({"owner": pl.UInt64, **_TERM})
        self._links = self._table({**_LINK, "origin": pl.UInt32})
        self._link_terms = self._table({**_LINK, **_TERM})
        self._reifiers = self._table({**_LINK, "subject": pl.UInt64})

    def _table(self, schema: Mapping[str, type[pl.DataType]], unique: bool = False) -> Buckets:
        return Buckets(schema, "owner", _BUCKETS, unique=unique, folder=self.folder)

    def _hash(self, column: str) -> pl.Expr:
        return pl.col(column).hash(self._seed)

    def add(self, source: Source, name: str, blank_prefix: str) -> None:
        """Read a source. Several that are given one name count as one."""
        spooled = self.sources.setdefault(name, Spooled(name))
        spooled.blank_prefixes.append(blank_prefix)
        # A source may weigh its rejected lines against the tally, so each has its own.
        tally = Tally()
        # One batch is stored while the next is parsed.
        batches = _merged(source.batches(tally))
        left_out = sum(map_threads(lambda batch: self._add_batch(batch, spooled), batches, threads=1))
        tally.filtered += left_out
        for figure, count in vars(tally).items():
            setattr(self.tally, figure, getattr(self.tally, figure) + count)

    def _add_batch(self, batch: pl.DataFrame, spooled: Spooled) -> int:
        """Store a batch of the source's latest file, and return how many of its links a curator has removed."""
        mapped = kept = statements(batch, spooled.blank_prefixes[-1])
        spooled.digest = (spooled.digest + int(mapped.hash_rows(0).to_numpy().sum())) % 2**64
        if self._removed is not None and len(self._removed):
            kept = mapped.join(
                self._removed.with_columns(datatype=pl.lit(None, pl.String)),
                on=[*REMOVED_SCHEMA, "datatype"],
                how="anti",
                nulls_equal=True,
            )
        self._add_statements(kept, spooled)
        return len(mapped) - len(kept)

    def _add_statements(self, mapped: pl.DataFrame, spooled: Spooled) -> None:
        self.size += len(mapped)
        rows = self._numbered(mapped, spooled)
        links = rows.filter(IS_LINK).with_columns(target=self._hash("object"))
        self._terms.add(rows.filter(~IS_LINK))
        self._links.add(links.with_columns(link="term", link_position="position"))
        self._link_numbers.update(links["term"].unique().to_list())
        nodes = pl.concat([rows.select("owner", key="subject"), links.select(owner="target", key="object")])
        self._nodes.add(nodes[nodes["owner"].arg_unique()])

        if len(of_links := link_literals(mapped)):
            of_links = self._numbered(of_links, spooled)
            self._link_terms.add(
                of_links.with_columns(self._term_number(of_links["link"]), target=self._hash("target"))
            )
        if len(triples := mapped.filter(IS_LINK, pl.col("object").str.starts_with(TRIPLE_START))):
            spoken = spoken_of(triples["object"])
            reified = spoken.select(
                self._hash("subject"),
                owner=triples["subject"].hash(self._seed),
                link=self._term_number(spoken["term"]),
                link_position="position",
                target=self._hash("object"),
            )
            self._term_counts.update(dict.fromkeys(reified["link"].drop_nulls().unique().to_list(), 0))
            self._reifiers.add(reified.filter(triples.select(IS_REIFICATION).to_series()))

    def _with_owner(self, keys: pl.Series) -> pl.DataFrame:
        return keys.to_frame("key").with_columns(owner=self._hash("key"))

    def _numbered(self, rows: pl.DataFrame, spooled: Spooled) -> pl.DataFrame:
        rows = rows.with_columns(self._term_number(rows["term"]))
        self._term_counts.update(dict(rows["term"].value_counts().iter_rows()))
        graphs = (
            [None] if rows["graph"].null_count() == len(rows) else rows["graph"].unique().sort().to_list()
        )
        for graph in graphs:
            if graph not in spooled.graphs:
                spooled.graphs[graph] = self._origin_count
                self._origin_count += 1
        numbers = [spooled.graphs[graph] for graph in graphs]
        origin = pl.lit(numbers[0]) if len(graphs) == 1 else pl.col("graph").replace_strict(graphs, numbers)
        return rows.with_columns(origin=origin, owner=self._hash("subject"))

    def _term_number(self, terms: pl.Series) -> pl.Series:
        return terms.cast(self._keep_terms.dtype).to_physical()

    def term_counts(self) -> dict[str, int]:
        """How often each term occurs."""
        terms = self._terms_seen.to_series().to_list()
        return {terms[number]: count for number, count in self._term_counts.items()}

    def link_terms(self) -> list[str]:
        return self._terms_seen.to_series().gather(list(self._link_numbers)).to_list()

    def list_subjects(self, keys: pl.Series) -> None:
        """Note stored nodes that have statements of the origins which are being replaced."""
        self._listed.add(self._with_owner(keys))

    def settle(self, names: Mapping[str, str], origins: Mapping[int, int]) -> None:
        """Give terms their names and origins their stored numbers. The statements of other origins are left out."""
        self._name_of = names
        self._names = pl.Series([names.get(term) for term in self._terms_seen.to_series()], dtype=pl.String)
        numbers = [NO_ORIGIN, *(origins.get(each) for each in range(1, self._origin_count))]
        self._origins = pl.Series(numbers, dtype=pl.Int64)

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        columns = {"origin": self._origins.gather(rows["origin"])}
        if "term" in rows:
            columns["name"] = self._names.gather(rows["term"])
        if "link" in rows:
            columns["link"] = self._names.gather(rows["link"])
        return rows.with_columns(**columns).drop("term", strict=False).drop_nulls("origin")

    def survey(self) -> set[str]:
        """Copy the literals of reifiers to their links, and return the properties that have several values."""
        many: set[str] = set()
        for part in parts(self._terms, self._reifiers):
            literals = self._terms.read(part).filter(IS_LITERAL)
            many |= many_valued(self._named(literals))
            annotations = literals.join(self._reifiers.read(part), on="owner").drop_nulls("link")
            self._link_terms.add(annotations.with_columns(owner="subject", origin=NO_ORIGIN))
        for part in parts(self._link_terms, self._links):
            if len(literals := self._link_literals(part)):
                stored = literals.join(
                    self._named(self._links.read(part)), on=LINK, how="semi", nulls_equal=True
                )
                many |= many_valued(stored.with_columns(owner=pl.struct(LINK).rank("dense")))
        return many

    def _link_literals(self, part: range) -> pl.DataFrame:
        is_weight = (pl.col("term") == self._keep_terms.to_physical().item()) & (
            pl.col("origin") != NO_ORIGIN
        )
        literals = self._named(with_weights_added(self._link_terms.read(part), [*LINK, "origin"], is_weight))
        return literals.filter(pl.col("link_position").is_null() | (pl.col("name") != POSITION)).unique()

    def node_parts(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Nodes in rising order of `owner`, a part at a time, and their classes and literals.

        A node has its `key`, `uri`, `structure` (see `structural_label`), and whether it is `stated` or `listed`.
        It is `blank` if it has no IRI.
        """
        for part in parts(self._nodes, self._listed, self._terms):
            nodes = self._nodes.read(part).with_columns(stated=True, listed=False)
            if len(listed := self._listed.read(part)):
                both = pl.concat([nodes, listed.with_columns(stated=False, listed=True)])
                nodes = both.group_by("owner", "key").max()
            nodes = sorted_by_owner(nodes)
            if (nodes["owner"] == nodes["owner"].shift()).any():
                raise KgxError("By a rare chance, two nodes were given one hash. Run the command again.")
            is_reifier = pl.col("owner").is_in(self._reifiers.read(part)["owner"].implode())
            nodes = nodes.with_columns(
                uri=uris(nodes["key"]), structure=structural_label(pl.col("key"), is_reifier)
            )
            nodes = nodes.with_columns(blank=pl.col("structure").is_not_null())
            yield nodes, distinct(self._named(self._terms.read(part)))

    def link_parts(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, pl.Series]]:
        """Links with their `origin`, the literals of those links, and the listed subjects, a part at a time."""
        for part in parts(self._links, self._link_terms, self._listed):
            links = self._named(self._links.read(part))
            yield links, self._link_literals(part), self._listed.read(part)["owner"]

    def triple_properties(self, keys: pl.Series) -> pl.DataFrame:
        """What `KgxTriple` nodes show of their triples."""
        spoken = spoken_of(keys)
        return pl.DataFrame(
            {
                "head": uris(spoken["subject"]),
                "relation": spoken["term"].replace_strict(
                    self._name_of, default=None, return_dtype=pl.String
                ),
                "tail": uris(spoken["object"]),
                POSITION: spoken["position"],
            }
        )


def _merged(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        if waiting and (batch.schema != waiting[0].schema or _is_enough(waiting)):
            yield pl.concat(waiting, rechunk=True)
            waiting = []
        if len(batch):
            waiting.append(batch)
    if waiting:
        yield pl.concat(waiting, rechunk=True)


def _is_enough(batches: Sequence[pl.DataFrame]) -> bool:
    return sum(map(len, batches)) >= _BATCH_ROWS or len(batches) >= 16
