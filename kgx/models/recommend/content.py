"""What the graph says about items, apart from who has had them."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from kgx.core.graph import Graph
from kgx.models.gnn.arrays import HostMatrix, Rows
from kgx.models.gnn.features import Features, fit_encoding
from kgx.models.recommend.rankers import unit


def item_features(rest: Graph, items: Rows, chosen: Features) -> HostMatrix | None:
    """(items, features) from their properties and labels, if those tell any apart."""
    only_items = rest.subgraph(np.isin(np.arange(rest.node_count), items))
    encoding = fit_encoding(only_items, chosen, enough=0)
    return None if encoding.description() == ["constant"] else encoding.matrix(only_items)


def item_profiles(rest: Graph, items: Rows, chosen: Features) -> csr_array:
    """Their features and the neighbours that they share with other items, such as directors. Rare ones weigh more."""
    links = rest.undirected.adjacency[items].astype(bool).astype(np.float32)
    holders = links.sum(axis=0)
    shared = np.flatnonzero((holders > 1) & (holders < len(items)))
    weighted = links[:, shared] @ diags_array(1 + np.log(len(items) / holders[shared]))
    features = item_features(rest, items, chosen)
    return hstack(
        [unit(csr_array(weighted)), *([] if features is None else [csr_array(features)])],
        format="csr",
        dtype=np.float32,
    )
