"""A killed run or a full disk loses no earlier model, and leaves nothing that passes for a whole one."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kgx
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models import snapshots
from tests.full_disk import file_size_limit
from tests.models.kge.graphs import people

GRAPH = Graph.from_triples(people())
OPTIONS = {"dim": 64, "epochs": 6, "refit": False}

# One process, to start torch once. At each stage it stops, and the test copies what a kill would leave.
_RUN = f"""
import sys
from pathlib import Path
import kgx
from kgx.models import checkpoints, saving
from tests.models.kge.graphs import people

def stopping(function, stage, wanted):
    def wrapped(*arguments, **options):
        returned = function(*arguments, **options)
        if wanted(*arguments):
            print(stage, flush=True)
            sys.stdin.readline()
        return returned
    return wrapped

checkpoints._WORK_PER_WRITE = 0
third = iter(range(100))
checkpoints.save_file = stopping(checkpoints.save_file, "training", lambda *_: next(third) == 2)
saving.save_file = stopping(saving.save_file, "writing", lambda *_: True)
Path.rename = stopping(Path.rename, "swapping", lambda *_: True)
folder = Path(sys.argv[1])
graph = kgx.Graph.from_triples(people())
kgx.train("rotate", graph, save=folder / "model", checkpoint=folder / "state", **{OPTIONS})
"""


@pytest.fixture(scope="module")
def earlier():
    return kgx.train("transe", GRAPH, dim=4, epochs=1)


@pytest.fixture(scope="module")
def unbroken():
    return kgx.train("rotate", GRAPH, **OPTIONS)


@pytest.fixture(scope="module")
def remains(earlier, tmp_path_factory):
    """What a run that replaces `earlier` has on disk at each stage. It is killed at the last."""
    root = tmp_path_factory.mktemp("killed")
    earlier.save(root / "swapping" / "model")
    with subprocess.Popen(
        [sys.executable, "-c", _RUN, root / "swapping"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[2],
    ) as process:
        for stage in ("training", "writing"):
            assert process.stdout.readline().strip() == stage
            shutil.copytree(root / "swapping", root / stage)
            print(file=process.stdin, flush=True)
        assert process.stdout.readline().strip() == "swapping"
        process.kill()
    return root


@pytest.mark.parametrize("stage", ["training", "writing", "swapping"])
def test_a_killed_run_keeps_the_earlier_model_and_resumes(
    stage, remains, earlier, unbroken, capsys, monkeypatch
):
    monkeypatch.delenv("KGX_QUIET", raising=False)
    folder = remains / stage
    assert np.array_equal(kgx.load_model(folder / "model").embeddings.matrix, earlier.embeddings.matrix)
    if stage == "writing":
        (unfinished,) = folder.glob(".model*/new")
        with pytest.raises(KgxError, match="not a saved model"):
            kgx.load_model(unfinished)
    kgx.train("rotate", GRAPH, save=folder / "model", checkpoint=folder / "state", **OPTIONS)
    assert f"Resuming after epoch {2 if stage == 'training' else 6}" in capsys.readouterr().err
    assert np.array_equal(kgx.load_model(folder / "model").embeddings.matrix, unbroken.embeddings.matrix)
    assert sorted(path.name for path in folder.iterdir()) == ["model", "state"]


@pytest.mark.parametrize(("dim", "room"), [(64, 10_000), (2, 1900)], ids=["vectors", "tables"])
def test_a_full_disk_keeps_the_earlier_model(dim, room, earlier, tmp_path):
    earlier.save(tmp_path / "model")
    model = kgx.train("rotate", GRAPH, dim=dim, epochs=1)
    with pytest.raises(KgxError, match="left as it was"), file_size_limit(room):
        model.save(tmp_path / "model")
    assert kgx.load_model(tmp_path / "model").run.name == "transe"
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]


def test_a_full_disk_keeps_the_earlier_checkpoint(unbroken, tmp_path, monkeypatch):
    monkeypatch.setenv("KGX_QUIET", "1")
    kgx.train("rotate", GRAPH, checkpoint=tmp_path / "state", **OPTIONS | {"epochs": 2})
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(KgxError, match="Cannot write the checkpoint"), file_size_limit(10_000):
        kgx.train("rotate", GRAPH, checkpoint=tmp_path / "state", **OPTIONS)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_full_temporary_folder_is_named(unbroken, monkeypatch):
    monkeypatch.setenv("KGX_QUIET", "1")
    monkeypatch.setattr(snapshots, "_KEPT_IN_MEMORY_BYTES", 1000)
    with pytest.raises(KgxError, match="set TMPDIR"), file_size_limit(10_000):
        kgx.train("rotate", GRAPH, **OPTIONS)
