"""Local copies of files on the web: cached, resumable and checked."""

import hashlib
import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

import httpx
from filelock import FileLock
from rich.filesize import decimal

from kgx.core.errors import KgxError
from kgx.core.files import cache_folder
from kgx.core.progress import say, task, warn
from kgx.sources.streams import WEB_PAGE
from kgx.sources.web import Server, TryAgain

_EXTENSIONS = {
    "text/turtle": ".ttl",
    "application/n-triples": ".nt",
    "application/n-quads": ".nq",
    "application/trig": ".trig",
    "application/rdf+xml": ".rdf",
    "application/ld+json": ".jsonld",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/vnd.apache.parquet": ".parquet",
}
_TELLING_EXTENSIONS = {*_EXTENSIONS.values(), ".n3", ".gz", ".bz2", ".xz", ".zst"}
# Ranges and sizes count the bytes as sent, so they must not be packed on the way.
_HEADERS = {"Accept": ", ".join([*_EXTENSIONS, "*/*;q=0.5"]), "Accept-Encoding": "identity"}


def download(url: str, *, pinned: bool = False, md5: bool = False) -> Path:
    """Fetch a file into the cache, unless the copy there is current, and return its path.

    Args:
        url: Its address, which may hold a user and password.
        pinned: The file never changes, so a cached copy is used without asking the server.
        md5: Check it against the sum at the same address plus `.md5`, if there is one.
    """
    copy = _Copy(url)
    try:
        copy.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(copy.folder / "lock"), copy.server.client:
            return copy.update(pinned, md5)
    except OSError as error:
        raise KgxError(
            f"Cannot save a download in {copy.folder}: {error.strerror}. Set KGX_CACHE to another folder."
        ) from None


def download_all(
    urls: Sequence[str], *, pinned: bool = False, md5: bool = False, later: Sequence[str] = ()
) -> list[Path]:
    """Say how much there is to fetch, with what the caller will fetch `later`, then `download` each file."""
    amount = missing([*urls, *later], pinned=pinned)
    say(f"Download: {amount}, kept in {_folder()}." if amount else f"Download: none, cached in {_folder()}.")
    return [download(url, pinned=pinned, md5=md5) for url in urls]


def missing(urls: Sequence[str], *, pinned: bool = False) -> str | None:
    """How much of these files the cache lacks, in words; None if it has them all."""
    sizes = [_Copy(url).missing_bytes(pinned) for url in urls]
    known = sum(size or 0 for size in sizes)
    if None in sizes:
        return f"over {decimal(known)}" if known else "size unknown"
    return decimal(known) if known else None


def remote_size(url: str) -> int | None:
    version = _Copy(url).offered()
    return version.size if version else None


def _folder() -> Path:
    return cache_folder() / "downloads"


@dataclass(frozen=True)
class _Version:
    """What the server says of a file."""

    name: str
    size: int | None
    etag: str | None
    modified: str | None

    @classmethod
    def of(cls, response: httpx.Response, url: httpx.URL) -> "_Version":
        headers = response.headers
        whole = headers.get("Content-Range", headers.get("Content-Length", "")).rpartition("/")[2]
        size = int(whole) if whole.isdecimal() else None
        return cls(_file_name(response, url), size, headers.get("ETag"), headers.get("Last-Modified"))

    @property
    def validator(self) -> str | None:
        """What proves that a range belongs to this version. A weak ETag does not."""
        return self.etag if self.etag and not self.etag.startswith("W/") else self.modified


def _file_name(response: httpx.Response, url: httpx.URL) -> str:
    """A safe name whose extension tells the format."""
    names = [PurePosixPath(each.path) for each in (url, response.url)]
    telling = [name for name in names if name.suffix.lower() in _TELLING_EXTENSIONS]
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    name = telling[0].name if telling else (names[0].name or "index") + _EXTENSIONS.get(media_type, "")
    if response.headers.get("Content-Encoding") == "gzip" and not name.endswith(".gz"):
        name += ".gz"
    return re.sub(r"[^\w.=-]|^\.", "_", name[-120:], flags=re.ASCII)


