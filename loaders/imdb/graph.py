"""IMDb's tables as a graph of titles, people and genres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

import polars as pl

from kgx.core.errors import KgxError, UsageError, unknown
from kgx.core.progress import task, warn
from kgx.sources.buckets import Buckets, bucket_count
from kgx.sources.triples import RDF

from ..dumps import flags, in_years, nothing_matches, year_ranges
from ..shaping import NAME, PERSON, POSITION, TITLE, TYPE, leave_out, links, literals, reified
from .ids import Ids
from .tables import Tables

IMDB = "urn:kgx:imdb:"
TITLES, PEOPLE = "https://www.imdb.com/title/", "https://www.imdb.com/name/"
TYPES = (
    "movie",
    "short",
    "tvEpisode",
    "tvMiniSeries",
    "tvMovie",
    "tvPilot",
    "tvSeries",
    "tvShort",
    "tvSpecial",
    "video",
    "videoGame",
)
_LABELS = {name.lower(): name[0].upper() + name[1:] for name in TYPES} | {"movie": "Film"}
# Only for the cast does the order of the credits mean something.
_CAST = ("actor", "self")
_CREDIT = dict.fromkeys(("tconst", "nconst", "category", "ordering", "job", "characters"), pl.String)
_TITLE_VALUES = {
    "originalTitle": ("originalTitle", "string"),
    "startYear": ("year", "gYear"),
    "endYear": ("endYear", "gYear"),
    "runtimeMinutes": ("runtimeMinutes", "integer"),
    "isAdult": ("isAdult", "boolean"),
}

_TITLE_IRI = (TITLES + pl.col("tconst")).alias("subject")
_PERSON_IRI = PEOPLE + pl.col("nconst")


@dataclass(frozen=True)
class Slice:
    """The titles that pass every filter. Types are in lower case."""

    types: Sequence[str] = ()
    years: Sequence[str] = ()
    min_votes: int | None = None

    @classmethod
    def of(cls, types: Sequence[str], years: Sequence[str], min_votes: int | None) -> "Slice":
        year_ranges(years)
        known = {name.lower(): name.lower() for name in TYPES} | {"film": "movie"}
        for name in types:
            if name.lower() not in known:
                raise UsageError(unknown("type", name, TYPES))
        return cls(tuple(known[name.lower()] for name in types), years, min_votes)

    @property
    def filters(self) -> dict[str, Sequence[object]]:
        votes = () if self.min_votes is None else (self.min_votes,)
        return {"--type": self.types, "--year": self.years, "--min-votes": votes}


class Catalogue:
    """Reads each table once, keeping only the ids of what it has taken."""

    def __init__(self, tables: Tables, chosen: Slice) -> None:
        self._tables, self._slice = tables, chosen
        self._titles, self._credited = Ids(), Ids()

    def triples(self) -> Iterator[pl.DataFrame]:
        ratings = Buckets(dict.fromkeys(("tconst", "averageRating", "numVotes"), pl.String), "tconst")
        yield from self._basics(self._read_ratings(ratings))
        for rows in ratings.pieces():
            rows = self._kept(rows, self._titles.has(rows["tconst"])).with_columns(_TITLE_IRI)
            yield literals(rows, f"{IMDB}rating", "averageRating", "decimal")
            yield literals(rows, f"{IMDB}votes", "numVotes", "integer")
        yield from self._episodes()
        yield from self._other_titles()
        people = Buckets({"nconst": pl.String}, "nconst")
        yield from self._credits(people)
        yield from self._people(people)

    def _kept(self, rows: pl.DataFrame, wanted: pl.Series | pl.Expr) -> pl.DataFrame:
        kept = rows.filter(wanted)
        leave_out(self._tables.tally, len(rows) - len(kept))
        return kept

    def _read_ratings(self, ratings: Buckets) -> Ids | None:
        """Return the titles with enough votes, if that is asked."""
        least = self._slice.min_votes
        if least and not self._tables.files["title.ratings"]:
            raise KgxError(
                "Choosing by votes needs title.ratings.tsv. Add it to the dump, or give other filters."
            )
        popular = Ids()
        for rows in self._tables.rows("title.ratings"):
            ratings.add(rows)
            popular.add(
                rows.filter(pl.col("numVotes").cast(pl.Int64, strict=False) >= (least or 0))["tconst"]
            )
        return popular if least else None

    def _basics(self, popular: Ids | None) -> Iterator[pl.DataFrame]:
        chosen, kind = self._slice, pl.col("titleType")
        label = kind.str.to_lowercase().replace_strict(_LABELS, default=kind.str.to_titlecase())
        genres: dict[str, str] = {}
        count = 0
        for rows in self._tables.rows("title.basics", popular):
            wanted = in_years(rows["startYear"], chosen.years)
            if chosen.types:
                wanted &= rows["titleType"].str.to_lowercase().is_in(chosen.types)
            rows = self._kept(rows, wanted).with_columns(
                _TITLE_IRI,
                title=pl.coalesce("primaryTitle", "originalTitle", "tconst"),
                isAdult=pl.col("isAdult").replace({"0": "false", "1": "true"}),
            )
            count += len(rows)
            self._titles.add(rows["tconst"])
            yield links(rows, TYPE, f"{IMDB}Title")
            yield links(rows, TYPE, IMDB + label)
            yield literals(rows, TITLE, "title")
            for column, (name, datatype) in _TITLE_VALUES.items():
                yield literals(rows, IMDB + name, column, datatype)
            rows = _each(rows, "genres")
            genres |= {name: f"{IMDB}genre:{quote(name, safe='')}" for name in rows["genres"].unique()}
            yield links(rows, f"{IMDB}genre", pl.col("genres").replace(genres))
        if not count:
            raise nothing_matches("IMDb", "titles", flags(chosen.filters))
        rows = pl.DataFrame(
            sorted(genres.items()), schema={"name": pl.String, "subject": pl.String}, orient="row"
        )
        yield links(rows, TYPE, f"{IMDB}Genre")
        yield literals(rows, NAME, "name")

    def _episodes(self) -> Iterator[pl.DataFrame]:
        for rows in self._tables.rows("title.episode", self._titles):
            rows = rows.with_columns(_TITLE_IRI)
            yield literals(rows, f"{IMDB}season", "seasonNumber", "integer")
            yield literals(rows, f"{IMDB}episode", "episodeNumber", "integer")
            rows = self._kept(rows, self._titles.has(rows["parentTconst"]))
            yield links(rows, f"{IMDB}episodeOf", TITLES + pl.col("parentTconst"))

    def _other_titles(self) -> Iterator[pl.DataFrame]:
        for rows in self._tables.rows("title.akas", self._titles):
            rows = self._kept(rows, pl.col("title").is_not_null()).with_columns(
                subject=TITLES + pl.col("titleId")
            )
            tags = rows["language"].str.to_lowercase().str.extract("^([a-z]{2,3})$")
            datatype = pl.when(tags.is_null()).then("datatype").otherwise(pl.lit(f"{RDF}langString"))
            yield literals(rows, f"{IMDB}alternativeTitle", "title").with_columns(
                language=tags, datatype=datatype
            )

    def _credits(self, people: Buckets) -> Iterator[pl.DataFrame]:
        """One link for each title, person and category, however many rows of the two tables repeat it."""
        buckets = bucket_count(self._tables.files["title.principals"] + self._tables.files["title.crew"])
        credits = Buckets(_CREDIT, "tconst", buckets)
        for rows in self._tables.rows("title.principals", self._titles):
            credits.add(rows)
        for rows in self._tables.rows("title.crew", self._titles):
            rows = self._kept(rows, pl.coalesce("directors", "writers").is_not_null())
            for category in ("director", "writer"):
                crew = _each(rows, f"{category}s").select(
                    "tconst", nconst=f"{category}s", category=pl.lit(category)
                )
                credits.add(crew.with_columns(ordering=None, job=None, characters=None))
        with task("Shaping credits", buckets) as bar:
            for bucket in range(buckets):
                rows = credits.read(bucket)
                persons = rows["nconst"].unique().sort()
                people.add(persons.filter(~self._credited.has(persons)).to_frame())
                self._credited.add(persons)
                yield from _credit_triples(rows)
                bar.advance()

    def _people(self, credited: Buckets) -> Iterator[pl.DataFrame]:
        listed = Ids()
        for rows in self._tables.rows(
            "name.basics", self._credited if any(self._slice.filters.values()) else None
        ):
            listed.add(rows["nconst"])
            rows = rows.with_columns(subject=_PERSON_IRI, name=pl.coalesce("primaryName", "nconst"))
            yield links(rows, TYPE, PERSON)
            yield literals(rows, NAME, "name")
            yield literals(rows, f"{IMDB}birthYear", "birthYear", "gYear")
            yield literals(rows, f"{IMDB}deathYear", "deathYear", "gYear")
            yield literals(_each(rows, "primaryProfession"), f"{IMDB}profession", "primaryProfession")
        missing = 0
        for rows in credited.pieces():
            rows = rows.filter(~listed.has(rows["nconst"])).with_columns(subject=_PERSON_IRI)
            missing += len(rows)
            yield links(rows, TYPE, PERSON)
            yield literals(rows, NAME, "nconst")
        if missing:
            self._tables.tally.repaired += missing
            warn(f"People with credits whom name.basics lacks: {missing:,}. They are named by their ids.")


def _each(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A row for each item of a list."""
    items = rows.with_columns(pl.col(column).str.split(",")).explode(column)
    return items.with_columns(pl.col(column).str.strip_chars()).filter(pl.col(column) != "")


