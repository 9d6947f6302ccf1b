"""What every benchmark uses.

A benchmark is a function marked `@benchmark` in any module of this folder. It yields a `Comparison` for each
race against a peer, a `Figure` for each measurement that has none, or a dict for a row with columns of its own.
A job whose rows take long accepts words, which choose the rows to run.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Returned = TypeVar("Returned")

DATA = Path(os.environ.get("KGX_BENCHMARK_DATA") or Path(__file__).parents[2] / "shared" / "data")
# Peers' environments and jars, and generated inputs.
PEERS = Path(__file__).parent / ".peers"
# A process starts with its parent's peak of memory as its own, so a small one stands between.
_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print("\\n", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Comparison:
    """One job done by kgx and by a peer. `target` is the wanted ratio; `quality` shows that both did it as well."""

    job: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float | None = None
    quality: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def cells(self) -> dict[str, str]:
        return {
            "Job": self.job,
            "Peer": self.peer,
            "kgx": f"{self.seconds:.3g} s",
            "Peer's time": f"{self.peer_seconds:.3g} s",
            "Ratio": f"{self.ratio:.3g}x" if self.ratio < 100 else f"{self.ratio:,.0f}x",
            "Target": "" if self.target is None else goal(f"{self.target:g}x", self.ratio >= self.target),
            "Quality": self.quality,
        }


@dataclass(frozen=True)
class Figure:
    job: str
    value: str
    target: str = ""

    @property
    def cells(self) -> dict[str, str]:
        return {"Job": self.job, "Measured": self.value, "Target": self.target}


def goal(target: str, met: bool) -> str:
    return target if met else f"{target}, missed"


Job = Callable[..., Iterator[Comparison | Figure | dict[str, str]]]


def benchmark(job: Job) -> Job:
    """Mark a benchmark that runs by default."""
    job.is_slow = False
    return job


def slow_benchmark(job: Job) -> Job:
    """Mark a benchmark that runs only when named."""
    job.is_slow = True
    return job


def timed(work: Callable[[], Returned], *, repeat: int = 1, warm: bool = False) -> tuple[float, Returned]:
    """The best time of `repeat` calls, after an untimed one if `warm`, and what the last one returned."""
    if warm:
        work()
    times = []
    for _ in range(repeat):
        started = time.perf_counter()
        returned = work()
        times.append(time.perf_counter() - started)
    return min(times), returned


def run_measured(*arguments: object) -> tuple[float, float, str]:
    """Run Python with these arguments, and return its seconds, its peak memory in GB and its output."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _REPORT_PEAK, sys.executable, *map(str, arguments)]
    *lines, peak = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    peak_bytes = int(peak) * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, peak_bytes / 1e9, "\n".join(lines)
