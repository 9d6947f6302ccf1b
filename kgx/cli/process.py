"""The process of the `kgx` command, set up to start and end quickly."""

import gc
import inspect
import sys
from typing import NoReturn

from kgx.cli.main import main

# What these libraries import if it is installed, for features that no command uses.
_EXTRAS = {"neo4j": ("pandas", "pyarrow"), "sklearn": ("pandas",), "igraph": ("matplotlib",)}


class _WithoutExtras:
    """Hides each library's extras from that library alone."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        frame = inspect.currentframe()
        while frame and frame.f_globals.get("__name__", "").startswith((__name__, "importlib")):
            frame = frame.f_back
        importer = frame.f_globals.get("__name__", "") if frame else ""
        if name in _EXTRAS.get(importer.partition(".")[0], ()):
            raise ModuleNotFoundError(name=name)


def run() -> NoReturn:
    sys.meta_path.insert(0, _WithoutExtras)
    # Imports make a million objects that all stay, and the collector would go over them again and again.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)
