"""Orders the likeliest suggestions, which the trees cannot tell apart.

In a trial, a fact that the graph truly lacks counts as a miss. So even among sure proposals only half are hidden
facts, and good ones look like better ones. A linear model that allows for this ceiling learns its slopes lower
down, and they still hold at the top.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from kgx.curation.finding.judge import Chances, Marks

_EXAMPLES = 10_000
_PENALTY = 10.0


def _strengths(signs: pl.DataFrame) -> NDArray[np.float64]:
    """The signs that only ever speak for a triple, on the scale of log odds."""
    confidences = signs.select("rule", "peers", "all_peers").to_numpy().clip(0.005, 0.995)
    sums = signs.select("paths", "alike", "peer_groups").to_numpy()
    return np.column_stack([signs["chance"], logit(confidences), np.log(sums + 0.02)]).astype(float)


def linear_odds(signs: pl.DataFrame, examples: pl.DataFrame, odds: Chances, was_hidden: Marks) -> Chances:
    """Log odds, up to a constant, for each row of `signs`, learned from the examples with the best `odds`."""
    rows = np.argsort(-odds, kind="stable")[:_EXAMPLES]
    strengths, was_hidden = _strengths(examples[rows]), was_hidden[rows]
    mean, spread = strengths.mean(axis=0), strengths.std(axis=0) + 1e-6
    columns = np.column_stack([np.ones(len(rows)), (strengths - mean) / spread])

    def loss(weights: Chances) -> tuple[float, Chances]:
        # A proposal that is true with chance p is a hidden fact with chance p / (1 + p).
        true, slopes = expit(columns @ weights).clip(min=1e-9), np.append(0, weights[1:])
        value = np.log1p(true).sum() - np.log(true[was_hidden]).sum() + _PENALTY * slopes @ slopes / 2
        return value, columns.T @ ((true / (1 + true) - was_hidden) * (1 - true)) + _PENALTY * slopes

    bounds = [(None, None), *[(0, None)] * len(mean)]
    weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return np.asarray(_strengths(signs) @ (weights[1:] / spread))
