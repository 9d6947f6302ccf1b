import threading

import numpy as np
import pytest

import kgx
from kgx.core.results import NodeValues, Pairs, RelationshipValues, Vectors
from kgx.database.results import batches, properties, rewrite
from kgx.database.results.records import read_runs


@pytest.fixture
def tenants(db):
    """Two rings of five nodes, with no keys but their element ids."""
    for label in ("A", "B"):
        db.execute(
            "UNWIND range(0, 4) AS i CREATE (n:$($label) {name: $label + i}) WITH collect(n) AS all "
            "UNWIND range(0, 4) AS i WITH i, all[i] AS a, all[(i + 1) % 5] AS b CREATE (a)-[:NEXT {i: i}]->(b)",
            label=label,
        )
    return db


def stored(db, name):
    text = "MATCH (n) WHERE NOT n:KgxRun AND n[$name] IS NOT NULL RETURN n.name, n[$name]"
    return dict(db.fetch(text, name=name))


def indexes(db):
    return {
        name
        for (name,) in db.fetch(
            "SHOW INDEXES YIELD name, owningConstraint AS c WHERE c IS NULL AND name STARTS WITH 'kgx' RETURN name"
        )
    }


def test_each_value_reaches_its_own_node_and_an_absent_one_leaves_no_property(tenants):
    graph = tenants.graph(labels="A")
    numbers = graph.names.str.slice(1).cast(float).to_numpy(writable=True)
    numbers[numbers == 2] = np.nan
    tenants.write(NodeValues(graph, {"score": numbers, "twice": 2 * numbers}), "n")
    assert stored(tenants, "n") == {"A0": 0, "A1": 1, "A3": 3, "A4": 4}
    assert stored(tenants, "n_twice")["A4"] == 8


def test_a_rerun_removes_its_own_stale_values_and_leaves_another_selections(tenants):
    for label in ("A", "B"):
        tenants.run("pagerank", labels=label, write="rank")
    tenants.execute("MATCH (n {name: 'A0'}) REMOVE n:A")
    assert tenants.run("pagerank", labels="A", write="rank").summary["write"]["removed"] == 1
    assert stored(tenants, "rank").keys() == {"A1", "A2", "A3", "A4", "B0", "B1", "B2", "B3", "B4"}
    assert indexes(tenants) == {"kgx_rank_A", "kgx_rank_B"}


def test_a_node_that_moved_to_another_selection_keeps_that_ones_value(tenants):
    tenants.run("pagerank", labels="A", write="rank")
    tenants.execute("MATCH (n {name: 'A0'}) REMOVE n:A SET n:B")
    tenants.run("pagerank", labels="B", write="rank")
    tenants.run("pagerank", labels="A", write="rank")
    assert len(stored(tenants, "rank")) == 10


def test_the_users_values_are_refused_until_replace_and_survive_a_drop(tenants):
    tenants.run("pagerank", labels="A", write="rank")
    tenants.execute("MATCH (n {name: 'B0'}) SET n.rank = 'mine', n.own = 1")
    for name in ("rank", "own"):
        with pytest.raises(kgx.KgxError, match="--replace"):
            tenants.run("pagerank", write=name)
    tenants.drop("rank")
    assert (stored(tenants, "rank"), indexes(tenants), read_runs(tenants)) == ({"B0": "mine"}, set(), [])
    assert tenants.run("pagerank", write="own", replace=True).summary["write"]["written"] == 10


