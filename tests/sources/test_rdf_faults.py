import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgx.core.errors import KgxError
from kgx.sources import streams
from kgx.sources.rdf import turtle
from kgx.sources.triples import RDF
from tests.sources.reading import read, rejects_in, saved, triples

BAD_LINES = [
    '<urn:x> <urn:p> "unclosed .',
    '<urn:x> <urn:p> """unclosed .',
    "<urn:x> <urn:p> <urn:unclosed .",
    '<urn:x> <urn:p> "not UTF-8 \udcff" .',
    "<urn:\udcff> <urn:p> <urn:o> .",
    '<urn:x> <urn:p> "tag"@lt-x .',
    '<urn:x> <urn:p> "a "quoted" word" .',
    '<urn:x> <urn:p> "C:\\dir" .',
    "<urn:x> <urn:p> <urn:o> <urn:extra> .",
    "<urn:x> <urn:p> .",
    "<urn:x> <urn:p>",
    "<urn:x>",
    '"literal" <urn:p> <urn:o> .',
    "ERROR: connection lost",
]


def good_lines(numbers):
    return "".join(f"<urn:s> <urn:p> <urn:{number}> .\n" for number in numbers)


@pytest.mark.parametrize("bad", BAD_LINES)
@pytest.mark.parametrize(("name", "around"), [("a.nt", 2), ("a.ttl", 2), ("a.ttl", 60)])
def test_a_bad_line_is_set_aside_and_takes_no_good_one_with_it(tmp_path, bad, name, around):
    path = saved(
        tmp_path, name, good_lines(range(around)) + bad + "\n" + good_lines(range(around, 2 * around))
    )
    table, tally = read(path, max_rejected=0.5, rejects=tmp_path / "rejects")
    assert sorted(table["object"]) == sorted(f"urn:{number}" for number in range(2 * around))
    (entry,) = rejects_in(tmp_path / "rejects")
    assert (entry["file"], entry["line"], tally.rejected) == (str(path), around + 1, 1)
    assert entry["text"] == bad.replace("\udcff", "\ufffd")
    assert ("UTF-8" in entry["reason"]) == ("\udcff" in bad)
    with pytest.raises(KgxError, match=r"a\.\w+, line \d+: .*--strict"):
        read(path, strict=True)


@pytest.mark.parametrize("name", ["a.nt", "a.ttl"])
@pytest.mark.parametrize(
    ("written", "value", "language"),
    [
        ("<http://ex.org/a b> .", "http://ex.org/a%20b", None),
        ('<http://ex.org/"100%"|[x]> .', "http://ex.org/%22100%25%22%7C%5Bx%5D", None),
        ('"x"@en_GB .', "x", "en-gb"),
        (f'"x"^^<{RDF}langString> .', "x", None),
        ('"\\uD83D\\uDE00" .', "😀", None),
        ("<urn:no-dot>", "urn:no-dot", None),
    ],
)
def test_a_fault_with_one_reading_is_repaired_and_counted(tmp_path, name, written, value, language):
    path = saved(tmp_path, name, f"<urn:x> <urn:p> {written}\n" + good_lines([1]))
    table, tally = read(path)
    assert set(table.select("object", "language").rows()) == {(value, language), ("urn:1", None)}
    assert (tally.repaired, tally.rejected) == (1, 0)
    with pytest.raises(KgxError, match="line"):
        read(path, strict=True)


def test_a_host_that_looks_like_a_number_is_valid(tmp_path):
    assert (
        len(read(saved(tmp_path, "a.nt", "<urn:s> <urn:p> <https://10.5220/000> .\n"), strict=True)[0]) == 1
    )


TURTLE = '''\
@prefix : <urn:> .
:a :p "2" ;
   :q "3" ,
      "4" ;
   :r [ :s "5" ;
        :t "6" ] ;
   :u "7" .
:b :p """8
""" ;
   :q "10" .
:c :p "11" .
'''


@pytest.mark.parametrize(
    "damage", ['"{}', '"{}"@x-', "unknown:x{}", '"{}\udcff"', '"{}" "more"', "<{}", '"""{}']
)
@pytest.mark.parametrize("line", [2, 3, 4, 5, 6, 7, 10, 11])
def test_a_bad_line_of_a_turtle_statement_leaves_its_other_lines(tmp_path, line, damage):
    expected = [each for each in triples(read(saved(tmp_path, "a.ttl", TURTLE))[0]) if each[2] != str(line)]
    path = saved(tmp_path, "a.ttl", TURTLE.replace(f'"{line}"', damage.format(line)))
    table, _ = read(path, max_rejected=0.5, rejects=tmp_path / "rejects")
    assert triples(table) == expected
    assert [entry["line"] for entry in rejects_in(tmp_path / "rejects")] == [line]


