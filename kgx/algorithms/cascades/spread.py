"""How far a cascade from each node travels."""

import numpy as np

from kgx.algorithms.cascades.arcs import Links, links_of
from kgx.algorithms.cascades.reverse import Sampler
from kgx.algorithms.views import Floats
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Probability, Seed
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

# By default the samples hold this many nodes in all, within these limits per node.
MEMBERS = 60_000_000
FEWEST_PER_NODE, MOST_PER_NODE = 100, 20_000


@algorithm
def spread(
    graph: Graph,
    *,
    probability: Probability | str | None = None,
    samples: Count | None = None,
    seed: Seed = DEFAULT_SEED,
) -> NodeValues:
    """Score each node by the mean size of an independent cascade that starts there.

    Reverse-reachable samples estimate it for all nodes at once. The node itself counts, so the least score is
    1. Follows direction. `relative_error` is the median standard error as a share of the score.

    Args:
        probability: The chance that a try succeeds: a number, or the relationship property that holds it. By
            default 1 / in-degree of the target, or with weights the relationship's share of the weight into
            it.
        samples: How many samples to draw. Four times as many halve the error. By default the average node is
            in 20,000 of them on a small graph, and in at least 100 on any.

    >>> spread(Graph.from_pairs([("a", "b"), ("b", "c")])).to_dict()
    {'a': 3.0, 'b': 2.0, 'c': 1.0}
    """
    node_count, links = graph.node_count, links_of(graph, probability)
    if not node_count:
        return NodeValues(graph, np.empty(0))
    sampler = Sampler(links, "independent-cascade", seed)
    if samples is None:
        rounds = np.clip(MEMBERS / node_count, FEWEST_PER_NODE, MOST_PER_NODE) / sampler.mean_size
        # Whole rounds make every node the root equally often.
        samples = round(rounds) * node_count if rounds >= 1 else int(np.ceil(rounds * node_count))

    counts = np.zeros(node_count, np.int64)
    with task("Sampling cascades", samples) as bar:
        for sizes, members in sampler.draw(0, samples):
            counts += np.bincount(members, minlength=node_count)
            # That a node reaches itself is known, so roots are left out of the estimate.
            counts -= np.bincount(members[sizes.cumsum() - sizes], minlength=node_count)
            bar.advance(len(sizes))
    scores = 1 + counts * node_count / samples
    errors = np.sqrt(counts) * node_count / samples
    _derive_leaves(links, scores, errors)
    summary = {"samples": samples, "relative_error": float(np.median(errors / scores))}
    return NodeValues(graph, scores, summary=summary)


def _derive_leaves(links: Links, scores: Floats, errors: Floats) -> None:
    """Replace the estimate for each node with one neighbour by what follows from that neighbour's.

    Leaves are in few samples, and they are most of a knowledge graph.
    """
    size, sources, targets, chances = links
    neighbour, outward, inward = np.full(size, -1), np.zeros(size), np.zeros(size)
    neighbour[sources], outward[sources], inward[targets] = targets, chances, chances
    from_others = np.bincount(targets, sources != neighbour[targets], size)
    single = (np.bincount(sources, minlength=size) == 1) & (np.bincount(targets, minlength=size) <= 1)
    leaves = np.flatnonzero(single & (from_others == 0) & (neighbour != np.arange(size)))
    beyond = np.maximum(scores[neighbour[leaves]] - inward[leaves], 1)
    scores[leaves], errors[leaves] = 1 + outward[leaves] * beyond, outward[leaves] * errors[neighbour[leaves]]
