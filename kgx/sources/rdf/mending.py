"""Saving the good lines of a Turtle statement that has a bad one.

A parser cannot be trusted to resume after an error. So the bad line is rewritten: repaired if it has one
reading, else with placeholders that keep the statement's shape. The rewriting that lets the parser get
furthest wins, and the caller drops the triples that hold a placeholder.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from kgx.sources.rdf.faults import TOKEN, reason_for, repaired, shown
from kgx.sources.rdf.plain import BAD_BYTE
from kgx.sources.rejects import Rejects

PLACEHOLDER = "<kgx:rejected>"
# Each fault costs some parses of its whole statement. This bounds their number times its length.
_EFFORT_CHARACTERS = 200_000_000
_FILLINGS = [filling.replace("_", PLACEHOLDER) for filling in ("_", "_ _", "_ _ _", "; _ _")]
# What a bad line may have ended with. It may have lost a bracket too.
_ENDINGS = (";", ".", ",", "", "{", "[", f"; {PLACEHOLDER} [", "] ;", "] .", "] ,", "]")
_DIRECTIVE = re.compile(r"\s*(@|(?i:prefix|base)\s)")


@dataclass(frozen=True)
class _Edit:
    """New text for some lines, from row `row` (from 0) on. It has as many lines as it replaces."""

    row: int
    text: str
    is_repair: bool = False

    def applied(self, lines: list[str]) -> list[str]:
        new = self.text.split("\n")
        return [*lines[: self.row], *new, *lines[self.row + len(new) :]]


Checker = Callable[[str], SyntaxError | None]


def mend(text: str, first_line: int, error_in: Checker, rejects: Rejects) -> tuple[str, int]:
    """Return valid text with as many lines, and how many of them were rejected."""
    original = lines = text.split("\n")
    # By row, the reason for rejecting a line, or None if it was repaired.
    faults: dict[int, str | None] = {}
    search = _Search(error_in)
    while error := error_in("\n".join(lines)):
        row = _place(error, lines)[0]
        reason = reason_for(error, original[row])
        if rejects.strict:
            rejects.add(first_line + row, reason, original[row])
        edit = search.best_edit(lines, error, set(faults))
        if edit is None:
            lost = f"It is in a statement that is invalid at line {first_line + row} ({reason})"
            faults = {
                each: reason if each == row else lost for each, line in enumerate(original) if _code(line)
            }
            lines = [""] * len(lines)
            break
        lines = edit.applied(lines)
        if edit.row != row and BAD_BYTE not in original[row]:
            reason = "The statement or string is not complete"
        faults[edit.row] = faults.get(edit.row) or (None if edit.is_repair else reason)
    rejected = {row: fault for row, fault in faults.items() if fault}
    rejects.tally.repaired += len(faults) - len(rejected)
    for row, reason in sorted(rejected.items()):
        rejects.add(first_line + row, reason, shown(original[row]))
    return "\n".join(lines), len(rejected)


class _Search:
    def __init__(self, error_in: Checker) -> None:
        self._error_in = error_in
        self._effort = 0

    def best_edit(self, lines: list[str], error: SyntaxError, edited: set[int]) -> _Edit | None:
        """A repair that gets past the error's line, else the edit that gets furthest."""
        row = _place(error, lines)[0]
        best, furthest = None, row - 1
        for edit in _edits(lines, error):
            text = "\n".join(edit.applied(lines))
            self._effort += len(text)
            if self._effort > _EFFORT_CHARACTERS:
                return None
            if (next_error := self._error_in(text)) is None:
                return edit
            reached = (next_error.lineno or 1) - 1
            if edit.is_repair and edit.row == row and reached > row:
                return edit
            # Where two lines in a row are bad, mending the first only changes the error in the second.
            helps = (
                not edit.is_repair
                and edit.row < row
                and edit.row not in edited
                and next_error.msg != error.msg
            )
            if reached > furthest and (reached > row or helps):
                best, furthest = edit, reached
        return best


def _code(line: str) -> str:
    """A line without its comment."""
    ends = [token.end() for token in TOKEN.finditer(line) if not token["comment"]]
    return line[: ends[-1]] if ends else ""


def _place(error: SyntaxError, lines: list[str]) -> tuple[int, int]:
    """The row and column of an error. One at the end of the text belongs to the last line of code."""
    row = max(0, (error.lineno or 1) - 1)
    if row < len(lines) - 1:
        return row, (error.offset or 1) - 1
    row = _code_before(lines, len(lines)) or 0
    return row, len(lines[row])