@pytest.mark.parametrize(
    ("right", "wrong"), [('"6" ] ;', '"6" ]'), ('"7" .', '"7" ;'), ("<urn:> .", "<urn:>")]
)
def test_a_wrong_or_missing_mark_at_the_end_of_a_line_is_repaired(tmp_path, right, wrong):
    table, tally = read(saved(tmp_path, "b.ttl", TURTLE.replace(right, wrong)))
    assert triples(table) == triples(read(saved(tmp_path, "a.ttl", TURTLE))[0])
    assert tally.repaired == 1


@pytest.mark.parametrize(
    ("name", "cut"),
    [("a.nt", '"12"'), ("a.nt", "_:b1"), ("a.nq", "<urn:o>"), ("a.ttl", "12"), ("a.ttl", '"a"@en')],
)
def test_a_line_that_may_be_cut_short_is_not_completed(tmp_path, name, cut):
    table, tally = read(saved(tmp_path, name, f"<urn:x> <urn:p> {cut}\n" + good_lines([1])), max_rejected=1)
    assert (table["object"].to_list(), tally.rejected) == (["urn:1"], 1)


def test_a_line_break_in_a_short_string_costs_one_triple(tmp_path):
    text = '@prefix : <urn:> .\n:a :p "one\ntwo"@en ;\n  :q 3 .\n'
    table, tally = read(saved(tmp_path, "a.ttl", text), max_rejected=1)
    assert (triples(table), tally.rejected) == ([("urn:a", "urn:q", "3")], 2)


def test_a_cut_line_in_a_list_of_objects_leaves_the_rest_of_the_list(tmp_path):
    text = "@prefix : <urn:> .\n:a :p 1 ,\n    <urn:cu\n    3 ,\n    4 ;\n  :q 5 .\n"
    assert sorted(read(saved(tmp_path, "a.ttl", text), max_rejected=1)[0]["object"]) == [*"1345"]


@pytest.mark.parametrize("name", ["a.trig", "a.n3"])
def test_statements_whose_graph_or_formula_is_not_known_fail_the_read(tmp_path, name):
    with pytest.raises(KgxError, match=r"line 4: .*which graph"):
        read(saved(tmp_path, name, "<urn:g\n" + good_lines([1, 2]) + "}\n"), max_rejected=1)


def test_a_lost_bracket_gives_no_triple_to_another_subject(tmp_path):
    text = "@prefix : <urn:> .\n:a :p 1 ;\n  <urn:addre\n    :town 2 ;\n    :street 3 ] ;\n  :q 4 .\n"
    table, _ = read(saved(tmp_path, "a.ttl", text), max_rejected=1)
    assert table.select("subject", "object").rows() == [
        ("urn:a", "1"),
        ("_:anon-1", "2"),
        ("_:anon-1", "3"),
        ("urn:a", "4"),
    ]


@pytest.mark.parametrize("lines", [":town 2 ;\n :street 3 ] ;", ":address [ :town 2 ;\n :street 3 ;"])
def test_a_statement_whose_brackets_do_not_match_is_rejected_whole(tmp_path, lines):
    text = f"@prefix : <urn:> .\n:a :p 1 ;\n {lines}\n :q 4 .\n:b :p 5 .\n"
    table, tally = read(saved(tmp_path, "a.ttl", text), max_rejected=1)
    assert (triples(table), tally.rejected) == ([("urn:b", "urn:p", "5")], 4)


def test_a_missing_comma_does_not_make_a_predicate_a_subject(tmp_path):
    text = "@prefix : <urn:> .\n:film :by :x ;\n  :starring :a :b .\n"
    assert triples(read(saved(tmp_path, "a.ttl", text), max_rejected=1)[0]) == [
        ("urn:film", "urn:by", "urn:x")
    ]


def test_triples_about_an_invalid_subject_are_each_accounted_for(tmp_path):
    text = "@prefix : <urn:> .\nunknown:a :p 1 ;\n :q 2 ;\n :r 3 .\n:b :p 4 .\n"
    table, tally = read(saved(tmp_path, "a.ttl", text), max_rejected=1)
    assert (triples(table), tally.rejected) == ([("urn:b", "urn:p", "4")], 3)


