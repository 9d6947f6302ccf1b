"""The recommenders by name. Each imports its own learner, since a saved one needs neither torch nor numba."""

from collections.abc import Sequence

import numpy as np

from kgx.algorithms.vectors import VectorSource, node_vectors, unit_rows
from kgx.core import progress
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import Count, Positive
from kgx.core.registry import model
from kgx.models.gnn.features import Features
from kgx.models.recommend.content import item_features, item_profiles
from kgx.models.recommend.interactions import History, Interactions, read_interactions
from kgx.models.recommend.model import Recommender, restored
from kgx.models.recommend.pipeline import Learned, Trial, best_setting, train_recommender
from kgx.models.recommend.rankers import FactorRatings, Factors, Profiles, unit
from kgx.models.recommend.ranking import ndcg, rating_metrics
from kgx.models.saving import Saved

_ALPHAS = (1.0, 4.0, 16.0, 64.0)
_RATING_PENALTIES = (16.0, 12.0, 8.0, 4.0, 2.0, 0.5)


@model
def content_based(
    graph: Graph, *, history: History = History(), inputs: Features = Features(), trial: Trial = Trial()
) -> Recommender:
    """Recommend the items whose properties and neighbours are most like those of a user's own.

    It can recommend an item that nobody has had.
    """
    data, rest = read_interactions(graph, history)
    profiles = item_profiles(rest, data.item_nodes, inputs)
    if not profiles.nnz:
        raise KgxError(
            "The items share no property values or neighbours, so there is no content to compare. "
            "Select their other relationships too, or train als."
        )
    learned = Learned(Profiles(unit(profiles)))
    return train_recommender(graph, data, trial, lambda _: learned)


@model
def nearest_items(
    graph: Graph, *, history: History = History(), vectors: VectorSource = "embedding", trial: Trial = Trial()
) -> Recommender:
    """Recommend the items whose stored vectors are nearest to those of a user's own.

    If the vectors were learned from the interactions, they have seen the held-out ones, which flatters the score.

    Args:
        vectors: The node property that holds vectors; in Python also a trained model or its embeddings.
    """
    data, _ = read_interactions(graph, history)
    rows, matrix = node_vectors(
        graph.subgraph(np.isin(np.arange(graph.node_count), data.item_nodes)), vectors
    )
    if missing := data.shape[1] - len(rows):
        progress.warn(f"{missing:,} of {data.shape[1]:,} items have no vector.")
    items = np.zeros((data.shape[1], matrix.shape[1]), np.float32)
    items[rows] = unit_rows(matrix)
    return train_recommender(graph, data, trial, lambda _: Learned(Profiles(items)))


@model
def collaborative_filtering(
    graph: Graph, *, history: History = History(), neighbours: Count = 100, trial: Trial = Trial()
) -> Recommender:
    """Recommend the items that are liked by the same users as a user's own.

    With --rating it also predicts ratings, from the items whose ratings correlate most (Pearson).

    Args:
        neighbours: The nearest items to keep for each item.
    """
    from kgx.models.recommend.neighbourhoods import cosine_neighbours, pearson_ratings

    def learn(part: Interactions) -> Learned:
        rater = None if part.ratings is None else pearson_ratings(part, neighbours)
        return Learned(cosine_neighbours(part, neighbours), rater)

    return train_recommender(graph, read_interactions(graph, history)[0], trial, learn)


