"""The name map: one name for each IRI, as label, relationship type and property alike."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import unquote

from kgx.core.errors import KgxError
from kgx.sources.mapping.keys import BLANK_NODE, RESOURCE
from kgx.sources.mapping.vocabularies import FIXED_IRIS, FIXED_NAMES, PREFIXES

ALL = "_all"
LONGEST_NAME = 200
DEFAULT_LANGUAGE = "en"
ABSOLUTE_IRI = r"^[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>\"{}|^`\\]*$"
# A table's relations and columns keep a spelling such as /film/genre or co-occurs_with.
WELL_FORMED_NAME = re.compile(rf"[\w./-]{{1,{2 * LONGEST_NAME}}}")


def is_reserved(name: str) -> bool:
    """Whether a name belongs to the stored layout."""
    return name in ("uri", RESOURCE, BLANK_NODE) or name.startswith(("Kgx", "kgx_"))


@dataclass
class NameMap:
    """What, besides a node's own statements, decides how it looks.

    Attributes:
        iris: The IRI, or a table's own word, behind each name.
        many: The properties that some node or link has several values of.
        results: The names that kgx has written results under.
        language: The language whose value a property shows.
    """

    iris: dict[str, str] = field(default_factory=dict)
    many: set[str] = field(default_factory=set)
    results: set[str] = field(default_factory=set)
    language: str = DEFAULT_LANGUAGE

    def assign(self, counts: Mapping[str, int]) -> dict[str, str]:
        """Return the name of each term. New terms choose theirs in order of frequency.

        >>> NameMap().assign({"http://xmlns.com/foaf/0.1/name": 1, "http://schema.org/name": 2})
        {'http://schema.org/name': 'name', 'http://xmlns.com/foaf/0.1/name': 'foaf__name'}
        """
        known = {iri: name for name, iri in self.iris.items()}
        names = {}
        for term in sorted(counts, key=lambda each: (-counts[each], each)):
            # A table's column called label is rdfs:label, so that both can have that name.
            iri = FIXED_IRIS.get(term, term)
            if iri not in known:
                known[iri] = next(name for name in _candidates(iri) if self._is_free(name))
                self.iris[known[iri]] = iri
            names[term] = known[iri]
        return names

    def adopt(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Add names and their IRIs that were chosen elsewhere."""
        known = {iri: name for name, iri in self.iris.items()}
        for name, iri in pairs:
            if known.get(iri) == name:
                continue
            if settled := known.get(iri) or (FIXED_NAMES.get(iri, name) != name and FIXED_NAMES[iri]):
                raise KgxError(
                    f"<{iri}> cannot be called {name!r}: it is {settled!r}, and a name never changes."
                )
            if not WELL_FORMED_NAME.fullmatch(name):
                raise KgxError(f"{name!r} cannot be a name. Use letters, digits and underscores.")
            if not self._is_free(name) or FIXED_IRIS.get(name, iri) != iri:
                raise KgxError(f"<{iri}> cannot be called {name!r}, which is taken. Choose another name.")
            self.iris[name], known[iri] = iri, name

    def prefixes(self, limit: int = 50) -> dict[str, str]:
        """A prefix for each of the commonest namespaces, for writing RDF."""
        namespaces = Counter(_split(iri)[0] for iri in self.iris.values() if re.match(r"https?://.*/.", iri))
        return {
            _prefix(each): each for each, _ in reversed(namespaces.most_common(limit)) if each.count("/") > 2
        }

    def holds(self, name: str) -> bool:
        """Whether loaded RDF has this name, or may come to have it for a list."""
        return name in self.iris or name.removesuffix(ALL) in self.iris

    def _is_free(self, name: str) -> bool:
        taken = any(each in self.iris or each in self.results for each in (name, name + ALL))
        return not (taken or self.holds(name) or is_reserved(name))


def _candidates(term: str) -> Iterator[str]:
    if term in FIXED_NAMES:
        yield FIXED_NAMES[term]
    namespace, local = _split(term)
    if local not in FIXED_IRIS and not local.endswith(ALL):
        yield local
    prefix = _prefix(namespace)
    yield f"{prefix}__{local}"
    for number in count(2):
        yield f"{prefix}{number}__{local}"


def _word(text: str) -> str:
    return "_".join(re.findall(r"\w+", text))[:LONGEST_NAME]


def _split(term: str) -> tuple[str, str]:
    """The namespace and the local name.

    >>> _split("http://ex.org/terms/birth%20place/"), _split("release year")
    (('http://ex.org/terms/', 'birth_place'), ('', 'release_year'))
    """
    if not re.match(ABSOLUTE_IRI, term):
        return "", term[:LONGEST_NAME] if WELL_FORMED_NAME.fullmatch(term) else _word(term) or "term"
    trimmed = term.rstrip("/#:")
    cut = max(trimmed.rfind("#"), trimmed.rfind("/"))
    cut = (trimmed.rfind(":") if cut < 0 else cut) + 1
    return term[:cut], _word(unquote(trimmed[cut:])) or "term"


def _prefix(namespace: str) -> str:
    """The usual prefix, else the last telling word of the namespace.

    >>> _prefix("http://www.acme.com/ontology/1.0#"), _prefix("http://acme.com/people/")
    ('acme', 'people')
    """
    if namespace in PREFIXES:
        return PREFIXES[namespace]
    host, _, path = namespace.partition("://")[2].partition("/")
    words = re.findall(
        r"[a-z][a-z0-9]+", f"{host.rpartition('.')[0] or host}/{path}".lower() if host else namespace
    )
    vague = ("ns", "ontology", "schema", "terms", "vocab", "core", "owl", "rdf", "www", "co", "ac")
    telling = [word for word in words if word not in vague and not word.startswith("kgx")]
    return telling[-1][:30] if telling else "ns" if namespace else "table"
