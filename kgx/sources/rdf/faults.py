"""Faults in a line of N-Triples or Turtle: their wording, and the repair of those that have one reading."""

import re
from urllib.parse import quote

from kgx.core.errors import KgxError
from kgx.sources.rdf.plain import BAD_BYTE

MAX_NESTING = 100

LONG_STRING = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"""' + r"|'''(?:[^'\\]++|\\[\s\S]|'(?!''))*+'''"
SHORT_STRING = r'"(?:[^"\\\n]++|\\.)*+"' + r"|'(?:[^'\\\n]++|\\.)*+'"
TOKEN = re.compile(
    rf"(?P<string>{LONG_STRING}|{SHORT_STRING})(?P<suffix>@[\w-]*|\^\^(?:<[^<>\n]*>|[\w.-]*:[\w-]*))?"
    r"|(?P<comment>#.*)|<<\(?|\)?>>|(?P<iri><[^<>\n]*>)|(?:[^\s<>\"'#;,.()\[\]{}\\]|\\.|\.(?=[\w:]))++|\S"
)

_ILLEGAL_IN_IRI = re.compile(r'[ "{}|^`]|\\(?![uU])|%(?![0-9A-Fa-f]{2})')
_SURROGATE_PAIR = re.compile(r"\\\\|\\u([Dd][89ABab][0-9A-Fa-f]{2})\\u([Dd][C-Fc-f][0-9A-Fa-f]{2})")
_UNTAGGED = ("^^<http://www.w3.org/1999/02/22-rdf-syntax-ns#langString>", "^^rdf:langString")


def reason_for(error: SyntaxError, text: str = "") -> str:
    if BAD_BYTE in text:
        return "The text is not valid UTF-8"
    reason = re.sub(r"^Parser error (at|between) line [\w ]+: ", "", error.msg)
    return reason.replace("\n", r"\n")


def shown(text: str) -> str:
    return text.replace(BAD_BYTE, "\N{REPLACEMENT CHARACTER}")


def cut_off(name: str, line: int) -> KgxError:
    return KgxError(
        f"{name} ends in the middle of a statement, at line {line}, so it is probably cut off. "
        "Download or copy it again, or complete that line."
    )


def check_nesting(text: str, name: str) -> None:
    """Refuse triple terms so deep that they would overflow the parser's stack."""
    depth = 0
    if text.count("<<") + text.count("{|") > MAX_NESTING:
        for token in re.findall(
            rf"{LONG_STRING}|{SHORT_STRING}|#.*|<[^<>\s]*>|\\.|(<<|>>|\{{\||\|\}}|\.\s)", text
        ):
            if token:
                depth = 0 if token[0] == "." else max(0, depth + (1 if token in ("<<", "{|") else -1))
            if depth > MAX_NESTING:
                raise KgxError(f"{name} nests triples over {MAX_NESTING} deep, which is the limit.")


def repaired(line: str) -> str:
    r"""Respell the terms of a line that are invalid but can mean only one thing.

    >>> repaired('<http://ex.org/100% a> <urn:p> "x y"@en_GB .')
    '<http://ex.org/100%25%20a> <urn:p> "x y"@en-GB .'
    """
    return TOKEN.sub(_repaired_token, line)


def _repaired_token(token: re.Match[str]) -> str:
    if token["iri"]:
        return f"<{_repaired_iri(token['iri'][1:-1])}>"
    if not token["string"]:
        return token[0]
    suffix = token["suffix"] or ""
    if suffix in _UNTAGGED:
        suffix = ""
    elif suffix.startswith("@"):
        suffix = suffix.replace("_", "-")
    return _SURROGATE_PAIR.sub(_joined, token["string"]) + suffix


def _repaired_iri(iri: str) -> str:
    iri = _SURROGATE_PAIR.sub(_joined, iri.strip(" "))
    # Brackets are legal around a host's address, and `#` once.
    host, rest = re.fullmatch(r"([\w+.-]+://[^/?#]*|)(.*)", iri).groups()  # type: ignore[union-attr]
    path, mark, fragment = rest.replace("[", "%5B").replace("]", "%5D").partition("#")
    return host + _ILLEGAL_IN_IRI.sub(
        lambda found: quote(found[0]), path + mark + fragment.replace("#", "%23")
    )


def _joined(pair: re.Match[str]) -> str:
    return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be") if pair[1] else pair[0]
