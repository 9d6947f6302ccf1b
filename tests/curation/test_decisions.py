import getpass

import polars as pl
import pytest

from kgx.cli.main import main
from kgx.core.errors import KgxError
from kgx.curation.decide import apply_statuses
from tests.curation.studio import ADD, CLASSIFY, CYPHER, LINK, REMOVE, plant, snapshot

TURTLE = """
@prefix : <http://ex.org/> .
:Alien a :Film ; :director :Scott ; :starring :Weaver .
:Legend :director :Scott ; :starring :Cruise .
:Aliens a :Film ; :starring :Weaver_S .
"""


@pytest.fixture
def source(db, tmp_path):
    path = tmp_path / "films.ttl"
    path.write_text(TURTLE)
    db.load(path)
    return path


@pytest.fixture
def studio(db):
    db.execute(CYPHER)
    return db


def triples(db):
    graph = db.graph()
    names = dict(zip(graph.keys, graph.names, strict=True))
    return {(names[head], relation, names[tail]) for head, relation, tail in graph.triples().rows()}


def exported(db, folder):
    db.export(folder / "all.nt")
    lines = (folder / "all.nt").read_text().splitlines()
    assert len(set(lines)) == len(lines)
    return set(lines)


def statuses(db):
    return dict(db.curate.list(status="all").table.select("id", "status").rows())


