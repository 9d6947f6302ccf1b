"""Tables of triples or edges as batches, and which of their columns is which."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.progress import say, warn
from kgx.sources.rejects import Rejects
from kgx.sources.tables.names import end_columns, is_number, key_column, relation_columns
from kgx.sources.tables.nodes import as_batch, complete_rows, node_batches
from kgx.sources.tables.table import Table
from kgx.sources.tables.values import keys, spellings, warn_of_twins
from kgx.sources.triples import LINK_PROPERTY

DEFAULT_RELATION = "link"
_TRIPLE = ("head", "relation", "tail")
_RELATION_LAST = ("head", "tail", "relation")


@dataclass(frozen=True)
class _Roles:
    """Columns by role. `properties` maps a column to the name of its property."""

    head: str
    tail: str
    relation: str | None
    properties: dict[str, str]


def link_batches(
    table: Table, rejects: Rejects, columns: str | None = None, *, in_split: bool = False
) -> Iterator[pl.DataFrame]:
    """Read a table of links; or of nodes, if its header names a key and no link.

    Args:
        columns: The user's names for the columns, separated by commas.
        in_split: Whether this is a train, valid or test file, where three columns are always a triple.
    """
    if not table.columns:
        if in_split:
            return
        raise KgxError(f"{table.name} is empty. Check the program that wrote it.")
    own = table.content_columns
    if not columns and own[0] in ("tconst", "nconst", "titleId"):
        raise KgxError(
            f"{table.name} is one of IMDb's tables. Load its folder with `kgx load imdb --dump FOLDER`, or name "
            "its --columns to read it as links."
        )
    if table.named and not columns and not end_columns(own) and key_column(own[:1]) == 0:
        yield from node_batches(table, rejects)
        return
    roles = _roles(table, _given_names(table, columns) if columns else _names(table, in_split))
    typed = spellings(table, list(roles.properties))
    needed = {roles.head: "head", roles.tail: "tail"} | (
        {roles.relation: "relation"} if roles.relation else {}
    )
    warn_of_twins(table, [roles.head, roles.tail])
    if roles.relation:
        warn_of_twins(table, [roles.relation])
    for rows in complete_rows(table, needed, rejects):
        triples = pl.DataFrame({"subject": rows[roles.head], "object": rows[roles.tail]}).with_columns(
            predicate=rows[roles.relation] if roles.relation else pl.lit(DEFAULT_RELATION)
        )
        properties = (
            rows[column]
            .to_frame()
            .select(typed[column].literals(pl.first()))
            .to_series()
            .alias(LINK_PROPERTY + name)
            for column, name in roles.properties.items()
        )
        yield as_batch(triples.with_columns(properties))


def _given_names(table: Table, columns: str) -> list[str]:
    names = [name.strip() for name in columns.split(",")]
    if len(set(names)) != len(names) or len(names) != len(table.content_columns) or not end_columns(names):
        raise UsageError(
            f"columns must give {table.name}'s {len(table.content_columns)} columns a name each, with head and "
            f"tail among them, as in head,relation,tail. Got {columns!r}."
        )
    return names


def _roles(table: Table, names: list[str]) -> _Roles:
    columns = table.content_columns
    head, tail = end_columns(names) or (0, 1)
    # Gephi's column Type says only whether an edge is directed.
    relations = [
        place
        for place in relation_columns(names)
        if place not in (head, tail)
        and not _values(table, place).str.to_lowercase().is_in(["directed", "undirected"]).all()
        and (names[place].lower() != "label" or not table.sample[columns[place]].has_nulls())
    ]
    relation = relations[0] if relations else None
    properties = {
        column: "weight" if name.lower() == "weight" else name
        for place, (column, name) in enumerate(zip(columns, names, strict=True))
        if place not in (head, tail, relation)
    }
    return _Roles(columns[head], columns[tail], None if relation is None else columns[relation], properties)


def _names(table: Table, in_split: bool) -> list[str]:
    """Names that say the columns' roles: the table's own if they do, else by position and content."""
    own = table.content_columns
    if end_columns(own):
        return own
    if len(own) < 2:
        raise KgxError(
            f"{table.name} has one column, but a link needs two or three, separated by tabs, commas, "
            "semicolons or spaces. If it is RDF, give its --format."
        )
    if table.named:
        return _names_by_position(table, in_split)
    names = list(_leading_names(table, in_split))
    if len(own) > len(names) and _numeric_share(table, len(names)) > 0.5:
        names.append("weight")
    if table.layout and table.layout.unsure and not in_split and _looks_like_words(table):
        first = listing(table.sample.select(own).row(0))
        warn(
            f"{table.name} begins with {first}, taken for data. If that is a header, change it to {','.join(names)}."
        )
    return [*names, *own[len(names) :]]


def _names_by_position(table: Table, in_split: bool) -> list[str]:
    """The roles in a table whose header has words of its own, as in user,film,rating."""
    own = table.content_columns
    relations = relation_columns(own)
    if len(own) == 3 and (1 in relations or in_split):
        return list(_TRIPLE)
    describes_links = all(
        _numeric_share(table, place) > 0.5 or place in relations for place in range(2, len(own))
    )
    if describes_links and not {0, 1} & set(relations) and not _has_fractions(table, 1):
        say(f"Reading {table.name} as links from {own[0]} to {own[1]}.")
        return ["head", "tail", *own[2:]]
    raise _unclear(table, f"its columns ({listing(own, 6)}) include no head and tail, or source and target")


def _leading_names(table: Table, in_split: bool) -> tuple[str, ...]:
    """The roles of the first columns of a table without a header."""
    if len(table.content_columns) == 2:
        return ("head", "tail")
    # OpenKE's files, such as train2id.txt.
    if re.search(r"2id\.[^/]*$", table.name):
        return _RELATION_LAST
    if table.sample.is_empty() or (in_split and not _has_fractions(table, 2)):
        return _TRIPLE
    first, second, third = (_values(table, place).unique() for place in range(3))
    shares = [_numeric_share(table, place) for place in range(3)]
    second_is_node, third_is_node = (first.is_in(column.implode()).any() for column in (second, third))
    if shares[2] > 0.5 and shares[1] > 0.5:
        if not _has_fractions(table, 2) and len(third) > 4 * len(second):
            raise _unclear(table, "its three columns of whole numbers could be triples or weighted edges")
        return ("head", "tail")
    if (
        shares[2] > 0.5
        and (shares[0] <= 0.5 or _has_fractions(table, 2))
        and (shares[2] == 1 or second_is_node)
    ):
        return ("head", "tail")
    if second_is_node and not third_is_node and len(third) < len(second):
        say(f"Reading the columns of {table.name} as head, tail, relation.")
        return _RELATION_LAST
    return _TRIPLE


def _unclear(table: Table, why: str) -> KgxError:
    return KgxError(
        f"Cannot tell the links in {table.name}: {why}. Name its columns in order, as in "
        "--columns head,relation,tail or head,tail,weight; or give it as --nodes if it describes nodes."
    )


def _values(table: Table, place: int) -> pl.Series:
    return keys(table.sample[table.content_columns[place]], table.name).drop_nulls()


def _numeric_share(table: Table, place: int) -> float:
    values = _values(table, place).head(1000)
    return sum(map(is_number, values)) / max(1, len(values))


def _has_fractions(table: Table, place: int) -> bool:
    return _numeric_share(table, place) > 0.5 and _values(table, place).str.contains("[.,eE]").any()


def _looks_like_words(table: Table) -> bool:
    """Whether the first row could be a header: it has no digit, and the table is too long to be a toy."""
    return len(table.sample) > 10 and not re.search(
        r"\d", "".join(map(str, table.sample.select(table.content_columns).row(0)))
    )
