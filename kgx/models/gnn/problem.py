"""Poses a supervised problem: finds the target, and takes it and all that gives it away out of the graph."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core import progress
from kgx.core.errors import UsageError, listing
from kgx.core.graph import Graph
from kgx.models.gnn import columns, leaks
from kgx.models.gnn.arrays import Rows
from kgx.models.gnn.examples import Examples, NodeExamples, Task
from kgx.models.gnn.features import Barred, Features, candidates
from kgx.models.gnn.relational import pair_numbers
from kgx.models.gnn.targets import Target, Truth, listed_nodes, node_target, split_examples, truth_from
from kgx.models.kge.triples import triples_of

_TYPE = "type"


@dataclass(frozen=True, eq=False)
class Problem:
    """The examples, and what is known of them.

    Attributes:
        parts: TRAIN, VALID, TEST or UNUSED for each example.
        label: The label of the nodes that get predictions, if not all do.
        hidden_types: The relationship types that the network must not see.
        left_out: What was found to give the target away.
    """

    examples: Examples
    truth: Truth
    parts: NDArray[np.int8]
    barred: Barred
    label: str | None = None
    hidden_types: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    def part(self, *parts: int) -> Rows:
        return np.flatnonzero(np.isin(self.parts, parts))


def without_types(graph: Graph, names: Collection[str]) -> Graph:
    hidden = np.array([name in names for name in graph.type_names], bool)
    return graph.subgraph(None, ~hidden[graph.types]) if hidden.any() else graph


def pose(graph: Graph, target: Target, task: Task, features: Features, seed: int) -> Problem:
    if task.task != "node" and (target.test_nodes or target.target_label):
        raise UsageError("--test-nodes and --target-label are for --task node. Give a split with --split.")
    if task.task == "relationship":
        return _of_relationships(graph, target, task, seed)
    values, holder, link = node_target(graph, str(target.target))
    is_labels = holder is None and link is None
    label = target.target_label and graph.term_name(target.target_label, graph.label_names, "label")
    if task.task == "node" and not label and not is_labels:
        label = columns.shared_label(graph, values.is_not_null().to_numpy())
    seen = without_types(graph, [link] if link else [])
    examples = task.examples(seen, label)
    if is_labels and label:
        values = values.list.filter(pl.element() != label)
    truth = truth_from(examples.values(values.alias(str(target.target))), target, task.task)

    properties = graph.node_properties
    split = target.split and graph.term_name(target.split, properties, "node property")
    by = task.graph_by and graph.term_name(task.graph_by, properties, "node property")
    structure = ["labels"] * is_labels + ["identity", "neighbours"] * (task.task == "graph")
    if isinstance(examples, NodeExamples) and not features.structure:
        structure += ["neighbours"] * _lie_apart(seen, examples.nodes[truth.known])
    barred = Barred(
        target=[name + end for name in (holder, split, by) if name for end in ("", "_all")],
        structure=structure,
    )
    tested = listed_nodes(graph, target.test_nodes)
    if isinstance(examples, NodeExamples) and tested is not None:
        tested = np.flatnonzero(np.isin(examples.nodes, tested))
    parts = split_examples(truth, target, examples.values(properties[split]) if split else None, tested, seed)
    problem = Problem(examples, truth, parts, barred, label, (link,) if link else ())
    if isinstance(examples, NodeExamples):
        return _without_leaks(seen, problem, features, examples.nodes, truth)
    nodes, layout = examples.batch(np.arange(examples.count))
    owners = layout.members.pattern.rows
    return _without_leaks(seen, problem, features, nodes, replace(truth, members=truth.members[owners]))


def _lie_apart(graph: Graph, nodes: Rows) -> bool:
    """Whether most have a component to themselves, as molecules do. Who their neighbours are can only be memorised."""
    from scipy.sparse.csgraph import connected_components

    components = connected_components(graph.adjacency, directed=False)[1][nodes[graph.degrees[nodes] > 0]]
    return bool(2 * (np.bincount(components) == 1).sum() > len(components))


def _without_leaks(graph: Graph, problem: Problem, features: Features, nodes: Rows, truth: Truth) -> Problem:
    """`truth` has a row for each of the `nodes`."""
    names = [] if features.features else candidates(graph, features)
    properties = [
        name
        for name in names
        if name not in problem.barred.target
        and leaks.copies(graph.node_properties[name].gather(nodes), truth)
    ]
    labels = [] if "labels" in problem.barred.structure else leaks.leaking_labels(graph, truth, nodes)
    types = leaks.leaking_types(graph, truth, nodes)
    if left_out := (*properties, *labels, *types):
        remedy = " Name a property with --feature to use it all the same." * bool(properties)
        progress.say(f"Left out, since they give the target away: {listing(left_out)}.{remedy}")
    return replace(
        problem,
        barred=replace(problem.barred, properties=properties, labels=labels),
        hidden_types=(*problem.hidden_types, *types),
        left_out=left_out,
    )


def _of_relationships(graph: Graph, target: Target, task: Task, seed: int) -> Problem:
    properties = graph.relationship_properties
    name = graph.term_name(str(target.target), {*properties, _TYPE}, "relationship property")
    if name == graph.selection.weight:
        raise UsageError(f"{name!r} is the target, so it cannot be the --weight too.")
    values = (
        properties[name]
        if name in properties
        else pl.Series(graph.type_names, dtype=pl.String).gather(graph.types)
    )
    truth = truth_from(values, target, "relationship")
    given = (
        properties[graph.term_name(target.split, properties, "relationship property")]
        if target.split
        else None
    )
    parts = split_examples(truth, target, given, None, seed)
    if given is None:
        parts = _together(graph, parts, truth.known)
    return Problem(task.examples(graph, None), truth, parts, Barred(structure=["types", "neighbours"]))


def _together(graph: Graph, parts: NDArray[np.int8], known: Rows) -> NDArray[np.int8]:
    """Put the relationships between two nodes in one part, since one would give another away."""
    pairs = pair_numbers(triples_of(graph)[known])
    firsts = np.unique(pairs, return_index=True)[1]
    parts[known] = parts[known][firsts][pairs]
    return parts
