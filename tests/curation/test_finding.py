import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgx.core.graph import Graph
from kgx.curation.find import duplicates, suggest, suspects
from kgx.curation.finding import ballot
from kgx.curation.finding.breaches import breaches
from kgx.curation.finding.facts import TRIPLE, Facts
from kgx.curation.finding.judge import calibrated
from kgx.curation.finding.missing import find_missing
from kgx.curation.finding.support import Reasoner
from kgx.curation.finding.twins import find_twins
from kgx.curation.finding.wrong import find_wrong
from tests.curation.studio import labelled, studio_triples

small_graphs = st.lists(
    st.tuples(st.sampled_from("abcdef"), st.sampled_from("pq"), st.sampled_from("abcdef")),
    min_size=8,
    max_size=40,
).map(Graph.from_triples)


def joined_pairs(facts, body):
    """By trying every sequence of distinct nodes."""
    links = {(h, 2 * r, t) for h, r, t in facts.triples.tolist()}
    links |= {(t, step + 1, h) for h, step, t in links}
    paths = itertools.permutations(range(facts.node_count), len(body) + 1)
    return {
        (path[0], path[-1]) for path in paths if links.issuperset(zip(path, body, path[1:], strict=False))
    }


@given(small_graphs)
def test_the_counts_of_a_rule_are_those_of_trying_every_path(graph):
    facts = Facts.of(graph)
    for rules in Reasoner(facts, 0).rules:
        takers = set(facts.takers(rules.step).tolist())
        for body, hits, cases in zip(rules.bodies.tolist(), rules.hits, rules.cases, strict=True):
            pairs = {
                pair
                for pair in joined_pairs(facts, [each for each in body if each >= 0])
                if pair[0] in takers
            }
            assert (hits, cases) == (
                sum(end in facts.answers(node, rules.step) for node, end in pairs),
                len(pairs),
            )


@given(small_graphs)
def test_the_votes_of_peers_for_a_stored_triple_do_not_rest_on_it(graph):
    facts = Facts.of(graph)
    whole = Reasoner(facts, 0)
    row = int(np.argmax(facts.triples[:, 0] != facts.triples[:, 2]))
    blind = Reasoner(facts.without(np.arange(len(facts.triples)) == row), 0, whole.steps)
    stored, absent = (each.support(facts.triples[[row]]).votes[0, ballot.PEERS] for each in (whole, blind))
    assert stored == pytest.approx(absent)


HIDDEN = [("film0.0", "writer", "director0"), ("film1.0", "composer", "composer1")]


@pytest.fixture(scope="module")
def suggested():
    graph = labelled([each for each in studio_triples() if each not in HIDDEN], unlabelled=["actor2.1"])
    return graph, find_missing(graph, limit=200, seed=0)


def test_missing_triples_and_classes_come_first_with_a_high_probability(suggested):
    _, findings = suggested
    top = findings.table.head(3)
    assert set(top.select(TRIPLE).rows()) == {*HIDDEN, ("actor2.1", "type", "Person")}
    assert sorted(top["kind"]) == ["class", "missing", "missing"]
    assert top["score"].min() > 0.9
    assert findings.table["score"][3:].mean() < 0.1
    assert "lower bound" in findings.note


def test_a_suggestion_gives_its_rule_with_counts_and_only_stored_triples_as_evidence(suggested):
    graph, findings = suggested
    reasons = " ".join(findings.table.filter(head="film0.0", relation="writer")["reasons"][0])
    assert "film0.0 -director-> director0. Such a path means writer in 119 of 119 cases." in reasons
    assert "Of 7 others like that with writer known, 7 have writer director0" in reasons
    facts = Facts.of(graph)
    drawn = {(h, r, t) for text in findings.table["evidence"] for h, _, r, t, _ in json.loads(text)}
    assert drawn
    assert drawn <= set(facts.table(facts.triples).select(TRIPLE).rows())


def test_suggestions_are_new_and_respect_domain_range_and_cardinality(suggested):
    graph, findings = suggested
    links = findings.table.filter(kind="missing")
    assert links.join(graph.triples(), on=TRIPLE).is_empty()
    assert links["head"].str.starts_with("film").all()
    assert not links["tail"].str.starts_with("film").any()
    assert sorted(links.filter(pl.col("relation") != "starring").select(TRIPLE).rows()) == HIDDEN


def test_planted_errors_lead_the_suspects_and_what_was_decided_is_left_out():
    wrong = [
        ("film0.0", "composer", "composer5"),
        ("film1.0", "starring", "film2.0"),
        ("film3.0", "starring", "actor9.0"),
    ]
    triples = [each for each in studio_triples() if each != ("film0.0", "composer", "composer0")] + wrong
    decided = pl.DataFrame(wrong[2:], TRIPLE, orient="row")
    table = find_wrong(labelled(triples), limit=2000, seed=0, without=decided).table
    assert set(table.head(2).select(TRIPLE).rows()) == set(wrong[:2])
    assert wrong[2] not in table.select(TRIPLE).rows()
    assert "likelier that film0.0 has composer composer0" in " ".join(
        table.filter(head="film0.0")["reasons"][0]
    )


