import csv
import datetime
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgx.core.errors import KgxError, UsageError
from kgx.sources import streams
from kgx.sources.tables import read_table
from kgx.sources.triples import XSD
from tests.sources.reading import read, rejects_in, saved, triples

KNOWS = [("007", "knows", "Zoë B"), ("Zoë B", "likes", "NA")]


@pytest.mark.parametrize(
    "text",
    [
        "007\tknows\tZoë B\nZoë B\tlikes\tNA",
        "```tsv\n007\tknows\tZoe\u0308 B\nZoë B\tlikes\tNA\n```\n",
        "s,o,p\r\n007,Zoë B,knows\r\nZoë B,NA,likes\r\n",
        "\ufeff Subject ; Predicate ; Object \n\n007 ; knows ; Zoë B\n;;\nZoë B;likes;NA\n",
        'sep=|\nhead|relation|tail\n"007"|knows|"Zoë B"\nhead|relation|tail\nZoë B|likes|NA|\n',
        "My links,,\nMade:,today,\n,,\nsource,type,target\n007,knows,Zoë B\nZoë B,likes,NA\n",
        ",from,to,label\n0,007,Zoë B,knows\n1,Zoë B,NA,likes\n",
        ":START_ID(Person),:END_ID(Person),:TYPE\n007,Zoë B,knows\nZoë B,NA,likes\n",
        '% note\n# head tail relation\n007  "Zoë B" knows\n# note\n"Zoë B" NA likes \n',
        "007,Zoë B,knows\nZoë B,NA,likes\n007,Zoë B,knows\n007,Bo,knows\n",
    ],
)
def test_a_table_of_triples_reads_the_same_however_it_is_saved(tmp_path, text):
    table, _ = read(saved(tmp_path, "a.csv", text), strict=True)
    assert sorted(set(triples(table)) - {("007", "knows", "Bo")}) == KNOWS
    assert table["datatype"].is_null().all()


@pytest.mark.parametrize(
    "text",
    [
        "# Nodes: 3\r\n# FromNodeId\tToNodeId\r\n1\t2\t0.5\r\n#9\t9\t9\r\n2\t3\t2\r\n",
        "3 2\r\n1 2 0.5\r\n2 3 2\r\n",
        "%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 0.5\n2 3 2\n",
        "Weight;Target;Source\n0,5;2;1\n2;3;2\n",
        "1, 2, 0.5\n2, 3, 2\n",
        "from,to,weight\n1,2,0.5\n2,3,2\nTotal,,2.5\n",
        "from,to,weight\n,,km\n1,2,0.5\n2,3,2\n",
        "from,to,weight\n1,2.0,0.5\n2,3.0,2\n",
    ],
)
def test_edges_get_the_relation_link_and_carry_their_weights(tmp_path, text):
    table, _ = read(saved(tmp_path, "a.txt", text), strict=True)
    assert triples(table) == [("1", "link", "2"), ("2", "link", "3")]
    assert table["link:weight"].struct.unnest().rows() == [("0.5", XSD + "double"), ("2", XSD + "double")]


def test_other_columns_describe_the_link(tmp_path):
    text = "Source,Target,Type,since\na,b,Undirected,2020-01-31\nb,c,Undirected,\n"
    table, _ = read(saved(tmp_path, "a.csv", text))
    assert set(table["predicate"]) == {"link"}
    assert table["link:since"].struct.unnest().rows() == [("2020-01-31", XSD + "date"), (None, None)]


def test_unclear_columns_are_refused_until_they_are_named(tmp_path):
    numbers = saved(tmp_path, "a.tsv", "".join(f"{n}\t{n % 2}\t{n + 1}\n" for n in range(20)))
    words = saved(tmp_path, "b.csv", "actor,film,role\nWeaver,Alien,Ripley\nHurt,Alien,Kane\n")
    for path in (numbers, words):
        with pytest.raises(KgxError, match="--columns"):
            read(path)
    assert set(read(numbers, columns="head,relation,tail")[0]["predicate"]) == {"0", "1"}
    assert triples(read(words, columns="head,tail,role")[0]) == [
        ("Hurt", "link", "Alien"),
        ("Weaver", "link", "Alien"),
    ]
    with pytest.raises(UsageError, match="3 columns"):
        read(words, columns="head,tail")


@pytest.mark.parametrize("text", ["entity,isa,thing\ncell,isa,entity\n", "a,b\nstart,end\n", "u,v\nv,w\n"])
def test_data_that_has_the_words_of_a_header_is_kept(tmp_path, text):
    table, _ = read(saved(tmp_path, "a.csv", text))
    assert table["subject"].to_list() == [line.split(",")[0] for line in text.split()]


def test_keys_may_begin_with_a_quote_or_a_comment_mark(tmp_path):
    rows = [("#tag", "p", '"Weird Al'), ("%2768", "p", "b"), ('"Heroes" live', "p", '12"')]
    assert triples(read(saved(tmp_path, "a.tsv", "\n".join(map("\t".join, rows))))[0]) == sorted(rows)


