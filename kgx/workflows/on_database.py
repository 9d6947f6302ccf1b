"""Project, compute and write back in one call: `db.run()`, `db.train()` and their kin."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import kgx
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import bind_options, options_of, with_options
from kgx.core.registry import ALGORITHMS, MODELS
from kgx.core.results import Result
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


@with_options
def apply(
    db: Connection, folder: Path | str, *, selection: Selection = Selection(), writing: Writing = Writing()
) -> Any:
    """Run a saved network on a selection of the database, and write its predictions back if asked."""
    return written_back(db, lambda: kgx.apply(project(db, selection=selection), folder), writing)


@with_options
def recommend(db: Connection, folder: Path | str, *, writing: Writing = Writing(), **options: Any) -> Any:
    """Recommend items by a saved model, and write them as derived relationships if asked."""
    return written_back(db, lambda: kgx.recommend(folder, **options), writing)


@with_options
def evaluate(db: Connection, *, selection: Selection = Selection(), **options: Any) -> Any:
    """Judge vectors against known classes, on a selection of the database."""
    return kgx.evaluate(project(db, selection=selection), **options)


def _compute(
    db: Connection,
    function: Callable[..., Any],
    graph: Graph | None,
    selection: Selection,
    writing: Writing,
    save: Path | None,
    options: dict[str, Any],
) -> Result:
    def compute() -> Result:
        chosen = project(db, selection=selection) if graph is None else graph
        earlier = (
            continuing(db, function, chosen, writing.write) if writing.write and not writing.fresh else {}
        )
        return call_and_save(function, chosen, save=save, **earlier | options)

    bind_options(function, options)
    return written_back(db, compute, writing)


def written_back(db: Connection, compute: Callable[[], Result], writing: Writing) -> Result:
    """Compute a result and write it as asked. A name that cannot be written is refused before the work."""
    names = {
        option: name
        for option in ("write", "write_vectors")
        if (name := getattr(writing, option)) is not None
    }
    if not names and writing != Writing():
        raise UsageError("The options for writing back need --write PROPERTY.")
    if len(set(names.values())) < len(names):
        raise UsageError("--write and --write-vectors need different names.")
    if names and not writing.dry_run:
        db.check_writable()
    for name in names.values():
        check_name(db, name, replace=writing.replace)
    result = compute()
    parts = {"write": result, "write_vectors": getattr(result, "embeddings", None)}
    if "write_vectors" in names and parts["write_vectors"] is None:
        raise UsageError("--write-vectors is for models, and this result has no vectors.")
    settings = {name: getattr(writing, name) for name in ("replace", "index", "index_types", "dry_run")}
    try:
        for option, name in names.items():
            result.summary[option] = write(db, parts[option], name, **settings).summary
    except KgxError as error:
        error.result = result
        raise
    return result


def continuing(db: Connection, function: Callable[..., Any], graph: Graph, name: str) -> dict[str, str]:
    """The option with which a community algorithm starts from the communities that `name` holds, if any."""
    if "start" not in options_of(function):
        return {}
    holds_communities = any(each.property == name and each.kind == "communities" for each in read_runs(db))
    return {"start": name} if holds_communities and name in graph.node_properties else {}
