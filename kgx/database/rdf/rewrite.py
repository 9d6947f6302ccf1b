"""Changes stored nodes and links without overwriting what someone edited in Cypher since they were read.

Working out a change takes too long to hold locks. So the transaction that writes it locks its nodes or links,
reads them again, and leaves out those in which something that it would overwrite is no longer as it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kgx.database.connection import Transaction
from kgx.database.parameters import LongList
from kgx.database.rdf.change import READ_ROWS, Change, in_batches
from kgx.database.rdf.natives import same


def label_key(label: str) -> str:
    """How a label stands among the properties that a rewrite expects. Its value is True."""
    return f":{label}"


@dataclass
class Rewrite:
    """A change to one node or link.

    Attributes:
        row: What the writing query unwinds, starting with the id.
        expected: The values that it replaces, with None for what must be absent.
        is_whole: Whether nothing else may be there either, as for a deletion.
    """

    row: Sequence[Any]
    expected: Mapping[str, Any]
    is_whole: bool = False

    def still_fits(self, pairs: Sequence[Sequence[Any]], labels: Sequence[str]) -> bool:
        found = {key: value for key, value in pairs if not key.startswith("kgx_")}
        if self.is_whole and found.keys() - self.expected.keys():
            return False
        found |= dict.fromkeys(map(label_key, labels), True)
        return all(same(found.get(key), value) for key, value in self.expected.items())


def rewrite(change: Change, lock: str, query: str, rewrites: Sequence[Rewrite]) -> set[int]:
    """Write in batches, and return the ids that were left out, which need working out again.

    Args:
        lock: A query that locks `$ids`, and returns the id, the pairs of properties and the labels of each.
        query: A query that unwinds `$rows`.
    """
    held, hidden = change.lease, list(change.name_map.results)
    assert held

    def attempt(tx: Transaction, batch: Sequence[Rewrite]) -> set[int]:
        by_id = {each.row[0]: each for each in batch}
        found = tx.run(lock, ids=LongList(sorted(by_id)), hidden=hidden).value()[0]
        edited = {id_ for id_, pairs, labels in found if not by_id[id_].still_fits(pairs, labels)}
        tx.run(query, rows=LongList(each.row for each in batch if each.row[0] not in edited)).consume()
        return edited

    def write(start: int, stop: int) -> set[int]:
        return held.write(lambda tx: attempt(tx, rewrites[start:stop]))

    return {id_ for _, edited in in_batches(write, len(rewrites), READ_ROWS) for id_ in edited}
