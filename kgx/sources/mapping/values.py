"""Which native kind of value a literal becomes, and its text in that kind."""

import polars as pl

from kgx.sources.triples import XSD

# These are also the bulk importer's names for the kinds.
KINDS = pl.Enum(
    [
        "long",
        "double",
        "boolean",
        "date",
        "datetime",
        "localdatetime",
        "time",
        "localtime",
        "duration",
        "string",
    ]
)
TEXT = "string"

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_INTEGER_RANGES = {
    "integer": (_LOWEST, _HIGHEST),
    "gYear": (_LOWEST, _HIGHEST),
    "long": (_LOWEST, _HIGHEST),
    "int": (-(2**31), 2**31 - 1),
    "short": (-(2**15), 2**15 - 1),
    "byte": (-128, 127),
    "nonNegativeInteger": (0, _HIGHEST),
    "positiveInteger": (1, _HIGHEST),
    "nonPositiveInteger": (_LOWEST, 0),
    "negativeInteger": (_LOWEST, -1),
    "unsignedLong": (0, _HIGHEST),
    "unsignedInt": (0, 2**32 - 1),
    "unsignedShort": (0, 2**16 - 1),
    "unsignedByte": (0, 255),
}

_DECIMAL = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)"
_DOUBLE = rf"{_DECIMAL}([eE][+-]?[0-9]+)?|[+-]?INF|NaN"
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?"
_ZONE = "(Z|[+-]((0[0-9]|1[0-3]):[0-5][0-9]|14:00))"
_COUNT = "[0-9]{1,8}"
_DURATION = (
    rf"-?P({_COUNT}Y)?({_COUNT}M)?({_COUNT}D)?(T({_COUNT}H)?({_COUNT}M)?({_COUNT}(\.[0-9]{{1,9}})?S)?)?"
)

_lexical = pl.col("object")


def _matches(pattern: str) -> pl.Expr:
    return _lexical.str.contains(f"^(?:{pattern})$")


def _as(kind: str, fits: pl.Expr, text: pl.Expr = _lexical) -> tuple[pl.Expr, pl.Expr]:
    return pl.when(fits).then(pl.lit(kind, KINDS)), text


def _integer(datatype: str) -> tuple[pl.Expr, pl.Expr]:
    number = _lexical.str.strip_prefix("+").cast(pl.Int64, strict=False)
    written = _matches("-?([1-9][0-9]{3,}|0[0-9]{3})" if datatype == "gYear" else "[+-]?[0-9]+")
    return _as("long", written & number.is_between(*_INTEGER_RANGES[datatype]), number.cast(pl.String))


def _float(pattern: str) -> tuple[pl.Expr, pl.Expr]:
    number = _lexical.cast(pl.Float64, strict=False)
    overflows = number.is_infinite() & ~_lexical.str.ends_with("INF")
    underflows = (number == 0) & _lexical.str.contains("^[^eE]*[1-9]")
    text = number.cast(pl.String).str.replace("inf", "Infinity", literal=True)
    return _as("double", _matches(pattern) & ~overflows & ~underflows, text)


def _zoned_or_local(kind: str, pattern: str, fits: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    zoned, local = _matches(pattern + _ZONE) & fits, _matches(pattern) & fits
    kinds = pl.when(zoned).then(pl.lit(kind, KINDS)).when(local).then(pl.lit(f"local{kind}", KINDS))
    return kinds, _lexical.str.replace("[+-]00:00$", "Z")


def _rule(datatype: str) -> tuple[pl.Expr, pl.Expr] | None:
    """Expressions for the kind, which is null where the value does not fit, and for the text."""
    day = _lexical.str.head(10)
    is_day = day.str.to_date("%Y-%m-%d", strict=False).is_not_null() & (day >= "0001")
    match datatype:
        case _ if datatype in _INTEGER_RANGES:
            return _integer(datatype)
        case "decimal":
            return _float(_DECIMAL)
        case "double" | "float":
            return _float(_DOUBLE)
        case "boolean":
            return _as("boolean", _matches("true|false|1|0"), _lexical.is_in(["true", "1"]).cast(pl.String))
        case "date":
            return _as("date", _matches(_DATE) & is_day)
        case "dateTime" | "dateTimeStamp":
            # In UTC these may fall outside the years that the driver can read.
            at_the_edge = _matches(r"(0001-01-01.*\+|9999-12-31T.*-)[0-9:]{5}")
            return _zoned_or_local("datetime", f"{_DATE}T{_TIME}", is_day & ~at_the_edge)
        case "time":
            return _zoned_or_local("time", _TIME, pl.lit(True))
        case "duration" | "dayTimeDuration" | "yearMonthDuration":
            return _as("duration", _matches(_DURATION) & ~_matches(".*[PT]"))
    return None


def typed(literals: pl.DataFrame) -> pl.DataFrame:
    """Add `kind`, and `text`, which is the same for equal numbers or booleans, to literal statements.

    >>> rows = {"object": ["+07", "7.5", "1"], "datatype": [XSD + "int", XSD + "int", XSD + "boolean"]}
    >>> typed(pl.DataFrame(rows)).select("kind", "text").rows()
    [('long', '7'), ('string', '7.5'), ('boolean', 'true')]
    """
    plain = literals.with_columns(kind=pl.lit(TEXT, KINDS), text=_lexical)
    rules = {
        datatype: rule
        for datatype in literals["datatype"].drop_nulls().unique()
        if datatype.startswith(XSD) and (rule := _rule(datatype.removeprefix(XSD)))
    }
    if not rules:
        return plain
    numbered = literals.select("object", "datatype").with_row_index("row")
    parts = numbered.filter(pl.col("datatype").is_in(list(rules))).partition_by("datatype", as_dict=True)
    native = pl.concat(
        part.select("row", kind=rules[datatype][0], text=rules[datatype][1])
        for (datatype,), part in parts.items()
    ).drop_nulls("kind")
    found = numbered.select("row").join(native, on="row", how="left", maintain_order="left")
    return literals.with_columns(
        kind=found["kind"].fill_null(TEXT), text=found["text"].fill_null(plain["text"])
    )


def native_column(kinds: pl.Series, texts: pl.Series) -> pl.Series:
    """Values as one column: of their kind if they share one that Polars has, else as floats or text."""
    match sorted(kinds.drop_nulls().unique().cast(pl.String)):
        case ["long"]:
            return texts.cast(pl.Int64)
        case ["double"] | ["double", "long"]:
            return texts.cast(pl.Float64)
        case ["boolean"]:
            return texts == "true"
        case ["date"]:
            return texts.str.to_date("%Y-%m-%d")
        case ["datetime"]:
            return instants(texts)
        case ["localdatetime"]:
            return texts.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us")
        case ["localtime"]:
            return texts.str.to_time("%H:%M:%S%.f")
    return texts


def instants(texts: pl.Series) -> pl.Series:
    """Texts of the kind datetime as times in UTC. Others become null."""
    offsets = texts.str.replace("Z$", "+00:00")
    return offsets.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us", time_zone="UTC", strict=False)
