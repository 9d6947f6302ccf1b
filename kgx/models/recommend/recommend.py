"""`kgx recommend`: the best unseen items from a saved recommender."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from kgx.core.errors import KgxError
from kgx.core.options import Count, Flag, with_options
from kgx.core.results import Pairs
from kgx.models.saving import load_model


@with_options
def recommend(
    folder: Path,
    *,
    users: Annotated[Sequence[str], Flag("--user")] = (),
    items: Annotated[Sequence[str], Flag("--item")] = (),
    k: Count = 10,
) -> Pairs:
    """Recommend items that a user has not had, each with the user's own items that weighed most.

    A user without a history gets the most popular items, marked `popular`.

    Args:
        folder: A recommender that `kgx train --save` wrote.
        users: A user's key or name. The default is all users.
        items: List the items most like this one instead.
        k: Items in each list.
    """
    model = load_model(folder)
    if not hasattr(model, "recommend"):
        raise KgxError(
            f"{folder} holds a {model.run.name} model, which is no recommender. Train one, such as als, "
            "or recommend by its vectors with `kgx train nearest-items --vectors`."
        )
    pairs: Pairs = model.recommend(users=users, items=items, k=k)
    return pairs
