"""The seven classifiers of the Weighted Triple2Vec paper, at scikit-learn's usual settings."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import spans
from kgx.models.highest import highest

Classifier = Literal[
    "svm", "logistic-regression", "decision-tree", "knn", "naive-bayes", "random-forest", "adaboost"
]

# Up to this many rows the SVM gets its whole kernel from one matrix product, which is five times faster.
_MOST_KERNEL_ROWS = 8192
_NEIGHBOURS, _SCORES_AT_ONCE = 5, 2**22


def make_classifier(name: Classifier, training: NDArray[np.float32], seed: int) -> Any:
    from sklearn import ensemble, linear_model, naive_bayes, svm, tree

    gamma = 1 / (training.shape[1] * float(training.var()) or 1)
    kernel = partial(_rbf, gamma=gamma) if len(training) <= _MOST_KERNEL_ROWS else "rbf"
    return {
        "svm": svm.SVC(kernel=kernel, gamma=gamma, cache_size=500),
        "logistic-regression": linear_model.LogisticRegression(max_iter=500),
        "decision-tree": tree.DecisionTreeClassifier(random_state=seed),
        "knn": NearestNeighbours(),
        "naive-bayes": naive_bayes.GaussianNB(),
        "random-forest": ensemble.RandomForestClassifier(random_state=seed),
        "adaboost": ensemble.AdaBoostClassifier(random_state=seed),
    }[name]


class NearestNeighbours:
    """scikit-learn's KNeighborsClassifier, but in single precision, which centred vectors allow."""

    def fit(self, vectors: NDArray[np.float32], classes: NDArray[np.int64]) -> Self:
        # The nearest vector v has the largest x·v - |v|² / 2.
        self._vectors = np.column_stack([vectors, np.square(vectors).sum(axis=1) / -2])
        self._classes = classes
        return self

    def predict(self, vectors: NDArray[np.float32]) -> NDArray[np.int64]:
        padded = np.pad(vectors, ((0, 0), (0, 1)), constant_values=1)
        pieces = spans(len(padded), 1 + _SCORES_AT_ONCE // len(self._vectors))
        nearest = np.vstack(
            [highest(padded[start:stop] @ self._vectors.T, _NEIGHBOURS) for start, stop in pieces]
        )
        votes = np.zeros((len(nearest), self._classes.max() + 1))
        np.add.at(votes, (np.arange(len(nearest))[:, None], self._classes[nearest]), 1)
        return np.asarray(votes.argmax(axis=1))


def _rbf(first: NDArray[np.float32], second: NDArray[np.float32], gamma: float) -> NDArray[np.float32]:
    """scikit-learn's own converts to double precision, which centred vectors do not need."""
    kernel = (2 * gamma * first) @ second.T
    kernel -= gamma * np.square(first).sum(axis=1, keepdims=True)
    kernel -= gamma * np.square(second).sum(axis=1)
    return np.exp(kernel, out=kernel)
