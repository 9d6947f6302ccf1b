import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import kgx
from kgx.cli.main import main
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.models.recommend.interactions import History, read_interactions
from kgx.models.recommend.least_squares import fit_likes, fit_ratings
from kgx.models.recommend.neighbourhoods import pearson_ratings
from kgx.models.recommend.ranking import ranking_metrics
from tests.models.gnn.graphs import described, topic_of

RATED = {"interactions": "rated", "rating": "weight"}
MODELS = {
    "als": {"dim": 4},
    "collaborative-filtering": {},
    "content-based": {},
    "nearest-items": {"vectors": "vector"},
    "cke": {"dim": 8, "epochs": 8, "vectors": ["vector"]},
    "pinsage": {"dim": 8, "epochs": 4},
}


def shop():
    """Users rate items of their own topic high, and others low. Nobody has had i60."""
    random = np.random.default_rng(0)
    triples = [
        (f"u{user}", "rated", f"i{item}", random.integers(2) + (4 if own else 1))
        for user in range(60)
        for item in range(60)
        if random.random() < (0.5 if (own := user % 3 == item % 3) else 0.15)
    ]
    graph = Graph.from_triples(
        triples + [(f"i{item}", "maker", f"m{item % 6}", 1) for item in range(61)], keys=["u99"]
    )
    vectors = {f"i{item}": (np.eye(3)[item % 3] + random.normal(0, 0.1, 3)).tolist() for item in range(61)}
    labels = {key: [{"u": "User", "i": "Item", "m": "Maker"}[key[0]]] for key in graph.keys}
    return described(graph, vector=vectors, labels=labels)


@pytest.fixture(scope="module")
def data():
    return read_interactions(shop(), History(**RATED))[0]


@pytest.fixture(scope="module")
def als():
    return kgx.train("als", shop(), dim=4, **RATED)


@pytest.mark.parametrize("name", MODELS)
def test_it_recommends_unseen_items_of_the_users_taste_with_their_own_as_reasons(name, tmp_path):
    graph = shop()
    model = kgx.train(name, graph, save=tmp_path / "model", **RATED, **MODELS[name])
    assert model.metrics["ndcg_at_10"] > 2 * model.summary["baseline"]["ndcg_at_10"]
    table, seen = (
        kgx.recommend(tmp_path / "model", k=3).table,
        set(graph.triples().select("head", "tail").rows()),
    )
    assert table.equals(model.recommend(k=3).table) and table["rank"].to_list() == [1, 2, 3] * 60
    assert not seen & set(table.select("head", "tail").rows())
    assert (
        np.mean([topic_of(user) == topic_of(item) for user, item in table.select("head", "tail").rows()])
        > 0.9
    )
    assert all(
        because and all((user, item) in seen for item in because)
        for user, because in table.select("head", "because").rows()
    )
    assert {topic_of(item) for item in model.recommend(items=["i1"], k=5).table["tail"]} == {"law"}
    assert np.isfinite(model.embeddings.matrix).all()


@pytest.mark.parametrize("name", ["als", "collaborative-filtering"])
def test_ratings_are_predicted_better_than_by_their_mean(name):
    summary = kgx.train(name, shop(), folds=2, **RATED, **MODELS[name]).summary
    assert summary["metrics"]["rmse"] < 0.85 * summary["baseline"]["rmse"]


@pytest.mark.parametrize(
    "asked", [{"users": ["u99"]}, {"users": ["a stranger"]}, {"items": ["i60"]}, {"items": ["?"]}]
)
def test_a_user_or_item_never_seen_gets_the_popular_items(als, data, asked):
    table = als.recommend(k=4, **asked).table
    assert table["popular"].all() and table["score"].to_list() == pytest.approx(
        np.sort(data.popularity)[::-1][:4]
    )
    assert set(table["head"]) == set(*asked.values())


def test_content_recommends_an_item_that_nobody_has_had():
    assert ("u0", "i60") in kgx.train("content-based", shop(), holdout=0, **RATED).recommend(
        users=["u0"], k=12
    ).top(12)


def test_a_list_ends_when_no_unseen_item_is_left():
    model = kgx.train("als", Graph.from_pairs(["ax", "ay", "bx", "by", "bz"]))
    assert model.recommend().top(9) == [("a", "z")] and model.metrics == {}


def test_nobody_is_recommended_to_themselves():
    follows = Graph.from_pairs([(a, b) for a in range(9) for b in range(9) if (a - b) % 9 in (1, 2, 4)])
    pairs = kgx.train("collaborative-filtering", follows).recommend().top(99)
    assert len(pairs) == 9 * 5 and all(head != tail for head, tail in pairs)


