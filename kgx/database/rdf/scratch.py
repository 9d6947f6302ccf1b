"""A folder for a load's working files, which may be gigabytes, and must not outlive a killed load for long."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from kgx.core.errors import KgxError

_PREFIX = "kgx-spool-"


@contextmanager
def explaining_scratch() -> Iterator[None]:
    """Turn a failure to write a working file into a message."""
    try:
        yield
    except OSError as error:
        raise KgxError(
            f"Cannot write working files in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR to a roomier folder."
        ) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a new folder, locked while in use, after removing those whose lock nobody holds any more."""
    for marker in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/in-use"):
        # The lock's time-out is an OSError too.
        with suppress(OSError):
            with FileLock(marker.with_name("lock"), blocking=False):
                marker.unlink()
            shutil.rmtree(marker.parent)
    with (
        explaining_scratch(),
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "lock")),
    ):
        Path(folder, "in-use").touch()
        yield Path(folder)
