"""One job of `kgx worker`. It reads its order on standard input, and reports in lines of JSON."""

import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError, unknown
from kgx.core.options import group_options, options_of
from kgx.core.registry import ALGORITHMS, MODELS
from kgx.core.results import Summary
from kgx.core.selection import Selection
from kgx.database.address import Address
from kgx.database.connection import DatabaseError, OutOfMemoryError
from kgx.report.files import as_json
from kgx.workflows.compute import Writing
from kgx.workflows.database import Database

# What the worker sets, and what is left to the job's author.
_NOT_OPTIONS = {
    "run",
    "status",
    "progress",
    "step",
    "error",
    "result",
    "attempts",
    "started",
    "ended",
    "id",
    "note",
}
# A query can fetch a URL or call a procedure, with the worker's rights.
_CODE = {"cypher", "parameters", "seeds_cypher"}
_RESULT_ROWS = 20


def job_options(job: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The name of what to run and its options, under their Python names. None may name a file, URL or code."""
    name = job.get("run")
    if not isinstance(name, str):
        raise UsageError(
            "A job needs `run`, the name of an algorithm or model, as in {run: 'pagerank', write: 'rank'}."
        )
    if name not in ALGORITHMS and name not in MODELS:
        raise UsageError(unknown("algorithm or model", name, [*ALGORITHMS, *MODELS]))
    own = options_of((ALGORITHMS if name in ALGORITHMS else MODELS)[name]).values()
    known = [
        *(each for each in own if each.place == "option"),
        *group_options(Selection(), ""),
        *group_options(Writing(), ""),
    ]
    spellings = {str(each.flag.spelling)[2:].replace("-", "_"): each for each in known if each.flag.spelling}
    spellings |= {each.name: each for each in known if each.flag.spelling}
    options = {}
    for spelling, value in job.items():
        if spelling in _NOT_OPTIONS or spelling.startswith("kgx_"):
            continue
        option = spellings.get(spelling)
        if spelling in {*_CODE, "save", "out", "from"} or (
            option and (option.name in _CODE or Path in option.types)
        ):
            raise UsageError(f"A job cannot use {spelling!r}, which could name a file, URL or code.")
        if option is None:
            raise UsageError(unknown("option", spelling, spellings))
        options[option.name] = value
    return name, options


def _outcome(order: Mapping[str, Any]) -> dict[str, Any]:
    try:
        name, options = job_options(order["job"])
        with Database(Address(**order["address"])) as db:
            result = (db.run if name in ALGORITHMS else db.train)(name, **options)
    except KgxError as error:
        return {"status": "interrupted" if _is_outage(error) else "failed", "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"status": "failed", "error": f"{type(error).__name__}; see the worker's log."}
    # A result that was not written has nowhere else to be read.
    unwritten = isinstance(result, Summary) or "write" not in options
    rows = {"rows": result.head(_RESULT_ROWS).to_dicts()} if unwritten else {}
    return {"status": "done", "progress": 1.0, "result": as_json(result.summary | rows)}


def _is_outage(error: KgxError) -> bool:
    """Whether Neo4j went away, which is no fault of the job's."""
    if not isinstance(error, DatabaseError) or isinstance(error, OutOfMemoryError):
        return False
    return not error.code or error.code.endswith("DatabaseUnavailable")


def _report(values: Mapping[str, Any]) -> None:
    os.write(sys.stdout.fileno(), f"{json.dumps(values)}\n".encode())


def _report_progress(finished: threading.Event) -> None:
    while not finished.wait(1):
        step, share = progress.current_step()
        _report({"step": step, "progress": share})


def _end_with_the_worker() -> None:
    while os.read(sys.stdin.fileno(), 1):
        time.sleep(1)
    os._exit(1)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    finished = threading.Event()
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    reporter = threading.Thread(target=_report_progress, args=(finished,), daemon=True)
    reporter.start()
    outcome = _outcome(order)
    finished.set()
    reporter.join()
    print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main()
