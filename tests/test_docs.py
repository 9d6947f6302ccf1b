"""Runs the `sh` and `python` examples of each page in order, beside the sample and against an empty database."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kgx.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def run_shell(script):
    commands = (
        [shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines()]
        if "<<" not in script
        else [["cat"]]
    )
    commands = [words for words in commands if words]
    # Plain kgx commands run in this process, which saves seconds of imports for each.
    if all(words[0] == "kgx" and not {"|", ">", "<", "&&"} & set(words) for words in commands):
        for words in commands:
            assert main(words[1:]) == 0, shlex.join(words)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, db, films, tmp_path, monkeypatch):
    shutil.copy(films, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = {}
    for language, code in examples(page):
        if language == "sh":
            run_shell(code)
        else:
            exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_table_of_figures_is_filled_and_has_a_job_that_rewrites_it(page):
    blocks = re.findall(
        r"<!-- figures: (\w+)\.(\w+) -->\n(.*?)<!-- end -->", page.read_text("utf-8"), re.DOTALL
    )
    for topic, job, table in blocks:
        assert f"benchmark\ndef {job}(" in (ROOT / "benchmarks" / f"{topic}.py").read_text("utf-8"), job
        assert table.startswith("|"), job