@model
def als(
    graph: Graph,
    *,
    history: History = History(),
    dim: Count = 32,
    epochs: Count = 10,
    alpha: Positive | None = None,
    penalty: Positive = 10.0,
    rating_penalty: Positive | None = None,
    trial: Trial = Trial(),
) -> Recommender:
    """Recommend by latent factors, fitted by alternating least squares (Hu, Koren and Volinsky, 2008).

    With --rating, a second set of factors with biases predicts ratings. They do not order the lists, since an
    obscure item with two good ratings would lead every one.

    Args:
        dim: Numbers in each vector.
        epochs: Rounds of solving for the items and then for the users.
        alpha: How much more a liked pair weighs than an unknown one. The default is chosen by validation.
        penalty: The weight of the L2 penalty on the factors that rank.
        rating_penalty: That on the factors that predict ratings. The default is chosen by validation.
    """
    from kgx.models.recommend.least_squares import fit_likes, fit_ratings

    def ranker(choice: float, part: Interactions) -> Factors:
        # A small graph's vectors would all shrink to nothing under the full penalty.
        scale = min(1.0, (part.likes.nnz / 10_000) ** 0.5) or 1.0
        return fit_likes(part, dim, epochs, choice, penalty * scale, trial.seed)

    def rater(choice: float, part: Interactions) -> FactorRatings:
        return fit_ratings(part, dim, epochs, choice, trial.seed)

    def ranks_well(choice: float, train: Interactions, valid: Interactions) -> float:
        return ndcg(ranker(choice, train), train, valid)

    def rates_well(choice: float, train: Interactions, valid: Interactions) -> float:
        return -rating_metrics(rater(choice, train), valid).get("rmse", 0.0)

    def learn(part: Interactions) -> Learned:
        with progress.task("Solving"):
            ranking = ranker(best_setting(part, [alpha] if alpha else _ALPHAS, ranks_well, trial.seed), part)
            if part.ratings is None:
                return Learned(ranking)
            penalties = [rating_penalty] if rating_penalty else _RATING_PENALTIES
            return Learned(ranking, rater(best_setting(part, penalties, rates_well, trial.seed), part))

    return train_recommender(graph, read_interactions(graph, history)[0], trial, learn)


@model
def cke(
    graph: Graph,
    *,
    history: History = History(),
    vectors: Sequence[str] = (),
    dim: Count = 32,
    epochs: Count = 60,
    device: str = "auto",
    trial: Trial = Trial(),
) -> Recommender:
    """Recommend by factors that are trained with a TransR embedding of the other triples (Zhang et al., 2016).

    Args:
        vectors: A property of the items to add to their factors, such as the vector of a text or an image.
        dim: Numbers in each vector.
        epochs: The most passes over the interactions.
        device: auto, cpu, cuda or cuda:N.
    """
    from kgx.models.recommend.cke import CkeLearner
    from kgx.models.recommend.learning import learn_to_rank
    from kgx.models.training import choose_device

    data, rest = read_interactions(graph, history)
    if not rest.relationship_count:
        progress.say("The graph holds only interactions, so there is no knowledge to embed.")
    features = (
        item_features(rest, data.item_nodes, Features(vectors, structure=["none"])) if vectors else None
    )

    def learn(part: Interactions) -> Learned:
        learner = CkeLearner(rest, part, features, dim, choose_device(device), trial.seed)
        return learn_to_rank(learner, part, epochs, trial.seed)

    return train_recommender(graph, data, trial, learn)


@model
def pinsage(
    graph: Graph,
    *,
    history: History = History(),
    inputs: Features = Features(),
    neighbours: Count = 10,
    dim: Count = 32,
    epochs: Count = 30,
    device: str = "auto",
    trial: Trial = Trial(),
) -> Recommender:
    """Recommend by item vectors from convolutions over the items that walks visit most (Ying et al., 2018).

    Args:
        neighbours: The most visited items that each item learns from.
        dim: Numbers in each vector.
        epochs: The most passes over the interactions.
        device: auto, cpu, cuda or cuda:N.
    """
    from kgx.models.recommend.learning import learn_to_rank
    from kgx.models.recommend.pinsage import PinSageLearner
    from kgx.models.training import choose_device

    data, rest = read_interactions(graph, history)
    profiles = item_profiles(rest, data.item_nodes, inputs)

    def learn(part: Interactions) -> Learned:
        learner = PinSageLearner(profiles, dim, neighbours, choose_device(device), trial.seed)
        return learn_to_rank(learner, part, epochs, trial.seed)

    return train_recommender(graph, data, trial, learn)


def restore(saved: Saved) -> Recommender:
    return restored(saved)
