"""The three losses, each summed over the answers of a batch."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from kgx.models.kge import kernels
from kgx.models.kge.batches import Batch
from kgx.models.kge.scorers import Metric, compare, compare_all

LossName = Literal["softmax", "margin", "self-adversarial"]


@dataclass(frozen=True)
class Loss:
    """Contrasts each answer with the batch's negatives.

    Softmax also counts the query's own entity as a negative. It is the commonest wrong answer of most models,
    and a sample seldom holds it.

    Attributes:
        margin: By how much an answer should win; for "self-adversarial", the distance that divides true from false.
        penalty: The weight of |query|² + |answer|², the duality-induced regulariser of Zhang et al. (2020).
        stand_for: How many entities each negative stands for in the softmax.
    """

    name: LossName
    metric: Metric
    margin: float = 1.0
    penalty: float = 0.0
    stand_for: float = 1.0

    def __call__(
        self, batch: Batch, queries: Tensor, own: Tensor, answers: Tensor, negatives: Tensor
    ) -> Tensor:
        """The loss from the vectors of the batch's queries, their entities, its answers and its negatives."""
        if self.name == "softmax" and self.metric != "manhattan" and queries.is_cpu:
            fused: Tensor = _FusedSoftmax.apply(self, batch, queries, own, answers, negatives)
            return fused
        return self.plain(batch, queries, own, answers, negatives)

    def plain(self, batch: Batch, queries: Tensor, own: Tensor, answers: Tensor, negatives: Tensor) -> Tensor:
        """The same in plain torch, for any device."""
        owners = torch.as_tensor(_owners(batch), device=queries.device)
        asked = queries.index_select(0, owners)
        right, wrong = compare(asked, answers, self.metric), compare_all(queries, negatives, self.metric)
        if self.name == "softmax":
            excused = torch.as_tensor(~_own_is_wrong(batch), device=queries.device)
            itself = compare(queries, own, self.metric).masked_fill(excused, -torch.inf)
            rivals = torch.logaddexp(wrong.logsumexp(dim=1) + np.log(self.stand_for), itself)
            losses = softplus(rivals[owners] - right)
        elif self.name == "margin":
            losses = (wrong.index_select(0, owners) + (self.margin - right)[:, None]).relu().mean(dim=1)
        else:
            offset = 0.0 if self.metric == "dot" else self.margin
            hardness = wrong.detach().softmax(dim=1)
            losses = softplus(-right - offset) + (hardness * softplus(wrong + offset)).sum(dim=1)[owners]
        if self.penalty:
            losses = losses + self.penalty * (asked.square().sum(dim=1) + answers.square().sum(dim=1))
        return losses @ torch.as_tensor(batch.weights, device=queries.device)[owners]


@cache
def product_type() -> torch.dtype:
    """bfloat16 where the CPU multiplies it natively, which is several times as fast."""
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native and torch.backends.mkldnn.is_available() else torch.float32


class _FusedSoftmax(torch.autograd.Function):
    """The softmax loss and its gradients in three matrix products and one pass over the scores."""

    @staticmethod
    def forward(
        context: Any,
        loss: Loss,
        batch: Batch,
        queries: Tensor,
        own: Tensor,
        answers: Tensor,
        negatives: Tensor,
    ) -> Tensor:
        euclidean = loss.metric == "euclidean"
        short_queries, short_negatives = queries.to(product_type()), negatives.to(product_type())
        products = (short_queries @ short_negatives.T).float()
        vectors = [each.detach().contiguous() for each in (queries, own, answers)]
        gradients = [torch.empty_like(each) for each in vectors]
        column_sums = torch.zeros(len(negatives))
        squares = torch.linalg.vector_norm(negatives, dim=1).square()
        total = kernels.softmax_gradients(
            batch.starts,
            batch.weights,
            _own_is_wrong(batch),
            euclidean,
            float(loss.stand_for),
            float(loss.penalty),
            *(each.numpy() for each in (products, *vectors, squares, *gradients, column_sums)),
        )
        slopes = products.to(product_type())
        gradients[0] += (slopes @ short_negatives).float()
        gradients.append((slopes.T @ short_queries).float())
        if euclidean:
            gradients[3].addcmul_(negatives, column_sums[:, None], value=-1)
        context.gradients = gradients
        return torch.tensor(total)

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        # Without another reference, autograd takes the gradients as they are and does not copy them.
        gradients, context.gradients = context.gradients, None
        factor = float(outer[0])
        return None, None, *(each if factor == 1 else each.mul_(factor) for each in gradients)


def _owners(batch: Batch) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(batch.entities)), np.diff(batch.starts))


def _own_is_wrong(batch: Batch) -> NDArray[np.bool_]:
    """For each query, whether its own entity is none of its answers."""
    return ~np.logical_or.reduceat(batch.answers == batch.entities[_owners(batch)], batch.starts[:-1])