def test_loaded_rdf_and_keys_are_never_overwritten(db, films):
    db.load(films)
    db.execute("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
    for name in ("year", "uri", "id", "kgx_terms"):
        with pytest.raises(kgx.KgxError, match="another"):
            db.run("pagerank", write=name, replace=True)


def test_a_deleted_node_is_counted_and_another_in_its_place_gets_nothing(tenants):
    result = kgx.pagerank(tenants.graph())
    tenants.execute("MATCH (n {name: 'A0'}) DETACH DELETE n")
    tenants.execute("MATCH (n {name: 'A1'}) SET n = {name: 'newcomer'}")
    report = tenants.write(result, "rank")
    assert (report.written, report.missing) == (8, 2)
    assert "newcomer" not in stored(tenants, "rank")


def test_several_results_of_one_projection_reach_nodes_without_keys(tenants):
    tenants.execute("MATCH (n) SET n.first = 0")
    result = kgx.pagerank(tenants.graph())
    assert [tenants.write(result, name, replace=True).written for name in ("first", "second", "first")] == [
        10
    ] * 3


def test_a_result_from_a_file_is_matched_by_key(db, films):
    result = kgx.pagerank(kgx.read_graph(films))
    db.execute("CREATE (:Other)")
    with pytest.raises(kgx.KgxError, match="Load its graph first"):
        db.write(result, "rank")
    db.load(films)
    db.write(result, "rank")
    assert dict(db.fetch("MATCH (n:Resource) RETURN n.uri, n.rank")) == result.to_dict()


def test_a_dry_run_changes_nothing(tenants):
    assert tenants.run("pagerank", write="rank", dry_run=True).summary["write"]["written"] == 10
    assert tenants.fetch("MATCH (n) RETURN count(n), count(n.rank)")[0].values() == [10, 0]


def test_a_run_is_recorded_with_its_options(tenants):
    tenants.run("pagerank", write="pagerank", damping=0.5)
    (run,) = read_runs(tenants)
    assert (run.finished, run.algorithm, '"damping": 0.5' in run.options) == (True, "pagerank", True)


def test_a_value_taken_over_from_another_selection_is_never_left_without_an_owner(tenants):
    tenants.run("pagerank", labels="A", write="rank")
    result = kgx.pagerank(tenants.graph())
    tenants.execute("MATCH (n {name: 'A0'}) SET n.name = 'changed'")
    assert tenants.write(result, "rank").missing == 1
    tenants.drop("rank")
    assert stored(tenants, "rank") == {}


def test_parallel_relationships_get_their_own_values(tenants, monkeypatch):
    monkeypatch.setattr(properties, "_SHORTEST_RANGE", 2)
    tenants.execute("MATCH (a {name: 'A0'})-->(b) CREATE (a)-[:NEXT {i: 9}]->(b), (a)-[:NEXT {i: 7}]->(b)")
    graph = tenants.graph(weight="i")
    tenants.write(RelationshipValues(graph, graph.weights), "copy", index_types="NEXT")
    assert tenants.fetch("MATCH ()-[r]->() WHERE r.copy = r.i RETURN count(r)")[0][0] == 12
    tenants.drop("copy")
    assert tenants.fetch("MATCH ()-[r]->() WHERE r.copy IS NOT NULL RETURN count(r)")[0][0] == 0


def test_pairs_are_derived_relationships_that_a_rerun_replaces_and_projections_leave_out(tenants):
    graph = tenants.graph()
    for tail in (1, 2):
        tenants.write(Pairs(graph, np.array([0]), np.array([tail]), np.array([0.5])), "LIKE")
    assert tenants.fetch("MATCH ()-[r:LIKE]->(b) RETURN b.name, r.score")[0].values() == [graph.names[2], 0.5]
    assert (tenants.graph(), tenants.graph(types="LIKE").relationship_count) == (graph, 1)
    with pytest.raises(kgx.KgxError, match="not kgx's"):
        tenants.write(Pairs(graph, np.array([0]), np.array([1]), np.array([0.5])), "NEXT")
    tenants.drop("LIKE")
    assert tenants.fetch("MATCH ()-[r]->() RETURN count(r)")[0][0] == 10


def test_vectors_get_an_index_for_each_label_which_follows_their_size(tenants):
    graph = tenants.graph()
    for dim in (4, 6):
        matrix = np.random.default_rng(dim).normal(size=(10, dim)).astype(np.float32)
        tenants.write(Vectors(graph, matrix, similarity="euclidean", triples=matrix), "v")
        nearest = np.argsort(np.linalg.norm(matrix - matrix[0], axis=1))[1:4]
        found = tenants.query("similar", node=graph.names[0], property="v", k=3).table
        assert found["name"].to_list() == graph.names.gather(nearest).to_list()
    assert indexes(tenants) == {"kgx_v_A", "kgx_v_B"}
    assert np.array_equal(tenants.graph().node_properties["v"].to_list(), matrix)
    assert np.array_equal(tenants.graph().relationship_properties["v"].to_list(), matrix)


def test_a_node_locked_by_an_application_does_not_hold_up_the_nodes_before_it(tenants, monkeypatch):
    monkeypatch.setattr(batches, "_SECONDS", 0.5)
    result = kgx.pagerank(tenants.graph(labels="A"))
    with tenants.session() as session, session.begin_transaction() as application:
        lock_last = "MATCH (n:A) WITH n ORDER BY id(n) DESC LIMIT 1 SET n.name = n.name RETURN n.name"
        locked = application.run(lock_last).single()[0]
        writer = threading.Thread(target=tenants.write, args=(result, "rank"))
        writer.start()
        while len(stored(tenants, "rank")) < 3 and writer.is_alive():
            writer.join(0.1)
        assert writer.is_alive() and locked not in stored(tenants, "rank")
        application.commit()
    writer.join()
    assert len(stored(tenants, "rank")) == 5


def test_two_writers_of_one_property_leave_one_whole_result(tenants):
    graph = tenants.graph()
    writers = [
        threading.Thread(target=tenants.write, args=(NodeValues(graph, np.full(10, n)), "n")) for n in (1, 2)
    ]
    for act in (threading.Thread.start, threading.Thread.join):
        for writer in writers:
            act(writer)
    assert list(stored(tenants, "n").values()) in ([1] * 10, [2] * 10)
    assert [run.finished for run in read_runs(tenants)] == [True]


def test_a_large_rerun_after_an_interruption_keeps_its_vector_index(tenants, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def index_ids():
        return tenants.fetch("SHOW VECTOR INDEXES YIELD id, name, state RETURN id, name, state ORDER BY name")

    monkeypatch.setattr(rewrite, "_MANY_VALUES", 1)
    vectors = Vectors(tenants.graph(), np.eye(10))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rewrite, "assign", interrupt)
        tenants.write(vectors, "v")
    before, assign, during = index_ids(), rewrite.assign, []
    monkeypatch.setattr(rewrite, "assign", lambda *given: during.append(index_ids()) or assign(*given))
    tenants.write(vectors, "v")
    assert (len(before), during) == (2, [before])
