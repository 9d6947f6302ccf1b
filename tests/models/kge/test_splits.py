from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import kgx
from kgx.core.graph import TEST, TRAIN, Graph
from kgx.core.select import select
from kgx.core.selection import Selection
from kgx.models.kge.splits import facts_of, hold_out, leaks
from kgx.models.kge.triples import Size
from tests.models.kge.graphs import labelled, people, random_triples


def pairs(triples):
    return {frozenset((head, tail)) for head, _, tail in triples.tolist()}


@given(st.integers(1, 2000), st.integers(2, 300), st.integers(0, 99))
def test_no_pair_spans_two_parts_and_everything_keeps_a_training_triple(count, entities, seed):
    triples = random_triples(count, entities, seed=seed)
    split = hold_out(triples, Size(entities, 3), 0.1, seed)
    train, valid, test = split.train, split.valid, split.test
    assert len(pairs(train)) + len(pairs(valid)) + len(pairs(test)) == len(pairs(triples))
    assert set(train[:, ::2].ravel()) == set(triples[:, ::2].ravel())
    assert set(train[:, 1]) == set(triples[:, 1])
    assert bool(len(valid)) == bool(len(test))


def test_the_share_is_held_out_twice_and_only_among_those_allowed():
    triples = random_triples(50_000, 5000)
    split = hold_out(triples, Size(5000, 3), 0.01, 0, among=triples[:, 1] == 0)
    assert abs(len(split.valid) - 500) < 5
    assert abs(len(split.test) - 500) < 5
    assert set(split.test[:, 1]) == {0}


def test_a_tree_of_leaves_cannot_be_split():
    star = np.array([[0, 0, leaf] for leaf in range(1, 1000)], np.int32)
    assert hold_out(star, Size(1000, 1), 0.1, 0).counts() == {"train": 999, "valid": 0, "test": 0}


def test_parallel_relationships_are_one_triple_of_the_earliest_part():
    graph = replace(Graph.from_pairs([("a", "b"), ("a", "b")]), split=np.array([TEST, TRAIN], np.int8))
    assert facts_of(graph).counts() == {"train": 1, "valid": 0, "test": 0}
    assert facts_of(graph.undirected).train.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_an_inverse_relation_in_a_given_split_is_named(capsys):
    triples = people()
    graph = Graph.from_triples(triples + [(t, "employs", h) for h, r, t in triples if r == "works"])
    parts = np.zeros(graph.relationship_count, np.int8)
    parts[np.flatnonzero(graph.types == graph.type_index("employs"))[::10]] = TEST
    model = kgx.train("transe", replace(graph, split=parts), dim=8, epochs=1)
    assert model.summary["leaked_test_triples"] == 12
    assert "employs inverts works" in capsys.readouterr().err


def test_class_links_help_training_but_are_neither_tested_nor_candidates():
    plain = labelled(people())
    graph = select(plain, Selection(class_links=True))
    model, without = (kgx.train("transe", each, dim=8, epochs=1) for each in (graph, plain))
    assert "type" not in model.per_relation["relation"]
    assert model.summary["triples"]["train"] > without.summary["triples"]["train"]
    assert len(model.predict(head="person1", relation="lives", k=999).table) == plain.node_count
    assert "class:Person" in model.predict(head="person1", relation="type", k=999).table["tail"]


def test_relations_that_meet_by_chance_do_not_leak():
    triples = random_triples(600)
    assert leaks(triples[1::2], triples[::2])[1] == 0
