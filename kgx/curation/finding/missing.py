"""Suggests the triples and classes that a graph lacks.

Rules propose, and one model weighs their votes with an embedding's scores and with popularity. It learns from
trials, in each of which a twentieth of the facts is hidden from both rules and embedding.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kgx.core import progress
from kgx.core.graph import Graph
from kgx.curation.finding.evidence import Findings, described
from kgx.curation.finding.explain import explain
from kgx.curation.finding.facts import Facts
from kgx.curation.finding.judge import FOLDS, Chances, Judge, Marks, calibrated, can_learn, signs
from kgx.curation.finding.leaders import linear_odds
from kgx.curation.finding.support import Reasoner, Support
from kgx.curation.finding.vectors import MODEL_NAME, Opinion
from kgx.models.kge.triples import Rows, among

_PARTS = 20
_WANTED_HIDDEN, _MOST_TRIALS = 4000, 4
# At least this share of a trial's misses is taken to be truly false.
_SURELY_FALSE = 0.2
_MEASURED_TOPS = (10, 100, 1000)


@dataclass(frozen=True)
class Trial:
    """The proposals made with some facts hidden."""

    relations: Rows
    nodes: Rows
    signs: pl.DataFrame
    was_hidden: Marks
    opinion: Opinion


def find_missing(graph: Graph, *, limit: int, seed: int, without: pl.DataFrame | None = None) -> Findings:
    """The likeliest missing facts, but for those in the table `without`.

    `head_limit` and `tail_limit` are the most triples of the relation that each end may have, if there is a limit.
    """
    facts = Facts.of(graph)
    with progress.task("Applying rules"):
        reasoner = Reasoner(facts, seed)
        proposed = reasoner.proposals()
    proposed = proposed[~facts.are_named(proposed.triples, without)]
    trials = _trials(reasoner, seed) if len(proposed) else []
    was_hidden = np.concatenate([np.zeros(0, bool), *(trial.was_hidden for trial in trials)])
    # A node's proposals recur from trial to trial, so they stay in one fold.
    folds = np.concatenate([np.zeros(0, int), *(trial.nodes % FOLDS for trial in trials)])

    if can_learn(was_hidden, folds):
        with progress.task("Weighing the evidence"):
            # One trial is enough only for a large graph, where training again would cost much and add little.
            opinion = trials[0].opinion if len(trials) == 1 else Opinion(facts, seed)
            found, examples = _signs(reasoner, proposed, opinion), pl.concat(trial.signs for trial in trials)
            judge = Judge(examples.drop("chance"), was_hidden, folds, seed)
            odds = judge.log_odds(found.drop("chance"))
            chances = _allowing_for_unknown(calibrated(odds, judge.unseen, was_hidden))
            order = _ranked(odds, chances > 0.5, linear_odds(found, examples, judge.unseen, was_hidden))
        best = _within_cardinality(reasoner, proposed, order)
        scores = np.sort(chances[best])[::-1][:limit]
        precision = _precision(trials, judge.unseen, proposed.triples[best, 1])
        model, note = f"rules+{MODEL_NAME}", _measured(precision)
    else:
        best = _within_cardinality(reasoner, proposed, np.argsort(-proposed.confidence, kind="stable"))
        scores, precision, model = proposed.confidence[best[:limit]].astype(float), {}, "rules"
        note = "The graph is too small to measure precision on, so a score is only its rule's confidence."

    chosen = proposed[best[:limit]]
    relations = chosen.triples[:, 1]
    is_class = pl.Series(relations == facts.class_relation)
    limits = pl.Series(reasoner.shapes.limits).replace(np.iinfo(np.int32).max, None)
    table = described(facts, chosen.triples, "missing", scores, explain(reasoner, chosen)).with_columns(
        kind=pl.when(is_class).then(pl.lit("class")).otherwise("kind"),
        head_limit=limits.gather(2 * relations),
        tail_limit=limits.gather(2 * relations + 1),
    )
    figures = {"rules": sum(len(each.bodies) for each in reasoner.rules), "precision": precision}
    return Findings(table, model, note, figures)


def _trials(reasoner: Reasoner, seed: int) -> list[Trial]:
    facts = reasoner.facts
    parts = np.random.default_rng(seed).permutation(len(facts.triples)) % _PARTS
    count = min(_MOST_TRIALS, -(-_WANTED_HIDDEN * _PARTS // len(parts)))
    trials = []
    with progress.task("Hiding facts and finding them again", count) as task:
        for part in range(count):
            blind = Reasoner(facts.without(parts == part), seed, reasoner.steps)
            if len(proposed := blind.proposals()):
                triples = proposed.triples
                was_hidden = among(triples, facts.triples[parts == part])
                nodes = blind.questions(triples)[0]
                opinion = Opinion(blind.facts, seed)
                trials.append(
                    Trial(triples[:, 1], nodes, _signs(blind, proposed, opinion), was_hidden, opinion)
                )
            task.advance()
    return trials


def _signs(reasoner: Reasoner, proposed: Support, opinion: Opinion) -> pl.DataFrame:
    facts, shapes = reasoner.facts, reasoner.shapes
    nodes, steps, answers = reasoner.questions(proposed.triples)
    known, popularity = facts.answer_counts(nodes, steps), facts.answer_counts(answers, steps ^ 1)
    more = {
        "known": known,
        "usual": shapes.mean_counts[steps],
        "coverage": shapes.peers(nodes, steps) / shapes.kind_sizes[shapes.kinds[nodes]],
        "growth": shapes.growth(steps, known),
        "popularity": popularity,
        "answer_growth": shapes.growth(steps ^ 1, popularity),
        "answer_share": popularity / facts.degrees[answers],
        "node_degree": facts.degrees[nodes],
        "answer_degree": facts.degrees[answers],
        "chance": opinion.chances(proposed.triples),
    }
    return signs(proposed, opinion.scores(proposed.triples), more)


def _ranked(odds: Chances, is_leader: Marks, linear: Chances) -> Rows:
    """The leaders by both models, with the trees at half weight, and then the others by the trees alone."""
    return np.lexsort([-np.where(is_leader, odds / 2 + linear, odds), ~is_leader])


def _within_cardinality(reasoner: Reasoner, proposed: Support, order: Rows) -> Rows:
    """The ranking without what would pass a limit if all above it were accepted."""
    for side in (0, 1):
        nodes, steps = proposed.triples[order, 2 * side], 2 * proposed.triples[order, 1] + side
        earlier = pl.DataFrame({"node": nodes, "step": steps}).select(
            pl.int_range(pl.len()).over("node", "step")
        )
        order = order[earlier.to_series().to_numpy() < reasoner.shapes.room(nodes, steps)]
    return order


def _allowing_for_unknown(found: Chances) -> Chances:
    """From the chance of being a hidden fact to that of being true, if the graph lacks as many as a trial hid.

    For each hidden fact that a trial found, it then found one that the graph lacks, and counted that as a miss.
    """
    return np.asarray(found / (found + np.maximum(1 - 2 * found, _SURELY_FALSE * (1 - found))))


def _precision(trials: list[Trial], odds: Chances, listed: Rows) -> dict[str, float]:
    """The share of hidden facts at the top of the trials' lists.

    Each relation has as many places as in the real list. Else a relation that lacks nothing, whose hidden facts
    are easily found, would flatter the figure.
    """
    rows = pl.concat(
        pl.DataFrame({"trial": number, "relation": trial.relations, "found": trial.was_hidden})
        for number, trial in enumerate(trials)
    )[np.argsort(-odds, kind="stable")].with_columns(place=pl.int_range(pl.len()).over("trial", "relation"))
    shares = {}
    for top in sorted({min(top, len(listed)) for top in _MEASURED_TOPS}):
        places = pl.DataFrame({"relation": listed[:top]}).group_by("relation").len()
        found = rows.join(places, on="relation").filter(pl.col("place") < pl.col("len"))["found"].sum()
        shares[f"top_{top}"] = round(float(found) / (top * len(trials)), 3)
    return shares


def _measured(precision: dict[str, float]) -> str:
    shares = ", ".join(f"{share:.0%} of the {top.replace('_', ' ')}" for top, share in precision.items())
    return (
        f"Measured precision: with 5% of the facts hidden, {shares} were hidden facts. That is a lower bound, "
        "since a fact that the graph lacks counted as a miss.\n"
        "A score is the chance that a suggestion is true, if the graph lacks 5% of its facts."
    )
