"""Shows the name map, and takes that of another database, so that the same queries fit both."""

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
    table = table.rename(str.lower)
    if not {"name", "iri"} <= set(table.columns) or table["name"].null_count() or table["iri"].null_count():
        raise KgxError(
            f"{file} needs a name and an iri in every row. Make it with `kgx names --out {file.name}`."
        )
    many = (
        pl.col("many_valued").cast(pl.String).str.to_lowercase().is_in(["true", "1"])
        if "many_valued" in table
        else False
    )
    return table.select("name", "iri", many=many).fill_null(False).rows()


def _adopt(name_map: StoredNameMap, rows: list[tuple[str, str, bool]]) -> None:
    name_map.adopt([(name, iri) for name, iri, _ in rows])
    many = {name for name, _, is_many in rows if is_many} - name_map.many
    name_map.many |= many
    name_map.unlisted |= many
