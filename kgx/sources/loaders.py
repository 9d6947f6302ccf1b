"""Loaders of public data sets, which packages register in the entry-point group `kgx.loaders`."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from kgx.core.errors import UsageError, unknown

if TYPE_CHECKING:
    from kgx.sources.triples import Source

GROUP = "kgx.loaders"


def loader_names() -> list[str]:
    """The installed loaders. None of them is imported."""
    return sorted(entry_points(group=GROUP).names)


def loader(name: str) -> Callable[..., "Source"]:
    """The function that takes this loader's options and returns its source."""
    if name not in loader_names():
        raise UsageError(unknown("loader", name, loader_names()))
    function: Callable[..., Source] = entry_points(group=GROUP)[name].load()
    return function
