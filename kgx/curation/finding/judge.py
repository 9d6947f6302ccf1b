"""The one model that weighs all signs for and against a triple."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from sklearn.ensemble import HistGradientBoostingClassifier

from kgx.curation.finding import ballot as column
from kgx.curation.finding.ballot import Floats
from kgx.curation.finding.support import Support
from kgx.models.kge.triples import Rows

Chances = NDArray[np.float64]
Marks = NDArray[np.bool_]

FOLDS = 3
# With fewer true triples than this, or fewer others, there is nothing to learn from.
FEWEST_EXAMPLES = 30
_MOST_OF_A_KIND = 30_000
_LEVELS = 127
# The others weigh this much more than the true ones in all. Far more, and the first trees would overshoot.
_OTHERS_WEIGHT = 4
_VOTES = {
    "rule": column.RULE,
    "rules": column.RULE_SUM,
    "paths": column.RULE_PATHS,
    "peers": column.PEERS,
    "peer_groups": column.PEERS_SUM,
    "all_peers": column.ALL_PEERS,
    "alike": column.ALIKE,
    "all_alike": column.ALIKE_SUM,
}
_VECTORS = ("tail_score", "head_score", "tail_margin", "head_margin")
# More of these never makes a triple less likely, which keeps the model from learning accidents.
_IN_FAVOUR = (*_VOTES, *_VECTORS, "both_ways", "lead", "node_share", "answer_share")


def signs(support: Support, vectors: Floats, more: Mapping[str, NDArray[np.number]]) -> pl.DataFrame:
    """A column for each sign: the votes, the embedding's scores, and more."""
    votes = {name: support.votes[:, place] for name, place in _VOTES.items()}
    lead = support.confidence + votes["alike"] + votes["paths"] / 10 - support.votes[:, column.RIVAL]
    columns = votes | dict(zip(_VECTORS, vectors.T, strict=True))
    columns |= {"lead": lead, "both_ways": vectors[:, 2] + vectors[:, 3]}
    return pl.DataFrame({**columns, **more}).cast(pl.Float32).fill_nan(-1)


class Judge:
    """Gradient-boosted trees that tell true triples from others: a model for each fold, which never sees it.

    Attributes:
        unseen: The log odds of each example by the model that did not see it, as if both kinds were as common.
    """

    def __init__(self, table: pl.DataFrame, is_true: Marks, folds: Rows, seed: int) -> None:
        examples = table.to_numpy()
        weights = _sample_weights(examples, is_true, seed)
        self.unseen = np.zeros(len(table))
        self._models = []
        sample = np.flatnonzero(weights)
        rounded = np.column_stack([_rounded(each) for each in examples[sample].T])
        for fold in np.unique(folds):
            rows = folds[sample] != fold
            model = HistGradientBoostingClassifier(
                learning_rate=0.12,
                max_iter=70,
                max_leaf_nodes=16,
                l2_regularization=5,
                max_features=0.5,
                max_bins=_LEVELS,
                monotonic_cst=[int(name in _IN_FAVOUR) for name in table.columns],
                early_stopping=False,
                random_state=seed,
            ).fit(rounded[rows], is_true[sample[rows]], weights[sample[rows]])
            self.unseen[folds == fold] = model.decision_function(examples[folds == fold])
            self._models.append(model)
        self.unseen += np.log(_OTHERS_WEIGHT)

    def log_odds(self, table: pl.DataFrame) -> Chances:
        examples = table.to_numpy()
        mean = np.mean([model.decision_function(examples) for model in self._models], axis=0)
        return np.asarray(mean + np.log(_OTHERS_WEIGHT))


def can_learn(is_true: Marks, folds: Rows) -> bool:
    """Whether there are enough of both kinds, and in more than one fold."""
    return all(
        len(kind) >= FEWEST_EXAMPLES and np.ptp(kind) > 0 for kind in (folds[is_true], folds[~is_true])
    )


def _rounded(values: Floats) -> Floats:
    """Each value as the nearest of a few quantiles. scikit-learn takes longer to bin weighted values than to learn."""
    levels = np.unique(values)
    if len(levels) > _LEVELS:
        levels = np.unique(np.quantile(values, (np.arange(_LEVELS) + 0.5) / _LEVELS, method="nearest"))
    return levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, values)]


def _sample_weights(examples: Floats, is_true: Marks, seed: int) -> Chances:
    """Weights for a sample that favours the others that look true, since those decide the top of a list."""
    random = np.random.default_rng(seed)
    counts = np.bincount(is_true)
    shares = (min(*counts, _MOST_OF_A_KIND) / counts)[is_true.astype(int)]
    if counts[0] > _OTHERS_WEIGHT * counts[1]:
        rows = random.random(len(examples)) < shares
        pilot = HistGradientBoostingClassifier(
            learning_rate=0.3,
            max_iter=12,
            max_leaf_nodes=12,
            max_bins=63,
            early_stopping=False,
            random_state=seed,
        ).fit(examples[rows], is_true[rows])
        likeness = np.exp(pilot.decision_function(examples)) + 0.2
        shares = np.where(is_true, shares, np.minimum(1, shares * likeness * 2 * _OTHERS_WEIGHT))
    balance = np.where(is_true, 1, _OTHERS_WEIGHT * counts[1] / counts[0])
    weights = np.where(random.random(len(examples)) < shares, balance / shares, 0)
    return np.asarray(weights / weights[is_true].max())


def calibrated(scores: Chances, seen_scores: Chances, is_true: Marks) -> Chances:
    """The share of true triples among the seen ones that score about the same. It never falls as scores rise."""
    order = np.argsort(-seen_scores, kind="stable")
    # Bands widen down the list, where true triples grow rare.
    starts = np.unique((np.geomspace(100, len(order) + 100, 40, endpoint=False) - 100).astype(int))
    sizes = np.diff(starts, append=len(order))
    shares = (np.add.reduceat(is_true[order].astype(float), starts) + 0.5) / (sizes + 1)
    fitted = isotonic_regression(shares, weights=sizes, increasing=False)
    blocks = starts[fitted.blocks[:-1]]
    centres = np.add.reduceat(seen_scores[order], blocks) / np.diff(blocks, append=len(order))
    return np.asarray(np.interp(scores, centres[::-1], fitted.x[fitted.blocks[:-1]][::-1]))
