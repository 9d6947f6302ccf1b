"""The fast path: lines in N-Triples' usual spelling, which a regular expression checks and Polars splits.

The expression accepts only valid lines, and not all of those. The others are left to pyoxigraph.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

import polars as pl

from kgx.core.parallel import map_pieces
from kgx.sources.rdf.terms import ANONYMOUS, batch_of, parts_of, read_lines
from kgx.sources.streams import line_chunks

# Stands for a byte that is not UTF-8. It is invalid everywhere but in a comment.
BAD_BYTE = r"\U0FFFFFFF"

_CHARACTER = r"(?:[A-Za-z0-9._~!$&'()*+,;=:@/?\xA0-\x{D7FF}\x{F900}-\x{FDCF}-]|%[0-9A-Fa-f]{2})"
_AFTER_SCHEME = rf"//[A-Za-z0-9._~-]*(?::[0-9]+)?(?:[/?]{_CHARACTER}*)?|[A-Za-z0-9+]{_CHARACTER}*"
_IRI = rf"<[A-Za-z][A-Za-z0-9+.-]*:(?:{_AFTER_SCHEME})(?:#{_CHARACTER}*)?>"
_NODE = rf"(?:{_IRI}|_:[A-Za-z0-9_][A-Za-z0-9_-]*)"
_STRING = r'"(?:[^"\\\x00-\x1F]|\\[tbnrf"\\]|\\u(?:[0-9A-CEFa-cef][0-9A-Fa-f]|[Dd][0-7])[0-9A-Fa-f]{2})*"'
_LANGUAGE = r"@[A-Za-z]{2,3}(?:-[A-Za-z]{4})?(?:-[A-Za-z]{2}|-[0-9]{3})?"
_OBJECT = rf"(?:{_NODE}|{_STRING}(?:{_LANGUAGE}|\^\^{_IRI})?)"


@dataclass(frozen=True)
class Chunk:
    """Some lines of a file.

    Attributes:
        text: The lines with their line ends.
        batch: The triples of the plain ones.
        others: The `row` in this chunk, from 0, and the `text` of every other.
    """

    text: bytes
    batch: pl.DataFrame
    others: pl.DataFrame
    first_line: int
    last_line: int

    @property
    def cut(self) -> bool:
        """Whether the file ends within the last line."""
        return not self.text.endswith(b"\n")

    def numbered_others(self) -> Iterator[tuple[int, str]]:
        """No query runs here, since it would wait behind those of the threads that split."""
        return ((self.first_line + row, text) for row, text in self.others.iter_rows())


def are_plain(parts: pl.DataFrame, *, graphs: bool) -> pl.Series:
    """Which lines the fast path takes. Matching costs by the byte, so a term that repeats is matched once."""
    subject, predicate, rest = (pl.col(name) for name in parts.columns)
    graph = rf"(?: {_NODE})?" if graphs else ""
    checks = [
        rest.str.contains(rf"^{_OBJECT}{graph} ?\.$"),
        # These two datatypes need a language tag, and these labels need changing.
        ~rest.str.contains(f"#langString>|#dirLangString>|{ANONYMOUS}"),
        ~subject.str.starts_with(ANONYMOUS),
    ]
    for terms, without_repeats, pattern in (
        (subject, subject.filter(subject.ne_missing(subject.shift())), f"^{_NODE}$"),
        (predicate, predicate.unique(), f"^{_IRI}$"),
    ):
        if not parts.select(without_repeats.str.contains(pattern).all()).item():
            checks.append(terms.str.contains(pattern))
    return parts.select(pl.all_horizontal(checks).fill_null(False)).to_series()


def chunks(stream: IO[bytes], name: str, *, graphs: bool) -> Iterator[Chunk]:
    """Split the plain lines of each chunk, in other threads or on a cluster while this one decompresses."""
    # The texts stay here, so that a cluster need not send them back.
    texts: deque[bytes] = deque()

    def kept() -> Iterator[bytes]:
        for text in line_chunks(stream, name):
            texts.append(text)
            yield text

    first = 1
    for batch, others in map_pieces("parsing", partial(_split, graphs=graphs), kept()):
        count = len(batch) + len(others)
        yield Chunk(texts.popleft(), batch, others, first, first + count - 1)
        first += count


def decoded(text: bytes) -> str:
    """Text with BAD_BYTE for what is not UTF-8."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return re.sub("[\udc80-\udcff]", lambda _: BAD_BYTE, text.decode(errors="surrogateescape"))


def _split(text: bytes, *, graphs: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    try:
        lines = read_lines(text)
    except pl.exceptions.ComputeError:
        lines = read_lines(decoded(text).encode())
    parts = parts_of(lines)
    plain = are_plain(parts, graphs=graphs)
    rows = (~plain).arg_true()
    others = pl.DataFrame({"row": rows, "text": lines.gather(rows)})
    return batch_of(parts.filter(plain) if len(rows) else parts, graphs=graphs), others
