"""The softmax loss on the CPU, in one 8-bit matrix product where autograd takes three of floats.

The loss counts every negative. Its gradient is that of a few for each query, drawn by their shares of the softmax,
so it is right on average.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import spans
from kgx.models.kge.batches import Batch
from kgx.models.kge.drawing import draw, fill_logits, fill_sums, sums_length
from kgx.models.kge.kernels import (
    ONE,
    TINY,
    ZERO,
    Floats,
    Integers,
    add_scaled,
    aligned,
    clear,
    dot,
    fetch,
    inlined,
    kernel,
)
from kgx.models.kge.rounding import Rounded, products, rounded
from kgx.models.kge.triples import run_starts

# Both keep what is being worked on within the processor's cache.
_QUERIES_AT_ONCE, _GRADIENTS_AT_ONCE = 256, 2**17


class Settings(NamedTuple):
    """As in `Loss`."""

    euclidean: bool
    penalty: float
    draws: int


class _Terms(NamedTuple):
    """Each adds `slopes[i] * query + shrinks[i] * itself` to the gradient of a row, for query `sources[i]`."""

    rows: Integers
    sources: Integers
    slopes: Floats
    shrinks: Floats


class _Asked(NamedTuple):
    """A batch as kernels take it. `offsets` are added to the negatives' scores."""

    entities: Integers
    own_is_wrong: NDArray[np.bool_]
    weights: Floats
    starts: Integers
    answers: Integers
    negatives: Integers
    offsets: Floats
    luck: Floats


