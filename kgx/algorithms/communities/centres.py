"""k-means on an array of points, through scikit-learn."""

import warnings

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.communities.parts import attempts_for
from kgx.algorithms.views import Integers

Points = NDArray[np.float32]


def cluster_points(
    points: Points, count: int, seed: int, centres: Points | None = None
) -> tuple[Integers, float]:
    """Each point's group, and the sum of squared distances to the centres."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    attempts = attempts_for(points.size * count // 200) if centres is None else 1
    model = KMeans(
        count, init="k-means++" if centres is None else centres, n_init=attempts, random_state=seed
    )
    # scikit-learn adds up each thread's points apart, so more threads could give another result.
    with threadpool_limits(1), warnings.catch_warnings():
        # Its warning is of fewer distinct points than groups, which the summary shows.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(points)
    return model.labels_, float(model.inertia_)


def group_means(points: Points, rows: Integers, groups: Integers, count: int) -> Points:
    """The centre of each group, given a point's row and a group for each membership."""
    from scipy.sparse import csr_array

    shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
    means: Points = csr_array((shares, (groups, rows)), shape=(count, len(points))) @ points
    return means
