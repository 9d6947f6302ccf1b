"""Writes a result back."""

import time
from collections.abc import Sequence
from typing import Annotated

from kgx.core.errors import UsageError
from kgx.core.options import Flag, with_options
from kgx.core.progress import warn
from kgx.core.results import Model, Result, Summary, Values
from kgx.database.connection import Connection, DatabaseError
from kgx.database.lease import lease
from kgx.database.results.plan import make_plan, wanted_indexes
from kgx.database.results.rewrite import Rewrite


@with_options
def write(
    db: Connection,
    result: Result,
    name: str,
    *,
    replace: bool = False,
    index: bool = True,
    index_types: Annotated[Sequence[str], Flag("--index-type")] = (),
    dry_run: bool = False,
) -> Summary:
    """Store a result's main value as the property `name` and its others as `name_column`, and index it.

    Pairs become derived relationships of type `name`. Values that an earlier run on the same selection wrote,
    and this one does not, are removed. A node that was deleted or replaced meanwhile is counted as `missing`.

    Args:
        replace: Overwrite a property that kgx did not write.
        index: Create the range or vector index that fits.
        index_types: Index the values of relationships of these types.
    """
    started = time.perf_counter()
    result = result.output if isinstance(result, Model) else result
    if not isinstance(result, Values):
        raise UsageError("This result has no values for nodes or relationships to write. Save it with --out.")
    if dry_run:
        plan = make_plan(db, result, name, replace=replace)
        wanted_indexes(plan, result, index_types)
        return Summary(
            {
                "property": name,
                "dry_run": True,
                "written": plan.located,
                "missing": plan.expected - plan.located,
            }
        )
    with lease(db, f"write:{name}") as held:
        plan = make_plan(db, result, name, replace=replace)
        rewrite = Rewrite(held, plan, wanted_indexes(plan, result, index_types) if index else [])
        rewrite.begin()
        try:
            written, removed, indexes = rewrite.write(result), rewrite.remove_stale(), rewrite.finish()
        except DatabaseError as error:
            left = f"{name!r} is partly written and marked so: write it again, or run `kgx drop {name}`."
            raise type(error)(f"{error}\n{left}", error.code) from error
    if missing := plan.expected - written:
        warn(f"{missing:,} values of {name!r} were not written: what they belong to has changed or is gone.")
    figures = {
        "property": name,
        "written": written,
        "missing": missing,
        "removed": removed,
        "indexes": indexes,
    }
    return Summary(figures | {"seconds": time.perf_counter() - started})
