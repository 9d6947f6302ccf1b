"""The three losses, each summed over the answers of a batch."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from kgx.models.kge.batches import Batch
from kgx.models.kge.kernels import Floats
from kgx.models.kge.scorers import Metric, compare, compare_all
from kgx.models.kge.softmax import Contrast, Settings

LossName = Literal["softmax", "margin", "self-adversarial"]


@dataclass(frozen=True)
class Loss:
    """Contrasts each answer with the batch's negatives.

    Softmax also counts the query's own entity as a negative. It is the commonest wrong answer of most models,
    and a sample seldom holds it.

    Attributes:
        margin: By how much an answer should win; for "self-adversarial", the distance that divides true from false.
        penalty: The weight of |query|² + |answer|², the duality-induced regulariser of Zhang et al. (2020).
        pressure: The weight of the negatives in the softmax. Below 1, answers that already win are left alone.
        draws: On the CPU, how many negatives carry the softmax's gradient for an answer that loses.
    """

    name: LossName
    metric: Metric
    margin: float = 1.0
    penalty: float = 0.0
    pressure: float = 1.0
    draws: int = 12

    def __call__(self, batch: Batch, queries: Tensor, vectors: Tensor) -> Tensor:
        """The loss of a batch whose entities, answers and negatives are rows of `vectors`."""
        if self.fuses(queries):
            fused: Tensor = _FusedSoftmax.apply(self, batch, queries, vectors)
            return fused
        return self.plain(batch, queries, vectors)

    def fuses(self, vectors: Tensor) -> bool:
        """Whether `contrast` can take the place of `plain`."""
        return self.name == "softmax" and self.metric != "manhattan" and vectors.is_cpu

    def contrast(self, batch: Batch, queries: Floats, vectors: Floats) -> Contrast:
        settings = Settings(self.metric == "euclidean", float(self.penalty), self.draws)
        return Contrast(settings, batch, queries, vectors, self._offsets(batch))

    def plain(self, batch: Batch, queries: Tensor, vectors: Tensor) -> Tensor:
        """The loss in plain torch, for any device."""

        def sent(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(array).to(queries.device, non_blocking=True)

        owners = sent(np.repeat(np.arange(len(queries)), np.diff(batch.starts)))
        own, answers, negatives = (
            vectors.index_select(0, sent(rows)) for rows in (batch.entities, batch.answers, batch.negatives)
        )
        asked = queries.index_select(0, owners)
        right, wrong = compare(asked, answers, self.metric), compare_all(queries, negatives, self.metric)
        if self.name == "softmax":
            itself = compare(queries, own, self.metric).masked_fill(sent(~batch.own_is_wrong), -torch.inf)
            rivals = torch.logaddexp((wrong + sent(self._offsets(batch))).logsumexp(dim=1), itself)
            losses = softplus(rivals[owners] - right)
        elif self.name == "margin":
            losses = (wrong.index_select(0, owners) + (self.margin - right)[:, None]).relu().mean(dim=1)
        else:
            offset = 0.0 if self.metric == "dot" else self.margin
            hardness = wrong.detach().softmax(dim=1)
            losses = softplus(-right - offset) + (hardness * softplus(wrong + offset)).sum(dim=1)[owners]
        if self.penalty:
            losses = losses + self.penalty * (asked.square().sum(dim=1) + answers.square().sum(dim=1))
        return losses @ sent(batch.weights)[owners]

    def _offsets(self, batch: Batch) -> Floats:
        """With these added to their scores, the negatives stand for all entities in the softmax."""
        return np.log(self.pressure / batch.chances).astype(np.float32)


class _FusedSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, loss: Loss, batch: Batch, queries: Tensor, vectors: Tensor) -> Tensor:
        contrast = loss.contrast(batch, *(each.detach().contiguous().numpy() for each in (queries, vectors)))
        of_vectors = torch.zeros(vectors.shape)
        for rows, gradients in contrast.row_gradients():
            of_vectors.numpy()[rows] = gradients
        context.gradients = torch.from_numpy(contrast.query_gradients), of_vectors
        return torch.tensor(contrast.loss)

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        # Without another reference, autograd takes the gradients as they are and does not copy them.
        gradients, context.gradients = context.gradients, None
        factor = float(outer[0])
        return None, None, *(each if factor == 1 else each.mul_(factor) for each in gradients)
