"""Tables too large for memory, kept on disk in buckets so that all rows of a node can be read together."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

BUCKETS = 256
# A table goes to disk once it holds this much, and a part that is read back holds about as much.
PART_BYTES = 48 * 2**20
# What Polars keeps for each text besides its bytes, and roughly what working on a row adds.
_ROW_BYTES = 16
_BUCKET = (pl.col("owner") // (2**64 // BUCKETS)).cast(pl.UInt8)


class Buckets:
    """Rows in buckets by the top bits of the hash in their `owner` column. A small table stays in memory."""

    def __init__(self, path: Path, schema: pl.Schema, *, unique: bool = False) -> None:
        self._path, self._schema, self._unique = path, schema, unique
        self._waiting = [pl.DataFrame(schema=schema)]
        self._waiting_bytes = 0
        self._pieces: list[list[tuple[int, int]]] = [[] for _ in range(BUCKETS)]
        self._written_sizes = np.zeros(BUCKETS)

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        rows = rows.select(self._schema.names()).cast(self._schema)
        self._waiting.append(rows)
        self._waiting_bytes += _size(rows)
        if self._waiting_bytes > PART_BYTES:
            self.compact()
            if self._waiting_bytes > PART_BYTES // 2:
                self._write()

    def compact(self) -> None:
        rows = pl.concat(self._waiting, rechunk=True)
        self._waiting = [rows.unique() if self._unique else rows]
        self._waiting_bytes = _size(self._waiting[0])

    def _write(self) -> None:
        rows = self._waiting[0].with_columns(bucket=_BUCKET)
        with self._path.open("ab") as file:
            for (bucket,), piece in rows.partition_by("bucket", as_dict=True, include_key=False).items():
                packed = piece.write_ipc(None).getbuffer()
                self._pieces[bucket].append((file.tell(), len(packed)))
                self._written_sizes[bucket] += _size(piece)
                file.write(packed)
        self._waiting, self._waiting_bytes = [pl.DataFrame(schema=self._schema)], 0

    @property
    def sizes(self) -> NDArray[np.float64]:
        """About how many bytes each bucket holds."""
        return self._written_sizes + self._waiting_bytes / BUCKETS

    def read(self, part: range) -> pl.DataFrame:
        """The rows of some buckets."""
        tables = [pl.concat(self._waiting)]
        if len(part) < BUCKETS:
            tables = [tables[0].filter(_BUCKET.is_between(part.start, part.stop - 1))]
        if self._path.exists():
            with self._path.open("rb") as file:
                for start, length in (piece for bucket in part for piece in self._pieces[bucket]):
                    file.seek(start)
                    tables.append(pl.read_ipc(io.BytesIO(file.read(length))))
        rows = pl.concat(tables, rechunk=True)
        return rows.unique() if self._unique and len(self._waiting) + len(tables) > 2 else rows


def _size(rows: pl.DataFrame) -> int:
    return int(rows.estimated_size()) + _ROW_BYTES * len(rows)


def parts(*tables: Buckets) -> Iterator[range]:
    """Cut the buckets into runs, in order, of which the tables together fit in memory."""
    start, size = 0, 0.0
    for bucket, added in enumerate(sum((table.sizes for table in tables), np.zeros(BUCKETS))):
        if size and size + added > PART_BYTES:
            yield range(start, bucket)
            start, size = bucket, 0.0
        size += added
    yield range(start, BUCKETS)


class NodeIds:
    """The database's id for the hash of each node's key. It is filled in rising order of hash, then read."""

    _COLUMNS = (("owner", np.uint64), ("id", np.int64), ("existed", np.bool_), ("blank", np.bool_))

    def __init__(self, folder: Path) -> None:
        self._paths = {name: folder / f"ids-{name}" for name, _ in self._COLUMNS}
        for path in self._paths.values():
            path.write_bytes(b"")

    def add(self, nodes: pl.DataFrame) -> None:
        for name, kind in self._COLUMNS:
            with self._paths[name].open("ab") as file:
                nodes[name].to_numpy().astype(kind, copy=False).tofile(file)

    def find(self, hashes: pl.Series, columns: Sequence[str] = ("id",)) -> list[pl.Series]:
        """The `id` of each node, whether it `existed` before this load, or whether it is `blank`."""
        kinds = dict(self._COLUMNS)
        if hashes.is_empty():
            return [pl.Series(name, np.empty(0, kinds[name])) for name in columns]
        stored = {name: np.memmap(self._paths[name], kinds[name], "r") for name in ("owner", *columns)}
        # Searching in order keeps to the processor's cache.
        order = np.argsort(hashes.to_numpy())
        rows = np.empty(len(hashes), np.int64)
        rows[order] = np.searchsorted(stored["owner"], hashes.to_numpy()[order])
        return [pl.Series(name, stored[name][rows]) for name in columns]
