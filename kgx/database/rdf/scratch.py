"""A folder for a load's working files, which may be gigabytes, and must not outlive a killed load for long."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "kgx-spool-"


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
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "lock")),
    ):
        Path(folder, "in-use").touch()
        yield Path(folder)
