"""The range and vector indexes of results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from kgx.core.progress import warn
from kgx.database.connection import Connection
from kgx.database.projection.identity import is_own_label
from kgx.database.quoting import quote
from kgx.database.results.records import Holder

PREFIX = "kgx_"
LONGEST_INDEXED_VECTOR = 4096
_AWAIT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Index:
    """An index on a property of one label or type. With a `dim`, it is a vector index."""

    holder: Holder
    label: str
    property: str
    dim: int | None = None
    similarity: str = "cosine"

    def covers_same(self, stored: dict[str, Any]) -> bool:
        kind = ("VECTOR" if self.dim else "RANGE", "NODE" if self.holder == "nodes" else "RELATIONSHIP")
        place = (stored["labelsOrTypes"], stored["properties"]) == ([self.label], [self.property])
        return place and (stored["type"], stored["entityType"]) == kind

    def fits(self, stored: dict[str, Any]) -> bool:
        if not self.dim:
            return True
        config = stored["options"]["indexConfig"]
        same_size = config.get("vector.dimensions", self.dim) == self.dim
        return bool(same_size and config["vector.similarity_function"].lower() == self.similarity)

    def definition(self, name: str) -> str:
        pattern = f"(n:{quote(self.label)})" if self.holder == "nodes" else f"()-[n:{quote(self.label)}]-()"
        text = f"INDEX {quote(name)} IF NOT EXISTS FOR {pattern} ON (n.{quote(self.property)})"
        if not self.dim:
            return f"CREATE RANGE {text}"
        # Quantised vectors lose some of the nearest neighbours.
        return (
            f"CREATE VECTOR {text} OPTIONS {{indexConfig: {{`vector.dimensions`: {self.dim}, "
            f"`vector.similarity_function`: '{self.similarity}', `vector.quantization.enabled`: false}}}}"
        )


def covering_labels(labels: pl.Series) -> list[str]:
    """Few labels such that each labelled node has one: a single one, if all share it."""
    label_sets = [set(each) for each in labels.unique().to_list() if each]
    chosen = []
    while label_sets:
        counts = Counter(label for each in label_sets for label in each)
        chosen.append(min(counts, key=lambda label: (-counts[label], label != "Resource", label)))
        label_sets = [each for each in label_sets if chosen[-1] not in each]
    return chosen


def ensure_indexes(db: Connection, wanted: Sequence[Index]) -> list[str]:
    """Create those that are missing, and return the names of all. The server fills them in the background."""
    if not wanted:
        return []
    stored = [
        row.data()
        for row in db.fetch("SHOW INDEXES YIELD name, type, entityType, labelsOrTypes, properties, options")
    ]
    taken = {each["name"] for each in stored}
    names = []
    for index in wanted:
        twin = next((each for each in stored if index.covers_same(each)), None)
        if twin and not index.fits(twin) and not twin["name"].startswith(PREFIX):
            warn(
                f"Your index {twin['name']} has another size or similarity than these vectors. Drop it and rerun."
            )
        elif not twin or not index.fits(twin):
            if twin:
                drop_indexes(db, [twin["name"]])
                taken.remove(twin["name"])
            name = PREFIX + index.property + (f"_{index.label}" if index.label != "Resource" else "")
            while name in taken:
                name += "_"
            taken.add(name)
            db.execute(index.definition(name))
            twin = {"name": name}
        names.append(twin["name"])
    return names


def own_indexes(db: Connection, name: str) -> list[str]:
    """The indexes that kgx has made on a result's property, even if its run was cut short before recording them."""
    stored = db.fetch(
        "SHOW INDEXES YIELD name, labelsOrTypes, properties WHERE properties = [$name] AND name STARTS WITH $prefix "
        "RETURN name, labelsOrTypes[0] ORDER BY name",
        name=name,
        prefix=PREFIX + name,
    )
    return [index for index, label in stored if not is_own_label(label)]


def await_indexes(db: Connection, names: Sequence[str]) -> None:
    for name in names:
        db.fetch("CALL db.awaitIndex($name, $seconds)", name=name, seconds=_AWAIT_SECONDS)


def drop_indexes(db: Connection, names: Iterable[str]) -> None:
    """Drop those that kgx made. An index of the user's that served a result stays."""
    for name in names:
        if name.startswith(PREFIX):
            db.execute(f"DROP INDEX {quote(name)} IF EXISTS")
