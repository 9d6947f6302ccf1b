"""Spreading work over a Ray cluster. Ray is imported only once one is named."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from kgx.core.errors import KgxError, UsageError
from kgx.core.parallel import chosen_workers, using
from kgx.core.progress import say, warn

_ANSWER_SECONDS = 5


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Run on a Ray cluster whatever can be spread within this block, in any thread.

    That is parsing, cascades, influence, betweenness, walks, and the training, evaluation and scoring of
    knowledge-graph embeddings. This machine must be one of the cluster's nodes.

    Args:
        address: The head's HOST:PORT, or "auto" for the cluster that this machine belongs to.
    """
    if chosen_workers():
        raise UsageError("A cluster is already in use. Leave its `with` block first.")
    head = _host_and_port(address)
    if find_spec("ray") is None:
        raise KgxError("Ray is not installed. Install the extra kgx-neo4j[ray], here and on every node.")
    # Ray takes minutes to give up on either.
    if head:
        _check_head(*head)
    _check_membership(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    from kgx.core.cluster.nodes import connected

    with connected(address) as nodes, using(nodes):
        yield
    if nodes.jobs:
        say(f"Spread over the cluster: {', '.join(nodes.jobs)}.")
    else:
        warn("Nothing in this job can be spread over a cluster, so it ran on this machine alone.")


def _host_and_port(address: str) -> tuple[str, int] | None:
    """
    >>> _host_and_port("head:6379"), _host_and_port("[::1]:6379"), _host_and_port("auto")
    (('head', 6379), ('::1', 6379), None)
    """
    if address == "auto":
        return None
    found = re.fullmatch(r"(?:([\w.-]+)|\[([0-9A-Fa-f:.]+)\]):([0-9]{1,5})", str(address))
    if not found or not 0 < int(found[3]) < 2**16:
        raise UsageError(
            f"A cluster's address is auto or its head's HOST:PORT, such as 10.0.0.1:6379, got {address!r}."
        )
    return found[1] or found[2], int(found[3])


def _check_head(host: str, port: int) -> None:
    try:
        socket.create_connection((host, port), _ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise KgxError(
            f"No Ray cluster answers at {host}, port {port}: {getattr(error, 'strerror', None) or error}. "
            "Check the address, or start one with `ray start --head`."
        ) from None


def _check_membership(address: str) -> None:
    import psutil

    if not any(process.info["name"] in ("raylet", "raylet.exe") for process in psutil.process_iter(["name"])):
        head = "HOST:PORT" if address == "auto" else address
        raise KgxError(
            "This machine is not a node of a Ray cluster. Run kgx on one that is, or join first with "
            f"`ray start --address={head} --num-cpus=0`."
        )
