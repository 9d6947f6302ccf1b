"""Loaders of public data sets, which packages register in the entry-point group `kgx.loaders`."""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from kgx.core.errors import UsageError, unknown
from kgx.core.progress import say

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


@runtime_checkable
class Downloading(Protocol):
    """A source that may have to download a dump before it can be read."""

    def announce(self) -> None:
        """Say the terms of use and the slice."""

    def missing(self) -> str | None:
        """How much it would download, in words; None if nothing."""


def pending_downloads(sources: Sequence["Source"]) -> dict[str, str]:
    """For a dry run: how much each source would download, by its name, leaving out those that need not."""
    pending = {}
    for source in sources:
        if isinstance(source, Downloading) and (amount := source.missing()):
            source.announce()
            say(f"Download: {amount}. A dry run fetches no dump, so it cannot count the triples.")
            pending[source.name] = amount
    return pending
