"""Which part of a database or file makes a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from kgx.core.options import Flag


@dataclass(frozen=True)
class Selection:
    """The default is everything but kgx's own records and derived relationships.

    Attributes:
        labels: Keep the nodes with any of these labels, and the relationships among them.
        types: Keep the relationships of these types; without a label, also only the nodes that they touch.
        exclude_labels: Leave out the nodes with any of these labels.
        exclude_types: Leave out the relationships of these types.
        cypher: A query that returns the nodes `source` and `target`, and optionally `type` and `weight`.
        parameters: Parameters of the query, as name=value.
        weight: The relationship property that holds weights.
        undirected: Ignore the direction of relationships.
        key: The node property that identifies nodes, instead of `uri` or a uniqueness constraint.
        class_links: Make each label a node, linked from its members by `type`.
        value_nodes: Make each value of this node property a node, linked from those that hold it.
        metapath: Join the nodes that this pattern joins, such as Person-Film-Person, weighted by path count.
    """

    labels: Annotated[Sequence[str], Flag("--label")] = ()
    types: Annotated[Sequence[str], Flag("--type")] = ()
    exclude_labels: Annotated[Sequence[str], Flag("--exclude-label")] = ()
    exclude_types: Annotated[Sequence[str], Flag("--exclude-type")] = ()
    cypher: str | None = None
    parameters: Annotated[Mapping[str, Any] | None, Flag("--parameter", "-p")] = None
    weight: str | None = None
    undirected: bool = False
    key: str | None = None
    class_links: bool = False
    value_nodes: Sequence[str] = ()
    metapath: str | None = None

    @property
    def adds_nodes(self) -> bool:
        return self.class_links or bool(self.value_nodes)
