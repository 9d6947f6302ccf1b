"""Brings the stored nodes in line with a spool, and notes the id of each for the links."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from kgx.core.parallel import spans
from kgx.core.progress import Task
from kgx.database.rdf.appearance import Appearance
from kgx.database.rdf.change import READ_ROWS, WRITERS, Change, fetch_columns
from kgx.database.rdf.merge import Merge
from kgx.database.rdf.node_ids import NodeIds
from kgx.database.rdf.rewrite import Rewrite, rewrite
from kgx.database.rdf.spool import Spool
from kgx.database.rdf.stored import Stored, properties_of
from kgx.sources.mapping.columns import sorted_by_owner
from kgx.sources.mapping.keys import TRIPLE

_BATCH_NODES, _BATCH_BYTES = 20_000, 8 * 2**20
_LOOKUP_ROWS = 50_000

_CREATE = """
UNWIND range(0, size($uris) - 1) AS i
CREATE (n:$($label_sets[$labels[i]]) {uri: $uris[i], kgx_terms: $terms[i]})
SET n += $properties[i]
RETURN collect(id(n))
"""
_FIND = """
UNWIND range(0, size($rows) - 1) AS i
OPTIONAL MATCH (n:Resource {uri: $rows[i]})
WITH coalesce(id(n), -1) AS found ORDER BY i
RETURN collect(found)
"""
_READ = f"""
UNWIND range(0, size($rows) - 1) AS i
OPTIONAL MATCH (n) WHERE id(n) = $rows[i]
WITH n ORDER BY i
RETURN collect(coalesce({properties_of("n")}, [])), collect(coalesce(labels(n), []))
"""
_LOCK = f"""
UNWIND $ids AS i
MATCH (n) WHERE id(n) = i
SET n.kgx_terms = n.kgx_terms
RETURN collect([i, {properties_of("n")}, labels(n)])
"""
_UPDATE = """
UNWIND $rows AS row
MATCH (n) WHERE id(n) = row[0] AND n.uri = row[1]
SET n += row[2], n:$(row[3])
REMOVE n:$(row[4])
"""


def write_nodes(change: Change, spool: Spool, progress: Task) -> NodeIds:
    ids = NodeIds(spool.folder)
    for nodes, terms in spool.node_parts():
        nodes = _with_stored_ids(change, nodes)
        change.count("stated", terms)
        stored = nodes.filter("existed")
        has_terms = pl.col("owner").is_in(terms["owner"].implode())
        merge_nodes(change, stored.filter(pl.col("listed") | has_terms), terms, progress.advance)
        created = _create(change, spool, nodes.filter(~pl.col("existed"), "stated"), terms, progress)
        gone = nodes.filter(~pl.col("existed"), ~pl.col("stated"))
        ids.add(sorted_by_owner(pl.concat([stored, created, gone])))
    return ids


def _with_stored_ids(change: Change, nodes: pl.DataFrame) -> pl.DataFrame:
    ids = np.full(len(nodes), -1)
    for start, stop in [] if change.is_first else spans(len(nodes), _LOOKUP_ROWS):
        ids[start:stop] = fetch_columns(change.db, _FIND, nodes["uri"][start:stop].to_list())[0]
    return nodes.with_columns(id=ids, existed=ids >= 0)


def owned(terms: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """The terms of some nodes, with `owner` changed to the node's row, and whether that is `blank`."""
    rows = nodes.select("owner", "blank").with_row_index("row")
    return terms.join(rows, on="owner").drop("owner").rename({"row": "owner"})


def merge_nodes(
    change: Change, nodes: pl.DataFrame, terms: pl.DataFrame, advance: Callable[[int], None]
) -> None:
    """Give stored nodes, which have an `id`, their terms from among those given."""
    terms = owned(terms, nodes).sort("owner")
    for start, stop in spans(len(nodes), READ_ROWS):
        first, last = terms["owner"].search_sorted(pl.Series([start, stop]))
        _merge(change, nodes[start:stop], terms[first:last].with_columns(pl.col("owner") - start))
        advance(last - first)


def _merge(change: Change, nodes: pl.DataFrame, incoming: pl.DataFrame) -> None:
    """Merge one batch, whose terms have their node's row as `owner`."""
    ids, uris = nodes["id"].to_list(), nodes["uri"].to_list()
    properties, labels = fetch_columns(change.db, _READ, ids, hidden=["uri", *change.name_map.results])
    merge = Merge(Stored(properties, labels, change.name_map), incoming, change.replaced, change)
    edited: set[int] = set()
    if change.lease:
        rewrites = [
            Rewrite(
                [ids[each.owner], uris[each.owner], each.properties, each.added_labels, each.removed_labels],
                each.expected,
            )
            for each in merge.updates()
        ]
        edited = rewrite(change, _LOCK, _UPDATE, rewrites)
    again = nodes.with_columns(owner=pl.int_range(len(nodes), dtype=pl.UInt32)).filter(
        pl.col("id").is_in(edited)
    )
    for figure, rows in (("added", merge.added), ("removed", merge.removed), ("overruled", merge.overruled)):
        done = rows.join(again, on="owner", how="anti")
        change.count(figure, done.with_columns(blank=nodes["blank"].gather(done["owner"])))
    if edited:
        _merge(change, again, owned(incoming.drop("blank"), again))


def _create(
    change: Change, spool: Spool, nodes: pl.DataFrame, terms: pl.DataFrame, progress: Task
) -> pl.DataFrame:
    """Create nodes, and return them with their ids. When only counting, an id is negative."""
    terms = owned(terms, nodes)
    change.count("added", terms)
    if not change.lease or nodes.is_empty():
        progress.advance(len(terms))
        return nodes.with_columns(id=-(pl.col("owner") // 2).cast(pl.Int64) - 1)

    appearance = Appearance(terms.drop("blank"), len(nodes), change.name_map)
    texts, labels = appearance.terms(), appearance.labels(nodes["structure"])

    def parameters(start: int, stop: int) -> dict[str, Any]:
        batch = nodes[start:stop]
        properties = appearance.properties(start, stop)
        for row, more in _structural_properties(spool, batch):
            properties[row] |= more
        label_sets = labels[start:stop].unique().sort()
        return {
            "uris": batch["uri"].to_list(),
            "terms": texts[start:stop].to_list(),
            "label_sets": [each.split(":") for each in label_sets],
            "labels": label_sets.search_sorted(labels[start:stop]).to_list(),
            "properties": properties,
        }

    size = int(min(_BATCH_NODES, max(1, _BATCH_BYTES * len(nodes) // (terms.estimated_size() + 1))))
    ids: list[int] = []
    for count, answer in change.write_rows(_CREATE, len(nodes), parameters, size, WRITERS):
        ids += answer[0][0]
        progress.advance(count * len(terms) / len(nodes))
    return nodes.with_columns(id=pl.Series(ids, dtype=pl.Int64))


def _structural_properties(spool: Spool, nodes: pl.DataFrame) -> list[tuple[int, dict[str, Any]]]:
    """The rows that have an IRI too long for `uri` or that stand for a triple, and what they show of that."""
    numbered = nodes.with_row_index("row")
    long = numbered.filter(pl.col("uri") != pl.col("key")).select("row", "key")
    triples = numbered.filter(pl.col("structure") == TRIPLE)
    described = spool.triple_properties(triples["key"]).iter_rows(named=True) if len(triples) else []
    return [
        *((row, {"kgx_iri": key}) for row, key in long.iter_rows()),
        *zip(triples["row"], described, strict=True),
    ]
