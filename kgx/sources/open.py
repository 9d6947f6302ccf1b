"""Whatever a user names or hands in, as sources of triples."""

import inspect
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl
import pyoxigraph as ox

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.progress import say
from kgx.sources.files import FileSource, NodeTableSource
from kgx.sources.formats import has_known_ending, is_note, named_format, split_name
from kgx.sources.loaders import loader, loader_names
from kgx.sources.memory import FrameSource, RdflibSource, StreamSource
from kgx.sources.reading import Reading
from kgx.sources.streams import expanded, open_file
from kgx.sources.triples import Source

_SPLIT_NAMES = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}


def open_sources(items: Any, reading: Reading = Reading(), **loader_options: Any) -> list[Source]:
    """One source per file, endpoint, loader or object, and then one per table of `reading.nodes`.

    Args:
        items: One or several of: a path, a folder, a URL, `-` for standard input, a loader's name, a binary
            file object, an rdflib graph or data set, a Polars or pandas table, or a `Source`.
        loader_options: The options of the loaders among the items.
    """
    items = list(items) if isinstance(items, list | tuple) else [items]
    _check(reading)
    if len(urls := set(filter(is_url, items))) > 1:
        _check_names_differ(urls)
    if loader_options and not any(_is_loader(item) for item in items):
        raise UsageError(
            f"Unknown option {next(iter(loader_options))!r}. Beyond the options of reading, only a loader "
            f"({listing(loader_names())}) takes any."
        )
    sources = [source for item in items for source in _open(item, reading, loader_options)]
    node_tables = [NodeTableSource(_existing(Path(path)), reading) for path in reading.nodes]
    # A folder may hold the node tables too, and a file may be named twice.
    return list({source.name: source for source in [*sources, *node_tables]}.values())


def given_split(item: object) -> dict[str, Path] | None:
    """The `train`, `valid` and `test` files of a folder that has all three, whatever else it holds."""
    if not isinstance(item, str | os.PathLike) or _is_loader(item) or not os.path.isdir(item):  # noqa: PTH112
        return None
    files = [path for path in sorted(Path(item).iterdir()) if path.is_file()]
    files = [path for path in files if has_known_ending(path) or not split_name(path)[1]]
    found = {
        part: [path for path in files if re.fullmatch(f"({names})(2id)?", split_name(path)[0])]
        for part, names in _SPLIT_NAMES.items()
    }
    if not all(found.values()):
        return None
    for part, paths in found.items():
        if len(paths) > 1:
            raise KgxError(
                f"{item} has several {part} files: {listing(path.name for path in paths)}. Keep one."
            )
    return {part: paths[0] for part, paths in found.items()}


def _check(reading: Reading) -> None:
    if reading.format:
        named_format(reading.format)
    if reading.base is not None:
        try:
            ox.NamedNode(reading.base)
        except ValueError:
            raise UsageError(
                f"base must be an absolute IRI such as https://example.org/, got {reading.base!r}."
            ) from None


def _check_names_differ(urls: set[str]) -> None:
    """A name leaves out secrets, so of two files that only a token tells apart, one would be lost."""
    from kgx.sources.web import without_password

    name, count = Counter(map(without_password, urls)).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"{count} addresses go by {name}, since a name holds no secret. Load each under its own --name."
        )


def is_url(item: object) -> bool:
    return isinstance(item, str) and bool(re.match("https?://", item, re.IGNORECASE))


def _is_loader(item: object) -> bool:
    return isinstance(item, str) and bool(re.fullmatch(r"\w[\w-]*", item)) and item in loader_names()


def _open(item: Any, reading: Reading, loader_options: dict[str, Any]) -> Sequence[Source]:
    if _is_loader(item):
        function = loader(item)
        shared = {"reading": reading} if "reading" in inspect.signature(function).parameters else {}
        return [function(**shared, **loader_options)]
    if is_url(item):
        return [_open_url(item, reading)]
    if isinstance(item, str | os.PathLike):
        if str(item) == "-":
            return [StreamSource(sys.stdin.buffer, reading)]
        return _open_path(_existing(Path(item)), reading)
    if isinstance(item, pl.LazyFrame | pl.DataFrame):
        return [FrameSource(item.lazy().collect(), reading)]
    if _is_instance(item, "pandas", "DataFrame"):
        return [FrameSource(pl.from_pandas(item), reading)]
    if _is_instance(item, "rdflib", "Graph"):
        return [RdflibSource(item, reading)]
    if isinstance(item, Source):
        return [item]
    if hasattr(item, "read"):
        return [StreamSource(item, reading)]
    raise UsageError(
        f"Cannot read a {type(item).__name__}. Give a path, a URL, a loader's name, a table or an rdflib graph."
    )


def _is_instance(item: object, module: str, name: str) -> bool:
    """Check for a class of an optional package without importing it."""
    return module in sys.modules and isinstance(item, getattr(sys.modules[module], name))


def _open_url(url: str, reading: Reading) -> Source:
    # Importing the HTTP client would slow down every read of a file.
    from kgx.sources.download import download
    from kgx.sources.sparql import EVERY_TRIPLE, SparqlSource, is_endpoint
    from kgx.sources.web import without_password

    if reading.sparql or is_endpoint(url):
        return SparqlSource(url, reading.sparql or EVERY_TRIPLE, reading)
    return FileSource(download(url), reading, without_password(url))


def _existing(path: Path) -> Path:
    path = expanded(path)
    try:
        path.stat()
    except OSError as error:
        beside = [str(each) for each in path.parent.glob("*")] if isinstance(error, FileNotFoundError) else []
        names = {Path(each).name: each for each in [*loader_names(), *beside]}
        close = get_close_matches(path.name, names, n=1, cutoff=0.75)
        remedy = f"Did you mean {names[close[0]]}?" if close else "Check the path."
        raise KgxError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    return path


def _open_path(path: Path, reading: Reading) -> Sequence[Source]:
    if path.is_file():
        return [FileSource(path, reading)]
    if not path.is_dir():
        # A pipe, as the shell's <(...) makes, can be read only once.
        with open_file(path) as pipe:
            return [StreamSource(pipe, reading)]
    if not os.access(path, os.R_OK | os.X_OK):
        raise KgxError(f"Cannot read {path}: Permission denied. Check its permissions.")
    if split := given_split(path):
        return [FileSource(file, reading, split=part) for part, file in split.items()]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    data = [file for file in files if (has_known_ending(file) or reading.format) and not is_note(file)]
    if not data:
        raise KgxError(f"{path} holds no RDF file or table. Name the files, or give their --format.")
    if skipped := [str(file.relative_to(path)) for file in sorted(set(files) - set(data))]:
        say(f"Skipping what is not RDF or a table in {path}: {listing(skipped, 5)}.")
    return [FileSource(file, reading) for file in data]
