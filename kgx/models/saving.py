"""A saved model: a folder of JSON, safetensors and Parquet, and never a pickle."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.registry import MODELS
from kgx.core.results import Model
from kgx.models.folders import last_whole, replacing_folder

FORMAT_VERSION = 1
_MANIFEST, _ARRAYS = "model.json", "arrays.safetensors"


@dataclass(frozen=True)
class Saved:
    """A saved model's parts. The module that registers the model makes it whole by `restore(saved) -> Model`."""

    name: str
    options: dict[str, Any]
    summary: dict[str, Any]
    graph: Graph
    settings: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    tables: dict[str, pl.DataFrame]


def check_destination(folder: Path) -> None:
    """Refuse a path that holds anything but an earlier model, which saving replaces."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        ours = {_MANIFEST, _ARRAYS, *(f"{name}.parquet" for name in manifest["tables"])}
    except (OSError, ValueError, LookupError, TypeError):
        ours = set()
    if not ours or any(path.name not in ours for path in folder.iterdir()):
        raise KgxError(f"{folder} holds something other than a saved model. Name a new or empty folder.")


def write_model(
    model: Model,
    folder: Path | str,
    arrays: Mapping[str, NDArray[Any]],
    settings: Mapping[str, Any] | None = None,
    tables: Mapping[str, pl.DataFrame] | None = None,
) -> None:
    """Save a model's run, summary and graph with its own parts. An earlier model stays until this one is whole."""
    folder = Path(folder).resolve()
    check_destination(folder)
    graph = model.embeddings.graph
    links = {"source": graph.sources, "type": graph.types, "target": graph.targets, "weight": graph.weights}
    tables = {
        "nodes": graph.nodes.select("key", "title", "labels"),
        "relationships": pl.DataFrame({name: column for name, column in links.items() if column is not None}),
        **(tables or {}),
    }
    manifest = {
        "format": FORMAT_VERSION,
        "model": model.run.name,
        "options": model.run.options,
        "summary": model.summary,
        "graph": {"type_names": graph.type_names, "directed": graph.directed, "iris": dict(graph.iris)},
        "settings": settings or {},
        "tables": list(tables),
    }
    try:
        with replacing_folder(folder) as new:
            save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, new / _ARRAYS)
            for name, table in tables.items():
                table.write_parquet(new / f"{name}.parquet")
            # Last, since a folder without it is no model.
            (new / _MANIFEST).write_text(json.dumps(manifest, indent=1, default=str), encoding="utf-8")
            shutil.copymode(new / _MANIFEST, new / _ARRAYS)
    except (OSError, SafetensorError, pl.exceptions.ComputeError) as error:
        raise KgxError(f"Cannot save the model in {folder}, which is left as it was: {error}") from error


def load_model(folder: Path | str) -> Any:
    """Open a model that `--save` or `model.save()` wrote."""
    folder = last_whole(Path(folder))
    if not (folder / _MANIFEST).is_file():
        raise KgxError(f"{folder} is not a saved model. Make one with `kgx train MODEL --save {folder}`.")
    try:
        saved = _read(folder)
        model = import_module(MODELS[saved.name].__module__).restore(saved)
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        RuntimeError,
        SafetensorError,
        pl.exceptions.PolarsError,
    ) as error:
        raise KgxError(
            f"The saved model {folder} is damaged ({error}). Restore it or train it again."
        ) from error
    model.record_run(saved.name, saved.options)
    return model


def _read(folder: Path) -> Saved:
    manifest = json.loads((folder / _MANIFEST).read_bytes())
    if manifest["format"] > FORMAT_VERSION:
        raise KgxError(
            f"{folder} was saved by a newer kgx (format {manifest['format']}). Upgrade kgx to open it."
        )
    tables = {name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in manifest["tables"]}
    links = tables.pop("relationships")
    graph = Graph.build(
        tables.pop("nodes"),
        links["source"].to_numpy(),
        links["target"].to_numpy(),
        links["type"].to_numpy(),
        weights=links["weight"].to_numpy() if "weight" in links else None,
        **manifest["graph"],
    )
    arrays = load_file(folder / _ARRAYS)
    return Saved(
        manifest["model"],
        manifest["options"],
        manifest["summary"],
        graph,
        manifest["settings"],
        arrays,
        tables,
    )
