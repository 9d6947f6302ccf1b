"""The ways to get a Turtle parser past an error, none of which invents a triple."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kgx.sources.rdf.faults import repaired
from kgx.sources.rdf.stand_ins import FILLER, UNKNOWN, BadLines
from kgx.sources.rdf.tokens import Token, line_end, line_start, open_brackets, tokens_of

# A string that holds a line break, and lacks the three quotes for that at one end or both.
_BROKEN_STRING = re.compile(
    r'"("{1,2})?(?:[^"\\\n]|\\.)*+\n(?:[^"\\]|\\.)*+(?(1)"{1,3}|")'
    r"(?:@[\w-]+|\^\^\S+)?(?=[ \t\]]*[;,.][ \t\r]*\n)"
)
_LONG_QUOTES = ('"' * 3, "'" * 3)


@dataclass(frozen=True)
class Edit:
    """New text for `text[start:end]`, which is rejected unless this is a repair.

    Attributes:
        past: The place that a parser must get beyond for the edit to have helped.
        certain: Whether that is enough. If not, the edit that gets furthest is the best.
    """

    start: int
    end: int
    new: str
    past: int
    certain: bool = False
    is_repair: bool = False

    def applied(self, text: str) -> str:
        """Every line keeps its number."""
        breaks = text.count("\n", self.start, self.end) - self.new.count("\n")
        return text[: self.start] + self.new + "\n" * breaks + text[self.end :]


class Fault:
    """The place where a parser failed.

    Attributes:
        token: The token there; None if the text ended too soon.
    """

    def __init__(self, text: str, position: int) -> None:
        self._text = text
        self._tokens = tokens = tokens_of(text)
        self._at = next(
            (place for place, each in enumerate(tokens) if each.end > position or each.is_stray), len(tokens)
        )
        # An unclosed long string is read as an empty string and a quote.
        if (
            0 < self._at < len(tokens)
            and text[tokens[self._at - 1].start : tokens[self._at].end] in _LONG_QUOTES
        ):
            self._at -= 1
        self.token = tokens[self._at] if self._at < len(tokens) else None
        self.position = self.token.start if self.token else tokens[-1].end
        self._here = min(self._at, len(tokens) - 1)
        self._past = line_end(text, self.position)

    def edits(self, is_term: Callable[[str], bool]) -> Iterator[Edit]:
        """Those that lose least come first. `is_term` tells whether a token is a valid term."""
        text, tokens = self._text, self._tokens
        line = self._line_of(self._here)
        start = line_start(text, self.position)
        written = text[start : self._past]
        if tokens[line].start >= start and repaired(written) != written:
            yield Edit(start, self._past, repaired(written), self._past, certain=True, is_repair=True)
        yield from self._marks(line)
        if (declaration := self._bad_declaration(line)) is not None:
            yield from self._declarations(declaration)
            return
        yield from self._terms(is_term)
        run = self._run_of(line)
        if not self.token:
            yield from self._stand_ins(run, tokens[-1].end)
            return
        if run == line and self._may_follow_a_cut_number(line):
            yield from self._stand_ins(self._run_of(line - 1), tokens[line - 1].end, keep_subject=False)
        if not self._has_lost_a_bracket():
            if self._may_follow_a_cut(line):
                yield from self._stand_ins(self._run_of(line - 1), tokens[line - 1].end)
            yield from self._stand_ins(run, self.token.end)
        # A long string that has lost its end runs up to the start of the next.
        for token in tokens[self._run_of(max(0, line - 1)) : self._here + 1]:
            if "\n" in token.text:
                yield from self._stand_ins(self._run_of(tokens.index(token)), token.start)
                break

    def _line_of(self, place: int) -> int:
        """The first token of a token's line."""
        while self._tokens[place].indent is None:
            place -= 1
        return place

    def _is_declaration(self, line: int) -> bool:
        return self._tokens[line].is_directive and not (line and self._tokens[line - 1].text in (";", ","))

    def _bad_declaration(self, line: int) -> int | None:
        """One that lacks its end, else one on the line of the fault."""
        for place in reversed(range(line)):
            token = self._tokens[place]
            if token.text == ".":
                break
            is_whole = (
                token.text[0] != "@" and ">" in self._text[token.start : line_end(self._text, token.start)]
            )
            if self._is_declaration(place) and not is_whole:
                return place
        return line if self._is_declaration(line) else None

    def _ends_a_statement(self, place: int) -> bool:
        token, following = self._tokens[place], self._tokens[place + 1 : place + 2]
        if token.text in (".", "{", "}"):
            # `{|` and `|}` enclose an annotation.
            return "|" not in self._text[max(0, token.start - 1) : token.end + 1]
        ends_its_line = not following or following[0].indent is not None
        return ends_its_line and self._is_declaration(self._line_of(place))

    def _run_of(self, place: int) -> int:
        """The first token of the lines, up to a token's own, that no mark divides."""
        place = self._line_of(place)
        while place and not (
            self._ends_a_statement(place - 1)
            or self._tokens[place - 1].text in (";", ",", "[")
            or self._tokens[place].text in (";", ",", ".", "]")
        ):
            place = self._line_of(place - 1)
        return place

    def _statement_before(self, place: int) -> list[Token]:
        first = place
        while first and not self._ends_a_statement(first - 1):
            first -= 1
        return self._tokens[first:place]

    def _statement_indent(self, place: int) -> int:
        first = place - len(self._statement_before(place))
        return self._tokens[self._line_of(first)].indent or 0

    def _may_follow_a_cut(self, line: int) -> bool:
        """Whether the line before lacks its end, and this one need not be the rest of it."""
        if not line or self._ends_a_statement(line - 1) or self._tokens[line - 1].text in (";", ",", "["):
            return False
        before = self._tokens[self._line_of(line - 1)]
        return self._at == line or (self._tokens[line].indent or 0) <= (before.indent or 0)

    def _may_follow_a_cut_number(self, line: int) -> bool:
        """A number that is cut after its point looks like the end of a statement."""
        before = self._text[self._tokens[max(0, line - 2)].start : self._tokens[line].start]
        is_number = re.fullmatch(r"[+-]?[0-9]+\.\s+", before)
        return bool(is_number) and (self._tokens[line].indent or 0) > self._statement_indent(line - 1)

    def _has_lost_a_bracket(self) -> bool:
        """Whether the fault is a bracket too many or too few. Then nothing tells whom the lines above describe."""
        mark, brackets = self._tokens[self._here].text, open_brackets(self._tokens[: self._at])
        # One in the middle of a word is a typing error.
        if mark in ("]", ")") and not self._text[self.position + 1 : self.position + 2].isalnum():
            return brackets[-1:] != ["[" if mark == "]" else "("]
        return mark in (".", "}") and bool(brackets)

    def _marks(self, line: int) -> Iterator[Edit]:
        """Add the mark that a line lacks. Only after a closing bracket is it sure that no term was cut short."""
        tokens = self._tokens
        place = self._at if self._at in (line, len(tokens)) else self._run_of(line)
        if not place:
            return
        last = tokens[place - 1]
        indent = self._statement_indent(place - 1)
        goes_on = place < len(tokens) and (tokens[place].indent or 0) > indent
        last_line = self._line_of(place - 1)
        is_indented = (tokens[last_line].indent or 0) > indent
        mark = ""
        if last.text[-1] in ">])" and place == self._at and not open_brackets(tokens[:place]):
            # A line at the margin that does not begin its statement may be meant to begin the next.
            if is_indented or not self._statement_before(last_line):
                mark = ";" if goes_on else "."
        elif last.text == ";" and is_indented and not goes_on:
            mark = "."
        if mark:
            yield Edit(last.end, last.end, f" {mark}", self._past, certain=True, is_repair=True)

    def _declarations(self, line: int) -> Iterator[Edit]:
        """What relies on a bad declaration must not fall back on an earlier one."""
        start = self._tokens[line].start
        end = line_end(self._text, start)
        new = ""
        if declared := re.match(r"(?i)(?!@?base)\S+\s+([\w.-]*):(?!/)", self._text[start:end]):
            new = f"@prefix {declared[1]}: {UNKNOWN} ."
        elif re.match(r"(?i)@?base|@\w+\s*<", self._text[start:end]):
            new = f"@base {UNKNOWN} ."
        yield from (Edit(start, end, each, end, certain=True) for each in (new, ""))

    def _terms(self, is_term: Callable[[str], bool]) -> Iterator[Edit]:
        """Replace one invalid term, in a line that is otherwise right."""
        if not (token := self.token):
            return
        if (token.is_stray or token.text == '""') and (
            broken := _BROKEN_STRING.match(self._text, token.start)
        ):
            yield Edit(token.start, broken.end(), FILLER, line_end(self._text, broken.end()), certain=True)
        is_apart = self._text[token.start - 1 : token.start] in "\n\t [(,;"
        if (
            is_apart
            and (token.is_name or token.text[0] in "\"'")
            and not (token.is_stray or is_term(token.text))
        ):
            yield Edit(token.start, token.end, UNKNOWN, line_end(self._text, token.end), certain=True)

    def _stand_ins(self, first: int, last: int, *, keep_subject: bool = True) -> Iterator[Edit]:
        """Replace the lines from that of the token `first` to that of the position `last`."""
        text = self._text
        start, end = line_start(text, self._tokens[first].start), line_end(text, last)
        lines = BadLines(text, self._statement_before(first), start, end, self.position)
        for new in lines.stand_ins(keep_subject=keep_subject):
            yield Edit(lines.kept, end, f" {new}", max(end, self._past))
