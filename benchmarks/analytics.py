"""Graph algorithms beside igraph and NetworKit, on Slashdot as a simple undirected graph.

Each side has its graph already built. kgx's time includes making its result.
"""

import warnings

import numpy as np
import polars as pl

import kgx
from benchmarks.graphs import read_pairs
from benchmarks.harness import DATA, Comparison, benchmark, timed
from kgx.algorithms.views import sampled_rows, seeded_igraph
from kgx.core.options import options_of
from kgx.core.parallel import thread_count

SOURCES = 200
WITHIN_A_TENTH = 0.9


def _networkit_graph(graph):
    import networkit

    networkit.setNumberOfThreads(thread_count())
    networkit.setSeed(1, False)
    network = networkit.Graph(graph.node_count)
    network.addEdges((graph.sources.astype(np.uint64), graph.targets.astype(np.uint64)))
    return network


def _scores(result):
    return result.values.to_series().fill_null(0).to_numpy()


def _gap(ours, theirs):
    theirs = np.nan_to_num(np.array(theirs, float))
    return f"largest difference {np.abs(ours - theirs).max() / np.abs(theirs).max():.0e} of the top score"


@benchmark
def kernels():
    from networkit import centrality, community

    graph = read_pairs("slashdot", simple=True)
    network, kit = graph.igraph, _networkit_graph(graph)

    ours, result = timed(lambda: kgx.louvain(graph), repeat=5, warm=True)
    for peer, find in {
        "igraph": lambda: network.community_multilevel().membership,
        "NetworKit PLM": lambda: community.PLM(kit).run().getPartition().getVector(),
    }.items():
        theirs, groups = timed(find, repeat=3)
        quality = f"modularity {result.summary['modularity']:.3f} against {network.modularity(groups):.3f}"
        yield Comparison("Louvain", peer, ours, theirs, 2, quality)

    ours, result = timed(lambda: kgx.betweenness(graph, samples=SOURCES, seed=1), repeat=3, warm=True)
    sources = sampled_rows(graph.node_count, SOURCES, 1).tolist()
    theirs, scores = timed(lambda: network.betweenness(sources=sources))
    job = f"Betweenness from {SOURCES} nodes"
    yield Comparison(
        job, "igraph", ours, theirs, 8, _gap(_scores(result) * SOURCES / graph.node_count, scores)
    )
    theirs, _ = timed(lambda: centrality.EstimateBetweenness(kit, SOURCES, False, True).run())
    yield Comparison(job, "NetworKit", ours, theirs, 8, "as many sources, of its own choice")

    ours, result = timed(lambda: kgx.local_clustering(graph), repeat=5, warm=True)
    for peer, measure in {
        "igraph": network.transitivity_local_undirected,
        "NetworKit": lambda: centrality.LocalClusteringCoefficient(kit, True).run().scores(),
    }.items():
        theirs, scores = timed(measure, repeat=5)
        yield Comparison("Local clustering", peer, ours, theirs, 2, _gap(_scores(result), scores))


