"""What the RDF dump, the XML dump and the endpoint are all read into, and the slice to take of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kgx.core.errors import UsageError, unknown
from kgx.sources.buckets import Buckets

from ..dumps import year_ranges

DBLP = "https://dblp.org/rdf/schema#"
RECORDS, PEOPLE, STREAMS = "https://dblp.org/rec/", "https://dblp.org/pid/", "https://dblp.org/streams/"

TYPES = (
    "Article",
    "Book",
    "Data",
    "Editorship",
    "Incollection",
    "Informal",
    "Inproceedings",
    "Reference",
    "Withdrawn",
)
PERSON_TYPES = ("Person", "AmbiguousCreator", "Group")
# The first part of a key, for the records that have a venue, and the label of that venue.
VENUE_KINDS = {"conf": "Conference", "journals": "Journal", "series": "Series", "reference": "Series"}
ROLES = ("authoredBy", "editedBy")
# Fields are named as in dblp's schema. createdBy is left out, since it repeats the roles.
PUBLICATION_TEXTS = (
    "publishedIn",
    "publishedInJournalVolume",
    "publishedInJournalVolumeIssue",
    "publishedInSeries",
    "publishedBy",
    "pagination",
    "primaryDocumentPage",
    "doi",
)
PUBLICATION_FIELDS = (
    "title",
    "yearOfPublication",
    "publishedInStream",
    "publishedAsPartOf",
    *PUBLICATION_TEXTS,
    *ROLES,
)
PERSON_FIELDS = ("primaryCreatorName", "creatorName", "label", "primaryAffiliation", "orcid")
STREAM_TITLE = "primaryStreamTitle"

SIGNATURE_FIELDS = (
    "signatureCreator",
    "signatureDblpName",
    "signatureOrdinal",
    "signatureOrcid",
    "publication",
)

FIELD = pl.Enum([*PUBLICATION_FIELDS, *PERSON_FIELDS, *SIGNATURE_FIELDS, STREAM_TITLE, "type"])
FACT = pl.Schema({"subject": pl.String(), "field": FIELD, "value": pl.String()})
SIGNATURE = dict.fromkeys(("subject", "role", "person", "name", "position", "orcid"), pl.String)


class Records:
    """A whole dump's useful facts, on disk.

    Attributes:
        publications: Facts of publications and venues.
        people: Facts of people.
        signatures: A row for each name on a publication, its `subject`. The XML gives no `person`.
        aliases: The `person` that each `name` in the XML stands for.
    """

    def __init__(self, buckets: int) -> None:
        self.buckets = buckets
        self.publications = Buckets(FACT, "subject", buckets)
        self.people = Buckets(FACT, "subject", buckets)
        self.signatures = Buckets(SIGNATURE, "subject", buckets)
        self.aliases = Buckets(dict.fromkeys(("name", "person"), pl.String), "name", buckets)

    def add_facts(self, facts: pl.DataFrame) -> None:
        """Keep the facts that are of use."""
        self.publications.add(among(facts, (*PUBLICATION_FIELDS, STREAM_TITLE), ("Publication", *TYPES)))
        self.people.add(among(facts, PERSON_FIELDS, PERSON_TYPES))


def among(facts: pl.DataFrame, fields: Sequence[str], types: Iterable[str]) -> pl.DataFrame:
    """The facts of these fields, and those that state these types."""
    field, names = facts["field"].to_physical().to_numpy(), FIELD.categories.to_list()
    wanted = np.isin(names, fields)[field]
    typed = np.flatnonzero(field == names.index("type"))
    wanted[typed] = facts["value"].gather(typed).is_in(list(types)).to_numpy()
    return facts[np.flatnonzero(wanted)]


@dataclass(frozen=True)
class Slice:
    """The publications that pass every filter, each by any of its values."""

    venues: Sequence[str] = ()
    years: Sequence[str] = ()
    types: Sequence[str] = ()

    @classmethod
    def of(cls, venues: Sequence[str], years: Sequence[str], types: Sequence[str]) -> "Slice":
        """Check what a user typed. The XML's words for types are understood too."""
        year_ranges(years)
        known = {name.lower(): name for name in TYPES} | {"proceedings": "Editorship"}
        for name in types:
            if name.lower() not in known:
                raise UsageError(unknown("type", name, known))
        keys = (venue.strip().removeprefix(STREAMS).removeprefix("https://dblp.org/db/") for venue in venues)
        keys = (key.removesuffix("index.html").strip("/").lower() for key in keys)
        return cls(tuple(keys), years, tuple(known[name.lower()] for name in types))

    @property
    def filters(self) -> dict[str, Sequence[str]]:
        return {"--venue": self.venues, "--year": self.years, "--type": self.types}


def wide(facts: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    """A row for each subject of the facts, with the smallest value of each field."""
    rows = facts.select("subject").unique()
    parts = facts.partition_by("field", as_dict=True)
    for field in fields:
        values = parts.get((field,), facts.clear()).select("subject", pl.col("value").alias(field))
        if values["subject"].n_unique() < len(values):
            values = values.sort(field).unique("subject", keep="first")
        rows = rows.join(values, on="subject", how="left")
    return rows
