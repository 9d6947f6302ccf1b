import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from kgx.core.convert.pyg import import_pyg
from kgx.core.graph import Graph
from kgx.models.gnn.autoencoders import DominantDesign
from kgx.models.gnn.blocks import Block, Sampling
from kgx.models.gnn.descent import Adam, dropout
from kgx.models.gnn.heads import diffpool
from kgx.models.gnn.relational import RelationalLayer, typed_block
from kgx.models.gnn.sparse import Pattern, Sparse
from kgx.models.gnn.stack import StackDesign, neighbours
from kgx.models.kge.triples import Size, both_ways

NODES, INPUTS, DIM = 12, 10, 8
LAYERS = ["gcn", "mean", "pool", "lstm", "gat", "gatv2", "appnp", "rgcn"]


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture(scope="module")
def pyg():
    return import_pyg().nn


def random_graph(seed=0):
    """With loops, parallel relationships and a node that has none."""
    rows = np.random.default_rng(seed).integers(0, [NODES - 1, 3, NODES - 1], (30, 3))
    return Graph.from_triples(rows.tolist(), keys=range(NODES))


def edge_index(graph):
    return torch.as_tensor(np.stack(neighbours(graph).nonzero())).long()


def randomised(module):
    for weights in module.parameters():
        weights.data.normal_(0, 0.5)
    return module


def assert_same_with_gradients(ours, theirs, inputs):
    first, second, outer = ours(inputs.requires_grad_()), theirs(inputs), torch.randn(NODES, DIM)
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each, inputs, outer)[0] for each in (first, second)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def twin(pyg, name, layer, inputs):
    """PyG's layer with the same weights."""
    if name == "gcn":
        theirs, weights = pyg.GCNConv(inputs, DIM), {"lin.weight": layer.dense.weight.T, "bias": layer.bias}
    elif name == "gat":
        theirs = pyg.GATConv(inputs, DIM // 2, heads=2)
        weights = {"lin.weight": layer.dense.weight.T, "bias": layer.bias}
        weights |= {"att_src": layer.sending[None], "att_dst": layer.receiving[None]}
    elif name == "gatv2":
        theirs, weights = (
            pyg.GATv2Conv(inputs, DIM // 2, heads=2),
            {"att": layer.attention[None], "bias": layer.bias},
        )
        for side, dense in (("l", layer.sending), ("r", layer.receiving)):
            weights |= {f"lin_{side}.weight": dense.weight.T, f"lin_{side}.bias": dense.bias}
    else:
        theirs = pyg.SAGEConv(inputs, DIM, aggr="max" if name == "pool" else "mean", project=name == "pool")
        weights = {
            "lin_l.weight": layer.others.weight.T,
            "lin_l.bias": layer.own.bias,
            "lin_r.weight": layer.own.weight.T,
        }
        if name == "pool":
            weights |= {"lin.weight": layer.before.weight.T, "lin.bias": layer.before.bias}
    theirs.load_state_dict(weights)
    return theirs


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("gcn", INPUTS),
        ("gcn", 4),
        ("mean", INPUTS),
        ("mean", 4),
        ("pool", DIM),
        ("gat", INPUTS),
        ("gatv2", INPUTS),
    ],
)
def test_a_layer_and_its_gradient_equal_pygs(pyg, name, inputs):
    graph, design = random_graph(), StackDesign(layer=name, dim=DIM, heads=2)
    layer, block = randomised(design.new_layer(inputs)), design.messages(graph)
    theirs = twin(pyg, name, layer, inputs)
    assert_same_with_gradients(
        lambda x: layer(x, block), lambda x: theirs(x, edge_index(graph)), torch.randn(NODES, inputs)
    )


def test_appnp_equals_pygs(pyg):
    graph, features = random_graph(), torch.randn(NODES, INPUTS)
    network = StackDesign(layers=4, layer="appnp", dim=DIM, teleport=0.2).build(INPUTS)
    network.read(graph, features.numpy())
    expected = pyg.APPNP(4, 0.2)(network.before[0](features), edge_index(graph))
    torch.testing.assert_close(network.vectors(NODES), expected)


def test_the_lstm_reads_each_nodes_neighbours():
    graph, design, features = random_graph(), StackDesign(layer="lstm", dim=DIM), torch.randn(NODES, INPUTS)
    layer, matrix = design.new_layer(INPUTS), neighbours(graph)
    lists = np.split(matrix.indices, matrix.indptr[1:-1])
    states = [
        layer.lstm(layer.before(features[each]))[0][-1] if len(each) else torch.zeros(DIM) for each in lists
    ]
    expected = layer.own(features) + layer.others(torch.stack(states))
    torch.testing.assert_close(layer(features, design.messages(graph)), expected)


