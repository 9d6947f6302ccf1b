"""The archive of classes may only ever shorten a start."""

import subprocess

import pytest

from kgx.database.server.jars import LONG_TERM
from kgx.database.server.jvm import Jvm


@pytest.fixture
def jvm(tmp_path, monkeypatch):
    for name in ("NEO4J_HOME", "NEO4J_CONF"):
        monkeypatch.setenv(name, str(tmp_path))
    for folder in ("plugins", "cache"):
        (tmp_path / folder).mkdir()
    jvm = Jvm(LONG_TERM, tmp_path)
    jvm._archive = tmp_path / "cache" / "classes-test.jsa"
    return jvm


def runs(command):
    return (
        subprocess.run([*command, "org.neo4j.cli.AdminTool", "--version"], capture_output=True).returncode
        == 0
    )


def test_a_whole_recording_is_kept_and_a_damaged_one_does_no_harm(jvm, tmp_path):
    recording = tmp_path / "classes.jsa"
    assert runs(jvm.command(may_record=True))
    if not recording.exists():
        pytest.skip("this Java cannot share classes")
    whole = recording.read_bytes()

    def keep(content):
        recording.unlink(missing_ok=True)
        recording.write_bytes(content)
        jvm.keep_recording()
        assert not recording.exists()
        return jvm._archive.exists()

    assert not keep(whole[: len(whole) // 2])
    assert keep(whole)
    assert f"-XX:SharedArchiveFile={jvm._archive}" in jvm.command(may_record=True)
    jvm._archive.write_bytes(whole[:10_000].ljust(len(whole), b"\0"))
    assert runs(jvm.command())


def test_a_server_with_plugins_records_nothing_for_the_others(jvm, tmp_path):
    (tmp_path / "plugins" / "mine.jar").touch()
    assert jvm.command(may_record=True) == jvm.command()
