"""Joins incoming statements with those that a stored node or link already has."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from kgx.database.rdf.appearance import Appearance
from kgx.database.rdf.change import Change
from kgx.database.rdf.natives import same
from kgx.database.rdf.rewrite import label_key
from kgx.database.rdf.stored import Stored
from kgx.database.rdf.terms import COLUMNS, TERMS, encode
from kgx.sources.mapping.names import ALL
from kgx.sources.mapping.statements import IS_CLASS, IS_LITERAL
from kgx.sources.mapping.visible import many_valued


@dataclass
class Update:
    """What to write to one owner, and what it must still hold then. A property that is None goes."""

    owner: int
    properties: dict[str, Any]
    added_labels: list[str]
    removed_labels: list[str]
    expected: dict[str, Any]


class Merge:
    """Replaces the statements of some origins by incoming ones, but for what was edited in Cypher.

    Attributes:
        added: The incoming statements that are new.
        removed: The stored statements that go.
        overruled: The incoming statements that an edit keeps out.
    """

    def __init__(
        self, stored: Stored, incoming: pl.DataFrame, replaced: Collection[int], change: Change
    ) -> None:
        self._stored, self._change = stored, change
        new = stored.marked(incoming.select(COLUMNS)).join(
            stored.terms, on=COLUMNS, how="anti", nulls_equal=True
        )
        self.added, self.overruled = new.filter(~pl.col("edited")), new.filter("edited")
        self.removed = stored.terms.filter(~pl.col("edited"), pl.col("origin").is_in(list(replaced))).join(
            incoming, on=COLUMNS, how="anti", nulls_equal=True
        )

    def updates(self) -> Iterator[Update]:
        stored, name_map = self._stored, self._change.name_map
        changed = pl.concat([self.added["owner"], self.removed["owner"]]).unique().sort()
        if changed.is_empty():
            return
        before = stored.terms.filter(pl.col("owner").is_in(changed.implode()))
        kept = before.filter(~pl.col("edited")).join(self.removed, on=COLUMNS, how="anti", nulls_equal=True)
        after = pl.concat([kept.select(COLUMNS), self.added.select(COLUMNS)])
        self._change.note_many_valued(many_valued(after.filter(IS_LITERAL)))

        appearance = Appearance(after, len(stored.properties), name_map)
        texts = encode(
            pl.concat([appearance.lines, before.filter("edited").select("owner", "line")]), appearance.count
        )
        properties = appearance.properties(0, appearance.count)
        for owner, name in self.removed.filter(IS_LITERAL).select("owner", "name").unique().iter_rows():
            properties[owner].setdefault(name, None)
            properties[owner].setdefault(name + ALL, None)
        lost_classes = self.removed.filter(IS_CLASS).join(
            appearance.classes, on=["owner", "name"], how="anti"
        )
        gained, lost = _names_by_owner(self.added.filter(IS_CLASS)), _names_by_owner(lost_classes)
        had = _names_by_owner(before.filter(IS_CLASS))
        for owner, text in zip(changed.to_list(), texts.gather(changed).to_list(), strict=True):
            actual = stored.properties[owner]
            differing = {
                key: value for key, value in properties[owner].items() if not same(value, actual.get(key))
            }
            added, removed = gained.get(owner, []), lost.get(owner, [])
            expected = {key: actual.get(key) for key in differing}
            expected |= {label_key(each): each in had.get(owner, ()) or None for each in added + removed}
            yield Update(owner, differing | {TERMS: text}, added, removed, expected)


def _names_by_owner(terms: pl.DataFrame) -> dict[int, list[str]]:
    return dict(terms.group_by("owner").agg(pl.col("name").unique()).iter_rows())
