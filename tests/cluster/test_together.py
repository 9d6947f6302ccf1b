"""Data-parallel training, with two threads for workers."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import torch

from kgx.models.kge.learner import new_learner
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import TransE
from kgx.models.kge.splits import facts_of
from kgx.models.kge.together import train_share
from kgx.models.kge.triples import Size
from tests.cluster.graphs import grouped_triples


def test_workers_send_only_the_rows_of_their_own_batches_and_end_with_equal_tables():
    graph = grouped_triples()
    recipe = Recipe(dim=16, batch_size=64, negatives=32)
    learner = new_learner(TransE(), Size.of(graph), recipe, torch.device("cpu"), 0)
    learner.use(facts_of(graph).triples[::7], 0)
    before = {name: tensor.clone() for name, tensor in learner.state().items()}
    sent, barrier = [[], []], Barrier(2, timeout=120)

    def work(rank):
        def exchange(message):
            sent[rank].append(message)
            barrier.wait()
            return [messages[len(sent[rank]) - 1] for messages in sent]

        return train_share(learner, np.random.default_rng(1), 1.0, rank, 2, exchange)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(work, range(2))

    batches = list(learner.batches(np.random.default_rng(1)))
    assert first.answers + second.answers == sum(len(batch.answers) for batch in batches)
    for number, batch in enumerate(batches):
        entities, relations = (
            {row for each in updates for row in each.rows} for updates in sent[number % 2][number // 2]
        )
        assert (
            {*batch.entities, *batch.answers}
            <= entities
            <= {*batch.entities, *batch.answers, *batch.negatives}
        )
        assert relations == set(batch.relations)
    for name, tensor in learner.state().items():
        assert torch.equal(tensor, before[name])
        assert torch.equal(first.state[name], second.state[name])
        assert not torch.equal(first.state[name], tensor)
