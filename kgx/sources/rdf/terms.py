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


def read_lines(text: bytes) -> pl.Series:
    if not text:
        return pl.Series("line", [], pl.String)
    return pl.scan_lines(text).collect(engine="in-memory").to_series().rechunk()


def quad_lines(quads: Iterable[ox.Quad] | Iterable[ox.Triple]) -> bytes:
    return ox.serialize(quads, format=ox.RdfFormat.N_QUADS) or b""


def split_lines(lines: pl.Series, *, graphs: bool) -> pl.DataFrame:
    """Split valid lines that have one space between terms, and no escapes but those of JSON in literals."""
    return batch_of(parts_of(lines), graphs=graphs)


def parts_of(lines: pl.Series) -> pl.DataFrame:
    """Each line's `subject`, `predicate` and `rest`, going by its first two spaces."""
    return lines.str.splitn(" ", 3).struct.rename_fields(["subject", "predicate", "rest"]).struct.unnest()


def batch_of(parts: pl.DataFrame, *, graphs: bool) -> pl.DataFrame:
    """Slices share their text, so they are used wherever stripping would copy it."""
    if parts.is_empty():
        return TRIPLE_SCHEMA.to_frame()
    subjects, predicates, objects = parts
    if (is_spaced := objects.str.ends_with(" .")).all():
        objects = objects.str.head(-2)
    else:
        objects = objects.str.head(-2).zip_with(is_spaced, objects.str.head(-1))
    datatypes = languages = names = pl.Series(dtype=pl.String).clear(len(parts))
    if graphs:
        objects, names = _without_graphs(objects)
    if (is_literal := objects.str.starts_with('"')).any():
        forms, datatypes, languages = _literals(objects.zip_with(is_literal, datatypes))
        values = forms if is_literal.all() else forms.zip_with(is_literal, _bare(objects))
    else:
        values = _bare(objects)
    if (is_triple := objects.str.starts_with("<<")).any():
        values = _inner(objects, len("<<( ")).zip_with(is_triple, values)
        datatypes = datatypes.set(is_triple, TRIPLE_TERM)
    columns = (_bare(subjects), _inner(predicates), values, datatypes, languages, names)
    return pl.DataFrame(dict(zip(TRIPLE_SCHEMA, columns, strict=True)))


def _inner(texts: pl.Series, margin: int = 1) -> pl.Series:
    return texts.str.slice(margin).str.head(-margin)


def _bare(terms: pl.Series) -> pl.Series:
    """Terms with the brackets taken off their IRIs."""
    is_iri = terms.str.starts_with("<")
    return _inner(terms) if is_iri.all() else _inner(terms).zip_with(is_iri, terms)


def _without_graphs(rest: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split what follows the predicate into the object and the graph."""
    # A last word that has no quote and does not close a triple term cannot be part of the object.
    last = rest.str.split(" ").list.last()
    names = last.set((last == rest) | last.str.contains('"', literal=True) | (last == ")>>"), None)
    objects = rest.str.head(-(names.str.len_chars().cast(pl.Int64) + 1)).zip_with(names.is_not_null(), rest)
    return objects, _bare(names)


def _literals(terms: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The lexical form, datatype and language of each literal."""
    _, forms, suffixes = terms.str.splitn('"', 3).struct.unnest()
    if len(escaped := forms.str.contains("\\", literal=True).arg_true()):
        texts = terms.gather(escaped)
        ends = texts.str.split('"').list.last()
        forms = forms.scatter(escaped, texts.str.strip_suffix(ends).str.json_decode(pl.String))
        suffixes = suffixes.scatter(escaped, ends)
    # There are few datatypes and languages, so each is read once.
    kinds = suffixes.drop_nulls().unique()
    places = suffixes.cast(pl.Enum(kinds)).to_physical()
    datatypes, languages = (pl.Series(each, dtype=pl.String) for each in zip(*map(_kind, kinds), strict=True))
    return forms, datatypes.gather(places), languages.gather(places)


def _kind(suffix: str) -> tuple[str, str | None]:
    """The datatype and language that follow a literal's closing quote."""
    if suffix.startswith("@"):
        return RDF + ("dirLangString" if "--" in suffix else "langString"), suffix[1:].lower()
    return suffix[len("^^<") : -1] or XSD + "string", None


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

    def batch(self, quads: bytes, written: set[str], *, graphs: bool) -> pl.DataFrame:
        """Split canonical lines, and relabel them."""
        if not quads:
            return TRIPLE_SCHEMA.to_frame()
        batch = split_lines(read_lines(quads), graphs=graphs)
        return self.relabel(batch, written) if b"_:" in quads else batch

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
