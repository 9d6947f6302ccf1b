"""The account of a source's invalid lines: the rejects file, and the limit on their share."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

import polars as pl

from kgx.core.errors import KgxError
from kgx.core.files import home_folder
from kgx.core.progress import warn
from kgx.sources.reading import Reading
from kgx.sources.triples import Tally

# Before its end, a source is given up only when this many lines, and over half of all, are invalid.
HOPELESS_COUNT = 1000


class Rejects:
    """Counts one source's statements in a tally, and sets the invalid ones aside.

    Leaving the `with` block checks their share of what was read in it.
    """

    def __init__(self, name: str, reading: Reading, tally: Tally) -> None:
        self.name, self.strict, self.tally = name, reading.strict, tally
        self._limit = reading.max_rejected
        self._path = Path(reading.rejects or _default_path(name))
        self._file: IO[str] | None = None
        self._read_before = tally.read
        self._count = 0
        self._first = ""

    def add(self, line: int, reason: str, text: str) -> None:
        """Count a statement as read and rejected. Under `strict`, stop."""
        reason = reason[:200].rstrip(".")
        if self.strict:
            raise KgxError(f"{self.name}, line {line}: {reason}. Fix it, or leave out --strict.")
        self.tally.read += 1
        self.tally.rejected += 1
        self._count += 1
        self._first = self._first or f"line {line}: {reason}"
        self._file = self._file or self._start_file()
        entry = {"file": self.name, "line": line, "reason": reason, "text": text.rstrip("\r\n")}
        self._file.write(json.dumps(entry, ensure_ascii=False) + "\n")

    def give_up_if_hopeless(self) -> None:
        """Call between batches, so that a large file in the wrong format is refused quickly."""
        if self._count >= HOPELESS_COUNT:
            self._check(max(0.5, self._limit))

    def _check(self, limit: float) -> None:
        read = self.tally.read - self._read_before
        if self._count and self._count / read > limit:
            raise KgxError(
                f"{self._count:,} of {read:,} statements in {self.name} are invalid, over the limit of "
                f"{self._limit * 100:g}%; the first is at {self._first}.\n"
                f"They are listed in {self._path}. Fix them, or raise --max-rejected to go on without them."
            )

    def _start_file(self) -> IO[str]:
        """Open the rejects file, which other sources may share, without this source's earlier entries."""
        own = json.dumps({"file": self.name}, ensure_ascii=False)[:-1].encode(errors="backslashreplace")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._path.is_file():
                with self._path.open("rb") as earlier:
                    others = [entry for entry in earlier if not entry.startswith(own)]
                if not all(entry.startswith(b'{"file": ') for entry in others):
                    raise KgxError(
                        f"{self._path} exists and is not a rejects file. Give --rejects another path."
                    )
                self._path.write_bytes(b"".join(others))
            return self._path.open("a", encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise KgxError(
                f"Cannot write {self._path}: {error.strerror}. Give --rejects another path."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if self._file is None:
            return
        self._file.close()
        if failure is None:
            self._check(self._limit)
            warn(f"Invalid statements left out of {self.name}: {self._count:,}. See {self._path}.")


def counted(batches: Iterator[pl.DataFrame], rejects: Rejects) -> Iterator[pl.DataFrame]:
    """Count batches as read, and hold their source to the limit on rejects."""
    with rejects:
        for batch in batches:
            rejects.tally.read += len(batch)
            rejects.give_up_if_hopeless()
            if len(batch):
                yield batch


def _default_path(name: str) -> Path:
    readable = re.sub(r"[^\w.-]+", "_", name.rsplit("/", 1)[-1])[:60]
    return home_folder() / "rejects" / f"{readable}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}.jsonl"
