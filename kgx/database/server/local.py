"""Creates, starts and stops a local server."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from kgx.core.errors import KgxError
from kgx.core.files import home_folder
from kgx.core.progress import task
from kgx.database.server.jars import LONG_TERM, Release
from kgx.database.server.jvm import Jvm
from kgx.database.server.settings import HOST, free_ports, write_settings

USERNAME = "neo4j"
_START_SECONDS, _STOP_SECONDS = 600, 300


class LocalServer:
    """A Neo4j Community server on loopback, with all its files in `home`. It outlives the process that starts it.

    Attributes:
        lock: Held to start or stop. Hold it while the server must stay stopped; it is reentrant.
    """

    def __init__(self, home: Path, release: Release = LONG_TERM) -> None:
        self.release = release
        self.home = home.expanduser().resolve()
        self.lock = FileLock(self.home / "kgx.lock")

    @classmethod
    def default(cls, *, demo: bool = False) -> "LocalServer":
        """The user's server, or the demo's, under KGX_HOME."""
        return cls(home_folder() / ("demo" if demo else "neo4j"))

    @property
    def exists(self) -> bool:
        return (self.home / "kgx.json").exists()

    @property
    def password(self) -> str:
        return (self.home / "password").read_text(encoding="utf-8")

    @property
    def uri(self) -> str:
        return f"bolt://{HOST}:{self._state()['ports'][0]}"

    @property
    def browser_url(self) -> str:
        return f"http://{HOST}:{self._state()['ports'][1]}/browser/?dbms=bolt://{USERNAME}@{HOST}:{self._state()['ports'][0]}"

    @property
    def process(self) -> psutil.Process | None:
        """The running server. A process that merely inherited its id does not count."""
        with suppress(psutil.Error):
            if pid := self._state().get("pid"):
                process = psutil.Process(pid)
                if f"--home-dir={self.home}" in process.cmdline():
                    return process
        return None

    @property
    def free_space(self) -> str:
        """A sentence for a failure that may come from a full disk."""
        return f"{shutil.disk_usage(self.home).free // 10**6:,} MB are free in {self.home}."

    def prepare(self) -> Jvm:
        """Fetch what the server needs and make its folders, so that `lock` and `admin` work before it exists."""
        jvm = Jvm(self.release, self.home)
        with self._writing():
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in ("conf", "import", "logs", "plugins"):
                (self.home / folder).mkdir(exist_ok=True)
            (self.home / "conf" / "neo4j.conf").touch()
        return jvm

    def start(self) -> None:
        """Create the server if need be, start it if it is stopped, and return once it answers."""
        if self.process and self._state().get("ready"):
            return
        jvm = self.prepare()
        with self._writing(), self.lock, task("Starting Neo4j"):
            if not self.process:
                self._launch(jvm)
            self._await_ready()
            self._save_state({**self._state(), "ready": True})

    def stop(self) -> None:
        if not self.exists:
            return
        with self._writing(), self.lock, task("Stopping Neo4j"):
            if process := self.process:
                self._save_state({**self._state(), "ready": False})
                process.terminate()
                deadline = time.monotonic() + _STOP_SECONDS
                # A dying process loses its command line before it lets go of its files and ports.
                with suppress(psutil.NoSuchProcess):
                    while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                        if time.monotonic() > deadline:
                            raise KgxError(
                                f"Neo4j (process {process.pid}) is still stopping, which it cannot on a full disk. "
                                f"{self.free_space} Try again shortly."
                            )
                        time.sleep(0.02)
                Jvm(self.release, self.home).keep_recording()

    def admin(self, *arguments: str, java_options: tuple[str, ...] = ()) -> str:
        """Run `neo4j-admin` on this server's files, and return what it printed."""
        done = subprocess.run(
            [*self.prepare().command(), *java_options, "org.neo4j.cli.AdminTool", *arguments],
            cwd=self.home,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode:
            raise KgxError(f"neo4j-admin {' '.join(arguments[:2])} failed: {_without_stack(done.stdout)}")
        return done.stdout

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KgxError(
                f"Cannot run Neo4j in {self.home}: {error.strerror or error}. KGX_HOME chooses the folder."
            ) from error

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")}
        return inherited | {"NEO4J_HOME": str(self.home), "NEO4J_CONF": str(self.home / "conf")}

    def _launch(self, jvm: Jvm) -> None:
        ports = free_ports(self._state().get("ports", [0, 0]))
        write_settings(self.home / "conf", *ports)
        if not self.exists or not (self.home / "data").exists():
            self._set_password()
        places = [f"--home-dir={self.home}", f"--config-dir={self.home / 'conf'}"]
        with (self.home / "logs" / "console.log").open("w") as log:
            process = subprocess.Popen(
                [*jvm.command(may_record=True), self.release.main_class, *places],
                cwd=self.home,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._save_state({"ports": ports, "pid": process.pid})

    def _set_password(self) -> None:
        file = self.home / "password"
        if not file.exists() or not self.password:
            file.touch(mode=0o600)
            file.write_text(secrets.token_hex(16), encoding="utf-8")
        # The @ form keeps the password out of the process list.
        self.admin("dbms", "set-initial-password", f"@{file.name}")

    def _await_ready(self) -> None:
        import neo4j

        log = self.home / "logs" / "console.log"
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.05)
            try:
                socket.create_connection((HOST, self._state()["ports"][0]), timeout=1).close()
                with neo4j.GraphDatabase.driver(self.uri, auth=(USERNAME, self.password)) as driver:
                    driver.session().run("RETURN 1").consume()
                return
            except neo4j.exceptions.AuthError as error:
                raise KgxError(
                    f"The local server's password was changed. Put it in {self.home / 'password'}."
                ) from error
            except (OSError, neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError):
                if not self.process:
                    said = _without_stack(log.read_text(errors="replace"))
                    raise KgxError(f"Neo4j did not start; see {log}. {said}") from None
        raise KgxError(f"Neo4j did not answer within {_START_SECONDS} s; see {log} and debug.log beside it.")

    def _state(self) -> dict[str, Any]:
        return json.loads((self.home / "kgx.json").read_bytes()) if self.exists else {}

    def _save_state(self, state: dict[str, Any]) -> None:
        (self.home / "kgx.new").write_text(json.dumps(state), encoding="utf-8")
        (self.home / "kgx.new").replace(self.home / "kgx.json")


def _without_stack(output: str) -> str:
    """The end of what Java printed, less the frames of its stack traces."""
    return " ".join([line for line in output.splitlines() if line[:1].strip()][-3:])[-600:]