def test_als_on_likes_solves_its_normal_equations_and_its_reasons_add_up_to_the_score(data):
    factors, likes = fit_likes(data, 3, 30, 2.0, 1.0, 0), data.likes.toarray()
    items, own = factors.items, np.flatnonzero(likes[5])
    weighted = items.T * (1 + 2 * likes[5])
    np.testing.assert_allclose(
        factors.users[5], np.linalg.solve(weighted @ items + np.eye(3), weighted @ likes[5]), atol=1e-3
    )
    sums = factors.contributions(np.arange(61), own).sum(axis=1)
    np.testing.assert_allclose(sums, factors.scores(data, np.array([5]))[0], atol=1e-3)


def test_als_on_ratings_recovers_a_matrix_of_low_rank():
    random = np.random.default_rng(0)
    ratings = 50 + 10 * (
        random.normal(size=(40, 2)) @ random.normal(size=(2, 30))
        + random.normal(size=(40, 1))
        + random.normal(size=30)
    )
    graph = Graph.from_pairs(
        [(f"u{user:02}", f"i{item:02}", rating + 100) for (user, item), rating in np.ndenumerate(ratings)]
    )
    train, test = read_interactions(graph, History(rating="weight"))[0].held_out(0.2, 0)
    assert (
        np.abs(fit_ratings(train, 2, 30, 0.1, 0).ratings(test.users, test.items) - test.ratings).mean() < 1.5
    )


def test_item_similarity_is_the_shrunk_pearson_correlation_among_common_users(data):
    rater = pearson_ratings(data, 100)
    first, second = rater.residuals.toarray().T[[0, rater.similarities.indices[0]]]
    both = (first != 0) & (second != 0)
    correlation = first[both] @ second[both] / np.linalg.norm(first[both]) / np.linalg.norm(second[both])
    assert rater.similarities.data[0] == pytest.approx(
        correlation * (both.sum() - 1) / (both.sum() + 99), rel=1e-4
    )


def test_ndcg_equals_scikit_learns_and_folds_do_not_overlap(data):
    train, test = data.held_out(0.2, 0)
    ranker, users = fit_likes(train, 4, 5, 1.0, 1.0, 0), np.unique(test.users[test.liked])
    scores = np.where(train.seen[users].toarray(), -9, ranker.scores(train, users))
    expected = ndcg_score(test.likes[users].toarray(), scores, k=10)
    assert ranking_metrics(ranker, train, test)["ndcg_at_10"] == pytest.approx(expected, abs=1e-3)
    assert (sum(data.held_out(0.2, 0, fold)[1].seen for fold in range(5)) != data.seen).nnz == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--interactions: one of maker, rated"),
        ({"interactions": "rate"}, "Did you mean rated"),
        ({"interactions": "rated", "rating": "stars"}, "Unknown relationship property 'stars'"),
        ({"interactions": "rated", "folds": 6}, "more than the whole"),
        ({"interactions": "rated", "min_score": 1}, "below --min-score"),
    ],
)
def test_a_mistake_is_explained(options, message):
    with pytest.raises(KgxError, match=message):
        kgx.train("als", shop(), **options)


def test_recommendations_are_written_and_served_by_the_named_query(db, tmp_path):
    rows = [list(row) for row in shop().triples().filter(relation="rated").rows()]
    db.execute(
        "UNWIND $rows AS row MERGE (u:User {uri: row[0]}) MERGE (i:Item {uri: row[2]}) CREATE (u)-[:BOUGHT]->(i)",
        rows=rows,
    )
    db.execute("CREATE (:User {uri: 'new'})")
    folder = str(tmp_path / "model")
    assert main(["train", "als", "--save", folder]) == 0
    assert main(["recommend", folder, "--write", "RECOMMENDED", "--top", "4"]) == 0
    assert main(["recommend", folder, "--user", "u1", "--write", "RECOMMENDED", "--top", "5"]) == 0
    assert db.fetch("MATCH ()-[r:RECOMMENDED]->() RETURN count(r)")[0][0] == 59 * 4 + 5
    served, expected = (
        db.query("recommendations", user="u2").table,
        kgx.recommend(folder, users=["u2"], k=4).table,
    )
    assert served["key"].to_list() == expected["tail"].to_list() and served["because"].equals(
        expected["because"]
    )
    assert db.query("recommendations", user="new", k=3).table["popular"].to_list() == [True] * 3
    assert db.graph().type_names == ("BOUGHT",)


def test_a_saved_recommender_needs_neither_torch_nor_numba():
    code = "import sys, kgx.models.recommend.models; sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