def _credit_triples(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    category = pl.col("category").str.to_lowercase().replace({"actress": "actor"})
    names = {each: _camel_case(each) for each in rows.select(category.unique()).to_series()}
    credits = (
        rows.with_columns(category=category.replace(names))
        .group_by("tconst", "category", "nconst")
        .agg(
            position=pl.col("ordering").cast(pl.Int64, strict=False).min(), job="job", characters="characters"
        )
        .sort("tconst", "category", "nconst")
        .with_columns(
            _TITLE_IRI,
            pl.col("job", "characters").list.drop_nulls(),
            predicate=IMDB + pl.col("category"),
            target=_PERSON_IRI,
            position=pl.when(pl.col("category").is_in(_CAST)).then("position"),
        )
    )
    yield links(credits, pl.col("predicate"), pl.col("target"))

    # "producer" is the commonest job of a producer, and says nothing.
    jobs = credits["job"].list.set_difference(credits.select(pl.concat_list("category")).to_series())
    credits = credits.with_columns(job=jobs)
    annotated = pl.col("position").is_not_null() | (
        pl.col("job").list.len() + pl.col("characters").list.len() > 0
    )
    reifications, reifiers = reified(
        credits.filter(annotated), pl.concat_str("tconst", "category", "nconst", separator="-")
    )
    roles = reifiers.select("subject", "characters").explode("characters").drop_nulls()
    roles = roles.select("subject", role=pl.col("characters").str.json_decode(pl.List(pl.String))).explode(
        "role"
    )
    yield reifications
    yield literals(reifiers, POSITION, "position", "integer")
    yield literals(roles.unique(maintain_order=True), f"{IMDB}role", "role")
    yield literals(reifiers.select("subject", "job").explode("job"), f"{IMDB}job", "job")


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
