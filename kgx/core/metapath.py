"""Metapaths, such as co-authors through papers, and the graphs that they project.

A metapath is written in any of three ways:

    (Person)<-[authoredBy]-(Publication)-[authoredBy]->(Person)     as in Cypher; any part may be left empty
    Person-Publication-Person                                       labels: any type, either direction
    ^authoredBy/authoredBy                                          types as in SPARQL, where ^ goes backwards

`a|b` allows either name. Backticks enclose a name with unusual characters, or an IRI.
"""

import re
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.progress import say, task
from kgx.core.properties import Properties

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_PAIRS = 50_000_000
NOTEWORTHY_PAIRS = 1_000_000
PAIRS_PER_BLOCK = 5_000_000
SAMPLED_STARTS = 100

_NAME = r"`[^`]+`|\w+"
_NAMES = rf"(?:{_NAME})(?:\s*\|\s*:?\s*(?:{_NAME}))*"
_INSIDE = rf"\s*(?:\w*\s*:\s*)?({_NAMES})?\s*"
_NODE = re.compile(rf"\s*(?:\({_INSIDE}\)|({_NAMES}))?\s*")
_STEP = re.compile(rf"(<)?-(?:\[{_INSIDE}\]-|-)?(>)?")
_TYPE_STEP = rf"\s*(\^?)\s*({_NAMES})\s*"


@dataclass(frozen=True)
class Step:
    """One relationship of a path, of any of `types` (none means any), taken "out", "in" or "both" ways."""

    types: tuple[str, ...]
    direction: Literal["out", "in", "both"]

    def reversed(self) -> "Step":
        return (
            self if self.direction == "both" else Step(self.types, "in" if self.direction == "out" else "out")
        )


@dataclass(frozen=True)
class Metapath:
    """Steps, and the labels allowed before, between and after them (none means any)."""

    labels: tuple[tuple[str, ...], ...]
    steps: tuple[Step, ...]

    @property
    def symmetric(self) -> bool:
        """Whether it reads the same from both ends."""
        return self == Metapath(self.labels[::-1], tuple(step.reversed() for step in self.steps[::-1]))

    def allowed(self, graph: Graph, position: int) -> NDArray[np.bool_]:
        """For each node, whether it may stand at this position."""
        labels = self.labels[position]
        return graph.has_label(*labels) if labels else np.ones(graph.node_count, bool)

    def step_matrix(self, graph: Graph, index: int) -> "csr_array":
        """Nodes by nodes: the weight of the relationships that take step `index` from one to the other."""
        from scipy.sparse import csr_array

        step = self.steps[index]
        wanted = np.array([not step.types or name in step.types for name in graph.type_names], bool)
        rows = np.flatnonzero(wanted[graph.types])
        starts, ends = graph.sources[rows], graph.targets[rows]
        weights = np.ones(len(rows)) if graph.weights is None else graph.weights[rows]
        if step.direction == "both":
            back = starts != ends
            starts, ends = np.concatenate([starts, ends[back]]), np.concatenate([ends, starts[back]])
            weights = np.concatenate([weights, weights[back]])
        elif step.direction == "in":
            starts, ends = ends, starts
        fits = self.allowed(graph, index)[starts] & self.allowed(graph, index + 1)[ends]
        return csr_array((weights[fits], (starts[fits], ends[fits])), shape=(graph.node_count,) * 2)

    def __str__(self) -> str:
        text = f"({'|'.join(self.labels[0])})"
        for step, labels in zip(self.steps, self.labels[1:], strict=True):
            types = f"[{'|'.join(step.types)}]" if step.types else ""
            text += f"{'<' * (step.direction == 'in')}-{types}-{'>' * (step.direction == 'out')}"
            text += f"({'|'.join(labels)})"
        return text


def parse_metapath(graph: Graph, text: str) -> Metapath:
    """Read a metapath, and find its labels and types in the graph.

    >>> films = Graph.from_triples([("Alien", "starring", "Weaver")])
    >>> print(parse_metapath(films, "^starring/starring"))
    ()<-[starring]-()-[starring]->()
    """

    def names(written: str | None, known: tuple[str, ...], what: str) -> tuple[str, ...]:
        each = (name.strip("`") for name in re.findall(_NAME, written or ""))
        return tuple(sorted({graph.term_name(name, known, what) for name in each}))

    def step(types: str | None, direction: Literal["out", "in", "both"]) -> Step:
        return Step(names(types, graph.type_names, "relationship type"), direction)

    if re.fullmatch(rf"{_TYPE_STEP}(?:/{_TYPE_STEP})*", text):
        steps = [step(types, "in" if back else "out") for back, types in re.findall(_TYPE_STEP, text)]
        return Metapath(((),) * (len(steps) + 1), tuple(steps))

    labels, steps, place = [], [], 0
    while node := _NODE.match(text, place):
        labels.append(names(node[1] or node[2], graph.label_names, "label"))
        place = node.end()
        link = _STEP.match(text, place)
        if not link:
            break
        steps.append(step(link[2], "both" if bool(link[1]) == bool(link[3]) else "in" if link[1] else "out"))
        place = link.end()
    if place < len(text) or not steps:
        raise UsageError(
            f"Cannot read the metapath {text!r} from character {place + 1}. Write it as Person-Film-Person, "
            "^starring/starring or (Person)<-[starring]-(Film)-[starring]->(Person)."
        )
    return Metapath(tuple(labels), tuple(steps))


