"""Collaborative knowledge-base embedding (Zhang et al., 2016)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from kgx.core.graph import Graph
from kgx.models.gnn.arrays import HostMatrix, Rows
from kgx.models.gnn.sparse import take, to_device
from kgx.models.kge.scorers import TransR
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import triples_of
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.rankers import Factors

_RATE, _PENALTY, _KNOWLEDGE_WEIGHT = 0.2, 0.02, 0.1
_BATCH, _FEWEST_STEPS = 2048, 8


class CkeLearner:
    """An item is its offset, plus its entity's vector, plus a projection of its own vectors if it has any.

    Each step ranks liked items above random ones, and true triples of one relation above false ones by TransR.
    """

    def __init__(
        self,
        rest: Graph,
        data: Interactions,
        features: HostMatrix | None,
        dim: int,
        device: torch.device,
        seed: int,
    ) -> None:
        random, self._scorer = torch.Generator().manual_seed(seed), TransR()

        def table(count: int) -> Table:
            return Table(torch.randn(count, dim, generator=random).mul_(0.03).to(device), _RATE)

        triples = triples_of(rest).astype(np.int64)
        self._triples = triples[np.argsort(triples[:, 1], kind="stable")]
        self._starts = np.searchsorted(self._triples[:, 1], np.arange(len(rest.type_names) + 1))
        self._features, self._item_nodes, self._device = features, data.item_nodes, device
        relations = self._scorer.initial_relations(len(rest.type_names), dim, random)
        self._tables = {
            "users": table(data.shape[0]),
            "offsets": table(data.shape[1]),
            "entities": table(rest.node_count),
            "projection": table(0 if features is None else features.shape[1]),
            "relations": Table(relations.to(device), _RATE / 10),
        }

    def use(self, data: Interactions) -> None:
        self._liked = data[data.liked]

    def _items(self, items: Rows) -> Tensor:
        tables = self._tables
        vectors = tables["offsets"].take(items) + tables["entities"].take(self._item_nodes[items])
        if self._features is None:
            return vectors
        projection = tables["projection"].take(np.arange(self._features.shape[1]))
        return vectors + to_device(self._features[items], self._device) @ projection

    def epoch(self, random: np.random.Generator, pace: float) -> float:
        count, total = len(self._liked), torch.zeros((), device=self._device)
        for batch in np.array_split(
            random.permutation(count), min(count, max(_FEWEST_STEPS, count // _BATCH))
        ):
            users, liked = (
                self._tables["users"].take(self._liked.users[batch]),
                self._items(self._liked.items[batch]),
            )
            others = self._items(random.integers(len(self._item_nodes), size=len(batch)))
            squares = users.square().sum() + liked.square().sum() + others.square().sum()
            loss = softplus((users * (others - liked)).sum(dim=1)).sum() + _PENALTY / 2 * squares
            if len(self._triples):
                loss = loss + _KNOWLEDGE_WEIGHT * self._knowledge_loss(len(batch) // 2 + 1, random)
            loss.backward()
            for table in self._tables.values():
                table.step(pace)
            total += loss.detach()
        return float(total) / count

    def _knowledge_loss(self, count: int, random: np.random.Generator) -> Tensor:
        relation = self._triples[random.integers(len(self._triples)), 1:2]
        first, last = self._starts[relation[0]], self._starts[relation[0] + 1]
        heads, _, tails = self._triples[random.integers(first, last, min(count, last - first))].T.copy()
        entities, parameters = self._tables["entities"], self._tables["relations"].take(relation.copy())
        queries = self._scorer.query(entities.take(heads), parameters)
        right = self._scorer.project(entities.take(tails), parameters)
        # Another triple's tail is of the right kind, so it is a false one worth telling apart.
        wrong = take(right, random.permutation(len(tails)))
        return softplus((queries - right).square().sum(dim=1) - (queries - wrong).square().sum(dim=1)).sum()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}/{part}": each
            for name, table in self._tables.items()
            for part, each in table.state().items()
        }

    @torch.no_grad()
    def ranker(self) -> Factors:
        items = self._items(np.arange(len(self._item_nodes)))
        return Factors(self._tables["users"].values.cpu().numpy().copy(), items.cpu().numpy())
