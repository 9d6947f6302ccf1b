"""The releases of Neo4j that the tests run against."""

from pathlib import Path

from kgx.database.server.jars import LONG_TERM, Release
from kgx.database.server.local import LocalServer

NEWEST = Release("2026.10.2", Path(__file__).with_name("newest.tsv"), "org.neo4j.server.Neo4jCommunity", 21)
RELEASES = {"long-term": LONG_TERM, "newest": NEWEST}

_NEWEST_SETTINGS = {
    # Or the server announces itself on the network.
    "server.fleet_discovery.enabled": "false",
    "dbms.fleet_manager.enabled": "false",
    "db.query.default_language": "CYPHER_25",
}


def configure(server: LocalServer, settings=None):
    """Give the server these settings from its next start on."""
    settings = (_NEWEST_SETTINGS if server.release is NEWEST else {}) | (settings or {})
    (server.home / "conf").mkdir(parents=True, exist_ok=True)
    (server.home / "conf" / "extra.conf").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
