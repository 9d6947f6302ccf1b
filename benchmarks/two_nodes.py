"""A Ray cluster of two nodes on this machine, for the benchmarks and the tests.

Ray listens on every interface and calls outside addresses, so it runs in a network namespace with loopback alone.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

# With a namespace of processes too, all of Ray's end with the command.
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_NODE = {"num_cpus": 1, "object_store_memory": 500_000_000, "node_ip_address": "127.0.0.1"}
# A dead node is noticed in seconds, and workers do not give way to whatever else this machine runs.
_SYSTEM = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300, "worker_niceness": 0}


def isolated(*arguments):
    """The command that runs Python with these arguments in new namespaces."""
    # Ray starts dozens of interpreters, and without bytecode each would compile all that it imports.
    script = 'unset PYTHONDONTWRITEBYTECODE; ip link set lo up && "$@"'
    return [*_UNSHARE, "sh", "-c", script, "sh", sys.executable, *map(str, arguments)]


def why_not_isolated():
    """What keeps this machine from making the namespaces, if anything."""
    try:
        trial = subprocess.run(isolated("-c", ""), capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return "there is no unshare"
    return (trial.stderr.strip() or "unshare failed") if trial.returncode else None


def add_node(cluster):
    return cluster.add_node(**_NODE)


@contextmanager
def two_nodes():
    """A `ray.cluster_utils.Cluster` with a core on each node, and a token. Ray must not have been imported."""
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        raise RuntimeError("Start this by the command that isolated() gives.")
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        # Without this file the head asks the clouds' metadata services where it runs, even with reporting off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            HOME=folder,
            RAY_TMPDIR=folder,
            RAY_AUTH_TOKEN=secrets.token_hex(32),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="",
            # Ray then takes the loopback address for its own, and looks for no other.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        from ray.cluster_utils import Cluster

        head = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
        cluster = Cluster(initialize_head=True, head_node_args=_NODE | head | {"_system_config": _SYSTEM})
        try:
            add_node(cluster)
            yield cluster
        finally:
            cluster.shutdown()
