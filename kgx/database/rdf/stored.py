"""Reads the statements of stored nodes and links back, and finds what was edited in Cypher.

A property or label is edited if it is not what the terms beside it would show. Loads and deletes leave both
it and its terms alone, so it stays edited, and nothing needs to watch for edits.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from kgx.database.rdf.appearance import items, scalars
from kgx.database.rdf.natives import literal, natives, same
from kgx.database.rdf.spool import NO_ORIGIN
from kgx.database.rdf.terms import COLUMNS, TERMS, checksum, decode
from kgx.sources.mapping.keys import STRUCTURAL_LABELS
from kgx.sources.mapping.names import ALL, NameMap
from kgx.sources.mapping.statements import IS_CLASS, IS_LITERAL
from kgx.sources.mapping.values import typed
from kgx.sources.mapping.visible import visible
from kgx.sources.triples import RDF, XSD

# Stands for a text that was kept by reference, and that an edit has overwritten.
_LOST = "\0lost "
_EDITED = pl.Schema({"owner": pl.UInt32, "name": pl.String, "is_class": pl.Boolean})
_CURRENT = pl.Schema(
    {"owner": pl.UInt32, "origin": pl.Int64, "name": pl.String, "position": pl.Int64}
    | dict.fromkeys(COLUMNS[4:], pl.String)
)


def properties_of(variable: str) -> str:
    """Cypher for the [key, value] pairs of a node or link, but those in `$hidden`, whose values may be large."""
    return f"[key IN keys({variable}) WHERE NOT key IN $hidden | [key, {variable}[key]]]"


class Stored:
    """Some nodes or links, numbered from 0 as `owner`.

    Attributes:
        properties: The visible properties of each.
        terms: What their terms state, with each one's `line`, and whether it is `edited`.
        edited: The `owner`, `name` and `is_class` of what differs from the terms.
    """

    def __init__(
        self,
        properties: Sequence[Sequence[tuple[str, Any]]],
        labels: Sequence[Sequence[str]] | None,
        name_map: NameMap,
    ) -> None:
        self._names = name_map.iris
        everything = [dict(pairs) for pairs in properties]
        texts = pl.Series([each.get(TERMS) for each in everything], dtype=pl.String)
        self.properties: list[dict[str, Any]] = [
            {key: value for key, value in each.items() if not key.startswith("kgx_")} for each in everything
        ]
        terms = self._resolved(decode(texts))
        self._shown = visible(typed(terms.filter(IS_LITERAL)))
        self._labels = _label_rows(labels or []).filter(~pl.col("name").is_in(STRUCTURAL_LABELS))
        classes = terms.filter(IS_CLASS).select("owner", "name").unique()
        edited_classes = pl.concat([classes, self._labels]).unique(keep="none").with_columns(is_class=True)
        self._edited_properties = list(self._find_edited_properties())
        edited = pl.DataFrame([(*each, False) for each in self._edited_properties], _EDITED, orient="row")
        self.edited = pl.concat([edited, edited_classes])
        self.terms = self.marked(terms)

    def marked(self, terms: pl.DataFrame) -> pl.DataFrame:
        """Add whether the property or label of each statement is `edited`."""
        return (
            terms.with_columns(is_class=IS_CLASS & ~IS_LITERAL)
            .join(
                self.edited.with_columns(edited=True), on=_EDITED.names(), how="left", maintain_order="left"
            )
            .with_columns(pl.col("edited").fill_null(False))
            .drop("is_class")
        )

    def _resolved(self, terms: pl.DataFrame) -> pl.DataFrame:
        """Fill in the texts that are kept by reference."""
        rows = terms["checksum"].is_not_null().arg_true()
        texts = []
        by_checksum: dict[tuple[int, str], dict[int, str]] = {}
        for owner, name, wanted in terms[rows].select("owner", "name", "checksum").iter_rows():
            text = self.properties[owner].get(name)
            if not (isinstance(text, str) and checksum(text) == wanted):
                if (owner, name) not in by_checksum:
                    values = _listed(text) + _listed(self.properties[owner].get(name + ALL))
                    by_checksum[owner, name] = {
                        checksum(each): each for each in values if isinstance(each, str)
                    }
                text = by_checksum[owner, name].get(wanted, f"{_LOST}{wanted}")
            texts.append(text)
        objects = terms["object"].rechunk().scatter(rows, texts) if texts else terms["object"]
        return terms.with_columns(object=objects).drop("slot", "checksum")

    def _find_edited_properties(self) -> Iterator[tuple[int, str]]:
        lists: dict[tuple[int, str], list[Any]] = defaultdict(list)
        several = pl.col("slot").max().over("owner", "name") > 0
        for owner, name, value in items(self._shown.filter(several)):
            lists[owner, name].append(value)
        unexplained = [set(each) for each in self.properties]
        for owner, name, value in scalars(self._shown):
            actual = self.properties[owner]
            unexplained[owner] -= {name, name + ALL}
            expected, listed = lists.get((owner, name)), actual.get(name + ALL)
            # A list of one value is missing until the load that made its property many-valued has finished.
            list_agrees = same(listed, expected or [value]) or (listed is None and expected is None)
            if not (list_agrees and same(actual.get(name), value)):
                yield owner, name
        for owner, keys in enumerate(unexplained):
            for name in sorted({self._property_of(key) for key in keys}) if keys else ():
                yield owner, name

    def _property_of(self, key: str) -> str:
        name = key.removesuffix(ALL)
        return name if name in self._names else key

    def has_own_properties(self) -> set[int]:
        """The owners that hold a value which someone set in Cypher."""
        return {
            owner
            for owner, name in self._edited_properties
            if name in self.properties[owner] or name + ALL in self.properties[owner]
        }

    def current(self) -> pl.DataFrame:
        """The statements as they now stand, and whether each is `edited`. What no source stated has no origin."""
        added_classes = self._labels.join(self.edited.filter("is_class"), on=["owner", "name"], how="semi")
        stated: dict[tuple[int, str], list[dict[str, Any]]] = defaultdict(list)
        shown = self.marked(self._shown).filter("edited")
        values, listed = natives(shown["kind"], shown["text"]), natives(shown["item_kind"], shown["item"])
        for term, value, item in zip(shown.iter_rows(named=True), values, listed, strict=True):
            stated[term["owner"], term["name"]].append(term | {"value": value, "item": item})
        rows = [
            (owner, origin, name, *rest)
            for owner, name in self._edited_properties
            for origin, *rest in self._as_edited(owner, name, stated[owner, name])
        ]
        edited = pl.concat(
            [
                pl.DataFrame(rows, _CURRENT, orient="row"),
                added_classes.with_columns(origin=pl.lit(NO_ORIGIN, pl.Int64)),
            ],
            how="diagonal",
        )
        unedited = self.terms.filter(~pl.col("edited")).select(*COLUMNS, "edited")
        return pl.concat([unedited, edited.with_columns(edited=True)])

    def _as_edited(self, owner: int, name: str, terms: list[dict[str, Any]]) -> Iterator[tuple[Any, ...]]:
        """The origin, position, lexical form, datatype and language of each value of an edited property."""
        scalar = self.properties[owner].get(name)
        if name not in self._names and isinstance(scalar, list) and scalar and isinstance(scalar[0], float):
            # A vector is one value: as several, it would lose its order.
            yield NO_ORIGIN, None, json.dumps(scalar), f"{RDF}JSON", None
            return
        listed = self.properties[owner].get(name + ALL) if name in self._names else None
        expected = [term["item"] for term in terms if term["is_item"]]
        if listed is None:
            values = _listed(scalar)
        elif same(listed, expected):
            values = _listed(scalar) + expected[1:]
        elif terms and same(scalar, terms[0]["value"]):
            values = _listed(listed)
        else:
            values = _listed(scalar) + _listed(listed)

        wanted = dict.fromkeys(map(literal, values))
        gone = []
        explained = set()
        for term in terms:
            forms = {literal(term["value"]), literal(term["item"])}
            if forms & wanted.keys():
                explained |= forms
                yield term["origin"], term["position"], term["object"], term["datatype"], term["language"]
            else:
                gone.append(term)
        for lexical, datatype in wanted:
            if (lexical, datatype) not in explained:
                yield NO_ORIGIN, *_replacement(lexical, datatype, gone.pop(0) if gone else None)


def owners_of(lists: Sequence[Sequence[Any]]) -> pl.Series:
    """For each item of some lists, the number of its list.

    >>> owners_of([["a", "b"], [], ["c"]]).to_list()
    [0, 0, 2]
    """
    return pl.Series("owner", np.repeat(np.arange(len(lists), dtype=np.uint32), list(map(len, lists))))


def _label_rows(labels: Sequence[Sequence[str]]) -> pl.DataFrame:
    # From a list of lists, Polars would build a Series for each node.
    return pl.DataFrame([owners_of(labels), pl.Series("name", list(chain.from_iterable(labels)), pl.String)])


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _replacement(lexical: str, datatype: str, replaced: dict[str, Any] | None) -> tuple[Any, ...]:
    """A new value keeps the position of the one it replaced, and its language or datatype if it fits them."""
    if replaced is None:
        return None, lexical, datatype, None
    position, old_datatype = replaced["position"], replaced["datatype"]
    if literal(replaced["value"])[1] == datatype:
        if replaced["language"]:
            return position, lexical, old_datatype, replaced["language"]
        kind = typed(pl.DataFrame({"object": [lexical], "datatype": [old_datatype]}))["kind"].item()
        if kind == replaced["kind"] and (datatype != f"{XSD}string" or not old_datatype.startswith(XSD)):
            return position, lexical, old_datatype, None
    return position, lexical, datatype, None
