"""Recommenders on MovieLens 100K, whose terms forbid keeping it here.

KGX_MOVIELENS names a folder with RecBole's `ml-100k.inter` and `.item`, and optionally its `.kg` and `.link`.
"""

import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import kgx
from benchmarks.gnn_data import with_nodes
from benchmarks.harness import PEERS, Comparison, benchmark, goal, slow_benchmark, timed
from kgx.core.graph import Graph
from kgx.core.parallel import thread_count
from kgx.models.recommend.interactions import History, read_interactions
from kgx.models.recommend.least_squares import fit_likes, fit_ratings
from kgx.models.recommend.rankers import Factors
from kgx.models.recommend.ranking import ndcg, rating_metrics

FOLDER = Path(os.environ.get("KGX_MOVIELENS") or PEERS / "ml-100k")
RATED = {"interactions": "rated", "rating": "weight"}
ABSENT = "The recommenders were not run: set KGX_MOVIELENS to the folder of ml-100k.inter."


def _table(part):
    table = pl.read_csv(FOLDER / f"ml-100k.{part}", separator="\t", quote_char=None, infer_schema=False)
    return table.rename(lambda name: name.partition(":")[0])


@cache
def movielens():
    film = "film " + pl.col("item_id")
    triples = _table("inter").select(
        head="user " + pl.col("user_id"),
        relation=pl.lit("rated"),
        tail=film,
        weight=pl.col("rating").cast(float),
    )
    if (FOLDER / "ml-100k.kg").exists():
        films = dict(_table("link").select("entity_id", film).iter_rows())
        ends = (pl.col(name).replace(films) for name in ("head_id", "tail_id"))
        facts = (
            _table("kg")
            .with_columns(ends)
            .select(head="head_id", relation="relation_id", tail="tail_id", weight=1.0)
        )
        triples = pl.concat([triples, facts])
    graph = replace(Graph.from_triples(triples), weights=None)
    described = _table("item").select(
        key=film, title="movie_title", year="release_year", genres=pl.col("class").str.split(" ")
    )
    nodes = graph.nodes.select("key").join(described, on="key", how="left", maintain_order="left")
    return with_nodes(replace(graph, nodes=graph.nodes.with_columns(nodes["title"])), nodes)


@benchmark
def als():
    """One fit on 80% of the ratings, with each side's settings already chosen."""
    if not FOLDER.is_dir():
        print(ABSENT, file=sys.stderr)
        return
    import surprise
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    train, test = read_interactions(movielens(), History(**RATED))[0].held_out(0.2, 0)
    seconds, rater = timed(lambda: fit_ratings(train, 32, 10, 12.0, 0), repeat=3, warm=True)
    rows = zip(
        train.users.tolist(), train.items.tolist(), train.ratings.tolist(), [None] * len(train), strict=True
    )
    trainset = surprise.Dataset(surprise.Reader(rating_scale=(1, 5))).construct_trainset(list(rows))
    svd = surprise.SVD(n_factors=32, n_epochs=30, lr_all=0.015, reg_all=0.1, random_state=0)
    peer_seconds, _ = timed(lambda: svd.fit(trainset), repeat=3)
    guesses = [svd.predict(*pair).est for pair in zip(test.users.tolist(), test.items.tolist(), strict=True)]
    peer_error = np.sqrt(np.mean((guesses - test.ratings) ** 2))
    quality = f"RMSE {rating_metrics(rater, test)['rmse']:.3f}, peer {peer_error:.3f}"
    yield Comparison("ALS on ratings, MovieLens 100K", "Surprise SVD", seconds, peer_seconds, 1, quality)

    def by_implicit():
        # Its alpha is the whole weight of a liked pair.
        peer = AlternatingLeastSquares(
            32, 10.0, alpha=2.0, iterations=10, num_threads=thread_count(), random_state=0
        )
        peer.fit(csr_matrix(train.likes), show_progress=False)
        return Factors(peer.user_factors, peer.item_factors)

    seconds, ranker = timed(lambda: fit_likes(train, 32, 10, 1.0, 10.0, 0), repeat=3, warm=True)
    with threadpool_limits(1, "blas"):
        peer_seconds, peer = timed(by_implicit, repeat=3, warm=True)
    quality = f"NDCG@10 {ndcg(ranker, train, test):.3f}, peer {ndcg(peer, train, test):.3f}"
    yield Comparison("ALS on likes, MovieLens 100K", "implicit", seconds, peer_seconds, 1, quality)


@slow_benchmark
def quality(*names):
    if not FOLDER.is_dir():
        sys.exit(ABSENT)
    graph = movielens()
    knowledge = read_interactions(graph, History(**RATED))[1]
    models = ["als", "cke", "collaborative-filtering", "pinsage", "content-based"]
    for name in names or models + ["nearest-items"] * bool(knowledge.relationship_count):
        options = {"folds": 5} if name == "als" else {}
        if name == "nearest-items":
            options = {"vectors": kgx.train("transe", knowledge, dim=64, epochs=5, holdout=0)}
        summary = kgx.train(name, graph, **RATED, **options).summary
        target = goal("RMSE .92", summary["metrics"]["rmse"] <= 0.92) if name == "als" else ""
        yield _row(f"`{name}`", summary["metrics"], target)
        if name == "als":
            yield _row("Baseline", summary["baseline"], "")


def _row(title, metrics, target):
    measures = {"NDCG at 10": "ndcg_at_10", "Recall at 10": "recall_at_10", "RMSE": "rmse"}
    cells = {
        name: f"{metrics[key]:.3f}".removeprefix("0") if key in metrics else ""
        for name, key in measures.items()
    }
    return {"Model": title, **cells, "Target": target}
