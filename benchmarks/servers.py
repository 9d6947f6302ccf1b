"""Fresh local servers, plain or with a peer's plugin."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from jgo.maven import MavenContext

from benchmarks.harness import PEERS
from kgx.database.server.local import LocalServer
from kgx.workflows.database import Database

Plugin = Literal["neosemantics", "gds"]


def plugin_jars(plugin: Plugin) -> list[Path]:
    """A plugin's jars. NEOSEMANTICS_JAR names another release than the one that Maven has."""
    if plugin == "neosemantics" and os.environ.get("NEOSEMANTICS_JAR"):
        return [Path(os.environ["NEOSEMANTICS_JAR"])]
    maven = MavenContext(repo_cache=PEERS / "jars")
    coordinates = [line.split(":") for line in Path(__file__).with_name(f"{plugin}.txt").read_text().split()]
    return [
        maven.project(group, name).at_version(version).artifact().resolve()
        for group, name, version in coordinates
    ]


@contextmanager
def fresh_database(plugin: Plugin | None = None) -> Iterator[Database]:
    """A running, empty server of kgx's own, which is removed afterwards. KGX_HOME names it meanwhile."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGX_HOME"] = home
        server = LocalServer.default()
        if plugin:
            for folder in ("plugins", "conf"):
                (server.home / folder).mkdir(parents=True)
            for jar in plugin_jars(plugin):
                shutil.copy(jar, server.home / "plugins")
            (server.home / "conf" / "extra.conf").write_text(
                "dbms.security.procedures.unrestricted=gds.*,n10s.*\n"
            )
        try:
            server.start()
            with Database(server) as db:
                yield db
        finally:
            server.stop()
