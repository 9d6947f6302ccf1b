import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgx.core.errors import UsageError
from kgx.core.graph import TEST, TRAIN, VALID, Graph
from kgx.sources.mapping.names import WELL_FORMED_NAME, NameMap, is_reserved
from kgx.sources.read_graph import read_graph
from kgx.sources.triples import RDFS
from tests.database.rdf.graphs import EX, write


def test_classes_are_labels_literals_are_properties_and_repeated_links_are_one(tmp_path):
    text = """:a a :Film ; :name "A" ; rdfs:label "Obcy"@pl, "Alien"@en ; :year 1979 ; :by :b, :b, [] .
        :b :name 7 ; :year 1937.5 ."""
    graph = read_graph(write(tmp_path, "a.ttl", text))

    assert graph.nodes.select("title", "labels").rows() == [
        (None, ["BlankNode", "Resource"]),
        ("Alien", ["Film", "Resource"]),
        ("7", ["Resource"]),
    ]
    assert (graph.relationship_count, graph.type_names, graph.iris["by"]) == (2, ("by",), EX + "by")
    assert {name: column.to_list() for name, column in graph.node_properties.items()} == {
        "label": [None, "Alien", None],
        "label_all": [None, ["Alien", "Obcy"], None],
        "name": [None, "A", "7"],
        "year": [None, 1979.0, 1937.5],
    }


def test_a_folder_of_train_valid_and_test_is_a_split_that_leaks_no_triple(tmp_path):
    rows = {"train": "a\t/r/x\tb\nb\t/r/x\tc\n", "valid": "c\t/r/x\td\n", "test": "d\t/r/x\ta\na\t/r/x\tb\n"}
    for name, text in rows.items():
        (tmp_path / f"{name}.tsv").write_text(text)
    graph = read_graph(tmp_path)

    assert (
        graph.fingerprint
        == Graph.from_triples((h, "/r/x", t) for h, t in ("ab", "bc", "cd", "da")).fingerprint
    )
    assert graph.split.tolist() == [TRAIN, TRAIN, VALID, TEST]


def test_annotations_are_properties_of_links_and_their_reifiers_are_no_nodes(tmp_path):
    text = ":a :p :b {| :weight 2 ; :implies << :b :p :c >> |} . :b :p :c {| :weight 0.5 |} ."
    graph = read_graph(write(tmp_path, "a.ttl", text), weight="weight")

    assert (graph.node_count, graph.weights.tolist()) == (3, [2, 0.5])
    assert graph.triple_links().rows() == [(EX + "a", "p", EX + "b", "implies", EX + "b", "p", EX + "c")]


def test_a_query_needs_a_database(films):
    with pytest.raises(UsageError, match="needs a database"):
        read_graph(films, cypher="MATCH (n) RETURN n")


LOCAL_NAMES = st.sampled_from(
    ["a", "a_all", "a_all_all", "label", "uri", "KgxRun", "ex__a", "a%20b", "", "é/"]
)
NAMESPACES = st.sampled_from([EX, RDFS, "http://kgx.org/", "http://example.org/a#", "urn:x:", ""])
TERMS = st.builds(str.__add__, NAMESPACES, LOCAL_NAMES) | st.text(max_size=4)


@given(st.lists(st.dictionaries(TERMS, st.integers(0, 3), min_size=5), min_size=2, max_size=4))
def test_names_are_distinct_from_each_other_from_lists_and_from_results_and_never_change(loads):
    name_map, earlier = NameMap(results={"a_all"}), {}
    for counts in loads:
        names = name_map.assign(counts)
        assert all(earlier.setdefault(term, name) == name for term, name in names.items())

    assert earlier.get(f"{RDFS}label", "label") == earlier.pop("label", "label") == "label"
    properties = [*earlier.values(), *(name + "_all" for name in earlier.values()), "a_all"]
    assert len(set(properties)) == len(properties)
    assert all(WELL_FORMED_NAME.fullmatch(name) and not is_reserved(name) for name in properties)
