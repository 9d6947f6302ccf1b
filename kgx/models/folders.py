"""Replacing a folder so that a crash or a full disk leaves either the earlier one or the new one, whole."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to fill with files, which then takes the place of `folder`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    for side in _sides(folder):
        writer = side.name.removeprefix(_prefix(folder)).partition("-")[0]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            _clear(side, folder)
    side = Path(tempfile.mkdtemp(dir=folder.parent, prefix=f"{_prefix(folder)}{os.getpid()}-"))
    try:
        (new := side / "new").mkdir()
        yield new
        for path in new.iterdir():
            flush_to_disk(path)
        if folder.exists():
            folder.rename(side / "old")
        new.rename(folder)
    finally:
        _clear(side, folder)


def last_whole(folder: Path) -> Path:
    """`folder`, or its earlier state if a writer has moved that aside and not yet put the new one in."""
    return next((side / "old" for side in _sides(folder) if _is_half_swapped(side, folder)), folder)


def flush_to_disk(path: Path) -> None:
    """Some file systems report a full disk only now."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _prefix(folder: Path) -> str:
    return f".{folder.name}.saving-"


def _sides(folder: Path) -> list[Path]:
    return sorted(folder.parent.glob(f"{glob.escape(_prefix(folder))}*"))


def _is_half_swapped(side: Path, folder: Path) -> bool:
    return (side / "old").exists() and (side / "new").exists() and not folder.exists()


def _clear(side: Path, folder: Path) -> None:
    if _is_half_swapped(side, folder):
        (side / "old").rename(folder)
    shutil.rmtree(side, ignore_errors=True)