@pytest.mark.parametrize("origin", ["loaded", "without keys", "with keys"])
def test_accepting_changes_the_graph_and_undo_restores_it_exactly(db, request, origin):
    request.getfixturevalue("source" if origin == "loaded" else "studio")
    if origin == "with keys":
        db.execute("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
    before, stored = snapshot(db), triples(db)
    ids = plant(db, CLASSIFY, ADD, REMOVE, LINK)
    assert db.curate.accept(*ids, dry_run=True).accepted == 4
    assert snapshot(db) == before

    db.curate.accept(*ids, by="ann")
    assert triples(db) == stored - {REMOVE[1:]} | {ADD[1:], LINK[1:]}
    assert db.fetch("MATCH (n:Film) RETURN count(n)")[0][0] == 3
    assert db.curate.undo().undone == 4
    assert snapshot(db) == before
    history = db.curate.list(history=True).table.filter(finding=ids[0])
    assert history.select("status", "by", "model").rows() == [
        ("open", getpass.getuser(), "by-hand"),
        ("accepted", "ann", "by-hand"),
    ]


def test_decisions_survive_a_reload_and_export_as_a_patch(db, source, tmp_path):
    ids = plant(db, CLASSIFY, ADD, REMOVE, LINK)
    before = exported(db, tmp_path)
    db.curate.accept(ids)
    after = exported(db, tmp_path)
    db.curate.export(tmp_path / "changes.rdfp")
    changes = [f"D {line}" for line in before - after] + [f"A {line}" for line in after - before]
    assert sorted((tmp_path / "changes.rdfp").read_text().splitlines()) == sorted(["TX .", *changes, "TC ."])
    assert len(changes) == 4
    assert any("owl#sameAs" in line for line in changes)

    source.write_text(TURTLE + ":Alien :starring :Cruise .")
    db.load(source)
    (new,) = exported(db, tmp_path) - after
    assert exported(db, tmp_path) == after | {new}
    db.curate.undo(*ids)
    assert exported(db, tmp_path) == before | {new}


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_undo_leaves_what_a_source_has_stated_since_to_that_source(db, source, tmp_path, is_withdrawn):
    before, ids = exported(db, tmp_path), plant(db, CLASSIFY, ADD, LINK)
    db.curate.accept(ids)
    accepted = exported(db, tmp_path)
    later = tmp_path / "later.nt"
    later.write_text("\n".join(accepted - before))
    assert db.load(later).stored == 3
    if is_withdrawn:
        db.delete(later)
    assert exported(db, tmp_path) == accepted
    db.curate.undo(ids)
    if not is_withdrawn:
        assert exported(db, tmp_path) == accepted
        db.delete(later)
    assert exported(db, tmp_path) == before


def test_undo_takes_back_a_class_that_had_been_removed_by_hand(db, source):
    db.execute("MATCH (n {uri: 'http://ex.org/Aliens'}) REMOVE n:Film")
    before = snapshot(db)
    db.curate.accept(plant(db, ("class", "Aliens", "type", "Film")))
    db.curate.undo()
    assert snapshot(db) == before


def test_a_finding_follows_its_nodes_when_they_are_loaded_anew(db, source):
    (id,) = plant(db, ADD)
    db.delete(source)
    db.execute("UNWIND range(1, 20) AS i CREATE (:Other)")
    db.load(source)
    db.curate.accept(id)
    assert ADD[1:] in triples(db)


def test_a_decided_finding_does_not_return_and_one_out_for_review_can_still_be_decided(db):
    db.execute(
        "UNWIND ['Eva Gardos', 'Éva Gárdos', 'Hervé Schneid', 'herve schneid'] AS name CREATE (:P {name: name})"
    )
    first, second = db.curate.duplicates().table["id"]
    db.curate.duplicates(limit=1)
    assert len(db.curate.list().table) == 1
    db.curate.reject(first, second)
    assert db.curate.duplicates().findings == 0
    assert statuses(db) == {first: "rejected", second: "rejected"}


@pytest.mark.parametrize(
    ("finding", "change", "reason"),
    [
        (
            ADD,
            "MATCH (a {title: 'Aliens'}), (b {name: 'Scott'}) CREATE (a)-[:director]->(b)",
            "since been stored",
        ),
        (ADD, "MATCH (a {title: 'Aliens'}) CREATE (a)-[:director]->(:Person)", "given another director"),
        (ADD, "MATCH (b {name: 'Scott'}) SET b = {name: 'Somebody else'}", "Scott is no longer"),
        (ADD, "MATCH (f:KgxFinding) SET f.relation = 'writer'", "was edited"),
        (REMOVE, "MATCH ()-[r]->({name: 'Cruise'}) DELETE r", "no longer stored"),
        (LINK, "MATCH (n {name: 'Weaver'}) DETACH DELETE n", "Weaver is no longer"),
    ],
)
def test_a_decision_on_a_triple_that_has_changed_is_refused_with_the_reason(studio, finding, change, reason):
    (id,) = plant(studio, finding, limit=1)
    studio.execute(change)
    before = snapshot(studio)
    with pytest.raises(KgxError, match=reason):
        studio.curate.accept(id)
    assert snapshot(studio) == before
    assert reason in studio.curate.list().rows[0]["problem"]


def test_undo_keeps_a_link_that_someone_has_since_annotated(studio):
    studio.curate.accept(plant(studio, ADD))
    studio.execute("MATCH ({title: 'Aliens'})-[r:director]->() SET r.source = 'credits'")
    with pytest.raises(KgxError, match="would be lost"):
        studio.curate.undo()
    assert ADD[1:] in triples(studio)


def test_a_status_set_in_cypher_is_carried_out_and_a_bad_one_holds_up_nothing(studio):
    studio.execute("CREATE CONSTRAINT FOR (n:Film) REQUIRE n.id IS UNIQUE")
    studio.execute("MATCH (n {title: 'Legend'}) SET n.id = 1")
    ids = plant(studio, CLASSIFY, ADD, REMOVE, LINK)
    set_status = "MATCH (f:KgxFinding {id: $id}) SET f.status = $status, f.by = 'bo'"
    for id, status in zip(ids, ["accepted", "Accept", "maybe", "rejected"], strict=True):
        studio.execute(set_status, id=id, status=status)
    assert ADD[1:] not in triples(studio)
    outcome = apply_statuses(studio)
    assert (outcome.accepted, outcome.rejected, outcome.refused) == (1, 1, 2)
    assert ADD[1:] in triples(studio)
    assert list(statuses(studio).values()) == ["open", "accepted", "open", "rejected"]
    assert studio.curate.list(status="accepted").rows[0]["decided_by"] == "bo"

    studio.execute(set_status, id=ids[1], status="open")
    assert studio.curate.apply().undone == 1
    assert ADD[1:] not in triples(studio)


def test_odd_names_stay_text_through_cypher_and_a_spreadsheet(db, tmp_path):
    name, relation = "=HYPERLINK(\"x\"); 'Zoë'", "a`b]->() DELETE a //"
    db.execute(
        "CREATE (:X {name: $name})-[:$($type)]->(:X {name: '007'}), (:X {name: 'c'})",
        name=name,
        type=relation,
    )
    ids = plant(
        db,
        ("missing", name, relation, "c"),
        ("suspect", name, relation, "007"),
        ("missing", "007", relation, "c"),
    )
    sheet = tmp_path / "review.csv"
    assert main(["curate", "list", "--out", str(sheet)]) == 0
    table = pl.read_csv(sheet, infer_schema=False)
    assert table["head_name"][0] == f"'{name}"
    table = table.with_columns(
        pl.col("head_name").str.normalize("NFD"),
        pl.col("tail_name").replace("007", "7"),
        status=pl.Series([" Accept", "NO", None]),
    )
    table.reverse().rename(str.title).write_csv(
        sheet, separator=";", include_bom=True, line_terminator="\r\n"
    )
    assert main(["curate", "apply", str(sheet)]) == 0
    assert statuses(db) == dict(zip(ids, ["accepted", "rejected", "open"], strict=True))
    assert triples(db) == {(name, relation, "007"), (name, relation, "c")}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{},perhaps,Cruise", "says 'perhaps'"),
        ("{},accept,Curry", "cannot be edited"),
        ("kunknown,accept,", "No finding has the id kunknown"),
        ("{0},accept,\n{0},reject,", "both accepts and rejects"),
    ],
)
def test_a_faulty_sheet_decides_nothing(studio, tmp_path, row, message):
    good, other = plant(studio, ADD, REMOVE)
    sheet = tmp_path / "review.csv"
    sheet.write_text(f"id,status,tail_name\n{good},accept,Scott\n{row.format(other)}\n")
    with pytest.raises(KgxError, match=message):
        studio.curate.apply(sheet)
    assert set(statuses(studio).values()) == {"open"}


def test_the_library_queries_review_findings(studio):
    first, second = plant(studio, ADD, REMOVE)
    assert studio.query("curation-queue", kind="suspect").table["id"].to_list() == [second]
    studio.query("curation-decide", id=first, by="bo", allow_writes=True)
    assert studio.query("curation-progress").table["waiting"].to_list() == [1, 0]
    studio.curate.apply()
    assert studio.query("curation-history").table.select("id", "status", "decided_by").rows() == [
        (first, "accepted", "bo")
    ]
