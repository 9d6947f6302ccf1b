"""How good communities are, by themselves and against known groups."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kgx.algorithms.groups import GroupSource, node_groups
from kgx.algorithms.views import Floats, figure, ratio
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.registry import algorithm
from kgx.core.results import Summary

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@algorithm
def community_quality(
    graph: Graph, *, communities: GroupSource = "community", known: GroupSource | None = None
) -> Summary:
    """Score communities by modularity, cuts and conductance, and against known groups by NMI and F1.

    The table has a row per community. Ignores direction; parallel weights add up, and a loop counts twice in
    a degree. Where communities overlap, modularity shares each node equally among its own (Shen et al.,
    2009), and NMI is that of McDaid et al. (2011). Only nodes with a known group count in the comparison.

    Args:
        communities: A node property, the word "labels", or a table of key and group; in Python also a result.
        known: The known groups, given in the same way.

    >>> groups = pl.DataFrame({"key": list("abxy"), "group": [1, 1, 2, 2]})
    >>> community_quality(Graph.from_pairs(["ab", "xy"]), communities=groups).modularity
    0.5
    """
    names, members = _membership_matrix(graph, communities)
    adjacency = graph.undirected.adjacency
    degrees = adjacency.sum(axis=1)
    total, sizes, volumes = degrees.sum(), members.sum(axis=0), degrees @ members
    inner = _inner_weights(adjacency, members)
    cuts = np.maximum(volumes - inner, 0)
    conductances = ratio(cuts, np.minimum(volumes, total - volumes))

    shared, shared_inner = members, inner
    if np.diff(members.indptr).max() > 1:
        shared = members.multiply(ratio(1, members.sum(axis=1), 0)[:, None]).tocsr()
        shared_inner = _inner_weights(adjacency, shared)
    expected = ratio(np.square(degrees @ shared).sum(), total)
    defined = conductances[~np.isnan(conductances)]
    summary: dict[str, Any] = {
        "communities": len(names),
        "modularity": figure(ratio(shared_inner.sum() - expected, total)),
        "cut": float(cuts.sum() / 2),
        "ratio_cut": float((cuts / sizes).sum()),
        "normalised_cut": float(ratio(cuts, volumes, 0).sum()),
        "mean_conductance": float(defined.mean()) if len(defined) else None,
    }
    table = pl.DataFrame(
        {
            "community": names,
            "size": sizes.astype(np.int64),
            "inside": inner / 2,
            "cut": cuts,
            "conductance": conductances,
        }
    )
    if known is not None:
        figures, matches = _against(members, *_membership_matrix(graph, known))
        summary, table = summary | figures, table.hstack(matches)
    return Summary(summary, table.fill_nan(None).sort("size", descending=True, maintain_order=True))


def _membership_matrix(graph: Graph, source: GroupSource) -> tuple[pl.Series, "csr_array"]:
    """The groups' names, and a matrix of nodes by groups."""
    from scipy.sparse import csr_array

    found = node_groups(graph, source)
    names = found["group"].unique().sort()
    places = found["node"].to_numpy(), found["group"].rank("dense").to_numpy() - 1
    return names, csr_array((np.ones(len(found)), places), shape=(graph.node_count, len(names)))


def _inner_weights(adjacency: "csr_array", members: "csr_array") -> Floats:
    inner: Floats = ((adjacency @ members) * members).sum(axis=0)
    return inner


def _against(found: "csr_array", names: pl.Series, known: "csr_array") -> tuple[dict[str, Any], pl.DataFrame]:
    """Figures of agreement, and each community's best match among the known groups."""
    judged = np.flatnonzero(np.diff(known.indptr))
    found, known = found[judged], known[judged]
    shared = (found.T @ known).tocoo()
    if not shared.nnz:
        raise KgxError("No node has both a community and a known group. Check that both are of these nodes.")
    found_sizes, known_sizes = found.sum(axis=0), known.sum(axis=0)
    sizes = found_sizes[shared.row], known_sizes[shared.col]
    pairs = pl.DataFrame(
        {
            "found": shared.row.astype(np.int64),
            "known": shared.col,
            "precision": shared.data / sizes[0],
            "recall": shared.data / sizes[1],
            "f1": 2 * shared.data / (sizes[0] + sizes[1]),
        }
    ).sort("f1", "found", "known", descending=[True, False, False])
    by_found, by_known = (
        pairs.unique(side, keep="first", maintain_order=True) for side in ("found", "known")
    )
    # Matching from both sides punishes both too many communities and too few.
    figures: dict[str, Any] = {
        name: float(
            by_found[name].to_numpy().sum() / np.count_nonzero(found_sizes)
            + by_known[name].to_numpy().sum() / len(names)
        )
        / 2
        for name in ("precision", "recall", "f1")
    }
    overlapping = max(np.diff(found.indptr).max(), np.diff(known.indptr).max()) > 1
    nmi = _overlapping_nmi if overlapping else _nmi
    figures = {"compared": len(judged), "nmi": nmi(shared, found_sizes, known_sizes, len(judged))} | figures
    everyone = pl.DataFrame({"found": np.arange(len(found_sizes))})
    matches = everyone.join(by_found, on="found", how="left", maintain_order="left")
    return figures, matches.select(
        names.gather(matches["known"]).alias("best_match"), "precision", "recall", "f1"
    )


def _information(counts: Any, total: int) -> Floats:
    """-p log p."""
    shares = np.asarray(counts) / total
    terms: Floats = -shares * np.log(np.where(shares > 0, shares, 1))
    return terms


def _nmi(shared: Any, found_sizes: Floats, known_sizes: Floats, total: int) -> float:
    """Mutual information over the mean of the two entropies. A node in no community is one by itself."""
    alone = (total - found_sizes.sum()) * _information(1, total)
    entropies = _information(found_sizes, total).sum() + alone + _information(known_sizes, total).sum()
    joint = _information(shared.data, total).sum() + alone
    return float(np.clip(ratio(2 * (entropies - joint), entropies, 1), 0, 1))


def _overlapping_nmi(shared: Any, found_sizes: Floats, known_sizes: Floats, total: int) -> float:
    """Each group is a yes-or-no variable, explained by the best of the other side's groups that it meets."""
    found, known, both = found_sizes[shared.row], known_sizes[shared.col], shared.data
    agreeing = _information(both, total) + _information(total - found - known + both, total)
    differing = _information(found - both, total) + _information(known - both, total)
    # A group that is nearly another's complement would explain it too, and is not counted.
    joint = np.where(agreeing >= differing, agreeing + differing, np.inf)
    entropies = [
        _information(each, total) + _information(total - each, total) for each in (found_sizes, known_sizes)
    ]
    mutual = 0.0
    for side, (own, other) in enumerate([(shared.row, shared.col), (shared.col, shared.row)]):
        unexplained = entropies[side].copy()
        np.minimum.at(unexplained, own, joint - entropies[1 - side][other])
        mutual += (entropies[side] - unexplained).sum() / 2
    return float(np.clip(ratio(mutual, max(each.sum() for each in entropies), 1), 0, 1))
