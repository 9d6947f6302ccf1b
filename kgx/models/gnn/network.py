"""What every network is, and the options of training one."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Bounds, Count, NonNegative, Positive, Seed
from kgx.models.gnn.arrays import HostMatrix, Rows
from kgx.models.gnn.blocks import Sampling
from kgx.models.gnn.descent import Noise
from kgx.models.gnn.sparse import Matrix
from kgx.models.training import Schedule

Share = Annotated[float, Bounds(0, 1, open_high=True)]

# A network that passes more messages than this samples them.
MOST_MESSAGES = 500_000
_SAMPLED_NEIGHBOURS = 10
# Fewer features than this can hardly be overfitted, and none of them can be spared.
_MANY_FEATURES = 100
_DECAY_PER_EXAMPLE, _MOST_DECAY = 0.7, 0.004


@dataclass(frozen=True)
class Learning:
    """How to train.

    Attributes:
        dim: Numbers in each node's vector.
        epochs: The most passes over the examples.
        patience: Stop after about this many steps without a better validation score.
        learning_rate: Adam's rate.
        weight_decay: The weight of the L2 penalty. The default falls as examples grow in number, and is 0
            without a target.
        dropout: The share of each layer's inputs that a step ignores. The default is half or more, and a fifth
            of that where the features are few.
        batch_size: Examples in each step. The default depends on the task.
        neighbours: Sample at most this many neighbours of each node in each layer while training. The default
            is all of them, or 10 on a large graph.
        drop_relationships: The share of messages that each step loses at random.
        holdout: Without a target, the share of relationships held out for validation, and again for the test.
        refit: Once the score is measured, go on to fit the held-out examples too.
        min_score: Fail, and write nothing, unless the first of the test metrics reaches this.
        checkpoint: A file to keep the state of training in. The same command resumes from it.
        device: auto, cpu, cuda or cuda:N.
    """

    dim: Annotated[int, Bounds(2, 4096)] = 64
    epochs: Count = 300
    patience: Count = 50
    learning_rate: Positive = 0.01
    weight_decay: NonNegative | None = None
    dropout: Share | None = None
    batch_size: Count | None = None
    neighbours: Count | None = None
    drop_relationships: Share = 0.0
    holdout: Annotated[float, Bounds(0, 0.4)] = 0.05
    refit: bool = True
    min_score: float | None = None
    checkpoint: Path | None = None
    device: str = "auto"
    seed: Seed = DEFAULT_SEED

    def regularised(self, design: "Design", features: int) -> "Design":
        usual = design.dropout if features >= _MANY_FEATURES else design.dropout / 5
        return replace(design, dropout=usual if self.dropout is None else self.dropout)

    def decay(self, examples: int, features: int) -> float:
        """A prior of fixed strength weighs less as examples grow in number."""
        usual = min(_DECAY_PER_EXAMPLE / examples, _MOST_DECAY) / (1 if features >= _MANY_FEATURES else 20)
        return usual if self.weight_decay is None else self.weight_decay

    def sampling(self, network: "Network", random: np.random.Generator, *, drop: bool) -> Sampling | None:
        """What a step keeps of the network's messages; None for all."""
        neighbours = self.neighbours or (_SAMPLED_NEIGHBOURS if network.is_large else None)
        chance = self.drop_relationships * drop
        return Sampling(random, neighbours, chance) if neighbours or chance else None

    def schedule(self, steps: int, *, is_validated: bool) -> Schedule:
        """For epochs of so many steps. A check costs about as much as a step or two."""
        if not is_validated:
            # The last state is kept, so it must not be a noisy one.
            return Schedule(self.epochs, annealing=0.5)
        check_every = math.ceil(2 / steps)
        patience = max(3, math.ceil(self.patience / (steps * check_every)))
        return Schedule(self.epochs, patience, check_every, tolerance=0.001)


class Network(nn.Module, ABC):
    """Turns the features and relationships of the graph that it last `read` into a vector for each node."""

    dim: int
    is_large = False
    keeps_lengths = False
    has_fixed_head = False
    # What the last `forward` adds to the loss.
    penalty: Tensor | float = 0.0

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def read(self, graph: Graph, features: HostMatrix) -> None:
        """Work on this graph from now on."""

    @abstractmethod
    def gather(self, rows: Rows, sampling: Sampling | None) -> Any:
        """All that `forward` needs for these distinct nodes."""

    @abstractmethod
    def forward(self, gathered: Any, noise: Noise) -> Tensor:
        """(nodes, dim) vectors."""

    @torch.no_grad()
    def vectors(self, node_count: int) -> Tensor:
        """Those of all nodes, from all their neighbours."""
        return self.forward(self.gather(np.arange(node_count), None), None)

    def detach_judges(self) -> nn.Module | None:
        """Hand over any part that weighs the others, to learn from examples that those have not memorised.

        In training, `forward` then gives the vectors of each of those others in turn, one set below another.
        """
        return None

    def figures(self) -> dict[str, Any]:
        """What the summary should say after `vectors`."""
        return {}


class Design(Protocol):
    """A frozen dataclass of plain values, from which a network is built again when it is loaded."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def dropout(self) -> float:
        """Until `Learning.regularised`, what suits many features."""

    def fitted(self, graph: Graph, focus: Rows | None) -> Self:
        """With what depends on the graph filled in. `focus` are the nodes that have a target."""

    def build(self, features: int) -> Network:
        """A new network for so many features."""


class Dense(nn.Module):
    """A linear layer whose input may be sparse."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, inputs: Matrix) -> Tensor:
        product = inputs @ self.weight
        return product if self.bias is None else product + self.bias
