"""Write-back while processes die, connections break and an application changes the same nodes."""

import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest

import kgx
from kgx.core.results import NodeValues, Pairs
from kgx.database.results import derived, properties, rewrite
from kgx.database.results.records import read_runs
from kgx.workflows.database import Database

COUNT = 12
# Bolt's COMMIT message: a chunk of two bytes, and the end mark.
COMMIT = b"\x00\x02\xb0\x12\x00\x00"
KILLED_WRITER = """
import os, signal, kgx
from kgx.database.results import properties

def die_in_the_last_batch(identity, rows, *_):
    if rows[0] == 8:
        os.kill(os.getpid(), signal.SIGKILL)

properties.ROWS_AT_ONCE, properties.require_unchanged = 4, die_in_the_last_batch
os.environ["KGX_THREADS"] = "1"
kgx.connect().run("degree", write="pagerank")
"""


@pytest.fixture
def ring(db, monkeypatch):
    """Nodes with keys, which are written in three batches."""
    db.execute(
        "UNWIND range(0, $count - 1) AS i CREATE (n:Page {uri: 'urn:' + (10 + i)}) WITH collect(n) AS ns "
        "UNWIND range(0, $count - 1) AS i WITH ns[i] AS a, ns[i - 1] AS b CREATE (a)-[:NEXT]->(b)",
        count=COUNT,
    )
    monkeypatch.setattr(properties, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(properties, "_SHORTEST_RANGE", 2)
    monkeypatch.setattr(derived, "_PAIRS_AT_ONCE", 4)
    return db


class Relay:
    """Passes connections on to Neo4j, until a transaction that holds `word` commits. That one's answer is lost.

    Attributes:
        for_good: Whether the server then stays away.
    """

    def __init__(self, uri):
        self.word, self.for_good, self.cuts = None, False, 0
        self._server = urlsplit(uri).hostname, urlsplit(uri).port
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, server, cut = self.listener.accept()[0], socket.create_connection(self._server), []
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                threading.Thread(target=self._ask, args=(client, server, cut), daemon=True).start()
                threading.Thread(target=self._answer, args=(client, server, cut), daemon=True).start()

    def _ask(self, client, server, cut):
        doomed = False
        with suppress(OSError):
            while (data := client.recv(2**16)) and not (self.for_good and self.cuts):
                doomed |= bool(self.word) and self.word in data
                if doomed and COMMIT in data and not self.cuts:
                    self.cuts += 1
                    cut.append(True)
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _answer(self, client, server, cut):
        with client, server, suppress(OSError):
            while (data := server.recv(2**16)) and not cut:
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(ring):
    relay = Relay(ring.address.uri)
    with relay.listener:
        yield relay
        relay.listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relayed(ring, relay, monkeypatch):
    """A connection through the relay, which retries at once and not for long."""
    monkeypatch.setattr("kgx.database.connection.RETRY_SECONDS", 0.5)
    with Database(replace(ring.address, uri=f"bolt://127.0.0.1:{relay.listener.getsockname()[1]}")) as db:
        yield db


def values(db, name):
    return [value for (value,) in db.fetch("MATCH (n:Page) RETURN n[$name] ORDER BY n.uri", name=name)]


def each_to_the_next(graph):
    return Pairs(graph, np.arange(COUNT), (np.arange(COUNT) + 1) % COUNT, np.ones(COUNT))


def assert_taken_for_unfinished(db):
    assert [run.finished for run in read_runs(db)] == [False]
    with pytest.raises(kgx.KgxError, match="partly written"):
        db.query("top")


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_writer_leaves_a_marked_result_that_a_rerun_mends(ring):
    ring.write(NodeValues(ring.graph(), np.zeros(COUNT, int)), "pagerank")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER], check=False).returncode == -signal.SIGKILL
    assert set(values(ring, "pagerank")) == {0, 2}
    assert_taken_for_unfinished(ring)
    ring.run("degree", write="pagerank")
    assert [row["score"] for row in ring.query("top", k=COUNT).rows] == [2] * COUNT


def test_a_lost_server_leaves_a_marked_result_that_a_drop_removes(ring, relay, relayed):
    relay.word, relay.for_good = b"SET n.`pagerank`", True
    with pytest.raises(kgx.KgxError, match=r"(?s)Cannot reach Neo4j.*partly written.*kgx drop pagerank"):
        relayed.run("degree", write="pagerank")
    assert 2 in values(ring, "pagerank")
    assert_taken_for_unfinished(ring)
    ring.drop("pagerank")
    assert values(ring, "pagerank") == [None] * COUNT


def test_pairs_whose_commit_went_unheard_are_not_created_twice(ring, relay, relayed):
    relay.word = b"CREATE (head)"
    assert relayed.write(each_to_the_next(ring.graph()), "LIKE").written == COUNT
    assert (relay.cuts, ring.fetch("MATCH ()-[r:LIKE]->() RETURN count(r)")[0][0]) == (1, COUNT)


@pytest.mark.parametrize("kind", ["values", "pairs"])
def test_nodes_that_go_or_are_replaced_during_a_write_get_nothing(ring, monkeypatch, kind):
    def change_nodes(*_):
        ring.execute("MATCH (n {uri: 'urn:10'}) DETACH DELETE n")
        # To kgx this is a new node with a reused id, which Neo4j hands out only after a while.
        ring.execute("MATCH (n {uri: 'urn:15'}) SET n = {uri: 'urn:newcomer'}")

    monkeypatch.setattr(rewrite, "reserve_result_name", change_nodes)
    graph = ring.graph()
    report = ring.write(kgx.degree(graph) if kind == "values" else each_to_the_next(graph), "x")
    assert (report.written, report.missing) == ((10, 2) if kind == "values" else (8, 4))
    got = "MATCH (n {uri: 'urn:newcomer'}) RETURN n.x, COUNT { (n)-[:x]-() }"
    assert ring.fetch(got)[0].values() == [None, 0]


def test_a_record_that_took_a_deleted_nodes_id_keeps_its_properties(ring):
    ring.run("degree", write="seed")
    ring.execute("MATCH (n {uri: 'urn:10'}) REMOVE n:Page SET n:KgxSource, n = {seed: 7}")
    ring.drop("seed")
    assert ring.fetch("MATCH (n) WHERE n.seed IS NOT NULL RETURN n.seed")[0].values() == [7]


def test_an_application_that_writes_to_the_same_nodes_loses_nothing(ring):
    done, visits = threading.Event(), []

    def application():
        while not done.is_set():
            visits.append(ring.execute("MATCH (n:Page) SET n.visits = coalesce(n.visits, 0) + 1"))

    thread = threading.Thread(target=application)
    thread.start()
    try:
        report = ring.run("degree", write="degree", index=False).summary["write"]
    finally:
        done.set()
        thread.join()
    assert (report["missing"], values(ring, "degree")) == (0, [2] * COUNT)
    assert values(ring, "visits") == [len(visits)] * COUNT


def test_a_drop_finds_the_index_of_a_write_that_never_recorded_it(ring, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rewrite, "drop_indexes", interrupt)
        ring.run("degree", write="pagerank")
    assert_taken_for_unfinished(ring)
    assert ring.drop("pagerank").indexes == ["kgx_pagerank_Page"]
    assert not ring.fetch("SHOW INDEXES WHERE properties = ['pagerank']")
