import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import kgx
from kgx.cli.main import main
from kgx.cli.reference import reference


def printed_json(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "reference.md"
    assert page.read_text(encoding="utf-8") == reference(), "run `make reference`"


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["train", "--help"]])
def test_help_imports_no_heavy_library(arguments):
    script = f"import sys, kgx.cli.main as m; m.main({arguments}); print(*sys.modules, file=sys.stderr)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stderr.split()
    assert "kgx" in modules
    assert not {"torch", "numba", "polars", "neo4j", "numpy"} & set(modules)


def test_a_command_gives_what_its_python_twin_gives(films, capsys):
    printed = printed_json(
        capsys,
        "run",
        "pagerank",
        "--from",
        films,
        "--undirected",
        "--type",
        "starring",
        "--damping",
        0.5,
        "--top",
        3,
    )
    expected = kgx.pagerank(kgx.read_graph(films, undirected=True, types=["starring"]), damping=0.5)
    assert [row["key"] for row in printed["rows"]] == expected.top(3)
    assert [row["score"] for row in printed["rows"]] == pytest.approx(expected.head(3)["score"].to_list())


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pl.read_csv), ("json", pl.read_json), ("PARQUET", pl.read_parquet)]
)
def test_out_holds_every_row(films, tmp_path, suffix, read):
    assert main(["run", "leiden", "--from", str(films), "--out", str(tmp_path / f"a.{suffix}")]) == 0
    table = read(tmp_path / f"a.{suffix}")
    assert (table.columns, len(table)) == (["key", "name", "community"], kgx.read_graph(films).node_count)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run pagernk", 2, "Did you mean pagerank"),
        ("run pagerank --from FILMS --dumping 1", 2, "--damping"),
        ("run pagerank --from FILMS --damping high", 2, "must be a number"),
        ("run pagerank --from FILMS --out a.xlsx", 2, ".parquet"),
        ("run pagerank --from FILMS --out nowhere/a.csv", 1, "does not exist"),
        ("run pagerank --from FILMS --label Flim", 1, "Did you mean Film"),
        ("run pagerank --from nothing.ttl", 1, "nothing.ttl"),
        ("run pagerank --from FILMS --replace", 2, "--write"),
        ("run independent-cascade --from FILMS --seeds Alein", 1, "Did you mean Alien"),
        ("predict nowhere --head a --relation b", 1, "not a saved model"),
        ("query nosuch", 2, "Unknown query"),
        ("query RETURN -p k", 2, "name=value"),
    ],
)
def test_a_mistake_gets_one_line_and_its_status(films, capsys, arguments, status, message):
    assert main([str(films) if word == "FILMS" else word for word in arguments.split()]) == status
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert message in err


def test_a_raw_query_takes_parameters_and_writes_only_when_allowed(db, capsys):
    create = [
        "query",
        "CREATE (n:Thing {x: $x, y: $y}) RETURN n, date('2020-01-02') AS day",
        "-p",
        "x=1",
        "-p",
        "y=007",
    ]
    assert main(create) == 1
    assert "--allow-writes" in capsys.readouterr().err
    assert printed_json(capsys, *create, "--allow-writes", "--dry-run")["nodes_created"] == 1
    assert db.query("MATCH (n) RETURN n").rows == []
    assert printed_json(capsys, *create, "--allow-writes")["rows"] == [
        {"n": {"x": 1, "y": "007"}, "day": "2020-01-02"}
    ]
    assert db.query("UNWIND [1, 'a', 2.5, [1, 'b']] AS x RETURN x").rows == [
        {"x": x} for x in (1, "a", 2.5, [1, "b"])
    ]


def test_seeds_may_come_from_a_query(db, films, capsys):
    db.load(films)
    seeds = ["--seeds-cypher", "MATCH (n:Film {label: 'Alien'}) RETURN n"]
    printed = printed_json(capsys, "run", "independent-cascade", *seeds, "--probability", 1)
    assert (
        printed["spread"]
        == 1 + db.fetch("MATCH (:Film {label: 'Alien'})-->(m) RETURN count(DISTINCT m)")[0][0]
    )


def test_a_ranking_of_nodes_that_nothing_joins_says_why_all_tie(films, capsys):
    assert main(["run", "pagerank", "--from", str(films), "--label", "Person"]) == 0
    assert "--metapath" in capsys.readouterr().err


def test_a_result_reaches_its_file_although_writing_it_back_fails(db, films, tmp_path, capsys):
    # The database is empty, so none of the file's nodes is there to write to.
    out = tmp_path / "ranks.csv"
    assert main(["run", "pagerank", "--from", str(films), "--write", "rank", "--out", str(out)]) == 1
    assert pl.read_csv(out)["score"].sum() == pytest.approx(1)
