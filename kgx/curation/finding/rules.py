"""Mines the paths that imply a relation, as AMIE and AnyBURL do.

A rule's confidence is counted among the nodes that have the relation at all, since a node that lacks it tells
nothing: unknown is not false.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.parallel import map_threads
from kgx.curation.finding.facts import Facts
from kgx.curation.finding.paths import NO_STEP, Ints, connecting_paths, count_cases

# Added to a rule's cases, so that 2 of 2 counts for less than 90 of 100.
SMOOTHING = 3.0
_SAMPLED_FACTS = 200
_TRIED, _KEPT = 80, 24
_LEAST_CONFIDENCE = 0.01
_ASKED_NODES, _ENOUGH_CASES = 5000, 5000
_BODY = ["first", "second", "third"]


@dataclass(frozen=True)
class Rules:
    """The rules for one step, best first.

    Attributes:
        bodies: (rules, 3) steps, padded with NO_STEP.
        cases: How many pairs each body joins.
        hits: How many of those the step joins too.
        sampled: Whether that was counted from only some of the nodes.
    """

    step: int
    bodies: Ints
    hits: Ints
    cases: Ints
    sampled: NDArray[np.bool_]


def narrow_steps(facts: Facts) -> Ints:
    """Each relation in the direction that has fewer answers: from a film to its cast, from a node to its class."""
    sizes = np.diff(facts.role_starts)
    backwards = sizes[1::2] > sizes[::2]
    backwards[facts.class_relation] = False
    return np.arange(0, facts.step_count, 2, dtype=np.int32) + backwards


def mine_rules(facts: Facts, steps: Ints, seed: int) -> list[Rules]:
    """The rules for each of these steps."""
    facts.roles  # noqa: B018 - made once, before the threads share it.
    return list(map_threads(lambda step: _rules_for(facts, int(step), seed), steps))


def _rules_for(facts: Facts, step: int, seed: int) -> Rules:
    random = np.random.default_rng([seed, step])
    nodes = random.permutation(facts.takers(step))
    bodies = _common_bodies(facts, step, nodes, random)
    hits, cases, asked = count_cases(facts.links, step, nodes[:_ASKED_NODES], bodies, _ENOUGH_CASES).T
    confidence = hits / (cases + SMOOTHING)
    best = np.argsort(-confidence, kind="stable")[:_KEPT]
    best = best[(confidence[best] >= _LEAST_CONFIDENCE) & (hits[best] >= 2)]
    return Rules(step, bodies[best], hits[best], cases[best], asked[best] < len(nodes))


def _common_bodies(facts: Facts, step: int, nodes: Ints, random: np.random.Generator) -> Ints:
    """The paths that best explain a sample of facts: those that a walker would most often follow to the answer."""
    pairs = [np.zeros((0, 2), np.int32)]
    for node in nodes[:_SAMPLED_FACTS]:
        answers = random.permutation(facts.answers(node, step))[: max(1, _SAMPLED_FACTS // len(nodes))]
        pairs.append(np.stack([np.full_like(answers, node), answers], axis=1))
    found = connecting_paths(facts.links, *np.concatenate(pairs).T)
    paths = pl.DataFrame(found, [*_BODY, "width"], orient="row")
    paths = paths.filter((pl.col("first") != step) | (pl.col("second") != NO_STEP))
    # Whole numbers add up alike in any order, which keeps the choice repeatable.
    bodies = paths.group_by(_BODY).agg(chance=(10**6 // pl.col("width").cast(pl.Int64)).sum())
    best = bodies.sort("chance", *_BODY, descending=True).head(_TRIED)
    return np.array(best.select(_BODY).to_numpy(), np.int32, order="C")
