from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pytest

from kgx import UsageError
from kgx.core.options import Count, Probability, options_of, with_options
from kgx.core.registry import ALGORITHMS, MODELS


@dataclass(frozen=True)
class Group:
    size: Count = 1
    names: Sequence[str] = ()


@with_options
def job(*, chance: Probability = 0.5, mode: Literal["a", "b"] = "a", group: Group = Group(size=7)):
    return chance, mode, group


def test_a_groups_fields_are_options_and_one_text_is_not_a_list_of_letters():
    assert job(names="abc") == (0.5, "a", Group(7, ("abc",)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"chance": 2}, "at most 1, got 2"),
        ({"chance": float("nan")}, "got nan"),
        ({"size": 1.5}, "whole number"),
        ({"mode": "c"}, "one of a, b"),
        ({"sise": 1}, "Did you mean size"),
    ],
)
def test_a_wrong_option_is_named(given, message):
    with pytest.raises(UsageError, match=message):
        job(**given)


@pytest.mark.parametrize("name", [*ALGORITHMS, *MODELS])
def test_every_registered_function_explains_each_option(name):
    function = (ALGORITHMS if name in ALGORITHMS else MODELS)[name]
    assert [
        each.name for each in options_of(function).values() if each.place == "option" and not each.help
    ] == []