def test_a_bad_line_in_a_graph_leaves_the_others_in_that_graph(tmp_path):
    text = (
        '<urn:g> {\n<urn:a> <urn:p> 1 .\n<urn:a> <urn:p> "2 .\n<urn:a> <urn:p> 3 .\n}\n<urn:a> <urn:p> 4 .\n'
    )
    table, _ = read(saved(tmp_path, "a.trig", text), max_rejected=0.5)
    assert table.select("object", "graph").rows() == [("1", "urn:g"), ("3", "urn:g"), ("4", None)]


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([*BAD_LINES, None, None, None, None]), max_size=8), st.sampled_from([30, 1000])
)
def test_every_good_line_survives_any_mixture_of_bad_ones(tmp_path_factory, lines, size):
    text = "".join(f"{line}\n" if line else good_lines([number]) for number, line in enumerate(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_BYTES", size)
        for name in ("a.nt", "a.ttl"):
            table, _ = read(saved(tmp_path_factory.getbasetemp(), name, text), max_rejected=1)
            kept = {value for subject, _, value in triples(table) if subject == "urn:s"}
            assert kept == {f"urn:{number}" for number, line in enumerate(lines) if not line}


def test_reading_stops_past_one_percent_rejected_and_names_the_rejects_file(tmp_path, capsys):
    assert read(saved(tmp_path, "a.nt", "bad .\n" + good_lines(range(99))))[1].rejected == 1
    assert ".jsonl" in capsys.readouterr().err
    with pytest.raises(KgxError, match=r"1 of 99 .*line 1.*\n.*\.jsonl.*--max-rejected"):
        read(saved(tmp_path, "a.nt", "bad .\n" + good_lines(range(98))))


def test_a_file_in_another_format_is_given_up_early(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 4000)
    with pytest.raises(KgxError, match=r"^[12],\d{3} of"):
        read(saved(tmp_path, "a.nt", "a,b\n" * 100_000))


def test_sources_share_a_rejects_file_and_a_second_run_does_not_double_it(tmp_path):
    paths = [saved(tmp_path, name, "bad .\n") for name in ("a.nt", "b.nt")]
    for _ in range(2):
        read(paths, max_rejected=1, rejects=tmp_path / "rejects")
    assert [entry["file"] for entry in rejects_in(tmp_path / "rejects")] == [str(path) for path in paths]


def test_another_file_is_never_overwritten_with_rejects(tmp_path):
    path = saved(tmp_path, "a.nt", "bad .\n")
    with pytest.raises(KgxError, match="not a rejects file"):
        read(path, max_rejected=1, rejects=path)
    assert path.read_text() == "bad .\n"


@pytest.mark.parametrize("name", ["a.nt", "a.ttl"])
def test_a_file_that_ends_within_a_statement_fails(tmp_path, name):
    with pytest.raises(KgxError, match=r"line 501.*cut off"):
        read(saved(tmp_path, name, good_lines(range(500)) + '<urn:s> <urn:p> "12"'))


@pytest.mark.parametrize("name", ["a.nt", "a.ttl"])
def test_input_past_the_limits_is_refused(tmp_path, name):
    with pytest.raises(KgxError, match="16 MB"):
        read(saved(tmp_path, name, f'<urn:s> <urn:p> "{"x" * 17_000_000}" .\n'))
    deep = "<urn:s> <urn:p> " + "<<( <urn:s> <urn:p> " * 50_000 + "<urn:o>" + " )>>" * 50_000 + " .\n"
    with pytest.raises(KgxError, match="100 deep"):
        read(saved(tmp_path, name, deep))


def test_a_long_string_that_is_never_closed_holds_up_no_more_than_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(turtle, "MAX_LINE_BYTES", 3000)
    monkeypatch.setattr(turtle, "MAX_STATEMENT_CHARACTERS", 6000)
    table, tally = read(saved(tmp_path, "a.ttl", '<urn:s> <urn:p> """open .\n' + good_lines(range(500))))
    assert (len(table), tally.rejected) == (500, 1)


def test_lines_cut_off_from_their_subject_are_not_given_another(tmp_path):
    text = "@prefix : <urn:> .\n:a :p 1 .\n  :q :b ;\n  :r 3 ;\n  :s 4 .\n"
    table, tally = read(saved(tmp_path, "a.ttl", text), max_rejected=1)
    assert (triples(table), tally.rejected) == ([("urn:a", "urn:p", "1")], 3)
