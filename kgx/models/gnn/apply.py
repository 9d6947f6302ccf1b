"""`kgx apply`: a saved network on today's graph."""

from pathlib import Path

from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import with_options
from kgx.core.results import Values
from kgx.models.saving import load_model


@with_options
def apply(graph: Graph, folder: Path, *, vectors: bool = False) -> Values:
    """Predict with a saved graph neural network, for new nodes or another graph.

    Nodes that are new since training come first. A model that had no target gives vectors.

    Args:
        folder: A model that `kgx train --save` wrote.
        vectors: Give the nodes' vectors, not the predictions.
    """
    model = load_model(folder)
    if not hasattr(model, "apply"):
        raise KgxError(
            f"{folder} holds a {model.run.name} model, which knows only the nodes that it was trained on. "
            "Train it again, or train one that computes from features, such as graphsage."
        )
    result: Values = model.apply(graph, vectors=vectors)
    return result
