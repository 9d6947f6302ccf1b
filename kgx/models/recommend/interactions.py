"""Who has had which item, and how they rated it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError, listing
from kgx.core.graph import Graph
from kgx.models.gnn import columns
from kgx.models.gnn.arrays import Rows


@dataclass(frozen=True)
class History:
    """Where the graph holds what users have had.

    Attributes:
        interactions: The relationship type from users to items, or `^TYPE` if it runs from items to users. It
            can be left out if the graph has only one type.
        rating: The relationship property that holds ratings. Those of at least the mean count as liked. Without
            ratings, all do.
    """

    interactions: str | None = None
    rating: str | None = None


@dataclass(frozen=True, eq=False)
class Interactions:
    """Distinct pairs of a user and an item, sorted.

    Attributes:
        user_nodes: The graph's row of each user.
        item_nodes: That of each item, which includes those of the same label that nobody has had.
        ratings: Each pair's, with NaN for none; or None.
        liked: Whether each pair counts in favour of its item.
    """

    user_nodes: Rows
    item_nodes: Rows
    users: Rows
    items: Rows
    ratings: NDArray[np.float32] | None
    liked: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Interactions":
        ratings = None if self.ratings is None else self.ratings[kept]
        return replace(
            self, users=self.users[kept], items=self.items[kept], ratings=ratings, liked=self.liked[kept]
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_nodes), len(self.item_nodes)

    def matrix(self, values: NDArray[np.floating] | None = None) -> csr_array:
        """Users by items, of these values or of ones."""
        values = np.ones(len(self)) if values is None else values
        starts = np.searchsorted(self.users, np.arange(self.shape[0] + 1)).astype(np.int32)
        return csr_array((values.astype(np.float32), self.items.astype(np.int32), starts), shape=self.shape)

    @cached_property
    def seen(self) -> csr_array:
        return self.matrix()

    @cached_property
    def likes(self) -> csr_array:
        return self[self.liked].matrix()

    @cached_property
    def popularity(self) -> NDArray[np.float32]:
        """The share of users who like each item."""
        return (np.bincount(self.items[self.liked], minlength=self.shape[1]) / self.shape[0]).astype(
            np.float32
        )

    def rated(self) -> tuple["Interactions", NDArray[np.float32]]:
        """The pairs that have a rating, and those ratings."""
        assert self.ratings is not None
        known = ~np.isnan(self.ratings)
        return self[known], self.ratings[known]

    def held_out(self, share: float, seed: int, fold: int = 0) -> tuple["Interactions", "Interactions"]:
        """All but a random share, and that share. The folds of one seed do not overlap."""
        turns = np.random.default_rng(seed).permutation(len(self)) / len(self)
        held = (turns >= fold * share) & (turns < (fold + 1) * share)
        return self[~held], self[held]


def read_interactions(graph: Graph, history: History) -> tuple[Interactions, Graph]:
    """The interactions, and the graph without any relationship between a user and an item.

    Repeated interactions are one, with their mean rating.
    """
    if history.interactions is None and len(graph.type_names) != 1:
        choices = f"one of {listing(graph.type_names)}" if graph.type_names else "but the graph has none"
        raise UsageError(f"Name the relationship type from users to items with --interactions: {choices}.")
    text = history.interactions or graph.type_names[0]
    links = np.flatnonzero(graph.types == graph.type_index(text.removeprefix("^")))
    ends = graph.sources[links], graph.targets[links]
    users, items = ends[::-1] if text.startswith("^") else ends
    is_user, is_item = (np.bincount(each, minlength=graph.node_count) > 0 for each in (users, items))
    if (is_user & is_item).sum() > max(1, min(is_user.sum(), is_item.sum()) / 2):
        progress.say(
            "Most users are items too. If a table numbers both from 1, tell them apart, as u1 and i1, for "
            "names and features to be right."
        )
    elif label := columns.shared_label(graph, is_item):
        is_item |= graph.has_label(label) & ~is_user

    table = pl.DataFrame({"user": (is_user.cumsum() - 1)[users], "item": (is_item.cumsum() - 1)[items]})
    table = table.with_columns(rating=_ratings(graph, history.rating, links) if history.rating else 1.0)
    table = table.group_by("user", "item").agg(pl.col("rating").fill_nan(None).mean()).sort("user", "item")
    ratings = table["rating"].to_numpy().astype(np.float32)
    data = Interactions(
        np.flatnonzero(is_user),
        np.flatnonzero(is_item),
        table["user"].to_numpy(),
        table["item"].to_numpy(),
        ratings if history.rating else None,
        ~(ratings < min(np.nanmean(ratings), np.nanmax(ratings))),
    )
    between = (is_user[graph.sources] & is_item[graph.targets]) | (
        is_item[graph.sources] & is_user[graph.targets]
    )
    return data, graph.subgraph(None, ~between)


def _ratings(graph: Graph, text: str, links: Rows) -> NDArray[np.float64]:
    name = graph.term_name(text, graph.relationship_properties, "relationship property")
    column = graph.relationship_properties[name].gather(links)
    ratings = columns.numbers(column)
    if len(wrong := np.flatnonzero(~np.isfinite(ratings) & column.is_not_null().to_numpy())):
        raise KgxError(
            f"{name!r} must be a number, but {len(wrong):,} ratings are not, such as {column[int(wrong[0])]!r}."
        )
    if np.isnan(ratings).all():
        raise KgxError(f"None of the interactions has a {name!r}. Name the property that holds the ratings.")
    return ratings
