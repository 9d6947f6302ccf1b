"""The text of `kgx_terms`: what the labels and visible properties of a node or link cannot tell.

Terms are separated by `|`. A class is `ORIGIN NAME`, and a literal is `ORIGIN NAME[:POSITION] TAG VALUE`. The
literals of a property stand in the order of its list, the scalar first.

| Part | Forms |
|---|---|
| TAG | nothing for a plain string, `@language`, the local name of an XSD datatype, or `<datatype` |
| VALUE | `=lexical form`, or `#SLOT:CRC32` for a longer text, found in that slot of the property's list |

>>> terms = decode(pl.Series(["1 Film|1 year gYear =1979|2 title @en =Alien"]))
>>> terms.select("name", "object", "language").rows()
[('Film', None, None), ('year', '1979', None), ('title', 'Alien', 'en')]
"""

import zlib

import polars as pl

from kgx.sources.mapping.columns import joined_by_owner
from kgx.sources.mapping.values import TEXT
from kgx.sources.triples import RDF, XSD

TERMS = "kgx_terms"
SEPARATOR = "|"
# A reference is about this long itself.
_LONGEST_INLINE = 16

COLUMNS = ("owner", "origin", "name", "position", "object", "datatype", "language")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def class_lines(classes: pl.DataFrame) -> pl.DataFrame:
    """The `owner` and `line` of each class."""
    return classes.select("owner", line=pl.concat_str("origin", "name", separator=" "))


def literal_lines(shown: pl.DataFrame) -> pl.DataFrame:
    """The `owner` and `line` of each literal that `visible` has described."""
    lexical, datatype = pl.col("object"), pl.col("datatype")
    by_reference = (pl.col("kind") == TEXT) & (
        (lexical.str.len_bytes() > _LONGEST_INLINE) | lexical.str.contains(r"[|\x00-\x1f]")
    )
    referred = shown.select(by_reference).to_series().arg_true()
    sums = pl.Series(
        list(map(zlib.crc32, shown["object"].gather(referred).cast(pl.Binary).to_list())), dtype=pl.UInt32
    )
    sums = pl.repeat(None, len(shown), dtype=pl.UInt32, eager=True).scatter(referred, sums)
    tags = {each: _tag(each) for each in shown["datatype"].unique()}
    tag = pl.coalesce("@" + pl.col("language"), datatype.replace_strict(tags, return_dtype=pl.String))
    value = pl.coalesce(pl.format("#{}:{}", "slot", pl.lit(sums)), "=" + lexical)
    name = pl.concat_str("name", "position", separator=":", ignore_nulls=True)
    return shown.select("owner", line=pl.concat_str("origin", name, tag, value, separator=" "))


def _tag(datatype: str) -> str:
    local = datatype.removeprefix(XSD)
    if local == datatype or not local.isalnum():
        return f"<{datatype}"
    return "" if local == "string" else local


def encode(lines: pl.DataFrame, count: int) -> pl.Series:
    """The text for each of `count` owners."""
    return joined_by_owner(lines["owner"], lines["line"], count, SEPARATOR).fill_null("")


def decode(texts: pl.Series) -> pl.DataFrame:
    """A row for each term, with its `line`. A literal that is kept by reference has `slot` and `checksum`."""
    lines = (
        texts.str.split(SEPARATOR)
        .to_frame("line")
        .with_row_index("owner")
        .explode("line")
        .filter(pl.col("line") != "")
    )
    fields = pl.col("line").str.splitn(" ", 4).struct.rename_fields(["origin", "name", "tag", "value"])
    tag, value = pl.col("tag"), pl.col("value")
    name = pl.col("name").str.splitn(":", 2)
    reference = pl.when(value.str.starts_with("#")).then(value.str.slice(1)).str.splitn(":", 2)
    is_tagged = tag.str.starts_with("@")
    datatype = (
        pl.when(is_tagged & tag.str.contains("--", literal=True))
        .then(pl.lit(f"{RDF}dirLangString"))
        .when(is_tagged)
        .then(pl.lit(f"{RDF}langString"))
        .when(tag.str.starts_with("<"))
        .then(tag.str.slice(1))
        .when(tag == "")
        .then(pl.lit(f"{XSD}string"))
        .otherwise(XSD + tag)
    )
    return lines.with_columns(fields.struct.unnest()).select(
        "owner",
        "line",
        origin=pl.col("origin").cast(pl.Int64),
        name=name.struct[0],
        position=name.struct[1].cast(pl.Int64),
        object=pl.when(value.str.starts_with("=")).then(value.str.slice(1)),
        datatype=datatype,
        language=pl.when(is_tagged).then(tag.str.slice(1)),
        slot=reference.struct[0].cast(pl.Int64),
        checksum=reference.struct[1].cast(pl.Int64),
    )