def _step_matrices(graph: Graph, metapath: Metapath) -> list["csr_array"]:
    matrices = [metapath.step_matrix(graph, index) for index in range(len(metapath.steps))]
    for index, matrix in enumerate(matrices):
        if not matrix.nnz:
            part = Metapath(metapath.labels[index : index + 2], metapath.steps[index : index + 1])
            raise KgxError(f"No selected relationship matches {part}. Check its direction and its labels.")
    return matrices


def _reach_bounds(matrices: list["csr_array"]) -> NDArray[np.float64]:
    """For each node, at most how many nodes its paths end at."""
    bounds = np.ones(matrices[0].shape[0])
    for matrix in reversed(matrices):
        bounds = np.minimum(matrix.astype(bool) @ bounds, len(bounds))
    return bounds


def _paths_from(rows: NDArray[np.integer] | slice, matrices: list["csr_array"]) -> "csr_array":
    return reduce(lambda paths, matrix: paths @ matrix, matrices[1:], matrices[0][rows])


def _estimated_pairs(matrices: list["csr_array"], bounds: NDArray[np.float64]) -> int:
    """Follow the paths of a few nodes, drawn in proportion to their bounds, and scale up."""
    if not bounds.any():
        return 0
    rows = np.searchsorted(bounds.cumsum(), (np.arange(SAMPLED_STARTS) + 0.5) / SAMPLED_STARTS * bounds.sum())
    paths = _paths_from(rows, matrices)
    others = np.diff(paths.indptr) - (paths[np.arange(len(rows)), rows] != 0)
    return int(bounds.sum() * np.mean(others / bounds[rows]))


def estimate_metapath(graph: Graph, text: str) -> int:
    """About how many relationships `project_metapath` would make, without making them."""
    metapath = parse_metapath(graph, text)
    matrices = _step_matrices(graph, metapath)
    return _estimated_pairs(matrices, _reach_bounds(matrices)) // (1 + metapath.symmetric)


def metapath_matrix(graph: Graph, metapath: Metapath) -> "csr_array":
    """Nodes by nodes: how many paths lead from one to another, each counted by the product of its weights.

    Paths that end where they began are left out. A result that would be too large is refused before it is
    built.
    """
    from scipy.sparse import vstack

    matrices = _step_matrices(graph, metapath)
    bounds = _reach_bounds(matrices)
    pairs = _estimated_pairs(matrices, bounds) // (1 + metapath.symmetric)
    if pairs > MOST_PAIRS:
        raise KgxError(
            f"{metapath} would join about {pairs:,} pairs of nodes, and the limit is {MOST_PAIRS:,}. "
            "Select fewer nodes, or a path that avoids hubs such as genres, years or venues."
        )
    if pairs > NOTEWORTHY_PAIRS:
        say(f"{metapath} joins about {pairs:,} pairs of nodes.")
    cuts = np.searchsorted(bounds.cumsum(), np.arange(PAIRS_PER_BLOCK, bounds.sum(), PAIRS_PER_BLOCK))
    blocks = []
    with task("Following the metapath", graph.node_count) as bar:
        for first, last in zip([0, *cuts], [*cuts, graph.node_count], strict=True):
            block = _paths_from(slice(first, last), matrices)
            block.data[block.indices == np.repeat(np.arange(first, last), np.diff(block.indptr))] = 0
            block.eliminate_zeros()
            block.sort_indices()
            blocks.append(block)
            bar.advance(last - first)
    return vstack(blocks, format="csr")


def project_metapath(graph: Graph, text: str) -> Graph:
    """The graph that joins the two ends of each path, weighted by the number of paths.

    A symmetric metapath gives an undirected graph, with each pair once. It holds the nodes that have the
    label of either end or, where an end has no label, that take the first or the last step.

    >>> films = Graph.from_triples([(film, "starring", actor) for film in "AB" for actor in "xy"])
    >>> co_stars = project_metapath(films, "^starring/starring")
    >>> co_stars, co_stars.weights
    (Graph(2 nodes, 1 relationships, 1 types, undirected), array([2.]))
    """
    from scipy.sparse import triu

    metapath = parse_metapath(graph, text)
    matrix = metapath_matrix(graph, metapath)
    if not matrix.nnz:
        raise KgxError(f"No path {metapath} joins two nodes. Check its directions and labels.")
    pairs = triu(matrix) if metapath.symmetric else matrix.tocoo()

    kept = np.zeros(graph.node_count, bool)
    for end, index in ((0, 0), (-1, len(metapath.steps) - 1)):
        if metapath.labels[end]:
            kept |= metapath.allowed(graph, end)
        else:
            kept[metapath.step_matrix(graph, index).tocoo().coords[end]] = True
    rows = (kept.cumsum() - 1).astype(np.int32)
    return replace(
        graph.subgraph(kept, np.zeros(graph.relationship_count, bool)),
        sources=rows[pairs.row],
        targets=rows[pairs.col],
        types=np.zeros(pairs.nnz, np.int32),
        type_names=(str(metapath),),
        weights=pairs.data,
        directed=not metapath.symmetric,
        relationship_properties=Properties.from_table(pl.DataFrame({"weight": pairs.data})),
        split=None,
        selection=replace(graph.selection, metapath=text),
    )
