"""The commands that search a graph, and keep what they find for review."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import polars as pl

from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.graph import Graph, positions
from kgx.core.names import NAME_PROPERTIES
from kgx.core.options import DEFAULT_SEED, Count, Flag, Seed, with_options
from kgx.core.results import Summary
from kgx.core.selection import Selection
from kgx.curation.finding.evidence import Findings
from kgx.curation.listing import readable
from kgx.curation.records import as_table, decided_triples, finding_id, save_findings
from kgx.database.connection import Connection
from kgx.database.projection.identity import Identity
from kgx.database.projection.project import project
from kgx.database.projection.relationships import stored_types
from kgx.database.results.locate import locate_nodes
from kgx.database.results.records import read_runs, selection_text, written_names

# Takes the graph, and the triples that have been decided on.
Finder = Callable[[Graph, pl.DataFrame | None], Findings]

# Each property is a pass over the database.
_MOST_PROPERTIES = 30


@with_options
def suggest(
    db: Connection | None,
    graph: Graph | None = None,
    *,
    limit: Count = 1000,
    seed: Seed = DEFAULT_SEED,
    dry_run: bool = False,
    selection: Selection = Selection(),
) -> Summary:
    """Suggest missing triples and classes, from rules and embeddings together.

    Each has its chance of being true, and its evidence. None is a fact until it is accepted.

    Args:
        limit: How many to keep for review.
    """
    from kgx.curation.finding.missing import find_missing

    def finder(graph: Graph, decided: pl.DataFrame | None) -> Findings:
        return find_missing(graph, limit=limit, seed=seed, without=decided)

    return _search("suggest", finder, db, graph, selection, seed, dry_run)


@with_options
def suspects(
    db: Connection | None,
    graph: Graph | None = None,
    *,
    limit: Count = 200,
    seed: Seed = DEFAULT_SEED,
    dry_run: bool = False,
    selection: Selection = Selection(),
) -> Summary:
    """Find stored triples that are probably wrong.

    They are scored by models that did not train on them, and by breaches of domain, range and cardinality.
    Accepting one removes it.

    Args:
        limit: How many to keep for review.
    """
    from kgx.curation.finding.wrong import find_wrong

    def finder(graph: Graph, decided: pl.DataFrame | None) -> Findings:
        return find_wrong(graph, limit=limit, seed=seed, without=decided)

    return _search("suspects", finder, db, graph, selection, seed, dry_run)


@with_options
def duplicates(
    db: Connection | None,
    graph: Graph | None = None,
    *,
    limit: Count = 1000,
    properties: Annotated[Sequence[str], Flag("--property")] = (),
    dry_run: bool = False,
    selection: Selection = Selection(),
) -> Summary:
    """Find nodes that are probably one entity, by their names and neighbourhoods.

    Accepting a pair links it with sameAs. Nodes are never merged.

    Args:
        limit: How many pairs to keep for review.
        properties: Compare these properties too, such as a year. By default all, if there are at most 30.
    """
    from kgx.curation.finding.twins import find_twins

    def finder(graph: Graph, decided: pl.DataFrame | None) -> Findings:
        names = [graph.term_name(each, graph.node_properties, "node property") for each in properties]
        if not names:
            skipped = {*NAME_PROPERTIES, *(written_names(read_runs(db)) if db else ())}
            names = [
                each for each in graph.node_properties if each not in skipped and not each.endswith("_all")
            ]
            names = names if len(names) <= _MOST_PROPERTIES else []
        return find_twins(graph, limit=limit, properties=names, without=decided)

    return _search("duplicates", finder, db, graph, selection, None, dry_run)


def _search(
    command: str,
    finder: Finder,
    db: Connection | None,
    graph: Graph | None,
    selection: Selection,
    seed: int | None,
    dry_run: bool,
) -> Summary:
    selection = graph.selection if graph else selection
    if selection.adds_nodes or selection.metapath or selection.undirected:
        raise UsageError(
            "Curation works on the triples as they are stored, and includes their classes. "
            "Leave out --class-links, --value-nodes, --metapath and --undirected."
        )
    if db and not dry_run:
        db.check_writable()
    if graph is None:
        if db is None:
            raise UsageError("Give a database or a graph.")
        graph = project(db, selection=selection)
    if db and (invented := set(graph.type_names) - set(stored_types(db))):
        raise UsageError(
            f"The database has no relationships of type {listing(sorted(invented))}. Select stored ones."
        )
    if not graph.relationship_count and command != "duplicates":
        raise KgxError("The graph has no relationships to learn from. Select some, or load data first.")

    findings = finder(graph, decided_triples(db) if db else None)
    made_by = {"model": findings.model, "note": findings.note, "seed": seed, "fingerprint": graph.fingerprint}
    records = [
        {**row, **made_by, "id": finding_id(row["kind"], row["head"], row["relation"], row["tail"])}
        for row in findings.table.iter_rows(named=True)
    ]
    is_saved = db is not None and not dry_run
    if db and is_saved:
        places = _places(db, graph, findings.table)
        queue = f"{command} {selection_text(selection)}"
        save_findings(db, [record | place for record, place in zip(records, places, strict=True)], queue)

    table = as_table({**record, "status": "open"} for record in records).drop(
        "decided_by", "decided_at", "problem"
    )
    sections: dict[str, str | pl.DataFrame] = {"": "Nothing was found."}
    if records:
        sections = {"": findings.note, f"{len(table):,} findings": readable(table)}
    if records and is_saved:
        sections["Next"] = (
            "Review them with `kgx curate serve`, or decide with `kgx curate accept ID` and `reject ID`."
        )
    figures = {"findings": len(table), "recorded": is_saved, "model": findings.model, **findings.figures}
    return Summary(figures | {"note": findings.note}, table, sections=sections)


def _places(db: Connection, graph: Graph, table: pl.DataFrame) -> list[dict[str, Any]]:
    """For each finding, the fields by which its nodes are found again."""
    identity = Identity.of_nodes(db, written_names(read_runs(db)), graph.selection.key)
    nodes = locate_nodes(db, graph, identity, verify=False).select(
        "id", "check", title=graph.nodes["title"].fill_null("")
    )
    # A class is no node, and its fields are never read.
    ends = table.select("head", tail=pl.when(pl.col("kind") == "class").then("head").otherwise("tail"))
    places = [
        nodes[positions(ends[side], graph.keys)].select(pl.all().name.prefix(f"{side}_"))
        for side in ends.columns
    ]
    joined = pl.concat(places, how="horizontal").with_columns(
        key_property=pl.lit(graph.selection.key, pl.String)
    )
    if joined["head_id"].has_nulls() or joined["tail_id"].has_nulls():
        raise KgxError("The graph has nodes that this database lacks. Load them first, or give --dry-run.")
    return joined.to_dicts()
