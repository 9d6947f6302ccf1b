"""The report as one HTML file, which loads nothing and runs no script."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2
import polars as pl

from kgx.core.results import Chart, Summary
from kgx.report.plots import plot
from kgx.report.terminal import cell_text

_COLOURS = ("#4269d0", "#e8890c", "#d9412c", "#22a699", "#3ca951", "#e069a8", "#8b4fe0", "#9c6b4e")
_OTHER_COLOUR = "#9498a0"
_SHOWN_ROWS = 15


@dataclass(frozen=True)
class Part:
    """A table, picture or map of a section, under a heading.

    Attributes:
        points: The `x`, `y`, `name` and `kind` of each node on a map.
    """

    heading: str = ""
    note: str = ""
    table: pl.DataFrame | None = None
    chart: Chart | None = None
    points: pl.DataFrame | None = None
    wide: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    figures: Mapping[str, Any]
    sections: Mapping[str, Sequence[Part]] = field(default_factory=dict)

    def html(self) -> str:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters.update(text=_text, picture=_picture, mapped=_mapped)
        template = environment.from_string((files("kgx.report") / "page.html").read_text(encoding="utf-8"))
        return template.render(page=self, shown_rows=_SHOWN_ROWS)


def _text(value: Any) -> str:
    is_large = type(value) in (int, float) and 1000 <= abs(value) < 1e15
    return f"{value:,.0f}" if is_large else cell_text(value)


def _picture(chart: Chart) -> str:
    figure, image = plot(Summary(charts=[chart])), io.BytesIO()
    figure.set_size_inches(5.6, 3.6)
    figure.savefig(image, format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def _fitted(values: pl.Expr, size: int) -> pl.Expr:
    shares = ((values - values.min()) / (values.max() - values.min())).fill_nan(0.5)
    return (2 + (size - 4) * shares).cast(pl.Float64).round(2)


def _mapped(points: pl.DataFrame) -> dict[str, Any]:
    """Points within a box of 100 by 70, coloured by their commonest kinds."""
    kinds = points["kind"].drop_nulls().value_counts().sort("count", "kind", descending=[True, False])["kind"]
    colours = dict(zip(kinds, _COLOURS, strict=False))
    placed = points.with_columns(x=_fitted(pl.col("x"), 100), y=_fitted(pl.col("y"), 70))
    dots = [row | {"colour": colours.get(row["kind"], _OTHER_COLOUR)} for row in placed.iter_rows(named=True)]
    return {"dots": dots, "legend": colours | ({"other": _OTHER_COLOUR} if len(kinds) > len(colours) else {})}
