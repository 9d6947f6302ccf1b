"""A spool as the CSV files of Neo4j's bulk importer.

The importer silently changes some values. A node or link that has one is left to be written over Bolt.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from kgx.core.parallel import map_threads
from kgx.core.progress import Task
from kgx.database.rdf.appearance import Appearance
from kgx.database.rdf.change import Change
from kgx.database.rdf.links import ORIGINS, described, with_ids
from kgx.database.rdf.node_ids import NodeIds
from kgx.database.rdf.nodes import owned
from kgx.database.rdf.ordering import order_by_labels, order_by_type, places
from kgx.database.rdf.spool import LINK, Spool
from kgx.database.rdf.terms import TERMS
from kgx.sources.mapping.columns import distinct
from kgx.sources.mapping.keys import TRIPLE
from kgx.sources.mapping.names import ALL
from kgx.sources.mapping.statements import POSITION

LIST_DELIMITER = "\x1f"
_CONTROL = r"[\x00-\x08\x0a-\x1f]"
# The importer reads a row into a buffer of 4M characters.
_LONGEST_VALUES = 2**19
# A file has one type for each property, so each mixture of types needs a file of its own.
_MOST_FILES = 20
_CELLS = pl.Schema({"owner": pl.UInt32, "name": pl.String, "kind": pl.String, "text": pl.String})


class UnfitError(Exception):
    """The importer cannot take this load, and Bolt must."""


class ImportFiles:
    """Writes files into the spool's folder.

    Attributes:
        arguments: The importer's arguments that name them.
        late_nodes: Pairs of files: nodes that were written bare, and their terms.
        late_links: Pairs of files: links that were left out, and their literals.
    """

    def __init__(self, change: Change, spool: Spool) -> None:
        self._change, self._spool = change, spool
        self._numbers = count()
        self._node_count = 0
        self._ids = NodeIds(spool.folder)
        self.arguments: list[str] = []
        self.late_nodes: list[list[Path]] = []
        self.late_links: list[list[Path]] = []

    def _path(self, ending: str) -> Path:
        return self._spool.folder / f"import-{next(self._numbers)}.{ending}"

    def _set_aside(self, *tables: pl.DataFrame) -> list[Path]:
        paths = [self._path("arrow") for _ in tables]
        for table, path in zip(tables, paths, strict=True):
            table.write_ipc(path)
        return paths

    def add_statements(self, progress: Task) -> None:
        # One part is written while the next is read.
        for size in map_threads(lambda part: self._add_nodes(*part), self._spool.node_parts(), threads=1):
            progress.advance(size)
        for size in map_threads(lambda part: self._add_links(*part[:2]), self._spool.link_parts(), threads=1):
            progress.advance(size)

    def _add_nodes(self, nodes: pl.DataFrame, all_terms: pl.DataFrame) -> int:
        if (
            nodes["key"].str.contains(_CONTROL).any()
            or (nodes["key"].str.len_bytes() > _LONGEST_VALUES).any()
        ):
            raise UnfitError
        terms = owned(all_terms, nodes).drop("blank")
        appearance = Appearance(terms, len(nodes), self._change.name_map)
        labels = appearance.labels(nodes["structure"])
        order = order_by_labels(labels)
        nodes = nodes.with_columns(id=places(order) + self._node_count, existed=False)
        self._node_count += len(nodes)
        self._ids.add(nodes)
        cells = self._cells(appearance)
        if len(late := _late_owners(appearance, cells)):
            self.late_nodes.append(
                self._set_aside(nodes[late], all_terms.join(nodes[late], on="owner", how="semi"))
            )
            appearance.clear(late)
            labels = appearance.labels(nodes["structure"])
            terms, cells = (each.filter(~pl.col("owner").is_in(late.implode())) for each in (terms, cells))
        self._change.count("stated", all_terms)
        self._change.count("added", terms)

        columns = {
            ":ID": nodes["id"],
            "uri": _quoted(nodes["uri"]),
            TERMS: _quoted(appearance.terms()),
            ":LABEL": labels.str.replace_all(":", LIST_DELIMITER, literal=True),
        }
        self._write("nodes", _rows(columns)[order], pl.concat([cells, self._structural_cells(nodes)]))
        return len(all_terms)

    def _add_links(self, stated: pl.DataFrame, literals: pl.DataFrame) -> int:
        size = len(stated)
        stated, literals = (
            distinct(with_ids(stated, self._ids)),
            with_ids(literals, self._ids, among=stated),
        )
        self._change.count("stated", stated)
        self._change.count("added", stated)
        links, appearance = described(stated[order_by_type(stated)], literals, self._change)
        cells = self._cells(appearance)
        columns = {TERMS: _quoted(appearance.terms().replace("", None))} if len(cells) else {}
        rows = _rows(
            columns
            | {
                ":START_ID": links["owner"],
                ":END_ID": links["target"],
                ":TYPE": links["link"],
                ORIGINS: links["origins"],
            }
        )
        if len(late := _late_owners(appearance, cells)):
            late_rows = (
                each.join(links[late], on=LINK, how="semi", nulls_equal=True) for each in (stated, literals)
            )
            self.late_links.append(self._set_aside(*late_rows))
            rows = rows.filter(~pl.col("owner").is_in(late.implode()))

        numbers = _cells_of(links.select(pl.col("link_position").alias(POSITION)).with_row_index("owner"))
        cells = pl.concat([cells, numbers])
        has_several = pl.col(ORIGINS).str.contains(",", literal=True)
        listed = rows.filter(has_several).with_columns(pl.col(ORIGINS).str.replace_all(",", LIST_DELIMITER))
        for some, kind in ((rows.filter(~has_several), "long"), (listed, "long[]")):
            own_cells = cells.join(some, on="owner", how="semi") if len(cells) else cells
            self._write("relationships", some.rename({ORIGINS: f"{ORIGINS}:{kind}"}), own_cells)
        return size

    def add_records(self, label: str, records: Sequence[Mapping[str, Any]]) -> None:
        """Add kgx's own records, whose values are texts, whole numbers, booleans or lists of texts."""
        rows = []
        for owner, record in enumerate(records):
            for name, value in record.items():
                texts = value if isinstance(value, list | tuple) else [] if value is None else [str(value)]
                if (
                    any(not text or min(text) < " " for text in texts)
                    or sum(map(len, texts)) > _LONGEST_VALUES
                ):
                    raise UnfitError
                kind = {bool: "boolean", int: "long", str: "string"}.get(type(value), "string[]")
                if texts:
                    rows.append((owner, name, kind, LIST_DELIMITER.join(texts)))
        ids = pl.int_range(len(records), eager=True) + self._node_count
        self._node_count += len(records)
        columns = {":ID": ids, ":LABEL": pl.repeat(label, len(records), eager=True)}
        self._write("nodes", _rows(columns), pl.DataFrame(rows, _CELLS, orient="row"))

    def _cells(self, appearance: Appearance) -> pl.DataFrame:
        scalars = appearance.shown.filter("is_scalar").select(
            "owner", "name", pl.col("kind").cast(str), "text"
        )
        lists = (
            appearance.shown.filter("is_item", pl.col("name").is_in(self._change.name_map.many))
            .group_by("owner", "name")
            .agg(kind=pl.col("item_kind").first(), text="item")
            .with_columns(
                pl.col("name") + ALL,
                pl.col("kind").cast(str) + "[]",
                pl.col("text").list.join(LIST_DELIMITER),
            )
        )
        return pl.concat([scalars, lists])

    def _structural_cells(self, nodes: pl.DataFrame) -> pl.DataFrame:
        numbered = nodes.with_row_index("owner_row").select("key", "uri", "structure", owner="owner_row")
        long = numbered.filter(pl.col("uri") != pl.col("key")).select("owner", kgx_iri="key")
        triples = numbered.filter(pl.col("structure") == TRIPLE)
        shown = self._spool.triple_properties(triples["key"]).with_columns(triples["owner"])
        return pl.concat([_cells_of(long), _cells_of(shown)])

    def _write(self, role: str, rows: pl.DataFrame, cells: pl.DataFrame) -> None:
        """Write rows that go on with the `cells` of their owner."""
        mixtures = _mixtures(cells)
        if mixtures.is_empty():
            self._write_file(role, rows, cells)
            return
        rows, cells = (
            each.join(mixtures, on="owner", how="left", maintain_order="left") for each in (rows, cells)
        )
        cells_by_mixture = cells.partition_by("mixture", as_dict=True)
        for mixture, some in rows.partition_by("mixture", as_dict=True, include_key=False).items():
            self._write_file(role, some, cells_by_mixture.get(mixture, cells.clear()))

    def _write_file(self, role: str, rows: pl.DataFrame, cells: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        # With the commonest properties first, most rows end early.
        headings = (
            cells.group_by("name", "kind")
            .len()
            .sort("len", "name", descending=True)
            .with_row_index("place", 1)
        )
        header = [*rows.columns[1:], *(f"{name}:{kind}" for _, name, kind, _ in headings.iter_rows())]
        if len(cells):
            placed = cells.join(headings, on=["name", "kind"]).sort("owner", "place")
            before = (
                pl.when(pl.col("owner") == pl.col("owner").shift()).then(pl.col("place").shift()).otherwise(0)
            )
            gaps = placed.select(pl.col("place") - before - 1).to_series()
            commas = pl.Series(["," * gap for gap in gaps.unique().sort()]).gather(gaps.rank("dense") - 1)
            rests = placed.select("owner", rest=commas + _quoted(placed["text"]))
            rests = rests.group_by("owner").agg("rest").with_columns(pl.col("rest").list.join(","))
            # The importer reads on into the next line after a short row that ends in an empty field.
            last = pl.concat_str(rows.columns[-1], "rest", separator=",", ignore_nulls=True)
            rows = (
                rows.join(rests, on="owner", how="left", maintain_order="left")
                .with_columns(last)
                .drop("rest")
            )
        path = self._path("csv")
        with path.open("wb") as file:
            file.write(f"{','.join(header)}\n".encode())
            file.flush()
            rows.drop("owner").write_csv(file, include_header=False, quote_style="never")
        self.arguments.append(f"--{role}={path}")


def _rows(columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(columns).with_row_index("owner")


def _late_owners(appearance: Appearance, cells: pl.DataFrame) -> pl.Series:
    """The owners of values that the importer would change or refuse."""
    text = pl.col("text")
    # The importer trims the items of a list, and drops an empty one.
    has_bare_item = text.str.contains(
        rf"(^|{LIST_DELIMITER})( |\t|{LIST_DELIMITER}|$)|[ \t]({LIST_DELIMITER}|$)"
    )
    sizes = appearance.shown.group_by("owner").agg(size=(pl.col("object").str.len_bytes() + 100).sum())
    mixtures = _mixtures(cells)
    common = mixtures["mixture"].value_counts(sort=True).head(_MOST_FILES)
    owners = [
        appearance.shown.filter(pl.col("object").str.contains(_CONTROL))["owner"],
        cells.filter(pl.col("kind") == "string[]").filter(has_bare_item)["owner"],
        sizes.filter(pl.col("size") > _LONGEST_VALUES)["owner"],
        mixtures.join(common, on="mixture", how="anti")["owner"],
    ]
    return pl.concat(owners).unique().sort()


def _quoted(texts: pl.Series) -> pl.Series:
    return '"' + texts.str.replace_all('"', '""', literal=True) + '"'


def _cells_of(table: pl.DataFrame) -> pl.DataFrame:
    """The cells of a table of texts and whole numbers."""
    return pl.concat(
        table.drop_nulls(name).select(
            "owner",
            name=pl.lit(name),
            kind=pl.lit("long" if kind.is_integer() else "string"),
            text=pl.col(name).cast(str),
        )
        for name, kind in table.drop("owner").schema.items()
    )


def _mixtures(cells: pl.DataFrame) -> pl.DataFrame:
    """The owners that have a property in another type than its commonest, and which those are, as `mixture`."""
    kinds = cells.group_by("name", "kind").len().sort("len", "kind", descending=True)
    rarer = kinds.filter(~pl.col("name").is_first_distinct())
    return (
        cells.join(rarer, on=["name", "kind"], how="semi")
        .sort("name")
        .group_by("owner")
        .agg(mixture=pl.concat_str("name", "kind", separator=":").str.join(","))
    )
