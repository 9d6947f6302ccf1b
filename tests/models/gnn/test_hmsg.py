import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.metapath import metapath_matrix, parse_metapath
from kgx.models.gnn.heterogeneous import HmsgDesign
from kgx.models.gnn.subgraphs import metapath_neighbours
from tests.models.gnn.graphs import described, films, share_right, topic_of

QUICK = {"dim": 16, "heads": 2, "epochs": 60}
UNKNOWN = [f"f{number}" for number in range(90, 120)]


@pytest.mark.parametrize("aggregator", ["mean", "pool", "attention"])
def test_hmsg_equals_a_dense_transcription_of_its_formulas(aggregator):
    graph, heads, dim = films(14), 2, 6
    texts = ["Film-Actor-Film", "Film-Director-Film", "Film-Actor", "Film-Director"]
    random = torch.Generator().manual_seed(0)
    features = torch.randn(graph.node_count, 5, generator=random)
    network = HmsgDesign(texts, aggregator, dim, heads, 0.0, 100).fitted(graph, None).build(5)
    for weights in network.parameters():
        weights.data.normal_(0, 0.5, generator=random)
    network.read(graph, features.numpy())

    rows = {label: np.flatnonzero(graph.has_label(label)) for label in ("Film", "Actor", "Director")}
    projected = {
        label: features[rows[label]] @ own.weight
        for label, own in zip(rows, network.projections, strict=True)
    }
    adjacency = graph.undirected.adjacency.toarray()
    subgraphs = []
    for text, layer in zip(texts, network.aggregators, strict=True):
        labels = text.split("-")
        joined = adjacency[rows["Film"]][:, rows[labels[1]]]
        joined = (joined @ joined.T if len(labels) == 3 else joined) > 0
        vectors = []
        for v, own in enumerate(projected["Film"]):
            others = projected[labels[-1]][joined[v]]
            if len(labels) == 2 and aggregator == "mean":
                vectors.append(others.mean(dim=0))
            elif len(labels) == 2 and aggregator == "pool":
                vectors.append((others @ layer.dense.weight + layer.dense.bias).relu().amax(dim=0))
            else:
                parts = []
                for head, (h_v, h_u) in enumerate(
                    zip(own.chunk(heads), others.chunk(heads, dim=1), strict=True)
                ):
                    a, pairs = layer.sending[head], h_u
                    if len(labels) == 3:
                        a, pairs = (
                            torch.cat([layer.receiving[head], a]),
                            torch.hstack([h_v.expand_as(h_u), h_u]),
                        )
                    parts.append(leaky_relu(pairs @ a, 0.2).softmax(dim=0) @ h_u)
                vectors.append(torch.cat(parts))
        subgraphs.append(torch.stack(vectors))
    weighing = network.weighings[0]
    m, b, q = weighing.dense.weight, weighing.dense.bias, weighing.query.weight[:, 0]
    beta = torch.stack([((z @ m + b).tanh() @ q).mean() for z in subgraphs]).softmax(dim=0)
    expected = sum(weight * z for weight, z in zip(beta, subgraphs, strict=True))

    torch.testing.assert_close(network.vectors(graph.node_count)[rows["Film"]], expected)
    assert list(network.figures()["metapaths"].values()) == pytest.approx(beta.tolist(), abs=1e-6)


def test_a_metapath_is_exact_for_few_paths_and_sampled_through_a_hub():
    graph = films(600)
    for text, most in (("Film-Director-Film", 64), ("Film-Country-Film", 10)):
        metapath = parse_metapath(graph, text)
        found, exact = (
            metapath_neighbours(graph, metapath, most).toarray(),
            metapath_matrix(graph, metapath).toarray(),
        )
        exact = (exact + np.diag(graph.has_label("Film"))) > 0
        assert (found <= exact).all() and found.sum(axis=1).max() <= most + 1
        assert (found == exact).all() if "Director" in text else found.sum() > 600 * 9


@pytest.mark.parametrize("name", ["hmsg", "han"])
def test_proposed_metapaths_learn_the_genre_and_favour_the_director(name, tmp_path):
    model = kgx.train(name, films(), target="genre", save=tmp_path / "model", **QUICK)
    weights = model.summary["metapaths"]
    assert share_right(model.predictions, UNKNOWN) > 0.9 and len(model.table) == 120
    assert "director" in max(weights, key=weights.get) and sum(weights.values()) == pytest.approx(1)
    assert len(weights) == (6 if name == "hmsg" else 3)
    assert kgx.load_model(tmp_path / "model").apply(films()).to_dict() == model.predictions.to_dict()


def test_a_graph_without_labels_gets_metapaths_of_types():
    graph = Graph.from_triples(films().triples())
    graph = described(graph, genre={f"f{number}": topic_of(f"f{number}") for number in range(90)})
    assert share_right(kgx.train("hmsg", graph, target="genre", **QUICK).predictions, UNKNOWN) > 0.9


def test_without_a_target_it_clusters_and_predicts_links():
    triples = [
        (f"f{film}", "actor", f"a{actor}")
        for film in range(45)
        for actor in range(30)
        if film % 3 == actor % 3 and (film * actor) % 7
    ]
    graph = Graph.from_triples(triples)
    graph = described(graph, labels={key: ["Film" if key[0] == "f" else "Actor"] for key in graph.keys})
    groups = kgx.train("hmsg", graph, clusters=3, target_label="Film", **QUICK).predictions.to_dict()
    assert len({(topic_of(key), group) for key, group in groups.items() if group is not None}) == 3
    model = kgx.train("hmsg", graph, **QUICK)
    assert model.metrics["roc_auc"] > 0.85
    assert {topic_of(key) for key in model.predict(head="f1", relation="actor", k=5).table["tail"]} == {"law"}


@pytest.mark.parametrize(
    ("name", "metapath", "message"),
    [
        ("hmsg", "Film-Studio-Film", "Unknown label 'Studio'"),
        ("hmsg", "Film-Actor-Director", r"No selected relationship matches \(Actor\)--\(Director\)"),
        ("hmsg", "Actor-Film-Actor", "No node with a target can start"),
        ("han", "Film-Actor", "end where they start"),
    ],
)
def test_a_metapath_that_cannot_serve_is_named(name, metapath, message):
    with pytest.raises(KgxError, match=message):
        kgx.train(name, films(), target="genre", metapaths=[metapath])
