from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgx.models.kge import losses
from kgx.models.kge.batches import Batch, Batches, corruption_shares
from kgx.models.kge.losses import Loss
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Size, both_ways
from tests.models.kge.graphs import random_triples

SIZE = Size(30, 3)


def loss_and_gradients(function, seed=0):
    random = np.random.default_rng(seed)
    weights = random.uniform(0.5, 2, 6).astype(np.float32)
    batch = next(Batches(random_triples(400), SIZE, weights, 4, seed).shuffled(random, 100, 20))
    generator = torch.Generator().manual_seed(seed)
    rows = batch.entities, batch.entities, batch.answers, batch.negatives
    vectors = [torch.randn(len(each), 24, generator=generator).mul(0.5).requires_grad_() for each in rows]
    loss = function(batch, *vectors)
    (3 * loss).backward()
    return [loss.detach(), *(each.grad for each in vectors)]


@pytest.mark.parametrize("metric", ["dot", "euclidean"])
@pytest.mark.parametrize(("kind", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 2e-2)])
def test_the_fused_loss_and_its_gradients_equal_autograds(metric, kind, error, monkeypatch):
    monkeypatch.setattr(losses, "product_type", lambda: kind)
    loss = Loss("softmax", metric, penalty=0.05, stand_for=0.7)
    for fused, plain in zip(loss_and_gradients(loss), loss_and_gradients(loss.plain), strict=True):
        assert (fused - plain).norm() <= error * plain.norm()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("softmax", -np.log(np.exp(-1) / np.exp([-1, -2, -4, -5]).sum())),
        ("margin", (max(0, 2 + 1 - 2) + max(0, 2 + 1 - 4)) / 2),
        (
            "self-adversarial",
            np.log1p(np.exp(-1)) + np.average(np.log1p(np.exp([0, -2])), weights=np.exp([-2, -4])),
        ),
    ],
)
def test_each_loss_equals_a_sum_by_hand(name, expected):
    one = np.zeros(1, np.int64)
    batch = Batch(one, one, np.ones(1, np.float32), np.array([0, 1]), one + 1, one, np.array([2, 3]))
    query, own, answer, negatives = (
        torch.tensor(each)[:, None] for each in ([0.0], [5.0], [1.0], [2.0, 4.0])
    )
    loss = Loss(name, "euclidean", margin=2)(batch, query, own, answer, negatives)
    assert float(loss) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("update", ["fused_update", "plain_update"])
def test_row_updates_equal_dense_adagrad(update):
    random = torch.Generator().manual_seed(0)
    table = Table(torch.randn(10, 5, generator=random), 0.1)
    dense, squares = table.values.clone(), torch.zeros(10, 5)
    for _ in range(3):
        rows, gradients = torch.randint(8, (12,), generator=random), torch.randn(12, 5, generator=random)
        getattr(table, update)(rows, gradients, 0.1)
        summed = torch.zeros(10, 5).index_add(0, rows, gradients)
        squares += summed**2
        dense -= 0.1 * summed / (squares.sqrt() + 1e-10)
    torch.testing.assert_close(table.values, dense)


@given(st.integers(1, 300), st.integers(1, 5), st.integers(1, 40), st.sampled_from([None, 3, 40]))
def test_an_epoch_asks_each_triple_once_from_each_end(count, merge, batch_size, run_length):
    triples = random_triples(count, entities=8)
    batches = Batches(triples, SIZE, np.ones(6, np.float32), merge, seed=1)
    asked = Counter()
    for batch in batches.shuffled(np.random.default_rng(0), batch_size, 5, run_length):
        counts = np.diff(batch.starts)
        rows = np.stack(
            [batch.entities.repeat(counts), batch.relations.repeat(counts), batch.answers], axis=1
        )
        asked.update(map(tuple, rows.tolist()))
        assert counts.max() <= merge
        assert (np.diff(batch.relations) >= 0).all()
        assert (triples[batch.triples, 1] == rows[:, 1] % 3).all()
        assert run_length != 40 or len(set(batch.relations)) == 1
    assert asked == Counter(map(tuple, both_ways(triples, SIZE).tolist()))


def test_bernoulli_corrupts_the_head_of_a_one_to_many_relation_more_often():
    triples = np.array([[0, 0, 1], [0, 0, 2], [0, 0, 3]], np.int32)
    assert corruption_shares(triples, Size(4, 1)).tolist() == [0.25, 0.75]
