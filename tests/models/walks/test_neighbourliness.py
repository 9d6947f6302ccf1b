import numpy as np
import pytest
import torch
from hypothesis import given

from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.walks.triple_graph import TripleGraph
from kgx.core.graph import Graph
from kgx.models.walks.neighbourliness import Network, neighbourliness, train_network
from tests.algorithms.walks.built import built_features, built_propagation, multigraphs


@pytest.mark.parametrize("dropout", [False, True])
@given(multigraphs)
def test_outputs_and_gradients_equal_torchs_on_the_built_graph(dropout, graph):
    def generator():
        return np.random.default_rng(1) if dropout else None

    random = np.random.default_rng(0)
    network = Network.untrained(TripleGraph.of(graph), random)
    for layer in network.layers:
        layer[-1] = random.normal(0, 0.1, layer.shape[1])
    rows = np.arange(0, graph.relationship_count, 2)
    masks = [2.0 * (output > 0) if dropout else 1.0 for output in network.hidden(generator())]

    layers = [torch.tensor(layer, dtype=torch.float64, requires_grad=True) for layer in network.layers]
    propagation, values = torch.tensor(built_propagation(graph)), torch.tensor(built_features(graph))
    for layer, mask in zip(layers, [*masks, None], strict=True):
        values = propagation @ values @ layer[:-1] + layer[-1]
        values = values if mask is None else values.relu() * torch.tensor(mask)
    torch.nn.functional.cross_entropy(values[rows], torch.tensor(graph.types[rows]).long()).backward()

    for found, layer in zip(network.gradients(rows, generator()), layers, strict=True):
        np.testing.assert_allclose(found, layer.grad, atol=1e-4)
    if not dropout:
        np.testing.assert_allclose(
            network.chances(network.summaries()), values.detach().softmax(1), atol=1e-5
        )


def test_the_network_learns_predicates_and_a_projection_keeps_most_cosines():
    # Each subject uses one predicate, so the neighbours give it away.
    graph = Graph.from_triples(
        (subject, subject % 20, f"{subject}.{i}") for subject in range(100) for i in range(6)
    )
    random = np.random.default_rng(0)
    network, accuracy = train_network(TripleGraph.of(graph), 200, random)
    exact = unit_rows(network.chances(network.summaries()))
    whole, projected = (neighbourliness(network, columns, random) for columns in (32, 16))

    assert accuracy > 0.6
    np.testing.assert_allclose(whole @ whole.T, exact @ exact.T, atol=1e-5)
    # Sixteen columns cannot keep twenty predicates all apart.
    assert np.mean(np.abs(projected @ projected.T - exact @ exact.T) < 0.05) > 0.85
