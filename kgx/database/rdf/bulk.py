"""A first load into kgx's own server by Neo4j's bulk importer, which needs a restart and no transactions."""

import copy
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.progress import task, warn
from kgx.database.connection import Connection
from kgx.database.lease import LANES, Lease, ensure_unique
from kgx.database.name_map import read_name_map
from kgx.database.rdf.change import Change
from kgx.database.rdf.import_files import LIST_DELIMITER, ImportFiles, UnfitError
from kgx.database.rdf.links import create_links
from kgx.database.rdf.nodes import merge_nodes
from kgx.database.rdf.plan import Plan
from kgx.database.rdf.spool import Spool
from kgx.database.server.local import LocalServer
from kgx.sources.mapping.keys import RESOURCE

# Below this, Bolt is done before the importer and the server have started.
FEWEST_TRIPLES = 1_000_000
_SIDE = "bulk-"
_OWN_INDEXES = ["kgx_Resource_uri", "kgx_KgxLease_key", "kgx_KgxStore_id"]


def load_in_bulk(change: Change, plan: Plan, spool: Spool, *, insist: bool) -> bool:
    """Load the spool if the importer may and should be used, and return whether it was."""
    db, held = change.db, change.lease
    assert held
    if not insist and spool.size < FEWEST_TRIPLES:
        return False
    if not db.server or _obstacle(held):
        if insist:
            obstacle = _obstacle(held) if db.server else "this is not kgx's own server"
            raise KgxError(f"The bulk importer cannot be used: {obstacle}. Leave out --bulk.")
        return False

    try:
        files = _write_files(change, plan, spool)
        with held.paused(), db.server.lock:
            imported = (
                not _obstacle(held) and _is_as_planned(db, plan) and _import(db, db.server, files.arguments)
            )
    except UnfitError:
        imported = False
    held.acquire()
    if not imported:
        change.figures.clear()
        if read_name_map(db).last_origin != plan.earlier_last_origin:
            raise KgxError("Another load began while the server was restarted. Load again.")
        return False

    change.name_map = read_name_map(db)
    with task("Indexing") as progress:
        ensure_unique(db, RESOURCE, "uri")
        for nodes, terms in files.late_nodes:
            merge_nodes(change, pl.read_ipc(nodes), pl.read_ipc(terms), progress.advance)
        for links, literals in files.late_links:
            create_links(change, pl.read_ipc(links), pl.read_ipc(literals), progress)
    return True


def _obstacle(held: Lease) -> str | None:
    """Why the server must not be restarted with another store, if there is a reason."""
    db = held.db
    with held.paused():
        nodes, records = (db.fetch(f"MATCH {each} RETURN count(*)")[0][0] for each in ("()", "(:KgxStore)"))
        if nodes > records + 1 + LANES:
            return "the database holds data"
        if db.fetch(
            "SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' AND NOT name IN $own", own=_OWN_INDEXES
        ):
            return "the database has an index or a constraint"
        # Once the server has noticed that the others are closed, this query's connection is the only one of ours.
        db.close()
        for _ in range(10):
            if len(db.fetch("CALL dbms.listConnections()")) == 1:
                return None
            time.sleep(0.05)
    return "another client is connected"


def _is_as_planned(db: Connection, plan: Plan) -> bool:
    return read_name_map(db).results == plan.name_map.results


def _write_files(change: Change, plan: Plan, spool: Spool) -> ImportFiles:
    files = ImportFiles(change, spool)
    with task("Preparing the bulk import", spool.size) as progress:
        files.add_nodes(progress)
        files.add_links(progress)
    # With its records in the new store, a load that is killed after the swap can be finished over Bolt.
    name_map = copy.deepcopy(plan.name_map)
    plan.extend(name_map)
    files.add_records("KgxStore", [name_map.record() | {"id": 1}])
    files.add_records("KgxSource", [each.record() for each in plan.origins])
    return files


def _import(db: Connection, server: LocalServer, files: list[str]) -> bool:
    """Build a store beside the server's, and swap the two if that succeeds."""
    for abandoned in server.home.glob(f"{_SIDE}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    db.close()
    with tempfile.TemporaryDirectory(dir=server.home, prefix=_SIDE, ignore_cleanup_errors=True) as folder:
        side = Path(folder)
        with task("Importing"), ThreadPoolExecutor(1) as pool:
            importing = pool.submit(_run_importer, server, side, files)
            server.stop()
            failure = importing.exception()
        if failure is None:
            _swap(server.home / "data", side)
        elif isinstance(failure, KgxError):
            warn(f"Loading over Bolt instead, since {failure}")
        else:
            raise failure
    server.start()
    return failure is None


def _run_importer(server: LocalServer, side: Path, files: list[str]) -> None:
    (side / "import.conf").write_text(f"server.directories.data={side.name}/data\n", encoding="utf-8")
    arguments = [
        "--id-type=actual",
        "--legacy-style-quoting=false",
        f"--array-delimiter=U+{ord(LIST_DELIMITER):04X}",
        "--bad-tolerance=0",
        f"--additional-config={side / 'import.conf'}",
        f"--report-file={side / 'report'}",
        *files,
    ]
    # A large load has more files than a command line holds.
    quoted = (argument.replace("\\", "\\\\").replace('"', '\\"') for argument in arguments)
    (side / "arguments").write_text("".join(f'"{each}"\n' for each in quoted), encoding="utf-8")
    server.admin("database", "import", "full", "neo4j", f"@{side.name}/arguments")


def _swap(data: Path, side: Path) -> None:
    """Put the new store in place of the old, keeping the users and all else beside it."""
    new = side / "data"
    old_store = {data / "databases", data / "transactions"}
    shutil.copytree(
        data, new, ignore=lambda folder, _: ["neo4j"] if Path(folder) in old_store else [], dirs_exist_ok=True
    )
    data.rename(side / "old")
    try:
        new.rename(data)
    except BaseException:
        if not data.exists():
            (side / "old").rename(data)
        raise
