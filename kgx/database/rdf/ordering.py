"""The order in which new nodes and links get their ids.

Neo4j's indexes of labels and types hold a bitmap for each run of 64 ids. With like next to like, one entry is
written for a whole run, instead of one for each node or link.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

# The links of this many neighbouring nodes stay together, so that reading a node's links stays in the cache.
_BLOCK_BITS = 14
_TYPE_BITS = 16


def order_by_labels(labels: pl.Series) -> NDArray[np.intp]:
    """The rows, with equal sets of labels together."""
    return np.argsort(labels.hash().to_numpy())


def order_by_type(links: pl.DataFrame) -> NDArray[np.intp]:
    """The rows by block of `owner`, then by the type in `link`, then by `owner`."""
    block, within = np.divmod(links["owner"].to_numpy(), 2**_BLOCK_BITS)
    kind = links["link"].hash().to_numpy().astype(np.uint16)
    return np.argsort((((block << _TYPE_BITS) + kind) << _BLOCK_BITS) + within)


def places(order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where each row stands in an order.

    >>> places(np.array([2, 0, 1])).tolist()
    [1, 2, 0]
    """
    found = np.empty_like(order)
    found[order] = np.arange(len(order))
    return found
