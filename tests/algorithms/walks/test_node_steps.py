import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.sparse import csr_array

from kgx.algorithms.walks.node_steps import metapath_steps, node_steps
from kgx.algorithms.walks.walker import END, Walker
from tests.algorithms.walks.built import assert_drawn_by


def all_walks(law, rounds, length):
    return np.concatenate(list(Walker(law, rounds, length).walks(np.random.default_rng(0))))


@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (0.5, 0.25), (2, 3), (1000, 1000), (1e-3, 1)]
)
@given(seed=strategies.integers(0, 1000), weighted=strategies.booleans(), directed=strategies.booleans())
def test_steps_follow_node2vecs_definition(p, q, seed, weighted, directed):
    random = np.random.default_rng(seed)
    weights = (random.random((6, 6)) < 0.4) * (random.random((6, 6)) ** 2 if weighted else 1.0)
    weights[0, 1] = 1
    weights = weights if directed else np.maximum(weights, weights.T)
    bias = np.where(np.eye(6, dtype=bool), 1 / p, np.where(weights > 0, 1, 1 / q))

    walks = all_walks(node_steps(csr_array(weights), p, q), 2000, 3)
    counts = np.zeros((7, 7, 7))
    np.add.at(counts, tuple(walks.T), 1)

    assert_drawn_by(counts.sum(axis=2)[:END, :END], weights)
    assert_drawn_by(counts[:END, :END, :END], bias[:, None, :] * weights[None])
    assert not weights[walks[walks[:, 2] == END, 1]].any()


def test_a_round_starts_once_from_each_node_that_has_a_link():
    walks = all_walks(node_steps(csr_array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])), 7, 5)
    assert np.bincount(walks[:, 0]).tolist() == [7, 7]


def test_a_metapath_walk_keeps_to_its_cycle():
    def hop(*pairs):
        return csr_array((np.ones(len(pairs)), tuple(zip(*pairs, strict=True))), shape=(4, 4))

    # Node 1 leads on to 2 or back to 0, depending on the place in the cycle.
    walks = all_walks(metapath_steps([[hop((0, 1)), hop((1, 2)), hop((2, 1)), hop((1, 0))]]), 1, 6)
    assert sorted("".join(map(str, walk)) for walk in walks) == ["012101", "101210", "121012", "210121"]
