"""The connection to a cluster, on whose nodes each piece of work is a task. Ray reruns a task that is lost."""

import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from typing import Any

import ray
from ray import exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from kgx.core.cluster.parcels import Parcel, pack, unpack
from kgx.core.errors import KgxError, UsageError
from kgx.core.parallel import Item, Value

DISTRIBUTION = "kgx-neo4j"
# How often a wait looks whether the nodes are still there.
WATCH_SECONDS = 2


@contextmanager
def connected(address: str) -> Iterator["Nodes"]:
    """Connect for the length of the block. A connection that the caller has made is used, and left open."""
    ours = not ray.is_initialized()
    if not ours and address not in ("auto", ray.get_runtime_context().gcs_address):
        raise UsageError(f"Ray is already connected to another address than {address}. Give auto to use it.")
    try:
        if ours:
            _connect(address)
        nodes = Nodes()
        nodes.roll_call()
        yield nodes
    finally:
        if ours:
            ray.shutdown()


def _connect(address: str) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except exceptions.AuthenticationError:
        raise KgxError(
            f"The cluster at {address} wants its token. Set RAY_AUTH_MODE=token, and put the token in "
            "~/.ray/auth_token or RAY_AUTH_TOKEN."
        ) from None
    except (ConnectionError, RuntimeError) as error:
        reason = " ".join(str(error.__cause__ or error).split())[:300]
        raise KgxError(f"Cannot connect to Ray at {address}. {reason}") from None


class Nodes:
    """The nodes that have cores.

    Attributes:
        jobs: The names of what has been spread so far.
    """

    def __init__(self) -> None:
        self.jobs: dict[str, None] = {}
        self._task = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_run)

    @property
    def cores(self) -> int:
        return sum(self.alive().values())

    def alive(self) -> dict[str, int]:
        """The cores of each node, by its id. Ray takes some seconds to notice a death."""
        cores = {
            node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]
        }
        if not any(cores.values()):
            raise KgxError(
                "The cluster has no node with cores. Add one with `ray start --address=HOST:PORT`."
            )
        return {node: count for node, count in cores.items() if count}

    def roll_call(self) -> dict[str, int]:
        """The cores of each node that answers. Fails if one has no kgx, or another version."""
        # A lambda travels whole, so it also runs where kgx is missing.
        versions = ray.remote(lambda name: [each.version for each in metadata.distributions(name=name)])
        alive = self.alive()
        calls = {
            node: versions.options(num_cpus=0, scheduling_strategy=on_node(node)).remote(DISTRIBUTION)
            for node in alive
        }
        hosts = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
        answered = {}
        for node, call in calls.items():
            with suppress(exceptions.RayError):
                _check_version(hosts[node], next(iter(ray.get(call)), None), _version())
                answered[node] = alive[node]
        if not answered:
            raise KgxError("No node of the cluster can run a task. See its logs, under /tmp/ray.")
        return answered

    def map(self, job: str, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        shared, ahead = ray.put(pack(function)), 2 * self.cores
        pending: deque[Any] = deque()
        try:
            for item in items:
                self.jobs[job] = None
                pending.append(self._task.remote(_version(), shared, pickle.dumps(item, 5)))
                if len(pending) > ahead:
                    yield self._first_result(job, pending)
            while pending:
                yield self._first_result(job, pending)
        finally:
            # A generator that outlives the connection must not call Ray, which would start a cluster.
            for task in pending if ray.is_initialized() else ():
                ray.cancel(task)

    def _first_result(self, job: str, pending: deque[Any]) -> Any:
        while not ray.wait([pending[0]], timeout=WATCH_SECONDS)[0]:
            self.alive()
        try:
            return pickle.loads(ray.get(pending.popleft()))
        except exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, KgxError):
                raise KgxError(str(cause)) from None
            raise failure(job, cause or error) from error


def on_node(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)


def failure(job: str, error: BaseException) -> KgxError:
    reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return KgxError(
        f"The cluster failed at {job} ({type(error).__name__}: {reason}). See its logs, under /tmp/ray."
    )


@cache
def _version() -> str:
    return metadata.version("kgx-neo4j")


def _check_version(host: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"has kgx {found}" if found else "has no kgx"
        raise KgxError(
            f"The node {host} {has}. Install kgx-neo4j[ray] {wanted} in the Python that runs its Ray."
        )


def _run(version: str, function: Parcel, item: bytes) -> bytes:
    # This node may have joined after the roll call.
    _check_version(ray.util.get_node_ip_address(), _version(), version)
    # Every core has a task of its own.
    os.environ["KGX_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"
    # Items and results travel as pickles, since Ray would make their arrays read-only.
    return pickle.dumps(unpack(function)(pickle.loads(item)), 5)
