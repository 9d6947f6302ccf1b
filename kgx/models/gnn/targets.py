"""What a supervised model predicts, and which examples train, validate and test it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.core import progress
from kgx.core.errors import KgxError, UsageError, listing, unknown
from kgx.core.graph import TEST, TRAIN, VALID, Graph, positions
from kgx.core.options import Bounds, Flag
from kgx.models.gnn import columns
from kgx.models.gnn.arrays import Rows
from kgx.models.kge.triples import ranges

UNUSED = -1
LABELS = "labels"

_MOST_CLASSES = 2_000
# Whole numbers with more values than this are quantities.
_MOST_NUMBERED_CLASSES = 50
# If more examples than this have several classes, the prediction is a list.
_SEVERAL_SHARE = 0.1
# A score from fewer examples would be noise.
_FEWEST_HELD_OUT = 3
# Fewer would stop training at a chance peak, and are worth more as examples.
_FEWEST_LENT = 50
_PARTS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("valid", "val", "validation", "dev"), VALID
)


@dataclass(frozen=True)
class Target:
    """What to predict.

    Attributes:
        target: What to predict: a property, a relationship type whose other ends are the classes, or `labels`.
        classes: Learn only this class. The nodes of other classes count as unlabelled.
        target_label: Predict only for nodes with this label. The default is the label that the known ones share.
        regression: Predict a number, not a class. The default is to do so for fractions, and for whole numbers
            with over 50 values.
        split: A property that says `train`, `valid` or `test`. What has another value takes no part in the score.
        test_nodes: A table whose first column holds the keys of the nodes to test on.
        train_share: The share of known examples to train on. Half of the rest validate, and half test.
    """

    target: str | None = None
    classes: Annotated[Sequence[str], Flag("--class")] = ()
    target_label: str | None = None
    regression: bool | None = None
    split: str | None = None
    test_nodes: Path | None = None
    train_share: Annotated[float, Bounds(0, 1, open_low=True)] = 0.7


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known of each example.

    Attributes:
        classes: Their values, or None for a regression.
        members: (examples, classes) ones. For a regression, one column of the values.
        several: Whether a prediction may name several classes.
    """

    classes: list[Any] | None
    members: csr_array
    several: bool = False

    @property
    def known(self) -> Rows:
        return np.flatnonzero(np.diff(self.members.indptr))

    def of(self, examples: Rows) -> NDArray[np.float32]:
        dense: NDArray[np.float32] = self.members[examples].toarray()
        return dense


def truth_from(values: pl.Series, target: Target, what: str) -> Truth:
    """Read a value, or a list of classes, for each example. `what` is the examples' word in messages."""
    table = values.to_frame("value").with_row_index("row")
    table = (table.explode("value") if values.dtype.is_nested() else table).drop_nulls()
    if table["value"].dtype.is_float():
        table = table.filter(pl.col("value").is_finite())
    elif not table["value"].dtype.is_numeric() and table["value"].dtype != pl.Boolean:
        table = table.with_columns(pl.col("value").cast(pl.String).str.strip_chars()).filter(
            pl.col("value") != ""
        )
    if target.classes:
        table = _of_classes(table, target.classes)
    if table.is_empty():
        raise KgxError(
            f"No selected {what} has a value for {target.target!r}, so there is nothing to learn from."
        )
    distinct = table["value"].unique().sort()
    if len(distinct) == 1:
        raise KgxError(
            f"Every {what} with a value for {target.target!r} has the same one, {distinct[0]!r}. "
            "Learning needs examples of at least two."
        )
    if _is_quantity(distinct) if target.regression is None else target.regression:
        return _quantities(table.unique("row", keep="first"), len(values), target)
    if len(distinct) > _MOST_CLASSES or len(distinct) == len(table) > 2:
        raise KgxError(
            f"{target.target!r} has {len(distinct):,} values on {table['row'].n_unique():,} {what}s, too many to "
            "be classes. Choose some with --class, or predict links with a model such as rotate."
        )
    table = table.unique()
    places = table["row"].to_numpy(), positions(table["value"], distinct)
    members = csr_array((np.ones(len(table), np.float32), places), shape=(len(values), len(distinct)))
    counts = np.diff(members.indptr)
    return Truth(distinct.to_list(), members, bool((counts > 1).sum() > _SEVERAL_SHARE * (counts > 0).sum()))


def _of_classes(table: pl.DataFrame, wanted: Sequence[str]) -> pl.DataFrame:
    texts = table["value"].cast(pl.String)
    known = set(texts.str.to_lowercase())
    for name in map(str, wanted):
        if known and name.lower() not in known:
            raise KgxError(unknown("class", name, texts.unique()))
    return table.filter(texts.str.to_lowercase().is_in([str(name).lower() for name in wanted]))


def _is_quantity(distinct: pl.Series) -> bool:
    return distinct.dtype.is_numeric() and (
        len(distinct) > _MOST_NUMBERED_CLASSES or bool((distinct % 1 != 0).any())
    )


