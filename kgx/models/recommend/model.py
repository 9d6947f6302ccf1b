"""A trained recommender, as users hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph, positions
from kgx.core.options import Count, with_options
from kgx.core.results import Chart, Model, Pairs, Vectors
from kgx.core.selection import Selection
from kgx.models.gnn.arrays import Rows
from kgx.models.recommend import rankers
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.rankers import Floats, Ranker, Rater
from kgx.models.recommend.ranking import best_of, best_unseen
from kgx.models.saving import Saved, write_model

_REASONS = 3
_SAVED_KINDS = {
    "interactions": Interactions,
    "profiles": rankers.Profiles,
    "neighbours": rankers.Neighbours,
    "factors": rankers.Factors,
    "factor ratings": rankers.FactorRatings,
    "neighbour ratings": rankers.NeighbourRatings,
}


class Recommendations(Pairs):
    """From each user to their items, in order."""

    def ranking(self) -> NDArray[np.integer]:
        return np.arange(len(self.values))


class Recommender(Model):
    """Its `embeddings` are those of the items and, if it learns any, of the users."""

    def __init__(
        self,
        graph: Graph,
        data: Interactions,
        ranker: Ranker,
        rater: Rater | None,
        summary: Mapping[str, Any],
        charts: Sequence[Chart] = (),
    ) -> None:
        super().__init__(summary, charts)
        self.graph, self.data, self.ranker, self.rater = graph, data, ranker, rater
        of_users, matrix = ranker.vectors()
        rows = data.item_nodes
        if of_users is not None:
            rows, firsts = np.unique(np.concatenate([rows, data.user_nodes]), return_index=True)
            matrix = np.vstack([matrix, of_users])[firsts]
        known = matrix.any(axis=1)
        self.embeddings = Vectors(graph, matrix[known], rows=rows[known])

    @with_options
    def recommend(self, *, users: Sequence[str] = (), items: Sequence[str] = (), k: Count = 10) -> Pairs:
        """The best unseen items of these users, by default all; or the items most like these items.

        `because` names the user's own items that weighed most. Where nothing is known, the list is filled with
        the most liked items, marked `popular`, whose `score` is the share of users who like them.
        """
        if users and items:
            raise UsageError("Give --user or --item, not both.")
        data, asked = self.data, list(dict.fromkeys(map(str, users or items)))
        among = data.item_nodes if items else data.user_nodes
        graph, heads = (
            self._found(asked, among, "item" if items else "user") if asked else (self.graph, among)
        )
        places = positions(pl.Series(heads, dtype=pl.Int64), pl.Series(among, dtype=pl.Int64)).astype(
            np.int64
        )
        known = places >= 0

        popular_items, zeros = best_of(np.zeros((1, data.shape[1]), np.float32), data, k)
        best, scores = popular_items.repeat(len(heads), axis=0), zeros.repeat(len(heads), axis=0)
        if known.any():
            lists = [self._like(places[known], k)] if items else self._unseen(places[known], k)
            best[known], scores[known] = (np.vstack(part) for part in zip(*lists, strict=True))
        rows, ranks = np.nonzero(np.isfinite(scores))
        chosen, popular = best[rows, ranks], scores[rows, ranks] == 0
        values = {"score": np.where(popular, data.popularity[chosen], scores[rows, ranks]), "rank": ranks + 1}
        if not items:
            values |= self._of_users(places[rows], chosen, popular)
        result = Recommendations(graph, heads[rows], data.item_nodes[chosen], values | {"popular": popular})
        result.run, result.only_heads = self.run, bool(asked)
        return result

    def predict(self, **_: object) -> NoReturn:
        raise KgxError(f"This {self.run.name} model is a recommender. Ask it with `kgx recommend`.")

    def _found(self, texts: list[str], among: Rows, what: str) -> tuple[Graph, Rows]:
        """Each text's row, in the graph with a node added for each that it does not know."""
        rows = positions(pl.Series(texts), self.graph.keys).astype(np.int64)
        if (rows < 0).any():
            # A name is looked for among its own kind, so that user 7 is not taken for item 7.
            own = self.graph.subgraph(np.isin(np.arange(self.graph.node_count), among))
            for place in np.flatnonzero(rows < 0):
                rows[place] = self._named(own, among, texts[place], what)
        if not len(strangers := np.flatnonzero(rows < 0)):
            return self.graph, rows
        rows[strangers] = self.graph.node_count + np.arange(len(strangers))
        added = pl.DataFrame({"key": [texts[place] for place in strangers]}).with_columns(
            labels=pl.lit([], pl.List(pl.String))
        )
        return replace(self.graph, nodes=pl.concat([self.graph.nodes, added], how="diagonal")), rows

    def _named(self, own: Graph, among: Rows, text: str, what: str) -> int:
        for graph, rows in ((own, among), (self.graph, np.arange(self.graph.node_count))):
            try:
                return int(rows[graph.node_rows([text], what)[0]])
            except KgxError as error:
                if not str(error).startswith("Unknown"):
                    raise
                reason = error
        progress.warn(f"{reason} Meanwhile, these are the popular items.")
        return -1

    def _unseen(self, users: Rows, k: int) -> list[tuple[Rows, Floats]]:
        return [(items, scores) for _, items, scores in best_unseen(self.ranker, self.data, users, k)]

    def _like(self, items: Rows, k: int) -> tuple[Rows, Floats]:
        scores = self.ranker.likeness(items)
        scores[np.arange(len(items)), items] = -np.inf
        return best_of(scores, self.data, k)

    def _of_users(self, users: Rows, items: Rows, popular: NDArray[np.bool_]) -> dict[str, Any]:
        """The predicted `rating`, if there are ratings, and the reasons. A user of -1 is unknown."""
        likes, reasons = self.data.likes, np.full((len(users), _REASONS), -1)
        entries = np.flatnonzero(~popular)
        parts = np.split(entries, np.flatnonzero(np.diff(users[entries])) + 1) if len(entries) else []
        with progress.task("Finding reasons", len(parts)) as task:
            for part in parts:
                own = likes.indices[likes.indptr[users[part[0]]] : likes.indptr[users[part[0]] + 1]]
                weights = self.ranker.contributions(items[part], own)
                heaviest = np.argsort(-weights, axis=1, kind="stable")[:, :_REASONS]
                helped = np.take_along_axis(weights, heaviest, 1) > 0
                reasons[part, : heaviest.shape[1]] = np.where(helped, own[heaviest], -1)
                task.advance()
        names = self.graph.node_table(self.data.item_nodes)["name"].gather(
            pl.Series(reasons.ravel()).replace(-1, None)
        )
        because = {"because": names.reshape(reasons.shape).arr.to_list().list.drop_nulls()}
        if not self.rater:
            return because
        return {"rating": np.where(users < 0, np.nan, self.rater.ratings(users, items)), **because}

    def save(self, folder: Path | str) -> None:
        arrays: dict[str, NDArray[Any]] = {}
        parts = {"data": self.data, "ranker": self.ranker, "rater": self.rater}
        settings = {name: _stored(name, part, arrays) for name, part in parts.items() if part is not None}
        write_model(self, folder, arrays, {"parts": settings, "key": self.graph.selection.key})


