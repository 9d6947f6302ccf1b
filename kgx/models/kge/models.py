"""The knowledge-graph embedding models by name."""

from typing import Literal

from kgx.core.graph import Graph
from kgx.core.registry import model
from kgx.models.kge import scorers
from kgx.models.kge.model import LinkModel
from kgx.models.kge.pipeline import train_links
from kgx.models.kge.recipes import Training, recipe_for
from kgx.models.saving import Saved

_SCORERS: dict[str, type[scorers.Scorer]] = {
    "transh": scorers.TransH,
    "transr": scorers.TransR,
    "rotate": scorers.RotatE,
    "distmult": scorers.DistMult,
    "complex": scorers.ComplEx,
    "rescal": scorers.Rescal,
    "hole": scorers.HolE,
}


@model
def transe(graph: Graph, *, training: Training = Training(), norm: Literal[1, 2] = 2) -> LinkModel:
    """Embed relations as translations: -|h + r - t| (Bordes et al., 2013).

    It cannot express a symmetric relation.

    Args:
        norm: 2 for Euclidean distance. 1, for Manhattan distance, is many times slower.
    """
    return _train("transe", graph, training, norm)


@model
def transh(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations as translations, each on a hyperplane of its own (Wang et al., 2014)."""
    return _train("transh", graph, training)


@model
def transr(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations as translations, each in a space of its own: -|Mh + r - Mt| (Lin et al., 2015)."""
    return _train("transr", graph, training)


@model
def rotate(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations as rotations of complex numbers: -|h * r - t| (Sun et al., 2019).

    The distance is Euclidean, where the paper sums moduli.
    """
    return _train("rotate", graph, training)


@model
def distmult(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations as a weight for each dimension: sum(h * r * t) (Yang et al., 2015)."""
    return _train("distmult", graph, training)


@model
def complex(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations as complex weights: Re sum(h * r * conj(t)) (Trouillon et al., 2016)."""
    return _train("complex", graph, training)


@model
def rescal(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations as full matrices: h M t (Nickel et al., 2011)."""
    return _train("rescal", graph, training)


@model
def hole(graph: Graph, *, training: Training = Training()) -> LinkModel:
    """Embed relations against the circular correlation of head and tail (Nickel et al., 2016)."""
    return _train("hole", graph, training)


def scorer_named(name: str, norm: int = 2) -> scorers.Scorer:
    return scorers.TransE(norm) if name == "transe" else _SCORERS[name]()


def restore(saved: Saved) -> LinkModel:
    return LinkModel.restored(saved, scorer_named(saved.name, saved.options.get("norm", 2)))


def _train(name: str, graph: Graph, training: Training, norm: int = 2) -> LinkModel:
    return train_links(graph, scorer_named(name, norm), recipe_for(name, graph, training), training)
