"""Loading again, deleting, and edits made in Cypher."""

import pytest

from kgx.core.errors import KgxError
from kgx.database.name_map import reserve_result_name
from kgx.database.rdf import plan
from kgx.database.rdf.curated import remove_link, restore_link
from kgx.database.rdf.delete import delete
from kgx.database.rdf.load import load
from kgx.database.rdf.schema import schema
from tests.database.rdf.graphs import AWKWARD, EX, count, exported, node, snapshot, stated, write

TEN_LINKS = "".join(f":a :p :n{i} . " for i in range(10))


def edit(db, name, clause):
    db.execute(f"MATCH (n:Resource {{uri: $uri}}) {clause}", uri=EX + name)


def test_loading_again_does_nothing_and_deleting_leaves_nothing(db, tmp_path):
    file = write(tmp_path, "a.trig", AWKWARD + ":n1 :v1 +5 .")
    first = load(db, file)
    before = snapshot(db)
    again = load(db, file)

    assert (first.duplicates, first.stored) == (1, first.read - 1)
    assert (again.stored, again.duplicates, again.method) == (0, first.read, "unchanged")
    assert snapshot(db) == before
    assert delete(db, file, dry_run=True).removed == first.stored
    assert snapshot(db) == before
    seen, deleted = schema(db).nodes, delete(db, tmp_path)
    assert (deleted.removed, deleted.nodes_removed) == (first.stored, seen)
    assert count(db, "(n WHERE NOT n:KgxStore)") == 0


def test_a_changed_source_replaces_its_triples_and_its_blank_nodes(db, tmp_path):
    file = write(tmp_path, "a.ttl", TEN_LINKS + ':a :title "Old" ; :by [ :name "Ann" ] .')
    load(db, file)
    db.execute("MATCH (n:BlankNode) SET n.checked = true")
    changed = TEN_LINKS + ':a :title "New" ; :by [ :name "Bo" ], [ :name "Ann" ] .'
    write(tmp_path, "a.ttl", changed)

    foreseen, done = load(db, file, dry_run=True), load(db, file)
    assert (done.stored, done.removed) == (foreseen.stored, foreseen.removed) == (4, 2)
    assert node(db, "a") == {"title": "New"}
    assert exported(db, tmp_path) == stated(changed + "[ :checked true ] .")


def test_a_source_that_lost_over_a_tenth_needs_max_removed(db, tmp_path):
    file = write(tmp_path, "a.ttl", TEN_LINKS)
    load(db, file)
    before = snapshot(db)

    with pytest.raises(KgxError, match=r"remove 3 of its 10 triples.*--max-removed"):
        load(db, write(tmp_path, "a.ttl", "".join(f":a :p :n{i} . " for i in range(7)) + ":x :q 1, 2, 3 ."))
    assert snapshot(db) == before
    assert load(db, file, max_removed=0.3).removed == 3
    assert node(db, "n9") is None


def test_a_damaged_file_or_a_dry_run_changes_nothing(db, tmp_path):
    good = write(tmp_path, "a.ttl", TEN_LINKS)
    with pytest.raises(KgxError):
        load(db, good, write(tmp_path, "b.ttl", ':a :p "cut off'))
    assert load(db, good, dry_run=True).stored == 10
    assert count(db, "()") == 0


def test_too_many_relationship_types_are_refused_before_any_is_made(db, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "MOST_TYPES", 2)
    load(db, write(tmp_path, "a.ttl", ":a :p :b ; :q :b ."))
    delete(db, tmp_path)
    with pytest.raises(KgxError, match="3 relationship types"):
        load(db, write(tmp_path, "b.ttl", ":a :r :b ."))
    assert count(db, "(:Resource)") == 0


def test_blank_nodes_of_two_files_stay_apart_even_under_one_name(db, tmp_path):
    files = [write(tmp_path, f"{name}.ttl", "_:x :p 1 .") for name in "ab"]
    assert load(db, *files, name="~both").sources == 1
    assert count(db, "(:BlankNode)") == 2
    with pytest.raises(KgxError, match="Choose from '~both'"):
        delete(db, files[0])
    assert delete(db, "~both").removed == 2


