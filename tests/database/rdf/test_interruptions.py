"""Crashes, a full disk, and loads and edits that run side by side."""

import itertools
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kgx.core.errors import KgxError
from kgx.database.connection import OutOfMemoryError
from kgx.database.lease import Lease
from kgx.database.rdf import links, nodes
from kgx.database.rdf.change import Change
from kgx.database.rdf.delete import delete
from kgx.database.rdf.load import load
from kgx.database.rdf.origins import read_origins
from kgx.database.rdf.rewrite import rewrite
from kgx.sources import buckets
from tests.database.rdf.graphs import ANNOTATED, EX, count, exported, snapshot, stated, write
from tests.full_disk import file_size_limit

# Loads in small batches, and stops for good inside its tenth transaction.
STALLING_LOAD = """
import itertools, sys, time, kgx
from kgx.database.lease import Lease
from kgx.database.rdf import links, nodes
links._BATCH_LINKS = nodes._BATCH_NODES = 10
calls, check = itertools.count(1), Lease.check
def stalling(*arguments):
    done = check(*arguments)
    if next(calls) >= 10:
        print("stalled", flush=True)
        time.sleep(600)
    return done
Lease.check = stalling
kgx.connect().load(sys.argv[1])
"""


def undisturbed(db, *files):
    load(db, *files)
    expected = snapshot(db)
    db.execute("MATCH (n) DETACH DELETE n")
    return expected


def test_a_killed_load_is_finished_by_the_same_command(db, tmp_path, monkeypatch):
    for part in ("uri", "username", "password"):
        monkeypatch.setenv(f"NEO4J_{part.upper()}", getattr(db.address, part))
    file = write(tmp_path, "a.ttl", ANNOTATED)
    expected = undisturbed(db, file)
    with subprocess.Popen([sys.executable, "-c", STALLING_LOAD, file], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"stalled")
        finally:
            process.kill()

    assert 0 < count(db, "()-->()") < len(expected[1])
    assert load(db, file).stored > 0
    assert snapshot(db) == expected


@pytest.mark.parametrize("part_bytes", [2_000, 2**20], ids=["spooling", "writing"])
def test_a_full_scratch_disk_stops_a_load_that_is_finished_later(db, tmp_path, monkeypatch, part_bytes):
    file = write(tmp_path, "a.ttl", ANNOTATED)
    monkeypatch.setenv("KGX_QUIET", "1")
    with monkeypatch.context() as patch:
        patch.setattr(buckets, "PART_BYTES", part_bytes)
        with file_size_limit(100), pytest.raises(KgxError, match="set TMPDIR") as failure:
            load(db, file)

    has_begun = part_bytes > 2_000
    assert ("Part of the load is stored" in str(failure.value)) == has_begun
    assert [each.finished for each in read_origins(db)] == [False] * has_begun
    load(db, file)
    assert exported(db, tmp_path) == stated(ANNOTATED)


def test_an_edit_made_while_a_reload_works_out_its_change_wins(db, tmp_path, monkeypatch):
    table = tmp_path / "edges.csv"
    table.write_text("source,target,weight\nx,y,1\ny,z,1\n")
    file = write(tmp_path, "a.ttl", ":a :v 1 ; :w 1 ; :p :b {| :r 1 |} ; :q :c {| :s 1 |} . :b :v 1 .")
    load(db, file, table)
    edits = {
        "v": "MATCH (n {w: 1}) SET n.v = 7",
        "weight": "MATCH ({uri: 'x'})-[r]->() SET r.weight = 7",
        "r": "MATCH ()-[r:p]->() SET r.r = 7",
        "deletion": "MATCH ()-[r:q]->() SET r.note = 'mine'",
    }

    def editing_first(change, lock, query, rewrites):
        for each in rewrites:
            names = (
                {"deletion"} if each.is_whole else each.expected.keys() - ({"r"} if "(n)" in query else set())
            )
            for name in edits.keys() & names:
                db.execute(edits.pop(name))
        return rewrite(change, lock, query, rewrites)

    for module in (nodes, links):
        monkeypatch.setattr(module, "rewrite", editing_first)
    table.write_text("source,target,weight\nx,y,2\ny,z,2\n")
    write(tmp_path, "a.ttl", ":a :v 2 ; :w 2 ; :p :b {| :r 2 |} . :b :v 2 .")
    load(db, file, table, max_removed=1)
    assert not edits
    assert exported(db, tmp_path) == stated(
        ':a :v 7 ; :w 2 ; :p :b {| :r 7 |} ; :q :c {| :note "mine" |} . :b :v 2 . << :a :p :b >> . '
        ":x :link :y {| :weight 7 |} . :y :link :z {| :weight 2 |} ."
    )


