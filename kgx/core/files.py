"""Where kgx keeps its files, and writing one so that a failure leaves the earlier one whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from kgx.core.errors import KgxError


def home_folder() -> Path:
    """KGX_HOME, else the user's data folder."""
    return Path(os.environ.get("KGX_HOME") or user_data_path("kgx")).expanduser()


def cache_folder() -> Path:
    """KGX_CACHE, else the user's cache folder."""
    return Path(os.environ.get("KGX_CACHE") or user_cache_path("kgx")).expanduser()


def check_writable(path: Path) -> None:
    """Refuse, before any long work, a path where no file can be made."""
    if path.is_dir():
        raise KgxError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise KgxError(f"Cannot write {path}: the folder {path.parent} does not exist.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path of the same name to write to, which takes the place of `path` on success."""
    check_writable(path)
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".kgx-") as side:
        new = Path(side, path.name)
        yield new
        if path.exists():
            shutil.copymode(path, new)
        new.replace(path)