def _quantities(table: pl.DataFrame, count: int, target: Target) -> Truth:
    values = columns.numbers(table["value"])
    if len(wrong := np.flatnonzero(np.isnan(values))):
        example = table["value"][int(wrong[0])]
        raise KgxError(f"{target.target!r} holds {example!r}, which is no number. Leave out --regression.")
    places = table["row"].to_numpy(), np.zeros(len(table), np.int32)
    return Truth(None, csr_array((values, places), shape=(count, 1)))


def split_examples(
    truth: Truth, target: Target, given: pl.Series | None, tested: Rows | None, seed: int
) -> NDArray[np.int8]:
    """TRAIN, VALID, TEST or UNUSED for each example, from a `given` property, the `tested` ones, or at random."""
    parts = np.full(truth.members.shape[0], UNUSED, np.int8)
    known, random = truth.known, np.random.default_rng(seed)
    parts[known] = TRAIN
    if given is not None and tested is not None:
        raise UsageError("Give the split by --split or by --test-nodes, not both.")
    if given is not None:
        names = given.cast(pl.String).str.strip_chars().str.to_lowercase()
        parts[known] = names.replace_strict(_PARTS, default=UNUSED, return_dtype=pl.Int8).to_numpy()[known]
        if not (parts == TRAIN).any():
            found = listing(names.gather(known).drop_nulls().unique().sort()) or "nothing"
            raise KgxError(
                f"{given.name!r} must say train, valid or test, but says {found}. None is `train`."
            )
    elif tested is not None:
        parts[np.intersect1d(tested, known)] = TEST
        if not ((parts == TRAIN).any() and (parts == TEST).any()):
            raise KgxError(
                f"{target.test_nodes} must list some of the nodes that have a target, but not all."
            )
    else:
        held = _drawn(truth, known, 1 - target.train_share, random)
        if len(held) >= 2 * _FEWEST_HELD_OUT:
            parts[held[::2]], parts[held[1::2]] = TEST, VALID
        elif target.train_share < 1:
            progress.say(
                "Too few examples are known to hold any out, so the model trains on all and has no score."
            )
        return parts
    if not (parts == VALID).any():
        held = _drawn(truth, np.flatnonzero(parts == TRAIN), (1 - target.train_share) / 2, random)
        parts[held] = VALID if len(held) >= _FEWEST_LENT else TRAIN
    return parts


def _drawn(truth: Truth, examples: Rows, share: float, random: np.random.Generator) -> Rows:
    """That share of each class, in the order of the classes. Every class keeps an example."""
    examples = random.permutation(examples)
    # An example with several classes counts for its rarest.
    rarities = 1 / np.maximum(np.bincount(truth.members.indices, minlength=truth.members.shape[1]), 1)
    strata = (truth.members[examples].astype(bool) * rarities).tocsr().argmax(axis=1)
    sizes = np.bincount(strata)
    wanted = np.diff(np.round(share * sizes.cumsum()), prepend=0).astype(np.int64)
    counts = np.clip(wanted, 0, np.maximum(sizes - 1, 0))
    drawn: Rows = examples[np.argsort(strata, kind="stable")][ranges(sizes.cumsum() - sizes, counts)]
    return drawn


def listed_nodes(graph: Graph, path: Path | None) -> Rows | None:
    """The nodes in a table's first column, with or without a header."""
    from kgx.sources.tables import read_table

    if path is None:
        return None
    keys = read_table(path, typed=False, header=False).to_series().drop_nulls()
    rows = graph.node_rows(keys[1:])
    if keys[:2].is_in(graph.keys.implode()).to_list() != [False, True]:
        # Above a key, anything else is a header. Above a name, it is one only if it names no node.
        with suppress(KgxError):
            rows = np.append(rows, graph.node_rows(keys[:1]))
    return rows.astype(np.int64)


def node_target(graph: Graph, text: str) -> tuple[pl.Series, str | None, str | None]:
    """Each node's value or list of classes, with the property or else the relationship type that holds them."""
    properties = graph.node_properties
    known = [*properties, *(name for name in graph.type_names if name not in properties)]
    name = graph.term_name(text, known + [LABELS] * (LABELS not in known), "target")
    if name in properties:
        is_text = properties[name].dtype == pl.String and f"{name}_all" in properties
        return properties[f"{name}_all" if is_text else name], name.removesuffix("_all"), None
    if name in graph.type_names:
        links = np.flatnonzero(graph.types == graph.type_names.index(name))
        ends = graph.targets[links]
        names = graph.node_table(ends)["name"]
        names = names if names.n_unique() == len(np.unique(ends)) else graph.keys.gather(ends)
        return (
            _lists(pl.DataFrame({"row": graph.sources[links], "token": names}), graph.node_count),
            None,
            name,
        )
    labels = columns.label_tokens(graph)
    # A label that all have, such as Thing, is no class.
    shared = pl.len().over("token") == pl.col("row").n_unique()
    return _lists(labels.filter(~shared | (pl.col("token").n_unique() == 1)), graph.node_count), None, None


def _lists(table: pl.DataFrame, count: int) -> pl.Series:
    lists = table.group_by(pl.col("row").cast(pl.Int64)).agg("token")
    rows = pl.DataFrame({"row": np.arange(count)})
    return rows.join(lists, on="row", how="left", maintain_order="left")["token"]
