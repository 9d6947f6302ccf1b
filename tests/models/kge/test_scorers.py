import numpy as np
import pytest
import torch

from kgx.models.kge.embedding import Embedding
from kgx.models.kge.models import scorer_named
from kgx.models.kge.triples import KnownAnswers
from tests.models.kge.graphs import NAMES, random_embedding, random_triples


def as_complex(vector):
    return vector[:4] + 1j * vector[4:]


def transh(h, r, t):
    normal = r[8:] / np.linalg.norm(r[8:])
    h, r, t = (each - (each @ normal) * normal for each in (h, r[:8], t))
    return -np.linalg.norm(h + r - t)


FORMULAS = {
    "transe": lambda h, r, t: -np.linalg.norm(h + r - t),
    "transh": transh,
    "transr": lambda h, r, t: -np.linalg.norm(r[8:].reshape(8, 8).T @ (h - t) + r[:8]),
    "rotate": lambda h, r, t: -np.linalg.norm(as_complex(h) * np.exp(1j * r) - as_complex(t)),
    "distmult": lambda h, r, t: np.sum(h * r * t),
    "complex": lambda h, r, t: np.sum(as_complex(h) * as_complex(r) * as_complex(t).conj()).real,
    "rescal": lambda h, r, t: h @ r.reshape(8, 8) @ t,
    "hole": lambda h, r, t: np.fft.irfft(r[:5] + 1j * r[5:]) @ [h @ np.roll(t, -k) for k in range(8)],
}


@pytest.mark.parametrize("name", NAMES)
def test_scores_follow_the_published_formula(name):
    model, triples = random_embedding(name), random_triples(20)
    entities, relations = model.entities.numpy(), model.relations.numpy()
    expected = [FORMULAS[name](entities[h], relations[r], entities[t]) for h, r, t in triples]
    assert model.score_answers(*triples.T) == pytest.approx(expected, abs=1e-4)


def test_transe_takes_manhattan_distance_on_request():
    model = random_embedding("transe", norm=1)
    expected = -(model.entities[0] + model.relations[1] - model.entities[2]).abs().sum()
    assert model.score_answers(*np.array([[0, 1, 2]]).T) == pytest.approx([float(expected)])


@pytest.mark.parametrize(("name", "norm"), [*((name, 2) for name in NAMES), ("transe", 1)])
def test_scoring_all_answers_equals_scoring_each(name, norm):
    model = random_embedding(name, norm=norm)
    entities, relations = np.array([3, 1, 4, 1]), np.array([5, 0, 2, 0])
    each = model.score_answers(entities.repeat(30), relations.repeat(30), np.tile(np.arange(30), 4)).reshape(
        4, 30
    )
    together = torch.empty(4, 30)
    for part, scores in model.score_all(entities, relations):
        together[part] = scores
    assert together.numpy() == pytest.approx(each, abs=1e-4)
    answers, scores = model.top(entities, relations, 5)
    assert answers.tolist() == np.argsort(-each)[:, :5].tolist()
    assert scores == pytest.approx(-np.sort(-each)[:, :5], abs=1e-4)


@pytest.mark.parametrize(("name", "simpler"), [("transr", "transe"), ("rescal", "complex")])
def test_a_refinement_starts_with_the_scores_of_its_simpler_model(name, simpler):
    first, scorer, triples = random_embedding(simpler), scorer_named(name), random_triples(20)
    relations = scorer.initial_relations(6, 8, torch.Generator())
    scorer.adopt(relations, first.relations)
    assert Embedding(scorer, first.entities, relations).score(triples) == pytest.approx(
        first.score(triples), abs=1e-4
    )


def test_top_answers_leave_out_what_is_barred_or_known():
    model = random_embedding("rotate")
    known = KnownAnswers(np.array([[0, 1, 2]], np.int32), model.size)
    answers, scores = model.top(np.array([0]), np.array([1]), 5, allowed=np.arange(30) < 4, without=known)
    assert sorted(answers[np.isfinite(scores)]) == [0, 1, 3]
