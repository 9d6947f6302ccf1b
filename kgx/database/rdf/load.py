"""Loads sources into Neo4j."""

import copy
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from kgx.core.errors import KgxError, UsageError
from kgx.core.options import Flag, NonNegative, with_options
from kgx.core.progress import say, warn
from kgx.core.results import Summary
from kgx.database.connection import Connection, DatabaseError
from kgx.database.lease import Lease, lease
from kgx.database.name_map import change_name_map
from kgx.database.rdf.bulk import import_in_bulk
from kgx.database.rdf.change import LEASE, Change
from kgx.database.rdf.curated import removed_links
from kgx.database.rdf.origins import delete_origins, save_origins
from kgx.database.rdf.plan import Plan, check_not_foreign
from kgx.database.rdf.reconcile import reconcile
from kgx.database.rdf.scratch import explaining_scratch, scratch_folder
from kgx.database.rdf.spool import Spool
from kgx.database.rdf.upkeep import set_blank_nodes_aside, sweep
from kgx.sources.loaders import pending_downloads
from kgx.sources.mapping.keys import blank_prefix
from kgx.sources.open import open_sources
from kgx.sources.reading import Reading
from kgx.sources.triples import Source

Figures = dict[str, Counter[int]]


@with_options
def load(
    db: Connection,
    *sources: Any,
    name: str | None = None,
    language: str | None = None,
    max_removed: NonNegative = 0.1,
    bulk: Literal["auto", "always", "never"] = "auto",
    reserved: Annotated[Sequence[str], Flag(None)] = (),
    dry_run: bool = False,
    reading: Reading = Reading(),
    **loader_options: Any,
) -> Summary:
    """Load RDF or tables, without loss. Loading a source again replaces what it stated before.

    Everything is parsed and checked before the first write. After an interruption, the same command finishes
    the job.

    Args:
        sources: Files, folders, URLs, - for standard input, or a loader such as dblp.
        name: What to call the sources, as one, instead of by path or URL. A later load under this name
            replaces them.
        language: The language whose value a property shows. Only the first load can choose it; by default, en.
        max_removed: How much of a changed source may go: a share up to 1, or a number of triples above that.
        bulk: Whether to restart kgx's own server, if it is empty, for Neo4j's bulk importer. By default a
            large load does.
        reserved: Names that new terms must not take, since results are about to be written under them.
    """
    started = time.perf_counter()
    if not sources:
        raise UsageError("Name a file, folder, URL or loader to load.")
    if name is not None and not name.strip():
        raise UsageError("--name must not be empty.")
    if language is not None and not re.fullmatch(r"[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*", language):
        raise UsageError(f"{language!r} is not a language tag, such as en or pt-BR.")
    opened = open_sources(sources, reading, **loader_options)
    if dry_run and (pending := pending_downloads(opened)):
        return Summary({"method": "dry run", "would_download": pending})
    if db.exists:
        check_not_foreign(db)

    with scratch_folder() as folder:
        spool = Spool(folder, removed_links(db) if db.exists else None)
        _fill(spool, opened, name)
        planned = partial(Plan, db, spool, language and language.lower(), reserved)
        if dry_run:
            figures, way = _count(db, planned(), spool, max_removed), "dry run"
        elif bulk != "never" and (imported := import_in_bulk(db, spool, planned, insist=bulk == "always")):
            with _partly_stored(db), lease(db, LEASE) as held:
                change = imported.write_rest(held)
                _finish(change, imported.plan)
            figures, way = change.figures, "bulk"
        else:
            db.create()
            with lease(db, LEASE) as held:
                figures, way = _write(held, planned(), spool, max_removed)

    tally = spool.tally
    stored, filtered = figures["added"].total(), tally.filtered + figures["overruled"].total()
    if overruled := figures["overruled"].total():
        warn(f"{overruled:,} triples were left out, since their properties or labels were edited in Cypher.")
    return Summary(
        {
            "read": tally.read,
            "stored": stored,
            "duplicates": tally.read - tally.rejected - filtered - stored,
            "filtered": filtered,
            "repaired": tally.repaired,
            "rejected": tally.rejected,
            "removed": figures["removed"].total(),
            "sources": len(spool.sources),
            "method": way,
            "seconds": round(time.perf_counter() - started, 3),
        }
    )


def _fill(spool: Spool, sources: Sequence[Source], name: str | None) -> None:
    for number, source in enumerate({each.name: each for each in sources}.values()):
        # Files that share a name still have blank nodes of their own.
        scope = source.name if name is None else f"{name}\0{number}" if number else name
        spool.add(source, name or source.name, blank_prefix(scope))


def _lost(figures: Figures, origins: Sequence[int]) -> int:
    """How many statements go. Labels of blank nodes may just have moved, so only their net loss counts."""
    removed, blank_removed, blank_added = (
        sum(figures[figure][origin] for origin in origins)
        for figure in ("removed", "blank removed", "blank added")
    )
    return removed - min(blank_removed, blank_added)


def _count(db: Connection, plan: Plan, spool: Spool, max_removed: float) -> Figures:
    """Work out what a load would do, and refuse one that would remove too much."""
    change = Change(db, None, copy.deepcopy(plan.name_map), plan.replaced, plan.is_first)
    if plan.origins:
        reconcile(change, spool, "Comparing with the database")
    for source, origins in plan.changed.items():
        ids = [each.id for each in origins]
        removed, held = _lost(change.figures, ids), sum(plan.stored[each] for each in ids)
        if removed > (max_removed * held if max_removed <= 1 else max_removed):
            raise KgxError(
                f"Loading {source} again would remove {removed:,} of its {held:,} triples, so nothing was changed. "
                "If the source is complete, allow that with --max-removed 1."
            )
    return change.figures


def _write(held: Lease, plan: Plan, spool: Spool, max_removed: float) -> tuple[Figures, str]:
    db = held.db
    change = Change(db, held, plan.name_map, plan.replaced, plan.is_first)
    if not plan.origins:
        say("Nothing has changed since the last load.")
        return change.figures, "unchanged"
    counted = _count(db, plan, spool, max_removed) if plan.changed else None
    plan.name_map.many |= spool.survey()

    change_name_map(db, plan.extend, held.check)
    for origins in plan.changed.values():
        save_origins(change, [replace(each, finished=False) for each in origins])
        for prefix in dict.fromkeys(prefix for each in origins for prefix in each.blank_prefixes):
            set_blank_nodes_aside(change, prefix)
    save_origins(change, plan.origins)
    with _partly_stored(db):
        reconcile(change, spool, "Loading")
        _finish(change, plan)
    return counted or change.figures, "bolt"


def _finish(change: Change, plan: Plan) -> None:
    if plan.replaced:
        sweep(change, plan.live)
    for origin in plan.origins:
        origin.triples, origin.finished = change.figures["stated"][origin.id], True
    save_origins(change, [each for each in plan.origins if each.id not in plan.emptied])
    delete_origins(change, plan.emptied)


@contextmanager
def _partly_stored(db: Connection) -> Iterator[None]:
    try:
        with explaining_scratch():
            yield
    except KgxError as error:
        lines = [str(error), "Part of the load is stored. Run the same command again to finish it."]
        # Neo4j reports a full disk only as a failure of its own, after which it may need a restart.
        if isinstance(error, DatabaseError) and error.code.startswith("Neo.DatabaseError"):
            remedy = f"{db.server.free_space} Then run `kgx db stop`." if db.server else "Then restart it."
            lines.insert(1, f"If the server's disk is full, make room. {remedy}")
        error.args = ("\n".join(lines),)
        raise
