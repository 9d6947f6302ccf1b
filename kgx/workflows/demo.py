"""The demo: enrich on a sample of films, in a server of its own."""

from pathlib import Path

from kgx.core.results import Summary
from kgx.database.rdf.load import load
from kgx.workflows.database import connect
from kgx.workflows.enrich import enrich

SAMPLE = Path(__file__).with_name("films.ttl")


def demo() -> Summary:
    """Enrich a sample of well-known films, in a server that is the demo's own.

    The sample is model-compiled and may hold mistakes. `--demo` selects this server on any other command, and
    `kgx db stop --demo` stops it.
    """
    with connect(demo=True) as db:
        # Under a fixed name, so that another installation of kgx replaces the sample and does not add to it.
        load(db, SAMPLE, name="kgx sample", max_removed=1.0)
        return enrich(db)
