"""Finds the stored triples that are probably wrong.

One model learns to tell stored triples from spoilt copies of them, by the votes of rules, an embedding's scores
and popularity. Neither it, nor the embedding, nor any vote has seen the triple that it judges.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from kgx.core import progress
from kgx.core.graph import Graph
from kgx.curation.finding import ballot as column
from kgx.curation.finding.breaches import ERROR_RATE, breach_reason, find_breaches
from kgx.curation.finding.evidence import Findings, Reason, described, named, phrase
from kgx.curation.finding.explain import explain
from kgx.curation.finding.facts import Facts
from kgx.curation.finding.judge import FOLDS, Chances, Judge, can_learn, signs
from kgx.curation.finding.shapes import NEARLY_ALL
from kgx.curation.finding.support import Reasoner, Support
from kgx.curation.finding.vectors import MODEL_NAME, QUICK, Opinion
from kgx.models.kge.triples import Rows, Triples, among

_MOST_SPOILT = 60_000
# The shares of spoilt triples whose new end is any node, and whose new end is drawn by its popularity.
_ANY_NODE, _BY_POPULARITY = 0.1, 0.3
_NOTEWORTHY_RIVAL, _MOSTLY_ONE = 0.3, 0.75


@dataclass(frozen=True)
class Doubts:
    """Each stored triple's chance of being wrong, and how well the model told stored from spoilt ones."""

    support: Support
    chances: Chances
    roc_auc: float | None


def find_wrong(graph: Graph, *, limit: int, seed: int, without: pl.DataFrame | None = None) -> Findings:
    """The triples most likely to be wrong, but for those in the table `without`."""
    facts = Facts.of(graph)
    reasoner = Reasoner(facts, seed)
    doubts = weigh_doubts(reasoner, seed)
    triples = doubts.support.triples
    breaches = find_breaches(facts, reasoner.shapes).unique("row", keep="first", maintain_order=True)
    scores = doubts.chances.copy()
    broken = breaches["row"].to_numpy()
    scores[broken] = 1 - (1 - scores[broken]) * (1 - breaches["score"].to_numpy())
    scores[facts.are_named(triples, without)] = 0
    rows = np.argsort(-scores, kind="stable")[: min(limit, np.count_nonzero(scores))]

    by_row = {row: rest for row, *rest in breaches.select("row", "side", "breach").iter_rows()}
    reasons = _doubts_in_words(reasoner, doubts.support[rows])
    for row, some in zip(rows.tolist(), reasons, strict=True):
        if row in by_row:
            some.insert(0, breach_reason(facts, reasoner.shapes, row, *by_row[row]))
        elif not some:
            some.append(Reason("Both ends are the same node."))
    table = described(facts, triples[rows], "suspect", scores[rows], reasons)
    figures = {"breaches": len(breaches), "roc_auc": doubts.roc_auc}
    if doubts.roc_auc is None:
        note = "The graph is too small to learn from, so only breaches of domain, range and cardinality are listed."
        return Findings(table, "breaches", note, figures)
    note = (
        f"The model tells stored triples from spoilt copies with a ROC-AUC of {doubts.roc_auc:.2f}.\n"
        f"A score estimates the chance that a triple is wrong, if {ERROR_RATE:.0%} of all are. Unusual is not false."
    )
    return Findings(table, f"rules+{MODEL_NAME}+breaches", note, figures)


def weigh_doubts(reasoner: Reasoner, seed: int) -> Doubts:
    """Judge every triple but the classes, which come last among the facts."""
    facts, random = reasoner.facts, np.random.default_rng(seed)
    stored = facts.triples[facts.triples[:, 1] != facts.class_relation]
    spoilt, originals = _spoilt(facts, stored, random)
    origins = np.concatenate([np.arange(len(stored)), originals])
    is_stored = np.arange(len(origins)) < len(stored)
    fact_folds = random.permutation(len(facts.triples)) % FOLDS
    folds = fact_folds[origins]
    with progress.task("Applying rules"):
        support = reasoner.support(np.concatenate([stored, spoilt]))
    if not can_learn(is_stored, folds):
        return Doubts(support[is_stored], np.zeros(len(stored)), None)

    vectors = np.empty((len(support), 4), np.float32)
    for fold in range(FOLDS):
        opinion = Opinion(facts.without(fact_folds == fold), seed, QUICK)
        vectors[folds == fold] = opinion.scores(support.triples[folds == fold])
    with progress.task("Weighing the evidence"):
        table = signs(support, vectors, _counts(reasoner, support.triples, stored[origins]))
        odds = Judge(table, is_stored, folds, seed).unseen
    chances = expit(logit(ERROR_RATE) - odds[is_stored])
    return Doubts(support[is_stored], chances, round(float(roc_auc_score(is_stored, odds)), 3))


