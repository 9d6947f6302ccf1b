"""The visible properties of nodes and links, as a function of their literals.

The tables here have a row per literal: the `owner` (a number for the node or link), the property's `name`,
`position`, `object`, `datatype` and `language`.
"""

import polars as pl

from kgx.sources.mapping.statements import LITERAL
from kgx.sources.mapping.values import KINDS, TEXT, instants, typed

PROPERTY = ("owner", "name")
_STARTS_PROPERTY = pl.any_horizontal(pl.col(each).ne_missing(pl.col(each).shift()) for each in PROPERTY)


def many_valued(literals: pl.DataFrame) -> set[str]:
    """The names of which some owner has several values."""
    repeated = literals.filter(pl.struct(PROPERTY).is_duplicated())
    distinct = repeated.unique([*PROPERTY, "position", *LITERAL])
    return set(distinct.filter(pl.struct(PROPERTY).is_duplicated())["name"].unique())


def ranked(literals: pl.DataFrame, language: str) -> pl.DataFrame:
    """Type and sort literals so that the first of each property is its scalar, and the rest follow in its list.

    First comes the preferred language, then a variant of it, then no language; among equals, the smallest.
    """
    literals = typed(literals)
    repeated = literals.select(pl.struct(PROPERTY).is_duplicated()).to_series()
    rivals = literals.filter(repeated)
    tag, text, kind = pl.col("language"), pl.col("text"), pl.col("kind")
    preference = (
        pl.when(tag == language)
        .then(0)
        .when(tag.str.starts_with(f"{language}-"))
        .then(1)
        .when(tag.is_null())
        .then(2)
        .otherwise(3)
    )
    sizes = [
        pl.when(kind.is_in(["long", "double"])).then(text).cast(pl.Float64),
        pl.when(kind == "long").then(text).cast(pl.Int64),
        pl.lit(instants(rivals.select(pl.when(kind == "datetime").then(text)).to_series())),
    ]
    if len(rivals):
        rivals = rivals.sort("position", preference, *sizes, *LITERAL, pl.col("^origin$"), nulls_last=True)
    return pl.concat([literals.filter(~repeated), rivals]).sort(PROPERTY, maintain_order=True)


def visible(ranked_literals: pl.DataFrame) -> pl.DataFrame:
    """Add what each literal contributes, to literals that are typed and in order.

    `is_scalar` marks the one shown as the property. Each has the `slot` of its value in the property's list,
    where it shows as `item` of `item_kind`. `is_item` marks the first literal in each slot.
    """
    literals = ranked_literals.with_columns(is_scalar=_STARTS_PROPERTY)
    if literals["is_scalar"].all():
        return literals.with_columns(item_kind="kind", item="text", is_item=True, slot=pl.lit(0, pl.UInt32))
    kind = pl.col("kind").to_physical()
    mixed = kind.min().over("group") != kind.max().over("group")
    item = ("group", "item")
    rank = pl.col("is_item").cum_sum()
    return (
        literals.with_columns(group=pl.col("is_scalar").cum_sum())
        .with_columns(
            item_kind=pl.when(mixed).then(pl.lit(TEXT, KINDS)).otherwise("kind"),
            item=pl.when(mixed).then("object").otherwise("text"),
        )
        .with_columns(is_item=pl.struct(item).is_first_distinct())
        .with_columns(slot=rank - pl.when("is_scalar").then(rank).forward_fill())
        .with_columns(pl.col("slot").first().over(item))
        .drop("group")
    )
