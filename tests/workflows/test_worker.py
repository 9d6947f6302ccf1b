import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from unittest.mock import Mock

import polars as pl
import psutil
import pytest

import kgx
from kgx.core.results import Summary
from kgx.database.connection import DatabaseError
from kgx.workflows import job, worker


def jobs(db):
    return {each["id"]: each for (each,) in db.fetch("MATCH (job:KgxJob) RETURN properties(job)")}


def test_jobs_are_done_once_by_two_workers_and_a_bad_one_says_why(db, films):
    db.load(films)
    db.execute(
        "CREATE (:KgxJob {id: 1, run: 'pagerank', write: 'rank', label: 'Film', damping: 0.5}), "
        "(:KgxJob {id: 2, run: 'degree'}), (:KgxJob {id: 3, run: 'pagerank', labels: ['Flim']})"
    )
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: db.worker(once=True), range(2)))
    assert (sum(each.done for each in reports), sum(each.failed for each in reports)) == (2, 1)
    found = jobs(db)
    assert [(found[i]["status"], found[i]["attempts"]) for i in (1, 2, 3)] == [
        ("done", 1),
        ("done", 1),
        ("failed", 1),
    ]
    assert db.fetch("MATCH (n:Film) RETURN sum(n.rank)")[0][0] == pytest.approx(found[1]["progress"])
    assert json.loads(found[2]["result"])["rows"][0]["name"] == "Drama"
    assert "Did you mean Film" in found[3]["error"]
    assert sorted(db.query("jobs").table["status"]) == ["done", "done", "failed"]


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_outlives_its_worker(db, tmp_path, sent):
    db.execute("CREATE (:A)-[:TO]->(:A), (:KgxJob {id: 1, run: 'pagerank', write: 'rank'})")
    with subprocess.Popen(
        [sys.executable, "-m", "kgx", "worker", "--heartbeat", tmp_path / "alive"]
    ) as first:
        try:
            while not (children := psutil.Process(first.pid).children()):
                assert first.poll() is None
                time.sleep(0.01)
        finally:
            first.send_signal(sent)
    psutil.wait_procs(children, timeout=10)
    assert (tmp_path / "alive").exists()
    if sent == signal.SIGTERM:
        assert (first.returncode, jobs(db)[1]["status"]) == (0, "queued")
        return
    assert db.worker(once=True).done == 0, "the claim has not run out yet"
    db.execute("MATCH (job:KgxJob) SET job.kgx_deadline = 0")
    assert db.worker(once=True).done == 1
    assert (jobs(db)[1]["attempts"], db.fetch("MATCH (n:A) RETURN count(n.rank)")[0][0]) == (2, 2)


def test_the_worker_and_its_job_ride_out_a_lost_server(db, monkeypatch):
    db.execute("CREATE (:KgxJob {id: 1, run: 'pagerank'})")
    lost = DatabaseError("Cannot reach Neo4j.")

    def reports(claim):
        yield job._outcome({"job": claim.job, "address": asdict(db.address)})

    rounds = [lost, None, None, worker._Terminated]
    monkeypatch.setattr(worker, "apply_statuses", Mock(side_effect=rounds))
    monkeypatch.setattr(worker, "POLL_SECONDS", 0)
    monkeypatch.setattr(worker, "_reports", reports)
    monkeypatch.setattr(
        job.Database, "run", Mock(side_effect=[lost, Summary(table=pl.DataFrame({"a": [1]}))]), raising=False
    )
    assert db.worker().summary == {"done": 1, "failed": 0, "interrupted": 1}
    assert (jobs(db)[1]["status"], jobs(db)[1]["attempts"]) == ("done", 2)


def test_a_job_that_keeps_killing_its_workers_fails(db):
    db.execute("CREATE (:KgxJob {id: 1, run: 'pagerank', status: 'running', attempts: 3})")
    assert db.worker(once=True).failed == 1
    assert "died 3 times" in jobs(db)[1]["error"]


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"run": "pagerank", "cypher": "RETURN 1"}, "cannot use 'cypher'"),
        ({"run": "transe", "save": "model"}, "cannot use 'save'"),
        ({"run": "transe", "checkpoint": "folder"}, "cannot use 'checkpoint'"),
        ({"run": "pagerank", "dumping": 1}, "Did you mean damping"),
        ({"run": "os.system"}, "Unknown algorithm or model"),
        ({}, "needs `run`"),
    ],
)
def test_a_job_can_name_no_file_or_code(properties, message):
    with pytest.raises(kgx.UsageError, match=message):
        job.job_options(properties)
