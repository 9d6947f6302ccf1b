"""The database's name map, kept on its one `KgxStore` node, which also reserves the names of results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kgx.core.errors import KgxError
from kgx.database.connection import Connection, Transaction
from kgx.database.lease import ensure_unique
from kgx.sources.mapping.names import NameMap, is_reserved
from kgx.sources.mapping.statements import ITEM, POSITION
from kgx.sources.mapping.vocabularies import FIXED_IRIS

Returned = TypeVar("Returned")

FORMAT = 1


@dataclass
class StoredNameMap(NameMap):
    """A name map and what else is recorded once for a database.

    Attributes:
        unlisted: Many-valued properties whose `_all` lists some nodes may still lack.
        types: Every relationship type that a load has used. Neo4j limits their number.
        last_origin: The highest number given to an origin. Numbers are never given twice.
    """

    unlisted: set[str] = field(default_factory=set)
    types: set[str] = field(default_factory=set)
    last_origin: int = 0

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "StoredNameMap":
        if record.get("format", FORMAT) > FORMAT:
            raise KgxError(f"A later kgx wrote this database, in format {record['format']}. Upgrade kgx.")
        return cls(
            iris=dict(zip(record.get("names", ()), record.get("iris", ()), strict=True)),
            many=set(record.get("many", ())),
            results=set(record.get("results", ())),
            language=record.get("language", cls.language),
            unlisted=set(record.get("unlisted", ())),
            types=set(record.get("types", ())),
            last_origin=record.get("last_origin", 0),
        )

    def record(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "names": list(self.iris),
            "iris": list(self.iris.values()),
            "many": sorted(self.many),
            "results": sorted(self.results),
            "language": self.language,
            "unlisted": sorted(self.unlisted),
            "types": sorted(self.types),
            "last_origin": self.last_origin,
        }


def read_name_map(db: Connection) -> StoredNameMap:
    """The stored map, or an empty one."""
    found = db.fetch("MATCH (store:KgxStore) RETURN properties(store)")
    return StoredNameMap.from_record(found[0][0] if found else {})


def read_iris(db: Connection) -> dict[str, str]:
    """The IRI behind each name that came from RDF."""
    return read_name_map(db).iris


def change_name_map(
    db: Connection,
    change: Callable[[StoredNameMap], Returned],
    check: Callable[[Transaction], object] | None = None,
) -> Returned:
    """Let `change` alter the map while it is locked. It may be called again, so it must be repeatable."""
    ensure_unique(db, "KgxStore", "id")

    def work(tx: Transaction) -> Returned:
        if check:
            check(tx)
        tx.run("MERGE (store:KgxStore {id: 1}) SET store.id = 1").consume()
        name_map = StoredNameMap.from_record(
            tx.run("MATCH (store:KgxStore) RETURN properties(store)").value()[0]
        )
        returned = change(name_map)
        tx.run("MATCH (store:KgxStore) SET store += $record", record=name_map.record()).consume()
        return returned

    return db.transact(work)


def check_result_name(name_map: NameMap, name: str) -> None:
    """Refuse a name under which a result would overwrite loaded RDF or kgx's own records."""
    if is_reserved(name) or (name == POSITION and ITEM in name_map.iris.values()):
        raise KgxError(f"{name!r} is a name that kgx keeps for itself. Choose another.")
    if name_map.holds(name):
        raise KgxError(f"{name!r} holds loaded RDF, which results never overwrite. Choose another name.")
    if name in FIXED_IRIS:
        raise KgxError(f"{name!r} is kept for <{FIXED_IRIS[name]}>. Choose another name.")


def reserve_result_name(db: Connection, *names: str) -> None:
    """Keep later loads from using these names. All are reserved, or none."""

    def reserve(name_map: StoredNameMap) -> None:
        for name in names:
            check_result_name(name_map, name)
        name_map.results.update(names)

    if not read_name_map(db).results.issuperset(names):
        change_name_map(db, reserve)


def release_result_name(db: Connection, *names: str) -> None:
    """Free names, once no result is left under them."""
    if read_name_map(db).results.intersection(names):
        change_name_map(db, lambda name_map: name_map.results.difference_update(names))
