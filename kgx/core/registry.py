"""The algorithms and models by name.

A function is registered by its decorator alone. The registry finds it by reading the source, so that listing
what exists imports neither torch nor numba.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from kgx.core.errors import UsageError, unknown
from kgx.core.options import bind_options, options_of, settings_of

Returned = TypeVar("Returned")

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Entry:
    module: str
    summary: str


def summaries(module: str, *, decorator: str | None = None) -> dict[str, str]:
    """The first docstring line of each public function of a kgx module, which is read and not imported."""
    source = _PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    above = f"@{decorator}\n" if decorator else ""
    return dict(re.findall(rf'\n{above}def ([a-z]\w*)\((?s:(?:(?!\ndef ).)*?)"""(.*?)(?:"""|\n)', source))


class Registry(Mapping[str, Callable[..., Any]]):
    """The functions of one folder that carry one decorator. `a-b` and `a_b` are the same name."""

    def __init__(self, kind: str, folder: str) -> None:
        self.kind = kind
        self._folder = _PACKAGE / folder

    @cached_property
    def entries(self) -> dict[str, Entry]:
        found = {}
        for path in self._folder.rglob("*.py"):
            module = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
            for name, summary in summaries(module, decorator=self.kind).items():
                found[name.replace("_", "-")] = Entry(module, summary)
        return dict(sorted(found.items()))

    def __contains__(self, name: object) -> bool:
        return str(name).replace("_", "-") in self.entries

    def __getitem__(self, name: str) -> Callable[..., Any]:
        name = name.lower().replace("_", "-")
        if name not in self.entries:
            raise UsageError(unknown(self.kind, name, self.entries))
        module = import_module(self.entries[name].module)
        function: Callable[..., Any] = getattr(module, name.replace("-", "_"))
        return function

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


ALGORITHMS = Registry("algorithm", "algorithms")
MODELS = Registry("model", "models")


def algorithm(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Register `function(graph, *, options) -> Result`.

    Its options are checked, and recorded in the result's `run`. It also takes the graphs of other libraries.
    """

    @wraps(function)
    def call(graph: Any, **given: Any) -> Returned:
        from kgx.core.convert import as_graph
        from kgx.core.progress import warn

        bound = bind_options(function, given)
        graph = as_graph(graph)
        if graph.selection.labels and not graph.relationship_count and "vectors" not in options_of(function):
            warn(
                "No relationship joins the selected nodes. Select the labels at both ends, or join these "
                "nodes through others with --metapath."
            )
        try:
            result: Any = function(graph, **bound)
        except SystemError as error:
            # What numba makes of Ctrl-C while a kernel returns.
            cause = error.__cause__
            while cause and not isinstance(cause, KeyboardInterrupt):
                cause = cause.__cause__
            raise cause or error from None
        result.record_run(function.__name__.replace("_", "-"), settings_of(function, bound))
        return result  # type: ignore[no-any-return]

    return call


def model(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Register `function(graph, *, options) -> Model`, in the same way as `algorithm`."""
    return algorithm(function)