@pytest.mark.parametrize("bad", ["x,p", "x,,y", "x,p,y,z", 'x,p,"y'])
@pytest.mark.parametrize("line", [1, 3])
def test_a_bad_row_is_set_aside_alone(tmp_path, bad, line):
    rows = [f'a{n},p,"b{n}"' for n in range(5)]
    rows.insert(line - 1, bad)
    path = saved(tmp_path, "a.csv", "\n".join(rows))
    assert len(read(path, max_rejected=0.2, rejects=tmp_path / "rejects")[0]) == 5
    assert [entry["line"] for entry in rejects_in(tmp_path / "rejects")] == [line]
    with pytest.raises(KgxError, match=f"line {line}"):
        read(path, strict=True)


cells = st.text('ab ,;\t"\n#é', max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=10)
@given(st.lists(st.tuples(cells, cells, cells), min_size=4, max_size=8), st.sampled_from(",;"))
def test_what_the_csv_module_writes_is_read_back_wherever_chunks_end(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [("head", "relation", "tail"), *[("a", "b", "c")] * 8, *rows]
    )
    path = saved(tmp_path_factory.getbasetemp(), "a.csv", text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_BYTES", 60)
        assert read(path, strict=True)[0].select("subject", "predicate", "object").rows()[8:] == rows


def column_of(tmp_path, values, separator="\t"):
    text = "".join(f"k{number}{separator}{value}\n" for number, value in enumerate(values))
    table, _ = read([], nodes=[saved(tmp_path, "nodes.csv", f"id{separator}x\n{text}")])
    return table["object"].to_list(), table["datatype"].unique().item().removeprefix(XSD)


@pytest.mark.parametrize(
    ("cells", "values", "datatype"),
    [
        (["1", "-20", "", "NA", r"\N"], ["1", "-20"], "integer"),
        (["1.234", "1e3"], ["1.234", "1e3"], "double"),
        (["1,5", "1.234,5"], ["1.5", "1234.5"], "double"),
        (["\uff11\uff0e\uff15", "2"], ["1.5", "2"], "double"),
        (["1,234", "1,234,567"], ["1234", "1234567"], "integer"),
        (["01234", "98765"], ["01234", "98765"], "string"),
        (["NA", "DE", r"\N"], ["NA", "DE"], "string"),
        (["TRUE", "false"], ["true", "false"], "boolean"),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"], "date"),
        (["1/31/2024", "1/2/2024"], ["2024-01-31", "2024-01-02"], "date"),
        (["01.02.2024", "1 Feb 2024", "February 1, 2024", "2024/02/01"], ["2024-02-01"] * 4, "date"),
        (["2024-02-30", "2024-02-01"], ["2024-02-30", "2024-02-01"], "string"),
        (
            ["2024-02-01 9:30", "1/31/2024 2:00 PM"],
            ["2024-02-01T09:30:00", "2024-01-31T14:00:00"],
            "dateTime",
        ),
        (["2024-02-01T09:30:00+05:30"], ["2024-02-01T09:30:00+05:30"], "dateTime"),
    ],
)
def test_a_column_gets_the_type_that_all_its_cells_have(tmp_path, cells, values, datatype):
    assert column_of(tmp_path, cells) == (values, datatype)


@pytest.mark.parametrize(
    ("cell", "separator"), [("01/02/2024", ","), ("1,234", "\t"), ("1.234", ";"), ("31/1/24", ",")]
)
def test_a_value_with_two_readings_is_refused_by_name(tmp_path, cell, separator):
    with pytest.raises(KgxError, match=f"line 3: '{cell}' in the column 'x'"):
        column_of(tmp_path, ["", cell], separator)


def test_a_spreadsheets_numbers_for_dates_are_refused_but_years_and_counts_are_not(tmp_path):
    with pytest.raises(KgxError, match="line 2: '43861' in the column 'Start Date' may be"):
        read_table(saved(tmp_path, "a.csv", "id,Start Date\na,43861\n"))
    assert read_table(saved(tmp_path, "a.csv", "id,born,votes\na,1815,43861\n")).row(0) == ("a", 1815, 43861)


def test_values_that_differ_only_in_how_they_were_typed_are_named(tmp_path, capsys):
    assert len(read(saved(tmp_path, "a.csv", "s,p,o\na,likes,b\nb,Likes.,c\n"))[0]) == 2
    assert "both 'likes' and 'Likes.'" in capsys.readouterr().err


def test_a_column_of_names_names_the_nodes_in_any_case(tmp_path):
    assert triples(read(saved(tmp_path, "a.csv", "ID,NAME\n7,Ada\n"))[0]) == [("7", "name", "Ada")]


def test_a_header_that_lacks_an_end_is_not_taken_for_a_link(tmp_path):
    with pytest.raises(KgxError, match="no head and tail"):
        read(saved(tmp_path, "a.csv", "head,relation\nAda,knows\n"))


def test_the_type_of_a_column_does_not_depend_on_where_chunks_end(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 50)
    assert column_of(tmp_path, ["01/02/2024"] * 9 + ["13/02/2024"])[0][0] == "2024-02-01"
    assert column_of(tmp_path, ["1"] * 20 + ["x"])[1] == "string"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("name,ID\nAda,7\n", "7"),
        ("user_id,id\nu1,7\n", "u1"),
        ("person,id\nhttp://ex.org/a,7\n", "http://ex.org/a"),
    ],
)
def test_the_key_of_a_node_table_is_found(tmp_path, text, key):
    assert read([], nodes=[saved(tmp_path, "a.csv", text)])[0]["subject"].item() == key


