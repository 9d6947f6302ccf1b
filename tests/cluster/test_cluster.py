"""What needs no cluster, and the outcome of each test in on_two_nodes.py, which runs in a namespace of its own."""

import re
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import kgx
from benchmarks.two_nodes import isolated, why_not_isolated
from kgx.cli.main import main
from kgx.workflows.job import job_options

INNER = Path(__file__).with_name("on_two_nodes.py")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if reason := why_not_isolated():
        pytest.skip(f"Ray runs only in a network namespace, and none can be made: {reason}")
    folder = tmp_path_factory.mktemp("ray")
    options = [f"--junitxml={folder}/report.xml", f"--basetemp={folder}/files", "-p", "no:cacheprovider"]
    run = subprocess.run(
        isolated("-m", "pytest", INNER, *options), capture_output=True, text=True, timeout=600
    )
    assert (folder / "report.xml").exists(), run.stdout + run.stderr
    return {case.get("name"): case for case in ElementTree.parse(folder / "report.xml").iter("testcase")}


@pytest.mark.parametrize("name", re.findall(r"(?m)^def (test_\w+)", INNER.read_text()))
def test_on_two_nodes(name, outcomes):
    faults = [fault.text or fault.tag for fault in outcomes[name]]
    assert not faults, faults[0]


@pytest.fixture
def own_port():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield own


def failure(capsys, films, address):
    status = main(["run", "pagerank", "--from", str(films), "--ray", address])
    return status, capsys.readouterr().err


@pytest.mark.parametrize("address", ["", "local", "head", "ray://head:10001", "head:0", "head:70000", "6379"])
def test_what_is_no_address_of_a_head_is_wrong_usage(address, capsys, films):
    status, message = failure(capsys, films, address)
    assert status == 2
    assert "HOST:PORT" in message


def test_without_ray_the_message_names_the_extra(capsys, films, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, message = failure(capsys, films, "auto")
    assert status == 1
    assert "kgx-neo4j[ray]" in message


def test_a_head_that_does_not_answer_is_named(own_port, capsys, films):
    port = own_port.getsockname()[1]
    status, message = failure(capsys, films, f"127.0.0.1:{port}")
    assert status == 1
    assert f"No Ray cluster answers at 127.0.0.1, port {port}" in message


def test_a_machine_outside_the_cluster_is_told_how_to_join(own_port, capsys, films, monkeypatch):
    own_port.listen()
    monkeypatch.setattr(psutil, "process_iter", lambda _: [])
    address = f"127.0.0.1:{own_port.getsockname()[1]}"
    status, message = failure(capsys, films, address)
    assert status == 1
    assert f"ray start --address={address} --num-cpus=0" in message


@pytest.mark.parametrize("run", ["betweenness", "node2vec"])
def test_a_job_of_the_worker_cannot_name_a_cluster(run):
    with pytest.raises(kgx.UsageError, match="'ray'"):
        job_options({"run": run, "ray": "auto"})


def test_ray_is_not_imported_until_a_cluster_is_named():
    script = (
        "import sys, kgx, kgx.cli.main as m; kgx.cluster; m.main(['--help']); m.main(['load', '--help']); "
        "assert 'ray' not in sys.modules"
    )
    assert "--ray" in subprocess.check_output([sys.executable, "-c", script], text=True)
