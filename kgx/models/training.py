"""The epoch loop that every torch model shares: early stopping, checkpoints and the learning curve."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
import torch
from torch import Tensor

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError
from kgx.core.parallel import thread_count
from kgx.core.results import Chart
from kgx.models.checkpoints import Checkpoint, History
from kgx.models.snapshots import Snapshot


class Learner(Protocol):
    """Something that learns, an epoch at a time."""

    def epoch(self, random: np.random.Generator, pace: float) -> float:
        """Make one pass with the learning rate multiplied by `pace`, and return the mean loss."""

    def state(self) -> Mapping[str, Tensor]:
        """The live tensors of the weights and the optimiser. The loop restores them in place."""


@dataclass(frozen=True)
class Schedule:
    """How long to train.

    Attributes:
        epochs: The most epochs.
        patience: Stop after this many checks in a row without progress.
        check_every: Epochs between checks of the validation score.
        slowdown: What a check without progress multiplies the pace by.
        tolerance: The share by which the score must rise to count as progress.
        annealing: Over this last share of the epochs, the pace falls steadily towards 0.
    """

    epochs: int
    patience: int = 3
    check_every: int = 1
    slowdown: float = 1.0
    tolerance: float = 0.0
    annealing: float = 0.0

    def pace(self, epoch: int) -> float:
        return min(1.0, (1 - epoch / self.epochs) / self.annealing) if self.annealing else 1.0


def choose_device(name: str = "auto") -> torch.device:
    """The device of this name; for "auto", CUDA if present. Also gives torch kgx's number of threads."""
    torch.set_num_threads(thread_count())
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = name.lower().partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdecimal()):
        raise UsageError(f"device must be auto, cpu, cuda or cuda:N, got {name!r}.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise KgxError(f"torch finds no CUDA device {name!r}. Use --device cpu.")
    return torch.device(f"cuda:{int(number or 0)}" if kind == "cuda" else "cpu")


def check_memory(needed: int, device: torch.device, remedy: str) -> None:
    """Say how much memory a large run needs, and refuse one that cannot fit."""
    import psutil

    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    estimate = f"Training needs about {needed / 1e9:,.1f} GB"
    if needed > free:
        raise KgxError(f"{estimate}, but {free / 1e9:,.1f} GB is free on {device}. {remedy}")
    if needed > 1e9:
        progress.say(f"{estimate} of the {free / 1e9:,.1f} GB free on {device}.")


def check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise KgxError("Training diverged, so nothing was written. Lower --learning-rate.")


def fit(
    learner: Learner,
    schedule: Schedule,
    *,
    seed: int,
    validate: Callable[[], float] | None = None,
    description: str = "Training",
    checkpoint: Path | None = None,
    identity: str = "",
) -> History:
    """Train, and leave the learner in the state that validated best (or in its last, without `validate`).

    Args:
        validate: Gives the current score on validation data; higher is better.
        checkpoint: A file to keep the state in, and to resume from. A resumed run equals an unbroken one.
        identity: Names the data and options, so that only the same run resumes.
    """
    best = Snapshot(learner.state() if validate else {})
    with progress.task(description, schedule.epochs) as task:
        file = Checkpoint(checkpoint, identity) if checkpoint else None
        history = file.resume(learner.state(), best.tensors) if file else History()
        task.advance(history.epochs)
        while history.epochs < schedule.epochs and history.stalls < schedule.patience:
            # Each epoch has a generator of its own, so that a checkpoint need not hold one.
            random = np.random.default_rng([seed, history.epochs])
            loss = learner.epoch(random, min(history.pace, schedule.pace(history.epochs)))
            check_finite(loss)
            history.losses.append(loss)
            if validate and (history.epochs % schedule.check_every == 0 or history.epochs == schedule.epochs):
                if _record(history, validate(), schedule):
                    best.take(learner.state())
                task.note(f"validation {history.best_score:.3f}")
            if file and file.due():
                file.write(history, learner.state(), best.tensors, finished=False)
            task.advance()
        if file:
            file.write(history, learner.state(), best.tensors, finished=True)
        if history.checks:
            best.restore(learner.state())
    check_finite(sum(float(tensor.detach().sum()) for tensor in learner.state().values()))
    return history


def learning_curve(history: History, measure: str) -> list[Chart]:
    """Charts of the validation score, whose name is `measure`, and of the loss."""
    losses = pl.DataFrame({"epoch": range(1, history.epochs + 1), "loss": history.losses})
    charts = [Chart("Training loss", losses, "epoch", "loss")]
    if history.checks:
        scores = pl.DataFrame(history.checks, schema=["epoch", measure], orient="row")
        charts.insert(0, Chart("Learning curve, on validation data", scores, "epoch", measure))
    return charts


def _record(history: History, score: float, schedule: Schedule) -> bool:
    """Note a check, and say whether it is the best so far."""
    check_finite(score)
    earlier = history.best_score
    history.checks.append((history.epochs, score))
    if earlier is None or score > earlier + schedule.tolerance * abs(earlier):
        history.stalls = 0
    else:
        history.stalls += 1
        history.pace *= schedule.slowdown
    return earlier is None or score >= earlier
