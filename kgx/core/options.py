"""A function's signature and docstring as its options, for Python callers, the command line and the docs.

A parameter whose default is a frozen dataclass is a group: its fields are options of the function, so
`train(graph, dim=64)` fills in `training: Training = Training()`. Help comes from the docstring's `Args:`
section, and a group's from its `Attributes:` section.
"""

import dataclasses
import inspect
import math
import numbers
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from kgx.core.errors import UsageError, listing, unknown

Returned = TypeVar("Returned")

DEFAULT_SEED = 42
REQUIRED = inspect.Parameter.empty
_SHARED_HELP = {
    "seed": "Seed of the random choices.",
    "dry_run": "Say what would change, and change nothing.",
}


@dataclass(frozen=True)
class Bounds:
    """The range of a numeric option, as in `Annotated[float, Bounds(0, 1, open_high=True)]`."""

    low: float
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False

    def __contains__(self, value: float) -> bool:
        above = value > self.low if self.open_low else value >= self.low
        return above and value != math.inf and (value < self.high if self.open_high else value <= self.high)

    def __str__(self) -> str:
        low = f"{'above' if self.open_low else 'at least'} {self.low}"
        high = f" and {'below' if self.open_high else 'at most'} {self.high}"
        return low if self.high == math.inf else low + high


@dataclass(frozen=True)
class Flag:
    """An option's spellings on the command line, where not its name: `--label` for `labels`. None hides it."""

    spelling: str | None
    short: str | None = None


Count = Annotated[int, Bounds(1)]
Positive = Annotated[float, Bounds(0, open_low=True)]
NonNegative = Annotated[float, Bounds(0)]
Probability = Annotated[float, Bounds(0, 1)]
Seed = Annotated[int, Bounds(0, 2**32 - 1)]


@dataclass(frozen=True)
class Option:
    """One option.

    Attributes:
        types: What one value may be; of a `Sequence`, what each item may be.
        place: "argument" and "arguments" (`*args`) are positional on the command line.
        group: The parameter whose dataclass holds this field, if any.
    """

    name: str
    default: Any
    help: str
    types: tuple[Any, ...]
    choices: tuple[Any, ...]
    repeatable: bool
    bounds: Bounds | None
    flag: Flag
    place: Literal["argument", "arguments", "option"]
    group: str | None

    def checked(self, value: Any) -> Any:
        """Return the value as the function expects it, or say what is wrong with it."""
        if value is None and NoneType in self.types:
            return None
        if not self.repeatable or (isinstance(value, Mapping) and Mapping in self.types):
            return self._checked_item(value)
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(self._checked_item(item) for item in (value if several else [value]))

    def _checked_item(self, value: Any) -> Any:
        types = set(self.types) - {NoneType}
        if self.choices and not types and value not in self.choices:
            raise UsageError(f"{self.name} must be one of {listing(self.choices)}, got {value!r}.")
        if Path in types and isinstance(value, str | os.PathLike):
            return Path(value)
        if types in ({int}, {float}) and value not in self.choices:
            whole = types == {int}
            if not isinstance(value, numbers.Integral if whole else numbers.Real):
                raise UsageError(f"{self.name} must be a {'whole ' * whole}number, got {value!r}.")
            value = operator.index(value) if isinstance(value, numbers.Integral) and whole else float(value)
        if self.bounds and isinstance(value, int | float) and value not in self.bounds:
            raise UsageError(f"{self.name} must be {self.bounds}, got {value}.")
        return value


def description(documented: object) -> str:
    """A docstring up to its first section or example."""
    text = inspect.getdoc(documented) or ""
    return re.split(r"^(?:Args:|Attributes:|Returns:|>>> )", text, flags=re.MULTILINE)[0].strip()


def _help_texts(documented: object) -> dict[str, str]:
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(documented) or "", re.MULTILINE)
    return _SHARED_HELP | {name: " ".join(text.split()) for name, text in entries}


def _option(name: str, annotation: Any, default: Any, help: str, place: Any, group: str | None) -> Option:
    types: list[Any] = []
    choices: list[Any] = []
    marks: dict[type, Any] = {}
    repeatable = False
    pending = [annotation]
    while pending:
        part = pending.pop(0)
        origin, inner = get_origin(part), get_args(part)
        if origin is Annotated:
            pending.append(inner[0])
            marks = {type(mark): mark for mark in inner[1:]} | marks
        elif origin in (Union, UnionType):
            pending += inner
        elif origin is Literal:
            choices += inner
        elif origin in (Sequence, tuple, list):
            repeatable = True
            pending.append(inner[0])
        else:
            types.append(origin or part)
    flag = marks.get(Flag, Flag("--" + name.rstrip("_").replace("_", "-")))
    bounds = marks.get(Bounds)
    return Option(name, default, help, tuple(types), tuple(choices), repeatable, bounds, flag, place, group)


def group_options(group: Any, name: str) -> list[Option]:
    """The fields of a dataclass instance as options, with its values as their defaults."""
    hints = get_type_hints(type(group), include_extras=True)
    texts = {key: text for kind in reversed(type(group).__mro__) for key, text in _help_texts(kind).items()}
    return [
        _option(
            each.name, hints[each.name], getattr(group, each.name), texts.get(each.name, ""), "option", name
        )
        for each in dataclasses.fields(group)
    ]


@cache
def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    """Every parameter by name, with groups replaced by their fields."""
    function = inspect.unwrap(function)
    hints = get_type_hints(function, include_extras=True)
    texts = _help_texts(function)
    options: list[Option] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(parameter.default):
            options += group_options(parameter.default, name)
        elif parameter.kind is not parameter.VAR_KEYWORD:
            places: dict[Any, str] = {parameter.VAR_POSITIONAL: "arguments", parameter.KEYWORD_ONLY: "option"}
            place = places.get(parameter.kind, "argument")
            options.append(
                _option(name, hints.get(name), parameter.default, texts.get(name, ""), place, None)
            )
    by_name = {option.name: option for option in options}
    if len(by_name) < len(options):
        raise TypeError(f"{function.__name__} declares an option twice")
    return by_name


def bind_options(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Check keyword arguments, and gather those that belong to groups."""
    options = options_of(function)
    parameters = inspect.signature(function).parameters
    takes_more = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    bound: dict[str, Any] = {}
    fields: dict[str, dict[str, Any]] = {}
    for name, value in given.items():
        if option := options.get(name):
            (fields.setdefault(option.group, {}) if option.group else bound)[name] = option.checked(value)
        elif name in parameters or takes_more:
            bound[name] = value
        else:
            raise UsageError(
                unknown("option", name, (o.name for o in options.values() if o.place == "option"))
            )
    for group, values in fields.items():
        bound[group] = dataclasses.replace(bound.get(group, parameters[group].default), **values)
    for option in options.values():
        if option.place == "option" and option.default is REQUIRED and option.name not in bound:
            raise UsageError(f"{function.__name__} needs the option {option.name}. {option.help}")
    return bound


def settings_of(function: Callable[..., Any], bound: Mapping[str, Any]) -> dict[str, Any]:
    """The value of every option in a call whose keyword arguments are `bound`, defaults included."""
    return {
        name: getattr(bound[option.group], name)
        if option.group and option.group in bound
        else bound.get(name, option.default)
        for name, option in options_of(function).items()
        if option.place == "option"
    }


def with_options(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Make a function check its keyword arguments, and take the fields of its groups by name."""

    @wraps(function)
    def call(*arguments: Any, **given: Any) -> Returned:
        return function(*arguments, **bind_options(function, given))

    return call
