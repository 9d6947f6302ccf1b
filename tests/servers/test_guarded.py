"""The newest Neo4j, set up as a careful administrator would: TLS, a named database and little memory."""

import networkx
import numpy as np
import pytest
import trustme

import kgx
from kgx.cli.main import main
from kgx.core.results import NodeValues, Pairs, Vectors
from kgx.database.server.local import LocalServer
from tests.servers.releases import NEWEST, configure

SETTINGS = {
    "initial.dbms.default_database": "films",
    "db.memory.transaction.max": "4m",
    "server.bolt.tls_level": "OPTIONAL",
    "dbms.ssl.policy.bolt.enabled": "true",
    "dbms.ssl.policy.bolt.base_directory": "certificates",
    "dbms.ssl.policy.bolt.client_auth": "NONE",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = LocalServer(tmp_path_factory.mktemp("guarded"), NEWEST)
    configure(server, SETTINGS)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(server.home / "authority.pem")
    certificate = authority.issue_cert("127.0.0.1")
    (folder := server.home / "certificates").mkdir()
    certificate.cert_chain_pems[0].write_to_path(folder / "public.crt")
    certificate.private_key_pem.write_to_path(folder / "private.key")
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def routed(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.home / "authority.pem"))
    monkeypatch.setenv("NEO4J_URI", server.uri.replace("bolt", "neo4j+s"))
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)
    monkeypatch.setenv("NEO4J_DATABASE", "films")
    with kgx.connect() as db:
        yield db


def test_the_main_jobs_work_through_routing_and_tls(routed, films, tmp_path):
    assert routed.fetch("CALL db.info() YIELD name")[0][0] == "films"
    routed.enrich(films, dim=16, epochs=3)
    graph = routed.graph()
    assert graph == kgx.read_graph(films)
    expected = networkx.pagerank(
        networkx.MultiGraph(graph.triples().drop("relation").rows()), tol=1e-12, max_iter=1000
    )
    ranks = dict(routed.fetch("MATCH (n:Resource) RETURN n.uri, n.pagerank"))
    assert ranks == pytest.approx(expected, rel=1e-4)
    assert len(routed.query("similar", node="Alien", label="Film", k=7).rows) == 7
    assert len(routed.query("complete", head="Alien", relation="director").rows) == 10
    routed.export(tmp_path / "copy.nt")
    assert kgx.read_graph(tmp_path / "copy.nt") == graph
    routed.drop("embedding")
    routed.delete(films)
    assert routed.fetch("MATCH (n:Resource) RETURN count(n)")[0][0] == 0


def test_results_that_exceed_the_transaction_limit_are_written_in_smaller_batches(routed):
    # Beside long texts, the limit is reached only in the commit.
    count, each = 5000, "CALL (n) { %s } IN TRANSACTIONS OF 100 ROWS"
    with routed.session() as session:
        create = each % "CREATE (:Page {uri: 'urn:' + n + $padding})"
        session.run(f"UNWIND range(1, {count}) AS n {create}", padding="x" * 1000).consume()
    graph, rows = routed.graph(labels="Page"), np.arange(count)
    for result, name in [
        (NodeValues(graph, rows), "number"),
        (Pairs(graph, rows[:-1], rows[1:], rows[1:]), "LIKE"),
        (Vectors(graph, np.ones((400, 4096)), rows=rows[:400]), "vector"),
    ]:
        routed.write(result, name, index=False)
    stored = "MATCH (n:Page) RETURN count(DISTINCT n.number), count(n.vector), sum(COUNT { (n)-[:LIKE]->() })"
    assert routed.fetch(stored)[0].values() == [count, 400, count - 1]
    assert routed.drop("vector").removed == 400
    with routed.session() as session:
        session.run(f"MATCH (n:Page) {each % 'DETACH DELETE n'}").consume()


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_an_unknown_certificate_is_refused_unless_the_scheme_accepts_it(server, scheme):
    with pytest.raises(kgx.KgxError, match=r"certificate.*SSL_CERT_FILE"):
        kgx.connect(server.uri.replace("bolt", f"{scheme}+s"), password=server.password)
    with kgx.connect(server.uri.replace("bolt", f"{scheme}+ssc"), password=server.password) as db:
        assert db.fetch("RETURN 1")[0][0] == 1


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_an_unknown_database_is_named(server, scheme):
    with pytest.raises(kgx.KgxError, match=r"no database 'flims'.*NEO4J_DATABASE"):
        kgx.connect(server.uri.replace("bolt", scheme), password=server.password, database="flims")


def test_a_read_only_database_is_analysed_and_refuses_writes_before_the_work(server, routed, films, capsys):
    routed.load(films)
    configure(server, SETTINGS | {"server.databases.default_to_read_only": "true"})
    routed.close()
    server.stop()
    server.start()
    assert routed.run("pagerank").top() == kgx.pagerank(kgx.read_graph(films)).top()
    assert routed.schema().summary
    for command in ["run pagerank --write rank", "enrich", f"load {films} --name again", "worker --once"]:
        assert main(command.split()) == 1
        assert "is read-only" in capsys.readouterr().err.splitlines()[-1], command
