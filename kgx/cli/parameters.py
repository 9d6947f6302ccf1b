"""Options as click parameters. An option that the user leaves out is not passed on, so its default applies."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from kgx.core.errors import UsageError
from kgx.core.options import REQUIRED, Option

_WORDS = {Path: "PATH", str: "TEXT", float: "NUMBER", int: "N"}


class SectionedCommand(click.Command):
    """A command whose help lists its options under headings."""

    def __init__(self, name: str, help: str, sections: Mapping[str, Iterable[Option]]) -> None:
        self.sections = {
            heading: [each for each in options if is_typable(each)] for heading, options in sections.items()
        }
        options = [option for section in self.sections.values() for option in section]
        if len({option.name for option in options}) < len(options):
            raise TypeError(f"Two options of {name} share a name")
        super().__init__(name, help=help, params=[_parameter(option) for option in options])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in self.sections.items():
            if options:
                with formatter.section(heading):
                    formatter.write_dl([(spelling(option), explanation(option)) for option in options])

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Arguments stand in their sections."""

    def given(self, values: Mapping[str, Any], heading: str) -> dict[str, Any]:
        """What the user gave for the options of a section."""
        options = self.sections.get(heading, [])
        return {
            each.name: _value(each, values[each.name])
            for each in options
            if values[each.name] not in (None, ())
        }


def is_typable(option: Option) -> bool:
    kinds = {*_WORDS, bool, Mapping}
    return option.flag.spelling is not None and bool(
        option.choices or kinds & set(option.types) or option.place != "option"
    )


def _is_switch(option: Option) -> bool:
    return bool in option.types and not option.choices


def _is_mapping(option: Option) -> bool:
    return Mapping in option.types and not set(_WORDS) & set(option.types) and option.place == "option"


def _placeholder(option: Option) -> str:
    if option.place != "option":
        name = option.name.upper() + "..." * (option.place == "arguments" or option.repeatable)
        return name if option.default is REQUIRED and option.place == "argument" else f"[{name}]"
    words = [str(choice) for choice in option.choices] + [
        word for kind, word in _WORDS.items() if kind in option.types
    ]
    if "PATH" in words and "TEXT" in words:
        words.remove("TEXT")
    return "|".join(words) or "NAME=VALUE"


def _flags(option: Option) -> list[str]:
    flag = str(option.flag.spelling)
    negatable = _is_switch(option) and option.default is not False
    return [*filter(None, [option.flag.short]), f"{flag}/--no-{flag[2:]}" if negatable else flag]


def spelling(option: Option) -> str:
    if option.place != "option":
        return _placeholder(option)
    return ", ".join(_flags(option)) + ("" if _is_switch(option) else f" {_placeholder(option)}")


def explanation(option: Option) -> str:
    notes = ["repeatable"] * (option.repeatable and option.place == "option")
    if option.default is REQUIRED:
        notes += ["required"] * (option.place == "option")
    elif option.default is not None and option.default is not False and option.default != ():
        shown = ", ".join(map(str, option.default)) if isinstance(option.default, tuple) else option.default
        notes.append(f"default: {shown}")
    return f"{option.help} [{'; '.join(notes)}]".strip() if notes else option.help


def _parameter(option: Option) -> click.Parameter:
    required = option.default is REQUIRED and option.place != "arguments"
    if option.place != "option":
        count = -1 if option.place == "arguments" or option.repeatable else 1
        return click.Argument([option.name], required=required, nargs=count, metavar=_placeholder(option))
    if _is_switch(option):
        return click.Option([*_flags(option), option.name], is_flag=True, default=None)
    several = option.repeatable or _is_mapping(option)
    return click.Option([*_flags(option), option.name], required=required, multiple=several)


def _value(option: Option, typed: Any) -> Any:
    if _is_mapping(option):
        return dict(map(_named_value, typed))
    if isinstance(typed, tuple):
        return tuple(_value(option, each) for each in typed)
    if not isinstance(typed, str):
        return typed
    for choice in option.choices:
        if str(choice).lower() == typed.lower():
            return choice
    for number in (int, float):
        if number in option.types:
            with suppress(ValueError):
                return number(typed)
    return Path(typed) if Path in option.types and str not in option.types else typed


def _named_value(typed: str) -> tuple[str, Any]:
    """Read `name=value`, where a value is JSON if it can be, else text."""
    name, equals, text = typed.partition("=")
    if not name or not equals:
        raise UsageError(f"Write a parameter as name=value, got {typed!r}.")
    try:
        return name, json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return name, text
