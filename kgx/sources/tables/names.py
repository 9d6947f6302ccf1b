"""What the names of columns mean, and whether a table's first row holds names."""

import re
from collections.abc import Sequence

# Pairs of names for a link's two ends. An earlier pair wins: `source` beside `head` and `tail` is a property.
_ENDS = (
    "head tail, subject object, subj obj, sub obj, s o, h t, source target, source destination, source dest, "
    "src dst, src dest, src tgt, src trg, src target, from to, start end, origin destination, node1 node2, "
    "entity1 entity2, e1 e2, id1 id2, u v, lhs rhs, parent child"
)
_RELATIONS = (
    "relation predicate relationship rel pred p r relationtype relationshiptype edgetype reltype property "
    "edge type label interaction"
)
_KEYS = ("key", "uri", "iri", "id", "nodeid", "node", "entity", "identifier", "vertex")
_OTHER_WORDS = (
    "name title class category group community label labels weight score value date year description "
    "seed seeds person people user item film movie actor director author paper company product customer"
)
_NUMBER = re.compile(r"[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?")


def _plain(name: str | None) -> str:
    """A name without its case and punctuation, or the group in Neo4j's `:START_ID(Person)`."""
    return re.sub(r"\(.*\)|[\W_]", "", (name or "").lower())


def _find(names: Sequence[str | None], word: str) -> int | None:
    plain = [_plain(name) for name in names]
    endings = ("", "id", "key", "uri", "iri", "node", "nodeid", "entity", "name") if len(word) > 1 else ("",)
    return next((plain.index(word + ending) for ending in endings if word + ending in plain), None)


def end_columns(names: Sequence[str | None]) -> tuple[int, int] | None:
    """Where a link's head and tail are.

    >>> end_columns(["weight", "Target ID", "source_id"])
    (2, 1)
    """
    for pair in _ENDS.split(", "):
        head, tail = (_find(names, word) for word in pair.split())
        if head is not None and tail is not None:
            return head, tail
    return None


def relation_columns(names: Sequence[str | None]) -> list[int]:
    """The columns that may hold a link's relation, likeliest first."""
    return [column for word in _RELATIONS.split() if (column := _find(names, word)) is not None]


def key_column(names: Sequence[str | None]) -> int | None:
    """Where a node's key is, if a name says so."""
    plain = [_plain(name) for name in names]
    return next((plain.index(word) for word in _KEYS if word in plain), None)


def is_number(cell: str | None) -> bool:
    return bool(cell and _NUMBER.fullmatch(cell))


def is_known_header(row: Sequence[str | None]) -> bool:
    """Whether a row's words alone show that it names columns."""
    cells = [cell for cell in row if cell]
    words = {*_KEYS, *_OTHER_WORDS.split()}
    if not cells:
        return False
    known = [_plain(cell) in words or re.search(r"[a-z]I[dD]$|[_ :](?i:id|name)$", cell) for cell in cells]
    return bool(end_columns(row) or key_column(cells[:1]) == 0 or all(known))


def is_header(row: Sequence[str | None], below: Sequence[Sequence[str | None]]) -> bool | None:
    """Whether a row names the columns of the rows below it. None if nothing tells.

    >>> is_header(["town", "people"], [["Ely", "20112"]]), is_header(["Q1", "Ely"], [["Q2", "Wells"]])
    (True, False)
    """
    # A header that is repeated, as in files that were joined, is no evidence.
    columns = [
        [other[place] for other in below if other[place] and other != row] for place in range(len(row))
    ]
    filled = [(cell, column) for cell, column in zip(row, columns, strict=True) if cell and column]
    everything = {cell for column in columns for cell in column}
    recurring = [cell for cell, _ in filled if cell in everything]
    # Keys as short as u, v, s and o may well be data.
    if is_known_header(row) and not any(len(cell) == 1 for cell in recurring):
        return True
    if any(cell in column for cell, column in filled):
        return False
    coded = [(cell, column) for cell, column in filled if sum(map(_is_code, column)) > 0.9 * len(column)]
    if any(
        _shape(cell) not in map(_shape, column) and not is_number(cell) and _is_word(cell)
        for cell, column in coded[:1]
    ):
        return True
    return False if coded or recurring or any(is_number(cell) for cell in row) else None


def _is_code(cell: str) -> bool:
    """Numbers, dates, ids and IRIs."""
    return bool(re.search(r"\d|://|^/", cell))


def _is_word(cell: str) -> bool:
    return (
        "://" not in cell
        and not cell.startswith("/")
        and cell.lower() not in ("na", "n/a", "null", "nan", r"\n")
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))
