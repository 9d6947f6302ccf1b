"""Reads keys from the index on `uri`, which holds them sorted and gives them sooner than the nodes do."""

import polars as pl

from kgx.database.connection import Connection
from kgx.database.projection.scan import SPAN, as_ids

_FEWEST_NODES = 20_000
_PAGE = (
    "MATCH (n:Resource) WHERE n.uri > $after WITH n, n.uri AS uri ORDER BY uri LIMIT $size "
    "RETURN collect(id(n)), collect(uri)"
)


def index_serves(db: Connection, count: int) -> bool:
    """Whether there is such an index, and reading all of it is the quickest way to the keys of so many nodes."""
    online = (
        "SHOW RANGE INDEXES WHERE labelsOrTypes = ['Resource'] AND properties = ['uri'] AND state = 'ONLINE'"
    )
    if count < _FEWEST_NODES or not db.fetch(online):
        return False
    return count / 2 <= resource_count(db) <= 2 * count


def resource_count(db: Connection) -> int:
    return int(db.fetch("MATCH (n:Resource) RETURN count(n)")[0][0])


def indexed_uris(db: Connection) -> pl.DataFrame:
    """The `id` and `uri` of nodes, in the order of `uri`. Of nodes that share one, some may be left out."""
    pages, after = [], ""
    while True:
        ids, uris = db.fetch(_PAGE, after=after, size=SPAN)[0]
        pages.append(pl.DataFrame({"id": as_ids(ids), "uri": pl.Series(uris, dtype=pl.String)}))
        if len(ids) < SPAN:
            return pl.concat(pages, rechunk=True)
        after = uris[-1]
