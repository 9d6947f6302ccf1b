import numpy as np
import polars as pl

import kgx


def grouped_triples(groups=100, members=4, relations=8):
    """Each relation leads from a node to all members of the group that is so many further on.

    Every hidden triple follows from the others, so a score holds no luck.
    """
    heads, kinds, places = np.indices((groups * members, relations, members)).reshape(3, -1)
    tails = (heads // members + kinds + 1) % groups * members + places
    table = pl.DataFrame({"head": heads, "relation": kinds, "tail": tails}).cast(pl.String)
    return kgx.Graph.from_triples(table.with_columns(relation="r" + pl.col("relation")))
