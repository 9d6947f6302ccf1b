"""Builds a command from a function. Its connection or graph comes from options that all commands share."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from kgx.cli.output import Output, prepare_output
from kgx.cli.parameters import SectionedCommand
from kgx.core.cluster import cluster
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import Flag, Option, bind_options, description, group_options, options_of
from kgx.core.results import Result, Values
from kgx.core.selection import Selection
from kgx.sources.loaders import loader, loader_names
from kgx.workflows.compute import Writing, call_and_save, train

OWN, LOADER, GRAPH, FILES = "Options", "Data set", "Choosing a graph", "Reading files"
WRITING, OUTPUT, SERVER, CLUSTER = "Writing back", "Output", "Choosing a server", "Using a cluster"
# Any command that reads files can spread their parsing. These have other work to spread.
_SPREAD_WITHOUT_FILES = ("predict",)

Sections = dict[str, list[Option]]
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
class Spreading:
    """Where the work runs, if not on this machine alone.

    Attributes:
        ray: Spread what can be spread over the Ray cluster at this address: its head's HOST:PORT, or auto.
    """

    ray: str | None = None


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


def _graph_sections() -> Sections:
    from kgx.sources.reading import Reading

    return {GRAPH: _fields(Files(), Selection()), FILES: _fields(Reading())}


def _command(
    name: str, function: Callable[..., Any], sections: Sections, act: Callable[[Given], Result]
) -> SectionedCommand:
    if sections.get(FILES) or name in _SPREAD_WITHOUT_FILES:
        sections = sections | {CLUSTER: _fields(Spreading())}
    command = SectionedCommand(name, description(function), sections | {OUTPUT: _fields(Output())})

    def callback(**values: Any) -> None:
        output = prepare_output(**command.given(values, OUTPUT))
        try:
            with nullcontext() if values.get("ray") is None else cluster(values["ray"]):
                result = act(lambda heading: command.given(values, heading))
        except KgxError as error:
            if error.result is not None:
                output.save_files(error.result)
            raise
        output.emit(result)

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


def _call(function: Callable[..., Result], values: dict[str, Any]) -> Result:
    positional: list[Any] = []
    for option in options_of(function).values():
        if option.place == "arguments":
            positional += values.pop(option.name, ())
        elif option.place == "argument":
            positional.append(values.pop(option.name, option.default))
    values.pop("db", None)
    return function(*positional, **values)


def _model_suffices(values: dict[str, Any]) -> bool:
    """Whether `evaluate` needs no other graph than its saved model's, which has labels but no properties."""
    classes = str(values.get("classes"))
    return "model" in values and (classes == "labels" or Path(classes).is_file())


def _function_sections(
    function: Callable[..., Result], own: list[Option], arguments: Sequence[str]
) -> Sections:
    headings = {"selection": GRAPH, "reading": FILES}
    sections: Sections = {OWN: [], GRAPH: [], FILES: []}
    for option in own:
        sections[headings.get(option.group or "", OWN)].append(option)
    if sections[FILES] and (named := [each for each in loader_names() if each in arguments]):
        filters = [each for each in options_of(loader(named[0])).values() if each.group != "reading"]
        # A data set's --type or --language filters what is loaded, and wins over an option spelt the same.
        taken = {word for each in filters for word in (each.name, each.flag.spelling)}
        for heading in (OWN, GRAPH):
            sections[heading] = [
                each for each in sections[heading] if not {each.name, each.flag.spelling} & taken
            ]
        sections[LOADER] = filters
    returned = get_type_hints(inspect.unwrap(function)).get("return")
    if isinstance(returned, type) and issubclass(returned, Values):
        sections[WRITING] = _fields(Writing())
    return sections


def function_command(
    name: str, function: Callable[..., Result], arguments: Sequence[str]
) -> SectionedCommand:
    """The command for a function whose first parameters may be `db` and `graph`. With both, either will do.

    One that loads sources also takes the options of the loader named in `arguments`.
    """
    options = options_of(function)
    takes_db, takes_graph = "db" in options, "graph" in options and Graph in options["graph"].types
    own = [each for each in options.values() if each.name != "db" and Graph not in each.types]
    sections = _function_sections(function, own, arguments)
    if takes_graph:
        sections |= _graph_sections()
    if takes_db or takes_graph or WRITING in sections:
        sections[SERVER] = _fields(Server())

    def compute(given: Given, connect: Callable[[], Any]) -> Result:
        values = given(OWN)
        if "k" in options and "top" in given(OUTPUT):
            values.setdefault("k", given(OUTPUT)["top"])
        graph = _graph_from_files(given) if takes_graph else None
        if graph:
            return _call(function, values | {"db": None, "graph": graph})
        if takes_graph and not takes_db:
            needless = _model_suffices(values) and not given(GRAPH) | given(SERVER)
            return _call(function, values | {"graph": None if needless else connect().graph(**given(GRAPH))})
        values |= given(GRAPH) | given(FILES) | {"db": connect() if takes_db else None}
        values |= {"loader_options": given(LOADER)} if "loader_options" in options else given(LOADER)
        return _call(function, values)

    def act(given: Given) -> Result:
        with ExitStack() as opened:
            connect = cache(lambda: opened.enter_context(_connect(given)))
            if not given(WRITING):
                return compute(given, connect)
            from kgx.workflows.on_database import written_back

            return written_back(connect(), lambda: compute(given, connect), Writing(**given(WRITING)))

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
