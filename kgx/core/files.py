"""Writing a file so that a failure leaves the earlier one whole."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgx.core.errors import KgxError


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
