"""Saving the good lines of a Turtle statement that has a bad one.

A parser cannot be trusted to resume after an error. So the bad line is rewritten: repaired if it has one
reading, else with placeholders, and the caller drops the triples that hold a placeholder.
"""

from collections.abc import Callable
from itertools import islice

from kgx.core.errors import KgxError
from kgx.sources.rdf.edits import Edit, Fault
from kgx.sources.rdf.faults import TOKEN, reason_for, shown
from kgx.sources.rdf.stand_ins import UNKNOWN
from kgx.sources.rdf.tokens import braces, line_end, line_start, tokens_of
from kgx.sources.rejects import Rejects

# Each fault costs some passes over its whole statement. This bounds their number times its length.
_EFFORT_CHARACTERS = 30_000_000
MAX_MENDED_TOKENS = 500_000

Checker = Callable[[str], SyntaxError | None]


class Mender:
    """Makes one statement valid, and accounts for the lines that this costs."""

    def __init__(self, text: str, first_line: int, error_in: Checker, rejects: Rejects) -> None:
        self._text, self._first_line, self._error_in, self._rejects = text, first_line, error_in, rejects
        self._lines = text.split("\n")
        # By row, the reason for rejecting a line, or None if it was repaired.
        self._faults: dict[int, str | None] = {}
        self._unknown_terms = self._effort = 0

    def mended(self) -> tuple[str, int]:
        """Valid text with as many lines, and how many of its triples with UNKNOWN are rejected already."""
        while error := self._error_in(self._text):
            if not self._mend(error):
                break
        rejected = {row: reason for row, reason in self._faults.items() if reason}
        self._rejects.tally.repaired += len(self._faults) - len(rejected)
        for row, reason in sorted(rejected.items()):
            self._rejects.add(self._first_line + row, reason, shown(self._lines[row]))
        return self._text, self._unknown_terms

    def _mend(self, error: SyntaxError) -> bool:
        """Get past one error, or give the statement up."""
        text, position = self._text, _position(error, self._text)
        count = sum(not token["comment"] for token in islice(TOKEN.finditer(text), MAX_MENDED_TOKENS + 1))
        fault = Fault(text, position) if 0 < count <= MAX_MENDED_TOKENS else None
        start = fault.position if fault else min(position, len(text))
        end = fault.token.end if fault and fault.token else start
        row = text.count("\n", 0, start)
        reason = reason_for(error, text[line_start(text, start) : line_end(text, end)])
        if self._rejects.strict:
            self._rejects.add(self._first_line + row, reason, self._lines[row])
        if count > MAX_MENDED_TOKENS:
            raise KgxError(
                f"{self._rejects.name}, line {self._first_line + row}: {reason[:200].rstrip('.')}. Its statement has "
                f"over {MAX_MENDED_TOKENS:,} terms, the limit for mending one. Fix it, or check the format."
            )
        if fault and (edit := self._best_edit(fault)):
            self._apply(edit, reason if edit.end >= start else "The statement or string is not complete")
            return True
        self._reject_all(row, reason)
        return False

    def _best_edit(self, fault: Fault) -> Edit | None:
        best, furthest = None, 0
        for edit in fault.edits(lambda term: self._error_in(f"{UNKNOWN} {UNKNOWN} {term} .\n") is None):
            text = edit.applied(self._text)
            self._effort += len(text)
            if self._effort > _EFFORT_CHARACTERS:
                return None
            if (error := self._error_in(text)) is None:
                return edit
            reached = min((error.lineno or 1) - 1, len(self._lines) - 1)
            if reached > max(furthest, self._text.count("\n", 0, edit.past)) and text != self._text:
                if edit.certain:
                    return edit
                best, furthest = edit, reached
        return best

    def _apply(self, edit: Edit, reason: str) -> None:
        text = self._text
        if edit.is_repair:
            self._faults.setdefault(text.count("\n", 0, edit.start), None)
        else:
            starts = [each.start for each in tokens_of(text, edit.start, edit.end) if each.indent is not None]
            for start in starts or [edit.start]:
                row = text.count("\n", 0, start)
                self._faults[row] = self._faults.get(row) or reason
            self._unknown_terms += edit.new == UNKNOWN
        self._text = edit.applied(text)

    def _reject_all(self, row: int, reason: str) -> None:
        """Give up every line but the declarations."""
        lost = f"It is in a statement that is invalid at line {self._first_line + row} ({reason})"
        tokens = tokens_of(self._text)
        if braces(tokens):
            raise KgxError(
                f"{self._rejects.name}, line {self._first_line + row}: {reason.rstrip('.')}, and nothing tells "
                "which graph the lines around it are in. Check that each { has its }."
            )
        declarations = {self._text.count("\n", 0, token.start) for token in tokens if token.is_directive}
        kept = [line if each in declarations else "" for each, line in enumerate(self._text.split("\n"))]
        self._text, self._unknown_terms = "\n".join(kept), 0
        if self._error_in(self._text):
            self._text, declarations = "\n" * (len(kept) - 1), set()
        for each, line in enumerate(self._lines):
            if each not in declarations and line.strip()[:1] not in ("", "#"):
                self._faults[each] = reason if each == row else lost


def _position(error: SyntaxError, text: str) -> int:
    start = 0
    for _ in range((error.lineno or 1) - 1):
        start = line_end(text, start) + 1
    return start + (error.offset or 1) - 1
