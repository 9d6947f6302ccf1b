"""PinSage (Ying et al., 2018): item vectors from the items that short walks visit most."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array, hstack
from torch import Tensor, nn
from torch.nn.functional import normalize

from kgx.algorithms.views import kept_entries
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.blocks import Block
from kgx.models.gnn.descent import Adam, Descent, Noise, drop_inputs, seeded_weights
from kgx.models.gnn.network import Dense
from kgx.models.gnn.sparse import Matrix, beside, take, to_device
from kgx.models.gnn.visits import most_visited, row_ranks, step
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.rankers import Profiles

_LAYERS, _RATE, _MARGIN, _DROPOUT = 2, 0.01, 0.2, 0.1
_WALKS, _LAPS, _RANKED = 100, 2, 200
_BATCH, _FEWEST_STEPS, _MOST_STEPS, _NEGATIVES, _MOST_HARD = 2048, 4, 100, 128, 4


class Convolutions(nn.Module):
    """Each layer joins an item with the visit-weighted mean of its neighbours. The vectors have length 1."""

    def __init__(self, features: int, dim: int) -> None:
        super().__init__()
        self.first = Dense(features, dim)
        self.sending = nn.ModuleList(Dense(dim, dim) for _ in range(_LAYERS))
        self.joining = nn.ModuleList(Dense(2 * dim, dim) for _ in range(_LAYERS))
        self.last = Dense(dim, dim)

    def forward(self, features: Matrix, blocks: list[Block], noise: Noise) -> Tensor:
        vectors = own = self.first(drop_inputs(features, _DROPOUT, noise))
        for sending, joining, block in zip(self.sending, self.joining, blocks, strict=True):
            joined = torch.cat([vectors[: block.height], block.mean(sending(vectors).relu())], dim=1)
            vectors = normalize(joining(joined).relu())
        return normalize(self.last(vectors) + own[: len(vectors)])


class PinSageLearner(Descent):
    """Brings two items that one user likes nearer than others, by a margin. Each epoch adds a hard negative."""

    def __init__(
        self, profiles: csr_array, dim: int, neighbours: int, device: torch.device, seed: int
    ) -> None:
        self._features = hstack([profiles, eye_array(profiles.shape[0])], format="csr", dtype=np.float32)
        with seeded_weights(seed):
            self._network = Convolutions(self._features.shape[1], dim).to(device)
        super().__init__(Adam(self._network, _RATE), self._batches)
        self._neighbours, self._device, self._seed, self._epochs = neighbours, device, seed, 0

    def use(self, data: Interactions) -> None:
        self._likes, self._liked = data.likes, data[data.liked]
        random = np.random.default_rng(self._seed)
        visits = most_visited(
            data.likes.T.tocsr(), data.likes, walks=_WALKS, laps=_LAPS, most=_RANKED, random=random
        )
        ranks, counts = row_ranks(visits), np.diff(visits.indptr)
        self._block = Block.of(kept_entries(visits, ranks < self._neighbours))
        # Hard negatives are related to an item, but less than most of what its walks reach.
        self._hard = kept_entries(
            visits, ranks >= np.maximum(np.repeat(counts // 2, counts), self._neighbours)
        )

    def _vectors(self, items: Rows, noise: Noise) -> Tensor:
        nodes, blocks = self._block.layers_around(items, _LAYERS, None)
        return self._network.forward(to_device(self._features[nodes], self._device), blocks, noise)

    def _batches(self, random: np.random.Generator) -> Iterator[Tensor]:
        count, hard_count = self._features.shape[0], min(self._epochs, _MOST_HARD)
        self._epochs += 1
        for _ in range(np.clip(len(self._liked) // _BATCH, _FEWEST_STEPS, _MOST_STEPS)):
            drawn = random.integers(len(self._liked), size=min(_BATCH, len(self._liked)))
            queries, partners = self._liked.items[drawn], step(self._likes, self._liked.users[drawn], random)
            hard = np.repeat(queries, hard_count)
            has_any = np.diff(self._hard.indptr)[hard] > 0
            hard[has_any] = step(self._hard, hard[has_any], random)
            lists = queries, partners, random.integers(count, size=_NEGATIVES), hard
            items, places = np.unique(np.concatenate(lists), return_inverse=True)
            vectors = take(self._vectors(items, random), places).split([len(each) for each in lists])
            bar = (vectors[0] * vectors[1]).sum(dim=1, keepdim=True) - _MARGIN
            near = (vectors[3].view(len(queries), hard_count, vectors[0].shape[1]) * vectors[0][:, None]).sum(
                dim=2
            )
            of_hard = (near - bar).relu().flatten() @ beside(has_any, near).float()
            yield ((vectors[0] @ vectors[2].T - bar).relu().sum() + of_hard) / (
                len(queries) * (_NEGATIVES + hard_count)
            )

    @torch.no_grad()
    def ranker(self) -> Profiles:
        return Profiles(self._vectors(np.arange(self._features.shape[0]), None).cpu().numpy())
