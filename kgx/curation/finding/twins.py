"""Finds the nodes that are probably one entity, by their names, links and properties.

Like names with shared neighbours are mostly siblings and remakes: a film does not list one actor twice. What
speaks for two nodes being one is that they play the same roles, among the same people, in different places.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from kgx.core import progress
from kgx.core.graph import Graph, positions
from kgx.curation.finding.evidence import Findings, Link, Reason, described, named, phrase
from kgx.curation.finding.facts import SAME_AS, Facts
from kgx.curation.finding.names import Likeness, Names
from kgx.curation.finding.shapes import Shapes

# The share of nodes that is taken to have a twin before any is looked at.
_TWIN_RATE = 0.01
# However rare their words, names alone give no more than these log odds: namesakes exist.
_MOST_BY_NAME, _MOST_BY_VARIANT = 2.0, 1.0
_LEAST_BY_NAME, _LEAST_SCORE = -9.0, 0.1
_WEIGHED_PER_FINDING = 20
# A neighbour with a longer list than this, such as a genre, is shared by chance.
_SHORT_LIST = 30
_SEEN_LINKS = 100
# With fewer answers than this on average, two different ones conflict.
_SINGLE_VALUED = 1.2
# Log odds that the neighbourhoods add.
_LINKED, _LISTED_TOGETHER, _COPY, _CONFLICT = -6.0, -4.0, 3.0, -2.5
_OTHER_CLASS, _OTHER_ROLES, _SAME_ROLES, _MOST_BY_COMPANY = -4.0, -2.5, 1.0, 3.0
_OTHER_VALUE, _MOST_BY_VALUE = -3.0, 4.0

Sign = tuple[float, Reason]
# A node's steps, each with where it leads.
Steps = set[tuple[int, int]]


@dataclass(frozen=True)
class Values:
    """A property, with how many nodes have each node's value."""

    values: pl.Series
    holders: pl.Series
    is_identifier: bool


def find_twins(
    graph: Graph, *, limit: int, properties: Sequence[str] = (), without: pl.DataFrame | None = None
) -> Findings:
    """The likeliest pairs that `sameAs` does not join yet, but for those in the table `without`."""
    facts = Facts.of(graph)
    with progress.task("Comparing names"):
        names = Names(graph.names)
        pairs = _undecided(graph, names.candidates(), without)
        alike = [(a, b, found) for a, b in pairs.iter_rows() if (found := names.compare(a, b))]
        prior = math.log(2 * _TWIN_RATE / max(1, graph.node_count))
        by_name = np.array([_by_name(prior, likeness) for _, _, likeness in alike])
        order = np.argsort(-by_name, kind="stable")[: max(20_000, _WEIGHED_PER_FINDING * limit)]
    with progress.task("Comparing neighbourhoods"):
        shapes, columns = Shapes(facts), list(_comparable(graph, properties))
        weighed = []
        for row in order[by_name[order] > _LEAST_BY_NAME]:
            a, b, likeness = alike[row]
            signs = [*_by_links(facts, shapes, a, b, likeness), *_by_values(columns, a, b)]
            reasons = [Reason(f"The names {likeness.how}."), *(reason for _, reason in signs)]
            weighed.append((by_name[row] + sum(weight for weight, _ in signs), a, b, reasons))
    best = sorted(weighed, key=lambda each: -each[0])[:limit]
    best = [each for each in best if each[0] > math.log(_LEAST_SCORE / (1 - _LEAST_SCORE))]
    triples = np.array([(a, 0, b) for _, a, b, _ in best], np.int32).reshape(-1, 3)
    scores = [1 / (1 + math.exp(-odds)) for odds, *_ in best]
    table = described(facts, triples, "duplicate", scores, [reasons for *_, reasons in best])
    note = (
        "A score weighs names, links and properties by fixed rules. It ranks, and is no measured probability."
    )
    return Findings(
        table.with_columns(relation=pl.lit(SAME_AS)), "names+neighbours", note, {"compared": len(pairs)}
    )


def _undecided(graph: Graph, pairs: pl.DataFrame, without: pl.DataFrame | None) -> pl.DataFrame:
    same = graph.types == (graph.type_names.index(SAME_AS) if SAME_AS in graph.type_names else -1)
    links = csr_array(
        (np.ones(same.sum()), (graph.sources[same], graph.targets[same])), shape=(graph.node_count,) * 2
    )
    entities = connected_components(links, directed=False)[1]
    pairs = pairs.filter(entities[pairs["a"].to_numpy()] != entities[pairs["b"].to_numpy()])
    if without is None:
        return pairs
    ends = [positions(without.filter(relation=SAME_AS)[end], graph.keys) for end in ("head", "tail")]
    decided = pl.DataFrame({"a": np.minimum(*ends), "b": np.maximum(*ends)})
    return pairs.cast(pl.Int32).join(decided, on=["a", "b"], how="anti", maintain_order="left")


def _by_name(prior: float, likeness: Likeness) -> float:
    odds, most = prior + likeness.weight, _MOST_BY_NAME if likeness.is_equal else _MOST_BY_VARIANT
    # Equal names deserve a look in any graph, though a small one cannot tell how rare they are.
    odds = max(odds, -2.0) if likeness.is_equal else odds
    return -float(np.logaddexp(-odds, -most))


