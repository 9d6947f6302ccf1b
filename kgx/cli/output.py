"""The output options of every command."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from kgx.core.options import Count, Flag, with_options
from kgx.core.results import Model, Result
from kgx.report.files import as_json, check_table_path, rows_as_json, save
from kgx.report.plots import check_picture_path, plot
from kgx.report.terminal import show


@dataclass(frozen=True)
class Output:
    """Where a result goes.

    Attributes:
        out: Write the table to a .parquet, .csv, .tsv or .json file.
        plot: Draw the result into a .png, .svg or .pdf file.
        top: Limit the rows.
        json: Print one JSON object: the figures, and the table as `rows`.
        quiet: Show warnings and errors, but no progress.
    """

    out: Path | None = None
    plot: Path | None = None
    top: Count | None = None
    json: bool = False
    quiet: Annotated[bool, Flag("--quiet", "-q")] = False

    def save_files(self, result: Result) -> None:
        if self.out:
            save(result, self.out, top=self.top)
        if self.plot:
            plot(result, self.plot)

    def emit(self, result: Result) -> None:
        self.save_files(result)
        if self.json:
            print(self._json(result))
        else:
            show(result, self.top)

    def _json(self, result: Result) -> str:
        figures = as_json(result.summary)
        # Rows that went to a file, or that are a model's vectors, are printed only on request.
        if self.top is None and (self.out or (isinstance(result, Model) and result.predictions is None)):
            return figures
        table = result.head(self.top)
        if not table.width:
            return figures
        return f'{figures[:-1]}{", " * bool(result.summary)}"rows": {rows_as_json(table)}}}'


@with_options
def prepare_output(*, output: Output = Output()) -> Output:
    """Refuse an output that would fail, before the work is done."""
    if output.out:
        check_table_path(output.out)
    if output.plot:
        check_picture_path(output.plot)
    if output.quiet:
        os.environ["KGX_QUIET"] = "1"
    return output