def _code_before(lines: list[str], row: int) -> int | None:
    return next((each for each in reversed(range(row)) if _code(lines[each])), None)


def _edits(lines: list[str], error: SyntaxError) -> Iterator[_Edit]:
    """Ways to get past an error, those that lose least first."""
    row, column = _place(error, lines)
    line = lines[row]
    if _has_lost_a_bracket(lines, row, column):
        return
    if repaired(line) != line:
        yield _Edit(row, repaired(line), is_repair=True)
    if column >= len(_code(line)) and not _code(line).endswith((";", ",")):
        yield _Edit(row, f"{_code(line)} .", is_repair=True)
    # An error may show a line late, if the line before lacks its end.
    before = _code_before(lines, row)
    unfinished = before is not None and not _code(lines[before]).endswith((";", ",", ".", "[", "(", "{"))
    if before is not None:
        previous = _code(lines[before])
        if not line[:1].isspace() and lines[before][:1].isspace() and previous.endswith(";"):
            yield _Edit(before, f"{previous} .", is_repair=True)
        if unfinished and not line[:column].strip():
            yield from (_Edit(before, f"{previous} {mark}", is_repair=True) for mark in ".;,")
    yield from _without_term(lines, row, column)
    if before is not None and unfinished:
        # Its last word may be cut short.
        yield from _stand_ins(lines[before], before, len(_code(lines[before])) - 1)
    # An indented line where a statement begins may have lost its subject, so its first word cannot be one.
    begins = before is None or _code(lines[before]).endswith((".", "{"))
    is_orphan = begins and _indent(line) > 0 and _indent(line) >= _indent(lines[row + 1])
    yield from _stand_ins(line, row, 0 if is_orphan else column)


def _has_lost_a_bracket(lines: list[str], row: int, column: int) -> bool:
    """Whether the error is a `]` too many or too few. Then nothing tells whom the lines above describe."""
    mark = lines[row][column : column + 1]
    if mark not in ("]", "."):
        return False
    tokens = [token[0] for token in TOKEN.finditer("\n".join([*lines[:row], lines[row][:column]]))]
    return (tokens.count("[") > tokens.count("]")) == (mark == ".")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _without_term(lines: list[str], row: int, column: int) -> Iterator[_Edit]:
    """Replace the term at this place. It may be a long string that began on an earlier line."""
    text = "\n".join(lines)
    position = sum(len(line) + 1 for line in lines[:row]) + column
    token = next((token for token in TOKEN.finditer(text) if token.end() >= position + 1), None)
    if token is None or _DIRECTIVE.match(lines[row]):
        return
    # A long string that lost its end runs up to the start of the next.
    for swallower in TOKEN.finditer(text, 0, position):
        if swallower.end() == position and "\n" in swallower[0]:
            opened = text.count("\n", 0, swallower.start())
            yield from _stand_ins(
                lines[opened], opened, swallower.start() - text.rfind("\n", 0, swallower.start())
            )
    if token["string"] or token["iri"] or ":" in token[0]:
        start, end = text.rfind("\n", 0, token.start()) + 1, text.find("\n", token.end())
        replaced = (
            text[start : token.start()] + PLACEHOLDER + "\n" * token[0].count("\n") + text[token.end() : end]
        )
        yield _Edit(text.count("\n", 0, start), replaced)


def _stand_ins(line: str, row: int, column: int) -> Iterator[_Edit]:
    """Keep the line's start, which may name the subject, and complete it with placeholders."""
    ends = [0, *(token.end() for token in TOKEN.finditer(_code(line)) if token.end() <= column)]
    if _DIRECTIVE.match(line):
        ends = [0]
    own_ending = line[len(line.rstrip(" \t\r;,.[]()}")) :]
    endings = dict.fromkeys([own_ending.strip(), *_ENDINGS])
    for end, ending, filling in product(dict.fromkeys([*ends[:-4:-1], *ends[2::-1]]), endings, _FILLINGS):
        # After any other word, a semicolon would complete a triple of the bad line.
        if filling[0] != ";" or line[:end].endswith(("]", ")")):
            yield _Edit(row, f"{line[:end]} {filling} {ending}")
    yield _Edit(row, "")
