"""Relation vectors as `KgxRelation` nodes, from which plain Cypher completes a triple."""

from kgx.core.results import Result, Vectors
from kgx.database.connection import Transaction
from kgx.database.lease import Lease
from kgx.database.parameters import LongList
from kgx.database.results.batches import Rows, in_batches
from kgx.database.results.records import RunRecord

_RELATIONS_AT_ONCE = 100


def replace_relations(held: Lease, run: RunRecord, result: Result | None = None) -> None:
    """Delete the run's earlier relations, and store those of `result`, if it has any."""
    held.write(lambda tx: tx.run("MATCH (r:KgxRelation {run: $run}) DELETE r", run=run.id).consume())
    if not isinstance(result, Vectors) or result.relations is None:
        return
    relations, names = result.relations, result.graph.type_names

    def write(tx: Transaction, rows: Rows) -> None:
        records = [
            {"name": names[row], "property": run.property, "metric": relations.metric}
            | {
                f"{way}_{part}": vector.tolist()
                for way in ("forward", "backward")
                for part, vector in zip(("scale", "swap", "shift"), getattr(relations, way)[row], strict=True)
            }
            for row in rows
        ]
        text = (
            "UNWIND $records AS record MERGE (r:KgxRelation {run: $run, name: record.name}) SET r += record"
        )
        tx.run(text, records=LongList(records), run=run.id).consume()

    in_batches(held, "Writing relation vectors", len(names), write, _RELATIONS_AT_ONCE, threads=1)
