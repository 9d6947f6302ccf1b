import pytest

from conftest import empty
from kgx.database.rdf import links, nodes
from kgx.workflows.database import Database


@pytest.fixture
def db(neo4j_address):
    """The run's database, emptied. A load's constraints stay: without them Neo4j plans every query anew."""
    with Database(neo4j_address) as database:
        empty(database, keep="kgx_(Kgx.*|Resource_uri)")
        yield database


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(links, "_BATCH_LINKS", 10)
    monkeypatch.setattr(nodes, "_BATCH_NODES", 10)