def delete_during(edit, db, source):
    """The edit commits only once the delete waits for its lock."""
    with ThreadPoolExecutor(1) as pool:
        with db.session() as session, session.begin_transaction() as editing:
            editing.run(edit, b=EX + "b").consume()
            deleting = pool.submit(delete, db, source)
            while not (deleting.done() or db.fetch("SHOW TRANSACTIONS WHERE status STARTS WITH 'Blocked'")):
                time.sleep(0.02)
        return deleting.result()


def test_a_node_that_is_edited_while_a_delete_waits_for_its_lock_stays(db, tmp_path):
    load(db, write(tmp_path, "a.ttl", ":a :p :b ."))
    db.execute("MATCH ()-[r]->() DELETE r")
    assert delete_during("MATCH (n:Resource {uri: $b}) SET n.note = 'mine'", db, tmp_path).nodes_removed == 1
    assert exported(db, tmp_path) == stated(':b :note "mine" .')


def test_a_link_that_is_edited_while_a_delete_waits_for_its_lock_stays(db, tmp_path):
    load(db, write(tmp_path, "a.ttl", ":a :p :b, :c ."))
    assert delete_during("MATCH ()-[r]->({uri: $b}) SET r.note = 'mine'", db, tmp_path).nodes_removed == 1
    assert exported(db, tmp_path) == stated(':a :p :b {| :note "mine" |} .')


def test_a_reload_or_delete_can_be_interrupted_at_any_write(db, tmp_path, monkeypatch):
    old, new = (
        ":a :v 1 ; :p [ :w 1 ], :b {| :r 1 |} . :k :v 3 .",
        ":a :v 2, 4 ; :p [ :w 2 ], :b {| :r 2 |} . :k :v 3 .",
    )
    other = write(tmp_path, "other.ttl", ":z :v 0 .")
    load(db, other, write(tmp_path, "a.ttl", old))
    write_once = Lease.write

    def persist(command):
        """Run a command again and again, letting it make one more write each time."""
        for allowed in itertools.count(1):
            calls = itertools.count()

            def failing(held, work, allowed=allowed, calls=calls):
                if next(calls) >= allowed:
                    raise KeyboardInterrupt
                return write_once(held, work)

            monkeypatch.setattr(Lease, "write", failing)
            try:
                command()
            except KeyboardInterrupt:
                continue
            break
        return allowed

    file = write(tmp_path, "a.ttl", new)
    assert persist(lambda: load(db, file, max_removed=1)) > 3
    assert exported(db, tmp_path) == stated(new + ":z :v 0 .")
    assert (count(db, "(:Resource)"), count(db, "({v_all: [0]})"), count(db, "()-[{r: 2}]->()")) == (7, 1, 1)
    assert persist(lambda: delete(db, file)) > 3
    assert (count(db, "(:Resource)"), count(db, "(:KgxSource)")) == (1, 1)


def test_two_loads_at_once_take_turns(db, tmp_path, small_batches):
    files = [write(tmp_path, f"{name}.ttl", ANNOTATED) for name in "ab"]
    with ThreadPoolExecutor(3) as pool:
        summaries = list(pool.map(lambda file: load(db, file), [*files, files[0]]))

    assert sorted(each.stored for each in summaries) == [0, summaries[0].read, summaries[0].read]
    assert count(db, "()-[r:q WHERE size([] + r.kgx_origins) = 2]->()") == count(db, "()-[:q]->()") == 12
    assert count(db, "(:C)") == 12


def test_the_graph_is_the_same_from_a_spool_on_disk_and_in_halved_batches(db, tmp_path, monkeypatch):
    file = write(tmp_path, "a.ttl", ANNOTATED)
    expected = undisturbed(db, file)
    write_batch, refused = Change.write, []

    def with_little_memory(change, query, **parameters):
        if any(len(parameters.get(name, ())) > 5 for name in ("uris", "sources")):
            refused.append(query)
            raise OutOfMemoryError("too large")
        return write_batch(change, query, **parameters)

    monkeypatch.setattr(Change, "write", with_little_memory)
    monkeypatch.setattr(buckets, "PART_BYTES", 2_000)
    load(db, file)
    assert refused
    assert snapshot(db) == expected
