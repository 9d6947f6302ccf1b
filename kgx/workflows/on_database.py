"""Project, compute and write back in one call: `db.run()` and `db.train()`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import bind_options, options_of, with_options
from kgx.core.registry import ALGORITHMS, MODELS
from kgx.core.selection import Selection
from kgx.database.connection import Connection
from kgx.database.projection.project import project
from kgx.database.query import first_column_keys
from kgx.database.results.plan import check_name
from kgx.database.results.records import read_runs
from kgx.database.results.write import write
from kgx.workflows.compute import Writing, call_and_save


@with_options
def run(
    db: Connection,
    algorithm: str,
    graph: Graph | None = None,
    *,
    seeds_cypher: str | None = None,
    selection: Selection = Selection(),
    writing: Writing = Writing(),
    **options: Any,
) -> Any:
    """Run an algorithm on a selection of the database, or on `graph`, and write the result back if asked.

    Args:
        seeds_cypher: A query whose first column holds the seeds, as nodes or keys.
    """
    if seeds_cypher:
        options["seeds"] = first_column_keys(db, seeds_cypher, selection)
        if not options["seeds"]:
            raise KgxError("The query for the seeds returned none.")
    return _compute(db, ALGORITHMS[algorithm], graph, selection, writing, None, options)


@with_options
def train(
    db: Connection,
    model: str,
    graph: Graph | None = None,
    *,
    save: Path | None = None,
    selection: Selection = Selection(),
    writing: Writing = Writing(),
    **options: Any,
) -> Any:
    """Train a model on a selection of the database, or on `graph`, and write its output back if asked."""
    return _compute(db, MODELS[model], graph, selection, writing, save, options)


def _compute(
    db: Connection,
    function: Callable[..., Any],
    graph: Graph | None,
    selection: Selection,
    writing: Writing,
    save: Path | None,
    options: dict[str, Any],
) -> Any:
    bind_options(function, options)
    if writing.write is not None:
        check_name(db, writing.write, replace=writing.replace)
    elif writing != Writing():
        raise UsageError("The options for writing back need --write PROPERTY.")
    graph = project(db, selection=selection) if graph is None else graph
    if writing.write is None:
        return call_and_save(function, graph, save=save, **options)
    if not writing.fresh:
        options = continuing(db, function, graph, writing.write) | options
    result = call_and_save(function, graph, save=save, **options)
    settings = {name: getattr(writing, name) for name in ("replace", "index", "index_types", "dry_run")}
    result.summary["write"] = write(db, result, writing.write, **settings).summary
    return result


def continuing(db: Connection, function: Callable[..., Any], graph: Graph, name: str) -> dict[str, str]:
    """The option with which a community algorithm starts from the communities that `name` holds, if any."""
    if "start" not in options_of(function):
        return {}
    holds_communities = any(each.property == name and each.kind == "communities" for each in read_runs(db))
    return {"start": name} if holds_communities and name in graph.node_properties else {}
