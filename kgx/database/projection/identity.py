"""How a node is told from all others: its key, and the check that an id still means the same node."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from kgx.core.names import NAME_PROPERTIES
from kgx.database.connection import Connection
from kgx.database.quoting import quote

# The check of a node without a key is MARK, its element id, and its labels and properties, each after a MARK.
MARK = "\x1e"
UNTITLED = "''"
NEOSEMANTICS_LABELS = ("_GraphConfig", "_NsPrefDef", "_MapDef", "_MapNs")
_SIGNATURE = (
    "reduce(text = $mark + elementId(n), part IN labels(n) + [name IN keys(n) "
    "WHERE coalesce(name = $key, NOT name IN $written) "
    "| name + '=' + coalesce(left(toStringOrNull(n[name]), 60), '')] | text + $mark + part)"
)


@dataclass(frozen=True)
class Identity:
    """A Cypher expression over `n` that gives its check, and the parameters that the expression needs."""

    expression: str
    parameters: dict[str, Any]

    @classmethod
    def of_nodes(cls, db: Connection, written: Iterable[str], key: str | None = None) -> "Identity":
        """A node's `uri`, else its label with the values of that label's constraint, else its signature.

        A signature covers the `key` property if one is named, else all properties but the `written` ones.
        """
        parameters: dict[str, Any] = {"mark": MARK, "written": sorted(written), "key": key}
        choices = ["toStringOrNull(n.uri)"]
        for number, (label, properties) in enumerate(unique_properties(db)):
            parameters[f"label{number}"] = f"{label}:"
            values = " + '|' + ".join(f"toStringOrNull(n.{quote(name)})" for name in properties)
            choices.append(f"CASE WHEN n:{quote(label)} THEN $label{number} + {values} END")
        return cls(f"coalesce({', '.join(choices)}, {_SIGNATURE})", parameters)

    def sufficient_for(self, checks: pl.Series) -> "Identity":
        """Without the signature, unless these checks hold one. It makes Neo4j read a whole batch before it writes."""
        if checks.str.starts_with(MARK).any():
            return self
        return Identity(self.expression.replace(_SIGNATURE, "''"), self.parameters)

    def comparable(self, check: str) -> object:
        """A check without what may differ for one node: the order of properties, and those that kgx wrote."""
        if not check.startswith(MARK):
            return check
        written = self.parameters["written"]
        return sorted(
            part for part in check.split(MARK) if "=" not in part or part.partition("=")[0] not in written
        )


RELATIONSHIP_IDENTITY = Identity(
    "toString(id(startNode(n))) + ' ' + toString(id(endNode(n))) + ' ' + type(n)", {}
)


def property_names(db: Connection) -> set[str]:
    """Every property name that the database has ever held."""
    return {name for (name,) in db.fetch("CALL db.propertyKeys()")}


def all_labels(db: Connection) -> list[str]:
    """The labels in use, those of kgx's records included."""
    return [label for (label,) in db.fetch("CALL db.labels()")]


def title_expression(db: Connection) -> str:
    # Asking each node for a property that the database has never held is the slowest kind of miss.
    held = property_names(db)
    choices = [f"toStringOrNull(n.{name})" for name in NAME_PROPERTIES if name in held]
    return f"coalesce({', '.join(choices)}, {UNTITLED})" if choices else UNTITLED


def unique_properties(db: Connection) -> list[tuple[str, Sequence[str]]]:
    """Each label of the user's that has a uniqueness constraint other than on `uri`, with its properties."""
    constraints = db.fetch(
        "SHOW CONSTRAINTS YIELD entityType, type, labelsOrTypes, properties "
        "WHERE entityType = 'NODE' AND (type CONTAINS 'UNIQUE' OR type CONTAINS 'KEY') "
        "RETURN labelsOrTypes[0] AS label, properties ORDER BY label, size(properties), properties"
    )
    return [(label, names) for label, names in constraints if names != ["uri"] and not is_own_label(label)]


def is_own_label(label: str) -> bool:
    return label.startswith("Kgx")


def is_data_label(label: str) -> bool:
    """False for the records of kgx and of neosemantics."""
    return not is_own_label(label) and label not in NEOSEMANTICS_LABELS


def keys_from_checks(checks: pl.Series) -> pl.Series:
    signed = checks.str.starts_with(MARK)
    if not signed.any():
        return checks
    return checks.str.extract(f"^{MARK}([^{MARK}]*)").zip_with(signed, checks)
