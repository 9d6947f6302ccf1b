"""How well curation finds what was hidden, spoilt or split on purpose, beside what counting alone finds.

The finders were tuned with other seeds than these.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.harness import DATA, benchmark, goal, run_measured, slow_benchmark
from benchmarks.tables import Cells
from kgx.core.graph import TRAIN, VALID, Graph
from kgx.core.names import folded
from kgx.curation.finding.facts import TRIPLE, Facts
from kgx.curation.finding.missing import find_missing
from kgx.curation.finding.support import Reasoner
from kgx.curation.finding.twins import find_twins
from kgx.curation.finding.wrong import find_wrong
from kgx.models.kge.triples import KnownAnswers, among, both_ways
from kgx.sources.read_graph import read_graph
from kgx.workflows.compute import train

SEED = 2027
FILMS, CODEX = DATA / "dbpedia-en" / "films.nt.gz", DATA / "codex-s"


def _read(path) -> Graph:
    return replace(read_graph(path), split=None)


def _is_among(table: pl.DataFrame, others: pl.DataFrame) -> np.ndarray:
    return (
        table.select(pl.struct(TRIPLE).is_in(others.select(pl.struct(TRIPLE)).to_series().implode()))
        .to_series()
        .to_numpy()
    )


def _with_room(reasoner: Reasoner, triples: np.ndarray) -> np.ndarray:
    """The baselines respect cardinality too."""
    heads, relations, tails = triples.T
    room = reasoner.shapes.room
    return (room(heads, 2 * relations) > 0) & (room(tails, 2 * relations + 1) > 0) & (heads != tails)


def _by_embedding(graph: Graph, reasoner: Reasoner, seed: int) -> np.ndarray:
    """ComplEx at its defaults: each known question's best new answers, by their probability among the new ones."""
    stored = reasoner.facts.triples
    split = np.where(np.random.default_rng(seed).random(len(stored)) < 0.03, VALID, TRAIN).astype(np.int8)
    embedding = train("complex", replace(graph, split=split), seed=seed).embedding
    known = KnownAnswers(stored, embedding.size)
    entities, relations = np.unique(both_ways(stored, embedding.size)[:, :2], axis=0).T
    answers, chances = np.empty((len(entities), 3), np.int32), np.empty((len(entities), 3))
    for part, scores in embedding.score_all(entities, relations):
        total = scores.logsumexp(1, keepdim=True)
        scores[known.of(entities[part], relations[part])] = -np.inf
        best = scores.topk(3)
        # A question with many answers shares its probability among them.
        counts = np.bincount(known.of(entities[part], relations[part])[0])[:, None]
        answers[part], chances[part] = best.indices.numpy(), (best.values - total).exp().numpy() * counts
    triples = np.stack([entities.repeat(3), relations.repeat(3), answers.ravel()], axis=1)
    backwards = triples[:, 1] >= embedding.size.relations
    triples[backwards] = triples[backwards, ::-1] - [0, embedding.size.relations, 0]
    table = pl.DataFrame(triples, TRIPLE, orient="row").with_columns(chance=chances.ravel())
    return (
        table.group_by(TRIPLE)
        .agg(pl.sum("chance"))
        .sort("chance", *TRIPLE, descending=True)[TRIPLE]
        .to_numpy()
    )


def _by_frequency(facts: Facts) -> np.ndarray:
    """Each relation's commonest tails for its busiest heads, by the product of their counts over its size."""
    stored = pl.DataFrame(facts.triples, TRIPLE, orient="row").with_columns(size=pl.len().over("relation"))
    heads, tails = (
        stored.group_by("relation", "size", end)
        .len(f"{end}s")
        .sort(f"{end}s", end, descending=True)
        .group_by("relation")
        .head(100)
        for end in ("head", "tail")
    )
    pairs = heads.join(tails, on="relation").join(stored, on=TRIPLE, how="anti")
    return pairs.sort(pl.col("heads") * pl.col("tails") / pl.col("size"), *TRIPLE, descending=True)[
        TRIPLE
    ].to_numpy()


