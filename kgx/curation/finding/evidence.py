"""Why a triple was found, in words and names, with the stored triples that show it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from kgx.curation.finding.facts import Facts
from kgx.models.kge.triples import Triples

# A node, a step from it, and where that leads.
Link = tuple[int, int, int]
# "is starring of" and "is ACTED_IN of" would be no English.
_NO_NOUN = re.compile(
    r"^[A-Z_]+$|(?:ing|ed|s|_(?:in|on|by|of|to|at|with|from|for))$|"
    r"[a-z](?:In|On|By|Of|To|At|With|From|For)$"
)


@dataclass(frozen=True)
class Reason:
    text: str
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Findings:
    """What a finder gives.

    Attributes:
        table: A row for each finding, likeliest first, as `described` makes it.
        model: What made the scores.
        note: How to read them.
    """

    table: pl.DataFrame
    model: str
    note: str
    figures: Mapping[str, Any] = field(default_factory=dict)


def phrase(facts: Facts, step: int, end: int | str, *, plural: bool = False) -> str:
    """A step and its end as what a node has or is: "has director Ridley Scott", "is director of Alien"."""
    relation = facts.relations[step // 2]
    name = end if isinstance(end, str) else facts.names[int(end)]
    if step % 2:
        role = f"listed under {relation} for" if _NO_NOUN.search(relation) else f"{relation} of"
        return f"{'are' if plural else 'is'} {role} {name}"
    return f"{'have' if plural else 'has'} {relation} {name}"


def chain(facts: Facts, names: Sequence[str], steps: Sequence[int]) -> str:
    """A path as "Alien -director-> Ridley Scott <-director- Gladiator"."""
    arrows = [("<-{}-" if step % 2 else "-{}->").format(facts.relations[step // 2]) for step in steps]
    return " ".join([names[0], *(f"{arrow} {name}" for arrow, name in zip(arrows, names[1:], strict=True))])


def named(facts: Facts, nodes: Iterable[int]) -> str:
    *first, last = (facts.names[int(node)] for node in nodes)
    return f"{', '.join(first)} and {last}" if first else str(last)


def described(
    facts: Facts, triples: Triples, kind: str, scores: Iterable[float], reasons: Sequence[Sequence[Reason]]
) -> pl.DataFrame:
    """The triples' keys and names with their `kind`, `score`, `reasons`, and the `evidence` to draw.

    That is JSON: a head's key and name, a relation, and a tail's key and name for each stored triple.
    """

    def drawn(node: int, step: int, end: int) -> list[str]:
        head, tail = (int(end), int(node)) if step % 2 else (int(node), int(end))
        return [
            facts.keys[head],
            facts.names[head],
            facts.relations[step // 2],
            facts.keys[tail],
            facts.names[tail],
        ]

    evidence = [
        dict.fromkeys(tuple(drawn(*link)) for each in some for link in each.links) for some in reasons
    ]
    return facts.table(triples).with_columns(
        kind=pl.lit(kind),
        score=pl.Series(list(scores), dtype=pl.Float64),
        reasons=pl.Series([[each.text for each in some] for some in reasons], dtype=pl.List(pl.String)),
        evidence=pl.Series(
            [json.dumps(list(each), ensure_ascii=False) for each in evidence], dtype=pl.String
        ),
    )
