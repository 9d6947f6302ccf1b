"""One word for what each node is."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from kgx.core.graph import STORAGE_LABELS

if TYPE_CHECKING:
    from kgx.core.graph import Graph


def kinds(graph: "Graph") -> pl.Series:
    """Each node's rarest label, which is its most specific; else its commonest role; else null."""
    rows = graph.nodes.select(kind="labels").with_row_index("node")
    labelled = rows.explode("kind").filter(~pl.col("kind").is_in(STORAGE_LABELS))
    labelled = labelled.sort(pl.len().over("kind"), "kind").unique("node", keep="first")

    role_names = pl.Series([f"{end} of {name}" for end in ("source", "target") for name in graph.type_names])
    ends = pl.DataFrame(
        {
            "node": np.concatenate([graph.sources, graph.targets]).astype(np.uint32),
            "role": np.concatenate([graph.types, graph.types + len(graph.type_names)]),
        }
    ).join(labelled, on="node", how="anti")
    # The role that most nodes share breaks ties, so that like nodes get one kind.
    counted = ends.group_by("node", "role").len()
    roles = counted.sort("len", pl.len().over("role"), "role", descending=True).unique("node", keep="first")
    roles = roles.select("node", kind=role_names.cast(pl.String).gather(roles["role"]))
    return rows.select("node").join(
        pl.concat([labelled, roles]), on="node", how="left", maintain_order="left"
    )["kind"]
