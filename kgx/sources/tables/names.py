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
    "seed seeds person people user item film movie actor director author paper company product customer "
    "rating head tail relation predicate subject object source target"
)
_DATE_WORDS = (
    "birthdate birthday born created datetime died dob founded joined modified published released seen since "
    "until updated"
)
_ID_NAME = r"[a-z]I[dD]$|[_ :](?i:id)$"
# Only `\N` is missing among texts too: NA may be a country or a title.
MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", r"\n")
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
    words = _KEYS if plain[0] in _KEYS or not re.search(_ID_NAME, names[0] or "") else ("key",)
    return next((plain.index(word) for word in words if word in plain), None)


def is_date_name(name: str) -> bool:
    """Whether a column's name promises dates.

    >>> [is_date_name(name) for name in ("Release Date", "createdAt", "since", "candidates", "views_since")]
    [True, True, True, False, False]
    """
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    rest = [word for word in words if word not in ("at", "on", "first", "last", "valid")]
    return "date" in (*words[:1], *words[-1:]) or (len(rest) == 1 and rest[0] in _DATE_WORDS.split())


def is_number(cell: str | None) -> bool:
    return bool(cell and _NUMBER.fullmatch(cell))


def _is_usual_name(cell: str) -> bool:
    return _plain(cell) in (*_KEYS, *_OTHER_WORDS.split()) or bool(re.search(_ID_NAME, cell))


def is_known_header(row: Sequence[str | None]) -> bool:
    """Whether a row's words alone show that it names columns."""
    cells = [cell for cell in row if cell]
    return bool(cells and (end_columns(row) or key_column(cells[:1]) == 0 or all(map(_is_usual_name, cells))))


def is_header(row: Sequence[str | None], below: Sequence[Sequence[str | None]]) -> bool | None:
    """Whether a row names the columns of the rows below it. None if nothing tells.

    >>> is_header(["town", "size"], [["Ely", "20112"]]), is_header(["Q1", "Ely"], [["Q2", "Wells"]])
    (True, False)
    """
    # A header that is repeated, as in files that were joined, is no evidence.
    below = [other for other in below if other != row]
    columns = [[cell for other in below if (cell := other[place])] for place in range(len(row))]
    filled = [(cell, column) for cell, column in zip(row, columns, strict=True) if cell and column]
    everything = {cell for column in columns for cell in column}
    recurring = [cell for cell, _ in filled if cell in everything]
    # Keys as short as u, v, s and o may well be data.
    is_known = is_known_header(row) and not any(len(cell) == 1 for cell in recurring)
    if any(cell in column for cell, column in filled):
        return is_known and end_columns(row) is not None
    if is_known:
        return True
    coded = [(cell, column) for cell, column in filled if sum(map(_is_code, column)) > 0.9 * len(column)]
    if coded and all(row[1:]) and _stands_out(*coded[0]):
        return True
    if not recurring and sum(_is_usual_name(cell) for cell, _ in filled) >= 2:
        return True
    return False if coded or recurring or any(map(is_number, row)) else None


def _is_code(cell: str) -> bool:
    """Numbers, dates, ids and IRIs."""
    return bool(re.search(r"\d|://|^/", cell))


def _stands_out(cell: str, codes: list[str]) -> bool:
    """Whether a cell is a word, unlike the codes below it."""
    is_word = re.match(r"[^\W\d]|#", cell) and "://" not in cell and cell.lower() not in MISSING
    # Below `height_2` stand numbers, but below `Q5` other ids.
    return bool(is_word and (not _is_code(cell) or all(map(is_number, codes))))
