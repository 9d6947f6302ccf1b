import networkx
import numpy as np
import pytest
from scipy.special import expit

from kgx.algorithms.walks import gradients
from kgx.algorithms.walks.node_steps import node_steps
from kgx.algorithms.walks.skipgram import SkipGram, _parameters, _tasks, skipgram
from kgx.algorithms.walks.walker import END, Walker


@pytest.fixture(scope="module")
def walker():
    graph = networkx.planted_partition_graph(4, 500, 0.02, 0.0005, seed=0)
    return Walker(node_steps(networkx.to_scipy_sparse_array(graph, dtype=float)), 10, 60)


def test_a_tasks_gradients_are_those_of_the_skip_gram_objective(walker):
    random = np.random.default_rng(0)
    shared = _parameters(walker, 3, SkipGram(dim=16), random, tied=False)
    shared.vectors[:] = random.standard_normal(shared.vectors.shape)
    walks = next(walker.walks(random))[:2]
    walks[0, 7:] = END
    task = gradients.Task(*(part[0] for part in _tasks(1, walks.size, shared)))

    gradients.compute(shared, task, walks, 0, (0,))

    count, groups = 67, 5
    assert task.rows[:count].tolist() == walks[walks != END].tolist()
    assert task.reach[:7].max() == 7 == task.reach[7:count].min()
    vectors = shared.vectors[task.rows[: task.rows.tolist().index(END)]].astype(float)
    expected = np.zeros_like(vectors)
    for centre, (low, high) in enumerate(task.reach[:count]):
        first = 2 * count + centre % groups * gradients.DRAWS
        pairs = [(count + place, 1, 1) for place in range(low, high) if place != centre]
        weight = 5 * len(pairs) / gradients.DRAWS
        for slot, label, share in pairs + [(first + k, 0, weight) for k in range(gradients.DRAWS)]:
            error = share * (label - expit(vectors[centre] @ vectors[slot]))
            expected[centre] += error * vectors[slot]
            expected[slot] += error * vectors[centre]
    np.testing.assert_allclose(task.gradients[: len(expected)], expected, atol=5e-3)


def test_any_number_of_threads_gives_the_same_vectors(walker, monkeypatch):
    def vectors(threads, seed):
        monkeypatch.setenv("KGX_THREADS", str(threads))
        return skipgram(walker, 5, SkipGram(dim=16), np.random.default_rng(seed))

    alone = vectors(1, seed=0)
    assert np.array_equal(alone, vectors(3, seed=0))
    assert not np.array_equal(alone, vectors(1, seed=1))


@pytest.mark.parametrize("fast", [False, True])
def test_the_nearest_vector_is_in_the_same_planted_group(walker, fast, monkeypatch):
    monkeypatch.setenv("KGX_THREADS", "2")
    vectors = skipgram(walker, 5, SkipGram(dim=10, fast=fast), np.random.default_rng(0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 2 * np.eye(2000)).argmax(axis=1)
    assert np.mean(nearest // 500 == np.arange(2000) // 500) > 0.95
