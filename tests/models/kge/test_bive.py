import numpy as np
import polars as pl
import pytest
import torch

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models.kge.bive.augmentation import implied_triples
from kgx.models.kge.bive.levels import Levels
from kgx.models.kge.bive.links import COLUMNS, read_links
from kgx.models.kge.triples import Size, triples_of
from tests.models.kge.graphs import random_embedding, random_triples

# Each person was born in one city and studied in three, so only the link tells which came first.
CITIES = np.random.default_rng(0).permuted(np.tile(np.arange(12), (200, 1)), axis=1)[:, :3].tolist()
BORN = [(f"person{i}", "born", f"town{cities[0]}") for i, cities in enumerate(CITIES)]
STUDIED = [(f"person{i}", "studied", f"city{city}") for i, cities in enumerate(CITIES) for city in cities]
LINKS = pl.DataFrame(
    [(*a, "before", *b) for a, b in zip(BORN, STUDIED[::3], strict=True)], COLUMNS, orient="row"
)
GRAPH = Graph.from_triples(BORN + STUDIED)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bive") / "model"
    kgx.train("bive", GRAPH, links=LINKS, dim=32, epochs=16, learning_rate=0.3, holdout=0.1, save=folder)
    return kgx.load_model(folder)


def test_bive_beats_its_base_model_on_both_tasks(model):
    for task in ("triplet_mrr", "conditional_mrr"):
        assert model.metrics[task] > model.summary["base_model"][task] + 0.05


def test_a_saved_bive_predicts_triples_and_their_ends(model):
    def first(given, **question):
        condition = dict(zip(("given_head", "given_relation", "given_tail"), given, strict=True))
        return model.predict(**condition, **question).table.select("head", "relation", "tail", "known").row(0)

    assert first(BORN[1], link="before") == (*STUDIED[3], True)
    assert first(STUDIED[3], link="^before") == (*BORN[1], True)
    assert first(BORN[1], link="before", head="person1", relation="studied") == (*STUDIED[3], True)
    assert first(BORN[1], link="before", tail=STUDIED[3][2], relation="studied") == (*STUDIED[3], True)
    with pytest.raises(KgxError, match="Did you mean before"):
        first(BORN[1], link="befor")


@pytest.mark.parametrize("name", ["complex", "rotate"])
@pytest.mark.parametrize("backward", [False, True])
def test_conditional_scores_equal_those_of_the_completed_triples(name, backward):
    base, given = random_embedding(name), random_triples(1)
    projection = torch.randn(16 + base.relations.shape[1], 8, generator=torch.Generator().manual_seed(1))
    completed = np.array([[x, 2, 5] if backward else [5, 2, x] for x in range(30)], np.int32)
    levels = Levels(base, projection, base.relations[:2], np.concatenate([completed, given]))
    ((_, _, scores),) = levels.conditional(given, np.array([1]), np.array([5]), np.array([2 + 3 * backward]))
    expected = levels.higher.score_answers(np.full(30, 30), np.full(30, 1), np.arange(30))
    assert (scores[0] - scores[0, 0]).numpy() == pytest.approx(expected - expected[0], abs=1e-2)


def test_walks_over_a_link_imply_the_missing_triple():
    steps = [((f"a{i}", "r", f"b{i}"), (f"c{i}", "s", f"d{i}")) for i in range(20)]
    graph = Graph.from_triples(
        [*(t for pair in steps for t in pair), *((f"a{i}", "goal", f"d{i}") for i in range(19))]
    )
    table = pl.DataFrame([(*first, "then", *second) for first, second in steps], COLUMNS, orient="row")
    triples = triples_of(graph)
    links = read_links(graph, table).among(triples, 0, 0)
    implied = implied_triples(triples, links, Size.of(graph), 0.7, np.random.default_rng(0))
    head, tail = graph.node_rows(["a19", "d19"])
    assert implied.tolist() == [[head, graph.type_index("goal"), tail]]


def test_links_come_with_an_rdf_file_or_from_a_table(tmp_path):
    (rdf := tmp_path / "graph.ttl").write_text(
        "@prefix : <http://ex.org/> . :a :p :b . :b :q :c . << :a :p :b >> :implies << :b :q :c >> ."
    )
    (table := tmp_path / "links.tsv").write_text(
        "{0}a\tp\t{0}b\timplies\t{0}b\tq\t{0}c\n".format("http://ex.org/")
    )
    for links in (None, rdf, table):
        model = kgx.train("bive", kgx.read_graph(rdf), links=links, dim=4, epochs=1)
        assert (model.link_names, model.summary["links"]["train"]) == (("implies",), 1)


def test_the_authors_layout_is_read_with_its_split(shared_data):
    graph = kgx.read_graph(shared_data / "bive-dbhe" / "base")
    links = read_links(graph, shared_data / "bive-dbhe" / "meta").among(triples_of(graph), 0.05, 0)
    assert links.split.counts() == {"train": 5375, "valid": 671, "test": 671}
    assert len(links.triples) == graph.relationship_count


def test_links_come_from_the_database(db, tmp_path):
    (rdf := tmp_path / "graph.ttl").write_text(
        "@prefix : <http://ex.org/> . :a :p :b . :b :q :c . << :a :p :b >> :implies << :b :q :c >> ."
    )
    db.load(rdf)
    assert kgx.train("bive", db.graph(), dim=4, epochs=1).link_names == ("implies",)


def test_a_graph_without_links_is_refused():
    with pytest.raises(KgxError, match="no triples about"):
        kgx.train("bive", GRAPH)
