"""Fetches the server's jars into the user's cache. Neo4j is GPL software: kgx runs it, and never ships it."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kgx.core.errors import KgxError
from kgx.core.files import cache_folder
from kgx.core.parallel import map_threads
from kgx.core.progress import task

_DOWNLOADS_AT_ONCE = 8
_ATTEMPTS = 3


@dataclass(frozen=True)
class Release:
    """A release of Neo4j Community.

    Attributes:
        jars: A table of Maven coordinates and checksums.
    """

    version: str
    jars: Path
    main_class: str
    oldest_java: int


LONG_TERM = Release(
    "5.26.30", Path(__file__).with_name("jars.tsv"), "org.neo4j.server.CommunityEntryPoint", 17
)


def server_jars(release: Release = LONG_TERM) -> Path:
    """The folder of the server's jars, fetched and checked on first use."""
    listed = release.jars.read_text(encoding="utf-8")
    folder = cache_folder() / f"neo4j-{release.version}-{hashlib.sha256(listed.encode()).hexdigest()[:8]}"
    if not (folder / "lib").is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "lib").is_dir():
                _fetch_all(release, [line.split("\t") for line in listed.splitlines()[1:]], folder)
    return folder / "lib"


def _fetch_all(release: Release, jars: list[list[str]], folder: Path) -> None:
    downloads, gathered = folder / "downloads", folder / "gathered"
    gathered.mkdir(exist_ok=True)
    with task(f"Downloading Neo4j {release.version} (160 MB, once)", len(jars)) as bar:
        for path in map_threads(lambda jar: _fetch(downloads, *jar), jars, threads=_DOWNLOADS_AT_ONCE):
            shutil.copyfile(path, gathered / path.name)
            bar.advance()
    gathered.rename(folder / "lib")
    shutil.rmtree(downloads)


def _fetch(downloads: Path, group: str, name: str, version: str, classifier: str, checksum: str) -> Path:
    from jgo.maven import MavenContext

    project = MavenContext(repo_cache=downloads).project(group, name)
    artifact = project.at_version(version).artifact(classifier=classifier)
    path: Path = artifact.cached_path
    problem = ""
    for _ in range(_ATTEMPTS):
        try:
            if hashlib.sha256(artifact.resolve().read_bytes()).hexdigest() == checksum:
                return Path(artifact.resolve())
            problem = "its checksum is wrong"
        except (OSError, RuntimeError, ValueError) as error:
            problem = type(error).__name__
        # jgo writes straight to the final name, so a cut-off file would pass for a whole one.
        path.unlink(missing_ok=True)
    raise KgxError(
        f"Could not download {path.name} for the local Neo4j server ({problem}). "
        "Check the network and try again, or set NEO4J_URI to use a server that you have."
    )
