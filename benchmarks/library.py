"""The named queries on a million relationships."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import slow_benchmark, timed
from benchmarks.library_graph import PARAMETERS, fill
from benchmarks.servers import fresh_database
from benchmarks.tables import Cells
from kgx.database.library import named_queries


@slow_benchmark
def library(*names: str) -> Iterator[Cells]:
    with fresh_database() as db:
        fill(db, 1)
        for name in names or named_queries():
            ask = partial(
                db.query, name, parameters=PARAMETERS.get(name), allow_writes=name == "curation-decide"
            )
            seconds, answer = timed(ask, warm=True)
            if answer.table.is_empty():
                raise RuntimeError(f"{name} found nothing, so its time would mean nothing")
            yield {"Query": f"`{name}`", "Time": f"{seconds:.2f} s", "Rows": str(len(answer.table))}
