"""Data-parallel training on a cluster.

Each worker has a copy of the tables and takes its own batches. After a step the workers exchange the gradients of
the rows that they touched, and each applies them all in one order, so the copies stay equal. An epoch starts from
this process's tables and ends in them, which makes it safe to repeat when a worker is lost.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from copy import copy
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed

from kgx.core.parallel import chosen_workers, using
from kgx.core.progress import say
from kgx.models.kge.tables import Encoder, Table

if TYPE_CHECKING:
    from kgx.core.cluster.gang import Gang
    from kgx.core.cluster.nodes import Nodes
    from kgx.models.kge.learner import LinkLearner

_GANG: ContextVar["Gang | None"] = ContextVar("gang", default=None)
# With fewer steps in an epoch, too many batches are computed from the same vectors, and the score falls.
_FEWEST_STEPS = 16


class Update(NamedTuple):
    """A change to some rows of a table. The gradients are the bits of bfloat16s, which halves the traffic."""

    rows: NDArray[np.int64]
    gradients: NDArray[np.int16]
    rate: float


# One worker's updates of the entities and of the relations, in one step.
Message = tuple[list[Update], list[Update]]
# Gives every worker's message, in the order of their ranks.
Exchange = Callable[[Message], list[Message]]


class Share(NamedTuple):
    """The outcome of one worker's epoch."""

    loss: float
    answers: int
    state: dict[str, Tensor]


@contextmanager
def training_together(entities: Encoder) -> Iterator[None]:
    """Within the block, epochs run on the cluster, if one is chosen and can train these entities."""
    nodes = chosen_workers()
    if nodes is None or not isinstance(entities, Table):
        yield
    elif not entities.values.is_cpu:
        say("Training stays on this machine's GPU. Give --device cpu to spread it over the cluster.")
        yield
    else:
        from kgx.core.cluster.gang import Gang

        with closing(Gang(cast("Nodes", nodes))) as gang, using(gang):
            token = _GANG.set(gang)
            try:
                yield
            finally:
                _GANG.reset(token)


def chosen_gang() -> "Gang | None":
    return _GANG.get()


def epoch_together(gang: "Gang", learner: "LinkLearner", random: np.random.Generator, pace: float) -> float:
    def work(rank: int, size: int) -> Share:
        share = train_share(learner, random, pace, rank, size, _gather)
        return share._replace(state={}) if rank else share

    shares = gang.run("training", work)
    for name, tensor in learner.state().items():
        tensor.copy_(shares[0].state[name])
    return sum(each.loss for each in shares) / sum(each.answers for each in shares)


def _most_workers(learner: "LinkLearner") -> int:
    """How many workers may take a batch in one step. Any others only apply the updates."""
    return max(2, learner.query_count // (_FEWEST_STEPS * learner.recipe.batch_size))


def train_share(
    learner: "LinkLearner", random: np.random.Generator, pace: float, rank: int, size: int, exchange: Exchange
) -> Share:
    """One worker's part of an epoch, on a copy of the learner. Every worker's `random` is in the same state."""
    learner = copy(learner)
    entities, relations = _Replica(cast(Table, learner.entities)), _Replica(learner.relations)
    learner.entities, learner.relations = entities, relations
    batches, loss, answers = learner.batches(random), 0.0, 0
    busy = min(size, _most_workers(learner))
    while turn := list(islice(batches, busy)):
        if rank < len(turn):
            loss += float(learner.step(turn[rank], pace))
            answers += len(turn[rank].answers)
        for of_entities, of_relations in exchange((entities.hand_over(), relations.hand_over())):
            entities.apply(of_entities)
            relations.apply(of_relations)
    return Share(loss, answers, learner.state())


class _Replica(Table):
    """A copy of a table, whose own updates wait until they come back with those of the other workers."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.values.clone(), table.rate, by_row=True)
        self.squares = table.squares.clone()
        self._waiting: list[Update] = []

    def update(self, rows: NDArray[np.int64], gradients: Tensor, rate: float) -> None:
        self._waiting.append(Update(rows, gradients.bfloat16().view(torch.int16).numpy(), rate))

    def hand_over(self) -> list[Update]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def apply(self, updates: list[Update]) -> None:
        for rows, gradients, rate in updates:
            super().update(rows, torch.from_numpy(gradients).view(torch.bfloat16).float(), rate)


def _gather(message: Message) -> list[Message]:
    messages: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(messages, message)
    return messages
