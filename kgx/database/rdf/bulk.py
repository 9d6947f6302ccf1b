"""A first load into kgx's own server by Neo4j's bulk importer, which needs a restart and no transactions."""

import copy
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.parallel import thread_count
from kgx.core.progress import task, warn
from kgx.database.connection import Connection
from kgx.database.lease import Lease, ensure_unique
from kgx.database.name_map import StoredNameMap, read_name_map
from kgx.database.rdf.change import Change
from kgx.database.rdf.import_files import LIST_DELIMITER, ImportFiles, UnfitError
from kgx.database.rdf.links import create_links
from kgx.database.rdf.nodes import merge_nodes
from kgx.database.rdf.plan import Plan
from kgx.database.rdf.spool import Spool
from kgx.database.server.local import LocalServer
from kgx.sources.mapping.keys import RESOURCE

# Below this, Bolt is done before the importer is. A server that already runs would also have to start again.
FEWEST_TRIPLES, FEWEST_TRIPLES_TO_RESTART = 100_000, 500_000
_SIDE = "bulk-"
_OWN_INDEXES = ["kgx_Resource_uri", "kgx_KgxLease_key", "kgx_KgxStore_id"]
# The importer runs for seconds, of which compiling takes a third unless less is inlined. Its garbage dies
# young, so a nursery that does not grow saves the time and the gigabytes of touching new memory.
_IMPORTER_JAVA = ("-Xmn256m", "-XX:FreqInlineSize=100", "-XX:InlineSmallCode=1000", "-XX:MaxInlineLevel=9")


@dataclass
class Imported:
    """A load whose store is in place. Its sources stand as unfinished until the rest is written over Bolt."""

    plan: Plan
    change: Change
    files: ImportFiles

    def write_rest(self, held: Lease) -> Change:
        """Index the resources, and write what the importer would have changed."""
        db = held.db
        # Records have this date once they have been written over Bolt.
        if db.fetch("MATCH (origin:KgxSource) WHERE origin.changed IS NOT NULL RETURN 1 LIMIT 1"):
            raise KgxError("Another load began while the server was restarted.")
        change = replace(self.change, lease=held, name_map=read_name_map(db))
        with task("Indexing") as progress:
            ensure_unique(db, RESOURCE, "uri")
            for nodes, terms in self.files.late_nodes:
                merge_nodes(change, pl.read_ipc(nodes), pl.read_ipc(terms), progress.advance)
            for links, literals in self.files.late_links:
                create_links(change, pl.read_ipc(links), pl.read_ipc(literals), progress)
        return change


def import_in_bulk(
    db: Connection, spool: Spool, planned: Callable[[], Plan], *, insist: bool
) -> Imported | None:
    """Import the spool, if the importer may and should be used. A server that is yet to be created starts once."""
    server = db.server
    fewest = FEWEST_TRIPLES_TO_RESTART if server and server.process else FEWEST_TRIPLES
    if not insist and spool.size < fewest:
        return None
    obstacle = _obstacle(db, server) if server else "this is not kgx's own server"
    if obstacle and insist:
        raise KgxError(f"The bulk importer cannot be used: {obstacle}. Leave out --bulk.")
    if obstacle or not server:
        return None

    before, plan = _stored_names(db), planned()
    db.close()
    plan.name_map.many |= spool.survey()
    change = Change(db, None, plan.name_map, is_first=True)
    try:
        files = _write_files(change, plan, spool)
    except UnfitError:
        return None
    server.prepare()
    with server.lock:
        if _stored_names(db) != before or _obstacle(db, server):
            return None
        db.close()
        is_imported = _import(server, files.arguments)
        server.start()
    return Imported(plan, change, files) if is_imported else None


def _obstacle(db: Connection, server: LocalServer) -> str | None:
    """Why the server must not be restarted with another store, if there is a reason."""
    if not server.exists:
        return f"{server.home} holds an earlier store" if (server.home / "data").exists() else None
    everything, *own = (
        db.fetch(f"MATCH ({label}) RETURN count(*)")[0][0] for label in ("", ":KgxStore", ":KgxLease")
    )
    if everything > sum(own):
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


def _stored_names(db: Connection) -> StoredNameMap:
    return read_name_map(db) if db.exists else StoredNameMap()


def _write_files(change: Change, plan: Plan, spool: Spool) -> ImportFiles:
    files = ImportFiles(change, spool)
    with task("Preparing the bulk import", spool.size) as progress:
        files.add_statements(progress)
    # With its records in the new store, a load that is killed after the swap can be finished over Bolt.
    name_map = copy.deepcopy(plan.name_map)
    plan.extend(name_map)
    files.add_records("KgxStore", [name_map.record() | {"id": 1}])
    files.add_records("KgxSource", [each.record() for each in plan.origins])
    return files


def _import(server: LocalServer, files: list[str]) -> bool:
    """Build a store beside the server's, and swap the two if that succeeds."""
    for abandoned in server.home.glob(f"{_SIDE}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    try:
        with tempfile.TemporaryDirectory(dir=server.home, prefix=_SIDE, ignore_cleanup_errors=True) as folder:
            with task("Importing"), ThreadPoolExecutor(1) as pool:
                importing = pool.submit(_run_importer, server, Path(folder), files)
                server.stop()
                importing.result()
            _swap(server.home / "data", Path(folder))
    except (KgxError, OSError) as failure:
        warn(f"Loading over Bolt instead, since the bulk import failed. {server.free_space}\n{failure}")
        return False
    return True


def _run_importer(server: LocalServer, side: Path, files: list[str]) -> None:
    (side / "import.conf").write_text(f"server.directories.data={side.name}/data\n", encoding="utf-8")
    arguments = [
        "--id-type=actual",
        "--legacy-style-quoting=false",
        f"--array-delimiter=U+{ord(LIST_DELIMITER):04X}",
        "--bad-tolerance=0",
        # One core is left to Java's compiler.
        f"--threads={max(1, thread_count() - 1)}",
        f"--additional-config={side / 'import.conf'}",
        f"--report-file={side / 'report'}",
        *files,
    ]
    # A large load has more files than a command line holds.
    quoted = (argument.replace("\\", "\\\\").replace('"', '\\"') for argument in arguments)
    (side / "arguments").write_text("".join(f'"{each}"\n' for each in quoted), encoding="utf-8")
    server.admin(
        "database", "import", "full", "neo4j", f"@{side.name}/arguments", java_options=_IMPORTER_JAVA
    )


def _swap(data: Path, side: Path) -> None:
    """Put the new store in place of the old, keeping the users and all else beside it."""
    new = side / "data"
    if not data.exists():
        new.rename(data)
        return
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