def _links(facts: Facts, node: int) -> Steps:
    start, stop = facts.links.starts[node : node + 2].tolist()
    run = slice(start, stop, max(1, (stop - start) // _SEEN_LINKS))
    return set(zip(facts.links.steps[run].tolist(), facts.links.ends[run].tolist(), strict=True))


def _by_links(facts: Facts, shapes: Shapes, a: int, b: int, likeness: Likeness) -> Iterator[Sign]:
    everything = _links(facts, a), _links(facts, b)
    classes = [{end for step, end in each if step // 2 == facts.class_relation} for each in everything]
    first, second = ({link for link in each if link[0] // 2 != facts.class_relation} for each in everything)
    if all(classes) and not classes[0] & classes[1]:
        yield (
            _OTHER_CLASS,
            Reason(f"Against: one is {named(facts, classes[0])}, the other {named(facts, classes[1])}."),
        )
    if direct := [(a, step, end) for step, end in sorted(first) if end == b]:
        yield (
            _LINKED,
            Reason(f"Against: they are linked by {facts.relations[direct[0][1] // 2]}.", direct[:1]),
        )
    if not first or not second:
        return

    shared = sorted(first & second)
    together = [(step, end) for step, end in shared if len(facts.answers(end, step ^ 1)) <= _SHORT_LIST]
    if likeness.is_equal and len(shared) > 0.6 * min(len(first), len(second)) and len(shared) > 1:
        text = f"One looks like a copy of the other: they share {len(shared):,} links."
        yield _COPY, Reason(text, [(node, *link) for link in shared[:3] for node in (a, b)])
    elif together:
        text = f"Against: each {phrase(facts, *together[0])}, as siblings and remakes do."
        yield (
            _LISTED_TOGETHER / (1 + likeness.is_equal),
            Reason(text, [(node, *together[0]) for node in (a, b)]),
        )
    else:
        yield from _by_company(facts, a, b, first - second, second - first)

    yield from _by_roles(facts, shapes, (a, b), (first, second))


def _by_roles(
    facts: Facts, shapes: Shapes, nodes: tuple[int, int], links: tuple[Steps, Steps]
) -> Iterator[Sign]:
    def contrast(opening: str, step: int | None) -> Reason:
        examples = [
            (node, *min(link for link in own if step in (None, link[0])))
            for node, own in zip(nodes, links, strict=True)
        ]
        one, other = (phrase(facts, *example[1:]) for example in examples)
        return Reason(f"{opening} {one}, the other {other}.", examples)

    roles = sorted({step for step, _ in links[0]} & {step for step, _ in links[1]})
    differing = [step for step in roles if all(step != shared for shared, _ in links[0] & links[1])]
    if conflicts := [step for step in differing if shapes.mean_counts[step] < _SINGLE_VALUED]:
        yield _CONFLICT * len(conflicts), contrast("Against: one", conflicts[0])
    elif differing:
        yield _SAME_ROLES, contrast("One", differing[0])
    elif not roles:
        yield _OTHER_ROLES, contrast("Against: they share no role. One", None)


def _by_company(facts: Facts, a: int, b: int, first: Steps, second: Steps) -> Iterator[Sign]:
    """What their different neighbours have in common: the same director for one's film and for the other's."""

    first_class = facts.graph.node_count

    def company(node: int, links: Steps) -> dict[int, list[Link]]:
        near = [link for link in sorted(links) if facts.degrees[link[1]] <= _SEEN_LINKS][:_SHORT_LIST]
        return {
            far: [(node, step, end), (end, onward, far)]
            for step, end in near
            for onward, far in sorted(_links(facts, end))
            if far not in (a, b) and far < first_class and facts.degrees[far] <= _SEEN_LINKS
        }

    one, other = company(a, first), company(b, second)
    if both := sorted(one.keys() & other.keys(), key=lambda node: (facts.degrees[node], node)):
        text = f"They keep the same company: both are two steps from {named(facts, both[:3])}"
        more = f", and from {len(both) - 3:,} more." if len(both) > 3 else "."
        links = [link for node in both[:2] for link in one[node] + other[node]]
        yield min(_MOST_BY_COMPANY, 1 + math.log2(len(both))), Reason(text + more, links)


def _comparable(graph: Graph, properties: Sequence[str]) -> Iterator[Values]:
    for name in properties:
        values = graph.node_properties[name]
        if values.dtype.is_integer() or values.dtype.is_temporal() or values.dtype == pl.String:
            holders = values.to_frame().select(pl.len().over(pl.first())).to_series()
            yield Values(values, holders, values.drop_nulls().n_unique() > 0.9 * values.count())


def _by_values(columns: Sequence[Values], a: int, b: int) -> Iterator[Sign]:
    """The strongest agreement and the first disagreement. Identifiers differ even between twins."""
    known = [each for each in columns if each.values[a] is not None and each.values[b] is not None]
    if same := [each for each in known if each.values[a] == each.values[b]]:
        rarest = min(same, key=lambda each: each.holders[a] / each.values.count())
        weight = min(_MOST_BY_VALUE, math.log(rarest.values.count() / rarest.holders[a]))
        yield weight, Reason(f"Both have {rarest.values.name} {str(rarest.values[a])[:80]}.")
    if other := [each for each in known if each.values[a] != each.values[b] and not each.is_identifier]:
        values = other[0].values
        text = f"Against: one has {values.name} {str(values[a])[:80]}, the other {str(values[b])[:80]}."
        yield _OTHER_VALUE * len(other) / len(known), Reason(text)
