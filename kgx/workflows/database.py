"""The object that `kgx.connect()` returns."""

from pathlib import Path

from kgx.database.address import configured_address
from kgx.database.connection import Connection
from kgx.database.server.local import LocalServer


class Database(Connection):
    """A Neo4j database, with a method for each command."""


def connect(
    uri: str | None = None,
    *,
    username: str | None = None,
    password: str | None = None,
    database: str | None = None,
    env_file: Path | str | None = None,
    demo: bool = False,
) -> Database:
    """Connect to the server that the arguments, `env_file` or NEO4J_URI name, else to the local server.

    Args:
        env_file: A file of NEO4J_URI, NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE lines.
        demo: Use the demo's server, whatever else is set.
    """
    local = LocalServer.default(demo=demo)
    given = {"uri": uri, "username": username, "password": password, "database": database}
    address = None if demo else configured_address(given, Path(env_file) if env_file else None)
    own = Database(local)
    # The settings that `kgx db env` prints still mean the local server, which starts on need.
    if address is None or (local.exists and address == own.address):
        return own
    other = Database(address)
    other.driver  # noqa: B018 - a wrong address or password fails here, not at the first query.
    return other
