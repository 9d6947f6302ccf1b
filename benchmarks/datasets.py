"""In how much memory the loaders read invented dumps of two sizes. No database is involved."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from isal import igzip

from benchmarks.harness import goal, run_measured, slow_benchmark
from kgx.sources.loaders import loader
from kgx.sources.triples import RDF, RDFS, XSD, Tally

STEP = 10_000
DBLP, PAPER = "https://dblp.org/rdf/schema#", "<https://dblp.org/rec/conf/v{venue}/P{id}>"
DBR, DBO = "http://dbpedia.org/resource/", "http://dbpedia.org/ontology/"


def _signature(n: int) -> str:
    node, person = f"_:s{{id}}x{n}", f"<https://dblp.org/pid/{{person{n}}}>"
    return f"""{PAPER} <{DBLP}authoredBy> {person} .
{PAPER} <{DBLP}createdBy> {person} .
{PAPER} <{DBLP}hasSignature> {node} .
{node} <{RDF}type> <{DBLP}AuthorSignature> .
{node} <{DBLP}signatureCreator> {person} .
{node} <{DBLP}signatureDblpName> "Person {{person{n}}}" .
{node} <{DBLP}signatureOrdinal> "{n}"^^<{XSD}integer> .
{node} <{DBLP}signaturePublication> {PAPER} .
{PAPER} <http://purl.org/spar/datacite/hasIdentifier> _:i{{id}}x{n} .
_:i{{id}}x{n} <{RDF}type> <http://purl.org/spar/datacite/ResourceIdentifier> .
_:i{{id}}x{n} <http://purl.org/spar/literal/hasLiteralValue> "{{text{n}}}" .
"""


# The lines of one record in each file of a dump, after its header.
DBLP_RDF = f"""{PAPER} <{RDF}type> <{DBLP}Inproceedings> .
{PAPER} <{RDF}type> <{DBLP}Publication> .
{PAPER} <{RDFS}label> "Person et al.: On {{text1}} and {{text2}}." .
{PAPER} <{DBLP}title> "On {{text1}} and {{text2}}." .
{PAPER} <{DBLP}yearOfPublication> "{{year}}"^^<{XSD}gYear> .
{PAPER} <{DBLP}publishedIn> "V{{venue}}" .
""" + "".join(map(_signature, (1, 2, 3, 4)))
DBPEDIA = f"""<{DBR}Thing_{{id}}> <{RDF}type> <{DBO}Class{{venue}}> .
<{DBR}Thing_{{id}}> <{RDFS}label> "Thing {{text1}}"@en .
""" + "".join(f"<{DBR}Thing_{{id}}> <{DBO}link{n}> <{DBR}Thing_{{person{n}}}> .\n" for n in (1, 2, 3))
IMDB = {
    "title.basics.tsv.gz": (
        "tconst\ttitleType\tprimaryTitle\toriginalTitle\tisAdult\tstartYear\tendYear\truntimeMinutes\tgenres\n",
        "tt{id}\tmovie\tTitle {text1}\tTitle {text1}\t0\t{year}\t\\N\t90\tDrama,Comedy\n",
    ),
    "title.principals.tsv.gz": (
        "tconst\tordering\tnconst\tcategory\tjob\tcharacters\n",
        "".join(
            f'tt{{id}}\t{n}\tnm{{person{n}}}\tactor\t\\N\t["Role {{text{n}}}"]\n'
            f"tt{{id}}\t{n + 4}\tnm{{person{n}}}\twriter\t\\N\t\\N\n"
            for n in (1, 2, 3, 4)
        ),
    ),
    "name.basics.tsv.gz": (
        "nconst\tprimaryName\tbirthYear\tdeathYear\tprimaryProfession\n",
        "nm{id}\tPerson {text2}\t{year}\t\\N\tactor\n",
    ),
}
# Each dump's files, and how many lines a record has in them.
DUMPS = {
    "dblp": ({"dblp.nt.gz": ("", DBLP_RDF)}, 50),
    "imdb": (IMDB, 10),
    "dbpedia": ({"a.nt.gz": ("", DBPEDIA)}, 5),
}


def _write(path: Path, header: str, record: str, count: int) -> None:
    random = np.random.default_rng(0)
    with igzip.open(path, "wb") as file:
        file.write(header.encode())
        for start in range(0, count, STEP):
            ranges = {"venue": (0, 100), "year": (1950, 2026)}
            for n in (1, 2, 3, 4):
                ranges |= {f"person{n}": (0, count), f"text{n}": (0, 10**12)}
            values = {name: random.integers(*limits, STEP) for name, limits in ranges.items()}
            rows = pl.DataFrame(values | {"id": np.arange(start, start + STEP)})
            file.write(rows.select(pl.format(record).str.join()).item().encode())


@slow_benchmark
def streaming() -> Iterator[dict[str, str]]:
    for name, (files, lines_per_record) in DUMPS.items():
        for lines in (1_000_000, 10_000_000):
            with tempfile.TemporaryDirectory() as folder:
                for file, (header, record) in files.items():
                    _write(Path(folder, file), header, record, lines // lines_per_record)
                _, peak, triples = run_measured("-m", "benchmarks.datasets", name, folder)
            yield {
                "Dump": f"{name}, {lines:,} lines",
                "Triples": f"{int(triples):,}",
                "Peak memory": f"{peak:.2f} GB",
                "Target": goal("under 2 GB", peak < 2),
            }


if __name__ == "__main__":
    print(sum(map(len, loader(sys.argv[1])(dump=sys.argv[2], everything=True).batches(Tally()))))