def test_edits_win_in_export_and_over_loads_and_deletes(db, tmp_path):
    text = """:a a :Film, :Draft ; :title "Aleen, spelled wrongly"@en, "Obcy, the Polish title"@pl ;
        :year "1978"^^xsd:gYear ; :rumour "x" ; :genre "Horror", "Comedy" ; :length 117 ."""
    file = write(tmp_path, "a.ttl", text)
    load(db, file)
    edit(
        db,
        "a",
        "SET n.title = 'Alien', n.year = 1979, n.genre_all = ['Horror', 'SF'], n:Classic REMOVE n.rumour, n:Draft",
    )
    edited = """:a a :Classic ; :title "Alien"@en, "Obcy, the Polish title"@pl ;
        :year "1979"^^xsd:gYear ; :genre "Horror", "SF" ."""
    assert exported(db, tmp_path) == stated(edited + ":a a :Film ; :length 117 .")

    write(tmp_path, "a.ttl", text.replace("117", "116").replace("1978", "1977"))
    assert load(db, file, max_removed=1).filtered == 1
    assert exported(db, tmp_path) == stated(edited + ":a a :Film ; :length 116 .")
    delete(db, file)
    assert exported(db, tmp_path) == stated(edited)


def test_delete_spares_what_was_made_by_hand_but_not_results(db, tmp_path):
    file = write(tmp_path, "a.ttl", ":a :p :b . :c :p :d . :e :p :f . :g :p :h .")
    load(db, write(tmp_path, "first.ttl", ":x :p :y ."))
    db.execute(
        f"CREATE (:Resource {{uri: '{EX}a'}})-[:p]->(:Resource {{uri: '{EX}b'}}), (:Resource {{uri: '{EX}z'}})"
    )
    load(db, file)
    reserve_result_name(db, "rank", "similar")
    db.execute("MATCH (n:Resource) SET n.rank = 1 CREATE (n)-[:similar {kgx_derived: 'run'}]->(n)")
    edit(db, "c", "MATCH (n)-[r:p]->() SET r.note = 'mine'")
    edit(db, "e", "MATCH (n)-[r:p]->() SET r.rank = 1")
    edit(db, "g", "MATCH (n)-[r:p]->() DELETE r")

    assert count(db, "()-[:p]->()") == 4
    delete(db, file)
    assert [name for name in "abcdefghxyz" if node(db, name)] == list("abcdxyz")
    assert exported(db, tmp_path) == stated(':a :p :b . :c :p :d {| :note "mine" |} . :x :p :y .')


def test_a_link_deleted_in_cypher_returns_but_one_that_a_curator_removed_does_not(db, tmp_path):
    file = write(tmp_path, "a.ttl", ":a :p :b {| :since 2001 |} ; :q :c .")
    load(db, file)
    before = snapshot(db)
    link, *ends = db.fetch("MATCH (a)-[r:p]->(b) RETURN elementId(r), elementId(a), elementId(b)")[0]
    record = db.transact(lambda tx: remove_link(tx, link))
    db.execute("MATCH ()-[r:q]->() DELETE r")

    again = load(db, file)
    assert (again.stored, again.filtered) == (1, 1)
    assert (count(db, "()-[:p]->()"), count(db, "()-[:q]->()")) == (0, 1)
    assert db.transact(lambda tx: restore_link(tx, record, *ends))
    assert snapshot(db) == before


@pytest.mark.parametrize("made", ["(:_GraphConfig)", "(:Resource:Film {uri: 'http://example.org/a'})"])
def test_a_graph_from_neosemantics_or_rdflib_neo4j_is_not_loaded_into(db, films, made):
    db.execute(f"CREATE {made}")
    with pytest.raises(KgxError, match="use an empty database"):
        load(db, films)
    assert count(db, "()") == 1