@benchmark
def igraph_algorithms():
    graph, small = read_pairs("slashdot", simple=True), read_pairs("ca-grqc", simple=True)
    directed, tiny = read_pairs("slashdot"), kgx.watts_strogatz(200, 6)
    network, first = graph.igraph, graph.keys[0]

    def largest(result, theirs):
        return f"largest {result.summary['largest']:,} against {max(theirs.sizes()):,}"

    def modularity(result, theirs):
        return f"modularity {theirs.graph.modularity(_scores(result)):.3f} against {theirs.modularity:.3f}"

    def gap(result, theirs):
        return _gap(_scores(result), theirs)

    def count(result, theirs):
        return f"{result.summary.get('communities', len(result.values)):,} against {len(theirs):,} found"

    races = [
        ("pagerank", directed, {}, directed.igraph.pagerank, gap),
        (
            "personalised-pagerank",
            graph,
            {"seeds": [first]},
            lambda: network.personalized_pagerank(reset_vertices=[0]),
            gap,
        ),
        ("eigenvector", graph, {}, network.eigenvector_centrality, gap),
        (
            "hits",
            directed,
            {},
            lambda: (directed.igraph.hub_score(), directed.igraph.authority_score())[1],
            gap,
        ),
        ("degree", graph, {}, network.degree, gap),
        ("harmonic", small, {}, small.igraph.harmonic_centrality, gap),
        ("relationship-betweenness", small, {}, small.igraph.edge_betweenness, gap),
        ("shortest-paths", graph, {"seeds": [first]}, lambda: network.distances(0)[0], gap),
        ("k-core", graph, {}, network.coreness, gap),
        ("weak-components", directed, {}, lambda: directed.igraph.connected_components("weak"), largest),
        ("strong-components", directed, {}, directed.igraph.connected_components, largest),
        ("bridges", graph, {}, network.bridges, count),
        ("articulation-points", graph, {}, network.articulation_points, count),
        ("cliques", graph, {}, lambda: network.maximal_cliques(min=3), count),
        ("leiden", graph, {}, lambda: network.community_leiden("modularity"), modularity),
        ("label-propagation", graph, {}, network.community_label_propagation, modularity),
        ("label-propagation", graph, {"resolution": 0}, network.community_label_propagation, modularity),
        (
            "girvan-newman",
            tiny,
            {},
            lambda: tiny.igraph.community_edge_betweenness().as_clustering(),
            modularity,
        ),
    ]
    for name, on, options, peer, quality in races:
        yield _race(name, on, options, peer, quality)


def _race(name, graph, options, peer, quality):
    def seeded_peer():
        with seeded_igraph(42), warnings.catch_warnings(action="ignore"):
            return peer()

    theirs, found = timed(seeded_peer)
    repeat = 5 if theirs < 0.3 else 1
    # igraph remembers that a graph is connected, and then answers without a search: its first call counts too.
    if repeat > 1 and name != "weak-components":
        theirs, found = timed(seeded_peer, repeat=repeat)
    ours, result = timed(lambda: kgx.ALGORITHMS[name](graph, **options), repeat=repeat, warm=True)
    job = f"{name} --resolution 0" if "resolution" in options else name
    return Comparison(job, "igraph", ours, theirs, WITHIN_A_TENTH, quality(result, found))


@benchmark
def communities():
    """With k, a method is given the number of known groups."""
    email = read_pairs("email-eu-core", simple=True)
    # In this file a node's number is its row.
    rows, departments = np.loadtxt(DATA / "email-eu-core/email-Eu-core-department-labels.txt.gz", np.int64).T
    known = pl.DataFrame({"key": email.keys.gather(rows), "department": departments})
    for name in (
        "leiden", "louvain", "label-propagation", "multilevel", "normalised-cut", "ratio-cut", "kernel-k-means",
        "kernighan-lin", "neo-k-means", "bigclam",
    ):  # fmt: skip
        function = kgx.ALGORITHMS[name]
        found = function(email, **({"k": 42} if "k" in options_of(function) else {}))
        scores = kgx.community_quality(email, communities=found, known=known).summary
        yield {
            "Algorithm": f"`{name}`",
            "Communities": str(scores["communities"]),
            "Modularity": f"{scores['modularity']:.3f}",
            "NMI": f"{scores['nmi']:.2f}",
            "F1": f"{scores['f1']:.2f}",
        }


@benchmark
def cut_off_walks():
    """What the coarsest default tolerance loses, against a tolerance a thousand times finer."""
    graph = read_pairs("slashdot")
    seeds = graph.keys.gather(sampled_rows(graph.node_count, 30, 1))
    for function in (kgx.pagerank_similarity, kgx.katz_similarity):
        fine = function(graph, seeds=seeds, k=3000, tolerance=1e-8).table
        best = fine.group_by("head").head(10)
        found = fine.join(function(graph, seeds=seeds, tolerance=1e-5).table, on=["head", "tail"], how="semi")
        shared = len(best.join(found, on=["head", "tail"])) / len(best)
        yield {
            "Top 10 by": f"`{function.__name__.replace('_', '-')}`",
            "The same pairs": f"{shared:.0%}",
            "Share of the best score": f"{found['score'].sum() / best['score'].sum():.1%}",
        }
