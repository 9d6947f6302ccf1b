"""The fast path: lines in N-Triples' usual spelling, which a regular expression checks and Polars splits.

The expression accepts only valid lines, and not all of those. The others are left to pyoxigraph.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import polars as pl

from kgx.core.parallel import map_threads
from kgx.sources.rdf.terms import ANONYMOUS, read_lines, split_lines
from kgx.sources.streams import line_chunks

# Stands for a byte that is not UTF-8. It is invalid everywhere but in a comment.
BAD_BYTE = r"\U0FFFFFFF"

_CHARACTER = r"(?:[A-Za-z0-9._~!$&'()*+,;=:@/?\xA0-\x{D7FF}\x{F900}-\x{FDCF}-]|%[0-9A-Fa-f]{2})"
_AFTER_SCHEME = rf"//[A-Za-z0-9._~-]*(?::[0-9]+)?(?:[/?]{_CHARACTER}*)?|[A-Za-z0-9+]{_CHARACTER}*"
_IRI = rf"<[A-Za-z][A-Za-z0-9+.-]*:(?:{_AFTER_SCHEME})(?:#{_CHARACTER}*)?>"
_NODE = rf"(?:{_IRI}|_:[A-Za-z0-9_][A-Za-z0-9_-]*)"
_STRING = r'"(?:[^"\\\x00-\x1F]|\\[tbnrf"\\]|\\u(?:[0-9A-CEFa-cef][0-9A-Fa-f]|[Dd][0-7])[0-9A-Fa-f]{2})*"'
_LANGUAGE = r"@[A-Za-z]{2,3}(?:-[A-Za-z]{4})?(?:-[A-Za-z]{2}|-[0-9]{3})?"
_TRIPLE = rf"{_NODE} {_IRI} (?:{_NODE}|{_STRING}(?:{_LANGUAGE}|\^\^{_IRI})?)"


@dataclass(frozen=True)
class Chunk:
    """Some lines of a file.

    Attributes:
        text: The lines with their line ends, and with BAD_BYTE for what is not UTF-8.
        plain: Which of them are in `batch`.
        first_line: The number of the first, from 1.
    """

    text: bytes
    lines: pl.Series
    plain: pl.Series
    batch: pl.DataFrame
    first_line: int = 1

    @property
    def last_line(self) -> int:
        return self.first_line + len(self.lines) - 1

    @property
    def cut(self) -> bool:
        """Whether the file ends within the last line."""
        return not self.text.endswith(b"\n")

    def others(self) -> list[tuple[int, str]]:
        """The number and text of each line that is not plain."""
        rows = (~self.plain).arg_true()
        numbers = rows.cast(pl.Int64) + self.first_line
        return list(zip(numbers.to_list(), self.lines.gather(rows).to_list(), strict=True))


def are_plain(lines: pl.Series, *, graphs: bool) -> pl.Series:
    graph = rf"(?: {_NODE})?" if graphs else ""
    # These two datatypes need a language tag, and these labels need changing.
    special = lines.str.contains(f"#langString>|#dirLangString>|{ANONYMOUS}")
    return lines.str.contains(rf"^{_TRIPLE}{graph} ?\.$") & ~special


def chunks(stream: IO[bytes], name: str, *, graphs: bool) -> Iterator[Chunk]:
    """Split the plain lines of each chunk, in other threads while this one decompresses."""
    first_line = 1
    for chunk in map_threads(partial(_split, graphs=graphs), line_chunks(stream, name)):
        yield replace(chunk, first_line=first_line)
        first_line += len(chunk.lines)


def _split(text: bytes, *, graphs: bool) -> Chunk:
    try:
        lines = read_lines(text)
    except pl.exceptions.ComputeError:
        text = re.sub("[\udc80-\udcff]", lambda _: BAD_BYTE, text.decode(errors="surrogateescape")).encode()
        lines = read_lines(text)
    plain = are_plain(lines, graphs=graphs)
    return Chunk(text, lines, plain, split_lines(lines.filter(plain), graphs=graphs))