def test_a_last_row_called_total_is_data_unless_it_adds_up(tmp_path):
    assert len(read_table(saved(tmp_path, "a.csv", "firm,sales\nShell,3\nBP,2\nTotal,4\n"))) == 3
    assert len(read_table(saved(tmp_path, "a.csv", "firm,sales\nShell,3\nBP,2\nTotal,5\n"))) == 2


def test_the_cell_that_makes_text_of_numbers_is_named(tmp_path, capsys):
    assert column_of(tmp_path, ["1", "2", "#DIV/0!"])[1] == "string"
    assert "line 4: '#DIV/0!'" in capsys.readouterr().err


def test_a_node_table_among_the_sources_is_read_as_one(tmp_path):
    saved(tmp_path, "edges.csv", "source,target\na,b\n")
    nodes = saved(tmp_path, "nodes.csv", "id,age\na,30\n")
    for options in ({}, {"nodes": [nodes]}):
        assert triples(read(tmp_path, **options)[0]) == [("a", "age", "30"), ("a", "link", "b")]


def test_parquet_keeps_its_types_and_fails_when_cut_off(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame(
        {"key": [1], "zip": ["12"], "born": [datetime.date(1815, 12, 10)], "tags": [["a", "b"]]}
    ).write_parquet(path)
    assert read([], nodes=[path])[0].select("subject", "object", "datatype").rows() == [
        ("1", "12", XSD + "string"),
        ("1", "1815-12-10", XSD + "date"),
        ("1", "a", XSD + "string"),
        ("1", "b", XSD + "string"),
    ]
    with pytest.raises(KgxError, match="cut off"):
        read(saved(tmp_path, "b.parquet", path.read_bytes()[:-20]))


def test_read_table_types_all_but_the_first_column(tmp_path):
    path = saved(tmp_path, "a.csv", "Towns\n\ncode;people;founded\n01;1,5;31.01.1900\n2;;\n")
    assert read_table(path).to_dicts() == [
        {"code": "01", "people": 1.5, "founded": datetime.date(1900, 1, 31)},
        {"code": "2", "people": None, "founded": None},
    ]
    assert read_table(path, typed=False)["people"][0] == "1,5"


def test_read_table_keeps_a_single_column_of_names_whole(tmp_path):
    names = ["Ridley Scott", "John Hurt"]
    assert read_table(saved(tmp_path, "a.csv", "\n".join(names))).to_series().to_list() == names
    assert read_table(saved(tmp_path, "a.csv", "\n".join(["Name", *names]))).to_series().to_list() == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,a\n1,é".encode("cp1252"), "line 2.*UTF-8"),
        ("id,a,a\n1,2,3", "two columns"),
        ("", "empty"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, content, message):
    with pytest.raises(KgxError, match=message):
        read_table(saved(tmp_path, "a.csv", content))


@pytest.mark.parametrize(
    ("name", "links", "relations"),
    [
        ("bive-dbhe/base", 68_296, 87),
        ("ca-grqc/ca-GrQc.txt.gz", 28_980, 1),
        ("codex-s", 36_543, 42),
        ("dblp-triple2vec/triples.csv.gz", 51_377, 4),
        ("email-eu-core/email-Eu-core.txt.gz", 25_571, 1),
        ("nethept/NetHEPT.txt.gz", 32_235, 1),
        ("triple-classes/dbpedia.tsv.gz", 38_898, 195),
        ("tu-mutag/MUTAG_A.txt.gz", 7_442, 1),
        ("wn18rr/train.tsv.gz", 86_835, 11),
    ],
)
def test_real_tables_of_links_need_no_options(shared_data, name, links, relations):
    table, _ = read(shared_data / name, strict=True)
    assert (len(table), table["predicate"].n_unique()) == (links, relations)


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("aifb/trainingSet.tsv.gz", (140, 3), "person"),
        ("codex-s/entities.tsv.gz", (2_034, 3), "column_1"),
        ("cora/nodes.tsv.gz", (2_708, 3), "column_1"),
        ("dbpedia-en/categories.tsv.gz", (17_570, 3), "column_1"),
        ("email-eu-core/email-Eu-core-department-labels.txt.gz", (1_005, 2), "column_1"),
        ("imdb-5000/movie_metadata.csv.gz", (5_043, 28), "color"),
        ("imdb-tsv/early/title.basics.tsv.gz", (7_470, 9), "tconst"),
        ("mutag-rdf/testSet.tsv.gz", (68, 3), "bond"),
        ("triple-classes/dbpedia-classes.tsv.gz", (5_662, 2), "key"),
    ],
)
def test_real_tables_of_labels_need_no_options(shared_data, name, shape, first):
    table = read_table(shared_data / name)
    assert (table.shape, table.columns[0]) == (shape, first)
