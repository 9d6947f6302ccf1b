"""Brings the stored relationships in line with a spool. What is new is worked out here, and only created."""

from typing import Any

import numpy as np
import polars as pl

from kgx.core.errors import KgxError
from kgx.core.parallel import spans
from kgx.core.progress import Task
from kgx.database.rdf.appearance import Appearance
from kgx.database.rdf.change import READ_ROWS, WRITERS, Change, fetch_columns
from kgx.database.rdf.merge import Merge, Update
from kgx.database.rdf.node_ids import NodeIds
from kgx.database.rdf.rewrite import Rewrite, rewrite
from kgx.database.rdf.spool import LINK, NO_ORIGIN, Spool
from kgx.database.rdf.stored import Stored, properties_of
from kgx.database.rdf.terms import TERMS
from kgx.sources.mapping.columns import distinct
from kgx.sources.mapping.statements import ITEM, POSITION
from kgx.sources.mapping.vocabularies import FIXED_NAMES

# One origin is stored as a number, which Neo4j writes a quarter sooner than a list. `[] +` makes either a list.
ORIGINS = "kgx_origins"
ITEM_TYPE = FIXED_NAMES[ITEM]
# Cypher for the number of an rdf:_n link, and for a link's other properties.
ITEM_POSITION = f"CASE WHEN type(r) = '{ITEM_TYPE}' THEN toIntegerOrNull(r.{POSITION}) END"
LINK_PROPERTIES = f"[pair IN {properties_of('r')} WHERE pair[0] <> '{POSITION}' OR type(r) <> '{ITEM_TYPE}']"

_BATCH_LINKS = 15_000
_STORED: dict[str, Any] = {
    "id": pl.Int64,
    "owner": pl.Int64,
    "link": pl.String,
    "link_position": pl.Int64,
    "target": pl.Int64,
    "origin": pl.Int64,
    "has_properties": pl.Boolean,
    "blank": pl.Boolean,
}

_CREATE = """
UNWIND range(0, size($sources) - 1) AS i
MATCH (a) WHERE id(a) = $sources[i]
MATCH (b) WHERE id(b) = $targets[i]
CREATE (a)-[r:$($type_names[$types[i]]) {kgx_origins: $origin_sets[$origins[i]]}]->(b)
%s
RETURN count(*)
"""
# Searching for one link might expand from a hub, so all of a subject's links are listed, once for each origin.
_OUTGOING = f"""
UNWIND $rows AS i
MATCH (a)-[r]->(b:Resource) WHERE id(a) = i AND r.kgx_derived IS NULL
UNWIND [] + coalesce(r.kgx_origins, {NO_ORIGIN}) AS origin
RETURN collect(id(r)), collect(i), collect(type(r)), collect(coalesce({ITEM_POSITION}, -1)), collect(id(b)),
    collect(origin), collect(any(key IN keys(r) WHERE NOT key IN $hidden)),
    collect(a:BlankNode OR b:BlankNode OR b:KgxTriple)
"""
_READ = f"""
UNWIND range(0, size($rows) - 1) AS i
OPTIONAL MATCH ()-[r]->() WHERE id(r) = $rows[i]
WITH r ORDER BY i
RETURN collect(coalesce({LINK_PROPERTIES}, []))
"""
_LOCK = f"""
UNWIND $ids AS i
MATCH ()-[r]->() WHERE id(r) = i
SET r.kgx_origins = r.kgx_origins
RETURN collect([i, {LINK_PROPERTIES}, []])
"""
_UPDATE = "UNWIND $rows AS row MATCH ()-[r]->() WHERE id(r) = row[0] SET r += row[1]"
_DELETE = "UNWIND $rows AS row MATCH ()-[r]->() WHERE id(r) = row[0] AND r.kgx_origins IS NOT NULL DELETE r"
# For links that had no properties. It looks again under the lock, and returns those that have gained one.
_DELETE_BARE = """
UNWIND $ids AS i
MATCH ()-[r]->() WHERE id(r) = i AND r.kgx_origins IS NOT NULL
SET r.kgx_origins = r.kgx_origins
WITH i, r, all(key IN keys(r) WHERE key STARTS WITH 'kgx_' OR key IN $hidden) AS is_bare
DELETE CASE WHEN is_bare THEN r END
RETURN collect(CASE WHEN NOT is_bare THEN i END)
"""


