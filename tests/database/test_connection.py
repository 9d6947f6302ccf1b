import socket
import stat

import httpx
import psutil
import pytest

import kgx
from kgx.cli.main import main
from kgx.database.address import configured_address
from kgx.database.server import jars, java


def test_a_wrong_password_is_named_and_not_shown(neo4j_address):
    with pytest.raises(kgx.KgxError, match="NEO4J_PASSWORD") as raised:
        kgx.connect(neo4j_address.uri, password="not-the-secret")
    assert "not-the-secret" not in str(raised.value)


def test_an_unreachable_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(kgx.KgxError, match="Cannot reach Neo4j at bolt"):
            kgx.connect(f"bolt://127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"password": "secret"}, "NEO4J_URI is not set"),
        ({"uri": "bolt://neo4j:secret@127.0.0.1"}, "must not hold credentials"),
        ({"uri": "http://127.0.0.1:7474"}, "not a Neo4j address"),
    ],
)
def test_wrong_settings_are_refused_without_the_password(settings, message):
    with pytest.raises(kgx.UsageError, match=message) as raised:
        kgx.connect(**settings)
    assert "secret" not in str(raised.value)


def test_one_servers_password_is_not_sent_to_another(tmp_path, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", "bolt://first")
    monkeypatch.setenv("NEO4J_PASSWORD", "secret")
    (tmp_path / "env").write_text("\ufeff# Aura\r\nNEO4J_URI=bolt://second\r\nNEO4J_DATABASE='a$b'\r\n")
    address = configured_address({}, tmp_path / "env")
    assert (address.uri, address.password, address.database) == ("bolt://second", None, "a$b")


def test_the_local_server_is_private_created_only_on_request_and_started_on_need(own_db, capsys):
    server = own_db.server
    assert main(["query", "RETURN 1"]) == 1
    assert "kgx db start" in capsys.readouterr().err
    assert main(["load", "missing.ttl"]) == 1
    assert not server.home.exists()

    assert main(["db", "start"]) == 0
    own_db.execute("CREATE (:Kept)")
    assert stat.S_IMODE((server.home / "password").stat().st_mode) == 0o600
    assert server.password not in " ".join(server.process.cmdline()) + "".join(capsys.readouterr())
    listening = [
        each.laddr.ip for each in server.process.net_connections() if each.status == psutil.CONN_LISTEN
    ]
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
    assert "Neo4j Browser" in httpx.get(server.browser_url, trust_env=False).text

    port = int(server.uri.rpartition(":")[2])
    own_db.close()
    assert main(["db", "stop"]) == 0
    assert server.process is None
    with socket.create_server(("127.0.0.1", port)):
        assert own_db.fetch("MATCH (n:Kept) RETURN count(n)")[0][0] == 1
    capsys.readouterr()
    main(["db", "env"])
    assert capsys.readouterr().out.splitlines()[::2] == [
        f"NEO4J_URI={server.uri}",
        f"NEO4J_PASSWORD={server.password}",
    ]


def offline(*_, **__):
    raise ConnectionError("no network")


def test_no_network_and_no_java_name_the_remedy_and_create_nothing(own_db, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(kgx.KgxError, match="Check the network"):
        patch.setenv("KGX_CACHE", str(tmp_path))
        patch.setattr("jgo.maven.Artifact.resolve", offline)
        own_db.create()
    jars.server_jars()
    java.find_java.cache_clear()
    with monkeypatch.context() as patch, pytest.raises(kgx.KgxError, match="Install Java"):
        patch.setenv("PATH", "")
        patch.delenv("JAVA_HOME", raising=False)
        patch.setattr(java, "_INSTALLED", tmp_path)
        patch.setattr("cjdk.java_home", offline)
        own_db.create()
    assert not own_db.server.home.exists()
