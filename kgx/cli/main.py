"""The `kgx` command. A subcommand's module is imported only when it runs."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import click

from kgx.core.errors import KgxError, UsageError, unknown
from kgx.core.registry import ALGORITHMS, MODELS, Registry, summaries
from kgx.workflows.commands import DATABASE_COMMANDS

FUNCTIONS = {
    "demo": "kgx.workflows.demo",
    **DATABASE_COMMANDS,
    "predict": "kgx.models.predict",
    "apply": "kgx.models.gnn.apply",
    "recommend": "kgx.models.recommend.recommend",
    "evaluate": "kgx.models.evaluate",
}
SERVER_FUNCTIONS = dict.fromkeys(("start", "stop", "status", "env"), "kgx.workflows.server")


@dataclass(frozen=True)
class Pending:
    """A command that is yet to be built."""

    summary: Callable[[], str]
    build: Callable[[list[str]], click.Command]


class LazyGroup(click.Group):
    def __init__(self, name: str, help: str, kind: str, members: Callable[[], Mapping[str, Pending]]) -> None:
        super().__init__(name, help=help, options_metavar="", subcommand_metavar=f"{kind.upper()} [OPTIONS]")
        self.kind, self.members = kind, members

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.members())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.resolve_command(ctx, [cmd_name])[1]

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str, click.Command, list[str]]:
        name, members = args[0].lower().replace("_", "-"), self.members()
        if name not in members:
            raise UsageError(unknown(self.kind, args[0], members))
        return name, members[name].build(args[1:]), args[1:]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section(f"{self.kind.capitalize()}s"):
            formatter.write_dl([(name, member.summary()) for name, member in self.members().items()])


def _functions(modules: Mapping[str, str]) -> dict[str, Pending]:
    def summary(name: str) -> str:
        return summaries(modules[name])[name]

    def build(name: str, arguments: list[str]) -> click.Command:
        from kgx.cli.commands import function_command

        return function_command(name, getattr(import_module(modules[name]), name), arguments)

    return {name: Pending(partial(summary, name), partial(build, name)) for name in modules}


def _registered(registry: Registry) -> dict[str, Pending]:
    def build(name: str, _: list[str]) -> click.Command:
        from kgx.cli.commands import registered_command

        return registered_command(name, registry[name], saves=registry is MODELS)

    return {
        name: Pending(partial(str, entry.summary), partial(build, name))
        for name, entry in registry.entries.items()
    }


def _group(name: str, help: str, kind: str, members: Callable[[], Mapping[str, Pending]]) -> Pending:
    return Pending(lambda: help, lambda _: LazyGroup(name, help, kind, members))


def _curation() -> dict[str, Pending]:
    return _functions(import_module("kgx.curation").COMMANDS)


def _commands() -> dict[str, Pending]:
    return _functions(FUNCTIONS) | {
        "run": _group("run", "Run an algorithm on a graph.", "algorithm", partial(_registered, ALGORITHMS)),
        "train": _group(
            "train", "Train and evaluate a model on a graph.", "model", partial(_registered, MODELS)
        ),
        "curate": _group("curate", "Find what is missing or wrong, and review it.", "command", _curation),
        "db": _group(
            "db", "Manage the local Neo4j server.", "command", partial(_functions, SERVER_FUNCTIONS)
        ),
    }


KGX = LazyGroup("kgx", "Load, analyse and embed knowledge graphs in Neo4j.", "command", _commands)
click.version_option(package_name="kgx-neo4j")(KGX)


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and return the exit status: 0, 1 for a failure, 2 for wrong usage, 130 for Ctrl-C."""
    try:
        status = KGX.main(
            arguments, "kgx", standalone_mode=False, help_option_names=["-h", "--help"], max_content_width=120
        )
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return 2
    except click.UsageError as error:
        return _fail(
            f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'kgx'} --help`.", 2
        )
    except KgxError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        return _fail(f"{error.strerror}: {error.filename}" if error.filename else str(error), 1)
    except MemoryError:
        return _fail("Out of memory. Select a smaller graph with --label, --type or --cypher.", 1)
    except click.Abort:
        return _fail("Interrupted. Run the command again to finish.", 130)
    return int(status or 0)


def _fail(message: str, status: int) -> int:
    from kgx.core.progress import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    return status
