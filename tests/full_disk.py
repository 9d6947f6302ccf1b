"""A full disk, for this process."""

from contextlib import contextmanager

import pytest


@contextmanager
def file_size_limit(size):
    """Writing beyond this many bytes of any file fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