def _spoilt(facts: Facts, stored: Triples, random: np.random.Generator) -> tuple[Triples, Rows]:
    """Copies of some triples with one end replaced, mostly by a node that has that role; and their rows."""
    rows = random.permutation(np.tile(np.arange(len(stored)), 3 if 3 * len(stored) < _MOST_SPOILT else 1))
    rows = rows[:_MOST_SPOILT]
    spoilt, sides = stored[rows], random.integers(2, size=len(rows))
    steps = 2 * spoilt[:, 1] + sides
    first, last = facts.role_starts[steps], facts.role_starts[steps + 1]
    links_before = np.append(0, np.cumsum(facts.roles.counts))
    popular = links_before.searchsorted(random.integers(links_before[first], links_before[last]), "right") - 1
    way = random.random(len(rows))
    nodes = facts.roles.nodes[np.where(way < _BY_POPULARITY, popular, random.integers(first, last))]
    anyone = random.integers(facts.graph.node_count, size=len(rows))
    spoilt[np.arange(len(rows)), 2 * sides] = np.where(way > 1 - _ANY_NODE, anyone, nodes)
    is_new = ~among(spoilt, stored) & (spoilt[:, 0] != spoilt[:, 2])
    return spoilt[is_new], rows[is_new]


def _counts(reasoner: Reasoner, triples: Triples, originals: Triples) -> dict[str, Chances]:
    """What each end has besides the triple, as if a spoilt one had taken its original's place."""
    facts, shapes = reasoner.facts, reasoner.shapes
    nodes, steps, answers = reasoner.questions(triples)
    own_nodes, _, own_answers = reasoner.questions(originals)
    counts = {}
    for name, ends, end_steps, is_own in (
        ("node", nodes, steps, nodes == own_nodes),
        ("answer", answers, steps ^ 1, answers == own_answers),
    ):
        others, degrees = facts.answer_counts(ends, end_steps) - is_own, facts.degrees[ends] - is_own
        # Coarse counts, or the one that was taken off would tell a hub's stored triples from the spoilt.
        counts[f"{name}_others"], counts[f"{name}_degree"] = _coarse(others), _coarse(degrees)
        counts[f"{name}_share"] = others / degrees.clip(min=1)
        counts[f"{name}_usual"] = shapes.mean_counts[end_steps]
    return counts


def _coarse(counts: Rows) -> Chances:
    return np.asarray(np.floor(2 * np.log2(counts + 1)))


def _doubts_in_words(reasoner: Reasoner, support: Support) -> list[list[Reason]]:
    facts = reasoner.facts
    rivals = reasoner.rivals(support.triples)
    nodes, steps, answers = reasoner.questions(support.triples)
    # Where nodes have many answers, another one takes nobody's place.
    is_sole = (facts.answer_counts(nodes, steps) == 1) & (reasoner.shapes.mean_counts[steps] < 1.5)
    worth_saying = np.flatnonzero(
        is_sole & (rivals.confidence > np.maximum(_NOTEWORTHY_RIVAL, support.confidence))
    )
    for_rivals = dict(zip(worth_saying.tolist(), explain(reasoner, rivals[worth_saying]), strict=True))
    rival_answers = reasoner.questions(rivals.triples)[2]
    explained: list[list[Reason]] = []
    for row, (node, step, answer) in enumerate(np.stack([nodes, steps, answers], axis=1).tolist()):
        if node == answer:
            explained.append([])
            continue
        reasons = [
            *_out_of_role(facts, node, step),
            *_out_of_role(facts, answer, step ^ 1),
            *_one_of_several(facts, node, step, answer),
        ]
        pair = f"{facts.names[node]} and {facts.names[answer]}"
        if not support.votes[row, : column.RIVAL].any():
            reasons.append(Reason(f"No rule or similar node connects {pair}."))
        else:
            reasons.append(
                Reason(
                    f"The best rule that connects {pair} has a confidence of {support.confidence[row]:.1%}."
                )
            )
        if row in for_rivals:
            first = for_rivals[row][0]
            rival = f"It looks likelier that {facts.names[node]} {phrase(facts, step, rival_answers[row])}."
            reasons.append(Reason(f"{rival} {first.text}", first.links))
        explained.append(reasons)
    return explained


def _one_of_several(facts: Facts, node: int, step: int, answer: int) -> list[Reason]:
    """A reason if the node has further answers, though most have one. Where nearly all do, it is a breach."""
    others = [int(each) for each in facts.answers(node, step)[:4] if each != answer][:3]
    share = np.mean(facts.role_counts(step) == 1)
    if not others or not _MOSTLY_ONE <= share < NEARLY_ALL:
        return []
    text = f"{facts.names[node]} also {phrase(facts, step, named(facts, others))}, though {share:.0%} have only one."
    return [Reason(text, [(node, step, other) for other in others])]


def _out_of_role(facts: Facts, node: int, step: int) -> list[Reason]:
    """A reason if this is a well-known node's only triple of its relation, and it mostly has another role."""
    run = slice(*facts.links.starts[node : node + 2])
    steps, counts = np.unique(facts.links.steps[run], return_counts=True)
    usual = int(steps[counts.argmax()])
    if counts[steps == step][0] > 1 or counts.max() < 3 or 3 * counts.max() < 2 * (counts.sum() - 1):
        return []
    text = (
        f"{facts.names[node]} {phrase(facts, usual, f'{counts.max():,} nodes')}, "
        f"but {phrase(facts, step, 'only this one')}."
    )
    return [Reason(text, [(node, usual, int(end)) for end in facts.answers(node, usual)[:3]])]
