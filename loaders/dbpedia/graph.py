"""Taking a slice of DBpedia's triples, which are on disk and in any order."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kgx.core.errors import KgxError, unknown
from kgx.core.names import NameIndex, display_names, folded
from kgx.core.progress import say, task
from kgx.sources.buckets import Buckets
from kgx.sources.triples import RDFS, TRIPLE_SCHEMA

from ..dumps import flags, nothing_matches
from ..shaping import TYPE, literals
from .terms import LABEL, Slice, is_any_of, local_name, spellings

_predicate = pl.col("predicate")
_IS_LINK = pl.col("datatype").is_null() & (_predicate != TYPE)
_IS_RESOURCE = pl.col("subject").str.contains("dbpedia.org/resource/", literal=True)


class _Nodes:
    """A set of IRIs as their sorted 64-bit hashes, so that all of DBpedia's take 200 MB."""

    def __init__(self) -> None:
        self._hashes = np.zeros(0, np.uint64)

    def add(self, iris: pl.Series) -> None:
        hashes = iris.hash().unique().sort().to_numpy()
        new = hashes[~self._holds(hashes)]
        self._hashes = np.insert(self._hashes, np.searchsorted(self._hashes, new), new)

    def has(self, iris: pl.Series) -> pl.Series:
        return pl.Series(self._holds(iris.hash().to_numpy()))

    def _holds(self, hashes: np.ndarray) -> np.ndarray:
        if not len(self._hashes):
            return np.zeros(len(hashes), bool)
        return np.asarray(self._hashes.take(np.searchsorted(self._hashes, hashes), mode="clip") == hashes)


