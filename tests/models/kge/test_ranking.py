import numpy as np
import pytest
import torch

from kgx.core.convert.pyg import import_pyg
from kgx.models.kge.classification import classification_metrics, corrupted, fit_thresholds
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.ranking import Exam, Frequency, count_rivals, metrics_of, plain_count_rivals
from kgx.models.kge.scorers import DistMult
from kgx.models.kge.triples import Size, among
from tests.models.kge.graphs import random_embedding, random_triples

SIZE = Size(30, 3)
KNOWN = random_triples(500)
TEST = KNOWN[::7]


def tied_model():
    """Whole numbers, so that many scores are exactly equal."""
    model = random_embedding("distmult", dim=3)
    return Embedding(DistMult(), model.entities.round(), model.relations.round())


def ranks_by_definition(score):
    known, ranks = set(map(tuple, KNOWN.tolist())), [[], []]
    for h, r, t in TEST.tolist():
        tails = [score(h, r, x) - score(h, r, t) for x in range(30) if (h, r, x) not in known]
        heads = [score(t, r + 3, x) - score(t, r + 3, h) for x in range(30) if (x, r, t) not in known]
        for found, gaps in zip(ranks, (np.array(tails), np.array(heads)), strict=True):
            found.append(1 + (gaps > 0).sum() + (gaps == 0).sum() / 2)
    return ranks


@pytest.mark.parametrize("model", [tied_model(), random_embedding("rotate"), random_embedding("transr")])
def test_ranks_are_filtered_one_based_and_average_ties(model):
    scores = model.score_answers(*np.indices((30, 6, 30)).reshape(3, -1)).reshape(30, 6, 30)
    assert Exam(TEST, KNOWN, SIZE).ranks(model).tolist() == ranks_by_definition(lambda *at: scores[at])


def test_the_baseline_ranks_by_how_often_an_entity_answers_the_relation():
    train = KNOWN[1::2]
    counts = np.zeros((6, 30))
    np.add.at(counts, (train[:, 1], train[:, 2]), 1)
    np.add.at(counts, (train[:, 1] + 3, train[:, 0]), 1)
    expected = ranks_by_definition(lambda _, relation, answer: counts[relation, answer])
    assert Exam(TEST, KNOWN, SIZE).ranks(Frequency(train, SIZE)).tolist() == expected


def test_a_constant_model_scores_at_chance():
    triples = np.array([[0, 0, 1], [2, 0, 3]], np.int32)
    constant = Embedding(DistMult(), torch.ones(99, 4), torch.ones(2, 4))
    assert metrics_of(Exam(triples, triples, constant.size).ranks(constant))["mr"] == 50
    assert Exam(triples, triples, constant.size, barred=np.arange(99) >= 9).ranks(constant).mean() == 5


def test_a_model_that_is_not_numbers_gets_no_rank():
    broken = Embedding(DistMult(), torch.full((30, 4), torch.nan), torch.ones(6, 4))
    assert np.isnan(Exam(TEST, KNOWN, SIZE).ranks(broken)).all()


def test_the_kernel_counts_as_plain_torch_does():
    scores = torch.randint(5, (4, 100), generator=torch.Generator().manual_seed(0)).float()
    rows, targets = np.array([0, 0, 1, 3, 3, 2]), torch.tensor([0.0, 1, 2, 3, 4, 2.5])
    assert count_rivals(scores, rows, targets).tolist() == plain_count_rivals(scores, rows, targets).tolist()


def test_metrics_equal_those_of_pykeens_evaluator(tmp_path, monkeypatch):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    import_pyg()
    evaluation = pytest.importorskip("pykeen.evaluation")
    from pykeen.evaluation.evaluator import create_sparse_positive_filter_, filter_scores_

    model, evaluator = tied_model(), evaluation.RankBasedEvaluator()
    test, known = torch.as_tensor(TEST).long(), torch.as_tensor(KNOWN).long()
    for target, asked, answer, shift in (("tail", 0, 2, 0), ("head", 2, 0, 3)):
        ((_, scores),) = model.score_all(TEST[:, asked], TEST[:, 1] + shift)
        true = scores[range(len(test)), test[:, answer]]
        scores = filter_scores_(scores, create_sparse_positive_filter_(test, known, filter_col=answer)[0])
        scores[range(len(test)), test[:, answer]] = true
        evaluator.process_scores_(test, target, scores, true_scores=true[:, None])
    theirs = evaluator.finalize()
    for name, value in metrics_of(Exam(TEST, KNOWN, SIZE).ranks(model)).items():
        assert value == pytest.approx(theirs.get_metric(f"both.realistic.{name}"), rel=1e-6)


def test_each_relation_gets_its_own_threshold():
    # A triple from entity 1 scores its tail's number, times 1 or 10.
    model = Embedding(DistMult(), torch.arange(6.0)[:, None], torch.tensor([[1.0], [10], [1]] * 2))
    true, false = (
        np.array([[1, r, t] for r in (0, 1) for t in tails], np.int32) for tails in ((4, 5), (1, 2))
    )
    thresholds = fit_thresholds(model, true, false)
    assert thresholds[:2].tolist() == [3, 30]
    assert classification_metrics(model, thresholds, true, false) == {"accuracy": 1, "f1": 1}
    assert classification_metrics(model, thresholds, true, true[:2]) == {"accuracy": 4 / 6, "f1": 0.8}


def test_corrupted_triples_are_unknown_and_keep_their_relation():
    false = corrupted(TEST, KNOWN, SIZE, np.random.default_rng(0))
    assert false[:, 1].tolist() == TEST[:, 1].tolist()
    assert not among(false, KNOWN).any()