@pytest.mark.parametrize("make", [labelled, Graph.from_triples])
def test_breaches_are_found_with_labels_and_without(make):
    planted = {
        ("actor0.0", "composer", "composer0"): "domain",
        ("film1.0", "starring", "film2.0"): "range",
        ("film3.0", "director", "director4"): "cardinality",
        ("film3.0", "director", "director3"): "cardinality",
        ("film5.0", "starring", "film5.0"): "loop",
    }
    assert breaches(make(list(studio_triples()))).is_empty()
    found = breaches(make([*studio_triples(), *planted]))
    assert {row[:3]: row[3] for row in found.select(*TRIPLE, "breach").rows()} == planted


def cast_with(*credits):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("bcdfgklmnp"), 8)) for _ in range(6000)]
    extras = [(f"Film {i // 5}", "starring", f"{words[2 * i]} {words[2 * i + 1]}") for i in range(3000)]
    return Graph.from_triples([*extras, *credits])


@pytest.mark.parametrize(
    "variant",
    ["SIGOURNEY WÉAVER", "Weaver, Sigourney", "S. Weaver", "Sigourney A. Weaver", "Sigourney Waever"],
)
def test_a_varied_name_among_the_same_people_is_a_duplicate(variant):
    credits = [("Alien", "starring", "Sigourney Weaver"), ("Exodus", "starring", variant)]
    graph = cast_with(*credits, *((film, "director", "Ridley Scott") for film in ("Alien", "Exodus")))
    best = find_twins(graph, limit=5).table.row(0, named=True)
    assert {best["head"], best["tail"]} == {"Sigourney Weaver", variant}
    assert "Ridley Scott" in " ".join(best["reasons"])


def test_siblings_sequels_remakes_and_linked_twins_are_no_duplicates():
    graph = cast_with(
        *(("Fargo", "director", name) for name in ("Joel Coen", "Ethan Coen", "J. Coen")),
        *((film, "director", "Stallone") for film in ("Rocky II", "Rocky III", "Rocky")),
        *((film, "starring", "Cogburn") for film in ("True Grit (1969 film)", "True Grit (2010 film)")),
        ("Eva Gardos", "sameAs", "Q1"),
        ("Éva Gárdos", "sameAs", "Q1"),
    )
    assert find_twins(graph, limit=5).table.is_empty()


def test_calibration_recovers_the_chances_behind_random_outcomes():
    random = np.random.default_rng(0)
    scores = random.normal(-2, 1.5, 50_000)
    outcomes = random.random(len(scores)) < 1 / (1 + np.exp(-scores))
    assert calibrated(np.array([-3.0, 0, 1.5]), scores, outcomes) == pytest.approx(
        [0.047, 0.5, 0.818], abs=0.05
    )


@pytest.mark.parametrize("command", [suggest, suspects, duplicates])
@pytest.mark.parametrize("triples", [[("a", "p", "a")], [("a", "p", "b")] * 2, [("a", "sameAs", "b")]])
def test_a_tiny_graph_has_no_findings(command, triples):
    assert command(None, Graph.from_triples(triples)).findings == 0


def test_the_work_for_a_node_is_bounded_beside_a_hub():
    star = [
        (f"n{i}", relation, f"{relation}{i % 2}")
        for i in range(30_000)
        for relation in "pq"
        if i > 0 or relation == "p"
    ]
    reasoner = Reasoner(Facts.of(Graph.from_triples(star)), 0)
    proposed = reasoner.proposals()
    assert reasoner.facts.table(proposed.triples).select(TRIPLE).rows() == [("n0", "q", "q0")]
    assert proposed.reasons[0, ballot.CASES] <= ballot.MOST_PEERS


def test_an_answer_that_is_asked_about_keeps_its_weak_vote_among_hundreds():
    homes = [(f"buyer{i:02}", "livesIn", "town") for i in range(80)]
    facts = Facts.of(
        Graph.from_triples(homes + [(f"buyer{i // 10:02}", "bought", f"item{i:03}") for i in range(800)])
    )
    forwards = np.arange(0, facts.step_count, 2, dtype=np.int32)
    asked = [
        [facts.keys.index_of("buyer00"), facts.relations.index("bought"), facts.keys.index_of("item799")]
    ]
    support = Reasoner(facts, 0, forwards).support(np.array(asked, np.int32))
    assert support.reasons[0, [ballot.HITS, ballot.CASES]].tolist() == [1, 79]
