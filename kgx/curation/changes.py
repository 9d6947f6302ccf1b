"""What accepting a finding does to the graph, and undoing it, within the caller's transaction.

Each function refuses before it writes anything.
"""

from collections.abc import Iterable, Sequence

from kgx.core.graph import STORAGE_LABELS
from kgx.curation.records import End, Finding
from kgx.database.connection import Connection, Transaction
from kgx.database.projection.identity import MARK, Identity, title_expression
from kgx.database.quoting import quote
from kgx.database.rdf.curated import add_class, remove_link, restore_link, take_back_class
from kgx.database.rdf.spool import NO_ORIGIN
from kgx.database.results.records import read_runs, written_names
from kgx.sources.mapping.keys import BLANK

_ENDS = "MATCH (a) WHERE elementId(a) = $head MATCH (b) WHERE elementId(b) = $tail"


class RefusalError(Exception):
    """A decision that cannot be carried out. Its message is the reason."""


class Locator:
    """Finds the nodes of findings, which may have moved, or been deleted and their ids given to others."""

    def __init__(self, db: Connection, key_properties: Iterable[str | None]) -> None:
        self.results = sorted(written_names(read_runs(db)))
        self._title = title_expression(db)
        self._identities = {key: Identity.of_nodes(db, self.results, key) for key in set(key_properties)}

    def locate(self, tx: Transaction, findings: Sequence[Finding]) -> dict[End, str]:
        """The element id of each end that is still there."""
        found: dict[End, str] = {}
        for key, identity in self._identities.items():
            ends = {end for each in findings if each.key_property == key for end in each.ends}
            described = f"elementId(n), {identity.expression}, {self._title}"
            query = f"MATCH (n) WHERE id(n) IN $ids RETURN id(n), {described}"
            by_id = {
                row[0]: row[1:]
                for row in tx.run(query, identity.parameters, ids=[end.id for end in ends]).values()
            }
            found |= {
                end: by_id[end.id][0]
                for end in ends
                if end.id in by_id and _is_same(identity, end, *by_id[end.id][1:])
            }
            if moved := [end for end in ends - found.keys() if not end.check.startswith(MARK)]:
                query = f"MATCH (n) WHERE {identity.expression} IN $checks RETURN {described}"
                rows = tx.run(query, identity.parameters, checks=[end.check for end in moved]).values()
                for end in moved:
                    if len(matches := [row[0] for row in rows if _is_same(identity, end, *row[1:])]) == 1:
                        found[end] = matches[0]
        return found


def _is_same(identity: Identity, end: End, check: str, title: str) -> bool:
    if not end.check.startswith(MARK):
        # A blank node's key may come from its place in a file.
        return check == end.check and (title == end.title or not check.startswith(BLANK))

    def properties(signature: str) -> set[str]:
        parts = {part for part in signature.split(MARK)[2:] if "=" in part}
        return {part for part in parts if part.partition("=")[0] not in identity.parameters["written"]}

    # A node without a key may be given labels, and be edited as long as it keeps its name.
    same_place = check.split(MARK)[:2] == end.check.split(MARK)[:2]
    return same_place and (title == end.title != "" or properties(check) == properties(end.check))


class Change:
    """One finding's place in the graph."""

    def __init__(self, tx: Transaction, finding: Finding, places: dict[End, str]) -> None:
        if finding.is_edited:
            raise RefusalError("its head, relation or tail was edited. Search again")
        for end in finding.ends:
            if end not in places:
                raise RefusalError(f"{end.name} is no longer in the database, or has changed")
        self._tx, self._finding = tx, finding
        self._ends = {"head": places[finding.ends[0]], "tail": places[finding.ends[-1]]}
        self._type = quote(finding.tail_name if finding.kind == "class" else finding.relation)

    def _run(self, text: str, **parameters: object) -> list[list[object]]:
        return self._tx.run(f"{_ENDS} {text}", self._ends | parameters).values()

    def _links(
        self, returned: str = "elementId(r)", arrow: str = "->", **parameters: object
    ) -> list[list[object]]:
        return self._run(
            f"MATCH (a)-[r:{self._type}]{arrow}(b) WHERE r.kgx_derived IS NULL RETURN {returned}",
            **parameters,
        )

    def check(self) -> None:
        """Refuse a finding that the graph has overtaken."""
        finding = self._finding
        if finding.kind == "suspect":
            if not self._links():
                raise RefusalError("the triple is no longer stored")
        elif finding.kind == "class":
            if self._run(f"RETURN a:{self._type}")[0][0]:
                raise RefusalError(f"{finding.head_name} has since been given that class")
        elif self._links(arrow="-" if finding.kind == "duplicate" else "->"):
            raise RefusalError("the triple has since been stored")

    def make(self) -> list[str]:
        """Carry the finding out, and return the records of the links that it removed."""
        self.check()
        if self._finding.kind == "suspect":
            return [record for (link,) in self._links() if (record := remove_link(self._tx, str(link)))]
        self._check_room()
        if self._finding.kind == "class":
            add_class(self._tx, self._ends["head"], self._finding.tail_name)
        else:
            self._run(f"CREATE (a)-[:{self._type}]->(b)")
        return []

    def _check_room(self) -> None:
        finding = self._finding
        if finding.kind == "class":
            classes = f"size([label IN labels(a) WHERE NOT label IN {list(STORAGE_LABELS)}])"
            limits = [
                (finding.head_limit, classes, f"{finding.head_name} has since been given another class")
            ]
        else:
            count = "COUNT {{ MATCH {} RETURN DISTINCT other }}".format
            limits = [
                (
                    finding.head_limit,
                    count(f"(a)-[:{self._type}]->(other)"),
                    f"{finding.head_name} has since been given another {finding.relation}",
                ),
                (
                    finding.tail_limit,
                    count(f"(b)<-[:{self._type}]-(other)"),
                    f"{finding.tail_name} has since become the {finding.relation} of another",
                ),
            ]
        for limit, counted, reason in limits:
            if limit and self._run(f"RETURN {counted} >= $limit", limit=limit)[0][0]:
                raise RefusalError(reason)

    def revert(self, results: Sequence[str]) -> None:
        """Undo `make`. What kgx computed for an added link, its `results`, goes with it."""
        finding = self._finding
        if finding.kind == "suspect":
            for record in finding.removed or ():
                restore_link(self._tx, record, self._ends["head"], self._ends["tail"])
        elif finding.kind == "class":
            take_back_class(self._tx, self._ends["head"], finding.tail_name)
        else:
            self._take_back_link(results)

    def _take_back_link(self, results: Sequence[str]) -> None:
        own = "[key IN keys(r) WHERE NOT key IN $results]"
        links = self._links(f"elementId(r), [] + r.kgx_origins, {own}", results=results)
        the_link = "MATCH (a)-[r]->(b) WHERE elementId(r) = $link"
        if bare := [link for link, _, properties in links if not properties]:
            self._run(f"{the_link} DELETE r", link=bare[0])
        elif loaded := [(link, origins) for link, origins, _ in links if isinstance(origins, list)]:
            # A source has since stated the triple too, so it stays, as that source's alone.
            link, origins = loaded[0]
            origins = [each for each in origins if each != NO_ORIGIN]
            self._run(
                f"{the_link} SET r.kgx_origins = $origins",
                link=link,
                origins=origins[0] if len(origins) == 1 else origins,
            )
        elif links:
            raise RefusalError(
                "the link has since been given properties, which would be lost. Delete it in Cypher first"
            )
