"""Decisions that are cut off: none is lost or half done, and running the command again completes them."""

import selectors
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from kgx.database.connection import DatabaseError
from kgx.workflows.database import Database
from tests.curation.studio import ADD, CLASSIFY, CYPHER, LINK, REMOVE, plant, snapshot

# Dies in the second transaction, after it has recorded one decision and changed the graph for the next.
DYING = """
import os, signal, kgx
from kgx.curation import changes, decisions

def make(change, make=changes.Change.make):
    removed = make(change)
    if removed:
        os.kill(os.getpid(), signal.SIGKILL)
    return removed

changes.Change.make, decisions._AT_ONCE = make, 2
kgx.connect().curate.apply()
"""
BOLT_COMMIT = b"\x00\x02\xb0\x12\x00\x00"


@pytest.fixture
def ids(db):
    db.execute(CYPHER)
    return plant(db, CLASSIFY, ADD, LINK, REMOVE)


def accepted_and_undone(db, ids):
    db.curate.accept(ids)
    accepted = snapshot(db)
    db.curate.undo()
    db.execute("MATCH (d:KgxDecision) DELETE d")
    return accepted


def logged(db):
    return sorted(db.curate.list(history=True).table["finding"])


def test_apply_is_completed_after_kgx_is_killed_within_a_decision(db, ids):
    before, half, whole = snapshot(db), accepted_and_undone(db, ids[:2]), accepted_and_undone(db, ids)
    db.execute("MATCH (f:KgxFinding) SET f.status = 'accepted'")
    assert subprocess.run([sys.executable, "-c", DYING]).returncode == -signal.SIGKILL
    assert (snapshot(db), logged(db)) == (half, sorted(ids[:2]))
    assert db.curate.apply().accepted == 2
    assert (snapshot(db), logged(db)) == (whole, sorted(ids))
    db.curate.undo(ids)
    assert snapshot(db) == before


class Relay(socketserver.BaseRequestHandler):
    """Passes Bolt on, but hangs up on the first commit of a decision: before Neo4j gets it, or before it answers."""

    def handle(self):
        is_deciding = False
        with socket.create_connection(self.server.target) as neo4j, selectors.DefaultSelector() as ends:
            ends.register(self.request, selectors.EVENT_READ, neo4j)
            ends.register(neo4j, selectors.EVENT_READ, self.request)
            while sent := (end := ends.select()[0][0]).fileobj.recv(65536):
                is_deciding |= b"CREATE (d:KgxDecision)" in sent
                if is_deciding and sent == BOLT_COMMIT and not self.server.has_cut:
                    self.server.has_cut = True
                    if self.server.lets_commit:
                        neo4j.sendall(sent)
                        neo4j.recv(65536)
                    return
                end.data.sendall(sent)


@pytest.mark.parametrize("lets_commit", [False, True])
def test_a_decision_takes_effect_once_when_the_connection_is_cut_at_its_commit(db, ids, lets_commit):
    whole, uri = accepted_and_undone(db, ids), urlsplit(db.address.uri)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.target, relay.lets_commit, relay.has_cut = (uri.hostname, uri.port), lets_commit, False
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        with Database(replace(db.address, uri=f"bolt://127.0.0.1:{relay.server_address[1]}")) as flaky:
            try:
                flaky.curate.accept(ids)
            except DatabaseError:
                assert (logged(db) == []) != lets_commit
                flaky.curate.accept(ids)
        relay.shutdown()
    assert relay.has_cut
    assert (snapshot(db), logged(db)) == (whole, sorted(ids))
