"""The seven classifiers of the Weighted Triple2Vec paper, at scikit-learn's usual settings."""

from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Classifier = Literal[
    "svm", "logistic-regression", "decision-tree", "knn", "naive-bayes", "random-forest", "adaboost"
]

# Up to this many rows the SVM gets its whole kernel from one matrix product, which is five times faster.
_MOST_KERNEL_ROWS = 8192


def make_classifier(name: Classifier, training: NDArray[np.float32], seed: int) -> Any:
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree

    gamma = 1 / (training.shape[1] * float(training.var()) or 1)
    kernel = partial(_rbf, gamma=gamma) if len(training) <= _MOST_KERNEL_ROWS else "rbf"
    return {
        "svm": svm.SVC(kernel=kernel, gamma=gamma, cache_size=500),
        "logistic-regression": linear_model.LogisticRegression(max_iter=500),
        "decision-tree": tree.DecisionTreeClassifier(random_state=seed),
        "knn": neighbors.KNeighborsClassifier(min(5, len(training))),
        "naive-bayes": naive_bayes.GaussianNB(),
        "random-forest": ensemble.RandomForestClassifier(random_state=seed),
        "adaboost": ensemble.AdaBoostClassifier(random_state=seed),
    }[name]


def _rbf(first: NDArray[np.float32], second: NDArray[np.float32], gamma: float) -> NDArray[np.float32]:
    """scikit-learn's own converts to double precision, which centred vectors do not need."""
    kernel = (2 * gamma * first) @ second.T
    kernel -= gamma * np.square(first).sum(axis=1, keepdims=True)
    kernel -= gamma * np.square(second).sum(axis=1)
    return np.exp(kernel, out=kernel)
