from math import log2

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import normalized_mutual_info_score

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.properties import Properties


def table_of(*groups):
    return pl.DataFrame(
        [(key, number) for number, group in enumerate(groups) for key in group],
        ["key", "group"],
        orient="row",
    )


def test_scores_agree_with_networkx_and_scikit_learn(random_multigraph):
    graph, oracle = random_multigraph(0, directed=False, weighted=True)
    found, known = np.arange(30) % 3, np.arange(30) % 6 // 4 + np.arange(30) // 20
    groups = [set(graph.keys.filter(found == number)) for number in range(3)]
    result = kgx.community_quality(
        graph, communities=table_of(*groups), known=pl.DataFrame({"key": graph.keys, "group": known})
    )
    cuts = [nx.cut_size(oracle, group, weight="weight") for group in groups]
    volumes = [nx.volume(oracle, group, weight="weight") for group in groups]
    assert result.modularity == pytest.approx(nx.community.modularity(oracle, groups))
    assert (result.cut, result.ratio_cut) == pytest.approx((sum(cuts) / 2, sum(cuts) / 10))
    assert result.normalised_cut == pytest.approx(np.divide(cuts, volumes).sum())
    conductances = [nx.conductance(oracle, group, weight="weight") for group in groups]
    assert result.table["conductance"].to_list() == pytest.approx(conductances)
    assert result.nmi == pytest.approx(normalized_mutual_info_score(known, found))


def test_overlapping_groups_are_scored_as_by_hand():
    graph = Graph.from_pairs(["ab", "bc", "ca", "cd", "de", "ec"])
    result = kgx.community_quality(graph, communities=table_of("abc", "cde"), known=table_of("ab", "cde"))
    assert (result.precision, result.recall, result.f1) == pytest.approx((5 / 6, 1, 0.9))
    # Each triangle has the inner weight 1 + 1/2 + 1/2 of 6, and half of all degrees.
    assert result.modularity == pytest.approx(2 * (2 / 6 - 1 / 4))
    entropy, joint = (-sum(p * log2(p) for p in shares) for shares in ([0.4, 0.6], [0.4, 0.2, 0.4]))
    assert result.nmi == pytest.approx((3 * entropy - joint) / (2 * entropy))
    same = kgx.community_quality(graph, communities=table_of("abc", "cde"), known=table_of("cde", "abc"))
    assert (same.nmi, same.f1) == pytest.approx((1, 1))


@pytest.fixture
def people():
    nodes = pl.DataFrame(
        {"key": ["01", "02", "03", "04"], "labels": [["A", "Resource"]] * 2 + [["B", "Resource"]] * 2}
    )
    properties = Properties.from_table(
        pl.DataFrame({"community": [5, 5, 6, 6], "team": ["red", "red", "blue", None]})
    )
    return Graph.build(nodes, np.array([0, 2]), np.array([1, 3]), node_properties=properties)


def test_known_groups_come_from_a_property_labels_or_a_file(people, tmp_path):
    (tmp_path / "teams.csv").write_text("id;team\n01;x\n02;x\n03;y\n04;y\n")
    for known, compared in (("Team", 3), ("labels", 4), (tmp_path / "teams.csv", 4)):
        result = kgx.community_quality(people, known=known)
        assert (result.compared, result.nmi, result.f1) == pytest.approx((compared, 1, 1))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_saved_overlapping_communities_are_read_back(suffix, tmp_path):
    graph = Graph.from_pairs(["ab", "bc", "ca", "cd", "de", "ec", "ef"])
    cliques, path = kgx.cliques(graph), tmp_path / f"cliques{suffix}"
    kgx.save(cliques, path)
    assert kgx.community_quality(graph, communities=str(path), known=cliques).f1 == 1


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ("taem", "Did you mean team"),
        ("no.csv", "Unknown file"),
        (table_of("xy"), "No selected node has a group"),
    ],
)
def test_groups_that_cannot_be_found_are_explained(people, known, message):
    with pytest.raises(KgxError, match=message):
        kgx.community_quality(people, known=known)
