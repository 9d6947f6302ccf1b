"""Batches of triples as statements about nodes: links, classes and literals.

| Column | Link | Class | Literal |
|---|---|---|---|
| `subject` | key | key | key |
| `term` | predicate | class | predicate |
| `position` | n of `rdf:_n`, whose term is ITEM, else null | null | as for a link |
| `object` | key | null | lexical form |
| `datatype`, `language` | null | null | as in the batch |
| `graph` | key of the named graph, or null | the same | the same |
"""

import polars as pl

from kgx.sources.mapping.keys import BLANK, TRIPLE_START, scoped, triple_key, triple_parts
from kgx.sources.triples import LINK_PROPERTY, RDF, TRIPLE_TERM, XSD

TYPE, REIFIES, ITEM = f"{RDF}type", f"{RDF}reifies", f"{RDF}_"
WEIGHT = "weight"
# The property of an ITEM link that holds its number.
POSITION = "position"

LITERAL = ("object", "datatype", "language")
IS_CLASS = pl.col("object").is_null()
IS_LITERAL = pl.col("datatype").is_not_null()
IS_LINK = ~IS_CLASS & ~IS_LITERAL
IS_REIFICATION = IS_LINK & (pl.col("term") == REIFIES) & pl.col("object").str.starts_with(TRIPLE_START)


def statements(batch: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """Map a batch whose blank nodes' keys start with `prefix`. Columns of link properties are kept."""
    object_, datatype = pl.col("object"), pl.col("datatype")
    if (batch["datatype"] == TRIPLE_TERM).any():
        is_triple = datatype.eq_missing(TRIPLE_TERM)
        batch = batch.with_columns(
            object=pl.when(is_triple).then(triple_key(object_, prefix)).otherwise(object_),
            datatype=pl.when(~is_triple).then(datatype),
        )
    for column in ("subject", "graph"):
        if batch[column].str.starts_with(BLANK).any():
            batch = batch.with_columns(scoped(pl.col(column), prefix).alias(column))
    if batch["object"].str.starts_with(BLANK).any():
        batch = batch.with_columns(
            object=pl.when(IS_LITERAL).then(object_).otherwise(scoped(object_, prefix))
        )
    return _with_terms(batch)


def _with_terms(triples: pl.DataFrame) -> pl.DataFrame:
    predicate, object_ = pl.col("predicate"), pl.col("object")
    position = pl.lit(None, pl.Int64)
    if triples["predicate"].str.starts_with(ITEM).any():
        position = predicate.str.extract(rf"^{ITEM.replace('.', '[.]')}([1-9][0-9]{{0,17}})$").cast(pl.Int64)
    is_named = ~object_.str.starts_with(BLANK) & ~object_.str.starts_with(TRIPLE_START)
    is_class = (predicate == TYPE) & ~IS_LITERAL & is_named
    term = (
        pl.when(is_class).then(object_).when(position.is_not_null()).then(pl.lit(ITEM)).otherwise(predicate)
    )
    return triples.with_columns(term=term, position=position, object=pl.when(~is_class).then(object_)).drop(
        "predicate"
    )


def spoken_of(triple_keys: pl.Series) -> pl.DataFrame:
    """The `subject`, `term`, `position` and `object` that triples' keys name, as if each were a link."""
    parts = triple_parts(triple_keys).with_columns(datatype=pl.lit(None, pl.String))
    return _with_terms(parts).select("subject", "term", "position", "object")


def link_literals(mapped: pl.DataFrame) -> pl.DataFrame:
    """The link properties of a table's rows, one value a row.

    A link is `subject`, `link`, `link_position` and `target`. The other columns are a literal statement's.
    """
    columns = [column for column in mapped.columns if column.startswith(LINK_PROPERTY)]
    links = mapped.filter(IS_LINK) if columns else mapped.clear()
    values = {
        column.removeprefix(LINK_PROPERTY): [pl.col(column).struct[part] for part in ("object", "datatype")]
        for column in columns
    }
    each_column = [
        links.select(
            "subject",
            "graph",
            *value,
            link="term",
            link_position="position",
            target="object",
            term=pl.lit(term),
            position=pl.lit(None, pl.Int64),
            language=pl.lit(None, pl.String),
        )
        for term, value in (values or {"": [pl.col("object"), pl.col("datatype")]}).items()
    ]
    return pl.concat(each_column).drop_nulls("object")


def with_weights_added(literals: pl.DataFrame, link: list[str], is_weight: pl.Expr) -> pl.DataFrame:
    """Give a link that a table lists several times the sum of its weights. `link` are the columns naming it."""
    number = pl.col("object").cast(pl.Float64, strict=False)
    weights = is_weight & number.is_finite().fill_null(False)
    repeated = literals.select(
        weights & pl.struct(*link, weights.alias("weights")).is_duplicated()
    ).to_series()
    if not repeated.any():
        return literals
    sums = literals.filter(repeated).group_by(link, maintain_order=True)
    # Adding in order of size makes the sum independent of the order of the rows.
    summed = sums.agg(
        pl.exclude("object", "datatype").first(),
        total=number.sort().sum(),
        whole=(pl.col("datatype") == f"{XSD}integer").all(),
    )
    whole = pl.col("whole") & (pl.col("total").abs() < 2**53)
    total = pl.col("total")
    summed = summed.with_columns(
        object=pl.when(whole).then(total.cast(pl.Int64, strict=False).cast(str)).otherwise(total.cast(str)),
        datatype=pl.when(whole).then(pl.lit(f"{XSD}integer")).otherwise(pl.lit(f"{XSD}double")),
    )
    return pl.concat([literals.filter(~repeated), summed.select(literals.columns)])
