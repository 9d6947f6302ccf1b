"""The state of a training run, in one safetensors file from which it can resume."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from kgx.core import progress
from kgx.core.errors import KgxError
from kgx.models.folders import flush_to_disk

FORMAT_VERSION = 1
# Training goes on for this many times as long as the last checkpoint took to write.
_WORK_PER_WRITE = 20


@dataclass
class History:
    """How a run has gone.

    Attributes:
        losses: The mean loss of each epoch.
        checks: The epoch and the validation score of each check.
        stalls: Checks in a row without progress.
        pace: What the learning rate is now multiplied by.
    """

    losses: list[float] = field(default_factory=list)
    checks: list[tuple[int, float]] = field(default_factory=list)
    stalls: int = 0
    pace: float = 1.0

    @property
    def epochs(self) -> int:
        return len(self.losses)

    @property
    def best_score(self) -> float | None:
        return max((score for _, score in self.checks), default=None)

    @property
    def best_epoch(self) -> int:
        return max(((score, epoch) for epoch, score in self.checks), default=(0, self.epochs))[1]


class Checkpoint:
    """The file of one run, which `identity` names."""

    def __init__(self, path: Path, identity: str) -> None:
        self._path, self._identity = path, identity
        self._next_write = 0.0

    def resume(self, current: Mapping[str, Tensor], best: Mapping[str, Tensor]) -> History:
        """Fill both states from the file, if it holds this run. Another run's is replaced only if finished."""
        if not self._path.exists():
            return History()
        try:
            with safe_open(self._path, "pt") as file, torch.no_grad():
                record = json.loads(file.metadata()["kgx"])
                if record["format"] > FORMAT_VERSION:
                    raise KgxError(f"{self._path} was written by a newer kgx. Upgrade kgx to resume from it.")
                if record["identity"] != self._identity:
                    if record["finished"]:
                        return History()
                    raise KgxError(
                        f"{self._path} holds an unfinished run on another graph or with other options. "
                        "Repeat that run's command, or name another checkpoint."
                    )
                for name, tensor in _named(current, best).items():
                    tensor.copy_(file.get_tensor(name))
                history = History(**record["history"])
        except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
            raise KgxError(f"{self._path} is damaged or is not a checkpoint. Name a new file.") from error
        history.checks = [(epoch, score) for epoch, score in history.checks]
        progress.say(f"Resuming after epoch {history.epochs} from {self._path}.")
        return history

    def due(self) -> bool:
        return time.monotonic() >= self._next_write

    def write(
        self, history: History, current: Mapping[str, Tensor], best: Mapping[str, Tensor], *, finished: bool
    ) -> None:
        started = time.monotonic()
        record = {
            "format": FORMAT_VERSION,
            "identity": self._identity,
            "finished": finished,
            "history": asdict(history),
        }
        tensors = {name: tensor.detach().contiguous() for name, tensor in _named(current, best).items()}
        partial = self._path.with_name(f".{self._path.name}.partial")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            save_file(tensors, partial, {"kgx": json.dumps(record)})
            flush_to_disk(partial)
            partial.replace(self._path)
        except (OSError, SafetensorError) as error:
            with suppress(OSError):
                partial.unlink()
            raise KgxError(f"Cannot write the checkpoint {self._path}: {error}") from error
        self._next_write = time.monotonic() + _WORK_PER_WRITE * (time.monotonic() - started)


def _named(current: Mapping[str, Tensor], best: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {**current, **{f"best/{name}": tensor for name, tensor in best.items()}}
