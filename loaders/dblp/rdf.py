"""dblp's RDF as records. Its triples may come in any order."""

from collections.abc import Iterable

import polars as pl

from kgx.core.progress import task
from kgx.sources.triples import RDFS

from ..shaping import TYPE
from ..spool import Spool
from .records import DBLP, FACT, PEOPLE, PERSON_FIELDS, PUBLICATION_FIELDS, STREAM_TITLE, Records, wide

SIGNATURE_ROLES = {"AuthorSignature": "authoredBy", "EditorSignature": "editedBy"}
FIELDS = {
    DBLP + name: name for name in (*PUBLICATION_FIELDS, *PERSON_FIELDS, STREAM_TITLE) if name != "label"
}
FIELDS |= {TYPE: "type", f"{RDFS}label": "label"}

_SIGNATURE_FIELDS = {
    "signatureCreator": "person",
    "signatureDblpName": "name",
    "signatureOrdinal": "position",
    "signatureOrcid": "orcid",
}
# What the object's field is called, where a triple is a fact of its object.
_INVERSES = {"hasSignature": "publication", "authorOf": "authoredBy", "editorOf": "editedBy"}
_ALL_FIELDS = FIELDS | {DBLP + name: name for name in (*_SIGNATURE_FIELDS, *_INVERSES)}


def facts_of(triples: pl.DataFrame) -> pl.DataFrame:
    field, value = pl.col("field"), pl.col("object")
    named = triples.select(
        "subject", "object", field=pl.col("predicate").replace_strict(_ALL_FIELDS, default=None)
    )
    useful = named.filter(
        field.is_not_null(),
        (field != "type") | value.str.starts_with(DBLP),
        (field != "label") | pl.col("subject").str.starts_with(PEOPLE),
    )
    inverse = field.is_in(list(_INVERSES))
    return useful.select(
        subject=pl.when(inverse).then(value).otherwise("subject"),
        field=field.replace(_INVERSES),
        value=pl.when(inverse).then("subject").otherwise(value.str.strip_prefix(DBLP)),
    )


def read_rdf(batches: Iterable[pl.DataFrame], records: Records) -> None:
    field, value = pl.col("field"), pl.col("value")
    parts = Spool(FACT, "subject", records.buckets)
    for batch in batches:
        facts = facts_of(batch)
        records.add_facts(facts)
        parts.add(
            facts.filter(
                field.is_in([*_SIGNATURE_FIELDS, "publication"]) | value.is_in(list(SIGNATURE_ROLES))
            )
        )

    columns = _SIGNATURE_FIELDS | {"publication": "publication", "type": "role"}
    with task("Joining signatures", records.buckets) as bar:
        for bucket in range(records.buckets):
            signatures = wide(parts.bucket(bucket), list(columns)).rename(columns).drop_nulls("publication")
            role = pl.col("role").replace(SIGNATURE_ROLES)
            records.signatures.add(signatures.with_columns(role, subject="publication"))
            bar.advance()