class Contrast:
    """A batch's `loss` and `query_gradients`. Its entities, answers and negatives are rows of `table`."""

    def __init__(
        self, settings: Settings, batch: Batch, queries: Floats, table: Floats, offsets: Floats
    ) -> None:
        self._table, self._entities = table, batch.entities
        self._queries = rounded(queries, np.arange(len(queries)))
        negatives = rounded(table, batch.negatives)
        ends = batch.entities, batch.own_is_wrong, batch.weights, batch.starts, batch.answers
        asked = _Asked(*ends, batch.negatives, offsets, batch.luck)
        most = len(batch.answers) * (1 + settings.draws) + 2 * len(queries)
        self._terms = _Terms(*aligned(2, most, np.int64), *aligned(2, most))
        room = aligned(2, sums_length(len(offsets)))
        room.fill(0)
        self.loss, self._count, self.query_gradients = 0.0, 0, aligned(*queries.shape)
        vectors = queries, table, self._queries, negatives
        for start, stop in spans(len(queries), _QUERIES_AT_ONCE):
            block = products(self._queries.values[start:stop], negatives.values)
            loss, self._count = _contrast(
                settings, asked, vectors, start, block, room, self.query_gradients, self._terms, self._count
            )
            self.loss += loss

    def row_gradients(self, of_entities: Floats | None = None) -> Iterator[tuple[Integers, Floats]]:
        """Distinct rows of the table with their gradients, a block at a time. Each may change once it is yielded.

        Args:
            of_entities: A further gradient for the entity of each query.
        """
        terms, count, dim = self._terms, self._count, self._table.shape[1]
        if of_entities is None:
            of_entities = aligned(0, dim)
        added = slice(count, count := count + len(of_entities))
        terms.rows[added], terms.sources[added] = (
            self._entities[: len(of_entities)],
            ~np.arange(len(of_entities)),
        )
        keys = np.sort(terms.rows[:count] << 32 | np.arange(count))
        firsts = np.flatnonzero(run_starts(keys >> 32))
        rows, order, firsts = keys[firsts] >> 32, keys & 0xFFFFFFFF, np.append(firsts, count)
        for start, stop in spans(len(rows), _GRADIENTS_AT_ONCE // dim):
            block, gradients = rows[start:stop], aligned(stop - start, dim)
            _sum_terms(
                terms, order, firsts[start:], block, self._table, self._queries, of_entities, gradients
            )
            yield block, gradients


@kernel
def _contrast(
    settings: Settings,
    asked: _Asked,
    vectors: tuple[Floats, Floats, Rounded, Rounded],
    first: int,
    block: NDArray[Any],
    room: Floats,
    gradients: Floats,
    terms: _Terms,
    count: int,
) -> tuple[float, int]:
    """For the queries from `first` on, whose products are `block`: their loss, and the new count of terms."""
    queries, table, short_queries, negatives = vectors
    euclidean, offsets = settings.euclidean, asked.offsets
    logits, sums, loss = room[0, : len(offsets)], room[1], 0.0
    for i in range(first, first + len(block)):
        query, gradient, weight = queries[i], gradients[i], asked.weights[i]
        start, stop, square = asked.starts[i], asked.starts[i + 1], short_queries.squares[i]
        fetch(table, asked.entities, i)
        fill_logits(logits, block[i - first], short_queries.scales[i], square, negatives, offsets, euclidean)
        top, shared = fill_sums(sums, logits)
        own_score = _score(query, table[asked.entities[i]], euclidean)
        own = _share(own_score - top) if asked.own_is_wrong[i] else 0.0
        rivals = shared + own

        # A distance's gradient is that of a product, less the two vectors themselves, over the distance.
        begun, pressure = count, 0.0
        clear(gradient)
        for place in range(start, stop):
            fetch(table, asked.answers, place + 2)
            answer = table[asked.answers[place]]
            score = _score(query, answer, euclidean)
            share = _share(score - top)
            miss = weight * rivals / (rivals + share)
            loss += weight * (
                math.log(1 + rivals / share) + settings.penalty * (square + dot(answer, answer))
            )
            pressure += miss
            terms.rows[count], terms.slopes[count] = (
                asked.answers[place],
                miss / score if euclidean else -miss,
            )
            add_scaled(gradient, terms.slopes[count], answer)
            count += 1
        terms.rows[count] = asked.entities[i]
        terms.slopes[count] = pressure * own / rivals / (-own_score if euclidean else ONE)
        add_scaled(gradient, terms.slopes[count], table[asked.entities[i]])
        count += 1

        # A query whose answers already win needs few draws.
        push = pressure * shared / rivals
        draws = math.ceil(settings.draws * math.sqrt(push / (weight + TINY)))
        draws = min(max(draws, 1), settings.draws * (stop - start))
        drawn = draw(
            sums, shared, len(offsets), draws, asked.luck[i], terms.rows[count:], terms.slopes[count:]
        )
        for place in range(count, count + drawn):
            j = terms.rows[place]
            distance = max(offsets[j] - logits[j], np.float32(1e-6)) if euclidean else ONE
            terms.rows[place] = asked.negatives[j]
            terms.slopes[place] *= np.float32(push / draws) / distance
            add_scaled(gradient, terms.slopes[place] * negatives.scales[j], negatives.values[j])
        count += drawn

        shrink = ZERO
        for place in range(begun, count):
            terms.sources[place], terms.shrinks[place] = i, -terms.slopes[place] if euclidean else ZERO
            if place < begun + stop - start:
                terms.shrinks[place] += 2 * settings.penalty * weight
            shrink += terms.shrinks[place]
        add_scaled(gradient, shrink, query)
    return loss, count


@kernel
def _sum_terms(
    terms: _Terms,
    order: Integers,
    firsts: Integers,
    rows: Integers,
    table: Floats,
    queries: Rounded,
    of_entities: Floats,
    gradients: Floats,
) -> None:
    """Row i has the terms `order[firsts[i] : firsts[i + 1]]`. A source of ~k stands for `of_entities[k]`."""
    for i in range(len(rows)):
        fetch(table, rows, i + 2)
        gradient, shrink = gradients[i], ZERO
        clear(gradient)
        for place in order[firsts[i] : firsts[i + 1]]:
            source = terms.sources[place]
            if source < 0:
                add_scaled(gradient, ONE, of_entities[~source])
            else:
                add_scaled(gradient, terms.slopes[place] * queries.scales[source], queries.values[source])
                shrink += terms.shrinks[place]
        add_scaled(gradient, shrink, table[rows[i]])


@inlined
def _score(query: Floats, candidate: Floats, euclidean: bool) -> np.float32:
    if not euclidean:
        return dot(query, candidate)
    total = TINY
    for k in range(len(query)):
        total += (query[k] - candidate[k]) * (query[k] - candidate[k])
    return -np.float32(math.sqrt(total))


@inlined
def _share(logit: np.float32) -> float:
    return math.exp(min(max(np.float64(logit), -200.0), 200.0))
