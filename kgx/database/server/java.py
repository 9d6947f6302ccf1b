"""Finds a Java that can run Neo4j."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from kgx.core.errors import KgxError
from kgx.core.progress import task

_INSTALLED = Path("/usr/lib/jvm")


@cache
def find_java(oldest: int) -> str:
    """The first Java that is new enough: JAVA_HOME's, PATH's, another installed one, or a fetched Temurin."""
    home = os.environ.get("JAVA_HOME")
    chosen = [home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")]
    for java in (*chosen, *map(str, sorted(_INSTALLED.glob("*/bin/java")))):
        if java and _version(java) >= oldest:
            return java
    import cjdk

    try:
        with task("Downloading a Java runtime (once)"):
            return str(cjdk.java_home(vendor="temurin-jre", version="21", progress=False) / "bin" / "java")
    except Exception as error:  # cjdk passes on whatever its HTTP and archive libraries raise.
        raise KgxError(
            f"The local Neo4j server needs Java {oldest} or later. None is installed, and downloading one "
            f"failed ({type(error).__name__}). Install Java or set JAVA_HOME, or set NEO4J_URI to use another server."
        ) from error


def _version(java: str) -> int:
    try:
        said = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    except OSError:
        return 0
    found = re.search(r'version "(\d+)', said)
    return int(found[1]) if found else 0
