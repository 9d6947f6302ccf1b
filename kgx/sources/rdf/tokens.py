"""Turtle text as tokens, valid or not."""

import re
from dataclasses import dataclass

from kgx.sources.rdf.faults import TOKEN

_DIRECTIVE = re.compile(r"@[A-Za-z]|(?i:prefix|base|version)$")
_OPENERS = frozenset("[({") | {"<<", "<<("}
_CLOSERS = frozenset("])}") | {">>", ")>>"}


@dataclass(frozen=True, slots=True)
class Token:
    """A term or a mark.

    Attributes:
        indent: That of its line, if it is the first token there.
    """

    text: str
    start: int
    end: int
    indent: int | None

    @property
    def is_mark(self) -> bool:
        return self.text in (".", ";", ",") or self.text in _OPENERS or self.text in _CLOSERS

    @property
    def is_name(self) -> bool:
        return self.text == "a" or (self.text[0] not in "\"'" and (":" in self.text or self.text[-1] == ">"))

    @property
    def is_stray(self) -> bool:
        """Whether it opens a string or an IRI that nothing closes."""
        return self.text in ('"', "'", "<")

    @property
    def is_directive(self) -> bool:
        return self.indent is not None and bool(_DIRECTIVE.match(self.text))


def tokens_of(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    """All but the comments. `start` must not be within a token."""
    tokens: list[Token] = []
    previous = start - 1
    for found in TOKEN.finditer(text, start, len(text) if end is None else end):
        if not found["comment"]:
            line = text.rfind("\n", max(0, previous), found.start()) + 1
            indent = found.start() - line if line or not tokens else None
            tokens.append(Token(found[0], found.start(), found.end(), indent))
            previous = found.end()
    return tokens


def open_brackets(tokens: list[Token]) -> list[str]:
    """The brackets that these tokens leave open, outermost first. A graph's braces are none."""
    stack: list[str] = []
    for token in tokens:
        if token.text in _OPENERS and token.text != "{":
            stack.append(token.text)
        elif token.text in _CLOSERS and token.text != "}":
            del stack[-1:]
    return stack


def unopened(pair: str, tokens: list[Token]) -> int:
    """How many brackets of a kind, such as `[]`, these tokens close without opening, up to a dot."""
    depth = lowest = 0
    for token in tokens:
        if token.text == "." and depth == lowest:
            break
        depth += (token.text == pair[0]) - (token.text == pair[1])
        lowest = min(lowest, depth)
    return -lowest


def braces(tokens: list[Token]) -> str:
    """Those that open or close a graph, in order. `{|` and `|}` enclose an annotation."""
    marks = "".join(token.text if token.text in "{|}" else " " for token in tokens)
    return re.sub(r"\{\||\|\}|[| ]", "", marks)


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
