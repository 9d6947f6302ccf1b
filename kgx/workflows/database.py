"""The object that `kgx.connect()` returns."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from types import MethodType
from typing import Any

from kgx.core.errors import unknown
from kgx.core.graph import Graph
from kgx.database.address import configured_address
from kgx.database.connection import Connection
from kgx.database.projection.project import project
from kgx.database.server.local import LocalServer
from kgx.workflows.commands import DATABASE_COMMANDS

_METHODS = DATABASE_COMMANDS | {
    **dict.fromkeys(("run", "train", "apply", "recommend", "evaluate"), "kgx.workflows.on_database"),
    "write": "kgx.database.results.write",
    "to_rdflib": "kgx.database.rdf.export",
}


class _Commands:
    """Functions of `(db, ...)` as methods. A module is imported on first use, which keeps `connect()` quick."""

    _modules: Mapping[str, str]
    _db: Connection

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._modules:
            raise AttributeError(unknown("command", name, [] if name.startswith("_") else self._modules))
        return MethodType(getattr(import_module(self._modules[name]), name), self._db)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._modules]


class Database(Connection, _Commands):
    """A Neo4j database, with a method for each command, and `graph()` and `write()`."""

    _modules = _METHODS

    @property
    def _db(self) -> Connection:  # type: ignore[override]
        return self

    @property
    def graph(self) -> Callable[..., Graph]:
        """`db.graph(labels=..., types=...)` reads a selection of the database into memory."""
        return MethodType(project, self)

    @property
    def curate(self) -> _Commands:
        """The `kgx curate` commands, as in `db.curate.suggest()`."""
        commands = _Commands()
        commands._modules, commands._db = import_module("kgx.curation").COMMANDS, self
        return commands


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
