"""What the tests of RDF storage share."""

import pyoxigraph as ox

from kgx.database.rdf.export import export
from kgx.database.rdf.natives import literal

PREFIXES = """
@prefix : <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
EX = "http://example.org/"

# A literal, and the value that Cypher should see.
VALUES = {
    '"007"^^xsd:int': "7",
    '"+5"^^xsd:integer': "5",
    '"300"^^xsd:byte': "'300'",
    '"9223372036854775807"^^xsd:long': "9223372036854775807",
    "9223372036854775808": "'9223372036854775808'",
    '"400.000"^^xsd:integer': "'400.000'",
    '"1979"^^xsd:gYear': "1979",
    '"-0044"^^xsd:gYear': "-44",
    '"1979-01-01T00:00:00"^^xsd:gYear': "'1979-01-01T00:00:00'",
    "1.50": "1.5",
    '"5."^^xsd:decimal': "5.0",
    "1E21": "1e21",
    "1.0E-7": "1e-7",
    "1e999": "'1e999'",
    '"-INF"^^xsd:float': "-Infinity",
    '"1"^^xsd:boolean': "true",
    "false": "false",
    '"TRUE"^^xsd:boolean': "'TRUE'",
    '"1979-05-25"^^xsd:date': "date('1979-05-25')",
    '"0001-01-01"^^xsd:date': "date('0001-01-01')",
    '"0000-01-01"^^xsd:date': "'0000-01-01'",
    '"1979-5-25"^^xsd:date': "'1979-5-25'",
    '"1979-02-30"^^xsd:date': "'1979-02-30'",
    '"1979-05-25+02:00"^^xsd:date': "'1979-05-25+02:00'",
    '"2001-02-03T04:05:06Z"^^xsd:dateTime': "datetime('2001-02-03T04:05:06Z')",
    '"2001-02-03T04:05:06-00:00"^^xsd:dateTime': "datetime('2001-02-03T04:05:06Z')",
    '"2001-02-03T04:05:06.50-03:30"^^xsd:dateTime': "datetime('2001-02-03T04:05:06.5-03:30')",
    '"2001-02-03T04:05:06.123456789+01:00"^^xsd:dateTime': "datetime('2001-02-03T04:05:06.123456789+01:00')",
    '"1600-02-03T04:05:06.25"^^xsd:dateTime': "localdatetime('1600-02-03T04:05:06.25')",
    '"9999-12-31T23:59:59Z"^^xsd:dateTime': "datetime('9999-12-31T23:59:59Z')",
    '"9999-12-31T23:59:59-05:00"^^xsd:dateTime': "'9999-12-31T23:59:59-05:00'",
    '"2001-02-03T24:00:00"^^xsd:dateTime': "'2001-02-03T24:00:00'",
    '"2001-02-03T04:05:06.0123456789"^^xsd:dateTime': "'2001-02-03T04:05:06.0123456789'",
    '"04:05:06-01:00"^^xsd:time': "time('04:05:06-01:00')",
    '"04:05:06.000000001"^^xsd:time': "localtime('04:05:06.000000001')",
    '"P1Y2M3DT4H5M6.5S"^^xsd:duration': "duration('P1Y2M3DT4H5M6.5S')",
    '"-P1DT0.5S"^^xsd:dayTimeDuration': "duration('P-1DT-0.5S')",
    '"P"^^xsd:duration': "'P'",
    '"12"^^:usDollar': "'12'",
    '""': "''",
    '" a, b; c "': "' a, b; c '",
    r'"a|b \"c\" \\"': r"""'a|b "c" \\'""",
    r'"two\nlines\r"': r"'two\nlines\r'",
    r'"nul\u0000 \u001F"': r"'nul\u0000 \u001F'",
    '"a text that is too long to be kept twice 𝄞"@en-gb': "'a text that is too long to be kept twice 𝄞'",
    '"שלום"@he--rtl': "'שלום'",
}

AWKWARD = "\n".join(
    [
        *(f":n{i} :v{i} {text} ; :shared {text} . :all :mixed {text} ." for i, text in enumerate(VALUES)),
        ':lists :numbers 1, 2.5, 1152921504606846977 ; :empty "", ""@de ; :floats 1.5, "NaN"^^xsd:double .',
        ':lists :days "2000-01-01"^^xsd:date, "1999-01-01"^^xsd:date ; :flags true, false ; :spaced " a", "b " .',
        ':bag a rdf:Seq, rdfs:Resource, [ :p :q ], "text" ; rdf:_1 :n1 ; rdf:_2 :n1 ; rdf:_10 "ten" ; rdf:_01 :n2 .',
        f"<{EX}{'long' * 3000}> :p <{EX}{'é' * 5000}> ; <{EX}a(b)> 1 ; :uri 2 ; :kgx_terms 3 ; :v1_all 4 .",
        ':film :cast :actor {| :role "Ripley", "Clone" ; :order 1 |} ; :next :film ; :year 1979 {| :by :x |} .',
        '<< _:a :p "x _:y" >> :implies << << :s a :C >> :p _:a >> . _:a :p ( 1 2 ) .',
        ":g1 { :film :cast :actor ; :year 1979 ; a :Film } _:a { :film :cast :other ; a :Film }",
    ]
)
ANNOTATED = "".join(
    f':n{i} a :C ; :v {i}, "x" ; :p :n{i // 2}, [ :w {i} ] ; :q :m {{| :r {i} |}} . ' for i in range(12)
)


def write(folder, name, text):
    (folder / name).write_text(PREFIXES + text, encoding="utf-8")
    return folder / name


def canonical(quads):
    """A set of lines that is the same for data sets that differ only in the labels of blank nodes."""
    dataset = ox.Dataset(quads)
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(map(str, dataset))


def stated(*texts):
    parsed = (ox.parse(PREFIXES + text, ox.RdfFormat.TRIG, rename_blank_nodes=True) for text in texts)
    return canonical(quad for quads in parsed for quad in quads)


def exported(db, folder, name="export.nq", **options):
    export(db, folder / name, **options)
    return canonical(ox.parse(path=folder / name))


def node(db, name):
    """The visible properties of a resource, or None."""
    rows = db.fetch("MATCH (n:Resource {uri: $uri}) RETURN properties(n)", uri=EX + name)
    return (
        {key: value for key, value in rows[0][0].items() if key[:4] not in ("uri", "kgx_")} if rows else None
    )


def count(db, pattern):
    return db.fetch(f"MATCH {pattern} RETURN count(*)")[0][0]


def snapshot(db):
    """All that is stored of resources and links, in a form that compares types too."""

    def exact(properties):
        listed = {
            key: value if isinstance(value, list) else [value, "scalar"] for key, value in properties.items()
        }
        return sorted((key, list(map(literal, values))) for key, values in listed.items())

    nodes = db.fetch("MATCH (n:Resource) RETURN labels(n), properties(n)")
    links = db.fetch("MATCH (a)-[r]->(b) RETURN a.uri, type(r), b.uri, properties(r)")
    return sorted((exact(each), sorted(labels)) for labels, each in nodes), sorted(
        (*row[:3], exact(row[3])) for row in links
    )
