"""Tables too large for memory, kept on disk in buckets so that all rows of a key can be read together."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgx.core.errors import KgxError
from kgx.core.files import cache_folder

# A table goes to disk once it holds this much, and a part that is read back holds about as much.
PART_BYTES = 48 * 2**20
BYTES_PER_BUCKET = 4_000_000
# What Polars keeps for each text besides its bytes, and roughly what working on a row adds.
_ROW_BYTES = 16
_MOST_WAITING = 100


def bucket_count(files: Iterable[Path], useful_share: float = 1) -> int:
    """Enough buckets that each holds a few hundred thousand rows of packed files."""
    return 1 + int(sum(file.stat().st_size for file in files) * useful_share / BYTES_PER_BUCKET)


class Buckets:
    """Rows with equal keys share a bucket, also across tables with as many buckets. A small table stays in memory.

    Args:
        key: The column that chooses the bucket. One of type UInt64 is taken as a hash, and the buckets are
            then in its order.
        unique: Whether `read` gives equal rows once.
        folder: Where the file is made, which has no name and so cannot be left behind. By default it is kgx's
            cache, since the system's folder for temporary files may be in memory.
    """

    def __init__(
        self,
        schema: Mapping[str, pl.DataType | type[pl.DataType]],
        key: str,
        count: int = 1,
        *,
        unique: bool = False,
        folder: Path | None = None,
    ) -> None:
        self._file: IO[bytes] | None = None
        self.count, self._unique, self._folder = count, unique, folder
        self._empty = pl.DataFrame(schema=schema)
        hashes = pl.col(key) if schema[key] == pl.UInt64 else pl.col(key).hash()
        self._bucket = (hashes // 2**32 * count // 2**32).cast(pl.UInt32)
        self._waiting: list[pl.DataFrame] = []
        self._waiting_bytes = 0
        self._places: list[list[tuple[int, int]]] = [[] for _ in range(count)]
        self._written_sizes = np.zeros(count)

    def add(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        schema = self._empty.schema
        rows = rows if rows.schema == schema else rows.select(schema.names()).cast(schema)
        self._waiting.append(rows)
        self._waiting_bytes += _size(rows)
        if self._waiting_bytes > PART_BYTES:
            self._compact()
            if self._waiting_bytes > PART_BYTES // 2:
                self._write()
        elif len(self._waiting) > _MOST_WAITING:
            # A few rows can hold on to all the text of the batch that they were filtered from.
            self._compact()
            self._waiting = [pl.read_ipc_stream(self._packed(self._waiting[0]))]

    def _compact(self) -> None:
        rows = pl.concat(self._waiting, rechunk=True)
        self._waiting = [rows.unique() if self._unique else rows]
        self._waiting_bytes = _size(self._waiting[0])

    def _packed(self, rows: pl.DataFrame) -> bytes:
        packed = io.BytesIO()
        rows.write_ipc_stream(packed, compression="lz4", compat_level=pl.CompatLevel.oldest())
        return packed.getvalue()

    def _write(self) -> None:
        rows = self._waiting[0].with_columns(_bucket=self._bucket)
        folder = self._folder or cache_folder()
        try:
            if self._file is None:
                folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (see __del__)
            self._file.seek(0, io.SEEK_END)
            for (bucket,), piece in rows.partition_by("_bucket", as_dict=True, include_key=False).items():
                self._places[bucket].append((self._file.tell(), self._file.write(self._packed(piece))))
                self._written_sizes[bucket] += _size(piece)
            self._file.flush()
        except OSError as error:
            if self._folder:
                raise
            raise KgxError(
                f"Cannot work in {folder}: {error.strerror}. Set KGX_CACHE to another folder."
            ) from None
        self._waiting, self._waiting_bytes = [], 0

    @property
    def sizes(self) -> NDArray[np.float64]:
        """About how many bytes each bucket holds."""
        return self._written_sizes + self._waiting_bytes / self.count

    def pieces(self, part: int | range = 0) -> Iterator[pl.DataFrame]:
        """The rows of a bucket or of a run of them, a piece at a time."""
        part = range(part, part + 1) if isinstance(part, int) else part
        if len(self._waiting) > 1:
            self._compact()
        # Filtering what waits would take as long for each of many buckets.
        if self._waiting and len(part) == 1 < self.count:
            self._write()
        for start, length in (place for bucket in part for place in self._places[bucket]):
            assert self._file
            self._file.seek(start)
            yield pl.read_ipc_stream(self._file.read(length))
        is_wanted = self._bucket.is_between(part.start, part.stop - 1)
        for rows in self._waiting:
            yield rows if len(part) == self.count else rows.filter(is_wanted)

    def read(self, part: int | range = 0) -> pl.DataFrame:
        """The rows of a bucket or of a run of them."""
        rows = pl.concat([self._empty, *self.pieces(part)], rechunk=True)
        return rows.unique() if self._unique else rows

    def __del__(self) -> None:
        if self._file:
            # Closing tries once more to write what a full disk refused.
            with suppress(OSError):
                self._file.close()


def _size(rows: pl.DataFrame) -> int:
    return int(rows.estimated_size()) + _ROW_BYTES * len(rows)


def parts(*tables: Buckets) -> Iterator[range]:
    """Cut the buckets into runs, in order, of which the tables together fit in memory."""
    start, size = 0, 0.0
    for bucket, added in enumerate(np.sum([table.sizes for table in tables], axis=0)):
        if size and size + added > PART_BYTES:
            yield range(start, bucket)
            start, size = bucket, 0.0
        size += added
    yield range(start, tables[0].count)
