"""The subgraphs that HMSG and HAN aggregate over: metapaths proposed from the schema, and their neighbours."""

from functools import reduce

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from kgx.algorithms.views import entry_rows, kept_entries, positive
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.metapath import Metapath, Step
from kgx.models.gnn import columns
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.visits import step

_MOST_ROLES = 6
# A role is proposed if this share of the nodes of interest have it.
_LEAST_SHARE = 0.05


def is_homogeneous(metapath: Metapath) -> bool:
    """Whether it ends on the kind of node that it starts from."""
    first, last = metapath.labels[0], metapath.labels[-1]
    return first == last if first or last else metapath.symmetric or len(metapath.steps) > 1


def quoted(metapath: Metapath) -> str:
    """Text that `parse_metapath` reads back, whatever the names hold."""

    def safe(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name if name.isidentifier() else f"`{name}`" for name in names)

    steps = tuple(Step(safe(each.types), each.direction) for each in metapath.steps)
    return str(Metapath(tuple(map(safe, metapath.labels)), steps))


def proposed(graph: Graph, focus: Rows | None) -> list[Metapath]:
    """For the commonest roles of the nodes in `focus`: that one step, and that step there and back.

    Without a focus, the commonest roles of all nodes.
    """
    inside = np.ones(graph.node_count, bool) if focus is None else np.isin(np.arange(graph.node_count), focus)
    sides = [("out", graph.sources, graph.targets), ("in", graph.targets, graph.sources)]
    ends = pl.concat(
        pl.DataFrame({"near": near, "far": far, "type": graph.types})
        .filter(inside[near])
        .with_columns(direction=pl.lit(direction if graph.directed else "both"))
        for direction, near, far in sides
    )
    roles = ends.group_by("type", "direction").agg(pl.col("near", "far").unique())
    roles = roles.with_columns(holders=pl.col("near").list.len())
    roles = roles.sort("holders", "type", "direction", descending=[True, False, True])
    roles = roles.filter(pl.col("holders") >= _LEAST_SHARE * pl.col("holders").max())
    labels = columns.label_tokens(graph)
    own = None if focus is None else _label_of(labels, pl.Series(focus))
    metapaths = []
    for role in roles.head(_MOST_ROLES * (1 + (focus is None))).iter_rows(named=True):
        start = own or _label_of(labels, pl.Series(role["near"]))
        end = _label_of(labels, pl.Series(role["far"]))
        there = Step((graph.type_names[role["type"]],), role["direction"])
        metapaths += [
            Metapath((start, end), (there,)),
            Metapath((start, end, start), (there, there.reversed())),
        ]
    return metapaths


def _label_of(labels: pl.DataFrame, nodes: pl.Series) -> tuple[str, ...]:
    """The rarest label that nearly all these nodes have, if any."""
    counts = labels.group_by("token").agg(
        pl.len(), held=pl.col("row").is_in(nodes.cast(pl.UInt32).implode()).sum()
    )
    shared = counts.filter(pl.col("held") >= (1 - _LEAST_SHARE) * len(nodes))
    return tuple(
        shared.sort(pl.col("held") < len(nodes), pl.col("len") == pl.col("held"), "len", "token")["token"][:1]
    )


def check_schema(graph: Graph, metapath: Metapath) -> None:
    for index in range(len(metapath.steps)):
        if not _step_matrix(graph, metapath, index).nnz:
            part = Metapath(metapath.labels[index : index + 2], metapath.steps[index : index + 1])
            raise KgxError(f"No selected relationship matches {part}. Check its direction and its labels.")
    if not _path_counts([_step_matrix(graph, metapath, index) for index in range(len(metapath.steps))])[
        0
    ].any():
        raise KgxError(f"No path {metapath} joins two nodes. Check its directions and labels.")


def _step_matrix(graph: Graph, metapath: Metapath, index: int) -> csr_array:
    if not graph.directed:
        metapath = Metapath(metapath.labels, tuple(Step(each.types, "both") for each in metapath.steps))
    return positive(metapath.step_matrix(graph, index)).astype(bool).astype(np.float32)


def _path_counts(matrices: list[csr_array]) -> list[np.typing.NDArray[np.float64]]:
    """For each position of a metapath, how many ways lead from each node to its end."""
    counts = [np.ones(matrices[0].shape[0])]
    for matrix in reversed(matrices):
        counts.insert(0, matrix @ counts[0])
    return counts


def metapath_neighbours(graph: Graph, metapath: Metapath, most: int) -> csr_array:
    """Ones from each node to the ends of its paths, and to itself if the metapath is homogeneous.

    A node with more than `most` paths, as through a hub, follows that many at random. So the result is never
    larger than `most` + 1 for each node.
    """
    matrices = [_step_matrix(graph, metapath, index) for index in range(len(metapath.steps))]
    counts = _path_counts(matrices)
    # Without dead ends every walk arrives, and no partial product outgrows the whole.
    matrices = [
        kept_entries(each, ahead[each.indices] > 0) for each, ahead in zip(matrices, counts[1:], strict=True)
    ]
    few = kept_entries(matrices[0], counts[0][entry_rows(matrices[0])] <= most)
    joined = reduce(lambda paths, matrix: paths @ matrix, matrices[1:], few)

    random = np.random.default_rng(0)
    origins = np.repeat(np.flatnonzero(counts[0] > most), most)
    ends = reduce(lambda nodes, matrix: step(matrix, nodes, random), matrices, origins)
    joined = joined + csr_array((np.ones(len(origins), np.float32), (origins, ends)), shape=joined.shape)
    if is_homogeneous(metapath):
        joined = joined + diags_array(metapath.allowed(graph, 0).astype(np.float32))
    return positive(csr_array(joined)).astype(bool).astype(np.float32)
