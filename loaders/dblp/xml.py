"""dblp's XML as records."""

import re
from collections.abc import Iterator
from functools import partial
from html.entities import name2codepoint
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import polars as pl

from kgx.core.errors import KgxError
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.streams import MAX_LINE_BYTES, open_bytes, read_with_progress
from kgx.sources.triples import Tally

from .records import FIELD, PEOPLE, RECORDS, STREAMS, Records

_BLOCK_BYTES = 2 << 20
_ROOT = re.compile(rb"<dblp[\s>]")
_KEY = re.compile(r"[A-Za-z0-9_./:+~=-]+")
_COLUMNS = dict.fromkeys(("key", "tag", "value", "detail", "pid"), pl.String)

_FIELDS = {
    "title": "title",
    "year": "yearOfPublication",
    "booktitle": "publishedIn",
    "journal": "publishedIn",
    "number": "publishedInJournalVolumeIssue",
    "series": "publishedInSeries",
    "publisher": "publishedBy",
    "pages": "pagination",
}
_ROLES = {"author": "authoredBy", "editor": "editedBy"}
# The types that the RDF gives to the same records. A record's publtype overrules its tag.
_TYPES = {
    "article": "Article",
    "inproceedings": "Inproceedings",
    "proceedings": "Editorship",
    "book": "Book",
    "phdthesis": "Book",
    "mastersthesis": "Book",
    "incollection": "Incollection",
    "data": "Data",
}
_PUBLTYPES = {"informal": "Informal", "encyclopedia": "Reference", "withdrawn": "Withdrawn"}
_PERSON_PUBLTYPES = {"disambiguation": "AmbiguousCreator", "group": "Group"}


def is_dblp_xml(file: Path) -> bool:
    with open_bytes(file) as stream:
        return bool(_ROOT.search(stream.read(4096)))


def read_xml(file: Path, records: Records, reading: Reading, tally: Tally) -> None:
    """Each record and each of its fields counts as a statement."""
    with Rejects(str(file), reading, tally) as rejects:
        number = 0
        for elements in read_with_progress(file, str(file), partial(_elements, file)):
            rows: list[tuple[str | None, ...]] = []
            for element in elements:
                number += 1
                key = element.get("key", "")
                if not _KEY.fullmatch(key):
                    rejects.add(number, f"record {number} has no valid key", " ".join(element.itertext()))
                    continue
                rows.append((key, "record", element.tag, element.get("publtype"), None))
                rows += [
                    (
                        key,
                        field.tag,
                        "".join(field.itertext()) if len(field) else field.text,
                        field.get("orcid") or field.get("type"),
                        field.get("pid"),
                    )
                    for field in element
                ]
            tally.read += len(rows)
            rejects.give_up_if_hopeless()
            fields = pl.DataFrame(rows, schema=_COLUMNS, orient="row")
            fields = fields.with_columns(pl.col("value").str.strip_chars()).filter(pl.col("value") != "")
            is_person = pl.col("key").str.starts_with("homepages/")
            _add_publications(fields.filter(~is_person), records)
            _add_people(fields.filter(is_person), records)


def _elements(file: Path, stream: IO[bytes]) -> Iterator[list[Element]]:
    """The records, some thousands at a time. No other file is opened: dblp.dtd's entities are HTML's."""
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    parser.entity.update({name: chr(code) for name, code in name2codepoint.items()})
    block, held = stream.read(_BLOCK_BYTES), 0
    if b"<!DOCTYPE" not in block[:4096]:
        # Excerpts lose this line, without which the parser asks for no entity.
        block = _ROOT.sub(rb'<!DOCTYPE dblp SYSTEM "dblp.dtd">\g<0>', block, count=1)
    try:
        while block:
            parser.feed(block)
            held += len(block)
            if held > MAX_LINE_BYTES:
                raise KgxError(
                    f"{file} has a record of over {MAX_LINE_BYTES // 10**6} MB, which is the limit. "
                    "Check that it is dblp's XML."
                )
            for root in document:
                held = 0 if len(root) > 1 else held
                # The last record may still be open.
                yield root[:-1]
                del root[:-1]
            block = stream.read(_BLOCK_BYTES)
        parser.close()
    except (ParseError, ValueError, LookupError) as error:
        raise KgxError(f"{file} is broken or cut off: {error}. Download or copy it again.") from None
    yield document[0][:]


def _key(texts: pl.Expr) -> pl.Expr:
    """Null for what cannot be part of an IRI."""
    return texts.str.extract(f"^({_KEY.pattern})$")


def _facts(rows: pl.DataFrame, field: str | pl.Expr, value: pl.Expr = pl.col("value")) -> pl.DataFrame:
    name = pl.lit(field) if isinstance(field, str) else field
    return rows.select("subject", field=name.cast(FIELD), value=value).drop_nulls()


def _add_publications(fields: pl.DataFrame, records: Records) -> None:
    tag, value = pl.col("tag"), pl.col("value")
    fields = fields.with_columns(subject=RECORDS + pl.col("key"))
    heads, pages = fields.filter(tag == "record"), fields.filter(tag == "ee")
    publtype = pl.col("detail").str.extract(f"({'|'.join(_PUBLTYPES)})").replace(_PUBLTYPES)
    volumes = fields.filter(tag == "volume").join(fields.filter(tag == "journal"), on="key", how="semi")
    facts = [
        _facts(heads, "type", publtype.fill_null(value.replace_strict(_TYPES, default="Informal"))),
        _facts(fields, tag.replace_strict(_FIELDS, default=None)),
        _facts(volumes, "publishedInJournalVolume"),
        _facts(pages.unique("key", keep="first"), "primaryDocumentPage"),
        _facts(pages.filter(value.str.contains("^https?://(dx[.])?doi[.]org/")), "doi"),
        _facts(fields.filter(tag == "crossref"), "publishedAsPartOf", RECORDS + value),
        _facts(
            fields.filter(tag == "stream"),
            "publishedInStream",
            STREAMS + _key(value).str.strip_prefix("streams/"),
        ),
    ]
    records.add_facts(pl.concat(facts))
    records.signatures.add(
        fields.filter(tag.is_in(list(_ROLES))).select(
            "subject",
            role=tag.replace(_ROLES),
            person=PEOPLE + _key(pl.col("pid")),
            name=value,
            position=pl.int_range(1, pl.len() + 1).over("key", "tag"),
            orcid="detail",
        )
    )


def _add_people(fields: pl.DataFrame, records: Records) -> None:
    tag, detail = pl.col("tag"), pl.col("detail")
    fields = fields.with_columns(subject=PEOPLE + pl.col("key").str.strip_prefix("homepages/"))
    names = fields.filter(tag == "author")
    # A record without a name only points to another.
    heads = fields.filter(tag == "record").join(names, on="key", how="semi")
    affiliations = fields.filter(tag == "note", detail == "affiliation")
    facts = [
        _facts(heads, "type", detail.replace_strict(_PERSON_PUBLTYPES, default="Person")),
        _facts(names.unique("key", keep="first"), "primaryCreatorName"),
        _facts(affiliations.unique("key", keep="first"), "primaryAffiliation"),
        _facts(
            fields.filter(tag == "url", pl.col("value").str.contains("://orcid.org/", literal=True)), "orcid"
        ),
    ]
    records.add_facts(pl.concat(facts))
    records.aliases.add(names.select(name="value", person="subject"))
