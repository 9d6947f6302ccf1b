"""Arrays on the host. They are apart from torch, so that a saved recommender answers without importing it."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Rows = NDArray[np.int64]
HostMatrix: TypeAlias = NDArray[np.float32] | csr_array


def starts_of(counts: NDArray[np.integer]) -> Rows:
    """Where runs of these lengths start, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
