"""Skip-gram with negative sampling (Mikolov et al., 2013), in batches that any number of threads train alike.

A batch has two phases. First its tasks, each a few walks, read the vectors and write gradients to slots of
their own. Then each thread adds the slots of the rows that it owns, in a fixed order. No row is read while it
changes, so the result does not depend on the threads.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.walks.atomic import increment, wait_until
from kgx.algorithms.walks.gradients import DRAWS, GROUP, Parameters, Task, apply, compute
from kgx.algorithms.walks.sampling import in_proportion
from kgx.algorithms.walks.simd import Matrix, Width, aligned_zeros, hot_loop, width_of
from kgx.algorithms.walks.walker import END, STREAM, Walker
from kgx.core import progress
from kgx.core.graph import Indices
from kgx.core.options import Bounds
from kgx.core.parallel import map_pieces, map_threads, thread_count

_TASK_STEPS = 512
_BATCH_STEPS = 4096
# A small job gets smaller batches, so that it still takes this many steps.
_LEAST_BATCHES = 512
# Adagrad starts from so large a sum that only hubs slow down. Their many slots in a batch would overshoot.
_INITIAL_SQUARES = 1e4
_INIT = 0.4
# Visits to a node with more than this share of them are thinned, as in word2vec.
_FREQUENT = 1e-3
_PILOT_LENGTH = 12

Counter = NDArray[np.int64]
Dim = Annotated[int, Bounds(1, 1024)]


@dataclass(frozen=True)
class SkipGram:
    """How vectors are learned from walks.

    Attributes:
        dim: Numbers in a vector.
        negatives: Weight of the unrelated pairs, for each related pair.
        learning_rate: The first step size. It falls to zero.
        fast: Let threads update the vectors without waiting for each other. Runs then differ, whatever the seed.
        device: Walks are always learned on the CPU.
    """

    dim: Dim = 128
    negatives: Annotated[int, Bounds(1, 100)] = 5
    learning_rate: Annotated[float, Bounds(0, 1, open_low=True)] = 0.03
    fast: bool = False
    device: Literal["auto", "cpu"] = "auto"


def skipgram(
    walker: Walker, window: int, options: SkipGram, random: np.random.Generator, *, tied: bool = False
) -> Matrix:
    """A vector for each node of the walker's law. One that no walk passes keeps a small random vector.

    With `tied`, a node has one vector as centre and as context, as in LINE's first order.
    """
    size = walker.law.size
    shared = _parameters(walker, window, options, random, tied)
    batch_steps = min(_BATCH_STEPS, walker.step_count // _LEAST_BATCHES)
    task_walks = max(1, min(_TASK_STEPS, batch_steps) // walker.length)
    task_steps = task_walks * walker.length
    tasks = _tasks(thread_count() if options.fast else max(1, batch_steps // task_steps), task_steps, shared)

    first_rate = options.learning_rate * _INITIAL_SQUARES**0.5
    # Each plan has its stream for learning drawn with it, so a cluster may walk ahead of the learning.
    orders = ((plan, int(random.integers(2**62))) for plan in walker.plans(random))
    walked = map_pieces("walks", lambda order: (walker.walk(*order[0]), order[1]), orders, threaded=False)
    done = 0
    with progress.task("Learning from walks", walker.step_count) as bar:
        for walks, stream in walked:
            rates = first_rate * (1 - (done + walker.length * np.arange(len(walks))) / walker.step_count)
            _train(shared, tasks, walks, rates, task_walks, stream, options.fast)
            done += walks.size
            bar.advance(walks.size)
    return shared.vectors[:size, : options.dim].copy()


def _parameters(
    walker: Walker, window: int, options: SkipGram, random: np.random.Generator, tied: bool
) -> Parameters:
    size = walker.law.size
    contexts = 0 if tied else size
    vectors = aligned_zeros(size + contexts, options.dim)
    centres = random.random(out=vectors[:size], dtype=np.float32)
    centres -= 0.5
    centres *= _INIT / options.dim**0.5
    centres[:, options.dim :] = 0

    # One round of short walks tells well enough how often each node will be visited.
    visits = np.zeros(size)
    for walks in replace(walker, rounds=1, length=min(walker.length, _PILOT_LENGTH)).walks(random):
        visits += np.bincount(walks[walks != END], minlength=size)
    # In a small graph every node would be frequent, and thinning would only stretch the windows.
    rarity = max(_FREQUENT, 1 / np.count_nonzero(visits)) * visits.sum() / np.maximum(visits, 1e-9)
    return Parameters(
        vectors,
        np.full(len(vectors), _INITIAL_SQUARES, np.float32),
        np.zeros(len(vectors), np.float32),
        contexts,
        (np.sqrt(rarity) + rarity).astype(np.float32),
        in_proportion(visits**0.75, max(8 * size, 1 << 14)) + np.int32(contexts),
        window,
        options.negatives,
    )


def _tasks(count: int, steps: int, shared: Parameters) -> Task:
    """The memory of several tasks, as one task whose arrays have a further axis."""
    slots = 2 * steps + -(-steps // GROUP) * DRAWS + 1
    return Task(
        aligned_zeros(count * slots, shared.vectors.shape[1]).reshape(count, slots, -1),
        np.zeros((count, slots), np.int32),
        np.zeros((count, steps, 2), np.int32),
        aligned_zeros(count, GROUP * max(DRAWS, 2 * shared.window)),
    )


def _train(
    shared: Parameters,
    tasks: Task,
    walks: Indices,
    rates: NDArray[np.float64],
    task_walks: int,
    stream: int,
    fast: bool,
) -> None:
    # Each counter has a cache line to itself.
    claimed, finished = np.zeros((2, 16), np.int64)
    threads, width = min(thread_count(), len(tasks.rows)), width_of(shared.vectors)

    def work(thread: int) -> None:
        mine = np.empty_like(tasks.rows[0])
        if fast:
            _work_unordered(shared, tasks, walks, rates, task_walks, stream, thread, claimed, mine, width)
        else:
            _work_in_batches(
                shared, tasks, walks, rates, task_walks, stream, threads, claimed, finished, mine, width
            )

    list(map_threads(work, range(threads), threads=threads))


@hot_loop
def _task(tasks: Task, index: int) -> Task:
    return Task(tasks.gradients[index], tasks.rows[index], tasks.reach[index], tasks.errors[index])


@hot_loop
def _work_in_batches(
    shared: Parameters,
    tasks: Task,
    walks: Indices,
    rates: NDArray[np.float64],
    task_walks: int,
    stream: int,
    owners: int,
    claimed: Counter,
    finished: Counter,
    mine: Indices,
    width: Width,
) -> None:
    """Claim jobs in order: a batch's tasks, then its owners' updates. Each waits for the phase before it."""
    count = len(tasks.rows)
    while True:
        job = increment(claimed)
        batch, place = divmod(job, count + owners)
        first = batch * count * task_walks
        if first >= len(walks):
            return
        if place < count:
            wait_until(finished, job - place)
            first += place * task_walks
            compute(
                shared, _task(tasks, place), walks[first : first + task_walks], stream + first * STREAM, width
            )
        else:
            wait_until(finished, job - place + count)
            for index in range(count):
                apply(shared, _task(tasks, index), rates[first], place - count, owners, mine, width)
        increment(finished)


@hot_loop
def _work_unordered(
    shared: Parameters,
    tasks: Task,
    walks: Indices,
    rates: NDArray[np.float64],
    task_walks: int,
    stream: int,
    thread: int,
    claimed: Counter,
    mine: Indices,
    width: Width,
) -> None:
    task = _task(tasks, thread)
    while True:
        first = increment(claimed) * task_walks
        if first >= len(walks):
            return
        compute(shared, task, walks[first : first + task_walks], stream + first * STREAM, width)
        apply(shared, task, rates[first], np.int64(0), np.int64(1), mine, width)  # type: ignore[arg-type]
