"""Values as the driver sends and returns them, from and to the text of their kind."""

import base64
import datetime
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl
from neo4j import spatial, time

from kgx.sources.mapping.values import TEXT
from kgx.sources.triples import XSD

_WKT = "http://www.opengis.net/ont/geosparql#wktLiteral"
_BILLION = 10**9
_DURATION = re.compile(r"(-?)P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")


def _nanoseconds(text: str) -> int | None:
    """The fraction of a second, if it is too fine for Python's own types."""
    fraction = re.search(r"\.(\d{7,})", text)
    return int(fraction[1].ljust(9, "0")) if fraction else None


def _datetime(text: str) -> Any:
    # Python's fixed offsets arrive as offsets. UTC from pytz would arrive as a named zone.
    moment = datetime.datetime.fromisoformat(text)
    if "." not in text or (nanoseconds := _nanoseconds(text)) is None:
        return moment
    return time.DateTime(*moment.timetuple()[:6], nanoseconds, moment.tzinfo)


def _time(text: str) -> Any:
    return time.Time.from_iso_format(text.replace("Z", "+00:00"))


def _duration(text: str) -> Any:
    match = _DURATION.fullmatch(text)
    assert match
    sign = -1 if match[1] else 1
    years, months, days, hours, minutes, seconds = (Decimal(part or 0) for part in match.groups()[1:])
    nanoseconds = int((hours * 3600 + minutes * 60 + seconds) * _BILLION)
    return time.Duration(
        months=sign * int(years * 12 + months), days=sign * int(days), nanoseconds=sign * nanoseconds
    )


_PARSERS: dict[str, Callable[[str], Any]] = {
    "long": int,
    "double": float,
    "boolean": "true".__eq__,
    "date": datetime.date.fromisoformat,
    "datetime": _datetime,
    "localdatetime": _datetime,
    "time": _time,
    "localtime": _time,
    "duration": _duration,
}


def natives(kinds: pl.Series, texts: pl.Series) -> list[Any]:
    """The value of each text in its kind."""
    values = texts.to_list()
    for kind in kinds.unique():
        if kind != TEXT:
            parse = _PARSERS[kind]
            for row in (kinds == kind).arg_true().to_list():
                values[row] = parse(values[row])
    return values


def same(first: Any, second: Any) -> bool:
    """Whether two values are one: 1, 1.0 and true are not, nor are two offsets of an instant; NaN is itself."""
    if type(first) is type(second) and isinstance(first, str | int):
        return bool(first == second)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same, first, second))
    if first is None or second is None or isinstance(first, list) or isinstance(second, list):
        return first is second
    return literal(first) == literal(second)


def literal(value: Any) -> tuple[str, str]:
    """The lexical form and datatype of any value that Neo4j can hold.

    >>> [literal(value)[0] for value in (True, 1e21, float("-inf"), time.Duration(months=-14))]
    ['true', '1e+21', '-INF', '-P14M0DT0S']
    """
    match value:
        case str():
            return value, f"{XSD}string"
        case bool():
            return str(value).lower(), f"{XSD}boolean"
        case int():
            return str(value), f"{XSD}integer"
        case float():
            return "NaN" if math.isnan(value) else repr(value).replace("inf", "INF"), f"{XSD}double"
        case bytes() | bytearray():
            return base64.b64encode(value).decode(), f"{XSD}base64Binary"
        case datetime.datetime() | time.DateTime():
            return _moment_text(value), f"{XSD}dateTime"
        case datetime.time() | time.Time():
            return _moment_text(value), f"{XSD}time"
        case datetime.date() | time.Date():
            return value.isoformat(), f"{XSD}date"
        case time.Duration():
            return _duration_literal(value)
        case spatial.Point():
            system = (
                ""
                if isinstance(value, spatial.WGS84Point)
                else f"<http://www.opengis.net/def/crs/SR-ORG/0/{value.srid}> "
            )
            return f"{system}POINT{' Z ' * (len(value) == 3)}({' '.join(map(repr, value))})", _WKT
    return str(value), f"{XSD}string"


def _moment_text(value: Any) -> str:
    text = re.sub(
        r"\.(\d*?)0*(?!\d)", lambda fraction: f".{fraction[1]}" if fraction[1] else "", value.isoformat()
    )
    return text.replace("+00:00", "Z")


def _duration_literal(value: time.Duration) -> tuple[str, str]:
    parts = [
        Decimal(value.months),
        Decimal(value.days),
        Decimal(value.seconds * _BILLION + value.nanoseconds) / _BILLION,
    ]
    if min(parts) < 0 < max(parts):
        # XSD has one sign for the whole duration.
        return value.iso_format(), f"{XSD}string"
    months, days, seconds = map(abs, parts)
    return f"{'-' * (min(parts) < 0)}P{months}M{days}DT{seconds:f}S", f"{XSD}duration"
