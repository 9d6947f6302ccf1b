"""What holds for every registered algorithm, on every graph."""

import json
import random
import subprocess
import sys
import zlib
from dataclasses import replace

import igraph
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kgx
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import options_of
from kgx.core.properties import Properties
from kgx.core.registry import ALGORITHMS
from kgx.core.results import Result

pytestmark = pytest.mark.filterwarnings("error")

NEED_SEEDS = {
    "coordination-game", "ego-network", "independent-cascade", "linear-threshold", "personalised-pagerank",
    "shortest-paths", "sir", "sis",
}  # fmt: skip
TRIANGLES = ["ab", "bc", "ca", "xy", "yz", "zx"]
AWKWARD = {
    "one node": Graph.from_pairs([], keys="a"),
    "no relationships": Graph.from_pairs([], keys="abc"),
    "one loop": Graph.from_pairs(["aa"]),
    "one relationship": Graph.from_pairs(["ab"]),
    "disconnected": Graph.from_pairs(TRIANGLES, keys="m"),
    "loops": Graph.from_pairs(["aa", "ab", "bb", "bc", "dd"]),
    "parallel": Graph.from_pairs(["ab", "ab", "ba", "bc", "bc", "cd"]),
    "undirected": Graph.from_pairs([*TRIANGLES, "cx", "xc", "aa"], directed=False),
    "weighted": Graph.from_pairs(
        [("a", "b", 0.5), ("a", "b", 2), ("b", "c", 1e-6), ("c", "a", 1e6), ("c", "c", 1)]
    ),
    "star": Graph.from_pairs([("a", f"leaf{i}") for i in range(200)]),
    "chain": Graph.from_pairs([("a", 0), *((i, i + 1) for i in range(200))]),
}
# On these an algorithm may instead say what is wrong.
UNFIT = {
    "empty": Graph.from_pairs([]),
    "some weights 0": Graph.from_pairs([("a", "b", 0), ("b", "c", 1), ("c", "d", 0), ("b", "e", 2)]),
    "all weights 0": Graph.from_pairs([("a", "b", 0), ("b", "c", 0)]),
}


def run(name, graph, **options):
    """Run on a copy that has the properties which algorithms read by default, each derived from the key."""
    codes = np.array([zlib.crc32(key.encode()) for key in graph.keys], np.int64)
    vectors = np.stack([codes % 101, codes % 103, codes % 107], axis=1).astype(np.float32)
    table = pl.DataFrame({"embedding": vectors, "community": codes % 2})
    graph = replace(graph, node_properties=Properties.from_table(table))
    return ALGORITHMS[name](graph, **({"seeds": ["a"]} if name in NEED_SEEDS else {}), **options)


def check(result):
    assert isinstance(result, Result)
    json.dumps(result.summary, allow_nan=False)
    for column in result.table.select(pl.selectors.float()):
        assert column.drop_nulls().is_finite().all(), column.name
    for chart in result.charts:
        assert {chart.x, chart.y} <= set(chart.table.columns)


def tangle(order=0):
    numbers = np.random.default_rng(0)
    ends = zip(numbers.integers(90, size=220), numbers.zipf(1.4, 220) % 90, strict=True)
    triples = [("a", "r", 1), *((a, "rs"[a % 2], b) for a, b in ends)]
    random.Random(order).shuffle(triples)
    return Graph.from_triples([tuple(map(str, triple)) for triple in triples])


@pytest.mark.parametrize("name", ALGORITHMS)
def test_awkward_graphs_give_a_result_without_nan(name, subtests):
    for shape, graph in AWKWARD.items():
        with subtests.test(shape):
            check(run(name, graph))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_unfit_graphs_give_a_result_or_a_message(name, subtests):
    for shape, graph in UNFIT.items():
        with subtests.test(shape):
            try:
                check(run(name, graph))
            except KgxError as error:
                assert any(cause in str(error) for cause in ("Unknown seed", "No selected node", " 0."))


@pytest.mark.parametrize("name", ALGORITHMS)
def test_neither_input_order_nor_threads_change_a_result_and_global_randomness_is_left_alone(
    name, monkeypatch
):
    first_graph, second_graph = tangle(1), tangle(2)
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    monkeypatch.setenv("KGX_THREADS", "1")
    first = run(name, first_graph)
    monkeypatch.setenv("KGX_THREADS", "3")
    second = run(name, second_graph)
    assert_frame_equal(first.table, second.table, check_exact=True)
    assert first.summary == second.summary
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2])


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if "start" in options_of(ALGORITHMS[name])])
def test_earlier_communities_may_be_given_on_any_graph(name):
    for graph in (*AWKWARD.values(), tangle()):
        check(run(name, graph, start="community"))


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if "k" in options_of(ALGORITHMS[name])])
def test_a_k_above_the_node_count_is_named(name):
    with pytest.raises(UsageError, match=r"k must be at most .*got 99"):
        run(name, AWKWARD["disconnected"], k=99)


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if "seeds" in options_of(ALGORITHMS[name])])
def test_an_unknown_seed_is_named(name):
    graph = replace(
        AWKWARD["parallel"], node_properties=Properties.from_table(pl.DataFrame({"embedding": range(4)}))
    )
    with pytest.raises(KgxError, match="seed 'nobody'"):
        ALGORITHMS[name](graph, seeds=["a", "nobody"])


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_option_has_help(name):
    assert [each.name for each in options_of(ALGORITHMS[name]).values() if not each.help] == ["graph"]


def test_igraph_draws_from_the_global_generator_again_after_a_seeded_call():
    def draw():
        random.seed(5)
        return igraph.Graph.Erdos_Renyi(20, 0.3).get_edgelist()

    before = draw()
    kgx.label_propagation(tangle(), resolution=0)
    assert draw() == before


def test_pagerank_imports_no_heavy_library():
    code = "import sys, kgx; kgx.pagerank(kgx.Graph.from_pairs(['ab'])); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "sklearn", "torch", "matplotlib"} & set(modules.split())
