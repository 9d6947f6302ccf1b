"""Runs the benchmarks and prints a Markdown table for each module."""

import argparse
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import DATA, Comparison, Figure

HEADER = "| Job | Peer | kgx | Peer's time | Ratio | Target | Quality |\n|---|---|---|---|---|---|---|"


def row(outcome: Comparison | Figure) -> str:
    if isinstance(outcome, Figure):
        return f"| {outcome.job} | | {outcome.value} | | | {outcome.target} | |"
    target = (
        ""
        if outcome.target is None
        else f"{outcome.target:g}x" + ", missed" * (outcome.ratio < outcome.target)
    )
    times = f"{outcome.seconds:.3g} s | {outcome.peer_seconds:.3g} s"
    return (
        f"| {outcome.job} | {outcome.peer} | {times} | {outcome.ratio:.3g}x | {target} | {outcome.quality} |"
    )


def topics() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    sources = {each.name: Path(__file__).with_name(f"{each.name}.py") for each in modules if not each.ispkg}
    return [
        name for name, path in sources.items() if re.search(r"(?m)^@(slow_)?benchmark$", path.read_text())
    ]


def run(name: str, slow: bool) -> None:
    topic, _, only = name.partition(".")
    jobs = {
        name: job
        for name, job in vars(import_module(f"benchmarks.{topic}")).items()
        if hasattr(job, "is_slow")
    }
    print(f"\n### {name}\n{HEADER}", flush=True)
    for job in [jobs[only]] if only else [job for job in jobs.values() if slow or not job.is_slow]:
        for outcome in job():
            print(row(outcome), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="TOPIC[.JOB]", help=f"of {', '.join(topics())}; default: all"
    )
    parser.add_argument("--slow", action="store_true", help="also run the long jobs")
    chosen = parser.parse_args()
    if not DATA.is_dir():
        parser.error(f"{DATA} does not exist. Set KGX_BENCHMARK_DATA to the folder of the data sets.")
    os.environ.setdefault("KGX_QUIET", "1")
    if len(chosen.names) == 1:
        run(chosen.names[0], chosen.slow)
        return 0
    # A process for each, so that one topic's thread pools and memory do not slow the next.
    commands = [
        [sys.executable, "-m", "benchmarks", name, *["--slow"] * chosen.slow]
        for name in chosen.names or topics()
    ]
    return max(subprocess.run(command, check=False).returncode for command in commands)


if __name__ == "__main__":
    sys.exit(main())
