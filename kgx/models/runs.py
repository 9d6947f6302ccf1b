"""What the runs of models share: their limits, their figures and the check of their score."""

import time
from typing import TYPE_CHECKING, Any

from kgx.core import progress
from kgx.core.errors import KgxError

if TYPE_CHECKING:
    from kgx.models.checkpoints import History

MOST_VALIDATED = 5_000
# An epoch sees a sample of so many batches at most, so that a large run is checked in time.
MOST_STEPS = 50


def run_figures(history: "History", started: float, trained: float, judged: float) -> dict[str, Any]:
    """From the moments at which each part of a run that ends now began."""
    return {
        "epochs": history.epochs,
        "best_epoch": history.best_epoch,
        "validation_score": history.best_score,
        "train_seconds": trained - started,
        "eval_seconds": judged - trained,
        "refit_seconds": time.perf_counter() - judged,
    }


def check_score(summary: dict[str, Any], least: float | None) -> None:
    """Hold the first of the metrics against `--min-score` and the baseline."""
    measure, score = next(iter(summary["metrics"].items()))
    name, baseline = summary["baseline"]["name"], summary["baseline"][measure]
    if least is not None and score < least:
        raise KgxError(
            f"The test {measure} is {score:.3f}, below --min-score {least:g}, so nothing was written. "
            f"The baseline ({name}) scores {baseline:.3f}."
        )
    if score <= baseline:
        progress.warn(
            f"The model is no better than the baseline ({name}): {measure} {score:.3f} against {baseline:.3f}."
        )
