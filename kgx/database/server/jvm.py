"""The Java command for a Neo4j release, and the archive of loaded classes that shortens its starts."""

import hashlib
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from kgx.core.files import replacing
from kgx.database.server.jars import Release, server_jars
from kgx.database.server.java import find_java

_OPTIONS = (
    # Huge pages are known only on Linux.
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseTransparentHugePages",
    "-XX:MaxRAMPercentage=30",
    "-XX:+UseParallelGC",
    # Far above the usual, so that the optimising compiler gets sooner to the code that runs for each row.
    "-XX:Tier4InvocationThreshold=50000",
    "-XX:Tier4MinInvocationThreshold=6000",
    "-XX:Tier4CompileThreshold=150000",
    "-XX:Tier4BackEdgeThreshold=200000",
    "-Xlog:cds*=off",
    "-Dfile.encoding=UTF-8",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")),
)


class Jvm:
    """Runs a release with the plugins of the server in `home`.

    The first server records the classes that it loads, and writes them out as it stops. Every later one on this
    machine, and `neo4j-admin`, maps that archive instead of reading, checking and linking them again.
    """

    def __init__(self, release: Release, home: Path) -> None:
        jars, java = server_jars(release), Path(find_java(release.oldest_java))
        self._plugins, self._recording = home / "plugins", home / "classes.jsa"
        class_path = os.pathsep.join(str(folder / "*") for folder in (jars, self._plugins))
        self._command = [str(java), *_OPTIONS, "-cp", class_path]
        # An archive fits only the very files that it was made from.
        made_from = [(path, path.stat().st_mtime) for path in (java.resolve(), min(jars.iterdir()))]
        self._archive = jars.with_name(
            f"classes-{hashlib.sha256(repr(made_from).encode()).hexdigest()[:8]}.jsa"
        )

    def command(self, *, may_record: bool = False) -> list[str]:
        if self._archive.exists():
            return [*self._command, *_reading(self._archive)]
        can_keep = os.access(self._archive.parent, os.W_OK) and not any(self._plugins.glob("*.jar"))
        if may_record and can_keep and self._accepts("-Xshare:on"):
            return [*self._command, f"-XX:ArchiveClassesAtExit={self._recording}"]
        return self._command

    def keep_recording(self) -> None:
        """Put what a stopped server recorded in the cache, if it is whole. Without it, starts are only slower."""
        if not self._recording.exists():
            return
        with suppress(OSError):
            if not self._archive.exists() and self._accepts("-Xshare:on", *_reading(self._recording)):
                for outdated in self._archive.parent.glob("classes-*.jsa"):
                    outdated.unlink()
                with replacing(self._archive) as new:
                    shutil.move(self._recording, new)
            self._recording.unlink(missing_ok=True)

    def _accepts(self, *options: str) -> bool:
        # A cut-off archive crashes Java, which leaves a report in the working folder.
        command = [*self._command, *options, "-version"]
        return not subprocess.run(
            command, cwd=self._plugins.parent, capture_output=True, check=False
        ).returncode


def _reading(archive: Path) -> tuple[str, str]:
    return f"-XX:SharedArchiveFile={archive}", "-XX:+VerifySharedSpaces"
