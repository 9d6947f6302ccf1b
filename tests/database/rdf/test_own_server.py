"""What needs a server of kgx's own: the bulk importer, a crash, a full disk and little memory."""

import itertools
import sys
from contextlib import ExitStack, contextmanager

import neo4j
import psutil
import pytest

from conftest import empty
from kgx.core.errors import KgxError
from kgx.database.connection import Connection, OutOfMemoryError
from kgx.database.lease import Lease
from kgx.database.name_map import read_name_map
from kgx.database.rdf import bulk
from kgx.database.rdf.delete import delete
from kgx.database.rdf.load import load
from kgx.database.rdf.origins import read_origins
from kgx.database.server.local import LocalServer
from kgx.sources import buckets
from tests.database.rdf.graphs import ANNOTATED, AWKWARD, EX, count, exported, snapshot, stated, write
from tests.full_disk import file_size_limit
from tests.servers.releases import configure


@pytest.fixture(scope="module")
def awkward_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    more = f':film :cast :other {{| :note "a\\nb" |}} . :big :text "{"x" * 600_000}" .'
    (folder / "edges.csv").write_text('source,target,weight\n"a ""b"", c",d,1\nd,e,2.5\n')
    return write(folder, "a.trig", AWKWARD + more), folder / "edges.csv"


@pytest.fixture(scope="module")
def imported(tmp_path_factory, awkward_files):
    """A server that an import has created, with that load's summary and what it stored."""
    server = LocalServer(tmp_path_factory.mktemp("own"))
    configure(server, {"db.memory.transaction.max": "6m"})
    try:
        with Connection(server) as db, pytest.MonkeyPatch.context() as patch:
            patch.setattr(buckets, "PART_BYTES", 20_000)
            summary = load(db, *awkward_files, bulk="always")
            stored = snapshot(db), read_name_map(db)
            again = load(db, *awkward_files)
        yield server, summary, stored, again
    finally:
        server.stop()


@pytest.fixture
def own(imported, monkeypatch):
    # kgx would try again for half a minute.
    monkeypatch.setattr("kgx.database.connection.RETRY_SECONDS", 0.0)
    with Connection(imported[0]) as database:
        with database.session() as session:
            session.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 20 ROWS").consume()
        yield database


def test_the_importer_gives_the_same_graph_as_bolt(imported, awkward_files, db):
    _, summary, stored, again = imported
    assert (summary.method, again.method) == ("bulk", "unchanged")
    assert load(db, *awkward_files).stored == summary.stored
    assert (snapshot(db), read_name_map(db)) == stored


def test_batches_shrink_to_fit_a_small_limit_on_a_transaction_s_memory(own, tmp_path, monkeypatch):
    refusals, refusal = [], Connection._refusal
    monkeypatch.setattr(
        Connection, "_refusal", lambda *given: refusals.append(refusal(*given)) or refusals[-1]
    )
    size = 2500

    def source(version):
        lines = (f':n{i} :v "{version}{"x" * 999}" ; :p :n{i // 2}, :m{version} .' for i in range(size))
        return write(tmp_path, "a.ttl", "\n".join(lines))

    assert load(own, source(1)).stored == 3 * size
    assert {type(each) for each in refusals} == {OutOfMemoryError}
    assert load(own, source(2), max_removed=1).removed == 2 * size
    assert (count(own, "(n WHERE n.v STARTS WITH '2')"), count(own, "()-->()")) == (size, 2 * size)
    assert delete(own, tmp_path).removed == 3 * size

    with pytest.raises(KgxError, match=r"(?s)Raise db\.memory\.transaction\.max.*Part of the load"):
        load(own, write(tmp_path, "b.ttl", f':a :v "{"x" * 7_000_000}" .'))
    assert [each.finished for each in read_origins(own)] == [False]


def test_an_export_reads_nodes_and_links_in_pieces_that_fit_that_limit(own, tmp_path):
    size, text = 200, "x" * 40_000
    with own.session() as session:
        create = "CREATE (:Page {uri: $base + i, v: $text})-[:p {w: $text}]->({uri: $base + 'm' + i})"
        query = f"UNWIND range(1, $size) AS i CALL (i) {{ {create} }} IN TRANSACTIONS OF 10 ROWS"
        session.run(query, size=size, base=EX, text=text).consume()
    for whole in ("(n:Page) RETURN collect(n.v)", "()-[r]->() RETURN collect(r.w)"):
        with pytest.raises(OutOfMemoryError):
            own.fetch(f"MATCH {whole}")
    lines = (f':{i} a :Page ; :v "{text}" ; :p :m{i} {{| :w "{text}" |}} .' for i in range(1, size + 1))
    is_whole = exported(own, tmp_path) == stated("".join(lines))
    assert is_whole


def test_only_an_empty_and_unused_server_is_restarted_for_the_importer(own, tmp_path, monkeypatch):
    file = write(tmp_path, "a.ttl", ":a :p :b .")
    own.execute("CREATE (:Mine)")
    with pytest.raises(KgxError, match="holds data"):
        load(own, file, bulk="always")

    empty(own)
    address = own.address
    with neo4j.GraphDatabase.driver(address.uri, auth=(address.username, address.password)) as client:
        client.execute_query("RETURN 1")
        with pytest.raises(KgxError, match="another client"):
            load(own, file, bulk="always")
        client.execute_query("CREATE INDEX mine FOR (n:Film) ON n.title")
    with pytest.raises(KgxError, match="an index"):
        load(own, file, bulk="always")

    own.execute("DROP INDEX mine")
    process = own.server.process
    with file_size_limit(20), pytest.raises(KgxError, match="set TMPDIR"):
        load(own, file, bulk="always")
    assert own.server.process == process
    monkeypatch.setattr(bulk, "FEWEST_TRIPLES_TO_RESTART", 1)
    assert load(own, file).method == "bulk"
    assert count(own, "(:Resource)-[:p]->(:Resource)") == 1


@contextmanager
def killed(process):
    process.kill()
    yield


@contextmanager
def disk_full(process):
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (killed, "Cannot reach"),
        pytest.param(disk_full, "disk", marks=pytest.mark.skipif(sys.platform != "linux", reason="prlimit")),
    ],
)
def test_a_load_is_finished_after_the_server_failed(
    own, db, tmp_path, small_batches, monkeypatch, fault, message
):
    file = write(tmp_path, "a.ttl", ANNOTATED)
    load(db, file)
    calls, write_once, process = itertools.count(1), Lease.write, own.server.process

    def failing(held, work):
        if next(calls) == 9:
            faults.enter_context(fault(process))
        return write_once(held, work)

    monkeypatch.setattr(Lease, "write", failing)
    with ExitStack() as faults, pytest.raises(KgxError, match=f"(?s){message}.*Run the same command again"):
        load(own, file)
    own.close()
    own.server.stop()

    assert [each.finished for each in read_origins(own)] == [False]
    load(own, file)
    assert snapshot(own) == snapshot(db)
