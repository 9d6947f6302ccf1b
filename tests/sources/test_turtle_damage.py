"""Turtle and TriG in several layouts, with one line damaged at random. The whole document is the oracle."""

import io
import random
import re
from contextlib import suppress

import pyoxigraph as ox
import pytest

from kgx.core.errors import KgxError
from kgx.sources.rdf.turtle import read_turtle
from kgx.sources.reading import Reading
from kgx.sources.rejects import Rejects
from kgx.sources.triples import Tally
from tests.sources.reading import quads

BASE = "http://file.example/"
PROLOGUE = "@prefix ex: <http://old.example/> .\n@prefix ex: <http://ex.org/> .\n@base <http://base.org/> .\n"
# A wrong mark or a lost line that lets the next line be read for a while.
HARD_SEEDS = (596, 611, 1945, 3079, 3170, 3243, 3394, 3600, 3696, 4530, 5713)


class Writer:
    """Writes a document in which no term occurs twice, so that a triple with a wrong part is plain to see."""

    def __init__(self, seed, graphs):
        self.random, self.graphs, self.count = random.Random(seed), graphs, 10
        self.tidy, self.subject_alone, self.chained = (self.random.random() < 0.5 for _ in range(3))
        self.gap = self.random.choice(["", " "])

    def fresh(self, *spellings):
        self.count += 1
        return self.random.choice(spellings).replace("N", str(self.count))

    def name(self):
        return self.fresh("ex:nameN", "ex:Na", "<http://ex.org/p#N>", "<relativeN>")

    def object(self, indent):
        kind = self.random.random()
        if kind < 0.15 and indent < 16:
            inside = self.properties(indent + 4)
            return f"[\n{' ' * (indent + 4)}{inside}\n{' ' * indent}]" if self.chained else f"[ {inside} ]"
        if kind < 0.2:
            return f"( {self.name()}\n{' ' * (indent + 2)}{self.name()} {self.name()} )"
        if kind < 0.5:
            return self.name()
        return self.fresh(
            '"text N"',
            '"a, N; b. [c]"@en-GB',
            '"N"^^ex:type',
            "N.25",
            '"""one N.\ntwo"""',
            '"""\nline N\n"""',
        )

    def joined(self, parts, mark, indent):
        def between():
            same_line = (self.chained and mark == ",") or (not self.tidy and self.random.random() < 0.3)
            return f"{self.gap}{mark}" + (" " if same_line else "\n" + " " * indent)

        return "".join(between() * bool(place) + part for place, part in enumerate(parts))

    def properties(self, indent):
        def objects():
            return self.joined(
                [self.object(indent) for _ in range(self.random.choice([1, 1, 3]))], ",", indent + 4
            )

        return self.joined(
            [f"{self.name()} {objects()}" for _ in range(self.random.randint(1, 3))], ";", indent
        )

    def statement(self, indent):
        after = "\n" + " " * (indent + 4) if self.subject_alone else " "
        return f"{' ' * indent}{self.name()}{after}{self.properties(indent + 4)}{self.gap}.\n"

    def document(self):
        parts = [
            f"{self.name()} {{\n{self.statement(2)}{self.statement(2)}}}\n"
            if self.graphs and self.random.random() < 0.6
            else self.statement(0)
            for _ in range(3)
        ]
        return PROLOGUE + "".join(parts)


def damaged(line, chance):
    """The kinds of damage that leave a trace. Text lost from the middle of a line may leave none."""
    place, words = chance.randrange(len(line) + 1), line.split(" ")
    word = chance.randrange(len(words))
    return chance.choice(
        [
            line[:place],
            line[place:],
            line[:place] + line[place + 1 :],
            line[:place] + chance.choice("\"'<>[](){};,.\\@^ \n\udcff") + line[place:],
            " ".join(words[:word] + words[word + 1 :]),
            re.sub("[;,.]$", chance.choice(";,."), line),
            "ERROR: connection lost",
            f"ERROR: connection lost\n{line}",
            "",
        ]
    )


def facts(some_quads):
    """Quads without the labels of their blank nodes, and for each blank node the quads that hold it."""
    plain, beside = set(), {}
    for quad in some_quads:
        terms = ["_" if isinstance(term, ox.BlankNode) else str(term) for term in quad]
        plain.add(tuple(terms))
        for term, role in ((quad.subject, "subject"), (quad.object, "object")):
            if isinstance(term, ox.BlankNode):
                beside.setdefault(term, set()).add((role, *terms))
    return plain, list(beside.values())


def encoded(lines):
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def is_valid(text):
    with suppress(SyntaxError):
        return list(ox.parse(text, ox.RdfFormat.TRIG, base_iri=BASE)) is not None
    return False


def read(text, folder, *, graphs=False):
    tally = Tally()
    with Rejects("a.ttl", Reading(max_rejected=1, rejects=folder / "rejects"), tally) as rejects:
        batches = list(read_turtle(io.BytesIO(text), rejects, BASE, graphs=graphs))
    assert tally.rejected + tally.repaired
    return [quad for batch in batches for quad in quads(batch)]


def check_damage(seed, folder):
    """Whether there was anything to check: the damage must leave an invalid file that is still read."""
    chance, graphs = random.Random(seed), seed % 3 == 0
    whole = Writer(seed, graphs).document()
    lines = whole.splitlines()
    row = chance.randrange(1, len(lines))
    # Without its start, nothing shows what a line declared.
    start = re.match(r"@prefix ex: |@base |", lines[row])[0]
    was, lines[row] = lines[row], start + damaged(lines[row].removeprefix(start), chance)
    # What remains of a long string's first line may be a whole triple, which is then taken at its word.
    if is_valid(encoded(lines)) or (
        was.count('"""') > lines[row].count('"""') and re.search(r"[;,.]$", lines[row])
    ):
        return False
    try:
        found, found_nodes = facts(read(encoded(lines), folder, graphs=graphs))
    except KgxError as error:
        assert re.search("which graph|cut off", str(error))
        return False
    true, true_nodes = facts(ox.parse(whole, ox.RdfFormat.TRIG))
    # An IRI with an illegal character is kept, percent-encoded.
    if "%" not in str(found):
        assert found <= true, (seed, was, lines[row])
        assert all(any(node <= other for other in true_nodes) for node in found_nodes), (
            seed,
            was,
            lines[row],
        )
    return True


def test_no_damage_to_a_line_invents_a_triple(tmp_path):
    assert sum(check_damage(seed, tmp_path) for seed in [*range(150), *HARD_SEEDS]) > 90


@pytest.mark.parametrize("term", ['"text {}"@en', "ex:name{}", "<http://ex.org/{}>", "{}.25"])
def test_a_damaged_line_that_no_other_relies_on_is_all_that_is_lost(tmp_path, term):
    lines = ["@prefix ex: <http://ex.org/> ."]
    for subject in "ab":
        lines += [f"ex:{subject} a ex:Thing ;"]
        lines += [f"    ex:{subject}{n} {term.format(n)} {mark}" for n, mark in enumerate(";;.")]
    true = list(ox.parse(encoded(lines), ox.RdfFormat.TURTLE))
    chance = random.Random(term)
    for _ in range(20):
        row = chance.choice([2, 3, 4])
        line = "    " + damaged(lines[row].lstrip(), chance)
        text = encoded([*lines[:row], line, *lines[row + 1 :]])
        # A wrong mark or a bracket changes what the next lines mean.
        if not is_valid(text) and not re.search(r"[{}\[\]()\n]|,$" + r"|\.$" * (row < 4), line):
            assert set(read(text, tmp_path)) >= set(true) - {true[row - 1]}, line
