"""Load, analyse and embed knowledge graphs in Neo4j.

Every registered algorithm is an attribute too, such as `kgx.pagerank`. Names are imported on first use, so
that `import kgx` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgx.core.errors import KgxError, UsageError
from kgx.core.registry import ALGORITHMS

if TYPE_CHECKING:
    from kgx.core.cluster import cluster as cluster
    from kgx.core.graph import Graph as Graph
    from kgx.workflows.database import Database as Database
    from kgx.workflows.database import connect as connect

__all__ = ["KgxError", "UsageError"]

_MODULES = {
    "Database": "kgx.workflows.database",
    "Graph": "kgx.core.graph",
    "apply": "kgx.models.gnn.apply",
    "as_graph": "kgx.core.convert",
    "cluster": "kgx.core.cluster",
    "connect": "kgx.workflows.database",
    "demo": "kgx.workflows.demo",
    "evaluate": "kgx.models.evaluate",
    "load_model": "kgx.models.saving",
    "plot": "kgx.report.plots",
    "predict": "kgx.models.predict",
    "read_graph": "kgx.sources.read_graph",
    "recommend": "kgx.models.recommend.recommend",
    "run": "kgx.workflows.compute",
    "save": "kgx.report.files",
    "train": "kgx.workflows.compute",
} | dict.fromkeys(
    ("configuration_model", "erdos_renyi", "ring_lattice", "watts_strogatz"),
    "kgx.algorithms.statistics.generators",
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    if name in ALGORITHMS:
        return ALGORITHMS[name]
    raise AttributeError(f"module 'kgx' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, *(name.replace("-", "_") for name in ALGORITHMS)]
