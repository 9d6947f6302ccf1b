import gzip
import tarfile

import networkx as nx
import numpy as np
import pytest

from kgx.core.graph import Graph


def _random_multigraph(seed, *, directed, weighted, nodes=30, relationships=70):
    """The same graph for kgx and NetworkX, with loops, parallel relationships, dead ends and isolated nodes."""
    random = np.random.default_rng(seed)
    keys = [f"n{node:03}" for node in range(nodes)]
    ends = random.integers(nodes - 2, size=(relationships, 2)).tolist()
    ends += [ends[0], ends[1][::-1], [3, 3]]
    rows = [(keys[a], keys[b], float(random.integers(1, 5)))[: 2 + weighted] for a, b in ends]
    oracle = nx.MultiDiGraph() if directed else nx.MultiGraph()
    oracle.add_nodes_from(keys)
    (oracle.add_weighted_edges_from if weighted else oracle.add_edges_from)(rows)
    return Graph.from_pairs(rows, keys=keys, directed=directed), oracle


@pytest.fixture
def random_multigraph():
    return _random_multigraph


@pytest.fixture(
    params=[(directed, weighted) for directed in (True, False) for weighted in (False, True)],
    ids=["directed", "directed-weighted", "undirected", "undirected-weighted"],
)
def twins(request):
    directed, weighted = request.param
    return _random_multigraph(directed + 2 * weighted, directed=directed, weighted=weighted)


@pytest.fixture(params=[25, 45, 120], ids=["sparse", "middling", "dense"])
def simple_twins(request):
    """A directed multigraph, and for NetworkX the simple graph beneath it."""
    graph, oracle = _random_multigraph(
        request.param, directed=True, weighted=False, relationships=request.param
    )
    oracle = nx.Graph(oracle)
    oracle.remove_edges_from(list(nx.selfloop_edges(oracle)))
    return graph, oracle


@pytest.fixture
def planted():
    """Four clear groups of 30 nodes: the graph, and the groups as sets of keys."""
    oracle = nx.relabel_nodes(nx.planted_partition_graph(4, 30, 0.4, 0.01, seed=1), str)
    groups = {frozenset(str(node) for node in range(first, first + 30)) for first in range(0, 120, 30)}
    return Graph.from_pairs(oracle.edges), groups


@pytest.fixture
def groups_of():
    def sets(result):
        groups = {}
        for key, found in result.to_dict().items():
            for group in found if isinstance(found, list) else [] if found is None else [found]:
                groups.setdefault(group, set()).add(key)
        return {frozenset(group) for group in groups.values()}

    return sets


@pytest.fixture
def graphalytics(shared_data):
    """Reads a file of the LDBC Graphalytics validation set as rows of words."""
    with tarfile.open(shared_data / "graphalytics" / "validation-graphs.tar.gz") as archive:
        yield lambda name: [
            line.split() for line in archive.extractfile(name).read().decode().splitlines() if line
        ]


@pytest.fixture
def football(shared_data):
    with gzip.open(shared_data / "small-communities" / "football.gml.gz", "rt") as text:
        return nx.relabel_nodes(nx.parse_gml(text, label="id"), str)