@pytest.mark.parametrize("block_size", [None, 1, 4])
def test_the_relational_layer_equals_pygs(pyg, block_size):
    graph = random_graph()
    triples, size = (
        np.unique(np.stack([graph.sources, graph.types, graph.targets], 1), axis=0),
        Size.of(graph),
    )
    layer, block = randomised(RelationalLayer(DIM, 6, 2, block_size)), typed_block(triples, size)
    if block_size:
        matrices = torch.diag_embed(layer.weights).permute(0, 1, 3, 2, 4).reshape(6, DIM, DIM)
    else:
        matrices = torch.einsum("rb,bij->rij", layer.mixtures, layer.weights)
    theirs = pyg.RGCNConv(DIM, DIM, 6)
    theirs.load_state_dict({"weight": matrices, "root": layer.own.weight.T, "bias": layer.own.bias})
    receivers, types, senders = torch.as_tensor(both_ways(triples, size)).long().T
    inputs = torch.randn(NODES, DIM)
    assert_same_with_gradients(
        lambda x: layer(x, block), lambda x: theirs(x, torch.stack([senders, receivers]), types), inputs
    )
    plain = layer.own(inputs) + layer.plain_messages(inputs, block)
    gradients = [
        torch.autograd.grad(each.square().sum(), layer.weights) for each in (layer(inputs, block), plain)
    ]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_diffpool_equals_pygs_dense_form(pyg):
    graph, vectors, scores = random_graph(), torch.randn(NODES, DIM), torch.randn(NODES, 3)
    matrix = neighbours(graph)
    members = Pattern(np.array([0, NODES]), np.arange(NODES), NODES)
    clusters, links, link_loss, entropy = diffpool(vectors, scores, members, Block.of(matrix))
    expected = pyg.dense_diff_pool(vectors, torch.as_tensor(matrix.toarray()), scores, normalize=False)
    torch.testing.assert_close([clusters, links, link_loss.sqrt() * NODES, entropy], list(expected))


def test_dominants_expanded_errors_equal_the_dense_ones():
    graph, features = random_graph(), torch.rand(NODES, INPUTS)
    network = DominantDesign(dim=DIM).build(INPUTS)
    network.read(graph, csr_array(features.numpy()))
    vectors, adjacency = network.vectors(NODES), torch.as_tensor(neighbours(graph).toarray())
    looped = adjacency + torch.eye(NODES)
    scale = looped.sum(dim=1).rsqrt()
    rebuilt = (scale[:, None] * looped * scale) @ vectors @ network.decoder.weight[
        :-1
    ] + network.decoder.weight[-1]
    expected = [
        (adjacency - vectors @ vectors.T).square().sum(dim=1),
        (features - rebuilt).square().sum(dim=1),
    ]
    torch.testing.assert_close(list(network.errors(None)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    "extras", [{}, {"skip": True, "jumping": "concat", "batch_norm": True, "virtual_node": True}]
)
def test_some_nodes_get_the_same_vectors_alone_in_pieces_and_from_sparse_features(name, extras, monkeypatch):
    graph, rows = random_graph(), np.array([7, 2, 3])
    features = np.random.default_rng(0).random((NODES, INPUTS), np.float32).round()
    network = StackDesign(layer=name, dim=DIM, heads=2, bases=2, **extras).fitted(graph, None).build(INPUTS)
    network.read(graph, features)
    whole = network.vectors(NODES)
    network.read(graph, csr_array(features))
    torch.testing.assert_close(network(network.gather(rows, None), None), whole[rows])
    monkeypatch.setattr("kgx.models.gnn.stack._MESSAGES_AT_ONCE", 7)
    torch.testing.assert_close(network.vectors(NODES), whole)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_a_sample_is_distinct_real_neighbours_whose_weights_add_up_to_all(seed, most):
    matrix, rows = neighbours(random_graph(seed)), np.array([5, 0, 9, 2])
    nodes, block = Block.of(matrix).around(rows, Sampling(np.random.default_rng(seed), most))
    pairs = list(zip(rows[block.pattern.rows], nodes[block.pattern.columns], strict=True))
    assert (
        list(nodes[:4]) == list(rows)
        and len(set(pairs)) == len(pairs)
        and all(matrix[pair] for pair in pairs)
    )
    np.testing.assert_array_equal(block.pattern.counts, np.minimum(matrix[rows].sum(axis=1), most))
    np.testing.assert_allclose(
        block.sum(torch.ones(len(nodes), 1))[:, 0], matrix[rows].sum(axis=1), rtol=1e-6
    )


def test_each_neighbour_is_sampled_equally_often():
    star, random = (
        Block.of(neighbours(Graph.from_pairs([(0, leaf) for leaf in range(1, 8)]))),
        np.random.default_rng(0),
    )
    drawn = [star.around(np.array([0]), Sampling(random, 3))[0][1:] for _ in range(1400)]
    np.testing.assert_allclose(np.bincount(np.concatenate(drawn))[1:], 600, atol=70)


def test_a_sparse_product_has_the_gradients_of_a_dense_one():
    matrix = Sparse.of(neighbours(random_graph()), torch.device("cpu"))
    inputs = (
        matrix.values.double().requires_grad_(),
        torch.randn(NODES, 3, dtype=torch.double, requires_grad=True),
    )
    assert torch.autograd.gradcheck(matrix.pattern.product, inputs)


def test_dropout_keeps_the_mean():
    dropped = dropout(torch.ones(20_000), 0.3, np.random.default_rng(0))
    assert (float((dropped == 0).float().mean()), float(dropped.mean())) == pytest.approx((0.3, 1), abs=0.02)


def test_adam_first_moves_each_weight_by_its_rate():
    module = torch.nn.Linear(3, 1, bias=False)
    before, optimiser = module.weight.detach().clone(), Adam(module, 0.1)
    module(torch.tensor([2.0, -5.0, 0.5])).sum().backward()
    optimiser.step(0.5)
    torch.testing.assert_close(module.weight.detach() - before, torch.tensor([[-0.05, 0.05, -0.05]]))
