import numpy as np
import polars as pl

import kgx


def grouped_triples(groups=60, members=10, relations=8):
    """Each relation leads from a node to three members of the group that is so many further on."""
    random, count = np.random.default_rng(0), groups * members
    heads, kinds = np.divmod(np.arange(count * relations).repeat(3), relations)
    tails = (heads // members + kinds + 1) % groups * members + random.integers(members, size=len(heads))
    table = pl.DataFrame({"head": heads, "relation": kinds, "tail": tails}).unique(maintain_order=True)
    return kgx.Graph.from_triples(
        table.cast(pl.String).with_columns(relation="r" + pl.col("relation").cast(pl.String))
    )
