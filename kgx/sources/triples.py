"""What every source gives: batches of triples as columns.

| Column | Holds |
|---|---|
| `subject` | An IRI without brackets, `_:label` for a blank node, or a table's plain key |
| `predicate` | An IRI, or a table's plain relation or column name |
| `object` | The same as a subject; or a literal's lexical form, escapes decoded; or a triple term |
| `datatype` | Null for a resource, the datatype's IRI for every literal, TRIPLE_TERM for a triple term |
| `language` | A lower-case language tag, with `--ltr` or `--rtl` if it has a direction, else null |
| `graph` | The named graph, written like a subject; null for the default graph |

A triple term is the canonical N-Triples text of its three parts, without the final dot. Blank node labels are
local to their source, and the same each time that it is read.

A table of edges may add columns, the same in each batch, named LINK_PROPERTY and a property's name. Each is a
struct of `object` and `datatype`: a literal that describes that row's link, or nulls.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import polars as pl

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
TRIPLE_TERM = "<<>>"
LINK_PROPERTY = "link:"

TRIPLE_SCHEMA = pl.Schema(
    dict.fromkeys(("subject", "predicate", "object", "datatype", "language", "graph"), pl.String)
)


@dataclass
class Tally:
    """What became of a source's statements. It yields `read - filtered - rejected` of them."""

    read: int = 0
    filtered: int = 0
    repaired: int = 0
    rejected: int = 0


@runtime_checkable
class Source(Protocol):
    @property
    def name(self) -> str:
        """The absolute path or URL, and any filters. It holds no password."""

    def batches(self, tally: Tally) -> Iterator[pl.DataFrame]:
        """Stream tables of TRIPLE_SCHEMA, counting in `tally`. A damaged source raises `KgxError`."""
