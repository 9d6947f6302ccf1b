import polars as pl
import pytest

from kgx.core.errors import KgxError, UsageError
from kgx.sources import sparql
from kgx.sources.sparql import SparqlSource, iri, is_endpoint
from kgx.sources.triples import RDF, XSD, Tally
from tests.sources.servers import Files, Sparql, waits  # noqa: F401

EX = "http://example.org/"
# A hub has more rows than a page, some of which differ only in language or datatype.
TURTLE = f"@prefix : <{EX}> .\n" + "".join(
    f':hub :text "{n}", "{n}"@en, "{n}"@de, {n} . :é{n} :next :é{n + 1} ; :hub :hub ; :n {n} .\n'
    for n in range(20)
)


def read(server, where="?s ?p ?o"):
    with server.running():
        tally = Tally()
        triples = pl.concat(SparqlSource(f"{server.url}/sparql", where).batches(tally))
    assert tally == Tally(read=len(triples))
    return triples


@pytest.mark.parametrize(
    ("cap", "admits_cap"),
    [(1, True), (7, False), (80, True), (80, False), (140, True), (140, False), (10_000, True)],
)
def test_every_triple_comes_once_whatever_the_cap(cap, admits_cap):
    triples = read(Sparql(TURTLE, cap=cap, admits_cap=admits_cap))
    assert len(triples) == triples.n_unique() == 140


def test_terms_keep_their_kind():
    triples = read(Sparql(f'<{EX}a> <{EX}p> "x", "x"@en-GB, 7, <{EX}b> .'))
    assert set(triples.select("object", "datatype", "language").rows()) == {
        ("x", f"{XSD}string", None),
        ("x", f"{RDF}langString", "en-gb"),
        ("7", f"{XSD}integer", None),
        (f"{EX}b", None, None),
    }


def test_a_page_that_ran_out_of_time_is_discarded_and_asked_again_smaller():
    slow = [True, True]
    server = Sparql(TURTLE, cap=120, too_slow=lambda query: "ORDER BY" in query and slow and slow.pop())
    triples = read(server)
    assert len(triples) == triples.n_unique() == 140
    assert server.queries[3].endswith("LIMIT 100")


@pytest.mark.parametrize("word", ["COUNT", "ORDER BY"])
def test_an_endpoint_that_always_runs_out_of_time_fails(word):
    with pytest.raises(KgxError, match="partial answer"):
        read(Sparql(TURTLE, cap=50, too_slow=lambda query: word in query))


def test_rows_that_go_missing_without_any_header_are_noticed():
    def forget(query):
        if "ORDER BY" in query:
            server.store.update(f"DELETE WHERE {{ <{EX}é9> ?p ?o }}")

    server = Sparql(TURTLE, cap=50, too_slow=forget)
    with pytest.raises(KgxError, match="counted 140 rows but gave 137"):
        read(server)


def test_overload_and_dropped_connections_are_retried(waits):  # noqa: F811
    server = Sparql(TURTLE)
    server.faults = [(429, {"Retry-After": 20}), (500, {}), None, 100]
    assert len(read(server)) == 140
    assert waits[0] == pytest.approx(20, abs=5)


def test_requests_keep_the_pause_that_the_endpoint_asks_for(monkeypatch, waits):  # noqa: F811
    with Sparql(TURTLE, cap=100).running() as server:
        monkeypatch.setitem(sparql.PAUSES, server.url.removeprefix("http://"), 10)
        list(SparqlSource(server.url).batches(Tally()))
    assert waits == pytest.approx([10] * (len(server.queries) - 1), abs=4)


def test_blank_nodes_come_in_one_answer_or_not_at_all():
    turtle = TURTLE + ":hub :part [ :n 1 ], [ :n 2 ] ."
    triples = read(Sparql(turtle, cap=10))
    parts = triples.filter(predicate=f"{EX}part")["object"]
    assert sorted(triples.filter(pl.col("subject").is_in(parts.to_list()))["object"]) == ["1", "2"]
    with pytest.raises(KgxError, match="blank nodes"):
        read(Sparql(turtle, cap=3))


def test_a_pattern_may_have_prefixes_and_comments():
    where = f"PREFIX : <{EX}> ?s :n 3 ; ?p ?o # the third"
    assert read(Sparql(TURTLE, cap=2), where)["subject"].to_list() == [f"{EX}é3"] * 3


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("?s ?p", "400 Bad Request"),
        ("?a ?b ?c", "must bind"),
        ("SELECT * { ?s ?p ?o }", "only the query's pattern"),
    ],
)
def test_a_wrong_pattern_is_explained(where, message):
    with pytest.raises(KgxError, match=message):
        read(Sparql(TURTLE), where)


def test_a_web_page_is_no_endpoint():
    with pytest.raises(KgxError, match="did not answer with SPARQL"):
        read(Files({"/sparql": b"<html></html>"}))


@pytest.mark.parametrize("text", ['") } UNION { ?s ?p ?o', "a\\u0022b", "line\nbreak\\", "é'"])
def test_users_text_stays_text(text):
    assert next(Sparql("").store.query(f"SELECT ({sparql.literal(text)} AS ?x) {{}}"))["x"].value == text


def test_an_iri_cannot_close_its_brackets():
    with pytest.raises(UsageError, match="not an IRI"):
        iri("http://example.org/> . ?s ?p <o")


def test_an_address_with_its_own_query_is_a_file_to_download():
    assert is_endpoint("https://example.org/sparql?default-graph-uri=a")
    assert not is_endpoint("https://example.org/sparql?format=nt&query=CONSTRUCT")
