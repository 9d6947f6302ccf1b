"""dblp's RDF as records. Its triples may come in any order."""

from collections.abc import Iterable

import polars as pl

from kgx.core.progress import task
from kgx.sources.buckets import Buckets
from kgx.sources.triples import RDFS

from ..shaping import TYPE
from .records import (
    DBLP,
    FACT,
    FIELD,
    PEOPLE,
    PERSON_FIELDS,
    PUBLICATION_FIELDS,
    SIGNATURE_FIELDS,
    STREAM_TITLE,
    Records,
    among,
    wide,
)

SIGNATURE_ROLES = {"AuthorSignature": "authoredBy", "EditorSignature": "editedBy"}
FIELDS = {
    DBLP + name: name for name in (*PUBLICATION_FIELDS, *PERSON_FIELDS, STREAM_TITLE) if name != "label"
}
FIELDS |= {TYPE: "type", f"{RDFS}label": "label"}

_SIGNATURE_COLUMNS = dict(
    zip(SIGNATURE_FIELDS, ("person", "name", "position", "orcid", "owner"), strict=True)
)
# What the object's field is called, where a triple is a fact of its object.
_INVERSES = {
    f"{DBLP}hasSignature": "publication",
    f"{DBLP}authorOf": "authoredBy",
    f"{DBLP}editorOf": "editedBy",
}
_ALL_FIELDS = _INVERSES | FIELDS | {DBLP + name: name for name in SIGNATURE_FIELDS if name != "publication"}
_PREDICATES = pl.Enum(list(_ALL_FIELDS))
_FIELD_OF_PREDICATE = pl.Series(list(_ALL_FIELDS.values()), dtype=FIELD)


def facts_of(triples: pl.DataFrame) -> pl.DataFrame:
    """Every triple of the dump comes this way, so its predicate is looked up once and is a number from then on."""
    predicates = triples["predicate"].cast(_PREDICATES, strict=False).to_physical()
    rows = predicates.is_not_null().arg_true()
    predicates, subjects, objects = (
        each.gather(rows) for each in (predicates, triples["subject"], triples["object"])
    )
    fields, inverse = _FIELD_OF_PREDICATE.gather(predicates), predicates < len(_INVERSES)
    typed = (fields == "type").arg_true()
    objects = objects.scatter(typed, objects.gather(typed).str.strip_prefix(DBLP))
    facts = pl.DataFrame(
        {
            "subject": objects.zip_with(inverse, subjects),
            "field": fields,
            "value": subjects.zip_with(inverse, objects),
        }
    )
    # A publication's label only repeats its authors and title.
    return facts.filter((fields != "label") | subjects.str.starts_with(PEOPLE))


def read_rdf(batches: Iterable[pl.DataFrame], records: Records) -> None:
    parts = Buckets(FACT, "subject", records.buckets)
    for batch in batches:
        facts = facts_of(batch)
        records.add_facts(facts)
        parts.add(among(facts, SIGNATURE_FIELDS, SIGNATURE_ROLES))

    with task("Joining signatures", records.buckets) as bar:
        for bucket in range(records.buckets):
            signatures = wide(parts.read(bucket), [*SIGNATURE_FIELDS, "type"]).rename(_SIGNATURE_COLUMNS)
            role = pl.col("type").replace(SIGNATURE_ROLES)
            records.signatures.add(signatures.drop_nulls("owner").with_columns(role=role, subject="owner"))
            bar.advance()
