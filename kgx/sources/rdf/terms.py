"""N-Quads lines as batches. Every RDF reader ends here, so no Python code runs per triple."""

import re
from collections.abc import Iterable

import polars as pl
import pyoxigraph as ox

from kgx.sources.triples import RDF, TRIPLE_SCHEMA, TRIPLE_TERM, XSD

ANONYMOUS = "_:anon-"

# pyoxigraph labels an anonymous node with 128 random bits, and does not mark it.
_RANDOM_LABEL = r"_:[a-f][0-9a-f]{19,31}"
_LITERAL_OR_LABEL = re.compile(r'"(?:[^"\\]|\\.)*+"|<[^<> ]*>|(_:\S+)')
_NULL = pl.lit(None, pl.String)


def read_lines(text: bytes) -> pl.Series:
    return pl.read_lines(text).to_series() if text else pl.Series("line", [], pl.String)


def quad_lines(quads: Iterable[ox.Quad] | Iterable[ox.Triple]) -> bytes:
    return ox.serialize(quads, format=ox.RdfFormat.N_QUADS) or b""


def quad_table(quads: Iterable[ox.Quad] | Iterable[ox.Triple]) -> pl.DataFrame:
    """pyoxigraph's quads or triples as a batch."""
    return split_lines(read_lines(quad_lines(quads)), graphs=True)


def split_lines(lines: pl.Series, *, graphs: bool) -> pl.DataFrame:
    """Split valid lines that have one space after each term, and no escapes but those of JSON in literals."""
    rest = pl.col("object")
    parts = lines.str.splitn(" ", 3).struct.rename_fields(["subject", "predicate", "object"]).struct.unnest()
    table = parts.with_columns(
        _bare("subject"),
        _bare("predicate"),
        rest.str.strip_suffix(" ."),
        datatype=_NULL,
        language=_NULL,
        graph=_NULL,
    )
    if graphs:
        table = _with_graphs(table)
    objects = table["object"]
    is_literal, is_triple = objects.str.starts_with('"'), objects.str.starts_with("<<")
    table = table.with_columns(_bare("object"))
    if is_triple.any():
        table = table.with_columns(
            object=pl.when(is_triple)
            .then(objects.str.strip_prefix("<<( ").str.strip_suffix(" )>>"))
            .otherwise(rest),
            datatype=pl.when(is_triple).then(pl.lit(TRIPLE_TERM)),
        )
    if is_literal.any():
        rows = is_literal.arg_true()
        literals = _literals(objects.gather(rows))
        table = table.with_columns(table[name].scatter(rows, literals[name]) for name in literals.columns)
    return table.select(TRIPLE_SCHEMA.names())


def _bare(column: str) -> pl.Expr:
    return pl.col(column).str.strip_prefix("<").str.strip_suffix(">")


def _with_graphs(table: pl.DataFrame) -> pl.DataFrame:
    # A last word that has no quote and does not close a triple term cannot be part of the object.
    rest = pl.col("object")
    last = rest.str.split(" ").list.last()
    named = (last != rest) & ~last.str.contains('"', literal=True) & (last != ")>>")
    table = table.lazy().with_columns(graph=pl.when(named).then(last)).collect()
    return table.with_columns(
        _bare("graph"), rest.str.strip_suffix(pl.col("graph").fill_null("")).str.strip_suffix(" ")
    )


def _literals(texts: pl.Series) -> pl.DataFrame:
    suffix = pl.col("suffix")
    table = pl.DataFrame({"text": texts, "suffix": texts.str.split('"').list.last()})
    tagged = suffix.str.starts_with("@")
    table = table.select(
        object=pl.col("text").str.strip_suffix(suffix).str.strip_prefix('"').str.strip_suffix('"'),
        datatype=pl.when(suffix == "")
        .then(pl.lit(XSD + "string"))
        .when(~tagged)
        .then(suffix.str.strip_prefix("^^<").str.strip_suffix(">"))
        .when(suffix.str.ends_with("--ltr") | suffix.str.ends_with("--rtl"))
        .then(pl.lit(RDF + "dirLangString"))
        .otherwise(pl.lit(RDF + "langString")),
        language=pl.when(tagged).then(suffix).str.strip_prefix("@").str.to_lowercase(),
    )
    escaped = table["object"].str.contains("\\", literal=True).arg_true()
    if len(escaped):
        decoded = ('"' + table["object"].gather(escaped) + '"').str.json_decode(pl.String)
        table = table.with_columns(table["object"].scatter(escaped, decoded))
    return table


def written_labels(text: bytes) -> set[str]:
    """The labels in a text that could be taken for those of anonymous nodes."""
    return {label.decode() for label in re.findall(_RANDOM_LABEL.encode(), text)}


class BlankNodes:
    """Numbers a source's anonymous nodes in order of appearance, in place of their random labels."""

    def __init__(self) -> None:
        self._count = 0
        self._labels: dict[str, str] = {}

    def forget(self, keep: str = "") -> None:
        """Drop the random labels, which cannot return once their statements have ended."""
        self._labels = {keep: self._labels[keep]} if keep in self._labels else {}

    def relabel(self, batch: pl.DataFrame, written: set[str]) -> pl.DataFrame:
        """Give stable labels to the nodes that look anonymous and are not among `written`."""
        resource = pl.when(pl.col("datatype").is_null()).then("object")
        places = batch.select("subject", resource, "graph").with_row_index()
        blank = pl.concat(
            places.select("index", label=name).filter(pl.col("label").str.starts_with("_:"))
            for name in ("subject", "object", "graph")
        )
        nested = batch.select(
            (
                (pl.col("datatype") == TRIPLE_TERM) & pl.col("object").str.contains("_:", literal=True)
            ).arg_true()
        ).to_series()
        if blank.is_empty() and nested.is_empty():
            return batch
        terms = batch["object"].gather(nested).to_list()
        inner = [
            (row, label)
            for row, term in zip(nested, terms, strict=True)
            for label in _LITERAL_OR_LABEL.findall(term)
        ]
        blank = pl.concat([blank, pl.DataFrame(inner, blank.schema, orient="row")])
        labels = blank.sort("index", maintain_order=True)["label"].unique(maintain_order=True)
        labels = labels.filter(labels.str.contains(f"^(?:{_RANDOM_LABEL}$|{ANONYMOUS})"))
        new = {label: self._stable(label) for label in labels if label not in written}
        if not new:
            return batch
        terms = [_LITERAL_OR_LABEL.sub(lambda found: new.get(found[1], found[0]), term) for term in terms]
        batch = batch.with_columns(
            pl.col("subject", "graph").replace(new), object=pl.coalesce(resource.replace(new), "object")
        )
        return batch.with_columns(batch["object"].scatter(nested, pl.Series(terms, dtype=pl.String)))

    def _stable(self, label: str) -> str:
        if label.startswith(ANONYMOUS):
            # A written label must not meet one of ours.
            return ANONYMOUS + label.removeprefix("_:")
        if label not in self._labels:
            self._count += 1
            self._labels[label] = f"{ANONYMOUS}{self._count}"
        return self._labels[label]
