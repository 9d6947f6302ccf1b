"""Input past each stated limit is refused, by a process whose memory is capped far below what it would take."""

import gzip
import json
import os
import subprocess
import sys

import pytest

from kgx.sources.triples import RDF
from tests.sources.servers import Files

CAP_BYTES = 1_200_000_000
READER = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_BYTES}, {CAP_BYTES}))
from kgx.core.errors import KgxError
from kgx.sources.open import open_sources
from kgx.sources.triples import Tally
for item in sys.argv[1:]:
    try:
        (source,) = open_sources("dblp", dump=item) if "dblp" in item else open_sources(item)
        print(json.dumps(sum(map(len, source.batches(Tally())))), flush=True)
    except KgxError as error:
        print(json.dumps(str(error)), flush=True)
"""
XML = f'<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="urn:"><rdf:Description>'
LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
# A file's start, what it then repeats, for how many megabytes, and what the refusal says.
CASES = {
    "line.nt": ('<urn:s> <urn:p> "', "x", 2000, "line of over 16 MB"),
    "line.csv": ("a,b\n", "x", 2000, "line of over 16 MB"),
    "statement.ttl": ("<urn:s> <urn:p> ", f"'{'x' * 5000}',\n", 2000, "limit of 32 MB"),
    "invalid.ttl": ("<urn:s> <urn:p> " + "[" * 600_000 + " .\n", "", 0, "500,000 terms"),
    "nested.nt": ("<urn:s> <urn:p> ", "<<( <urn:s> <urn:p> ", 1, "100 deep"),
    "nested.jsonld": ("", "[", 1, "100 deep"),
    "large.jsonld": ("[", "1, ", 2000, "256 MB"),
    "nested.rdf": (XML, '<e:p rdf:parseType="Resource">', 2000, "1,000 deep"),
    "value.rdf": (XML + "<e:p>", "x", 2000, "limit of 16 MB"),
    "entity.rdf": (f"<!DOCTYPE r [{LAUGHS}]>{XML}<e:p>&e10;", "", 0, "10,000 characters"),
    "dblp-entity.xml": (f"<!DOCTYPE dblp [{LAUGHS}]><dblp><a>&e10;", "", 0, "amplification"),
    "dblp-record.xml": ("<dblp><article>", "x", 2000, "record of over 16 MB"),
    "wide.csv": ("", "a,", 2, "20,000 columns"),
    "packed.parquet": ("PAR1", "x", 2000, "limit for packed Parquet"),
}


def packed(start, repeated, megabytes):
    """Many gzip streams in a row cost no time to make. The fastest level packs under 1,000 to 1."""
    block = gzip.compress((repeated * (10**6 // max(1, len(repeated)))).encode(), 1)
    return gzip.compress(start.encode()) + block * megabytes


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_input_past_each_limit_is_refused_within_a_memory_cap(tmp_path):
    expected = {}
    for name, (*content, message) in CASES.items():
        (tmp_path / f"{name}.gz").write_bytes(packed(*content))
        expected[f"{name}.gz"] = message
    (tmp_path / "bomb.nt.gz").write_bytes(gzip.compress(b"#" * 10**7 + b"\n") * 200)
    expected["bomb.nt.gz"] = "1,000 times its size"
    with Files({"/sparql": b" " * 257_000_000}, etags=False).running() as site:
        expected[f"{site.url}/sparql"] = "answer of over 256 MB"
        result = subprocess.run(
            [sys.executable, "-c", READER, *expected],
            cwd=tmp_path,
            env=os.environ | {"KGX_THREADS": "1", "POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout + result.stderr
    for (name, message), line in zip(expected.items(), result.stdout.splitlines(), strict=True):
        assert message in str(json.loads(line)), name
