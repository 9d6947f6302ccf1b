"""The `KgxSource` records: one for each origin, which is a source and a named graph."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

from kgx.core.errors import listing
from kgx.core.progress import warn
from kgx.database.connection import Connection
from kgx.database.name_map import FORMAT
from kgx.database.rdf.change import Change


@dataclass
class Origin:
    """One record.

    Attributes:
        id: The number that statements list.
        graph: The key of the named graph, or None for the default graph.
        digest: Of the whole source, as last loaded. Null once its deletion has begun.
        blank_prefixes: What the keys of the source's blank nodes start with.
        triples: How many distinct statements it made.
        finished: False while it is being loaded or deleted, and after that was interrupted.
    """

    id: int
    source: str
    graph: str | None = None
    digest: str | None = None
    blank_prefixes: Sequence[str] = ()
    triples: int = 0
    finished: bool = False

    def record(self) -> dict[str, object]:
        return asdict(self) | {"format": FORMAT}


def read_origins(db: Connection) -> list[Origin]:
    records = db.fetch("MATCH (origin:KgxSource) RETURN properties(origin) ORDER BY origin.id")
    known = [each.name for each in fields(Origin)]
    return [Origin(**{name: record[name] for name in known if name in record}) for (record,) in records]


def warn_of_unfinished(db: Connection) -> None:
    if names := sorted({each.source for each in read_origins(db) if not each.finished}):
        warn(f"Only part of {listing(names)} is stored. If no load or delete is running, run it again.")


def save_origins(change: Change, origins: Sequence[Origin]) -> None:
    """Create or overwrite records, all at once."""
    if origins:
        change.write(
            "CALL () { MATCH (old:KgxSource) WHERE old.id IN $ids DELETE old } "
            "UNWIND $records AS record CREATE (origin:KgxSource) SET origin = record, origin.changed = datetime()",
            ids=[each.id for each in origins],
            records=[each.record() for each in origins],
        )


def delete_origins(change: Change, ids: Sequence[int]) -> None:
    if ids:
        change.write("MATCH (origin:KgxSource) WHERE origin.id IN $ids DELETE origin", ids=ids)