def write_links(change: Change, spool: Spool, ids: NodeIds, progress: Task) -> None:
    for links, literals, listed in spool.link_parts():
        share = len(links)
        subjects = (
            [] if change.is_first else _stored_subjects(ids, pl.concat([links["owner"], listed]).unique())
        )
        if not change.lease:
            links = links.with_columns(
                blank=ids.find(links["owner"], ["blank"])[0] | ids.find(links["target"], ["blank"])[0]
            )
        links, literals = distinct(with_ids(links, ids)), with_ids(literals, ids, among=links)
        change.count("stated", links)
        new = links.filter(~pl.col("owner").is_in(subjects))
        for start, stop in spans(len(subjects), READ_ROWS):
            batch = subjects[start:stop]
            among = pl.col("owner").is_in(batch)
            new = pl.concat([new, _merge(change, batch, links.filter(among), literals.filter(among))])
        change.count("added", new)
        if change.lease:
            create_links(change, new, literals, progress)
        progress.advance(share - len(new) * bool(change.lease))


def _stored_subjects(ids: NodeIds, owners: pl.Series) -> list[int]:
    found, existed = ids.find(owners, ("id", "existed"))
    return found.filter(existed).sort().to_list()


def with_ids(rows: pl.DataFrame, ids: NodeIds, among: pl.DataFrame | None = None) -> pl.DataFrame:
    """Change the ends of links from hashes to ids. With `among`, only those links' rows are kept."""
    if among is not None and len(rows):
        rows = rows.join(among, on=LINK, how="semi", nulls_equal=True)
    return rows.with_columns(owner=ids.find(rows["owner"])[0], target=ids.find(rows["target"])[0])


def _merge(
    change: Change, subjects: list[int], incoming: pl.DataFrame, literals: pl.DataFrame
) -> pl.DataFrame:
    """Update or delete the stored links of some subjects, and return the incoming ones that are not stored."""
    hidden = [ORIGINS, *change.name_map.results]
    columns = fetch_columns(change.db, _OUTGOING, subjects, hidden=hidden)
    listed = pl.DataFrame(dict(zip(_STORED, columns, strict=True)), _STORED)
    stored = listed.group_by("id").agg(pl.exclude("origin").first(), origins="origin")
    stored = stored.with_columns(pl.col("link_position").replace(-1, None))
    # Someone may have made a second, equal relationship by hand. The loaded one stands for the triple.
    chosen = stored.sort(pl.col("origins").list.max(), "id", descending=[True, False]).unique(
        LINK, keep="first"
    )
    matched = incoming.join(
        chosen.select(*LINK, "id", is_blank="blank"), on=LINK, how="left", nulls_equal=True
    )

    before = listed.select("id", "blank", "origin")
    stated = matched.drop_nulls("id").select("id", blank="is_blank", origin="origin")
    added = stated.join(before, on=["id", "origin"], how="anti")
    removed = before.filter(pl.col("origin").is_in(change.replaced)).join(
        stated, on=["id", "origin"], how="anti"
    )
    change.count("added", added)
    change.count("removed", removed)

    if change.lease:
        after = pl.concat([before.join(removed, on=["id", "origin"], how="anti"), added])
        origins = after.group_by("id").agg(origins=pl.col("origin").sort())
        own = literals.filter(pl.col("origin") != NO_ORIGIN).join(chosen, on=LINK, nulls_equal=True)
        moved = pl.col("id").is_in(pl.concat([added["id"], removed["id"]]).implode())
        restated = (
            pl.col("has_properties")
            & pl.col("origins").list.eval(pl.element().is_in(change.replaced)).list.any()
        )
        affected = stored.filter(moved | restated | pl.col("id").is_in(own["id"].implode()))
        _update(change, affected.join(origins, on="id", how="left", suffix="_after"), own)
    return matched.filter(pl.col("id").is_null()).select(incoming.columns)


