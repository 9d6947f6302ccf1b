"""What a load means for the database: its names, its origins, and whether it may go ahead."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kgx.core.errors import KgxError, UsageError, listing
from kgx.database.connection import Connection
from kgx.database.name_map import StoredNameMap, read_name_map
from kgx.database.rdf.origins import Origin, read_origins
from kgx.database.rdf.spool import Spool, Spooled
from kgx.database.rdf.upkeep import census

# The record format cannot hold more, and never forgets one.
MOST_TYPES = 2**16 - 1


def holds_resources(db: Connection) -> bool:
    return bool(db.fetch("MATCH (n:Resource) WHERE n.uri IS NOT NULL RETURN 1 LIMIT 1"))


def check_not_foreign(db: Connection) -> None:
    """Refuse a graph that another tool loaded, where kgx would give the same terms a second set of names."""
    is_configured = db.fetch("MATCH (n:_GraphConfig) RETURN count(n)")[0][0]
    # A load records its origins before its first node, so the nodes are looked for first.
    if is_configured or (holds_resources(db) and not read_name_map(db).last_origin):
        tool = "neosemantics" if is_configured else "another tool, such as rdflib-neo4j,"
        raise KgxError(
            f"This database holds RDF that {tool} loaded, and kgx would name the same terms differently. "
            "kgx can analyse and export it as it is; to load, use an empty database."
        )


class Plan:
    """A spool beside the database. Making a plan changes nothing but the spool, which learns its names.

    Attributes:
        origins: The records of the sources that need writing, as they will be.
        changed: The stored records of each source that differs from its last load.
        replaced: The origins that are already stored, and are written again.
        emptied: Those of them whose named graph is no longer in the source.
        live: All origins that will be left.
        stored: How many statements are stored of each origin that is loaded again.
    """

    def __init__(self, db: Connection, spool: Spool, language: str | None, reserved: Sequence[str]) -> None:
        self.name_map = read_name_map(db) if db.exists else StoredNameMap()
        self.is_first = not (db.exists and holds_resources(db))
        self._choose_language(language)
        names = replace(self.name_map, results=self.name_map.results.union(reserved)).assign(
            spool.term_counts()
        )
        self._new_types = {names[term] for term in spool.link_terms()} - self.name_map.types
        if db.exists:
            self._check_types(db)

        records = read_origins(db) if db.exists else []
        by_source = defaultdict(list)
        for record in records:
            by_source[record.source].append(record)
        self.stored = Counter[int]()
        if records:
            self.stored = census(db, [each.id for each in records if each.source in spool.sources])
        self.origins: list[Origin] = []
        self.changed: dict[str, list[Origin]] = {}
        self.replaced: list[int] = []
        self.emptied: list[int] = []
        numbers: dict[int, int] = {}
        for source in spool.sources.values():
            numbers |= self._add(source, by_source[source.name])
        self.live = sorted({each.id for each in (*records, *self.origins)}.difference(self.emptied))
        spool.settle(names, numbers)

    def _choose_language(self, language: str | None) -> None:
        chosen = self.name_map.language
        if language and language != chosen and self.name_map.last_origin:
            raise UsageError(
                f"This database prefers the language {chosen!r}. Only its first load can choose."
            )
        self.name_map.language = language or chosen

    def _check_types(self, db: Connection) -> None:
        if not self._new_types:
            return
        in_use = db.fetch(
            "CALL db.relationshipTypes() YIELD relationshipType RETURN collect(relationshipType)"
        )
        total = len(self._new_types.union(self.name_map.types, in_use[0][0]))
        if total > MOST_TYPES:
            raise KgxError(
                f"This load would bring the database to {total:,} relationship types, and Neo4j holds only "
                f"{MOST_TYPES:,}, deleted ones included. Load fewer predicates."
            )

    def _add(self, source: Spooled, old: list[Origin]) -> dict[int, int]:
        """Plan one source, and return the stored number for each of the spool's numbers for its origins."""
        digest = f"{source.digest:016x}"
        by_graph = {each.graph: each for each in old}
        is_whole = all(each.finished and each.triples == self.stored[each.id] for each in old)
        if any(each.digest != digest for each in old):
            self.changed[source.name] = old
        elif old and is_whole and source.graphs.keys() <= by_graph.keys():
            return {}
        # Even an empty source leaves a record.
        graphs = list(source.graphs) or [None]
        for graph in graphs:
            if graph not in by_graph:
                self.name_map.last_origin += 1
                by_graph[graph] = Origin(self.name_map.last_origin, source.name, graph)
        self.replaced += [each.id for each in old]
        self.emptied += [by_graph[graph].id for graph in by_graph.keys() - set(graphs)]
        self.origins += [
            replace(each, digest=digest, blank_prefixes=source.blank_prefixes, finished=False)
            for each in by_graph.values()
        ]
        return {number: by_graph[graph].id for graph, number in source.graphs.items()}

    def extend(self, stored: StoredNameMap) -> None:
        """Add this load's names, origins and many-valued properties to the stored map."""
        planned = self.name_map
        clashes = [name for name in stored.results - planned.results if planned.holds(name)]
        if clashes:
            raise KgxError(
                f"A result was just written as {listing(clashes)}, which this load needs. Load again."
            )
        stored.iris |= planned.iris
        stored.types |= self._new_types
        stored.language, stored.last_origin = planned.language, planned.last_origin
        if not self.is_first:
            stored.unlisted |= planned.many - stored.many
        stored.many |= planned.many
