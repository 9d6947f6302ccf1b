"""The fast path: lines in N-Triples' usual spelling, which a regular expression checks and Polars splits.

The expression accepts only valid lines, and not all of those. The others are left to pyoxigraph.
"""

from collections.abc import Iterator
from dataclasses import dataclass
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
        first_line: The number of the first, from 1.
        plain: Which of them are in `batch`.
        cut: Whether the file ends within the last, without a line end.
    """

    first_line: int
    lines: pl.Series
    plain: pl.Series
    batch: pl.DataFrame
    cut: bool

    def others(self) -> Iterator[tuple[int, str]]:
        """The number and text of each line that is not plain."""
        rows = (~self.plain).arg_true()
        return zip(
            (rows.cast(pl.Int64) + self.first_line).to_list(), self.lines.gather(rows).to_list(), strict=True
        )


def are_plain(lines: pl.Series, *, graphs: bool) -> pl.Series:
    graph = rf"(?: {_NODE})?" if graphs else ""
    # These two datatypes need a language tag, and these labels need changing.
    special = lines.str.contains(f"#langString>|#dirLangString>|{ANONYMOUS}")
    return lines.str.contains(rf"^{_TRIPLE}{graph} \.$") & ~special


def chunks(stream: IO[bytes], name: str, *, graphs: bool) -> Iterator[Chunk]:
    """Split the plain lines of each chunk, in other threads while this one decompresses."""
    first_line = 1
    for lines, plain, batch, cut in map_threads(partial(_split, graphs=graphs), line_chunks(stream, name)):
        yield Chunk(first_line, lines, plain, batch, cut)
        first_line += len(lines)


def _split(text: bytes, *, graphs: bool) -> tuple[pl.Series, pl.Series, pl.DataFrame, bool]:
    try:
        lines = read_lines(text)
    except pl.exceptions.ComputeError:
        marks = dict.fromkeys(range(0xDC80, 0xDD00), BAD_BYTE)
        lines = pl.Series("line", [_marked(line, marks) for line in text.removesuffix(b"\n").split(b"\n")])
    plain = are_plain(lines, graphs=graphs)
    return lines, plain, split_lines(lines.filter(plain), graphs=graphs), not text.endswith(b"\n")


def _marked(line: bytes, marks: dict[int, str]) -> str:
    line = line.removesuffix(b"\r")
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode(errors="surrogateescape").translate(marks)
