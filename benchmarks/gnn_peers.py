"""PyG's layers, set up as in its own examples. Each function trains, and yields scores after every epoch."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.gnn_data import words_of
from kgx.core.convert.pyg import import_pyg
from kgx.core.metapath import metapath_matrix, parse_metapath
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.scorers import DistMult

pyg = import_pyg()


def _words(graph):
    return torch.as_tensor(words_of(graph).toarray())


def _epochs(module, forward, classes, train, optimiser, count):
    """Yield every node's predicted class."""
    for _ in range(count):
        module.train()
        optimiser.zero_grad()
        functional.cross_entropy(forward()[train], classes[train]).backward()
        optimiser.step()
        module.eval()
        with torch.no_grad():
            yield forward().argmax(dim=1)


def homogeneous(name, graph, classes, train, _):
    """examples/gcn.py and gat.py, and GraphSAGE in the setting of the first."""
    features, width = functional.normalize(_words(graph), p=1), int(classes.max()) + 1
    edges = pyg.utils.to_undirected(torch.as_tensor(np.stack([graph.sources, graph.targets])).long())
    inputs, chance, rate, activation = features.shape[1], 0.5, 0.01, functional.relu
    if name == "gcn":
        layers = [pyg.nn.GCNConv(inputs, 16, cached=True), pyg.nn.GCNConv(16, width, cached=True)]
    elif name == "graphsage":
        layers = [pyg.nn.SAGEConv(inputs, 16), pyg.nn.SAGEConv(16, width)]
    else:
        chance, rate, activation = 0.6, 0.005, functional.elu
        layers = [pyg.nn.GATConv(inputs, 8, 8, dropout=0.6), pyg.nn.GATConv(64, width, dropout=0.6)]
    module = nn.ModuleList(layers)

    def forward():
        hidden = activation(module[0](functional.dropout(features, chance, module.training), edges))
        return module[1](functional.dropout(hidden, chance, module.training), edges)

    return _epochs(
        module, forward, classes, train, torch.optim.Adam(module.parameters(), rate, weight_decay=5e-4), 200
    )


def han(graph, classes, train, _):
    """examples/hetero/han_imdb.py, on the films alone."""
    films = np.flatnonzero(graph.has_label("Movie"))
    features, edges = {"movie": _words(graph)[films]}, {}
    for middle in ("Actor", "Director"):
        matrix = metapath_matrix(graph, parse_metapath(graph, f"Movie-{middle}-Movie"))[films][:, films]
        pairs = torch.as_tensor(np.stack(matrix.nonzero())).long()
        edges["movie", middle, "movie"] = pyg.utils.add_self_loops(pairs, num_nodes=len(films))[0]
    layer = pyg.nn.HANConv(features["movie"].shape[1], 128, (["movie"], list(edges)), heads=8, dropout=0.6)
    module = nn.ModuleList([layer, nn.Linear(128, 3)])
    optimiser = torch.optim.Adam(module.parameters(), 0.005, weight_decay=0.001)
    return _epochs(
        module, lambda: module[1](module[0](features, edges)["movie"]), classes, train, optimiser, 200
    )


def _typed_edges(graph, rows=slice(None)):
    heads, types, tails = (
        torch.as_tensor(each[rows]).long() for each in (graph.sources, graph.types, graph.targets)
    )
    edges = torch.stack([torch.cat([heads, tails]), torch.cat([tails, heads])])
    return edges, torch.cat([types, types + len(graph.type_names)])


def rgcn_classes(graph, classes, train, known):
    """examples/rgcn.py, on the two hops around the known nodes. Without features, FastRGCNConv is the faster."""
    edges, types = _typed_edges(graph)
    nodes, edges, places, kept = pyg.utils.k_hop_subgraph(
        torch.as_tensor(known), 2, edges, relabel_nodes=True
    )
    types, count = types[kept], 2 * len(graph.type_names)
    layers = [
        pyg.nn.FastRGCNConv(a, b, count, num_bases=30)
        for a, b in ((len(nodes), 16), (16, int(classes.max()) + 1))
    ]
    module = nn.ModuleList(layers)

    def forward():
        return module[1](module[0](None, edges, types).relu(), edges, types)[places]

    return _epochs(
        module, forward, classes, train, torch.optim.Adam(module.parameters(), 0.01, weight_decay=5e-4), 50
    )


def rgcn_links(graph, dim):
    """examples/rgcn_link_pred.py, with RGCNConv, which is the faster with blocks. Yields what makes an `Embedding`."""
    edges, types = _typed_edges(graph, np.flatnonzero(graph.split == 0))
    count, half = len(graph.type_names), len(types) // 2
    table, relations = (
        nn.Parameter(nn.init.xavier_uniform_(torch.empty(n, dim))) for n in (graph.node_count, count)
    )
    module = nn.ModuleList(pyg.nn.RGCNConv(dim, dim, 2 * count, num_blocks=5) for _ in range(2))
    weights = [table, relations, *module.parameters()]
    optimiser = torch.optim.Adam(weights, 0.01)

    def encode():
        return module[1](
            functional.dropout(module[0](table, edges, types).relu(), 0.2, module.training), edges, types
        )

    while True:
        module.train()
        optimiser.zero_grad()
        vectors, wrong = encode(), edges[:, :half].clone()
        wrong[torch.randint(2, (half,)), torch.arange(half)] = torch.randint(graph.node_count, (half,))
        scores = [
            (vectors[a] * relations[types[:half]] * vectors[b]).sum(dim=1)
            for a, b in (edges[:, :half], wrong)
        ]
        loss = functional.binary_cross_entropy_with_logits(
            torch.cat(scores), (torch.arange(2 * half) < half).float()
        )
        (loss + 0.01 * (vectors.square().mean() + relations.square().mean())).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        module.eval()
        yield torch.no_grad()(lambda: Embedding(DistMult(), encode(), relations.detach().repeat(2, 1)))
