"""Which names may be spellings of one another, and how surprising it would be if they were not.

The measure is the log likelihood ratio of Fellegi and Sunter (1969): a rare word in common counts for much, and
each way in which the names differ costs what its own rarity does.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from kgx.core.names import folded

# Each name meets only this many of those that share a key with it, which bounds the work for common names.
_WINDOW = 6
_LONGEST_VARIED, _MOST_WORDS = 40, 6
_SHORTEST_MISSPELT = 4
# Words that tell apart what is otherwise named alike: sequels, heirs and sons.
_COUNTER = r"\d|^(?:jr|sr|junior|senior|ii|iii|iv|vi|vii|viii|ix|part)$"
# Short forms that are not the start of the long one.
_LONG_FORMS = {
    short: long
    for long, shorts in {
        "andrew": "andy drew", "anthony": "tony", "charles": "charlie chuck", "daniel": "danny",
        "david": "dave", "edward": "eddie ted", "elizabeth": "liz beth betty", "henry": "hank",
        "james": "jim jimmy", "john": "johnny jack", "joseph": "joe joey", "katherine": "kate katie kathy",
        "lawrence": "larry", "margaret": "maggie meg peggy", "michael": "mike", "nicholas": "nick",
        "richard": "dick rick", "robert": "bob bobby", "stephen": "steve", "thomas": "tom tommy",
        "william": "bill billy",
    }.items()
    for short in shorts.split()
}  # fmt: skip

# The log of how much likelier each difference is between two names of one thing than between any two.
_SHORTENED, _FURTHER_WORD, _OTHER_ORDER = -2.5, -1.5, -1.0
_MOST_BY_SHORTENED = 4.5
_ONE_QUALIFIER = -3.0
# By the word's length: short words are often one letter apart by chance.
_TYPO = {4: -7.0, 5: -4.0, 6: -2.0}
# People hardly ever get the first letter wrong: Gary Goldman is not Gary Oldman.
_FIRST_LETTER = -3.0


@dataclass(frozen=True)
class Likeness:
    """How two names agree. `how` completes "The names ..."."""

    weight: float
    how: str
    is_equal: bool = False


class Names:
    """Names as words, without case, accents, punctuation or a final qualifier in brackets."""

    def __init__(self, names: pl.Series) -> None:
        parts = folded(names).str.extract_groups(r"(?s)^(?<name>.+?)(?: ?\((?<qualifier>[^()]+)\))?$").struct
        words = parts.field("name").fill_null("").str.replace_all("'", "").str.replace_all("&", " and ")
        self._words = words.str.extract_all(r"[\p{L}\p{M}\p{N}+#]+").alias("words")
        self._counters = self._words.list.filter(pl.element().str.contains(_COUNTER)).list.join(" ")
        self._qualifiers: list[str | None] = parts.field("qualifier").to_list()
        self._lists: list[list[str]] = self._words.to_list()
        self._counts = Counter(dict(self._words.explode().drop_nulls().value_counts().iter_rows()))

    def candidates(self) -> pl.DataFrame:
        """Rows `a` < `b` whose names share a key, and so deserve a closer look."""
        table = pl.DataFrame({"words": self._words, "counters": self._counters}).with_row_index("row")
        table = (
            table.with_columns(text=pl.col("words").list.join(""))
            .filter(pl.col("text") != "")
            .sort("text", "row")
        )
        table = table.with_row_index("place")
        short = pl.col("words").list.len() <= _MOST_WORDS
        pairs = [_neighbours(table, keys) for keys in _keys(table.filter(short), table)]
        return pl.concat(pairs).unique().sort("a", "b")

    def compare(self, a: int, b: int) -> Likeness | None:
        """None if the names belong to two things."""
        qualifiers = {self._qualifiers[a], self._qualifiers[b]}
        if len(qualifiers) > 1 and None not in qualifiers:
            return None
        likeness = self._compare_words(*sorted((self._lists[a], self._lists[b]), key=len))
        if likeness and len(qualifiers) > 1:
            return Likeness(likeness.weight + _ONE_QUALIFIER, f"{likeness.how}, but only one has a qualifier")
        return likeness

    def _rarity(self, words: list[str]) -> float:
        """Words after the two rarest count for less, since they come in phrases: "national football team"."""
        rarities = sorted(math.log(len(self._lists) / max(1, self._counts[word] - 1)) for word in words)
        return sum(rarities[-2:]) + sum(rarities[:-2]) / 3

    def _compare_words(self, fewer: list[str], more: list[str]) -> Likeness | None:
        if "".join(fewer) == "".join(more):
            return Likeness(self._rarity(more), "are the same but for case, accents and punctuation", True)
        own, other = _without(fewer, more), _without(more, fewer)
        shared = [word for word in fewer if word not in own]
        is_reordered = shared != [word for word in more if word not in other]
        # Most pairs end here, so nothing is weighed before.
        varied = []
        for word in own:
            variants = [
                (found, each)
                for each in other
                if (found := self._variant(word, each, more.index(each) < len(more) - 1))
            ]
            if not variants:
                return None
            variant, matched = max(variants)
            other.remove(matched)
            varied.append(variant)
        weight, differences = self._rarity(shared), []
        for cost, difference in [(_OTHER_ORDER, "their order")] * is_reordered + varied:
            weight += cost
            differences.append(difference)
        for word in other:
            # A middle name is often left out. A further first or last word mostly makes another name.
            is_middle = 0 < more.index(word) < len(more) - 1 <= 3
            weight += _FURTHER_WORD * (1 if is_middle or word == "the" else 5)
            differences.append("a further word")
        return Likeness(weight, f"differ only by {' and '.join(dict.fromkeys(differences))}")

    def _shortened(self, short: str) -> float:
        return min(_MOST_BY_SHORTENED, self._rarity([short]) + _SHORTENED)

    def _variant(self, one: str, other: str, is_given_name: bool) -> tuple[float, str] | None:
        short, long = sorted((one, other), key=len)
        if len(short) == 1 and long.startswith(short):
            return self._shortened(short), "an initial"
        if is_given_name and (
            _LONG_FORMS.get(short) == long or (3 <= len(short) < len(long) - 1 and long.startswith(short))
        ):
            return self._shortened(short), "a short form"
        if len(long) >= _SHORTEST_MISSPELT and _one_edit_apart(short, long):
            # A slip makes a word that no other name has. Joan is no misspelling of John.
            rarer, commoner = sorted((self._counts[short], self._counts[long]))
            cost = _TYPO.get(len(long), -1.0) - 3 * math.log(rarer)
            cost += _FIRST_LETTER * (short[0] != long[0])
            return cost + math.log(len(self._lists) / commoner), "one letter"
        return None


def _without(words: list[str], others: list[str]) -> list[str]:
    """The words that are left once each of the others has taken one away.

    >>> _without(["new", "york", "new", "york"], ["york", "city"])
    ['new', 'new', 'york']
    """
    left = words.copy()
    for word in others:
        if word in left:
            left.remove(word)
    return left


def _one_edit_apart(short: str, long: str) -> bool:
    """Whether one letter added, changed or swapped with the next makes the difference.

    >>> [_one_edit_apart(each, "scott") for each in ("scot", "skott", "sctot", "stock")]
    [True, True, True, False]
    """
    at = next((i for i, (x, y) in enumerate(zip(short, long, strict=False)) if x != y), len(short))
    swapped = long[:at] + long[at : at + 2][::-1] + long[at + 2 :]
    return short in (long[:at] + long[at + 1 :], swapped) or short[at + 1 :] == long[at + 1 :]


def _keys(varied: pl.DataFrame, table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Tables of `place` and `key`, within each of which two spellings of a name share a key."""
    words, text = pl.col("words").list, pl.col("text")

    def keyed(rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
        return rows.select("place", key=pl.concat_str(key, "counters", separator="|").hash())

    # The same words in any order, perhaps without one.
    in_order = varied.with_columns(words.sort())
    yield pl.concat(
        [keyed(table, words.sort().list.join(""))]
        + [
            keyed(
                in_order.filter(words.len() > max(2, at)),
                words.head(at).list.join("") + words.slice(at + 1).list.join(""),
            )
            for at in range(_MOST_WORDS)
        ]
    )
    # The same letters, perhaps without one.
    spelt = varied.filter(text.str.len_chars().is_between(_SHORTEST_MISSPELT, _LONGEST_VARIED))
    yield pl.concat(
        [keyed(table, text)]
        + [
            keyed(spelt.filter(text.str.len_chars() > at), text.str.head(at) + text.str.slice(at + 1))
            for at in range(_LONGEST_VARIED)
        ]
    )
    # The last word and the initial of the first, or the other way round.
    several = varied.filter(words.len() > 1)
    first, last = words.first(), words.last()
    yield pl.concat(
        keyed(several, given.replace(_LONG_FORMS).str.head(1) + " " + family)
        for given, family in ((first, last), (last, first))
    )


def _neighbours(table: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    shared = keys.filter(pl.col("key").is_duplicated()).unique().sort("key", "place")
    shared = shared.with_columns(row=table["row"].gather(shared["place"]))
    key, row = pl.col("key"), pl.col("row")
    return pl.concat(
        shared.with_columns(next=row.shift(-gap), same=key == key.shift(-gap))
        .filter("same")
        .select(a=pl.min_horizontal("row", "next"), b=pl.max_horizontal("row", "next"))
        for gap in range(1, _WINDOW + 1)
    )
