import json

import numpy as np
import polars as pl
import pytest

import kgx
from kgx.core.graph import Graph
from kgx.core.results import Communities, NodeValues, Pairs, Summary, Vectors
from kgx.report.terminal import show

GRAPH = Graph.from_pairs([("=cmd|' /C calc'!A0", "-12"), ("[red]$\\frac$\x1b[2J", "@home")])


def test_text_that_a_spreadsheet_would_run_stays_text_and_numbers_stay_numbers(tmp_path):
    kgx.save(Vectors(GRAPH, np.full((4, 2), -0.5)), tmp_path / "a.tsv")
    table = pl.read_csv(tmp_path / "a.tsv", separator="\t")
    assert table["key"].to_list()[:3] == ["-12", "'=cmd|' /C calc'!A0", "'@home"]
    assert json.loads(table["embedding"][0]) == [-0.5, -0.5]


def test_json_has_null_for_what_is_undefined(tmp_path):
    kgx.save(Summary(table=pl.DataFrame({"x": [float("nan")], "y": [[float("inf")]]})), tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == [{"x": None, "y": [None]}]


def test_names_cannot_command_the_terminal(capsys):
    show(NodeValues(GRAPH, np.arange(4.0)))
    printed = capsys.readouterr().out
    assert "[red]" in printed
    assert "\x1b" not in printed


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    ("result", "marks"),
    [
        (NodeValues(GRAPH, np.array([1, 2, np.nan, 4])), 3),
        (Communities(GRAPH, np.array([0, 0, 1, 1])), 2),
        (Pairs(GRAPH, np.array([0]), np.array([3]), np.array([1.0])), 1),
        (Vectors(GRAPH, np.eye(4)), 2),
    ],
)
def test_each_kind_of_result_is_drawn(tmp_path, result, marks):
    (axes,) = kgx.plot(result, tmp_path / "a.png").axes
    assert len(axes.patches) + len(axes.lines) == marks
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
