"""Shows the name map, and takes that of another database, so that the same queries fit both."""

import re
from pathlib import Path

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.database.connection import Connection
from kgx.database.lease import lease
from kgx.database.name_map import StoredNameMap, change_name_map, read_name_map
from kgx.database.rdf.change import LEASE, Change
from kgx.database.rdf.upkeep import fill_lists
from kgx.sources.tables import read_table

_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0", ""), False)


@with_options
def names(db: Connection, *, adopt: Path | None = None, dry_run: bool = False) -> Summary:
    """List the name of each IRI. `--out names.csv` saves the map, and `--adopt` gives it to another database.

    Args:
        adopt: A table with the columns name and iri, and optionally many_valued, whose names later loads will
            use. It is refused whole if it would change a name.
    """
    name_map = read_name_map(db) if db.exists or adopt is None else StoredNameMap()
    before = len(name_map.iris)
    if adopt is not None:
        rows = _read(adopt)
        _adopt(name_map, rows)
        if not dry_run:
            db.create()
            with lease(db, LEASE) as held:
                change_name_map(db, lambda stored: _adopt(stored, rows), held.check)
                name_map = read_name_map(db)
                fill_lists(Change(db, held, name_map), name_map.unlisted)
    table = pl.DataFrame(
        [(name, iri, name in name_map.many) for name, iri in sorted(name_map.iris.items())],
        {"name": pl.String, "iri": pl.String, "many_valued": pl.Boolean},
        orient="row",
    )
    return Summary({"names": len(table)} | ({} if adopt is None else {"adopted": len(table) - before}), table)


def _read(file: Path) -> list[tuple[str, str, bool]]:
    table = read_table(file, typed=False, header=True)
    table = table.rename(lambda name: re.sub(r"\W+", "_", name.strip().lower()))
    if not {"name", "iri"} <= set(table.columns) or table["name"].null_count() or table["iri"].null_count():
        raise KgxError(
            f"{file} needs a name and an iri in every row. Make it with `kgx names --out {file.name}`."
        )
    flags = table.get_column("many_valued", default=pl.Series([""] * len(table), dtype=pl.String))
    flags = flags.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    if unclear := set(flags) - _FLAGS.keys():
        raise KgxError(f"{file} has {min(unclear)!r} as many_valued. Write true or false.")
    return list(zip(table["name"], table["iri"], map(_FLAGS.__getitem__, flags), strict=True))


def _adopt(name_map: StoredNameMap, rows: list[tuple[str, str, bool]]) -> None:
    name_map.adopt([(name, iri) for name, iri, _ in rows])
    many = {name for name, _, is_many in rows if is_many} - name_map.many
    name_map.many |= many
    name_map.unlisted |= many
