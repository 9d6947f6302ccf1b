"""The skip-gram's arithmetic: the gradients of one task, which is a few walks, and adding them to the vectors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.walks.sampling import below, uniform
from kgx.algorithms.walks.simd import Matrix, Width, add_scaled, dot, hot_loop, load, prefetch, store, zeros
from kgx.algorithms.walks.walker import END
from kgx.core.graph import Indices

# This many centres share their negatives, so that all their rows fit the nearest cache together.
GROUP = 16
# Negatives for each centre. Fewer are noisy enough to cost accuracy, however they are weighted.
DRAWS = 16
_AHEAD = 4
_RUN = 8
# A walk caught in a small component repeats one gradient many times. No row moves further than by this many.
_MOST_REPEATS = np.float32(4)


class Parameters(NamedTuple):
    """What all tasks share.

    Attributes:
        vectors: A row for each node as a centre, and from row `contexts` on, for each as a context.
        squares: Each row's sum of squared gradients.
        repeats: Each row's slots in the task that is being applied; else 0.
        keep: The chance that a visit to a node counts.
        noise: Context rows, each as often as it should be drawn as a negative.
        negatives: The weight of all negatives together, for each positive pair.
    """

    vectors: Matrix
    squares: NDArray[np.float32]
    repeats: NDArray[np.float32]
    contexts: int
    keep: NDArray[np.float32]
    noise: Indices
    window: int
    negatives: int


class Task(NamedTuple):
    """One task's memory. Its slots are its centres, then its contexts, then its negatives.

    Attributes:
        gradients: A row per slot.
        rows: The row of the vectors that each slot belongs to. END follows the last slot in use.
        reach: For each centre, where its window begins and ends.
        errors: One for each pair in hand.
    """

    gradients: Matrix
    rows: Indices
    reach: Indices
    errors: NDArray[np.float32]


@hot_loop
def _sigmoid(score: np.float32) -> np.float32:
    """Within 0.0001, by a continued fraction of tanh. Unlike exp, it runs in vector registers."""
    half = min(max(score * np.float32(0.5), np.float32(-4.9)), np.float32(4.9))
    square = half * half
    above = ((square + np.float32(378)) * square + np.float32(17325)) * square + np.float32(135135)
    under = ((np.float32(56) * square + np.float32(6300)) * square + np.float32(124740)) * square
    return np.float32(0.5) + half * above / (under + np.float32(270270))


@hot_loop
def _lay_out(shared: Parameters, task: Task, walks: Indices, stream: int) -> int:
    """Choose the task's centres, windows and negatives. Return the number of centres."""
    rows, reach = task.rows, task.reach
    count = 0
    for walk in range(len(walks)):
        first = count
        for step in range(walks.shape[1]):
            node = walks[walk, step]
            stream += 1
            if node != END and uniform(stream) < shared.keep[node]:
                rows[count] = node
                count += 1
        for centre in range(first, count):
            stream += 1
            window = 1 + below(shared.window, stream)
            reach[centre, 0], reach[centre, 1] = max(first, centre - window), min(count, centre + window + 1)
    for centre in range(count):
        rows[count + centre] = rows[centre] + shared.contexts
    used = 2 * count + -(-count // GROUP) * DRAWS
    for slot in range(2 * count, used):
        rows[slot] = shared.noise[below(len(shared.noise), stream + slot)]
    rows[used] = END
    return count


@hot_loop
def _attract(shared: Parameters, task: Task, count: int, width: Width) -> None:
    """Pull each centre and the contexts in its window together."""
    vectors, gradients, rows, errors = shared.vectors, task.gradients, task.rows, task.errors
    cleared = 0
    # Scores, errors and gradients have a loop each, since one long chain for each pair would stall the core.
    for first in range(0, count, _RUN):
        last, pair = min(count, first + _RUN), 0
        for centre in range(first, last):
            while cleared < min(count, centre + shared.window + _AHEAD):
                prefetch(vectors, rows[cleared], width)
                prefetch(vectors, rows[count + cleared], width)
                store(gradients, count + cleared, zeros(width))
                cleared += 1
            vector = load(vectors, rows[centre], width)
            for place in range(task.reach[centre, 0], task.reach[centre, 1] - 1):
                slot = np.uint64(count + place + (place >= centre))
                errors[np.uint64(pair)] = dot(vector, load(vectors, rows[slot], width))
                pair += 1
        for each in range(pair):
            errors[each] = _sigmoid(-errors[each])
        pair = 0
        for centre in range(first, last):
            vector, gradient = load(vectors, rows[centre], width), zeros(width)
            for place in range(task.reach[centre, 0], task.reach[centre, 1] - 1):
                slot, error = np.uint64(count + place + (place >= centre)), errors[np.uint64(pair)]
                gradient = add_scaled(gradient, error, load(vectors, rows[slot], width))
                store(gradients, slot, add_scaled(load(gradients, slot, width), error, vector))
                pair += 1
            store(gradients, centre, gradient)


@hot_loop
def _repel(shared: Parameters, task: Task, count: int, width: Width) -> None:
    """Push centres and negatives apart. A group's centres lie far apart, or they would all push one way."""
    vectors, gradients, errors = shared.vectors, task.gradients, task.errors
    groups = -(-count // GROUP)
    for group in range(groups):
        first = 2 * count + group * DRAWS
        centres, negatives = task.rows[group:count:groups], task.rows[first : first + DRAWS]
        for i in range(len(centres)):
            prefetch(vectors, task.rows[min(first + DRAWS + i, len(task.rows) - 1)], width)
            vector = load(vectors, centres[i], width)
            for k in range(DRAWS):
                errors[np.uint64(i * DRAWS + k)] = dot(vector, load(vectors, negatives[k], width))
        for i in range(len(centres)):
            centre = group + i * groups
            pairs = task.reach[centre, 1] - task.reach[centre, 0] - 1
            weight = np.float32(-shared.negatives * pairs / DRAWS)
            for k in range(DRAWS):
                errors[np.uint64(i * DRAWS + k)] = weight * _sigmoid(errors[np.uint64(i * DRAWS + k)])
        for i in range(len(centres)):
            gradient = load(gradients, group + i * groups, width)
            for k in range(DRAWS):
                gradient = add_scaled(
                    gradient, errors[np.uint64(i * DRAWS + k)], load(vectors, negatives[k], width)
                )
            store(gradients, group + i * groups, gradient)
        for k in range(DRAWS):
            gradient = zeros(width)
            for i in range(len(centres)):
                gradient = add_scaled(
                    gradient, errors[np.uint64(i * DRAWS + k)], load(vectors, centres[i], width)
                )
            store(gradients, first + k, gradient)


@hot_loop
def compute(shared: Parameters, task: Task, walks: Indices, stream: int, width: Width) -> None:
    """Fill the task's slots. It only reads what is shared."""
    count = _lay_out(shared, task, walks, stream)
    _attract(shared, task, count, width)
    _repel(shared, task, count, width)


@hot_loop
def apply(
    shared: Parameters, task: Task, rate: float, owner: int, owners: int, mine: Indices, width: Width
) -> None:
    """Add the task's gradients to the rows of one owner, by row-wise Adagrad."""
    vectors, gradients, rows = shared.vectors, task.gradients, task.rows
    count = slot = 0
    while rows[slot] != END:
        mine[count] = slot
        # Rows are owned in runs of 16, whose squares share a cache line.
        count += ((rows[slot] >> 4) * 40503 & 0xFFFF) * owners >> 16 == owner
        slot += 1
    for i in range(count):
        shared.repeats[rows[mine[i]]] += 1
    for i in range(count):
        slot, soon = mine[i], mine[min(i + _AHEAD, count - 1)]
        prefetch(vectors, rows[soon], width)
        prefetch(gradients, soon, width)
        row, gradient = rows[slot], load(gradients, slot, width)
        shared.squares[row] += dot(gradient, gradient)
        damping = _MOST_REPEATS / max(_MOST_REPEATS, shared.repeats[row])
        step = damping * np.float32(rate) / np.sqrt(shared.squares[row])
        store(vectors, row, add_scaled(load(vectors, row, width), step, gradient))
    for i in range(count):
        shared.repeats[rows[mine[i]]] = 0
