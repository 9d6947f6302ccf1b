"""A first load by the bulk importer."""

import neo4j
import pytest

from conftest import empty
from kgx.core.errors import KgxError
from kgx.database.name_map import read_name_map
from kgx.database.rdf import buckets
from kgx.database.rdf.load import load
from tests.database.rdf.graphs import AWKWARD, snapshot, write


def test_the_importer_gives_the_same_graph_as_bolt_and_waits_for_an_unused_server(
    own_db, tmp_path, monkeypatch
):
    monkeypatch.setattr(buckets, "PART_BYTES", 20_000)
    more = f':film :cast :other {{| :note "a\\nb" |}} . :big :text "{"x" * 5_000_000}" .'
    table = tmp_path / "edges.csv"
    table.write_text('source,target,weight\n"a ""b"", c",d,1\nd,e,2.5\n')
    files = write(tmp_path, "a.trig", AWKWARD + more), table

    in_bulk = load(own_db, *files, bulk="always")
    imported = snapshot(own_db), read_name_map(own_db)
    assert in_bulk.method == "bulk"
    assert load(own_db, *files).method == "unchanged"
    with pytest.raises(KgxError, match="holds data"):
        load(own_db, write(tmp_path, "b.ttl", ":a :p :b ."), bulk="always")

    empty(own_db)
    address = own_db.address
    with neo4j.GraphDatabase.driver(address.uri, auth=(address.username, address.password)) as client:
        client.execute_query("RETURN 1")
        with pytest.raises(KgxError, match="another client"):
            load(own_db, *files, bulk="always")
        client.execute_query("CREATE INDEX FOR (n:Film) ON n.title")
    with pytest.raises(KgxError, match="an index"):
        load(own_db, *files, bulk="always")

    assert load(own_db, *files).stored == in_bulk.stored
    assert (snapshot(own_db), read_name_map(own_db)) == imported
