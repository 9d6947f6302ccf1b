"""dblp's records as a graph of publications, people and venues, a bucket at a time."""

from collections.abc import Iterator
from urllib.parse import quote

import polars as pl

from kgx.core.progress import task, warn
from kgx.sources.buckets import Buckets

from ..dumps import flags, in_years, nothing_matches
from ..shaping import NAME, PERSON, POSITION, TITLE, TYPE, links, literals, reified
from .records import (
    DBLP,
    FACT,
    PERSON_FIELDS,
    PUBLICATION_TEXTS,
    RECORDS,
    ROLES,
    SIGNATURE,
    STREAM_TITLE,
    STREAMS,
    VENUE_KINDS,
    Records,
    Slice,
    wide,
)

VENUE = "urn:kgx:dblp:Venue"
# For a name that an excerpt of the XML has no person's record for.
UNLISTED_PEOPLE = "urn:kgx:dblp:person:"

_subject, _field, _value = pl.col("subject"), pl.col("field"), pl.col("value")
# The volumes of proceedings are called "KDD (1)", "KDD (2)" and so on.
_VENUE_NAME = pl.col("publishedIn").str.replace(r" \([0-9]+\)$", "")


class Bibliography:
    """`left_out` counts the facts of the publications that the slice lacks."""

    def __init__(self, records: Records, chosen: Slice) -> None:
        self._records, self._slice = records, chosen
        self._takes_all = not any(chosen.filters.values())
        self.left_out = 0
        self._count = 0
        self._found_venues: set[str] = set()
        self._venue_names: list[pl.DataFrame] = []
        self._venue_titles: list[pl.DataFrame] = []
        self._taken = Buckets({"subject": pl.String}, "subject", records.buckets)
        self._parts = Buckets(FACT, "value", records.buckets)
        self._by_name = Buckets(SIGNATURE, "name", records.buckets)
        self._credits = Buckets(SIGNATURE, "person", records.buckets)

    def triples(self) -> Iterator[pl.DataFrame]:
        buckets = range(self._records.buckets)
        with task("Shaping dblp", 3 * len(buckets)) as bar:
            for bucket in buckets:
                yield from self._publications(bucket)
                bar.advance()
            for bucket in buckets:
                self._identify_people(bucket)
                # A paper links to its proceedings only if the slice has them.
                parts = self._parts.read(bucket)
                parts = parts.join(self._taken.read(bucket), left_on="value", right_on="subject", how="semi")
                yield links(parts.sort("subject", "value"), f"{DBLP}publishedAsPartOf", _value)
                bar.advance()
            for bucket in buckets:
                yield from self._people(bucket)
                bar.advance()
        if not self._count:
            raise nothing_matches("dblp", "publications", flags(self._slice.filters))
        for venue in sorted(set(self._slice.venues) - self._found_venues):
            warn(f"No publication is in the venue {venue!r}. Try its key on dblp.org, such as conf/kdd.")
        yield from self._venues()

    def _publications(self, bucket: int) -> Iterator[pl.DataFrame]:
        facts = self._records.publications.read(bucket)
        self._venue_titles.append(facts.filter(_field == STREAM_TITLE).select(venue=_subject, name=_value))
        facts = facts.filter(_field != STREAM_TITLE)
        signatures = self._records.signatures.read(bucket)
        rows = wide(facts, ["yearOfPublication", "publishedIn", "publishedInSeries"])
        venues = _venues_of(rows, facts)
        taken = self._choose(rows, facts, venues).select("subject")
        self._count += len(taken)
        self._taken.add(taken)

        before = len(facts) + len(signatures)
        facts, signatures, venues = (
            each.join(taken, on="subject", how="semi") for each in (facts, signatures, venues)
        )
        self.left_out += before - len(facts) - len(signatures)
        self._parts.add(facts.filter(_field == "publishedAsPartOf"))
        self._add_credits(facts, signatures)
        self._venue_names.append(venues.group_by("venue", "name").len())

        rows = wide(facts, ["title", "yearOfPublication", *PUBLICATION_TEXTS]).sort("subject")
        rows = rows.with_columns(pl.col("doi").str.replace(r"^https?://(dx\.)?doi\.org/", ""))
        types = facts.filter(_field == "type", _value != "Publication").unique().sort("subject", "value")
        yield links(rows, TYPE, f"{DBLP}Publication")
        yield links(types, TYPE, DBLP + _value)
        yield literals(rows, TITLE, "title")
        yield literals(rows, f"{DBLP}yearOfPublication", "yearOfPublication", "gYear")
        for field in PUBLICATION_TEXTS:
            yield literals(rows, DBLP + field, field)
        yield links(venues.sort("subject", "venue"), f"{DBLP}publishedInStream", pl.col("venue"))

    def _choose(self, rows: pl.DataFrame, facts: pl.DataFrame, venues: pl.DataFrame) -> pl.DataFrame:
        chosen = self._slice
        if chosen.venues:
            key = pl.col("venue").str.strip_prefix(STREAMS)
            spellings = [
                venues.select("subject", spelling=key),
                venues.select("subject", spelling=key.str.extract("/(.*)")),
                rows.select("subject", spelling=_VENUE_NAME),
            ]
            found = pl.concat(spellings).with_columns(pl.col("spelling").str.to_lowercase())
            found = found.filter(pl.col("spelling").is_in(chosen.venues))
            self._found_venues.update(found["spelling"].unique())
            rows = rows.join(found, on="subject", how="semi")
        if chosen.types:
            rows = rows.join(
                facts.filter(_field == "type", _value.is_in(chosen.types)), on="subject", how="semi"
            )
        return rows.filter(in_years(rows["yearOfPublication"], chosen.years))

    def _add_credits(self, facts: pl.DataFrame, signatures: pl.DataFrame) -> None:
        stated = facts.filter(_field.is_in(ROLES)).select(
            "subject", role=_field.cast(pl.String), person=_value
        )
        # A signature without a class takes its role from the link that it repeats.
        untyped = (
            signatures.filter(pl.col("role").is_null())
            .drop("role")
            .join(stated, on=["subject", "person"], how="left")
        )
        signatures = pl.concat([signatures.drop_nulls("role"), untyped], how="diagonal")
        signatures = signatures.with_columns(pl.col("role").fill_null(ROLES[0]))
        unsigned = stated.join(signatures, on=stated.columns, how="anti")
        self._credits.add(pl.concat([signatures.drop_nulls("person"), unsigned], how="diagonal"))
        self._by_name.add(signatures.filter(pl.col("person").is_null(), pl.col("name").is_not_null()))

    def _identify_people(self, bucket: int) -> None:
        credits = self._by_name.read(bucket).drop("person")
        known = self._records.aliases.read(bucket).sort("person").unique("name", keep="first")
        unlisted = credits.select("name").unique().join(known, on="name", how="anti")
        iris = pl.Series(
            [UNLISTED_PEOPLE + quote(name, safe="") for name in unlisted["name"]], dtype=pl.String
        )
        self._credits.add(credits.join(pl.concat([known, unlisted.with_columns(person=iris)]), on="name"))

    def _people(self, bucket: int) -> Iterator[pl.DataFrame]:
        credits, facts = self._credits.read(bucket), self._records.people.read(bucket)
        # Of a person's spellings, the greatest is the one that initials abbreviate.
        signed = credits.group_by(subject="person").agg(
            pl.col("name").max(), signed_orcid=pl.col("orcid").min()
        )
        if self._takes_all:
            self._count += len(facts)
        else:
            facts = facts.join(signed, on="subject", how="semi")
        people = (
            wide(facts, PERSON_FIELDS).join(signed, on="subject", how="full", coalesce=True).sort("subject")
        )
        people = people.with_columns(
            # dblp tells namesakes apart by a number, as their IRIs already do.
            name=pl.coalesce("primaryCreatorName", "name", "creatorName", "label").str.replace(
                r" [0-9]{4}$", ""
            ),
            orcid=pl.coalesce("orcid", "signed_orcid").str.replace(r"^https?://orcid\.org/", ""),
        )
        yield links(people, TYPE, PERSON)
        yield links(
            facts.filter(_field == "type", _value != "Person").sort("subject", "value"), TYPE, DBLP + _value
        )
        yield literals(people, NAME, "name")
        yield literals(people, f"{DBLP}primaryAffiliation", "primaryAffiliation")
        yield literals(people, f"{DBLP}orcid", "orcid")

        # An ambiguous creator can sign a paper twice, and has one link.
        position = pl.col("position").cast(pl.Int64, strict=False).min()
        credits = credits.group_by("subject", "role", target="person").agg(position).sort(pl.all())
        credits = credits.with_columns(predicate=DBLP + pl.col("role"))
        yield links(credits, pl.col("predicate"), pl.col("target"))
        record = _subject.str.strip_prefix(RECORDS).str.encode("hex")
        label = pl.concat_str(pl.col("role").str.head(1), "position", record, separator="-")
        reifications, reifiers = reified(credits.drop_nulls("position"), label)
        yield reifications
        yield literals(reifiers, POSITION, "position", "integer")

    def _venues(self) -> Iterator[pl.DataFrame]:
        """A venue has its own title, else the name that most of its publications give, else its key."""
        counts = pl.concat(self._venue_names).group_by("venue", "name").sum()
        usual = counts.sort(pl.col("name").is_null(), -pl.col("len").cast(pl.Int64), "name").unique(
            "venue", keep="first"
        )
        titles = pl.concat(self._venue_titles).group_by("venue").agg(title=pl.col("name").min())
        key = pl.col("venue").str.strip_prefix(STREAMS)
        venues = usual.join(titles, on="venue", how="left").select(
            subject="venue",
            name=pl.coalesce("title", "name", key),
            kind=key.str.extract("^([a-z]+)/").replace_strict(
                VENUE_KINDS, default=None, return_dtype=pl.String
            ),
        )
        venues = venues.sort("subject")
        yield links(venues, TYPE, VENUE)
        yield links(venues, TYPE, DBLP + pl.col("kind"))
        yield literals(venues, NAME, "name")


def _venues_of(rows: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """Each publication's `venue`, and the `name` that it gives it. Older data has it in the key only."""
    stated = facts.filter(_field == "publishedInStream").select("subject", venue=_value).unique()
    from_key = STREAMS + _subject.str.strip_prefix(RECORDS).str.extract(
        f"^((?:{'|'.join(VENUE_KINDS)})/[^/]+)/"
    )
    venues = rows.join(stated, on="subject", how="left").with_columns(pl.col("venue").fill_null(from_key))
    in_series = pl.col("venue").str.starts_with(f"{STREAMS}series/")
    name = pl.when(in_series).then("publishedInSeries").otherwise(_VENUE_NAME)
    return venues.select("subject", "venue", name=name).drop_nulls("venue")
