"""A network with all that it needs to run on a graph: its encoding, its head and the meaning of its outputs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kgx.core.graph import Graph
from kgx.core.parallel import spans
from kgx.core.results import Values, Vectors
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.descent import seeded_weights
from kgx.models.gnn.encoding import Encoding
from kgx.models.gnn.examples import Examples, NodeExamples, Task
from kgx.models.gnn.network import Design
from kgx.models.gnn.outcomes import Outcome
from kgx.models.gnn.problem import without_types
from kgx.models.gnn.sparse import take
from kgx.models.saving import Saved

_BATCHES_AT_ONCE = 16


@dataclass(frozen=True)
class Scope:
    """The part of a graph that a network works on.

    Attributes:
        label: The label of the nodes that get predictions and vectors, if not all do.
        hidden_types: Relationship types that hold the target.
    """

    label: str | None = None
    hidden_types: Sequence[str] = ()


class Predictor(nn.Module):
    """Without an `outcome` it has no head, and gives only vectors."""

    def __init__(
        self, encoding: Encoding, design: Design, scope: Scope, task: Task, outcome: Outcome | None, seed: int
    ) -> None:
        super().__init__()
        self.encoding, self.design, self.scope, self.task, self.outcome = (
            encoding,
            design,
            scope,
            task,
            outcome,
        )
        with seeded_weights(seed):
            self.network = design.build(encoding.width)
            self.head = task.head(self.network, outcome.width) if outcome else None

    def read(self, graph: Graph) -> None:
        seen = without_types(graph, self.scope.hidden_types)
        self.network.read(seen, self.encoding.matrix(seen, keep_lengths=self.network.keeps_lengths))

    @torch.no_grad()
    def outputs(self, vectors: Tensor, examples: Examples, chosen: Rows) -> Tensor:
        """The head's outputs for some examples, from the vectors of all nodes."""
        assert self.head
        pieces = spans(len(chosen), _BATCHES_AT_ONCE * examples.batch_size)
        batches = (examples.batch(chosen[start:stop]) for start, stop in pieces)
        return torch.cat([self.head(take(vectors, nodes), layout, None) for nodes, layout in batches])

    def predictions(self, graph: Graph, vectors: Tensor, examples: Examples, known: Rows) -> Values:
        """Those for the examples that are not `known` come first, and the most confident first among them."""
        assert self.outcome
        columns = self.outcome.predictions(self.outputs(vectors, examples, np.arange(examples.count)))
        doubt = -columns["confidence"].to_numpy() if "confidence" in columns else np.zeros(examples.count)
        return examples.result(graph, columns, np.lexsort([doubt, np.isin(np.arange(examples.count), known)]))

    def label_in(self, graph: Graph) -> str | None:
        """The scope's label, unless this graph does without it."""
        return self.scope.label if self.scope.label in graph.label_names else None

    def rows(self, graph: Graph) -> Rows:
        return NodeExamples(graph, self.label_in(graph)).nodes

    def embeddings(self, graph: Graph, vectors: Tensor) -> Vectors:
        rows = self.rows(graph)
        return Vectors(graph, take(vectors, rows).cpu().numpy(), rows=rows)

    def settings(self) -> dict[str, Any]:
        parts: dict[str, Any] = {
            "design": self.design,
            "scope": self.scope,
            "task": self.task,
            "outcome": self.outcome,
        }
        return {name: part and asdict(part) for name, part in parts.items()}

    @classmethod
    def restored(cls, saved: Saved, design: Callable[..., Design]) -> "Predictor":
        settings = saved.settings
        predictor = cls(
            Encoding(saved.tables["encoding"]),
            design(**settings["design"]),
            Scope(**settings["scope"]),
            Task(**settings["task"]),
            settings["outcome"] and Outcome(**settings["outcome"]),
            seed=0,
        )
        weights = {name: torch.from_numpy(saved.arrays[name]) for name in predictor.state_dict()}
        if not all(each.isfinite().all() for each in weights.values()):
            raise ValueError("its weights are not all numbers")
        predictor.load_state_dict(weights)
        return predictor
