"""Builds a command from a function. Its connection or graph comes from options that all commands share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Annotated, Any

from kgx.cli.output import Output, prepare_output
from kgx.cli.parameters import SectionedCommand
from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import Flag, Option, bind_options, description, group_options, options_of
from kgx.core.results import Result
from kgx.core.selection import Selection
from kgx.sources.loaders import loader, loader_names
from kgx.workflows.compute import Writing, call_and_save, train

OWN, LOADER, GRAPH, FILES = "Options", "Data set", "Choosing a graph", "Reading files"
WRITING, OUTPUT, SERVER = "Writing back", "Output", "Choosing a server"

Given = Callable[[str], dict[str, Any]]


@dataclass(frozen=True)
class Server:
    """Which server to use, if not the one that NEO4J_URI names.

    Attributes:
        env_file: A file of NEO4J_URI, NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE lines.
        demo: Use the demo's server, whatever else is set.
    """

    env_file: Path | None = None
    demo: bool = False


@dataclass(frozen=True)
class Files:
    """A graph that is read without a database.

    Attributes:
        sources: Read the graph from this file or folder, not from Neo4j.
    """

    sources: Annotated[Sequence[str], Flag("--from")] = ()


@dataclass(frozen=True)
class Seeding:
    """The further way to give an algorithm's seeds.

    Attributes:
        seeds_cypher: A query whose first column holds the seeds, as nodes or keys.
    """

    seeds_cypher: str | None = None


def _fields(*groups: object) -> list[Option]:
    return [option for group in groups for option in group_options(group, "")]


def _graph_sections() -> dict[str, list[Option]]:
    from kgx.sources.reading import Reading

    return {GRAPH: _fields(Files(), Selection()), FILES: _fields(Reading())}


def _command(
    name: str, function: Callable[..., Any], sections: dict[str, list[Option]], act: Callable[[Given], Result]
) -> SectionedCommand:
    command = SectionedCommand(name, description(function), sections | {OUTPUT: _fields(Output())})

    def callback(**values: Any) -> None:
        output = prepare_output(**command.given(values, OUTPUT))
        output.emit(act(lambda heading: command.given(values, heading)))

    command.callback = callback
    return command


def _connect(given: Given) -> Any:
    from kgx.workflows.database import connect

    return connect(**given(SERVER))


def _graph_from_files(given: Given) -> Graph | None:
    chosen = given(GRAPH)
    if "sources" not in chosen:
        if given(FILES):
            raise UsageError(
                f"{next(iter(given(FILES)))} is an option for reading files. Name them with --from."
            )
        return None
    from kgx.sources.read_graph import read_graph

    return read_graph(*chosen.pop("sources"), **chosen, **given(FILES))


def _call(
    function: Callable[..., Result], own: Iterable[Option], values: dict[str, Any], *supplied: Any
) -> Result:
    positional = list(supplied)
    for option in own:
        if option.place == "arguments":
            positional += values.pop(option.name, ())
        elif option.place == "argument":
            positional.append(values.pop(option.name, option.default))
    return function(*positional, **values)


def function_command(
    name: str, function: Callable[..., Result], arguments: Sequence[str]
) -> SectionedCommand:
    """The command for a function whose first parameter may be `db` or `graph`.

    One that loads sources also takes the options of the loaders named in `arguments`.
    """
    own = list(options_of(function).values())
    first = own.pop(0) if own and own[0].name in ("db", "graph") else None
    # A function of both a database and a graph also works on files alone.
    either = bool(first and own and own[0].name == "graph" and own.pop(0))
    sections = {OWN: [each for each in own if each.group not in ("selection", "reading")]}
    sections[GRAPH] = [each for each in own if each.group == "selection"]
    sections[FILES] = [each for each in own if each.group == "reading"]
    if sections[FILES] and (named := [each for each in loader_names() if each in arguments]):
        sections[LOADER] = list(options_of(loader(named[0])).values())
        # The data set's --type and --label filter what is loaded, so they win over the selection's.
        taken = {word for each in sections[LOADER] for word in (each.name, each.flag.spelling)}
        sections[GRAPH] = [each for each in sections[GRAPH] if not {each.name, each.flag.spelling} & taken]
    if first:
        sections |= (_graph_sections() if either or first.name == "graph" else {}) | {
            SERVER: _fields(Server())
        }

    def act(given: Given) -> Result:
        if either and (graph := _graph_from_files(given)):
            return _call(function, own, given(OWN), None, graph)
        if first is None or first.name == "db":
            values = given(OWN) | given(GRAPH) | given(FILES)
            values |= (
                {"loader_options": given(LOADER)}
                if "loader_options" in options_of(function)
                else given(LOADER)
            )
            if first is None:
                return _call(function, own, values)
            with _connect(given) as db:
                return _call(function, own, values, db, *[None] * either)
        graph = _graph_from_files(given)
        # A saved model brings its own graph.
        if graph or (NoneType in first.types and "model" in given(OWN) and not given(GRAPH) | given(SERVER)):
            return _call(function, own, given(OWN), graph)
        with _connect(given) as db:
            return _call(function, own, given(OWN), db.graph(**given(GRAPH)))

    return _command(name, function, sections, act)


def registered_command(name: str, function: Callable[..., Result], *, saves: bool) -> SectionedCommand:
    """The command for an algorithm or a model."""
    own = [option for option in options_of(function).values() if option.place == "option"]
    own += [options_of(train)["save"]] * saves
    if seeds := options_of(function).get("seeds"):
        own += _fields(Seeding())
        own[own.index(seeds)] = replace(seeds, default=None)
    sections = {OWN: own, **_graph_sections(), WRITING: _fields(Writing()), SERVER: _fields(Server())}

    def act(given: Given) -> Result:
        options = given(OWN)
        if "seeds_cypher" not in options:
            bind_options(function, {name: value for name, value in options.items() if name != "save"})
        graph = _graph_from_files(given)
        if graph and not given(WRITING) and "seeds_cypher" not in options:
            return call_and_save(function, graph, **options)
        with _connect(given) as db:
            chosen = {} if graph else given(GRAPH)
            return (db.train if saves else db.run)(name, graph, **chosen, **given(WRITING), **options)  # type: ignore[no-any-return]

    return _command(name, function, sections, act)
