"""The named queries in `kgx.cypher`.

A query's opening comment gives its summary, and then a line for each parameter:

    // $label (label) = null: Only nodes with this label.

The word in brackets is optional, and says what kgx should look up or check: a `node`, `label`, `type`,
`property` or `result`, or that the value is `text`. A default is written in JSON. A parameter without one is
required.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

_PARAMETER = re.compile(r'// \$(\w+)(?: \((\w+)\))?(?: = ("[^"]*"|[^:]+))?: (.*)')


@dataclass(frozen=True)
class Parameter:
    kind: str | None
    required: bool
    default: Any
    help: str


@dataclass(frozen=True)
class NamedQuery:
    summary: str
    parameters: dict[str, Parameter]
    text: str

    def for_browser(self) -> str:
        """The query after a `:params` line, ready to paste into Neo4j Browser."""
        values = (
            f"{name}: {json.dumps('...' if each.required else each.default)}"
            for name, each in self.parameters.items()
        )
        return f":params {{{', '.join(values)}}};\n" * bool(self.parameters) + self.text.strip()


@cache
def named_queries() -> dict[str, NamedQuery]:
    paths = sorted((path for path in files("kgx.cypher").iterdir() if path.name.endswith(".cypher")), key=str)
    return {path.name.removesuffix(".cypher"): _parse(path.read_text(encoding="utf-8")) for path in paths}


def _parse(text: str) -> NamedQuery:
    parameters = {
        name: Parameter(kind or None, not default, json.loads(default or "null"), help)
        for name, kind, default, help in _PARAMETER.findall(text)
    }
    return NamedQuery(text.partition("\n")[0].removeprefix("// "), parameters, text)
