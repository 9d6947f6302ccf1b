"""Runs the benchmarks and prints a Markdown table for each job."""

import argparse
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks import tables
from benchmarks.harness import DATA, Job


def topics() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    sources = {each.name: Path(__file__).with_name(f"{each.name}.py") for each in modules if not each.ispkg}
    return [
        name for name, path in sources.items() if re.search(r"(?m)^@(slow_)?benchmark$", path.read_text())
    ]


def run_job(name: str, job: Job, words: list[str], write: bool) -> None:
    write = write and tables.has_table(name)
    rows: list[tables.Cells] = []
    for outcome in job(*words):
        rows.append(outcome if isinstance(outcome, dict) else outcome.cells)
        print(" | ".join(rows[-1].values()), file=sys.stderr, flush=True)
        # Row by row, so that a long job which is stopped keeps what it measured.
        if write:
            tables.publish(name, tables.updated(tables.published(name), rows[-1]))
    if write and not words:
        tables.publish(name, rows)
    print(f"\n### {name}\n{tables.markdown(rows)}", flush=True)


def run(name: str, slow: bool, write: bool) -> None:
    name, *words = name.split(":")
    topic, _, only = name.partition(".")
    members = vars(import_module(f"benchmarks.{topic}"))
    jobs = {title: job for title, job in members.items() if hasattr(job, "is_slow")}
    if only and only not in jobs:
        sys.exit(f"{topic} has no job {only}. Its jobs are {', '.join(jobs)}.")
    for title in [only] if only else [title for title, job in jobs.items() if slow or not job.is_slow]:
        run_job(f"{topic}.{title}", jobs[title], words, write)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="TOPIC[.JOB[:WORD...]]", help=f"of {', '.join(topics())}; default: all"
    )
    parser.add_argument("--slow", action="store_true", help="also run the long jobs")
    parser.add_argument("--write", action="store_true", help="replace the tables in the docs")
    chosen = parser.parse_args()
    if not DATA.is_dir():
        parser.error(f"{DATA} does not exist. Set KGX_BENCHMARK_DATA to the folder of the data sets.")
    os.environ.setdefault("KGX_QUIET", "1")
    # As after `pip install`, each module is compiled once, and not at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if len(chosen.names) == 1:
        run(chosen.names[0], chosen.slow, chosen.write)
        return 0
    # A process for each, so that one topic's thread pools and memory do not slow the next.
    commands = [
        [sys.executable, "-m", "benchmarks", name, *["--slow"] * chosen.slow, *["--write"] * chosen.write]
        for name in chosen.names or topics()
    ]
    return max(subprocess.run(command, check=False).returncode for command in commands)


if __name__ == "__main__":
    sys.exit(main())
