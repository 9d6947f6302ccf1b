"""Removes what sources stated."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.lease import lease
from kgx.database.name_map import read_name_map
from kgx.database.rdf.change import LEASE, Change
from kgx.database.rdf.origins import Origin, delete_origins, read_origins, save_origins
from kgx.database.rdf.reconcile import reconcile
from kgx.database.rdf.scratch import scratch_folder
from kgx.database.rdf.spool import Spool
from kgx.database.rdf.upkeep import set_blank_nodes_aside, sweep
from kgx.sources.streams import expanded
from kgx.sources.web import without_password


@with_options
def delete(db: Connection, *sources: str | Path, dry_run: bool = False) -> Summary:
    """Remove the triples of sources. What another source also states stays, as does anything made in Cypher.

    After an interruption, the same command finishes the job.

    Args:
        sources: Sources as `kgx schema` lists them, or the files, folders or URLs that were loaded.
    """
    started = time.perf_counter()
    if not sources:
        raise UsageError("Name a source to delete. `kgx schema` lists them.")
    _find(sources, read_origins(db))
    with nullcontext() if dry_run else lease(db, LEASE) as held, scratch_folder() as folder:
        records = read_origins(db)
        origins = _find(sources, records)
        ids = [each.id for each in origins]
        change = Change(db, held, read_name_map(db), ids)
        spool = Spool(folder)
        spool.settle({}, {})
        figures = {}
        if held:
            save_origins(change, [replace(each, finished=False, digest=None) for each in origins])
        reconcile(change, spool, "Deleting" if held else "Counting")
        if held:
            figures["nodes_removed"] = sweep(change, sorted({each.id for each in records}.difference(ids)))
            # A blank node that is left holds someone's own data, and is not the node that a later load means.
            for prefix in dict.fromkeys(prefix for each in origins for prefix in each.blank_prefixes):
                set_blank_nodes_aside(change, prefix)
            delete_origins(change, ids)
    return Summary(
        {
            "removed": change.figures["removed"].total(),
            **figures,
            "sources": len({each.source for each in origins}),
            "seconds": round(time.perf_counter() - started, 3),
        }
    )


def _find(sources: Sequence[str | Path], records: list[Origin]) -> list[Origin]:
    names = list(dict.fromkeys(each.source for each in records))
    chosen = {name for source in sources for name in _names_of(str(source), names)}
    return [each for each in records if each.source in chosen]


def _names_of(text: str, names: list[str]) -> list[str]:
    """The sources that a name, a URL, a file or a folder stands for. The files need not exist any more."""
    if not text.strip():
        raise UsageError("A source's name cannot be empty. `kgx schema` lists the sources.")
    path = expanded(text)
    spellings = [without_password(text) if "://" in text else text, str(path.resolve()), str(path.absolute())]
    if exact := [spelling for spelling in spellings if spelling in names]:
        return exact[:1]
    if inside := [name for name in names if Path(name).is_relative_to(path.resolve())]:
        return inside
    # A loader's or an endpoint's name goes on with its filters.
    filtered = [name for name in names if name.partition(" ")[0] in spellings]
    if len(filtered) == 1:
        return filtered
    known = f"Choose from {listing(map(repr, filtered or names))}." if names else "Nothing has been loaded."
    raise KgxError(f"{'Several sources go' if filtered else 'No source goes'} by {spellings[0]!r}. {known}")
