"""Makes what is stored of some origins equal to a spool. A delete is this with an empty spool.

Each step compares with what the database holds, so that running it again after a crash does only the rest.
"""

from kgx.core.progress import task
from kgx.database.lease import ensure_unique
from kgx.database.name_map import read_name_map
from kgx.database.rdf.annotations import copy_annotations
from kgx.database.rdf.change import Change
from kgx.database.rdf.links import write_links
from kgx.database.rdf.nodes import write_nodes
from kgx.database.rdf.spool import Spool
from kgx.database.rdf.upkeep import fill_lists, list_subjects
from kgx.sources.mapping.keys import RESOURCE


def reconcile(change: Change, spool: Spool, description: str) -> None:
    db = change.db
    with task(description, spool.size or None) as progress:
        if change.lease and not change.is_first:
            ensure_unique(db, RESOURCE, "uri")
        list_subjects(db, change.replaced, spool)
        ids = write_nodes(change, spool, progress)
        if change.lease and change.is_first:
            # An index is built sooner in one go than a batch at a time.
            ensure_unique(db, RESOURCE, "uri")
        write_links(change, spool, ids, progress)
        if change.lease:
            copy_annotations(change, spool)
            fill_lists(change, read_name_map(db).unlisted)
