"""Fixtures for all tests. One real Neo4j serves each process, and no test sees the user's own settings."""

import os
import secrets
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from kgx.database.address import Address, configured_address
from kgx.database.quoting import quote
from kgx.database.server.local import LocalServer
from kgx.workflows.database import Database
from tests.servers.releases import RELEASES, configure

# Two test processes share the cores, so an idle OpenMP thread must sleep and not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("kgx", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("kgx")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        patch.setenv("KGX_HOME", str(tmp_path_factory.mktemp("home")))
        # Servers this short-lived never repay the optimising compiler.
        patch.setenv("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")
        yield
        LocalServer.default().stop()
        LocalServer.default(demo=True).stop()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def films():
    """The path of the sample that ships with kgx."""
    return Path(__file__).parent / "kgx" / "workflows" / "films.ttl"


def _docker_runs():
    return shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def neo4j_address(tmp_path_factory):
    """The run's server: a container where a Docker engine runs, else a local one.

    KGX_TEST_NEO4J chooses its release. KGX_TEST_ENV_FILE may name another server, which the tests then empty.
    """
    release = RELEASES[os.environ.get("KGX_TEST_NEO4J", "long-term")]
    if env_file := os.environ.get("KGX_TEST_ENV_FILE"):
        address = configured_address({}, Path(env_file))
        yield replace(address, database=address.database or "neo4j")
    elif _docker_runs():
        from testcontainers.neo4j import Neo4jContainer

        with Neo4jContainer(f"neo4j:{release.version}", password=secrets.token_hex(16)) as container:
            yield Address(container.get_connection_url(), container.username, container.password, "neo4j")
    else:
        server = LocalServer(tmp_path_factory.mktemp("neo4j"), release)
        configure(server)
        try:
            server.start()
            yield Database(server).address
        finally:
            server.stop()


def empty(db, keep="kgx_Kgx.*"):
    """Remove all data, constraints and indexes. Those that match `keep` stay, or Neo4j would plan each query anew."""
    with db.session() as session:
        session.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS").consume()
    others = f"NOT name =~ '{keep}'"
    for (name,) in db.fetch(f"SHOW CONSTRAINTS YIELD name WHERE {others}"):
        db.execute(f"DROP CONSTRAINT {quote(name)}")
    for (name,) in db.fetch(f"SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' AND {others} RETURN name"):
        db.execute(f"DROP INDEX {quote(name)}")


@pytest.fixture
def db(neo4j_address, monkeypatch):
    """The run's database, emptied. NEO4J_* points at it, so commands and subprocesses use it too."""
    for part in ("uri", "username", "password", "database"):
        monkeypatch.setenv(f"NEO4J_{part.upper()}", getattr(neo4j_address, part))
    with Database(neo4j_address) as database:
        empty(database)
        yield database


@pytest.fixture
def own_db(tmp_path, monkeypatch):
    """A connection to kgx's own server in a new KGX_HOME, not yet created. Each start costs seconds."""
    monkeypatch.setenv("KGX_HOME", str(tmp_path / "home"))
    with Database(LocalServer.default()) as database:
        yield database
    database.server.stop()
