"""What a database holds, as batches of triples. It need not have been loaded by kgx."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import polars as pl
import pyoxigraph as ox

from kgx.core.graph import positions
from kgx.core.parallel import map_threads, spans
from kgx.core.progress import task
from kgx.database.connection import Connection
from kgx.database.name_map import read_name_map
from kgx.database.projection.identity import MARK, NEOSEMANTICS_LABELS, Identity
from kgx.database.rdf.annotations import ITS_LINK
from kgx.database.rdf.change import IN_RANGE, KEY, READ_ROWS, fetch_columns, id_limit, id_ranges
from kgx.database.rdf.links import ITEM_POSITION, ITEM_TYPE, LINK_PROPERTIES, ORIGINS
from kgx.database.rdf.origins import read_origins
from kgx.database.rdf.spool import NO_ORIGIN
from kgx.database.rdf.stored import Stored, properties_of
from kgx.sources.mapping.keys import BLANK, TRIPLE, TRIPLE_END, TRIPLE_START, written_resource
from kgx.sources.mapping.statements import IS_CLASS, IS_LINK, ITEM, LITERAL, REIFIES, TYPE
from kgx.sources.triples import RDFS, TRIPLE_SCHEMA, TRIPLE_TERM

_LINKS: dict[str, Any] = {
    "source": pl.Int64,
    "name": pl.String,
    "position": pl.Int64,
    "object": pl.String,
    "origin": pl.Int64,
    "id": pl.Int64,
}
_OVERRULED = pl.Schema({"subject": pl.String, "name": pl.String})
_N10S_BLANK = "bnode://"
# What most keys look like. The others are checked one by one.
_SURELY_VALID = (
    r"(?-u)^(https?://[\w.-]+/([\w.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*(#[\w.~/-]*)?|_:[A-Za-z][\w-]*)$"
)
# Cypher that leaves out the records of kgx and neosemantics.
_IS_DATA = f"""
(n:Resource OR none(label IN labels(n) WHERE label STARTS WITH 'Kgx' OR label IN {sorted(NEOSEMANTICS_LABELS)}))
"""
_ANNOTATED = f"""
{IN_RANGE} AND n:KgxTriple WITH n AS triple {ITS_LINK} AND r.kgx_terms IS NOT NULL
RETURN {LINK_PROPERTIES}, [(triple)<-[:reifies]-(n) | {KEY}]
"""


class Contents:
    """Reads a range of nodes at a time, with their outgoing links.

    Args:
        base: What the IRIs made for keys and names that are no IRIs start with.
        results: Whether to include what kgx computed.
        link_properties: Whether to include, as annotations, those that did not come from annotations.
    """

    def __init__(self, db: Connection, base: str, *, results: bool, link_properties: bool) -> None:
        self._db, self._base, self._link_properties = db, base, link_properties
        self.name_map = read_name_map(db)
        self._graphs = {each.id: each.graph for each in read_origins(db) if each.graph is not None}
        identity = Identity.of_nodes(db, ())
        self._key = f"CASE WHEN n.uri IS NULL THEN $mark + {identity.expression} ELSE toString({KEY}) END"
        self._parameters = identity.parameters | {
            "hidden": ["uri", ORIGINS, "kgx_derived", *(() if results else self.name_map.results)],
            "results": results,
        }
        # neosemantics shortens IRIs to prefix__name, and keeps the prefixes on a node.
        prefixes = db.fetch("MATCH (n:_NsPrefDef) RETURN properties(n)")
        self._namespaces: dict[str, str] = prefixes[0][0] if prefixes else {}
        self._overruled = _OVERRULED.to_frame()

    def batches(self) -> Iterator[pl.DataFrame]:
        if self._link_properties and self._db.fetch("MATCH (n:KgxTriple) RETURN count(n)")[0][0]:
            self._overruled = self._edited_annotations()
        ranges = [range(*span) for span in spans(id_limit(self._db, None), READ_ROWS)]
        with task("Exporting", len(ranges)) as progress:
            # Two at a time, so that the server reads one range while the other is turned into triples.
            for batch in map_threads(lambda ids: self.triples(self._statements(ids)), ranges, threads=2):
                yield batch
                progress.advance()

    def _edited_annotations(self) -> pl.DataFrame:
        """The `subject` and `name` of the reifiers' literals whose copy on the relationship was edited, and wins."""
        found = []
        for ids in id_ranges(self._db, TRIPLE):
            rows = self._db.fetch(_ANNOTATED, **self._parameters, **ids)
            edited = Stored([row[0] for row in rows], None, self.name_map).edited
            found += [(key, name) for owner, name, _ in edited.iter_rows() for key in rows[owner][1]]
        return pl.DataFrame(found, _OVERRULED, orient="row")

    def _columns(self, query: str, ids: Sequence[int]) -> list[list[Any]]:
        return fetch_columns(self._db, query, ids, **self._parameters)

    def _statements(self, ids: range) -> pl.DataFrame:
        found, keys, labels, properties = self._columns(
            f"UNWIND $rows AS i MATCH (n) WHERE id(n) = i AND {_IS_DATA} AND NOT n:KgxTriple "
            f"RETURN collect(i), collect({self._key}), collect(labels(n)), collect({properties_of('n')})",
            ids,
        )
        subjects = pl.Series(keys, dtype=pl.String)
        terms = Stored(properties, labels, self.name_map).current()
        terms = terms.with_columns(subject=subjects.gather(terms["owner"]))
        terms = terms.join(self._overruled, on=["subject", "name"], how="anti")

        *columns, detailed = self._columns(
            "UNWIND $rows AS i MATCH (a)-[r]->(n) "
            f"WHERE id(a) = i AND ($results OR r.kgx_derived IS NULL) AND {_IS_DATA} "
            f"WITH i, r, n, {LINK_PROPERTIES} AS properties "
            f"UNWIND [] + coalesce(r.kgx_origins, {NO_ORIGIN}) AS origin "
            f"RETURN collect(i), collect(type(r)), collect(coalesce({ITEM_POSITION}, 0)), collect({self._key}), "
            "collect(origin), collect(id(r)), collect(CASE WHEN properties <> [] THEN [id(r), properties] END)",
            found,
        )
        links = pl.DataFrame(dict(zip(_LINKS, columns, strict=True)), _LINKS)
        rows = positions(links["source"], pl.Series(found, dtype=pl.Int64))
        links = links.with_columns(
            subject=subjects.gather(rows), position=pl.when(pl.col("position") > 0).then("position")
        )
        parts = [terms, links]
        if self._link_properties:
            parts += self._annotations(links, detailed)
        statements = pl.concat(parts, how="diagonal")
        return statements if self._parameters["results"] else self._without_new_results(statements)

    def _without_new_results(self, statements: pl.DataFrame) -> pl.DataFrame:
        """Leave out what a write-back has stored under a new name since the export began."""
        new = set(read_name_map(self._db).results) - set(self.name_map.results)
        return statements.filter(~pl.col("name").is_in(new)) if new else statements

    def _annotations(self, links: pl.DataFrame, detailed: list[Any]) -> list[pl.DataFrame]:
        """A reifier for each link with properties other than the copies of annotations, and its literals."""
        if not detailed:
            return []
        # A link comes once for each of its origins.
        links, (ids, properties) = links.unique("id"), zip(*dict(detailed).items(), strict=True)
        rows = positions(pl.Series(ids), links["id"])
        literals = Stored(list(properties), None, self.name_map).current()
        literals = literals.filter(pl.col("edited") | (pl.col("origin") != NO_ORIGIN))
        reifiers = f"{BLANK}link" + pl.Series(ids).cast(pl.String)
        literals = literals.with_columns(subject=reifiers.gather(literals["owner"]))
        owners = literals.select("owner", "subject", "origin").unique()
        triples = self._with_iris(links[rows][owners["owner"]].with_columns(datatype=pl.lit(None, pl.String)))
        spelled = [written_resource(pl.col(part)) for part in ("subject", "predicate", "object")]
        keys = triples.select(TRIPLE_START + pl.concat_str(spelled, separator=" ") + TRIPLE_END).to_series()
        return [literals, owners.with_columns(name=pl.lit(REIFIES), object=keys)]

    def _with_iris(self, statements: pl.DataFrame) -> pl.DataFrame:
        terms = {name: self._term(name) for name in statements["name"].unique()}
        term = pl.col("name").replace_strict(terms, return_dtype=pl.String)
        item = pl.coalesce(ITEM + pl.col("position").cast(pl.String), pl.lit(f"{RDFS}member"))
        objects = self._resources(statements.select(pl.when(IS_LINK).then("object")).to_series())
        return statements.with_columns(
            subject=self._resources(statements["subject"]),
            predicate=pl.when(IS_CLASS)
            .then(pl.lit(TYPE))
            .when(pl.col("name") == ITEM_TYPE)
            .then(item)
            .otherwise(term),
            object=pl.coalesce(objects, "object", term),
        )

    def triples(self, statements: pl.DataFrame) -> pl.DataFrame:
        """Statements, with names and origins as they are stored, as a sorted batch of distinct triples."""
        object_ = pl.col("object")
        is_triple = IS_LINK & object_.str.starts_with(TRIPLE_START)
        graphs = statements["origin"].replace_strict(self._graphs, default=None, return_dtype=pl.String)
        triples = self._with_iris(statements).with_columns(
            graph=self._resources(graphs),
            datatype=pl.when(is_triple).then(pl.lit(TRIPLE_TERM)).otherwise("datatype"),
            object=pl.when(is_triple)
            .then(object_.str.strip_prefix(TRIPLE_START).str.strip_suffix(TRIPLE_END))
            .otherwise(object_),
        )
        is_other = pl.col("predicate") != TYPE
        return (
            triples.select(TRIPLE_SCHEMA.names())
            .unique()
            .sort("graph", "subject", is_other, "predicate", *LITERAL)
        )

    def _term(self, name: str) -> str:
        prefix, separator, local = name.partition("__")
        if separator and prefix in self._namespaces:
            return self._resource(self._namespaces[prefix] + local)
        return self._resource(self.name_map.iris.get(name, name))

    def _resources(self, keys: pl.Series) -> pl.Series:
        distinct = keys.unique()
        doubtful = distinct.filter(
            ~distinct.str.contains(_SURELY_VALID) & ~distinct.str.starts_with(TRIPLE_START)
        )
        return keys.replace({key: self._resource(key) for key in doubtful}) if len(doubtful) else keys

    def _resource(self, key: str) -> str:
        """A key as a valid IRI or blank node."""
        if key.startswith(MARK):
            # A label with the values of its constraint, or else a signature that starts with the element id.
            label, _, values = key.lstrip(MARK).partition(MARK)[0].partition(":")
            path = (
                f"node/{values.rpartition(':')[2]}"
                if key.startswith(2 * MARK)
                else f"{quote(label, '')}/{quote(values, '')}"
            )
            return self._base + path
        with suppress(ValueError):
            if key.startswith(BLANK):
                return str(ox.BlankNode(key.removeprefix(BLANK)))
            if not key.startswith(_N10S_BLANK):
                return ox.NamedNode(key).value
        if key.startswith((BLANK, _N10S_BLANK)):
            return f"{BLANK}b{hashlib.sha256(key.encode()).hexdigest()[:32]}_"
        return self._base + quote(key)
