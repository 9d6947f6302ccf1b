"""The keys of nodes: IRIs, blank nodes scoped to their source, and triples that are spoken about."""

import hashlib

import polars as pl

BLANK = "_:"
TRIPLE_START, TRIPLE_END = "<<( ", " )>>"
# Neo4j's index holds 8,164 bytes.
LONGEST_URI = 8000

RESOURCE, BLANK_NODE, REIFIER, TRIPLE = "Resource", "BlankNode", "KgxReifier", "KgxTriple"
STRUCTURAL_LABELS = (RESOURCE, BLANK_NODE, REIFIER, TRIPLE)

_TRIPLE_PARTS = r"(?s)^<<\( (?<subject><[^>]*>|\S+) <(?<predicate>[^>]*)> (?<object>.*) \)>>$"


def blank_prefix(source_name: str) -> str:
    """What the keys of a source's blank nodes start with."""
    return f"{BLANK}b{_sha256(source_name)[:12]}_"


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def scoped(resource: pl.Expr, prefix: str) -> pl.Expr:
    """A resource as a key, which differs only for a blank node."""
    return pl.when(resource.str.starts_with(BLANK)).then(prefix + resource.str.slice(2)).otherwise(resource)


def triple_key(triple_term: pl.Expr, prefix: str) -> pl.Expr:
    """The key of a triple term: its N-Triples text, with its blank nodes scoped."""
    # Only the last part can be a literal, so no blank node follows the first quote.
    halves = (TRIPLE_START + triple_term + TRIPLE_END).str.splitn('"', 2)
    resources = halves.struct[0].str.replace_all(f" {BLANK}", f" {prefix}", literal=True)
    return pl.concat_str(resources, halves.struct[1], separator='"', ignore_nulls=True)


def written_resource(resource: pl.Expr) -> pl.Expr:
    """An IRI, a blank node or a triple's key, as N-Triples writes it."""
    bare = resource.str.starts_with(BLANK) | resource.str.starts_with(TRIPLE_START)
    return pl.when(bare).then(resource).otherwise("<" + resource + ">")


def triple_parts(keys: pl.Series) -> pl.DataFrame:
    """The `subject`, `predicate` and `object` of triples' keys. A literal stays in N-Triples syntax.

    >>> triple_parts(pl.Series(['<<( <a:s> <a:p> "x y"@en )>>', "<<( _:b <a:p> <a:o> )>>"])).rows()
    [('a:s', 'a:p', '"x y"@en'), ('_:b', 'a:p', 'a:o')]
    """
    parts = keys.str.extract_groups(_TRIPLE_PARTS).struct.unnest()
    return parts.with_columns(pl.col("subject", "object").str.replace(r"^<([^<>]*)>$", "$1"))


def uris(keys: pl.Series) -> pl.Series:
    """The `uri` of each key, which is a hash of one that is too long to index."""
    long = (keys.str.len_bytes() > LONGEST_URI).arg_true()
    if long.is_empty():
        return keys
    return keys.clone().scatter(long, [f"urn:kgx:sha256:{_sha256(key)}" for key in keys.gather(long)])


def structural_label(key: pl.Expr, is_reifier: pl.Expr) -> pl.Expr:
    """The labels besides Resource that say how a node is stored, joined by colons, or null.

    A blank reifier only carries annotations. Its label keeps it out of analyses, like kgx's other records.
    """
    blank = key.str.starts_with(BLANK)
    return (
        pl.when(blank & is_reifier)
        .then(pl.lit(f"{BLANK_NODE}:{REIFIER}"))
        .when(blank)
        .then(pl.lit(BLANK_NODE))
        .when(key.str.starts_with(TRIPLE_START))
        .then(pl.lit(TRIPLE))
    )
