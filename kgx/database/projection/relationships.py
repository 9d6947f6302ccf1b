"""Reads the relationships among some nodes, packed into one integer each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import neo4j
import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.properties import Properties
from kgx.database.connection import Connection, OutOfMemoryError, Transaction
from kgx.database.projection.nodes import is_users_property, joined
from kgx.database.projection.scan import Ids, as_ids, joined_ids, rows_of, scan
from kgx.database.quoting import quote
from kgx.database.values import property_column

_TARGET_BITS = 40
_PACKED = f"(i - $first) * {2**_TARGET_BITS} + id(m)"
_PROPERTY_SPAN = 5_000
# The server holds about 32 bytes for each.
_MOST_IN_ONE_QUERY = 5_000_000
_LIST_LENGTH = 20_000
ENDS = ("source", "type", "target")

_Unpacked = tuple[list[str], Ids, tuple[Ids, Ids]]


class Links(NamedTuple):
    sources: Ids
    targets: Ids
    types: NDArray[np.int32]
    type_names: list[str]

    def among(self, ids: Ids) -> "Links":
        """Those with both ends among the sorted node ids, and with their ends as rows of these."""
        sources, targets = rows_of(self.sources, ids), rows_of(self.targets, ids)
        inside = (sources >= 0) & (targets >= 0)
        kept = slice(None) if inside.all() else inside
        return Links(sources[kept], targets[kept], self.types[kept], self.type_names)


@dataclass(frozen=True)
class RelationshipScan:
    """The relationships that leave the nodes with the sorted `ids`.

    Attributes:
        types: The types to read; none means all.
        derived_types: Types whose derived relationships are left out.
    """

    db: Connection
    ids: Ids
    types: Sequence[str] = ()
    exclude_types: Sequence[str] = ()
    derived_types: Sequence[str] = ()

    @cached_property
    def _match(self) -> str:
        types = f":{'|'.join(map(quote, self.types))}" if self.types else ""
        conditions = [f"NOT r:{quote(name)}" for name in self.exclude_types]
        conditions += [f"NOT (r:{quote(name)} AND r.kgx_derived IS NOT NULL)" for name in self.derived_types]
        return f"MATCH (n)-[r{types}]->(m)" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")

    def read(self, *, whole: bool) -> Links:
        """Their ends as node ids. `whole` says that `ids` holds all nodes, which allows a faster query."""
        if whole and self._count() <= _MOST_IN_ONE_QUERY:
            names = list(self.types) or stored_types(self.db)
            node_bits = (63 - len(names).bit_length()) // 2
            # A bit is spare, for the nodes that are created meanwhile.
            if self.ids.max(initial=0) < 2 ** (node_bits - 1):
                with suppress(OutOfMemoryError):
                    return self._in_one_pass(names, node_bits)
        return self._node_by_node()

    def _in_one_pass(self, names: list[str], node_bits: int) -> Links:
        """A pass over the relationship store takes a third of the time of following each node's chain."""
        # Neo4j sends what it has collected in the order of the store twice as fast as groups by type.
        text = (
            f"{self._match} RETURN id(r) / {_LIST_LENGTH}, collect($codes[type(r)] + id(n) * $factor + id(m))"
        )
        codes = {name: number << 2 * node_bits for number, name in enumerate(names)}

        def read(tx: Transaction) -> Ids:
            # Each list becomes an array as it arrives, so Python's integers stay few and in the cache.
            return joined_ids(row[1] for row in tx.run(text, codes=codes, factor=2**node_bits))

        packed, mask = self.db.transact(read, write=False, seconds=None), 2**node_bits - 1
        types = (packed >> 2 * node_bits).astype(np.int32)
        return Links(packed >> node_bits & mask, packed & mask, types, names)

    def _node_by_node(self) -> Links:
        numbers: dict[str, int] = {}
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32))]
        text = f"{self._match} RETURN type(r), collect({_PACKED})"
        for names, counts, ends in scan(self.db, self.ids, text, _unpack):
            types = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
            parts.append((*ends, np.repeat(types, counts)))
        sources, targets, types = map(np.concatenate, zip(*parts, strict=True))
        return Links(sources, targets, types, list(numbers))

    def _count(self) -> int:
        patterns = [f"()-[:{quote(name)}]->()" for name in self.types] or ["()-->()"]
        return int(self.db.fetch(f"RETURN {' + '.join(f'COUNT {{ {each} }}' for each in patterns)}")[0][0])

    def with_ids(self, name: str | None = None) -> pl.DataFrame:
        """The `source` id, `type`, `target` id and `id` of each, and the `value` of a property."""

        def read(rows: list[neo4j.Record], first: int) -> tuple[pl.DataFrame, pl.Series]:
            names, counts, (starts, ends) = _unpack(rows, first)
            values = [value for row in rows for value in row[3]]
            links = {
                "source": starts,
                "type": pl.Series(names, dtype=pl.String).gather(np.repeat(np.arange(len(names)), counts)),
                "target": ends,
                "id": joined_ids(row[2] for row in rows),
                "filled": pl.Series([each for row in rows for each in row[4]], dtype=pl.Boolean),
            }
            return pl.DataFrame(links), property_column(values)

        text = (
            f"{self._match} WITH r, {_PACKED} AS packed, r[$name] AS value "
            "RETURN type(r), collect(packed), collect(id(r)), collect(value), collect(value IS NOT NULL)"
        )
        parts = [
            read([], 0),
            *scan(self.db, self.ids, text, read, {"name": name or "kgx_none"}, _PROPERTY_SPAN),
        ]
        links = pl.concat([links for links, _ in parts])
        places = links.select(
            pl.when("filled").then(pl.col("filled").cum_sum().cast(pl.Int64) - 1)
        ).to_series()
        return links.drop("filled").with_columns(value=joined([values for _, values in parts]).gather(places))

    def properties(self, links: Links) -> Properties:
        """The properties of some of them, whose ends are rows of `ids`."""
        sources, targets, types, type_names = links

        def names() -> set[str]:
            text = f"{self._match} WITH DISTINCT keys(r) AS names UNWIND names AS name RETURN DISTINCT name"
            parts = scan(self.db, self.ids, text, lambda rows, _: rows)
            return {row[0] for rows in parts for row in rows if is_users_property(row[0])}

        def read(name: str) -> pl.Series:
            named_types = pl.Series(type_names, dtype=pl.String).gather(types)
            wanted = pl.DataFrame(
                {"source": self.ids[sources], "type": named_types, "target": self.ids[targets]}
            )
            return matched(wanted, self.with_ids(name).sort("id"))["value"]

        return Properties(names, read)


def matched(wanted: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """For each wanted relationship, the stored one with the same ends and type. Parallel ones pair off in order."""
    ordinal = pl.int_range(pl.len()).over(ENDS).alias("ordinal")
    return wanted.with_columns(ordinal).join(
        stored.with_columns(ordinal), on=[*ENDS, "ordinal"], how="left", maintain_order="left"
    )


def stored_types(db: Connection) -> list[str]:
    return list(
        db.fetch("CALL db.relationshipTypes() YIELD relationshipType AS name RETURN collect(name)")[0][0]
    )


def _unpack(rows: list[neo4j.Record], first: int) -> _Unpacked:
    packed = joined_ids(row[1] for row in rows)
    ends = (packed >> _TARGET_BITS) + first, packed & (2**_TARGET_BITS - 1)
    return [row[0] for row in rows], as_ids([len(row[1]) for row in rows]), ends
