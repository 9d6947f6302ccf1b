"""Files as streams of bytes, whatever their compression, and those as chunks of whole lines."""

import bz2
import codecs
import io
import lzma
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from isal import igzip_lib

from kgx.core.errors import KgxError
from kgx.core.progress import task

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

Piece = TypeVar("Piece")

CHUNK_BYTES = 2 << 20
# The RDF parser holds no longer term.
MAX_LINE_BYTES = 16_000_000
# RDF packs about 20 to 1. A small file may pack better.
MAX_EXPANSION = 1000
_UNCHECKED_BYTES = 32_000_000
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_PACKED_BYTES = 32 << 10
_SHORTEST_ARCHIVE = 9
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\x00": partial(lzma.LZMADecompressor, memlimit=256_000_000),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdDecompressor,
}
_DAMAGE: Any = (OSError, igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError)
WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype\s+html|html\s|html>(?!\s*<\w+:))",
    re.IGNORECASE | re.DOTALL,
)


def _cut_off(name: str) -> KgxError:
    return KgxError(f"{name} is cut off before the archive's end. Download or copy it again.")


class _Unpacked(io.RawIOBase):
    """Every stream of an archive in turn.

    The standard library's bz2 and xz files end silently at a stream whose start is damaged.
    """

    def __init__(self, packed: IO[bytes], decompressor: Callable[[], Any], name: str) -> None:
        self._packed, self._new_decompressor, self._name = packed, decompressor, name
        self._decompressor = decompressor()
        self._given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = b""
            if self._decompressor.eof:
                packed = self._next_stream()
                if not packed:
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                packed = self._packed.read(_PACKED_BYTES)
                if not packed:
                    raise _cut_off(self._name)
            try:
                data = self._decompressor.decompress(packed, len(buffer))
            except _DAMAGE as error:
                raise KgxError(
                    f"{self._name} is a damaged archive ({error}). Download or copy it again."
                ) from None
        self._given += len(data)
        if self._given > max(_UNCHECKED_BYTES, MAX_EXPANSION * self._packed.tell()):
            raise KgxError(
                f"{self._name} unpacks to over {MAX_EXPANSION:,} times its size, which is the limit. "
                "If it is sound, unpack it first."
            )
        buffer[: len(data)] = data
        return len(data)

    def _next_stream(self) -> bytes:
        """What follows a stream, without the zeros that may pad it."""
        packed: bytes = self._decompressor.unused_data.lstrip(b"\0")
        while not packed and (more := self._packed.read(_PACKED_BYTES)):
            packed = more.lstrip(b"\0")
        return packed


def expanded(path: str | Path) -> Path:
    """A path with its `~` spelt out. `Path.expanduser` raises for a name such as ~draft.ttl."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def open_file(path: Path) -> Iterator[io.BufferedReader]:
    """A file's own bytes."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise KgxError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    with file:
        yield file


def _unpacked(file: io.BufferedReader, name: str) -> io.BufferedReader:
    """Decompress a file if its first bytes, whatever its name, say that it is compressed."""
    if len(file.peek()) < _SHORTEST_ARCHIVE and name.lower().endswith(COMPRESSION_SUFFIXES):
        raise _cut_off(name)
    for magic, decompressor in _DECOMPRESSORS.items():
        if re.match(magic, file.peek()):
            file = io.BufferedReader(_Unpacked(file, decompressor, name))
            break
    start = file.peek()
    if WEB_PAGE.match(start):
        raise KgxError(
            f"{name} is an HTML page, not data: perhaps an error, login or bot check that was saved in its "
            "place. Download the data again."
        )
    if start.startswith(b"PK\x03\x04") or start[257:263] in (b"ustar\0", b"ustar "):
        raise KgxError(f"{name} is a zip or tar archive, or a workbook. Unpack it, or save the sheet as CSV.")
    return file


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """A file's decompressed bytes. A damaged or cut-off archive, or an HTML page, raises `KgxError`."""
    with open_file(path) as file:
        yield _unpacked(file, str(path))


def read_with_progress(
    path: Path, name: str, read: Callable[[IO[bytes]], Iterator[Piece]]
) -> Iterator[Piece]:
    """Yield what `read` makes of a file's decompressed bytes, and show how much of the file is done."""
    with open_file(path) as file, task(f"Reading {Path(name).name}", path.stat().st_size) as bar:
        done = 0
        for piece in read(_unpacked(file, name)):
            bar.advance(file.tell() - done)
            done = file.tell()
            yield piece


def utf8_blocks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """A stream's bytes without its byte-order mark, recoded if that marks UTF-16."""
    start = stream.read(max(CHUNK_BYTES, len(codecs.BOM_UTF8)))
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        decoder = codecs.getincrementaldecoder("utf-16")()
        try:
            while start:
                yield decoder.decode(start).encode()
                start = stream.read(CHUNK_BYTES)
            decoder.decode(b"", final=True)
        except UnicodeError:
            raise KgxError(f"{name} is damaged UTF-16 text. Save it again as UTF-8.") from None
    else:
        yield start.removeprefix(codecs.BOM_UTF8)
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def joined(blocks: Iterable[bytes], limit: int, refusal: str) -> bytes:
    """All the blocks, unless they pass `limit` bytes."""
    whole = bytearray()
    for block in blocks:
        whole += block
        if len(whole) > limit:
            raise KgxError(refusal)
    return bytes(whole)


def line_chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """A few megabytes of whole lines at a time. Only the last chunk may lack its line end."""
    rest = b""
    old_mac = None
    for block in utf8_blocks(stream, name):
        if old_mac is None and (b"\n" in block or b"\r" in block[:-1]):
            old_mac = b"\n" not in block
        if old_mac:
            block = block.replace(b"\r", b"\n")
        end = block.rfind(b"\n") + 1
        if len(rest) + (block.find(b"\n") if end else len(block)) > MAX_LINE_BYTES:
            raise KgxError(
                f"{name} has a line of over {MAX_LINE_BYTES // 10**6} MB, which is the limit. "
                "Check its format, or write it with line breaks."
            )
        if end:
            yield rest + memoryview(block)[:end]
            rest = block[end:]
        else:
            rest += block
    if rest:
        yield rest
