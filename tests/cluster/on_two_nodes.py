"""Tests on a real cluster. test_cluster.py runs them, in this order, in a network namespace."""

import json
import os
import signal
import threading
import time

import numpy as np
import polars as pl
import pytest

import kgx
from benchmarks.two_nodes import add_node, two_nodes
from kgx.algorithms.cascades import simulation
from kgx.algorithms.walks import walker
from kgx.cli.main import main
from kgx.core.parallel import chosen_workers, map_pieces
from kgx.core.progress import Task
from tests.cluster.graphs import grouped_triples


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def ray(nodes):
    """One connection for the tests that follow, since each new one starts its own worker processes."""
    import ray

    ray.init(nodes.address, log_to_driver=False)
    yield ray
    ray.shutdown()


@pytest.fixture(scope="module")
def graph(films):
    return kgx.read_graph(films, undirected=True)


def spread_as(job, work):
    """What `work` gives on the cluster, to which it must send this job."""
    with kgx.cluster("auto"):
        result = work()
        assert job in chosen_workers().jobs
    return result


def kill_second_node(nodes):
    nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)


def test_a_command_prints_what_it_prints_alone_and_disconnects(nodes, films, capsys):
    import ray

    command = ["run", "betweenness", "--from", str(films), "--undirected", "--samples", "40", "--json"]
    assert main(command) == 0
    alone = json.loads(capsys.readouterr().out)
    assert main([*command, "--ray", nodes.address]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["rows"] == alone["rows"]
    assert "Spread over the cluster: parsing, betweenness." in printed.err
    assert not ray.is_initialized()


def test_both_nodes_work_and_see_the_arrays_as_threads_would(ray):
    numbers = np.arange(100_000)

    def piece(item):
        return ray.get_runtime_context().get_node_id(), numbers[item], numbers.flags.writeable

    nodes, found, writeable = zip(
        *spread_as("it", lambda: list(map_pieces("it", piece, range(12)))), strict=True
    )
    assert len(set(nodes)) == 2
    assert found == tuple(range(12))
    assert all(writeable)


def test_seeded_simulations_equal_the_local_ones(ray, graph):
    seeds = {"seeds": ["Ridley Scott"], "runs": 300}
    for job, name, options in [
        ("cascades", "independent-cascade", seeds),
        ("cascades", "linear-threshold", seeds),
        ("cascades", "sir", seeds),
        ("cascades", "influence", {"k": 2, "method": "celf", "runs": 64}),
        ("influence sampling", "influence", {"k": 3}),
        ("influence sampling", "influence", {"k": 3, "model": "linear-threshold"}),
        ("influence sampling", "spread", {"samples": 20_000}),
    ]:
        alone = kgx.run(name, graph, **options)
        spread = spread_as(job, lambda: kgx.run(name, graph, **options))  # noqa: B023
        assert (spread.to_dict(), spread.summary) == (alone.to_dict(), alone.summary), name


def test_weighted_betweenness_equals_the_local_one(ray):
    random = np.random.default_rng(0)
    keys = pl.DataFrame({"key": [f"{node:03}" for node in range(200)]})
    graph = kgx.Graph.build(keys, *random.integers(200, size=(2, 900)), weights=1 + random.random(900))
    assert (
        spread_as("betweenness", lambda: kgx.betweenness(graph)).to_dict() == kgx.betweenness(graph).to_dict()
    )


def test_walks_give_the_local_vectors(ray, graph, monkeypatch):
    monkeypatch.setattr(walker, "STEPS_AT_ONCE", 4096)
    for name, options in [("node2vec", {"q": 2}), ("triple2vec", {})]:

        def vectors():
            return kgx.train(name, graph, dim=16, walks=2, walk_length=20, **options).embeddings.matrix  # noqa: B023

        assert np.array_equal(spread_as("walks", vectors), vectors()), name


def test_a_dump_is_parsed_to_the_same_triples_and_rejects(ray, tmp_path):
    lines = [f'<http://x.test/s{n}> <http://x.test/p{n % 7}> "value {n}" .' for n in range(150_000)]
    lines[100_000] = "not a triple"
    (tmp_path / "dump.nt").write_text("\n".join(lines) + "\n")

    def read():
        graph = kgx.read_graph(tmp_path / "dump.nt", rejects=tmp_path / "rejects.jsonl")
        return graph.keys.to_list(), json.loads((tmp_path / "rejects.jsonl").read_text())["line"]

    keys, rejected = spread_as("parsing", read)
    assert (keys, rejected) == read()
    assert (len(keys), rejected) == (149_999, 100_001)


def test_a_job_with_nothing_to_spread_says_so(ray, graph, capsys):
    with kgx.cluster("auto"):
        kgx.degree(graph)
    assert "Nothing in this job can be spread" in capsys.readouterr().err


def test_a_node_without_kgx_or_with_another_version_is_refused(ray, monkeypatch):
    # The nodes share this environment, so they are asked for what it lacks, and then for Ray's own version.
    for distribution, message in [("kgx-absent", "has no kgx"), ("ray", f"has kgx {ray.__version__}")]:
        monkeypatch.setattr("kgx.core.cluster.nodes.DISTRIBUTION", distribution)
        with pytest.raises(kgx.KgxError, match=f"The node 127.0.0.1 {message}"), kgx.cluster("auto"):
            pass


def test_an_error_in_a_piece_is_one_line(ray):
    with (
        pytest.raises(kgx.KgxError, match=r"failed at it \(ZeroDivisionError") as raised,
        kgx.cluster("auto"),
    ):
        list(map_pieces("it", lambda item: 1 / item, [1, 0]))
    assert "\n" not in str(raised.value)


def test_ctrl_c_ends_a_wait_and_frees_the_cores(ray):
    def piece(_):
        for _ in range(60_000):
            time.sleep(0.01)

    with kgx.cluster("auto"):
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            list(map_pieces("it", piece, range(8)))
        assert list(map_pieces("it", abs, [-1, -2])) == [1, 2]


def test_a_cascade_survives_a_node_that_is_killed_in_mid_run(ray, nodes, graph, monkeypatch):
    def cascade():
        return kgx.independent_cascade(graph, seeds=["Ridley Scott"], probability=0.5, runs=100_000).to_dict()

    def advance(*_):
        if len(nodes.worker_nodes):
            kill_second_node(nodes)

    alone = cascade()
    monkeypatch.setattr(simulation, "ARCS_PER_CALL", 5000 * graph.relationship_count)
    monkeypatch.setattr(Task, "advance", advance)
    assert spread_as("cascades", cascade) == alone
    assert not nodes.worker_nodes
    add_node(nodes)


def test_training_survives_a_killed_node_and_comes_close_to_the_local_score(ray, nodes, monkeypatch, capsys):
    from kgx.core.cluster.gang import Gang

    graph, epochs, workers, run = grouped_triples(), 4, [], Gang.run

    def watched(gang, job, function):
        if job == "training" and len(workers) == epochs - 1:
            threading.Timer(0.01, kill_second_node, [nodes]).start()
        answers = run(gang, job, function)
        if job == "training":
            workers.append(sum(share.answers > 0 for share in answers))
        return answers

    def train():
        return kgx.train("rotate", graph, dim=32, epochs=epochs, holdout=0.15, device="cpu").summary

    monkeypatch.setattr(Gang, "run", watched)
    monkeypatch.setattr("kgx.models.kge.embedding._SCORES_IN_A_PIECE", 500_000)
    alone, spread = train(), spread_as("evaluation", train)
    assert workers[: epochs - 1] == [2] * (epochs - 1)
    assert workers[-1] == 1
    assert "A worker of the cluster was lost" in capsys.readouterr().err
    assert spread["metrics"]["mrr"] == pytest.approx(alone["metrics"]["mrr"], abs=0.01)
    assert spread["metrics"]["mrr"] > 0.9


def test_evaluation_and_scoring_equal_the_local_ones_once_training_has_freed_the_cores(ray, monkeypatch):
    from kgx.models.kge.ranking import Exam
    from kgx.models.kge.splits import facts_of

    assert {each["state"] for each in ray.util.placement_group_table().values()} <= {"REMOVED"}
    monkeypatch.setattr("kgx.models.kge.embedding._SCORES_IN_A_PIECE", 100_000)
    graph = grouped_triples()
    model = kgx.train("rotate", graph, dim=32, epochs=1, device="cpu")
    facts = facts_of(graph).triples
    exam = Exam(facts[::10], facts, model.embedding.size)
    questions = [(key, "r0", None) for key in graph.keys]
    assert np.array_equal(
        spread_as("evaluation", lambda: exam.ranks(model.embedding)), exam.ranks(model.embedding)
    )
    answers = spread_as("scoring", lambda: model.predict(questions=questions))
    assert answers.table.equals(model.predict(questions=questions).table)
