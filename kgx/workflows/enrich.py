"""The main job: load, rank, cluster, simulate cascades, embed, and write it all back."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from kgx.core.errors import KgxError, UsageError
from kgx.core.files import home_folder
from kgx.core.graph import STORAGE_LABELS, Graph
from kgx.core.options import (
    DEFAULT_SEED,
    Count,
    Flag,
    Probability,
    Seed,
    bind_options,
    options_of,
    with_options,
)
from kgx.core.registry import ALGORITHMS, MODELS
from kgx.core.results import Result, Summary
from kgx.core.select import with_class_links
from kgx.core.selection import Selection
from kgx.database.connection import Connection
from kgx.database.projection.project import project
from kgx.database.rdf.load import load
from kgx.database.results.plan import check_name
from kgx.database.results.write import write
from kgx.sources.reading import Reading
from kgx.workflows.on_database import continuing
from kgx.workflows.overview import overview
from kgx.workflows.report import check_report_path, write_report

_ANALYSES = {"pagerank": "pagerank", "community": "leiden", "spread": "spread"}


@dataclass(frozen=True)
class Embedding:
    """The models that enrich trains.

    Attributes:
        models: The model to embed with. The first is written as `embedding`, others as `embedding_MODEL`.
        dim: Numbers in each vector, instead of the model's default.
        epochs: The most passes over the triples, instead of the model's default.
        update: Go on from the stored vectors, for a graph that has grown.
        min_score: Write nothing if a model's held-out score is lower.
    """

    models: Annotated[Sequence[str], Flag("--model")] = ("transe",)
    dim: Count | None = None
    epochs: Count | None = None
    update: bool = False
    min_score: Probability | None = None


@dataclass(frozen=True)
class _Step:
    function: Callable[..., Result]
    options: dict[str, Any] = field(default_factory=dict)


@with_options
def enrich(
    db: Connection,
    *sources: Any,
    embedding: Embedding = Embedding(),
    report: Path | None = None,
    prefix: str = "",
    replace: bool = False,
    fresh: bool = False,
    seed: Seed = DEFAULT_SEED,
    dry_run: bool = False,
    selection: Selection = Selection(),
    reading: Reading = Reading(),
    loader_options: Annotated[Mapping[str, Any] | None, Flag(None)] = None,
    **more_loader_options: Any,
) -> Summary:
    """Load, rank, cluster, simulate cascades, embed, write it all back, and report.

    Writes `pagerank`, `community`, `spread` (how far a cascade from the node travels) and `embedding`. The
    first three ignore direction. Running it again is safe, and keeps the numbers of the communities.

    Args:
        sources: Files, folders, URLs or a data set to load first. Without any, it enriches what is stored.
        report: Where to write the HTML report. By default it goes in KGX_HOME/reports.
        prefix: Put this before the name of each property.
        replace: Overwrite properties of these names that kgx did not write.
        fresh: Number the communities afresh.
    """
    started = time.perf_counter()
    steps = _steps(embedding, prefix, seed)
    if report:
        check_report_path(report)
    loader_options = {**(loader_options or {}), **more_loader_options}
    if loader_options and not sources:
        bind_options(project, loader_options)
    if db.exists or not sources:
        if not dry_run:
            db.check_writable()
        for name in steps:
            _check_name(db, name, replace)
    figures: dict[str, Any] = {}
    if sources:
        figures["load"] = load(
            db, *sources, reserved=[*steps], reading=reading, dry_run=dry_run, **loader_options
        ).summary
    if dry_run:
        return Summary(figures | {"dry_run": True, "would_write": [*steps]})

    graph = project(db, selection=selection)
    if not graph.relationship_count:
        raise KgxError(
            "The graph has no relationships to analyse. --class-links and --value-nodes can add some."
        )
    # Everything is computed before anything is written, so that a failure leaves the earlier results whole.
    results: dict[str, Any] = {
        name: _compute(db, graph, name, step, fresh=fresh, update=embedding.update)
        for name, step in steps.items()
    }
    figures |= {"nodes": graph.node_count, "relationships": graph.relationship_count, "results": {}}
    for name, result in results.items():
        written = write(db, result, name, replace=replace)
        figures["results"][name] = {"algorithm": result.run.name, **result.summary, "write": written.summary}
    ranks, communities, *_ = results.values()
    report = report or _default_report(graph)
    write_report(db, report, graph, ranks, communities, seed)
    figures["report"] = str(report)
    figures["seconds"] = time.perf_counter() - started
    return overview(db, graph, results, figures)


def _steps(embedding: Embedding, prefix: str, seed: int) -> dict[str, _Step]:
    """What to compute for each property. A wrong option is refused here, before the load."""
    steps = {prefix + name: _Step(ALGORITHMS[algorithm]) for name, algorithm in _ANALYSES.items()}
    chosen = {
        name: value
        for name in ("dim", "epochs", "min_score")
        if (value := getattr(embedding, name)) is not None
    }
    for number, function in enumerate(dict.fromkeys(MODELS[model] for model in embedding.models)):
        if lacking := [
            name for name in [*chosen, *["update"] * embedding.update] if name not in options_of(function)
        ]:
            raise UsageError(f"The model {function.__name__} has no option {lacking[0]}.")
        bind_options(function, chosen)
        steps[f"{prefix}embedding" + f"_{function.__name__}" * bool(number)] = _Step(function, dict(chosen))
    for step in steps.values():
        if "seed" in options_of(step.function):
            step.options["seed"] = seed
    return steps


def _default_report(graph: Graph) -> Path:
    folder = home_folder() / "reports"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"{str(graph.database_id)[:12].lower()}.html"


def _check_name(db: Connection, name: str, replace: bool) -> None:
    db.driver  # noqa: B018 - a server that is missing is not a matter of names.
    try:
        check_name(db, name, replace=replace)
    except KgxError as error:
        raise KgxError(f"{error} `--prefix my_` renames all that enrich writes.") from error


def _compute(db: Connection, graph: Graph, name: str, step: _Step, *, fresh: bool, update: bool) -> Result:
    if step.function.__name__ in _ANALYSES.values():
        earlier = {} if fresh else continuing(db, step.function, graph, name)
        # In a film graph, directed PageRank would tie every film at the minimum.
        return step.function(graph.undirected, **step.options, **earlier)
    earlier = {"update": name} if update and name in graph.node_properties else {}
    classes = set(graph.label_names) - set(STORAGE_LABELS)
    # Without their classes, half of a band's nearest neighbours in a sparse graph are no bands.
    if (
        step.function.__module__.startswith("kgx.models.kge")
        and len(classes) > 1
        and not graph.selection.class_links
    ):
        graph = with_class_links(graph)
    return step.function(graph, **step.options, **earlier)
