"""The ids that the database gave to the nodes of a spool, kept on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl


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
                file.write(nodes[name].to_numpy().astype(kind, copy=False).data)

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
