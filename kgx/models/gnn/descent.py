"""Gradient descent on a module, as a learner for the shared training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from kgx.models.checkpoints import History
from kgx.models.gnn.sparse import Matrix, Sparse, beside
from kgx.models.training import Schedule

# The source of dropout and sampling while training, and None otherwise.
Noise = np.random.Generator | None

_FURTHER_SHARE = 0.25
# From so many entries on, the products of a sparse matrix save more by skipping the dropped ones than that costs.
_MANY_ENTRIES = 500_000


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Seed the modules that are made meanwhile, and leave torch's generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def dropout(values: Tensor, chance: float, noise: Noise) -> Tensor:
    """Dropout by one random byte for each value, which is ten times as fast as torch's on a CPU."""
    limit = min(round(256 * chance), 255)
    if noise is None or not limit:
        return values
    draws = noise.bit_generator.random_raw(values.numel() // 8 + 1).view(np.uint8)[: values.numel()]
    mask = beside((draws >= limit).view(np.uint8), values).view(values.shape)
    return values * mask.to(values.dtype).mul_(256 / (256 - limit))


def drop_inputs(inputs: Matrix, chance: float, noise: Noise) -> Matrix:
    if not isinstance(inputs, Sparse):
        return dropout(inputs, chance, noise)
    dropped = Sparse(inputs.pattern, dropout(inputs.values, chance, noise))
    is_worth_it = noise and chance and inputs.values.is_cpu and len(inputs.values) > _MANY_ENTRIES
    return dropped.without_zeros() if is_worth_it else dropped


class Adam:
    """Adam with L2 decay. `torch.optim.Adam` takes seconds to import its compiler, and makes its state late."""

    def __init__(self, module: nn.Module, rate: float, decay: float = 0.0) -> None:
        self._module, self._rate, self._decay = module, rate, decay
        self._moments = {
            name: (torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(()))
            for name, weights in module.named_parameters()
        }

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """Learn from the gradients, and clear them."""
        used = {name: each for name, each in self._module.named_parameters() if each.grad is not None}
        means, squares, steps = ([self._moments[name][part] for name in used] for part in range(3))
        gradients = [each.grad.contiguous() for each in used.values() if each.grad is not None]
        adam(
            list(used.values()),
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate * pace,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        for each in used.values():
            each.grad = None

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"adam{part}/{name}": tensor
            for name, tensors in self._moments.items()
            for part, tensor in enumerate(tensors)
        }
        return self._module.state_dict() | moments


class Descent:
    """Takes a step for each loss that `losses` yields in an epoch."""

    def __init__(self, optimiser: Adam, losses: Callable[[np.random.Generator], Iterable[Tensor]]) -> None:
        self._optimiser, self._losses = optimiser, losses

    def epoch(self, random: np.random.Generator, pace: float) -> float:
        seen = []
        for loss in self._losses(random):
            loss.backward()
            self._optimiser.step(pace)
            seen.append(loss.detach())
        return float(torch.stack(seen).mean())

    def state(self) -> dict[str, Tensor]:
        return self._optimiser.state()


def further(history: History) -> Schedule:
    """How long a trained model goes on, to fit what was held out: never longer than it took to learn the rest."""
    return Schedule(min(history.best_epoch, max(3, math.ceil(_FURTHER_SHARE * history.best_epoch))))
