"""A result as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kgx.core.errors import UsageError, listing
from kgx.core.files import check_writable, replacing
from kgx.core.results import Chart, Communities, Model, Result, Values, Vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_BARS = 20
_POINTS = 5000
_COLOURS = 10
_LABEL_LENGTH = 44


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise UsageError(
            f"Cannot tell the format of {path}. End its name in one of {listing(PICTURE_SUFFIXES)}."
        )
    check_writable(path)


def plot(result: Result, path: Path | str | None = None) -> "Figure":
    """Draw a result's own charts, else the one that suits its kind, and save it as PNG, SVG or PDF."""
    import matplotlib
    from matplotlib.figure import Figure

    charts = result.charts or [default_chart(result)]
    # A name that holds dollar signs is not a formula.
    with matplotlib.rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(8, 5 * len(charts)), layout="constrained")
        for axes, chart in zip(figure.subplots(len(charts), squeeze=False)[:, 0], charts, strict=True):
            _draw(axes, chart)
        if path is not None:
            check_picture_path(Path(path))
            with replacing(Path(path)) as new:
                figure.savefig(new, dpi=130)
    return figure


def default_chart(result: Result) -> Chart:
    result = result.output if isinstance(result, Model) else result
    if isinstance(result, Vectors):
        return _vector_map(result)
    if isinstance(result, Communities):
        largest = result.overview().head(_BARS).with_columns(pl.col("members").list.head(2).list.join(", "))
        return Chart("Largest communities", largest, "members", "size", style="bars")
    if not isinstance(result, Values):
        raise UsageError("This result has nothing to plot.")
    main = result.values.columns[0]
    if not result.values[main].dtype.is_numeric():
        counts = result.values.group_by(main).len("count").sort("count", descending=True).head(_BARS)
        return Chart(result.run.name, counts, main, "count", style="bars")
    top = result.head(_BARS).drop_nulls(main)
    if "name" not in top:
        top = top.with_columns(name=pl.col("head_name") + " \N{EN DASH} " + pl.col("tail_name"))
    return Chart(f"Top by {result.run.name}", top, "name", main, style="bars")


def _vector_map(vectors: Vectors) -> Chart:
    sample = np.random.default_rng(0).permutation(len(vectors.matrix))[:_POINTS]
    centred = vectors.matrix[sample] - vectors.matrix[sample].mean(0)
    points = np.pad(centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T, ((0, 0), (0, 1)))
    kinds = vectors.graph.kinds.gather(vectors.rows[sample])
    table = pl.DataFrame({"first component": points[:, 0], "second component": points[:, 1], "kind": kinds})
    x, y, series = table.columns
    return Chart("Vectors by their principal components", table, x, y, series, "points")


def _draw(axes: "Axes", chart: Chart) -> None:
    axes.set_title(chart.title)
    if chart.style == "bars":
        places = np.arange(len(chart.table))
        axes.barh(places, chart.table[chart.y].to_numpy(), log=chart.log_y)
        axes.set_yticks(places, [_short(each) for each in chart.table[chart.x].to_list()])
        axes.invert_yaxis()
        axes.set_xlabel(chart.y)
        return
    groups = _series(chart)
    dots: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 2 if len(chart.table) > 1000 else 4}
    lines = [
        axes.plot(
            rows[chart.x].to_numpy(), rows[chart.y].to_numpy(), **(dots if chart.style == "points" else {})
        )[0]
        for rows in groups.values()
    ]
    if len(lines) > _COLOURS:
        lines[-1].set(color="lightgrey", zorder=0)
    axes.set(xlabel=chart.x, ylabel=chart.y)
    for is_log, scale, axis in (
        (chart.log_x, axes.set_xscale, axes.xaxis),
        (chart.log_y, axes.set_yscale, axes.yaxis),
    ):
        if is_log:
            scale("log")
            # The usual labels are formulas, which are turned off.
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    if chart.series:
        axes.legend(
            lines, [_short(name) for name in groups], loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )


def _series(chart: Chart) -> dict[str, pl.DataFrame]:
    """The rows of each series. Those beyond the number of colours are lumped together."""
    if chart.series is None:
        return {"": chart.table}
    table = chart.table.with_columns(pl.col(chart.series).cast(pl.String).fill_null("none"))
    groups = {str(name): rows for (name,), rows in table.group_by(chart.series, maintain_order=True)}
    if len(groups) <= _COLOURS:
        return groups
    names = sorted(groups, key=lambda name: -len(groups[name]))
    return {name: groups[name] for name in names[:_COLOURS]} | {
        "all others": pl.concat(map(groups.__getitem__, names[_COLOURS:]))
    }


def _short(value: object) -> str:
    text = str(value)
    return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"
