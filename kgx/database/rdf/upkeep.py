"""Steps that scan the stored resources: finding an origin's statements, and tidying up after a change."""

import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from kgx.database.connection import Connection
from kgx.database.name_map import change_name_map
from kgx.database.rdf.change import (
    IN_RANGE,
    KEY,
    READ_ROWS,
    SCAN_IDS,
    Change,
    id_limit,
    id_ranges,
    in_batches,
)
from kgx.database.rdf.spool import Spool
from kgx.database.rdf.terms import SEPARATOR
from kgx.sources.mapping.keys import BLANK, STRUCTURAL_LABELS
from kgx.sources.mapping.names import ALL

_TERM_ORIGINS = f"[term IN split(n.kgx_terms, '{SEPARATOR}') | toInteger(split(term, ' ')[0])]"
_EACH_STATEMENT = f"""
{IN_RANGE} AND n:Resource
CALL (n) {{
    UNWIND {_TERM_ORIGINS} AS origin RETURN origin
    UNION ALL
    MATCH (n)-[r]->() UNWIND [] + r.kgx_origins AS origin RETURN origin
}}
WITH n, origin WHERE origin IN $origins
"""
# A node that a load made has terms, if only empty ones. Terms that show nothing record removals in Cypher.
_IS_LEFT_OVER = """
all(label IN labels(n) WHERE label IN $structural)
    AND (n:KgxTriple OR all(key IN keys(n) WHERE key IN $ignored OR key STARTS WITH 'kgx_'))
    AND NOT EXISTS { (n)-[r]-() WHERE r.kgx_derived IS NULL }
"""
# These queries look again once a SET has taken the lock, since someone may have made an edit in between.
_SWEEP = f"""
{IN_RANGE} AND n:Resource AND n.kgx_terms IS NOT NULL AND {_IS_LEFT_OVER}
    AND (n.kgx_terms = '' OR none(origin IN {_TERM_ORIGINS} WHERE origin IN $live))
    AND NOT {KEY} IN $spared
SET n.kgx_terms = n.kgx_terms
WITH n, n:KgxTriple OR n:KgxReifier AS is_hidden WHERE {_IS_LEFT_OVER}
DETACH DELETE n
RETURN count(CASE WHEN NOT is_hidden THEN 1 END)
"""
_LACKS_LIST = f"owner[name] IS NOT NULL AND owner[name + '{ALL}'] IS NULL"
_FILL = f"""
WHERE any(name IN names WHERE {_LACKS_LIST})
SET owner.kgx_terms = owner.kgx_terms
WITH owner, names
UNWIND [name IN names WHERE {_LACKS_LIST}] AS name
SET owner[name + '{ALL}'] = [] + owner[name]
"""
_FILL_NODES = f"{IN_RANGE} AND n:Resource AND NOT n:KgxTriple WITH n AS owner, $names AS names {_FILL}"
# The number of an rdf:_n link is no annotation, and has no term.
_FILL_LINKS = f"""
{IN_RANGE} AND n:Resource
MATCH (n)-[r]->() WHERE r.kgx_terms IS NOT NULL
WITH r AS owner, [name IN $names WHERE r.kgx_terms CONTAINS ' ' + name] AS names {_FILL}
"""
_SET_ASIDE = """
MATCH (n:Resource) WHERE n.uri STARTS WITH $prefix
WITH n LIMIT $limit
SET n.uri = $instead + substring(n.uri, size($prefix))
RETURN count(*)
"""


def census(db: Connection, origins: Sequence[int]) -> Counter[int]:
    """How many statements of each origin are stored."""
    counts: Counter[int] = Counter()
    for ids in id_ranges(db, "Resource") if origins else []:
        counts.update(dict(db.fetch(f"{_EACH_STATEMENT} RETURN origin, count(*)", origins=origins, **ids)))
    return counts


def list_subjects(db: Connection, origins: Sequence[int], spool: Spool) -> None:
    """Tell the spool which nodes have statements of these origins."""
    query = f"{_EACH_STATEMENT} WITH DISTINCT n RETURN collect({KEY})"

    def fetch(start: int, stop: int) -> Any:
        return db.fetch(query, origins=origins, start=start, stop=stop)[0][0]

    for _, keys in in_batches(fetch, id_limit(db, "Resource") if origins else 0, SCAN_IDS):
        spool.list_subjects(pl.Series(keys, dtype=pl.String))


def set_blank_nodes_aside(change: Change, prefix: str) -> None:
    """Give blank nodes other keys, so that a changed source, whose labels may have moved, cannot meet them."""
    instead = f"{BLANK}old{secrets.token_hex(6)}_"

    def parameters(start: int, stop: int) -> dict[str, Any]:
        return {"prefix": prefix, "instead": instead, "limit": stop - start}

    while sum(answer[0][0] for _, answer in change.write_rows(_SET_ASIDE, READ_ROWS, parameters, READ_ROWS)):
        pass


def sweep(change: Change, live_origins: Sequence[int]) -> int:
    """Delete the loaded nodes of which nothing but kgx's results is left, and count those that users see."""
    # The ends of a link that a curator removed stay as long as its source does, so that it can be restored.
    spared = change.db.fetch(
        "MATCH (link:KgxRemoved) WHERE any(origin IN [] + link.kgx_origins WHERE origin IN $live) "
        "RETURN collect(link.kgx_head) + collect(link.kgx_tail)",
        live=live_origins,
    )[0][0]
    ignored = ["uri", *change.name_map.results]
    answers = change.write_all_nodes(
        _SWEEP, structural=STRUCTURAL_LABELS, ignored=ignored, live=live_origins, spared=spared
    )
    return sum(count for (count,) in answers)


def fill_lists(change: Change, names: set[str]) -> None:
    """Give the `_all` list to the nodes and links that had a property before it became many-valued."""
    if not names:
        return
    assert change.lease
    for query in (_FILL_NODES, _FILL_LINKS):
        change.write_all_nodes(query, names=sorted(names))
    change_name_map(change.db, lambda stored: stored.unlisted.difference_update(names), change.lease.check)
