"""From a network's outputs to losses, predictions and metrics, for classes, sets of classes and numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.sparse import beside
from kgx.models.gnn.targets import Truth

Floats = NDArray[np.floating]

_TEMPERATURES = np.geomspace(0.25, 4, 17)
_FEWEST_TO_CALIBRATE = 50


@dataclass(frozen=True)
class Outcome:
    """How to read the outputs.

    Attributes:
        classes: The value of each output, or None for a regression.
        several: Whether each class is a question of its own.
        centre: With `scale`, what turns a regression's output into its unit.
        scale: For classes, what the outputs are multiplied by so that confidence is calibrated.
        threshold: With `several`, the probability from which a class is predicted.
    """

    classes: list[Any] | None
    several: bool = False
    centre: float = 0.0
    scale: float = 1.0
    threshold: float = 0.5

    @classmethod
    def of(cls, truth: Truth, train: Rows) -> "Outcome":
        if truth.classes is not None:
            return cls(truth.classes, truth.several)
        values = truth.of(train)
        return cls(None, centre=float(values.mean()), scale=float(values.std()) or 1.0)

    @property
    def width(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def loss(self, outputs: Tensor, wanted: Floats) -> Tensor:
        if self.classes is None:
            return mse_loss(outputs, beside((wanted - self.centre) / self.scale, outputs).float())
        members = beside(wanted, outputs)
        if self.several:
            return binary_cross_entropy_with_logits(outputs, members, reduction="sum") / len(members)
        return (outputs.logsumexp(dim=1) - (outputs * members).sum(dim=1) / members.sum(dim=1)).mean()

    def merit(self, outputs: Tensor, wanted: Floats) -> float:
        """What early stopping maximises. The loss breaks the ties that accuracy has on few examples."""
        loss = float(self.loss(outputs, wanted))
        if self.classes is None or self.several:
            return -loss
        return float(wanted[np.arange(len(wanted)), outputs.argmax(dim=1).cpu().numpy()].mean()) - loss / 20

    def calibrated(self, outputs: Tensor, wanted: Floats) -> "Outcome":
        """With the temperature, or the threshold, that fits these validation examples best."""
        if self.classes is None or len(wanted) < _FEWEST_TO_CALIBRATE:
            return self
        if self.several:
            choices = [replace(self, threshold=tenths / 10) for tenths in range(5, 0, -1)]
            return max(choices, key=lambda each: each.metrics(outputs, wanted)["micro_f1"])
        return replace(
            self, scale=float(min(_TEMPERATURES, key=lambda each: float(self.loss(outputs * each, wanted))))
        )

    def predictions(self, outputs: Tensor) -> dict[str, pl.Series]:
        """A `prediction` and, for classes, its probability as `confidence`: of several, their mean."""
        values = self._values(outputs)
        if self.classes is None:
            return {"prediction": pl.Series(values[:, 0])}
        classes, chosen = pl.Series(self.classes), self._chosen(values)
        confidence = pl.Series((values * chosen).sum(axis=1) / chosen.sum(axis=1))
        if not self.several:
            return {"prediction": classes.gather(values.argmax(axis=1)), "confidence": confidence}
        rows, places = np.nonzero(chosen)
        table = pl.DataFrame({"row": rows, "class": classes.gather(places), "chance": values[rows, places]})
        lists = table.sort("row", -pl.col("chance"), maintain_order=True).group_by("row", maintain_order=True)
        return {"prediction": lists.agg("class")["class"], "confidence": confidence}

    def metrics(self, outputs: Tensor, wanted: Floats) -> dict[str, float]:
        return self._metrics(self._values(outputs), wanted)

    def baseline(self, truth: Truth, train: Rows, wanted: Floats) -> dict[str, Any]:
        """The metrics of giving every example the training examples' mean, or their commonest classes."""
        mean = np.asarray(truth.members[train].sum(axis=0)) / len(train)
        name = "mean" if self.classes is None else "commonest class"
        return {"name": name, **self._metrics(np.broadcast_to(mean, wanted.shape), wanted)}

    def _values(self, outputs: Tensor) -> Floats:
        if self.classes is None:
            return np.asarray(outputs.double().cpu().numpy() * self.scale + self.centre)
        scaled = outputs.double() * self.scale
        return (scaled.sigmoid() if self.several else torch.softmax(scaled, dim=1)).cpu().numpy()

    def _chosen(self, chances: Floats) -> NDArray[np.bool_]:
        chosen = (chances >= self.threshold) & self.several
        chosen[np.arange(len(chances)), chances.argmax(axis=1)] = True
        return chosen

    def _metrics(self, values: Floats, wanted: Floats) -> dict[str, float]:
        if self.classes is None:
            squared, variance = float(np.mean((values - wanted) ** 2)), float(wanted.var())
            absolute = float(np.abs(values - wanted).mean())
            return {"r2": 1 - squared / variance if variance else 0.0, "rmse": squared**0.5, "mae": absolute}
        chosen = self._chosen(values)
        hits, sizes = (chosen * wanted).sum(axis=0), chosen.sum(axis=0) + wanted.sum(axis=0)
        return {
            "accuracy": float(wanted[np.arange(len(wanted)), values.argmax(axis=1)].mean(dtype=np.float64)),
            "macro_f1": float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0])),
            "micro_f1": float(2 * hits.sum() / sizes.sum()),
        }
