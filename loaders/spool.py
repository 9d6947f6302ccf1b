"""Rows parked on disk, so that joining two parts of a dump takes memory for one bucket only."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.files import cache_folder

BUFFERED_ROWS = 250_000
# With many buckets, each write must still be large enough to repay its cost.
ROWS_PER_WRITE = 4000
BYTES_PER_BUCKET = 4_000_000


def bucket_count(files: Iterable[Path], useful_share: float = 1) -> int:
    """Enough buckets that each holds a few hundred thousand rows of packed files."""
    return 1 + int(sum(file.stat().st_size for file in files) * useful_share / BYTES_PER_BUCKET)


class Spool:
    """Rows with equal keys share a bucket, also across spools with as many buckets."""

    def __init__(
        self, schema: Mapping[str, pl.DataType | type[pl.DataType]], key: str, buckets: int = 1
    ) -> None:
        self._empty, self._key = pl.DataFrame(schema=schema), key
        self._places: list[list[tuple[int, int]]] = [[] for _ in range(buckets)]
        self._buffer: list[pl.DataFrame] = []
        self._buffered = 0
        self._file: IO[bytes] | None = None

    def add(self, rows: pl.DataFrame) -> None:
        if len(rows):
            schema = self._empty.schema
            self._buffer.append(rows if rows.schema == schema else rows.select(schema.names()).cast(schema))
            self._buffered += len(rows)
        full = self._buffered >= max(BUFFERED_ROWS, ROWS_PER_WRITE * (len(self._places) - 1))
        # A few rows can hold on to all the text of the batch that they were filtered from.
        if full or len(self._buffer) >= 100:
            self._flush()

    def bucket(self, number: int) -> pl.DataFrame:
        return pl.concat([self._empty, *self.pieces(number)], rechunk=True)

    def pieces(self, number: int = 0) -> Iterator[pl.DataFrame]:
        """A bucket's rows, a part at a time."""
        if self._buffer and (self._file or len(self._places) > 1):
            self._flush()
        if self._file is None:
            yield pl.concat([self._empty, *self._buffer])
            return
        for start, size in self._places[number]:
            self._file.seek(start)
            yield pl.read_ipc_stream(self._file.read(size))

    def _flush(self) -> None:
        parts = self._parts(pl.concat(self._buffer, rechunk=True))
        self._buffer, self._buffered = [], 0
        try:
            if self._file is None:
                # The system's folder for temporary files may be in memory. This file leaves no name behind.
                cache_folder().mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115 (see __del__)
            for (number,), part in parts.items():
                packed = io.BytesIO()
                part.write_ipc_stream(packed, compression="lz4", compat_level=pl.CompatLevel.oldest())
                self._places[number].append(
                    (self._file.seek(0, io.SEEK_END), self._file.write(packed.getbuffer()))
                )
            self._file.flush()
        except OSError as error:
            raise KgxError(
                f"Cannot work in {cache_folder()}: {error.strerror}. Set KGX_CACHE to another folder."
            ) from None

    def _parts(self, rows: pl.DataFrame) -> dict[tuple[int, ...], pl.DataFrame]:
        if len(self._places) == 1:
            return {(0,): rows}
        rows = rows.with_columns(bucket=rows[self._key].hash() % len(self._places))
        return rows.partition_by("bucket", as_dict=True, include_key=False)

    def __del__(self) -> None:
        if self._file:
            self._file.close()
