"""The object that `kgx.connect()` returns."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from kgx.database.address import configured_address
from kgx.database.connection import Connection
from kgx.database.server.local import LocalServer


class _Command:
    """A function of `(db, ...)` as a method. Its module is imported on first use, which keeps `connect()` quick."""

    def __init__(self, module: str, function: str | None = None) -> None:
        self._module, self._function = module, function

    def __set_name__(self, owner: type, name: str) -> None:
        self._function = self._function or name

    def __get__(self, db: Connection | None, owner: type) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(import_module(self._module), str(self._function)).__get__(
            db, owner
        )
        return method


class Database(Connection):
    """A Neo4j database, with a method for each command."""

    enrich = _Command("kgx.workflows.enrich")
    load = _Command("kgx.database.rdf.load")
    export = _Command("kgx.database.rdf.export")
    delete = _Command("kgx.database.rdf.delete")
    schema = _Command("kgx.database.rdf.schema")
    find = _Command("kgx.database.find")
    query = _Command("kgx.database.query")
    graph = _Command("kgx.database.projection.project", "project")
    run = _Command("kgx.workflows.on_database")
    train = _Command("kgx.workflows.on_database")
    write = _Command("kgx.database.results.write")
    drop = _Command("kgx.database.results.drop")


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
