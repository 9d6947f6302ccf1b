"""Running an algorithm or training a model by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from kgx.core.graph import Graph
from kgx.core.options import Flag
from kgx.core.registry import ALGORITHMS, MODELS
from kgx.core.results import Result


@dataclass(frozen=True)
class Writing:
    """Whether and how a result is written back.

    Attributes:
        write: Store the result in Neo4j as this property, or pairs as this relationship type.
        write_vectors: Also store a model's vectors, as this property, where --write stores its predictions.
        replace: Overwrite a property that kgx did not write.
        fresh: Start afresh, not from the communities that the property holds.
        index: Create the range or vector index that fits.
        index_types: Index the vectors of relationships of these types.
    """

    write: str | None = None
    write_vectors: str | None = None
    replace: bool = False
    fresh: bool = False
    index: bool = True
    index_types: Annotated[Sequence[str], Flag("--index-type")] = ()
    dry_run: bool = False


def run(algorithm: str, graph: Graph, **options: Any) -> Any:
    """Run an algorithm on a graph."""
    return ALGORITHMS[algorithm](graph, **options)


def train(model: str, graph: Graph, *, save: Path | str | None = None, **options: Any) -> Any:
    """Train a model on a graph, and evaluate it on held-out data.

    Args:
        save: Save the model in this folder.
    """
    return call_and_save(MODELS[model], graph, save=save, **options)


def call_and_save(
    function: Callable[..., Any], graph: Graph, *, save: Path | str | None = None, **options: Any
) -> Result:
    if save is not None:
        from kgx.models.saving import check_destination

        check_destination(Path(save))
    result = function(graph, **options)
    if save is not None:
        result.save(save)
    return result  # type: ignore[no-any-return]