def _update(change: Change, links: pl.DataFrame, literals: pl.DataFrame) -> None:
    """Give links their `origins_after` and a table's literals. Delete those with no origin and nothing by hand."""
    detailed = links.filter(pl.col("has_properties") | pl.col("id").is_in(literals["id"].implode()))["id"]
    updates: dict[int, Rewrite] = {}
    seen: dict[int, dict[str, Any]] = {}
    by_hand: set[int] = set()
    for start, stop in spans(len(detailed), READ_ROWS):
        batch = detailed[start:stop]
        ids = batch.to_list()
        (properties,) = fetch_columns(change.db, _READ, ids, hidden=list(change.name_map.results))
        stored = Stored(properties, None, change.name_map)
        incoming = literals.drop("owner").join(batch.to_frame().with_row_index("owner"), on="id")
        for update in Merge(stored, incoming, change.replaced, change).updates():
            updates[ids[update.owner]] = link_rewrite(ids[update.owner], update)
        seen.update(zip(ids, stored.properties, strict=True))
        by_hand.update(ids[owner] for owner in stored.has_own_properties())

    is_gone = pl.col("origins_after").is_null() & ~pl.col("id").is_in(by_hand)
    moved = links.filter(~is_gone, pl.col("origins_after").ne_missing(pl.col("origins")))
    for link, origins in moved.select("id", "origins_after").iter_rows():
        updates.setdefault(link, Rewrite([link, {}], {})).row[1][ORIGINS] = _stored_origins(origins)
    gone = links.filter(is_gone)["id"]
    is_read = gone.is_in(detailed.implode())
    whole = {link: Rewrite([link], seen[link], is_whole=True) for link in gone.filter(is_read)}
    edited = _delete_bare(change, gone.filter(~is_read).sort())
    edited |= rewrite(change, _LOCK, _DELETE, [*whole.values()])
    edited |= update_links(change, [updates[link] for link in updates.keys() - whole.keys()])
    if edited:
        _update(change, links.filter(pl.col("id").is_in(edited)).with_columns(has_properties=True), literals)


def _delete_bare(change: Change, ids: pl.Series) -> set[int]:
    def parameters(start: int, stop: int) -> dict[str, Any]:
        return {"ids": ids[start:stop].to_list(), "hidden": list(change.name_map.results)}

    answers = change.write_rows(_DELETE_BARE, len(ids), parameters, READ_ROWS)
    return {link for _, answer in answers for link in answer[0][0]}


def link_rewrite(link: int, update: Update) -> Rewrite:
    return Rewrite([link, update.properties | {TERMS: update.properties[TERMS] or None}], update.expected)


def update_links(change: Change, rewrites: list[Rewrite]) -> set[int]:
    """Set properties, and return the ids of the links that were edited meanwhile, and so left alone."""
    return rewrite(change, _LOCK, _UPDATE, rewrites)


def _stored_origins(origins: list[int] | None) -> list[int] | int | None:
    return (origins[0] or None) if origins and len(origins) == 1 else origins


def described(links: pl.DataFrame, literals: pl.DataFrame, change: Change) -> tuple[pl.DataFrame, Appearance]:
    """Distinct links with their `origins` as text, joined by commas, and the appearance of their literals."""
    if links["origin"].n_unique() > 1:
        links = links.group_by(LINK, maintain_order=True).agg(
            origins=pl.col("origin").sort().cast(pl.String).str.join(",")
        )
    else:
        links = links.select(*LINK, origins=pl.col("origin").cast(pl.String))
    rows = links.select(LINK).with_row_index("row")
    terms = literals.join(rows if len(literals) else rows.clear(), on=LINK, nulls_equal=True)
    return links, Appearance(terms.with_columns(owner="row"), len(links), change.name_map)


def create_links(change: Change, new: pl.DataFrame, literals: pl.DataFrame, progress: Task) -> None:
    if new.is_empty():
        return
    # Neo4j commits links a sixth sooner in this order than by their source.
    order = (new["link"].hash().to_numpy() << 40) + new["target"].to_numpy().astype(np.uint64)
    links, appearance = described(new[np.argsort(order)], literals, change)
    is_plain = appearance.shown.is_empty() and links["link_position"].null_count() == len(links)
    texts = None if is_plain else appearance.terms()

    def parameters(start: int, stop: int) -> dict[str, Any]:
        batch = links[start:stop]
        type_names, origin_sets = batch["link"].unique().sort(), batch["origins"].unique().sort()
        columns = {
            "sources": batch["owner"].to_list(),
            "targets": batch["target"].to_list(),
            "type_names": type_names.to_list(),
            "types": type_names.search_sorted(batch["link"]).to_list(),
            "origin_sets": [_stored_origins(list(map(int, each.split(",")))) for each in origin_sets],
            "origins": origin_sets.search_sorted(batch["origins"]).to_list(),
        }
        if texts is not None:
            rows = zip(
                appearance.properties(start, stop), texts[start:stop], batch["link_position"], strict=True
            )
            columns["properties"] = [
                {POSITION: place, **shown, TERMS: text or None} for shown, text, place in rows
            ]
        return columns

    query = _CREATE % ("" if is_plain else "SET r += $properties[i]")
    for count, answer in change.write_rows(query, len(links), parameters, _BATCH_LINKS, WRITERS):
        if answer[0][0] != count:
            raise KgxError(
                "Nodes were deleted while their links were being loaded. Load again to restore them."
            )
        progress.advance(count * len(new) / len(links))
