"""Valid Turtle to stand in for a bad line, so that the lines after it can be read.

Those lines may take their subject or predicate from the bad one. A stand-in hands on only what the damage
cannot have changed, and UNKNOWN in place of the rest. So whichever stand-in fits, it invents no triple.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from kgx.sources.rdf.tokens import Token, braces, open_brackets, tokens_of, unopened

# A triple that holds UNKNOWN is rejected. One that holds FILLER was never in the document.
UNKNOWN_SCHEME = "<kgx-unknown:"
UNKNOWN = f"{UNKNOWN_SCHEME}//term/>"
FILLER = "<kgx-filler:>"

_NEW_PREDICATE = f"; {UNKNOWN} {FILLER}"
_NEW_SUBJECT = f". {UNKNOWN} {UNKNOWN} {FILLER}"
# How many terms a triple lacks after each mark.
_LACKING = {".": 3, "{": 3, "}": 3, ";": 2, "[": 2, ",": 1}
_ENDING = re.compile(r"(?:\]\s*)*(?:[;,.]\s*)?(?:[\[{}]\s*)?\Z")


class BadLines:
    """Some lines, from a place where a triple or its rest begins, one of which is invalid.

    Attributes:
        start: Where they begin in the text.
        end: Where they end, before the line break.
        kept: Where the part ends that names a subject or predicate and can be trusted.
    """

    def __init__(self, text: str, statement: list[Token], start: int, end: int, fault: int) -> None:
        """`statement` is what precedes the lines in their statement, and `fault` is where parsing failed."""
        self._text, self._statement, self._fault = text, statement, fault
        self.start, self.end = start, end
        self._own, self._after = tokens_of(text, start, end), tokens_of(text, end)
        self._first = (statement or self._own)[0]
        self._lacking = _LACKING.get(statement[-1].text, 0) if statement else 3
        self._trusted, self._unnamed = self._trusted_start()
        self.kept = self._trusted[-1].end if self._trusted else start

    def stand_ins(self, *, keep_subject: bool = True) -> Iterator[str]:
        """Texts for what follows `kept`, those that lose least first."""
        brackets = open_brackets([*self._statement, *self._trusted])
        left_open = {*brackets, *open_brackets(self._own)}
        if left_open - {"["} or unopened("()", self._own) or unopened("()", self._after):
            # The places of a collection's items depend on how many the bad line had.
            return
        triple = " ".join([*[UNKNOWN] * (self._unnamed - 1), FILLER]) if self._unnamed else _NEW_PREDICATE
        dropped, ending = self._split_ending()
        keep_subject &= not (self._may_begin_a_statement() or re.search(r"\.\s*\n", dropped))
        keep_predicate = ";" not in dropped and not self._may_begin_with_a_predicate()
        if ending == "{":
            yield f"{UNKNOWN} {{"
        elif ending.endswith("}") and "{" not in dropped:
            yield f"{triple} {ending}"
        elif keep_subject and ending and self._has_its_shape(dropped, in_brackets=bool(brackets)):
            if ending == "[":
                yield f"{triple} ; {UNKNOWN} ["
            else:
                yield f"{triple} {'' if keep_predicate else _NEW_PREDICATE} {ending}"
        elif keep_subject and keep_predicate and self._is_in_a_column():
            yield f"{triple} ,"
        if not braces(self._own).replace("{}", "") or any(token.is_stray for token in self._own):
            yield from self._without_shape(triple + " ]" * len(brackets), keep_subject)

    def _trusted_start(self) -> tuple[list[Token], int]:
        """The leading marks, subject and predicate, and how many terms of their triple are still to come."""
        tokens = [*self._own, *self._after[:1]]
        lacking = self._lacking
        trusted: tuple[list[Token], int] = ([], lacking)
        for count, token in enumerate(self._own, 1):
            following = tokens[count] if count < len(tokens) else None
            if token.end > self._fault or (
                count > 1 and token.indent is not None and not self._is_indented(token)
            ):
                break
            if token.text == "]" and lacking in (0, 2):
                lacking = 0
            elif (token.text == "[" and lacking in (1, 3) and self._is_apart(token)) or (
                token.text in (";", ",") and lacking == 0
            ):
                lacking = _LACKING[token.text]
            elif token.is_name and lacking > 1:
                lacking -= 1
            else:
                break
            if token.text in ("]", ";", ",") or (lacking == 1 and self._begins_an_object(following, token)):
                trusted = (self._own[:count], lacking)
            elif (
                lacking == 1 and count == 2 and self._lacking == 3 and self._is_a_predicate(token, following)
            ):
                trusted = (self._own[:1], 2)
        return trusted

    def _is_apart(self, token: Token) -> bool:
        return self._text[token.start - 1 : token.start] in " \t\n,"

    def _is_a_predicate(self, token: Token, following: Token | None) -> bool:
        """Whether a second term shows the first to be a subject. Before a mark, it is a stray line's object."""
        if following is None or following.text in (".", ";", ",", "]"):
            return False
        return token.text != "a" or following.end > self._fault or following.start >= self.end

    def _begins_an_object(self, token: Token | None, predicate: Token) -> bool:
        """Whether the predicate before this token is whole: a name that is cut or split is a name too."""
        if token is None or token.start == predicate.end or token.start >= self.end:
            return False
        # In `:Vitamin a :p 1`, it is the subject that has a space in it.
        if (
            predicate.text == "a"
            and token.end <= self._fault
            and not self._text[token.end : self._fault].strip()
        ):
            return False
        return token.text[0] in "\"'<[(" or ":" in token.text

    def _split_ending(self) -> tuple[str, str]:
        """The text after `kept`, and the marks that end it. A stray quote hides where a comment begins."""
        has_stray = any(token.is_stray for token in self._own)
        rest = self._text[self.kept : self.end if has_stray else self._own[-1].end]
        tail = rest[len(rest.rstrip(" \t\r;,.[]{}")) :][-100:]
        ending = found[0] if (found := _ENDING.search(tail)) else ""
        return rest[: len(rest) - len(ending)], ending.strip()

    def _is_indented(self, token: Token) -> bool:
        return (token.indent or 0) > (self._first.indent or 0)

    def _may_begin_a_statement(self) -> bool:
        """Whether the lines may be right, and what precedes them a statement without its end."""
        valid = sum(token.end <= self._fault for token in self._own)
        if any(token.indent is not None and not self._is_indented(token) for token in self._own[1:]):
            return True
        return (
            bool(self._statement) and not self._is_indented(self._own[0]) and valid >= max(1, self._lacking)
        )

    def _may_begin_with_a_predicate(self) -> bool:
        """Whether a name begins a line where an object should. Then the line above may have a wrong end."""
        return self._unnamed == 1 and any(
            token.indent is not None
            and token.is_name
            and token.end <= self._fault
            and not self._is_glued(token)
            for token in self._own[len(self._trusted) :][:1]
        )

    def _is_glued(self, token: Token) -> bool:
        return token.end < self.end and not self._text[token.end].isspace()

    def _has_its_shape(self, dropped: str, *, in_brackets: bool) -> bool:
        lost_its_start = in_brackets and self._statement and not self._is_indented(self._own[0])
        return not (lost_its_start or "[" in dropped or "]" in dropped)

    def _is_in_a_column(self) -> bool:
        """Whether this is one of a list of objects, in a statement that gives each predicate a new line."""
        tokens = [*self._statement, *self._own, *self._after]
        return (
            self._lacking == 1
            and bool(self._after)
            and self._own[0].indent == self._after[0].indent
            and not re.search(r"[\[\]]", self._text[self.start : self.end])
            and not any(
                token.text in (";", "]") and following.indent is None and following.text not in (";", ".")
                for token, following in pairwise(tokens)
            )
        )

    def _without_shape(self, triple: str, keep_subject: bool) -> Iterator[str]:
        """The lines may have held any marks, so only the statement's own subject can be handed on."""
        goes_on = bool(self._after) and self._is_indented(self._after[0])
        if not (keep_subject and goes_on and self._first.is_name):
            triple += f" {_NEW_SUBJECT}"
        triple += f" ; {UNKNOWN} [ {UNKNOWN} {FILLER}" * unopened("[]", self._after)
        if not goes_on:
            yield f"{triple} ."
        yield from (f"{triple} {_NEW_PREDICATE} {mark}" for mark in (";", ",", ""))
        if not self._statement:
            # They named a graph.
            yield from (f"{triple} . {UNKNOWN} {mark}" for mark in ("{", ""))
