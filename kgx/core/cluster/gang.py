"""A Ray Train worker on each node, all joined by torch.distributed, which run one function at a time together.

The workers keep nothing between calls. So when one is lost, the others are started anew and the call is repeated.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from queue import Queue
from typing import Any

import ray
from ray import exceptions
from ray.util import get_current_placement_group, remove_placement_group

from kgx.core.cluster.nodes import WATCH_SECONDS, Nodes, failure, on_node
from kgx.core.cluster.parcels import pack, unpack
from kgx.core.parallel import Item, Value
from kgx.core.progress import task, warn

_MOST_LOSSES = 3
_WIND_DOWN_SECONDS = 60


class Gang:
    """Holds the cluster's cores from its first call until it is closed, so it also runs pieces meanwhile."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._members: dict[str, int] = {}
        self._foreman: Any = None
        self._training: Any = None
        self._reservation: Any = None
        self._folder = tempfile.TemporaryDirectory(prefix="kgx-", ignore_cleanup_errors=True)

    @property
    def cores(self) -> int:
        return self._nodes.cores

    def run(self, job: str, function: Callable[[int, int], Value]) -> list[Value]:
        """What `function(rank, number of workers)` returns on each worker."""
        self._nodes.jobs[job] = None
        order, losses = ray.put(pack(function)), 0
        while True:
            try:
                if self._foreman is None:
                    self._start()
                return self._ask(order)
            except exceptions.RayError as error:
                # If the loss came while it started, only Ray Train knows what it has reserved.
                ray.wait([self._training], timeout=0 if self._reservation else _WIND_DOWN_SECONDS)
                self._dismiss()
                losses += 1
                if losses > _MOST_LOSSES:
                    raise failure(job, getattr(error, "cause", error)) from error
                warn("A worker of the cluster was lost. Going on with the nodes that answer.")

    def map(self, job: str, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        pieces = list(items)
        shares = self.run(job, lambda rank, size: [function(piece) for piece in pieces[rank::size]])
        return (shares[place % len(shares)][place // len(shares)] for place in range(len(pieces)))

    def close(self) -> None:
        self._dismiss()
        self._folder.cleanup()

    def _start(self) -> None:
        with task("Starting a worker on each node"):
            self._members = self._nodes.roll_call()
            size, here = len(self._members), on_node(ray.get_runtime_context().get_node_id())
            foreman = ray.remote(num_cpus=0, max_concurrency=size + 2, scheduling_strategy=here)(_Foreman)
            self._foreman = foreman.remote(size)
            self._training = self._foreman.train.remote(min(self._members.values()), self._folder.name)
            self._reservation = self._ask(ray.put(pack(lambda *_: get_current_placement_group())))[0]

    def _ask(self, order: Any) -> list[Any]:
        # In a list, an object travels by reference and does not pass through the foreman.
        answers = self._foreman.ask.remote([order])
        while not (done := ray.wait([answers, self._training], timeout=WATCH_SECONDS)[0]):
            if not self._members.keys() <= self._nodes.alive().keys():
                raise exceptions.NodeDiedError("A node has died.")
        # Training ends only by failing.
        return [unpack(each) for each in ray.get(ray.get(done[0]))]

    def _dismiss(self) -> None:
        if self._foreman is not None:
            # Ray Train's controller and workers end with their owner.
            ray.kill(self._foreman)
        if self._reservation is not None:
            remove_placement_group(self._reservation)
        self._foreman = self._reservation = None


class _Foreman:
    """An actor that runs Ray Train, whose `fit` blocks, and passes orders and answers to and from its workers."""

    def __init__(self, size: int) -> None:
        self._orders: list[Queue[Any]] = [Queue() for _ in range(size)]
        self._answers: list[Queue[Any]] = [Queue() for _ in range(size)]

    def train(self, cores: int, folder: str) -> None:
        from ray.train import FailureConfig, RunConfig, ScalingConfig
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        # TorchTrainer would import torch in two more processes, and leave gloo to guess its network interface.
        class Trainer(DataParallelTrainer):  # type: ignore[misc]
            def _create_default_callbacks(self) -> list[Any]:
                # On a cluster without the dashboard the cleaner frees nothing, and its process never ends.
                callbacks = super()._create_default_callbacks()
                return [each for each in callbacks if type(each).__name__ != "PlacementGroupCleanerCallback"]

        # The watcher is one more process to start, and a lost worker is handled here.
        os.environ["RAY_TRAIN_ENABLE_PREEMPTION_WATCHER"] = "0"
        foreman = ray.get_runtime_context().current_actor
        Trainer(
            lambda: _serve(foreman, cores),
            scaling_config=ScalingConfig(
                num_workers=len(self._orders),
                resources_per_worker={"CPU": cores},
                placement_strategy="STRICT_SPREAD",
            ),
            run_config=RunConfig(
                name="kgx", storage_path=folder, failure_config=FailureConfig(controller_failure_limit=0)
            ),
        ).fit()

    def ask(self, order: list[Any]) -> list[Any]:
        for orders in self._orders:
            orders.put(order[0])
        return [answers.get() for answers in self._answers]

    def next_order(self, rank: int) -> Any:
        return self._orders[rank].get()

    def answer(self, rank: int, answer: list[Any]) -> None:
        self._answers[rank].put(answer[0])


def _serve(foreman: Any, cores: int) -> None:
    import torch

    os.environ["KGX_THREADS"] = str(cores)
    torch.set_num_threads(cores)
    rank, size = _join_process_group()
    while True:
        function = unpack(ray.get(ray.get(foreman.next_order.remote(rank))))
        ray.get(foreman.answer.remote(rank, [ray.put(pack(function(rank, size)))]))
        del function


def _join_process_group() -> tuple[int, int]:
    """Set up torch.distributed on the network that Ray uses. Return this worker's rank and the number of workers."""
    import psutil
    from ray.train import collective, get_context
    from torch import distributed
    from torch.distributed import TCPStore  # type: ignore[attr-defined]

    rank, size = get_context().get_world_rank(), get_context().get_world_size()
    host = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == host for each in addresses):
            # gloo would go by the host's name, which often stands for a loopback address.
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    first = TCPStore(host, 0, size, is_master=True, wait_for_workers=False) if rank == 0 else None
    host, port = collective.broadcast_from_rank_zero((host, first.port) if first else None)
    store = first or TCPStore(host, port, size)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
    return rank, size
