"""Which format a file has: by the user's word, by its name, or by how it begins."""

import re
from pathlib import Path
from typing import Literal

from kgx.core.errors import UsageError, unknown
from kgx.sources.streams import COMPRESSION_SUFFIXES, open_bytes, utf8_blocks

# A table's separator is found from its text, so all such tables are one format.
Format = Literal["nt", "nq", "ttl", "trig", "rdf", "jsonld", "table", "parquet"]

_SPELLINGS: dict[Format, str] = {
    "nt": "nt ntriples nts",
    "nq": "nq nquads nqs",
    "ttl": "ttl turtle n3 ttls",
    "trig": "trig trigs",
    "rdf": "rdf rdfxml xml owl rdfs",
    "jsonld": "jsonld json",
    "table": "csv tsv txt tab edges edgelist",
    "parquet": "parquet",
}
_FORMATS = {spelling: format for format, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Files with these endings are met in several formats.
_VAGUE = ("owl", "rdf", "rdfs", "txt")
_NOTES = ("readme", "license", "licence", "notice", "copying", "changelog", "citation")

_COMMENTS = rb"(?:\s|#[^\n]*+)*+"
_TERM = rb'(?:<[^<>\s]*>|_:\S+|"(?:[^"\\\n]|\\.)*"\S*)[ \t]*'
_BEGINNINGS: dict[Format, bytes] = {
    "parquet": rb"PAR1",
    "rdf": rb"\s*<(?:\?xml|!--|!DOCTYPE|[\w:.-]+\s[^>]*xmlns)",
    "jsonld": rb'\s*(?:\[\s*)?\{\s*["}]',
    "nq": _COMMENTS + rb"(?>%s){4}\." % _TERM,
    # TriG includes Turtle, which includes N-Triples.
    "trig": _COMMENTS
    + rb"(?:@prefix|@base|(?i:prefix\s+\S*:|base)\s*<|<<|(?:%s){2}[^\n]*[.;,]\s*?$)" % _TERM,
}


def split_name(path: Path) -> tuple[str, str]:
    """A file's name and ending, in lower case and without the ending of its compression.

    >>> split_name(Path("data/Train.TSV.gz"))
    ('train', 'tsv')
    """
    name = Path(path.name.lower())
    if name.suffix in COMPRESSION_SUFFIXES:
        name = Path(name.stem)
    return name.stem, name.suffix[1:]


def has_known_ending(path: Path) -> bool:
    return split_name(path)[1] in _FORMATS


def is_note(path: Path) -> bool:
    """Whether a file is one of the texts that come with a data set.

    >>> [is_note(Path(name)) for name in ("README.txt", "LICENSE", "citation.csv", "license.ttl")]
    [True, True, False, False]
    """
    stem, ending = split_name(path)
    return stem in _NOTES and (ending == "txt" or ending not in _FORMATS)


def named_format(name: str) -> Format:
    """The format that a user means.

    >>> named_format("N-Triples"), named_format("RDF/XML")
    ('nt', 'rdf')
    """
    spelling = re.sub(r"[-/._ ]", "", name.lower())
    if spelling not in _FORMATS:
        raise UsageError(unknown("format", name, _FORMATS))
    return _FORMATS[spelling]


def format_of(path: Path, chosen: str | None = None) -> Format:
    if chosen:
        return named_format(chosen)
    ending = split_name(path)[1]
    if ending in _FORMATS and ending not in _VAGUE:
        return _FORMATS[ending]
    with open_bytes(path) as stream:
        start = next(utf8_blocks(stream, str(path)))[: 1 << 16]
    for format, beginning in _BEGINNINGS.items():
        if re.match(beginning, start, re.MULTILINE):
            return format
    return _FORMATS.get(ending, "table")