def suggestion_figures(name: str, whole: Graph, seed: int) -> Iterator[Cells]:
    is_hidden = np.random.default_rng(seed).random(whole.relationship_count) < 0.05
    graph, hidden = whole.subgraph(relationships=~is_hidden), whole.triples().filter(is_hidden)
    table = find_missing(graph, limit=1000, seed=seed).table
    found = _is_among(table, hidden)

    reasoner = Reasoner(Facts.of(graph), seed)
    proposed = reasoner.proposals()
    rankings = {
        "Rules alone": proposed.triples[np.lexsort([-proposed.votes.sum(axis=1), -proposed.confidence])],
        "ComplEx alone": _by_embedding(graph, reasoner, seed),
        "Frequency": _by_frequency(reasoner.facts),
    }
    others = {
        way: _is_among(reasoner.facts.table(triples[_with_room(reasoner, triples)][:1000]), hidden)
        for way, triples in rankings.items()
    }
    for top in (100, 1000):
        ours, counts = found[:top].sum(), {way: each[:top].sum() for way, each in others.items()}
        is_best = ours > max(counts["Rules alone"], counts["ComplEx alone"])
        yield {
            "Measure": f"{name}: hidden facts in the top {top:,}",
            "kgx": str(ours),
            **{way: str(count) for way, count in counts.items()},
            "Target": goal("more than either alone", is_best) if top == 100 else "",
        }
    mean = table["score"].mean()
    yield {
        "Measure": f"{name}: mean score against the share hidden, top 1,000",
        "kgx": f"{mean:.3f} against {found.mean():.3f}",
        "Target": goal("within .05", abs(mean - found.mean()) <= 0.05),
    }


@benchmark
def suggestions(*names: str) -> Iterator[Cells]:
    for name, path in {"CoDEx-S": CODEX, "Films": FILMS}.items():
        if name in names or not names:
            yield from suggestion_figures(name, _read(path), SEED)


