"""Crashes, rival loads and a server that runs out of memory."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kgx.core.errors import KgxError
from kgx.database.connection import OutOfMemoryError
from kgx.database.lease import Lease
from kgx.database.rdf import buckets, links, nodes
from kgx.database.rdf.change import Change
from kgx.database.rdf.delete import delete
from kgx.database.rdf.load import load
from tests.database.rdf.graphs import count, exported, snapshot, stated, write

TEXT = "".join(
    f':n{i} a :C ; :v {i}, "x" ; :p :n{i // 2}, [ :w {i} ] ; :q :m {{| :r {i} |}} . ' for i in range(12)
)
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


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(links, "_BATCH_LINKS", 10)
    monkeypatch.setattr(nodes, "_BATCH_NODES", 10)


def undisturbed(db, *files):
    load(db, *files)
    expected = snapshot(db)
    db.execute("MATCH (n) DETACH DELETE n")
    return expected


def test_a_killed_load_is_finished_by_the_same_command(db, tmp_path, monkeypatch):
    for part in ("uri", "username", "password"):
        monkeypatch.setenv(f"NEO4J_{part.upper()}", getattr(db.address, part))
    file = write(tmp_path, "a.ttl", TEXT)
    expected = undisturbed(db, file)
    with subprocess.Popen([sys.executable, "-c", STALLING_LOAD, file], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"stalled")
        finally:
            process.kill()

    assert 0 < count(db, "()-->()") < len(expected[1])
    assert load(db, file).stored > 0
    assert snapshot(db) == expected


def test_a_load_is_finished_after_the_server_was_killed(own_db, tmp_path, small_batches, monkeypatch):
    file = write(tmp_path, "a.ttl", TEXT)
    calls, write_once = itertools.count(1), Lease.write

    def killing(held, work):
        if next(calls) == 9:
            own_db.server.process.kill()
        return write_once(held, work)

    monkeypatch.setattr(Lease, "write", killing)
    # The driver would try again for half a minute.
    monkeypatch.setattr("neo4j._conf.WorkspaceConfig.max_transaction_retry_time", 0.0)
    with pytest.raises(KgxError, match="Run the same command again"):
        load(own_db, file)
    own_db.close()
    load(own_db, file)

    resumed = snapshot(own_db)
    own_db.execute("MATCH (n) DETACH DELETE n")
    assert resumed == undisturbed(own_db, file)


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
    files = [write(tmp_path, f"{name}.ttl", TEXT) for name in "ab"]
    with ThreadPoolExecutor(3) as pool:
        summaries = list(pool.map(lambda file: load(db, file), [*files, files[0]]))

    assert sorted(each.stored for each in summaries) == [0, summaries[0].read, summaries[0].read]
    assert count(db, "()-[r:q WHERE size([] + r.kgx_origins) = 2]->()") == count(db, "()-[:q]->()") == 12
    assert count(db, "(:C)") == 12


def test_the_graph_is_the_same_from_a_spool_on_disk_and_in_halved_batches(db, tmp_path, monkeypatch):
    file = write(tmp_path, "a.ttl", TEXT)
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
