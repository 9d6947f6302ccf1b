from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgx.models.kge import rounding, softmax
from kgx.models.kge.batches import Batch, Batches, corruption_shares, symmetric_relations
from kgx.models.kge.learner import new_learner
from kgx.models.kge.losses import Loss
from kgx.models.kge.models import scorer_named
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Size, both_ways
from tests.models.kge.graphs import random_triples

SIZE = Size(30, 3)


def a_batch(negatives=20, size=SIZE):
    random = np.random.default_rng(0)
    weights = random.uniform(0.5, 2, 6).astype(np.float32)
    batches = Batches(random_triples(400, size.entities), size, weights, 4, 0, popularity=1)
    return next(batches.shuffled(random, 100, negatives))


def loss_and_gradients(function, batch, entities):
    random = torch.Generator().manual_seed(0)
    vectors = [
        torch.randn(count, 24, generator=random).mul(0.5).requires_grad_()
        for count in (len(batch.entities), entities)
    ]
    loss = function(batch, *vectors)
    (3 * loss).backward()
    return [loss.detach(), *(each.grad for each in vectors)]


@pytest.mark.parametrize("metric", ["dot", "euclidean"])
@pytest.mark.parametrize("bytes_too", [True, False])
def test_the_fused_loss_and_its_mean_gradients_equal_autograds(metric, bytes_too, monkeypatch):
    monkeypatch.setattr(rounding, "multiplies_bytes", lambda: bytes_too)
    monkeypatch.setattr(softmax, "_QUERIES_AT_ONCE", 32)
    monkeypatch.setattr(softmax, "_GRADIENTS_AT_ONCE", 1000)
    # More negatives than three rounds of the lanes, and no multiple of them.
    batch, loss = a_batch(200, Size(300, 3)), Loss("softmax", metric, penalty=0.05, pressure=0.7, draws=4)
    lucks = (np.full_like(batch.luck, each) for each in (np.arange(128) + 0.5) / 128)
    runs = [loss_and_gradients(loss, replace(batch, luck=luck), 300) for luck in lucks]
    for fused, plain in zip(zip(*runs, strict=True), loss_and_gradients(loss.plain, batch, 300), strict=True):
        assert (torch.stack(fused).mean(dim=0) - plain).norm() <= 0.03 * plain.norm()


@pytest.mark.parametrize("name", ["transe", "rotate", "distmult", "complex"])
def test_a_fused_step_moves_the_tables_as_plain_torch_does(name, monkeypatch):
    def moves():
        recipe = Recipe(dim=24, initial_scale=0.5, penalty=0.05, draws=2000)
        learner = new_learner(scorer_named(name), SIZE, recipe, torch.device("cpu"), seed=0)
        tables = learner.entities, learner.relations
        learner.relations.values.normal_(0, 0.5, generator=torch.Generator().manual_seed(0))
        before = [table.values.clone() for table in tables]
        for table in tables:
            table.squares += 1
        learner.step(a_batch(), pace=1)
        return [table.values - values for table, values in zip(tables, before, strict=True)]

    fused = moves()
    monkeypatch.setattr(Loss, "fuses", lambda *_: False)
    monkeypatch.setattr(Table, "fused_update", Table.plain_update)
    for ours, plain in zip(fused, moves(), strict=True):
        assert (ours - plain).norm() <= 0.02 * plain.norm()


def test_each_entity_is_a_negative_as_often_as_its_chance_says():
    triples = np.array([[0, 0, tail] for tail in range(1, 30)] * 40, np.int32)
    batches = Batches(triples, SIZE, np.ones(6, np.float32), 1, 0, popularity=1)
    drawn = list(batches.shuffled(np.random.default_rng(0), 2, 6))
    assert all(len(set(batch.negatives)) == 6 and batch.chances[0] == 1 for batch in drawn)
    stood_for = sum(np.bincount(batch.negatives, 1 / batch.chances, 30) for batch in drawn)
    assert stood_for / len(drawn) == pytest.approx(np.ones(30), abs=0.2)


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
    weights = luck = np.ones(1, np.float32)
    batch = Batch(
        one, one, weights, np.array([0, 1]), one + 1, one, np.array([2, 3]), np.ones(2), luck / 2, one == 0
    )
    # The query's own entity, its answer, and two negatives.
    vectors = torch.tensor([[5.0], [1.0], [2.0], [4.0]])
    loss = Loss(name, "euclidean", margin=2)(batch, torch.zeros(1, 1), vectors)
    assert float(loss) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("update", [Table.fused_update, Table.plain_update])
@pytest.mark.parametrize("by_row", [False, True])
def test_row_updates_equal_dense_adagrad(update, by_row, monkeypatch):
    monkeypatch.setattr(Table, "fused_update", update)
    random = torch.Generator().manual_seed(0)
    table = Table(torch.randn(10, 5, generator=random), 0.1, by_row=by_row)
    dense, squares = table.values.clone(), torch.zeros(10, 5)
    for _ in range(3):
        rows, gradients = torch.randint(8, (12,), generator=random), torch.randn(12, 5, generator=random)
        table.update(rows.numpy(), gradients, 0.1)
        summed = torch.zeros(10, 5).index_add(0, rows, gradients)
        squares += summed.square().mean(dim=1, keepdim=True) if by_row else summed**2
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


def test_a_relation_is_symmetric_if_most_of_its_triples_hold_backwards():
    triples = np.array([[0, 0, 1], [1, 0, 0], [1, 0, 2], [0, 1, 2], [2, 2, 0]], np.int32)
    assert symmetric_relations(triples, Size(3, 4)).tolist() == [True, False, False, False]
