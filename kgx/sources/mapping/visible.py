"""The visible properties of nodes and links, as a function of their literals.

The tables here have a row per literal: the `owner` (a number for the node or link), the property's `name`,
`position`, `object`, `datatype` and `language`.
"""

import numpy as np
import polars as pl

from kgx.sources.mapping.columns import distinct, may_repeat
from kgx.sources.mapping.statements import LITERAL
from kgx.sources.mapping.values import KINDS, TEXT, instants, typed

PROPERTY = ("owner", "name")
STARTS_PROPERTY = pl.any_horizontal(pl.col(each).ne_missing(pl.col(each).shift()) for each in PROPERTY)


def many_valued(literals: pl.DataFrame) -> set[str]:
    """The names of which some owner has several values."""
    rivals = distinct(
        literals.filter(may_repeat(literals.select(PROPERTY))).select(*PROPERTY, "position", *LITERAL)
    )
    return set(rivals.filter(pl.struct(PROPERTY).is_duplicated())["name"].unique())


def ranked(literals: pl.DataFrame, language: str) -> pl.DataFrame:
    """Type and sort literals so that the first of each property is its scalar, and the rest follow in its list.

    First comes the preferred language, then a variant of it, then no language; among equals, the smallest.
    """
    literals = typed(literals)
    repeated = may_repeat(literals.select(PROPERTY))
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
    literals = ranked_literals.with_columns(is_scalar=STARTS_PROPERTY)
    groups = literals["is_scalar"].cum_sum().to_numpy()
    changes_kind = literals.select(
        ~pl.col("is_scalar") & (pl.col("kind") != pl.col("kind").shift())
    ).to_series()
    is_mixed = pl.Series(np.isin(groups, groups[changes_kind.to_numpy()]))
    literals = literals.with_columns(
        item_kind=pl.when(is_mixed).then(pl.lit(TEXT, KINDS)).otherwise("kind"),
        item=pl.when(is_mixed).then("object").otherwise("text"),
    )

    rows = np.arange(len(literals))
    items = literals.select("item", group=groups)
    equals = items.with_columns(row=rows).filter(may_repeat(items))
    first_equal = rows.copy()
    first_equal[equals["row"].to_numpy()] = equals.select(pl.col("row").min().over(items.columns))["row"]
    is_item = first_equal == rows
    slots = np.cumsum(is_item)
    scalar_rows = np.flatnonzero(literals["is_scalar"].to_numpy())[groups - 1]
    return literals.with_columns(is_item=is_item, slot=slots[first_equal] - slots[scalar_rows])
