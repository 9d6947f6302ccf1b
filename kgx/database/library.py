"""The named queries in `kgx.cypher`.

A query's opening comment gives its summary, and then a line for each parameter:

    // $label (label) = null: Only nodes with this label.

The word in brackets is optional, and says what kgx should look up or check: a `node`, `label`, `type`,
`property` or `result`, or that the value is `text`. A default is written in JSON. A parameter without one is
required.

Neo4j uses no index for a name that is a parameter, so kgx writes names into the text before it runs a query. A line
that is just `MATCH (node)` then gets labels too, so such a query must apply its `$label` to that node.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from kgx.database.quoting import quote

_PARAMETER = re.compile(r'// \$(\w+)(?: \((\w+)\))?(?: = ("[^"]*"|[^:]+))?: (.*)')
_ANY_NODE = re.compile(r"MATCH \(node\)(?=\r?\n)")
_NAME_PLACES = re.compile(rf"(?<=\w)\[\$(?P<property>\w+)\]|:\$\(\$(?P<type>\w+)\)|{_ANY_NODE.pattern}")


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

    @property
    def scans_nodes(self) -> bool:
        return bool(_ANY_NODE.search(self.text))

    def with_names(self, values: Mapping[str, Any], labels: Sequence[str]) -> str:
        """The text with properties and types written in, and with `labels`, which all wanted nodes must have."""

        def written(match: re.Match[str]) -> str:
            if match["property"]:
                return "." + quote(values[match["property"]])
            if match["type"]:
                return ":" + quote(values[match["type"]])
            return f"MATCH (node{''.join(':' + quote(label) for label in labels)})"

        # In one pass, so that no name is itself searched.
        return _NAME_PLACES.sub(written, self.text)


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
