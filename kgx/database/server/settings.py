"""The local server's neo4j.conf."""

import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import psutil

HOST = "127.0.0.1"
_MEGABYTE = 2**20


def free_ports(wanted: Sequence[int]) -> list[int]:
    """Each wanted port if it is free, else another. 0 asks for any."""
    with ExitStack() as held:
        ports = []
        for port in wanted:
            try:
                listener = socket.create_server((HOST, port))
            except OSError:
                listener = socket.create_server((HOST, 0))
            ports.append(held.enter_context(listener).getsockname()[1])
        return ports


def write_settings(folder: Path, bolt_port: int, http_port: int) -> None:
    """Write neo4j.conf. The user's own lines, in extra.conf beside it, win."""
    settings = {
        "server.default_listen_address": HOST,
        "server.bolt.listen_address": f"{HOST}:{bolt_port}",
        "server.bolt.advertised_address": f"{HOST}:{bolt_port}",
        "server.http.listen_address": f"{HOST}:{http_port}",
        "server.http.advertised_address": f"{HOST}:{http_port}",
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        "db.tx_log.preallocate": "false",
        "db.tx_log.rotation.retention_policy": "keep_none",
        "server.memory.pagecache.size": f"{psutil.virtual_memory().total // 5 // _MEGABYTE}m",
        # Without this, LOAD CSV could read the whole home folder, the password included.
        "server.directories.import": "import",
        # Cuts a stop from twelve seconds to two.
        "internal.dbms.bolt.netty_server_shutdown_quiet_period": "0",
        # Describing the machine in debug.log takes a tenth of a start.
        "internal.dbms.dump_diagnostics": "false",
    }
    extra = folder / "extra.conf"
    own_lines = extra.read_text(encoding="utf-8").splitlines() if extra.exists() else []
    overridden = {line.partition("=")[0].strip() for line in own_lines}
    lines = [f"{name}={value}" for name, value in settings.items() if name not in overridden]
    header = "# kgx rewrites this file at each start. Put your own settings in extra.conf."
    (folder / "neo4j.conf").write_text("\n".join([header, *lines, *own_lines, ""]), encoding="utf-8")