def restored(saved: Saved) -> Recommender:
    parts = {name: _whole(name, part, saved.arrays) for name, part in saved.settings["parts"].items()}
    # Write-back finds the nodes again by the property that keyed them.
    graph = replace(saved.graph, selection=Selection(key=saved.settings["key"]))
    return Recommender(graph, parts["data"], parts["ranker"], parts.get("rater"), saved.summary)


def _stored(name: str, part: Any, arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """Put a dataclass's arrays among the others, and describe the rest."""
    kind = next(kind for kind, cls in _SAVED_KINDS.items() if type(part) is cls)
    plain, shapes = {}, {}
    for field in fields(part):
        value, path = getattr(part, field.name), f"{name}/{field.name}"
        if isinstance(value, csr_array):
            arrays |= {f"{path}/{each}": getattr(value, each) for each in ("data", "indices", "indptr")}
            shapes[field.name] = value.shape
        elif isinstance(value, np.ndarray):
            arrays[path] = value
        else:
            plain[field.name] = value
    return {"kind": kind, "plain": plain, "sparse": shapes}


def _whole(name: str, part: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Any:
    kind, values = _SAVED_KINDS[part["kind"]], dict(part["plain"])
    for field, shape in part["sparse"].items():
        pieces = tuple(arrays[f"{name}/{field}/{each}"] for each in ("data", "indices", "indptr"))
        values[field] = csr_array(pieces, shape=tuple(shape))
        values[field].check_format()
    dense = {each.name: arrays[f"{name}/{each.name}"] for each in fields(kind) if each.name not in values}
    return kind(**values, **dense)
