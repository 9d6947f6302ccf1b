"""Display names, and finding nodes by them."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from urllib.parse import unquote

import polars as pl

from kgx.core.errors import KgxError, listing, unknown

# The first of these that a node has is its name.
NAME_PROPERTIES = ("label", "name", "title", "prefLabel")

# DBpedia's names follow /resource/, and may hold slashes, as AC/DC does.
_IRI_END = r"^[A-Za-z][\w+.-]*://(?:[^/]*dbpedia\.org/resource/(.+)|.*[/#]([^/#]+)[/#]?)$"
_EXACT, _UNQUALIFIED, _STARTS, _HOLDS = range(4)


def display_names(keys: pl.Series, titles: pl.Series) -> pl.Series:
    """Each node's title, else the decoded end of its IRI, else its key.

    >>> display_names(pl.Series(["http://ex.org/Am%C3%A9lie_(film)"]), pl.Series([None], dtype=str)).item()
    'Amélie (film)'
    """
    ends = keys.str.replace(_IRI_END, "${1}${2}")
    escaped = (ends.str.contains("%", literal=True) & (ends != keys) & titles.is_null()).arg_true()
    from_iri = ends != keys
    if len(escaped):
        ends = ends.scatter(escaped, [unquote(end) for end in ends.gather(escaped)])
    ends = ends.str.replace_all("_", " ", literal=True).zip_with(from_iri, keys)
    return titles.zip_with(titles.is_not_null(), ends).alias("name")


def folded(texts: pl.Series) -> pl.Series:
    """Texts without case, accents or odd spacing, for comparing.

    >>> folded(pl.Series(["Amélie_Poulain ", "Straße", "Łódź"])).to_list()
    ['amelie poulain', 'strasse', 'lodz']
    """
    # Unicode gives these letters no decomposition.
    plain = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'"}
    bare = texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}", "").str.to_lowercase()
    return bare.str.replace_many(plain).str.replace_all(r"[\s_]+", " ").str.strip_chars()


def term_name(text: str, known: Collection[str], what: str, iris: Mapping[str, str]) -> str:
    """Find one of the `known` labels, types or properties by its name, its IRI or in another case."""
    if text in known:
        return text
    matches = [name for name in known if iris.get(name) == text or name.lower() == text.lower()]
    if len(matches) != 1:
        raise KgxError(unknown(what, text, known))
    return matches[0]


class NameIndex:
    """Finds rows by key or by name, whatever its case or accents."""

    def __init__(self, keys: pl.Series, names: pl.Series) -> None:
        self._keys, self._names = keys, names
        # The end of a key names its node too: 42 for Person:42.
        ends = display_names(keys, pl.repeat(None, len(keys), dtype=pl.String, eager=True))
        self._table = pl.DataFrame({"name": folded(names), "end": folded(ends)}).with_row_index("row")

    def search(self, text: str) -> pl.DataFrame:
        """The `row` and `closeness` (0 is exact) of each name that holds every word, best first."""
        wanted = folded(pl.Series([text])).item()
        name, end = pl.col("name"), pl.col("end")
        closeness = (
            pl.when((name == wanted) | pl.lit(self._keys == text))
            .then(_EXACT)
            .when(name.str.starts_with(f"{wanted} (") | (end == wanted) | end.str.ends_with(f":{wanted}"))
            .then(_UNQUALIFIED)
            .when(name.str.starts_with(wanted))
            .then(_STARTS)
            .when(pl.all_horizontal(name.str.contains(word, literal=True) for word in wanted.split(" ")))
            .then(_HOLDS)
        )
        found = self._table.with_columns(closeness=closeness).drop_nulls("closeness")
        return found.sort("closeness", name.str.len_chars(), "row").select("row", "closeness")

    def row(self, text: str, what: str = "node") -> int:
        """The one row with this name. `Alien` finds `Alien (film)` if there is no other."""
        found = self.search(text)
        best = found.filter(pl.col("closeness") == pl.col("closeness").min(), pl.col("closeness") < _STARTS)
        if len(best) == 1:
            return int(best["row"][0])
        if len(best):
            candidates = listing(sorted(f"{self._keys[row]} ({self._names[row]})" for row in best["row"]), 6)
            raise KgxError(f"{text!r} names {len(best):,} nodes. Give one of their keys: {candidates}.")
        close = [self._names[row] for row in found["row"].head(3)] or self._misspelt(text)
        remedy = f"Did you mean {' or '.join(close)}?" if close else "Give a node's key or name."
        raise KgxError(f"Unknown {what} {text!r}. {remedy}")

    def _misspelt(self, text: str) -> list[str]:
        wanted = folded(pl.Series([text])).item()
        name = pl.col("name")
        # difflib is slow, so it sees only the names that share most trigrams.
        trigrams = [wanted[start : start + 3] for start in range(max(1, min(len(wanted) - 2, 30)))]
        shared = pl.sum_horizontal(
            name.str.contains(trigram, literal=True).alias(str(i)) for i, trigram in enumerate(trigrams)
        )
        rows = dict(self._table.top_k(200, by=shared).select("name", "row").iter_rows())
        return [self._names[rows[close]] for close in get_close_matches(wanted, rows)]
