"""The triples that break their relation's observed domain, range or cardinality. This only counts."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from kgx.core.graph import Graph
from kgx.curation.finding.evidence import Reason
from kgx.curation.finding.facts import Facts
from kgx.curation.finding.shapes import FEWEST_NODES, Shapes

# The share of triples that is taken to be wrong before any is looked at.
ERROR_RATE = 0.01
_SHOWN_LINKS = 4
# Two roles are played by one sort of node if this share of the rarer one's nodes has both.
_SHARED_ROLES, _FEWEST_SHARED = 0.02, 5
# A node that is linked to itself is a mistake in a relation with no more loops than this.
_RARE_LOOPS, _LOOP_SCORE = 0.02, 0.9


def breaches(graph: Graph, limit: int = 1000) -> pl.DataFrame:
    """The worst breaches: `head`, `relation`, `tail`, their names, `breach`, `score` and `reason`.

    A breach is "domain", "range", "cardinality" or "loop". Its score, from 0 to 1, falls as more triples share it.
    """
    facts = Facts.of(graph)
    shapes = Shapes(facts)
    found = find_breaches(facts, shapes).unique("row", keep="first", maintain_order=True).head(limit)
    reasons = [
        breach_reason(facts, shapes, *each).text for each in found.select("row", "side", "breach").rows()
    ]
    return facts.table(facts.triples[found["row"].to_numpy()]).with_columns(
        found["breach"], found["score"], reason=pl.Series(reasons, dtype=pl.String)
    )


def find_breaches(facts: Facts, shapes: Shapes) -> pl.DataFrame:
    """The `row` of a triple, its `side` (0 for the head), `breach` and `score`, for each breach, worst first."""
    relations = facts.triples[:, 1]
    is_link = relations != facts.class_relation
    is_loop = facts.triples[:, 0] == facts.triples[:, 2]
    is_loop &= (np.bincount(relations, is_loop) <= _RARE_LOOPS * np.bincount(relations))[relations]
    parts = [_found(is_loop, np.full(len(relations), _LOOP_SCORE), 0, "loop")]
    step_sorts, node_sorts = _sorts(facts)
    for side in (0, 1):
        nodes, steps = facts.triples[:, 2 * side], 2 * relations + side
        kind_sizes, role_sizes = shapes.kind_sizes[shapes.kinds[nodes]], shapes.role_sizes[steps]
        # An error puts any node in a triple, so it explains this many of a kind in a role.
        strays = ERROR_RATE * role_sizes * kind_sizes / facts.graph.node_count
        explained = strays / (strays + shapes.peers(nodes, steps))
        foreign = shapes.is_foreign(nodes, steps) & (np.minimum(kind_sizes, role_sizes) >= FEWEST_NODES)
        foreign &= node_sorts[nodes] != step_sorts[steps]
        parts.append(_found(foreign, explained, side, "range" if side else "domain"))

        counts, fixed = facts.answer_counts(nodes, steps), shapes.fixed_counts[steps]
        crowded = is_link & (fixed > 0) & (counts > fixed)
        excess = np.bincount(steps[crowded], 1 - (fixed / counts)[crowded], facts.step_count)[steps]
        slips = ERROR_RATE * role_sizes
        # Only the answers beyond the fixed number need be wrong.
        share = (1 - fixed / counts) * slips / (slips + excess)
        parts.append(_found(crowded, share, side, "cardinality"))
    return pl.concat(parts).sort("score", "row", descending=[True, False], maintain_order=True)


def _found(marks: NDArray[np.bool_], scores: NDArray[np.float64], side: int, breach: str) -> pl.DataFrame:
    found = pl.DataFrame({"row": np.flatnonzero(marks), "score": scores[marks]})
    return found.with_columns(side=side, breach=pl.lit(breach))


def _sorts(facts: Facts) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """A number for the sort of node that takes each step, and for each node; -1 for one that has a class.

    Without labels, a kind is a role, and that is too narrow: a producer may well star. Roles that often meet in
    one node make a sort, such as people.
    """
    steps, nodes, _, counts = facts.roles
    is_link = steps // 2 != facts.class_relation
    takes = csr_array((is_link.astype(np.int32), (steps, nodes)), shape=(facts.step_count, facts.node_count))
    both, sizes = (takes @ takes.T).tocoo(), np.diff(facts.role_starts)
    both.data = both.data >= np.maximum(
        _FEWEST_SHARED, _SHARED_ROLES * np.minimum(sizes[both.row], sizes[both.col])
    )
    both.eliminate_zeros()
    step_sorts = connected_components(both, directed=False)[1]
    roles = pl.DataFrame({"node": nodes, "sort": step_sorts[steps], "count": counts}).filter(is_link)
    commonest = (
        roles.group_by("node", "sort").agg(pl.sum("count")).sort("count", "sort").unique("node", keep="last")
    )
    node_sorts = np.full(facts.node_count, -1, np.int32)
    node_sorts[commonest["node"].to_numpy()] = commonest["sort"].to_numpy()
    node_sorts[nodes[~is_link]] = -1
    return step_sorts, node_sorts


def breach_reason(facts: Facts, shapes: Shapes, row: int, side: int, breach: str) -> Reason:
    node, step = int(facts.triples[row, 2 * side]), 2 * int(facts.triples[row, 1]) + side
    name, takers = facts.names[node], shapes.role_sizes[step]
    links_of_role = f"{'incoming ' * side}{facts.relations[step // 2]} links"
    if breach == "loop":
        links = facts.triples[facts.triples[:, 1] == step // 2]
        others = np.count_nonzero(links[:, 0] != links[:, 2])
        return Reason(
            f"{name} is linked to itself. {others:,} of {len(links):,} such triples join two nodes."
        )
    if breach == "cardinality":
        answers, fixed = facts.answers(node, step), shapes.fixed_counts[step]
        within = (facts.role_counts(step) <= fixed).sum()
        text = (
            f"{name} has {len(answers):,} {links_of_role}. "
            f"Of the {takers:,} nodes with any, {within:,} have no more than {fixed}."
        )
        return Reason(text, [(node, step, int(answer)) for answer in answers[:_SHOWN_LINKS]])
    peers = shapes.peers(np.array([node]), np.array([step]))[0]
    usual, count = shapes.commonest_kind(step)
    text = (
        f"{name} is of the kind “{shapes.kind_names[shapes.kinds[node]]}”. "
        f"Of the {takers:,} nodes with {links_of_role}, only {peers:,} "
        f"{'is' if peers == 1 else 'are'} of that kind, and {count:,} are “{usual}”."
    )
    start, stop = facts.links.starts[node : node + 2]
    others = start + np.flatnonzero(facts.links.steps[start:stop] != step)[:_SHOWN_LINKS]
    return Reason(
        text, [(node, int(facts.links.steps[link]), int(facts.links.ends[link])) for link in others]
    )
