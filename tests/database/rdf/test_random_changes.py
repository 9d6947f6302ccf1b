"""Random loads, reloads, edits and deletes, beside a plain set of quads."""

import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kgx.database.rdf.delete import delete
from kgx.database.rdf.load import load
from tests.database.rdf.graphs import EX, count, exported, stated, write

LITERALS = ["1", '"01"^^xsd:int', "2.5", '"x"@en', '"x"@de', '"a text that is kept by reference"']
SUBJECTS, SOURCES = st.sampled_from([":a", ":b"]), st.sampled_from(["one", "two"])
PAIRS = st.one_of(
    st.tuples(st.sampled_from([":p", ":q", "rdf:_1"]), st.sampled_from([":a", ":b", ":c", "_:x"])),
    st.tuples(st.sampled_from([":p", ":q"]), st.sampled_from(LITERALS)),
    st.tuples(st.just("a"), st.sampled_from([":C", ":p"])),
)
QUADS = st.builds(
    lambda s, pair, g: (s, *pair, g), SUBJECTS | st.just("_:x"), PAIRS, st.sampled_from(["", ":g"])
)
STEPS = st.one_of(
    st.tuples(st.just("load"), SOURCES, st.sets(QUADS, min_size=2, max_size=12)),
    st.tuples(st.just("reload"), SOURCES, QUADS),
    st.tuples(st.just("delete"), SOURCES, st.none()),
    st.tuples(st.sampled_from(["set", "remove", "link", "unlink"]), SUBJECTS, st.sampled_from([":p", ":q"])),
)


def trig(quads):
    return "\n".join(
        f"{graph} {{ {subject} {predicate} {value} }}" for subject, predicate, value, graph in sorted(quads)
    )


class Expected:
    """What each source stated, what was made by hand, and the properties that edits have taken over."""

    def __init__(self):
        self.sources, self.by_hand, self.edited = {}, set(), {}

    def quads(self, source):
        return {
            quad for quad in self.sources[source] if not (quad[2] in LITERALS and quad[:2] in self.edited)
        }

    def has_property(self, key):
        stated_values = (quad for source in self.sources for quad in self.quads(source))
        return self.edited.get(key) or any(quad[:2] == key and quad[2] in LITERALS for quad in stated_values)

    def canonical(self):
        edits = {(*key, "true", "") for key, is_set in self.edited.items() if is_set}
        return stated(trig(self.by_hand | edits), *(trig(self.quads(source)) for source in self.sources))


def edit(db, expected, step, subject, predicate):
    """Make an edit in Cypher, if there is something to edit."""
    name = predicate[1:]
    match = f"MATCH (n:Resource {{uri: '{EX}{subject[1:]}'}})"
    key, link = (subject, predicate), (subject, predicate, subject)
    if step == "link" and not count(db, f"{match[6:]}-[:{name}]->(n)"):
        if db.execute(f"{match} CREATE (n)-[:{name}]->(n) RETURN 1"):
            expected.by_hand.add((*link, ""))
    elif step == "unlink":
        db.execute(f"{match}-[r:{name}]->(n) DELETE r")
        for quads in (expected.by_hand, *expected.sources.values()):
            quads -= {(*link, ""), (*link, ":g")}
    elif step in ("set", "remove") and expected.has_property(key):
        db.execute(f"{match} SET n.{name} = $value REMOVE n.{name}_all", value=step == "set" or None)
        expected.edited[key] = step == "set"


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(first=st.sets(QUADS, min_size=6, max_size=12), steps=st.lists(STEPS, min_size=4, max_size=7))
def test_the_export_is_always_the_union_of_the_sources_and_the_edits(db, first, steps):
    db.execute("MATCH (n) DETACH DELETE n")
    expected, files = Expected(), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for step, target, detail in [("load", "one", first), *steps]:
            if step in ("load", "reload"):
                files[target] = detail if step == "load" else files.get(target, set()) ^ {detail}
                load(db, write(folder, "a.trig", trig(files[target])), name=target, max_removed=1)
                expected.sources[target] = set(files[target])
            elif step != "delete":
                edit(db, expected, step, target, detail)
            elif expected.sources.pop(target, None) is not None:
                delete(db, target)
            # A removal is remembered by its node, and goes with it.
            for key in [
                key for key in expected.edited if not count(db, f"(:Resource {{uri: '{EX}{key[0][1:]}'}})")
            ]:
                assert not expected.edited.pop(key)
            assert exported(db, folder) == expected.canonical()

        if expected.sources:
            delete(db, *expected.sources)
        kept = {quad[0] for quad in expected.by_hand} | {
            key[0] for key, is_set in expected.edited.items() if is_set
        }
        assert count(db, "(:Resource)") == len(kept)