def suspect_figures(whole: Graph, seed: int, *, by_popularity: bool) -> Iterator[Cells]:
    """Replaces one end of 1% of the triples by another node that has that role."""
    random, facts = np.random.default_rng(seed), Facts.of(whole)
    triples = facts.triples.copy()
    rows = random.permutation(len(triples))[: len(triples) // 100]
    for row in rows:
        for _ in range(100):
            spoilt, side = triples[row].copy(), 2 * random.integers(2)
            takers = facts.triples[facts.triples[:, 1] == spoilt[1], side]
            spoilt[side] = random.choice(takers if by_popularity else np.unique(takers))
            if spoilt[0] != spoilt[2] and spoilt[2] not in facts.answers(spoilt[0], 2 * spoilt[1]):
                triples[row] = spoilt
                break
    graph = Graph.from_triples(facts.table(triples).select(TRIPLE).unique())
    false = facts.table(triples[~among(triples, facts.triples)])
    table = find_wrong(graph, limit=len(triples), seed=seed).table
    is_false = _is_among(table, false)
    frequency = table.select(
        pl.len().over("relation", "head") * pl.len().over("relation", "tail")
    ).to_series()
    counted = roc_auc_score(is_false, -frequency.cast(float))
    ours = roc_auc_score(is_false, table["score"])
    yield {
        "False ends drawn": "By popularity" if by_popularity else "Evenly",
        "ROC-AUC": f"{ours:.3f}",
        "By frequency": f"{counted:.3f}",
        "False in the top 100": str(is_false[:100].sum()),
        "Target": goal(".90", ours >= 0.9),
    }


@benchmark
def suspects() -> Iterator[Cells]:
    for by_popularity in (False, True):
        yield from suspect_figures(_read(CODEX), SEED, by_popularity=by_popularity)


def varied(name: str, random: np.random.Generator) -> str:
    """A name as someone else might write it. The finder has no rule for the last two ways."""
    plain = re.sub(r" \(.*\)$", "", name)
    first, *middle, last = plain.split()
    at = random.integers(1, len(last)) if len(last) > 1 else 0
    letter, other = random.choice(list("aeilnorst"), 2)
    variants = [
        f"{first[0]}. {' '.join([*middle, last])}",
        f"{last}, {' '.join([first, *middle])}",
        f"{first} {last}" if middle else f"{first} {letter.upper()}. {last}",
        " ".join([first, *middle, last[:at] + last[at + 1 :]]),
        " ".join([first, *middle, last[:at] + letter + last[at + 1 :]]),
        " ".join([first[:-2] + first[-2:][::-1], *middle, last]),
        " ".join([first[:4], *middle, last]),
        unicodedata.normalize("NFKD", plain).encode("ascii", "ignore").decode().upper(),
        " ".join([first, *middle, last[:at] + letter + other + last[at + 1 :]]),
        f"{first[0]}. {last[:at]}{letter}{last[at + 1 :]}",
    ]
    return str(random.choice([each for each in variants if each != name]))


def duplicate_figures(whole: Graph, seed: int) -> Iterator[Cells]:
    """Splits 1% of the people in two. Each keeps about half the links, and one gets a varied name."""
    random = np.random.default_rng(seed)
    is_person = np.zeros(whole.node_count, bool)
    is_person[whole.targets[whole.types != whole.type_index("basedOn")]] = True
    is_person[whole.sources] = False
    has_two_words = whole.names.str.replace(r" \(.*\)$", "").str.contains(r"\S \S").to_numpy()
    people = random.choice(
        np.flatnonzero(is_person & has_two_words & (whole.degrees > 1)), is_person.sum() // 100, replace=False
    )
    targets = whole.targets.copy()
    for number, person in enumerate(people):
        links = random.permutation(np.flatnonzero(targets == person))
        targets[links[: len(links) // 2]] = whole.node_count + number
    twins = pl.DataFrame(
        {
            "key": [f"twin{each}" for each in range(len(people))],
            "title": [varied(whole.names[int(each)], random) for each in people],
        }
    )
    graph = Graph.build(
        pl.concat([whole.nodes.select("key", "title"), twins]),
        whole.sources,
        targets,
        whole.types,
        whole.type_names,
    )
    planted = set(zip(whole.keys.gather(people), twins["key"], strict=True))

    pairs = find_twins(graph, limit=1000).table.select("head", "tail").rows()
    right = [pair in planted for pair in pairs]
    # The films have duplicates of their own, which count against the finder here.
    own = set(find_twins(whole, limit=1000).table.select("head", "tail").rows())
    new = [pair in planted for pair in pairs if pair not in own]
    counted, unsplit = _by_word_frequency(graph), set(_by_word_frequency(whole))
    by_words = [pair in planted for pair in counted]
    new_by_words = [pair in planted for pair in counted if pair not in unsplit]
    for measure, ours, theirs, target in (
        ("The top 50", right[:50], by_words[:50], goal("40", sum(right[:50]) >= 40)),
        ("The top 50, without pairs that are listed before the split too", new[:50], new_by_words[:50], ""),
        (f"All {len(pairs)} listed, with {len(planted)} planted", right, by_words[: len(pairs)], ""),
    ):
        yield {
            "Planted pairs among": measure,
            "kgx": str(sum(ours)),
            "By word frequency": str(sum(theirs)),
            "Target": target,
        }


def _by_word_frequency(graph: Graph) -> list[tuple[str, str]]:
    """Pairs by the TF-IDF cosine of their names' words."""
    words = (
        pl.DataFrame({"key": graph.keys, "word": folded(graph.names).str.extract_all(r"\w+")})
        .explode("word")
        .unique()
    )
    weight = (graph.node_count / pl.len().over("word")).log()
    words = words.with_columns(weight=weight).with_columns(
        pl.col("weight") / pl.col("weight").pow(2).sum().over("key").sqrt()
    )
    words = words.filter(pl.len().over("word") < 500)
    pairs = words.join(words, on="word").filter(pl.col("key") < pl.col("key_right"))
    cosines = pairs.group_by("key", "key_right").agg(
        cosine=(pl.col("weight") * pl.col("weight_right")).sum().round(6)
    )
    return (
        cosines.sort("cosine", "key", "key_right", descending=True)
        .select("key", "key_right")
        .head(1000)
        .rows()
    )


@benchmark
def duplicates() -> Iterator[Cells]:
    yield from duplicate_figures(_read(FILMS), SEED)


def large_graph(copies: int) -> Graph:
    """Copies of the films, whose names mix the originals' words, with a country and a genre each as hubs."""
    films, random = _read(FILMS), np.random.default_rng(SEED)
    count = films.node_count * copies
    words = films.names.str.split(" ").list
    names = (
        words.first().sample(count, with_replacement=True, seed=1)
        + " "
        + words.last().sample(count, with_replacement=True, seed=2)
    )
    offsets = np.repeat(np.arange(copies) * films.node_count, films.relationship_count)
    sources, targets = (np.tile(ends, copies) + offsets for ends in (films.sources, films.targets))
    works = np.unique(sources)
    hubs = [random.zipf(1.5, len(works)) % 50 + 50 * number for number in range(2)]
    return Graph.build(
        pl.DataFrame({"key": pl.int_range(count, eager=True).cast(pl.String), "title": names}),
        np.concatenate([sources, works, works]),
        np.concatenate([targets, *(count - 1 - each for each in hubs)]),
        np.concatenate(
            [np.tile(films.types, copies), np.repeat(len(films.type_names) + np.arange(2), len(works))]
        ),
        [*films.type_names, "country", "genre"],
    )


@slow_benchmark
def scale(*names: str) -> Iterator[Cells]:
    calls = {
        "suggest": "find_missing(graph, limit=1000, seed=0)",
        "suspects": "find_wrong(graph, limit=200, seed=0)",
        "duplicates": "find_twins(graph, limit=1000)",
    }
    for name in names or calls:
        _, peak, output = run_measured(
            "-c",
            "import time; from benchmarks.curation import *; graph = large_graph(26); "
            f"started = time.process_time(); {calls[name]}; print(time.process_time() - started)",
        )
        yield {"Search": name, "CPU time": f"{float(output):.0f} s", "Peak memory": f"{peak:.1f} GB"}