class Facts:
    """All the triples, from which `triples` takes the slice. `taken` counts those that it has given."""

    def __init__(self, chosen: Slice) -> None:
        self._slice = chosen
        self.taken = 0
        self._types, self._labels, self._others = (Buckets(dict(TRIPLE_SCHEMA), "subject") for _ in range(3))
        self._predicates: set[str] = {TYPE, LABEL}
        self._subclasses: set[tuple[str, str]] = set()

    def add(self, batch: pl.DataFrame) -> None:
        chosen = self._slice
        if chosen.languages:
            tag = pl.col("language")
            batch = batch.filter(
                tag.is_null()
                | tag.is_in(chosen.languages)
                | tag.str.extract("^([^-]*)").is_in(chosen.languages)
            )
        if chosen.classes:
            self._subclasses.update(
                batch.filter(_predicate == f"{RDFS}subClassOf").select("subject", "object").rows()
            )
        is_type, is_label = batch["predicate"] == TYPE, batch["predicate"] == LABEL
        self._types.add(batch.filter(is_type))
        self._labels.add(batch.filter(is_label))
        others = batch.filter(~(is_type | is_label))
        if chosen.predicates:
            self._predicates.update(others["predicate"].unique())
            others = others.filter(is_any_of("predicate", chosen.predicates))
        self._others.add(others)

    def triples(self) -> Iterator[pl.DataFrame]:
        """The facts of the chosen things, then the classes and labels of all that those facts mention."""
        chosen = self._slice
        _check_known("predicate", chosen.predicates, self._predicates)
        with task("Choosing the slice"):
            members = self._members() if chosen.classes else None
            core = self._surroundings(members) if chosen.around else members
        mentioned, resources = _Nodes(), Buckets({"subject": pl.String}, "subject")

        def mention(facts: pl.DataFrame) -> pl.DataFrame:
            nodes = pl.concat([facts["subject"], facts.filter(_IS_LINK)["object"]]).unique(
                maintain_order=True
            )
            resources.add(nodes.filter(~mentioned.has(nodes)).to_frame().filter(_IS_RESOURCE))
            mentioned.add(nodes)
            self.taken += len(facts)
            return facts

        for facts in self._others.pieces():
            if core is not None:
                facts = facts.filter(core.has(facts["subject"]))
                if chosen.around:
                    facts = facts.filter(~_IS_LINK | core.has(facts["object"]))
            yield mention(facts)
        named = _Nodes()
        for table in (self._types, self._labels):
            for facts in table.pieces():
                if core is not None:
                    facts = facts.filter(mentioned.has(facts["subject"]) | core.has(facts["subject"]))
                elif chosen.predicates:
                    asked = is_any_of("predicate", chosen.predicates)
                    facts = facts.filter(asked | mentioned.has(facts["subject"]))
                named.add(facts.filter(_predicate == LABEL)["subject"])
                yield mention(facts)
        if not self.taken:
            raise nothing_matches("DBpedia", "facts", flags(chosen.filters))
        yield from _labels_from_iris(resources, named)

    def _members(self) -> _Nodes:
        """The things of the chosen classes, and of their subclasses if the ontology is among the triples."""
        known = {each for pair in self._subclasses for each in pair}
        for facts in self._types.pieces():
            known.update(facts["object"].unique())
        classes = _check_known("class", self._slice.classes, known)
        while below := {child for child, parent in self._subclasses if parent in classes} - classes:
            classes |= below
        members = _Nodes()
        for facts in self._types.pieces():
            members.add(facts.filter(pl.col("object").is_in(classes))["subject"])
        return members

    def _surroundings(self, allowed: _Nodes | None) -> _Nodes:
        reached = _Nodes()
        reached.add(pl.Series(self._starts()))
        for _ in range(self._slice.hops):
            found = Buckets({"node": pl.String}, "node")
            for facts in self._others.pieces():
                facts = facts.filter(_IS_LINK)
                from_subject, from_object = reached.has(facts["subject"]), reached.has(facts["object"])
                ends = [
                    facts["object"].filter(from_subject & ~from_object),
                    facts["subject"].filter(from_object & ~from_subject),
                ]
                nodes = pl.concat(ends).unique().alias("node")
                found.add((nodes if allowed is None else nodes.filter(allowed.has(nodes))).to_frame())
            sizes = []
            for piece in found.pieces():
                reached.add(piece["node"])
                sizes.append(len(piece))
            if not any(sizes):
                break
        return reached

    def _nodes(self) -> Iterator[pl.Series]:
        for table in (self._types, self._labels, self._others):
            for facts in table.pieces():
                yield pl.concat([facts["subject"], facts.filter(_IS_LINK)["object"]])

    def _starts(self) -> list[str]:
        """The resources to start from: by their IRIs if the data has those, else by name."""
        candidates = {text: spellings(text) for text in self._slice.around}
        every = [iri for iris in candidates.values() for iri in iris]
        present = {iri for nodes in self._nodes() for iri in nodes.filter(nodes.is_in(every)).unique()}
        return [
            iri
            for text, iris in candidates.items()
            for iri in present.intersection(iris) or [self._named(text)]
        ]

    def _named(self, text: str) -> str:
        # The start of the name finds a misspelt one's neighbours too.
        start = folded(pl.Series([text])).item()[:4]
        alike = [pl.Series(dtype=pl.String)]
        for nodes in self._nodes():
            nodes = nodes.unique()
            alike.append(nodes.filter(folded(_names(nodes)).str.starts_with(start)))
        keys = pl.concat(alike).unique().sort()
        return str(keys[NameIndex(keys, _names(keys)).row(text, "resource")])


def _names(iris: pl.Series) -> pl.Series:
    return display_names(iris, pl.repeat(None, len(iris), dtype=pl.String, eager=True))


def _check_known(what: str, terms: Sequence[str], known: set[str]) -> set[str]:
    """Return the IRIs that the terms match, each of which must match one."""
    table = pl.DataFrame({"iri": sorted(known)}, schema={"iri": pl.String})
    found: set[str] = set()
    for term in terms:
        if not (matches := set(table.filter(is_any_of("iri", [term]))["iri"])):
            raise KgxError(unknown(what, term, table.select(local_name("iri")).to_series()))
        found |= matches
    return found


def _labels_from_iris(resources: Buckets, named: _Nodes) -> Iterator[pl.DataFrame]:
    """Give each resource without a label its page's title. This has no language, so a real label wins."""
    count = 0
    for rows in resources.pieces():
        rows = rows.filter(~named.has(rows["subject"]))
        count += len(rows)
        yield literals(rows.with_columns(_names(rows["subject"])), LABEL, "name")
    if count:
        say(f"Resources without a label, which now have one made from their IRI: {count:,}.")