class _Copy:
    """One address's folder in the cache. The file gets its name only once it is whole and checked."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.server = Server(url)
        self.folder = _folder() / hashlib.sha256(str(self.server.url).encode()).hexdigest()[:20]
        self._part, self._record = self.folder / "part", self.folder / "version.json"

    def _version(self) -> _Version | None:
        return _Version(**json.loads(self._record.read_text())) if self._record.exists() else None

    def _path(self, version: _Version) -> Path:
        return self.folder / "file" / version.name

    def _whole(self) -> Path | None:
        version = self._version()
        if version is None or not (path := self._path(version)).exists():
            return None
        return path if version.size in (None, path.stat().st_size) else None

    def _received(self) -> int:
        return self._part.stat().st_size if self._part.exists() else 0

    def offered(self) -> _Version | None:
        """What the server would send, if it tells. The download reports any failure."""
        try:
            with self.server.client as client:
                response = client.head(self.server.url, headers=_HEADERS, timeout=15)
        except httpx.HTTPError:
            return None
        return _Version.of(response, self.server.url) if response.is_success else None

    def missing_bytes(self, pinned: bool) -> int | None:
        """How much a download would fetch, if the server tells."""
        if pinned and self._whole():
            return 0
        if (version := self.offered()) is None or version.size is None:
            return None
        if version != self._version() or not version.validator:
            return version.size
        return 0 if self._whole() else version.size - self._received()

    def update(self, pinned: bool, md5: bool) -> Path:
        if pinned and (path := self._whole()):
            return path
        version = self.server.patiently(self._fetch, self._received)
        if self._part.exists():
            if md5:
                self._check_md5()
            self._path(version).parent.mkdir(exist_ok=True)
            self._part.replace(self._path(version))
        return self._path(version)

    def _fetch(self) -> _Version:
        """Make one request: for nothing if the copy is current, else for the rest of it, else for all."""
        known, received, headers = self._version(), self._received(), dict(_HEADERS)
        if known and self._whole():
            conditions = {"If-None-Match": known.etag, "If-Modified-Since": known.modified}
            headers |= {name: value for name, value in conditions.items() if value}
        elif known and received:
            if received == known.size:
                return known
            # Without a validator, the rest might come from a newer file.
            if known.validator:
                headers |= {"Range": f"bytes={received}-", "If-Range": known.validator}

        with self.server.client.stream("GET", self.server.url, headers=headers) as response:
            if known and response.status_code == httpx.codes.NOT_MODIFIED:
                return known
            version = _Version.of(response, self.server.url)
            if response.status_code in (httpx.codes.PARTIAL_CONTENT, 416):
                continues = response.headers.get("Content-Range", "").startswith(f"bytes {received}-")
                if not (
                    continues and known and (version.size, version.validator) == (known.size, known.validator)
                ):
                    self._part.unlink(missing_ok=True)
                    raise TryAgain("sent a part of another version")
                version = known
            else:
                self.server.check(response)
                self._start(version)
            self._receive(response, version)
        return version

    def _start(self, version: _Version) -> None:
        shutil.rmtree(self.folder / "file", ignore_errors=True)
        self._part.write_bytes(b"")
        if version.size and version.size > (free := shutil.disk_usage(self.folder).free):
            raise KgxError(
                f"{self.server.name} needs {decimal(version.size)}, but {self.folder} has only "
                f"{decimal(free)}. Make room, or set KGX_CACHE to another folder."
            )
        draft = self._record.with_suffix(".new")
        draft.write_text(json.dumps(asdict(version)))
        draft.replace(self._record)

    def _receive(self, response: httpx.Response, version: _Version) -> None:
        with task(f"Downloading {version.name}", version.size) as bar, self._part.open("ab") as file:
            bar.advance(file.tell())
            for block in response.iter_raw():
                bar.advance(file.write(block))
        with self._part.open("rb") as file:
            if WEB_PAGE.match(file.read(4096)):
                self._part.unlink()
                raise KgxError(
                    f"{self.server.name} answered with a web page, such as a bot check or a login, and "
                    "not with data. Download the file in a browser, and give its path."
                )
        if version.size not in (None, self._received()):
            raise TryAgain("sent only a part of the file")

    def _check_md5(self) -> None:
        address = httpx.URL(self._url)
        server = Server(str(address.copy_with(path=f"{address.path}.md5")))

        def published() -> str | None:
            with server.client.stream("GET", server.url) as response:
                if response.status_code in (403, 404):
                    return None
                server.check(response)
                found = re.search(r"\b[0-9a-f]{32}\b", next(response.iter_text(200), "").lower())
            return found and found[0]

        with server.client:
            expected = server.patiently(published)
        if expected is None:
            warn(f"There is no checksum at {server.name}, so the download is checked by its size alone.")
            return
        with task("Checking the download"), self._part.open("rb") as file:
            actual = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if actual != expected:
            self._part.unlink()
            raise KgxError(f"{self.server.name} arrived damaged: its MD5 sum is wrong. Run this again.")
