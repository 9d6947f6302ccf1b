"""An invented film studio with regular habits, and findings about it that need no model."""

import numpy as np
import polars as pl

from kgx.core.graph import Graph
from kgx.curation.find import _search
from kgx.curation.finding.evidence import Findings, Reason, described
from kgx.curation.finding.facts import Facts

CYPHER = """
CREATE (alien:Film {id: 1, title: 'Alien'}), (legend:Work {id: 2, title: 'Legend'}),
    (aliens:Film {id: 3, title: 'Aliens'}), (scott:Person {id: 1, name: 'Scott'}),
    (weaver:Person {id: 2, name: 'Weaver'}), (twin:Person {id: 3, name: 'Weaver S'}),
    (cruise:Person {id: 4, name: 'Cruise'}), (alien)-[:director]->(scott), (legend)-[:director]->(scott),
    (alien)-[:starring]->(weaver), (aliens)-[:starring]->(twin),
    (legend)-[:starring {role: 'Jack', since: date('1985-08-28')}]->(cruise), (legend)-[:starring {n: [1]}]->(cruise)
"""
ADD, REMOVE = ("missing", "Aliens", "director", "Scott"), ("suspect", "Legend", "starring", "Cruise")
CLASSIFY, LINK = ("class", "Legend", "type", "Film"), ("duplicate", "Weaver", "sameAs", "Weaver S")


def studio_triples(teams=15, films=8):
    """Each team has a director who also writes, a composer, and a troupe of six from which a film takes three."""
    random = np.random.default_rng(0)
    for team in range(teams):
        for number in range(films):
            film = f"film{team}.{number}"
            yield film, "director", f"director{team}"
            yield film, "writer", f"director{team}"
            yield film, "composer", f"composer{team}"
            for actor in random.permutation(6)[: random.integers(2, 5)]:
                yield film, "starring", f"actor{team}.{actor}"


def labelled(triples, unlabelled=()):
    graph = Graph.from_triples(triples)
    labels = [
        [] if key in unlabelled else ["Film" if key.startswith("film") else "Person"] for key in graph.keys
    ]
    nodes = graph.nodes.with_columns(labels=pl.Series(labels, dtype=pl.List(pl.String)))
    return Graph.build(nodes, graph.sources, graph.targets, graph.types, graph.type_names)


def plant(db, *findings, limit=None, **selection):
    """Record findings of a kind, a head's name, a relation and a tail's name, best first, and return their ids."""

    def finder(graph, _):
        facts, tables = Facts.of(graph), []
        for place, (kind, head, relation, tail) in enumerate(findings):
            number = facts.relations.index(relation) if kind != "duplicate" else 0
            triple = np.array([[facts.names.index_of(head), number, facts.names.index_of(tail)]], np.int32)
            node = int(triple[0, 0])
            link = facts.links.starts[node]
            reason = Reason(f"Because of {head}.", [(node, facts.links.steps[link], facts.links.ends[link])])
            table = described(facts, triple, kind, [0.9 - place / 1000], [[reason]])
            tables.append(table.with_columns(relation=pl.lit(relation), head_limit=pl.lit(limit, pl.Int32)))
        return Findings(pl.concat(tables), "by-hand", "")

    graph = db.graph(**selection)
    return _search("suggest", finder, db, graph, graph.selection, 7, False).table["id"].to_list()


def snapshot(db):
    """Everything but kgx's records, in a form that does not depend on ids."""
    users = "none(label IN labels(a) WHERE label STARTS WITH 'Kgx')"
    nodes = db.fetch(f"MATCH (a) WHERE {users} RETURN labels(a), properties(a)")
    links = db.fetch("MATCH (a)-[r]->(b) RETURN properties(a), type(r), properties(r), properties(b)")

    def plain(value):
        return (
            sorted(value.items())
            if isinstance(value, dict)
            else sorted(value)
            if isinstance(value, list)
            else value
        )

    return sorted(repr([plain(value) for value in row]) for row in [*nodes, *links])
