"""Following a chain of relations over known and predicted links."""

import numpy as np
import torch
from numpy.typing import NDArray

from kgx.models.kge.embedding import Embedding
from kgx.models.kge.triples import KnownAnswers, Rows, Triples

# How many of the likeliest entities each step predicts onward from. Known links are followed from all.
BEAM = 64
# A predicted link is never as sure as a known one.
_SUREST = 0.999


def follow(embedding: Embedding, facts: Triples, start: int, chain: Rows) -> NDArray[np.float32]:
    """For each entity, the truth of the best path to it: the product of its links' truths.

    A known link has truth 1. Another has its softmax share of the query's answers, times the number of known
    answers, as in query computation tree optimisation (Bai et al., 2023).
    """
    size = embedding.size
    truths = np.zeros(size.entities, np.float32)
    truths[start] = 1
    for relation in chain:
        links = facts[facts[:, 1] == relation % size.relations]
        beam = np.argsort(-truths, kind="stable")[: min(BEAM, np.count_nonzero(truths))]
        relations = np.full(len(beam), relation)
        asked = KnownAnswers(links, size, about=beam).of(beam, relations)[0]
        counts = np.bincount(asked, minlength=len(beam)).clip(min=1)
        reached = np.zeros_like(truths)
        for part, scores in embedding.score_all(beam, relations):
            shares = torch.softmax(scores, dim=1).cpu().numpy() * counts[part, None].astype(np.float32)
            reached = np.maximum(reached, (shares.clip(max=_SUREST) * truths[beam[part], None]).max(axis=0))
        sources, targets = (0, 2) if relation < size.relations else (2, 0)
        np.maximum.at(reached, links[:, targets], truths[links[:, sources]])
        truths = reached
    return truths
