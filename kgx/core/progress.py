"""Messages and progress bars, on standard error. KGX_QUIET=1 leaves only the warnings."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Quicker steps than this leave no line behind.
NOTEWORTHY_SECONDS = 1.0

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    TextColumn("{task.fields[note]}", markup=False),
    console=_console,
    transient=True,
    refresh_per_second=4,
    redirect_stdout=False,
)
_bars_lock = threading.Lock()


def printable(text: str) -> str:
    """Defuse control characters, with which a name could otherwise command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def _quiet() -> bool:
    return os.environ.get("KGX_QUIET", "") not in ("", "0")


def say(message: str) -> None:
    if not _quiet():
        _console.print(printable(message))


def warn(message: str) -> None:
    _console.print(printable(f"Warning: {message}"), style="yellow")


def current_step() -> tuple[str | None, float]:
    """The description of the step under way, and the share of it that is done."""
    steps = _bars.tasks
    return (steps[0].description, steps[0].percentage / 100) if steps else (None, 0.0)


@dataclass(frozen=True)
class Task:
    """A running step. Any thread may advance it."""

    _bar: TaskID

    def advance(self, amount: float = 1) -> None:
        _bars.advance(self._bar, amount)

    def note(self, text: str) -> None:
        """Show a figure beside the bar, such as the latest validation score."""
        _bars.update(self._bar, note=printable(text))


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Task]:
    """Show a bar while a step runs, and a line with its time once a slow one is done."""
    started = time.perf_counter()
    with _bars_lock:
        bar = _bars.add_task(printable(description), total=total, note="")
        if _console.is_terminal and not _quiet():
            _bars.start()
    try:
        yield Task(bar)
    finally:
        with _bars_lock:
            _bars.remove_task(bar)
            if not _bars.tasks and _bars.live.is_started:
                _bars.stop()
    seconds = time.perf_counter() - started
    if seconds >= NOTEWORTHY_SECONDS:
        say(f"{description}: {seconds:.1f} s")
